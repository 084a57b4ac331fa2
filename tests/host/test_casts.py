"""Casts against PyTorch's on the CPU, bit for bit, on every level that the host has."""

import ctypes
from pathlib import Path

import pytest
import torch

import foothill

pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf support")

SMALL_FLOATS = [torch.float8_e4m3fn, torch.float8_e5m2, torch.float16, torch.bfloat16]
SMALL_INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.uint16]
WIDE = [torch.int32, torch.uint32, torch.int64, torch.uint64, torch.float32, torch.float64]
COMPLEX = [torch.complex32, torch.complex64, torch.complex128]
BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def each_level():
    library = ctypes.CDLL(Path(foothill.__file__).parent / "lib" / "libfoothill.so")
    before = library.fh_current_isa()
    try:
        yield from (level for level in range(3) if library.fh_cap_isa(level) == level)
    finally:
        library.fh_cap_isa(before)


def defined_in_pytorch(values, dtype):
    """What a float outside an integer's range gives depends on PyTorch's compiler."""
    if not values.is_floating_point() or dtype.is_floating_point or dtype.is_complex:
        return values
    if dtype == torch.bool:
        return values
    whole, limits = values.double().trunc(), torch.iinfo(dtype)
    fits = (whole >= float(limits.min)) & (whole < float(limits.max + 1))
    return values.view(BITS[values.itemsize])[fits].view(values.dtype)


def assert_casts_like_pytorch(values, dtype):
    values = defined_in_pytorch(values, dtype)
    expected = values.to(dtype)
    for level in each_level():
        found = torch.empty_like(expected)
        foothill.copy(found, values)
        parts = [torch.view_as_real(x) if dtype.is_complex else x for x in (found, expected)]
        ours, theirs = (x.view(BITS[x.itemsize]) for x in parts)
        if not torch.equal(ours, theirs):
            both_nan = parts[0].float().isnan() & parts[1].float().isnan()
            assert ((ours == theirs) | both_nan).all(), f"{dtype} on level {level}"


@pytest.mark.parametrize("source", SMALL_FLOATS + SMALL_INTEGERS, ids=str)
def test_every_8_and_16_bit_value(source):
    values = torch.arange(256**source.itemsize).to(BITS[source.itemsize]).view(source)
    for dtype in [torch.bool, *SMALL_FLOATS, *SMALL_INTEGERS, *WIDE, *COMPLEX]:
        assert_casts_like_pytorch(values, dtype)


@pytest.mark.parametrize("source", WIDE, ids=str)
def test_wide_values_of_every_magnitude(source):
    generator = torch.Generator().manual_seed(0)
    bits = torch.randint(-(2**63), 2**63 - 1, [1 << 16], generator=generator)
    shifts = torch.randint(64, [1 << 16], generator=generator)
    values = torch.cat([bits.view(source), (bits >> shifts).to(source)])
    for dtype in [torch.bool, *SMALL_FLOATS, *SMALL_INTEGERS, *WIDE, *COMPLEX]:
        assert_casts_like_pytorch(values, dtype)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.bool, *SMALL_FLOATS, *SMALL_INTEGERS], ids=str)
def test_every_float32(dtype):
    chunk = torch.arange(1 << 20, dtype=torch.int32)
    for start in range(-(1 << 31), 1 << 31, len(chunk)):
        assert_casts_like_pytorch((chunk + start).view(torch.float32), dtype)
