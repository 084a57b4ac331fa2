"""One piece of memory as a tensor, an array and a C view, and its twin on the device."""

import ctypes
import math
import timeit
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import ml_dtypes
import numpy as np
import torch

from .libraries import c_timer, harness
from .measure import Contender, Settings, Timer

SAME_SIZE_INTEGER = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def zeros(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """Aligned to a cache line. The memory is NumPy's, which asks for huge pages."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return torch.from_numpy(memory[start : start + size]).zero_().view(dtype).view(*shape)


@cache
def _pattern(dtype: torch.dtype) -> np.ndarray:
    # A prime length, so that a misplaced row does not match. Every dtype holds these values.
    values = torch.rand(65521, generator=torch.Generator().manual_seed(0)) * 99 + 1
    return as_bits(values.to(dtype)).numpy()


def filled(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    tensor = zeros(shape, dtype)
    flat, pattern = as_bits(tensor).view(-1).numpy(), _pattern(dtype)
    for start in range(0, flat.size, pattern.size):
        part = flat[start : start + pattern.size]
        part[:] = pattern[: part.size]
    return tensor


def as_bits(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.view(SAME_SIZE_INTEGER[tensor.itemsize])


def as_array(tensor: torch.Tensor) -> np.ndarray:
    name = name_of(tensor.dtype)
    return as_bits(tensor).numpy().view(getattr(ml_dtypes, name, name))


def on_device(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides and offset, in a copy of the whole storage."""
    whole = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())
    return whole.to("npu").as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def device_timer(statement: str, **names: object) -> Timer:
    loop = timeit.Timer(statement, globals=names)
    synchronize = torch.get_device_module("npu").synchronize

    def timer(calls: int) -> float:
        return loop.timeit(calls) + timeit.timeit(synchronize, number=1)

    return timer


def gives(expected: torch.Tensor, dst: torch.Tensor) -> Callable[[Timer], bool]:
    """The check that a job turns dst, from zeros, into expected."""

    def check(timer: Timer) -> bool:
        as_bits(dst).zero_()
        return timer(1) >= 0 and same_bits(dst, expected)

    return check


def same_bits(found: torch.Tensor, expected: torch.Tensor) -> bool:
    return np.array_equal(as_bits(found.cpu()).numpy(), as_bits(expected).numpy())


class View(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("flags", ctypes.c_uint32),
    )


@cache
def _dtype_code(dtype: torch.dtype) -> int:
    dtype_name = harness().fh_dtype_name
    dtype_name.restype = ctypes.c_char_p
    return [dtype_name(code).decode() for code in range(256)].index(name_of(dtype))


def views(*tensors: torch.Tensor) -> "ctypes.Array[View]":
    """An array of fh_view."""

    def view(tensor: torch.Tensor) -> View:
        sizes = ctypes.c_int64 * tensor.dim()
        shape, strides = sizes(*tensor.shape), sizes(*tensor.stride())
        return View(tensor.data_ptr(), _dtype_code(tensor.dtype), tensor.dim(), shape, strides)

    return (View * len(tensors))(*map(view, tensors))


def plain_copies(sizes: Sequence[int], settings: Settings) -> Iterator[Contender]:
    """memcpy of runs of these many bytes, on one thread and shared among all."""
    src = filled([sum(sizes)], torch.uint8)
    dst = zeros(src.shape, torch.uint8)
    pointers = ctypes.c_void_p * len(sizes)
    dsts, srcs = (pointers(*(run.data_ptr() for run in t.split(list(sizes)))) for t in (dst, src))
    runs = dsts, srcs, (ctypes.c_size_t * len(sizes))(*sizes), len(sizes)
    for threads in {1, settings.threads}:
        yield Contender(
            "memcpy", c_timer(harness(), "time_memcpy", *runs, threads), gives(src, dst)
        )
