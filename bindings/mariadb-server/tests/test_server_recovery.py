"""Crashes, and files that are missing, damaged or out of date."""

import os
import random
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest
from vector_support import (
    ENGINES,
    EVERY_ROW,
    INTERRUPTED,
    new_server,
    point,
    rows,
    search_statement,
    wait_until,
)


def remove_files(server):
    shutil.rmtree(server.indexes)


def test_clean_restart_needs_no_repair(server):
    sql = server.sql()
    before = {}
    for engine in ENGINES:
        sql.create(engine, 300, engine=engine)
        before[engine] = sql.check_and_churn(engine)
    for seed in (2, 3):
        sql = server.restart()
        for engine in ENGINES:
            assert sql.check(engine) == before[engine]
            before[engine] = sql.check_and_churn(engine, seed)
        assert sql.status("repaired_vectors") == sql.status("exact_scans") == 0


def test_queue_that_a_shutdown_left_is_emptied_though_nobody_writes(server):
    sql = server.sql()
    sql.create(count=3000)
    sql = server.restart()
    server.wait_for_keeper()

    def rows_read_by_a_search():
        sql.run("SET mhnsw_ef_search = 1", "FLUSH STATUS")
        sql.search(k=1)
        return sum(int(value) for _, value in sql("SHOW STATUS LIKE 'Handler_read%'"))

    wait_until(lambda: rows_read_by_a_search() < 20)


@pytest.mark.parametrize("first", ["search", "write", "locking read"])
@pytest.mark.parametrize("keys", ["PRIMARY KEY (id)", "KEY (id)"])
def test_kill_keeps_what_was_committed_and_nothing_else(server, keys, first):
    sql = server.sql()
    sql.create(count=300, keys=keys)
    sql = server.restart()
    committed = sql.check_and_churn()
    sql("BEGIN")
    sql.churn(seed=2)
    server.sql().create("flushes_the_log", 1)
    sql = server.restart(crash=True)
    if first == "write":
        sql.run("BEGIN", f"UPDATE t SET v = {point('-id')}", "DELETE FROM t WHERE tag", "ROLLBACK")
    assert sql.check(lock="FOR UPDATE" if first == "locking read" else "") == committed
    assert sql.status("repairs") > 0
    assert 0 < sql.status("repaired_vectors") < 300
    with sql.unaided():
        last = sql.check_and_churn(seed=2)
    sql.wait_for_vectors(len(last))


def test_kill_after_the_keeper_has_emptied_the_queue(server):
    sql = server.sql()
    for engine in ENGINES:
        sql.create(engine, engine=engine)
    sql = server.restart()
    before = {engine: sql.check_and_churn(engine) for engine in ENGINES}
    server.wait_for_keeper()
    sql("FLUSH TABLES")  # Or MyISAM's own tables need repair.
    for _ in range(2):  # The second kill loses the repair.
        sql = server.restart(crash=True)
        assert {engine: sql.check(engine) for engine in ENGINES} == before


@pytest.mark.parametrize("engine", ["Aria", "MyISAM"])
def test_kill_with_a_table_open_that_has_no_transactions(server, engine):
    """The server repairs such a table when it is next opened, which may move its rows."""
    sql = server.sql()
    sql.create(engine=engine)
    before = sql.check_and_churn()
    sql("DELETE FROM t WHERE id = %s", before.pop()[0])
    sql = server.restart(crash=True)
    assert sql.check() == before
    sql.check_and_churn(seed=2)


def test_myisam_map_that_a_crash_left_behind_its_table(server):
    sql, hidden = server.sql(), server.data / "test/t#i#01.MYD"
    sql.create(engine="MyISAM")
    old = {file: file.read_bytes() for file in (hidden, hidden.with_suffix(".MYI"))}
    after = sql.check_and_churn()
    server.kill()
    for file, content in old.items():
        file.write_bytes(content)
    for _ in range(2):
        sql = server.restart()
        assert sql.check() == after

    def needs_no_scan():
        scans = sql.status("exact_scans")
        return sql.check() == after and sql.status("exact_scans") == scans

    wait_until(needs_no_scan)
    sql.wait_for_vectors(len(after))


