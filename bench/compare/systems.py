"""One adapter for each library. Each has its own search loop, so no wrapper is in the timing."""

from __future__ import annotations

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

from .data import Vectors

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

    def library(self) -> Any:
        return importlib.import_module(self.module)

    def version(self) -> str:
        return importlib.metadata.version(self.distribution)

    def split(self, queries: Vectors) -> list[Vectors]:
        return list(queries if self.query_ndim == 1 else queries[:, np.newaxis, :])

    def least_ef(self, k: int) -> int:
        return k

    def save(self, index: Any, path: Path) -> None:
        index.save(str(path))

    @abstractmethod
    def build(self, base: Vectors, threads: int) -> Any: ...

    @abstractmethod
    def load(self, path: Path, dim: int) -> Any: ...

    @abstractmethod
    def searcher(self, index: Any, k: int, ef: int) -> Searcher:
        """Valid until the next call for the same index."""


@dataclass(frozen=True)
class Hopvec(System):
    vector_type: str = "f32"
    sketches: bool = True
    ef_construction: int | None = None

    distribution = module = "hopvec"
    query_ndim = 1

    def version(self) -> str:
        """Names the binary too, so that a changed library is measured afresh."""
        binary = Path(importlib.import_module("hopvec._core").__file__ or "").read_bytes()
        return f"{super().version()}+{hashlib.sha256(binary).hexdigest()[:8]}"

    def least_ef(self, k: int) -> int:
        return k - k // 2

    def build(self, base: Vectors, threads: int) -> Any:
        index = self.library().Index(
            base.shape[1],
            vector_type=self.vector_type,
            sketches=self.sketches,
            ef_construction=self.ef_construction,
        )
        index.add(np.arange(len(base)), base, threads=threads)
        return index

    def load(self, path: Path, dim: int) -> Any:
        index = self.library().Index.open(path, read_only=True, cache_bytes=2 * path.stat().st_size)
        index.warm()
        return index

    def searcher(self, index: Any, k: int, ef: int) -> Searcher:
        search = index.search
        return lambda queries: [search(query, k, ef)[0] for query in queries]


@dataclass(frozen=True)
class Hnswlib(System):
    m: int = 16
    ef_construction: int = 200

    distribution = module = "hnswlib"

    def build(self, base: Vectors, threads: int) -> Any:
        index = self.library().Index("l2", base.shape[1])
        index.init_index(len(base), M=self.m, ef_construction=self.ef_construction)
        index.add_items(base, num_threads=threads)
        return index

    def save(self, index: Any, path: Path) -> None:
        index.save_index(str(path))

    def load(self, path: Path, dim: int) -> Any:
        index = self.library().Index("l2", dim)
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

    def build(self, base: Vectors, threads: int) -> Any:
        index = self.library().SymqgIndex(
            base.shape[1],
            nbits=self.bits,
            max_degree=self.degree,
            ef_construction=self.ef_construction,
            seed=1,
        )
        index.add(base, num_threads=threads)
        return index

    def load(self, path: Path, dim: int) -> Any:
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

    def build(self, base: Vectors, threads: int) -> Any:
        self.library().omp_set_num_threads(threads)
        recipe = self.recipe
        # On data that already is bytes, FAISS's direct codes are exact and faster.
        sample = base[:1000]
        if recipe.endswith("SQ8") and np.array_equal(sample, sample.clip(0, 255).round()):
            recipe += "_direct"
        index = self.library().index_factory(base.shape[1], recipe)
        index.hnsw.efConstruction = self.ef_construction
        index.train(base)
        index.add(base)
        return index

    def save(self, index: Any, path: Path) -> None:
        self.library().write_index(index, str(path))

    def load(self, path: Path, dim: int) -> Any:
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

    def build(self, base: Vectors, threads: int) -> Any:
        index = self.library().Index(
            ndim=base.shape[1],
            metric="l2sq",
            dtype=self.dtype,
            connectivity=self.m,
            expansion_add=self.ef_construction,
        )
        index.add(np.arange(len(base)), base, threads=threads)
        return index

    def load(self, path: Path, dim: int) -> Any:
        return self.library().Index.restore(str(path))

    def searcher(self, index: Any, k: int, ef: int) -> Searcher:
        index.expansion_search = ef
        search = index.search
        return lambda queries: [search(query, k, threads=1).keys for query in queries]


SYSTEMS: tuple[System, ...] = (
    Hopvec("hopvec-f32", "hopvec f32"),
    Hopvec("hopvec-f16", "hopvec f16", "f16"),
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
)
