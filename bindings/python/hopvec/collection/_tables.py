"""The tables of documents.sqlite. docs/collection.md describes them.

A document's *number* is its vector's id in the index. Replacing it gives it a new one. Each write
makes a new *revision* of the collection.
"""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._convert import Ids
from ..errors import CorruptError, Error, InvalidError, NewerFormatError, StorageError
from ._fields import Value, flatten

Item = TypeVar("Item")

VERSION = 2  # The user_version. Release 1.0.0 left it at 0.
KEPT_REVISIONS = 1000  # Columns in memory that are further behind are loaded anew.
MOST_PARAMETERS = 500
SECONDS_FOR_LOCKS = 60
FIRST_TOKEN = bytes(16)
NO_NUMBERS: Ids = np.empty(0, np.uint64)

# Release 1.0.0 cannot write here, nor filter: it asks `fields` for a column named `key`.
SCHEMA = [
    """CREATE TABLE states (
        revision INTEGER PRIMARY KEY, stamp BLOB NOT NULL, token BLOB NOT NULL,
        count INTEGER NOT NULL, top INTEGER NOT NULL)""",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID",
    """CREATE TABLE documents (
        number INTEGER PRIMARY KEY, revision INTEGER NOT NULL, id TEXT NOT NULL UNIQUE,
        metadata TEXT NOT NULL, text TEXT NOT NULL)""",
    """CREATE TABLE fields (
        revision INTEGER, number INTEGER, path TEXT, is_item INTEGER, value,
        PRIMARY KEY (revision, number, path, is_item, value)) WITHOUT ROWID""",
    "CREATE INDEX fields_in_order ON fields (path, is_item, value, revision, number)",
    """CREATE TABLE ended (
        revision INTEGER, number INTEGER, PRIMARY KEY (revision, number)) WITHOUT ROWID""",
    """CREATE VIRTUAL TABLE words USING fts5 (
        text, content = documents, content_rowid = number,
        tokenize = 'unicode61 remove_diacritics 2')""",
    f"PRAGMA user_version = {VERSION}",
]


class State(NamedTuple):
    revision: int
    stamp: bytes  # Random, so that copies of a folder that went different ways differ.
    token: bytes  # Every index commit that has all of these documents' vectors names it.
    count: int  # type: ignore[assignment]
    top: int  # The greatest number ever given out.


class Row(NamedTuple):
    id: str
    metadata: str  # As JSON.
    text: str


def to_error(error: sqlite3.Error | UnicodeEncodeError, folder: Path | None) -> Error:
    place = folder or "the collection"
    if isinstance(error, UnicodeEncodeError):
        near = error.object[max(0, error.start - 20) : error.end + 20]
        return InvalidError(f"{near!a} is not valid Unicode: it has a lone surrogate")
    if isinstance(error, sqlite3.DataError):
        return InvalidError(f"{place}: {error}")
    kind = StorageError if isinstance(error, sqlite3.OperationalError) else CorruptError
    return kind(f"{place}: {error}")


def _slices(items: Sequence[Item]) -> Iterator[tuple[str, Sequence[Item]]]:
    """Parts that fit a statement, each with its placeholders."""
    for start in range(0, len(items), MOST_PARAMETERS):
        part = items[start : start + MOST_PARAMETERS]
        yield ",".join("?" * len(part)), part


