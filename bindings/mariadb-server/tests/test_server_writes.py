"""Every way to change a row, on every engine and kind of key."""

import pytest
from mariadb_support import vector
from vector_support import (
    COLUMNS,
    DISTANCE,
    DUPLICATE,
    ENGINES,
    QUERY,
    compare,
    point,
    rows,
    wait_until,
)
from vector_writes import CASCADES, CHILD, WRITES, check_around_moved_rows, make_family, move

SHAPES = {
    "integer key": ("PRIMARY KEY (id)", "InnoDB"),
    "descending key": ("PRIMARY KEY (id DESC)", "InnoDB"),
    "composite key": ("PRIMARY KEY (name, id), UNIQUE (id)", "InnoDB"),
    "string key": ("PRIMARY KEY (name), UNIQUE (id)", "InnoDB"),
    "prefix key": ("PRIMARY KEY (name(9)), UNIQUE (id)", "InnoDB"),
    "unique key as primary": ("UNIQUE (id)", "InnoDB"),
    "no primary key": ("UNIQUE (id) USING HASH", "InnoDB"),
    "compressed": ("PRIMARY KEY (id)", "InnoDB ROW_FORMAT=COMPRESSED"),
    "Aria": ("PRIMARY KEY (id)", "Aria"),
    "Aria without a log": ("PRIMARY KEY (id)", "Aria TRANSACTIONAL=0 ROW_FORMAT=DYNAMIC"),
    "MyISAM": ("PRIMARY KEY (id)", "MyISAM"),
    "MyISAM with fixed rows": ("UNIQUE (id) USING HASH", "MyISAM ROW_FORMAT=FIXED"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_write_does_what_it_does_without_the_index(sql, shape):
    keys, engine = SHAPES[shape]
    sql.create(keys=keys, engine=engine)
    sql(f"CREATE TABLE twin ({COLUMNS}, {keys}) ENGINE={engine}")
    sql.insert(1, 100, "twin")
    with sql.unaided():
        for write in WRITES:
            print(write)
            sql.run(write.format(t="twin"), write.format(t="t"))
            assert sorted(sql.check()) == sorted(sql(f"SELECT *, {DISTANCE} FROM twin"))


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("BIGINT UNSIGNED", "~seq"),
        ("DECIMAL(30, 10)", "seq / 7"),
        ("DOUBLE", "seq / 7e0"),
        ("BIT(13)", "seq"),
        ("DATETIME(6)", "'2020-01-01' + INTERVAL seq MICROSECOND"),
        ("UUID", "CONCAT('00000000-0000-1000-8000-', LPAD(seq, 12, '0'))"),
        ("CHAR(20) CHARSET utf8mb4", "CONCAT('ü', seq)"),
        ("VARCHAR(60) CHARSET utf16", "REPEAT(CONCAT(seq, '.'), seq MOD 9 + 1)"),
        ("VARBINARY(254)", "REPEAT(x'00', seq - 1)"),
    ],
)
def test_types_of_key(sql, kind, value):
    sql(f"CREATE TABLE t (k {kind} PRIMARY KEY, n INT, v VECTOR(8) NOT NULL, VECTOR INDEX (v))")
    with sql.unaided():
        sql(f"INSERT INTO t SELECT {value}, seq, {point('seq')} FROM seq_1_to_255")
        sql("DELETE FROM t WHERE n MOD 3 = 0")
        sql(f"UPDATE t SET v = {point('-n')} WHERE n MOD 2")
        rows = sql.check()
        assert len(rows) == 170
        keys = sql.column(f"SELECT k FROM t FORCE INDEX (v) ORDER BY {DISTANCE} LIMIT 170")
        assert keys == [row[0] for row in rows]


