"""hopvec.Collection. Its loading includes a keyword index."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..documents import Documents
from ..judge import Hit
from ..queries import COLUMNS, Column, Filter, K, Query
from .base import EXACT, Searcher, Setting, System, Way

WALK = Way("ef {}", K // 2, 4096)


def where(passing: Filter | None) -> dict[str, Any] | None:
    if passing is None:
        return None
    in_range = {"n": {"$gte": passing.low, "$lt": passing.high}}
    return {"tenant": passing.tenant, **in_range} if passing.tenant else in_range


@dataclass(frozen=True)
class Hopvec(System):
    ef_construction: int | None = None

    package = "hopvec"
    columns = COLUMNS

    def start(self, threads: int) -> None:
        importlib.import_module("hopvec.collection")  # The package puts that off until its use.

    def load(self, folder: Path, documents: Documents, threads: int) -> None:
        with self.library().Collection(
            folder, metric="cosine", threads=threads, ef_construction=self.ef_construction
        ) as store:
            store.add(
                documents.ids,
                documents.vectors,
                texts=documents.texts,
                metadatas=documents.metadatas,
            )

    def open(self, folder: Path, threads: int) -> Any:
        return self.library().Collection(folder, metric="cosine", threads=threads, read_only=True)

    def warm(self, store: Any) -> None:
        store.warm()

    def ways(self, column: Column) -> list[Way]:
        return [WALK, EXACT] if column.share else [WALK]

    def searcher(self, store: Any, setting: Setting) -> Searcher:
        ef, exact = setting.effort or None, setting.way == EXACT.name

        def search(query: Query) -> list[Hit]:
            hits = store.search(
                query.vector,
                k=K,
                where=where(query.filter),
                ef=ef,
                exact=exact,
                text=query.text,
                group_by=query.group_by,
            )
            return [(hit.id, hit.text, hit.metadata) for hit in hits]

        return search