class Tables:
    """One connection, for one thread at a time. The caller begins and ends transactions."""

    def __init__(self, path: Path | str, mode: str = "rwc") -> None:
        """A `path` that is a string is one of SQLite's names for a private database."""
        name = f"{path.as_uri()}?mode={mode}" if isinstance(path, Path) else path
        self.connection = sqlite3.connect(
            name, uri=True, timeout=SECONDS_FOR_LOCKS, isolation_level=None, check_same_thread=False
        )
        self.execute = self.connection.execute

    def close(self) -> None:
        self.connection.close()

    def begin(self, how: str = "BEGIN") -> None:
        self.end()  # Ctrl-C may have come just before the last one's end.
        self.execute(how)

    def end(self) -> None:
        """Discards whatever was not committed."""
        self.connection.rollback()

    def empty_log(self, seconds: float) -> None:
        """Moves the write-ahead log into the database, unless readers need it for longer."""
        try:
            self.value(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
            self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.value(f"PRAGMA busy_timeout = {SECONDS_FOR_LOCKS * 1000}")

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        """Of a query with at most one row; None without."""
        rows = self.execute(sql, parameters).fetchall()
        return rows[0][0] if rows else None

    def numbers(self, sql: str, parameters: Sequence[object] = ()) -> Ids:
        """A query's `number` column, in its order. As one string it takes a third of the time."""
        text = self.value(f"SELECT group_concat(number) FROM ({sql})", parameters)
        return np.fromstring(text, np.uint64, sep=",") if text else NO_NUMBERS

    def numbers_among(self, sql: str, parameters: Sequence[object], among: Sequence[object]) -> Ids:
        """The same, where the `{}` in `sql`, after all other parameters, is any number of them."""
        parts = [self.numbers(sql.format(m), [*parameters, *part]) for m, part in _slices(among)]
        return parts[0] if len(parts) == 1 else np.concatenate([NO_NUMBERS, *parts])

    # ---- The whole ----

    def is_current(self) -> bool:
        """False if the database is empty, or of release 1.0.0."""
        version = self.value("PRAGMA user_version")
        if version > VERSION:
            raise NewerFormatError(
                f"the collection has format {version}, and this hopvec reads up to {VERSION}"
            )
        return bool(version == VERSION)

    def create(self) -> None:
        for statement in SCHEMA:
            self.execute(statement)

    def settings(self) -> dict[str, Any]:
        return dict(self.execute("SELECT name, value FROM settings").fetchall())

    def put_settings(self, settings: dict[str, Any]) -> None:
        self.connection.executemany("REPLACE INTO settings VALUES (?, ?)", settings.items())

    def state(self) -> State:
        rows = self.execute("SELECT * FROM states ORDER BY revision DESC LIMIT 1").fetchall()
        return State(*rows[0])

    def remembers(self, state: State) -> bool:
        """Whether the present comes from `state`, and `ended` has all that happened since."""
        sql = "SELECT stamp FROM states WHERE revision = ?"
        return bool(self.value(sql, (state.revision,)) == state.stamp)

    def put_state(self, revision: int, token: bytes, count: int, top: int) -> None:
        state = revision, os.urandom(8), token, count, top
        self.execute("INSERT INTO states VALUES (?, ?, ?, ?, ?)", state)
        self.forget_before(revision - KEPT_REVISIONS)

    def forget_before(self, revision: int) -> None:
        self.execute("DELETE FROM states WHERE revision < ?", (revision,))
        self.execute("DELETE FROM ended WHERE revision <= ?", (revision,))

    # ---- Reading documents ----

    def all_numbers(self, limit: int = -1, offset: int = 0) -> Ids:
        sql = "SELECT number FROM documents ORDER BY number LIMIT ? OFFSET ?"
        return self.numbers(sql, (limit, offset))

    def ended_since(self, revision: int) -> Ids:
        """Documents that were deleted, replaced or given other metadata."""
        return self.numbers("SELECT number FROM ended WHERE revision > ?", (revision,))

    def removed_by(self, revision: int) -> Ids:
        return self.numbers(
            """SELECT number FROM ended WHERE revision = ?
               AND NOT EXISTS (SELECT 1 FROM documents WHERE number = ended.number)""",
            (revision,),
        )

    def _pairs(self, sql: str, among: Sequence[object], *more: object) -> dict[Any, Any]:
        found: dict[Any, Any] = {}
        for marks, part in _slices(among):
            found.update(self.execute(sql.format(marks), [*part, *more]).fetchall())
        return found

    def numbers_by_id(self, ids: Sequence[str]) -> dict[str, int]:
        return self._pairs("SELECT id, number FROM documents WHERE id IN ({})", ids)

    def ids_by_number(self, numbers: Sequence[int]) -> dict[int, str]:
        return self._pairs("SELECT number, id FROM documents WHERE number IN ({})", numbers)

    def whole_values(self, numbers: Sequence[int], path: str) -> dict[int, Value]:
        sql = """SELECT number, value FROM documents CROSS JOIN fields USING (revision, number)
                 WHERE documents.number IN ({}) AND path = ? AND is_item = 0"""
        return self._pairs(sql, numbers, path)

    def read(self, numbers: Sequence[int]) -> list[tuple[str, str, dict[str, Any]]]:
        """The id, text and metadata of each."""
        sql = "SELECT number, id, text, metadata FROM documents WHERE number IN ({})"
        found = {
            row[0]: row
            for marks, part in _slices(numbers)
            for row in self.execute(sql.format(marks), part).fetchall()
        }
        try:
            rows = [found[number] for number in numbers]
            metadatas = json.loads(f"[{','.join([row[3] for row in rows])}]")
        except (KeyError, ValueError) as error:
            raise CorruptError(f"a document is missing or damaged: {error}") from None
        return [(row[1], row[2], data) for row, data in zip(rows, metadatas, strict=True)]

    # ---- Writing documents ----

    def insert(self, revision: int, numbers: Sequence[int], rows: Sequence[Row]) -> None:
        """The numbers are above all others, and ascend."""
        if not rows:
            return
        self.connection.executemany(
            "INSERT INTO documents VALUES (?, ?, ?, ?, ?)",
            ((number, revision, *row) for number, row in zip(numbers, rows, strict=True)),
        )
        self.execute(
            "INSERT INTO words (rowid, text) SELECT number, text FROM documents WHERE number >= ?",
            (numbers[0],),
        )
        self._insert_fields(revision, zip(numbers, (row.metadata for row in rows), strict=True))

    def _insert_fields(self, revision: int, metadatas: Iterable[tuple[int, str]]) -> None:
        self.connection.executemany(
            "INSERT INTO fields VALUES (?, ?, ?, ?, ?)",
            (
                (revision, number, path, int(is_item), value)  # A bool is bound far more slowly.
                for number, metadata in metadatas
                for path, is_item, value in flatten(metadata)
            ),
        )

    def _end_fields(self, revision: int, numbers: Iterable[int]) -> None:
        self.connection.executemany(
            "INSERT INTO ended VALUES (?, ?)", ((revision, number) for number in numbers)
        )
        self.execute(
            """DELETE FROM fields WHERE (revision, number) IN (
                   SELECT documents.revision, number FROM ended CROSS JOIN documents USING (number)
                   WHERE ended.revision = ?)""",
            (revision,),
        )

    def delete(self, revision: int, numbers: Sequence[int]) -> None:
        if not numbers:
            return
        self._end_fields(revision, numbers)
        these = "number IN (SELECT number FROM ended WHERE revision = ?)"
        self.execute(
            f"""INSERT INTO words (words, rowid, text)
                SELECT 'delete', number, text FROM documents WHERE {these}""",
            (revision,),
        )
        self.execute(f"DELETE FROM documents WHERE {these}", (revision,))

    def set_metadata(self, revision: int, metadatas: dict[int, str]) -> None:
        self._end_fields(revision, metadatas)
        self.connection.executemany(
            "UPDATE documents SET revision = ?, metadata = ? WHERE number = ?",
            ((revision, data, number) for number, data in metadatas.items()),
        )
        self._insert_fields(revision, metadatas.items())
