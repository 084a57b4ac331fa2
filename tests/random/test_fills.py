"""The values that fills, dropout and the window give through torch."""

import itertools
import re
from collections import Counter

import pytest
import torch
import torch.nn.functional as F
from scipy import stats

import torch_npu
from device_support import NZ, assert_identical, in_format, physical_bytes, ramp, run_python

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
COUNT = 200_000
UNLIKELY = 1e-4


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def sample(tensor):
    return tensor.cpu().double().flatten().numpy()


def assert_even(counts):
    assert stats.chisquare(list(counts)).pvalue > UNLIKELY


@pytest.mark.parametrize("dtype", FLOATS)
def test_rand_is_uniform_and_below_one(dtype):
    values = sample(torch.rand(COUNT, dtype=dtype, device="npu"))
    assert values.min() >= 0 and values.max() < 1
    assert stats.kstest(values[:20000], "uniform").pvalue > UNLIKELY


@pytest.mark.parametrize("dtype", FLOATS)
def test_normal_has_its_moments_and_tails(dtype):
    values = (sample(torch.empty(COUNT, dtype=dtype, device="npu").normal_(1, 4)) - 1) / 4
    assert stats.kstest(values, "norm").pvalue > UNLIKELY
    assert stats.jarque_bera(values).pvalue > UNLIKELY
    beyond = int((abs(values) > 3).sum())
    assert stats.binomtest(beyond, COUNT, 2 * stats.norm.sf(3)).pvalue > UNLIKELY


def test_complex_fills_draw_both_parts():
    normal = torch.view_as_real(torch.randn(COUNT, dtype=torch.complex64, device="npu"))
    assert stats.kstest(sample(normal) * 2**0.5, "norm").pvalue > UNLIKELY
    uniform = torch.rand(COUNT, dtype=torch.complex64, device="npu")
    assert stats.kstest(sample(uniform.imag), "uniform").pvalue > UNLIKELY


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_randint_is_even(dtype):
    counts = Counter(sample(torch.randint(3, 100, (COUNT,), dtype=dtype, device="npu")))
    assert sorted(counts) == list(range(3, 100))
    assert_even(counts.values())


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS, *FLOATS])
def test_random_spans_what_it_spans_on_the_cpu(dtype):
    found, expected = (
        sample(torch.empty(COUNT, dtype=dtype, device=d).random_()) for d in ("npu", "cpu")
    )
    assert [found.min(), found.max()] == pytest.approx(
        [0, expected.max()], abs=expected.max() * 1e-4
    )


@pytest.mark.parametrize("dtype", [torch.int64, torch.uint64, torch.float64])
def test_random_can_span_all_64_bits(dtype):
    values = sample(torch.empty(COUNT, dtype=dtype, device="npu").random_(-(2**63), None)) / 2**64
    assert stats.kstest(values + 0.5 * dtype.is_signed, "uniform").pvalue > UNLIKELY


def test_every_order_of_randperm_is_as_likely():
    orders = Counter(tuple(torch.randperm(4, device="npu").tolist()) for _ in range(4800))
    assert sorted(orders) == list(itertools.permutations(range(4)))
    assert_even(orders.values())


@pytest.mark.parametrize("n", [0, 1, 100, 70001])
def test_randperm_is_the_same_in_any_dtype_and_out(n):
    expected = torch.randperm(n, device="npu")
    assert_identical(expected.sort().values, torch.arange(n))
    torch.manual_seed(0)
    out = torch.zeros(n, 2, device="npu")
    torch.randperm(n, out=out[:, 1])
    assert_identical(out, torch.stack([torch.zeros(n), expected.cpu().float()], 1))


@pytest.mark.parametrize("where", ["npu", "cpu"])
def test_bernoulli_follows_each_probability(where):
    probabilities = torch.tensor([0, 0.01, 0.7, 1], dtype=torch.float32, device=where)
    hits = torch.empty(COUNT, 4, dtype=torch.int8, device="npu").bernoulli_(probabilities).sum(0)
    for count, p in zip(hits.tolist(), probabilities.tolist(), strict=True):
        assert stats.binomtest(count, COUNT, p).pvalue > UNLIKELY


FILLS = {
    "uniform": lambda x: x.uniform_(-1, 2),
    "normal": lambda x: x.normal_(),
    "random": lambda x: x.random_(5, 500),
    "bernoulli": lambda x: x.bernoulli_(0.4),
    "bernoulli of itself": lambda x: x.bernoulli_(x / 113),
}
VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.t(),
    "window": lambda x: x[3:40:2, 5:-7],
    "one element": lambda x: x[4, 5],
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("format", [torch_npu.Format.ND, NZ])
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("fill", FILLS)
def test_a_view_gets_the_values_of_a_fresh_tensor_and_nothing_else_changes(fill, view, format):
    expected = ramp(45, 70, dtype=torch.float16)
    whole = in_format(expected, format)
    FILLS[fill](VIEWS[view](whole))
    torch.manual_seed(0)
    part = VIEWS[view](expected)
    part.copy_(FILLS[fill](part.contiguous().npu()))
    assert torch_npu.get_npu_format(whole) == format
    assert physical_bytes(whole) == physical_bytes(in_format(expected, format))


