"""Random queries around a search, each compared with the same query on an ordinary table.

HOPVEC_TEST_SEEDS=300 runs more of them. The table is so small that every search is exact.
"""

import os
import random
from typing import NamedTuple

import pytest
from sqlite_support import connect, floats, rows

SEEDS = range(int(os.environ.get("HOPVEC_TEST_SEEDS", "3")))
ROWIDS = [*range(-5, 30), 2**53 + 1, 2**63 - 1]
ODD_VALUES = [
    "NULL",
    "'7'",
    "' 8 '",
    "'9.0'",
    "'x'",
    "x'37'",
    "6.0",
    "6.5",
    "-2.5",
    "1e30",
    "-1e30",
]
ODD_VALUES += ["9007199254740992.0", "9223372036854775807", "9223372036854775808", "TRUE + 0"]
BOUND = {"integer": 12, "real": 4.0, "text": "3", "nothing": None}

# Each has an id and a kind.
OTHER_TABLES = ["docs", "docs", "tags", "tiny", "texts"]
OTHER_TABLES += ["(SELECT rowid AS id, length(body) AS kind FROM words WHERE words MATCH 'cat')"]
OTHER_TABLES += ["(SELECT rowid AS id, rowid % 3 AS kind FROM v)"]
OTHER_TABLES += ["(SELECT rowid AS id, distance > 9 AS kind FROM v WHERE vector MATCH '[20]')"]

# {s} is the searched table, {where} its conditions, and {t} another table.
SEARCH_LEADS = [
    "{s} JOIN {t} ON {on} WHERE {where}",
    "{t} JOIN {s} ON {on} WHERE {where}",
    "{t} JOIN {s} ON {where} AND {on}",
    "{t}, {s} WHERE {on} AND {where}",
    "{s} CROSS JOIN {t} ON {on} WHERE {where}",
    "{s} LEFT JOIN {t} ON {on} WHERE {where}",
    "tiny AS u JOIN {t} ON u.kind = t.kind JOIN {s} ON {on} WHERE {where}",
    "{t} JOIN {s} ON {on} LEFT JOIN tags AS u ON u.id = s.rowid WHERE {where}",
]
SEARCH_FOLLOWS = [
    "{t} CROSS JOIN {s} ON {on} WHERE {where}",
    "{t} LEFT JOIN {s} ON {on} AND {where}",
    "{t} LEFT JOIN tiny AS u ON u.id = t.id JOIN {s} ON {on} WHERE {where}",
]
# SQLite does not show the table a MATCH in these, so they take only a subquery.
BOTH_SIDES_KEPT = [
    "{t} RIGHT JOIN {s} ON {on} WHERE {where}",
    "{s} RIGHT JOIN {t} ON {on} AND {where}",
    "{s} FULL JOIN {t} ON {on} AND {where}",
    "{t} FULL JOIN {s} ON {on} WHERE {where}",
]
CORRELATED = [
    "SELECT t.id FROM {t} WHERE EXISTS (SELECT 1 FROM {s} WHERE {on} AND {where})",
    "SELECT t.id FROM {t} WHERE NOT EXISTS (SELECT 1 FROM {s} WHERE {where} AND {on})",
    "SELECT t.id, (SELECT min(s.distance) FROM {s} WHERE {where} AND {on}) FROM {t}",
]
UNCORRELATED = [
    "SELECT t.id FROM {t} WHERE t.id IN (SELECT s.rowid FROM {s} WHERE {where})",
    "SELECT t.id FROM {t} WHERE t.id NOT IN (SELECT s.rowid FROM {s} WHERE {where})",
    "SELECT rowid FROM v WHERE rowid IN (SELECT s.rowid FROM {s} WHERE {where})",
    "SELECT s.rowid FROM {s} WHERE {where} UNION SELECT t.id + 0 FROM {t} ORDER BY 1",
    "SELECT s.rowid FROM {s} WHERE {where} EXCEPT SELECT t.id + 0 FROM {t}",
]
# Reciprocal rank fusion with a full-text search, in the two ways that people write it.
RANKS = """near AS (SELECT s.rowid AS id, row_number() OVER (ORDER BY s.distance) AS place
        FROM {s} WHERE {where}),
    worded AS (SELECT rowid AS id, row_number() OVER (ORDER BY rank, rowid) AS place
        FROM words WHERE words MATCH 'cat OR dog' ORDER BY place LIMIT 10)"""
