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


def json_line(record: Mapping[str, Any]) -> bytes:
    try:
        quick = msgspec.json.format(msgspec.json.encode(record), indent=0)
        if quick.isascii():
            return quick + b"\n"
        line = quick.decode()
    except (TypeError, ValueError, OverflowError):
        line = _encode(plain_json(record))
    if not line.isascii():
        for separator in "\x85\u2028\u2029":  # some readers end a line at these
            line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line.encode(errors="backslashreplace") + b"\n"


def write_jsonl(records: Iterable[Mapping[str, Any]], path: str | os.PathLike[str], inputs: Sequence[str] = ()) -> None:
    """Write one JSON object a line, in UTF-8."""
    with new_file(path, inputs) as stream:
        stream.writelines(map(json_line, records))
