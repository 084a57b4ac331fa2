"""Quantisation, and the quantised and grouped products."""

import struct

import pytest
import torch

import torch_npu
from fused.checks import (
    assert_near,
    assert_same_shapes_on_meta,
    check,
    each_float,
    each_half,
    integers,
    normal,
    on_npu,
    strict,
)

pytestmark = strict
each_format = pytest.mark.parametrize("npu_format", [2, 29])


def cast(x, npu_format):
    return torch_npu.npu_format_cast(x.npu(), npu_format)


def packed(values):
    """Eight 4-bit values to an int32, the first in the lowest bits."""
    return ((values.long() & 15).unflatten(-1, (-1, 8)) << torch.arange(0, 32, 4)).sum(-1).int()


def scales(*shape, dtype=torch.float32):
    return (torch.rand(shape) / 100 + 0.001).to(dtype)


def assert_rounded(actual, exact, dtype=torch.int8):
    assert actual.dtype == dtype
    limits = torch.iinfo(dtype)
    assert (actual.cpu() - exact.clamp(limits.min, limits.max)).abs().max() <= 0.501


@pytest.mark.parametrize(
    ("asked", "dtype"),
    [(torch.qint8, torch.int8), (torch.quint8, torch.uint8), (torch.int32, torch.int32)],
)
def test_quantize_divides_along_the_axis(asked, dtype):
    x, scale, zero = normal(2, 3, 8), scales(3), integers(3, bound=9)
    result = torch_npu.npu_quantize(*on_npu([x, scale, zero]), asked)
    assert_rounded(result, x.double() / scale[:, None] + zero[:, None], dtype)


def test_quantize_multiplies_along_the_last_axis_and_saturates():
    x, scale = normal(2, 8, 8), 1 / scales(8)
    result = torch_npu.npu_quantize(x.npu(), scale.npu(), None, torch.qint8, 1, False)
    assert_rounded(result, x.double() * scale)
    x = torch.tensor([[0.5, 1.5, 3e9, -3e9]]).npu()
    result = torch_npu.npu_quantize(x, torch.ones(1).npu(), None, torch.int32)
    assert result.tolist() == [[0, 2, 2**31 - 1, -(2**31)]]


@each_format
def test_quantize_to_four_bits_keeps_the_format(npu_format):
    x = integers(2, 32, 64, bound=12).float()
    one = torch.ones(1).npu()
    result = torch_npu.npu_quantize(cast(x, npu_format), one, None, torch.quint4x2, -1, False)
    assert torch.equal(result.cpu(), packed(x.clamp(-8, 7)))
    assert torch_npu.get_npu_format(result) == npu_format


@each_half
@pytest.mark.parametrize("smoothing", ["none", "one", "grouped"])
def test_dynamic_quant(dtype, smoothing):
    x, smooth = normal(2, 3, 16, dtype=dtype), normal(3, 16, dtype=dtype)
    x[0, 1] = 0
    ends = torch.tensor([2, 2, 6], dtype=torch.int32)
    options, factors = {
        "none": ({}, 1),
        "one": ({"smooth_scales": smooth[0]}, smooth[0]),
        "grouped": (
            {"smooth_scales": smooth, "group_index": ends},
            smooth[[0, 0, 2, 2, 2, 2]].view(2, 3, 16),
        ),
    }[smoothing]
    results = torch_npu.npu_dynamic_quant(x.npu(), **on_npu(options))
    exact = x.double() * factors
    scale = exact.abs().amax(-1) / 127
    assert_near(results[1], scale)
    assert_rounded(results[0], (exact / scale[..., None]).nan_to_num())
    assert_same_shapes_on_meta(
        lambda x, o: torch_npu.npu_dynamic_quant(x, **o), (x, options), results
    )


def test_dynamic_quant_to_four_bits_and_to_float8():
    values = torch.tensor([[7, -7, 0, 1, 2, -3, 4, 5]])
    x = (values / 2).half().npu()
    result, scale = torch_npu.npu_dynamic_quant(x, dst_type=torch.quint4x2)
    assert (result.tolist(), scale.tolist()) == (packed(values).tolist(), [0.5])
    result, scale = torch_npu.npu_dynamic_quant(x, dst_type=torch_npu.float8_e4m3fn)
    assert result.dtype == torch.float8_e4m3fn
    assert (result.float().tolist(), scale.tolist()) == ((values * 64).tolist(), [1 / 128])


def test_trans_quant_param_bits():
    scale = torch.tensor([0.3, -1.7]).npu()
    bits = struct.unpack("2I", struct.pack("2f", 0.3, -1.7))
    cut = [1 << 46 | b >> 13 << 13 for b in bits]
    assert torch_npu.npu_trans_quant_param(scale).tolist() == cut
    rounded = [1 << 46 | round(b / 2**13) << 13 for b in bits]
    assert torch_npu.npu_trans_quant_param(scale, round_mode=1).tolist() == rounded != cut
    result = torch_npu.npu_trans_quant_param(scale, torch.tensor([-1.2, 999]).npu())
    assert result.tolist() == [cut[0] | 511 << 37, cut[1] | 255 << 37]


