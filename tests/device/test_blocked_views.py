"""Whoever reads or writes a blocked tensor sees logical values, and leaves its format alone."""

import pytest
import torch

from device_support import NZ, assert_identical, in_format, physical_bytes, ramp
from torch_npu import Format, get_npu_format

VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.transpose(-1, -2),
    "rows": lambda x: x[..., 3:18, :],
    "columns": lambda x: x[..., 5:21],
    "stepped": lambda x: x[1, ::2, 1::3, ::5],
    "element": lambda x: x[1, 2, 3, 4],
    "flat": lambda x: x.view(-1)[7:1000],
    "reshaped": lambda x: x.view(23, -1)[2:9, 11:],
    "diagonal": lambda x: x.diagonal(1, -2, -1),
    "rank 6": lambda x: x[None, :, None, 1:],
    "bytes": lambda x: x.view(torch.uint8)[..., 3:50],
}

WRITERS = {
    "upload": lambda view, values: view.copy_(values),
    "on device": lambda view, values: view.copy_(values.to(view.device)),
    "with a cast": lambda view, values: view.copy_(values.long()),
    "in place": lambda view, values: view.add_(values.to(view.device)),
    "fill": lambda view, values: view.fill_(3),
    "out": lambda view, values: torch.mul(values.to(view.device), 2, out=view),
    "mask": lambda view, values: view[None].index_put_((values[None] > 50,), values.new_tensor(9)),
}


@pytest.fixture(params=[NZ, Format.NC1HWC0, Format.FRACTAL_Z], ids=str)
def format(request):
    return request.param


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_read_logical_values(format, view):
    values = ramp(2, 18, 19, 23)
    actual, expected = view(in_format(values, format)), view(values)
    for read in (lambda x: x, torch.clone, torch.neg, torch.Tensor.long, torch.Tensor.contiguous):
        assert_identical(read(actual), read(expected))
    assert (actual + 1).stride() == (expected + 1).stride()
    assert_identical(actual.to("npu:1"), expected)
    assert actual.tolist() == expected.tolist()


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_write_changes_only_the_view(format, view, write):
    expected = ramp(2, 18, 19, 23)
    blocked = in_format(expected, format)
    alias = blocked.detach()
    target = view(expected)
    values = 114 - ramp(*target.shape, dtype=target.dtype)
    write(target, values)
    write(view(blocked), values)
    assert get_npu_format(alias) is format
    assert physical_bytes(alias) == physical_bytes(in_format(expected, format))


def test_copy_between_every_pair_of_formats():
    values = ramp(3, 18, 5, 7)
    formats = [0, 1, 2, 3, 4, 29]
    for source in formats:
        for target in formats:
            tensor = in_format(torch.zeros_like(values), target)
            tensor.copy_(in_format(values, source))
            assert physical_bytes(tensor) == physical_bytes(in_format(values, target))


def test_small_view_needs_memory_for_the_view_alone():
    blocked = in_format(torch.zeros(1024, 1024))
    torch.npu.reset_peak_memory_stats()
    blocked[5:8, 30:40].add_(1)
    assert blocked[5].sum().item() == 10
    assert torch.npu.max_memory_allocated() - torch.npu.memory_allocated() < 16384


def test_printing_shows_values_and_the_device(recwarn):
    text = repr(in_format(torch.full((1, 1, 1, 2), 1.5), Format.NC1HWC0))
    assert text == "tensor([[[[1.5000, 1.5000]]]], device='npu:0')"
    assert not recwarn.list


def test_batch_norm_updates_blocked_running_statistics():
    on_cpu, on_npu = torch.nn.BatchNorm2d(5), torch.nn.BatchNorm2d(5).npu()
    on_npu.running_mean = in_format(on_cpu.running_mean, Format.NC1HWC0)
    on_cpu(ramp(2, 5, 3, 3))
    on_npu(ramp(2, 5, 3, 3).npu())
    assert_identical(on_npu.running_mean, on_cpu.running_mean)


def test_resize_unblocks_for_every_alias():
    blocked = in_format(ramp(15, 17))
    row = blocked[1]
    blocked.resize_(40, 17)[:15].add_(1)
    assert get_npu_format(blocked) is Format.ND
    assert_identical(row, ramp(15, 17)[1] + 1)


def test_blocked_out_argument_can_be_resized():
    out = in_format(ramp(15, 17))
    with pytest.warns(UserWarning, match="resized"):
        torch.neg(ramp(40, 40).npu(), out=out)
    assert_identical(out, -ramp(40, 40))


def test_blocked_storage_cannot_be_resized():
    blocked = in_format(ramp(15, 17))
    with pytest.raises(RuntimeError, match="FRACTAL_NZ cannot be resized"):
        blocked.untyped_storage().resize_(4096)
    assert_identical(blocked, ramp(15, 17))


@pytest.mark.filterwarnings("ignore:Use of index_put_ on expanded")
@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.view(-1).unfold(0, 3, 1).index_fill_(0, torch.tensor([0], device=x.device), 7),
        lambda x: x[0].expand(2, 17).index_put_((torch.tensor([0]),), x.new_zeros(1)),
        lambda x: torch._foreach_add_([x[:3], x[1:4]], 1),
    ],
)
def test_writes_through_overlapping_views_all_land(write):
    expected, actual = ramp(15, 17), in_format(ramp(15, 17))
    write(expected)
    write(actual)
    assert_identical(actual, expected)


def test_partial_overlap_is_refused_as_on_the_cpu():
    flat = in_format(ramp(15, 17)).view(-1)
    with pytest.raises(RuntimeError, match="single memory location"):
        torch.sin(flat[:-1], out=flat[1:])


def test_out_argument_of_the_right_size_stays_blocked():
    blocked = in_format(ramp(15, 17))
    torch.zeros(17, out=blocked[0])
    assert get_npu_format(blocked) is NZ
    assert_identical(blocked, torch.cat([torch.zeros(1, 17), ramp(15, 17)[1:]]))


def test_set_adopts_the_storages_format():
    tensor = torch.empty(0, device="npu")
    tensor.set_(in_format(ramp(15, 17)).untyped_storage(), 17, (2, 17), (17, 1))
    assert get_npu_format(tensor) is NZ
    assert_identical(tensor, ramp(15, 17)[1:3])


@pytest.mark.parametrize(
    "export", [torch.Tensor.__dlpack__, torch.utils.dlpack.to_dlpack, torch.from_dlpack]
)
def test_dlpack_refuses_blocked_bytes(export):
    with pytest.raises(BufferError, match="blocked format"):
        export(in_format(ramp(15, 17)))


def test_dlpack_shares_a_plain_tensor():
    plain = ramp(3, 4).to("npu:1").T
    shared = torch.from_dlpack(plain)
    assert (shared.device, shared.data_ptr()) == (plain.device, plain.data_ptr())
    assert_identical(shared + 1, ramp(3, 4).T + 1)
