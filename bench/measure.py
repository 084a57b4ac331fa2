"""Checks the contenders of one case, then times them in turns."""

import math
import statistics
import time
import timeit
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from random import Random

# Does a job this many times and returns the seconds taken, or -1 if it cannot do the job.
Timer = Callable[[int], float]

INTERFACES = ("c", "torch", "host")
PEERS = ("PyTorch", "NumPy")
TURN_SECONDS = 0.001
# A job this long has left the caches cold whoever ran before it, and is steady enough in two runs.
LONG_JOB_SECONDS = 0.04
# A last-level cache takes several passes to settle on what it keeps of a job that outgrows it.
WARMING_CALLS = 4


@dataclass(frozen=True)
class Settings:
    interfaces: tuple[str, ...]
    threads: int
    rounds: int
    # The wait before each turn, for another thread pool to stop spinning.
    pause: float


@dataclass(frozen=True)
class Contender:
    """One way to do a job. Where several share a name, the fastest counts."""

    name: str
    timer: Timer
    # Runs the job once and says whether the result is right.
    check: Callable[[Timer], bool]


@dataclass(frozen=True)
class Case:
    name: str
    size: int
    # Allocates the case's memory, so it is called only when the case's turn comes.
    contenders: Callable[[Settings], Iterable[Contender]]
    # For a case judged by its cost: the most that "ours" may take, given the time of "baseline".
    limit: Callable[[float], float] | None = None


@dataclass(frozen=True)
class Result:
    case: Case
    seconds: dict[str, float]

    def speedup(self, interface: str, *rivals: str) -> float | None:
        """Over the fastest of the rivals, if the interface and any of them ran."""
        times = [self.seconds[name] for name in rivals if name in self.seconds]
        if not times or interface not in self.seconds:
            return None
        return min(times) / self.seconds[interface]


def python_timer(statement: str, **names: object) -> Timer:
    return timeit.Timer(statement, globals=names).timeit


def random_shape(rng: Random, count: int, rank: int, multiple: int) -> list[int]:
    """About count elements. Sizes are odd, or if they are large enough, multiples of multiple."""
    shape = []
    left = float(max(count, 1))
    for remaining in range(rank, 0, -1):
        size = left ** (rng.uniform(0.75, 1.25) / remaining) if remaining > 1 else left
        step = min(multiple, 2 ** max(int(math.log2(max(size, 2))) - 1, 1))
        shape.append(max(round(size / step), 1) * step if multiple > 1 else max(int(size) | 1, 3))
        left /= shape[-1]
    rng.shuffle(shape)
    return shape


def shape_name(shape: Iterable[int]) -> str:
    return "x".join(map(str, shape))


def checked(case: Case, contenders: Iterable[Contender]) -> list[Contender]:
    right = []
    for contender in contenders:
        if contender.check(contender.timer):
            right.append(contender)
        elif contender.name != "oneDNN":  # It lacks some dtypes, and rounds some casts otherwise.
            raise SystemExit(f"{case.name}: the result from {contender.name} is wrong")
    return right


def take_turn(timer: Timer, settings: Settings) -> float:
    if settings.pause:
        time.sleep(settings.pause)
    # The first call wakes the threads.
    seconds = timer(1)
    if seconds >= LONG_JOB_SECONDS:
        return seconds
    calls = math.ceil(TURN_SECONDS / max(seconds, 1e-8))
    if seconds < LONG_JOB_SECONDS / WARMING_CALLS:
        calls = max(calls, WARMING_CALLS)
    # The first batch pushes the last contender's memory out of the caches.
    calls = math.ceil(TURN_SECONDS * calls / max(timer(calls), 1e-8))
    return timer(calls) / calls


def measure(case: Case, settings: Settings) -> Result:
    contenders = checked(case, case.contenders(settings))
    # A program's page faults come and go, so its best step is not a typical one.
    is_program = case.limit is not None
    summarise = statistics.median if is_program else min
    turns: list[list[float]] = [[] for _ in contenders]
    for _ in range(settings.rounds * (3 if is_program else 1)):
        for contender, times in zip(contenders, turns, strict=True):
            if is_program or len(times) < 2 or min(times) < LONG_JOB_SECONDS:
                times.append(take_turn(contender.timer, settings))
    fastest: dict[str, float] = {}
    for contender, times in zip(contenders, turns, strict=True):
        fastest[contender.name] = min(summarise(times), fastest.get(contender.name, math.inf))
    # Beating oneDNN's reference code, which it runs where it has no kernel, would prove nothing.
    if "oneDNN" in fastest and fastest["oneDNN"] > 4 * fastest["PyTorch"]:
        del fastest["oneDNN"]
    return Result(case, fastest)
