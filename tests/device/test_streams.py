"""Streams, events, pinned memory and queued copies."""

import threading

import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from device_support import assert_identical, in_format, ramp, run_python


def keep_busy(stream):
    """Queues many copies, which take far longer to make than to queue."""
    source = torch.ones(1 << 22).pin_memory()
    target = torch.empty(1 << 22, dtype=torch.float16, device=stream.device)
    with torch.npu.stream(stream):
        for _ in range(100):
            target.copy_(source, non_blocking=True)


def test_host_work_overlaps_a_queued_copy():
    side = torch.npu.Stream()
    values = ramp(300, 500).pin_memory()
    weight = in_format(torch.zeros(500, 300, dtype=torch.float16))
    keep_busy(side)
    with torch.npu.stream(side):
        weight.copy_(values.t(), non_blocking=True)
        copied = side.record_event()
    assert sum(range(1000)) == 499500
    assert torch.ones(3, device="npu").sum().item() == 3
    assert not copied.query() and not side.query()
    copied.synchronize()
    assert side.query()
    assert_identical(weight, values.t().half())


def test_an_operator_waits_for_its_stream_and_for_what_that_waits_for():
    side = torch.npu.Stream()
    keep_busy(side)
    with torch.npu.stream(side):
        uploaded = ramp(1000).pin_memory().to("npu", non_blocking=True)
    torch.npu.current_stream().wait_stream(side)
    assert_identical(uploaded + 1, ramp(1000) + 1)


def test_a_download_lands_in_pinned_memory_and_holds_its_source():
    source = ramp(1 << 16).npu()
    keep_busy(torch.npu.current_stream())
    downloaded = source.to("cpu", torch.float16, non_blocking=True)
    del source
    with torch.npu.stream(torch.npu.Stream()):
        torch.zeros(1 << 16, device="npu")
    torch.npu.synchronize()
    assert downloaded.is_pinned()
    assert_identical(downloaded, ramp(1 << 16).half())


def test_record_stream_delays_reuse():
    side = torch.npu.Stream()
    used = torch.empty(1 << 20, device="npu")
    address = used.data_ptr()
    keep_busy(side)
    used.record_stream(side)
    del used
    assert torch.empty(1 << 20, device="npu").data_ptr() != address
    side.synchronize()


def test_a_stream_context_restores_both_devices():
    first, second = torch.npu.Stream(0), torch.npu.Stream("npu:1", priority=-1)
    with torch.npu.stream(first):
        with torch.npu.stream(second):
            assert (torch.npu.current_device(), torch.npu.current_stream()) == (1, second)
            assert torch.npu.current_stream(0) == first
        with torch.npu.stream(None):
            assert (torch.npu.current_device(), torch.npu.current_stream()) == (0, first)
        assert torch.npu.current_stream(1) == torch.npu.default_stream(1)
    assert torch.npu.current_stream() == torch.npu.default_stream() != first
    assert len({first, torch.npu.current_stream(), torch.npu.default_stream()}) == 2


def test_each_thread_has_its_own_device_and_stream():
    seen = []
    with torch.npu.stream(torch.npu.Stream(1)):
        thread = threading.Thread(target=lambda: seen.append(torch.npu.current_stream()))
        thread.start()
        thread.join()
    assert seen == [torch.npu.default_stream(0)]


@pytest.mark.parametrize("make", [torch.npu.Event, torch.Event])
def test_events_time_a_stream(make):
    start, end = make(enable_timing=True), make(enable_timing=True)
    assert start.query()
    with pytest.raises((RuntimeError, ValueError), match="recorded"):
        start.elapsed_time(end)
    start.record()
    keep_busy(torch.npu.current_stream())
    torch.npu.current_stream().record_event(end)
    torch.npu.Stream().wait_event(end)
    end.synchronize()
    assert start.elapsed_time(end) == -end.elapsed_time(start) > 0
    with pytest.raises((RuntimeError, ValueError), match="enable_timing"):
        make().elapsed_time(end)


def test_the_generic_interface_shares_the_streams():
    assert torch.accelerator.current_accelerator().type == "npu"
    with torch.Stream("npu:1") as side:
        assert torch.npu.current_stream() == side == torch.accelerator.current_stream()
        keep_busy(side)
        done = torch.npu.Event()
        done.record()
        torch.accelerator.synchronize()
        assert done.query()
    assert torch.accelerator.current_device_index() == 0
    assert torch.float16 in torch.accelerator.get_device_capability()["supported_dtypes"]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_data_loader_pins_while_copies_are_queued(workers):
    values = ramp(40, 5000)
    loader = DataLoader(TensorDataset(values), 8, pin_memory=True, num_workers=workers)
    keep_busy(torch.npu.current_stream())
    uploaded = []
    for (batch,) in loader:
        assert batch.is_pinned()
        uploaded.append(batch.npu(non_blocking=True))
    assert_identical(torch.cat(uploaded), values)


def test_a_process_forks_and_exits_with_work_queued():
    run_python("""
        import os, signal, torch
        source = torch.ones(1 << 22).pin_memory()
        target = torch.zeros(1 << 22, device="npu") * 2
        def queue():
            for _ in range(20):
                target.copy_(source, non_blocking=True)
        queue()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            queue()
            os._exit(int((target.clone() * 2).sum().item() != 2 << 22))
        assert os.waitpid(child, 0)[1] == 0
        queue()
    """)


def test_launch_blocking_queues_nothing():
    run_python(
        """
        import torch
        source = torch.ones(1 << 22).pin_memory()
        for _ in range(20):
            source.to("npu", non_blocking=True)
            assert torch.npu.current_stream().query()
        """,
        ASCEND_LAUNCH_BLOCKING="1",
    )
