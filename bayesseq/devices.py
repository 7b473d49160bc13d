"""Choosing where torch runs, and seeding it without touching the caller's random state."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bayesseq.errors import BayesseqError
from bayesseq.options import choose, whole_number

if TYPE_CHECKING:
    import torch

DEVICES = ("auto", "cpu", "cuda", "mps")


def pick_device(name: str) -> torch.device:
    """The device that `name` stands for. "auto" takes a GPU if there is one."""
    import torch

    name = choose("device", name, DEVICES)
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, found in present.items() if found)
    if not present[name]:
        raise BayesseqError(
            f"--device {name} was asked for, but torch {torch.__version__} finds no such device. "
            "Use --device cpu, or install a build of torch for your GPU."
        )
    return torch.device(name)


def pick_float64_device(name: str) -> torch.device:
    """As `pick_device`, for work in double precision, which Apple's GPUs lack."""
    device = pick_device(name)
    if device.type != "mps":
        return device
    if choose("device", name, DEVICES) == "mps":
        raise BayesseqError("the Pyro programs use double precision, which mps lacks. Use --device cpu.")
    return pick_device("cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Inside this block torch draws from `seed`. Afterwards it goes on from where it was."""
    import torch

    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(whole_number("--seed", seed, 0))
        yield
