"""The checks that each rank runs under torchrun. Each writes its outcomes to a JSON file."""

import copy
import json
import os
import sys
import traceback
import warnings
from datetime import timedelta
from pathlib import Path
from unittest import mock

import psutil
import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.testing import assert_close

import torch_npu
from foothill import CardWarning

RANK = int(os.environ.get("RANK", "0"))
PEER = 1 - RANK
NZ = 29


def values(rank, *shape, dtype=torch.float32):
    count = torch.Size(shape).numel()
    return (torch.arange(count) % 7 + 8 * rank + 1).view(shape).to(dtype)


def arrangements(x):
    """The same values on the device: contiguous, transposed, stepped, blocked, part of a block."""
    doubled = x.repeat_interleave(2, -1).npu()
    yield x.npu()
    yield x.mT.contiguous().npu().mT
    yield doubled[..., ::2]
    yield torch_npu.npu_format_cast(x.npu(), NZ)
    yield torch_npu.npu_format_cast(doubled, NZ)[..., 1::2]


def same(actual, expected):
    assert actual.device == torch.device("npu", RANK)
    assert_close(actual.cpu(), expected, rtol=0, atol=0)


def check_reductions():
    both = torch.stack([values(0, 4, 6), values(1, 4, 6)])
    op = dist.ReduceOp
    results = {op.SUM: both.sum(0), op.AVG: both.mean(0), op.PRODUCT: both.prod(0)}
    for reduction, expected in (results | {op.MIN: both[0], op.MAX: both[1]}).items():
        for x in arrangements(both[RANK]):
            npu_format = torch_npu.get_npu_format(x)
            dist.all_reduce(x, reduction)
            same(x, expected)
            assert torch_npu.get_npu_format(x) == npu_format
    for x in arrangements(both[RANK]):
        dist.reduce(x, dst=1)
        same(x, both.sum(0) if RANK == 1 else both[0])


def check_only_the_view_changes():
    x = values(RANK, 8).npu()
    dist.all_reduce(x[::2])
    expected = values(RANK, 8)
    expected[::2] += values(PEER, 8)[::2]
    same(x, expected)


def check_dtypes():
    narrow = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.float8_e4m3fn]
    for dtype in [*narrow, torch.float16, torch.bfloat16, torch.int64, torch.complex64]:
        x = values(RANK, 5, dtype=dtype).npu()
        moved = x.clone()
        dist.broadcast(moved, 1)
        same(moved, values(1, 5, dtype=dtype))
        dist.all_reduce(x)
        same(x, (values(0, 5) + values(1, 5)).to(dtype))


def check_float64_reductions_are_reported():
    x = torch.tensor(1 + 2**-40, dtype=torch.float64).npu()
    with pytest.warns(CardWarning, match="hccl"):
        dist.all_reduce(x)
    assert x.item() == 2 + 2**-39


def check_broadcast_gather_and_scatter():
    parts = [values(rank, 4, 6) for rank in (0, 1)]
    for x in arrangements(parts[RANK]):
        gathered = [torch.zeros_like(x) for _ in parts]
        dist.gather(x, gathered if RANK == 1 else None, dst=1)
        for part, expected in zip(gathered, parts, strict=True):
            same(part, expected * RANK)
        dist.broadcast(x, 0)
        same(x, parts[0])
        dist.scatter(x, gathered[::-1] if RANK == 1 else None, src=1)
        same(x, parts[PEER])


def check_all_gather():
    expected = torch.cat([values(0, 4, 6), values(1, 4, 6)])
    pairs = zip(arrangements(values(RANK, 4, 6)), arrangements(0 * expected), strict=True)
    for x, whole in pairs:
        dist.all_gather_single(whole, x)
        same(whole, expected)
        dist.all_gather(list(whole.zero_().chunk(2)), x)
        same(whole, expected)
    uneven = [torch.zeros(size).npu() for size in (0, 3)]
    dist.all_gather(uneven, values(RANK, 3 * RANK).npu())
    same(uneven[1], values(1, 3))


def check_reduce_scatter():
    expected = (values(0, 8, 6) + values(1, 8, 6)).chunk(2)[RANK]
    pairs = zip(arrangements(values(RANK, 8, 6)), arrangements(0 * expected), strict=True)
    for whole, part in pairs:
        dist.reduce_scatter_single(part, whole)
        same(part, expected)
        dist.reduce_scatter(part, list(whole.chunk(2)), dist.ReduceOp.AVG)
        same(part, expected / 2)
        same(whole, values(RANK, 8, 6))


