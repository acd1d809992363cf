"""Statements on whole tables: the index follows, and its files go when it does."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from vector_support import COLUMNS, ENGINES, QUERY, point, rows, wait_until

each_engine = pytest.mark.parametrize("engine", ENGINES)


@each_engine
def test_rename_keeps_the_file(server, engine):
    sql = server.sql()
    sql.create("a", engine=engine)
    sql.create("b", 60, engine=engine)
    sql.churn("b")
    sql("CREATE DATABASE other")
    a, b, files = sql.check("a"), sql.check("b"), server.files()
    with sql.unaided():
        sql("RENAME TABLE a TO c, b TO a, c TO b")
        assert (sql.check("a"), sql.check("b")) == (b, a)
        sql("RENAME TABLE a TO other.`ü #i#01 -`")
        sql("ALTER TABLE b RENAME TO other.b")
        sql("DROP DATABASE test")
        sql("USE other")
        assert (sql.check("`ü #i#01 -`"), sql.check("b")) == (b, a)
    # By the time that a dropped table's file is gone, a renamed table's could have gone too.
    sql("CREATE DATABASE test")
    sql.create("dropped")
    assert len(server.files()) == 3
    sql("DROP TABLE dropped")
    if engine == "InnoDB":
        wait_until(lambda: len(server.files()) < 3)
        assert server.files() == files
    sql = server.restart()
    with sql.unaided():
        assert sql.check("other.b") == a
        sql.check_and_churn("other.b")
    assert server.files() >= files


ALTERS = [
    "FORCE",
    "FORCE, ALGORITHM=COPY",
    "ADD first_column INT DEFAULT 5 FIRST",
    "ADD last_column TEXT DEFAULT 'x'",
    "DROP first_column",
    "MODIFY v VECTOR(8) NOT NULL AFTER id",
    "MODIFY tag BIGINT",
    "ADD KEY (tag)",
    "ADD UNIQUE (name)",
    "DROP KEY tag",
    "MODIFY id BIGINT NOT NULL",
    "DROP PRIMARY KEY",
    "DROP KEY name",
    "ADD another INT, FORCE",
    "ORDER BY tag",
    "ADD PRIMARY KEY (name, id)",
    "CONVERT TO CHARACTER SET latin1",
    "COMMENT 'changed', AUTO_INCREMENT = 7",
    "ROW_FORMAT=DYNAMIC",
    "DISABLE KEYS",
    "ENABLE KEYS",
    "DROP KEY v, ADD VECTOR INDEX (v) M=20",
    "ENGINE=MyISAM",
    "ENGINE=Aria",
    "ENGINE=InnoDB",
]


@each_engine
def test_alter(sql, engine):
    sql.create(engine=engine)
    for seed, change in enumerate(ALTERS, 1):
        print(change)
        sql(f"ALTER TABLE t {change}")
        sql.check_and_churn(seed=seed)


@pytest.mark.parametrize("keys", ["PRIMARY KEY (id)", "PRIMARY KEY (name)", ""])
def test_alter_without_a_copy(server, keys):
    """Those that rebuild a table with no primary key give its rows new positions."""
    sql = server.sql()
    sql.create(keys=keys)
    sql.churn()
    for seed, change in enumerate(
        [
            "ADD a INT DEFAULT 5 FIRST, ALGORITHM=INSTANT",
            "MODIFY v VECTOR(8) NOT NULL FIRST, ALGORITHM=INSTANT",
            "DROP a, ALGORITHM=INSTANT",
            "ALTER tag SET DEFAULT 3, ALGORITHM=INSTANT",
            "FORCE, ALGORITHM=INPLACE",
            "MODIFY tag INT NOT NULL, ALGORITHM=INPLACE",
            "ROW_FORMAT=COMPACT, ALGORITHM=INPLACE",
        ],
        2,
    ):
        print(change)
        sql(f"ALTER TABLE t {change}")
        last = sql.check_and_churn(seed=seed)
    assert server.restart(crash=True).check() == last


@pytest.mark.parametrize("keys", ["PRIMARY KEY (name)", "PRIMARY KEY (name, id)"])
@pytest.mark.parametrize("length", [41, 60])
def test_lengthening_a_string_key(server, keys, length):
    sql = server.sql()
    sql.create(keys=keys)
    before = sql.check()
    sql(f"ALTER TABLE t MODIFY name VARCHAR({length}) NOT NULL")
    assert sql.check() == before
    sql(
        f"INSERT INTO t SELECT seq, LPAD(seq, {length}, '𝄞'), 0, {point('seq')} FROM seq_201_to_230"
    )
    after = sql.check_and_churn()
    assert len(after) > 120
    assert server.restart().check() == after


@each_engine
def test_alter_of_the_vector_and_its_index(sql, engine):
    sql.create(engine=engine)
    before = sql.check()
    sql("ALTER TABLE t RENAME COLUMN v TO w")
    assert sql.check(distance=f"VEC_DISTANCE(w, {QUERY})") == before
    sql.run("ALTER TABLE t RENAME COLUMN w TO v", "ALTER TABLE t RENAME INDEX v TO w")
    sql.churn()
    sql.run("ALTER TABLE t RENAME INDEX w TO v", "ALTER TABLE t ALTER INDEX v IGNORED")
    sql.churn(seed=2)
    sql("ALTER TABLE t ALTER INDEX v NOT IGNORED")
    sql.check()
    sql("ALTER TABLE t DROP INDEX v, ADD VECTOR INDEX (v) DISTANCE=cosine")
    sql.check(distance=f"VEC_DISTANCE_COSINE(v, {QUERY})")
    sql("ALTER TABLE t MODIFY v VECTOR(9) NOT NULL")
    sql.check(distance=f"VEC_DISTANCE(v, CONCAT({QUERY}, x'0000803f'))")
    sql.run("DROP INDEX v ON t", "DELETE FROM t WHERE tag = 1", "CREATE VECTOR INDEX v ON t (v)")
    sql.check(distance=f"VEC_DISTANCE_EUCLIDEAN(v, CONCAT({QUERY}, x'0000803f'))")


@each_engine
def test_alter_that_fails_leaves_the_index_as_it_was(sql, engine):
    sql.create(engine=engine)
    before = sql.check()
    with sql.unaided():
        sql.fails("Duplicate", "ALTER TABLE t ADD UNIQUE (tag)")
        assert sql.check() == before
        sql.check_and_churn()


@pytest.mark.parametrize("keys", ["PRIMARY KEY (id)", "KEY (id)"])
def test_alter_while_others_write_and_search(sql, keys):
    sql.create(count=1500, keys=keys)
    ending = threading.Event()

    def write(nth):
        writer, id = sql.server.sql(), 10**6 * nth
        writer("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        while not ending.is_set():
            id += 1
            writer(f"INSERT INTO t VALUES ({id}, '', 0, {point(0.5)})")
            writer(f"UPDATE t SET v = {point(id)} WHERE id = {id}")
            writer(f"DELETE FROM t WHERE id = {id - 5}")
            assert writer.search(k=1, distance=f"VEC_DISTANCE(v, {point(id)})")[0][0] == id

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, nth) for nth in (1, 2)]
        try:
            for _ in range(2):
                sql.run("ALTER TABLE t FORCE, ALGORITHM=COPY", "FLUSH TABLES", "OPTIMIZE TABLE t")
                sql.run("ALTER TABLE t FORCE", "RENAME TABLE t TO u, u TO t")
        finally:
            ending.set()
        for writer in writers:
            writer.result()
    sql.check()


@each_engine
@pytest.mark.parametrize("locked", [False, True])
def test_truncate(sql, engine, locked):
    sql.create(engine=engine)
    for seed in (1, 2):
        sql.run(*["LOCK TABLES t WRITE"] * locked, "TRUNCATE t")
        assert sql.check() == []
        for id in range(1, 31):
            sql(f"INSERT INTO t VALUES ({id}, '', 0, {point(id + seed / 10)})")
        assert len(sql.check()) == 30
        sql("UNLOCK TABLES")
        sql.check_and_churn(seed=seed)


@each_engine
def test_new_table_under_an_old_name(sql, engine):
    sql.create(engine=engine)
    sql("CREATE TABLE alike LIKE t")
    assert sql.check("alike") == []
    sql("DROP TABLE t")
    sql.create_long("t", 50, 3)
    assert len(sql.check(distance="VEC_DISTANCE(v, VEC_FromText('[1, 2, 3]'))")) == 50
    sql(f"CREATE OR REPLACE TABLE t ({COLUMNS}, VECTOR INDEX (v)) ENGINE={engine} {rows(7, 77)}")
    assert len(sql.check()) == 71
    sql.check_and_churn("alike")


def test_drop_or_truncate_that_a_foreign_key_refuses(sql):
    sql.create()
    sql("CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id))")
    before = sql.check()
    for statement in ("DROP TABLE t", "TRUNCATE t"):
        sql.fails("foreign key", statement)
        assert sql.check() == before
    sql.check_and_churn()


def test_server_without_innodb(server):
    sql = server.restart("--skip-innodb", "--default-storage-engine=Aria")
    sql.create(engine="Aria")
    sql.wait_for_vectors(len(sql.check_and_churn()))


@each_engine
def test_temporary_table_is_refused_as_by_mariadb(sql, engine):
    statement = f"CREATE TEMPORARY TABLE t ({COLUMNS}, VECTOR INDEX (v)) ENGINE={engine}"
    sql.fails("Cannot create VECTOR index on temporary", statement)


@each_engine
def test_maintenance(sql, engine):
    sql.create(engine=engine)
    for seed, statement in enumerate(
        [
            "CHECK TABLE t EXTENDED",
            "CHECK TABLE t FOR UPGRADE",
            "ANALYZE TABLE t PERSISTENT FOR ALL",
            "OPTIMIZE TABLE t",
            "REPAIR TABLE t",
            "REPAIR TABLE t EXTENDED",
            "REPAIR TABLE t QUICK",
        ],
        1,
    ):
        before = sql.check_and_churn(seed=seed)
        sql("DELETE FROM t WHERE id = %s", before.pop()[0])
        assert [row for row in sql(statement) if row[2].lower() in ("error", "warning")] == []
        assert sql.check() == before, statement


@each_engine
def test_lock_tables(sql, engine):
    sql.create(engine=engine)
    sql("LOCK TABLES t WRITE, seq_100001_to_100020 READ, seq_200001_to_200020 READ")
    sql.check_and_churn()
    sql.server.wait_for_keeper()
    sql.run("FLUSH TABLES t", "ALTER TABLE t ADD KEY (tag)")
    last = sql.check_and_churn(seed=2)
    sql("LOCK TABLES t READ")
    assert sql.check() == sql.server.sql().check() == last
    sql("UNLOCK TABLES")
    sql.check_and_churn(seed=3)


@pytest.mark.parametrize("count", [0, 100])
def test_lock_tables_within_a_transaction(sql, count):
    sql.create(count=count)
    before = sql.check()
    sql.run("SET autocommit = 0", "LOCK TABLES t WRITE, seq_100001_to_100020 READ")
    sql.check_and_churn()
    sql("ROLLBACK")
    assert sql.check() == before
    after = sql.check_and_churn()
    sql.run("COMMIT", "UNLOCK TABLES")
    assert sql.server.sql().check() == after


@each_engine
def test_flush_tables_costs_no_repair(sql, engine):
    sql.create(engine=engine)
    with sql.unaided():
        for seed, flush in enumerate(["", "t", "WITH READ LOCK", "t FOR EXPORT"], 1):
            sql.churn(seed=seed)
            sql(f"FLUSH TABLES {flush}")
            assert sql.check() == sql.server.sql().check()
            sql("UNLOCK TABLES")


def test_more_tables_than_the_table_cache_holds(sql):
    sql.set_global("table_open_cache", 10)
    tables = [f"t{nth}" for nth in range(25)]
    for nth, table in enumerate(tables):
        sql.create(table, 10 + nth, engine=ENGINES[nth % 3])
    with sql.unaided():
        for table in tables:
            sql.check_and_churn(table)


@pytest.mark.parametrize("option", ["--read-only", "--innodb-read-only", "--transaction-read-only"])
def test_read_only_server_repairs_and_searches(server, option):
    sql = server.sql()
    sql.create()
    sql.run("CREATE USER reader@localhost", "GRANT SELECT ON test.t TO reader@localhost")
    before = sql.check_and_churn()
    server.stop()
    for file in server.files():
        file.unlink()
    sql = server.restart(option)
    sql.connection = server.connect("test", "reader")
    sql("SET mhnsw_ef_search = 1000")
    assert sql.check() == before
    assert server.restart().check() == before


def test_backup_locks_stop_the_keeper_but_not_searches(sql):
    sql.create()
    before, backup = sql.check_and_churn(), sql.server.sql()
    backup.run("BACKUP STAGE START", "BACKUP STAGE BLOCK_COMMIT")
    assert sql.check() == before
    backup("BACKUP STAGE END")
    sql.server.wait_for_keeper()
    assert sql.check() == before


# ---- Files -------------------------------------------------------------------------------------

ENDS = [
    "DROP TABLE {0}",
    "DROP INDEX v ON {0}",
    "ALTER TABLE {0} DROP v",
    "CREATE OR REPLACE TABLE {0} (id INT)",
    "ALTER TABLE {0} FORCE, ALGORITHM=COPY; DROP TABLE {0}",
    "TRUNCATE {0}; INSERT INTO {0} " + rows(1, 5) + "; DROP TABLE {0}",
    "RENAME TABLE {0} TO {0}_new; DROP TABLE {0}_new",
    "CREATE DATABASE {0}; RENAME TABLE {0} TO {0}.t; DROP DATABASE {0}",
]


@pytest.mark.parametrize("event", ["nothing", "restart before", "crash after"])
def test_files_go_with_their_tables_and_others_stay(server, event):
    sql = server.sql()
    for engine in ENGINES:
        sql.create(engine, engine=engine)
    kept = server.files()
    assert len(kept) == 3
    doomed = {f"{engine}{n}": (engine, end) for engine in ENGINES for n, end in enumerate(ENDS)}
    for table, (engine, _) in doomed.items():
        sql.create(table, 5, engine=engine)
    assert len(server.files()) >= 3 + len(doomed)
    strange = server.indexes / "notes.txt"
    strange.write_text("not hopvec's")
    sql.close()
    sql = server.sql() if event == "nothing" else server.restart()
    for table, (_, end) in doomed.items():
        sql.run(*end.format(table).split("; "))
    if event == "crash after":
        sql = server.restart(crash=True)
    wait_until(lambda: len(server.files()) <= 3)
    assert server.files() == kept and strange.exists()
    with sql.unaided():
        for engine in ENGINES:
            sql.check(engine)
    assert (sql.status("indexes"), sql.status("vectors")) == (3, 300)


def test_replaced_indexes_leave_no_file_behind(server):
    sql = server.sql()
    for engine in ENGINES:
        sql.create(engine, engine=engine)
        sql.fails("Duplicate", f"ALTER TABLE {engine} ADD UNIQUE (tag)")
        sql.run(f"OPTIMIZE TABLE {engine}", f"TRUNCATE {engine}")
        sql.insert(1, 50, engine)
        sql(f"DELETE FROM {engine}")
        sql.insert(1, 30, engine)
    wait_until(lambda: (len(server.files()), sql.status("vectors")) == (3, 90))
    for engine in ENGINES:
        assert len(sql.check(engine)) == 30


def test_files_in_another_folder(server, tmp_path):
    option = f"--hopvec-dir={tmp_path / 'indexes'}"
    sql = server.restart(option)
    sql.create()
    assert len(list(tmp_path.glob("indexes/*.versioned"))) == 1 and not server.files()
    assert sql.column("SHOW TABLES") == ["t"]
    sql = server.restart(option)
    with sql.unaided():
        before = sql.check()
    sql = server.restart()
    assert sql.check() == before
    after = sql.check_and_churn()
    assert server.restart(option).check() == after