@pytest.mark.parametrize("engine", ENGINES)
def test_rows_that_are_the_same_in_every_column(sql, engine):
    sql.create(count=20, keys="", engine=engine)
    sql.run(*["INSERT INTO t SELECT * FROM t"] * 2)
    sql("DELETE FROM t WHERE id = 3 LIMIT 1")
    sql(f"UPDATE t SET v = {QUERY} WHERE id = 4 LIMIT 2")
    assert len(sql.check()) == 79


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("threads", [1, 4])
def test_statement_that_fails_half_way(sql, engine, threads):
    """InnoDB takes the first rows back, and the other engines keep them."""
    sql.set_global("hopvec_threads", threads)
    sql.create(count=0, engine=engine)
    sql.insert(1500, 1510)
    assert sql.error(f"INSERT INTO t {rows(1, 2000)}") == DUPLICATE
    assert len(sql.check()) == (11 if engine == "InnoDB" else 1510)
    change = f"UPDATE t SET v = IF(id = 1505, 'abc', {point('-id')}) ORDER BY id"
    sql.fails("Incorrect vector", change)
    sql.check_and_churn()


@pytest.mark.parametrize("engine", ENGINES)
def test_another_connection_finds_each_statements_last_rows(sql, engine):
    """A batch must not be left waiting for more."""
    sql.create(count=0, engine=engine)
    reader, total = sql.server.sql(), 0
    with sql.unaided():
        for count in (1, 2, 3, 4, 5, 8, 9, 16, 17, 33, 64, 65, 257, 1025):
            sql.insert(total + 1, total + count)
            total += count
            assert len(reader.check()) == total


@pytest.mark.parametrize("engine", ENGINES)
def test_load_data(sql, engine, tmp_path):
    sql.create(count=0, engine=engine)
    for verb, first, last in (("", 0, 600), ("IGNORE", 500, 700), ("REPLACE", 650, 900)):
        file = tmp_path / f"rows{first}"
        lines = (f"{id}\tx\t1\t{vector((verb, id)).hex()}\n" for id in range(first, last))
        file.write_text("".join(lines))
        sql(f"LOAD DATA INFILE '{file}' {verb} INTO TABLE t (id, name, tag, @v) SET v = UNHEX(@v)")
        assert len(sql.check()) == last


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_bulk_insert_into_an_empty_table(sql, ending):
    """Without these checks InnoDB keeps no undo record for each row."""
    sql.create(count=0)
    sql.run("SET unique_checks = 0, foreign_key_checks = 0", "BEGIN")
    sql.insert(1, 500)
    sql.insert(501, 600)
    sql(ending)
    assert len(sql.check()) == (600 if ending == "COMMIT" else 0)
    sql.check_and_churn()


def test_insert_delayed(sql):
    sql.create(engine="MyISAM")
    for id in range(101, 131):
        sql(f"INSERT DELAYED INTO t VALUES ({id}, '', 0, {point(id)})")
    wait_until(lambda: sql.one("SELECT COUNT(*) FROM t") == 130)
    assert len(sql.check()) == 130


@pytest.mark.parametrize("engine", ENGINES)
def test_update_of_other_columns_adds_nothing(server, engine):
    sql = server.sql()
    sql.create(engine=engine)
    sql.check()
    with sql.without("vectors", "removed_vectors"), sql.unaided():
        sql("UPDATE t SET tag = tag + 1")
        sql(f"UPDATE t SET name = 'longer than it was before', v = {point('id')}")
        sql.check()


@pytest.mark.parametrize("engine", ENGINES)
def test_update_after_a_delete(sql, engine):
    """InnoDB can mistake an update of a hidden table for the handler's previous change."""
    sql.create(engine=engine)
    sql.run("BEGIN", "DELETE FROM t WHERE id = 1", "UPDATE t SET tag = 77", "COMMIT")
    with sql.unaided():
        assert len(sql.check()) == 99


