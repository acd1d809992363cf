"""LangChain's VectorStore, as an adapter over a Collection."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import VectorStore
from langchain_core.vectorstores.utils import maximal_marginal_relevance
from numpy.typing import ArrayLike

from .. import collection
from .._adapters import refuse_unknown, relevance
from .._convert import MAX_UINT64, Metric, VectorType, integer, option
from ..collection._folder import VECTORS
from ..errors import InvalidError

MetadataFilter: TypeAlias = Mapping[str, Any] | Callable[[Document], bool] | None
ADVICE = "; it selects documents with filter=, and takes ready vectors by add_embeddings()"


def to_document(found: collection.Document | collection.Hit) -> Document:
    return Document(found.text, id=found.id, metadata=found.metadata)


def to_ids(ids: Iterable[object]) -> list[str]:
    """An id that was not given becomes the empty one, which no document has."""
    if isinstance(ids, str | bytes):
        raise InvalidError("ids must be a list, not one string")
    return ["" if id is None else str(id) for id in ids]


def name_all(ids: Iterable[object] | None, own: Sequence[str | None]) -> list[str]:
    given = [""] * len(own) if ids is None else to_ids(ids)
    if len(given) != len(own):
        raise InvalidError(f"there are {len(given)} ids, but {len(own)} documents")
    return [id or other or str(uuid.uuid4()) for id, other in zip(given, own, strict=True)]


class HopvecVectorStore(VectorStore):
    """Each add and delete is atomic, and durable when it returns. Threads may share a store.

    The first documents set the dimension. `metric` (cosine for a new store), `vector_type`,
    `sketches` and `sketch_bits` are then fixed too. A folder has one writing process, beside any
    number of read-only stores. `collection` is the hopvec.Collection underneath.
    """

    def __init__(
        self,
        embedding: Embeddings,
        path: str | os.PathLike[str] | None = None,
        *,
        metric: Metric | None = None,
        vector_type: VectorType = "f32",
        sketches: bool = True,
        sketch_bits: int | None = None,
        cache_bytes: int | None = None,
        read_only: bool = False,
        threads: int = 1,
        timeout: float = 0,
    ) -> None:
        # These two have defaults, which must not contradict a folder that was made otherwise.
        is_new = path is None or not (read_only or (Path(path) / VECTORS).exists())
        self._embedding = embedding
        self.collection = collection.Collection(
            None if path is None else Path(path),
            metric=metric,
            vector_type=vector_type if is_new else None,
            sketches=sketches if is_new else None,
            sketch_bits=sketch_bits,
            cache_bytes=cache_bytes,
            read_only=read_only,
            threads=threads,
            timeout=timeout,
        )

    @property
    def embeddings(self) -> Embeddings:
        return self._embedding

    def add_documents(
        self,
        documents: list[Document],
        ids: Sequence[str | None] | None = None,
        *,
        batch_size: int | None = None,
        **kwargs: Any,
    ) -> list[str]:
        """Adds documents, replacing any with the same id. Those without an id get a UUID.

        They are embedded `batch_size` at a time, or all at once, and added all or not at all.
        """
        refuse_unknown(kwargs, ADVICE)
        step = option("batch_size", batch_size) or len(documents) or 1
        names = name_all(ids, [document.id for document in documents])
        latest = dict(zip(names, documents, strict=True))
        texts = [document.page_content for document in latest.values()]
        batches = (texts[start : start + step] for start in range(0, len(texts), step))
        vectors = [row for batch in batches for row in self._embedding.embed_documents(batch)]
        if latest:
            metadatas = [document.metadata for document in latest.values()]
            self.collection.add(list(latest), vectors, texts, metadatas)
        return names

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, not one string")
        texts = list(texts)
        if metadatas and len(metadatas) != len(texts):
            raise InvalidError(f"there are {len(metadatas)} metadatas, but {len(texts)} texts")
        pairs = zip(texts, metadatas or [{}] * len(texts), strict=True)
        documents = [Document(text, metadata=data) for text, data in pairs]
        return self.add_documents(documents, ids, **kwargs)

    def add_embeddings(
        self,
        text_embeddings: Iterable[tuple[str, ArrayLike]] | None = None,
        metadatas: list[dict[str, Any]] | None = None,
        ids: Sequence[str | None] | None = None,
        *,
        texts: Iterable[str] | None = None,
        embeddings: ArrayLike | None = None,
    ) -> list[str]:
        """Like add_texts(), with vectors that are ready.

        Give pairs of a text and its vector, as to LangChain's FAISS, or `texts` and `embeddings`.
        """
        if text_embeddings is not None and texts is None and embeddings is None:
            pairs = list(text_embeddings)
            if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
                raise TypeError("give pairs of (text, vector), or else texts= and embeddings=")
            texts, embeddings = [text for text, _ in pairs], [vector for _, vector in pairs]  # type: ignore[assignment]
        elif text_embeddings is not None or texts is None or isinstance(texts, str):
            raise TypeError("give pairs of (text, vector), or else lists as texts= and embeddings=")
        if embeddings is None:
            raise TypeError("texts= needs embeddings=; to have them made, use add_texts()")
        texts = list(texts)
        names = name_all(ids, [None] * len(texts))
        self.collection.add(names, embeddings, texts, metadatas or None)
        return names

    def delete(
        self, ids: list[str] | None = None, filter: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> bool:
        """Deletes by ids or by a metadata filter; `filter={}` deletes everything."""
        refuse_unknown(kwargs, ADVICE)
        if (ids is None) == (filter is None):
            raise InvalidError("delete takes either a list of ids or a filter")
        self.collection.delete(None if ids is None else to_ids(ids), filter)
        return True

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        return list(map(to_document, self.collection.get(to_ids(ids))))

    def _search(
        self,
        vector: list[float],
        k: int,
        filter: MetadataFilter,
        ef: int | None,
        vectors: bool,
        /,
        *,
        score_threshold: float | None = None,
        text: str | None = None,
        group_by: str | None = None,
        offset: int = 0,
        verbose: bool = False,  # A retriever passes on what was meant for its own callbacks.
        **kwargs: Any,
    ) -> list[collection.Hit]:
        refuse_unknown(kwargs, ADVICE)
        hits = self.collection.search(
            vector,
            k,
            where=None if callable(filter) else filter,
            filter=(lambda found: filter(to_document(found))) if callable(filter) else None,
            text=text,
            group_by=group_by,
            offset=offset,
            ef=ef,
            vectors=vectors,
        )
        if score_threshold is None:
            return hits
        score = self._select_relevance_score_fn()
        return [hit for hit in hits if score(hit.distance) >= score_threshold]

    def similarity_search_with_score_by_vector(
        self,
        embedding: list[float],
        k: int = 4,
        filter: MetadataFilter = None,
        ef: int | None = None,
        *,
        fetch_k: int | None = None,
        **kwargs: Any,
    ) -> list[tuple[Document, float]]:
        """The best k of at least `fetch_k`. The score is the distance: smaller is nearer."""
        count = max(integer("k", k, 0, MAX_UINT64), option("fetch_k", fetch_k))
        hits = self._search(embedding, count, filter, ef, False, **kwargs)
        return [(to_document(hit), hit.distance) for hit in hits[:k]]

    def similarity_search_with_score(
        self, query: str, k: int = 4, filter: MetadataFilter = None, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        vector = self._embedding.embed_query(query)
        return self.similarity_search_with_score_by_vector(vector, k, filter, **kwargs)

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, filter: MetadataFilter = None, **kwargs: Any
    ) -> list[Document]:
        scored = self.similarity_search_with_score_by_vector(embedding, k, filter, **kwargs)
        return [document for document, _ in scored]

    def similarity_search(
        self, query: str, k: int = 4, filter: MetadataFilter = None, **kwargs: Any
    ) -> list[Document]:
        return self.similarity_search_by_vector(
            self._embedding.embed_query(query), k, filter, **kwargs
        )

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        metric = self.collection.metric
        return lambda distance: min(1.0, max(0.0, relevance(metric, distance)))

    def max_marginal_relevance_search_by_vector(
        self,
        embedding: list[float],
        k: int = 4,
        fetch_k: int = 20,
        lambda_mult: float = 0.5,
        filter: MetadataFilter = None,
        ef: int | None = None,
        **kwargs: Any,
    ) -> list[Document]:
        hits = self._search(embedding, max(k, fetch_k), filter, ef, True, **kwargs)
        rows = [np.asarray(hit.vector).tolist() for hit in hits]
        chosen = maximal_marginal_relevance(np.asarray(embedding), rows, lambda_mult, k)
        return [to_document(hits[place]) for place in chosen]

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        vector = self._embedding.embed_query(query)
        return self.max_marginal_relevance_search_by_vector(
            vector, k, fetch_k, lambda_mult, **kwargs
        )

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> HopvecVectorStore:
        store = cls(embedding, **kwargs)
        store.add_texts(texts, metadatas, ids=ids)
        return store

    def close(self) -> None:
        """Frees the folder for another writer. Nothing is lost without it."""
        self.collection.close()

    def __enter__(self) -> HopvecVectorStore:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
