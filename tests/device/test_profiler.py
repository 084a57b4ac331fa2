"""What a profile of the device shows."""

import json

import torch

import torch_npu
from device_support import in_format, ramp

EXPECTED = {"aten::mm", "npu::host_to_device", "npu::device_to_host", "npu::unblock"}


def step():
    weight = in_format(ramp(32, 32))
    (ramp(8, 32).npu() @ weight).cpu()


def names_in(trace):
    return {event.get("name") for event in json.loads(trace.read_text())["traceEvents"]}


def test_a_scheduled_profile_saves_transfers_and_conversions(tmp_path):
    profiler = torch_npu.profiler
    with profiler.profile(
        activities=[profiler.ProfilerActivity.NPU],
        schedule=profiler.schedule(wait=0, warmup=1, active=1, repeat=2),
        on_trace_ready=profiler.tensorboard_trace_handler(tmp_path),
        experimental_config=profiler._ExperimentalConfig(
            profiler_level=profiler.ProfilerLevel.Level1,
            aic_metrics=profiler.AiCMetrics.PipeUtilization,
            export_type=[profiler.ExportType.Text],
        ),
    ) as profile:
        for _ in range(4):
            torch.npu.mstx.mark("a mark")
            torch.npu.mstx.mstx_range("a range")(step)()
            profile.step()
    traces = list(tmp_path.glob("*_ascend_pt/ASCEND_PROFILER_OUTPUT/trace_view.json"))
    assert len(traces) == 2
    assert all(names_in(trace) >= EXPECTED | {"a mark", "a range"} for trace in traces)


def test_the_autograd_profiler_gives_device_times(tmp_path):
    with torch.autograd.profiler.profile(use_device="npu") as profile:
        step()
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    assert names_in(tmp_path / "trace.json") >= EXPECTED
    assert {row.key for row in profile.key_averages() if row.device_time_total > 0} >= {"aten::mm"}


def test_device_memory_is_attributed_to_operators():
    x = torch.ones(1024, device="npu")
    with torch_npu.profiler.profile(profile_memory=True) as profile:
        result = x.sin()
    usage = {row.key: row.device_memory_usage for row in profile.key_averages()}
    assert usage["aten::sin"] == result.nbytes
