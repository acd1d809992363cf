"""The Index class. search(), dim, closed and len() come from its base class, in C."""

from __future__ import annotations

import itertools
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import NoReturn, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._convert import (
    MAX_UINT32,
    MAX_UINT64,
    Allow,
    Filter,
    Floats,
    Ids,
    IdsLike,
    Metric,
    Pages,
    Request,
    VectorType,
    integer,
    option,
    to_id,
    to_ids,
    to_query,
    to_request,
    to_rows,
    to_sketch_bits,
)
from ._progress import Progress, Report, reporting
from .cache import Cache, cache_arguments
from .cursor import Cursor
from .errors import (
    ClosedError,
    CorruptError,
    DamageList,
    Error,
    InvalidError,
    MissingIdError,
    NotFoundError,
    UncommittedWarning,
)
from .stats import Stats

PathLike: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

IDS_A_CALL = 1 << 16


def kernels() -> list[str]:
    """The distance kernels that this CPU can run, best first."""
    names = map(_core.kernel_name, itertools.count())
    return [str(name) for name in itertools.takewhile(bool, names)]


def _same_width(ids: Ids, distances: Floats, found: list[int]) -> tuple[Ids, Floats]:
    """Cuts rows to the shortest. They differ only if matches came or went during the call.

    The shortest then has every match that was there throughout, so longer rows lose only others.
    """
    width = min(found, default=ids.shape[1])
    if width == ids.shape[1]:
        return ids, distances
    shortest = ids[found.index(width), :width].copy()
    for row, count in enumerate(found):
        if count > width:
            passing = np.flatnonzero(~np.isin(ids[row, :count], shortest))[width - count :]
            ids[row, :width] = np.delete(ids[row, :count], passing)
            distances[row, :width] = np.delete(distances[row, :count], passing)
    return ids[:, :width].copy(), distances[:, :width].copy()


def creation_arguments(
    metric: Metric,
    vector_type: VectorType,
    sketches: bool,
    sketch_bits: int | None,
    ef_construction: int | None,
    seed: int,
    cache: Cache | None,
    cache_bytes: int | None,
    pages: Pages,
    kernel: str | None,
) -> tuple[Metric, VectorType, bool, int, int, int, object, int, Pages, bool, str | None]:
    """The arguments of _open() after `dim`, for a new index."""
    return (
        metric,
        vector_type,
        sketches,
        to_sketch_bits(sketch_bits),
        option("ef_construction", ef_construction),
        integer("seed", seed, 0, MAX_UINT64),
        *cache_arguments(cache, cache_bytes),
        pages,
        False,
        kernel,
    )


