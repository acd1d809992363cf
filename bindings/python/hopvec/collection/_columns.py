"""Finds the documents whose field has a wanted value: in SQLite, or in a column in memory.

A column holds no values, only each field's *place* in their order. SQLite tells at which place a
span starts and ends. So a condition becomes ranges of places, whose matches can be counted, listed
or tested without reading anything more. Fields written after the column was loaded stay with
SQLite. A column is loaded, or loaded anew, once going without has cost as much as that does.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._convert import Ids
from ..id_set import IdSet
from ._fields import Value
from ._filters import Cut, Span
from ._tables import State, Tables

Places: TypeAlias = NDArray[np.uint32]
Test: TypeAlias = tuple[Any, ...]  # A tree for _core.Predicate; its C source has the forms.
Key: TypeAlias = tuple[str, bool]  # A path, and whether it is the items there.
Wanted: TypeAlias = Span | frozenset[Value]

MOST_COLUMNS = 16
MOST_CUTS = 4096
MOST_DEBTS = 1024  # Filters may name any number of paths.
ENDED = 2**32 - 1  # The place of a field that is gone.
# Costs, in rows listed by SQLite. Loading a column takes about one for each document.
SEEK_COST = 50
RECENT_DOCUMENT_COST = 4
LISTED_SHARE = 8  # SQLite lists at most an 8th of the documents for one span.


class Matches(NamedTuple):
    """The documents that pass some filter."""

    test: Test
    most: int  # No fewer than their number, and the same whichever columns are in memory.
    candidates: Callable[[], Ids]  # Lists them, maybe with repeats and with other documents.


def listed(numbers: Ids) -> Matches:
    return Matches(("among", IdSet(numbers)), len(numbers), lambda: numbers)


def _condition(span: Span) -> tuple[str, tuple[Value, Value]]:
    start, end = ">" if span.start.after else ">=", "<=" if span.end.after else "<"
    return f"value {start} ? AND value {end} ?", (span.start.value, span.end.value)


def _select(tables: Tables, source: str, given: list[object], wanted: Wanted, limit: int) -> Ids:
    if isinstance(wanted, Span):
        condition, ends = _condition(wanted)
        sql = f"SELECT number FROM {source} AND {condition} LIMIT ?"
        return tables.numbers(sql, [*given, *ends, limit])
    if len(wanted) == 1:
        sql = f"SELECT number FROM {source} AND value = ? LIMIT ?"
        return tables.numbers(sql, [*given, *wanted, limit])
    sql = f"SELECT number FROM {source} AND value IN ({{}})"
    return tables.numbers_among(sql, given, list(wanted))


IN_ORDER = "fields INDEXED BY fields_in_order WHERE path = ? AND is_item = ?"
RECENT = "fields WHERE revision > ? AND +path = ? AND +is_item = ?"  # "+" shuns the index.


class Column:
    """The fields under one key, as they were at one revision. About 24 bytes each."""

    def __init__(self, tables: Tables, state: State, key: Key) -> None:
        self.key = key
        self.loaded = self.seen = state
        self.edits = 0
        by_place = tables.numbers(
            f"SELECT number FROM {IN_ORDER} ORDER BY value, revision, number", key
        )
        # An *entry* is an index into `numbers`, which ascend, and `places`.
        self.places: Places = np.argsort(by_place, kind="stable").astype(np.uint32)
        self.numbers: Ids = by_place[self.places]
        self.entries: Places = np.empty_like(self.places)  # By place.
        self.entries[self.places] = np.arange(len(by_place), dtype=np.uint32)
        self.ended_places: Places = np.empty(0, np.uint32)  # Sorted.
        # For the test: the first entry of each bucket of 2**shift numbers.
        first, last = map(int, self.numbers[[0, -1]]) if len(by_place) else (0, 0)
        shift = ((last - first) // (2 * len(by_place) + 1)).bit_length()
        buckets = ((self.numbers - np.uint64(first)) >> np.uint64(shift)).astype(np.intp)
        starts = np.append(0, np.cumsum(np.bincount(buckets))).astype(np.uint32)
        self._places_of_cuts: dict[Cut, int] = {}  # They hold even if the field there ends.
        self._test = "column", first, shift, starts, self.numbers, self.places

    def follow(self, tables: Tables, state: State) -> None:
        """Takes out the fields that have ended since it last looked."""
        ended = np.unique(tables.ended_since(self.seen.revision))
        starts, ends = (self.numbers.searchsorted(ended, side) for side in ("left", "right"))
        counts = ends - starts
        entries = np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())
        places = self.places[entries]
        self.ended_places = np.sort(np.append(self.ended_places, places[places != ENDED]))
        self.places[entries] = ENDED
        self.edits += len(ended)
        self.seen = state

    def recent_documents(self) -> int:
        return self.seen.top - self.loaded.top + self.edits

    def _place_of(self, tables: Tables, cut: Cut) -> int:
        known = self._places_of_cuts
        if cut not in known:
            if len(known) == MOST_CUTS:
                known.clear()
            known[cut] = self._seek(tables, cut)
        return known[cut]

    def _seek(self, tables: Tables, cut: Cut) -> int:
        """The place of the first field beyond the cut. A document's own are in the same order."""
        rows = tables.execute(
            f"""SELECT number, (
                    SELECT count(*) FROM fields AS own
                    WHERE own.revision = fields.revision AND own.number = fields.number
                    AND own.path = fields.path AND own.is_item = fields.is_item
                    AND +own.value < fields.value)
                FROM {IN_ORDER} AND value {">" if cut.after else ">="} ? AND +revision <= ?
                ORDER BY value, revision, number LIMIT 1""",
            (*self.key, cut.value, self.loaded.revision),
        ).fetchall()
        if not rows:
            return len(self.places)
        number, nth = rows[0]
        return int(self.places[self.numbers.searchsorted(np.uint64(number)) + nth])

    def matches(self, tables: Tables, wanted: Wanted) -> Matches:
        spans = (
            [wanted]
            if isinstance(wanted, Span)
            else [Span(Cut(value, False), Cut(value, True)) for value in wanted]
        )
        found = [
            (self._place_of(tables, start), self._place_of(tables, end)) for start, end in spans
        ]
        ranges = sorted((start, end) for start, end in found if start < end)
        bounds = np.array(ranges, np.uint32).reshape(-1, 2)
        count = sum(end - start for start, end in ranges)
        if len(self.ended_places):
            counts = np.diff(bounds - self.ended_places.searchsorted(bounds))[:, 0]
            # A range with none left may lie inside another, where the test would stop at it.
            bounds, count = bounds[counts > 0], int(counts.sum())

        def candidates() -> Ids:
            parts = [self.entries[start:end] for start, end in ranges]
            entries = parts[0] if len(parts) == 1 else np.concatenate([self.entries[:0], *parts])
            if len(entries) > count:
                entries = entries[self.places.take(entries) != ENDED]
            return self.numbers.take(entries)

        return Matches((*self._test, bounds), count, candidates)