@pytest.mark.parametrize(
    "call",
    [
        lambda d: torch.empty(3, device=d).uniform_(2, 1),
        lambda d: torch.empty(3, dtype=torch.float16, device=d).uniform_(0, 1e6),
        lambda d: torch.empty(3, device=d).normal_(0, -1),
        lambda d: torch.empty(3, device=d).bernoulli_(1.5),
        lambda d: torch.empty(1, device=d).expand(3).uniform_(),
        lambda d: torch.empty(1, device=d).expand(3).bernoulli_(0.5),
        lambda d: torch.rand(3, dtype=torch.int32, device=d),
        lambda d: torch.randint(5, 5, (3,), device=d),
        lambda d: torch.randint(300, (3,), dtype=torch.uint8, device=d),
    ],
)
def test_bad_arguments_get_the_cpus_errors(call):
    with pytest.raises(RuntimeError) as on_cpu:
        call("cpu")
    with pytest.raises(on_cpu.type, match=re.escape(str(on_cpu.value))):
        call("npu")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: torch.randn(3, dtype=torch.int64, device="npu"), "floating dtype, not int64"),
        (lambda: torch.randperm(300, dtype=torch.uint8, device="npu"), "uint8 cannot hold"),
        (lambda: torch.randperm(-1, device="npu"), "-1"),
        (lambda: torch.tensor([0.5, -0.25], device="npu").bernoulli(), "not -0.25"),
        (lambda: torch.ones(2, dtype=torch.int32, device="npu").bernoulli(), "floating"),
        (lambda: torch.hann_window(-1, device="npu"), "non-negative"),
        (lambda: torch.hann_window(4, dtype=torch.int32, device="npu"), "floating point"),
        (lambda: torch.native_dropout(torch.ones(2, device="npu"), 1.5, True), "from 0 to 1"),
        (lambda: torch.Generator("npu:5"), "5"),
    ],
)
def test_other_bad_arguments_are_named(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("length", [0, 1, 2, 5, 400, 5001])
@pytest.mark.parametrize("dtype", FLOATS)
def test_hann_window(dtype, length, periodic):
    found = torch.hann_window(length, periodic, dtype=dtype, device="npu:1")
    assert found.device == torch.device("npu:1")
    expected = torch.hann_window(length, periodic, dtype=torch.float64).to(dtype)
    torch.testing.assert_close(found.cpu(), expected)


LAYOUTS = {
    "contiguous": lambda x: x.npu(),
    "transposed": lambda x: x.t().contiguous().npu().t(),
    "stepped": lambda x: x.repeat_interleave(2, 1).npu()[:, ::2],
    "blocked": in_format,
}


@pytest.mark.parametrize("gradient_layout", LAYOUTS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_dropout_and_its_gradient_are_the_cpus_product(dtype, layout, gradient_layout):
    values, gradient = torch.randn(2, 150, 301).to(dtype)
    x = LAYOUTS[layout](values).requires_grad_()
    output, mask = torch.native_dropout(x, 0.3, True)
    assert stats.binomtest(int(mask.sum()), mask.numel(), 0.7).pvalue > UNLIKELY
    assert output.stride() == (x.detach() * 2).stride()
    assert torch_npu.get_npu_format(output) != NZ
    assert_identical(output.detach(), values * mask.cpu() * (1 / 0.7))
    (found,) = torch.autograd.grad(output, x, LAYOUTS[gradient_layout](gradient))
    assert_identical(found, gradient * mask.cpu() * (1 / 0.7))
    torch.npu.manual_seed(0)
    assert_identical(F.dropout(values.npu(), 0.3), output.detach())


@pytest.mark.parametrize(("p", "train"), [(0, True), (1, True), (0.5, False)])
@pytest.mark.parametrize("x", [ramp(3, 4), ramp(0, 4), ramp(5, dtype=torch.complex64), ramp()])
def test_dropout_that_is_certain_equals_the_cpus(x, p, train):
    results = torch.native_dropout(x.npu(), p, train), torch.native_dropout(x, p, train)
    for found, expected in zip(*results, strict=True):
        assert_identical(found, expected)


def test_dropout_of_a_sum_gives_a_gradient_for_each_element():
    x = torch.ones(40, 50, device="npu", requires_grad=True)
    output = F.dropout(x)
    output.sum().backward()
    assert_identical(x.grad, output.detach())


def test_the_sanitizer_sees_fills_and_dropout():
    code = """
        import pytest, torch
        for race in torch.Tensor.normal_, torch.Tensor.bernoulli, torch.nn.functional.dropout:
            x = torch.empty(100, device="npu")
            torch.npu.synchronize()
            with torch.npu.stream(torch.npu.Stream()):
                x.uniform_()
            with pytest.raises(RuntimeError, match="NPU data race(.|\\\\n)*uniform_"):
                race(x)
            torch.npu.synchronize()
            race(x)
    """
    run_python(code, TORCH_NPU_SANITIZER="1")
