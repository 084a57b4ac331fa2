"""The caching allocator's statistics and limits."""

from typing import Any

import torch

from foothill import _device
from torch_npu.npu._devices import Device, _get_device_index
from torch_npu.npu._missing import MemPool, NPUPluggableAllocator, change_current_allocator

__all__ = [
    "MemPool",
    "NPUPluggableAllocator",
    "change_current_allocator",
    "empty_cache",
    "get_allocator_backend",
    "get_per_process_memory_fraction",
    "host_empty_cache",
    "max_memory_allocated",
    "max_memory_cached",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_cached",
    "memory_reserved",
    "memory_stats",
    "memory_stats_as_nested_dict",
    "memory_summary",
    "reset_accumulated_memory_stats",
    "reset_max_memory_allocated",
    "reset_max_memory_cached",
    "reset_peak_memory_stats",
    "set_per_process_memory_fraction",
]


def memory_stats(device: Device = None) -> dict[str, Any]:
    """Returns the counters under torch.cuda's keys, such as "allocated_bytes.all.peak"."""
    return torch.accelerator.memory_stats(_get_device_index(device))


def memory_stats_as_nested_dict(device: Device = None) -> dict[str, Any]:
    """Returns the counters of memory_stats, with a level for each part of a key."""
    return torch._C._accelerator_getDeviceStats(_get_device_index(device))


def _counter(device: Device, name: str, field: str) -> int:
    if device is None and not _device.is_initialized():
        return 0
    return memory_stats_as_nested_dict(device)[name]["all"][field]


def memory_allocated(device: Device = None) -> int:
    """Returns the bytes that tensors hold, each rounded up to a multiple of 512."""
    return _counter(device, "allocated_bytes", "current")


def max_memory_allocated(device: Device = None) -> int:
    """Returns the peak of memory_allocated."""
    return _counter(device, "allocated_bytes", "peak")


def memory_reserved(device: Device = None) -> int:
    """Returns the bytes that the allocator holds, in use or cached."""
    return _counter(device, "reserved_bytes", "current")


def max_memory_reserved(device: Device = None) -> int:
    """Returns the peak of memory_reserved."""
    return _counter(device, "reserved_bytes", "peak")


def reset_peak_memory_stats(device: Device = None) -> None:
    """Sets every peak to its current value."""
    torch.accelerator.reset_peak_memory_stats(_get_device_index(device))


def reset_accumulated_memory_stats(device: Device = None) -> None:
    """Sets the totals, retries and failures to zero."""
    torch.accelerator.reset_accumulated_memory_stats(_get_device_index(device))


memory_cached = memory_reserved
max_memory_cached = max_memory_reserved
reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats


def memory_summary(device: Device = None, abbreviated: bool = False) -> str:
    """Returns the counters as a table."""
    stats = memory_stats_as_nested_dict(device)
    lines = [
        f"NPU memory summary, device {_get_device_index(device)}",
        f"NPU OOMs: {stats['num_ooms']}, retries: {stats['num_alloc_retries']}",
        f"{'':24}{'Current':>18}{'Peak':>18}{'Total allocated':>18}{'Total freed':>18}",
    ]
    for title, name in (
        ("Allocated memory (bytes)", "allocated_bytes"),
        ("Requested memory (bytes)", "requested_bytes"),
        ("Reserved memory (bytes)", "reserved_bytes"),
        ("Allocations", "allocation"),
        ("Reserved segments", "segment"),
    ):
        values = (stats[name]["all"][key] for key in ("current", "peak", "allocated", "freed"))
        lines.append(f"{title:24}" + "".join(f"{value:18,}" for value in values))
    return "\n".join(lines) + "\n"


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """Returns the device's free and total bytes. Cached memory is not free."""
    return torch.accelerator.get_memory_info(_get_device_index(device))


def empty_cache() -> None:
    """Returns every device's cached memory to the host."""
    if _device.is_initialized():
        torch.accelerator.empty_cache()


def host_empty_cache() -> None:
    """Returns cached pinned memory to the host."""
    torch.accelerator.empty_host_cache()


def set_per_process_memory_fraction(fraction: float, device: Device = None) -> None:
    """Limits a device to a fraction, from 0 to 1, of its capacity."""
    _device.set_memory_fraction(_get_device_index(device), fraction)


def get_per_process_memory_fraction(device: Device = None) -> float:
    """Returns the fraction of a device's capacity that may be used."""
    return _device.memory_limits(_get_device_index(device))[1]


def get_allocator_backend() -> str:
    """Returns "native": there is one allocator."""
    return "native"
