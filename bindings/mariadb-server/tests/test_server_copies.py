"""Tables that come from elsewhere: a primary, a dump, a tablespace, or MariaDB's own index."""

import re
import secrets
import shutil
from pathlib import Path

import pymysql
import pytest
from mariadb_support import Replication
from vector_support import (
    COLUMNS,
    QUERY,
    compare,
    new_server,
    point,
    rows,
    search_statement,
    wait_until,
)
from vector_writes import CASCADES, WRITES, check_around_moved_rows, make_family

MANUAL = (Path(__file__).parents[3] / "docs/mariadb-server.md").read_text(encoding="utf-8")
SHAPES = {
    "keyed": {},
    "by_name": {"keys": "PRIMARY KEY (name), UNIQUE (id)"},
    "keyless": {"keys": "UNIQUE (id) USING HASH"},
    "aria": {"engine": "Aria"},
    "myisam": {"engine": "MyISAM"},
}


def make_tables(sql, count=100):
    for table, shape in SHAPES.items():
        sql.create(table, count, **shape)


def check_tables(sql):
    return {table: sorted(sql.check(table)) for table in SHAPES}


def churn_tables(sql, seed=1):
    for table in SHAPES:
        sql.churn(table, seed)
    return check_tables(sql)


# ---- Replication -------------------------------------------------------------------------------


@pytest.fixture(scope="module")
def replication(empty_data):
    with new_server(listen=True) as primary, new_server(empty_data) as replica:
        yield Replication(primary, replica)


@pytest.fixture
def pair(replication):
    """Connections to an empty database on the primary, and to its copy on the replica."""
    primary = replication.primary.new_database()
    replication.wait()
    yield primary, replication.replica.sql()
    replication.primary.close_connections()
    replication.replica.close_connections()


@pytest.mark.parametrize(
    "setting",
    [
        "binlog_format = ROW",
        "binlog_format = ROW, binlog_row_image = MINIMAL",
        "binlog_format = ROW, binlog_row_image = NOBLOB",
        "binlog_format = STATEMENT",
        "binlog_format = MIXED",
    ],
)
def test_replica_follows_every_write(replication, pair, setting):
    primary, replica = pair
    primary(f"SET {setting}")
    make_tables(primary)
    for nth, write in enumerate(WRITES):
        primary.run(*(write.format(t=table) for table in SHAPES))
        if nth % 5 == 0:
            replication.wait()
            assert check_tables(replica) == check_tables(primary), write
    primary.run("TRUNCATE aria", "ALTER TABLE keyless FORCE", "BEGIN", "DELETE FROM keyed")
    primary("ROLLBACK")
    last = churn_tables(primary)
    replication.wait()
    assert check_tables(replica) == last


@pytest.mark.parametrize("form", ["ROW", "STATEMENT"])
def test_replica_follows_cascades_and_xa(replication, pair, form):
    primary, replica = pair
    primary(f"SET binlog_format = {form}")
    make_family(primary)
    primary.run("XA START 'x'", *CASCADES["swap"], *CASCADES["delete"])
    primary.run(f"UPDATE t SET v = {point('-id')} WHERE id > 50", "XA END 'x'", "XA PREPARE 'x'")
    replication.wait()
    assert len(replica.check()) == 100
    primary("XA COMMIT 'x'")
    replication.wait()
    assert check_around_moved_rows(replica) == primary.check()


def test_keeper_writes_nothing_to_the_binary_log(replication, pair):
    for sql in pair:
        sql.set_global("binlog_format", "ROW")
    primary, replica = pair
    primary.create()
    primary.churn()
    replication.wait()
    removed = [sql.status("removed_vectors") for sql in pair]
    logs = [sql("SHOW MASTER STATUS") for sql in pair]
    primary("SET sql_log_bin = 0")
    for sql, before in zip(pair, removed, strict=True):
        sql.run("SET sql_log_bin = 0", "DELETE FROM t WHERE id < 10")
        wait_until(lambda sql=sql, before=before: sql.status("removed_vectors") > before)
    assert [sql("SHOW MASTER STATUS") for sql in pair] == logs
    assert replica.check() == primary.check()


