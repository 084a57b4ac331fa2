"""Copying a list of tensors, and flattening one."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from random import Random

import numpy as np
import torch

from .buffers import (
    as_array,
    as_bits,
    device_timer,
    filled,
    gives,
    name_of,
    plain_copies,
    same_bits,
    views,
    zeros,
)
from .libraries import c_timer, harness
from .measure import Case, Contender, Settings, Timer, python_timer, random_shape

Shapes = Sequence[Sequence[int]]


def list_copies(shapes: Shapes, dtype: torch.dtype, settings: Settings) -> Iterator[Contender]:
    srcs = [filled(shape, torch.float32) for shape in shapes]
    dsts = [zeros(shape, dtype) for shape in shapes]

    def check(written: list[torch.Tensor], timer: Timer) -> bool:
        for tensor in written:
            as_bits(tensor).zero_()
        return timer(1) >= 0 and all(map(same_bits, written, (src.to(dtype) for src in srcs)))

    statement, copy = "copy(dsts, srcs)", torch._foreach_copy_
    on_host = partial(check, dsts)
    yield Contender("PyTorch", python_timer(statement, copy=copy, dsts=dsts, srcs=srcs), on_host)
    pairs = [(as_array(dst), as_array(src)) for dst, src in zip(dsts, srcs, strict=True)]
    yield Contender("NumPy", python_timer("for d, s in pairs: d[...] = s", pairs=pairs), on_host)
    yield from plain_copies([src.numel() * (4 + dtype.itemsize) // 2 for src in srcs], settings)
    if "c" in settings.interfaces:
        timer = c_timer(harness(), "time_copy_list", views(*dsts), views(*srcs), len(srcs))
        yield Contender("c", timer, on_host)
    if "torch" in settings.interfaces:
        npu_dsts, npu_srcs = ([tensor.to("npu") for tensor in side] for side in (dsts, srcs))
        timer = device_timer(statement, copy=copy, dsts=npu_dsts, srcs=npu_srcs)
        yield Contender("torch", timer, partial(check, npu_dsts))


def flattens(shapes: Shapes, dtype: torch.dtype, settings: Settings) -> Iterator[Contender]:
    parts = [filled(shape, dtype) for shape in shapes]
    flatten = torch._C._nn.flatten_dense_tensors
    expected = torch.cat([part.view(-1) for part in parts])
    flat = zeros(expected.shape, dtype)
    check = gives(expected, flat)
    timer = python_timer("flatten(parts)", flatten=flatten, parts=parts)
    yield Contender("PyTorch", timer, lambda _: same_bits(flatten(parts), expected))
    statement = "cat([part.view(-1) for part in parts], out=flat)"
    yield Contender(
        "PyTorch", python_timer(statement, cat=torch.cat, parts=parts, flat=flat), check
    )
    arrays = {"parts": [as_array(part) for part in parts], "flat": as_array(flat)}
    for statement in "cat(parts, axis=None, out=flat)", "cat([p.ravel() for p in parts], out=flat)":
        yield Contender("NumPy", python_timer(statement, cat=np.concatenate, **arrays), check)
    yield from plain_copies([part.nbytes for part in parts], settings)
    if "c" in settings.interfaces:
        timer = c_timer(harness(), "time_flatten", views(flat), views(*parts), len(parts))
        yield Contender("c", timer, check)
    if "torch" in settings.interfaces:
        npu_parts = [part.to("npu") for part in parts]
        timer = device_timer("flatten(parts)", flatten=flatten, parts=npu_parts)
        yield Contender("torch", timer, lambda _: same_bits(flatten(npu_parts), expected))


def assorted_shapes(rng: Random, tensors: int, count: int) -> Shapes:
    weights = [rng.lognormvariate(0, 1) for _ in range(tensors)]
    scale = count / sum(weights)
    return [
        random_shape(rng, int(w * scale), rng.choice([1, 2]), rng.choice([1, 16])) for w in weights
    ]


def parameter_shapes(rng: Random, count: int) -> Shapes:
    """Those of a transformer's layers."""
    layers = rng.randint(4, 12)
    width = max(round(math.sqrt(count / (12 * layers)) / 4), 1) * 4
    matrices = [[3 * width, width], [width, width], [4 * width, width], [width, 4 * width]]
    return (matrices + [matrix[:1] for matrix in matrices] + [[width]] * 4) * layers


def cases(rng: Random, size: int) -> Iterator[Case]:
    count = size // 4
    lists = {"assorted": assorted_shapes(rng, 40, count)}
    if count >= 4096:
        lists["parameters"] = parameter_shapes(rng, count)
        lists["many"] = assorted_shapes(rng, 500, count)
    for kind, shapes in lists.items():
        jobs = [("foreach_copy", list_copies, torch.float32), ("flatten", flattens, torch.float32)]
        if kind != "many":
            jobs.append(("foreach_copy", list_copies, torch.bfloat16))
        for verb, job, dtype in jobs:
            name = f"{verb} {len(shapes)} {kind} to {name_of(dtype)}"
            yield Case(name, size, partial(job, shapes, dtype))
