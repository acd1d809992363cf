"""LangChain's standard suite, and what it leaves out: filters, ids, scores and persistence."""

import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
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


@pytest.mark.parametrize(
    ("filter", "ids"),
    [
        ({"tags": {"$nin": ["x"]}}, "bc"),
        ({"tenant": ["a", "b"]}, "ab"),
        ({"src.page": 1}, "a"),
        ({"$or": [{"src.page": n} for n in range(2, 1202)]}, "b"),
        (lambda document: document.id != "b" and "tenant" in document.metadata, "ac"),
    ],
)
def test_filters(filter, ids):
    metadatas = [
        {"tenant": "a", "tags": ["x", "y"], "src": {"page": 1}},
        {"tenant": "b", "tags": ["y"], "src": {"page": 2}},
        {"tenant": "c"},
    ]
    store = make()
    store.add_texts(["1", "2", "3"], metadatas, ids=list("abc"))
    assert [document.id for document in store.similarity_search("0", filter=filter)] == list(ids)


def test_words_groups_and_pages():
    def ids(**arguments):
        return [document.id for document in store.similarity_search("0", 2, **arguments)]

    store = make()
    store.add_texts(["1", "2", "3", "4"], [{"doc": n} for n in (1, 1, 2, 2)], ids=list("abcd"))
    assert ids(text="4") == ["d", "a"]
    assert ids(group_by="doc") == ["a", "c"]
    assert ids(offset=2) == ["c", "d"]


def test_adding_embeddings():
    store = make()
    assert store.add_embeddings([("1", [1]), ("2", [2])], [{}, {"n": 2}], ["a", "b"]) == ["a", "b"]
    (id,) = store.add_embeddings(texts=["3"], embeddings=np.array([[3]]))
    assert store.add_embeddings([]) == []
    for bad in [(["45"], [[4]]), (["4"],), ()]:
        with pytest.raises(TypeError):
            store.add_embeddings(*bad)
    assert contents(store) == {"a": "1", "b": "2", id: "3"}
    assert store.get_by_ids(["b"])[0].metadata == {"n": 2}


@pytest.mark.parametrize("id", [np.int64(12), uuid.UUID(int=12), 12, 0], ids=repr)
def test_ids_are_converted_alike(id):
    store = make()
    assert store.add_texts(["1"], ids=[id]) == [str(id)]
    assert store.get_by_ids([id]) == [Document("1", id=str(id))]
    with pytest.raises(hopvec.InvalidError):
        store.get_by_ids(str(id))
    store.delete([id])
    assert contents(store) == {}


def test_an_empty_id_is_none():
    store = make()
    ids = store.add_texts(["1", "2", "3", "4"], ids=["1", "", "", None])
    assert contents(store) == dict(zip(ids, "1234", strict=True))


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