def test_parallel_replica_that_is_killed(replication, pair):
    primary, replica = pair
    primary.create()
    replication.wait()
    replica("STOP SLAVE")
    for id in range(101, 500):
        primary(f"INSERT INTO t VALUES ({id}, '', 0, {point(id)})")
        primary(f"UPDATE t SET v = {point(-id)} WHERE id = {id // 2}")
    replica.run("SET GLOBAL slave_parallel_threads = 4", "START SLAVE")
    wait_until(lambda: replica.one("SELECT COUNT(*) FROM t") > 100)
    replication.replica.kill()
    replication.start(replication.replica, "--slave-parallel-threads=4", "--read-only")
    last = primary.check_and_churn()
    replication.wait()
    assert replication.replica.sql().check() == last


def test_replica_of_an_unmodified_primary(servers):
    primary, replica = servers(None, listen=True), servers()
    replication = Replication(primary, replica)
    sql = primary.restart("--log-bin=binlog", "--server-id=1", "--binlog-format=ROW", stock=True)
    sql.create()
    sql.churn()
    replication.wait()
    assert sorted(replica.sql().check()) == sorted(sql.scan())


# ---- Dumps and copies --------------------------------------------------------------------------


@pytest.mark.parametrize("options", [[], ["--single-transaction", "--skip-extended-insert"]])
def test_dump_restored_beside_the_original_and_over_it(sql, options):
    make_tables(sql)
    dumped = churn_tables(sql)
    dump = sql.server.client("mariadb-dump", "--hex-blob", *options, "test")
    later = churn_tables(sql, 2)
    copy = sql.server.sql()
    copy.run("CREATE DATABASE other", "USE other")
    sql.server.client("mariadb", "other", input=dump)
    assert check_tables(copy) == dumped
    diverged = churn_tables(copy, 3)
    assert check_tables(sql) == later
    sql.server.client("mariadb", "test", input=dump)
    assert (check_tables(sql), check_tables(copy)) == (dumped, diverged)


def test_data_directory_copied_without_the_files(server, servers):
    sql = server.sql()
    make_tables(sql)
    before = churn_tables(sql)
    server.stop()
    shutil.rmtree(server.indexes)
    copy = servers(server.data)
    sql = copy.restart()
    assert check_tables(sql) == before
    assert sql.status("repaired_vectors") == sum(map(len, before.values()))
    with sql.unaided():
        churn_tables(sql, 2)


def copy_table_files(folder, source, target, suffixes):
    files = [file for file in folder.iterdir() if re.fullmatch(rf"{source}(#i#\d+)?", file.stem)]
    for file in files:
        if file.suffix in suffixes:
            shutil.copy(file, file.with_name(file.name.replace(source, target, 1)))


def diverge(server, tables):
    """Tables that began as copies of each other must each keep their own rows."""
    sql = server.sql()
    for seed, table in enumerate(tables, 5):
        sql.check_and_churn(table, seed)
    sql(f"DELETE FROM {tables[0]} WHERE id < 50")
    expected = [sql.check(table) for table in tables]
    server.wait_for_keeper()
    assert [sql.check(table) for table in tables] == expected
    sql = server.restart()
    assert [sql.check(table) for table in reversed(tables)] == expected[::-1]
    sql(f"DROP TABLE {tables[0]}")
    sql.check_and_churn(tables[1], 9)


@pytest.mark.parametrize("keys", ["PRIMARY KEY (id)", "KEY (id)"])
def test_imported_tablespace(server, keys):
    sql = server.sql()
    sql.create("source", keys=keys)
    sql.create("target", 30, keys=keys)
    exported = sql.check_and_churn("source")
    sql.check("target")
    sql("ALTER TABLE target DISCARD TABLESPACE")
    sql.fails("discarded|missing|Tablespace", search_statement("target"))
    sql("FLUSH TABLES source FOR EXPORT")
    copy_table_files(server.data / "test", "source", "target", (".ibd", ".cfg"))
    sql("UNLOCK TABLES")
    sql.churn("source", 2)
    sql("ALTER TABLE target IMPORT TABLESPACE")
    assert sql.check("target") == exported
    diverge(server, ["source", "target"])


