"""Searches: their results, and the hops that they cost."""

import math
import random

import apsw
import pytest
from sqlite_support import blob, column, connect, fill, floats, nearest, rows, stats, vector

COUNT = 6000
QUERY = vector(-1)
SEARCH = "SELECT rowid FROM v WHERE vector MATCH ?"
MANY = "".join(f"rowid > {-n} AND " for n in range(17))


@pytest.fixture(scope="module")
def large():
    db = connect()
    db.execute("CREATE VIRTUAL TABLE v USING hopvec(dim=8)")
    contents = fill(db, range(COUNT))
    db.execute("CREATE TABLE docs(id INTEGER PRIMARY KEY, kind); CREATE INDEX kinds ON docs(kind)")
    db.execute("INSERT INTO docs SELECT rowid, rowid % 10 FROM v")
    return db, nearest(contents, QUERY)


def without_draining(db, sql, *values):
    """Runs a query, and requires that it expands a small part of the graph."""
    before = stats(db)["hops"]
    found = column(db, sql, *values)
    assert stats(db)["hops"] - before < COUNT / 4
    return found


def test_the_nearest_come_first_with_their_distances(large):
    db, order = large
    assert without_draining(db, SEARCH + " ORDER BY distance LIMIT 10", QUERY) == order[:10]
    sql = "SELECT distance, vector FROM v WHERE vector MATCH ? LIMIT 10"
    for distance, stored in rows(db, sql, QUERY):
        assert distance == pytest.approx(math.dist(floats(stored), floats(QUERY)))


def test_distances_never_decrease(large):
    db, _ = large
    sql = "SELECT distance, rowid FROM v WHERE vector MATCH ? AND ef = 4 ORDER BY distance"
    found = rows(db, sql, QUERY)
    assert [row[0] for row in found] == sorted(row[0] for row in found)
    assert len({row[1] for row in found}) == len(found) > 0.9 * COUNT


