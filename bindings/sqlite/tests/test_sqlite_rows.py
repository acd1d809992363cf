"""Declaring tables, writing rows, and the SQL functions."""

import json
import math
import random
import re
import subprocess
from pathlib import Path

import apsw
import pytest
from sqlite_support import (
    EXTENSION,
    assert_holds,
    blob,
    column,
    connect,
    fill,
    floats,
    one,
    rows,
    stats,
    vector,
)


def test_exports_only_its_entry_point():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", EXTENSION], text=True)
    assert [line.split()[-1] for line in listing.splitlines()] == ["sqlite3_hopvec_init"]


def test_the_manuals_examples():
    manual = (Path(__file__).resolve().parents[3] / "docs" / "sqlite.md").read_text()
    db = connect()
    assert [rows(db, sql) for sql in re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)] == [
        [("dogs", pytest.approx(0.08, abs=0.01)), ("tax", 1)],
        [("cats", 0), ("dogs", 1), ("tax", 0)],
        [("tax",), ("cats",), ("dogs",)],
    ]


@pytest.mark.parametrize("vector_type", ["f32", "f16", "i8"])
@pytest.mark.parametrize("sketches", ["on", "off"])
@pytest.mark.parametrize("metric", ["l2", "cosine", "ip"])
def test_settings_last(db, path, metric, vector_type, sketches):
    settings = f"dim=64, metric={metric}, vector_type='{vector_type}', sketches={sketches}"
    db.execute(f"CREATE VIRTUAL TABLE t USING hopvec({settings}, cache_bytes='2M', seed=5)")
    fill(db, range(40), "t", 64)
    again = connect(path)
    expected = {"metric": metric, "vector_type": vector_type, "sketches": sketches == "on"}
    expected |= {"dim": 64, "count": 40, "cache_bytes": 2 << 20, "seed": 5, "file_overwritten": 0}
    assert stats(again, "t").items() >= expected.items()
    query = vector(7, 64)
    [(rowid, distance, stored)] = rows(
        again, "SELECT rowid, distance, vector FROM t WHERE vector MATCH ? LIMIT 1", query
    )
    assert rowid == 7
    assert floats(stored) == pytest.approx(floats(query), abs=0.02)
    square = sum(value * value for value in floats(query))
    assert distance == pytest.approx(-square if metric == "ip" else 0, abs=0.2)


def test_short_sketches_last(db, path):
    db.execute("CREATE VIRTUAL TABLE t USING hopvec(dim=200, sketch_bits=96)")
    fill(db, range(40), "t", 200)
    again = connect(path)
    fill(again, range(40, 50), "t", 200)
    for connection in db, again:
        assert stats(connection, "t").items() >= {"sketch_bits": 96, "count": 50}.items()
        nearest = "SELECT rowid FROM t WHERE vector MATCH ? LIMIT 1"
        assert rows(connection, nearest, vector(45, 200)) == [(45,)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "dim is required"),
        ("dim=16384", "from 1 to 16383, not '16384'"),
        ("dim=2, metric=manhattan", "l2, cosine or ip, not 'manhattan'"),
        ("dim=2, sketch_bits=288", "multiple of 32 from 64 to 256"),
        ("dim=2, sketch_bits=64, sketches=off", "sketches are off"),
        ("dim=2, m=16", "unknown setting 'm'"),
        ("embedding float[2]", "such as dim=768"),
        ("dim=2, cache_bytes=5", "cache"),
    ],
)
def test_bad_settings_create_nothing(settings, message):
    db = connect()
    with pytest.raises(apsw.SQLError, match=message):
        db.execute(f"CREATE VIRTUAL TABLE t USING hopvec({settings})")
    assert rows(db, "SELECT * FROM sqlite_master") == []


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16be"])
def test_json_and_blobs_agree(encoding):
    db = connect()
    db.execute(f"PRAGMA encoding = '{encoding}'; CREATE VIRTUAL TABLE v USING hopvec(dim=8)")
    text = json.dumps(floats(vector(1)))
    for value in (vector(1), text, text.encode()):
        db.execute("INSERT INTO v VALUES (?)", (value,))
    assert_holds(db, dict.fromkeys([1, 2, 3], vector(1)))
    assert column(db, "SELECT distance FROM v WHERE vector MATCH ?", text) == [0, 0, 0]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (None, "is NULL"),
        (5, "JSON array"),
        (b"", "JSON array"),
        ("[1, 2]", "8 dimensions, but the vector has 2"),
        (vector(1, 16), "64 bytes .float64"),
        (blob([1] * 7 + [math.nan]), "component 7 is NaN"),
        (blob([math.inf] * 8), "component 0"),
        (b"\xcb\x1e" + b"50.5" * 7 + b"\x131", "is JSONB"),
    ],
)
def test_bad_vectors_change_nothing(db, value, message):
    contents = fill(db, [1])
    db.execute("BEGIN")
    for sql in (
        "INSERT INTO v VALUES (?)",
        "INSERT OR IGNORE INTO v VALUES (?)",
        "REPLACE INTO v(rowid, vector) VALUES (1, ?)",
        "UPDATE v SET vector = ? WHERE rowid = 1",
        "UPDATE v SET vector = ?, rowid = 2 WHERE rowid = 1",
        "SELECT * FROM v WHERE vector MATCH ?",
    ):
        with pytest.raises(apsw.SQLError, match=message):
            rows(db, sql, value)
    db.execute("COMMIT")
    assert_holds(db, contents)


