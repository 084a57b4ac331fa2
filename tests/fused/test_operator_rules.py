"""What holds for every fused operator: devices, dtypes, autocast and missing features."""

import pytest
import torch

import torch_npu
from foothill import CardWarning
from fused.checks import assert_near, integers, normal, on_npu, strict

pytestmark = strict


def test_each_operator_is_in_torch_ops_too():
    for name in torch_npu.ops.__all__:
        assert getattr(torch_npu, name) is getattr(torch.ops.npu, name)


def test_host_tensors_and_mixed_devices_are_refused():
    x, gamma = normal(2, 4), normal(4)
    with pytest.raises(NotImplementedError, match=r"npu_rms_norm runs only on the npu.* cpu"):
        torch_npu.npu_rms_norm(x, gamma)
    for device in ("cpu", "npu:1"):
        with pytest.raises(RuntimeError, match=f"npu:0 and, for `gamma`, {device}"):
            torch_npu.npu_rms_norm(x.npu(), gamma.to(device))
    with pytest.raises(RuntimeError, match="for `group_list`, cpu"):
        torch_npu.npu_grouped_matmul([x.npu()], [x.t()[None].npu()], group_list=torch.tensor([2]))


def test_a_dtype_that_a_card_lacks_is_reported_at_the_calling_line():
    x = normal(2, 4).double()
    with pytest.warns(CardWarning, match="npu_fast_gelu refuses torch.float64") as caught:
        y = torch_npu.npu_fast_gelu(x.npu())
    assert [warning.filename for warning in caught] == [__file__]
    torch.testing.assert_close(y.cpu(), x * torch.sigmoid(1.702 * x))


def test_an_index_past_the_dropped_tokens_is_refused():
    with pytest.raises(IndexError):
        torch_npu.npu_moe_token_unpermute(*on_npu([X[:3], torch.tensor([0, 1, 2, 9]).int()]))


def test_attention_takes_an_empty_batch():
    x = normal(0, 2, 5, 16).npu()
    assert torch_npu.npu_fusion_attention(x, x, x, 2, "BNSD")[0].shape == x.shape


def test_autocast_does_not_reach_inside():
    x = normal(1, 2, 9, 16).npu().requires_grad_()

    def run():
        out = torch_npu.npu_fusion_attention(x, x, x, 2, "BNSD", scale=0.1)[0]
        return out, *torch.autograd.grad(out.sum(), x)

    with torch.autocast("npu", torch.bfloat16):
        results = run()
    torch.testing.assert_close(results, run(), rtol=0, atol=0)


def test_inference_mode_and_the_keyword_self():
    x = normal(2, 4)
    with torch.inference_mode():
        assert_near(torch_npu.npu_swiglu(self=x.npu()), x[:, :2] * x[:, :2].sigmoid() * x[:, 2:])


X, W, ONE = normal(4, 8).half(), integers(8, 8), torch.ones(1)
GROUPS = [X], [normal(2, 8, 3).half()]


@pytest.mark.parametrize(
    ("name", "args", "kwargs"),
    [
        ("npu_quant_matmul", (W, W, ONE), {"y_scale": ONE}),
        ("npu_quant_matmul", (W, W, ONE), {"output_dtype": torch_npu.hifloat8}),
        ("npu_quant_matmul", (W, W), {"scale": torch.ones(2, 8)}),
        ("npu_weight_quant_batchmatmul", (X, W, ONE.half()), {"weight_dtype": 290}),
        ("npu_dynamic_quant", (X,), {"quant_mode": "perchannel"}),
        ("npu_dynamic_quant", (X,), {"dst_type": torch.float16}),
        ("npu_grouped_matmul", GROUPS, {"offset": [ONE]}),
        ("npu_grouped_matmul", GROUPS, {"scale": [ONE]}),
        ("npu_grouped_matmul", GROUPS, {"act_type": 3}),
        ("npu_moe_token_permute", (X, torch.arange(4)), {"padded_mode": True}),
        ("npu_moe_token_unpermute", (X, torch.arange(4).int()), {"restore_shape": [2, 16]}),
    ],
)
def test_what_is_not_implemented_is_named(name, args, kwargs):
    with pytest.raises(NotImplementedError, match=f"`{next(iter(kwargs))}`"):
        getattr(torch_npu, name)(*on_npu(args), **on_npu(kwargs))


@pytest.mark.parametrize(
    ("name", "args", "kwargs", "text"),
    [
        ("npu_rms_norm", (X, ONE), {}, "gamma has shape"),
        ("npu_add_rms_norm", (X, X[0], X[0]), {}, "x1 has shape"),
        ("npu_swiglu", (X[:, :7],), {}, "even size"),
        ("npu_rotary_mul", (X, X, X, "quarter"), {}, "unknown rotary_mode"),
        ("npu_quantize", (X, torch.ones(3), None, torch.qint8), {}, "do not fit axis 1"),
        ("npu_dynamic_quant", (X[0],), {}, "two dimensions"),
        ("npu_quant_matmul", (X, W, ONE), {}, "expected int8"),
        ("npu_quant_matmul", (W, W[:4], ONE), {}, "cannot multiply"),
        ("npu_quant_matmul", (W, W, torch.ones(3)), {}, "8 columns"),
        ("npu_weight_quant_batchmatmul", (X, W, X), {}, "antiquant_scale has shape"),
        ("npu_grouped_matmul", GROUPS, {"group_list": [3, 1]}, "no negative size"),
        ("npu_grouped_matmul", GROUPS, {"group_list": [3, 5]}, "4 rows at most"),
        ("npu_grouped_matmul", GROUPS, {"group_list": [4]}, "1 groups do not match 2"),
        ("npu_grouped_matmul", GROUPS, {"group_list": [2, 4], "bias": [X[0, :3]]}, "a row for"),
        ("npu_grouped_matmul", GROUPS, {"group_list": [2, 4], "bias": [X]}, "4 of bias, 2 weights"),
        ("npu_weight_quant_batchmatmul", (X, W, X[0]), {"bias": X[:, :1]}, "bias has shape"),
        ("npu_quant_matmul", (W, W, ONE), {"offset": ONE, "output_dtype": torch.int32}, "int32"),
        ("npu_moe_gating_top_k_softmax", (X,), {"k": 9}, "8 experts"),
        ("npu_scatter_nd_update_", (X, torch.tensor([[0]]), X), {}, "updates must have shape"),
    ],
)
def test_bad_input_is_explained(name, args, kwargs, text):
    with pytest.raises(RuntimeError, match=text):
        getattr(torch_npu, name)(*on_npu(args), **on_npu(kwargs))
