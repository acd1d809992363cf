"""A memory budget that several indexes share."""

from __future__ import annotations

import sys
from dataclasses import dataclass

from . import _core
from ._convert import Pages, integer, option


@dataclass(frozen=True)
class CacheStats:
    cache_bytes: int
    cache_used_bytes: int
    indexes: int


class Cache:
    """Pass it as `cache=` to each index. The default budget is half the available memory."""

    def __init__(self, cache_bytes: int | None = None, *, pages: Pages = "auto") -> None:
        self._capsule = _core.cache_create(option("cache_bytes", cache_bytes, sys.maxsize), pages)

    def resize(self, cache_bytes: int) -> None:
        """Changes the budget, evicting before it returns."""
        _core.cache_resize(self._capsule, integer("cache_bytes", cache_bytes, 1, sys.maxsize))

    def stats(self) -> CacheStats:
        return CacheStats(*_core.cache_stats(self._capsule))


def cache_arguments(cache: Cache | None, cache_bytes: int | None) -> tuple[object, int]:
    if cache is not None and not isinstance(cache, Cache):
        raise TypeError("cache must be a hopvec.Cache; for a size, use cache_bytes")
    return cache and cache._capsule, option("cache_bytes", cache_bytes, sys.maxsize)