FUSIONS = [
    f"""SELECT * FROM (WITH {RANKS} SELECT id, sum(1.0 / (60 + place)) AS score
        FROM (SELECT * FROM near UNION ALL SELECT * FROM worded) GROUP BY id)
    ORDER BY score DESC, id LIMIT 8""",
    f"""SELECT * FROM (WITH {RANKS} SELECT docs.id, near.place, worded.place
        FROM worded FULL JOIN near ON near.id = worded.id
        JOIN docs ON docs.id = coalesce(near.id, worded.id)) WHERE id > 3""",
]
# Rows that tie in an order are equal.
ORDERED = [
    ("s.rowid, s.distance", "s.distance"),
    ("s.rowid, s.distance", "s.distance, s.rowid"),
    ("s.rowid, s.distance", "s.distance, s.rowid DESC"),
    ("s.rowid, s.distance", "s.distance DESC"),
    ("s.rowid, s.distance", "s.distance + 0"),
    ("s.rowid", "s.rowid"),
    ("s.rowid", "s.rowid DESC"),
    ("s.rowid, {kind}", "s.distance, {kind}"),
    ("s.rowid, {kind}", "{kind}, s.distance NULLS LAST"),
    ("DISTINCT s.distance", "s.distance"),
]
UNORDERED = [
    ("s.rowid, s.distance, {kind}", ""),
    ("DISTINCT s.rowid", ""),
    ("count(*), count(s.rowid), sum(s.distance), max(s.rowid)", ""),
    ("min(s.distance)", ""),
    ("max(s.distance)", ""),
    ("min(s.rowid)", ""),
    ("{kind}, count(*), min(s.distance)", "GROUP BY 1"),
    ("s.rowid, count(*)", "GROUP BY s.rowid"),
    ("s.rowid, count(*)", "GROUP BY s.rowid HAVING min(s.distance) > 3"),
    ("s.distance, count(*)", "GROUP BY s.distance"),
    ("s.rowid, rank() OVER (ORDER BY s.distance)", ""),
]


class Search(NamedTuple):
    """Something named `s` that has a rowid and a distance."""

    table: str
    where: str = "TRUE"
    prefix: str = ""

    def fill(self, shape, **parts):
        return self.prefix + shape.format(s=self.table, where=self.where, **parts)