class Columns:
    """The columns that were used last. They outlast the states that they serve."""

    def __init__(self) -> None:
        self._columns: OrderedDict[Key, Column] = OrderedDict()
        self._debts: dict[Key, int] = {}

    def load(self, tables: Tables, state: State, key: Key) -> Column:
        self._columns.pop(key, None)
        self._debts.pop(key, None)
        if len(self._columns) == MOST_COLUMNS:
            self._columns.popitem(last=False)
        column = self._columns[key] = Column(tables, state, key)
        return column

    def _current(self, tables: Tables, state: State, key: Key) -> Column | None:
        column = self._columns.pop(key, None)  # So that an interruption leaves none half changed.
        if column and column.seen != state:
            if not tables.remembers(column.seen):
                return None
            column.follow(tables, state)
        if column:
            self._columns[key] = column
        return column

    def _owes_a_load(self, state: State, key: Key, cost: int) -> bool:
        if len(self._debts) > MOST_DEBTS:
            self._debts.clear()
        self._debts[key] = self._debts.get(key, 0) + max(cost, 0)
        return self._debts[key] > state.count

    def matches(self, tables: Tables, state: State, key: Key, wanted: Wanted) -> list[Matches]:
        """Together, those in the result."""
        seeks_cost = 2 * SEEK_COST * (1 if isinstance(wanted, Span) else len(wanted))
        if seeks_cost > state.count:
            return [listed(_select(tables, IN_ORDER, [*key], wanted, -1))]
        column = self._current(tables, state, key)
        if column is None:
            limit = state.count // LISTED_SHARE + 1
            numbers = _select(tables, IN_ORDER, [*key], wanted, limit)
            if len(numbers) < limit and not self._owes_a_load(
                state, key, len(numbers) - seeks_cost
            ):
                return [listed(numbers)]
        elif column.loaded == state:
            return [column.matches(tables, wanted)]
        elif not self._owes_a_load(state, key, RECENT_DOCUMENT_COST * column.recent_documents()):
            recent = _select(tables, RECENT, [column.loaded.revision, *key], wanted, -1)
            return [column.matches(tables, wanted), listed(recent)]
        return [self.load(tables, state, key).matches(tables, wanted)]
