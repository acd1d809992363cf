"""A read-only store. It follows its writer, and follows the path to whatever folder comes there."""

from __future__ import annotations

import os
import sqlite3
from pathlib import Path

from ..errors import CorruptError, MissingFileError, StorageError
from . import _folder, _forks
from ._folder import DOCUMENTS, VECTORS
from ._settings import Settings
from ._store import Store, serves
from ._tables import FIRST_TOKEN, State, Tables
from ._upgrade import make_current


class Reader(Store):
    def __init__(self, folder: Path, settings: Settings) -> None:
        super().__init__(folder, settings)
        self._documents = str(folder / DOCUMENTS)
        self._resolved = folder
        self._identity: _folder.Identity = None
        self._paired: State | None = None  # The last state that the index was found to serve.
        # A database that is not in today's format is watched, and read from an upgraded copy.
        self._original: Tables | None = None
        self._copied_version = 0
        _forks.join(self)

    def _connect(self) -> Tables:
        self._disconnect()
        path = Path(self._documents)
        identity, resolved = _folder.identity(self._documents), path.parent.resolve()
        if identity is None:
            if (resolved / VECTORS).exists():
                raise CorruptError(f"{path} is missing")
            raise MissingFileError(f"{path.parent} holds no collection")
        # Only a connection that may write can roll back the journal of a writer that crashed.
        crashed = (resolved / f"{DOCUMENTS}-journal").exists()
        tables = Tables(resolved / DOCUMENTS, "rw" if crashed else "ro")
        try:
            is_current = tables.is_current()
        except sqlite3.OperationalError as error:
            if os.access(resolved, os.W_OK) or (resolved / f"{DOCUMENTS}-shm").exists():
                raise
            raise StorageError(
                f"{path}: {error}. To be read from a folder that cannot be written, it needs its "
                "-wal and -shm files; copy those too, or make the copy with backup()"
            ) from error
        if not is_current:
            self._original, tables = tables, Tables("")
            self._copied_version = self._original.value("PRAGMA data_version")
            self._original.connection.backup(tables.connection)
            if not tables.is_current():
                make_current(tables)
        # After a fork it is the same collection as a rule, and the index keeps its cache.
        same = (identity, resolved) == (self._identity, self._resolved)
        if not (same and self._paired and tables.remembers(self._paired)):
            self._close_index()
        self._tables, self._identity, self._resolved = tables, identity, resolved
        return tables

    def _disconnect(self) -> None:
        connections, self._tables, self._original = (self._tables, self._original), None, None
        for tables in filter(None, connections):
            tables.close()

    def _is_outdated(self) -> bool:
        if _folder.identity(self._documents) != self._identity:
            return True
        original = self._original
        return (
            original is not None and original.value("PRAGMA data_version") != self._copied_version
        )

    def _pair(self, tables: Tables, state: State) -> bool:
        index, paired = self._index, self._paired
        if (
            index is not None
            and paired
            and paired.token == state.token
            and len(index) == state.count
        ):
            return True
        if index is None and state.token == FIRST_TOKEN and not state.count:
            return True  # The first add may yet fail, and take its index away.
        self._paired = None
        try:
            if index is None:
                index = self._index = self.settings.open(self._resolved / VECTORS, read_only=True)
            elif index.refresh():
                self._snapshot = None
            elif paired == state:
                self._paired = state
                return True
        except BaseException as error:
            self._close_index()
            if not isinstance(error, MissingFileError):
                raise
            return False
        # The index was opened by its name, which may have gone to another collection's meanwhile.
        if serves(index, tables, state) and _folder.identity(self._documents) == self._identity:
            self._paired = state
        return self._paired is not None

    def _begin(self) -> tuple[Tables, State]:
        """The documents first, since vectors are committed before them. If the writer has gone on
        so far meanwhile that some are gone, there are newer documents to try."""
        unserved = None
        while True:
            tables = self._connect() if not self._tables or self._is_outdated() else self._tables
            tables.begin()
            state = tables.state()
            if self._pair(tables, state):
                return tables, state
            if state == unserved and not self._is_outdated():
                problem = "is missing" if self._index is None else f"does not go with {DOCUMENTS}"
                raise CorruptError(f"{self._resolved / VECTORS} {problem}")
            unserved = state