class Writer:
    """Writes each random query twice: for the table `v`, and for the ordinary table `plain`."""

    def __init__(self, seed):
        self.source = random.Random(seed)
        self.pick = self.source.choice
        self.binds = True
        self.db = connect()
        self.create_tables()

    def create_tables(self):
        db, source = self.db, self.source
        db.execute(
            "CREATE VIRTUAL TABLE v USING hopvec(dim=1); CREATE TABLE plain(x);"
            "CREATE TABLE docs(id INTEGER PRIMARY KEY, kind); CREATE INDEX kinds ON docs(kind);"
            "CREATE TABLE tags(id, kind); CREATE TABLE tiny(id INTEGER PRIMARY KEY, kind);"
            "CREATE TABLE texts(id TEXT, kind); CREATE VIRTUAL TABLE words USING fts5(body)"
        )
        points = zip(ROWIDS, source.sample(range(50), len(ROWIDS)), strict=True)
        db.executemany("INSERT INTO plain(rowid, x) VALUES (?, ?)", points)
        db.execute("INSERT INTO v(rowid, vector) SELECT rowid, json_array(x) FROM plain")
        for table, ids in {
            "docs": source.sample(range(-8, 33), 35),
            "tags": source.choices([*range(33), None, "7", 8.0, 9.5], k=25),
            "tiny": source.sample(range(30), 2),
            "texts": source.choices([*range(33), None, "x"], k=20),
        }.items():
            values = [(id, source.randrange(3)) for id in ids]
            db.executemany(f"INSERT INTO {table} VALUES (?, ?)", values)
        for id in range(33):
            body = " ".join(source.choices(["cat", "dog", "tax", "x"], k=source.randint(1, 4)))
            rows(db, "INSERT INTO words(rowid, body) VALUES (?, ?)", id, body)
        if self.chance(0.5):
            db.execute("ANALYZE")

    def chance(self, probability):
        return self.source.random() < probability

    def some(self, make):
        return [make() for _ in range(self.pick([0, 0, 1, 1, 2]))]

    def all_of(self, conditions):
        return " AND ".join(self.source.sample(conditions, len(conditions))) or "TRUE"

    def value(self):
        number = self.source.randrange(-6, 31)
        forms = [number] * 5 + [f"(SELECT {number})", self.pick(ODD_VALUES)]
        return self.pick(forms + [":" + self.pick(list(BOUND))] * self.binds)

    def values(self):
        return ", ".join(str(self.value()) for _ in range(self.pick([0, 1, 2, 9, 20])))

    def counted_before_k(self):
        operator = self.pick(["=", "IS", *["!=", "IS NOT", "<", "<=", ">", ">="] * 2])
        low = self.source.randrange(-6, 20)
        return self.pick(
            [
                f"s.rowid {operator} {self.value()}",
                f"s.rowid {operator} {self.value()}",
                f"{self.value()} {operator} s.rowid",
                f"s.rowid BETWEEN {low} AND {self.value()}",
                f"s.rowid IN ({self.values()})",
                f"s.rowid IN (SELECT id FROM {self.pick(OTHER_TABLES)} WHERE kind != 1)",
                f"(s.rowid = {low} OR s.rowid = {low + 3} OR s.rowid = {low + 4})",
                " AND ".join(f"s.rowid != {low + n}" for n in range(self.pick([3, 20]))),
            ]
        )

    def counted_after_k(self):
        operator = self.pick(["<", "<", "<=", "<=", ">", ">=", "=", "!=", "IS NOT"])
        radius = self.pick([self.value(), self.source.randrange(60) / 4 + 0.25])
        low = self.source.randrange(-6, 20)
        return self.pick(
            [
                f"s.distance {operator} {radius}",
                f"s.distance {operator} {radius}",
                f"s.distance BETWEEN 1.25 AND {radius}",
                "s.distance IN (0.25, 0.75, 1.25, 2.75)",
                f"s.rowid NOT IN ({self.values()})",
                f"s.rowid NOT BETWEEN {low} AND {low + 9}",
                f"+s.rowid > {low}",
                "s.rowid % 3 != 1",
                f"(s.rowid = {low} OR s.rowid > {low + 5})",
                f"(s.rowid = {low} OR s.distance < {radius})",
                f"(s.rowid IS {low} OR s.rowid > {low + 2} AND s.distance > 2)",
                f"(s.rowid IS {low} OR s.rowid = {low + 1} AND s.distance > 2)",
                "1 - s.distance > -9",
                "EXISTS (SELECT 1 FROM docs AS e WHERE e.id = s.rowid AND e.kind != 1)",
                "NOT EXISTS (SELECT 1 FROM tags AS e WHERE e.id = s.rowid)",
            ]
        )

    def parameters(self, k):
        given = [] if k is None else [self.pick([f"s.k = {k}", f"{k} = s.k", f"s.k = '{k}'"])]
        return given + self.pick([[], [], ["s.ef = 100"], ["s.exact = 1"]])

    def table_search(self, k):
        """No two rows are equally far from a query that lies a quarter off the grid."""
        query = self.source.randrange(50) + 0.25
        before, after = self.some(self.counted_before_k), self.some(self.counted_after_k)
        if k is not None and sum(each.count("AND") for each in before) > 20:
            before.pop()  # For the limit of 32 conditions.
        own = [f"s.vector MATCH '[{query}]'", *self.parameters(k)]
        nearest = (
            f"SELECT s.rowid AS rowid, CAST(abs(x - {query}) AS REAL) AS distance FROM plain AS s "
            f"WHERE {self.all_of(before)} ORDER BY distance LIMIT {-1 if k is None else k}"
        )
        return (
            Search("v AS s", self.all_of(own + before + after)),
            Search(f"({nearest}) AS s", self.all_of(after)),
        )

    def nested_search(self, k):
        """Also returns whether its rows are fixed, whatever the query around it."""
        form = self.pick(["subquery", "view", "AS", "AS NOT MATERIALIZED", "AS MATERIALIZED"])
        self.binds = form != "view"
        searches = self.table_search(k)
        self.binds = True
        tail = self.pick(["", "", "ORDER BY distance", f"ORDER BY distance {self.limit()}"])
        fixed = k is None or "LIMIT" in tail or form == "AS MATERIALIZED"
        outer = self.some(self.counted_after_k) + self.some(self.counted_before_k) * fixed
        where = self.all_of(outer)

        def nest(search, name):
            select = "SELECT s.rowid AS rowid, s.distance AS distance FROM {s} WHERE {where} "
            select = search.fill(select + tail)
            if form == "subquery":
                return Search(f"({select}) AS s", where)
            if form != "view":
                return Search(f"{name} AS s", where, f"WITH {name} {form} ({select}) ")
            self.db.execute(f"DROP VIEW IF EXISTS {name}; CREATE VIEW {name} AS {select}")
            return Search(f"{name} AS s", where)

        return list(map(nest, searches, ["found", "expected"])), fixed

    def limit(self):
        return f"LIMIT {self.pick([1, 3, 8])}" + self.pick(["", "", " OFFSET 2"])

    def k(self):
        return self.pick([None, None, None, None, 0, 1, 3, 3, 8, 8, 100])

    def join(self, fixed):
        """Unless the rows are fixed, it has nothing that SQLite could apply before k."""
        links = ["t.id = s.rowid", "s.rowid = t.id"] * 4 + ["s.rowid = t.id + 1", "s.rowid IS t.id"]
        links += ["s.rowid > t.id", "s.rowid != t.id", "s.rowid IN (t.id, t.kind)"]
        links += ["(s.rowid = t.id OR s.rowid = t.kind + 5)", "s.distance < t.id"]
        narrower = ["t.kind = 1", "t.id > 10", "t.id IN (3, 4, 5, 6)", self.counted_after_k()]
        if fixed:
            narrower += ["t.id = 7", self.counted_before_k(), "(s.distance, s.rowid) > (4.25, 9)"]
            narrower += ["(s.rowid, t.kind) IN (SELECT id, kind FROM tags)"]
        on = self.all_of([self.pick(links), *self.some(lambda: self.pick(narrower))])
        return {"t": self.pick(OTHER_TABLES) + " AS t", "on": on}

    def select(self, tables):
        if self.chance(0.5):
            columns, order = self.pick(ORDERED)
            tail = f"ORDER BY {order} {self.pick(['', self.limit()])}"
        else:
            columns, tail = self.pick(UNORDERED)
        kind = "t.kind" if "{t}" in tables else "s.rowid % 3"
        return f"SELECT {columns} FROM {tables} {tail}".replace("{kind}", kind), "ORDER" in tail

    def query(self):
        """The two texts, and whether the order of rows counts."""
        k = self.k()
        nested = self.chance(0.6)
        searches, fixed = self.nested_search(k) if nested else (self.table_search(k), k is None)
        if self.chance(0.25):
            shape, ordered = self.pick(UNCORRELATED + FUSIONS + CORRELATED * fixed), False
        else:
            joins = SEARCH_LEADS + (SEARCH_FOLLOWS + BOTH_SIDES_KEPT * nested) * fixed
            shape, ordered = self.select(self.pick(joins + ["{s} WHERE {where}"] * 4))
        parts = self.join(fixed)
        return *(search.fill(shape, **parts) for search in searches), ordered

    def answer(self, sql, ordered=False):
        try:
            found = list(self.db.execute(sql, BOUND))
        except Exception as error:
            raise AssertionError(sql) from error
        return found if ordered else sorted(found, key=repr)


