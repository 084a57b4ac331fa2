"""Which devices there are, which one is current, and what chip they stand for."""

import os
import uuid
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from foothill import _device

Device = torch.device | str | int | None


def device_count() -> int:
    """Returns how many devices are visible."""
    _device.check_settings()
    return _device.device_count()


def is_available() -> bool:
    """Returns whether there is a device."""
    return device_count() > 0


def init() -> None:
    """Raises unless there is a device. Using one does this too."""
    _device.check_device(0)


def _lazy_call(callback: Callable[[], object], **_options: Any) -> None:
    callback()


def _is_in_bad_fork() -> bool:
    return False


def _get_device_index(device: Device, optional: bool = True) -> int:
    """Returns the checked index of a device. With no index, that of the current one."""
    if isinstance(device, str):
        device = int(device) if device.isdecimal() else torch.device(device)
    if isinstance(device, torch.device):
        if device.type != "npu":
            raise ValueError(f"Expected an npu device, but got: {device}")
        device = device.index
    if device is None:
        if not optional:
            raise ValueError("Expected an npu device with an index, such as 'npu:0'")
        return _device.current_device()
    _device.check_device(device)
    return device


def _selects_none(device: Device) -> bool:
    return device is None or (isinstance(device, int) and device < 0)


def set_device(device: Device) -> None:
    """Changes this thread's current device. A negative index changes nothing."""
    if not _selects_none(device):
        _device.set_device(_get_device_index(device))


def synchronize(device: Device = None) -> None:
    """Waits for all the work on every stream of a device."""
    _device.synchronize(_get_device_index(device))


class device:
    """A context in which another device is current. None or a negative index changes nothing."""

    def __init__(self, device: Device) -> None:
        self.idx = -1 if _selects_none(device) else _get_device_index(device)
        self._outer: list[int] = []

    def __enter__(self) -> None:
        self._outer.append(_device.current_device() if self.idx >= 0 else -1)
        set_device(self.idx)

    def __exit__(self, *_exception: object) -> None:
        set_device(self._outer.pop())


class device_of(device):
    """A context in which the device of a tensor or storage is current, if that is an NPU."""

    def __init__(self, obj: torch.Tensor | torch.UntypedStorage) -> None:
        super().__init__(obj.device if obj.device.type == "npu" else None)


def can_device_access_peer(device_id: Device, peer_device_id: Device) -> bool:
    """Returns whether these are two devices, as any two can copy to each other."""
    return _get_device_index(device_id) != _get_device_index(peer_device_id)


def get_device_name(device_name: Device = None) -> str:
    """Returns the chip's name, such as "Ascend910B3"."""
    _get_device_index(device_name)
    return _device.chip()["name"]


def get_soc_version() -> int:
    """Returns the chip's number, such as 223."""
    return _device.chip()["soc_version"]


def is_bf16_supported(including_emulation: bool = False) -> bool:
    """Returns whether the chip computes in bfloat16."""
    return _device.chip()["has_bfloat16"]


def get_amp_supported_dtype() -> list[torch.dtype]:
    """Returns the dtypes that autocast accepts."""
    return [torch.float16, torch.bfloat16, torch.float32]


def get_device_properties(device_name: Device = None) -> SimpleNamespace:
    """Returns the device's name, memory, core counts, cache size and UUID."""
    index = _get_device_index(device_name)
    chip = _device.chip()
    return SimpleNamespace(
        name=chip["name"],
        total_memory=_device.memory_limits(index)[0],
        cube_core_num=chip["cube_cores"],
        vector_core_num=chip["vector_cores"],
        multi_processor_count=chip["vector_cores"],
        L2_cache_size=chip["l2_cache_bytes"],
        uuid=uuid.uuid5(uuid.NAMESPACE_OID, f"foothill/{chip['name']}/{index}"),
    )


def get_device_capability(device: Device = None) -> tuple[int, int] | None:
    """Returns None, as a card has no CUDA capability, unless TORCH_NPU_DEVICE_CAPABILITY is set."""
    _get_device_index(device)
    text = os.environ.get("TORCH_NPU_DEVICE_CAPABILITY", "").strip()
    if not text:
        return None
    major, _, minor = text.partition(".")
    if not (major.isdecimal() and minor.isdecimal()):
        raise ValueError(f"TORCH_NPU_DEVICE_CAPABILITY is {text!r}, but must look like '8.0'")
    return int(major), int(minor)
