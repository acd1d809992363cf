"""Every way to search, against NumPy."""

import importlib.metadata
import itertools
import sys
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest

import hopvec


def true_distances(metric, vectors, query):
    if metric == "l2":
        return np.linalg.norm(vectors - query, axis=1)
    if metric == "ip":
        return -(vectors @ query)
    return 1 - vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)


def nearest(vectors, query):
    return np.argsort(true_distances("l2", vectors, query)).tolist()


def test_the_package_and_the_library_have_one_version():
    assert hopvec.__version__ == importlib.metadata.version("hopvec")


@pytest.mark.parametrize("metric", ["l2", "cosine", "ip"])
@pytest.mark.parametrize("vector_type", ["f32", "f16", "i8"])
@pytest.mark.parametrize("sketches", [True, False])
def test_options_reach_the_library(vectors, metric, vector_type, sketches):
    index = hopvec.Index(16, metric, vector_type=vector_type, sketches=sketches, seed=5)
    index.add(range(500), vectors)
    stats = index.stats()
    assert (stats.metric, stats.vector_type, stats.seed) == (metric, vector_type, 5)
    assert (stats.dim, stats.count) == (16, 500)
    assert stats.sketches == sketches
    stored = np.array([index.get(id) for id in range(500)])
    np.testing.assert_allclose(
        stored, vectors, atol={"f32": 0, "f16": 0.003, "i8": 0.02}[vector_type]
    )

    query = vectors[0] + 0.5
    wanted = true_distances(metric, stored, query)
    ids, distances = index.search(query, ef=200)
    assert (ids.dtype, distances.dtype) == (np.uint64, np.float32)
    assert len(set(ids.tolist()) & set(np.argsort(wanted)[:10].tolist())) >= 9
    np.testing.assert_allclose(distances, wanted[ids], atol=1e-4)
    assert index.distance(3, query) == pytest.approx(wanted[3], abs=1e-4)


@pytest.mark.parametrize("kernel", hopvec.kernels())
def test_every_kernel_can_be_chosen(kernel):
    assert hopvec.Index(4, kernel=kernel).stats().kernel == kernel


def test_every_spelling_of_a_call_agrees(index, vectors):
    query = vectors[7] + 0.25
    wanted = index.search(query, 5, 20)
    for ids, distances in [
        index.search(query, k=5, ef=20),
        index.search(ef=20, allow=None, k=5, query=query),
        index.search(query, **{"".join(["e", "f"]): 20, "k": 5}),
        index.search(query.astype(np.float64), 5, 20),
        index.search(query.tolist(), np.int8(5), np.uint64(20), exact=False),
    ]:
        assert ids.tolist() == wanted[0].tolist()
        assert distances.tolist() == wanted[1].tolist()
    for arguments, keywords in [((), {}), ((query, 5), {"k": 5}), ((query,), {"top": 5})]:
        with pytest.raises(TypeError, match=r"Index\.search"):
            index.search(*arguments, **keywords)


def test_ef_changes_the_effort(index, vectors):
    def hops(ef):
        before = index.stats().hops
        index.search(vectors[0], 1, ef)
        return index.stats().hops - before

    assert hops(1) < hops(None) < hops(300)


@pytest.mark.parametrize(("k", "count"), [(0, 0), (1, 1), (501, 500), (10**15, 500)])
def test_results_are_as_many_as_match(index, vectors, k, count):
    assert [len(part) for part in index.search(vectors[0], k)] == [count, count]
    assert index.search_batch(vectors[:3], k)[1].shape == (3, count)
    assert hopvec.Index(16).search(vectors[0], k)[0].shape == (0,)


def test_an_empty_index_still_checks_the_query():
    for query in ([1, 2], np.ones(2, np.float32)):
        with pytest.raises(hopvec.InvalidError):
            hopvec.Index(3).search(query)


@pytest.mark.parametrize("exact", [False, True])
def test_filters(index, vectors, exact):
    def search(**options):
        return index.search(vectors[0], 5, exact=exact, **options)[0].tolist()

    order = nearest(vectors, vectors[0])
    assert search(allow={3, 4, 9999}) == [id for id in order if id in (3, 4)]
    assert search(allow=[]) == []
    assert search(filter=lambda id: id % 50 == 1) == [id for id in order if id % 50 == 1][:5]
    assert search(allow=range(10), filter=lambda id: id > 8) == [9]
    with pytest.raises(ZeroDivisionError):
        search(filter=lambda id: 1 / 0)
    with pytest.raises(TypeError, match="use allow"):
        search(filter=[1, 2])


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"filter": lambda id: id % 2}])
def test_a_batch_equals_its_single_searches(index, vectors, options):
    ids, distances = index.search_batch(vectors[:40], 7, threads=2, **options)
    singles = [index.search(query, 7, **options) for query in vectors[:40]]
    assert np.array_equal(ids, [single[0] for single in singles])
    assert np.array_equal(distances, [single[1] for single in singles])
    assert index.search_batch([], 7)[0].shape == (0, 7)


def test_radius(index, vectors):
    order = nearest(vectors, vectors[0])
    radius = true_distances("l2", vectors, vectors[0])[order[19:21]].mean()
    assert index.search_radius(vectors[0], radius, exact=True)[0].tolist() == order[:20]
    assert index.search_radius(vectors[0], radius, k=3)[0].tolist() == order[:3]
    assert [id for id, _ in index.scan(vectors[0], radius=radius, exact=True)] == order[:20]
    assert index.search_radius(vectors[0], 0)[0].tolist() == [0]


def test_scan(index, vectors):
    distances = [distance for _, distance in index.scan(vectors[0])]
    assert len(distances) > 400
    assert distances == sorted(distances)
    assert sorted(id for id, _ in index.scan(vectors[0], complete=True)) == list(range(500))
    odd = index.scan(vectors[0], filter=lambda id: id % 2, allow=range(10), complete=True)
    assert sorted(id for id, _ in odd) == [1, 3, 5, 7, 9]


def test_a_cursor_pages_and_skips_removed_ids(index, vectors, monkeypatch):
    monkeypatch.setattr(hopvec.cursor, "STEP", 7)
    order = nearest(vectors, vectors[0])
    with index.scan(vectors[0], exact=True) as cursor:
        assert cursor.take(0)[0].tolist() == []
        assert cursor.take(14)[0].tolist() == order[:14]
        assert next(cursor)[0] == order[14]
        index.remove(order[15])
        assert cursor.take(10**12)[0].tolist() == order[16:]
        assert list(cursor) == []
    with pytest.raises(hopvec.ClosedError, match="cursor is closed"):
        next(cursor)


def test_nothing_leaks(index, vectors):
    query, allow, accept = vectors[0].copy(), np.arange(3, dtype=np.uint64), lambda id: True

    def exercise():
        for _ in range(200):
            index.search(query, 600)
            index.search(query, 3, allow=allow, filter=accept)
            list(itertools.islice(index.scan(query, allow=allow, filter=accept), 2))
            index.add(allow[:1], query)
            index.distance(0, query)
            with suppress(hopvec.InvalidError):
                index.search(query[:3])

    exercise()
    references = [sys.getrefcount(value) for value in (index, query, allow, accept)]
    tracemalloc.start()
    exercise()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 8000
    assert references == [sys.getrefcount(value) for value in (index, query, allow, accept)]
