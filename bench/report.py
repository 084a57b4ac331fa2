"""The line for each case, the summary in Markdown, and the chart."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean

from .families import CostFamily, K, M, SpeedFamily
from .measure import INTERFACES, PEERS, Result

LABELS = {"c": "C API", "torch": "torch on npu", "host": "host API"}
SLOWEST_ALLOWED = 0.9
WORST_SHOWN = 3

SpeedResults = Sequence[tuple[SpeedFamily, list[Result]]]
CostResults = Sequence[tuple[CostFamily, list[Result]]]


def size_name(size: int) -> str:
    return f"{size / M:g}M" if size >= M else f"{size / K:g}K"


def time_name(seconds: float) -> str:
    scale, unit = next(
        (u for u in ((1, "s"), (1e3, "ms"), (1e6, "us")) if seconds * u[0] >= 1), (1e9, "ns")
    )
    return (
        f"{seconds * scale:.3g} {unit}"
        if seconds * scale < 999.5
        else f"{seconds * scale:.0f} {unit}"
    )


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def case_line(result: Result) -> str:
    seconds = result.seconds
    if result.case.limit:
        return "  ".join(cost_cells(result))
    peer = min((name for name in PEERS if name in seconds), key=seconds.__getitem__)
    ratios = (
        f"{name} {seconds[peer] / seconds[name]:5.2f}x"
        for name in (*INTERFACES, "memcpy", "oneDNN")
        if name in seconds
    )
    start = f"{size_name(result.case.size):>4} {result.case.name:<48}"
    return f"{start} {peer:>7} {time_name(seconds[peer]):>7}  {'  '.join(ratios)}"


def cost_cells(result: Result) -> list[str]:
    assert result.case.limit
    baseline, ours = result.seconds["baseline"], result.seconds["ours"]
    limit = result.case.limit(baseline)
    goal = f"{limit / baseline:.1f}: {verdict(ours <= limit)}" if math.isfinite(limit) else "none"
    return [result.case.name, time_name(baseline), time_name(ours), f"{ours / baseline:.2f}", goal]


def speedups(results: Iterable[Result], interface: str, *rivals: str) -> list[tuple[float, Result]]:
    found = ((result.speedup(interface, *rivals), result) for result in results)
    return sorted(((ratio, r) for ratio, r in found if ratio is not None), key=lambda pair: pair[0])


def mean_speedup(results: Iterable[Result], interface: str, *rivals: str) -> float | None:
    ratios = [ratio for ratio, _ in speedups(results, interface, *rivals)]
    return geometric_mean(ratios) if ratios else None


def judged(ratio: float | None, goal: float | None, form: str = "{:.2f}x") -> str:
    if ratio is None:
        return ""
    return form.format(ratio) + (f" {verdict(ratio >= goal)}" if goal else "")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    head = [f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
    return "\n".join(head + lines) if lines else ""


def series(speeds: SpeedResults) -> Iterator[tuple[SpeedFamily, str, list[Result]]]:
    for family, results in speeds:
        for interface in INTERFACES:
            if ran := [result for result in results if interface in result.seconds]:
                yield family, interface, ran


def by_size(results: Sequence[Result], interface: str) -> dict[int, float]:
    sizes = sorted({result.case.size for result in results})
    means = {
        s: mean_speedup((r for r in results if r.case.size == s), interface, *PEERS) for s in sizes
    }
    return {size: mean for size, mean in means.items() if mean is not None}


def goal_row(family: SpeedFamily, interface: str, results: list[Result]) -> list[str]:
    ratios = [ratio for ratio, _ in speedups(results, interface, *PEERS)]
    large = [result for result in results if result.case.size >= M]
    share, interfaces, smallest = family.memcpy_goal or (None, (), M)
    against_memcpy = mean_speedup(
        (r for r in results if r.case.size >= smallest), interface, "memcpy"
    )
    return [
        f"{family.title} ({family.goal:g}x)",
        LABELS[interface],
        judged(geometric_mean(ratios), family.goal),
        judged(mean_speedup(large, interface, *PEERS), family.goal),
        judged(ratios[0], SLOWEST_ALLOWED),
        f"{sum(ratio < SLOWEST_ALLOWED for ratio in ratios)} of {len(ratios)}",
        judged(against_memcpy, share if interface in interfaces else None, "{:.0%}"),
        judged(mean_speedup(results, interface, "oneDNN"), 1),
    ]


def worst_cases(speeds: SpeedResults) -> str:
    rows = (
        [
            family.title,
            LABELS[interface],
            size_name(result.case.size),
            result.case.name,
            f"{ratio:.2f}x",
        ]
        for family, interface, results in series(speeds)
        for ratio, result in speedups(results, interface, *PEERS)[:WORST_SHOWN]
    )
    return table(["Family", "Interface", "Size", "Worst cases", "Speed"], rows)


def summary(speeds: SpeedResults, costs: CostResults) -> str:
    header = ["Family (goal)", "Interface", "All sizes", "1M and up", "Worst case", "Below 0.9x"]
    goals = table([*header, "Of memcpy", "Over oneDNN"], (goal_row(*s) for s in series(speeds)))
    sizes = sorted({result.case.size for _, results in speeds for result in results})
    scaling = table(
        ["Family", "Interface", *map(size_name, sizes)],
        (
            [
                family.title,
                LABELS[interface],
                *(judged(by_size(ran, interface).get(s), None) for s in sizes),
            ]
            for family, interface, ran in series(speeds)
        ),
    )
    limits = (
        table([family.title, "Baseline", "Time", "Ratio", "Limit"], map(cost_cells, results))
        for family, results in costs
    )
    return "\n\n".join(filter(None, [goals, scaling, *limits]))


def write_chart(speeds: SpeedResults, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2.5 * len(speeds) + 0.5, 3.4), layout="constrained")
    panels = figure.subplots(1, len(speeds), sharey=True, squeeze=False)[0]
    colours = {
        "c": "#0072b2",
        "torch": "#d55e00",
        "host": "#009e73",
        "memcpy": "0.6",
        "oneDNN": "#cc79a7",
    }
    lines = {}
    for panel, (family, results) in zip(panels, speeds, strict=True):
        for name, colour in colours.items():
            if means := by_size(results, name):
                style = "o-" if name in LABELS else "--"
                (line,) = panel.loglog(list(means), list(means.values()), style, color=colour, ms=4)
                lines[LABELS.get(name, name)] = line
        panel.axhline(1, color="black", linewidth=0.8)
        sizes = sorted({result.case.size for result in results})
        panel.set_xticks(sizes, list(map(size_name, sizes)), fontsize=8)
        panel.minorticks_off()
        panel.grid(axis="y", color="0.9")
        panel.spines[["top", "right"]].set_visible(False)
        panel.set(title=family.title, xlabel=family.unit)
    ticks = [0.5, 1, 2, 4, 8, 16]
    panels[0].set_yticks(ticks, [f"{tick}x" for tick in ticks])
    panels[0].set_ylabel("speed over the faster of\nPyTorch and NumPy")
    figure.legend(
        list(lines.values()), list(lines), loc="outside lower center", ncols=5, frameon=False
    )
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, dpi=130)
