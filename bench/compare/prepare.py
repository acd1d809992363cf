"""Builds and calibrates indexes, and caches both beside the data.

Each step has a process of its own, so that its memory is its own and a peer that cannot run on
this CPU takes nothing else down. A cached build is reused only for the same data and settings.
"""

from __future__ import annotations

import hashlib
import json
import multiprocessing
import os
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .calibrate import bracket
from .data import Dataset, data_folder, recall
from .systems import System

Notes = dict[str, Any]


@dataclass(frozen=True)
class Goal:
    k: int
    recall: float
    interpolated: bool = True  # If not, only the ef that meets the recall is timed.
    batch: bool = False  # All the queries go in one call.

    def __str__(self) -> str:
        return f"{self.recall}@{self.k}{' batch' if self.batch else ''}"


@dataclass(frozen=True)
class Entry:
    """One system's index of one data set."""

    dataset: Dataset
    system: System
    threads: int

    def path(self, suffix: str) -> Path:
        name = f"{self.dataset.name}-{self.system.name}-t{self.threads}{suffix}"
        return data_folder() / "compare" / name

    def read_notes(self) -> Notes:
        path = self.path(".json")
        return json.loads(path.read_text()) if path.exists() else {}

    def write_notes(self, notes: Notes) -> None:
        self.path(".partial").write_text(json.dumps(notes, indent=1))
        self.path(".partial").replace(self.path(".json"))

    def recipe(self) -> str:
        base = self.dataset.base()
        sample = hashlib.sha256(base[:: max(1, len(base) // 256)].tobytes()).hexdigest()[:12]
        by = "" if self.dataset.metric == "l2" else f" by {self.dataset.metric}"
        return f"{self.system} on {base.shape} {sample}{by}"

    def load(self) -> Any:
        dim = self.dataset.base().shape[1]
        return self.system.load(self.path(".index"), dim, self.dataset.metric)


def resident_bytes() -> int:
    """Resident memory that no file backs, with explicit huge pages."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return sum(1024 * int(fields.get(key, "0").split()[0]) for key in ("RssAnon", "HugetlbPages"))


def remove(path: Path) -> None:
    """An index is a file or a folder."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def build(entry: Entry) -> None:
    base, path = np.array(entry.dataset.base(), dtype=np.float32), entry.path(".index")
    entry.system.library()
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(entry.path(".json"))
    remove(path)
    wall, cpu = time.perf_counter(), time.process_time()
    index = entry.system.build(base, entry.dataset.metric, entry.threads, path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    entry.system.save(index, path)
    files = [file for file in (path, *path.rglob("*")) if file.is_file()]
    entry.write_notes(
        {
            "recipe": entry.recipe(),
            "built_by": entry.system.version(),
            "build_threads": entry.threads,
            "build_wall_seconds": wall,
            "build_cpu_seconds": cpu,
            "file_bytes": sum(file.stat().st_size for file in files),
        }
    )


def searched_by(entry: Entry) -> str:
    """What the cached recalls depend on, besides the index."""
    digest = hashlib.sha256(entry.dataset.queries().tobytes() + entry.dataset.truth(1).tobytes())
    return f"{entry.system.version()} {digest.hexdigest()[:12]}"


def calibrate(entry: Entry, goals: Sequence[Goal]) -> None:
    system, notes = entry.system, entry.read_notes()
    if notes.get("searched_by") != searched_by(entry):
        notes.update(searched_by=searched_by(entry), recalls={}, brackets={})
    queries = system.split(entry.dataset.queries())
    system.library()
    before = resident_bytes()
    index = entry.load()
    system.searcher(index, 10, 64)(queries[:100])
    notes["memory_bytes"] = resident_bytes() - before

    def settle(goal: Goal) -> list[tuple[int, float]]:
        truth = entry.dataset.truth(goal.k)
        known: dict[str, float] = notes["recalls"].setdefault(str(goal.k), {})

        def recall_at(ef: int) -> float:
            if str(ef) not in known:
                known[str(ef)] = recall(system.searcher(index, goal.k, ef)(queries), truth)
            return known[str(ef)]

        efs = bracket(recall_at, system.least_ef(goal.k), goal.recall, system.max_ef)
        return [(ef, recall_at(ef)) for ef in efs]

    for goal in goals:
        notes["brackets"][str(goal)] = settle(goal)
        entry.write_notes(notes)


def in_child(step: Callable[..., None], entry: Entry, *arguments: Any) -> None:
    print(f"{entry.dataset.name}: {entry.system.name}: {step.__name__}", file=sys.stderr)
    # Libraries size their thread pools as they load.
    os.environ["OMP_NUM_THREADS"] = str(entry.threads if step is build else 1)
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(step, entry, *arguments).result()
    finally:
        os.environ["OMP_NUM_THREADS"] = "1"


def prepare(entry: Entry, goals: Sequence[Goal], *, rebuild: bool, any_version: bool) -> Notes:
    """Does whatever the cache lacks, and returns the entry's notes."""
    notes = entry.read_notes()
    current = notes.get("recipe") == entry.recipe() and entry.path(".index").exists()
    if rebuild or not current or not (any_version or notes["built_by"] == entry.system.version()):
        in_child(build, entry)
        notes = entry.read_notes()
    if notes.get("searched_by") != searched_by(entry) or any(
        str(goal) not in notes["brackets"] for goal in goals
    ):
        in_child(calibrate, entry, goals)
    return entry.read_notes()
