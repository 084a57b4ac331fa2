"""The format API, down to the bytes in device memory."""

import pytest
import torch
from torch.nn.functional import pad

import torch_npu
from device_support import (
    NZ,
    assert_identical,
    bytes_of,
    in_format,
    internal_formats,
    physical_bytes,
    ramp,
)
from foothill import CardWarning
from torch_npu import Format, get_npu_format, npu_format_cast, npu_format_cast_

pytestmark = pytest.mark.filterwarnings("error::foothill.CardWarning")

DTYPES = [torch.int8, torch.float16, torch.bfloat16, torch.float32, torch.int32, torch.int64]


def split(values, dim, block):
    values = values.movedim(dim, -1)
    values = pad(values, (0, -values.shape[-1] % block)).movedim(-1, dim)
    return values.unflatten(dim, (-1, block))


def tiled(values, format, c0):
    """The storage by padding and permuting, which shares nothing with the library's method."""
    if format == Format.NDHWC:
        return values.permute(0, 2, 3, 4, 1)
    if format.name.startswith("FRACTAL_NZ"):
        rows = split(values, -2, 16).flatten(-3, -2)
        return split(rows, -1, c0).transpose(-2, -3)
    if format.name.startswith("FRACTAL_Z"):
        values = split(values, 0, 16).flatten(0, 1)
    order = {
        Format.NC1HWC0: (0, 1, 3, 4, 2),
        Format.FRACTAL_Z: (1, 3, 4, 0, 2),
        Format.NDC1HWC0: (0, 3, 1, 4, 5, 2),
        Format.FRACTAL_Z_3D: (3, 1, 4, 5, 0, 2),
    }
    return split(values, 1, c0).permute(order[format])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("format", "shape", "base"),
    [
        (NZ, (45, 70), Format.ND),
        (NZ, (32, 64), Format.ND),
        (NZ, (2, 19, 37), Format.ND),
        (Format.NC1HWC0, (2, 37, 3, 5), Format.NCHW),
        (Format.FRACTAL_Z, (19, 37, 3, 2), Format.NCHW),
        (Format.NDHWC, (2, 5, 2, 3, 4), Format.NCDHW),
        (Format.NDC1HWC0, (2, 37, 2, 3, 5), Format.NCDHW),
        (Format.FRACTAL_Z_3D, (19, 37, 2, 3, 2), Format.NCDHW),
    ],
)
def test_cast_gives_the_cards_bytes_and_back(format, shape, base, dtype):
    values = ramp(*shape, dtype=dtype)
    # The cache hands this block to the cast, so zero padding is no accident.
    expected = tiled(values, format, 32 if dtype.itemsize == 1 else 16)
    torch.full((expected.numel(),), 7, dtype=dtype, device="npu")

    blocked = in_format(values, format)
    assert get_npu_format(blocked) is format
    assert physical_bytes(blocked) == bytes_of(expected)
    assert torch_npu.get_storage_size(blocked) == expected.numel()

    plain = npu_format_cast(blocked, base)
    assert get_npu_format(plain) is base
    assert physical_bytes(plain) == bytes_of(values)


@pytest.mark.parametrize(
    ("dtype", "format", "dtypes", "result", "c0"),
    [
        (torch.int32, NZ, {"customize_dtype": 3}, NZ, 8),
        (torch.int32, NZ, {"customize_dtype": torch.int32}, NZ, 8),
        (torch.int32, NZ, {"customize_dtype": torch_npu.int32}, NZ, 8),
        (torch.int32, NZ, {"customize_dtype": 1}, NZ, 32),
        (torch.float32, NZ, {"input_dtype": torch.float32}, NZ, 8),
        (torch.int32, NZ, {"input_dtype": torch_npu.int4, "customize_dtype": 3}, NZ, 8),
        (
            torch.uint8,
            NZ,
            {"input_dtype": torch_npu.float4_e2m1fn_x2, "customize_dtype": torch.float8_e4m3fn},
            Format.FRACTAL_NZ_C0_16,
            16,
        ),
        (torch.float16, Format.FRACTAL_NZ_C0_32, {}, Format.FRACTAL_NZ_C0_32, 32),
        (torch.int32, Format.FRACTAL_NZ_C0_2, {}, Format.FRACTAL_NZ_C0_2, 2),
        (torch.int32, Format.FRACTAL_NZ_C0_4, {"customize_dtype": 3}, Format.FRACTAL_NZ_C0_4, 4),
    ],
)
def test_c0_follows_the_dtype_arguments(dtype, format, dtypes, result, c0):
    values = ramp(15, 37, dtype=dtype)
    blocked = in_format(values, format, **dtypes)
    assert get_npu_format(blocked) is result
    assert physical_bytes(blocked) == bytes_of(tiled(values, NZ, c0))


