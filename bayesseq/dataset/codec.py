"""The files of the work folder: MessagePack, with a few more types.

Reading one makes only containers, arrays and the classes marked `storable`. Unlike a pickle, it can run no code.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

import msgpack
import numpy as np
import scipy

from bayesseq.core.labelling import Labelling
from bayesseq.core.records import Counts, Record
from bayesseq.core.spans import Labels
from bayesseq.formats.outgoing import Outgoing
from bayesseq.support.errors import ProgramError
from bayesseq.support.json_lines import plain_json
from bayesseq.support.notes import Note, Notes

T = TypeVar("T")

_CLASSES: dict[str, Any] = {kind.__name__: kind for kind in (Counts, Labelling, Labels, Note, Notes, Outgoing, Record)}
_CONTAINERS: dict[str, Any] = {"tuple": tuple, "set": set, "Counter": lambda pairs: Counter(dict(pairs))}


def storable(kind: type[T]) -> type[T]:
    """Let this dataclass or named tuple be written to the work folder."""
    assert _CLASSES.setdefault(kind.__name__, kind).__module__ == kind.__module__
    return kind


def encode(value: Any) -> bytes:
    return msgpack.packb(value, default=_extension, strict_types=True, unicode_errors="surrogatepass")


def decode(data: bytes) -> Any:
    return msgpack.unpackb(data, ext_hook=_restored, strict_map_key=False, unicode_errors="surrogatepass")


def _extension(value: Any) -> Any:
    name = type(value).__name__
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        fits = value.dtype == np.int64 and value.size > 999 and -(2**31) <= value.min() <= value.max() < 2**31
        saved = value.astype(np.int32) if fits else value
        name, parts = "array", [saved.tobytes(), saved.dtype.str, value.dtype.str, list(value.shape)]
    elif name in _CONTAINERS:
        parts = list(value.items() if name == "Counter" else value)
    elif _CLASSES.get(name) is type(value):
        value = replace(value, fields=plain_json(value.fields)) if name == "Record" else value
        parts = list(value) if isinstance(value, tuple) else [getattr(value, each.name) for each in fields(value)]
    elif name == "slice":
        parts = [value.start, value.stop]
    elif name == "int":  # past 64 bits
        parts = [hex(value)]
    elif hasattr(value, "tocsr"):
        table = value.tocsr()
        name, parts = "sparse", [table.data, table.indices, table.indptr, table.shape]
    elif isinstance(value, str | Mapping):
        return "".join(value) if isinstance(value, str) else dict(value)
    else:
        raise ProgramError(f"a {name} cannot be kept in the work folder. Use arrays, numbers and tuples of them.")
    return msgpack.ExtType(0, encode([name, *parts]))


def _restored(code: int, data: bytes) -> Any:
    name, *parts = decode(data)
    if name == "array":
        return np.frombuffer(parts[0], parts[1]).astype(parts[2]).reshape(parts[3])
    if name in _CONTAINERS:
        return _CONTAINERS[name](parts)
    if name == "sparse":
        return scipy.sparse.csr_array(tuple(parts[:3]), shape=parts[3])
    return int(parts[0], 16) if name == "int" else (slice if name == "slice" else _CLASSES[name])(*parts)
