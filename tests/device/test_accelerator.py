"""What the device shares with PyTorch's built-in accelerators."""

import pytest
import torch


def test_moving_a_module_keeps_its_parameters_and_their_ties():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    weight = model[1].weight = model[0].weight
    model(torch.ones(2)).sum().backward()
    gradient = weight.grad.clone()
    for device in ("npu:0", "npu:1", "cpu"):
        model.to(device)
        assert model[0].weight is model[1].weight is weight
        assert str(weight.device) == str(weight.grad.device) == device
        model.zero_grad(set_to_none=False)
        model(torch.ones(2, device=device)).sum().backward()
        assert torch.equal(weight.grad.cpu(), gradient)


def test_data_can_be_replaced_across_devices_but_not_by_a_meta_tensor():
    x = torch.ones(2)
    x.data = torch.zeros(3, device="npu")
    assert (x.device.type, x.tolist()) == ("npu", [0, 0, 0])
    with pytest.raises(RuntimeError, match="incompatible tensor type"):
        x.data = torch.zeros(3, device="meta")


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.float32])
def test_histc_counts_integers(dtype):
    counts = torch.tensor([3, 0, 3, 1], dtype=dtype, device="npu").histc(4, 0, 3)
    assert (counts.device.type, counts.dtype, counts.tolist()) == ("npu", dtype, [1, 1, 0, 2])
