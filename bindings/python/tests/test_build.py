"""hopvec.build(): what it takes, what it makes, and that a failure leaves nothing."""

import itertools
import os
import signal
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import hopvec

Vectors = NDArray[np.float32]


def cut(vectors: Vectors, *sizes: int) -> Iterator[tuple[range, Vectors]]:
    start = 0
    for size in itertools.cycle(sizes):
        rows = vectors[start : start + size]
        yield range(start, start + len(rows)), rows
        start += size
        if start >= len(vectors):
            return


def test_the_result_is_an_ordinary_committed_index(path: Path, vectors: Vectors) -> None:
    with hopvec.build(path, cut(vectors, 64), threads=2) as index:
        assert (type(index), index.path, index.dim) == (hopvec.Index, str(path), 16)
        assert not index.stats().uncommitted
        assert len(hopvec.Index.open(path, read_only=True)) == len(vectors)
        assert index.search_batch(vectors, 1)[0].ravel().tolist() == list(range(len(vectors)))
        index.add(1000, -vectors[0])
        index.remove(3)
    with hopvec.Index.open(path) as index:
        index.check()
        assert 1000 in index
        assert 3 not in index
    assert list(path.parent.iterdir()) == [path]


def test_batch_sizes_change_nothing(vectors: Vectors) -> None:
    many = np.concatenate([vectors + shift for shift in range(10)])
    found = []
    for sizes in [(len(many),), (1,), (0, 3, 4200, 0, 256)]:
        index = hopvec.build(None, cut(many, *sizes))
        assert index.path is None
        assert np.array_equal([index.get(id) for id in range(len(many))], many)
        found.append(index.search_batch(-vectors, 5, ef=5)[0].tolist())
    assert found[0] == found[1] == found[2]


def test_a_batch_may_be_anything_that_add_takes() -> None:
    batches: list[Any] = [
        ([], []),
        (7, [1, 2]),
        [iter([2**64 - 1, 8]), np.array([[3, 5], [4, 6]], ">f8").T],
        (np.array([7], np.int8), [[9, 9]]),
    ]
    index = hopvec.build(None, batches)
    assert {id: index.get(id).tolist() for id in index} == {7: [9, 9], 8: [5, 6], 2**64 - 1: [3, 4]}


def test_batches_may_share_a_buffer_and_are_not_kept(vectors: Vectors) -> None:
    buffer = np.empty((50, 16), np.float32)
    given = []

    def batches() -> Iterator[tuple[range, Vectors]]:
        for ids, rows in cut(vectors, 50):
            assert not any(reference() is not None for reference in given)
            buffer[:] = rows
            views = [buffer[:]]
            given.append(weakref.ref(views[0]))
            yield ids, views.pop()

    index = hopvec.build(None, batches())
    assert np.array_equal([index.get(id) for id in range(len(vectors))], vectors)


def test_options_reach_the_index(path: Path, vectors: Vectors) -> None:
    stored: dict[str, Any] = {"metric": "cosine", "vector_type": "f16", "sketch_bits": 64}
    stored |= {"ef_construction": 40, "seed": 5, "kernel": "scalar", "cache_bytes": 1 << 20}
    stats = hopvec.build(path, cut(vectors, 500), pages="off", **stored).stats()
    assert {name: getattr(stats, name) for name in stored} == stored
    cache = hopvec.Cache(1 << 24)
    index = hopvec.build(None, cut(vectors, 500), sketches=False, cache=cache)
    assert (index.stats().sketches, cache.stats().indexes) == (False, 1)


def test_no_rows_need_a_dim(path: Path) -> None:
    with pytest.raises(hopvec.InvalidError, match="give dim"):
        hopvec.build(path, [([], [])])
    assert hopvec.build(None, [([], np.empty((0, 5)))]).dim == 5
    hopvec.build(path, [], dim=3).close()
    assert len(hopvec.Index.open(path, dim=3)) == 0


