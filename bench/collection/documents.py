"""The documents that every system loads: a data set's vectors and texts, with made-up metadata."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from compare.data import Vectors, data_folder, map_matrix

TENANTS = tuple(f"tenant-{number}" for number in range(10))
ROWS_PER_NAME = 10
FIELDS = ("n", "tenant", "doc")

Metadata = dict[str, Any]


def read_part(dataset: str, part: str, count: int | None) -> tuple[Vectors, list[str]]:
    """Returns the first vectors of DATASET-PART.fbin, and their lines of DATASET-PART.txt."""
    path = data_folder() / f"{dataset}-{part}.fbin"
    mapped = map_matrix(path, "<f4")
    texts = path.with_suffix(".txt").read_text("utf-8").removesuffix("\n").split("\n")
    if len(texts) != len(mapped):
        raise ValueError(f"{path}: has {len(mapped)} vectors, but {len(texts)} texts")
    vectors = np.array(mapped[:count], dtype=np.float32)
    if not np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-4):
        raise ValueError(f"{path}: the vectors must have unit length")
    return vectors, texts[:count]


@dataclass(frozen=True)
class Documents:
    """The vectors have unit length, so every metric ranks them as the cosine does.

    In the metadata, `n` is a shuffle of the row numbers, `tenant` is drawn for each row, and `doc`
    names a run of rows.
    """

    ids: list[str]
    vectors: Vectors
    texts: list[str]
    metadatas: list[Metadata]

    @staticmethod
    def read(dataset: str, count: int | None) -> Documents:
        vectors, texts = read_part(dataset, "base", count)
        random = np.random.default_rng(1)
        numbers = random.permutation(len(texts)).tolist()
        tenants = random.choice(TENANTS, len(texts)).tolist()
        metadatas = [
            {"n": numbers[row], "tenant": tenants[row], "doc": f"doc-{row // ROWS_PER_NAME}.md"}
            for row in range(len(texts))
        ]
        return Documents([f"chunk-{row}" for row in range(len(texts))], vectors, texts, metadatas)

    def __len__(self) -> int:
        return len(self.ids)

    def field(self, name: str) -> list[Any]:
        return [metadata[name] for metadata in self.metadatas]

    def digest(self) -> str:
        rest = repr((self.ids, self.texts, self.metadatas)).encode()
        return hashlib.sha256(self.vectors.tobytes() + rest).hexdigest()[:16]
