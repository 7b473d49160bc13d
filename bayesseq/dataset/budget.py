"""How much memory a run may use, and whether its input fits."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bayesseq.support.errors import UsageError, quote

PROCESS_BYTES = 250 * 2**20
"""What a process takes before it reads anything."""
_HELD_FOR_A_BYTE = 22
"""In memory, for each byte of the densest usual input: short records with spans as lists."""
_USUAL = 4 * 10**9
"""What a Dask worker is taken to have, unless --memory says."""
_UNPACKED_FOR_A_BYTE = 6
_SHARD_BYTES = (2**15, 2**23)
_AMOUNT = re.compile(r"(\d+(?:[.,]\d+)?)\s*([kmgt]?)(i?)b?", re.IGNORECASE)


def parse_memory(given: str | float) -> int:
    """Bytes, from a number of them or from an amount such as "2GB" or "512MiB"."""
    match = _AMOUNT.fullmatch(str(given).strip())
    power = " kmgt".index(match[2].lower() or " ") if match else 0
    amount = float(match[1].replace(",", ".")) * (1024 if match[3] else 1000) ** power if match else 0
    if amount < (1 if power else 10**5):
        raise UsageError(f"--memory is {quote(given)}. Give an amount with its unit, as in --memory 2GB.")
    return int(amount)


def input_bytes(paths: Sequence[str]) -> int:
    """About how many the files hold, once unpacked."""
    total = 0
    for path in paths:
        for file in Path(path).rglob("*") if os.path.isdir(path) else [Path(path)]:
            if file.is_file():
                with suppress(OSError), open(file, "rb") as stream:
                    packed = stream.read(2) in (b"\x1f\x8b", b"PK")
                    total += file.stat().st_size * (_UNPACKED_FOR_A_BYTE if packed else 1)
    return total


def is_stream(path: str) -> bool:
    """Whether it can be read only once, and its size is not known."""
    return path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)))


def limit_for_shards(
    paths: Sequence[str],
    memory: str | float | None,
    scheduler: str | None,
    conflicts: Sequence[str],
    endless: bool = False,
) -> int | None:
    """The memory to keep within, or `None` if the run is to be in memory. Shards rule out the `conflicts`."""
    limit = _USUAL if memory is None else parse_memory(memory)
    if scheduler is None:
        is_known = not (endless or any(map(is_stream, paths)))
        if memory is None or (is_known and PROCESS_BYTES + _HELD_FOR_A_BYTE * input_bytes(paths) <= limit):
            return None
    if conflicts:
        cause = "--scheduler" if scheduler else "input that may not fit in --memory"
        raise UsageError(f"{conflicts[0]} needs all the records in memory, and so cannot go with {cause}. Drop one.")
    return limit


def shard_bytes(memory: int) -> int:
    """How much input goes into a shard. It does not depend on the number of cores, so neither do the results."""
    return min(max(memory // 400, _SHARD_BYTES[0]), _SHARD_BYTES[1])


def most_processes(memory: int) -> int:
    """How many may work on a shard each, with a third of the memory left for the one that leads them."""
    return int(memory * 2 / 3) // (PROCESS_BYTES + 2 * _HELD_FOR_A_BYTE * shard_bytes(memory))