@pytest.mark.parametrize("engine", ENGINES)
def test_triggers(sql, engine):
    sql.create(engine=engine)
    sql.create("copy", engine=engine)
    sql("CREATE TABLE found (id INT, nearest INT)")
    for event, body in {
        "BEFORE INSERT": f"SET NEW.v = {point('NEW.id + 0.25')}",
        "BEFORE UPDATE": f"SET NEW.v = {point('NEW.id + NEW.tag / 100')}",
        "AFTER UPDATE": "UPDATE copy SET v = NEW.v WHERE id = NEW.id",
        "AFTER DELETE": "DELETE FROM copy WHERE id = OLD.id",
        "AFTER INSERT": """BEGIN
            DECLARE q BLOB DEFAULT NEW.v;
            INSERT INTO copy VALUES (NEW.id, NEW.name, NEW.tag, NEW.v);
            INSERT INTO found SELECT NEW.id, id FROM t FORCE INDEX (v)
              ORDER BY VEC_DISTANCE(v, q) LIMIT 1;
          END""",
    }.items():
        sql(f"CREATE TRIGGER `{event}` {event} ON t FOR EACH ROW {body}")
    sql.insert(101, 160)
    assert sql("SELECT COUNT(*), SUM(id = nearest) FROM found") == [(60, 60)]
    sql("UPDATE t SET tag = tag + 1 WHERE id MOD 2")
    sql("DELETE FROM t WHERE tag = 2")
    assert [row[-2:] for row in sql.check()] == [row[-2:] for row in sql.check("copy")]


def test_generated_vector_column_is_refused_as_by_mariadb(sql):
    for kind in ("STORED", "VIRTUAL"):
        columns = f"n INT NOT NULL, v VECTOR(8) AS ({point('n')}) {kind}"
        sql.fails("NOT NULL|generated", f"CREATE TABLE t ({columns}, VECTOR INDEX (v))")


def test_other_generated_columns_and_an_invisible_vector(sql):
    sql(
        "CREATE TABLE t (id INT PRIMARY KEY, twice INT AS (id * 2) VIRTUAL, "
        f"v VECTOR(8) NOT NULL INVISIBLE DEFAULT ({point('id')}), "
        "words TEXT AS (VEC_ToText(v)) VIRTUAL, KEY (twice), VECTOR INDEX (v))"
    )
    sql("INSERT INTO t (id) SELECT seq FROM seq_1_to_100")
    sql("UPDATE t SET id = id + 100, v = DEFAULT WHERE twice < 50")
    assert len(sql.check(where="twice MOD 4 = 0")) == 50


@pytest.mark.parametrize("engine", ["InnoDB", "MyISAM"])
@pytest.mark.parametrize("keys", ["PRIMARY KEY (id)", ""])
def test_system_versioning(sql, engine, keys):
    sql.create(keys=keys, engine=f"{engine} WITH SYSTEM VERSIONING")
    first = sql.check()
    sql("SET @then = NOW(6)")
    sql.churn()
    sql("UPDATE t SET tag = tag + 1 WHERE id < 50")
    now = sql.check()
    assert sql.check("t FOR SYSTEM_TIME AS OF @then") == first
    assert len(sql.check("t FOR SYSTEM_TIME ALL")) > len(now)
    sql("DELETE HISTORY FROM t")
    assert sql.check("t FOR SYSTEM_TIME ALL") == now


def test_portions_of_an_application_period(sql):
    sql(
        f"CREATE TABLE t ({COLUMNS}, s DATE DEFAULT '2000-01-01', e DATE DEFAULT '2030-01-01', "
        "PERIOD FOR p (s, e), PRIMARY KEY (id, p WITHOUT OVERLAPS), VECTOR INDEX (v))"
    )
    sql.insert(1, 40)
    portion = "t FOR PORTION OF p FROM '2010-01-01' TO '2020-01-01'"
    sql(f"UPDATE {portion} SET v = {point('-id')} WHERE id <= 10")
    sql(f"DELETE FROM {portion} WHERE id > 30")
    assert len(sql.check()) == 70


