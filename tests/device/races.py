"""Races and correct programs. test_sanitizer.py runs these with the sanitizer on."""

import faulthandler
import inspect
import itertools
import threading

import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from device_support import in_format, ramp

RUNS = 100

# Each program marks its two accesses, and is correct if it is cured.


def read_on_another_stream(size, cured):
    side = torch.npu.Stream()
    x = torch.ones(size, device="npu")  # first
    if cured:
        side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        return x, x.sin()  # second


def write_under_a_reader(size, cured):
    side = torch.npu.Stream()
    x = torch.ones(size, device="npu")
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        y = x.sin()  # first
        done = side.record_event()
    if cured:
        done.wait()
    return y, x[-1:].zero_()  # second


def use_a_prefetched_batch(size, cured):
    side = torch.npu.Stream()
    with torch.npu.stream(side):
        x = torch.ones(size).pin_memory().to("npu", non_blocking=True)  # first
    if cured:
        torch.npu.current_stream().wait_stream(side)
    return x, x.cpu()  # second


def reload_a_blocked_weight(size, cured):
    weight = in_format(torch.ones(size // 4, 4).half())
    torch.npu.synchronize()
    side = torch.npu.Stream()
    with torch.npu.stream(side):
        weight[1].copy_(torch.zeros(4).pin_memory(), non_blocking=True)  # first
    if cured:
        side.synchronize()
    return weight, weight.sum()  # second


def draw_on_another_stream(size, cured):
    side = torch.npu.Stream()
    with torch.npu.stream(side):
        x = torch.randn(size, device="npu")  # first
    if cured:
        torch.npu.synchronize()
    torch._foreach_copy_([torch.empty_like(x)], [x])  # second


def reuse_a_block(freed_size):
    def program(size, cured):
        side = torch.npu.Stream()
        x = torch.ones(freed_size(size), device="npu")
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            y = x.sin()  # first
        if cured:
            x.record_stream(side)
        del x
        return y, torch.zeros(size, device="npu")  # second

    return program


def index_one_row_twice(size, cured):
    cache, rows = torch.zeros(4, size, device="npu"), torch.tensor([3, 1]).npu()
    side = torch.npu.Stream()
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        cache.index_fill_(0, rows, 1)  # first
    if cured:
        torch.npu.current_stream().wait_stream(side)
    return cache, rows, cache[rows[1:]]  # second


def refill_an_upload(write):
    def program(size, cured):
        staging = torch.zeros(size).pin_memory()
        x = staging.to("npu", non_blocking=True)  # first
        if cured:
            torch.npu.current_stream().synchronize()
        write(staging)
        return x

    return program, write


def peek_at_a_download(read):
    def program(size, cured):
        result = torch.ones(size, device="npu").to("cpu", non_blocking=True)  # first
        if cured:
            torch.npu.current_stream().record_event().synchronize()
        read(result)

    return program, read


def peek_into_a_larger_buffer(read):
    def program(size, cured):
        buffer = torch.zeros(size + 100).pin_memory()
        buffer[:size].copy_(torch.ones(size, device="npu"), non_blocking=True)  # first
        if cured:
            torch.npu.synchronize()
        read(buffer[:size])

    return program, read


def marked_line(function, mark):
    lines, start = inspect.getsourcelines(function)
    return start + next(i for i, line in enumerate(lines) if line.endswith(f"# {mark}\n"))


ON_THE_DEVICE = [
    (read_on_another_stream, "wait_stream"),
    (write_under_a_reader, "wait_event"),
    (use_a_prefetched_batch, "wait_stream"),
    (reload_a_blocked_weight, "wait_stream"),
    (draw_on_another_stream, "wait_stream"),
    (index_one_row_twice, "wait_stream"),
    (reuse_a_block(lambda size: size), "record_stream"),
    (reuse_a_block(lambda size: 4 * size + 512), "record_stream"),
]
ON_THE_HOST = [
    refill_an_upload(lambda host: host.fill_(1)),
    refill_an_upload(lambda host: host.numpy().__setitem__(-1, 1)),
    peek_at_a_download(lambda host: host.sum()),
    peek_at_a_download(lambda host: host.numpy().max()),
    peek_at_a_download(lambda host: host[-8:].tolist()),
    peek_at_a_download(lambda host: host[0].item()),
    peek_into_a_larger_buffer(lambda host: host[-1].item()),
]
RACES = [(program, cure, marked_line(program, "second")) for program, cure in ON_THE_DEVICE] + [
    (program, "synchronize", touch.__code__.co_firstlineno) for program, touch in ON_THE_HOST
]


@pytest.fixture(autouse=True)
def nothing_is_left_to_report():
    assert faulthandler.is_enabled()
    yield
    torch.npu.synchronize()


@pytest.mark.parametrize("size", [16, 40_000])
@pytest.mark.parametrize(("program", "cure", "second_line"), RACES)
def test_a_race_is_always_reported_and_its_cure_never(program, cure, second_line, size):
    lines = f"{__file__}:{marked_line(program, 'first')}\n.*{__file__}:{second_line}\n"
    for _ in range(RUNS):
        with pytest.raises(RuntimeError, match=f"(?s)^NPU data race.*{lines}Cure: .*{cure}"):
            program(size, cured=False)
            torch.npu.synchronize()
        torch.npu.synchronize()
        program(size, cured=True)
        torch.npu.synchronize()


def test_another_thread_races_too():
    result = torch.ones(8, device="npu").to("cpu", non_blocking=True)
    thread = threading.Thread(target=lambda: result.tolist())
    thread.start()
    thread.join()
    with pytest.raises(RuntimeError, match="destination of a download"):
        torch.npu.synchronize()


@pytest.mark.parametrize(
    "halves", [lambda x: x.chunk(2), lambda x: x.chunk(2, 1), lambda x: (x[:, ::2], x[:, 1::2])]
)
@pytest.mark.parametrize("blocked", [False, True])
def test_streams_may_write_disjoint_slices(halves, blocked):
    x = in_format(torch.zeros(70, 90)) if blocked else torch.zeros(70, 90, device="npu")
    main, sides = torch.npu.current_stream(), [torch.npu.Stream(), torch.npu.Stream()]
    for side, half in zip(sides, halves(x), strict=True):
        side.wait_stream(main)
        with torch.npu.stream(side):
            half.copy_(half + 1).mul_(2)
    for side in sides:
        main.wait_stream(side)
    assert (x == 2).all()


@pytest.mark.parametrize(
    "add_one",
    [
        lambda x, rows: x.index_put_((rows,), x[rows] + 1),
        lambda x, rows: x.index_copy_(0, rows, x.index_select(0, rows) + 1),
        lambda x, rows: x.index_add_(0, rows, torch.nn.functional.embedding(rows, x) + 1),
        lambda x, rows: x.scatter_(0, rows[:, None].expand(-1, 5), 1.0),
        lambda x, rows: x.index_put_((torch.isin(torch.arange(4).npu(), rows),), x.new_ones(1)),
    ],
)
@pytest.mark.parametrize("blocked", [False, True])
def test_streams_may_index_disjoint_rows(add_one, blocked):
    x = in_format(torch.zeros(4, 5)) if blocked else torch.zeros(4, 5, device="npu")
    main, sides = torch.npu.current_stream(), [torch.npu.Stream(), torch.npu.Stream()]
    for side in sides:
        side.wait_stream(main)
    for side, rows in zip(sides, ([0, 2], [3, 1]), strict=True):
        with torch.npu.stream(side):
            add_one(x, torch.tensor(rows).pin_memory().npu(non_blocking=True))
    for side in sides:
        main.wait_stream(side)
    assert (x == 1).all()


def test_backward_may_run_through_side_streams():
    layers = [torch.nn.Linear(8, 8).npu() for _ in range(4)]
    optimizer = torch.optim.Adam(torch.nn.ModuleList(layers).parameters())
    main, sides = torch.npu.current_stream(), [torch.npu.Stream(), torch.npu.Stream()]
    for _ in range(RUNS):
        hidden = layers[0](torch.randn(4, 8, device="npu")).relu()
        branches = []
        for side, layer in zip(sides, layers[1:3], strict=True):
            side.wait_stream(main)
            with torch.npu.stream(side):
                branches.append(layer(hidden).tanh())
        for side in sides:
            main.wait_stream(side)
        layers[3](branches[0] * branches[1]).pow(2).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    assert all(layer.weight.isfinite().all() for layer in layers)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_data_loader_may_prefetch(workers):
    values = ramp(RUNS * 4, 300)
    loader = DataLoader(TensorDataset(values), 4, pin_memory=True, num_workers=workers)
    main, side = torch.npu.current_stream(), torch.npu.Stream()
    total, ready = torch.zeros(300, device="npu"), None
    for (batch,) in itertools.chain(loader, [(None,)]):
        main.wait_stream(side)
        current = ready
        with torch.npu.stream(side):
            ready = None if batch is None else batch.npu(non_blocking=True)
        if current is not None:
            current.record_stream(main)
            total += current.sum(0)
    assert torch.equal(total.cpu(), values.sum(0))


def test_two_staging_slices_may_take_turns():
    staging = torch.empty(2, 3000).pin_memory()
    free = [torch.npu.Event(), torch.npu.Event()]
    total = torch.zeros(3000, device="npu")
    for step in range(RUNS):
        free[step % 2].synchronize()
        staging[step % 2] = step
        total += staging[step % 2].npu(non_blocking=True)
        free[step % 2].record()
    assert (total == sum(range(RUNS))).all()


@pytest.mark.parametrize("wait", [torch.Tensor.item, torch.Tensor.cpu, torch.nonzero, repr, bool])
def test_whatever_waits_for_the_stream_also_lands_a_download(wait):
    x = torch.ones(1, device="npu")
    result = x.to("cpu", non_blocking=True)
    wait(x)
    assert result.tolist() == [1]


@pytest.mark.parametrize(
    "no_wait",
    [
        lambda x: x.repeat_interleave(x.long(), output_size=1),
        lambda x: x.long().histc(2, 0, 2),
        lambda x: x[x.long() - 1],
    ],
)
def test_what_a_card_only_queues_lands_no_download(no_wait):
    x = torch.ones(1, device="npu")
    result = x.to("cpu", non_blocking=True)
    no_wait(x)
    result.tolist()
    with pytest.raises(RuntimeError, match="destination of a download"):
        torch.npu.synchronize()
