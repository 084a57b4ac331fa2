"""Random fills. Here a size counts elements."""

import ctypes
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from random import Random

import numpy as np
import torch

from .buffers import as_array, device_timer, name_of, views, zeros
from .libraries import c_timer, harness
from .measure import Case, Contender, Settings, Timer, python_timer


@dataclass(frozen=True)
class Distribution:
    name: str
    mean: float
    deviation: float
    # The statements fill dst, or where NumPy has no out=, rebind the list's item.
    in_torch: str
    in_numpy: str
    c_function: str
    c_arguments: tuple[object, ...] = ()


UNIFORM = Distribution(
    "uniform", 0.5, 12**-0.5, "dst.uniform_()", "rng.random(dtype=dtype, out=dst)", "time_uniform"
)
NORMAL = Distribution(
    "normal", 0, 1, "dst.normal_()", "rng.standard_normal(dtype=dtype, out=dst)", "time_normal"
)


def integers(high: int) -> Distribution:
    return Distribution(
        f"integers below {high}",
        (high - 1) / 2,
        math.sqrt((high**2 - 1) / 12),
        f"dst.random_(0, {high})",
        f"result[0] = rng.integers({high}, size=count, dtype=dtype)",
        "time_integers",
        (ctypes.c_uint64(high),),
    )


def bernoulli(p: float) -> Distribution:
    return Distribution(
        f"Bernoulli {p}",
        p,
        math.sqrt(p * (1 - p)),
        f"dst.bernoulli_({p})",
        f"less(rng.random(dtype='f', out=scratch), {p}, out=dst)",
        "time_bernoulli",
        (ctypes.c_double(p),),
    )


def permutation(count: int) -> Distribution:
    return Distribution(
        "permutation",
        (count - 1) / 2,
        math.sqrt((count**2 - 1) / 12),
        "randperm(count, out=dst)",
        "result[0] = rng.permutation(count)",
        "time_permutation",
    )


def contenders(
    wanted: Distribution, dtype: torch.dtype, count: int, settings: Settings
) -> Iterator[Contender]:
    def check(result: list[torch.Tensor | np.ndarray], timer: Timer) -> bool:
        result[0][...] = 0
        ran = timer(1) >= 0
        sample = torch.as_tensor(result[0])[:: max(count // 10000, 1)].cpu().double()
        tolerance = 9 * wanted.deviation / math.sqrt(len(sample))
        errors = sample.mean().item() - wanted.mean, sample.std().item() - wanted.deviation
        return ran and max(map(abs, errors)) < tolerance

    dst = zeros([count], dtype)
    names = {"count": count, "randperm": torch.randperm}
    yield Contender(
        "PyTorch", python_timer(wanted.in_torch, dst=dst, **names), partial(check, [dst])
    )
    if dtype not in (torch.float16, torch.bfloat16):  # NumPy draws neither.
        array = as_array(dst)
        result: list[torch.Tensor | np.ndarray] = [array]
        timer = python_timer(
            wanted.in_numpy,
            rng=np.random.default_rng(0),
            dst=array,
            dtype=array.dtype,
            count=count,
            result=result,
            less=np.less,
            scratch=np.empty(count, np.float32),
        )
        yield Contender("NumPy", timer, partial(check, result))
    if "c" in settings.interfaces:
        timer = c_timer(harness(), wanted.c_function, views(dst), *wanted.c_arguments)
        yield Contender("c", timer, partial(check, [dst]))
    if "torch" in settings.interfaces:
        npu_dst = dst.to("npu")
        timer = device_timer(wanted.in_torch, dst=npu_dst, **names)
        yield Contender("torch", timer, partial(check, [npu_dst]))


def cases(rng: Random, size: int) -> Iterator[Case]:
    count = size + rng.randrange(size // 16 + 1)
    kinds = [
        *(
            (d, dtype)
            for d in (UNIFORM, NORMAL)
            for dtype in (torch.bfloat16, torch.float32, torch.float64)
        ),
        (integers(rng.randint(3, 200)), torch.int64),
        (integers(rng.randint(10**4, 10**6)), torch.int32),
        (integers(rng.randint(10**10, 10**12)), torch.int64),
        (bernoulli(rng.randint(10, 90) / 100), torch.bool),
        (bernoulli(rng.randint(10, 90) / 100), torch.float32),
        (permutation(count), torch.int64),
    ]
    for wanted, dtype in kinds:
        name = f"{wanted.name} {name_of(dtype)} {count}"
        yield Case(name, size, partial(contenders, wanted, dtype, count))
