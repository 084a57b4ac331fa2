"""Decorators for tests that need several devices."""

import functools
from collections.abc import Callable
from typing import Any

import torch.distributed as dist

import torch_npu

from .common_utils import Test, _skip_unless


def skipIfUnsupportMultiNPU(npu_number_needed: int) -> Callable[[Test], Test]:
    return _skip_unless(
        lambda: torch_npu.npu.device_count() >= npu_number_needed,
        f"needs {npu_number_needed} devices: set FOOTHILL_DEVICES",
    )


def init_pg(backend: str = "hccl", world_size: int = 1, rank: int = 0, *, file_name: str) -> None:
    """Joins the group whose ranks meet through the file, on the device numbered as the rank."""
    if backend == "hccl":
        torch_npu.npu.set_device(rank)
    dist.init_process_group(backend, f"file://{file_name}", world_size=world_size, rank=rank)


def with_comms(test: Test) -> Test:
    """Runs a method of a MultiProcessTestCase in an hccl group, or gloo with too few devices."""

    @functools.wraps(test)
    def run(self: Any, *args: Any, **kwargs: Any) -> None:
        enough = torch_npu.npu.device_count() >= self.world_size
        self.device_type = "npu" if enough else "cpu"
        init_pg("hccl" if enough else "gloo", self.world_size, self.rank, file_name=self.file_name)
        try:
            torch_npu.npu.manual_seed(0)
            test(self, *args, **kwargs)
            dist.barrier()
        finally:
            dist.destroy_process_group()

    return run
