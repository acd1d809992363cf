"""LlamaIndex's vector store, as an adapter over a Collection."""

from __future__ import annotations

import os
from asyncio import to_thread
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from llama_index.core.bridge.pydantic import PrivateAttr
from llama_index.core.indices.query.embedding_utils import get_top_k_mmr_embeddings
from llama_index.core.schema import BaseNode
from llama_index.core.vector_stores.types import (
    BasePydanticVectorStore,
    MetadataFilters,
    VectorStoreQuery,
    VectorStoreQueryMode,
    VectorStoreQueryResult,
)

from .._adapters import refuse_unknown, relevance
from ..collection import Collection, Hit
from ..errors import InvalidError, UnsupportedError
from . import _filters, _nodes

COMMON_FIELDS = {
    "mode",
    "query_embedding",
    "query_str",
    "similarity_top_k",
    "filters",
    "doc_ids",
    "node_ids",
}
# Each mode's own fields and arguments. Any other is refused, as a later LlamaIndex's would be.
MODES: dict[VectorStoreQueryMode, set[str]] = {
    VectorStoreQueryMode.DEFAULT: set(),
    VectorStoreQueryMode.HYBRID: {"alpha", "hybrid_top_k"},
    VectorStoreQueryMode.MMR: {"mmr_threshold", "mmr_prefetch_k"},
}
MMR_PREFETCH_FACTOR = 4
READ_BATCH = 1000


def _check_mode(query: VectorStoreQuery, arguments: Mapping[str, Any]) -> VectorStoreQueryMode:
    mode = VectorStoreQueryMode(query.mode)
    if mode not in MODES:
        modes = ", ".join(known.value for known in MODES)
        raise UnsupportedError(f"the query mode {mode.value!r} is not supported; there are {modes}")
    for name, value in [*vars(query).items(), *arguments.items()]:
        if value is not None and name not in COMMON_FIELDS | MODES[mode]:
            raise UnsupportedError(f"{name} is not supported in the query mode {mode.value!r}")
    return mode


def _keywords(query: VectorStoreQuery) -> str | None:
    if query.alpha not in (None, 0.5, 1):
        raise UnsupportedError(
            f"alpha may be 0.5, for equal weights, or 1, for vectors alone, but is {query.alpha}"
        )
    if query.query_str is None:
        raise InvalidError("a hybrid query needs query_str")
    return None if query.alpha == 1 else query.query_str


def _diverse(hits: list[Hit], query: list[float], k: int, threshold: float | None) -> list[Hit]:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InvalidError(f"mmr_threshold must be from 0 to 1, but is {threshold}")
    vectors = [np.asarray(hit.vector).tolist() for hit in hits]
    _, places = get_top_k_mmr_embeddings(query, vectors, None, k, mmr_threshold=threshold)
    return [hits[place] for place in places[:k]]


