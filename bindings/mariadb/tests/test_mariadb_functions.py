"""Each function's results and errors, and the recipes in docs/mariadb-functions.md."""

import json
import math
import random
import re
import subprocess
import time
from pathlib import Path

import pytest
from mariadb_support import LIBRARY, blob, floats, nearest, vector

QUERY = vector(-1)
GOOD = "'[1,2,3,4,5,6,7,8]'"
MANUAL = Path(__file__).resolve().parents[3] / "docs" / "mariadb-functions.md"


def run_recipe(sql, heading):
    """Runs the first SQL block under a heading of the manual, and returns its last result."""
    section = MANUAL.read_text().split(f"# {heading}\n")[1]
    block = re.search(r"```sql\n(.*?)```", section, re.DOTALL)[1]
    return [sql(statement) for statement in block.split(";\n") if statement.strip()][-1]


def test_exports_only_the_functions_that_it_installs():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARY], text=True)
    symbols = {re.sub("_(init|deinit)$", "", line.split()[-1]) for line in listing.splitlines()}
    script = (Path(__file__).resolve().parents[1] / "install.sql").read_text()
    aggregates = re.findall(r"AGGREGATE .* (HOPVEC_\w+)", script)
    steps = {f"{name}_{step}" for name in aggregates for step in ("add", "clear")}
    assert symbols == {*re.findall(r"HOPVEC_\w+", script), *steps}


def test_add_replace_get_and_remove(sql):
    assert sql.search(QUERY) == []
    assert sql.one("SELECT hopvec_add('v', 1, %s)", vector(0)) == 1
    assert sql.one("SELECT hopvec_add('V', 1, %s)", json.dumps(floats(vector(1)))) == 1
    assert sql("SELECT hopvec_get('v', 1), hopvec_count('v')") == [(vector(1), 1)]
    assert sql("SELECT hopvec_contains('v', 1), hopvec_contains('v', 2)") == [(1, 0)]
    assert [sql.one("SELECT hopvec_remove('v', 1)") for _ in range(2)] == [1, 0]
    assert sql.ids() == []


def test_every_id_round_trips(sql):
    ids = [0, 2**53 + 1, 2**63 + 5, 2**64 - 1]
    sql.make_docs(ids)
    assert sql.one("SELECT hopvec_load('v', id, embedding) FROM docs") == 4
    assert sql.ids() == ids
    assert sorted(sql.json("SELECT hopvec_ids('v', 1, %s)", 2**63 + 5)) == ids[1:3]
    hits = "JSON_TABLE(hopvec_search('v', %s, 9), '$[*]' COLUMNS (id BIGINT UNSIGNED PATH '$.id'))"
    assert sorted(row[0] for row in sql(f"SELECT id FROM {hits} t", QUERY)) == ids


WHOLE = {
    "10/5": 2,
    "2.0": 2,
    "'2.00'": 2,
    "1e3": 1000,
    "'1.5e1'": 15,
    "SQRT(49)": 7,
    "-0e0": 0,
    "CAST(3 AS DECIMAL(65, 30))": 3,
    "CAST(1234567 AS FLOAT)": 1234567,
    "1e15": 10**15,
    "POW(2, 53) - 1": 2**53 - 1,
    "9007199254740993.0": 2**53 + 1,
    "18446744073709551615.000": 2**64 - 1,
}
NOT_WHOLE = [
    *("1.5", "3/2", "15e-1", "1e-300", "-1.0", "-1e0", "1e0 + POW(2, -52)", "'1,0'", "'1e'", "'.'"),
    *("1.000000000000000000000000000001", "CAST(123456.5 AS FLOAT)", "18446744073709551616.0"),
    *("1e20", "1e308", "'1e99999999999999999999'"),
]
INEXACT = ["POW(2, 53)", "9007199254740993e0", "1e19", "ROUND(1e18, 0)", "'1e18'"]
TAKES_AN_ID = [
    *(f"{name}('v', {{}}, {GOOD})" for name in ("add", "load")),
    *(f"{name}('v', {{}})" for name in ("remove", "contains", "get", "ids")),
    "ids('v', 0, {})",
]
TAKES_A_COUNT = [
    f"search('v', {GOOD}, {{}})",
    f"search('v', {GOOD}, 1, {{}})",
    f"load('v', 1, {GOOD}, {{}})",
]


