"""The `hccl` backend of torch.distributed, for ranks on one machine."""

from typing import Any

import torch.distributed as dist

from .._C._distributed_c10d import ProcessGroupHCCL


def is_hccl_available() -> bool:
    return True


def _create(group: Any, options: ProcessGroupHCCL.Options | None) -> ProcessGroupHCCL:
    options = options or ProcessGroupHCCL.Options()
    options._timeout = group.timeout
    return ProcessGroupHCCL(group.store, group.group_rank, group.group_size, options)


dist.Backend.register_backend("hccl", _create, extended_api=True, devices=["npu"])
dist.is_hccl_available = is_hccl_available  # type: ignore[attr-defined]