@pytest.mark.skipif(apsw.SQLITE_VERSION_NUMBER < 3045000, reason="no jsonb() yet")
def test_jsonb_is_never_read_as_floats():
    source = random.Random(1)
    members = [0, 10, -7, 0.5, 0.125, 1e-9, -1.5e20, "0.5", None, True, [1, 2]]
    db = connect()
    for count in [*range(1, 12)] * 20 + [*range(60, 70), *range(15000, 15010)]:
        text = json.dumps(source.choices(members[: source.choice([7, 11])], k=count))
        value = one(db, "SELECT jsonb(?)", text)
        table = f"of_{len(value)}_bytes"
        dim = min(max(len(value) // 4, 1), 16383)
        db.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS {table} USING hopvec(dim={dim})")
        with pytest.raises(apsw.SQLError, match="is JSONB: pass it through json"):
            rows(db, f"INSERT INTO {table} VALUES (?)", value)


@pytest.mark.parametrize("header", [b"\x3b", b"\x7b", b"\xbb", b"\xcb\x0e"])
def test_floats_that_begin_as_jsonb_does_are_floats(header):
    dim = header[0] // 64 + 1
    values = [header + vector(seed, dim)[len(header) :] for seed in range(300)]
    db = connect()
    db.execute(f"CREATE VIRTUAL TABLE v USING hopvec(dim={dim}); BEGIN")
    db.executemany("INSERT INTO v VALUES (?)", [(value,) for value in values])
    assert column(db, "SELECT vector FROM v") == values


def test_rowids_are_chosen_like_an_ordinary_tables(db):
    def insert():
        db.execute("INSERT INTO v VALUES (?)", (vector(0),))
        return db.last_insert_rowid()

    assert [insert(), insert()] == [1, 2]
    fill(db, [-(2**63), -1, 0, 2**53 + 1])
    assert insert() == 2**53 + 2
    fill(db, [2**63 - 1])
    chosen = insert()
    expected = [-(2**63), -1, 0, 1, 2, 2**53 + 1, 2**53 + 2, 2**63 - 1, chosen]
    assert column(db, "SELECT rowid FROM v ORDER BY rowid") == sorted(expected)
    found = column(db, "SELECT rowid FROM v WHERE vector MATCH ?", vector(0))
    assert sorted(found) == sorted(expected)


def test_returning_knows_only_a_rowid_that_was_given(db):
    assert one(db, "INSERT INTO v(rowid, vector) VALUES (5, ?) RETURNING rowid", vector(0)) == 5
    assert one(db, "INSERT INTO v VALUES (?) RETURNING rowid", vector(0)) == -1
    assert db.last_insert_rowid() == 6


def test_a_commit_keeps_last_insert_rowid(db):
    db.execute("CREATE TABLE t(x); BEGIN")
    fill(db, [5])
    db.execute("INSERT INTO t(rowid) VALUES (77); COMMIT")
    assert db.last_insert_rowid() == 77


def test_updates_by_search_and_by_join(db):
    contents = fill(db, range(20))
    db.execute("UPDATE v SET rowid = 100 WHERE vector MATCH ? AND k = 1", (vector(3),))
    db.execute("DELETE FROM v WHERE vector MATCH ? AND k = 1", (vector(4),))
    db.execute("UPDATE v SET vector = t.x FROM (SELECT ? AS x) t WHERE v.rowid = 5", (vector(99),))
    contents[100] = contents.pop(3)
    del contents[4]
    assert_holds(db, contents | {5: vector(99)})


def test_bad_writes(db):
    contents = fill(db, [1])
    with pytest.raises(apsw.SQLError, match="only rowid and vector"):
        db.execute("UPDATE v SET distance = 1")
    joined = "FROM (SELECT ? AS x) WHERE vector MATCH x"
    rows(db, f"UPDATE v SET vector = x {joined}", vector(1))
    for name in ("distance", "k", "ef", "exact"):
        with pytest.raises(apsw.SQLError, match="only rowid and vector"):
            rows(db, f"UPDATE v SET {name} = 1 {joined} AND k = 1", vector(1))
    for rowid in ("x", 1.5, None):
        with pytest.raises(apsw.MismatchError):
            db.execute("UPDATE v SET rowid = ?", (rowid,))
    assert_holds(db, contents)


def test_odd_names_stay_names(db, tmp_path):
    name = "a.b\"'; %s --"
    quoted = '"' + name.replace('"', '""') + '"'
    db.execute("ATTACH ? AS other", (str(tmp_path / "other.db"),))
    db.execute(f"CREATE VIRTUAL TABLE {quoted} USING hopvec(dim=8)")
    db.execute("CREATE VIRTUAL TABLE other.v USING hopvec(dim=8)")
    fill(db, range(3), quoted)
    fill(db, range(5), "other.v")
    assert [stats(db, table)["count"] for table in (name, "other.v", "v")] == [3, 5, 0]


@pytest.mark.parametrize("name", ["plain", "absent", "v_records", None])
def test_functions_refuse_other_tables(db, name):
    db.execute("CREATE TABLE plain(vector)")
    with pytest.raises(apsw.SQLError, match=r"is not a.* hopvec table"):
        one(db, "SELECT hopvec_compact(?)", name)
    assert rows(db, "SELECT * FROM plain") == []


def test_results_are_the_same_at_every_budget(db, path):
    db.execute("CREATE VIRTUAL TABLE t USING hopvec(dim=512, cache_bytes='1M')")
    contents = fill(db, range(600), "t", 512)
    sql = "SELECT rowid, distance FROM t WHERE vector MATCH ? LIMIT 10"
    small = rows(db, sql, vector(-1, 512))
    assert stats(db, "t")["evictions"] > 0
    assert stats(db, "t")["cache_used_bytes"] <= 1 << 20
    assert one(db, "SELECT hopvec_cache_bytes('t', '32M')") == 32 << 20
    assert one(db, "SELECT hopvec_warm('t')") == "ok"
    misses = stats(db, "t")["misses"]
    assert rows(db, sql, vector(-1, 512)) == small
    assert stats(db, "t")["misses"] == misses
    assert one(connect(path), "SELECT hopvec_cache_bytes('t')") == 1 << 20
    assert_holds(db, contents, "t")


def test_compact_leaves_no_removed_vector(db, path):
    contents = fill(db, range(300))
    db.execute("DELETE FROM v WHERE rowid >= 30")
    db.execute("BEGIN; SELECT hopvec_compact('v'); ROLLBACK").fetchall()
    assert one(db, "SELECT hopvec_compact('v')") == "ok"
    assert_holds(connect(path), {rowid: contents[rowid] for rowid in range(30)})
    assert stats(db)["removed_records"] == 0
    assert one(db, "SELECT count(*) FROM v_records") < 60


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE v_records SET data = zeroblob(length(data)) WHERE key % 20 = 1",
        "UPDATE v_records SET data = 'x' WHERE key > 0",
        "UPDATE v_records SET data = NULL WHERE key = 0",
        "DELETE FROM v_records WHERE key > 0",
        "DELETE FROM v_records",
        "DELETE FROM v_stamp",
        "DELETE FROM v_rowids WHERE id = 3",
        "INSERT INTO v_rowids VALUES (1000)",
    ],
)
def test_damage_is_reported_and_the_table_can_be_dropped(db, path, damage):
    fill(db, range(50))
    db.execute(damage)
    again = connect(path)
    with pytest.raises(apsw.CorruptError):
        one(again, "SELECT hopvec_check('v')")
    again.execute("DROP TABLE v")
    assert rows(again, "SELECT * FROM sqlite_master") == []


