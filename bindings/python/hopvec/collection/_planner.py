"""Turns a filter into what a search takes: the list of its matches, or a test to walk with."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from .. import _core
from .._convert import Ids
from ..errors import InvalidError
from ._columns import IN_ORDER, Columns, Matches, Test, listed
from ._filters import STRINGS, All, AnyOf, Condition, HasId, Look, Not, Span, Tree, overlap
from ._tables import NO_NUMBERS, State, Tables

# If m of n documents match, a walk takes about ef * n / m hops. A list lets the library scan the
# matches instead, where that is cheaper or they lie far from the query. It is made if that costs
# less than such a walk, as this many candidates do a hop, but never of more than a quarter of all.
CANDIDATES_PER_HOP = 32
LISTED_SHARE = 4
MOST_PATHS = 256


class Selection(NamedTuple):
    test: Test
    numbers: Ids | None  # All that pass, where they are few.


class Planner:
    """For one state."""

    def __init__(self, tables: Tables, state: State, columns: Columns) -> None:
        self._tables = tables
        self._state = state
        self._columns = columns
        self._has_items = lru_cache(MOST_PATHS)(partial(_has_items, tables))

    def select(self, tree: Tree, ef: int) -> Selection:
        matches, count = self._matches(tree), self._state.count
        few = matches.most**2 <= CANDIDATES_PER_HOP * ef * count
        if few and matches.most * LISTED_SHARE <= count:
            return Selection(matches.test, passing(matches.test, matches.candidates()))
        return Selection(matches.test, None)

    def numbers(self, tree: Tree) -> Ids:
        """Of every match, in ascending order."""
        matches = self._matches(tree)
        found = np.sort(passing(matches.test, matches.candidates()))
        return found[np.append(True, found[1:] != found[:-1])] if len(found) else found

    def load(self, path: str) -> None:
        for is_item in (False, True) if self._has_items(path) else (False,):
            self._columns.load(self._tables, self._state, (path, is_item))

    def _matches(self, tree: Tree) -> Matches:
        match tree:
            case Condition():
                return self._any(self._condition(tree))
            case All(parts):
                return self._all([self._matches(part) for part in self._join_spans(parts)])
            case AnyOf(parts):
                return self._any([self._matches(part) for part in parts])
            case Not(part):
                test = "not", self._matches(part).test
                return Matches(test, self._state.count, self._tables.all_numbers)
            case HasId(ids):
                return listed(np.fromiter(self._tables.numbers_by_id(ids).values(), np.uint64))

    def _condition(self, condition: Condition) -> list[Matches]:
        path, look = condition.path, condition.look
        if look is not Look.WHOLE and not self._has_items(path):
            if look is Look.ITEMS:
                self._refuse_substrings(path)
            look = Look.WHOLE if look is Look.BOTH else look
        tables, state = self._tables, self._state
        return [
            part
            for is_item in look.value
            for part in self._columns.matches(tables, state, (path, is_item), condition.wanted)
        ]

    def _refuse_substrings(self, path: str) -> None:
        sql = f"SELECT 1 FROM {IN_ORDER} AND value >= ? AND value < ? LIMIT 1"
        if self._tables.value(sql, (path, False, STRINGS.start.value, STRINGS.end.value)):
            raise InvalidError(
                f"$contains looks in lists, but {path!r} holds strings; "
                "to match a whole string or a list's item alike, use $eq"
            )

    def _join_spans(self, parts: list[Tree]) -> list[Tree]:
        """Two broad bounds may leave a narrow span. In a list, other items could meet each."""
        spans: dict[str, Span] = {}
        rest: list[Tree] = []
        for part in parts:
            if not (isinstance(part, Condition) and isinstance(part.wanted, Span)):
                rest.append(part)
            elif part.path not in spans:
                spans[part.path] = part.wanted
            elif self._has_items(part.path):
                rest.append(part)
            else:
                spans[part.path] = overlap(spans[part.path], part.wanted)
        return rest + [Condition(path, span) for path, span in spans.items()]

    def _all(self, parts: list[Matches]) -> Matches:
        if not parts:
            return Matches(("all",), self._state.count, self._tables.all_numbers)
        parts.sort(key=lambda part: part.most)
        return parts[0]._replace(test=("all", *[part.test for part in parts]))

    def _any(self, parts: list[Matches]) -> Matches:
        parts = [part for part in parts if part.most]
        if len(parts) == 1:
            return parts[0]
        most, test = sum(part.most for part in parts), ("any", *[part.test for part in parts])
        if most >= 2 * self._state.count:
            return Matches(test, most, self._tables.all_numbers)
        return Matches(
            test, most, lambda: np.concatenate([NO_NUMBERS, *[part.candidates() for part in parts]])
        )


def _has_items(tables: Tables, path: str) -> bool:
    return bool(tables.value(f"SELECT 1 FROM {IN_ORDER} LIMIT 1", (path, True)))


def passing(test: Test, numbers: Ids) -> Ids:
    kept = np.empty_like(numbers)
    return kept[: _core.Predicate(test).keep(numbers, kept)]
