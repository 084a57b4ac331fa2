"""Every deterministic operator in PyTorch's OpInfo database, on npu against the CPU."""

import os

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

pytestmark = pytest.mark.filterwarnings("ignore")

# FOOTHILL_TEST_SAMPLES=0 takes every sample of every operator.
SAMPLES = int(os.environ.get("FOOTHILL_TEST_SAMPLES", "6"))

OTHER_PRECISION = "PyTorch's Python code accumulates in another precision off the CPU"

# docs/device.md lists these for users.
KNOWN_GAPS = {
    "sparse.mm.reduce": "the npu has no sparse tensors",
    "sparse.sampled_addmm": "the npu has no sparse tensors",
    "to_sparse": "the npu has no sparse tensors",
    "nn.functional.linear_cross_entropy.chunked-torch.bfloat16": OTHER_PRECISION,
    "nn.functional.linear_cross_entropy.chunked_none-torch.bfloat16": OTHER_PRECISION,
}

UNINITIALISED = {
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "new_empty",
    "new_empty_strided",
    "resize_",
    "resize_as_",
}


def is_deterministic(op):
    draws = "wrapper_set_seed" in getattr(getattr(op.op, "__code__", None), "co_names", ())
    return not (draws or op.has_nondeterministic_output or op.name in UNINITIALISED)


def mirror(sample, device):
    """The sample's arguments on the device, with the same strides, offsets and sharing."""
    storages = {}

    def move(value):
        if isinstance(value, (str, torch.device)) and str(value) == "cpu":
            return device
        if not isinstance(value, torch.Tensor):
            return value
        if value.layout != torch.strided:
            return value.detach().to(device).requires_grad_(value.requires_grad)
        storage = value.untyped_storage()
        if storage._cdata not in storages:
            storages[storage._cdata] = storage.clone().to(device=torch.device(device))
        moved = torch.empty(0, dtype=value.dtype, device=device)
        moved.set_(storages[storage._cdata], value.storage_offset(), value.shape, value.stride())
        return moved.requires_grad_(value.requires_grad)

    return tree_map(move, (sample.input, sample.args, sample.kwargs), is_leaf=is_size)


def is_size(value):
    return isinstance(value, torch.Size)


def run(op, sample, device):
    first, args, kwargs = mirror(sample, device)
    if op.name == "tensor_split" and isinstance(args[0], torch.Tensor):
        args = (args[0].cpu(), *args[1:])  # PyTorch wants these indices on the CPU everywhere.
    if op.name in ("arange", "linspace", "logspace"):
        kwargs["device"] = device  # Some of their samples name none.
    results = tree_leaves(op(first, *args, **kwargs))
    inputs = [x for x in tree_leaves((first, args, kwargs)) if getattr(x, "requires_grad", False)]
    outputs = [x for x in results if getattr(x, "requires_grad", False)]
    if not (inputs and outputs):
        return results
    # The phase of a complex eigenvector has no gradient.
    outputs = [x.abs() if x.is_complex() else x for x in outputs]
    seeds = [torch.linspace(-1, 1, x.numel()).view(x.shape).to(device, x.dtype) for x in outputs]
    return results + list(torch.autograd.grad(outputs, inputs, seeds, allow_unused=True))


def walked_strides(tensor):
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


def assert_same(actual, expected):
    if not isinstance(expected, torch.Tensor):
        assert actual == expected or (actual != actual and expected != expected)
        return
    assert actual.device.type == "npu"
    torch.testing.assert_close(actual.cpu(), expected, equal_nan=True)
    if expected.layout == torch.strided and expected.numel() > 0:
        assert walked_strides(actual) == walked_strides(expected)


def cases():
    for op in filter(is_deterministic, op_db):
        for dtype in (torch.float32, torch.bfloat16):
            # The jiterator entries claim the CPU, but run only on CUDA.
            if op.supports_dtype(dtype, "cpu") and not op.name.startswith("jiterator"):
                name = f"{op.full_name}-{dtype}"
                gap = KNOWN_GAPS.get(op.full_name) or KNOWN_GAPS.get(name)
                marks = [pytest.mark.xfail(reason=gap, strict=not SAMPLES)] if gap else []
                yield pytest.param(op, dtype, id=name, marks=marks)


@pytest.mark.parametrize(("op", "dtype"), list(cases()))
def test_operator_agrees_with_the_cpu(op, dtype):
    differentiable = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=differentiable))
    if SAMPLES:
        samples = samples[:: -(-len(samples) // SAMPLES)]
    assert samples
    for sample in samples:
        expected = run(op, sample, "cpu")
        for actual_part, expected_part in zip(run(op, sample, "npu:0"), expected, strict=True):
            assert_same(actual_part, expected_part)


def test_gaps_are_under_one_percent():
    covered = {case.values[0].full_name for case in cases()}
    assert len(KNOWN_GAPS) <= len(covered) / 100
