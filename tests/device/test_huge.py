"""More than 2^31 elements. These need about 9 GB of memory."""

import resource

import pytest
import torch

import torch_npu

pytestmark = pytest.mark.slow

ROWS, COLUMNS = 46_349, 46_351


@pytest.fixture(scope="module")
def matrix():
    """No two rows are alike, and no two columns."""
    rows, columns = (torch.randint(256, [n], dtype=torch.uint8) for n in (ROWS, COLUMNS))
    values = (rows[:, None] * columns + rows[:, None]).bitwise_xor_(columns).npu()
    assert values.numel() > 2**31
    yield values
    torch.npu.empty_cache()


def peak_resident_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def test_a_transposing_copy_needs_no_temporary(matrix):
    result = torch.ones(2, COLUMNS, ROWS, dtype=torch.int8, device="npu")[1]
    before = peak_resident_bytes()
    result.copy_(matrix.T)
    assert peak_resident_bytes() - before < 16 << 20
    assert torch.equal(result.view(torch.uint8).T, matrix)


def test_a_list_copy_and_a_flatten(matrix):
    parts = [matrix[:1], matrix, matrix[-1:]]
    copies = [torch.empty_like(part, dtype=torch.int8) for part in parts]
    torch._foreach_copy_(copies, parts)
    flat = torch._utils._flatten_dense_tensors(copies).view(torch.uint8)
    for found, part in zip(torch._utils._unflatten_dense_tensors(flat, parts), parts, strict=True):
        assert torch.equal(found, part)


def test_a_format_cast(matrix):
    packed = torch_npu.npu_format_cast(matrix, 29)
    assert torch.equal(packed[-20:, -40:], matrix[-20:, -40:])
    assert torch.equal(torch_npu.npu_format_cast(packed, 2), matrix)

    raw = torch.empty(torch_npu.get_storage_size(packed), dtype=torch.uint8, device="npu")
    last_strip = torch_npu.copy_memory_(raw, packed).view(-(-COLUMNS // 32), -1, 32)[-1]
    padding = 0, -COLUMNS % 32, 0, -ROWS % 16
    assert torch.equal(last_strip, torch.nn.functional.pad(matrix[:, -(COLUMNS % 32) :], padding))
