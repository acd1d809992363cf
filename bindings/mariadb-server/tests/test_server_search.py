"""Which rows a search gives, in every form that SQL can ask for them."""

import math

import pytest
from mariadb_support import blob, floats, vector
from vector_support import (
    DISTANCE,
    ENGINES,
    EVERY_ROW,
    QUERY,
    compare,
    literal,
    long_vector,
    point,
    search_statement,
)

METRICS = ["euclidean", "cosine"]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("metric", METRICS)
def test_unchanged_sql_uses_the_index(sql, engine, metric):
    sql.create(count=500, engine=engine, index=f"DISTANCE={metric}")
    exact = sql.column(f"SELECT id FROM t ORDER BY VEC_DISTANCE_{metric}(v, {QUERY}) + 0 LIMIT 7")
    for function in ("VEC_DISTANCE", f"VEC_DISTANCE_{metric}"):
        for arguments in (f"v, {QUERY}", f"{QUERY}, v"):
            statement = f"SELECT id FROM t ORDER BY {function}({arguments}) LIMIT 7"
            assert sql.uses_index(statement)
            hits = sql.status("cache_hits")
            with sql.unaided():
                assert sql.column(statement) == exact
            assert sql.status("cache_hits") > hits


def test_what_the_index_cannot_answer_is_left_to_a_scan(sql):
    sql.create()
    for order in (f"VEC_DISTANCE_COSINE(v, {QUERY})", f"{DISTANCE} DESC", f"tag, {DISTANCE}"):
        statement = f"SELECT id FROM t {{}} ORDER BY {order} LIMIT 5"
        assert not sql.uses_index(statement.format(""))
        assert sql(statement.format("")) == sql(statement.format("IGNORE INDEX (v)"))


def test_index_options_and_their_defaults(sql):
    sql.run("SET mhnsw_default_distance = cosine", "SET mhnsw_default_m = 9")
    sql.create("by_default")
    sql.create("low", index="M=3 DISTANCE=euclidean")
    sql.create("high", index="M=200 DISTANCE=euclidean")
    sql.run("SET mhnsw_default_distance = euclidean", "FLUSH TABLES")
    sql.check("by_default", distance=f"VEC_DISTANCE_COSINE(v, {QUERY})")
    assert sql.check("low") == sql.check("high")
    assert "`M`='200'" in sql("SHOW CREATE TABLE high")[0][1]


@pytest.mark.parametrize("engine", ENGINES)
def test_tables_of_a_few_rows(sql, engine):
    sql.create(count=0, engine=engine)
    assert sql.check() == []
    for id in range(1, 4):
        sql.insert(id, id)
        assert len(sql.check(ks=(1, 0, 2, 3, 4, 2**32, 2**64 - 1))) == id
    for id in range(1, 4):
        sql("DELETE FROM t WHERE id = %s", id)
        assert len(sql.check()) == 3 - id


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("ef", [1, "DEFAULT"])
def test_where_fills_the_limit_however_narrow_the_search(sql, engine, ef):
    sql.create(count=3000, engine=engine)
    sql.churn()
    sql(f"SET mhnsw_ef_search = {ef}")
    farthest = sorted(row[-1] for row in sql.scan())[-12]
    for where in (
        "TRUE",
        "tag = 3",
        "id MOD 100 = 7",
        "id MOD 1000 = 7",
        "tag = 77",
        f"{DISTANCE} >= {farthest}",
    ):
        scan = sql.scan(where=where)
        for k in (1, 10, 200, EVERY_ROW):
            hits = sql.search(k=k, where=where)
            assert len(hits) == min(k, len(scan)), (where, k)
            compare(hits, set(hits) & set(scan), k)


