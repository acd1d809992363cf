"""recall() and tune()."""

import numpy as np
import pytest

import hopvec


@pytest.fixture(scope="module")
def coarse():
    """An index that misses neighbours at a low ef."""
    with hopvec.Index(32, sketch_bits=64) as index:
        index.add(range(1500), np.random.default_rng(2).normal(size=(1500, 32)))
        yield index


def test_recall_is_that_of_searches(coarse):
    queries = np.random.default_rng(3).normal(size=(50, 32))
    exact = coarse.search_batch(queries, 5, exact=True)[0]
    for ef in 4, None:
        walked = coarse.search_batch(queries, 5, ef)[0]
        found = sum(len(set(a) & set(b)) for a, b in zip(exact, walked, strict=True))
        assert coarse.recall(ef, 5, queries) == found / exact.size
    assert coarse.recall(4, 5, queries) < 1


def test_tune_gives_the_least_ef(coarse):
    reports = []
    sample = {"k": 20, "samples": 100, "seed": 4}
    ef = coarse.tune(0.99, threads=2, progress=lambda *pair: reports.append(pair), **sample)
    assert coarse.recall(ef - 1, **sample) < 0.99 <= coarse.recall(ef, **sample)
    assert reports[-1][0] == reports[-1][1]
    assert len({coarse.recall(5, samples=100, seed=seed) for seed in range(4)}) > 1
    with pytest.raises(hopvec.UnsupportedError, match="does not reach"):
        coarse.tune(0.99, max_ef=ef // 2, **sample)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"recall": 95}, "at most 1"),
        ({"recall": float("nan")}, "at most 1"),
        ({"k": 0}, "k must be at least 1"),
        ({"samples": 0}, "samples must be at least 1"),
        ({"queries": []}, "no queries"),
        ({"queries": np.ones((2, 5))}, "has 16 dimensions"),
        ({"queries": np.ones((2, 0))}, "has 16 dimensions"),
        ({"queries": np.ones(16), "samples": 5}, "not both"),
        ({"queries": np.ones(16), "seed": 5}, "seed"),
    ],
)
def test_bad_arguments(index, arguments, message):
    with pytest.raises(hopvec.InvalidError, match=message):
        index.tune(**arguments)


def test_small_and_read_only_indexes(path, vectors):
    with hopvec.Index(16, path=path) as index:
        with pytest.raises(hopvec.InvalidError, match="is empty"):
            index.tune()
        index.add(range(3), vectors[:3])
    with hopvec.Index.open(path, read_only=True) as index:
        assert index.recall(index.tune(1)) == 1
