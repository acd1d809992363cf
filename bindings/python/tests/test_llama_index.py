"""The LlamaIndex store, alone and under LlamaIndex's own index. Nothing here needs a network."""

import dataclasses
import pickle
import re
import subprocess
import sys
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from llama_index.core import StorageContext, VectorStoreIndex, load_index_from_storage
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.node_parser import TokenTextSplitter
from llama_index.core.schema import (
    Document,
    ImageNode,
    IndexNode,
    MediaResource,
    Node,
    NodeRelationship,
    RelatedNodeInfo,
    TextNode,
)
from llama_index.core.storage.docstore import SimpleDocumentStore
from llama_index.core.vector_stores.types import (
    FilterCondition,
    FilterOperator,
    MetadataFilter,
    MetadataFilters,
    VectorStoreQuery,
    VectorStoreQueryMode,
)
from llama_index.core.vector_stores.utils import build_metadata_filter_fn

import hopvec
from hopvec.llama_index import HopvecVectorStore


class Words(BaseEmbedding):
    def _get_text_embedding(self, text):
        vector = [0.01] * 64
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % 64] += 1
        return vector

    def _get_query_embedding(self, query):
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query):
        return self._get_text_embedding(query)


SPLITTER = TokenTextSplitter(chunk_size=60, chunk_overlap=0, tokenizer=str.split)
PARTS = {"embed_model": Words(), "transformations": [SPLITTER]}
METADATA = {
    "a": {"year": 2019, "tenant": "x", "tags": ["red", "blue"]},
    "b": {"year": 2021.5, "tenant": "y", "tags": ["red"]},
    "c": {"year": 2024, "tenant": "", "tags": []},
    "d": {"tenant": None},
    "e": {},
}


def make_node(id, vector, text="", source=None, **metadata):
    related = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id=source)} if source else {}
    return TextNode(id_=id, text=text, embedding=vector, metadata=metadata, relationships=related)


def make_store():
    """From [1, 0], its nodes are in the order of their ids."""
    store = HopvecVectorStore()
    store.add(
        [
            make_node(id, [1, place], f"code-{id}", "one" if id < "c" else "two", **metadata)
            for place, (id, metadata) in enumerate(METADATA.items())
        ]
    )
    return store


@pytest.fixture
def store():
    with make_store() as store:
        yield store


def where(key, operator, value=None):
    return MetadataFilters(filters=[MetadataFilter(key=key, operator=operator, value=value)])


def ask(**fields):
    return VectorStoreQuery(**{"query_embedding": [1, 0], "similarity_top_k": 9, **fields})


def found(store, **fields):
    return "".join(store.query(ask(**fields)).ids)


def held(store, *arguments, **keywords):
    return "".join(node.node_id for node in store.get_nodes(*arguments, **keywords))


def documents(cats="Cats purr."):
    return [
        Document(id_="ships", text="Ships float on water. " * 40, metadata={"year": 2019}),
        Document(id_="cats", text=cats, metadata={"year": 2024}),
    ]


def build(store):
    context = StorageContext.from_defaults(vector_store=store)
    return VectorStoreIndex.from_documents(documents(), context, **PARTS)


def texts_of(store, source):
    return [node.text for node in store.get_nodes(filters=where("ref_doc_id", "==", source))]


# ---- Under an index ----


def test_an_index_is_built_reopened_and_searched(tmp_path):
    with HopvecVectorStore(tmp_path) as store:
        before = build(store).as_retriever().retrieve("Do cats purr?")
    with HopvecVectorStore(tmp_path, read_only=True) as store:
        index = VectorStoreIndex.from_vector_store(store, **PARTS)
        after = index.as_retriever().retrieve("Do cats purr?")
        assert after == before
        assert (after[0].text, after[0].metadata) == ("Cats purr.", {"year": 2024})
        for restriction in ({"filters": where("year", "<", 2020)}, {"doc_ids": ["ships"]}):
            hits = index.as_retriever(**restriction).retrieve("Do cats purr?")
            assert [hit.node.ref_doc_id for hit in hits] == ["ships", "ships"]
        assert index.as_retriever(doc_ids=[]).retrieve("cats") == []
        with pytest.raises(hopvec.ReadOnlyError):
            index.delete_ref_doc("cats")