# ---- Cascades, of which the index is not told --------------------------------------------------


@pytest.mark.parametrize("cascade", CASCADES)
@pytest.mark.parametrize("keys", ["PRIMARY KEY (id)", "KEY (id)"])
def test_cascade(sql, cascade, keys):
    make_family(sql, keys)
    before, old = sql.check(), sql.server.sql()
    old("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    for ending in ("ROLLBACK", "COMMIT"):
        sql.run("BEGIN", *CASCADES[cascade])
        after = check_around_moved_rows(sql)
        assert check_around_moved_rows(old) == before != after
        sql(ending)
        assert check_around_moved_rows(sql) == (after if ending == "COMMIT" else before)
    assert check_around_moved_rows(old) == before


def test_keeper_mends_what_cascades_did(server):
    """Each cascade has a database of its own, so that they all wait for the keeper together."""
    families = []
    for nth, statements in enumerate(CASCADES.values()):
        sql, old = server.sql(), server.sql()
        sql.run(f"CREATE DATABASE d{nth}", f"USE d{nth}")
        make_family(sql)
        families.append((sql, old, statements))
    for nth, (sql, old, statements) in enumerate(families):
        old.run(f"USE d{nth}", "START TRANSACTION WITH CONSISTENT SNAPSHOT")
        sql.run(*statements)

    def needs_no_scan(sql):
        scans = sql.status("exact_scans")
        check_around_moved_rows(sql)
        return sql.status("exact_scans") == scans

    wait_until(lambda: all([needs_no_scan(sql) for sql, _, _ in families]))  # noqa: C419
    for _, old, _ in families:
        assert len(check_around_moved_rows(old)) == 100
        old("COMMIT")
    total = sum(len(sql.check()) for sql, _, _ in families)
    sql.wait_for_vectors(total)
    for sql, _, _ in families:
        check_around_moved_rows(sql)


@pytest.mark.parametrize("crash", [False, True])
def test_cascade_that_no_search_saw_before_the_file_was_lost(server, crash):
    sql = server.sql()
    make_family(sql)
    sql.run(*CASCADES["swap"], move(7, 700), "DELETE FROM parent WHERE id = 8")
    server.kill() if crash else server.stop()
    for file in server.files():
        file.unlink()
    sql = server.restart()
    for id in (7, 5, 6):
        distance = f"VEC_DISTANCE(v, {point(id)})"
        compare(sql.search(k=1, distance=distance), sql.scan(distance=distance), 1)
    assert len(sql.check()) == 99


def test_cascade_within_the_table_and_set_null(sql):
    sql("CREATE TABLE parent (id INT PRIMARY KEY) SELECT seq AS id FROM seq_0_to_9")
    sql.create(keys="PRIMARY KEY (id), FOREIGN KEY (tag) REFERENCES parent (id) ON DELETE SET NULL")
    sql("ALTER TABLE t ADD up INT, ADD FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE")
    sql("UPDATE t SET up = id DIV 2 WHERE id > 1")
    sql.run("DELETE FROM parent WHERE id < 5", "DELETE FROM t WHERE id = 3")
    assert len(sql.check()) == 64
    assert sql.check(where="tag IS NULL")


@pytest.mark.parametrize("lock", ["", "FOR UPDATE"])
@pytest.mark.parametrize("spelling", ["UPPER(name)", "CONCAT(name, ' ')"])
@pytest.mark.parametrize("cascade", ["DELETE", "UPDATE"])
def test_cascade_and_a_key_that_is_equal_but_spelt_otherwise(sql, cascade, spelling, lock):
    sql(f"CREATE TABLE parent (name VARCHAR(40) PRIMARY KEY) SELECT name FROM ({rows(1, 100)}) r")
    foreign = f"FOREIGN KEY (name) REFERENCES parent (name) ON {cascade} CASCADE"
    sql.create(keys=f"PRIMARY KEY (name), {foreign}")
    sql("BEGIN")  # The keeper can mend nothing meanwhile.
    if cascade == "DELETE":
        sql.run("DELETE FROM parent", f"INSERT INTO parent SELECT name FROM ({rows(1, 100)}) r")
    else:
        sql(f"UPDATE parent SET name = {spelling}")
        sql.check(lock=lock)
        sql("DELETE FROM t")
    sql(f"INSERT INTO t SELECT id, {spelling}, tag, v FROM ({rows(1, 100)}) r")
    assert len(sql.check(lock=lock)) == 100
    sql(f"UPDATE t SET v = {point('-id')} WHERE id MOD 2")
    sql.check(lock=lock)
    sql("COMMIT")
    sql.check(lock=lock)


@pytest.mark.parametrize(
    ("rule", "write"),
    [
        ("ON DELETE CASCADE", "DELETE FROM parent WHERE id < 3"),
        ("ON DELETE SET NULL", "DELETE FROM parent WHERE id < 3"),
        ("ON UPDATE CASCADE", "UPDATE parent SET id = id + 100 WHERE id < 3"),
    ],
)
def test_history_that_a_cascade_writes(sql, rule, write):
    sql("CREATE TABLE parent (id INT PRIMARY KEY) SELECT seq AS id FROM seq_0_to_9")
    keys = f"PRIMARY KEY (id), FOREIGN KEY (tag) REFERENCES parent (id) {rule}"
    sql.create(keys=keys, engine="InnoDB WITH SYSTEM VERSIONING")
    before = sql.check()
    sql.run("SET @then = NOW(6)", write)
    assert sql.check() != before
    assert sql.check("t FOR SYSTEM_TIME AS OF @then") == before
    sql.check("t FOR SYSTEM_TIME ALL")


@pytest.mark.parametrize("keys", ["PRIMARY KEY (id)", "PRIMARY KEY (id, tag)"])
def test_cascade_onto_rows_that_are_newer_than_the_snapshot(sql, keys):
    """The cascade makes them visible to its transaction."""
    sql("CREATE TABLE parent (id INT PRIMARY KEY) SELECT seq AS id FROM seq_0_to_9")
    sql.create(keys=f"{keys}, FOREIGN KEY (tag) REFERENCES parent (id) ON UPDATE CASCADE")
    old = sql.server.sql()
    old.run("SET innodb_snapshot_isolation = OFF", "START TRANSACTION WITH CONSISTENT SNAPSHOT")
    sql.insert(101, 120)
    old("UPDATE parent SET id = 77 WHERE id = 7")
    assert len(old.check()) == 102


def test_delete_cascade_that_is_dropped_before_a_search(sql):
    sql("CREATE TABLE parent (id INT PRIMARY KEY) SELECT seq AS id FROM seq_1_to_100")
    sql.create(keys=f"PRIMARY KEY (id), CONSTRAINT c {CHILD.removesuffix(' ON UPDATE CASCADE')}")
    sql.run("DELETE FROM parent WHERE id > 60", "ALTER TABLE t DROP FOREIGN KEY c")
    assert len(sql.check()) == 60


def test_cascade_that_is_added_or_dropped_in_place(sql):
    sql("CREATE TABLE parent (id INT PRIMARY KEY) SELECT seq AS id FROM seq_1_to_100")
    sql.create()
    sql.check()
    sql("SET foreign_key_checks = 0")
    sql(f"ALTER TABLE t ADD CONSTRAINT c {CHILD}, ALGORITHM=INPLACE")
    sql.run("SET foreign_key_checks = 1", move(5, 500))
    check_around_moved_rows(sql)
    sql.run(move(7, 700), "ALTER TABLE t FORCE, ALGORITHM=COPY", move(8, 800))
    assert len(check_around_moved_rows(sql)) == 100
    sql.run(move(6, 600), "ALTER TABLE t DROP FOREIGN KEY c")
    assert len(check_around_moved_rows(sql)) == 100
