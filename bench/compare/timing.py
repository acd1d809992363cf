"""Times calibrated settings in interleaved runs.

A pass over the queries never profits from an earlier one: before each, the CPU's caches are swept
and then warmed with other queries, which leaves what steady traffic would leave.
"""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .calibrate import speed_at
from .data import Dataset, Vectors
from .prepare import Entry, Goal, Notes
from .systems import Searcher

SWEEP_BYTES = 256 << 20
WARMING_QUERIES = 50
MIN_RUN_SECONDS = 0.06
MAX_PASSES = 8


@dataclass
class Point:
    """One ef of one index, with its queries a second in each run."""

    index: Any
    entry: Entry
    k: int
    ef: int
    recall: float
    speeds: list[float] = field(default_factory=list)


class Stopwatch:
    def __init__(self, dataset: Dataset) -> None:
        base = dataset.base()
        rows = np.random.default_rng(1).integers(len(base), size=WARMING_QUERIES)
        self.warming: Vectors = np.array(base[rows], dtype=np.float32)
        self.queries = dataset.queries()
        self.sweep = np.ones(SWEEP_BYTES // 8, dtype=np.int64)

    def one_pass(self, search: Searcher, warming: list[Vectors], queries: list[Vectors]) -> float:
        self.sweep.max()
        search(warming)
        started = time.perf_counter()
        found = search(queries)
        seconds = time.perf_counter() - started
        del found
        return seconds

    def speed(self, point: Point) -> float:
        system = point.entry.system
        search = system.searcher(point.index, point.k, point.ef)
        warming, queries = system.split(self.warming), system.split(self.queries)
        passes: list[float] = []
        while sum(passes) < MIN_RUN_SECONDS and len(passes) < MAX_PASSES:
            passes.append(self.one_pass(search, warming, queries))
        return len(passes) * len(queries) / sum(passes)


def summarise(goal: Goal, points: Sequence[Point]) -> Notes | None:
    """The speed at the goal in each run, and their median. None if the goal is out of reach."""
    if not points:
        return None
    recalls = [point.recall for point in points]
    runs = zip(*(point.speeds for point in points), strict=True)
    speeds = [speed_at(goal.recall, recalls, run) for run in runs]
    return {
        "qps": statistics.median(speeds),
        "runs": speeds,
        "recall": goal.recall if len(points) == 2 else recalls[0],
        "points": [{"ef": p.ef, "recall": p.recall, "runs": p.speeds} for p in points],
    }


def measure(plan: dict[Entry, list[Goal]], runs: int) -> dict[str, dict[str, Notes | None]]:
    """Returns the speeds by system and goal. The entries share one data set."""
    points: dict[tuple[int, int, str], Point] = {}
    chosen: dict[tuple[str, Goal], list[Point]] = {}
    for entry, goals in plan.items():
        name, brackets = entry.system.name, entry.read_notes()["brackets"]
        index = entry.load() if goals else None
        for goal in goals:
            chosen[name, goal] = [
                points.setdefault((goal.k, ef, name), Point(index, entry, goal.k, ef, recall))
                for ef, recall in brackets[str(goal)][0 if goal.interpolated else -1 :]
            ]
    stopwatch = Stopwatch(next(iter(plan)).dataset)
    # The settings that are compared with each other run close together in time.
    order = sorted(points.values(), key=lambda point: (point.k, point.recall))
    gc.disable()
    for _ in range(runs):
        for point in order:
            point.speeds.append(stopwatch.speed(point))
    gc.enable()
    return {
        entry.system.name: {str(g): summarise(g, chosen[entry.system.name, g]) for g in goals}
        for entry, goals in plan.items()
    }
