"""The families that are judged by their time over a baseline's."""

import filecmp
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import foothill

from . import worker
from .measure import Case, Contender, Settings, Timer, python_timer
from .programs import OPERATORS

CHECKPOINTS = [
    "distilbert/distilgpt2",
    "sentence-transformers/all-MiniLM-L6-v2",
    "microsoft/resnet-50",
]


def at_most(ratio: float) -> Callable[[float], float]:
    return lambda baseline: ratio * baseline


def program(
    name: str,
    limit: float,
    *call: Any,
    kinds: tuple[str, str] = ("cpu", "npu"),
    tolerance: float = 1e-3,
) -> Case:
    def contenders(settings: Settings) -> Iterator[Contender]:
        (baseline, expected), (ours, found) = (
            worker.load(k, settings.threads, *call) for k in kinds
        )
        agree = np.allclose(found, expected, rtol=tolerance, atol=tolerance)
        yield Contender("baseline", baseline, lambda _: bool(np.isfinite(expected).all()))
        yield Contender("ours", ours, lambda _: agree)

    return Case(name, 0, contenders, at_most(limit))


def operator_cases() -> Iterator[Case]:
    for name in OPERATORS:
        yield program(f"{name} on 8x8", 1.1 if "contiguous" in name else 1.8, "operator", name)


def training_cases() -> Iterator[Case]:
    yield program("transformer of width 32", 1.4, "transformer", 32, 16, 0.0)
    yield program("transformer of width 384", 1.0, "transformer", 384, 128, 0.0)
    # The two devices drop different elements, so their losses agree only roughly.
    yield program("the same with dropout", 1.0, "transformer", 384, 128, 0.1, tolerance=0.05)
    yield program("convolutional net", 1.0, "convolutional_net")


def checkpoint_cases() -> Iterator[Case]:
    for name in CHECKPOINTS:
        yield program(name, np.inf, "checkpoint", name, False)
        yield program(f"{name}, NZ weights", np.inf, "checkpoint", name, True)


def sanitizer_cases() -> Iterator[Case]:
    for width, tokens in (32, 16), (384, 128):
        call = "transformer", width, tokens, 0.0
        yield program(f"transformer of width {width}", 2, *call, kinds=("npu", "sanitized"))


def small_copies(sources: list[np.ndarray], _: Settings) -> Iterator[Contender]:
    pairs = [(np.zeros(src.shape, src.dtype), src) for src in sources]

    def check(timer: Timer) -> bool:
        for dst, _src in pairs:
            dst.fill(0)
        return timer(1) > 0 and all(np.array_equal(dst, src) for dst, src in pairs)

    statement = "; ".join(f"copy(dst{i}, src{i})" for i in range(len(pairs)))
    arrays = {f"dst{i}": dst for i, (dst, _src) in enumerate(pairs)}
    arrays |= {f"src{i}": src for i, src in enumerate(sources)}
    for name, copy in ("baseline", np.copyto), ("ours", foothill.copy):
        yield Contender(name, python_timer(statement, copy=copy, **arrays), check)


def host_cases() -> Iterator[Case]:
    matrix = np.arange(1600, dtype=np.float32).reshape(40, 40)
    # Far more shapes than a thread remembers plans for, so that every call makes its own.
    new_shapes = [matrix[:rows, :columns].T for rows in range(4, 28) for columns in range(4, 28)]
    for name, sources in (
        ("8x8", [matrix[:8, :8].copy()]),
        (f"{len(new_shapes)} transposes of about 1K, each of a new shape", new_shapes),
    ):
        title = f"foothill.copy on {name}, over numpy.copyto"
        yield Case(title, 0, partial(small_copies, sources), at_most(2))


def command_timer(output: Path, *command: object) -> Timer:
    """Removes the output before each run, outside the time."""
    run = partial(subprocess.run, list(map(str, command)), check=True, capture_output=True)
    once = python_timer("run()", run=run)

    def timer(calls: int) -> float:
        seconds = 0.0
        for _ in range(calls):
            output.unlink(missing_ok=True)
            seconds += once(1)
        return seconds

    return timer


def conversions(target: str, _: Settings) -> Iterator[Contender]:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    folder = tempfile.TemporaryDirectory()  # Removed once the checks below let go of it.
    plain, packed, out = (Path(folder.name, f"{n}.safetensors") for n in ("plain", "packed", "out"))
    shutil.copyfile(hf_hub_download(CHECKPOINTS[0], "model.safetensors"), plain)
    convert = sys.executable, "-m", "foothill", "convert"
    command_timer(packed, *convert, plain, packed, "--to", "NZ")(1)
    src = plain if target == "NZ" else packed

    def copies(timer: Timer) -> bool:
        return timer(1) > 0 and filecmp.cmp(src, Path(folder.name, out.name), shallow=False)

    def converts(timer: Timer) -> bool:
        timer(1)
        expected, found = load_file(plain), load_file(out)
        if target == "NZ":
            expected = {k: foothill.pack(v, "NZ") if v.ndim > 1 else v for k, v in expected.items()}
        return all(np.array_equal(found[key], value) for key, value in expected.items())

    yield Contender("baseline", command_timer(out, "cp", src, out), copies)
    yield Contender("ours", command_timer(out, *convert, src, out, "--to", target), converts)


def command_cases() -> Iterator[Case]:
    for target in "NZ", "ND":
        name = f"foothill convert distilgpt2 --to {target}, over cp"
        yield Case(name, 0, partial(conversions, target), lambda cp: 1.5 * cp + 0.3)
