"""Copies to, from and within the device, against the same copy on the CPU."""

import pytest
import torch

from device_support import assert_identical, in_format, ramp
from foothill import CardWarning

ROUTES = [("npu:0", "cpu"), ("cpu", "npu:0"), ("npu:0", "npu:0"), ("npu:1", "npu:0")]

# Each gives shape (4, 6) from a (12, 12) array.
WINDOWS = {
    "dense": lambda x: x.view(-1)[5:29].view(4, 6),
    "transposed": lambda x: x.view(-1)[:24].view(6, 4).T,
    "sliced": lambda x: x[2:6, 3:9],
    "stepped": lambda x: x[::3, ::2],
}

DTYPES = [
    *(torch.bool, torch.int8, torch.uint8, torch.int16, torch.uint16, torch.int32, torch.uint32),
    *(torch.int64, torch.uint64, torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.complex64),
]


def copy_one(dst, src):
    dst.copy_(src)


def copy_in_a_list(dst, src):
    # A list copy must not take its kernel from the first pair.
    first = torch.zeros(4, 6, device=dst.device), torch.ones(4, 6, device=src.device)
    torch._foreach_copy_([first[0], dst], [first[1], src])
    assert_identical(*first)


@pytest.fixture(params=ROUTES, ids="<-".join)
def route(request):
    return request.param


@pytest.fixture(params=[copy_one, copy_in_a_list])
def copy(request):
    return request.param


@pytest.mark.parametrize("read", [*WINDOWS.values(), lambda x: x[1, :6], lambda x: x[:4, :1]])
@pytest.mark.parametrize("write", WINDOWS.values(), ids=WINDOWS)
def test_only_the_destination_view_changes(route, copy, write, read):
    expected, source = -ramp(12, 12), ramp(12, 12)
    actual = expected.to(route[0], copy=True)
    copy(write(actual), read(source.to(route[1])))
    write(expected).copy_(read(source))
    assert_identical(actual, expected)


@pytest.mark.filterwarnings("ignore:Casting complex")
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_converts_on_every_path(route, copy, dtype):
    source = ramp(7, 5).to(dtype).T
    for target in DTYPES:
        actual = torch.empty(5, 7, dtype=target, device=route[0])
        copy(actual, source.to(route[1]))
        assert_identical(actual, source.to(target))


def test_lazy_bits_of_both_sides_count(route):
    values = torch.complex(ramp(3, 5), -2 * ramp(3, 5))
    bits = [torch.Tensor.detach, torch.conj, torch._neg_view, lambda x: torch._neg_view(x).conj()]
    for on_dst in bits:
        for on_src in bits:
            expected = torch.zeros(5, 3, dtype=torch.complex64)
            actual = expected.to(route[0], copy=True)
            on_dst(actual).copy_(on_src(values.to(route[1])).T)
            on_dst(expected).copy_(on_src(values).T)
            assert_identical(actual, expected)


def test_lazy_bits_count_in_blocked_tensors():
    values = torch.complex(ramp(17, 5), -2 * ramp(17, 5))
    blocked = in_format(values)
    assert_identical(blocked.conj(), values.conj())
    assert_identical(blocked.conj().imag, -values.imag)
    torch.testing.assert_close((blocked.mH @ blocked).cpu(), values.mH @ values)
    blocked.conj().copy_(values)
    assert_identical(blocked, values.conj())


def test_lazy_zero_tensor_is_not_read(route, copy):
    actual = ramp(4, 6).to(route[0])
    copy(actual, torch._efficientzerotensor((4, 6), device=route[1]))
    assert_identical(actual, torch.zeros(4, 6))


@pytest.mark.parametrize("shape", [(6, 4), (24,), (2, 4, 6), (1, 4, 6)])
def test_shapes_that_do_not_broadcast_leave_the_destination(route, copy, shape):
    actual = ramp(4, 6).to(route[0])
    with pytest.raises(RuntimeError):
        copy(actual, torch.zeros(shape, device=route[1]))
    assert_identical(actual, ramp(4, 6))


def test_overlap_is_refused_where_pytorch_refuses(copy):
    x = ramp(10).npu()
    with pytest.raises(RuntimeError, match="single memory location"):
        copy(x[1:], x[:-1])
    with pytest.raises(RuntimeError):
        copy(x[:1].expand(5), x[5:])
    assert_identical(x, ramp(10))