def test_every_form_of_search_looks_beyond_a_crowd():
    """Each document has more near copies than the default ef, and the queries lie far from all."""
    source = random.Random(1)

    def around(centre, spread):
        return blob([source.gauss(value, spread) for value in centre])

    centres = [floats(vector(seed, 32)) for seed in range(40)]
    contents = {rowid: around(centres[rowid // 100], 0.001) for rowid in range(4000)}
    db = connect()
    db.execute("CREATE VIRTUAL TABLE v USING hopvec(dim=32); BEGIN")
    db.executemany("INSERT INTO v(rowid, vector) VALUES (?, ?)", contents.items())
    queries = [around(centre, 3) for centre in centres * 5]
    truths = [set(column(db, SEARCH + " AND exact = 1 AND k = 10", query)) for query in queries]
    for form in (" AND k = 10", " ORDER BY distance LIMIT 10", " AND rowid % 1 = 0 LIMIT 10"):
        found = [column(db, SEARCH + form, query) for query in queries]
        hits = sum(len(truth.intersection(ids)) for truth, ids in zip(truths, found, strict=True))
        assert hits >= 0.99 * 10 * len(queries), form


def test_a_large_k_is_filled(large):
    assert len(column(large[0], SEARCH + " AND ef = 4 AND k = ?", QUERY, COUNT)) == COUNT


def test_exact_yields_every_row(large):
    db, order = large
    found = column(db, SEARCH + " AND exact = 1", QUERY)
    assert found[:50] == order[:50]
    assert sorted(found) == list(range(COUNT))


def test_pages_follow_each_other(large):
    db, order = large
    sql = SEARCH + " ORDER BY distance LIMIT 10 OFFSET ?"
    assert [rowid for at in (0, 10, 20) for rowid in column(db, sql, QUERY, at)] == order[:30]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM v JOIN docs ON id = v.rowid WHERE vector MATCH ? AND kind = 3",
        "SELECT id FROM docs JOIN v ON id = v.rowid WHERE vector MATCH ? AND kind = 3",
        "SELECT id FROM docs CROSS JOIN v ON id = v.rowid WHERE vector MATCH ? AND kind = 3",
        SEARCH + " AND rowid % 10 = 3",
        SEARCH + " AND rowid % 10 = 3 AND (rowid = 3 OR rowid > 5)",
        SEARCH + " AND rowid IN (SELECT id FROM docs WHERE kind = 3)",
    ],
)
def test_conditions_and_joins_fill_the_limit(large, sql):
    db, order = large
    found = without_draining(db, sql + " ORDER BY distance LIMIT 10", QUERY)
    assert found == [rowid for rowid in order if rowid % 10 == 3][:10]


def test_a_join_streams(large):
    sql = "SELECT id FROM docs JOIN v ON id = v.rowid WHERE vector MATCH ? AND kind = 3"
    plan = [row[3] for row in rows(large[0], f"EXPLAIN QUERY PLAN {sql} ORDER BY distance", QUERY)]
    assert len(plan) == 2
    assert "VIRTUAL TABLE" in plan[0]


@pytest.mark.parametrize("join", ["v JOIN docs", "docs JOIN v", "v CROSS JOIN docs"])
def test_k_does_not_depend_on_the_join_order(large, join):
    db, order = large
    sql = f"SELECT id FROM {join} ON id = v.rowid WHERE vector MATCH ? AND k = 10 AND id + 0 < 9999"
    assert column(db, sql + " ORDER BY distance", QUERY) == order[:10]


def test_k_holds_in_a_join_with_a_tiny_table(large):
    db, order = large
    db.execute("CREATE TABLE tiny(id); INSERT INTO tiny VALUES (?), (?); ANALYZE tiny", order[2:4])
    sql = "SELECT id FROM tiny JOIN v ON id = v.rowid WHERE vector MATCH ?"
    assert column(db, sql + " AND k = 3", QUERY) == [order[2]]
    assert without_draining(db, sql + " ORDER BY distance LIMIT 10", QUERY) == order[2:4]


@pytest.mark.parametrize(
    ("outer", "right", "merged"),
    [
        ("top WHERE id > 50", [], [51, 52, 53]),
        ("top JOIN notes USING (id) WHERE notes.id = 50", [], [50]),
        ("notes CROSS JOIN top USING (id)", [1, 2, 3], range(1, 101)),
        ("notes LEFT JOIN top USING (id) WHERE ifnull(distance, 0)", [1, 2, 3], None),
        ("notes WHERE EXISTS (SELECT 1 FROM top WHERE top.id = notes.id)", [1, 2, 3], None),
        ("top LEFT JOIN (SELECT 1 FROM notes LIMIT 1) ON id != 2", [1, 2, 3], None),
    ],
)
def test_the_manuals_cures_for_a_merged_k(outer, right, merged):
    """`merged` is what a plain k gives, where that is the same in every version."""
    db = connect()
    db.execute("CREATE VIRTUAL TABLE v USING hopvec(dim=1); CREATE TABLE notes(id INTEGER)")
    db.executemany("INSERT INTO notes VALUES (?)", [(id,) for id in range(1, 101)])
    db.execute("INSERT INTO v(rowid, vector) SELECT id, json_array(id) FROM notes")

    def found(kind, ending):
        search = f"SELECT rowid AS id, distance FROM v WHERE vector MATCH '[0]' {ending}"
        return column(db, f"WITH top AS {kind} ({search}) SELECT id FROM {outer} ORDER BY 1")

    assert found("", "ORDER BY distance LIMIT 3") == found("MATERIALIZED", "AND k = 3") == right
    assert merged is None or found("", "AND k = 3") == list(merged)


@pytest.mark.parametrize("link", ["id = v.rowid", "v.rowid = id"])
def test_a_join_with_few_rows_measures_only_those(large, link):
    db, order = large
    sql = f"SELECT id FROM docs JOIN v ON {link} WHERE id IN (1, 2, 3) AND vector MATCH ?"
    found = without_draining(db, sql + " ORDER BY distance LIMIT 5", QUERY)
    assert found == sorted([1, 2, 3], key=order.index)


@pytest.mark.parametrize("search", ["", "AND vector MATCH ?1", "AND vector MATCH ?1 AND k = 3"])
def test_an_in_of_row_values_repeats_no_row(large, search):
    pairs = "(v.rowid, kind) IN (SELECT 26, kind FROM docs)"
    sql = f"SELECT id FROM docs CROSS JOIN v WHERE {pairs} AND id = v.rowid AND v.rowid = 26"
    assert column(large[0], f"{sql} AND length(?1) {search}", QUERY) == [26]


def test_a_query_vector_from_another_row(large):
    sql = "SELECT b.rowid FROM v a, v b WHERE a.rowid < 3 AND b.vector MATCH a.vector AND b.k = 1"
    assert column(large[0], sql) == [0, 1, 2]


def test_a_distance_bound_ends_the_search(large):
    db, order = large
    sql = "SELECT distance FROM v WHERE vector MATCH ? LIMIT 1 OFFSET 4"
    [bound] = column(db, sql, QUERY)
    for condition, value, count in [
        ("distance < ?", bound, 4),
        ("distance <= ?", bound, 5),
        ("distance < ?", bound + 1e-12, 5),
        ("distance <= ? AND distance < 100", bound - 1e-12, 4),
        ("distance BETWEEN 0 AND ?", bound, 5),
        ("distance < ?", -1, 0),
        ("distance < ?", None, 0),
    ]:
        sql = f"{SEARCH} AND {condition} ORDER BY distance LIMIT 10"
        assert without_draining(db, sql, QUERY, value) == order[:count]


@pytest.mark.parametrize(
    ("condition", "allowed"),
    [
        ("rowid = 17", [17]),
        ("rowid = 99999", []),
        ("rowid IN (5, 4000, '77', 8.0, 8, 1.5, NULL, 99999)", [5, 4000, 77, 8]),
        ("rowid = 1 OR rowid = 2", [1, 2]),
        ("rowid IN (17)", [17]),
        ("rowid IN (1, 2, 3) AND rowid IN (3, 4, 2) AND rowid > 2", [3]),
        ("rowid BETWEEN 100 AND 104", range(100, 105)),
        ("rowid < 5", range(5)),
        ("rowid >= 5995", range(5995, COUNT)),
        ("rowid >= 1000", range(1000, COUNT)),
        ("rowid IS 17", [17]),
        ("rowid = (SELECT 16 + 1)", [17]),
        ("rowid < 12 AND rowid != 1 AND rowid IS NOT '2'", [0, *range(3, 12)]),
    ],
)
def test_rowid_conditions_come_before_k(large, condition, allowed):
    db, order = large
    expected = [rowid for rowid in order if rowid in allowed][:10]
    sql = f"{SEARCH} AND ({condition})"
    assert without_draining(db, sql + " ORDER BY distance LIMIT 10", QUERY) == expected
    assert without_draining(db, sql + " AND k = 10", QUERY) == expected


@pytest.mark.parametrize("operator", ["=", "!=", "IS", "IS NOT", "<", "<=", ">", ">=", "IN"])
def test_rowids_compare_as_in_an_ordinary_table(db, operator):
    fill(db, [-(2**63), -3, -2, 0, 2, 3, 2**53 + 1, 2**63 - 1])
    db.execute("CREATE TABLE plain(x); INSERT INTO plain(rowid) SELECT rowid FROM v")
    values = [None, "a", "2", b"2", 2, 2.0, 2.5, -2.5, 2.0**53, 2**63 - 1, -(2**63), 1e30, -1e30]
    condition = f"rowid {operator} " + ("(?2, 3)" if operator == "IN" else "?2")
    for value in [*values, 2.0**63, math.inf]:
        for direction in ("ASC", "DESC"):
            tail = f"{condition} ORDER BY rowid {direction}"
            expected = column(db, f"SELECT rowid FROM plain WHERE {tail}", 0, value)
            assert column(db, f"SELECT rowid FROM v WHERE {tail}", 0, value) == expected, value
            assert column(db, f"{SEARCH} AND {tail}", QUERY, value) == expected, value
        found = column(db, f"{SEARCH} AND {condition}", QUERY, value)
        for k in range(1, 9):
            assert column(db, f"{SEARCH} AND k = {k} AND {condition}", QUERY, value) == found[:k]


@pytest.mark.parametrize("count", [1, 14, 15, 16, 17, 31, 32, 33, 200])
def test_any_number_of_rows_can_be_left_out(large, count):
    db, order = large
    others = "".join(f"rowid != {rowid} AND " for rowid in order[:count])
    sql = f"SELECT rowid FROM v WHERE {others} vector MATCH ? AND k = 3"
    for query in (QUERY, str(list(floats(QUERY)))):
        assert without_draining(db, sql, query) == order[count : count + 3]


@pytest.mark.parametrize("count", [1, 2])
def test_searches_joined_by_or(large, count):
    sql = f"{SEARCH} AND k = {count} OR vector MATCH ? AND k = 1 ORDER BY distance"
    assert column(large[0], sql, QUERY, vector(7)) == [7, *large[1][:count]]


@pytest.mark.parametrize("spell", [int, float, str])
def test_each_search_of_a_join_has_its_own_list(db, spell):
    """SQLite hands over numbers in the order of rowids, and perhaps text in another."""
    contents = fill(db, range(-20, 120))
    source = random.Random(1)
    lists = [source.choices(range(-30, 130), k=source.randrange(40)) for _ in range(30)]
    db.execute("CREATE TABLE asked(n INTEGER PRIMARY KEY, query); CREATE TABLE allowed(n, id)")
    for n, ids in enumerate(lists):
        rows(db, "INSERT INTO asked VALUES (?, ?)", n, vector(-100 - n))
        db.executemany("INSERT INTO allowed VALUES (?, ?)", [(n, spell(id)) for id in ids])
    own = "v.rowid IN (SELECT id FROM allowed WHERE allowed.n = asked.n)"
    join = f"SELECT n, v.rowid FROM asked CROSS JOIN v WHERE {own}"
    found = rows(db, join + " AND vector MATCH query ORDER BY n, distance")
    assert found == [
        (n, id)
        for n, ids in enumerate(lists)
        for id in nearest({id: contents[id] for id in ids if id in contents}, vector(-100 - n))
    ]
    assert rows(db, join + " ORDER BY n, v.rowid") == sorted(found)


def test_a_tie_break_does_not_drain(large):
    db, order = large
    twins = [9005, 9001, -7, 9003]
    db.execute("BEGIN")
    db.executemany("INSERT INTO v(rowid, vector) VALUES (?, ?)", [(n, QUERY) for n in twins])
    for direction in ("ASC", "DESC"):
        expected = sorted(twins, reverse=direction == "DESC") + order[:2]
        tail = f" ORDER BY distance, rowid {direction}"
        assert without_draining(db, SEARCH + tail + " LIMIT 6", QUERY) == expected
        assert without_draining(db, SEARCH + " AND k = 2" + tail, QUERY) == expected[:2]
    db.execute("ROLLBACK")


def test_other_orders_are_left_to_sqlite(large):
    db, order = large
    assert column(db, SEARCH + " AND k = 5 ORDER BY distance DESC", QUERY) == order[4::-1]
    assert column(db, SEARCH + " AND k = 5 ORDER BY rowid", QUERY) == sorted(order[:5])


def test_ef_sets_the_effort(large):
    db, _ = large
    hops = [stats(db)["hops"]]
    for ef in (10, 500):
        assert rows(db, "SELECT k, ef FROM v WHERE vector MATCH ? AND k = 1 AND ef = ?", QUERY, ef)
        hops.append(stats(db)["hops"])
    assert hops[2] - hops[1] > 4 * (hops[1] - hops[0]) > 0


def test_few_results(db):
    assert column(db, SEARCH, QUERY) == []
    fill(db, range(3))
    assert column(db, SEARCH + " AND k = 0", QUERY) == []
    assert len(column(db, SEARCH + " AND k = 10", QUERY)) == 3


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("vector MATCH ?1 AND k = -1", "k must be a whole number from 0"),
        ("vector MATCH ?1 AND k = 1.5", "not '1.5'"),
        ("vector MATCH ?1 AND ef = 1000001", "ef must be a whole number from 0 to 1000000"),
        ("vector MATCH ?1 AND ef = 'x'", "not 'x'"),
        ("vector MATCH ?1 AND vector MATCH '[1]'", "MATCH is given twice"),
        ("vector != ?1 AND k = 5", "need vector MATCH"),
        *(
            (f"vector MATCH ?1 AND {name} {test}", "k, ef and exact are set with =")
            for name in ("k", "ef", "exact")
            for test in ("<= 1", "< 1", ">= 1", "> 1", "!= 1", "IS 1", "BETWEEN 1 AND 3")
        ),
        ("vector != ?1 ORDER BY distance", "distance needs vector MATCH"),
        ("vector != ?1 AND rowid > 0 ORDER BY distance DESC, rowid", "distance needs vector MATCH"),
        ("vector != ?1 AND distance < 1", "distance needs vector MATCH"),
        ("vector != ?1 AND distance > 1", "distance needs vector MATCH"),
        ("NOT vector MATCH ?1", "by AND"),
        ("vector MATCH ?1 OR rowid % 2", "by AND"),
        (f"{MANY} vector MATCH ?1 AND (vector MATCH '[1]' OR rowid = 2)", "by AND"),
        (f"{MANY} {MANY} vector MATCH ?1 AND k = 1 AND rowid IN (1, 2)", "first 32 conditions"),
    ],
)
def test_bad_parameters(db, condition, message):
    fill(db, [1])
    with pytest.raises(apsw.SQLError, match=message):
        rows(db, f"SELECT rowid FROM v WHERE {condition}", QUERY)


def test_hidden_columns_without_a_value_read_as_null(db):
    fill(db, [1])
    assert rows(db, "SELECT distance, k FROM v WHERE ef IS NULL") == [(None, None)]
    assert rows(db, "SELECT k, ef FROM v WHERE vector MATCH ? AND k = 2 AND k < 3", QUERY) == [
        (2, None)
    ]


@pytest.mark.parametrize("tail", ["", " ORDER BY distance, rowid"])
def test_a_search_survives_writes_and_rollbacks(db, tail):
    order = nearest(fill(db, range(200)), QUERY)
    db.execute("BEGIN")
    fill(db, range(200, 260))
    search = db.execute(SEARCH + tail, (QUERY,))
    seen = [next(search)[0]]
    db.execute("ROLLBACK")
    db.execute(f"DELETE FROM v WHERE rowid IN {tuple(order[5:20])}")
    seen += [row[0] for row in search]
    assert len(seen) == len(set(seen)) > 150
    assert set(seen[1:]) <= set(order[:5] + order[20:])
