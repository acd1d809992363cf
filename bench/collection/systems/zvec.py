"""Zvec: a graph of 8-bit vectors in contiguous memory, and inverted indexes for the filters.

Where under a tenth of the rows pass, it measures just those, whatever way is asked for.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..documents import Documents
from ..judge import Hit
from ..queries import Column, K, Query
from .base import Searcher, Setting, System, Way

BATCH_ROWS = 1024  # It refuses more.
MAX_EF = 2048  # Likewise.
REFINED_PER_RESULT = 1.5

WALK = Way("ef {}", K, MAX_EF)
REFINED_WALK = Way("ef {}, refined", K, MAX_EF)
SCAN = Way("scan")
REFINED_SCAN = Way("scan, refined")


@dataclass(frozen=True)
class Zvec(System):
    """HNSW loads sooner, and Vamana reaches a recall with less effort."""

    graph: str
    degree: int = 32
    ef_construction: int = 100

    package = "zvec"

    def start(self, threads: int) -> None:
        zvec = self.library()
        zvec.init(
            log_level=zvec.LogLevel.ERROR,
            query_threads=threads,
            optimize_threads=threads,
        )

    def schema(self, dim: int) -> Any:
        zvec = self.library()
        shared = {
            "metric_type": zvec.MetricType.L2,  # Its Vamana misses the recall by inner product.
            "quantize_type": zvec.QuantizeType.INT8,
            "use_contiguous_memory": True,
            "use_flat_contiguous_memory": True,
        }
        if self.graph == "vamana":
            graph = zvec.VamanaIndexParam(
                max_degree=self.degree, search_list_size=self.ef_construction, **shared
            )
        else:
            graph = zvec.HnswIndexParam(
                m=self.degree // 2, ef_construction=self.ef_construction, **shared
            )
        field, types, inverted = zvec.FieldSchema, zvec.DataType, zvec.InvertIndexParam
        fields = [
            field("text", types.STRING),
            field("n", types.INT32, index_param=inverted(enable_range_optimization=True)),
            field("tenant", types.STRING, index_param=inverted()),
            field("doc", types.STRING),
        ]
        vector = zvec.VectorSchema("vector", types.VECTOR_FP32, dim, graph)
        return zvec.CollectionSchema("documents", fields=fields, vectors=vector)

    def load(self, folder: Path, documents: Documents, threads: int) -> None:
        zvec = self.library()
        store = zvec.create_and_open(str(folder), self.schema(documents.vectors.shape[1]))
        for start in range(0, len(documents), BATCH_ROWS):
            batch = [
                zvec.Doc(
                    documents.ids[row],
                    vectors={"vector": documents.vectors[row]},
                    fields={"text": documents.texts[row], **documents.metadatas[row]},
                )
                for row in range(start, min(start + BATCH_ROWS, len(documents)))
            ]
            for status in store.insert(batch):
                if not status.ok():
                    raise RuntimeError(f"Zvec refused a document: {status}")
        store.optimize(zvec.OptimizeOption(concurrency=threads))
        if store.stats.index_completeness["vector"] < 1:
            raise RuntimeError(f"Zvec left rows out of its index: {store.stats}")
        store.close()

    def open(self, folder: Path, threads: int) -> Any:
        zvec = self.library()
        return zvec.open(str(folder), zvec.CollectionOption(read_only=True))

    def ways(self, column: Column) -> list[Way]:
        return [REFINED_WALK, WALK, REFINED_SCAN, SCAN]

    def searcher(self, store: Any, setting: Setting) -> Searcher:
        zvec = self.library()
        kind = zvec.VamanaQueryParam if self.graph == "vamana" else zvec.HnswQueryParam
        parameters = kind(
            setting.effort or K,
            is_linear=setting.way in (SCAN.name, REFINED_SCAN.name),
            is_using_refiner=setting.way in (REFINED_WALK.name, REFINED_SCAN.name),
            scale_factor=REFINED_PER_RESULT,
        )

        def search(query: Query) -> list[Hit]:
            hits = store.query(
                zvec.Query("vector", vector=query.vector, param=parameters),
                topk=K,
                filter=query.filter.sql() if query.filter else None,
            )
            return [(hit.id, hit.fields.pop("text"), hit.fields) for hit in hits]

        return search
