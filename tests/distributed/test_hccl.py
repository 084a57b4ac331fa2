"""The hccl backend, DistributedDataParallel and FSDP2: one torchrun launch runs ranks.py."""

import json
import subprocess
import sys

import pytest

from distributed import ranks


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, *loopback, ranks.__file__, folder], check=True, timeout=600)
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in (0, 1)]


@pytest.mark.parametrize("name", ranks.CHECKS)
def test_on_both_ranks(outcomes, name):
    for rank, failures in enumerate(outcomes):
        if failures[name]:
            pytest.fail(f"rank {rank}: {failures[name]}", pytrace=False)
