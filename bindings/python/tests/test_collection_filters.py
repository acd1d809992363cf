"""Filters against a model in plain Python, through every way of finding their matches."""

import datetime as dt
import operator
import random
import uuid
from dataclasses import astuple

import numpy as np
import pytest

import hopvec
from hopvec.collection import _columns, _planner, _tables

KEYS = ["a", "b", "a.x", "'; DROP TABLE fields; --", 'é"\0']
ORDERED = [
    -np.inf,
    0,
    1,
    1.0,
    2.5,
    2**53,
    2**53 + 1,
    "",
    "1",
    "a\0b",
    "b",
    "é",
    "\U0001f600",
    "\uff5e",
]
SCALARS = [*ORDERED, None, True, False, "true", 2**70]
LISTS = [[], [1], [1.0], ["b", 0, 2.5, 0], [None, True], [[1], "é"], [{"x": 1}, {"x": "b"}]]
VALUES = [*SCALARS, *LISTS, {"x": 1}, {"x": [0, "b"]}, {"x": "long " * 20}, {}]
ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def same(one, other):
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def look_up(metadata, path):
    """The whole value at a path, as a list of at most one, and the items there."""
    whole, items = [], []

    def visit(value, at, is_item):
        if at == path:
            (items if is_item or whole else whole).append(value)
        if isinstance(value, list):
            for item in value:
                visit(item, at, True)
        elif isinstance(value, dict):
            for key, inner in value.items():
                visit(inner, f"{at}.{key}", is_item)

    for key in sorted(metadata, key=lambda key: key != path):
        visit(metadata[key], key, False)
    return whole, items


def compares(value, name, operand):
    kinds = (str,) if isinstance(operand, str) else (int, float)
    return type(value) in kinds and value != 2**70 and ORDERINGS[name](value, operand)


def holds(metadata, path, wanted):
    whole, items = look_up(metadata, path)
    if isinstance(wanted, list):
        return any(same(value, option) for value in whole for option in [wanted, *wanted])
    if not (isinstance(wanted, dict) and any(key.startswith("$") for key in wanted)):
        wanted = {"$eq": wanted}

    def is_among(options, values=whole + items):
        return any(same(value, option) for value in values for option in options)

    tests = {
        "$eq": lambda operand: is_among([operand]),
        "$ne": lambda operand: not is_among([operand]),
        "$in": is_among,
        "$nin": lambda operand: not is_among(operand),
        "$contains": lambda operand: is_among([operand], items),
        "$exists": lambda operand: bool(whole + items) == operand,
        "$not": lambda operand: not holds(metadata, path, operand),
    }
    bounds = [item for item in wanted.items() if item[0] in ORDERINGS]
    in_range = any(all(compares(value, *bound) for bound in bounds) for value in whole + items)
    others = all(tests[name](operand) for name, operand in wanted.items() if name in tests)
    return others and (in_range or not bounds)


def passes(id, metadata, where):
    def part(key, wanted):
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(passes(id, metadata, one) for one in wanted)
        if key == "$not":
            return not passes(id, metadata, wanted)
        return id in wanted if key == "$ids" else holds(metadata, key, wanted)

    return all(part(*item) for item in where.items())


def random_condition(rng):
    operands = {
        **dict.fromkeys(ORDERINGS, lambda: rng.choice(ORDERED)),
        **dict.fromkeys(["$eq", "$ne"], lambda: rng.choice(VALUES)),
        **dict.fromkeys(["$in", "$nin"], lambda: rng.sample(VALUES, rng.randrange(6))),
        "$contains": lambda: rng.choice(SCALARS),
        "$exists": lambda: rng.random() < 0.5,
        "$not": lambda: random_condition(rng),
    }
    names = rng.sample(list(operands), rng.randrange(3))
    return {name: operands[name]() for name in names} or rng.choice(VALUES)