@pytest.mark.parametrize("place", [torch.Tensor.npu, in_format])
def test_other_overlap_reads_the_source_first(place):
    expected = ramp(40, 40)
    actual = place(expected)
    actual[1:, 1:].copy_(actual[:-1, :-1].T)
    expected[1:, 1:].copy_(expected[:-1, :-1].T.clone())
    assert_identical(actual, expected)


def test_new_tensors_have_the_cpus_strides():
    values = ramp(4, 5, 6)
    for view in (
        lambda x: x.permute(2, 0, 1),
        lambda x: x.mT[::2],
        lambda x: x[:1].expand(3, 5, 6),
    ):
        on_cpu, on_npu = view(values), view(values.npu())
        for result in (on_cpu.npu(), on_npu.cpu(), on_npu.clone(), on_npu.half()):
            assert result.stride() == on_cpu.clone().stride()
            assert_identical(result.float(), on_cpu)


def test_to_copies_only_when_asked_or_needed():
    x = ramp(3).npu()
    assert x.to("npu") is x.npu() is x.contiguous() is x
    assert x.to("npu", copy=True).data_ptr() != x.data_ptr()


def test_floats_outside_an_integers_range_wrap():
    for length in (1, 67):
        assert set(torch.full((length,), -3.0).npu().byte().tolist()) == {253}


def test_list_copy_keeps_the_order_of_dependent_pairs():
    a, b, c = (torch.full((100_000,), value, device="npu") for value in (1.0, 2.0, 3.0))
    torch._foreach_copy_([b, c], [a, b])
    assert c.unique().tolist() == [1.0]


def test_list_copy_checks_every_pair_first():
    good, bad = torch.zeros(3, device="npu"), torch.zeros(4, device="npu")
    source = torch.ones(3, device="npu")
    with pytest.raises(RuntimeError):
        torch._foreach_copy_([good, bad], [source, source])
    with pytest.raises(RuntimeError, match="same number"):
        torch._foreach_copy_([good, bad], [source])
    assert not good.any()


def test_list_copy_takes_blocked_tensors_with_a_warning():
    blocked, plain = in_format(torch.zeros(15, 17)), torch.zeros(17, 15, device="npu")
    with pytest.warns(CardWarning, match="_foreach_copy_"):
        torch._foreach_copy_([blocked, plain], [ramp(15, 17).npu(), blocked.T])
    assert_identical(plain, ramp(15, 17).T)


def test_flatten_takes_any_layout():
    values = [ramp(3, 4).T, ramp(15, 17), ramp(0), ramp(), ramp(9)[::2]]
    parts = [values[0].npu(), in_format(values[1]), *(x.npu() for x in values[2:])]
    flatten = torch._utils._flatten_dense_tensors
    assert_identical(flatten(parts), flatten(values))
    assert_identical(flatten([*parts, parts[0].int()]), flatten([*values, values[0].int()]))
    assert flatten(parts[4:]).data_ptr() == parts[4].data_ptr()
    with pytest.raises(RuntimeError, match="same device"):
        flatten([parts[0], values[0]])


def test_unflatten_gives_views_and_gradients_flow_through_both():
    parts = [ramp(2, 3).npu().requires_grad_(), ramp(0).npu(), ramp(4).npu().requires_grad_()]
    flat = torch._utils._flatten_dense_tensors(parts)
    views = torch._utils._unflatten_dense_tensors(flat, parts)
    assert [view.shape for view in views] == [part.shape for part in parts]
    assert views[2].data_ptr() == flat[6:].data_ptr()
    (views[0].sum() + 3 * views[2].sum()).backward()
    assert_identical(parts[0].grad, torch.ones(2, 3))
    assert_identical(parts[2].grad, torch.full((4,), 3.0))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_fills_reach_expanded_and_stepped_views(dtype):
    expected = ramp(6, 8, dtype=dtype)
    actual = expected.npu()
    for x in (expected, actual):
        x[1, ::3].expand(4, 3).fill_(2.5)
        x.T[2:4].zero_()
    assert_identical(actual, expected)


def test_fill_refuses_a_value_that_overflows():
    with pytest.raises(RuntimeError, match="overflow"):
        torch.zeros(3, dtype=torch.int8, device="npu").fill_(300)
