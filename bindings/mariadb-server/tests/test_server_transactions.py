"""A search sees what a scan in the same transaction would, and writers do not meet in the index."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from vector_support import (
    DEADLOCK,
    DISTANCE,
    DUPLICATE,
    ENGINES,
    LOCK_TIMEOUT,
    QUERY,
    compare,
    point,
    rows,
    search_statement,
)

LEVELS = ["READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
LOCKS = ["FOR UPDATE", "LOCK IN SHARE MODE", "FOR UPDATE SKIP LOCKED", "FOR UPDATE NOWAIT"]
with_and_without_key = pytest.mark.parametrize("keys", ["PRIMARY KEY (id)", "KEY (id)"])


def begin(server, level="REPEATABLE READ"):
    sql = server.sql()
    sql(f"SET SESSION TRANSACTION ISOLATION LEVEL {level}")
    sql("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    return sql


def impatient(server):
    """A connection that fails where it would have to wait for a lock."""
    sql = server.sql()
    sql("SET innodb_lock_wait_timeout = 0")
    return sql


@with_and_without_key
@pytest.mark.parametrize("ending", ["ROLLBACK", "disconnect", "KILL"])
def test_rollback(sql, keys, ending):
    sql.create(keys=keys)
    before, writer = sql.check(), begin(sql.server)
    with sql.unaided():
        writer.churn()
        writer("UPDATE t SET id = -id WHERE tag = 3")
        assert writer.check() != before == sql.check()
        if ending == "disconnect":
            writer.close()
        elif ending == "KILL":
            sql(f"KILL {writer.connection.thread_id()}")
        else:
            writer(ending)
        assert sql.check(lock="FOR UPDATE") == sql.check() == before
        sql.check_and_churn()


@with_and_without_key
def test_savepoints_and_failed_statements(sql, keys):
    sql.create(keys=f"{keys}, UNIQUE (name(20))")
    sql("BEGIN")
    states = []
    for seed in range(1, 4):
        sql(f"SAVEPOINT s{seed}")
        states.append(sql.check())
        sql.churn(seed=seed)
        assert sql.error(f"INSERT INTO t {rows(300, 500)} UNION ALL {rows(400, 400)}") == DUPLICATE
    for seed in (3, 2):
        sql(f"ROLLBACK TO s{seed}")
        assert sql.check() == states[seed - 1]
    last = sql.check_and_churn(seed=2)
    sql("COMMIT")
    assert sql.server.sql().check() == last


@pytest.mark.parametrize("undo", ["ROLLBACK", "ROLLBACK TO start"])
def test_rollback_of_a_tables_first_write(sql, undo):
    """The index's name and stamp must not go back with it."""
    sql.create(count=0)
    other = impatient(sql.server)
    sql.run("BEGIN", "SAVEPOINT start")
    sql.insert(1, 50)
    other.insert(51, 60)
    assert (len(sql.check()), len(other.check())) in [(50, 10), (60, 10)]
    sql(undo)
    sql.insert(61, 70)
    sql.run("COMMIT", "FLUSH TABLES")
    assert len(sql.check()) == 20


def test_snapshot_from_before_a_tables_first_write(sql):
    sql.create(count=0)
    old = begin(sql.server)
    sql.insert(1, 50)
    assert old.check() == []
    old.insert(51, 60)
    assert len(old.check()) == 10
    old("COMMIT")
    assert len(sql.check()) == 60


@pytest.mark.parametrize("level", LEVELS[:3])
def test_what_each_isolation_level_sees(sql, level):
    sql.create()
    first, reader = sql.check(), begin(sql.server, level)
    committed = sql.check_and_churn(seed=1)
    sql("BEGIN")
    uncommitted = sql.check_and_churn(seed=2)
    expected = {"READ UNCOMMITTED": uncommitted, "READ COMMITTED": committed}.get(level, first)
    assert reader.check() == expected
    sql("ROLLBACK")
    assert reader.check() == (first if level == "REPEATABLE READ" else committed)
    reader.insert(900, 909)
    assert len(reader.check(where="id + 0 BETWEEN 900 AND 909")) == 10


def test_old_snapshots_and_open_writers_outlast_the_keeper(server):
    sql = server.sql()
    sql.create("t")
    sql.create("pending")
    writer, undone = begin(server), begin(server, "READ COMMITTED")
    writer.insert(501, 550, "pending")
    undone("DELETE FROM pending WHERE id < 50")
    snapshots = []
    for seed in range(1, 4):
        # Of each pair, one has not touched the table until the end.
        snapshots.append((sql.check(), begin(server), begin(server)))
        snapshots[-1][1].check()
        sql.churn(seed=seed)
        sql("UPDATE t SET id = id + 1000 WHERE tag = %s AND id < 100", seed)
    sql("DELETE FROM t")
    server.wait_for_keeper()
    with sql.unaided():
        for expected, *readers in snapshots:
            for reader in readers:
                assert reader.check() == expected
                reader("COMMIT")
            server.wait_for_keeper()
        writer("COMMIT")
        undone("ROLLBACK")
        assert len(sql.check("pending")) == 150
    sql.wait_for_vectors(150)