@each_format
@pytest.mark.parametrize("prepacked", [False, True])
def test_quant_matmul_to_int8(npu_format, prepacked):
    x, weight = integers(2, 5, 40), integers(40, 24)
    bias = integers(24, bound=999, dtype=torch.int32)
    scale, offset = scales(24).bfloat16().float(), integers(24, bound=9).float()
    factors = {"scale": scale.npu(), "offset": offset.npu()}
    if prepacked:
        factors = {"scale": torch_npu.npu_trans_quant_param(**factors)}
    y = torch_npu.npu_quant_matmul(x.npu(), cast(weight, npu_format), bias=bias.npu(), **factors)
    assert_rounded(y, (x.double() @ weight.double() + bias) * scale + offset)


def test_quant_matmul_adds_an_offset_to_a_packed_scale():
    ones = torch.ones(8, 8, dtype=torch.int8).npu()
    scale = torch_npu.npu_trans_quant_param(*on_npu([torch.ones(8), torch.full([8], 3.0)]))
    y = torch_npu.npu_quant_matmul(ones, ones, scale, offset=torch.full([8], 50.0).npu())
    assert y.unique().tolist() == [8 + 3 + 50]


@each_half
@pytest.mark.parametrize("rows", [(5,), (2, 5)])
def test_quant_matmul_per_token_with_a_floating_bias(dtype, rows):
    def operator(x, weight, scale, per_token, bias):
        return torch_npu.npu_quant_matmul(
            x, weight.t(), scale, pertoken_scale=per_token, bias=bias, output_dtype=dtype
        )

    inputs = integers(2, 5, 40), integers(24, 40), scales(24), scales(*rows), normal(24)
    x, weight, scale, per_token, bias = (t.double() for t in inputs)
    y = operator(*on_npu(inputs))
    assert y.dtype == dtype
    assert_near(y, x @ weight.t() * scale * per_token[..., None] + bias)
    assert_same_shapes_on_meta(operator, inputs, [y])


def test_quant_matmul_is_exact_beyond_float32():
    x, weight = integers(3, 5001, bound=4) - 124, integers(5001, 8, bound=4) - 124
    y = torch_npu.npu_quant_matmul(*on_npu([x, weight, scales(1)]), output_dtype=torch.int32)
    assert torch.equal(y.cpu(), (x.long() @ weight.long()).int())


def four_bit_weight(values, arrangement):
    pack = torch_npu.npu_convert_weight_to_int4pack
    if arrangement == "transposed":
        return pack(values.int().mT.contiguous().npu()).mT
    return pack(cast(values.int(), 29 if arrangement == "NZ" else 2))


each_arrangement = pytest.mark.parametrize("arrangement", ["ND", "NZ", "transposed"])


@each_arrangement
def test_quant_matmul_of_four_bit_operands(arrangement):
    x, weight, scale = integers(5, 64, bound=8), integers(64, 128, bound=8), scales(128)
    inputs = packed(x).npu(), four_bit_weight(weight, arrangement), scale.npu()

    def operator(*inputs):
        return torch_npu.npu_quant_matmul(*inputs, output_dtype=torch.float16)

    y = operator(*inputs)
    assert_near(y, x.double() @ weight.double() * scale)
    assert_same_shapes_on_meta(operator, inputs, [y])


