"""Packing into the blocked formats, and unpacking."""

import ctypes
import importlib
from collections.abc import Iterator, Sequence
from functools import partial
from random import Random

import numpy as np
import torch

import foothill

from .buffers import (
    as_array,
    device_timer,
    filled,
    gives,
    name_of,
    plain_copies,
    same_bits,
    views,
    zeros,
)
from .copies import reorders
from .libraries import c_timer, harness, onednn
from .measure import Case, Contender, Settings, Timer, python_timer, random_shape, shape_name

IDS = {"NCHW": 0, "ND": 2, "NC1HWC0": 3, "FRACTAL_Z": 4, "FRACTAL_NZ": 29}


def as_blocked_order(tensor: torch.Tensor, format_name: str) -> torch.Tensor:
    """Every format stores some view (A, C, P, Q) of the tensor as (A, C1, P, Q, C0)."""
    if format_name == "FRACTAL_NZ":
        return tensor.t()[None, :, None, :]
    if format_name == "NC1HWC0":
        return tensor.flatten(2)[:, :, :, None]
    return tensor.flatten(2).permute(1, 2, 0)[None]


class Job:
    """A plain tensor and its packed storage, and the ways to get from one to the other."""

    def __init__(self, format_name: str, shape: Sequence[int], dtype: torch.dtype, packs: bool):
        self.format_name, self.packs = format_name, packs
        self.c0 = 32 if dtype.itemsize == 1 else 16
        self.plain = filled(shape, dtype)
        padded_shape = [shape[0], -(-shape[1] // self.c0) * self.c0, *shape[2:]]
        if format_name != "NC1HWC0":
            padded_shape[0] += -shape[0] % 16
        self.is_aligned = padded_shape == list(shape)
        padded = self.plain if self.is_aligned else zeros(padded_shape, dtype)
        self.inside = padded[: shape[0], : shape[1]].copy_(self.plain)
        blocks = as_blocked_order(padded, format_name).unflatten(1, (-1, self.c0))
        self.blocks = blocks.permute(0, 1, 3, 4, 2)
        self.storage = zeros(self.blocks.shape, dtype).copy_(self.blocks)
        self.dst = self.storage if packs else self.plain
        self.expected = self.dst.clone()
        self.check = gives(self.expected, self.dst)

    def pad_permute_and_copy(self) -> Iterator[Contender]:
        steps = [("inside", "plain"), ("storage", "blocks")][self.is_aligned :]
        if not self.packs:
            steps = [(src, dst) for dst, src in reversed(steps)]
        tensors = {name: getattr(self, name) for step in steps for name in step}
        arrays = {name: as_array(tensor) for name, tensor in tensors.items()}
        for peer, form, names in (
            ("PyTorch", "{}.copy_({})", tensors),
            ("NumPy", "{}[...] = {}", arrays),
        ):
            statement = "; ".join(form.format(*step) for step in steps)
            yield Contender(peer, python_timer(statement, **names), self.check)

    def through_c(self) -> Timer:
        storage, format_id = ctypes.c_void_p(self.storage.data_ptr()), IDS[self.format_name]
        return c_timer(harness(), "time_format", views(self.plain), storage, format_id, self.packs)

    def through_onednn(self, library: ctypes.CDLL) -> Timer:
        plain = views(as_blocked_order(self.plain, self.format_name))
        storage, rows = ctypes.c_void_p(self.storage.data_ptr()), self.storage.shape[3]
        return c_timer(library, "time_format", plain, storage, self.c0, rows, self.packs)

    def through_host(self) -> Timer:
        plain = as_array(self.plain)
        storage = as_array(self.storage).reshape(foothill.pack(plain, self.format_name).shape)
        return python_timer(
            "pack(plain, name, out=storage)"
            if self.packs
            else "unpack(storage, name, shape, out=plain)",
            pack=foothill.pack,
            unpack=foothill.unpack,
            plain=plain,
            storage=storage,
            name=self.format_name,
            shape=plain.shape,
        )

    def through_torch(self) -> Contender:
        cast = importlib.import_module("torch_npu").npu_format_cast
        src, target = self.plain.to("npu"), IDS[self.format_name]
        if not self.packs:
            src, target = cast(src, target), IDS["ND" if src.dim() == 2 else "NCHW"]

        def check(_: Timer) -> bool:
            result = cast(src, target)
            torch.get_device_module("npu").synchronize()
            memory = (ctypes.c_uint8 * self.expected.nbytes).from_address(result.data_ptr())
            return same_bits(
                torch.from_numpy(np.asarray(memory)), self.expected.view(-1).view(torch.uint8)
            )

        return Contender(
            "torch", device_timer("cast(src, target)", cast=cast, src=src, target=target), check
        )


def contenders(
    format_name: str, shape: Sequence[int], dtype: torch.dtype, packs: bool, settings: Settings
) -> Iterator[Contender]:
    job = Job(format_name, shape, dtype, packs)
    yield from job.pad_permute_and_copy()
    yield from plain_copies([(job.plain.nbytes + job.storage.nbytes) // 2], settings)
    if "c" in settings.interfaces:
        yield Contender("c", job.through_c(), job.check)
    if "host" in settings.interfaces:
        yield Contender("host", job.through_host(), job.check)
    if "torch" in settings.interfaces:
        yield job.through_torch()
    if library := onednn():
        yield Contender("oneDNN", job.through_onednn(library), job.check)
        # Between strided views it has kernels for more dtypes. It is spared the padding.
        dst, src = (job.storage, job.blocks) if packs else (job.blocks, job.storage)
        yield from reorders(dst, src, src.clone())


def shape_for(rng: Random, format_name: str, count: int, multiple: int) -> list[int]:
    if format_name == "FRACTAL_NZ":
        return random_shape(rng, count, 2, multiple)
    if format_name == "FRACTAL_Z":
        side = rng.choice([1, 3, 3, 5] if count > 25 * 256 else [1])
        return [*random_shape(rng, count // side**2, 2, multiple), side, side]
    channels = rng.choice([32, 64, 256] if multiple > 1 else [3, 20, 37, 100])
    channels = min(channels, max(count // 16, 3))
    batch = rng.choice([1, 2, 8]) if count > 4096 * channels else 1
    return [batch, channels, *random_shape(rng, count // (batch * channels), 2, min(multiple, 8))]


KINDS = [
    ("FRACTAL_NZ", torch.int8),
    ("FRACTAL_NZ", torch.float16),
    ("FRACTAL_NZ", torch.float32),
    ("NC1HWC0", torch.int8),
    ("NC1HWC0", torch.float16),
    ("NC1HWC0", torch.float32),
    ("FRACTAL_Z", torch.float16),
    ("FRACTAL_Z", torch.float32),
]


def cases(rng: Random, size: int) -> Iterator[Case]:
    for format_name, dtype in KINDS:
        for packs, multiple in zip((True, False), rng.sample((1, 64), 2), strict=True):
            shape = shape_for(rng, format_name, size // dtype.itemsize, multiple)
            verb = "pack" if packs else "unpack"
            name = f"{verb} {format_name} {name_of(dtype)} {shape_name(shape)}"
            yield Case(name, size, partial(contenders, format_name, shape, dtype, packs))
