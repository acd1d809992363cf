"""LangChain's standard suite, and what it leaves out: filters, scores, persistence and crashes."""

import itertools
import operator
import os
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_tests.integration_tests import VectorStoreIntegrationTests

import hopvec
from hopvec.langchain import HopvecVectorStore


class TestStandardSuite(VectorStoreIntegrationTests):
    @pytest.fixture(params=["memory", "folder"])
    def vectorstore(self, request, tmp_path):
        path = tmp_path if request.param == "folder" else None
        with HopvecVectorStore(self.get_embeddings(), path) as store:
            yield store


class Literal(Embeddings):
    """The text "3 4" is the vector [3, 4]."""

    def embed_query(self, text):
        return [float(word) for word in text.split()]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def make(path=None, **options):
    return HopvecVectorStore(Literal(), path, **{"metric": "l2", **options})


def contents(store):
    """Also checks that each document is found where its own text says."""
    scored = store.similarity_search_with_score("0", k=100)
    assert all(float(document.page_content) == score for document, score in scored)
    assert len({document.id for document, _ in scored}) == len(scored)
    return {document.id: document.page_content for document, _ in scored}


@pytest.mark.parametrize(
    ("metric", "distances", "relevances"),
    [
        (None, [0, 0.4, 2], [1, 0.6, 0]),
        ("ip", [-1, -0.6, 1], [1, 0.6, 0]),
        ("l2", [0, 0.8**0.5, 2], [1, 1 / (1 + 0.8**0.5), 1 / 3]),
    ],
)
def test_scores_survive_reopening(tmp_path, metric, distances, relevances):
    texts = ["1 0", "0.6 0.8", "-1 0"]
    HopvecVectorStore.from_texts(texts, Literal(), path=tmp_path, metric=metric).close()
    store = make(tmp_path, metric=None)
    scored = store.similarity_search_with_score("1 0")
    assert [score for _, score in scored] == pytest.approx(distances, abs=1e-6)
    scored = store.similarity_search_with_relevance_scores("1 0")
    assert [score for _, score in scored] == pytest.approx(relevances, abs=1e-6)
    retriever = store.as_retriever(
        search_type="similarity_score_threshold", search_kwargs={"score_threshold": 0.5}
    )
    assert [document.page_content for document in retriever.invoke("1 0")] == texts[:2]


def test_maximal_marginal_relevance():
    store = make(metric="cosine")
    assert store.max_marginal_relevance_search("1 0") == []
    store.add_texts(["1 0.1", "1 0.11", "1 -0.5"], [{"n": 0}, {"n": 1}, {"n": 2}])
    search = store.max_marginal_relevance_search
    assert [found.metadata["n"] for found in search("1 0", 2)] == [0, 2]
    assert [found.metadata["n"] for found in search("1 0", 2, filter={"n": 1})] == [1]
    assert search("1 0", filter={"n": 9}) == []


KEYS = st.sampled_from(["a", "a.b", "'; DROP TABLE fields; --", 'é"'])
ORDERED = st.sampled_from([0, 1, 1.0, 2.5, "", "1", "b", "é"])
VALUES = ORDERED | st.sampled_from([None, True, False, "true", [1], {"x": 1}, 2**70])
ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
CONDITIONS = (
    VALUES
    | st.dictionaries(st.sampled_from(["$eq", "$ne"]), VALUES, min_size=1)
    | st.dictionaries(st.sampled_from(["$in", "$nin"]), st.lists(VALUES, max_size=3), min_size=1)
    | st.dictionaries(st.sampled_from(list(ORDERINGS)), ORDERED, min_size=1, max_size=2)
)
FILTERS = st.recursive(
    st.dictionaries(KEYS, CONDITIONS, max_size=2),
    lambda inner: st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(inner, max_size=2)),
    max_leaves=3,
)


def holds(metadata, key, name, operand):
    value = metadata.get(key)
    if name in ORDERINGS:
        kinds = (str,) if isinstance(operand, str) else (int, float)
        return type(value) in kinds and value != 2**70 and ORDERINGS[name](value, operand)
    options = operand if name in ("$in", "$nin") else [operand]
    equal = any(value == x and isinstance(value, bool) == isinstance(x, bool) for x in options)
    return (key in metadata and equal) == (name in ("$eq", "$in"))


def passes(metadata, filter):
    def part(key, wanted):
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(passes(metadata, inner) for inner in wanted)
        operators = wanted if isinstance(wanted, dict) and "x" not in wanted else {"$eq": wanted}
        return all(holds(metadata, key, *item) for item in operators.items())

    return all(part(*item) for item in filter.items())


@given(st.lists(st.dictionaries(KEYS, VALUES), min_size=10, max_size=20), st.lists(FILTERS))
def test_filters_agree_with_python(metadatas, filters):
    store = make()
    store.add_texts([str(place) for place in range(len(metadatas))], metadatas)
    for filter in filters:
        wanted = [(str(n), data) for n, data in enumerate(metadatas) if passes(data, filter)][:5]
        for form in (filter, lambda document, filter=filter: passes(document.metadata, filter)):
            found = store.similarity_search("0", 5, filter=form)
            assert [(document.page_content, document.metadata) for document in found] == wanted