@pytest.mark.parametrize("reopened", ["no", "from storage", "from the store"])
def test_a_refresh_replaces_only_what_changed(tmp_path, reopened):
    store = HopvecVectorStore(tmp_path / "store")
    index = build(store)
    ships = store.get_nodes(filters=where("doc_id", "==", "ships"))
    if reopened != "no":
        index.storage_context.persist(tmp_path)
        store.close()
        store = HopvecVectorStore(tmp_path / "store")
    if reopened == "from storage":
        context = StorageContext.from_defaults(vector_store=store, persist_dir=tmp_path)
        index = load_index_from_storage(context, **PARTS)
    elif reopened == "from the store":
        index = VectorStoreIndex.from_vector_store(store, **PARTS)
        index.docstore.set_document_hashes(store.document_hashes())
    changed = [*documents("Cats hiss."), Document(id_="bread", text="Bread rises.")]
    assert index.refresh_ref_docs(changed) == [False, True, True]
    assert texts_of(store, "cats") == ["Cats hiss."]
    assert len(ships) > 1
    assert store.get_nodes(filters=where("doc_id", "==", "ships")) == ships
    index.delete_ref_doc("ships")
    assert [node.text for node in store.get_nodes()] == ["Cats hiss.", "Bread rises."]
    store.close()


def test_an_ingestion_pipeline_upserts():
    store = HopvecVectorStore()
    pipeline = IngestionPipeline(
        transformations=[SPLITTER, Words()], vector_store=store, docstore=SimpleDocumentStore()
    )
    pipeline.run(documents=documents())
    pipeline.run(documents=documents("Cats hiss."))
    assert texts_of(store, "cats") == ["Cats hiss."]


async def test_the_async_forms(store):
    assert await store.async_add([make_node("f", [1, 9])]) == ["f"]
    assert (await store.aquery(ask(doc_ids=["one"]), exact=True)).ids == ["a", "b"]
    await store.adelete("one")
    await store.adelete_nodes(["c", "d"], where("year", ">", 0))
    assert [node.node_id for node in await store.aget_nodes(["f", "d", "c"])] == ["f", "d"]
    await store.aclear()
    assert held(store) == ""
    hits = await build(HopvecVectorStore()).as_retriever().aretrieve("Do cats purr?")
    assert hits[0].text == "Cats purr."


# ---- Nodes ----


@pytest.mark.parametrize(
    "node",
    [
        *SPLITTER(documents())[:2],
        TextNode(text="", metadata={"doc_id": 7, "deep": {"list": [1, None]}}),
        TextNode(
            text="Ships float.",
            metadata={"secret": 1},
            excluded_llm_metadata_keys=["secret"],
            text_template="{content}!{metadata_str}",
            relationships={
                NodeRelationship.PARENT: RelatedNodeInfo(node_id="p"),
                NodeRelationship.CHILD: [RelatedNodeInfo(node_id="c", metadata={"other": 2})],
            },
        ),
        IndexNode(text="Ships float.", index_id="other"),
        ImageNode(text="Ships float.", image_path="ship.png"),
        Document(text="Ships float.", metadata={"year": 1}),
        Node(text_resource=MediaResource(text="Ships float.")),
        Node(image_resource=MediaResource(path="ship.png")),
    ],
    ids=lambda node: type(node).__name__,
)
def test_a_node_comes_back_whole_and_is_stored_once(node):
    node = node.model_copy(update={"embedding": [0.125, 3.0]})
    with HopvecVectorStore(metric="l2") as store:
        store.add([node])
        [back] = store.get_nodes()
        assert (type(back), back.hash, back.to_json()) == (type(node), node.hash, node.to_json())
        rest = store.client.list()[0].metadata["_node"]
        assert not re.search(r"Ships|0\.125|year", rest)


