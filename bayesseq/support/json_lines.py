"""Writing JSON Lines."""

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from bayesseq.support.output import new_file


def plain_json(value: Any) -> Any:
    """`value` with what JSON cannot hold replaced: NaN and infinity by null, other objects by their text."""
    if isinstance(value, Mapping):
        return {str(key): plain_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if hasattr(value, "tolist"):
        return plain_json(value.tolist())
    return value if value is None or isinstance(value, str | int) else str(value)


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
_SEPARATORS = {each.encode(): b"\\u%04x" % ord(each) for each in "\x85\u2028\u2029"}
"""Some readers end a line at these."""
_encode_lines = msgspec.json.Encoder().encode_lines


def json_line(record: Any) -> bytes:
    try:
        line = msgspec.json.format(msgspec.json.encode(record), indent=0)
    except (TypeError, ValueError, OverflowError):
        line = _encode(plain_json(record)).encode(errors="backslashreplace")
    return _unbroken(line) + b"\n"


def scalar_lines(values: Sequence[Any]) -> bytes:
    """A line of JSON for each, as `json_line` would write it."""
    try:
        return _unbroken(_encode_lines(values))
    except (TypeError, ValueError, OverflowError):
        return b"".join(map(json_line, values))


def json_objects(values: Sequence[Mapping[str, Any]]) -> list[bytes]:
    """The JSON of each, as `json_line` would write it."""
    try:
        return [msgspec.json.format(each, indent=0) for each in _unbroken(_encode_lines(values)).split(b"\n")[:-1]]
    except (TypeError, ValueError, OverflowError):
        return [json_line(value)[:-1] for value in values]


def _unbroken(data: bytes) -> bytes:
    for separator, escaped in () if data.isascii() else _SEPARATORS.items():
        data = data.replace(separator, escaped) if separator[-1] in data else data
    return data


def write_jsonl(records: Iterable[Mapping[str, Any]], path: str | os.PathLike[str], inputs: Sequence[str] = ()) -> None:
    """Write one JSON object a line, in UTF-8."""
    with new_file(path, inputs) as stream:
        stream.writelines(map(json_line, records))
