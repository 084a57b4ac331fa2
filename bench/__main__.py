"""Times Foothill beside PyTorch, NumPy, memcpy and oneDNN."""

import argparse
import ctypes
import os
import platform
import re
import sys
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from random import Random

from . import libraries
from .measure import INTERFACES, Case, Result, Settings, measure

# For each level, what caps PyTorch and oneDNN to the same instructions.
PEER_ISA = {
    "generic": ("default", "SSE41"),
    "avx2": ("avx2", "AVX2"),
    "avx512": ("avx512", "DEFAULT"),
}
# Longer than an idle OpenMP thread spins.
SPIN_SECONDS = 0.01


def size(text: str) -> int:
    scale = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}.get(text[-1:].upper())
    value = int(float(text[:-1]) * scale) if scale else int(text)
    if value < 256:
        raise argparse.ArgumentTypeError(f"the smallest size is 256, not {text}")
    return value


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add("families", nargs="*", help="such as permute, format or training; by default all")
    add("--interface", nargs="+", choices=INTERFACES, default=INTERFACES)
    add("--size", nargs="+", type=size, help="such as 4K 32M: bytes, or for random, elements")
    add("--match", default="", metavar="TEXT", help="only the cases with this in their name")
    add("--seed", type=int, default=0, help="draws other shapes and permutations")
    add("--quick", action="store_true", help="fewer sizes and turns")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--isa", choices=PEER_ISA, help="caps Foothill, PyTorch and oneDNN alike")
    add(
        "--own-threads",
        action="store_true",
        help="leaves the device out, so that libfoothill uses its own threads, not PyTorch's",
    )
    add("--chart", type=Path, metavar="FILE", help="writes the chart, as .svg or .png")
    return parser


def prepare(options: argparse.Namespace) -> Settings:
    """Does what must come before PyTorch is imported."""
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    if options.isa:
        os.environ["FOOTHILL_ISA"] = options.isa
        os.environ["ATEN_CPU_CAPABILITY"], os.environ["ONEDNN_MAX_CPU_ISA"] = PEER_ISA[options.isa]
    interfaces = tuple(options.interface)
    if options.own_threads:
        os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
        interfaces = tuple(name for name in interfaces if name != "torch")
    # oneDNN may need a newer C++ runtime than the one that PyTorch would load.
    libraries.onednn()
    pause = SPIN_SECONDS if options.own_threads else 0
    return Settings(interfaces, options.threads, 3 if options.quick else 7, pause)


def describe_run(settings: Settings, seed: int) -> str:
    import numpy as np
    import torch

    library = libraries.harness()
    library.fh_isa_name.restype = ctypes.c_char_p
    isa = library.fh_isa_name(library.fh_current_isa()).decode()
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {settings.threads} threads, {isa}, "
        f"PyTorch {torch.__version__} ({torch.backends.cpu.get_cpu_capability()}), "
        f"NumPy {np.__version__}, {'' if libraries.onednn() else 'no '}oneDNN, seed {seed}."
    )


def run(cases: Iterable[Case], match: str, settings: Settings) -> list[Result]:
    from .report import case_line

    results = []
    for case in (case for case in cases if match in case.name):
        try:
            results.append(measure(case, settings))
        except OSError as error:  # Such as a checkpoint that cannot be downloaded.
            print(f"{case.name}: skipped: {error}", file=sys.stderr)
        else:
            print(case_line(results[-1]), file=sys.stderr)
    return results


def main() -> None:
    parser = make_parser()
    options = parser.parse_args()
    settings = prepare(options)
    from . import report
    from .families import FAMILIES, SpeedFamily

    if unknown := [name for name in options.families if name not in FAMILIES]:
        parser.error(f"no family is called {unknown[0]}; choose from {', '.join(FAMILIES)}")
    libraries.harness().fh_set_thread_count(settings.threads)
    warnings.filterwarnings("ignore", "On an Ascend card")

    speeds, costs = [], []
    for name in options.families or FAMILIES:
        family = FAMILIES[name]
        print(f"\n{family.title}", file=sys.stderr)
        if isinstance(family, SpeedFamily):
            sizes = options.size or (family.quick_sizes if options.quick else family.sizes)
            # Seeded for each size, so that a case is the same whatever else is selected.
            cases = (
                c for s in sizes for c in family.cases(Random(f"{options.seed} {name} {s}"), s)
            )
            speeds.append((family, run(cases, options.match, settings)))
        elif family.interface in settings.interfaces:
            in_turns = replace(settings, pause=SPIN_SECONDS)
            costs.append((family, run(family.cases(), options.match, in_turns)))

    print(f"\n{report.worst_cases(speeds)}\n", file=sys.stderr)
    print(f"{describe_run(settings, options.seed)}\n\n{report.summary(speeds, costs)}")
    if options.chart and speeds:
        report.write_chart(speeds, options.chart)


if __name__ == "__main__":
    main()
