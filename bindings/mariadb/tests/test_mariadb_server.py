"""The library as the server's guest: restarts, crashes, limits and many connections."""

import contextlib
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pymysql
import pytest
from mariadb_support import LIBRARY, Client, start, vector


@contextlib.contextmanager
def restarted(server, **limits):
    """A connection to the server under other limits. Afterwards it has its usual ones again."""
    server.stop()
    start(server, **limits)
    try:
        yield Client(server)
    finally:
        server.stop()
        start(server)


def test_a_clean_restart_keeps_every_change(server, sql):
    sql.add(range(20))
    sql("SELECT hopvec_commit('v')")
    sql.add(range(20, 30))
    server.stop()
    start(server)
    again = Client(server)
    assert again.ids() == list(range(30))
    assert again.search(vector(25), 1) == [25]


def test_kill_9_keeps_the_last_commit(server, sql):
    sql.add(range(20))
    sql("SELECT hopvec_commit('v', '20')")
    sql.add(range(20, 25))
    server.kill()
    start(server)
    assert Client(server).ids() == list(range(20))


def test_kill_9_during_commits(server, sql):
    def write(client, commits):
        with contextlib.suppress(pymysql.MySQLError):
            while True:
                count = client.one("SELECT hopvec_count('v')")
                client.add(range(count, count + 5))
                client("SELECT hopvec_commit('v', %s)", count + 5)
                commits.append(count + 5)

    for _ in range(3):
        commits = []
        writer = threading.Thread(target=write, args=(Client(server), commits))
        writer.start()
        while len(commits) < 5 and writer.is_alive():
            time.sleep(0.02)
        server.kill()
        writer.join()
        start(server)
        again = Client(server)
        count = int(again.one("SELECT hopvec_user_data('v')"))
        assert count in (commits[-1], commits[-1] + 5)
        assert again.ids() == list(range(count))
        assert again.one("SELECT hopvec_check('v')") == 1


def test_uninstalling_and_upgrading_keep_every_change(server, sql):
    sql.add(range(10))
    script = Path(__file__).resolve().parents[1] / "install"
    client = ["--no-defaults", f"--socket={server.socket}", "--user=root"]
    subprocess.run([script, "--uninstall", "--plugin-dir", server.plugins, *client], check=True)
    sql.fails("does not exist", "SELECT hopvec_version()")
    assert list(server.plugins.iterdir()) == []
    server.install(LIBRARY)
    sql.add(range(10, 20))
    server.install(LIBRARY)
    assert sql.ids() == list(range(20))


def test_a_damaged_index_is_an_error_and_can_be_dropped(server, sql):
    (server.data / "mysql/hopvec" / "bad.hopvec").write_bytes(b"not an index" * 1000)
    sql.fails("bad.hopvec", "SELECT hopvec_count('bad')")
    assert sql.one("SELECT hopvec_drop('bad')") == 1


def test_indexes_share_one_budget(sql):
    sql.make_docs(range(400), 512)
    assert sql.one("SELECT hopvec_cache_bytes()") == 64 << 20
    try:
        assert sql.one("SELECT hopvec_cache_bytes('2M')") == 2 << 20
        for name in "ab":
            sql("SELECT hopvec_create(%s, 'dim=512')", name)
            sql("SELECT hopvec_load(%s, id, embedding) FROM docs", name)
            assert sql.search(vector(7, 512), 1, name) == [7]
        stats = [sql.json("SELECT hopvec_stats(%s)", name) for name in "ab"]
        assert sum(each["cache_used_bytes"] for each in stats) <= 2 << 20
        assert stats[0]["evictions"] > 0
    finally:
        sql("SELECT hopvec_cache_bytes('64M')")


def test_the_administrators_folder_and_overhead_limit(server, sql):
    folder = server.folder / "elsewhere"
    with restarted(
        server, HOPVEC_DIR=server.inside(folder), HOPVEC_MAX_OVERHEAD_BYTES="4M"
    ) as limited:
        limited("SELECT hopvec_create('w', 'dim=8')")
        limited.add(range(10), "w")
        many = "CONCAT('[', REPEAT('1,', 1000000), '1]')"
        for _ in range(10):
            for tail in ("1000000", f"1, 0, {many}"):
                statement = f"SELECT hopvec_search('w', %s, {tail})"
                limited.fails("HOPVEC_MAX_OVERHEAD_BYTES is 4194304", statement, vector(1))
        assert limited.search(vector(1), 1, "w") == [1]
        assert (folder / "w.hopvec").exists()
        limited("SELECT hopvec_drop('w')")