def test_any_exact_whole_value_is_a_whole_number(sql):
    for text, id in WHOLE.items():
        for name in ("add", "load"):
            sql(f"SELECT hopvec_{name}('v', {text}, %s)", vector(1))
            assert sql.ids() == sql.json(f"SELECT hopvec_ids('v', {text}, {text})") == [id]
            found = sql(f"SELECT hopvec_contains('v', {text}), hopvec_get('v', {text})")
            assert found == [(1, vector(1))]
            assert sql.one(f"SELECT hopvec_remove('v', {text})") == 1
    sql.add(range(5))
    for two in ("10/5", "2.0", "2e0", "CAST(2 AS FLOAT)"):
        assert len(sql.json(f"SELECT hopvec_search('v', {GOOD}, {two}, {two})")) == 2
        assert sql.one(f"SELECT hopvec_load('v', 1, {GOOD}, {two})") == 1
        hits = sql.json(f"SELECT hopvec_search('v', {GOOD}, 9, 0, JSON_ARRAY({two}, 1e15))")
        assert [hit["id"] for hit in hits] == [2]
        assert sql.one(f"SELECT hopvec_cache_bytes({two} * 33554432)") == 64 << 20
    lengths = sql(f"SELECT JSON_LENGTH(hopvec_search('v', {GOOD}, seq * 1e0)) FROM seq_1_to_3")
    assert lengths == [(1,), (2,), (3,)]


def test_no_number_is_rounded_to_a_whole_one(sql):
    for call in TAKES_AN_ID + TAKES_A_COUNT:
        for text in NOT_WHOLE:
            sql.fails("must be a whole number from 0", f"SELECT hopvec_{call.format(text)}")
        sql.fails("is NULL", f"SELECT hopvec_{call.format('SQRT(-1)')}")
    for call in TAKES_AN_ID:
        for text in INEXACT:
            sql.fails("too large to be exact", f"SELECT hopvec_{call.format(text)}")
    for text in ("1.5", "1e18"):
        sql.fails("allow must", f"SELECT hopvec_search('v', {GOOD}, 1, 0, JSON_ARRAY({text}))")
    assert sql.ids() == []


@pytest.mark.parametrize("vector_type", ["f32", "f16", "i8"])
@pytest.mark.parametrize("sketches", ["on", "off"])
def test_settings(sql, vector_type, sketches):
    settings = f"dim=64, metric=cosine, vector_type={vector_type}, sketches={sketches}"
    sql("SELECT hopvec_create('w', %s)", settings)
    sql.make_docs(range(50), 64)
    sql("SELECT hopvec_load('w', id, embedding) FROM docs")
    expected = {"metric": "cosine", "vector_type": vector_type, "sketches": sketches == "on"}
    expected |= {"dim": 64, "count": 50, "uncommitted": False}
    assert sql.json("SELECT hopvec_stats('w')").items() >= expected.items()
    assert sql.search(vector(7, 64), 1, "w") == [7]
    sql.fails("zero", "SELECT hopvec_add('w', 1, %s)", bytes(256))


def test_short_sketches(sql):
    sql.fails("from 64 to 256", "SELECT hopvec_create('w', 'dim=200, sketch_bits=100')")
    sql("SELECT hopvec_create('w', 'dim=200, sketch_bits=96')")
    sql.make_docs(range(50), 200)
    sql("SELECT hopvec_load('w', id, embedding) FROM docs")
    assert sql.json("SELECT hopvec_stats('w')")["sketch_bits"] == 96
    assert sql.search(vector(7, 200), 1, "w") == [7]


