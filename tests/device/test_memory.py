"""The allocator's statistics and limits."""

import gc

import pytest
import torch

from device_support import run_python

MIB = 1 << 20


@pytest.fixture(autouse=True)
def on_a_tidy_second_device():
    gc.collect()
    with torch.npu.device(1):
        torch.npu.empty_cache()
        torch.npu.reset_peak_memory_stats()
        yield
        torch.npu.set_per_process_memory_fraction(1.0)


def allocate(size):
    return torch.empty(size, dtype=torch.uint8, device="npu")


def test_statistics_follow_the_tensors():
    base, elsewhere = torch.npu.memory_allocated(), torch.npu.memory_allocated("npu:0")
    small, large = allocate(1), allocate(10 * MIB)
    result = large + 1
    assert torch.npu.memory_allocated() == base + 20 * MIB + 512
    assert torch.accelerator.memory_allocated() == torch.npu.memory_allocated(1)
    assert torch.npu.memory_allocated(0) == elsewhere
    reserved = torch.npu.memory_reserved()
    assert reserved >= torch.npu.memory_allocated()
    assert torch.npu.mem_get_info() == ((64 << 30) - reserved, 64 << 30)

    del small, large, result
    assert torch.npu.memory_allocated() == base
    assert torch.npu.max_memory_allocated() >= base + 20 * MIB + 512
    assert f"{torch.npu.max_memory_allocated():,}" in torch.npu.memory_summary()
    assert torch.npu.memory_cached() == reserved
    torch.npu.empty_cache()
    assert torch.npu.memory_reserved() <= reserved - 20 * MIB
    assert torch.npu.max_memory_reserved() >= reserved

    torch.npu.reset_max_memory_allocated()
    torch.npu.reset_accumulated_memory_stats()
    allocate(100)
    stats = torch.npu.memory_stats()
    assert stats["allocated_bytes.all.peak"] == base + 512
    assert stats["requested_bytes.all.freed"] == 100
    assert stats["allocation.all.allocated"] == 1


def test_a_program_goes_on_after_running_out():
    allowed = torch.npu.memory_reserved() + 32 * MIB
    torch.npu.set_per_process_memory_fraction(allowed / (64 << 30))
    assert torch.npu.get_per_process_memory_fraction() == allowed / (64 << 30)
    kept = allocate(20 * MIB).fill_(1)
    for too_much in (lambda: allocate(20 * MIB), lambda: kept + 1, kept.float, kept.clone):
        with pytest.raises(torch.OutOfMemoryError, match=r"^NPU out of memory\. "):
            too_much()
    assert kept[: 5 * MIB].clone().all()
    with pytest.raises(ValueError, match="from 0 to 1"):
        torch.npu.set_per_process_memory_fraction(1.5)


def test_a_cache_grown_by_cat_keeps_reserved_memory_bounded():
    caches = [allocate(0) for _ in range(4)]
    for _ in range(60):
        caches = [torch.cat([cache, allocate(200_000)]) for cache in caches]
    assert torch.npu.max_memory_reserved() < 2 * torch.npu.max_memory_allocated() + 64 * MIB


def test_the_capacity_and_the_host_both_limit_memory():
    run_python(
        """
        import pytest, resource, torch
        assert torch.npu.get_device_properties(0).total_memory == 4 << 30
        with pytest.raises(torch.OutOfMemoryError, match="4.00 GiB total capacity"):
            torch.empty((1 << 30) + 1, device="npu")
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (100 << 20), -1))
        with pytest.raises(torch.OutOfMemoryError, match="the host refused"):
            torch.empty(1 << 29, device="npu")
        smaller = torch.empty(1 << 20, device="npu")
        assert smaller.nbytes == torch.npu.memory_allocated()
        """,
        FOOTHILL_MEMORY="4G",
    )


def test_emptying_the_host_cache_leaves_live_pinned_memory_alone():
    kept = torch.ones(MIB).pin_memory()
    torch.ones(4 * MIB).pin_memory()
    torch.npu.host_empty_cache()
    assert kept.is_pinned() and kept[5:].is_pinned() and kept.all()
    assert not kept.clone().is_pinned()
