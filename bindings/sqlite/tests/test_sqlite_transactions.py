"""The table follows SQLite's transactions, and its database file, as an ordinary table does."""

import contextlib
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import apsw
import pytest
from sqlite_support import EXTENSION, assert_holds, column, connect, fill, one, rows, stats, vector


def test_rollback(db):
    contents = fill(db, range(50))
    db.execute("BEGIN")
    fill(db, range(50, 100))
    db.execute("DELETE FROM v WHERE rowid < 20")
    assert one(db, "SELECT count(*) FROM v") == 80
    db.execute("ROLLBACK")
    assert_holds(db, contents)


def test_savepoints(db, path):
    db.execute("SAVEPOINT a")
    contents = fill(db, range(10))
    db.execute("SAVEPOINT b")
    fill(db, range(10, 20))
    db.execute("SAVEPOINT c; DELETE FROM v; RELEASE c; ROLLBACK TO b")
    assert_holds(db, contents)
    fill(db, range(20, 30))
    db.execute("ROLLBACK TO b; RELEASE a")
    assert_holds(connect(path), contents)


@pytest.mark.parametrize("begin", [False, True])
def test_a_failed_statement_takes_back_only_its_own_rows(db, path, begin):
    if begin:
        db.execute("BEGIN")
    contents = fill(db, range(10))
    with pytest.raises(apsw.SQLError):
        db.execute("INSERT INTO v VALUES (?), (?), ('bad')", (vector(1), vector(2)))
    with pytest.raises(apsw.SQLError):
        db.execute("UPDATE v SET vector = iif(rowid < 5, ?, 'bad')", (vector(1),))
    with pytest.raises(apsw.ConstraintError, match=r"v\.rowid"):
        db.execute("INSERT INTO v(rowid, vector) VALUES (50, ?1), (3, ?1)", (vector(1),))
    if begin:
        db.execute("COMMIT")
    assert_holds(db, contents)
    assert_holds(connect(path), contents)


def test_a_full_database_loses_nothing(db, path):
    db.execute("CREATE VIRTUAL TABLE t USING hopvec(dim=512, cache_bytes='1M')")
    contents = fill(db, range(20), "t", 512)
    pages = one(db, "PRAGMA page_count")
    for spare in (0, 3, 100, 300):
        one(db, f"PRAGMA max_page_count = {pages + spare}")
        with pytest.raises(apsw.FullError):
            fill(db, range(20, 500), "t", 512)
        if not db.getautocommit():
            db.execute("ROLLBACK")
        assert_holds(db, contents, "t")
        assert_holds(connect(path), contents, "t")


def test_an_interrupt_at_any_point_loses_nothing(db):
    contents = fill(db, range(30))
    sql = "INSERT INTO v(rowid, vector) VALUES (100, ?), (101, ?)"
    for nth in range(0, 100000, 7):
        calls = iter(range(nth, -100000, -1))
        db.setprogresshandler(lambda calls=calls: next(calls) == 0, 1)
        with contextlib.suppress(apsw.InterruptError):
            db.execute(sql, (vector(100), vector(101)))
        db.setprogresshandler(None)
        if one(db, "SELECT count(*) FROM v") > 30:
            break
        assert_holds(db, contents)
    assert nth > 50
    assert_holds(db, contents | {100: vector(100), 101: vector(101)})


WRITER = """
import sys
from sqlite_support import *
db = connect(sys.argv[1])
db.execute("PRAGMA cache_size = 5")
while True:
    start = one(db, "SELECT count(*) FROM v")
    print(start, flush=True)
    fill(db, range(start, start + 25))
"""


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_crash_keeps_whole_transactions(db, path, journal):
    one(db, f"PRAGMA journal_mode = {journal}")
    source = random.Random(1)
    for _ in range(6):
        command = [sys.executable, "-c", WRITER, path]
        with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE) as writer:
            writer.stdout.readline()
            committed = int(writer.stdout.readline())
            time.sleep(source.uniform(0, 0.02))
            writer.kill()
        count = one(db, "SELECT count(*) FROM v")
        assert count >= committed
        assert count % 25 == 0
        assert_holds(db, {rowid: vector(rowid) for rowid in range(count)})