def check_all_to_all():
    sent = [values(rank, 4, 6).split([1, 3]) for rank in (0, 1)]
    expected = torch.cat([parts[RANK] for parts in sent])
    rows = [len(parts[RANK]) for parts in sent]
    for x, y in zip(arrangements(values(RANK, 4, 6)), arrangements(0 * expected), strict=True):
        dist.all_to_all_single(y, x, rows, [1, 3])
        same(y, expected)
        dist.all_to_all(list(y.zero_().split(rows)), list(x.split([1, 3])))
        same(y, expected)
    x = values(RANK, 4).npu()
    dist.all_to_all_single(x, x)
    same(x, torch.cat([values(rank, 4).chunk(2)[RANK] for rank in (0, 1)]))


def check_messages():
    for x, y in zip(arrangements(values(RANK, 4, 6)), arrangements(torch.zeros(4, 6)), strict=True):
        operations = [dist.P2POp(dist.irecv, y, PEER), dist.P2POp(dist.isend, x, PEER)]
        for work in dist.batch_isend_irecv(operations):
            work.wait()
        same(y, values(PEER, 4, 6))
        (dist.recv if RANK else dist.send)(x, PEER)
        same(x, values(0, 4, 6))


def check_async_work_and_futures():
    tensors = [values(RANK, 100 * size).npu() for size in (1, 2, 3)]
    works = [dist.all_reduce(x, async_op=True) for x in tensors]
    doubled = works[0].get_future().then(lambda future: future.value()[0] * 2)
    for work, x in zip(works[::-1], tensors[::-1], strict=True):
        assert work.wait() and work.is_completed()
        same(x, values(0, len(x)) + values(1, len(x)))
    same(doubled.wait(), 2 * tensors[0].cpu())


def check_coalescing():
    tensors, received = [values(RANK, size).npu() for size in (3, 5)], torch.zeros(3).npu()
    with dist._coalescing_manager(device=received.device):
        dist.irecv(received, PEER)
        dist.isend(tensors[0], PEER)
    same(received, values(PEER, 3))
    with dist._coalescing_manager(device=received.device):
        for x in tensors:
            dist.all_reduce(x)
    for x in tensors:
        same(x, values(0, len(x)) + values(1, len(x)))


def check_a_collective_follows_its_stream():
    source, x = values(RANK, 1 << 18).pin_memory(), torch.zeros(1 << 18).npu()
    with torch.npu.stream(torch.npu.Stream()):
        x.copy_(source, non_blocking=True)
        dist.all_reduce(x)
        same(x, values(0, 1 << 18) + values(1, 1 << 18))


def check_parameters_and_inference_tensors():
    parameter = nn.Parameter(values(RANK, 3).npu())
    dist.broadcast(parameter, 1)
    same(parameter.detach(), values(1, 3))
    with torch.inference_mode():
        x = values(RANK, 3).npu()
        dist.all_reduce(x, dist.ReduceOp.AVG)
        dist.broadcast(x, 0)
    same(x, values(0, 3) + 4)


def check_subgroups_options_and_objects():
    options = torch_npu._C._distributed_c10d.ProcessGroupHCCL.Options()
    options.hccl_config = {"hccl_buffer_size": 200}
    alone = dist.new_group([1], pg_options=options)
    mixed = dist.new_group(backend="cpu:gloo,npu:hccl")
    x, host = values(RANK, 3).npu(), values(RANK, 3)
    if RANK == 1:
        dist.all_reduce(x, group=alone)
    same(x, values(RANK, 3))
    for tensor in (x, host):
        dist.all_reduce(tensor, group=mixed)
    same(x, host)
    dist.destroy_process_group(mixed)
    objects = [None, None]
    dist.all_gather_object(objects, "x" * RANK)
    assert objects == ["", "x"]
    assert dist.get_backend() == "hccl" and dist.is_hccl_available()
    dist.barrier()


