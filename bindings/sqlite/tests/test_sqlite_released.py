"""A database that release 1.0.0 wrote. `python test_sqlite_released.py NEW` writes its like."""

import shutil
import sys
from pathlib import Path

import pytest
from sqlite_support import blob, column, connect, floats, one, rows, stats

FIXTURE = Path(__file__).parents[3] / "tests/store/fixtures/format1.sqlite"
TABLES = {
    "plain": "dim=4, sketches=off",
    "sketched": "dim=4, metric=cosine, vector_type=f16, ef_construction=12, seed=5",
}


def point(number):
    """Exact in half precision, and different in direction for each number below 97."""
    return blob([number % 97 + 1, number * 7 % 11 - 5, number * number % 13 / 4, 8])


def history():
    """Each change as (rowid, vector), with None to delete: new rows, copies, updates, deletes."""
    yield from ((rowid, point(rowid + 3)) for rowid in range(-3, 27))
    yield from [(2**63 - 1, point(50)), (100, point(5)), (7, point(60)), (8, None), (9, None)]


def write(path):
    db = connect(path)
    db.execute("PRAGMA page_size = 2048")
    for table, settings in TABLES.items():
        db.execute(f"CREATE VIRTUAL TABLE {table} USING hopvec({settings})")
        for rowid, vector in history():
            db.execute(f"DELETE FROM {table} WHERE rowid = ?", (rowid,))
            if vector:
                db.execute(f"INSERT INTO {table}(rowid, vector) VALUES (?, ?)", (rowid, vector))
    db.close()


@pytest.mark.parametrize("table", TABLES)
def test_it_opens_whole_and_takes_changes(path, table):
    shutil.copyfile(FIXTURE, path)
    contents = {rowid: vector for rowid, vector in dict(history()).items() if vector}
    db = connect(path)
    assert dict(rows(db, f"SELECT rowid, vector FROM {table}")) == contents
    assert stats(db, table)["metric"] == ("l2" if table == "plain" else "cosine")
    for rowid, vector in contents.items():
        sql = f"SELECT rowid FROM {table} WHERE vector MATCH ? AND k = 2"
        assert rowid in column(db, sql, vector), floats(vector)

    db.execute(f"UPDATE {table} SET vector = ? WHERE rowid = 1", (point(70),))
    db.execute(f"INSERT INTO {table}(rowid, vector) VALUES (8, ?)", (point(71),))
    db.execute(f"DELETE FROM {table} WHERE rowid = 2")
    contents |= {1: point(70), 8: point(71)}
    del contents[2]
    db.close()
    db = connect(path)
    assert dict(rows(db, f"SELECT rowid, vector FROM {table}")) == contents
    assert one(db, "SELECT hopvec_check(?)", table) == "ok"
    db.close()


if __name__ == "__main__":
    write(sys.argv[1])
