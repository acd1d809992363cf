"""Makes the tables: in an empty database, or from those of release 1.0.0's LangChain store."""

from __future__ import annotations

from ..errors import CorruptError
from ._tables import FIRST_TOKEN, Row, Tables

ROWS_AT_A_TIME = 10_000


def make_current(tables: Tables) -> None:
    """In one transaction. Documents keep their numbers, so the index stays as it is."""
    tables.begin("BEGIN IMMEDIATE")
    names = {
        name for (name,) in tables.execute("SELECT name FROM sqlite_master WHERE type='table'")
    }
    if names - {"documents", "fields", "sqlite_sequence"}:
        raise CorruptError("documents.sqlite holds another program's tables")
    tables.execute("DROP TABLE IF EXISTS fields")
    if "documents" in names:
        tables.execute("ALTER TABLE documents RENAME TO released")
    tables.create()
    count, top = _move_documents(tables) if "documents" in names else (0, 0)
    tables.put_state(0, FIRST_TOKEN, count, top)
    tables.connection.commit()


def _move_documents(tables: Tables) -> tuple[int, int]:
    count = top = 0
    sql = "SELECT number, id, metadata, text FROM released WHERE number > ? ORDER BY number LIMIT ?"
    while rows := tables.execute(sql, (top, ROWS_AT_A_TIME)).fetchall():
        tables.insert(0, [row[0] for row in rows], [Row(*row[1:]) for row in rows])
        count, top = count + len(rows), rows[-1][0]
    tables.execute("DROP TABLE released")
    return count, top