def test_search(sql):
    sql.make_docs(range(5000))
    assert sql.one("SELECT hopvec_load('v', id, embedding, 2) FROM docs") == 5000
    hits = sql.json("SELECT hopvec_search('v', %s, 10, 200)", QUERY)
    assert [hit["id"] for hit in hits] == nearest(range(5000), QUERY)[:10]
    for hit in hits:
        assert hit["distance"] == pytest.approx(math.dist(floats(vector(hit["id"])), floats(QUERY)))
    assert sql.search(QUERY, 0) == []
    for allow, expected in [("[5, 9,\n77, 5, 99999]", nearest([5, 9, 77], QUERY)), ("[ ]", [])]:
        hits = sql.json("SELECT hopvec_search('v', %s, 10, 0, %s)", QUERY, allow)
        assert [hit["id"] for hit in hits] == expected
    # A derived table keeps a long result whole.
    whole = "SELECT JSON_LENGTH(x) FROM (SELECT hopvec_search('v', %s, 9999) x LIMIT 1) t"
    assert sql.one(whole, QUERY) == 5000
    each = "SELECT JSON_VALUE(hopvec_search('v', embedding, 1), '$[0].id') FROM docs WHERE id < 3"
    assert [int(row[0]) for row in sql(each)] == [0, 1, 2]


def test_a_prepared_statement_sees_each_change(sql):
    sql("PREPARE counted FROM \"SELECT 1 WHERE hopvec_count('v') > 0\"")
    assert sql("EXECUTE counted") == []
    sql.add([1])
    assert sql("EXECUTE counted") == [(1,)]


def test_a_statement_repeats_no_search(sql):
    hits = f"JSON_TABLE(hopvec_search('v', {GOOD}, 9), '$[*]' COLUMNS (id INT PATH '$.id'))"
    sql("PREPARE sorted FROM %s", f"SELECT id FROM {hits} t ORDER BY id")
    for count in (1, 2, 3):
        sql.add([count])
        assert len(sql("EXECUTE sorted")) == count
        assert sql.json("SELECT hopvec_stats('v')")["searches"] == count
    lengths = sql(f"SELECT JSON_LENGTH(hopvec_search('v', {GOOD}, seq DIV 2)) FROM seq_1_to_5")
    assert [row[0] for row in lengths] == [0, 1, 1, 2, 2]
    sql.fails("NULL", f"SELECT hopvec_search('v', {GOOD}, NULLIF(seq, 2)) FROM seq_1_to_2")


def test_each_row_is_searched_with_its_own_list(sql):
    """A list is kept from row to row, while any of the arguments change or stay."""
    sql("SELECT hopvec_create('w', 'dim=8')")
    contents = {"v": range(10, 40), "w": range(20, 50)}
    for name, ids in contents.items():
        sql.add(ids, name)
    source = random.Random(1)
    lists = [[], [25], [26], [25, 26], *(source.sample(range(10, 60), 20) for _ in range(3))]
    queries = [[n / 8, -(10**n) / 128, 0, 1, 0, 0, 1, 0] for n in range(3)]
    choices = [list(contents), queries, [3, 30], lists]
    rows = [[values[0] for values in choices]]
    for _ in range(300):
        pairs = zip(rows[-1], choices, strict=True)
        rows.append([source.choice(new) if source.random() < 0.4 else old for old, new in pairs])
    sql("CREATE TABLE asked (n INT PRIMARY KEY, name TEXT, query TEXT, k INT, allow TEXT)")
    for n, row in enumerate(rows):
        sql("INSERT INTO asked VALUES (%s, %s, %s, %s, %s)", n, *map(str, row))
    search = "SELECT hopvec_search(name, query, k, 0, allow) FROM asked ORDER BY n"
    for (name, query, k, allow), (hits,) in zip(rows, sql(search), strict=True):
        expected = nearest([id for id in allow if id in contents[name]], blob(query))[:k]
        assert [hit["id"] for hit in json.loads(hits)] == expected
    for bad, message in [(None, "NULL"), ("", "allow must"), ("[25,]", "allow must")]:
        sql("UPDATE asked SET allow = %s WHERE n = 100", bad)
        sql.fails(message, search)