def test_a_bad_limit_is_not_ignored(server, sql):
    with restarted(server, HOPVEC_MAX_CACHE_BYTES="lots") as limited:
        limited.fails("HOPVEC_MAX_CACHE_BYTES must be a size", "SELECT hopvec_count('v')")


def test_idle_indexes_are_closed_with_their_changes(server, sql):
    sql("SELECT hopvec_create(CONCAT('n', seq), 'dim=1') FROM seq_1_to_150")
    sql("SELECT hopvec_add(CONCAT('n', seq), seq, '[1]') FROM seq_1_to_150")
    assert sql.one("SELECT SUM(hopvec_contains(CONCAT('n', seq), seq)) FROM seq_1_to_150") == 150
    files = [str(link.readlink()) for link in Path(f"/proc/{server.process.pid}/fd").iterdir()]
    assert len({name for name in files if name.endswith(".hopvec")}) <= 128


def test_a_thousand_connections_at_once(server, sql):
    sql.add(range(100))
    clients = [Client(server) for _ in range(1000)]
    assert int(sql("SHOW STATUS LIKE 'Threads_connected'")[0][1]) > 1000
    together = threading.Barrier(len(clients))

    def work(nth):
        id = 1000 + nth
        together.wait()
        clients[nth].add([id])
        found = clients[nth].search(vector(id), 1)
        # One statement of many searches keeps the connections busy at the same time.
        searches = "SELECT SUM(JSON_LENGTH(hopvec_search('v', %s, seq))) FROM seq_1_to_10"
        assert clients[nth].one(searches, vector(id)) == 55
        if nth % 100 == 0:
            clients[nth]("SELECT hopvec_commit('v')")
        return found == [id]

    with ThreadPoolExecutor(len(clients)) as pool:
        assert sum(pool.map(work, range(len(clients)))) >= 990
    for client in clients:
        client.close()
    assert sql("SELECT hopvec_count('v'), hopvec_check('v')") == [(1100, 1)]


def test_dropping_an_index_that_is_in_use(server, sql):
    sql.make_docs(range(200))
    statements = [
        "SELECT SUM(JSON_LENGTH(hopvec_search('v', embedding, 10))) FROM docs",
        "SELECT SUM(JSON_LENGTH(hopvec_search('v', embedding, 50))) FROM docs",
        "SELECT hopvec_load('v', id, embedding) FROM docs",
        "SELECT hopvec_compact('v'), hopvec_check('v')",
    ]
    stop = threading.Event()

    def work(statement):
        client = Client(server)
        refusals = 0
        while not stop.is_set():
            try:
                client(statement)
            except pymysql.MySQLError as error:
                assert "no index is named" in str(error) or "being dropped" in str(error)
                refusals += 1
        client.close()
        return refusals

    with ThreadPoolExecutor(len(statements)) as pool:
        workers = [pool.submit(work, statement) for statement in statements]
        try:
            for _ in range(20):
                time.sleep(0.03)
                sql("SELECT hopvec_drop('v')")
                time.sleep(0.01)
                assert list((server.data / "mysql/hopvec").iterdir()) == []
                sql("SELECT hopvec_create('v', 'dim=8')")
        finally:
            stop.set()
        assert sum(worker.result() for worker in workers) > 0
    assert sql.one("SELECT hopvec_check('v')") == 1


def test_kill_query_ends_a_load(server, sql):
    loader = Client(server)
    endless = "SELECT hopvec_load('v', seq, JSON_ARRAY(seq, RAND(1), 0, 0, 0, 0, 0, 0))"
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(loader, f"{endless} FROM seq_1_to_1000000000")
        while sql.one("SELECT hopvec_count('v')") == 0 and not load.done():
            time.sleep(0.02)
        sql(f"KILL QUERY {loader.connection.thread_id()}")
        with pytest.raises(pymysql.MySQLError, match=r"interrupted|cancelled"):
            load.result()
    assert sql.one("SELECT hopvec_check('v')") == 1