@pytest.mark.parametrize("every", [2, 30, 700])
@pytest.mark.parametrize(
    "form",
    [
        "FROM t FORCE INDEX (v) STRAIGHT_JOIN few ON t_id = id",
        "FROM t FORCE INDEX (v) WHERE (SELECT COUNT(*) FROM few WHERE t_id = id)",
        "FROM t FORCE INDEX (v) WHERE RAND() < 2 AND id MOD {every} = 0",
    ],
    ids=["join", "subquery", "side effect"],
)
def test_filter_that_the_index_cannot_apply_fills_the_limit_in_order(sql, form, every):
    sql.create_long("t", 2100, 32)
    sql(f"CREATE TABLE few (t_id INT PRIMARY KEY) SELECT id t_id FROM t WHERE id MOD {every} = 0")
    sql("SET mhnsw_ef_search = 1, join_cache_level = 0")
    for seed in range(10):
        distance = f"VEC_DISTANCE(v, {literal(long_vector(f'query {seed}', 32))})"
        for k in (3, 10, 70):
            statement = f"SELECT id, {distance} d {form.format(every=every)} ORDER BY d LIMIT {k}"
            hits = sql(statement)
            assert len(hits) == min(k, 2100 // every)
            compare(hits, set(hits), k)
    assert sql.uses_index(statement)


NEAR = f"FROM t {{hint}} ORDER BY {DISTANCE}"
FORMS = {
    "offset": f"SELECT id {NEAR} LIMIT 10 OFFSET 390",
    "offset past the end": f"SELECT id {NEAR} LIMIT 10 OFFSET 500",
    "no column": f"SELECT 1 {NEAR} LIMIT 3",
    "other key's columns": f"SELECT id, tag {NEAR} LIMIT 9",
    "text": f"SELECT note, VEC_ToText(v) {NEAR} LIMIT 9",
    "fetch first": f"SELECT id {NEAR} OFFSET 2 ROWS FETCH FIRST 4 ROWS ONLY",
    "with ties": f"SELECT id {NEAR} FETCH FIRST 4 ROWS WITH TIES",
    "indexed where": f"SELECT id FROM t {{hint}} WHERE tag IN (1, 2) ORDER BY {DISTANCE} LIMIT 9",
    "key range": f"SELECT id FROM t {{hint}} WHERE id > 380 ORDER BY {DISTANCE} LIMIT 9",
    "having": f"SELECT id FROM t {{hint}} HAVING id MOD 50 = 0 ORDER BY {DISTANCE} LIMIT 5",
    "join": f"SELECT id, t_id FROM t {{hint}} STRAIGHT_JOIN few ON t_id = id "
    f"ORDER BY {DISTANCE} LIMIT 6",
    "left join": f"SELECT id, t_id FROM t {{hint}} LEFT JOIN few ON t_id = id WHERE t_id IS NULL "
    f"ORDER BY {DISTANCE} LIMIT 30",
    "self-join": "SELECT t.id, b.name FROM t {hint} STRAIGHT_JOIN t b ON b.id = t.id + 380 "
    f"ORDER BY VEC_DISTANCE(t.v, {QUERY}) LIMIT 6",
    "in": f"SELECT id FROM t {{hint}} WHERE id + 0 IN (SELECT t_id FROM few) OR tag < 0 "
    f"ORDER BY {DISTANCE} LIMIT 6",
    "derived": f"SELECT * FROM (SELECT id, name {NEAR} LIMIT 20) d WHERE id > 100 ORDER BY id",
    "common table": f"WITH c AS (SELECT id {NEAR} LIMIT 4) "
    "SELECT a.id, b.id FROM c a, c b ORDER BY 1, 2",
    "union": f"(SELECT id {NEAR} LIMIT 5) UNION ALL "
    f"(SELECT id FROM t {{hint}} ORDER BY VEC_DISTANCE(v, {point(7)}) LIMIT 5) ORDER BY id",
    "query from the table": "SELECT id FROM t {hint} "
    "ORDER BY VEC_DISTANCE(v, (SELECT v FROM t WHERE id = 5)) LIMIT 5",
    "correlated": "SELECT seq, (SELECT id FROM t {hint} WHERE (id + seq) MOD 97 = 0 "
    f"ORDER BY {DISTANCE} LIMIT 1) FROM seq_1_to_150",
    "search within a search": "SELECT id, (SELECT b.id FROM t b {hint} WHERE b.id MOD 40 = "
    f"t.id MOD 40 ORDER BY VEC_DISTANCE(b.v, {point(7)}) LIMIT 1) {NEAR} LIMIT 30",
}


@pytest.mark.parametrize("engine", ["InnoDB", "Aria"])
def test_forms_of_statement(sql, engine, subtests):
    sql.create(count=400, keys="PRIMARY KEY (id), KEY (tag)", engine=engine)
    sql("ALTER TABLE t ADD note TEXT DEFAULT REPEAT(name, 600)")
    sql("CREATE TABLE few (t_id INT PRIMARY KEY) SELECT seq * 40 AS t_id FROM seq_1_to_10")
    for name, form in FORMS.items():
        with subtests.test(name):
            statement = form.format(hint="FORCE INDEX (v)")
            exact = sql(form.format(hint="IGNORE INDEX (v)"))
            assert sql(statement) == exact
            assert sql(form.format(hint="")) == exact
            assert sql.uses_index(statement)


def test_rows_are_read_only_for_more_than_their_keys(sql):
    sql.create(keys="PRIMARY KEY (id, tag)")
    sql("ALTER TABLE t MODIFY name VARBINARY(40)")
    sql("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, name(3), tag)")
    for columns, reads in {"tag, id": 0, "name": 9, "id, v": 9, f"id, {DISTANCE}": 9}.items():
        statement = f"SELECT {columns} FROM t {{}} INDEX (v) ORDER BY {DISTANCE} LIMIT 9"
        exact = sql(statement.format("IGNORE"))
        sql("FLUSH STATUS")
        assert sql(statement.format("FORCE")) == exact
        assert sql("SHOW STATUS LIKE 'Handler_read_rnd'")[0][1] == str(reads)


def test_correlated_query_vector(sql):
    sql.create()
    form = (
        "SELECT id, (SELECT b.id FROM t b {} WHERE b.id <> a.id "
        "ORDER BY VEC_DISTANCE(b.v, a.v) LIMIT 1) FROM t a"
    )
    assert sql(form.format("FORCE INDEX (v)")) == sql(form.format("IGNORE INDEX (v)"))


def test_found_rows_counts_past_the_limit(sql):
    sql.create(count=700)
    sql("SET mhnsw_ef_search = DEFAULT")
    sql(f"SELECT SQL_CALC_FOUND_ROWS id FROM t FORCE INDEX (v) ORDER BY {DISTANCE} LIMIT 3")
    assert sql.one("SELECT FOUND_ROWS()") == 700


def test_views(sql):
    sql.create(count=400)
    sql("CREATE VIEW some_rows AS SELECT id, v FROM t WHERE id MOD 40 = 1")
    sql(f"CREATE VIEW nearest AS SELECT id FROM t ORDER BY {DISTANCE} LIMIT 5")
    through_view = f"SELECT id FROM some_rows ORDER BY {DISTANCE} LIMIT 5"
    for seed in (1, 2):
        assert sql.uses_index(through_view) and sql.uses_index("SELECT * FROM nearest")
        assert sql.column(through_view) == [row[0] for row in sql.check(where="id MOD 40 = 1")[:5]]
        assert sql.column("SELECT * FROM nearest") == [row[0] for row in sql.check()[:5]]
        sql.churn(seed=seed)


def test_prepared_statement_many_times(sql):
    sql.create(count=300)
    sql(
        "PREPARE s FROM %s", search_statement(k="?", where="tag = ?", distance="VEC_DISTANCE(v, ?)")
    )
    for nth in range(60):
        if nth % 20 == 10:
            sql.churn(seed=nth)
            sql("FLUSH TABLES" if nth < 30 else "ALTER TABLE t FORCE")
        query, tag, k = literal(vector(nth)), nth % 10, nth % 7 * 9
        hits = sql(f"EXECUTE s USING {query}, {tag}, {k}")
        compare(hits, sql.scan(where=f"tag = {tag}", distance=f"VEC_DISTANCE(v, {query})"), k)


@pytest.mark.parametrize("engine", ENGINES)
def test_stored_function_called_for_each_row(sql, engine):
    """Its table stays locked from one call to the next."""
    sql.create(engine=engine)
    sql(
        "CREATE FUNCTION nearest(q BLOB) RETURNS INT READS SQL DATA "
        "RETURN (SELECT id FROM t FORCE INDEX (v) ORDER BY VEC_DISTANCE(v, q) LIMIT 1)"
    )
    assert sql.column("SELECT nearest(v) = id FROM t") == [1] * 100


@pytest.mark.parametrize("engine", ENGINES)
def test_stored_function_that_writes_and_searches(sql, engine):
    sql.create(engine=engine)
    sql(
        f"""CREATE FUNCTION add_and_find(n INT) RETURNS INT BEGIN
              DECLARE q BLOB DEFAULT {point("n")};
              INSERT INTO t VALUES (n, 'new', 0, q);
              RETURN (SELECT id FROM t FORCE INDEX (v) ORDER BY VEC_DISTANCE(v, q) LIMIT 1);
            END"""
    )
    assert sql.column("SELECT add_and_find(seq) FROM seq_201_to_260") == list(range(201, 261))
    assert len(sql.check()) == 160


@pytest.mark.parametrize("metric", METRICS)
def test_many_equal_vectors(sql, metric):
    sql.create(index=f"DISTANCE={metric}")
    sql(f"INSERT INTO t SELECT seq, 'twin', 0, {point('1 + seq MOD 2')} FROM seq_1001_to_2500")
    distance = f"VEC_DISTANCE(v, {point(1)})"
    sql.check(distance=distance, ks=(10, 751, 752, EVERY_ROW))
    sql("SET mhnsw_ef_search = DEFAULT")
    assert len(set(sql.search(distance=distance))) == 1600
    for id in (1001, 1777, 2500):
        assert len(sql.search(k=1, where=f"id + 0 = {id}", distance=distance)) == 1


def test_order_of_rows_nearer_together_than_floats_can_tell(sql):
    """hopvec's distances have 24 bits, and VEC_DISTANCE's have 53."""
    sql("CREATE TABLE t (id INT PRIMARY KEY, v VECTOR(2) NOT NULL, VECTOR INDEX (v))")
    sql("INSERT INTO t SELECT seq, VEC_FromText(JSON_ARRAY(1000, SIN(seq) / 10)) FROM seq_1_to_300")
    for k in (10, 100, 300):
        hits = sql.search(k=k, distance="VEC_DISTANCE(v, VEC_FromText('[0, 0]'))")
        assert len(hits) == k
        compare(hits, set(hits), k)


# ---- Vectors that hopvec itself refuses -------------------------------------------------------

ORDINARY = [floats(vector(seed, 4)) for seed in range(40)]
ODD = [
    [0, 0, 0, 0],
    [-0.0, 0, 0, 0],
    [1e-45, 0, 0, 0],
    [1e-40, -1e-41, 1e-42, 0],
    [1e-30, 2e-30, 0, 0],
    [1e-20, 0, 3e-20, 0],
    [1e-40, 1, 0, 0],
    [1e10, 0, 0, -1e10],
    [1e18, 0, 0, 0],
    [-1e18, 1e18, -1e18, 1e18],
    [0, 1.8e19, 0, 0],
]


def make_odd_table(sql, metric, engine="InnoDB"):
    sql(
        "CREATE TABLE t (id INT PRIMARY KEY, v VECTOR(4) NOT NULL, "
        f"VECTOR INDEX (v) DISTANCE={metric}) ENGINE={engine}"
    )
    values = [f"({id}, {literal(blob(v))})" for id, v in enumerate([*ORDINARY, *ODD])]
    sql(f"INSERT INTO t VALUES {', '.join(values)}")


def check_odd_table(sql):
    """Under cosine VEC_DISTANCE gives NaN for zero, and may give an infinity for a tiny vector.

    Zero must come after the rows with a distance. The tiny ones may be anywhere.
    """
    zeros = sql.column("SELECT id FROM t WHERE v IN %s", [blob(values) for values in ODD[:2]])
    for query in (ORDINARY[0], *ODD):
        distance = f"VEC_DISTANCE(v, {literal(blob(query))})"
        finite = f"{distance} > -1 AND {distance} < 1e300"
        scan = dict(sql(f"SELECT id, IF({finite}, {distance}, NULL) FROM t IGNORE INDEX (v)"))
        exact = sorted(value for value in scan.values() if value is not None)
        for k in (5, 45, EVERY_ROW):
            ids = sql.column(f"SELECT id FROM t FORCE INDEX (v) ORDER BY {distance} LIMIT {k}")
            assert len(set(ids)) == len(ids) == min(k, len(scan))
            found = [scan[id] for id in ids if scan[id] is not None]
            assert found == sorted(found), query
            assert found == pytest.approx(exact[: len(found)], rel=1e-5, abs=1e-15), query
            early = ids[: len(exact)]
            assert not [id for id in zeros if scan[id] is None and id in early], query


@pytest.mark.parametrize("metric", METRICS)
def test_odd_vectors_as_rows_and_as_queries(server, metric):
    sql = server.sql()
    make_odd_table(sql, metric)
    check_odd_table(sql)
    sql("BEGIN")
    sql("DELETE FROM t WHERE id MOD 2")
    check_odd_table(sql)
    sql("ROLLBACK")
    for id, values in enumerate(ODD[::2]):
        sql("UPDATE t SET v = %s WHERE id = %s", blob(values), id)
        sql("UPDATE t SET v = %s WHERE id = %s", vector(-id, 4), len(ORDINARY) + id)
    server.wait_for_keeper()
    check_odd_table(sql)
    check_odd_table(server.restart())
    check_odd_table(server.restart(crash=True))
    server.stop()
    for file in server.files():
        file.unlink()
    check_odd_table(server.restart())


def test_table_of_nothing_but_zero_vectors(sql):
    sql.create(count=0, index="DISTANCE=cosine")
    sql("INSERT INTO t SELECT seq, '', 0, %s FROM seq_1_to_300", blob([0] * 8))
    statement = f"SELECT id FROM t FORCE INDEX (v) ORDER BY VEC_DISTANCE(v, {QUERY}) LIMIT %s"
    assert len(set(sql(statement, 10))) == 10
    sql.insert(301, 301)
    ids = sql.column(statement, EVERY_ROW)
    assert ids[0] == 301 and sorted(ids) == list(range(1, 302))


@pytest.mark.parametrize("metric", METRICS)
def test_query_that_is_no_vector_gives_rows_in_any_order(sql, metric):
    sql.create(index=f"DISTANCE={metric}")
    sql.churn()
    ids = sorted(sql.column("SELECT id FROM t"))
    sizes = ["NULL", "x''", "x'616263'", "@unset", literal(vector(0, 7)), literal(vector(0, 9))]
    for query in [*sizes, *(literal(blob([x] * 8)) for x in (math.nan, math.inf, 3e38))]:
        statement = f"SELECT id FROM t FORCE INDEX (v) ORDER BY VEC_DISTANCE(v, {query}) LIMIT %s"
        assert len(set(sql(statement, 5))) == 5
        assert sorted(sql.column(statement, EVERY_ROW)) == ids


# ---- Beside MariaDB's own index ---------------------------------------------------------------


def test_accepts_the_rows_that_mariadb_accepts(server):
    bad = [blob([x, 0, 0, 0]) for x in (math.nan, math.inf, 3e38, 2e19)]
    values = [*map(blob, ODD), *bad, b"", b"abc", vector(0, 3), vector(0, 5), None]

    def outcomes(sql):
        for metric in METRICS:
            for verb in ("INSERT", "INSERT IGNORE"):
                make_odd_table(sql, metric)
                for id, value in enumerate(values, 100):
                    sql(
                        "BEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END; "
                        f"{verb} INTO t VALUES (%s, %s); END",
                        *(id, value),
                    )
                yield sql("SELECT * FROM t")
                if server.program == "mariadbd":
                    check_odd_table(sql)
                sql("DROP TABLE t")

    assert list(outcomes(server.sql())) == list(outcomes(server.restart(stock=True)))


def recall(sql, dim, ef):
    sql(f"SET mhnsw_ef_search = {ef}")
    found = 0
    for seed in range(60):
        order = f"ORDER BY VEC_DISTANCE(v, {literal(long_vector(f'query {seed}', dim))}) LIMIT 10"
        hits = set(sql(f"SELECT id FROM t FORCE INDEX (v) {order}"))
        found += len(hits & set(sql(f"SELECT id FROM t IGNORE INDEX (v) {order}")))
    return found / 600


@pytest.mark.parametrize("metric", METRICS)
def test_recall_follows_ef_search_and_by_default_is_no_less_than_mariadbs(server, metric):
    sql = server.restart(stock=True)
    sql.create_long("t", 4000, 48, f"M=16 DISTANCE={metric}")
    stock = recall(sql, 48, "DEFAULT")
    sql = server.restart()
    sql("ALTER TABLE t FORCE, ALGORITHM=COPY")
    with sql.unaided():
        narrow, usual, wide = (recall(sql, 48, ef) for ef in (1, "DEFAULT", 1000))
    assert narrow < usual <= wide
    assert usual >= stock and wide > 0.99