def test_old_snapshot_of_an_index_that_is_not_yet_open(server):
    sql = server.sql()
    sql.create()
    before = sql.check()
    server.kill()
    for file in server.files():
        file.unlink()
    sql = server.restart()
    old = begin(server)
    after = sql.check_and_churn()
    server.wait_for_keeper()
    assert old.check() == before
    assert sql.check() == after


def test_snapshot_is_not_taken_early_by_a_write(sql):
    """BEGIN takes none, and neither does a write: the first plain read does."""
    sql.create()
    other = sql.server.sql()
    sql("BEGIN")
    sql.run(f"INSERT INTO t VALUES (500, '', 0, {point(500)})", "DELETE FROM t WHERE id = 1")
    other(f"INSERT INTO t VALUES (501, '', 0, {point(501)})")
    with_index = len(sql.check())
    sql.run("ROLLBACK", "DELETE FROM t WHERE id = 501", "ALTER TABLE t DROP INDEX v", "BEGIN")
    sql.run(f"INSERT INTO t VALUES (500, '', 0, {point(500)})", "DELETE FROM t WHERE id = 1")
    other(f"INSERT INTO t VALUES (501, '', 0, {point(501)})")
    assert with_index == sql.one("SELECT COUNT(*) FROM t")


@with_and_without_key
def test_writing_rows_that_are_newer_than_the_snapshot(sql, keys):
    """A row that the transaction changes becomes visible to it, whichever column changed."""
    sql.create(keys=keys)
    old = sql.server.sql()
    old.run("SET innodb_snapshot_isolation = OFF", "START TRANSACTION WITH CONSISTENT SNAPSHOT")
    old.check()
    sql.insert(101, 110)
    sql(f"UPDATE t SET v = {point('-id')} WHERE id <= 10")
    for write in (
        "DELETE FROM t WHERE id IN (1, 101)",
        f"UPDATE t SET v = {point('id + 0.5')} WHERE id IN (2, 102)",
        "UPDATE t SET tag = 77 WHERE id = 3",
        "UPDATE t SET tag = 77 WHERE id = 103",
    ):
        old(write)
        old.check()
    old("COMMIT")
    assert len(sql.check()) == 108


@pytest.mark.parametrize("write", ["tag = 77", f"v = {QUERY}"], ids=["other column", "vector"])
def test_writing_a_row_whose_key_was_respelt_after_the_snapshot(sql, write):
    sql.create(keys="PRIMARY KEY (name)")
    old = sql.server.sql()
    old.run("SET innodb_snapshot_isolation = OFF", "START TRANSACTION WITH CONSISTENT SNAPSHOT")
    sql("UPDATE t SET name = UPPER(name)")
    old(f"UPDATE t SET {write} WHERE id < 9")
    assert len(old.check()) == 100


# ---- Locking reads -----------------------------------------------------------------------------


@with_and_without_key
@pytest.mark.parametrize("lock", LOCKS)
def test_locking_read_sees_the_latest_rows_and_its_own(sql, keys, lock):
    sql.create(keys=keys)
    reader = sql.server.sql()
    reader.run("SET innodb_snapshot_isolation = OFF", "BEGIN")
    before = reader.check()
    latest = sql.check_and_churn()
    assert reader.check(lock=lock) == latest
    assert reader.check() == before
    reader.insert(501, 520)
    reader.run(f"UPDATE t SET v = {QUERY} WHERE id = 2", "DELETE FROM t WHERE id = 3")
    assert len(reader.check(lock=lock)) == len(latest) + 19


def test_locking_read_under_snapshot_isolation_fails_or_is_right(sql):
    sql.create()
    reader = begin(sql.server)
    sql(f"INSERT INTO t VALUES (500, '', 0, {QUERY})")
    reader.fails("Record has changed", search_statement(k=1, lock="FOR UPDATE"))


