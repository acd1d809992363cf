"""What the scripts that make data sets share: the files, and an order that never varies."""

from __future__ import annotations

import hashlib
import os
import struct
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

BASE_COUNT = 100_000
QUERY_COUNT = 1_000

Vectors = NDArray[np.float32]
Item = TypeVar("Item", str, int)


def data_folder() -> Path:
    return Path(os.environ.get("HOPVEC_DATA_DIR") or Path.home() / ".cache" / "hopvec")


def shuffled(items: Iterable[Item], seed: str) -> list[Item]:
    """Orders by a seeded hash, which is the same on every Python."""
    return sorted(items, key=lambda item: hashlib.sha256(f"{seed}{item}".encode()).digest())


def write_fbin(path: Path, vectors: Vectors) -> None:
    """Writes the file whole or not at all."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        file.write(struct.pack("<II", *vectors.shape))
        file.write(vectors.astype("<f4").tobytes())
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read_fbin(path: Path) -> Vectors:
    data = path.read_bytes()
    shape = struct.unpack_from("<II", data)
    return np.frombuffer(data, dtype="<f4", offset=8).reshape(shape).astype(np.float32)


def paths(name: str) -> tuple[Path, Path]:
    return data_folder() / f"{name}-base.fbin", data_folder() / f"{name}-query.fbin"


def exit_if_made(name: str) -> None:
    base, query = paths(name)
    if base.exists() and query.exists():
        print(f"{base} and {query.name} exist; delete them to make them again", file=sys.stderr)
        sys.exit(0)


def write_set(name: str, base: Vectors, queries: Vectors) -> None:
    data_folder().mkdir(parents=True, exist_ok=True)
    for path, vectors in zip(paths(name), (base, queries), strict=True):
        write_fbin(path, vectors)
        print(f"wrote {path}: {vectors.shape[0]} x {vectors.shape[1]}", file=sys.stderr)


def write_texts(name: str, base: list[str], queries: list[str]) -> None:
    """Writes NAME-base.txt and NAME-query.txt, with a line for each vector."""
    data_folder().mkdir(parents=True, exist_ok=True)
    for path, texts in zip(paths(name), (base, queries), strict=True):
        path.with_suffix(".txt").write_text("".join(f"{text}\n" for text in texts), "utf-8")
