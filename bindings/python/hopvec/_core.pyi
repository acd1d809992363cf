from array import array
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import Self

from ._convert import Allow, Filter, Floats, Ids, Request
from ._progress import Report

version: str

def kernel_name(nth: int, /) -> str | None: ...
def cache_create(cache_bytes: int, pages: str, /) -> object: ...
def cache_resize(capsule: object, cache_bytes: int, /) -> None: ...
def cache_stats(capsule: object, /) -> tuple[int, int, int]: ...
def salvage(
    damaged: bytes,
    path: bytes | None,
    cache: object,
    cache_bytes: int,
    threads: int,
    report: Report | None,
    damage: Callable[[int | None, bytes], object],
    /,
) -> tuple[int, int]: ...

class IdSetHandle:
    def __new__(cls, ids: Ids, /) -> Self: ...
    def __len__(self) -> int: ...
    def _has(self, id: int, /) -> bool: ...

class Predicate:
    def __new__(cls, tree: tuple[Any, ...], /) -> Self: ...
    def __call__(self, id: int, /) -> bool: ...
    def keep(self, ids: Ids, kept: Ids, /) -> int: ...

class CursorHandle:
    def next_into(
        self, filter: Filter | None, ids: Ids | array[int], distances: Floats | array[float], /
    ) -> int: ...
    def close(self) -> None: ...

class Handle:
    @property
    def dim(self) -> int: ...
    @property
    def closed(self) -> bool: ...
    def __len__(self) -> int: ...
    def search(
        self,
        query: ArrayLike,
        k: int = 10,
        ef: int | None = None,
        allow: Allow | None = None,
        *,
        filter: Filter | None = None,
        exact: bool = False,
    ) -> tuple[Ids, Floats]:
        """Returns the ids and distances of the min(k, matches) nearest, nearest first."""

    def _search_into(
        self,
        request: Request,
        queries: Floats,
        ids: Ids,
        distances: Floats,
        found: NDArray[np.uintp],
        threads: int,
        report: Report | None,
        /,
    ) -> None: ...
    def _open_cursor(self, request: Request, complete: bool, query: Floats, /) -> CursorHandle: ...
    def _open(
        self,
        create: bool,
        path: bytes | None,
        dim: int,
        metric: str | None,
        vector_type: str | None,
        sketches: bool,
        sketch_bits: int,
        ef_construction: int,
        seed: int,
        cache: object,
        cache_bytes: int,
        pages: str,
        read_only: bool,
        kernel: str | None,
        /,
    ) -> None: ...
    def _build(
        self,
        arguments_of_open: tuple[object, ...],
        batches: Iterator[tuple[Ids, Floats]],
        threads: int,
        report: Report | None,
        /,
    ) -> None: ...
    def _close(self) -> None: ...
    def _add(
        self,
        ids: Ids,
        vectors: Floats,
        dim: int,
        threads: int,
        report: Report | None,
        added: NDArray[np.uintp],
        /,
    ) -> None: ...
    def _remove(self, ids: Ids, /) -> int: ...
    def _recall(
        self,
        target: float | None,
        ef: int,
        k: int,
        queries: Floats | None,
        count: int,
        dim: int,
        seed: int,
        threads: int,
        report: Report | None,
        /,
    ) -> tuple[int, float]: ...
    def _get_into(self, id: int, vector: Floats, /) -> None: ...
    def _distance(self, id: int, query: Floats, /) -> float: ...
    def _contains(self, id: int, /) -> bool: ...
    def _list_ids_into(self, position: int, ids: Ids, /) -> tuple[int, int]: ...
    def _commit(self, user_data: bytes | None, /) -> None: ...
    def _user_data(self) -> bytes: ...
    def _rollback(self) -> None: ...
    def _refresh(self) -> bool: ...
    def _save(self, path: bytes, report: Report | None, /) -> None: ...
    def _compact(self, report: Report | None, /) -> None: ...
    def _check(
        self, report: Report | None, damage: Callable[[int | None, bytes], object], /
    ) -> None: ...
    def _warm(self, report: Report | None, /) -> None: ...
    def _resize_cache(self, cache_bytes: int, /) -> None: ...
    def _stats(self) -> dict[str, Any]: ...
