"""The vector store: a folder with documents.sqlite and vectors.hopvec, or the same in memory.

The documents decide what exists. Every version of a document gets a new number, whose vector is
committed before the document and removed after it. So a crash can only leave spare vectors, which
searches skip and the next writer removes.
"""

from __future__ import annotations

import os
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import VectorStore
from langchain_core.vectorstores.utils import maximal_marginal_relevance

from .._convert import MAX_DIM, MAX_UINT64, Metric, VectorType, integer, option, to_sketch_bits
from ..errors import ClosedError, CorruptError, Error, InvalidError, ReadOnlyError
from ..index import Index
from . import _forks
from ._documents import Documents

MetadataFilter: TypeAlias = Mapping[str, Any] | Callable[[Document], bool] | None

RELEVANCE: dict[str, Callable[[float], float]] = {
    "cosine": lambda distance: 1.0 - distance,
    "ip": lambda distance: -distance,
    "l2": lambda distance: 1.0 / (1.0 + distance),
}


def refuse_unknown(arguments: Mapping[str, Any]) -> None:
    """Other stores' `where` or `namespace`, if ignored, would give everyone's documents."""
    unknown = [name for name, value in arguments.items() if value is not None]
    if unknown:
        raise TypeError(
            f"HopvecVectorStore does not take {', '.join(map(repr, unknown))} here; "
            "it selects documents by their metadata, with filter="
        )


class Hit(NamedTuple):
    document: Document
    distance: float
    number: int