def test_tablespace_imported_back_into_its_own_table(server):
    sql, folder = server.sql(), server.data / "test"
    sql.create()
    exported = sql.check()
    sql("FLUSH TABLES t FOR EXPORT")
    copy_table_files(folder, "t", "saved", (".ibd", ".cfg"))
    sql("UNLOCK TABLES")
    sql.churn()
    sql.wait_for_vectors(len(sql.check()))
    sql("ALTER TABLE t DISCARD TABLESPACE")
    copy_table_files(folder, "saved", "t", (".ibd", ".cfg"))
    sql("ALTER TABLE t IMPORT TABLESPACE")
    assert sql.check() == exported
    sql.check_and_churn()


@pytest.mark.parametrize("engine", ["Aria", "MyISAM"])
def test_table_copied_as_files(server, engine):
    sql = server.sql()
    sql.create("source", engine=engine)
    exported = sql.check_and_churn("source")
    if engine == "Aria":  # It does not write even the table itself for an export.
        sql("FLUSH TABLES source")
    sql("FLUSH TABLES source FOR EXPORT")
    suffixes = (".frm", ".MYD", ".MYI", ".MAD", ".MAI")
    copy_table_files(server.data / "test", "source", "target", suffixes)
    sql("UNLOCK TABLES")
    assert sql.check("target") == exported
    diverge(server, ["source", "target"])


# ---- To and from MariaDB's own index -----------------------------------------------------------


def conversion(table):
    return f"ALTER TABLE `test`.`{table}` FORCE, ALGORITHM=COPY"


def writes(table):
    yield f"INSERT INTO {table} VALUES (900, '900', 0, {QUERY})"
    yield f"UPDATE {table} SET v = {QUERY} WHERE id = 2"
    yield f"DELETE FROM {table} WHERE id = 3"


def scan_tables(sql):
    return {table: sorted(sql.scan(table)) for table in SHAPES}


def test_mariadbs_index_is_refused_until_converted(server):
    sql = server.restart(stock=True)
    make_tables(sql)
    for table in SHAPES:
        sql.churn(table)
    sql.create("empty", 0)
    sql.create("dropped")
    sql.create("`odd``name`")
    before = scan_tables(sql)
    sql = server.restart()
    for table in SHAPES:
        for statement in (search_statement(table), *writes(table)):
            sql.fails(re.escape(conversion(table)), statement)
    assert scan_tables(sql) == before
    assert server.client("mariadb-dump", "test").count(b"INSERT INTO") == len(SHAPES) + 2
    sql("DROP TABLE dropped")
    with pytest.raises(pymysql.MySQLError) as refusal:
        sql.search("`odd``name`")
    sql(re.search("ALTER TABLE .* ALGORITHM=COPY", refusal.value.args[1])[0])
    sql.check("`odd``name`")
    sql.run(*map(conversion, [*SHAPES, "empty"]))
    assert check_tables(sql) == before
    churn_tables(sql, 2)
    sql.check_and_churn("empty")


def test_refusals_leave_mariadbs_index_whole(server):
    sql = server.restart(stock=True)
    make_tables(sql)
    sql = server.restart()
    for table in SHAPES:
        for statement in (search_statement(table), *writes(table)):
            sql.error(statement)
    server.wait_for_keeper()
    sql = server.restart(stock=True)
    for table in SHAPES:
        compare(sql.search(table, 10), sql.scan(table), 10)


@pytest.mark.parametrize("drop_first", [True, False])
def test_going_back(server, drop_first):
    sql = server.sql()
    make_tables(sql)
    before = churn_tables(sql)
    if drop_first:
        sql.run(*(f"DROP INDEX v ON {table}" for table in SHAPES))
    sql = server.restart(stock=True)
    for table in SHAPES:
        sql(f"CREATE VECTOR INDEX v ON {table} (v)" if drop_first else conversion(table))
        assert sorted(sql.scan(table)) == before[table]
        compare(sql.search(table, 10), before[table], 10)
        sql.churn(table, 2)
    sql = server.restart()
    sql.run(*map(conversion, SHAPES))
    churn_tables(sql, 3)


@pytest.mark.parametrize("count", [0, 100])
def test_unmodified_server_refuses_our_index_in_innodb(server, count):
    sql = server.sql()
    sql.create(count=count)
    before = sql.check()
    sql = server.restart(stock=True)
    for statement in (search_statement(k=10), *writes("t"))[: 4 if count else 2]:
        sql.error(statement)
    sql = server.restart()
    assert sql.check() == before
    sql.check_and_churn()


