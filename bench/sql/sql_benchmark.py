"""What the SQLite and MariaDB benchmarks share: data files, recall and interleaved timing."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

K = 10
TARGET_RECALL = 0.98
EFFORTS = (10, 12, 14, 16, 18, 20, 24, 28, 32, 36, 40, 48, 64, 96, 128, 256, 1024, 10000)

# Runs the nth query and returns the ids found.
Search = Callable[[int], Sequence[int]]


def read_matrix(path: Path, dtype: str) -> NDArray[Any]:
    """Maps an .fbin or .ibin file: two 32-bit sizes, then the rows."""
    rows, columns = (int(size) for size in np.fromfile(path, "<u4", 2))
    return np.memmap(path, dtype, "r", offset=8, shape=(rows, columns))


@dataclass
class Data:
    base: NDArray[np.float32]
    queries: NDArray[np.float32]
    truth: NDArray[np.int32]

    @staticmethod
    def read(prefix: str) -> Data:
        """Reads the files that `hopvec-bench --export` writes."""
        return Data(
            read_matrix(Path(f"{prefix}-base.fbin"), "<f4"),
            read_matrix(Path(f"{prefix}-query.fbin"), "<f4"),
            read_matrix(Path(f"{prefix}-truth.ibin"), "<i4"),
        )

    def insertions(self, table: str) -> Iterator[str]:
        """MariaDB statements that put the base into a table of ids and vectors."""
        for start in range(0, len(self.base), 1000):
            batch = enumerate(self.base[start : start + 1000], start)
            values = ",".join(f"({n},x'{vector.tobytes().hex()}')" for n, vector in batch)
            yield f"INSERT INTO {table} VALUES {values}"

    def recall(self, search: Search, count: int) -> float:
        hits = sum(len(set(search(n)) & set(self.truth[n, :K].tolist())) for n in range(count))
        return hits / (count * K)

    def tune(
        self,
        search_at: Callable[[int], Search],
        count: int,
        efforts: Sequence[int] = EFFORTS,
        target: float = TARGET_RECALL,
    ) -> tuple[int, float]:
        """The least ef that reaches the target, or if none does the fastest, and its recall."""
        recalls = {}
        for ef in efforts:
            recalls[ef] = self.recall(search_at(ef), count)
            if recalls[ef] >= target:
                return ef, recalls[ef]
        print(f"No ef reached recall {target}: {recalls}")
        return efforts[0], recalls[efforts[0]]


def race(runners: Mapping[str, tuple[Search, int]], rounds: int) -> dict[str, list[float]]:
    """Times each search over its number of queries, in turns. Returns queries a second."""
    rates: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, (search, count) in runners.items():
            start = time.perf_counter()
            for n in range(count):
                search(n)
            rates[name].append(count / (time.perf_counter() - start))
    return rates


def describe(rates: Sequence[float]) -> str:
    return f"{statistics.median(rates):,.1f} q/s ({min(rates):,.1f} to {max(rates):,.1f})"
