"""Documents and vectors of one state, although they are in two files with commits of their own.

The documents decide what exists. A write commits the index with its new vectors, then the
documents, then the index without the vectors that they no longer need. So the index always has a
vector for each document, and at times *spare* ones, which searches skip and a writer removes.

Each state of the documents has a random token, and an index commit names the one or two that it
serves. A reader pairs the two only if the tokens agree.
"""

from __future__ import annotations

import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .._convert import Ids
from ..errors import ClosedError
from ..id_set import IdSet
from ..index import Index
from . import _folder
from ._columns import Columns, Test
from ._keywords import Keywords
from ._planner import Planner
from ._settings import DEFAULTS, Settings, stored_in
from ._tables import FIRST_TOKEN, State, Tables, to_error

Result = TypeVar("Result")


def serves(index: Index, tables: Tables, state: State) -> bool:
    """Whether the index has the vectors of all the documents."""
    tokens = index.user_data() or FIRST_TOKEN
    if state.token not in (tokens[: len(FIRST_TOKEN)], tokens[len(FIRST_TOKEN) :]):
        return False
    # Release 1.0.0 wrote no tokens, so all its folders have the first.
    return state.token != FIRST_TOKEN or bool(np.isin(tables.all_numbers(), index.ids()).all())


def spare_numbers(index: Index, tables: Tables) -> Ids:
    return np.setdiff1d(index.ids(), tables.all_numbers(), assume_unique=True)


class Snapshot:
    """A state, inside a read transaction. It is kept for the next one while the state lasts."""

    def __init__(self, tables: Tables, state: State, index: Index | None, columns: Columns) -> None:
        self.tables = tables
        self.state = state
        self.index = index
        self.planner = Planner(tables, state, columns)
        self.keywords = Keywords(tables, state.count)
        self._spare: IdSet | None = None

    @property
    def test(self) -> Test:
        """Passes the ids in the index that are not spare."""
        state, index = self.state, self.index
        if index is None or len(index) == state.count:
            return "up to", state.top  # Another thread may be about to add.
        if self._spare is None:
            logged = state.token != FIRST_TOKEN
            tables = self.tables
            self._spare = IdSet(
                tables.removed_by(state.revision) if logged else spare_numbers(index, tables)
            )
        return "all", ("up to", state.top), ("not", ("among", self._spare))

    def settings(self) -> dict[str, Any]:
        """The index's stored options, or those that it will be made with."""
        return DEFAULTS | self.tables.settings() if self.index is None else stored_in(self.index)

    def copy_to(self, folder: Path) -> None:
        copy = Tables(folder / _folder.DOCUMENTS)
        try:
            self.tables.connection.backup(copy.connection)
            copy.execute("PRAGMA journal_mode = DELETE")  # It can be read on read-only media.
        finally:
            copy.close()
        if self.index is not None:
            self.index.save(folder / _folder.VECTORS)


class Store(ABC):
    """Threads take turns to read."""

    def __init__(self, folder: Path | None, settings: Settings) -> None:
        self.folder = folder
        self.settings = settings
        self.closed = False
        self._lock = threading.RLock()
        self._tables: Tables | None = None
        self._index: Index | None = None
        self._columns = Columns()
        self._snapshot: Snapshot | None = None
        self._is_reading = False

    @abstractmethod
    def _begin(self) -> tuple[Tables, State]:
        """Begins a read transaction, and makes `_index` serve its state."""

    @abstractmethod
    def _disconnect(self) -> None:
        """Closes the connections to files."""

    def read(self, action: Callable[[Snapshot], Result]) -> Result:
        with self._lock:
            if self._is_reading and self._snapshot:  # From a user's filter.
                return action(self._snapshot)
            if self.closed:
                raise ClosedError("the collection is closed")
            try:
                self._is_reading = True
                tables, state = self._begin()
                last = self._snapshot
                if not last or (last.state, last.tables, last.index) != (
                    state,
                    tables,
                    self._index,
                ):
                    last = self._snapshot = Snapshot(tables, state, self._index, self._columns)
                return action(last)
            except (sqlite3.Error, UnicodeEncodeError) as error:
                raise to_error(error, self.folder) from error
            finally:
                self._is_reading = False
                if self._tables:
                    self._tables.end()

    def backup(self, folder: Path) -> None:
        with _folder.drafting(folder, self.folder) as draft:
            self.read(lambda snapshot: snapshot.copy_to(draft))

    def _close_index(self) -> None:
        index, self._index, self._snapshot = self._index, None, None
        if index is not None:
            index._close()  # What is uncommitted was never acknowledged, so there is no warning.

    def close(self) -> None:
        with self._lock:
            self.closed = True
            self._disconnect()
            self._close_index()
            self._columns = Columns()

    def locks(self) -> list[threading.RLock]:
        return [self._lock]

    def before_fork(self) -> None:
        if self.folder and not self._is_reading:
            self._disconnect()

    def in_child(self) -> None:  # noqa: B027
        pass
