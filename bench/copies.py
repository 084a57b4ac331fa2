"""Single copies: the permutation family, and the family of slices and casts."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from random import Random

import torch
from torch import (
    bfloat16,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    int8,
    int32,
    int64,
    uint8,
)

import foothill

from .buffers import (
    as_array,
    device_timer,
    filled,
    gives,
    name_of,
    on_device,
    plain_copies,
    views,
    zeros,
)
from .libraries import c_timer, harness, onednn
from .measure import Case, Contender, Settings, python_timer, random_shape, shape_name

# Allocates a job's destination and source.
Operands = Callable[[], tuple[torch.Tensor, torch.Tensor]]


def reorders(dst: torch.Tensor, src: torch.Tensor, expected: torch.Tensor) -> Iterator[Contender]:
    if (library := onednn()) is None:
        return
    forms = [(dst, src)]
    if dst.dtype == src.dtype and dst.itemsize in (2, 8):
        # Where oneDNN has no kernel for a dtype, it can still move the halves of each element.
        half = uint8 if dst.itemsize == 2 else int32
        dst_halves, src_halves = (t.as_strided((*t.shape, 1), (*t.stride(), 1)) for t in (dst, src))
        forms.append((dst_halves.view(half), src_halves.view(half)))
    for to, source in forms:
        timer = c_timer(library, "time_copy", views(to), views(source))
        yield Contender("oneDNN", timer, gives(expected, dst))


def contenders(operands: Operands, with_onednn: bool, settings: Settings) -> Iterator[Contender]:
    dst, src = operands()
    expected = zeros(dst.shape, dst.dtype).copy_(src)
    check = gives(expected, dst)
    arrays = {"dst": as_array(dst), "src": as_array(src)}
    yield Contender("PyTorch", python_timer("dst.copy_(src)", dst=dst, src=src), check)
    yield Contender("NumPy", python_timer("dst[...] = src", **arrays), check)
    yield from plain_copies([dst.numel() * (dst.itemsize + src.itemsize) // 2], settings)
    if with_onednn:
        yield from reorders(dst, src, expected)
    if "c" in settings.interfaces:
        yield Contender("c", c_timer(harness(), "time_copy", views(dst), views(src)), check)
    if "host" in settings.interfaces:
        yield Contender("host", python_timer("copy(dst, src)", copy=foothill.copy, **arrays), check)
    if "torch" in settings.interfaces:
        npu_dst = on_device(dst)
        timer = device_timer("dst.copy_(src)", dst=npu_dst, src=on_device(src))
        yield Contender("torch", timer, gives(expected, npu_dst))


def cast_name(source: torch.dtype, target: torch.dtype) -> str:
    return name_of(source) if source == target else f"{name_of(source)}>{name_of(target)}"


def permuted(
    shape: Sequence[int], order: Sequence[int], source: torch.dtype, target: torch.dtype
) -> tuple[torch.Tensor, torch.Tensor]:
    src = filled(shape, source).permute(*order)
    return zeros(src.shape, target), src


def random_order(rng: Random, rank: int) -> list[int]:
    """One that keeps no two dimensions together, and so cannot be done at a lower rank."""
    while True:
        order = rng.sample(range(rank), rank)
        if all(after != before + 1 for before, after in pairwise(order)):
            return order


# The rank, or for an image the order, then the source's dtype and the destination's.
TO_PLANES, TO_PIXELS = (2, 0, 1), (1, 2, 0)
PERMUTATIONS: list[tuple[int | tuple[int, ...], torch.dtype, torch.dtype]] = [
    (2, uint8, uint8),
    (2, float16, float16),
    (2, float32, float32),
    (2, float64, float64),
    (2, float32, bfloat16),
    (3, bfloat16, bfloat16),
    (3, float32, float32),
    (3, int64, int64),
    (4, int8, int8),
    (4, float32, float32),
    (4, float16, float32),
    (5, float16, float16),
    (6, float32, float32),
    (TO_PLANES, uint8, uint8),
    (TO_PLANES, uint8, float32),
    (TO_PIXELS, float32, float32),
]


def permutation_cases(rng: Random, size: int) -> Iterator[Case]:
    parity = rng.randrange(2)
    for index, (kind, source, target) in enumerate(PERMUTATIONS):
        count = size // max(source.itemsize, target.itemsize)
        multiple = 64 if index % 2 == parity else 1
        if isinstance(kind, int):
            shape, order = random_shape(rng, count, kind, multiple), random_order(rng, kind)
        else:
            shape, order = random_shape(rng, count // 3, 2, multiple), list(kind)
            shape.insert(2 if kind == TO_PLANES else 0, 3)
        name = f"{cast_name(source, target)} {shape_name(shape)} to {''.join(map(str, order))}"
        operands = partial(permuted, shape, order, source, target)
        yield Case(name, size, partial(contenders, operands, True))


def windowed(
    kind: str, shape: Sequence[int], source: torch.dtype, target: torch.dtype
) -> tuple[torch.Tensor, torch.Tensor]:
    rows, columns = shape
    dst = zeros(shape, target)
    match kind:
        case "contiguous":
            return dst, filled(shape, source)
        case "slice":
            return dst, filled([rows, columns + 24], source)[:, 8:-16]
        case "into slice":
            return zeros([rows, columns + 24], target)[:, 8:-16], filled(shape, source)
        case "step 2":
            return dst, filled([rows, 2 * columns], source)[:, ::2]
        case "step 3":
            return dst, filled([rows, 3 * columns], source)[:, 1::3]
        case "broadcast row":
            return dst, filled([columns], source).expand(rows, columns)
        case "broadcast column":
            return dst, filled([rows, 1], source).expand(rows, columns)
    raise ValueError(kind)


WINDOWS = [
    ("contiguous", float32, float32),
    ("slice", float16, float16),
    ("slice", float32, bfloat16),
    ("into slice", float32, float32),
    ("step 2", float32, float32),
    ("step 3", uint8, uint8),
    ("broadcast row", float32, float32),
    ("broadcast column", float16, float16),
    ("contiguous", float32, float16),
    ("contiguous", bfloat16, float32),
    ("contiguous", float64, float32),
    ("contiguous", int64, int32),
    ("contiguous", uint8, float32),
    ("contiguous", float32, int8),
    ("contiguous", float32, float8_e4m3fn),
    ("contiguous", float8_e5m2, bfloat16),
]


def copy_cases(rng: Random, size: int) -> Iterator[Case]:
    parity = rng.randrange(2)
    for index, (kind, source, target) in enumerate(WINDOWS):
        count = size // max(source.itemsize, target.itemsize)
        shape = random_shape(rng, count, 2, 64 if index % 2 == parity else 1)
        name = f"{kind} {cast_name(source, target)} {shape_name(shape)}"
        yield Case(
            name, size, partial(contenders, partial(windowed, kind, shape, source, target), False)
        )
