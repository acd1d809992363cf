"""Chroma: HNSW over whole vectors, and SQLite, in which it indexes every field by itself.

It has no quantisation, compaction or exact search to choose.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..documents import Documents
from ..judge import Hit
from ..queries import Column, Filter, K, Query
from .base import Searcher, Setting, System, Way

COLLECTION = "documents"
WALK = Way("ef {}", K, 2048)


def where(passing: Filter | None) -> dict[str, Any] | None:
    if passing is None:
        return None
    tenant = [{"tenant": passing.tenant}] if passing.tenant else []
    return {"$and": [*tenant, {"n": {"$gte": passing.low}}, {"n": {"$lt": passing.high}}]}


@dataclass
class Store:
    folder: Path
    client: Any
    collection: Any


@dataclass(frozen=True)
class Chroma(System):
    m: int = 16
    ef_construction: int = 100

    package = "chromadb"

    def connect(self, folder: Path) -> Any:
        chromadb = self.library()
        return chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))

    def load(self, folder: Path, documents: Documents, threads: int) -> None:
        client = self.connect(folder)
        graph = {
            "space": "ip",
            "max_neighbors": self.m,
            "ef_construction": self.ef_construction,
            "num_threads": threads,
            "sync_threshold": len(documents),  # The graph is written once, when it is whole.
        }
        collection = client.create_collection(
            COLLECTION, configuration={"hnsw": graph}, embedding_function=None
        )
        step = client.get_max_batch_size()
        for start in range(0, len(documents), step):
            rows = slice(start, start + step)
            collection.add(
                documents.ids[rows],
                documents.vectors[rows],
                metadatas=documents.metadatas[rows],
                documents=documents.texts[rows],
            )
        client.close()

    def open(self, folder: Path, threads: int) -> Store:
        client = self.connect(folder)
        return Store(folder, client, client.get_collection(COLLECTION, embedding_function=None))

    def ways(self, column: Column) -> list[Way]:
        return [WALK]

    def searcher(self, store: Store, setting: Setting) -> Searcher:
        if store.collection.configuration_json["hnsw"]["ef_search"] != setting.effort:
            # The effort belongs to the collection, and is read only when the graph is opened.
            store.collection.modify(configuration={"hnsw": {"ef_search": setting.effort}})
            store.client.close()
            store.client = self.connect(store.folder)
            store.collection = store.client.get_collection(COLLECTION, embedding_function=None)

        def search(query: Query) -> list[Hit]:
            found = store.collection.query(query.vector, n_results=K, where=where(query.filter))
            parts = found["ids"][0], found["documents"][0], found["metadatas"][0]
            return list(zip(*parts, strict=True))

        return search
