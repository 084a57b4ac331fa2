"""torch_npu's profiler interface, over PyTorch's profiler."""

import enum
import os
import socket
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch.profiler
from torch.profiler import ProfilerAction, ProfilerActivity, schedule

__all__ = [
    "AiCMetrics",
    "ExportType",
    "ProfilerAction",
    "ProfilerActivity",
    "ProfilerLevel",
    "profile",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]

ProfilerLevel = enum.Enum("ProfilerLevel", "Level0 Level1 Level2 Level_none")
ExportType = enum.Enum("ExportType", "Text Db")
AiCMetrics = enum.Enum(
    "AiCMetrics",
    "AiCoreNone PipeUtilization ArithmeticUtilization Memory MemoryL0 MemoryUB "
    "ResourceConflictRatio L2Cache MemoryAccess",
)


class _ExperimentalConfig(SimpleNamespace):
    """Chooses among a card's hardware counters. There are none here, so the trace is the same."""


def supported_activities() -> set[ProfilerActivity]:
    """Returns the CPU and the NPU."""
    return {ProfilerActivity.CPU, ProfilerActivity.PrivateUse1}


class profile(torch.profiler.profile):
    """As torch.profiler.profile. The device's operators run on the host, so both are traced."""

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        experimental_config: _ExperimentalConfig | None = None,
        **options: Any,
    ) -> None:
        chosen = {ProfilerActivity.CPU, *(activities or supported_activities())}
        super().__init__(activities=chosen, **options)


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str] | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Callable[[torch.profiler.profile], None]:
    """Returns an on_trace_ready that saves each Chrome trace where a card's profiler would."""

    def save(profiler: torch.profiler.profile) -> None:
        root = Path(dir_name or os.environ.get("ASCEND_WORK_PATH", "."))
        worker = worker_name or f"{socket.gethostname()}_{os.getpid()}"
        run = f"{worker}_{datetime.now():%Y%m%d%H%M%S%f}_ascend_pt"
        folder = root / run / "ASCEND_PROFILER_OUTPUT"
        folder.mkdir(parents=True)
        profiler.export_chrome_trace(str(folder / "trace_view.json"))

    return save
