"""Choosing where torch runs, and seeding it without touching the caller's random state."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from bayesseq.support.errors import BayesseqError
from bayesseq.support.options import choose, whole_number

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


def low_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that `device` computes in natively, if it has one and BAYESSEQ_FLOAT32 is not set."""
    import torch

    if os.environ.get("BAYESSEQ_FLOAT32"):
        return None
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "mps":
        return torch.float16
    try:
        with open("/proc/cpuinfo", encoding="ascii", errors="replace") as processor:
            flags = processor.read(16384).split()
    except OSError:
        return None
    return torch.bfloat16 if "avx512_bf16" in flags or "amx_bf16" in flags else None


def to_numpy(tensor: torch.Tensor) -> Any:
    return tensor.detach().cpu().double().numpy()