class HopvecVectorStore(VectorStore):
    """Each add and delete is atomic, and durable when it returns. Threads may share a store.

    The first documents set the dimension. `metric` (cosine for a new store), `vector_type`,
    `sketches` and `sketch_bits` are then fixed too. A folder has one writer, beside any number of
    read-only stores.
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
    ) -> None:
        # Bad options fail now, except a sketch too long for the dimension, which is not yet known.
        Index(
            min(to_sketch_bits(sketch_bits) or 1, MAX_DIM),
            metric or "cosine",
            vector_type=vector_type,
            sketches=sketches,
            sketch_bits=sketch_bits,
        ).close()
        self._embedding = embedding
        self._metric = metric
        self._vector_type = vector_type
        self._sketches = sketches
        self._sketch_bits = sketch_bits
        self._cache_bytes = cache_bytes
        self._read_only = read_only
        self._threads = threads
        self._lock = _forks.quiet_lock() if read_only else threading.RLock()
        self._closed = False
        self._index: Index | None = None
        self._index_path = None if path is None else Path(path).absolute() / "vectors.hopvec"
        documents_path = None if path is None else Path(path) / "documents.sqlite"
        if documents_path and not documents_path.exists():
            if self._index_path and self._index_path.exists():
                raise CorruptError(f"{documents_path} is missing")
            if read_only:
                raise FileNotFoundError(f"{path} holds no vector store")
            documents_path.parent.mkdir(parents=True, exist_ok=True)
        self._documents = Documents(documents_path, read_only)
        try:
            self._open_index()
        except BaseException:
            self.close()
            raise

    def _open_index(self) -> None:
        if self._index is not None or self._index_path is None:
            return
        had_documents = len(self._documents) > 0
        if self._index_path.exists():
            self._index = Index.open(
                self._index_path,
                self._cache_bytes,
                self._read_only,
                metric=self._metric,
                sketch_bits=self._sketch_bits,
            )
            self._metric = self._index.stats().metric
            if not self._read_only:
                self._remove_spare_vectors(self._index)
        elif had_documents:
            raise CorruptError(f"{self._index_path} is missing")

    def _remove_spare_vectors(self, index: Index) -> None:
        numbers, ids = set(self._documents.matching({})), set(index)
        if missing := numbers - ids:
            raise CorruptError(f"{index.path} lacks the vectors of {len(missing)} documents")
        if index.remove(ids - numbers):
            index.commit()

    def _index_for(self, dim: int) -> Index:
        if self._index is None:
            self._index = Index(
                dim,
                self._metric or "cosine",
                self._index_path,
                self._cache_bytes,
                vector_type=self._vector_type,
                sketches=self._sketches,
                sketch_bits=self._sketch_bits,
            )
        return self._index

    @contextmanager
    def _using(self, *, writing: bool = False) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise ClosedError("the vector store is closed")
            if writing and self._read_only:
                raise ReadOnlyError("the vector store is read-only")
            self._open_index()
            yield

    def _retire(self, numbers: list[int]) -> None:
        if self._index is not None and self._index.remove(numbers):
            self._index.commit()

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
        refuse_unknown(kwargs)
        step = option("batch_size", batch_size) or len(documents)
        if ids is not None and len(ids) != len(documents):
            raise InvalidError(f"there are {len(ids)} ids, but {len(documents)} documents")
        given = [None] * len(documents) if ids is None else ids
        names = [
            str(id) if id is not None else document.id or str(uuid.uuid4())
            for id, document in zip(given, documents, strict=True)
        ]
        latest = {
            name: Document(document.page_content, id=name, metadata=document.metadata)
            for name, document in zip(names, documents, strict=True)
        }
        if latest:
            texts = [document.page_content for document in latest.values()]
            batches = (texts[start : start + step] for start in range(0, len(texts), step))
            vectors = [row for batch in batches for row in self._embedding.embed_documents(batch)]
            with self._using(writing=True):
                self._write(latest, vectors)
        return names

    def _write(self, documents: dict[str, Document], vectors: list[list[float]]) -> None:
        index = self._index_for(len(vectors[0]))
        replaced = self._documents.numbers_of(documents)
        added: list[int] = []
        try:
            with self._documents.database:
                self._documents.delete(replaced)
                added = [self._documents.insert(document) for document in documents.values()]
                index.add(added, vectors, threads=self._threads)
                index.commit()
        except BaseException:
            # Ctrl-C can arrive just after the documents commit, so ask them which side lost.
            with suppress(Error):
                self._retire([n for n in added + replaced if not self._documents.get(n)])
            raise
        self._retire(replaced)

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

    def delete(
        self, ids: list[str] | None = None, filter: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> bool:
        """Deletes by ids or by a metadata filter; `filter={}` deletes everything."""
        refuse_unknown(kwargs)
        if (ids is None) == (filter is None) or isinstance(ids, str):
            raise InvalidError("delete takes either a list of ids or a filter")
        with self._using(writing=True):
            documents = self._documents
            numbers = (
                documents.numbers_of(ids or []) if filter is None else documents.matching(filter)
            )
            with documents.database:
                documents.delete(numbers)
            self._retire(numbers)
        return True

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        with self._using():
            found = map(self._documents.get, self._documents.numbers_of(ids))
            return [document for document in found if document]

    def _search(
        self,
        vector: list[float],
        k: int,
        filter: MetadataFilter,
        ef: int | None,
        *,
        score_threshold: float | None = None,
        verbose: bool = False,  # A retriever passes on what was meant for its own callbacks.
        **kwargs: Any,
    ) -> list[Hit]:
        refuse_unknown(kwargs)

        def passes(number: int) -> bool:
            document = self._documents.get(number)
            return document is not None and (not callable(filter) or filter(document))

        database = self._documents.database
        # One snapshot, taken before the refresh, so that all its documents have vectors.
        with database:
            database.execute("BEGIN")
            database.execute("SELECT 1 FROM documents LIMIT 1").fetchall()
            allow = None
            if filter is not None and not callable(filter) and filter != {}:
                allow = self._documents.matching(filter)
            if self._index is None:
                return []
            if self._read_only:
                self._index.refresh()
            test = passes if callable(filter) else None
            found = self._index.search(vector, k, ef, allow, filter=test)
            documents = [self._documents.get(number) for number in found[0].tolist()]
            if not all(documents):  # Spare vectors took some of the places.
                found = self._index.search(vector, k, ef, allow, filter=passes)
                documents = [self._documents.get(number) for number in found[0].tolist()]
        rows = zip(documents, found[1].tolist(), found[0].tolist(), strict=True)
        hits = [Hit(document, distance, number) for document, distance, number in rows if document]
        if score_threshold is None:
            return hits
        relevance = self._select_relevance_score_fn()
        return [hit for hit in hits if relevance(hit.distance) >= score_threshold]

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
        with self._using():
            hits = self._search(embedding, count, filter, ef, **kwargs)
        return [(hit.document, hit.distance) for hit in hits[:k]]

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
        return lambda distance: min(1.0, max(0.0, RELEVANCE[self._metric or "cosine"](distance)))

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
        with self._using():
            hits = self._search(embedding, max(k, fetch_k), filter, ef, **kwargs)
            if self._index is None:
                return []
            rows = [self._index.get(hit.number).tolist() for hit in hits]
        chosen = maximal_marginal_relevance(np.asarray(embedding), rows, lambda_mult, k)
        return [hits[place].document for place in chosen]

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
        with self._lock:
            self._closed = True
            if self._index is not None:
                self._index.close()
            self._documents.database.close()

    def __enter__(self) -> HopvecVectorStore:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