@pytest.mark.parametrize(
    "filter", [{"a": {"$like": 1}}, {"$not": []}, {"a": {"$in": "ab"}}, {"a": {"$gt": None}}, "a"]
)
def test_a_bad_filter_is_refused(filter):
    with pytest.raises(hopvec.InvalidError):
        make().similarity_search("0", filter=filter)


def test_deleting():
    store = make()
    store.add_texts(["1", "2", "3"], [{"n": np.int64(n)} for n in (1, 2, 3)], ids=list("abc"))
    for ids in (None, "ab"):
        with pytest.raises(hopvec.InvalidError):
            store.delete(ids)
    store.delete([])
    store.delete(filter={"n": {"$gte": 3}})
    assert contents(store) == {"a": "1", "b": "2"}
    store.delete(filter={})
    assert contents(store) == {}


def test_persistence_and_readers(tmp_path):
    path = tmp_path / "new" / "a?b#c%20"
    metadata = {"quote": "'\"\0", "nested": {"list": [1, None, 2**80]}}
    with make(path) as writer, make(path, read_only=True) as reader:
        assert contents(reader) == {}
        writer.add_texts(["1", "2", "3"], [{}, {}, metadata], ids=["007", "7", "007"])
        assert contents(reader) == {"007": "3", "7": "2"}
        writer.delete(["7"])
        assert contents(reader) == {"007": "3"}
        with pytest.raises(hopvec.ReadOnlyError):
            reader.delete(["007"])
        with make(path) as again:
            assert contents(again) == {"007": "3"}
    with pytest.raises(hopvec.ClosedError):
        contents(writer)
    with pytest.raises(hopvec.InvalidError, match="cosine"):
        make(path, metric="cosine")
    assert make(path).get_by_ids(["007"]) == [Document("3", id="007", metadata=metadata)]


@pytest.mark.parametrize("name", ["documents.sqlite", "vectors.hopvec"])
def test_half_a_store_is_refused(tmp_path, name):
    with make(tmp_path) as store:
        store.add_texts(["1"])
    (tmp_path / name).unlink()
    with pytest.raises(hopvec.CorruptError, match=name):
        make(tmp_path)


@pytest.mark.parametrize(
    ("texts", "metadata"), [(["5", "nan"], {}), (["5 5", "6 6"], {}), (["5", "6"], {"a": sys})]
)
def test_a_refused_add_changes_nothing(tmp_path, texts, metadata):
    with make(tmp_path) as store:
        store.add_texts(["1"], ids=["a"])
        with pytest.raises((hopvec.InvalidError, TypeError)):
            store.add_texts(texts, [{}, metadata], ids=["a", "b"])
        assert contents(store) == {"a": "1"}


def test_threads_share_a_store():
    store = make()

    def work(number):
        store.add_texts([str(number)], ids=[str(number % 5)])
        return contents(store)

    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(work, range(40)))) == 40
    assert len(contents(store)) == 5


def with_fault(nth, fault, action):
    """Calls `fault` after the nth call into SQLite or the index. False if there were fewer."""
    calls = itertools.count()

    def profile(frame, event, function):
        owner = getattr(function, "__self__", None)
        ours = event == "c_return" and isinstance(owner, hopvec.Index | sqlite3.Connection)
        if (ours or (event == "call" and frame.f_code.co_name == "_retire")) and next(calls) == nth:
            fault()

    sys.setprofile(profile)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.filterwarnings("ignore::hopvec.UncommittedWarning")
@pytest.mark.parametrize("killed", [True, False], ids=["SIGKILL", "Ctrl-C"])
@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ({}, lambda store: store.add_texts(["1"], ids=["a"]), {"a": "1"}),
        (
            {"a": "1", "b": "2"},
            lambda store: store.add_texts(["3", "4"], ids=["b", "c"]),
            {"a": "1", "b": "3", "c": "4"},
        ),
        ({"a": "1", "b": "2"}, lambda store: store.delete(["a"]), {"b": "2"}),
    ],
    ids=["first", "replace", "delete"],
)
def test_a_fault_at_any_step_leaves_the_old_or_the_new(tmp_path, killed, old, change, new):
    def attempt(path, nth):
        if not killed:
            with make(path) as store:
                stopped = with_fault(nth, interrupt, lambda: change(store))
                assert contents(store) in (old, new)
            return stopped
        child = os.fork()
        if child == 0:
            try:
                store = make(path)
                with_fault(nth, lambda: os.kill(os.getpid(), signal.SIGKILL), lambda: change(store))
            finally:
                os._exit(0)
        return os.WIFSIGNALED(os.waitpid(child, 0)[1])

    outcomes = []
    for nth in itertools.count():
        path = tmp_path / str(nth)
        with make(path) as store:
            store.add_texts(old.values(), ids=list(old))
        if not attempt(path, nth):
            break
        with make(path, read_only=True) as reader:
            outcomes.append(contents(reader))
            assert len(reader.similarity_search("0", k=1)) == min(1, len(outcomes[-1]))
        with make(path) as store:
            assert contents(store) == outcomes[-1] in (old, new)
        if (path / "vectors.hopvec").exists():
            with hopvec.Index.open(path / "vectors.hopvec") as index:
                index.check()
                assert len(index) == len(outcomes[-1])
    assert old in outcomes
    assert new in outcomes
