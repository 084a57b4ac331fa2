"""Seeded chains of views, casts, writes and transfers on npu, mirrored on the CPU bit for bit."""

import copy
import io
import os
import random

import pytest
import torch

from device_support import assert_identical, physical_bytes
from torch_npu import get_npu_format, npu_format_cast

pytestmark = pytest.mark.filterwarnings("ignore::foothill.CardWarning", "ignore:Casting complex")

PROGRAMS = int(os.environ.get("FOOTHILL_TEST_PROGRAMS", "300"))

DTYPES = [
    *(torch.bool, torch.uint8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64),
]
DEVICES = ["npu:0", "npu:0", "npu:1", "cpu"]


def formats_for(rank):
    return (
        [2]
        + [3, 4] * (1 <= rank <= 4)
        + [29, 29, 51, 53] * (rank >= 2)
        + [27, 32, 33] * (rank == 5)
    )


def random_view(rng, like):
    """A function that takes the same view of any tensor with this shape and these strides."""
    rank = like.dim()
    if rank == 0 or like.numel() == 0:
        return lambda x: x.unsqueeze(0)
    dim = rng.randrange(rank)
    size = like.shape[dim]
    start, step = rng.randrange(size), rng.choice([1, 1, 2, 3])
    window = (slice(None),) * dim + (slice(start, rng.randint(start + 1, size), step),)
    order = rng.sample(range(rank), rank)
    views = [
        lambda x: x[window],
        lambda x: x[window],
        lambda x: x.permute(order),
        lambda x: x.select(dim, start),
        lambda x: x.unfold(dim, min(size, 2), 2),
        lambda x: x.conj(),
    ]
    if rank >= 2:
        views.append(lambda x: x.diagonal(0, order[0], order[1]))
    if like.is_contiguous():
        views.append(lambda x: x.view(size, -1))
    return rng.choice(views)


class Program:
    """A pool of (tensor, its mirror on the CPU), and steps that treat both alike."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.pairs = []
        self.create()

    def values(self, shape, dtype):
        # Small and not negative, so that every cast of them is defined.
        real = torch.randint(0, 200, shape, generator=self.generator) / 4
        return (real * (1 + 2j) if dtype.is_complex else real).to(dtype)

    def place(self, values):
        device = self.rng.choice(DEVICES)
        tensor = values.to(device, copy=True)
        if device == "cpu":
            return tensor.pin_memory() if self.rng.random() < 0.5 else tensor
        return npu_format_cast(tensor, self.rng.choice(formats_for(tensor.dim())))

    def pick(self):
        return self.rng.choice(self.pairs)

    def create(self):
        rank = self.rng.randint(1, 5)
        largest = {1: 300, 2: 70, 3: 35, 4: 18, 5: 9}[rank]
        shape = [self.rng.randint(1, largest) for _ in range(rank)]
        mirror = self.values(shape, self.rng.choice(DTYPES))
        self.pairs.append((self.place(mirror), mirror))

    def view(self):
        tensor, mirror = self.pick()
        view = random_view(self.rng, mirror)
        self.pairs.append((view(tensor), view(mirror)))

    def convert(self):
        tensor, mirror = self.pick()
        dtype = self.rng.choice(DTYPES)
        moved = tensor.to(self.rng.choice(DEVICES), dtype, copy=True)
        self.pairs.append((moved, mirror.to(dtype, copy=True)))

    def recast(self):
        tensor, mirror = self.pick()
        tensor, mirror = (x.clone(memory_format=torch.contiguous_format) for x in (tensor, mirror))
        if tensor.is_npu:
            tensor = npu_format_cast(tensor, self.rng.choice(formats_for(tensor.dim())))
        self.pairs.append((tensor, mirror))

    def write(self):
        tensor, mirror = self.pick()
        shape = [size if self.rng.random() < 0.8 else 1 for size in mirror.shape]
        values = self.values(shape, self.rng.choice(DTYPES))
        source = self.place(values)
        if self.rng.random() < 0.3 and values.dtype == mirror.dtype and not mirror.is_conj():
            torch._foreach_copy_([tensor], [source])
        else:
            tensor.copy_(source, non_blocking=self.rng.random() < 0.5)
        if tensor.is_cpu and source.is_npu:
            torch.npu.synchronize(source.device)
        mirror.copy_(values)

    def write_from_itself(self):
        tensor, mirror = self.pick()
        if tensor.is_cpu or mirror.dim() < 2 or min(mirror.shape[-2:]) < 3:
            return
        side = min(mirror.shape[-2:]) - 1
        tensor[..., -side:, -side:].copy_(tensor[..., :side, :side].mT)
        mirror[..., -side:, -side:].copy_(mirror[..., :side, :side].mT.clone())

    def compute_in_place(self):
        for x in self.pick():
            x.add_(x.new_ones(()))

    def fill(self):
        for x in self.pick():
            x.fill_(1)

    def store(self):
        tensor, mirror = self.pick()
        if self.rng.random() < 0.5 and not mirror.is_conj():
            self.pairs.append((copy.deepcopy(tensor), copy.deepcopy(mirror)))
            return
        file = io.BytesIO()
        torch.save((tensor, mirror), file)
        file.seek(0)
        self.pairs.append(torch.load(file))

    def step(self):
        steps = [self.view] * 5 + [self.write] * 4 + [self.create, self.convert, self.recast]
        steps += [self.write_from_itself, self.compute_in_place, self.fill, self.store]
        self.rng.choice(steps)()


@pytest.mark.parametrize("first_seed", range(0, PROGRAMS, 100))
def test_programs_agree_with_the_cpu(first_seed):
    for seed in range(first_seed, first_seed + 100):
        print("seed", seed)
        program = Program(seed)
        for _ in range(25):
            program.step()
        for tensor, mirror in program.pairs:
            assert_identical(tensor, mirror)

        # The first tensor has taken the most writes. Its padding must still be zero.
        tensor, mirror = program.pairs[0]
        if tensor.is_npu:
            fresh = npu_format_cast(mirror.to(tensor.device), get_npu_format(tensor))
            assert physical_bytes(tensor) == physical_bytes(fresh)