def test_load_by_groups_and_of_no_rows(sql):
    sql("SELECT hopvec_create('w', 'dim=8')")
    sql.make_docs(range(10))
    name = "IF(id < 4, 'v', 'w')"
    sql.fails("GROUP BY", f"SELECT hopvec_load({name}, id, embedding) FROM docs")
    counts = sql(f"SELECT hopvec_load({name}, id, embedding) FROM docs GROUP BY {name}")
    assert counts == [(4,), (6,)]
    assert (sql.ids("v"), sql.ids("w")) == ([0, 1, 2, 3], [4, 5, 6, 7, 8, 9])
    assert sql.one("SELECT hopvec_load('v', id, embedding) FROM docs WHERE id > 99") == 0
    sql.fails("no index", "SELECT hopvec_load('x', id, embedding) FROM docs WHERE id > 99")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT {} FROM docs GROUP BY author_id WITH ROLLUP",
        "SELECT {} FROM docs GROUP BY id WITH ROLLUP",
        "SELECT title, {} FROM docs GROUP BY title, author_id, id % 2 WITH ROLLUP",
        "SELECT {0}, 1 + {0} FROM docs GROUP BY title DESC WITH ROLLUP",
        "SELECT author_id, {} FROM docs GROUP BY author_id WITH ROLLUP HAVING author_id IS NULL",
        "SELECT {} n FROM docs GROUP BY title, author_id WITH ROLLUP HAVING n > 4",
        "SELECT {} FROM docs GROUP BY author_id WITH ROLLUP LIMIT 3, 9",
        "SELECT SQL_BUFFER_RESULT {} FROM docs GROUP BY title, author_id WITH ROLLUP",
        "SELECT {} FROM docs JOIN seq_0_to_2 ON seq = id % 3 GROUP BY seq, title WITH ROLLUP",
        "SELECT * FROM (SELECT {} n FROM docs GROUP BY title WITH ROLLUP) t ORDER BY n",
        "SELECT {} n FROM docs JOIN seq_0_to_2 ON seq = id % 3 GROUP BY seq, title ORDER BY n",
        "SELECT DISTINCT {} n FROM docs GROUP BY author_id HAVING n > 0 ORDER BY n",
        "SELECT (SELECT {} FROM docs WHERE author_id + seq = 3) FROM seq_0_to_4",
    ],
)
def test_load_counts_as_count_does(sql, query):
    sql.make_docs(range(20))
    sql("UPDATE docs SET author_id = id % 3, title = IF(id < 7, 'a', 'b')")
    expected = sql(query.format("COUNT(*)"))
    sql("PREPARE loading FROM %s", query.format("hopvec_load('v', id, embedding)"))
    for _ in range(2):
        assert sql("EXECUTE loading") == expected
        assert not sql.json("SELECT hopvec_stats('v')")["uncommitted"]
        assert sql.one("SELECT SUM(hopvec_get('v', id) = embedding) FROM docs") == 20
        assert sql.one("SELECT SUM(hopvec_remove('v', seq)) FROM seq_0_to_99") == 20


