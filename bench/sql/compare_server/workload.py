"""The vectors, their exact neighbours, and the SQL that both servers get."""

from __future__ import annotations

import re
import shlex
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sql_benchmark import Data, K

from compare.data import MAX_QUERIES, OWN_METRICS, Vectors, data_folder, map_matrix

# MariaDB's names for hopvec-bench's metrics. It has no inner product.
DISTANCES = {"l2": "euclidean", "cosine": "cosine"}
M = 16
TRUTH_BLOCK_ROWS = 10_000


def export(name: str, folder: Path) -> None:
    """Builds hopvec-bench, and has it write one of its sets."""
    options = shlex.join(["--dataset", name, "--export", str(folder.resolve())])
    command = ["make", "-s", "-C", str(Path(__file__).parents[3]), "bench", f"ARGS={options}"]
    if subprocess.run(command, stdout=sys.stderr).returncode != 0:
        raise RuntimeError(f"hopvec-bench could not export {name}")


def exact_neighbours(base: Vectors, queries: Vectors, distance: str) -> NDArray[np.int32]:
    """The K nearest rows to each query, by a scan in double precision."""
    wide = queries.astype(np.float64)
    ids, scores = [], []
    for start in range(0, len(base), TRUTH_BLOCK_ROWS):
        block = base[start : start + TRUTH_BLOCK_ROWS].astype(np.float64)
        squares, dots = (block * block).sum(axis=1), wide @ block.T
        # A query's own length changes neither order.
        if distance == "cosine":
            score = -dots / np.sqrt(np.where(squares > 0, squares, 1))
        else:
            score = squares - 2 * dots
        nearest = np.argpartition(score, min(K, len(block)) - 1, axis=1)[:, :K]
        ids.append(nearest + start)
        scores.append(np.take_along_axis(score, nearest, axis=1))
    order = np.argsort(np.hstack(scores), axis=1)[:, :K]
    return np.take_along_axis(np.hstack(ids), order, axis=1).astype(np.int32)


class Workload:
    def __init__(self, prefix: str, rows: int | None, distance: str | None, measured: bool) -> None:
        """A prefix without a folder is in the data folder. Generated sets are made if missing."""
        stem = Path(prefix) if "/" in prefix else data_folder() / prefix
        files = [Path(f"{stem}-{part}") for part in ("base.fbin", "query.fbin", "truth.ibin")]
        if re.fullmatch(r"ref\d+", stem.name) and not all(file.exists() for file in files):
            export(stem.name, stem.parent)
        whole = map_matrix(files[0], "<f4")
        base, queries = whole[:rows], map_matrix(files[1], "<f4")[:MAX_QUERIES]
        if not K <= (rows or len(whole)) <= len(whole):
            raise ValueError(f"{files[0]}: the rows must number from {K} to its {len(whole):,}")
        if len(queries) == 0 or queries.shape[1] != base.shape[1]:
            raise ValueError(f"{files[1]}: has no queries of {base.shape[1]} dimensions")

        metric = OWN_METRICS.get(stem.name)
        self.distance = distance or DISTANCES.get(metric or "l2", "cosine")
        is_own = self.distance == DISTANCES.get(metric or "")
        if is_own and len(base) == len(whole) and files[2].exists():
            truth = map_matrix(files[2], "<i4")
        else:
            truth = exact_neighbours(base, queries, self.distance)

        self.name = stem.name
        self.data = Data(base, queries, truth)
        self.queries = [query.tobytes() for query in queries]
        self.columns = f"id INT PRIMARY KEY, v VECTOR({base.shape[1]}) NOT NULL"
        self.index = f"VECTOR INDEX (v) M={M} DISTANCE={self.distance}"
        function = f"VEC_DISTANCE_{self.distance.upper()}(v, ?)"
        columns, order = (f"id, {function} AS d", "d") if measured else ("id", function)
        self.select = f"SELECT {columns} FROM t ORDER BY {order} LIMIT {K}"
        # Tells whether a kept table is of this workload.
        self.signature = f"{self.columns}, {self.index}, {len(base)}, {zlib.crc32(base.data):08x}"