def test_documented_example(sql):
    [example] = re.findall(r"^CREATE TABLE items.*?(?=```)", MANUAL, re.DOTALL | re.MULTILINE)
    assert [sql(statement) for statement in example.split(";")[:-1]][-1] == [(2,)]


def test_documented_list_of_conversions(server):
    [listing] = re.findall(r"^SELECT CONCAT.*?;$", MANUAL, re.DOTALL | re.MULTILINE)
    sql = server.restart(stock=True)
    make_tables(sql)
    sql.create("`odd``name`")
    sql = server.restart()
    sql.run(*sql.column(listing))
    churn_tables(sql)
    sql.check("`odd``name`")


# ---- Encryption --------------------------------------------------------------------------------

INDEXED = f"({COLUMNS}, PRIMARY KEY (id), VECTOR INDEX (v))"
REFUSAL = "(?i)encrypt"


@pytest.fixture
def keys(tmp_path):
    """Options that give a server a key."""
    file = tmp_path / "keys"
    file.write_text(f"1;{secrets.token_hex(32)}\n")
    return ["--plugin-load-add=file_key_management", f"--file-key-management-filename={file}"]


def test_encrypted_table_is_refused(server, keys):
    sql = server.restart(*keys)
    sql.fails(REFUSAL, f"CREATE TABLE t {INDEXED} ENCRYPTED=YES")
    sql.fails(REFUSAL, f"CREATE TABLE t {INDEXED} ENCRYPTED=YES {rows(1, 10)}")
    sql(f"CREATE TABLE secret ({COLUMNS}) ENCRYPTED=YES {rows(1, 10)}")
    sql.fails(REFUSAL, "ALTER TABLE secret ADD VECTOR INDEX (v)")
    sql.fails(REFUSAL, "CREATE VECTOR INDEX v ON secret (v)")
    assert sql.column("SHOW TABLES") == ["secret"] and not server.files()
    sql.create()
    for algorithm in ("DEFAULT", "COPY", "INPLACE"):
        sql.fails(f"{REFUSAL}|COPY", f"ALTER TABLE t ENCRYPTED=YES, ALGORITHM={algorithm}")
    sql.check_and_churn()
    sql("ALTER TABLE t DROP INDEX v, ENCRYPTED=YES")
    sql("ALTER TABLE secret ADD VECTOR INDEX (v), ENCRYPTED=NO")
    assert len(sql.check("secret")) == 10


@pytest.mark.parametrize("engine", ["InnoDB", "Aria"])
def test_encryption_by_default_is_refused(server, keys, engine):
    sql = server.restart(*keys, f"--{engine.lower()}-encrypt-tables=ON")
    sql.fails(REFUSAL, f"CREATE TABLE t {INDEXED} ENGINE={engine}")
    sql(f"CREATE TABLE secret ({COLUMNS}) ENGINE={engine} {rows(1, 10)}")
    sql.fails(REFUSAL, "ALTER TABLE secret ADD VECTOR INDEX (v)")
    assert not server.files()
    sql.create(engine="InnoDB ENCRYPTED=NO" if engine == "InnoDB" else "InnoDB")
    sql.check_and_churn()


def test_encrypted_table_with_mariadbs_index_is_not_converted(server, keys):
    sql = server.restart(*keys, stock=True)
    sql.create(engine="InnoDB ENCRYPTED=YES")
    sql = server.restart(*keys)
    sql.error(search_statement())
    sql.fails(REFUSAL, conversion("t"))
    assert len(sql.scan()) == 100 and not server.files()
    sql("DROP INDEX v ON t")


def test_encryption_that_is_turned_on_later_removes_the_file(server, keys):
    sql = server.restart(*keys)
    sql.create()
    before = sql.check()
    sql("SET GLOBAL innodb_encrypt_tables = ON")
    wait_until(lambda: not server.files())
    for statement in (search_statement(), *writes("t")):
        sql.fails(REFUSAL, statement)
    assert not server.files()
    sql("ALTER TABLE t ENCRYPTED=NO")
    assert sql.check() == before
