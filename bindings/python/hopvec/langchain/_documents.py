"""Documents in SQLite, each under the number that is its vector's id in the index."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from langchain_core.documents import Document

from ._filters import compile_filter, to_field, to_json

SCHEMA = """
PRAGMA synchronous = EXTRA;
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS documents (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    text TEXT NOT NULL,
    metadata TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS fields (
    number INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
    key TEXT NOT NULL,
    value NOT NULL,
    PRIMARY KEY (number, key)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS fields_by_value ON fields (key, value);
"""


class Documents:
    """Not thread-safe. Changes last only if made inside `with documents.database:`."""

    def __init__(self, path: Path | None, read_only: bool) -> None:
        # A reader opens it for writing too, which rolling back a crashed writer's journal needs.
        mode = "rw" if read_only else "rwc"
        uri = f"{path.absolute().as_uri()}?mode={mode}" if path else "file::memory:"
        self.database = sqlite3.connect(uri, uri=True, timeout=60, check_same_thread=False)
        self.database.executescript("PRAGMA query_only = ON" if read_only else SCHEMA)

    def __len__(self) -> int:
        return int(self.database.execute("SELECT count(*) FROM documents").fetchone()[0])

    def insert(self, document: Document) -> int:
        """Returns a number that no committed document has ever had."""
        metadata = to_json(document.metadata)
        sql = "INSERT INTO documents (id, text, metadata) VALUES (?, ?, ?)"
        cursor = self.database.execute(sql, (document.id, document.page_content, metadata))
        number = cursor.lastrowid or 0
        fields = [(number, key, to_field(value)) for key, value in json.loads(metadata).items()]
        self.database.executemany("INSERT INTO fields VALUES (?, ?, ?)", fields)
        return number

    def delete(self, numbers: Iterable[int]) -> None:
        self.database.executemany("DELETE FROM documents WHERE number = ?", zip(numbers))

    def numbers_of(self, ids: Iterable[str]) -> list[int]:
        sql = "SELECT number FROM documents WHERE id = ?"
        return [number for id in ids for (number,) in self.database.execute(sql, (id,))]

    def matching(self, filter: Mapping[str, Any]) -> list[int]:
        where, parameters = compile_filter(filter)
        rows = self.database.execute(f"SELECT number FROM documents WHERE {where}", parameters)
        return [number for (number,) in rows]

    def get(self, number: int) -> Document | None:
        sql = "SELECT id, text, metadata FROM documents WHERE number = ?"
        row = self.database.execute(sql, (number,)).fetchone()
        return row and Document(row[1], id=row[0], metadata=json.loads(row[2]))
