"""An argument of the store is honoured or refused. One that is ignored can leak between tenants."""

import asyncio

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.indexing import InMemoryRecordManager, index

import hopvec
from hopvec.langchain import HopvecVectorStore


class Counting(Embeddings):
    def __init__(self):
        self.batches = []

    def embed_query(self, text):
        return [float(text)]

    def embed_documents(self, texts):
        self.batches.append(len(texts))
        return [self.embed_query(text) for text in texts]


@pytest.fixture
def store():
    with HopvecVectorStore(Counting(), metric="l2") as store:
        store.add_texts(["0", "1", "3"], [{"tenant": t} for t in "aab"], ids=list("xyz"))
        yield store


def texts(found):
    return [(item[0] if isinstance(item, tuple) else item).page_content for item in found]


SEARCHES = {
    "similarity": lambda s, **a: s.similarity_search("0", **a),
    "by vector": lambda s, **a: s.similarity_search_by_vector([0.0], **a),
    "with score": lambda s, **a: s.similarity_search_with_score("0", **a),
    "with score by vector": lambda s, **a: s.similarity_search_with_score_by_vector([0.0], **a),
    "with relevance": lambda s, **a: s.similarity_search_with_relevance_scores("0", **a),
    "mmr": lambda s, **a: s.max_marginal_relevance_search("0.1", **a),
    "mmr by vector": lambda s, **a: s.max_marginal_relevance_search_by_vector([0.1], **a),
    "search": lambda s, **a: s.search("0", "similarity", **a),
    "async": lambda s, **a: asyncio.run(s.asimilarity_search("0", **a)),
    "async mmr": lambda s, **a: asyncio.run(s.amax_marginal_relevance_search("0.1", **a)),
    "retriever": lambda s, **a: s.as_retriever(search_kwargs=a).invoke("0"),
    "retriever's call": lambda s, **a: s.as_retriever().invoke("0", verbose=False, **a),
}
CHANGES = {
    "add_texts": lambda s, **a: s.add_texts(["5"], **a),
    "add_documents": lambda s, **a: s.add_documents([Document("5")], **a),
    "aadd_texts": lambda s, **a: asyncio.run(s.aadd_texts(["5"], **a)),
    "delete": lambda s, **a: s.delete(["x"], **a),
    "delete by filter": lambda s, **a: s.delete(filter={}, **a),
    "from_texts": lambda s, **a: s.from_texts(["5"], s.embeddings, **a),
}


@pytest.mark.parametrize("call", SEARCHES | CHANGES)
@pytest.mark.parametrize("name", ["where", "filters", "namespace", "embeddings"])
def test_other_stores_arguments_are_refused(store, call, name):
    with pytest.raises(TypeError, match=name):
        (SEARCHES | CHANGES)[call](store, **{name: {"tenant": "a"}})
    assert texts(store.similarity_search("0")) == ["0", "1", "3"]


@pytest.mark.parametrize("call", SEARCHES)
def test_every_search_honours_a_filter_and_a_threshold(store, call):
    search = SEARCHES[call]
    assert texts(search(store, filter={"tenant": "b"})) == ["3"]
    assert sorted(texts(search(store, score_threshold=0.4))) == ["0", "1"]
    assert len(search(store, filter={}, where=None)) == 3


@pytest.mark.parametrize("empty", ["", [], 0, False])
def test_an_empty_value_is_no_filter_for_everything(store, empty):
    with pytest.raises(hopvec.InvalidError):
        store.similarity_search("0", filter=empty)
    with pytest.raises(hopvec.InvalidError):
        store.delete(filter=empty)
    assert len(store.get_by_ids(list("xyz"))) == 3


def test_what_langchain_itself_passes_is_taken(store):
    store.add_texts(map(str, range(10, 15)), batch_size=2)
    assert store.embeddings.batches == [3, 2, 2, 1]
    manager = InMemoryRecordManager("test")
    for kept in (["20", "21"], ["21"]):
        index([Document(t) for t in kept], manager, store, cleanup="full", key_encoder="sha256")
    assert texts(store.similarity_search("20", k=1)) == ["21"]
    for kind, arguments in [
        ("similarity_score_threshold", {"score_threshold": 0.9}),
        ("similarity", {"k": 1, "fetch_k": 5}),
        ("mmr", {"k": 1, "fetch_k": 2, "lambda_mult": 1.0}),
    ]:
        retriever = store.as_retriever(search_type=kind, search_kwargs=arguments)
        assert texts(retriever.invoke("1")) == ["1"]
