"""Any array-like gives the same index; a value that would change its meaning is refused."""

import array
import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hopvec

ROWS = np.arange(1, 25).reshape(6, 4)
DTYPES = ["f2", "f4", ">f4", "f8", ">f8", "g", "i1", "u1", ">i2", "i8", "u8", "O"]


def unaligned(values):
    if values.dtype == object:
        return values
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


class Tensor:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


LAYOUTS = {
    "plain": lambda values: values,
    "fortran": np.asfortranarray,
    "strided": lambda values: np.repeat(values, 2, axis=-1)[..., ::2],
    "reversed": lambda values: values[::-1].copy()[::-1],
    "unaligned": unaligned,
    "list": lambda values: values.tolist(),
    "tensor": Tensor,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_dtype_and_layout(layout):
    for dtype in DTYPES:
        index = hopvec.Index(4)
        rows = ROWS.astype(dtype)
        index.add(layout(np.arange(6).astype(dtype)), layout(rows))
        assert np.array_equal([index.get(id) for id in range(6)], ROWS)
        assert index.search(layout(rows[2]), 1)[0].tolist() == [2]
        assert index.search_batch(layout(rows), 1)[0].ravel().tolist() == list(range(6))
        allow = layout(np.array([4, 5]).astype(dtype))
        assert index.search(rows[0], allow=allow)[0].tolist() == [4, 5]


def test_other_containers():
    index = hopvec.Index(4)
    index.add(7, array.array("f", [1, 2, 3, 4]))
    index.add((id for id in (8, 9)), [memoryview(ROWS[1]), tuple(ROWS[2])])
    column = np.empty(2, dtype=object)
    column[:] = [ROWS[3], ROWS[4].tolist()]
    index.add(np.array([[10], [11]]), column)
    index.add([], [])
    assert np.array_equal([index.get(id) for id in sorted(index)], ROWS[:5])
    assert index.remove({7: "a", 99: "b"}.keys()) == 1
    assert index.remove(np.uint64(8)) == 1


@given(st.sets(st.integers(0, 2**64 - 1) | st.sampled_from([0, 2**53 + 1, 2**63 + 5, 2**64 - 1])))
def test_ids_round_trip(ids):
    index = hopvec.Index(1)
    index.add(list(ids), [[place] for place in range(len(ids))])
    assert set(index) == set(index.search([0], 1000)[0].tolist()) == ids
    assert {id for id, _ in index.scan([0], complete=True)} == ids
    assert all(id in index and index.get(id) == place for place, id in enumerate(ids))
    assert index.remove(ids) == len(ids)


def test_ids_are_listed_across_calls(index, monkeypatch):
    monkeypatch.setattr(hopvec.index, "IDS_A_CALL", 100)
    assert sorted(index.ids()) == list(range(500))


@pytest.mark.parametrize(
    "bad", [-1, 2**64, 1.5, 2.0**53, np.float32(2**24), float("nan"), True, "1", b"1", None]
)
def test_bad_ids(index, vectors, bad):
    for ids in (bad, [bad], np.array([bad])):
        with pytest.raises((hopvec.InvalidError, TypeError), match="id"):
            index.add(ids, vectors[:1])
        with pytest.raises((hopvec.InvalidError, TypeError), match="id"):
            index.remove(ids)
    assert bad not in index
    assert len(index) == 500


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.nan, "NaN"),
        (np.inf, "[Ii]nf"),
        (1e300, "1e\\+300"),
        (1e-60, "1e-60"),
        (1e20, "1e\\+?15"),
    ],
)
def test_a_bad_row_is_named_and_refuses_the_batch(value, message):
    index = hopvec.Index(4)
    rows = ROWS.astype(float)
    rows[3] = value
    with pytest.raises(hopvec.InvalidError, match=f"row 3.*{message}") as caught:
        index.add(range(6), rows)
    assert caught.value.added == len(index) == 0
    with pytest.raises(hopvec.InvalidError, match=message):
        index.search(rows[3])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda i: i.add([1, 2], np.ones((3, 16))), ValueError, "2 ids, but 3 vectors"),
        (lambda i: i.add([1], np.ones((1, 5))), ValueError, "16.*5|5.*16"),
        (lambda i: i.add([1], np.ones((1, 0))), ValueError, "16.*0|0.*16"),
        (lambda i: i.add([1], np.ones((1, 4, 4))), ValueError, r"\(1, 4, 4\)"),
        (lambda i: i.add([1, 2], [[1] * 16, [1]]), ValueError, "rows of one length"),
        (lambda i: i.add([1], np.ones(16, complex)), TypeError, "complex"),
        (lambda i: i.add([1], np.ones(16), threads=0), ValueError, "threads"),
        (lambda i: i.search("a question"), TypeError, "real numbers"),
        (lambda i: i.search(None), TypeError, "NoneType"),
        (lambda i: i.search(np.ones(5, np.float32)), ValueError, "16.*5|5.*16"),
        (lambda i: i.search(np.ones((2, 16))), ValueError, "search_batch"),
        (lambda i: i.search(np.ones(16), k=-1), ValueError, "k must be at least 0"),
        (lambda i: i.search(np.ones(16), k=2.5), TypeError, "k must be an integer"),
        (lambda i: i.search(np.ones(16), ef=2**32 + 10), ValueError, "ef is too large"),
        (lambda i: i.search(np.ones(16), allow=np.ones(9, bool)), TypeError, "flatnonzero"),
        (lambda i: i.get(999), KeyError, "999"),
        (lambda i: i.distance(999, np.ones(16)), hopvec.MissingIdError, "999"),
        (lambda i: i.__init__(4), RuntimeError, "already open"),
        (lambda i: i.rollback(), hopvec.UnsupportedError, "no commit"),
        (pickle.dumps, TypeError, "save"),
        (copy.copy, TypeError, "save"),
        (lambda _: hopvec.Index(0), ValueError, "dim"),
        (lambda _: hopvec.Index(2**32 + 4), ValueError, "dim"),
        (lambda _: hopvec.Index(16384), ValueError, "16,?383"),
        (lambda _: hopvec.Index(4, "manhattan"), ValueError, "manhattan"),
        (lambda _: hopvec.Index(4, vector_type="f64"), ValueError, "f64"),
        (lambda _: hopvec.Index(4, cache=1 << 30), TypeError, "cache_bytes"),
        (lambda _: hopvec.Index(4, path="a\0b"), ValueError, "null"),
        (lambda _: hopvec.Index(2, "cosine").add(1, [0, 0]), ValueError, "zero"),
    ],
)
def test_errors_name_the_cause(index, call, error, message):
    with pytest.raises(error, match=message):
        call(index)
    assert len(index) == 500
