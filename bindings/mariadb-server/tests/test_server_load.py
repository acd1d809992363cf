"""The cache's bound, the longest vectors, many connections, and shutting down."""

import itertools
import mmap
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from vector_support import PATIENCE_SECONDS, compare, literal, long_vector, point

MB = 1 << 20
SMALLEST_CACHE, DEFAULT_CACHE = MB, 16 * MB


def distance(seed, dim):
    return f"VEC_DISTANCE(v, {literal(long_vector(seed, dim))})"


def nearest(sql, table, seed, dim, k=1):
    return sql.column(f"SELECT id FROM {table} ORDER BY {distance(seed, dim)} LIMIT {k}")


def test_status_before_any_index_is_open(server):
    status = dict(server.sql()("SHOW GLOBAL STATUS LIKE 'Hopvec%'"))
    names = "cache_hits cache_misses cache_evictions cache_bytes indexes vectors repairs "
    names += "repaired_vectors removed_vectors exact_scans page_size overhead_bytes"
    assert status == {f"Hopvec_{name}": "0" for name in names.split()}


@pytest.mark.parametrize(
    ("dim", "metric"),  # A row with an id has room for no more.
    [(1, "euclidean"), *itertools.product([2, 17, 1692, 16382], ["euclidean", "cosine"])],
)
def test_any_length_under_the_smallest_cache(server, dim, metric):
    option = f"--mhnsw-max-cache-size={SMALLEST_CACHE}"
    sql = server.restart(option)
    sql.create_long("t", 60, dim, f"DISTANCE={metric}")
    sql("DELETE FROM t WHERE id MOD 7 = 0")
    sql("UPDATE t SET v = %s WHERE id = 1", long_vector("new", dim))
    before = sql.check(distance=distance("query", dim))
    assert sql.status("cache_bytes") <= max(SMALLEST_CACHE, 72 * (8 * dim + 1024))
    assert sql.status("page_size") >= 4096
    sql = server.restart(option, crash=True)
    assert sql.check(distance=distance("query", dim)) == before


def test_longest_vector(sql):
    sql("CREATE TABLE t (v VECTOR(16383) NOT NULL, VECTOR INDEX (v))")
    for seed in range(20):
        sql("INSERT INTO t VALUES (%s)", long_vector(seed, 16383))
    with sql.unaided():
        assert len(sql.check(distance=distance("query", 16383))) == 20


@pytest.mark.parametrize("pages", ["auto", "off"])
def test_huge_pages_though_mariadb_turns_them_off(server, pages):
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if not setting.exists() or "[madvise]" not in setting.read_text():
        pytest.skip("the system does not give huge pages on advice")
    sql = server.restart(f"--hopvec-pages={pages}", "--mhnsw-max-cache-size=1G")
    sql.create_long("t", 6000, 768)
    nearest(sql, "t", 0, 768)
    assert (sql.status("page_size") > mmap.PAGESIZE) == (pages == "auto")


def test_cache_is_bounded_for_each_index_and_follows_its_variable(server):
    sql, dim, count = server.sql(), 512, 2500
    assert sql.one("SELECT @@mhnsw_max_cache_size") == DEFAULT_CACHE

    def read_all(table):
        assert nearest(sql, table, 7, dim, count)[0] == 7

    for table in "ab":
        sql.create_long(table, count, dim)
        read_all(table)
    with sql.without("cache_misses", "cache_evictions"):
        read_all("a")
    assert sql.status("cache_bytes") > 4 * MB

    sql(f"SET GLOBAL mhnsw_max_cache_size = {SMALLEST_CACHE}")
    assert sql.status("cache_bytes") <= 2 * SMALLEST_CACHE
    misses, evictions = sql.status("cache_misses"), sql.status("cache_evictions")
    for table in "ab":
        read_all(table)
        sql.insert_long(table, range(count, count + 50), dim)
    assert SMALLEST_CACHE < sql.status("cache_bytes") <= 2 * SMALLEST_CACHE
    assert sql.status("cache_misses") > misses and sql.status("cache_evictions") > evictions

    # The least recently used go first, so a search that fits is soon served from the cache.
    sql("SET mhnsw_ef_search = 1")
    sql(f"SET GLOBAL mhnsw_max_cache_size = {2 * MB}")
    for _ in range(3):
        nearest(sql, "a", 7, dim)
    with sql.without("cache_misses"):
        nearest(sql, "a", 7, dim)

    sql(f"SET GLOBAL mhnsw_max_cache_size = {2**40}")
    sql("SET mhnsw_ef_search = 10000")
    read_all("a")
    with sql.without("cache_misses", "cache_evictions"):
        read_all("a")