@pytest.mark.parametrize(
    ("shape", "format", "dtypes", "message"),
    [
        ((4, 4), 99, {}, "99 is not a format"),
        ((4, 4), 2**32 + 29, {}, "is not a format"),
        ((4, 4), Format.HWCN, {}, "16 is not a format"),
        ((4, 4), Format.NDC1HWC0, {}, "rank"),
        ((2, 2, 2, 2, 2), Format.NC1HWC0, {}, "rank"),
        ((4, 4), NZ, {"customize_dtype": 999}, "999 is not a dtype"),
        ((4, 4), NZ, {"input_dtype": torch_npu.int4}, "input_dtype int4"),
    ],
)
def test_bad_request_names_its_cause_and_changes_nothing(shape, format, dtypes, message):
    tensor = ramp(*shape).npu()
    before = (get_npu_format(tensor), tensor.data_ptr(), physical_bytes(tensor))
    for cast in (npu_format_cast, npu_format_cast_):
        with pytest.raises(RuntimeError, match=message):
            cast(tensor, format, **dtypes)
    assert (get_npu_format(tensor), tensor.data_ptr(), physical_bytes(tensor)) == before


@pytest.mark.parametrize(
    "call",
    [
        get_npu_format,
        torch_npu.get_storage_size,
        lambda x: npu_format_cast(x, NZ),
        lambda x: npu_format_cast_(x, NZ),
        lambda x: npu_format_cast(x.npu(), x),
        lambda x: torch_npu.npu_dtype_cast(x, torch.half),
    ],
)
def test_cpu_tensor_is_refused(call):
    with pytest.raises(RuntimeError, match="on the npu"):
        call(torch.ones(4, 4))


def test_fresh_tensors_are_labelled_by_rank_and_views_by_their_storage():
    labels = [Format.ND] * 4 + [Format.NCHW, Format.NCDHW, Format.ND]
    for rank, label in enumerate(labels):
        for size in (2, 0):
            tensor = torch.ones([size] * rank).npu()
            assert get_npu_format(tensor) is get_npu_format(tensor + 1) is label
    assert get_npu_format(torch.ones(2, 2, 2, 2).npu().view(-1)) is Format.NCHW
    assert str(Format.FRACTAL_NZ) == "FRACTAL_NZ"
    assert type(torch.ops.npu.get_npu_format(tensor)) is int


def test_reshaped_view_and_vector_stay_nd_with_a_warning():
    view = ramp(4, 16).npu().view(8, 8)
    with pytest.warns(CardWarning, match=r"\.clone\(\)"):
        assert get_npu_format(npu_format_cast(view, NZ)) is Format.ND
    assert get_npu_format(npu_format_cast(view.clone(), NZ)) is NZ
    with pytest.warns(CardWarning, match="fewer than 2"):
        assert get_npu_format(npu_format_cast(ramp(9).npu(), NZ)) is Format.ND


def test_results_of_operators_can_be_cast():
    x = ramp(2, 3, 4).npu()
    for result in (x @ x[0].T, x.sum(0), torch.add(x, x, out=x.new_empty(0)), x.mT.contiguous()):
        assert get_npu_format(npu_format_cast(result, NZ)) is NZ


def test_same_format_returns_the_same_storage():
    blocked = in_format(ramp(15, 17, dtype=torch.int32))
    assert npu_format_cast(blocked, NZ, customize_dtype=3).data_ptr() == blocked.data_ptr()


def test_transposed_blocked_tensor_cannot_be_cast():
    with pytest.raises(RuntimeError, match="non-contiguous"):
        npu_format_cast(in_format(ramp(16, 32)).T, Format.ND)


def test_between_base_formats_only_the_in_place_form_relabels():
    tensor = ramp(2, 2).npu()
    address = tensor.data_ptr()
    copy = npu_format_cast(tensor, Format.NHWC)
    assert (get_npu_format(copy), get_npu_format(tensor)) == (Format.NHWC, Format.ND)
    assert physical_bytes(copy) == physical_bytes(tensor)
    npu_format_cast_(tensor, Format.NCHW)
    assert (get_npu_format(tensor), tensor.data_ptr()) == (Format.NCHW, address)


def test_unblocking_follows_the_rank():
    assert get_npu_format(npu_format_cast(in_format(ramp(2, 3, 4, 5), 3), 2)) is Format.NCHW
    assert get_npu_format(npu_format_cast(in_format(ramp(2, 3, 4, 5, 2), 32), 2)) is Format.ND


def test_in_place_cast_takes_the_views_values_and_leaves_other_views():
    values = ramp(20, 30)
    base = values.npu()
    view = base.T[2:]
    assert npu_format_cast_(view, NZ) is view
    assert physical_bytes(view) == bytes_of(tiled(values.T[2:], NZ, 16))
    assert physical_bytes(base) == bytes_of(values)


def test_tensor_overloads():
    values = ramp(15, 17)
    assert get_npu_format(npu_format_cast(values.npu(), in_format(ramp(3, 3)))) is NZ
    blocked = in_format(torch.zeros(15, 17))
    npu_format_cast_(blocked, values.npu())
    assert physical_bytes(blocked) == bytes_of(tiled(values, NZ, 16))


