"""Makes the tables: in an empty database, or from those of release 1.0.0's LangChain store."""

from __future__ import annotations

from ..errors import CorruptError
from ._tables import FIRST_TOKEN, Row, Tables

RELEASED_TABLES = {"documents", "fields", "sqlite_sequence"}
RELEASED_COLUMNS = ["number", "id", "text", "metadata"]
ROWS_AT_A_TIME = 10_000


def is_released(tables: Tables) -> bool:
    """Of a database that is not current: False if it is empty. Any other is refused."""
    sql = "SELECT name FROM sqlite_master WHERE type = 'table'"
    names = {name for (name,) in tables.execute(sql).fetchall()}
    columns = [row[1] for row in tables.execute("PRAGMA table_info(documents)").fetchall()]
    if names and (names - RELEASED_TABLES or columns != RELEASED_COLUMNS):
        raise CorruptError("documents.sqlite holds another program's tables")
    return bool(names)


def make_current(tables: Tables) -> None:
    """In one transaction. Documents keep their numbers, so the index stays as it is."""
    tables.begin("BEGIN IMMEDIATE")
    released = is_released(tables)
    tables.execute("DROP TABLE IF EXISTS fields")
    if released:
        tables.execute("ALTER TABLE documents RENAME TO released")
    tables.create()
    count, top = _move_documents(tables) if released else (0, 0)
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
