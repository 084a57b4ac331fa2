"""foothill.copy, pack and unpack, on every kind of operand."""

import array
import ctypes
import subprocess
import sys
import threading
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch

import foothill
import torch_npu
from host.layouts import SHAPES, reference_pack, sample


class OnlyDLPack:
    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)


class UnversionedDLPack(OnlyDLPack):
    def __dlpack__(self):
        return self.inner.__dlpack__()


def test_import_loads_neither_numpy_nor_torch():
    code = "import sys, foothill; print({'numpy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.int8, np.bool_])
def test_copy_casts_between_strided_views(dtype):
    src = sample((6, 40, 50), np.float32)[::-1, ::2].transpose(2, 0, 1)
    whole = np.zeros((50, 7, 41), dtype)
    expected = whole.copy()
    expected[:, 1:, 1::2] = src.astype(dtype)
    foothill.copy(whole[:, 1:, 1::2], src)
    assert whole.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "name",
    "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float8_e4m3fn float8_e5m2 float16 "  # noqa: SIM905
    "bfloat16 float32 float64 complex64 complex128 float8_e4m3fnuz float8_e8m0fnu".split(),
)
def test_numpy_and_torch_agree_on_what_each_dtype_is(name):
    values = torch.tensor([[1.0, 2.0], [4.0, 8.0]])
    tensor = values.to(getattr(torch, name))
    same = np.zeros((2, 2), name)
    foothill.copy(same, tensor.T)
    assert same.tobytes() == tensor.T.contiguous().view(torch.uint8).numpy().tobytes()
    assert foothill.pack(tensor, "NZ").dtype == same.dtype
    if name not in ("float8_e4m3fnuz", "float8_e8m0fnu"):
        wide = np.zeros((2, 2), np.complex128)
        foothill.copy(wide, same)
        np.testing.assert_array_equal(wide, tensor.T.to(torch.complex128))


def test_copy_broadcasts_and_allows_overlap():
    grid = np.zeros((3, 4), np.int32)
    foothill.copy(dst=grid, src=np.arange(4))
    assert grid.tolist() == [[0, 1, 2, 3]] * 3
    foothill.copy(grid[:, 1:], grid[:, :-1])
    assert grid.tolist() == [[0, 0, 1, 2]] * 3
    foothill.copy(grid, ml_dtypes.bfloat16(7))
    assert (grid == 7).all()


def test_other_byte_order_and_packed_fields_keep_their_values():
    records = np.zeros(5, [("tag", "u1"), ("value", "<f4")])
    records["tag"] = 9
    foothill.copy(records["value"], np.arange(5, dtype=">i2"))
    swapped = np.zeros(5, ">f8")
    foothill.copy(swapped, records["value"])
    assert swapped.tolist() == [0, 1, 2, 3, 4]
    assert records["tag"].tolist() == [9] * 5
    assert foothill.unpack(foothill.pack(swapped, 3).astype(">f8"), 3, [5]).tolist() == [*range(5)]


def test_a_dtype_seen_before_does_not_vouch_for_its_other_forms():
    halves = np.dtype((np.int32, [("low", "i2"), ("high", "i2")]))
    dst = np.zeros(3, np.float64)
    for dtype in ("<i4", ">i4", "<i4", np.longlong, ml_dtypes.bfloat16):
        dst.fill(0)
        foothill.copy(dst, np.array([1, 2, 3], dtype))
        assert dst.tolist() == [1, 2, 3]
    with pytest.raises(TypeError, match="no cast"):
        foothill.copy(dst, np.zeros(3, halves))


def test_items_of_any_size_keep_their_strides():
    words = np.array([["a", "bb", "ccc"], ["dd", "e", "fff"]], "S3")
    moved = np.empty((3, 2), "S3")
    foothill.copy(moved, words.T[::-1])
    assert moved.tolist() == words.T[::-1].tolist()


def test_repeated_calls_follow_their_operands():
    for turn in range(3):
        values = sample((45, 70), np.float32) + turn
        packed = foothill.pack(values, "NZ")
        np.testing.assert_array_equal(packed, reference_pack(values, "FRACTAL_NZ"))
        square, expected = values[:, :45].copy(), values[:, :45].T
        apart = np.empty_like(square)
        foothill.copy(apart, square.T)
        foothill.copy(square, square.T)
        np.testing.assert_array_equal(apart, expected)
        np.testing.assert_array_equal(square, expected)


def test_a_large_batch_of_images_is_turned_and_widened():
    images = np.random.default_rng(0).integers(0, 255, (50, 598, 153, 3), np.uint8)
    turned = images.transpose(0, 2, 1, 3)
    dst = np.empty(turned.shape, np.float32)
    foothill.copy(dst, turned)
    assert np.array_equal(dst, turned)


def test_keywords_need_not_be_literals():
    out = np.ones((1, 1, 16, 16))
    assert foothill.pack(np.zeros((2, 2)), "NZ", **{"OUT".lower(): out}) is out