def test_vacuum(db, tmp_path):
    contents = fill(db, range(0, 300, 3))
    db.execute("VACUUM")
    contents |= fill(db, [1000])
    db.execute("VACUUM INTO ?", (str(tmp_path / "copy.db"),))
    assert_holds(db, contents)
    assert_holds(connect(tmp_path / "copy.db"), contents)
    assert one(db, "PRAGMA integrity_check") == "ok"


def test_backup_and_restore(db):
    def copy(source, target):
        with target.backup("main", source, "main") as backup:
            backup.step()

    contents = fill(db, range(50))
    saved = connect()
    copy(db, saved)
    assert_holds(saved, contents)
    fill(db, range(50, 70))
    contents |= fill(saved, range(80, 90))
    copy(saved, db)
    assert_holds(db, contents)


def test_a_dump_from_the_shell_is_restored(db, path, tmp_path):
    def shell(*arguments, script=None):
        command = ["sqlite3", "-bail", "-cmd", f".load {EXTENSION}", *arguments]
        return subprocess.check_output(command, input=script)

    contents = fill(db, range(50))
    shell(tmp_path / "copy.db", script=shell(path, ".dump"))
    assert_holds(connect(tmp_path / "copy.db"), contents)


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_rename(db, path, end):
    before = fill(db, range(10))
    db.execute("BEGIN")
    after = before | fill(db, range(10, 20))
    db.execute("ALTER TABLE v RENAME TO w")
    after |= fill(db, range(20, 30), "w")
    db.execute("CREATE VIRTUAL TABLE v USING hopvec(dim=8)")
    other = fill(db, range(5))
    db.execute(end)
    for connection in (db, connect(path)):
        assert_holds(connection, other if end == "COMMIT" else before)
        if end == "COMMIT":
            assert_holds(connection, after, "w")


def test_drop_and_its_rollback(db):
    db.execute("BEGIN")
    contents = fill(db, range(10))
    db.execute("SAVEPOINT a; DROP TABLE v")
    assert rows(db, "SELECT * FROM sqlite_master") == []
    db.execute("ROLLBACK TO a; COMMIT")
    assert_holds(db, contents)


@pytest.mark.parametrize("again", [False, True])
def test_a_creation_that_is_rolled_back_leaves_nothing(path, again):
    create = "CREATE VIRTUAL TABLE v USING hopvec(dim=8)"
    db = connect(path)
    db.execute(f"BEGIN; SAVEPOINT a; {create}")
    fill(db, range(10))
    db.execute("ROLLBACK TO a")
    if again:
        db.execute(create)
        contents = fill(db, range(20, 25))
    db.execute("COMMIT")
    if again:
        assert_holds(connect(path), contents)
    else:
        assert rows(db, "SELECT * FROM sqlite_master") == []


def test_a_schema_reload_inside_a_transaction(db, path):
    db.execute("BEGIN")
    contents = fill(db, range(10))
    db.execute("PRAGMA writable_schema = RESET")
    contents |= fill(db, range(10, 20))
    db.execute("COMMIT")
    assert_holds(connect(path), contents)


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_another_connections_commits_show(db, path, journal):
    one(db, f"PRAGMA journal_mode = {journal}")
    other = connect(path)
    contents = {}
    for turn in range(6):
        writer, reader = (db, other) if turn % 2 else (other, db)
        writer.execute("BEGIN")
        added = fill(writer, range(turn * 10, turn * 10 + 10))
        assert_holds(reader, contents)
        writer.execute("COMMIT")
        contents |= added
        assert_holds(reader, contents)


def test_a_reader_keeps_its_snapshot(db, path):
    one(db, "PRAGMA journal_mode = wal")
    contents = fill(db, range(50))
    reader = connect(path)
    reader.execute("BEGIN; SELECT count(*) FROM sqlite_master").fetchall()
    db.execute("DELETE FROM v")
    assert_holds(reader, contents)
    reader.execute("COMMIT")
    assert_holds(reader, {})


def test_a_rolled_back_flush_is_not_taken_for_anothers_commit(db, path):
    contents = fill(db, range(50))
    db.execute("BEGIN")
    fill(db, range(50, 60))
    db.execute("SAVEPOINT flushes; ROLLBACK")
    contents |= fill(connect(path), range(70, 80))
    assert_holds(db, contents)