@pytest.mark.parametrize("level", LEVELS)
def test_writes_that_search(sql, level):
    sql.create()
    sql("CREATE TABLE chosen (id INT)")
    writer = sql.server.sql()
    writer("SET innodb_snapshot_isolation = OFF")
    writer.run(f"SET SESSION TRANSACTION ISOLATION LEVEL {level}", "BEGIN", "SELECT * FROM chosen")
    sql(f"UPDATE t SET v = {QUERY} WHERE id = 50")
    ids = [row[0] for row in sql.check_and_churn()]
    nearest = f"SELECT id FROM t FORCE INDEX (v) ORDER BY {DISTANCE} LIMIT 5"
    writer(f"INSERT INTO chosen {nearest}")
    assert writer.column("SELECT id FROM chosen") == ids[:5]
    writer(f"DELETE t FROM t JOIN ({nearest} FOR UPDATE) n USING (id)")
    writer(f"UPDATE t JOIN ({nearest} FOR UPDATE) n USING (id) SET tag = 77, v = {point('-id')}")
    writer("COMMIT")
    assert sorted(row[0] for row in sql.check()) == sorted(ids[5:])
    assert sorted(sql.column("SELECT id FROM t WHERE tag = 77")) == sorted(ids[5:10])


@pytest.mark.parametrize("lock", [*LOCKS[:3], ""])
def test_locking_read_locks_its_rows_and_leaves_other_writers_alone(sql, lock):
    sql.create(count=500)
    ids = [row[0] for row in sql.check()]
    sql("SET mhnsw_ef_search = DEFAULT")
    sql.run(f"SET TRANSACTION ISOLATION LEVEL {LEVELS[2 if lock else 3]}", "BEGIN")
    hits = sql.search(k=3, lock=lock)
    writer = impatient(sql.server)
    for row in hits:
        assert writer.error("DELETE FROM t WHERE id = %s", row[0]) == LOCK_TIMEOUT
    writer.insert(501, 550)
    for id in ids[3:60]:
        writer(f"UPDATE t SET v = {point(-id)} WHERE id = {id}")
    for id in ids[-50:]:
        writer(f"DELETE FROM t WHERE id = {id}")


def test_skip_locked_shares_out_the_nearest_rows(sql):
    sql.create()
    exact = sql.check()
    workers = [begin(sql.server, "READ COMMITTED") for _ in range(4)]
    taken = [row for each in workers for row in each.search(k=5, lock="FOR UPDATE SKIP LOCKED")]
    assert taken == exact[:20]
    assert sql.error(search_statement(k=1, lock="FOR UPDATE NOWAIT")) == LOCK_TIMEOUT


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize(
    "write",
    [
        "DELETE FROM t WHERE id = %s",
        "UPDATE t SET tag = 77 WHERE id = %s",
        f"UPDATE t SET v = {point(0.5)} WHERE id = %s",
        f"UPDATE t SET v = {QUERY} WHERE id = %s",
        "UPDATE t SET id = 500 WHERE id = %s",
    ],
    ids=["delete", "other column", "farther", "nearer", "key"],
)
def test_locking_read_that_waits_for_a_writer(sql, write, ending):
    sql.create()
    writer, reader = begin(sql.server), sql.server.sql()
    writer(write, sql.check()[0][0])
    with ThreadPoolExecutor() as pool:
        hits = pool.submit(reader.search, lock="FOR UPDATE")
        sql.wait_until_blocked(reader)
        writer(ending)
        compare(hits.result(), sql.scan(), 100)


@pytest.mark.parametrize("where", ["TRUE", "tag < 50"])
def test_locking_read_past_a_near_vector_that_is_rolled_back(sql, where):
    """The row is far again by the time that it is locked, and must not take a nearer one's turn."""
    sql.create()
    exact, writer, reader = sql.check(), begin(sql.server), sql.server.sql()
    writer(f"UPDATE t SET v = {QUERY} WHERE id = %s", exact[-1][0])
    with ThreadPoolExecutor() as pool:
        hits = pool.submit(reader.search, k=5, where=where, lock="FOR UPDATE")
        sql.wait_until_blocked(reader)
        writer("ROLLBACK")
        assert hits.result() == exact[:5]


# ---- Writers side by side ----------------------------------------------------------------------


@pytest.mark.parametrize("level", LEVELS)
def test_open_transactions_on_different_rows_never_wait(sql, level):
    sql.create()
    writers = [begin(sql.server, level) for _ in range(5)]
    for step in range(4):
        for nth, writer in enumerate(writers):
            id = 1 + nth + 15 * step
            writer("SET innodb_lock_wait_timeout = 0")
            writer.insert(1000 * id, 1000 * id + 20)
            writer(f"UPDATE t SET v = {point(-id)} WHERE id = {id}")
            writer(f"UPDATE t SET id = -id WHERE id = {id + 5}")
            writer(f"DELETE FROM t WHERE id = {id + 10}")
    for nth, writer in enumerate(writers):
        writer("ROLLBACK" if nth % 2 else "COMMIT")
    assert len(sql.check()) == 100 + 3 * 4 * 20


def test_deletes_lock_no_gap_at_any_page_of_the_map(sql):
    """Neighbours in the map are far apart in the table, which has no gaps between these rows."""
    sql.create(count=4000)
    deleter, inserter = begin(sql.server), impatient(sql.server)
    for id in range(2, 2000):
        deleter(f"DELETE FROM t WHERE id = {id}")
    inserter.insert(4001, 8000)