def test_a_rollup_spans_indexes_and_batches_and_adds_each_row_once(sql):
    sql("SELECT hopvec_create('w', 'dim=8')")
    sql.make_docs(range(4200))
    sql("UPDATE docs SET title = IF(id < 10, 'v', 'w')")
    load = "SELECT hopvec_load(title, id, embedding) FROM docs GROUP BY title WITH ROLLUP"
    assert sql(load) == [(10,), (4190,), (4200,)]
    assert (sql.ids("v"), sql.ids("w")) == (list(range(10)), list(range(10, 4200)))
    assert sql.json("SELECT hopvec_stats('w')")["removed_records"] == 0
    sql("UPDATE docs SET embedding = %s WHERE id = 5", blob([math.nan] * 8))
    sql.fails("id 5: ", f"{load} HAVING title IS NULL")


@pytest.mark.parametrize(
    ("value", "message"),
    [(None, "is NULL"), ("[1]", "has 1"), (blob([math.nan] * 8), "component 0 is NaN")],
)
def test_load_names_the_bad_row(sql, value, message):
    sql.make_docs(range(1000, 1020))
    sql("UPDATE docs SET embedding = %s WHERE id = 1010", value)
    sql.fails(f"id 1010: .*{message}", "SELECT hopvec_load('v', id, embedding) FROM docs")
    assert all(id < 1010 for id in sql.ids())
    assert sql.one("SELECT hopvec_check('v')") == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("hopvec_add('v', 1)", r"use hopvec_add\(name, id, vector\)"),
        ("hopvec_search()", r"use hopvec_search\(name, query, k \[, ef \[, allow\]\]\)"),
        ("hopvec_create('v', 'dim=8')", "already exists"),
        ("hopvec_create('w', 768)", "such as dim=768"),
        ("hopvec_create('w', 'metric=l2')", "dim is required"),
        ("hopvec_create('w', 'dim=8, cache_bytes=1T')", "share one cache"),
        ("hopvec_drop('w')", "no index is named 'w'"),
        ("hopvec_stats('w')", "no index is named 'w'"),
        ("hopvec_save('v', 'v')", "already exists"),
        (f"hopvec_add('v', -1, {GOOD})", "whole number from 0 to 18446744073709551615, not '-1'"),
        (f"hopvec_add('v', 1.5, {GOOD})", "not '1.5'"),
        (f"hopvec_add('v', 18446744073709551616, {GOOD})", "whole number"),
        (f"hopvec_add('v', '%s%n', {GOOD})", "not '%s%n'"),
        ("hopvec_add('v', 1, '[1,2]')", "8 dimensions, but the vector has 2"),
        ("hopvec_add('v', 1, x'0000803f')", "32 bytes of float32, but this has 4"),
        ("hopvec_add('v', 1, 5)", "JSON array"),
        ("hopvec_add('v', 1, REPEAT(x'ff', 32))", "NaN"),
        ("hopvec_get('v', 1)", "hopvec_get: .*1"),
        (f"hopvec_search('v', {GOOD}, -1)", "k must be"),
        (f"hopvec_search('v', {GOOD}, 1e18)", "k must be"),
        (f"hopvec_search('v', {GOOD}, 1, 1000001)", "ef must be"),
        (f"hopvec_search('v', {GOOD}, 1, 0, '[1,]')", "allow must be"),
        (f"hopvec_search('v', {GOOD}, 1, 0, '[1')", "its end"),
        (f"hopvec_search('v', {GOOD}, 1, 0, '[-1]')", "at '-1]'"),
        ("hopvec_commit('v', REPEAT('x', 2049))", "2048"),
        ("hopvec_cache_bytes('65M')", "HOPVEC_MAX_CACHE_BYTES of 67108864"),
        ("hopvec_cache_bytes(-1)", "a size such as 64M"),
        ("hopvec_cache_bytes(5)", "cache"),
    ],
)
def test_bad_arguments_are_errors(sql, call, message):
    sql.fails(message, f"SELECT {call}")
    assert (sql.json("SELECT hopvec_indexes()"), sql.ids()) == (["v"], [])