def test_cache_changes_size_under_searches_and_writes(sql):
    sql.create_long("t", 1500, 512)
    ending = threading.Event()

    def work(nth):
        client, id = sql.server.sql(), 10_000 * nth
        while not ending.is_set():
            id += 1
            client.insert_long("t", [id], 512)
            assert nearest(client, "t", id, 512) == [id]

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(work, nth) for nth in (1, 2, 3)]
        for size in [SMALLEST_CACHE, 2**33, 3 * MB] * 10:
            sql.set_global("mhnsw_max_cache_size", size)
            ending.wait(0.05)
        ending.set()
        for worker in workers:
            worker.result()


@pytest.mark.parametrize("engine", ["InnoDB", "Aria", "MyISAM"])
def test_dead_ids_leave_the_index(server, engine):
    sql = server.sql()
    sql.create(count=300, engine=engine)
    for seed in range(1, 4):
        sql(f"UPDATE t SET v = {point(f'id + {seed} / 10')}")
    sql("BEGIN")
    sql.insert(301, 400)
    sql("ROLLBACK")
    count = len(sql.check())
    sql.wait_for_vectors(count)
    assert sql.status("removed_vectors") == 1300 - count
    with sql.unaided():
        sql.check()


def test_a_thousand_connections_under_the_default_cache(server):
    clients, dim, count = 1000, 768, 7000
    sql = server.restart("--max-connections=1100", "--innodb-buffer-pool-size=256M")
    sql.create_long("t", count, dim)
    together = threading.Barrier(clients, timeout=300)

    def work(nth):
        try:
            client, id = server.sql(), count + nth
            client("SET mhnsw_ef_search = DEFAULT")
            together.wait()
            client("BEGIN")
            assert len(set(nearest(client, "t", nth, dim, 10))) == 10
            client.insert_long("t", [id], dim)
            client(f"DELETE FROM t WHERE id = {nth}")
            together.wait()
            ids = nearest(client, "t", nth, dim, 10)
            assert len(set(ids)) == 10 and nth not in ids
            assert all(other < count or other == id for other in ids)
            client("COMMIT" if nth % 4 else "ROLLBACK")
        except BaseException:
            together.abort()
            raise

    with sql.unaided(), ThreadPoolExecutor(clients) as pool:
        errors = [each.exception() for each in [pool.submit(work, n) for n in range(clients)]]
    assert not {repr(error) for error in errors if error}
    assert sql.status("cache_bytes") <= DEFAULT_CACHE and sql.status("cache_evictions")
    select = f"SELECT id, {distance(0, dim)} AS d FROM t"
    hits = sql(f"{select} FORCE INDEX (v) ORDER BY d LIMIT {2 * count}")
    compare(hits, sql(select), 2 * count)
    assert len(hits) == count


@pytest.mark.parametrize(
    "holding",
    [
        [],
        ["BEGIN", "DELETE FROM t"],
        ["LOCK TABLES t WRITE, aria WRITE"],
        ["FLUSH TABLES WITH READ LOCK"],
        ["BACKUP STAGE START", "BACKUP STAGE BLOCK_COMMIT"],
        ["SET GLOBAL innodb_fast_shutdown = 0"],
    ],
    ids=lambda statements: "".join(statements[-1:]),
)
def test_shutdown_is_clean_whatever_holds_up_the_keeper(server, holding):
    sql = server.sql()
    sql.create()
    sql.create("aria", engine="Aria")
    before = sql.check_and_churn(), sql.check_and_churn("aria")
    sql.run(*holding)
    time.sleep(1.2)  # Nothing shows that the keeper has come to the lock.
    server.sql()("SHUTDOWN")
    assert server.process.wait(PATIENCE_SECONDS) == 0
    log = server.log.read_text()
    assert "Shutdown complete" in log
    assert not re.findall(r".*(?:\[ERROR\]|did not exit|not freed|ref_count|forced).*", log)
    sql = server.restart()
    with sql.unaided():
        assert (sql.check(), sql.check("aria")) == before