def test_empty_tensor_can_be_blocked():
    blocked = in_format(torch.ones(0, 5))
    assert (get_npu_format(blocked), blocked.untyped_storage().nbytes()) == (NZ, 0)
    assert blocked.cpu().shape == (0, 5)


def test_gradient_passes_through_a_cast():
    weight = ramp(15, 17).npu().requires_grad_()
    (npu_format_cast(weight, NZ) ** 2).sum().backward()
    assert_identical(weight.grad, 2 * ramp(15, 17))


def test_parameter_cast_in_place_still_trains():
    layer = torch.nn.Linear(17, 15, bias=False).npu()
    expected = layer.weight.detach().cpu() - 1
    npu_format_cast_(layer.weight, NZ)
    layer(torch.ones(17, device="npu")).sum().backward()
    torch.optim.SGD(layer.parameters(), lr=1).step()
    assert physical_bytes(layer.weight) == bytes_of(tiled(expected, NZ, 16))


def test_empty_with_format_has_zero_padding_and_ignores_the_switch():
    torch.full((32, 32), 7.0, device="npu:1")
    with internal_formats(False):
        tensor = torch_npu.empty_with_format((17, 20), device="npu:1", acl_format=NZ)
    tensor.copy_(ramp(17, 20))
    assert tensor.device == torch.device("npu:1")
    assert physical_bytes(tensor) == bytes_of(tiled(ramp(17, 20), NZ, 16))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": (2, 2), "device": "cpu"}, "npu device"),
        ({"size": (2, 2), "device": "npu", "pin_memory": True}, "pinned"),
        ({"size": (2, 2), "device": "npu", "acl_format": Format.NHWC}, "rank 4"),
        ({"size": (2, -2), "device": "npu"}, "-2"),
        ({"size": (2**40, 2**40), "device": "npu", "acl_format": NZ}, "fit|overflow"),
    ],
)
def test_empty_with_format_refuses(arguments, message):
    with pytest.raises(RuntimeError, match=message):
        torch_npu.empty_with_format(**arguments)


@pytest.mark.parametrize("allowed", [True, False])
def test_switch_decides_what_inherits_a_blocked_format(allowed):
    values = ramp(15, 17, dtype=torch.int32)
    blocked = in_format(values, customize_dtype=3)
    with internal_formats(allowed):
        assert torch.npu.config.allow_internal_format is allowed
        clone = blocked.clone()
        unsafe = torch_npu.unsafe_empty_with_format((4, 4), device="npu", acl_format=NZ)
        inheritors = [clone, torch.empty_like(blocked), unsafe]
        others = [
            blocked + 1,
            blocked.T.clone(),
            blocked.float(),
            torch.zeros_like(blocked),
            torch.randint_like(blocked, 5),
            blocked.masked_fill(blocked > 3, 0),
        ]
    assert {get_npu_format(x) for x in inheritors} == {NZ if allowed else Format.ND}
    assert {get_npu_format(x) for x in others} == {Format.ND}
    assert physical_bytes(clone) == bytes_of(tiled(values, NZ, 8) if allowed else values)


def test_copy_memory_moves_physical_bytes_both_ways():
    values = ramp(15, 17)
    packed = tiled(values, NZ, 16).flatten()
    blocked = torch_npu.empty_with_format((15, 17), device="npu", acl_format=NZ)
    torch_npu.copy_memory_(blocked, packed.npu())
    assert_identical(blocked, values)
    assert_identical(torch_npu.copy_memory_(torch.empty_like(packed).npu(), blocked), packed)
    with pytest.raises(RuntimeError, match="2048 bytes to fill, but the source holds 1020"):
        torch_npu.copy_memory_(blocked, values.npu())
    with pytest.raises(RuntimeError, match="same dtype"):
        torch_npu.copy_memory_(blocked, packed.int().npu())


def test_dtype_cast():
    x = ramp(4, 4).npu().requires_grad_()
    for code, dtype in [
        (torch.half, torch.half),
        (torch_npu.bfloat16, torch.bfloat16),
        (torch_npu.float8_e5m2, torch.float8_e5m2),
        (1, torch.int8),
    ]:
        assert_identical(torch_npu.npu_dtype_cast(x, code).detach(), ramp(4, 4).to(dtype))
    torch_npu.npu_dtype_cast(x, torch.half).sum().backward()
    assert_identical(x.grad, torch.ones(4, 4))

    raw = ramp(4).to(torch.float8_e4m3fn).view(torch.uint8).npu()
    assert_identical(torch_npu.npu_dtype_cast(raw, torch.float32, torch_npu.float8_e4m3fn), ramp(4))
    for code in (torch_npu.hifloat8, torch_npu.int4, torch_npu.float4_e2m1fn_x2):
        with pytest.raises(NotImplementedError):
            torch_npu.npu_dtype_cast(x, code)
