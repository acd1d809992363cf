"""One adapter for each library. Each has its own search loop, so no wrapper is in the timing."""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import importlib.metadata
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .calibrate import MAX_EF
from .data import METRICS, Vectors

Found = list[NDArray[Any]]
Searcher = Callable[[list[Vectors]], Found]


@dataclass(frozen=True)
class System(ABC):
    """A library with its build settings. A family's speed is that of its fastest member."""

    name: str
    family: str

    distribution: ClassVar[str]
    module: ClassVar[str]
    query_ndim: ClassVar[int] = 2  # The shape of a query that the library takes fastest.
    metrics: ClassVar[tuple[str, ...]] = METRICS
    max_ef: ClassVar[int] = MAX_EF

    def library(self) -> Any:
        return importlib.import_module(self.module)

    def version(self) -> str:
        return importlib.metadata.version(self.distribution)

    def suits(self, dim: int) -> bool:
        return True

    def split(self, queries: Vectors) -> list[Vectors]:
        return list(queries if self.query_ndim == 1 else queries[:, np.newaxis, :])

    def least_ef(self, k: int) -> int:
        return k

    def save(self, index: Any, path: Path) -> None:
        index.save(str(path))

    @abstractmethod
    def build(self, base: Vectors, metric: str, threads: int, path: Path) -> Any:
        """Returns what save() takes. A library that builds on disk does so at the path."""

    @abstractmethod
    def load(self, path: Path, dim: int, metric: str) -> Any: ...

    @abstractmethod
    def searcher(self, index: Any, k: int, ef: int) -> Searcher:
        """Valid until the next call for the same index."""

    def batch_searcher(self, index: Any, k: int, ef: int) -> Callable[[Vectors], NDArray[Any]]:
        raise NotImplementedError(f"{self.name} is not measured in batches")


@dataclass(frozen=True)
class Hopvec(System):
    vector_type: str = "f32"
    sketches: bool = True
    sketch_bits: int | None = None
    ef_construction: int | None = None
    bulk: bool = False  # Built by hopvec.build(), not by adds.

    distribution = module = "hopvec"
    query_ndim = 1

    def version(self) -> str:
        """Names the binary too, so that a changed library is measured afresh."""
        binary = Path(importlib.import_module("hopvec._core").__file__ or "").read_bytes()
        return f"{super().version()}+{hashlib.sha256(binary).hexdigest()[:8]}"

    def suits(self, dim: int) -> bool:
        """A short sketch is measured where it covers half of the dimensions."""
        return self.sketch_bits is None or dim == 2 * self.sketch_bits

    def least_ef(self, k: int) -> int:
        return k - k // 2

    def build(self, base: Vectors, metric: str, threads: int, path: Path) -> Any:
        ids = np.arange(len(base))
        options = {
            "metric": metric,
            "vector_type": self.vector_type,
            "sketches": self.sketches,
            "ef_construction": self.ef_construction,
            **({"sketch_bits": self.sketch_bits} if self.sketch_bits else {}),
        }
        if self.bulk:
            return self.library().build(None, [(ids, base)], threads=threads, **options)
        index = self.library().Index(base.shape[1], **options)
        index.add(ids, base, threads=threads)
        return index

    def load(self, path: Path, dim: int, metric: str) -> Any:
        index = self.library().Index.open(path, read_only=True, cache_bytes=2 * path.stat().st_size)
        index.warm()
        return index

    def searcher(self, index: Any, k: int, ef: int) -> Searcher:
        search = index.search
        return lambda queries: [search(query, k, ef)[0] for query in queries]

    def batch_searcher(self, index: Any, k: int, ef: int) -> Callable[[Vectors], NDArray[Any]]:
        return lambda queries: index.search_batch(queries, k, ef, threads=1)[0]


