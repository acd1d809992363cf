"""Times calibrated settings in interleaved runs.

A pass over the queries never profits from an earlier one: before each, the CPU's caches are swept
and then warmed with other queries, which leaves what steady traffic would leave. Where some
system is slow at a goal, all are timed on the same prefix of the queries there.
"""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .calibrate import speed_at
from .data import MAX_QUERIES, Dataset, Vectors
from .prepare import Entry, Goal, Notes

SWEEP_BYTES = 256 << 20
WARMING_QUERIES = 50
MIN_RUN_SECONDS = 0.06
MAX_PASSES = 8
MAX_PASS_SECONDS = 1.0
MIN_QUERIES = 250


@dataclass
class Point:
    """One ef of one index, with its queries a second in each run."""

    index: Any
    entry: Entry
    k: int
    ef: int
    recall: float
    batch: bool = False
    query_count: int = MAX_QUERIES
    speeds: list[float] = field(default_factory=list)


class Stopwatch:
    def __init__(self, dataset: Dataset) -> None:
        base = dataset.base()
        rows = np.random.default_rng(1).integers(len(base), size=WARMING_QUERIES)
        self.warming: Vectors = np.array(base[rows], dtype=np.float32)
        self.queries = dataset.queries()
        self.sweep = np.ones(SWEEP_BYTES // 8, dtype=np.int64)

    def one_pass(self, search: Callable[[Any], Any], warming: Any, queries: Any) -> float:
        self.sweep.max()
        search(warming)
        started = time.perf_counter()
        found = search(queries)
        seconds = time.perf_counter() - started
        del found
        return seconds

    def pilot(self, point: Point) -> float:
        """Roughly the seconds that a query takes."""
        system = point.entry.system
        queries = system.split(self.queries[:WARMING_QUERIES])
        search = system.searcher(point.index, point.k, point.ef)
        return self.one_pass(search, queries[:1], queries) / len(queries)

    def batch_agrees(self, point: Point) -> bool:
        system, settings = point.entry.system, (point.index, point.k, point.ef)
        singly = system.searcher(*settings)(system.split(self.queries))
        return np.array_equal(singly, system.batch_searcher(*settings)(self.queries))

    def speed(self, point: Point) -> float:
        system = point.entry.system
        searcher = system.batch_searcher if point.batch else system.searcher
        search = searcher(point.index, point.k, point.ef)
        warming, queries = (
            rows if point.batch else system.split(rows)
            for rows in (self.warming, self.queries[: point.query_count])
        )
        passes: list[float] = []
        while sum(passes) < MIN_RUN_SECONDS and len(passes) < MAX_PASSES:
            passes.append(self.one_pass(search, warming, queries))
        return len(passes) * len(queries) / sum(passes)


def affordable_queries(seconds_a_query: float, available: int) -> int:
    return min(available, max(MIN_QUERIES, int(MAX_PASS_SECONDS / seconds_a_query)))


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
        "query_count": points[0].query_count,
        "points": [{"ef": p.ef, "recall": p.recall, "runs": p.speeds} for p in points],
    }


def measure(plan: dict[Entry, list[Goal]], runs: int) -> dict[str, dict[str, Notes | None]]:
    """Returns the speeds by system and goal. The entries share one data set."""
    stopwatch = Stopwatch(next(iter(plan)).dataset)
    chosen: dict[tuple[str, Goal], list[Point]] = {}
    for entry, goals in plan.items():
        brackets, index = entry.read_notes()["brackets"], entry.load()
        for goal in goals:
            chosen[entry.system.name, goal] = [
                Point(index, entry, goal.k, ef, recall, goal.batch)
                for ef, recall in brackets[str(goal)][0 if goal.interpolated else -1 :]
            ]
    rivals: dict[Goal, list[Point]] = {}
    for (_, goal), bracket in chosen.items():
        for point in bracket:
            rivals.setdefault(replace(goal, batch=False), []).append(point)
    for points in rivals.values():
        count = affordable_queries(max(map(stopwatch.pilot, points)), len(stopwatch.queries))
        for point in points:
            point.query_count = count
    # The settings that are compared with each other run close together in time.
    order = [point for points in rivals.values() for point in points]
    gc.disable()
    for _ in range(runs):
        for point in order:
            point.speeds.append(stopwatch.speed(point))
    gc.enable()
    speeds: dict[str, dict[str, Notes | None]] = {}
    for (name, goal), bracket in chosen.items():
        summary = speeds.setdefault(name, {})[str(goal)] = summarise(goal, bracket)
        if summary and goal.batch:
            summary["same_results"] = all(map(stopwatch.batch_agrees, bracket))
    return speeds