def test_buffers_and_plain_dlpack():
    shorts = array.array("h", [0, 0, 0])
    foothill.copy(shorts, b"\x01\x02\xff")
    assert shorts.tolist() == [1, 2, 255]
    dst = torch.zeros(3, 2, dtype=torch.bfloat16)
    src = np.arange(6.0).reshape(2, 3).T
    foothill.copy(OnlyDLPack(dst), UnversionedDLPack(src))
    assert dst.tolist() == src.tolist()


def test_types_without_casts_move_only_to_their_own_kind():
    dates = np.array(["2024-02-29", "1970-01-01"], "datetime64[D]")
    moved = np.empty_like(dates)
    foothill.copy(moved, dates[::-1])
    assert moved.tolist() == dates[::-1].tolist()
    with pytest.raises(TypeError, match=r"no cast from datetime64\[D\] to datetime64\[s\]"):
        foothill.copy(np.empty(2, "datetime64[s]"), dates)
    with pytest.raises(TypeError, match="no cast from float8_e4m3fnuz to int4"):
        foothill.copy(np.empty(2, ml_dtypes.int4), torch.zeros(2, dtype=torch.float8_e4m3fnuz))
    with pytest.raises(TypeError, match="no cast"):
        foothill.pack(np.zeros((2, 2), "V2"), "NZ", dtype="bfloat16")


def test_lazy_conjugates_and_negations_are_read_and_written():
    z = torch.randn(5, 19, dtype=torch.complex64)
    for lazy in (z.conj(), z.conj().imag):
        assert lazy.is_conj() or lazy.is_neg()
        expected = lazy.resolve_conj().resolve_neg().numpy()
        packed = foothill.pack(lazy, "NZ")
        np.testing.assert_array_equal(packed, reference_pack(expected, "FRACTAL_NZ"))
    out = torch.zeros(2, 1, 16, 16, dtype=torch.complex64).conj()
    foothill.pack(z, "NZ", out=out)
    np.testing.assert_array_equal(out.resolve_conj(), reference_pack(z.numpy(), "FRACTAL_NZ"))
    np.testing.assert_array_equal(foothill.unpack(out, "NZ", z.shape), z)


def test_parameters_are_read_but_not_written_behind_autograd():
    weight = torch.nn.Linear(3, 2).weight
    np.testing.assert_array_equal(foothill.pack(weight, "ND"), weight.detach())
    with pytest.raises(ValueError, match=r"dst requires grad.*dst\.detach\(\)"):
        foothill.copy(weight, np.zeros(3))
    foothill.copy(weight.detach(), np.zeros(3))
    assert not weight.any()


def read_only():
    return np.frombuffer(bytes(24))


@pytest.mark.parametrize(
    ("dst", "error", "text"),
    [
        (read_only, ValueError, "dst is read-only"),
        (lambda: np.broadcast_arrays(np.zeros(3), [[0] * 3])[0], ValueError, "dst is read-only"),
        (lambda: bytes(3), ValueError, "dst is read-only"),
        (lambda: OnlyDLPack(read_only()), ValueError, "dst is read-only"),
        (lambda: UnversionedDLPack(np.zeros(3)), ValueError, "dst is read-only"),
        (lambda: np.float64(0), ValueError, "dst is read-only"),
        (lambda: [0, 0, 0], TypeError, "not list"),
        (lambda: np.zeros(3, object), TypeError, "dtype object"),
        (lambda: np.zeros(4), ValueError, r"\[3\] does not broadcast to dst of shape \[4\]"),
        (lambda: torch.zeros(1).expand(3), ValueError, "overlaps itself"),
        (lambda: torch.zeros(3, device="npu"), ValueError, "dst is not in the CPU's memory"),
        (lambda: torch.zeros(3, device="meta"), ValueError, "dst is not in the CPU's memory"),
        (lambda: torch.zeros(3).to_sparse(), TypeError, "dst is a tensor that DLPack"),
    ],
)
def test_bad_destinations_are_refused(dst, error, text):
    with pytest.raises(error, match=text):
        foothill.copy(dst(), np.ones(3))


@pytest.mark.parametrize(("format", "shape"), SHAPES.items())
@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.bfloat16, np.float32])
def test_pack_matches_pad_and_permute(format, shape, dtype):
    values = sample(shape, dtype)
    expected = reference_pack(values, format)
    packed = foothill.pack(np.asfortranarray(values), format.lower())
    assert (packed.shape, packed.dtype) == (expected.shape, expected.dtype)
    assert packed.tobytes() == expected.tobytes()
    for stored in (packed, packed.ravel(), np.asfortranarray(packed)):
        assert foothill.unpack(stored, format, shape).tobytes() == values.tobytes()


@pytest.mark.parametrize(("format", "shape"), SHAPES.items())
def test_packed_bytes_are_those_that_the_device_holds(format, shape):
    values = torch.from_numpy(sample(shape, np.float16))
    held = torch_npu.npu_format_cast(values.npu(), torch_npu.Format[format])
    stored = ctypes.string_at(held.data_ptr(), held.untyped_storage().nbytes())
    assert foothill.pack(values, torch_npu.Format[format]).tobytes() == stored