@dataclass(frozen=True)
class Hnswlib(System):
    m: int = 16
    ef_construction: int = 200

    distribution = module = "hnswlib"

    def build(self, base: Vectors, metric: str, threads: int, path: Path) -> Any:
        index = self.library().Index(metric, base.shape[1])
        index.init_index(len(base), M=self.m, ef_construction=self.ef_construction)
        index.add_items(base, num_threads=threads)
        return index

    def save(self, index: Any, path: Path) -> None:
        index.save_index(str(path))

    def load(self, path: Path, dim: int, metric: str) -> Any:
        index = self.library().Index(metric, dim)
        index.load_index(str(path))
        return index

    def searcher(self, index: Any, k: int, ef: int) -> Searcher:
        index.set_ef(ef)
        search = index.knn_query
        return lambda queries: [search(query, k, 1)[0] for query in queries]


@dataclass(frozen=True)
class SymphonyQG(System):
    bits: int = 32
    degree: int = 32
    ef_construction: int = 200

    distribution = module = "rabitqlib"

    def build(self, base: Vectors, metric: str, threads: int, path: Path) -> Any:
        index = self.library().SymqgIndex(
            base.shape[1],
            nbits=self.bits,
            max_degree=self.degree,
            ef_construction=self.ef_construction,
            metric=metric,
            seed=1,
        )
        index.add(base, num_threads=threads)
        return index

    def load(self, path: Path, dim: int, metric: str) -> Any:
        return self.library().SymqgIndex.load(path)

    def searcher(self, index: Any, k: int, ef: int) -> Searcher:
        search = index.search
        return lambda queries: [search(query, k, ef)[0] for query in queries]


@dataclass(frozen=True)
class Faiss(System):
    recipe: str = "HNSW16,Flat"
    ef_construction: int = 200

    distribution = "faiss-cpu"
    module = "faiss"

    def build(self, base: Vectors, metric: str, threads: int, path: Path) -> Any:
        self.library().omp_set_num_threads(threads)
        if metric == "cosine":  # A query's length does not change the order of inner products.
            base = base / np.linalg.norm(base, axis=1, keepdims=True)
        recipe = self.recipe
        # On data that already is bytes, FAISS's direct codes are exact and faster.
        sample = base[:1000]
        if recipe.endswith("SQ8") and np.array_equal(sample, sample.clip(0, 255).round()):
            recipe += "_direct"
        faiss = self.library()
        kind = faiss.METRIC_L2 if metric == "l2" else faiss.METRIC_INNER_PRODUCT
        index = faiss.index_factory(base.shape[1], recipe, kind)
        index.hnsw.efConstruction = self.ef_construction
        index.train(base)
        index.add(base)
        return index

    def save(self, index: Any, path: Path) -> None:
        self.library().write_index(index, str(path))

    def load(self, path: Path, dim: int, metric: str) -> Any:
        self.library().omp_set_num_threads(1)
        return self.library().read_index(str(path))

    def searcher(self, index: Any, k: int, ef: int) -> Searcher:
        index.hnsw.efSearch = ef
        search = index.search
        return lambda queries: [search(query, k)[1] for query in queries]


@dataclass(frozen=True)
class Usearch(System):
    dtype: str = "bf16"
    m: int = 16
    ef_construction: int = 200

    distribution = "usearch"
    module = "usearch.index"

    def build(self, base: Vectors, metric: str, threads: int, path: Path) -> Any:
        index = self.library().Index(
            ndim=base.shape[1],
            metric={"l2": "l2sq", "cosine": "cos", "ip": "ip"}[metric],
            dtype=self.dtype,
            connectivity=self.m,
            expansion_add=self.ef_construction,
        )
        index.add(np.arange(len(base)), base, threads=threads)
        return index

    def load(self, path: Path, dim: int, metric: str) -> Any:
        return self.library().Index.restore(str(path))

    def searcher(self, index: Any, k: int, ef: int) -> Searcher:
        index.expansion_search = ef
        search = index.search
        return lambda queries: [search(query, k, threads=1).keys for query in queries]