@pytest.mark.parametrize("engine", ENGINES)
def test_writers_meet_neither_each_other_nor_the_keeper(sql, engine):
    """Each has a range of keys between two rows that nobody changes, so no gap lock is shared."""
    sql.create(count=0, engine=engine)
    for nth in range(7):
        sql.insert(nth * 10**6, nth * 10**6)
    ending = threading.Event()

    def write(nth):
        writer, source = impatient(sql.server), random.Random(nth)
        writer(f"SET SESSION TRANSACTION ISOLATION LEVEL {LEVELS[1 + nth % 2]}")
        kept, serial = {}, nth * 10**6
        while not ending.is_set():
            writer("START TRANSACTION WITH CONSISTENT SNAPSHOT")
            ending.wait(source.choice([0, 0, 0, 0.05, 1.2]))
            mine = dict(kept)
            for _ in range(source.randint(1, 6)):
                serial += 1
                id = source.choice(list(mine)) if len(mine) > 20 else serial
                if id in mine and source.random() < 0.4:
                    writer(f"DELETE FROM t WHERE id = {id}")
                    del mine[id]
                    continue
                if id in mine:
                    writer(f"UPDATE t SET v = {point(serial)} WHERE id = {id}")
                else:
                    writer(f"INSERT INTO t VALUES ({id}, '', {nth}, {point(serial)})")
                mine[id] = serial
                [hit] = writer.search(k=1, distance=f"VEC_DISTANCE(v, {point(serial)})")
                assert (hit[0], hit[-1]) == (id, 0)
            undo = engine == "InnoDB" and source.random() < 0.3
            writer("ROLLBACK" if undo else "COMMIT")
            kept = kept if undo else mine
        return len(kept)

    with sql.unaided(), ThreadPoolExecutor(6) as pool:
        counts = pool.map(write, range(6))
        ending.wait(4 if engine == "InnoDB" else 2)
        ending.set()
        assert sum(counts) + 7 == len(sql.check())


def test_same_row_after_the_keeper_has_been_at_it(sql):
    """The keeper's commits must not look like another writer's to an older snapshot."""
    sql.create()
    sql("UPDATE t SET v = " + point("-id"))
    old = begin(sql.server)
    old.check()
    sql.server.wait_for_keeper()
    old.check_and_churn()
    old.check(lock="FOR UPDATE")
    old("COMMIT")
    sql.check()


def test_loser_of_a_deadlock(sql):
    sql.create()
    first, second = begin(sql.server, "READ COMMITTED"), begin(sql.server, "READ COMMITTED")
    first.insert(201, 300)  # The smaller transaction loses.
    second.insert(301, 310)
    first(f"UPDATE t SET v = {point(-1)} WHERE id = 1")
    second(f"UPDATE t SET v = {point(-2)} WHERE id = 2")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(first, "UPDATE t SET tag = 77 WHERE id = 2")
        sql.wait_until_blocked(first)
        assert second.error("DELETE FROM t WHERE id = 1") == DEADLOCK
        waiting.result()
    first("COMMIT")
    assert len(sql.check()) == 200


# ---- XA ----------------------------------------------------------------------------------------


@pytest.mark.parametrize("event", ["nothing", "disconnect", "restart", "crash", "lost file"])
def test_prepared_transactions(server, event):
    sql = server.sql()
    endings, before, after = ("COMMIT", "ROLLBACK"), {}, {}
    writers = {ending: server.sql() for ending in endings}
    for ending, writer in writers.items():
        sql.create(f"to_{ending}")
        before[ending] = sql.check(f"to_{ending}")
        writer(f"XA START '{ending}'")
        after[ending] = writer.check_and_churn(f"to_{ending}")
        writer.run(f"XA END '{ending}'", f"XA PREPARE '{ending}'")
    if event != "nothing":
        server.close_connections()
        if event == "lost file":
            server.kill()
            for file in server.files():
                file.unlink()
        sql = server.sql() if event == "disconnect" else server.restart(crash=event == "crash")
        writers = dict.fromkeys(endings, sql)
    for ending in endings:
        assert sql.check(f"to_{ending}") == before[ending]
    server.wait_for_keeper()
    for ending, writer in writers.items():
        writer(f"XA {ending} '{ending}'")
        assert sql.check(f"to_{ending}") == (after if ending == "COMMIT" else before)[ending]
        sql.check_and_churn(f"to_{ending}", seed=2)


def test_read_only_transaction_may_repair(server):
    sql = server.sql()
    sql.create()
    before = sql.check()
    sql = server.restart(crash=True)
    sql("START TRANSACTION READ ONLY")
    assert sql.check() == before