@each_half
@pytest.mark.parametrize("arrangement", ["int8", "int8 NZ", "ND", "NZ", "transposed"])
@pytest.mark.parametrize(("shape", "group"), [((1,), 0), ((64,), 0), ((1, 64), 0), ((3, 64), 32)])
def test_weight_quant_batchmatmul(dtype, arrangement, shape, group):
    x, values, bias = normal(5, 80, dtype=dtype), integers(80, 64, bound=8), normal(64)
    scale, offset = scales(*shape, dtype=dtype), normal(*shape, dtype=dtype)
    if "int8" in arrangement:
        weight = cast(values, 29 if "NZ" in arrangement else 2)
    else:
        weight = four_bit_weight(values, arrangement)
    y = torch_npu.npu_weight_quant_batchmatmul(
        x.npu(), weight, scale.npu(), offset.npu(), bias=bias.npu(), antiquant_group_size=group
    )
    if group:
        scale, offset = (t[torch.arange(80) // group] for t in (scale, offset))
    assert y.dtype == dtype
    assert_near(y, x.double() @ ((values.double() + offset) * scale) + bias)


def test_weight_quant_batchmatmul_requantises():
    x, weight, scale = normal(5, 32).half(), integers(32, 16), scales(16).half()
    again, offset = normal(16) * 20, normal(16)
    y = torch_npu.npu_weight_quant_batchmatmul(*on_npu([x, weight, scale, None, again, offset]))
    assert_rounded(y, x.double() @ (weight.double() * scale) * again + offset)


GROUP_LISTS = {0: [2, 2, 7], 1: [2, 0, 5], 2: [[0, 2], [2, 5], [1, 0]]}
OWNERS = [0, 0, 2, 2, 2, 2, 2]


def grouped(x, weight, kind=0, **options):
    groups = torch.tensor(GROUP_LISTS[kind], device=x.device)
    options = {"split_item": 2, "group_type": 0, "group_list_type": kind} | options
    return torch_npu.npu_grouped_matmul([x], [weight], group_list=groups, **options)[0]


def by_row(x, weight):
    return torch.einsum("mk,mkn->mn", x.double(), weight.double()[OWNERS])


@each_float
@pytest.mark.parametrize("kind", GROUP_LISTS)
def test_grouped_matmul_splits_rows(dtype, kind):
    inputs = [normal(*shape, dtype=dtype) for shape in [(7, 20), (3, 20, 6), (3, 6)]]
    with pytest.warns(UserWarning, match="npu_grouped_matmul has no gradient"):
        check(
            lambda x, w, b: grouped(x, w, kind, bias=[b]),
            lambda x, w, b: by_row(x, w) + b[OWNERS],
            *inputs,
        )


def test_grouped_matmul_of_lists():
    xs, weights = [normal(2, 4), normal(3, 4)], [normal(4, 5), normal(4, 5)]
    wanted = [x.double() @ w.double() for x, w in zip(xs, weights, strict=True)]
    xs, weights = on_npu([xs, weights])
    for inputs, options in [(xs, {"group_type": -1}), ([torch.cat(xs)], {"group_list": [2, 5]})]:
        results = torch_npu.npu_grouped_matmul(inputs, weights, **options)
        for result, value in zip(results, wanted, strict=True):
            assert_near(result, value)
        (joined,) = torch_npu.npu_grouped_matmul(inputs, weights, split_item=3, **options)
        assert_near(joined, torch.cat(wanted))


def test_grouped_matmul_splits_the_inner_axis_for_weight_gradients():
    x, dy = normal(7, 4), normal(7, 6)
    wanted = [x[rows].t() @ dy[rows] for rows in (slice(2), slice(0), slice(2, 7))]
    assert_near(grouped(x.npu().t(), dy.npu(), group_type=2), torch.stack(wanted))


def test_rows_past_the_last_group_are_zero():
    x, weight = normal(9, 4), normal(3, 4, 6)
    assert_near(
        grouped(x.npu(), weight.npu()), torch.cat([by_row(x[:7], weight), torch.zeros(2, 6)])
    )


@each_format
@pytest.mark.parametrize(
    ("act_type", "act"), [(0, lambda y: y), (1, torch.relu), (5, torch.nn.SiLU())]
)
def test_grouped_matmul_quantised(npu_format, act_type, act):
    x, weight, bias = integers(7, 40), integers(3, 40, 6), integers(3, 6, dtype=torch.int32)
    scale, per_token = scales(3, 6), scales(7)
    options = on_npu({"bias": [bias], "scale": [scale], "per_token_scale": [per_token]})
    y = grouped(
        x.npu(), cast(weight, npu_format), output_dtype=torch.float16, act_type=act_type, **options
    )
    assert_near(y, act((by_row(x, weight) + bias[OWNERS]) * scale[OWNERS] * per_token[:, None]))
    y = grouped(x.npu(), cast(weight, npu_format), output_dtype=torch.int32)
    assert torch.equal(y.cpu(), by_row(x, weight).int())


@each_arrangement
def test_grouped_matmul_with_four_bit_weights_in_groups(arrangement):
    x, values = normal(7, 64).half(), integers(3, 64, 64, bound=8)
    scale, offset = scales(3, 2, 64).half(), normal(3, 2, 64).half()
    options = on_npu({"antiquant_scale": [scale], "antiquant_offset": [offset]})
    y = grouped(x.npu(), four_bit_weight(values, arrangement), **options)
    scale, offset = (t.repeat_interleave(32, 1) for t in (scale, offset))
    assert_near(y, by_row(x, (values.double() + offset) * scale))


@each_arrangement
@pytest.mark.parametrize("groups", [1, 2])
def test_grouped_matmul_of_int8_and_int4_takes_its_bias_as_a_correction(arrangement, groups):
    x, values, per_token = integers(7, 64), integers(3, 64, 64, bound=8), scales(7)
    scale = scales(3, groups, 64).bfloat16().float()
    weight = values.double() * scale.repeat_interleave(64 // groups, 1)
    options = {"scale": [scale.view(torch.int32).long()], "per_token_scale": [per_token]}
    options = on_npu(options | {"bias": [8 * weight.sum(1).float()], "offset": []})
    y = grouped(x.npu(), four_bit_weight(values, arrangement), output_dtype=torch.half, **options)
    assert_near(y, by_row(x, weight) * per_token[:, None])