def test_documents_added_to_the_collection_are_text_nodes(store):
    store.client.add(["z"], [[1, -1]], ["plain"], [{"year": 1}])
    [node] = store.query(ask(filters=where("year", "==", 1))).nodes
    assert (node.node_id, node.text, node.metadata) == ("z", "plain", {"year": 1})
    assert store.document_hashes().keys() == {"one", "two"}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (make_node("g", None), "embedding not set"),
        (make_node("g", [1, 2], _ref_doc_id="one"), "'_ref_doc_id' is the store's"),
        (make_node("g", [1, 2], _node="{}"), "'_node' is the store's"),
    ],
)
def test_one_bad_node_refuses_all(store, bad, message):
    with pytest.raises(ValueError, match=message):
        store.add([make_node("f", [1, 9]), bad])
    assert held(store) == "abcde"


# ---- Filters ----

LEAVES = [
    *[("year", operator, 2021.5) for operator in ("==", "!=", ">", ">=", "<", "<=")],
    *[("tenant", operator, "x") for operator in ("==", "!=")],
    *[("tenant", operator, value) for operator in ("in", "nin") for value in ([], ["x", ""])],
    *[("tags", operator, ["blue", "red"]) for operator in ("any", "all", "==")],
    *[(key, "is_empty", None) for key in ("year", "tenant", "tags")],
    ("tags", "==", ["red"]),
    ("tags", "any", []),
    ("tags", "contains", "blue"),
]
TREES = st.recursive(
    st.sampled_from(LEAVES).map(lambda leaf: where(*leaf).filters[0]),
    lambda parts: st.builds(
        MetadataFilters,
        filters=st.lists(parts, max_size=3),
        condition=st.sampled_from(FilterCondition),
    ),
    max_leaves=6,
)


def passes(tree, id):
    """By LlamaIndex's own store, which has no nesting."""
    if isinstance(tree, MetadataFilter):
        return build_metadata_filter_fn(METADATA.get, MetadataFilters(filters=[tree]))(id)
    results = [passes(part, id) for part in tree.filters]
    return {"and": all(results), "or": any(results), "not": not any(results)}[tree.condition]


@pytest.mark.parametrize("leaf", LEAVES, ids=str)
def test_an_operator_means_what_it_does_in_llama_index(store, leaf):
    filters = where(*leaf)
    assert found(store, filters=filters) == "".join(id for id in METADATA if passes(filters, id))


@given(TREES)
def test_nested_filters_select_alike_everywhere(tree):
    filters = MetadataFilters(filters=[tree, where("doc_id", "!=", "none")])
    expected = "".join(id for id in METADATA if passes(tree, id))
    with make_store() as store:
        assert found(store, filters=filters) == held(store, filters=filters) == expected
        store.delete_nodes(filters=filters)
        assert set(held(store)) == METADATA.keys() - set(expected)


def test_every_operator_is_tested_or_refused(store):
    for operator in set(FilterOperator) - {FilterOperator(leaf[1]) for leaf in LEAVES}:
        with pytest.raises(hopvec.UnsupportedError, match=operator.name):
            found(store, filters=where("tenant", operator, "x"))


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        (where("tenant", "!="), "needs a value"),
        (where("tenant", "nin", "x"), "takes a list"),
        (where("tags", "all", "red"), "takes a list"),
        (where("tags", "contains", ["red"]), "takes one value"),
        (where("$not", "==", "x"), "may not start with"),
        ({"tenant": "x"}, "must be MetadataFilters"),
    ],
)
def test_a_filter_that_cannot_be_honoured_is_an_error(store, filters, message):
    for call in (store.get_nodes, store.delete_nodes, lambda **given: found(store, **given)):
        with pytest.raises((hopvec.InvalidError, TypeError), match=message):
            call(filters=filters)
    assert held(store) == "abcde"


def test_a_nodes_own_doc_id_comes_before_its_sources(store):
    store.add([make_node("f", [1, 9], source="two", doc_id="one")])
    assert found(store, filters=where("doc_id", "==", "one")) == "abf"
    assert found(store, filters=where("doc_id", "!=", "one")) == "cde"
    store.delete("one")
    assert held(store) == "cdef"