@pytest.mark.parametrize("cure", ["DELETE FROM v", "UPDATE v SET vector = '[1,2,3,4,5,6,7,8]'"])
def test_a_damaged_record_names_its_row_and_stops_no_write(db, path, cure):
    contents = fill(db, range(100, 150))
    db.execute("UPDATE v_records SET data = zeroblob(length(data)) WHERE key = 2")
    again = connect(path)
    contents |= fill(again, range(150, 160))
    with pytest.raises(apsw.CorruptError, match=r"id 100\b"):
        one(again, "SELECT hopvec_check('v')")
    again.execute(f"{cure} WHERE rowid = 100")
    del contents[100]
    assert_holds(again, contents | ({100: blob(range(1, 9))} if "UPDATE" in cure else {}))


def test_defensive_mode_guards_the_shadow_tables(db, path):
    db = connect(path)
    db.config(apsw.SQLITE_DBCONFIG_DEFENSIVE, 1)
    db.execute("PRAGMA trusted_schema = OFF; CREATE TABLE t(x)")
    db.execute("CREATE TRIGGER a AFTER INSERT ON t BEGIN INSERT INTO v VALUES (new.x); END")
    db.execute("BEGIN; INSERT INTO t VALUES (?)", (vector(1),))
    contents = {1: vector(1)} | fill(db, [2])
    db.execute("SAVEPOINT a")
    contents |= fill(db, [3])
    db.execute("COMMIT")
    with pytest.raises(apsw.SQLError, match="may not be modified"):
        db.execute("DELETE FROM v_records")
    assert_holds(connect(path), contents)


def test_a_read_only_database_is_searched(db, path):
    contents = fill(db, range(50))
    reader = connect(path, flags=apsw.SQLITE_OPEN_READONLY)
    assert_holds(reader, contents)
    with pytest.raises(apsw.ReadOnlyError):
        fill(reader, [100])
