"""Where torch runs: choosing a device, seeding it, and moving arrays to it and back."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesseq.support import threads
from bayesseq.support.errors import BayesseqError
from bayesseq.support.options import choose, whole_number

if TYPE_CHECKING:
    import torch

DEVICES = ("auto", "cpu", "cuda", "mps")
_ALIGNMENT = 64


def pick_device(name: str) -> torch.device:
    """The device that `name` stands for. "auto" takes a GPU if there is one, and "cpu" asks no driver anything."""
    import torch

    name = choose("device", name, DEVICES)
    is_present: dict[str, Any] = {"cuda": torch.cuda.is_available, "mps": torch.backends.mps.is_available}
    is_present["cpu"] = lambda: True
    if name == "auto":
        name = next(kind for kind in is_present if is_present[kind]())
    if not is_present[name]():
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
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Inside this block the CPU and `device` draw from `seed`. Afterwards they go on from where they were."""
    import torch

    seed = whole_number("--seed", seed, 0)
    gpu = None if device is None or device.type == "cpu" else getattr(torch, device.type)
    states = [(owner, owner.get_rng_state()) for owner in (torch, gpu) if owner]
    try:
        torch.default_generator.manual_seed(seed)
        if gpu:
            gpu.manual_seed(seed)
        yield
    finally:
        for owner, state in states:
            owner.set_rng_state(state)


@contextmanager
def torch_threads() -> Iterator[None]:
    """Inside this block torch keeps to the number of threads that the user asked for, if any."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads.count() if threads.is_limited() else before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def low_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that `device` computes in natively, if it has one and BAYESSEQ_FLOAT32 is not set."""
    import torch

    if os.environ.get("BAYESSEQ_FLOAT32"):
        return None
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "mps":
        return torch.float16
    return torch.bfloat16 if _has_bfloat16() else None


@cache
def _has_bfloat16() -> bool:
    try:
        with open("/proc/cpuinfo", encoding="ascii", errors="replace") as processor:
            flags = processor.read(16384).split()
    except OSError:
        return False
    return "avx512_bf16" in flags or "amx_bf16" in flags


def to_numpy(tensor: torch.Tensor) -> Any:
    return tensor.detach().cpu().double().numpy()


def send(device: torch.device, *arrays: np.ndarray) -> list[torch.Tensor]:
    """`arrays` as tensors on `device`. They travel in one copy, for which the host of a CUDA device does not wait."""
    import torch

    starts = np.cumsum([0, *(array.nbytes + -array.nbytes % _ALIGNMENT for array in arrays)]).tolist()
    parcel = torch.empty(starts[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
    for array, start in zip(arrays, starts, strict=False):
        parcel.numpy()[start : start + array.nbytes].view(array.dtype).reshape(array.shape)[...] = array
    parcel = parcel.to(device, non_blocking=device.type == "cuda")
    return [
        parcel[start : start + array.nbytes].view(getattr(torch, array.dtype.name)).reshape(array.shape)
        for array, start in zip(arrays, starts, strict=False)
    ]


def fetch(*tensors: torch.Tensor) -> list[Any]:
    """`tensors` as float64 arrays. They travel in one copy, so the host waits for their device once."""
    import torch

    flat = to_numpy(torch.cat([tensor.detach().flatten() for tensor in tensors]))
    parts = np.split(flat, np.cumsum([tensor.numel() for tensor in tensors]))
    return [part.reshape(tensor.shape) for part, tensor in zip(parts, tensors, strict=False)]