def test_restrictions_combine_and_empty_ones_match_nothing(store):
    recent = where("year", ">", 2020)
    assert found(store, node_ids=["a", "b", "c"], doc_ids=["one"], filters=recent) == "b"
    assert found(store, doc_ids=[]) == found(store, node_ids=["z"]) == held(store, []) == ""
    assert found(store, filters=where("tags", "all", [])) == ""
    assert found(store, filters=MetadataFilters(filters=[], condition="or")) == ""
    assert found(store, node_ids=[]) == "abcde"  # As as_retriever() passes.
    store.delete_nodes([])
    store.delete_nodes([], recent)
    store.delete("None")
    for blank in (None, MetadataFilters(filters=[MetadataFilters(filters=[])])):
        with pytest.raises(hopvec.InvalidError, match="clear"):
            store.delete_nodes(filters=blank)
    assert held(store) == "abcde"


# ---- Queries ----


@pytest.mark.parametrize(("metric", "score"), [("cosine", -0.6), ("ip", -3), ("l2", 1 / 5)])
def test_scores(metric, score):
    with HopvecVectorStore(metric=metric) as store:
        assert store.query(ask()).nodes == []
        store.add([make_node("a", [-3, 0 if metric == "l2" else 4])])
        assert store.query(ask()).similarities == pytest.approx([score])


def test_hybrid_counts_words_within_the_filter(store):
    hybrid = {"mode": "hybrid", "query_str": "code-e"}
    assert found(store, **hybrid) == found(store, **hybrid, alpha=0.5) == "eabcd"
    assert found(store, **hybrid, hybrid_top_k=2) == "ea"
    assert found(store, **hybrid, alpha=1) == found(store, query_str="code-e") == "abcde"
    assert found(store, **hybrid, doc_ids=["one"]) == "ab"


def test_mmr_and_groups(store):
    mmr = {"mode": "mmr", "similarity_top_k": 2}
    assert found(store, **mmr, mmr_threshold=1) == "ab"
    assert found(store, **mmr, mmr_threshold=0.1) == "ae"
    assert found(store, **mmr, doc_ids=[]) == ""
    assert store.query(ask(**mmr), mmr_threshold=0.1, mmr_prefetch_k=3).ids == ["a", "c"]
    assert store.query(ask(), group_by="_ref_doc_id").ids == ["a", "c"]


def test_every_other_mode_and_field_is_refused(store):
    for mode in {mode.value for mode in VectorStoreQueryMode} - {"default", "hybrid", "mmr"}:
        with pytest.raises(hopvec.UnsupportedError, match=mode):
            found(store, mode=mode)
    honoured = "mode query_embedding query_str similarity_top_k filters doc_ids node_ids"
    for name in {field.name for field in dataclasses.fields(ask())} - set(honoured.split()):
        with pytest.raises(hopvec.UnsupportedError, match=name):
            found(store, **{name: 1})
    for fields, message in [
        ({"mode": "hybrid", "query_str": "a", "alpha": 0.3}, "alpha"),
        ({"mode": "hybrid", "query_str": "a", "sparse_top_k": 3}, "sparse_top_k"),
        ({"mode": "hybrid"}, "query_str"),
        ({"mode": "mmr", "mmr_threshold": 2}, "mmr_threshold"),
        ({"query_embedding": None}, "query_embedding"),
    ]:
        with pytest.raises(hopvec.Error, match=message):
            found(store, **fields)


async def test_unknown_keywords_are_refused(store):
    for plain, awaited, argument in [
        (store.query, store.aquery, ask()),
        (store.add, store.async_add, [make_node("f", [1, 9])]),
        (store.delete, store.adelete, "one"),
        (store.delete_nodes, store.adelete_nodes, ["a"]),
    ]:
        with pytest.raises(TypeError, match="'namespace'"):
            plain(argument, namespace="x")
        with pytest.raises(TypeError, match="'namespace'"):
            await awaited(argument, namespace="x")
    with pytest.raises(TypeError, match="namespace"):
        HopvecVectorStore(namespace="x")
    assert held(store) == "abcde"


def test_what_would_lose_the_nodes_is_refused(store, tmp_path):
    with pytest.raises(hopvec.UnsupportedError, match="in memory"):
        StorageContext.from_defaults(vector_store=store).persist(tmp_path)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(store)


def test_says_what_to_install():
    program = """
import sys
class Absent:
    def find_spec(self, name, *rest):
        if name == "llama_index":
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent())
import hopvec.llama_index
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install llama-index-core" in run.stderr.splitlines()[-1]
