"""The order of a search's hits.

An approximate search for more finds others, so pages cut from searches of different sizes would
repeat some hits and skip some. Instead the order is made in rounds, whose sizes depend on neither
`k` nor `offset`. Each round searches among the documents that the earlier ones have left.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .. import _core
from .._convert import Floats, Ids
from ..id_set import IdSet
from ..index import Index
from ._columns import Test
from ._fields import Value
from ._filters import All, Condition, Look, Not, Tree
from ._planner import Selection, passing
from ._store import Snapshot
from ._tables import NO_NUMBERS

Ranked: TypeAlias = list[tuple[float, int]]  # Distances and numbers.

DEFAULT_EF = 64
MAX_EF = 1_000_000
LEAST_ROUND = 10
GROWTH = 3  # A later round looks for this many times the hits so far.
# Reciprocal rank fusion (Cormack, Clarke and Büttcher, SIGIR 2009): each list gives its nth
# 1 / (2 + n). With the usual 60, an exact match of a rare code would fall behind every document
# that is middling in both lists.
FUSION_OFFSET = 2


@dataclass(slots=True)
class Search:
    snapshot: Snapshot
    query: Floats
    where: Tree | None
    accepts: Callable[[int], object] | None  # The user's own test.
    phrases: list[str] | None
    group_by: str | None
    ef: int
    exact: bool

    def first(self, wanted: int) -> Ranked:
        """At least `wanted` hits, or all."""
        snapshot = self.snapshot
        index, ef = snapshot.index, self.ef or DEFAULT_EF
        selection = self._select(set(), ef)
        if index is None:
            return []
        by_words = snapshot.keywords.ranked(self.phrases) if self.phrases else NO_NUMBERS
        hits: Ranked = []
        groups: set[Value] = set()
        while True:
            size = max(ef // 2, LEAST_ROUND, GROWTH * len(hits))
            tests = [snapshot.test, selection.test]
            if hits:
                tests.append(("not", ("among", IdSet([number for _, number in hits]))))
            test = "all", *tests
            effort = min(max(ef, 2 * size), MAX_EF) if hits else ef
            # A list holds only present documents that match, so at first it needs no test.
            needed = test if hits or selection.numbers is None else None
            found = self._nearest(index, size, effort, selection.numbers, needed)
            is_last = len(found) < size
            if len(by_words):
                by_words = passing(test, by_words)
                found = self._fuse(index, found, self._first_accepted(by_words, size))
            hits += found if self.group_by is None else self._best_of_groups(found, groups)
            if is_last or len(hits) >= wanted:
                return hits
            if groups:
                selection = self._select(groups, ef)

    def _select(self, groups: set[Value], ef: int) -> Selection:
        parts = [] if self.where is None else [self.where]
        if groups:
            parts.append(Not(Condition(str(self.group_by), frozenset(groups), Look.WHOLE)))
        if not parts:
            return Selection(("all",), None)
        return self.snapshot.planner.select(parts[0] if len(parts) == 1 else All(parts), ef)

    def _nearest(
        self, index: Index, count: int, ef: int, allow: Ids | None, test: Test | None
    ) -> Ranked:
        native, accepts = test and _core.Predicate(test), self.accepts
        filter: Callable[[int], object] | None = native or accepts
        if native and accepts:
            filter = lambda number: native(number) and accepts(number)  # noqa: E731
        return _search(index, self.query, count, ef, self.exact, allow, filter)

    def _first_accepted(self, numbers: Ids, count: int) -> list[int]:
        if self.accepts is None:
            return list(numbers[:count].tolist())
        accepted = filter(self.accepts, map(int, numbers))
        return [number for _, number in zip(range(count), accepted, strict=False)]

    def _fuse(self, index: Index, by_vector: Ranked, by_words: list[int]) -> Ranked:
        scores: dict[int, float] = {}
        for numbers in (by_words, [number for _, number in by_vector]):
            for nth, number in enumerate(numbers, 1):
                scores[number] = scores.get(number, 0) + 1 / (FUSION_OFFSET + nth)
        distances = {number: distance for distance, number in by_vector}
        others = np.array([number for number in by_words if number not in distances], np.uint64)
        for distance, number in _search(index, self.query, len(others), 0, True, others, None):
            distances[number] = distance
        # The sort is stable, so the words win a tie.
        return [(distances[number], number) for number in sorted(scores, key=lambda n: -scores[n])]

    def _best_of_groups(self, found: Ranked, groups: set[Value]) -> Ranked:
        """A document without the key is a group of its own."""
        numbers = [number for _, number in found]
        values = self.snapshot.tables.whole_values(numbers, str(self.group_by))
        best = []
        for hit in found:
            value = values.get(hit[1])
            if value not in groups:
                best.append(hit)
            if value is not None:
                groups.add(value)
        return best


def _search(
    index: Index,
    query: Floats,
    count: int,
    ef: int,
    exact: bool,
    allow: Ids | None,
    filter: Callable[[int], object] | None,
) -> Ranked:
    numbers, distances = np.empty((1, count), np.uint64), np.empty((1, count), np.float32)
    found = np.zeros(1, np.uintp)
    index._search_into((ef, exact, allow, filter, None), query, numbers, distances, found, 1, None)
    return sorted(zip(distances[0, : found[0]].tolist(), numbers[0].tolist(), strict=False))