def random_filter(rng, keys, depth=0):
    kind = rng.randrange(8 if depth < 3 else 5)
    if kind < 4:
        return {key: random_condition(rng) for key in rng.choices(keys, k=1 + kind // 3)}
    if kind == 4:
        return rng.choice([{}, {"$ids": [str(rng.randrange(80)) for _ in range(9)]}])
    if kind == 5:
        return {"$not": random_filter(rng, keys, depth + 1)}
    keys = rng.choice([keys, [rng.choice(keys)]])
    parts = [random_filter(rng, keys, depth + 1) for _ in range(rng.randrange(4))]
    return {"$and" if kind == 6 else "$or": parts}


def random_metadata(rng):
    """Under "b" there are no lists, which takes other paths through the planner."""
    keys = rng.sample(KEYS, rng.randrange(4))
    return {key: rng.choice(SCALARS if key == "b" else VALUES) for key in keys}


def random_write(rng, docs, model):
    ids = list({str(rng.randrange(rng.choice([8, 80]))): None for _ in range(rng.randrange(12))})
    kind = rng.randrange(6)
    if kind == 0:
        assert docs.delete(ids) == sum(model.pop(id, None) is not None for id in ids)
    elif kind == 1:
        changes = {id: random_metadata(rng) for id in ids if id in model}
        merge = rng.random() < 0.5
        docs.set_metadata(list(changes), list(changes.values()), merge=merge)
        model.update({id: model[id] | new if merge else new for id, new in changes.items()})
    else:
        metadatas = [random_metadata(rng) for _ in ids]
        docs.add(ids, [[int(id), 0] for id in ids], metadatas=metadatas)
        for id, metadata in zip(ids, metadatas, strict=True):
            model.pop(id, None)
            model[id] = metadata


WAYS = {
    "in SQLite": {},
    "in fresh columns": {"SEEK_COST": 0, "LISTED_SHARE": 10**9, "RECENT_DOCUMENT_COST": 10**9},
    "in old columns": {"SEEK_COST": 0, "LISTED_SHARE": 10**9, "RECENT_DOCUMENT_COST": 0},
    "in few columns": {"SEEK_COST": 1, "MOST_COLUMNS": 2},
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", range(3))
def test_filters_agree_with_the_model(tmp_path, monkeypatch, way, seed):
    for name, value in WAYS[way].items():
        monkeypatch.setattr(_columns, name, value)
    monkeypatch.setattr(_tables, "KEPT_REVISIONS", 3)
    rng, model, matched = random.Random(f"{way} {seed}"), {}, 0
    writer = hopvec.Collection(tmp_path if seed == 0 else None, metric="l2")
    docs = hopvec.Collection(tmp_path, read_only=True) if seed == 0 else writer
    for _ in range(60):
        random_write(rng, writer, model)
        for where in (random_filter(rng, KEYS) for _ in range(8)):
            wanted = [id for id, metadata in model.items() if passes(id, metadata, where)]
            try:
                assert docs.ids(where) == wanted, where
            except hopvec.InvalidError as error:
                assert "$contains looks in lists" in str(error)
                continue
            assert docs.count(where) == len(wanted)
            hits = docs.search([-1, 0], 20, where=where, ef=16)
            nearest = [(id, int(id) + 1, "", model[id], None) for id in sorted(wanted, key=int)]
            assert list(map(astuple, hits)) == nearest[:20], where
            matched += 0 < len(wanted) < len(model)
    assert matched > 100


def test_a_column_whose_cuts_were_sought_between_deletions(monkeypatch):
    monkeypatch.setattr(_columns, "SEEK_COST", 0)
    monkeypatch.setattr(_columns, "RECENT_DOCUMENT_COST", 0)
    docs = holding({"a": 1}, {"a": 2}, {"a": 2}, {"a": 2})
    docs.warm(["a"])
    for id, seeking in [(0, {"$gte": 2}), (1, {"$gte": 1}), (2, {"$gt": 1})]:
        docs.delete([id])
        assert docs.count({"a": seeking}) == 3 - id
    assert docs.ids({"a": {"$in": [1, 2]}}) == ["3"]


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    metadatas = [{"n": int(n), "tenant": f"t{n % 10}"} for n in rng.permutation(8000)]
    with hopvec.Collection(metric="l2") as docs:
        docs.add(range(8000), rng.normal(size=(8000, 4)), metadatas=metadatas)
        yield docs


@pytest.mark.parametrize(
    ("where", "most_listed"),
    [
        ({"n": {"$gte": 4000}}, 0),
        ({"tenant": {"$ne": "t1"}}, 0),
        ({"n": {"$gte": 100, "$lt": 140}}, 40),
        ({"$and": [{"n": {"$gte": 4000}}, {"n": {"$lt": 4040}}]}, 40),
        ({"tenant": "t1", "n": {"$gte": 4000}}, 800),
    ],
    ids=str,
)
def test_only_few_matches_are_listed(large, monkeypatch, where, most_listed):
    listed, passing, numbers = [], _planner.passing, _tables.Tables.numbers
    large.warm(["n", "tenant"])
    wanted = large.search([0, 0, 0, 0], where=where, exact=True)

    def note(found):
        listed.append(len(found))
        return found

    monkeypatch.setattr(_planner, "passing", lambda test, ids: passing(test, note(ids)))
    monkeypatch.setattr(_tables.Tables, "numbers", lambda *given: note(numbers(*given)))
    assert large.search([0, 0, 0, 0], where=where) == wanted
    assert sum(listed) == most_listed


def test_large_filters(large):
    assert large.count({"$or": [{"n": n} for n in range(1200)]}) == 1200
    pairs = [{"n": n, "tenant": "t0"} for n in range(1200)]
    assert len(large.search([0, 0, 0, 0], 500, where={"$or": pairs})) == 120
    assert large.count({"$and": [{"n": {"$ne": n}} for n in range(1200)]}) == 6800
    assert large.count({"n": {"$in": range(7000, 307_000)}}) == 1000
    assert large.count({"n": {"$nin": np.arange(7000)}}) == 1000
    deep = {"n": 5}
    for _ in range(100):
        deep = {"$not": deep}
    assert large.count(deep) == 1
    with pytest.raises(hopvec.InvalidError, match="100 deep"):
        large.count({"$not": deep})


def holding(*metadatas):
    docs = hopvec.Collection(metric="l2")
    docs.add(range(len(metadatas)), [[0]] * len(metadatas), metadatas=metadatas)
    return docs


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ({"tags": {"$nin": ["x"]}}, "12"),
        ({"tags": {"$contains": "y"}}, "01"),
        ({"tags": ["y"]}, "1"),
        ({"tenant": ["a", "b"]}, "01"),
        ({"tenant": {"a", "c"}}, "02"),
        ({"src.page": 1}, "0"),
        ({"src": {"$exists": False}}, "2"),
        ({"tenant": None}, ""),
    ],
    ids=str,
)
def test_lists_and_nested_keys(where, ids):
    docs = holding(
        {"tenant": "a", "tags": ["x", "y"], "src": {"page": 1}},
        {"tenant": "b", "tags": ["y"], "src": {"page": 2}},
        {"tenant": "c"},
    )
    assert docs.ids(where) == list(ids)


def test_times_compare_in_utc():
    tokyo, utc = dt.timezone(dt.timedelta(hours=9)), dt.timezone.utc
    noon = dt.datetime(2024, 3, 1, 12, tzinfo=utc)
    times = [
        dt.date(2024, 2, 29),
        dt.datetime(2024, 3, 1, 20, tzinfo=tokyo),
        noon,
        noon + dt.timedelta(microseconds=1),
        np.datetime64("2024-03-02"),
    ]
    docs = holding(*[{"at": time} for time in times])
    assert docs.get([1])[0].metadata == {"at": "2024-03-01T11:00:00+00:00"}
    assert docs.ids({"at": noon.astimezone(tokyo)}) == ["2"]
    for place, time in enumerate(times):
        assert docs.count({"at": {"$lt": time}}) == place
    day = {"$gte": dt.date(2024, 3, 1), "$lt": dt.date(2024, 3, 2)}
    assert docs.ids({"at": day}) == ["1", "2", "3"]
    for naive in (dt.datetime(2024, 3, 1), np.datetime64("2024-03-01T12:00:00.000000000")):
        with pytest.raises(hopvec.InvalidError, match="time zone"):
            docs.count({"at": {"$gt": naive}})
        with pytest.raises(hopvec.InvalidError, match=r"row 0.*time zone"):
            docs.add(["x"], [[0]], metadatas=[{"at": [naive]}])


def test_values_are_converted_alike_on_both_sides():
    values = [
        np.int8(3),
        np.float32(0.1),
        np.str_("s"),
        np.True_,
        "\ud800",
        "\\ud800",
        uuid.UUID(int=1),
        (1, 2),
        np.nan,
    ]
    docs = holding(*[{"v": value} for value in values])
    for place, value in enumerate(values):
        assert docs.ids({"v": {"$eq": value}}) == [str(place)]


@pytest.mark.parametrize(
    "where",
    [
        *["a", [], 0, False, {"$nor": []}, {"$not": []}, {"$and": {"a": "x"}}, {"$ids": "12"}],
        *[{"a": {name: "x"}} for name in ("$like", "$in", "$nin", "$exists", "$contains")],
        *[{"a": {"$gt": operand}} for operand in (None, True, [1], np.nan, 2**70)],
        *[{"a": {"$contains": ["x"]}}, {"a": {"$gt": 1, "lt": 2}}, {"\ud800": 1}],
        {"$not": {"a": {"$contains": "x"}}},
    ],
    ids=ascii,
)
def test_a_filter_that_cannot_be_honoured_is_refused(where):
    docs = holding({"a": "xyz"})
    for call in (docs.count, docs.list, docs.delete, lambda where: docs.search([0], where=where)):
        with pytest.raises(hopvec.InvalidError):
            call(where=where)
    assert len(docs) == 1