@pytest.mark.parametrize(
    ("batch", "kind", "message"),
    [
        (([70, 71], [[1, 1], [np.nan, 1]]), hopvec.InvalidError, "row 3, id 71: "),
        (([70, 71], [[1, 1], [1e200, 1]]), hopvec.InvalidError, "batch 1: row 1: "),
        (([70], [[1, 2, 3]]), hopvec.InvalidError, "batch 1: .* 3 dimensions, not 2"),
        (([70], [[]]), hopvec.InvalidError, "batch 1: .* no components"),
        (([70], [[1, 2], [3, 4]]), hopvec.InvalidError, "batch 1: there are 1 ids, but 2 vectors"),
        (([-1], [[1, 2]]), hopvec.InvalidError, "batch 1: an id must be at least 0"),
        (([70], [["a", "b"]]), TypeError, "batch 1: vectors must be"),
        (np.ones((2, 2)), TypeError, "batch 1: it must be a pair"),
    ],
)
def test_a_bad_batch_is_named(path: Path, batch: Any, kind: type[Exception], message: str) -> None:
    with pytest.raises(kind, match=message):
        hopvec.build(path, [([0, 1], [[1, 2], [3, 4]]), batch])
    assert not any(path.parent.iterdir())


@pytest.mark.parametrize(
    "options", [{"dim": 15}, {"dim": 0}, {"metric": "l1"}, {"threads": 0}, {"kernel": "abacus"}]
)
def test_a_bad_option_is_refused(path: Path, vectors: Vectors, options: dict[str, Any]) -> None:
    with pytest.raises(hopvec.Error, match=next(iter(options))):
        hopvec.build(path, cut(vectors, 100), **options)
    assert not any(path.parent.iterdir())


def test_an_existing_file_is_kept(path: Path, vectors: Vectors) -> None:
    path.write_text("somebody else's")
    with pytest.raises(hopvec.ExistsError):
        hopvec.build(path, cut(vectors, 100))
    assert path.read_text() == "somebody else's"


@pytest.mark.parametrize("kind", [OSError, TypeError, hopvec.InvalidError, KeyboardInterrupt])
@pytest.mark.parametrize("after", [0, 1, 5])
def test_an_exception_from_the_batches_is_raised_as_itself(
    path: Path, vectors: Vectors, kind: type[BaseException], after: int
) -> None:
    error = kind("mine")

    def batches() -> Iterator[tuple[range, Vectors]]:
        yield from itertools.islice(cut(vectors, 100), after)
        raise error

    with pytest.raises(kind) as caught:
        hopvec.build(path, batches(), cache_bytes=1 << 20, threads=2)
    assert caught.value is error
    assert not any(path.parent.iterdir())


def test_ctrl_c_stops_a_build(path: Path) -> None:
    """With one batch no Python runs in the build, so the timer acts only if the GIL is released."""
    many = np.random.default_rng(3).normal(size=(400_000, 16)).astype(np.float32)
    timer = threading.Timer(0.15, os.kill, (os.getpid(), signal.SIGINT))
    seen = []
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            hopvec.build(path, cut(many, len(many)), progress=lambda *call: seen.append(call))
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)
    assert (len(many), len(many)) not in seen
    assert not any(path.parent.iterdir())


def test_progress_has_a_total_once_the_rows_end(
    vectors: Vectors, capsys: pytest.CaptureFixture[str]
) -> None:
    seen = []
    hopvec.build(None, cut(vectors, 100), progress=lambda *call: seen.append(call))
    assert (seen[0], seen[-1]) == ((0, 0), (500, 500))
    hopvec.build(None, cut(vectors, 100), progress=True)
    lines = capsys.readouterr().err.split("\r")
    assert "0 rows read" in lines[1]
    assert "100%" in lines[-1]


def test_an_exception_after_the_last_row_leaves_nothing(path: Path, vectors: Vectors) -> None:
    def report(done: int, total: int) -> None:
        if done == total > 0:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        hopvec.build(path, cut(vectors, 100), progress=report)
    assert not any(path.parent.iterdir())