def test_anothers_commit_keeps_most_of_the_cache(db, path):
    fill(db, range(2000))
    fill(connect(path), [5000])
    before = stats(db)["misses"]
    assert len(column(db, "SELECT vector FROM v")) == 2001
    assert stats(db)["misses"] - before < 500


def test_threads_with_their_own_connections(db, path):
    one(db, "PRAGMA journal_mode = wal")

    def work(own, first):
        own.setbusytimeout(60000)
        for rowid in range(first, first + 25):
            own.execute("INSERT INTO v(rowid, vector) VALUES (?, ?)", (rowid, vector(rowid)))
            assert (
                one(own, "SELECT rowid FROM v WHERE vector MATCH ? LIMIT 1", vector(rowid)) == rowid
            )

    # Connecting has no busy timeout yet, so it comes before any thread writes.
    threads = [threading.Thread(target=work, args=(connect(path), 25 * nth)) for nth in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_holds(db, {rowid: vector(rowid) for rowid in range(100)})


def random_statement(source):
    def rowid():
        return source.randrange(60)

    def value():
        return f"sample({source.randrange(200)})"

    conflict = source.choice(["ABORT", "IGNORE", "REPLACE", "FAIL", "ROLLBACK"] + ["REPLACE"] * 3)
    savepoint = source.choice("ab")
    values = ", ".join(f"({rowid()}, {value()})" for _ in range(source.choice([1, 1, 4])))
    return source.choice(
        [f"INSERT OR {conflict} INTO t(rowid, vector) VALUES {values}"] * 6
        + [
            f"INSERT INTO t(vector) VALUES ({value()})",
            f"INSERT OR {conflict} INTO source VALUES {values}",
            f"UPDATE t SET vector = {value()} WHERE rowid % 7 = {rowid() % 7}",
            f"UPDATE OR {conflict} t SET rowid = {rowid()} WHERE rowid = {rowid()}",
            f"UPDATE OR {conflict} t SET rowid = rowid + 9 WHERE rowid % 10 = {rowid() % 10}",
            f"DELETE FROM t WHERE rowid = {rowid()}",
            f"DELETE FROM t WHERE rowid BETWEEN {rowid()} AND {rowid()}",
            f"SAVEPOINT {savepoint}",
            f"RELEASE {savepoint}",
            f"ROLLBACK TO {savepoint}",
            "BEGIN",
            source.choice(["COMMIT", "ROLLBACK"]),
            source.choice(["VACUUM", "CREATE TABLE x(y)", "DROP TABLE x"]),
            source.choice(["ALTER TABLE t RENAME TO u; ALTER TABLE u RENAME TO t", "COMMIT"]),
        ]
    )


# At 1,536 dimensions the cache holds about 80 records, so writes evict in mid-statement.
@pytest.mark.parametrize(("seed", "dim"), [(0, 8), (1, 8), (2, 8), (3, 8), (4, 8), (5, 1536)])
def test_random_statements_act_as_on_an_ordinary_table(tmp_path, seed, dim):
    def outcome(db, sql):
        try:
            db.execute(sql)
        except apsw.Error as error:
            return type(error), db.getautocommit()
        return None, db.getautocommit()

    source = random.Random(seed)
    names = ("real.db", "model.db")
    pairs = [[connect(tmp_path / name) for name in names] for _ in range(2)]
    for db in pairs[0] + pairs[1]:
        db.createscalarfunction("sample", lambda nth: vector(nth, dim), 1)
    real, model = pairs[0]
    real.execute(f"CREATE VIRTUAL TABLE t USING hopvec(dim={dim}, cache_bytes='1M')")
    model.execute("CREATE TABLE t(id INTEGER PRIMARY KEY, vector)")
    for db in pairs[0]:
        fill(db, range(-100, 0) if dim > 8 else [], "t", dim)
        db.execute(
            "CREATE TABLE source(id INTEGER PRIMARY KEY, x); CREATE TRIGGER copy AFTER INSERT ON "
            "source BEGIN INSERT INTO t(rowid, vector) VALUES (new.id, new.x); END"
        )
    for step in range(600 if dim == 8 else 250):
        if real.getautocommit():
            real, model = source.choice(pairs)
        sql = random_statement(source)
        assert outcome(real, sql) == outcome(model, sql), (step, sql)
        if source.random() < 0.2:
            assert_holds(real, dict(rows(model, "SELECT rowid, vector FROM t")), "t")