class Index(_core.Handle):
    """Vectors by 64-bit id, in a file or in memory. Any number of threads may share one.

    `with` commits on success and discards the changes on an exception; either way it closes.
    """

    path: str | None = None
    _can_lose_changes = False

    def __init__(
        self,
        dim: int,
        metric: Metric = "l2",
        path: PathLike | None = None,
        cache_bytes: int | None = None,
        *,
        vector_type: VectorType = "f32",
        sketches: bool = True,
        sketch_bits: int | None = None,
        ef_construction: int | None = None,
        seed: int = 0,
        cache: Cache | None = None,
        pages: Pages = "auto",
        kernel: str | None = None,
    ) -> None:
        """Creates an empty index, in a new file at `path` or else in memory."""
        self._open(
            True,
            None if path is None else os.fsencode(path),
            integer("dim", dim, 1, MAX_UINT32),
            *creation_arguments(
                metric,
                vector_type,
                sketches,
                sketch_bits,
                ef_construction,
                seed,
                cache,
                cache_bytes,
                pages,
                kernel,
            ),
        )
        self.path = None if path is None else os.fsdecode(path)
        self._can_lose_changes = path is not None

    @classmethod
    def open(
        cls,
        path: PathLike,
        cache_bytes: int | None = None,
        read_only: bool = False,
        *,
        dim: int | None = None,
        metric: Metric | None = None,
        sketch_bits: int | None = None,
        cache: Cache | None = None,
        pages: Pages = "auto",
        kernel: str | None = None,
    ) -> Index:
        """Opens a file's last commit. It must have any `dim`, `metric` or `sketch_bits` given."""
        index = cls.__new__(cls)
        index._open(
            False,
            os.fsencode(path),
            option("dim", dim),
            metric,
            None,
            True,
            to_sketch_bits(sketch_bits),
            0,
            0,
            *cache_arguments(cache, cache_bytes),
            pages,
            read_only,
            kernel,
        )
        index.path = os.fsdecode(path)
        index._can_lose_changes = not read_only
        return index

    def add(
        self, ids: IdsLike, vectors: ArrayLike, threads: int = 1, progress: Progress = False
    ) -> None:
        """Adds or replaces one vector, or a row for each id. One invalid row refuses them all.

        If the work stops part way, exactly the first `exception.added` rows are in.
        """
        added = np.zeros(1, dtype=np.uintp)
        try:
            ids, rows = to_ids(ids), to_rows("vectors", vectors, self.dim)
            if len(ids) != len(rows):
                raise InvalidError(f"there are {len(ids)} ids, but {len(rows)} vectors")
            with reporting(progress, "add", len(ids)) as report:
                self._add(ids, rows, rows.shape[1], option("threads", threads), report, added)
        except BaseException as error:
            vars(error)["added"] = int(added[0])
            raise

    def remove(self, ids: IdsLike) -> int:
        """Removes one id or many, and returns how many of them were there."""
        return self._remove(to_ids(ids))

    def _nearest(
        self,
        request: Request,
        queries: Floats,
        k: int,
        threads: int = 1,
        report: Report | None = None,
    ) -> tuple[Ids, Floats]:
        k = integer("k", k, 0, MAX_UINT64)
        # k may be far too large to allocate. One spare place shows if the index has grown.
        room = min(k, len(self) + (len(queries) > 0))
        while True:
            shape = len(queries), room
            ids, distances = np.empty(shape, np.uint64), np.empty(shape, np.float32)
            found = np.zeros(len(queries), np.uintp)
            self._search_into(request, queries, ids, distances, found, threads, report)
            counts = found.tolist()
            if room == k or room not in counts:
                return _same_width(ids, distances, counts)
            room = min(k, 2 * max(room, len(self)))  # A writer has filled it.

    def _search_general(
        self,
        query: ArrayLike,
        k: int = 10,
        ef: int | None = None,
        allow: Allow | None = None,
        *,
        filter: Filter | None = None,
        exact: bool = False,
    ) -> tuple[Ids, Floats]:
        ids, distances = self._nearest(to_request(ef, exact, allow, filter), to_query(query), k)
        return ids[0], distances[0]

    _search_general.__qualname__ = "Index.search"  # As named by a TypeError for bad arguments.

    def search_batch(
        self,
        queries: ArrayLike,
        k: int = 10,
        ef: int | None = None,
        allow: Allow | None = None,
        *,
        filter: Filter | None = None,
        exact: bool = False,
        threads: int = 1,
        progress: Progress = False,
    ) -> tuple[Ids, Floats]:
        """Like search(), with a row of results for each query. A filter uses only one thread."""
        request, rows = to_request(ef, exact, allow, filter), to_rows("queries", queries, self.dim)
        with reporting(progress, "search", len(rows)) as report:
            return self._nearest(request, rows, k, option("threads", threads), report)

    def search_radius(
        self,
        query: ArrayLike,
        radius: float,
        k: int | None = None,
        ef: int | None = None,
        allow: Allow | None = None,
        *,
        filter: Filter | None = None,
        exact: bool = False,
    ) -> tuple[Ids, Floats]:
        """Like search(), for the vectors at most `radius` away: all of them, or the nearest k."""
        # Through a cursor, which unlike hopvec_search_radius() can stop for Ctrl-C.
        limit = sys.maxsize if k is None else min(integer("k", k, 0, MAX_UINT64), sys.maxsize)
        with self.scan(
            query, ef, allow, filter=filter, exact=exact, complete=True, radius=float(radius)
        ) as cursor:
            ids, distances = cursor.take(limit)
        order = np.argsort(distances, kind="stable")
        return ids[order], distances[order]

    def scan(
        self,
        query: ArrayLike,
        ef: int | None = None,
        allow: Allow | None = None,
        *,
        filter: Filter | None = None,
        exact: bool = False,
        complete: bool = False,
        radius: float | None = None,
    ) -> Cursor:
        """Yields (id, distance), nearest first, for as long as it is asked or up to `radius`.

        Distances never decrease, so a near vector that is found late is dropped. With `complete`
        it yields every id, a few out of order.
        """
        request = to_request(ef, exact, allow, filter, radius)
        return Cursor(self._open_cursor(request, complete, to_query(query)), filter)

    def _measure(
        self,
        recall: float | None,
        ef: int,
        k: int,
        queries: ArrayLike | None,
        samples: int | None,
        seed: int,
        threads: int,
        progress: Progress,
    ) -> tuple[int, float]:
        rows = None if queries is None else to_rows("queries", queries, self.dim)
        if rows is not None and samples is not None:
            raise InvalidError("give queries or samples, not both")
        if rows is not None and len(rows) == 0:
            raise InvalidError("there are no queries; for stored vectors, pass None")
        count, dim = (option("samples", samples), 0) if rows is None else rows.shape
        k, seed = integer("k", k, 1, sys.maxsize), integer("seed", seed, 0, MAX_UINT64)
        with reporting(progress, "recall" if recall is None else "tune") as report:
            return self._recall(
                recall, ef, k, rows, count, dim, seed, option("threads", threads), report
            )

    def recall(
        self,
        ef: int | None = None,
        k: int = 10,
        queries: ArrayLike | None = None,
        *,
        samples: int | None = None,
        seed: int = 0,
        threads: int = 1,
        progress: Progress = False,
    ) -> float:
        """The share of the k nearest that searches with `ef` find. Writes wait meanwhile.

        Without `queries` it uses `samples` stored vectors (1,000), each hidden from its own search.
        They say nothing about queries of another kind.
        """
        effort = option("ef", ef)
        return self._measure(None, effort, k, queries, samples, seed, threads, progress)[1]

    def tune(
        self,
        recall: float = 0.95,
        k: int = 10,
        queries: ArrayLike | None = None,
        *,
        max_ef: int | None = None,
        samples: int | None = None,
        seed: int = 0,
        threads: int = 1,
        progress: Progress = False,
    ) -> int:
        """The least ef that gives `recall`, as recall() measures it. Pass that to your searches.

        Raises UnsupportedError if none up to `max_ef`, or up to len(self), does.
        """
        target, most = float(recall), option("max_ef", max_ef)
        return self._measure(target, most, k, queries, samples, seed, threads, progress)[0]

    def get(self, id: SupportsIndex) -> Floats:
        """Returns the vector stored under `id`, or raises MissingIdError, a KeyError."""
        vector = np.empty(self.dim, np.float32)
        try:
            self._get_into(to_id(id), vector)
        except NotFoundError as error:
            raise MissingIdError(*error.args) from None
        return vector

    def distance(self, id: SupportsIndex, query: ArrayLike) -> float:
        """The distance that a search would report from `query` to the vector under `id`."""
        try:
            return self._distance(to_id(id), to_query(query))
        except NotFoundError as error:
            raise MissingIdError(*error.args) from None

    def ids(self) -> Ids:
        """Every id, in no particular order. Writes meanwhile can make it miss or repeat some."""
        position, parts = 0, []
        while True:
            part = np.empty(IDS_A_CALL, np.uint64)
            position, found = self._list_ids_into(position, part)
            parts.append(part[:found])
            if found < IDS_A_CALL:
                return np.concatenate(parts)

    def __iter__(self) -> Iterator[int]:
        return map(int, self.ids())

    def __contains__(self, id: object) -> bool:
        try:
            number = to_id(id)
        except (TypeError, InvalidError):
            return False
        return self._contains(number)

    def commit(self, user_data: bytes | None = None) -> None:
        """Makes every finished change durable, atomically, with up to 2,048 bytes of yours."""
        self._commit(user_data)

    def user_data(self) -> bytes:
        """What was last passed to commit()."""
        return self._user_data()

    def rollback(self) -> None:
        """Discards every thread's changes since the last commit. Needs a file."""
        self._rollback()

    def refresh(self) -> bool:
        """Moves a read-only index to the file's newest commit, and says if that is a new one."""
        return self._refresh()

    def save(self, path: PathLike, progress: Progress = False) -> None:
        """Writes a copy, uncommitted changes included, to a new file."""
        with reporting(progress, "save") as report:
            self._save(os.fsencode(path), report)

    def compact(self, progress: Progress = False) -> None:
        """Drops all that removed vectors left behind. For a file, this commits."""
        with reporting(progress, "compact") as report:
            self._compact(report)

    def check(self, progress: Progress = False) -> None:
        """Reads every record and validates the graph. A CorruptError lists all `damage`."""
        damage = DamageList()
        try:
            with reporting(progress, "check") as report:
                self._check(report, damage.note)
        except CorruptError as error:
            error.damage = list(damage)
            raise

    def warm(self, progress: Progress = False) -> None:
        """Loads records ahead of traffic, until all are in or the cache is full."""
        with reporting(progress, "warm") as report:
            self._warm(report)

    def resize_cache(self, cache_bytes: int) -> None:
        """Changes the budget of this index's cache, for every index that shares it."""
        self._resize_cache(integer("cache_bytes", cache_bytes, 1, sys.maxsize))

    def stats(self) -> Stats:
        """Settings, sizes and counters. It can take milliseconds."""
        return Stats(**self._stats())

    def _warn_of_loss(self) -> None:
        with suppress(Error):  # An index that refuses all work must still close.
            if self._can_lose_changes and self._stats()["uncommitted"]:
                message = f"{self.path}: closing discards changes; commit() or rollback() first"
                warnings.warn(message, UncommittedWarning, stacklevel=3)

    def close(self) -> None:
        """Frees the index, with a warning if that discards changes. Closing twice is harmless.

        Other threads' calls finish first, or end with ClosedError if they are long.
        """
        self._warn_of_loss()
        self._close()

    def __del__(self) -> None:
        if self._can_lose_changes and not self.closed:
            self._warn_of_loss()

    def __enter__(self) -> Index:
        if self.closed:
            raise ClosedError("the index is closed")
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            if kind is None and self._can_lose_changes and not self.closed:
                self.commit()
        finally:
            self._close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Index cannot be pickled or copied; use save() and Index.open()")

    def __repr__(self) -> str:
        state = "closed" if self.closed else f"{self.dim} dimensions"
        return f"<hopvec.Index {'in memory' if self.path is None else repr(self.path)}, {state}>"
