"""Damaged files, handles that have failed, and searches beside a writer or across a fork."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

import hopvec
from hopvec.langchain import HopvecVectorStore


@pytest.fixture
def file(path, vectors):
    with hopvec.Index(16, path=path) as index:
        index.add(range(len(vectors)), vectors)
    return path


def damage(path, vector):
    """Flips a bit in every record of the vector, found by the upper halves of its floats."""
    upper = ((vector.view(np.uint32) + 0x8000) >> 16).astype("<u2").tobytes()
    data = path.read_bytes()
    assert upper in data
    path.write_bytes(data.replace(upper, bytes([upper[0] ^ 1]) + upper[1:]))


def test_check_lists_all_damage_and_salvage_keeps_the_rest(file, vectors, tmp_path):
    for id in (7, 300):
        damage(file, vectors[id])
    before = file.read_bytes()
    with hopvec.Index.open(file, read_only=True) as index:
        with pytest.raises(hopvec.CorruptError, match=r"id 7\b.*salvage") as raised:
            index.check()
        assert [fault.id for fault in raised.value.damage if fault.id is not None] == [7, 300]

    reports = []
    result = hopvec.salvage(
        file, tmp_path / "new", threads=2, progress=lambda *r: reports.append(r)
    )
    assert (result.saved, result.lost, result.unknown) == (498, [7, 300], 0)
    assert reports[-1][0] == reports[-1][1] and "id 300 is lost" in result.damage[-1].message
    assert hopvec.salvage(file, None) == result and file.read_bytes() == before
    with hopvec.Index.open(tmp_path / "new") as index:
        index.check()
        assert set(index) == set(range(500)) - {7, 300}
        assert all(np.array_equal(index.get(id), vectors[id]) for id in index)
    with pytest.raises(hopvec.ExistsError):
        hopvec.salvage(file, file)


def test_a_handle_whose_refresh_failed_raises_and_still_closes(file, tmp_path):
    index = hopvec.Index.open(file, read_only=True)
    hopvec.Index(3, path=tmp_path / "other").close()
    (tmp_path / "other").rename(file)
    with pytest.raises(hopvec.InvalidError):
        index.refresh()
    for call in (len, bool, list, lambda i: 1 in i, lambda i: i.search(np.ones(16), 10**9)):
        with pytest.raises(hopvec.StorageError, match="refresh"):
            call(index)
    index.close()


class Growing(hopvec.Index):
    """Gains vectors near the origin whenever it has just been counted."""

    def __len__(self):
        count = super().__len__()
        if count < 300:
            self.add(range(1000 + count, 1050 + count), np.eye(50, 16) * 1e-3 * count)
        return count


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"filter": lambda id: True}])
def test_a_k_above_the_count_misses_no_id_when_more_arrive(vectors, options):
    with Growing(16) as index:
        index.add(range(100), vectors[:100])
        assert set(index.search(np.zeros(16), 10**9, **options)[0].tolist()) >= set(range(100))


@contextmanager
def repeating(*calls):
    stop = threading.Event()

    def repeat(call):
        while not stop.is_set():
            call()

    with ThreadPoolExecutor(len(calls)) as pool:
        futures = [pool.submit(repeat, call) for call in calls]
        try:
            yield
        finally:
            stop.set()
        for future in futures:
            future.result()


def test_every_row_of_a_batch_has_the_untouched_ids_beside_a_writer(index, vectors):
    def churn():
        index.add(range(1000, 1040), vectors[:40] / 9)
        index.remove(range(1000, 1040))

    with repeating(churn):
        for k in [520, 10**6] * 10:
            ids, distances = index.search_batch(vectors[:50], k)
            assert np.all(np.diff(distances) >= 0)
            if k > 540:
                assert np.all(np.sum(ids < 500, axis=1) == 500)


def in_child(work):
    pid = os.fork()
    if pid == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(20)
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(pid, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_searches_and_closes_an_index_that_other_threads_were_using(file, vectors):
    index = hopvec.Index.open(file, read_only=True)

    def work():
        assert index.search(vectors[5], 1)[0][0] == 5 and not index.refresh()
        index.close()

    def scan():
        with index.scan(vectors[0], filter=lambda id: True) as cursor:
            cursor.take(400)

    with repeating(lambda: index.search_batch(vectors, 5), scan, index.refresh, index.check):
        for _ in range(20):
            in_child(work)
    index.close()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_searches_a_store_that_other_threads_were_using(tmp_path):
    embedding = DeterministicFakeEmbedding(size=8)
    HopvecVectorStore.from_texts([str(n) for n in range(200)], embedding, path=tmp_path).close()
    with HopvecVectorStore(embedding, tmp_path, read_only=True) as store:

        def work():
            assert store.similarity_search("5", k=50)[0].page_content == "5"

        with repeating(work, work):
            for _ in range(20):
                in_child(work)
