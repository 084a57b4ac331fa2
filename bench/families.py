"""The families of cases, with their goals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

from . import copies, costs, fills, formats, lists
from .measure import Case

K, M = 1 << 10, 1 << 20


@dataclass(frozen=True)
class SpeedFamily:
    """Judged by the geometric mean of its speed over the faster of PyTorch and NumPy."""

    title: str
    goal: float
    cases: Callable[[Random, int], Iterator[Case]]
    sizes: tuple[int, ...] = (K, 16 * K, 128 * K, M, 8 * M, 64 * M)
    quick_sizes: tuple[int, ...] = (K, 128 * K, 4 * M)
    unit: str = "bytes"
    # The share of memcpy's speed to reach, through these interfaces, from this size up.
    memcpy_goal: tuple[float, tuple[str, ...], int] | None = None


@dataclass(frozen=True)
class CostFamily:
    """Each case has its own limit on its time over a baseline's."""

    title: str
    interface: str
    cases: Callable[[], Iterator[Case]]


NEAR_MEMCPY = (0.6, ("c", "torch", "host"), M)

FAMILIES: dict[str, SpeedFamily | CostFamily] = {
    "permute": SpeedFamily("Permutations", 4, copies.permutation_cases, memcpy_goal=NEAR_MEMCPY),
    "format": SpeedFamily("Formats", 4, formats.cases, memcpy_goal=NEAR_MEMCPY),
    "copy": SpeedFamily("Copies and casts", 1.5, copies.copy_cases),
    "list": SpeedFamily("Lists", 2, lists.cases, memcpy_goal=(0.5, ("c",), 0)),
    "random": SpeedFamily(
        "Random fills", 8, fills.cases, (K, 32 * K, M, 16 * M), (K, M), "elements"
    ),
    "operator": CostFamily("One operator, npu over CPU", "torch", costs.operator_cases),
    "training": CostFamily("A training step, npu over CPU", "torch", costs.training_cases),
    "checkpoint": CostFamily("Inference, npu over CPU", "torch", costs.checkpoint_cases),
    "sanitizer": CostFamily(
        "A training step, sanitizer on over off", "torch", costs.sanitizer_cases
    ),
    "host": CostFamily("A small call", "host", costs.host_cases),
    "command": CostFamily("The command", "host", costs.command_cases),
}
