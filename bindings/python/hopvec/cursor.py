"""The iterator that Index.scan() returns. It reads nothing ahead, so it sees every removal."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterator

import numpy as np

from . import _core
from ._convert import Filter, Floats, Ids, integer

STEP = 1024  # Results fetched between chances for Ctrl-C.


class Cursor(Iterator[tuple[int, float]]):
    """Yields (id, distance), nearest first, each id at most once. For one thread at a time."""

    def __init__(self, handle: _core.CursorHandle, filter: Filter | None) -> None:
        self._handle = handle
        self._filter = filter

    def __next__(self) -> tuple[int, float]:
        id, distance = array("Q", [0]), array("f", [0])
        if not self._handle.next_into(self._filter, id, distance):
            raise StopIteration
        return id[0], distance[0]

    def take(self, count: int) -> tuple[Ids, Floats]:
        """Returns the ids and distances of the next `count` results; fewer only at the end."""
        left = integer("count", count, 0, sys.maxsize)
        all_ids, all_distances = [], []
        while True:
            size = min(left, STEP)
            ids, distances = np.empty(size, np.uint64), np.empty(size, np.float32)
            found = self._handle.next_into(self._filter, ids, distances)
            all_ids.append(ids[:found])
            all_distances.append(distances[:found])
            left -= found
            if found < size or left == 0:
                return np.concatenate(all_ids), np.concatenate(all_distances)

    def close(self) -> None:
        """Frees the cursor now, as dropping it or closing its index would."""
        self._handle.close()

    def __enter__(self) -> Cursor:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
