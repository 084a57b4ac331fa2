"""What the path to the CPU's kernels must carry back, refuse and leave alone."""

import copy
import gc

import pytest
import torch
from torch import nn

from device_support import assert_identical, in_format, ramp


@pytest.mark.parametrize(
    "mix",
    [
        lambda x: x + x.cpu(),
        lambda x: x + x.to("npu:1"),
        lambda x: x.cpu() @ x,
        lambda x: torch.cat([x, x.cpu()]),
        lambda x: torch.stack([x[0, 0], torch.tensor(1.0)]),
        lambda x: x.index_select(0, torch.tensor(1)),
        lambda x: torch.neg(x, out=torch.empty(3, 3)),
        lambda x: torch.tensor(1.0).add_(x[0, 0]),
        lambda x: x.cpu()[x > 2],
        lambda x: nn.functional.embedding(torch.tensor([0]), x),
        lambda x: nn.functional.conv1d(x[None], torch.ones(1, 3, 1)),
    ],
)
def test_mixing_devices_raises(mix):
    with pytest.raises(RuntimeError, match="same device"):
        mix(ramp(3, 3).npu())


def test_cpu_scalars_and_indices_are_allowed():
    x = ramp(3, 3).to("npu:1")
    result = (torch.tensor(2.0) * x)[torch.tensor([2, 0])]
    assert result.device == x.device
    assert_identical(result, 2 * ramp(3, 3)[[2, 0]])


def test_out_argument_grows_under_its_other_views():
    out = torch.empty(0, device="npu")
    storage = out.untyped_storage()
    assert torch.neg(ramp(5, 7).npu(), out=out) is out
    assert_identical(out, -ramp(5, 7))
    assert storage.data_ptr() == out.data_ptr()


def test_overlap_checks_still_see_shared_storage():
    x = ramp(10).npu()
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].add_(x[:-1])
    with pytest.raises(RuntimeError, match="broadcast shape"):
        torch.add(x, ramp(2, 10).npu(), out=x)


def test_long_list_of_shared_storages():
    x = ramp(3000, 2).npu()
    assert_identical(torch.stack([*x, *x.clone()]), ramp(3000, 2).repeat(2, 1))


def test_results_count_as_device_memory_until_freed():
    gc.collect()
    x = torch.ones(4, 8, 16, 16, device="npu")
    before = torch.npu.memory_allocated()
    result = nn.functional.conv2d(x, x[:, :, :3, :3], padding=1)
    assert torch.npu.memory_allocated() - before == result.nbytes
    del result
    assert torch.npu.memory_allocated() == before


def test_failed_kernel_leaves_cpu_allocation_alone():
    x = torch.ones(2, 3, device="npu")
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        x @ x
    before = torch.npu.memory_allocated()
    on_cpu = torch.ones(1000)
    assert (torch.npu.memory_allocated(), on_cpu.device.type) == (before, "cpu")


def test_resize_and_set_keep_values():
    x = ramp(4).to("npu:1")
    assert_identical(x.resize_(1000)[:4], ramp(4))
    assert x.untyped_storage().device == torch.device("npu:1")
    y = x.new_empty(0).set_(x.untyped_storage(), 1, (2,), (2,))
    assert y.tolist() == [2, 4]
    assert (y.set_().numel(), y.device) == (0, x.device)


def test_freed_storage_gives_an_error_and_can_come_back():
    x = ramp(4).npu()
    x.untyped_storage().resize_(0)
    for use in (torch.neg, torch.Tensor.cpu):
        with pytest.raises(RuntimeError, match="resized to 0"):
            use(x)
    x.untyped_storage().resize_(16)
    assert_identical(x.copy_(ramp(4)), ramp(4))


@pytest.mark.parametrize("place", [torch.Tensor.npu, in_format])
def test_lazy_clone_separates_on_write(place):
    original = place(ramp(15, 17))
    clone = original._lazy_clone().add_(1)
    assert_identical(original, ramp(15, 17))
    assert_identical(clone, ramp(15, 17) + 1)