def test_c0_comes_from_the_argument_or_the_storage_shape():
    values = sample((32, 48), np.float32)
    packed = foothill.pack(values, 29, 8)
    np.testing.assert_array_equal(packed, reference_pack(values, "FRACTAL_NZ", 8))
    np.testing.assert_array_equal(foothill.unpack(packed, 29, values.shape), values)
    np.testing.assert_array_equal(foothill.unpack(packed.ravel(), 29, (32, 48), c0=8), values)


def test_out_and_dtype_cast():
    values = sample((45, 70), np.float32)
    expected = reference_pack(values.astype(np.float16), "FRACTAL_NZ")
    for dtype in (np.float16, "fp16", torch.float16):
        assert foothill.pack(values, "NZ", dtype=dtype).tobytes() == expected.tobytes()
    for out in (torch.ones(expected.size, dtype=torch.half), np.ones_like(expected, order="F")):
        assert foothill.pack(values, "NZ", out=out) is out
        np.testing.assert_array_equal(out.reshape(expected.shape), expected)
    out = torch.zeros(70, 45, dtype=torch.float64).T
    assert foothill.unpack(expected, "NZ", (45, 70), out=out) is out
    np.testing.assert_array_equal(out, values)


def test_empty_arrays():
    packed = foothill.pack(torch.zeros(0, 20), "NZ")
    assert packed.shape == (2, 0, 16, 16)
    assert foothill.unpack(packed, "NZ", (0, 20)).shape == (0, 20)


MATRIX = np.zeros((45, 70), np.float16)
PACKED = np.zeros((5, 3, 16, 16), np.float16)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: foothill.pack(MATRIX, "NX"), ValueError, r"'NX'.*FRACTAL_NZ \(29\)"),
        (lambda: foothill.pack(MATRIX, 2**40 + 29), ValueError, "unknown format"),
        (lambda: foothill.pack(MATRIX), TypeError, "needs 'format'"),
        (lambda: foothill.pack(MATRIX, "NZ", format=2), TypeError, "'format' twice"),
        (lambda: foothill.pack(MATRIX, "NZ", C0=8), TypeError, "no parameter 'C0'"),
        (lambda: foothill.copy(MATRIX, MATRIX, MATRIX), TypeError, "at most 2"),
        (lambda: foothill.pack(MATRIX, None), TypeError, "a name or an id"),
        (lambda: foothill.pack(MATRIX[0], "NZ"), ValueError, "has rank 1"),
        (lambda: foothill.pack(MATRIX, "NZ", 0), ValueError, "C0 is 0"),
        (lambda: foothill.pack(MATRIX, "ND", 8), ValueError, "ND has no C0"),
        (lambda: foothill.pack(MATRIX, "NZ", dtype="float"), TypeError, "in full"),
        (lambda: foothill.pack(MATRIX, "NZ", dtype="int8", out=PACKED), TypeError, "not both"),
        (lambda: foothill.pack(MATRIX, "NZ", out=MATRIX), ValueError, "7680 bytes.*6300 bytes"),
        (lambda: foothill.unpack(PACKED, "NZ", (70, 45)), ValueError, r"\[3, 5, 16, 16\]"),
        (lambda: foothill.unpack(PACKED, "NZ", (45, 70), 8), ValueError, r"\[9, 3, 16, 8\]"),
        (lambda: foothill.unpack(PACKED, "NZ", (45, -70)), ValueError, "negative"),
        (lambda: foothill.unpack(PACKED, "NZ", (2**40, 2**40)), OverflowError, "63 bits"),
        (lambda: foothill.unpack(PACKED, "NZ", [1] * 65), ValueError, "rank 65"),
        (lambda: foothill.unpack(PACKED, "NZ", (45, 70), out=MATRIX.T), ValueError, "70, 45"),
        (lambda: foothill.unpack(PACKED, "NZ", (46, 70), out=MATRIX), ValueError, "out has shape"),
        (lambda: foothill.unpack(MATRIX, "ND", (45, 70), 8, out=MATRIX), ValueError, "no C0"),
        (lambda: foothill.set_thread_count(-1), ValueError, "below 0"),
    ],
)
def test_bad_requests_name_their_cause(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_no_operand_is_kept():
    operands = [np.zeros((2, 2)), np.zeros((2, 2), ">f4"), torch.zeros(2, 2), np.zeros((2, 2))]
    alive = [weakref.ref(operand) for operand in operands]
    operands[-1] = OnlyDLPack(operands[-1])
    for operand in operands:
        foothill.copy(operand, operand)
        alive.append(weakref.ref(foothill.pack(operand, "NZ")))
        foothill.unpack(operand, "ND", (2, 2), out=operand)
        with pytest.raises(ValueError, match="stored as"):
            foothill.pack(operand, "NZ", out=operand)
    del operands, operand
    assert not any(reference() is not None for reference in alive)


def test_a_large_copy_lets_other_threads_run():
    dst, src = np.empty((1024, 1024), np.float16), np.ones((1024, 1024)).T
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that only a voluntary release hands the GIL over
    try:
        other.start()
        go.set()
        for _ in range(2000):
            if not ran:
                foothill.copy(dst, src)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()
