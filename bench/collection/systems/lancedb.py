"""LanceDB, with a B-tree and a bitmap for the filters, and either of two vector indexes.

Its asynchronous API is used, since the other wraps it and adds hops between threads.
"""

from __future__ import annotations

import asyncio
import importlib
import os
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..documents import FIELDS, Documents
from ..judge import Hit
from ..queries import Column, K, Query
from .base import EXACT, Searcher, Setting, System, Way

TABLE = "documents"
REFINE_FACTOR = 2
POSTFILTER_ROWS = 3 * K  # Where half of the rows pass, K of these nearly always do.


def suits_postfilter(column: Column) -> bool:
    return column.share is not None and column.share >= 0.5 and not column.tenant


@dataclass(frozen=True)
class Store:
    loop: asyncio.AbstractEventLoop
    table: Any


@dataclass(frozen=True)
class Lance(System):
    package = "lancedb"

    @abstractmethod
    def vector_index(self) -> Any: ...

    @abstractmethod
    def with_effort(self, request: Any, effort: int, candidates: int) -> Any: ...

    def start(self, threads: int) -> None:
        os.environ["LANCE_CPU_THREADS"] = str(threads)
        os.environ["LANCE_LOG"] = "error"
        self.library()

    def load(self, folder: Path, documents: Documents, threads: int) -> None:
        asyncio.run(self.load_table(folder, documents))

    async def load_table(self, folder: Path, documents: Documents) -> None:
        lancedb, arrow = self.library(), importlib.import_module("pyarrow")
        dim = documents.vectors.shape[1]
        columns = {"id": documents.ids, "text": documents.texts}
        columns |= {name: documents.field(name) for name in FIELDS}
        columns["vector"] = arrow.FixedSizeListArray.from_arrays(documents.vectors.ravel(), dim)
        database = await lancedb.connect_async(folder)
        table = await database.create_table(TABLE, arrow.table(columns))
        await table.create_index("n", config=lancedb.index.BTree())
        await table.create_index("tenant", config=lancedb.index.Bitmap())
        await table.create_index("vector", config=self.vector_index())
        await table.optimize()
        for index in await table.list_indices():
            if (await table.index_stats(index.name)).num_unindexed_rows:
                raise RuntimeError(f"LanceDB left rows out of {index.name}")
        table.close()

    def open(self, folder: Path, threads: int) -> Store:
        async def open_table() -> Any:
            return await (await self.library().connect_async(folder)).open_table(TABLE)

        loop = asyncio.new_event_loop()
        return Store(loop, loop.run_until_complete(open_table()))

    def warm(self, store: Store) -> None:
        for index in store.loop.run_until_complete(store.table.list_indices()):
            store.loop.run_until_complete(store.table.prewarm_index(index.name))

    def searcher(self, store: Store, setting: Setting) -> Searcher:
        options = setting.way.split(", ")
        fetched = POSTFILTER_ROWS if "postfilter" in options else K
        candidates = fetched * (REFINE_FACTOR if "refined" in options else 1)
        mode = next((name for name in ("fast", "accurate") if name in options), None)

        def search(query: Query) -> list[Hit]:
            request = store.table.vector_search(query.vector).column("vector").distance_type("dot")
            request = request.select(["id", "text", *FIELDS, "_distance"]).limit(fetched)
            if query.filter:
                request = request.where(query.filter.sql())
            if setting.way == EXACT.name:
                request = request.bypass_vector_index()
            else:
                request = self.with_effort(request, setting.effort, candidates)
            if "refined" in options:
                request = request.refine_factor(REFINE_FACTOR)
            if mode:
                request = request.approx_mode(mode)
            if "postfilter" in options:
                request = request.postfilter()
            table = store.loop.run_until_complete(request.to_arrow())
            rows = table.slice(0, K).drop_columns("_distance").to_pylist()
            return [(row.pop("id"), row.pop("text"), row) for row in rows]

        return search


@dataclass(frozen=True)
class LanceGraph(Lance):
    """One graph of 8-bit vectors. With a filter, "fast" walks it by ACORN."""

    m: int = 20
    ef_construction: int = 100

    def vector_index(self) -> Any:
        return self.library().index.HnswSq(
            "dot", num_partitions=1, m=self.m, ef_construction=self.ef_construction
        )

    def ways(self, column: Column) -> list[Way]:
        names = ["ef {}", "ef {}, refined"]
        if column.share:
            names.append("ef {}, fast")
        if suits_postfilter(column):
            names.append("ef {}, postfilter")
        return [*(Way(name, K, 2048) for name in names), EXACT]

    def with_effort(self, request: Any, effort: int, candidates: int) -> Any:
        return request.ef(max(effort, candidates))


@dataclass(frozen=True)
class LanceLists(Lance):
    """Inverted lists of RaBitQ codes, which its manual advises for filtered searches."""

    lists: int = 24  # About its default for 100,000 rows.

    def vector_index(self) -> Any:
        return self.library().index.IvfRq("dot", num_partitions=self.lists)

    def ways(self, column: Column) -> list[Way]:
        names = ["{} probes, refined", "{} probes", "{} probes, accurate"]
        if suits_postfilter(column):
            names.append("{} probes, postfilter, refined")
        return [*(Way(name, 1, self.lists) for name in names), EXACT]

    def with_effort(self, request: Any, effort: int, candidates: int) -> Any:
        return request.nprobes(effort)
