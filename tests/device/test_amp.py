"""Autocast and GradScaler."""

import pytest
import torch
import torch.nn.functional as F

from device_support import ramp


@pytest.mark.parametrize("low", [torch.float16, torch.bfloat16])
def test_operators_choose_their_precision(low):
    x = (ramp(4, 4) / 128).npu()
    with torch.autocast("npu", low):
        product = x @ x
        assert product.dtype == torch.linalg.multi_dot([x, x, x]).dtype == low
        assert F.scaled_dot_product_attention(x[None], x[None], x[None]).dtype == low
        assert product.relu().dtype == product.sum(dtype=low).dtype == low
        for result in (product.exp(), product.softmax(0), product.norm(), product.atan2(x)):
            assert result.dtype == torch.float32
        assert product.atan2(product).dtype == low
        assert x.long().sum().dtype == torch.int64
        assert (x.cpu() @ x.cpu()).dtype == torch.float32
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            F.binary_cross_entropy(x, x)
    assert torch.equal(product.cpu(), x.cpu().to(low) @ x.cpu().to(low))
    with torch.autocast("cpu", low):
        assert (x @ x).dtype == torch.float32


def test_custom_functions_choose_their_own():
    class Square(torch.autograd.Function):
        @staticmethod
        @torch.npu.amp.custom_fwd(cast_inputs=torch.float32)
        def forward(context, x):
            return x @ x

    with torch.npu.amp.autocast():
        assert torch.npu.is_autocast_enabled()
        assert Square.apply(torch.ones(2, 2, device="npu").half()).dtype == torch.float32


@pytest.mark.filterwarnings("error::foothill.CardWarning")
@pytest.mark.parametrize(("dynamic", "scale"), [(True, 64.0), (False, 128.0)])
def test_the_scaler_skips_a_step_that_overflows(dynamic, scale):
    weight = torch.ones(2, 2, device="npu", requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.25)
    scaler = torch.npu.amp.GradScaler(init_scale=128.0, dynamic=dynamic)
    for size in (1.0, 10_000.0, 1.0):
        optimizer.zero_grad()
        with torch.npu.amp.autocast():
            loss = (torch.full((1, 2), size, device="npu") @ weight).sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert weight.tolist() == [[0.5, 0.5], [0.5, 0.5]]
    assert scaler.get_scale() == scale
