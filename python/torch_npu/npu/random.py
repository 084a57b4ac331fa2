"""Seeds and states of the devices' default generators."""

from collections.abc import Iterable, Iterator

import torch

from foothill._device import current_device

from .. import _C
from ._devices import Device, _get_device_index, device_count, is_available

__all__ = [
    "get_rng_state",
    "get_rng_state_all",
    "initial_seed",
    "manual_seed",
    "manual_seed_all",
    "seed",
    "seed_all",
    "set_rng_state",
    "set_rng_state_all",
]


class _DefaultGenerators:
    """Not a tuple, because which devices are visible can still change after the import."""

    def __len__(self) -> int:
        return device_count()

    def __iter__(self) -> Iterator[torch.Generator]:
        return map(_C.default_generator, range(len(self)))

    def __getitem__(self, index: int) -> torch.Generator:
        return tuple(self)[index]


default_generators = _DefaultGenerators()


def get_rng_state(device: Device = "npu") -> torch.Tensor:
    """Returns a device's state as 16 bytes on the CPU: the seed, then the offset."""
    return _C.default_generator(_get_device_index(device)).get_state()


def get_rng_state_all() -> list[torch.Tensor]:
    """Returns every device's state."""
    return [generator.get_state() for generator in default_generators]


def set_rng_state(new_state: torch.Tensor, device: Device = "npu") -> None:
    """Restores a device's state. A checkpoint's map_location may have put it on any device."""
    _C.default_generator(_get_device_index(device)).set_state(new_state.cpu().contiguous())


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    """Restores the states of the first devices."""
    for device, state in enumerate(new_states):
        set_rng_state(state, device)


def manual_seed(seed: int) -> None:
    """Seeds the current device, if there is one."""
    if is_available():
        default_generators[current_device()].manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    """Gives every device this seed."""
    for generator in default_generators:
        generator.manual_seed(int(seed))


def seed() -> None:
    """Gives the current device, if there is one, an unpredictable seed."""
    manual_seed(torch.Generator().seed())


def seed_all() -> None:
    """Gives every device the same unpredictable seed."""
    manual_seed_all(torch.Generator().seed())


def initial_seed() -> int:
    """Returns the current device's seed."""
    return _C.default_generator(_get_device_index(None)).initial_seed()
