"""The options of a collection's index, which is made when the first vectors tell its dimension."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from .._convert import MAX_DIM, to_sketch_bits
from ..cache import Cache
from ..errors import InvalidError
from ..index import Index

DEFAULTS: dict[str, Any] = {"metric": "cosine"}
STORED = ("metric", "dim", "vector_type", "sketches", "sketch_bits", "ef_construction")

_stored: WeakKeyDictionary[Index, dict[str, Any]] = WeakKeyDictionary()  # stats() is slow.


def stored_in(index: Index) -> dict[str, Any]:
    if index not in _stored:
        stats = index.stats()
        _stored[index] = {name: getattr(stats, name) for name in STORED}
    return _stored[index]


@dataclass
class Settings:
    stored: dict[str, Any]  # Those of Index's stored options that were given.
    cache_bytes: int | None
    cache: Cache | None

    def validate(self) -> None:
        """Bad options fail now, except a sketch too long for a dimension that is not yet known."""
        any_dim = min(to_sketch_bits(self.stored.get("sketch_bits")) or 1, MAX_DIM)
        self.create(None, any_dim, self.stored | {"dim": self.stored.get("dim", any_dim)}).close()

    def create(self, path: Path | None, dim: int, stored: dict[str, Any]) -> Index:
        options: dict[str, Any] = DEFAULTS | {"dim": dim} | stored
        return Index(**options, path=path, cache_bytes=self.cache_bytes, cache=self.cache)

    def open(self, path: Path, read_only: bool) -> Index:
        index = Index.open(path, self.cache_bytes, read_only, cache=self.cache)
        try:
            self.require(index)
        except BaseException:
            index.close()
            raise
        return index

    def require(self, index: Index) -> None:
        for name, wanted in self.stored.items():
            if (actual := stored_in(index)[name]) != wanted:
                raise InvalidError(
                    f"{index.path}: has {name} {actual!r}, but {wanted!r} was asked for"
                )
