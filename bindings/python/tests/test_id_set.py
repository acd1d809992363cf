"""A prepared IdSet gives what the same ids give as a list, in every search."""

import gc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hopvec

IDS = st.lists(st.integers(0, 600) | st.integers(0, 2**64 - 1), max_size=300)


@given(IDS, IDS)
def test_it_holds_its_ids(ids, others):
    prepared = hopvec.IdSet(ids)
    assert len(prepared) == len(set(ids))
    for id in [*ids, *others, -1, "1", None]:
        assert (id in prepared) == (id in ids)


@pytest.mark.parametrize("ids", [[], [7], range(0, 500, 3), [*range(490), 2**63]], ids=len)
def test_every_search_takes_it(index, vectors, ids):
    searches = [
        lambda allow: index.search(vectors[1], 5, allow=allow),
        lambda allow: index.search(vectors[1], 5, allow=allow, filter=lambda id: id % 2),
        lambda allow: index.search(vectors[1], 5, allow=allow, exact=True),
        lambda allow: index.search_batch(vectors[:9], 5, allow=allow, threads=2),
        lambda allow: index.search_radius(vectors[1], 5.0, allow=allow),
        lambda allow: index.scan(vectors[1], allow=allow).take(20),
    ]
    for search in searches:
        np.testing.assert_equal(search(hopvec.IdSet(ids)), search(ids))


def test_a_cursor_keeps_it_alive(index, vectors):
    cursor = index.scan(vectors[0], allow=hopvec.IdSet(range(100)), complete=True)
    gc.collect()
    others = [hopvec.IdSet(range(100, 200)) for _ in range(10)]
    assert sorted(id for id, _ in cursor) == list(range(len(others[0])))


@pytest.mark.parametrize("ids", [[-1], "12", np.array([True, False]), [1.5]], ids=repr)
def test_bad_ids_are_refused(ids):
    with pytest.raises((hopvec.InvalidError, TypeError)):
        hopvec.IdSet(ids)