class HopvecVectorStore(BasePydanticVectorStore):
    """Nodes in a folder, or in memory. Each add and delete is atomic, and durable when it returns.

    The keywords are those of hopvec.Collection, and `client` is that collection.
    """

    stores_text: bool = True
    _collection: Collection = PrivateAttr()

    def __init__(self, path: str | os.PathLike[str] | None = None, **options: Any) -> None:
        super().__init__(stores_text=True)
        self._collection = Collection(path, **options)

    @classmethod
    def class_name(cls) -> str:
        return "HopvecVectorStore"

    @property
    def client(self) -> Collection:
        return self._collection

    def add(self, nodes: Sequence[BaseNode], **kwargs: Any) -> list[str]:
        """Adds nodes, all or none, replacing any with the same id."""
        refuse_unknown(kwargs)
        ids = [node.node_id for node in nodes]
        if ids:
            vectors = [node.get_embedding() for node in nodes]
            texts, metadatas = map(_nodes.to_text, nodes), map(_nodes.to_metadata, nodes)
            self.client.add(ids, vectors, texts, metadatas)
        return ids

    def delete(self, ref_doc_id: str, **delete_kwargs: Any) -> None:
        """Deletes the nodes of one source document."""
        refuse_unknown(delete_kwargs)
        if not isinstance(ref_doc_id, str):
            raise TypeError(f"ref_doc_id must be a string, not {ref_doc_id!r}")
        self.client.delete(where={_nodes.SOURCE_KEY: ref_doc_id})

    def delete_nodes(
        self,
        node_ids: list[str] | None = None,
        filters: MetadataFilters | None = None,
        **delete_kwargs: Any,
    ) -> None:
        """Deletes the nodes that have one of `node_ids` and pass `filters`."""
        refuse_unknown(delete_kwargs)
        where = _filters.select(node_ids, filters)
        if node_ids is None and (filters is None or _filters.is_blank(filters)):
            raise InvalidError("delete_nodes needs node_ids or a filter; clear() deletes all")
        self.client.delete(where=where)

    def clear(self) -> None:
        self.client.delete(where={})

    def get_nodes(
        self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None
    ) -> list[BaseNode]:
        """With their embeddings, in the order of `node_ids`, or else as they were added."""
        found = self.client.list(_filters.select(node_ids, filters), vectors=True)
        if node_ids is not None:
            places = {str(id): place for place, id in enumerate(node_ids)}
            found.sort(key=lambda document: places[document.id])
        return list(map(_nodes.to_node, found))

    def document_hashes(self) -> dict[str, str]:
        """Each source document's hash, by its id. It reads every node.

        refresh_ref_docs() looks for these in the index's docstore, which from_vector_store() leaves
        empty: give them to its set_document_hashes().
        """
        ids, hashes = self.client.ids(), {}
        for start in range(0, len(ids), READ_BATCH):
            for found in self.client.get(ids[start : start + READ_BATCH]):
                if source := _nodes.to_node(found).source_node:
                    hashes[source.node_id] = source.hash or "unknown"  # Differs, so is replaced.
        return hashes

    def query(
        self,
        query: VectorStoreQuery,
        *,
        ef: int | None = None,
        exact: bool = False,
        group_by: str | None = None,
        mmr_threshold: float | None = None,
        mmr_prefetch_k: int | None = None,
        **kwargs: Any,
    ) -> VectorStoreQueryResult:
        """The keywords come from a retriever's `vector_store_kwargs`."""
        refuse_unknown(kwargs)
        mode = _check_mode(
            query, {"mmr_threshold": mmr_threshold, "mmr_prefetch_k": mmr_prefetch_k}
        )
        if query.query_embedding is None:
            raise InvalidError("a query needs query_embedding; to filter alone, use get_nodes()")
        # as_retriever() always passes the ids in its docstore. With this store there are none, so
        # here alone an empty list has to mean that none were given.
        node_ids = None if query.node_ids == [] else query.node_ids
        k = query.similarity_top_k if query.hybrid_top_k is None else query.hybrid_top_k
        is_mmr = mode is VectorStoreQueryMode.MMR
        hits = self.client.search(
            query.query_embedding,
            max(k, mmr_prefetch_k or MMR_PREFETCH_FACTOR * k) if is_mmr else k,
            where=_filters.select(node_ids, query.filters, query.doc_ids),
            text=_keywords(query) if mode is VectorStoreQueryMode.HYBRID else None,
            group_by=group_by,
            ef=ef,
            exact=exact,
            vectors=is_mmr,
        )
        if is_mmr:
            threshold = query.mmr_threshold if mmr_threshold is None else mmr_threshold
            hits = _diverse(hits, query.query_embedding, k, threshold)
        metric = self.client.metric
        return VectorStoreQueryResult(
            nodes=list(map(_nodes.to_node, hits)),
            similarities=[relevance(metric, hit.distance) for hit in hits],
            ids=[hit.id for hit in hits],
        )

    def persist(self, persist_path: str | None = None, fs: object = None) -> None:
        """A store in a folder has nothing left to write, and stays there."""
        if self.client.path is None:
            raise UnsupportedError(
                "this store is in memory, so persist() would lose it; "
                "create it with a folder, or copy it to one with client.backup(folder)"
            )

    # The inherited forms would block the event loop, and drop unknown keywords.

    async def async_add(self, nodes: Sequence[BaseNode], **kwargs: Any) -> list[str]:
        return await to_thread(self.add, nodes, **kwargs)

    async def adelete(self, ref_doc_id: str, **delete_kwargs: Any) -> None:
        await to_thread(self.delete, ref_doc_id, **delete_kwargs)

    async def adelete_nodes(
        self,
        node_ids: list[str] | None = None,
        filters: MetadataFilters | None = None,
        **delete_kwargs: Any,
    ) -> None:
        await to_thread(self.delete_nodes, node_ids, filters, **delete_kwargs)

    async def aclear(self) -> None:
        await to_thread(self.clear)

    async def aget_nodes(
        self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None
    ) -> list[BaseNode]:
        return await to_thread(self.get_nodes, node_ids, filters)

    async def aquery(self, query: VectorStoreQuery, **kwargs: Any) -> VectorStoreQueryResult:
        return await to_thread(self.query, query, **kwargs)

    def close(self) -> None:
        """Frees the folder for another writer. Nothing is lost without it."""
        self.client.close()

    def __enter__(self) -> HopvecVectorStore:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> NoReturn:
        """The inherited one would give a store without its collection."""
        raise TypeError("a HopvecVectorStore cannot be pickled; open its folder again")