def test_null_is_an_error_in_every_place(sql):
    calls = {
        "create": ["'w'", "'dim=8'"],
        "add": ["'v'", "1", GOOD],
        "load": ["'v'", "1", GOOD, "1"],
        "search": ["'v'", GOOD, "1", "0", "'[]'"],
        "commit": ["'v'", "'data'"],
        "ids": ["'v'", "0", "9"],
        "save": ["'v'", "'w'"],
        "cache_bytes": ["'8M'"],
        **{name: ["'v'", "1"] for name in ("remove", "contains", "get")},
        **{name: ["'v'"] for name in ("drop", "count", "stats", "check", "compact", "user_data")},
    }
    for name, arguments in calls.items():
        for nth in range(len(arguments)):
            listed = ", ".join([*arguments[:nth], "NULL", *arguments[nth + 1 :]])
            sql.fails("is NULL", f"SELECT hopvec_{name}({listed}) FROM seq_1_to_2")


@pytest.mark.parametrize("name", ["", "../x", "/tmp/x", "a/b", "..", "a.b", "v\0", "é", "a" * 65])
def test_a_name_is_never_a_path(server, sql, name):
    for call in ("create(%s, 'dim=8')", "drop(%s)", "count(%s)", "save('v', %s)"):
        sql.fails("letters, digits and _", f"SELECT hopvec_{call}", name)
    assert list(server.folder.rglob("*.hopvec")) == [server.data / "mysql/hopvec" / "v.hopvec"]


def test_the_folder_is_not_a_database(server, sql):
    assert {row[0] for row in sql("SHOW DATABASES") if "hopvec" in row[0]} <= {"hopvec"}
    assert not list(server.data.glob("*/*.hopvec"))


def test_commit_save_compact_and_warm(sql):
    sql.add(range(50))
    assert sql.one("SELECT hopvec_user_data('v')") == b""
    sql("SELECT hopvec_commit('v', 'model 1')")
    sql("SELECT hopvec_remove('v', seq) FROM seq_10_to_49")
    sql("SELECT hopvec_commit('v'), hopvec_compact('v'), hopvec_save('v', 'w'), hopvec_warm('w')")
    assert sql.one("SELECT hopvec_user_data('v')") == b"model 1"
    assert sql.json("SELECT hopvec_stats('v')")["removed_records"] == 0
    assert sorted(sql.json("SELECT hopvec_indexes()")) == ["v", "w"]
    assert sql.ids("w") == list(range(10))


def test_a_vector_column(sql):
    if tuple(map(int, sql.one("SELECT VERSION()").split(".")[:2])) < (11, 7):
        pytest.skip("this server has no VECTOR type")
    sql("CREATE TABLE t (id INT PRIMARY KEY, embedding VECTOR(8) NOT NULL)")
    for id in range(50):
        sql("INSERT INTO t VALUES (%s, VEC_FromText(%s))", id, json.dumps(floats(vector(id))))
    sql("SELECT hopvec_load('v', id, embedding) FROM t")
    theirs = sql("SELECT id, VEC_DISTANCE_EUCLIDEAN(embedding, %s) d FROM t ORDER BY d", QUERY)
    ours = sql.json("SELECT hopvec_search('v', VEC_ToText(%s), 50)", QUERY)
    assert [hit["id"] for hit in ours] == [row[0] for row in theirs]
    assert [hit["distance"] for hit in ours] == pytest.approx([row[1] for row in theirs], rel=1e-4)
    assert sql.one("SELECT count(*) FROM t WHERE hopvec_get('v', id) = embedding") == 50


def test_the_manuals_first_example(sql):
    assert [row[0] for row in run_recipe(sql, "Use")] == ["cats", "dogs"]