@dataclass(frozen=True)
class Zvec(System):
    """Walks by 8-bit vectors, then measures the best candidates exactly."""

    graph: str = "vamana"
    degree: int = 32
    refined_per_result: float = 1.5  # With 0, all the candidates.

    distribution = module = "zvec"
    query_ndim = 1
    max_ef = 2048  # It refuses more.
    FIELD: ClassVar[str] = "vector"
    INSERT_ROWS: ClassVar[int] = 1000

    def start(self, threads: int) -> Any:
        zvec = self.library()
        with contextlib.suppress(RuntimeError):  # A process may set these only once.
            zvec.init(log_level=zvec.LogLevel.ERROR, query_threads=1, optimize_threads=threads)
        return zvec

    def index_parameters(self, metric: str) -> Any:
        zvec = self.library()
        shared = {
            "metric_type": getattr(zvec.MetricType, metric.upper()),
            "quantize_type": zvec.QuantizeType.INT8,
            "use_contiguous_memory": True,
            "use_flat_contiguous_memory": True,
        }
        if self.graph == "vamana":
            return zvec.VamanaIndexParam(max_degree=self.degree, **shared)
        return zvec.HnswIndexParam(m=self.degree // 2, ef_construction=200, **shared)

    def build(self, base: Vectors, metric: str, threads: int, path: Path) -> Any:
        zvec = self.start(threads)
        parameters = self.index_parameters(metric)
        field = zvec.VectorSchema(self.FIELD, zvec.DataType.VECTOR_FP32, base.shape[1], parameters)
        index = zvec.create_and_open(str(path), zvec.CollectionSchema("compare", vectors=field))
        for start in range(0, len(base), self.INSERT_ROWS):
            rows = enumerate(base[start : start + self.INSERT_ROWS], start)
            index.insert([zvec.Doc(str(row), vectors={self.FIELD: vector}) for row, vector in rows])
        index.optimize(zvec.OptimizeOption(concurrency=threads))
        return index

    def save(self, index: Any, path: Path) -> None:
        index.close()

    def load(self, path: Path, dim: int, metric: str) -> Any:
        zvec = self.start(1)
        return zvec.open(str(path), zvec.CollectionOption(read_only=True))

    def searcher(self, index: Any, k: int, ef: int) -> Searcher:
        """Makes the calls behind query_internal_ids(), whose Python adds about 10 µs a query."""
        zvec = self.library()
        parameters = zvec.VamanaQueryParam if self.graph == "vamana" else zvec.HnswQueryParam
        refined = min(self.refined_per_result, ef / k)
        request = zvec._zvec.param._SearchQuery()
        request.field_name, request.topk = self.FIELD, k
        request.query_params = parameters(ef, is_using_refiner=True, scale_factor=refined)
        field = index.schema.vector(self.FIELD)._get_object()
        aim, search = request.set_vector, index._obj.QueryInternalIds
        return lambda queries: [aim(field, query) or search(request, False) for query in queries]


SYSTEMS: tuple[System, ...] = (
    Hopvec("hopvec-f32", "hopvec f32"),
    Hopvec("hopvec-f32-bulk", "hopvec f32, bulk build", bulk=True),
    Hopvec("hopvec-f16", "hopvec f16", "f16"),
    Hopvec("hopvec-f16-s384", "hopvec f16, 384-bit sketches", "f16", sketch_bits=384),
    Hopvec("hopvec-i8", "hopvec i8", "i8"),
    Hopvec("hopvec-f32-nosketch", "hopvec f32, no sketches", "f32", sketches=False),
    Hopvec("hopvec-f16-nosketch", "hopvec f16, no sketches", "f16", sketches=False),
    Hopvec("hopvec-i8-nosketch", "hopvec i8, no sketches", "i8", sketches=False),
    Hnswlib("hnswlib-m16", "hnswlib"),
    Hnswlib("hnswlib-m32", "hnswlib", m=32),
    SymphonyQG("symqg-f32-d32", "SymphonyQG f32"),
    SymphonyQG("symqg-f32-d64", "SymphonyQG f32", degree=64),
    SymphonyQG("symqg-8bit", "SymphonyQG 8-bit", bits=8),
    SymphonyQG("symqg-4bit", "SymphonyQG 4-bit", bits=4),
    Faiss("faiss-flat", "FAISS HNSW flat"),
    Faiss("faiss-sq8", "FAISS HNSW SQ8", "HNSW16,SQ8"),
    Usearch("usearch-bf16", "USearch bf16"),
    Zvec("zvec-vamana-d32", "Zvec"),
    Zvec("zvec-vamana-d64", "Zvec", degree=64),
    Zvec("zvec-hnsw", "Zvec", "hnsw", refined_per_result=0),
)