def test_file_is_committed_without_a_shutdown(server):
    sql = server.sql()
    sql.create(count=500)
    before = sql.check()

    def survives_a_crash():
        """Tries it on a copy, which the server is kept from changing meanwhile."""
        os.kill(server.process.pid, signal.SIGSTOP)
        try:
            with new_server(server.data) as copy:
                copy.start()
                os.kill(server.process.pid, signal.SIGCONT)
                assert copy.sql().check() == before
                return copy.sql().status("repaired_vectors") == 0
        finally:
            os.kill(server.process.pid, signal.SIGCONT)

    wait_until(lambda: time.sleep(3) or survives_a_crash())


def flip(data, places):
    damaged = bytearray(data)
    for place in places:
        damaged[place] ^= 0xFF
    return damaged


DAMAGE = {
    "empty": lambda data: b"",
    "zeros": lambda data: bytes(len(data)),
    "noise": lambda data: random.Random(1).randbytes(len(data)),
    "half": lambda data: data[: len(data) // 2],
    "last byte lost": lambda data: data[:-1],
    "longer": lambda data: data + b"more" * 5000,
    "start": lambda data: flip(data, range(64)),
    "second half": lambda data: flip(data, range(len(data) // 2, len(data), 101)),
    "end": lambda data: flip(data, range(len(data) - 2000, len(data), 7)),
    **{
        f"one byte at {tenth}/10": lambda data, tenth=tenth: flip(data, [len(data) * tenth // 10])
        for tenth in range(1, 10)
    },
}


@pytest.mark.parametrize("first", ["search", "write"])
def test_damaged_files(server, first, subtests):
    sql, files = server.sql(), {}
    for kind in DAMAGE:
        others = server.files()
        sql.create(f"`{kind}`", 600)
        [files[kind]] = server.files() - others
    server.stop()
    for kind, file in files.items():
        file.write_bytes(DAMAGE[kind](file.read_bytes()))
    sql = server.restart()
    for kind in DAMAGE:
        with subtests.test(kind):
            if first == "write":
                sql.churn(f"`{kind}`", 2)
            sql.check_and_churn(f"`{kind}`")
    sql = server.restart()
    with sql.unaided():
        for kind in DAMAGE:
            sql.check(f"`{kind}`")


@pytest.mark.parametrize("fate", ["removed", "truncated", "overwritten"])
def test_file_is_harmed_under_a_running_server(server, fate):
    sql = server.sql()
    sql.create(count=600)
    sql = server.restart()
    sql.search(k=1, distance="VEC_DISTANCE(v, NULL)")
    sql.insert(601, 601)
    [file] = server.files()
    if fate == "removed":
        remove_files(server)
    else:
        file.write_bytes(b"" if fate == "truncated" else DAMAGE["noise"](file.read_bytes()))
    last = sql.check_and_churn()
    sql.create("another")
    assert server.restart().check() == last


@pytest.mark.parametrize("engine", ENGINES)
def test_file_that_is_missing_older_or_newer_than_the_table(server, engine, tmp_path):
    sql = server.sql()
    sql.create(count=300, engine=engine)
    first = sql.check()
    server.stop()
    shutil.copytree(server.data, tmp_path / "older")
    [file] = server.files()
    older = file.read_bytes()
    sql = server.restart()
    second = sql.check_and_churn()
    sql.wait_for_vectors(len(second))
    server.stop()
    newer = file.read_bytes()

    file.write_bytes(older)
    sql = server.restart()
    assert sql.check() == second
    assert sql.status("repaired_vectors") == len({r[3] for r in second} - {r[3] for r in first})
    server.stop()

    file.unlink()
    sql = server.restart()
    assert sql.check() == second
    assert (sql.status("repairs"), sql.status("repaired_vectors")) == (1, len(second))
    server.stop()

    shutil.rmtree(server.data)
    (tmp_path / "older").rename(server.data)
    file.write_bytes(newer)
    sql = server.restart()
    assert sql.check() == first
    last = sql.check_and_churn(seed=2)
    sql.wait_for_vectors(len(last))


def test_files_of_other_tables(server):
    """They change places, and differ in their rows, their metric or their length."""
    sql = server.sql()
    sql.create("a")
    sql.create("b", 70)
    sql.churn("b")
    sql.create("c", index="DISTANCE=cosine")
    sql.create_long("d", 50, 3)
    for _ in range(2):
        server.stop()
        files = sorted(server.files())
        contents = [file.read_bytes() for file in files]
        for file, content in zip(files, contents[1:] + contents[:1], strict=True):
            file.write_bytes(content)
        sql = server.restart()
        for table in "abc":
            sql.check(table, distance=f"VEC_DISTANCE(v, {point(0.5)})")
        sql.check("d", distance="VEC_DISTANCE(v, VEC_FromText('[1, 2, 3]'))")


def test_folder_that_cannot_be_made_gives_an_error_or_the_right_rows(server):
    sql = server.sql()
    sql.create()
    before = sql.check()
    server.stop()
    remove_files(server)
    server.indexes.write_text("a file in the folder's place")
    sql = server.restart()
    try:
        assert sql.check() == before
    except pymysql.MySQLError as error:
        assert "hopvec" in str(error).lower()
    assert len(sql.scan()) == 100
    server.indexes.unlink()
    assert sql.check() == before
    sql.check_and_churn()


def test_many_connections_arrive_during_one_repair(server):
    sql = server.sql()
    sql.create(count=3000)
    before = sql.check()
    server.stop()
    remove_files(server)
    sql = server.restart()
    together = threading.Barrier(12)

    def arrive(nth):
        client = server.sql()
        together.wait()
        if nth % 3 == 0:
            client.insert(10_000 * (nth + 1), 10_000 * (nth + 1) + 9)
        assert client.search(k=20, where="id + 0 <= 3000") == before[:20]

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(arrive, range(12)))
    assert len(sql.check()) == 3040 == sql.status("vectors")


LONG_REPAIR = 30_000


@pytest.fixture(scope="module")
def data_without_files(empty_data):
    """It holds a table whose repair lasts long enough to be interrupted."""
    with new_server(empty_data) as server:
        server.start()
        server.new_database().create(count=LONG_REPAIR)
        server.stop()
        remove_files(server)
        yield server.data


@pytest.mark.parametrize("how", ["KILL QUERY", "KILL", "time limit", "shutdown", "crash"])
def test_interrupted_repair(servers, data_without_files, how):
    server = servers(data_without_files)
    sql, victim = server.restart("--hopvec-threads=1"), server.sql()
    if how == "time limit":
        victim("SET max_statement_time = 0.05")
    with ThreadPoolExecutor() as pool:
        error = pool.submit(victim.error, search_statement(k=1))
        wait_until(lambda: error.done() or sql.status("vectors"))
        if how.startswith("KILL"):
            sql(f"{how} {victim.connection.thread_id()}")
        elif how != "time limit":
            sql = server.restart(crash=how == "crash")
        assert error.result() == INTERRUPTED or how != "KILL QUERY"
    assert sql.status("vectors") < LONG_REPAIR
    sql("SET mhnsw_ef_search = 200")
    for id in (1, LONG_REPAIR // 2, LONG_REPAIR):
        assert sql.search(k=1, distance=f"VEC_DISTANCE(v, {point(id)})")[0][0] == id
    assert sql.status("vectors") == LONG_REPAIR


@pytest.mark.parametrize("how", ["KILL QUERY", "shutdown", "crash"])
@pytest.mark.parametrize("statement", ["INSERT", "ALTER"])
def test_interrupted_load(server, statement, how):
    sql, victim = server.sql(), server.sql()
    sql.create()
    if statement == "ALTER":
        sql.run("DROP INDEX v ON t", f"INSERT INTO t {rows(101, LONG_REPAIR)}")
    loads = {
        "INSERT": f"INSERT INTO t {rows(101, EVERY_ROW)}",
        "ALTER": "ALTER TABLE t ADD VECTOR INDEX (v)",
    }
    with ThreadPoolExecutor() as pool:
        error = pool.submit(victim.error, loads[statement])
        wait_until(lambda: error.done() or sql.status("vectors") > 1000)
        if how == "KILL QUERY":
            sql(f"{how} {victim.connection.thread_id()}")
        else:
            sql = server.restart(crash=how == "crash")
        error.result()
    if statement == "ALTER":
        sql.run("DELETE FROM t WHERE id > 100", loads[statement])
    assert len(sql.check()) == 100
    sql.check_and_churn()