@pytest.mark.parametrize("seed", SEEDS)
def test_queries(seed):
    writer = Writer(seed)
    with_rows = 0
    for _ in range(700):
        real, model, ordered = writer.query()
        expected = writer.answer(model, ordered)
        assert writer.answer(real, ordered) == expected, real
        with_rows += bool(expected)
    assert with_rows > 300


@pytest.mark.parametrize("seed", SEEDS)
def test_a_search_for_each_row_of_another_table(seed):
    writer = Writer(seed)
    for _ in range(40):
        k = writer.pick([1, 3, 8])
        link = f"s.rowid {writer.pick(['!=', 'IS NOT', '>', '<='])} t.id"
        before = writer.all_of([*writer.some(writer.counted_before_k)[:1], link])
        after = writer.all_of(writer.some(writer.counted_after_k))
        own = ["s.vector MATCH json_array(t.id + 0.25)", *writer.parameters(k)]
        tables = writer.pick(["docs t JOIN v s", "v s JOIN docs t", "docs t CROSS JOIN v s"])
        real = f"SELECT t.id, s.rowid FROM {tables} ON {writer.all_of([*own, before, after])}"
        model = f"""SELECT id, rowid FROM (
            SELECT *, row_number() OVER (PARTITION BY id ORDER BY distance) AS place FROM (
                SELECT t.id, s.rowid AS rowid, CAST(abs(x - t.id - 0.25) AS REAL) AS distance
                FROM docs t, plain s WHERE {before})) AS s WHERE place <= {k} AND {after}"""
        assert writer.answer(real) == writer.answer(model), real


@pytest.mark.parametrize("seed", SEEDS)
def test_writes(seed):
    writer = Writer(seed)
    db = writer.db
    original = dict(rows(db, "SELECT rowid, x FROM plain"))
    for _ in range(100):
        k = writer.k()
        real, model = writer.table_search(k)
        parts = writer.join(fixed=k is None)
        alone, joined = "{s} WHERE {where}", "{s}, {t} WHERE {on} AND {where}"
        move = "UPDATE {s} SET vector = json_array(100 + s.distance)"
        shape, tables = writer.pick(
            [
                (f"DELETE FROM {alone}", alone),
                (f"DELETE FROM v WHERE rowid IN (SELECT s.rowid FROM {joined})", joined),
                (move + " WHERE {where}", alone),
                (move + " FROM {t} WHERE {on} AND {where}", joined),
                (move + " FROM {t} WHERE {where} AND {on}", joined),
            ]
        )
        chosen = writer.answer(model.fill(f"SELECT s.rowid, s.distance FROM {tables}", **parts))
        expected = original | {id: None if "DELETE" in shape else 100 + far for id, far in chosen}
        sql = real.fill(shape, **parts)
        db.execute("BEGIN")
        writer.answer(sql)
        found = {id: floats(vector)[0] for id, vector in rows(db, "SELECT rowid, vector FROM v")}
        assert dict.fromkeys(original) | found == expected, sql
        db.execute("ROLLBACK")
