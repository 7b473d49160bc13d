"""What a run may use, and whether its input fits in memory."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from bayesseq.support.errors import UsageError, quote
from bayesseq.support.options import as_path, instance, whole_number
from bayesseq.support.output import is_stream

PROCESS_BYTES = 250 * 2**20
"""What a process takes before it reads anything."""
_HELD_FOR_A_BYTE = 22
"""In memory, for each byte of the densest usual input: short records with spans as lists."""
_USUAL = 4 * 10**9
"""What a Dask worker is taken to have, unless --memory says."""
LONG_RECORD = 2**20
"""Bytes, characters or tokens. A record is never split, so a longer one is named when memory is short."""
_UNPACKED_FOR_A_BYTE = 6
_SHARD_BYTES = (2**15, 2**23)
_AMOUNT = re.compile(r"(\d+(?:[.,]\d+)?)\s*([kmgt]?)(i?)b?", re.IGNORECASE)


@dataclass(frozen=True)
class Resources:
    """The keywords of `aggregate` that say where the work is done, checked."""

    threads: int | None = None
    memory: int | None = None
    work: str | None = None
    scheduler: str | None = None

    @classmethod
    def of(cls, threads: Any, memory: Any, work: Any, scheduler: Any) -> Self:
        return cls(
            None if threads is None else whole_number("--threads", threads),
            None if memory is None else parse_memory(memory),
            None if work is None else as_path("work", work),
            None if scheduler is None else instance("scheduler", scheduler, str, "its address"),
        )

    def limit(self, paths: Sequence[str], in_memory_only: Mapping[str, object], *, endless: bool = False) -> int | None:
        """The memory that shards must keep within, or `None` if none are needed.

        Shards rule out the features in `in_memory_only`, which says for each whether it was asked for.
        """
        if self.scheduler is None:
            is_known = not (endless or any(map(is_stream, paths)))
            if self.memory is None or (is_known and needed_for(input_bytes(paths)) <= self.memory):
                return None
        if asked := [feature for feature, used in in_memory_only.items() if used]:
            raise needs_memory(asked[0])
        return self.memory or _USUAL


def needs_memory(feature: str) -> UsageError:
    """The one refusal for all that cannot yet be done a shard at a time."""
    return UsageError(
        f"{feature} needs all the records in memory, and so cannot go with input that may not fit in --memory, or with "
        "--scheduler. Drop one, or use a part of the input."
    )


def needed_for(n_bytes: int) -> int:
    """The memory of a process that holds this much input."""
    return PROCESS_BYTES + _HELD_FOR_A_BYTE * n_bytes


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


def shard_bytes(memory: int) -> int:
    """How much input goes into a shard. It does not depend on the number of cores, so neither do the results."""
    return min(max(memory // 400, _SHARD_BYTES[0]), _SHARD_BYTES[1])


def most_processes(memory: int) -> int:
    """How many may work on a shard each, with a third of the memory left for the one that leads them."""
    return int(memory * 2 / 3) // needed_for(2 * shard_bytes(memory))


def tables_fit(n_bytes: int, memory: int | None) -> bool:
    """Whether a fit stays within `memory`, given the size of its counts. It holds about six arrays of that size."""
    return memory is None or n_bytes <= 10**7 or PROCESS_BYTES + 6 * n_bytes <= memory