def check_bad_input_is_refused_before_anything_is_sent():
    x = values(RANK, 4).npu()
    with pytest.raises(RuntimeError, match="cpu"):
        dist.all_reduce(x.cpu())
    with pytest.raises(ValueError, match="does not hold 2"):
        dist.all_gather_single(x, x[:3])
    with pytest.raises(TypeError, match="one dtype"):
        dist.reduce_scatter_single(x[:2].int(), x)
    with pytest.raises(ValueError, match="for each of 2 ranks"):
        dist.all_gather([x], x)
    with pytest.raises(ValueError, match="own part"):
        dist.all_gather([x, x], x[:1])
    dist.all_reduce(x)
    same(x, values(0, 4) + values(1, 4))


def check_ranks_on_one_machine_listen_only_on_loopback():
    def listening():
        sockets = psutil.Process().net_connections()
        return {socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN}

    before = listening()
    os.environ["HCCL_IF_IP"] = "127.0.0.2"
    dist.barrier(dist.new_group())
    assert {address.ip for address in listening() - before} == {"127.0.0.1"}


def check_ranks_on_two_machines_listen_where_they_are_told():
    os.environ["HCCL_IF_IP"] = address = f"127.0.0.{2 + RANK}"
    with mock.patch("os.readlink", return_value=f"net:[{RANK}]"):
        group = dist.new_group()
    x = values(RANK, 3).npu()
    dist.all_reduce(x, group=group)
    same(x, values(0, 3) + values(1, 3))
    assert address in {socket.laddr.ip for socket in psutil.Process().net_connections()}


def trains_like_the_cpu(wrap):
    """Each rank takes half of the batch that a model on the CPU takes whole."""
    torch.manual_seed(0)
    reference = nn.Sequential(nn.Linear(6, 17), nn.LayerNorm(17), nn.GELU(), nn.Linear(17, 3))
    model, batch = wrap(copy.deepcopy(reference).npu()), torch.randn(8, 6)
    for module, x in [(reference, batch), (model, batch.chunk(2)[RANK].npu())]:
        optimizer = torch.optim.SGD(module.parameters(), 0.1, momentum=0.9)
        for _ in range(3):
            optimizer.zero_grad()
            module(x).square().mean().backward()
            nn.utils.clip_grad_norm_(module.parameters(), 0.5)
            optimizer.step()
    for ours, expected in zip(model.parameters(), reference.parameters(), strict=True):
        ours = ours.full_tensor() if hasattr(ours, "full_tensor") else ours
        assert ours.is_npu
        assert_close(ours.cpu(), expected)


def check_distributed_data_parallel():
    from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

    def with_hook(model):
        model = nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)
        model.register_comm_hook(None, allreduce_hook)
        return model

    def with_blocked_weights(model):
        for layer in model[::3]:
            layer.weight.data = torch_npu.npu_format_cast(layer.weight.data + RANK, NZ)
        return nn.parallel.DistributedDataParallel(model, [RANK], gradient_as_bucket_view=True)

    for wrap in (nn.parallel.DistributedDataParallel, with_hook, with_blocked_weights):
        trains_like_the_cpu(wrap)


def check_fsdp2():
    from torch.distributed.fsdp import fully_shard

    def shard(model):
        fully_shard(model[0])
        return fully_shard(model)

    trains_like_the_cpu(shard)


def check_a_silent_rank_times_out():
    group = dist.new_group()
    if RANK == 0:
        options = dist.AllreduceOptions()
        options.timeout = timedelta(seconds=0.2)
        x = torch.ones(2).npu()
        with pytest.raises(RuntimeError, match="Timed out"):
            group.allreduce([x], options).wait()
        same(x, torch.ones(2))
    dist.barrier()


def check_a_dead_rank_gives_the_other_an_error():
    """Last, since the second rank leaves without a word."""
    if RANK == 0:
        with pytest.raises(RuntimeError, match="by peer"):
            dist.all_reduce(torch.ones(2).npu())


CHECKS = {name: check for name, check in globals().items() if name.startswith("check_")}

if __name__ == "__main__":
    warnings.simplefilter("error", CardWarning)
    torch.npu.set_device(RANK)
    dist.init_process_group("hccl", timeout=timedelta(seconds=60))
    failures = {}
    for name, check in CHECKS.items():
        try:
            check()
            failures[name] = None
        except (Exception, pytest.fail.Exception):
            failures[name] = traceback.format_exc()
    Path(sys.argv[1], f"{RANK}.json").write_text(json.dumps(failures))
    if RANK == 1:
        os._exit(0)
