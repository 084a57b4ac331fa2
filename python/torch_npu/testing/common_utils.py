"""Test inputs, and decorators that skip a test on other chips or CANN versions."""

import functools
import os
import re
import unittest
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

import torch_npu

Test = Callable[..., Any]
TensorPair = tuple[torch.Tensor, torch.Tensor]


def get_npu_device() -> str:
    return f"npu:{os.environ.get('SET_NPU_DEVICE', 0)}"


def set_npu_device() -> str:
    torch_npu.npu.set_device(get_npu_device())
    return get_npu_device()


@contextmanager
def freeze_rng_state() -> Iterator[None]:
    """Puts the generators of the CPU and of every NPU back as they were, on leaving."""
    with torch.random.fork_rng(range(torch_npu.npu.device_count()), device_type="npu"):
        yield


def _on_both(values: np.ndarray, npu_format: int, device: str | None) -> TensorPair:
    cpu = torch.from_numpy(values)
    npu = cpu.to(device or get_npu_device())
    return cpu, npu if npu_format == -1 else torch_npu.npu_format_cast(npu, npu_format)


def create_common_tensor(
    item: Sequence[Any], minValue: float, maxValue: float, device: str | None = None
) -> TensorPair:
    """Uniform values as (cpu, npu). `item` is [NumPy dtype, format id or -1, shape]."""
    dtype, npu_format, shape = item[:3]
    return _on_both(np.random.uniform(minValue, maxValue, shape).astype(dtype), npu_format, device)


def create_dtype_tensor(
    shape: Sequence[int],
    dtype: torch.dtype,
    npu_format: int = -1,
    min_value: int = -5,
    max_value: int = 5,
    no_zero: bool = False,
    device: str | None = None,
) -> TensorPair:
    """Random values as (cpu, npu). Any dtype but bool, float16 and float32 gives int32, and only
    the two float types take the format."""
    floating = {torch.float16: np.float16, torch.float32: np.float32}.get(dtype)
    values: np.ndarray
    if floating:
        values = np.random.uniform(min_value, max_value, shape).astype(floating)
    elif dtype == torch.bool:
        values = np.random.randint(0, 2, shape).astype(bool)
    else:
        values = np.random.randint(min_value, max_value + 1, shape).astype(np.int32)
    if no_zero:
        values[values == 0] = 1
    return _on_both(values, npu_format if floating else -1, device)


def check_operators_in_prof(
    expected_operators: Iterable[str], prof: Any, unexpected_operators: Iterable[str] | None = None
) -> bool:
    """Whether the profile has every expected event and no unexpected one."""
    seen = {event.key for event in prof.key_averages()}
    return seen.issuperset(expected_operators) and seen.isdisjoint(unexpected_operators or ())


def _skip_unless(condition: Callable[[], bool], reason: str) -> Callable[[Test], Test]:
    """Like unittest.skipUnless, but decides when the test runs and not when it is collected."""

    def decorate(test: Test) -> Test:
        @functools.wraps(test)
        def run(*args: Any, **kwargs: Any) -> Any:
            if not condition():
                raise unittest.SkipTest(reason)
            return test(*args, **kwargs)

        return run

    return decorate


def _chip_family() -> str:
    name = torch_npu.npu.get_device_name(0)
    return name[: 12 if name.startswith("Ascend910_") else 9 if "950" in name else 10]


def SupportedDevices(supported_devices: Sequence[str]) -> Callable[[Test], Test]:
    """Skips a test on other families than those named: Ascend910B, Ascend910_93, Ascend950..."""
    return _skip_unless(lambda: _chip_family() in supported_devices, f"needs {supported_devices}")


def _version_order(version: str) -> list[int]:
    """CANN's order: 8.0.RC3 comes before 8.0.0, and that before 8.1.RC1."""
    match = re.match(r"(\d+)\.(\d+)(?:\.(RC)?(\d+))?", version.upper())
    if not match:
        raise ValueError(f"{version!r} is not a CANN version such as 8.1.RC1 or 8.5.0")
    major, minor, candidate, patch = match.groups()
    return [int(major), int(minor), not candidate, int(patch or 0)]


def SkipIfNotGteCANNVersion(base_version: str, module: str = "CANN") -> Callable[[Test], Test]:
    """Skips a test that needs a later CANN than the one emulated, whose modules share a version."""
    needed = _version_order(base_version)
    return _skip_unless(
        lambda: _version_order(torch.version.cann) >= needed,  # type: ignore[attr-defined]
        f"needs {module} {base_version}",
    )