def test_custom_cpu_operator_runs_and_may_keep_its_argument():
    kept = []

    def keep_and_double(x):
        kept.append(x)
        return torch.from_numpy(x.numpy() * 2)

    with torch.library._scoped_library("foothill_test", "DEF") as library:
        library.define("double(Tensor x) -> Tensor")
        library.impl("double", keep_and_double, "CPU")
        result = torch.ops.foothill_test.double(ramp(64).npu())
    torch.zeros(64, device="npu")
    assert result.is_npu
    assert_identical(result, 2 * ramp(64))
    assert_identical(kept[0], ramp(64))


def test_operator_without_a_cpu_kernel_says_so():
    with pytest.raises(NotImplementedError, match="no CPU kernel"):
        torch.batch_norm_stats(torch.ones(2, 2, device="npu"), 1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(6, 5, 2, bidirectional=True),
        lambda: nn.GRU(6, 5, bias=False),
        lambda: nn.RNN(6, 5),
        lambda: nn.Sequential(nn.Conv1d(4, 4, 3), nn.GroupNorm(2, 4), nn.BatchNorm1d(4)),
        lambda: nn.TransformerEncoderLayer(6, 2, 8, dropout=0),
    ],
)
@pytest.mark.filterwarnings("error::foothill.CardWarning")
def test_module_trains_as_on_the_cpu(make):
    torch.manual_seed(0)
    on_cpu, inputs = make(), torch.randn(3, 4, 6)
    on_npu = copy.deepcopy(on_cpu).npu()
    for module, x in ((on_cpu, inputs), (on_npu, inputs.npu())):
        output = module(x)
        (output[0] if isinstance(output, tuple) else output).square().sum().backward()
        torch.optim.SGD(module.parameters(), lr=0.1).step()
    torch.testing.assert_close(on_npu.state_dict(), on_cpu.state_dict(), check_device=False)


def test_encoder_in_eval_mode_takes_a_padding_mask():
    torch.manual_seed(0)
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, batch_first=True), 2).eval()
    x, mask = torch.randn(2, 5, 8), torch.arange(5) >= torch.tensor([[5], [3]])
    with torch.no_grad():
        expected = encoder(x, src_key_padding_mask=mask)
        actual = encoder.npu()(x.npu(), src_key_padding_mask=mask.npu())
    torch.testing.assert_close(actual.cpu(), expected)


@pytest.mark.filterwarnings("ignore:`torch.jit.trace")
@pytest.mark.parametrize("layer", [nn.Conv2d, nn.ConvTranspose2d])
def test_a_traced_convolution_follows_its_input(layer):
    model = layer(2, 2, 1).npu()
    traced = torch.jit.trace(model, torch.ones(1, 2, 3, 3, device="npu"))
    x = ramp(1, 2, 3, 3).npu()
    assert_identical(traced(x).detach(), model(x).detach())


@pytest.mark.parametrize(
    "overwrite",
    [
        lambda x: torch._foreach_copy_([x], [x + 1]),
        lambda x: torch._foreach_add_([x], 1),
        lambda x: torch._foreach_zero_([x]),
    ],
)
def test_autograd_notices_a_list_operator(overwrite):
    weight, x = torch.ones(3, device="npu", requires_grad=True), ramp(3).npu()
    loss = (weight * x).sum()
    overwrite(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_attention_memory_is_linear_in_the_sequence():
    q = torch.ones(1, 1, 4096, 8, device="npu")
    torch.npu.reset_peak_memory_stats()
    nn.functional.scaled_dot_product_attention(q, q, q)
    assert torch.npu.max_memory_allocated() - torch.npu.memory_allocated() < 4096 * 4096


def test_deterministic_mode_fills_uninitialised_memory():
    torch.use_deterministic_algorithms(True)
    try:
        assert torch.empty(3, device="npu").isnan().all()
    finally:
        torch.use_deterministic_algorithms(False)