# What version 1.0.0 told its users to write.
RELEASED_TRIGGERS = """
CREATE TRIGGER docs_insert AFTER INSERT ON docs FOR EACH ROW
  SET @hopvec = IF(NEW.embedding IS NULL, 0, hopvec_add('docs', NEW.id, NEW.embedding));

CREATE TRIGGER docs_update AFTER UPDATE ON docs FOR EACH ROW
  SET @hopvec = CASE WHEN NEW.id = OLD.id AND NEW.embedding <=> OLD.embedding THEN 0
                     WHEN NEW.embedding IS NULL THEN hopvec_remove('docs', OLD.id)
                     ELSE hopvec_add('docs', NEW.id, NEW.embedding) END,
      @hopvec = IF(NEW.id = OLD.id, 0, hopvec_remove('docs', OLD.id));

CREATE TRIGGER docs_delete AFTER DELETE ON docs FOR EACH ROW
  SET @hopvec = hopvec_remove('docs', OLD.id);
"""


@pytest.fixture
def docs(sql):
    sql.make_docs(range(20))
    sql("SELECT hopvec_create('docs', 'dim=8')")
    sql("SELECT hopvec_load('docs', id, embedding) FROM docs")
    for trigger in RELEASED_TRIGGERS.split(";\n")[:-1]:
        sql(trigger)
    return sql


def assert_in_step(sql):
    table = sql("SELECT id, embedding FROM docs WHERE embedding IS NOT NULL ORDER BY id")
    assert [(id, sql.one("SELECT hopvec_get('docs', %s)", id)) for id in sql.ids("docs")] == table


def test_the_manuals_filter(docs):
    docs("UPDATE docs SET author_id = 8 WHERE id > 4")
    docs("SET @query = %s", QUERY)
    [(hits,)] = run_recipe(docs, "Filters")
    assert [hit["id"] for hit in json.loads(hits)] == nearest(range(5), QUERY)


def test_the_released_triggers(docs):
    docs("INSERT INTO docs (id, embedding) VALUES (30, %s), (31, NULL)", vector(30))
    docs("REPLACE INTO docs (id, embedding) VALUES (1, %s)", vector(99))
    docs("UPDATE docs SET embedding = %s WHERE id IN (2, 31)", vector(98))
    docs("UPDATE docs SET embedding = NULL WHERE id = 3")
    docs("UPDATE docs SET id = 40 WHERE id = 4")
    docs("DELETE FROM docs WHERE id = 5")
    docs.fails("the vector has 1", "INSERT INTO docs (id, embedding) VALUES (50, '[1]')")
    docs.fails("the vector has 1", "INSERT IGNORE INTO docs (id, embedding) VALUES (50, '[1]')")
    docs.fails("the vector has 1", "UPDATE docs SET id = 60, embedding = '[1]' WHERE id = 6")
    assert docs.one("SELECT count(*) FROM docs") == 21
    assert_in_step(docs)


def test_the_manuals_scheduled_commit(docs):
    docs("DELETE FROM docs WHERE id = 5")
    assert docs.json("SELECT hopvec_stats('docs')")["uncommitted"]
    docs("SET GLOBAL event_scheduler = ON")
    run_recipe(docs, "When a change is durable")
    deadline = time.monotonic() + 60
    while docs.json("SELECT hopvec_stats('docs')")["uncommitted"]:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    docs("SET GLOBAL event_scheduler = OFF")


def test_errors_have_the_manuals_codes(sql):
    sql.fails("1105", "SELECT hopvec_count('absent')")
    sql.fails("1105", "SET @x = hopvec_count('absent')")
    sql.fails("1123", "SELECT hopvec_count()")
    assert sql("DO hopvec_count('absent')") == []


def test_the_manuals_reconciliation(docs):
    docs("BEGIN")
    docs("INSERT INTO docs (id, embedding) VALUES (30, %s)", vector(30))
    docs("UPDATE docs SET embedding = %s WHERE id = 2", vector(98))
    docs("DELETE FROM docs WHERE id = 5")
    docs("ROLLBACK")
    assert 30 in docs.ids("docs")
    assert run_recipe(docs, "Reconciling") == [(2,)]
    assert_in_step(docs)
