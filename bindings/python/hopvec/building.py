"""Building an index from a whole data set."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from numpy.typing import ArrayLike

from ._convert import (
    MAX_UINT32,
    Floats,
    Ids,
    IdsLike,
    Metric,
    Pages,
    VectorType,
    option,
    to_ids,
    to_numbers,
    to_rows,
)
from ._progress import Progress, reporting
from .cache import Cache
from .errors import InvalidError
from .index import Index, PathLike, creation_arguments

Batch: TypeAlias = tuple[IdsLike, ArrayLike]


class _Batches:
    """The user's batches as the arrays that _core trusts. It keeps none that it has given out."""

    def __init__(self, batches: Iterable[Batch], dim: int) -> None:
        """A `dim` of 0 is taken from the first batch that has one."""
        self.dim = dim
        self.rows = 0
        self._batches = iter(batches)
        self._numbers = itertools.count()  # enumerate() would keep the last batch alive.
        self._first: tuple[Ids, Floats] | None = None
        while not self.dim:
            self._first = self._fetch()
            if self._first is None:
                raise InvalidError("there are no vectors to take dim from, so give dim")

    def __iter__(self) -> _Batches:
        return self

    def __next__(self) -> tuple[Ids, Floats]:
        batch, self._first = self._first or self._fetch(), None
        if batch is None:
            raise StopIteration
        return batch

    def _fetch(self) -> tuple[Ids, Floats] | None:
        for batch in self._batches:
            number = next(self._numbers)
            try:
                return self._convert(batch)
            except InvalidError as error:
                raise InvalidError(f"batch {number}: {error}") from None
            except TypeError as error:
                raise TypeError(f"batch {number}: {error}") from error
        return None

    def _convert(self, batch: Batch) -> tuple[Ids, Floats]:
        if not isinstance(batch, tuple | list) or len(batch) != 2:
            raise TypeError(
                "it must be a pair (ids, vectors); for one batch, give [(ids, vectors)]"
            )
        ids, numbers = to_ids(batch[0]), to_numbers("vectors", batch[1])
        if not self.dim and numbers.ndim > 0:
            self.dim = numbers.shape[-1]
        rows = to_rows("vectors", numbers, self.dim)
        if len(ids) != len(rows):
            raise InvalidError(f"there are {len(ids)} ids, but {len(rows)} vectors")
        if len(rows) and not rows.shape[1]:
            raise InvalidError("the vectors have no components")
        if rows.shape[1] != self.dim:
            raise InvalidError(f"the vectors have {rows.shape[1]} dimensions, not {self.dim}")
        self.rows += len(ids)
        return ids, rows


def build(
    path: PathLike | None,
    batches: Iterable[Batch],
    *,
    dim: int | None = None,
    metric: Metric = "l2",
    cache_bytes: int | None = None,
    vector_type: VectorType = "f32",
    sketches: bool = True,
    sketch_bits: int | None = None,
    ef_construction: int | None = None,
    seed: int = 0,
    cache: Cache | None = None,
    pages: Pages = "auto",
    kernel: str | None = None,
    threads: int = 1,
    progress: Progress = False,
) -> Index:
    """Builds an index of all `batches` of (ids, vectors), and returns it open and committed.

    It is in a new file at `path`, which may be far larger than the cache, or for None in memory.
    Of rows with one id, the last counts. After any exception, nothing is left behind.
    """
    file = None if path is None else os.fsencode(path)
    options = creation_arguments(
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
    )
    threads = option("threads", threads)
    source = _Batches(batches, option("dim", dim, MAX_UINT32))
    # Later batches may change the working directory.
    made = None if file is None else Path(os.fsdecode(file)).absolute()
    index = Index.__new__(Index)
    try:
        with reporting(progress, "build", None) as report:
            index._build((True, file, source.dim, *options), source, threads, report)
            if report:
                report(source.rows, source.rows)
        index.path = None if path is None else os.fsdecode(path)
        index._can_lose_changes = path is not None
    except BaseException:
        if not index.closed:  # It came when the library had finished.
            index._close()
            if made:
                with suppress(OSError):
                    made.unlink()
        raise
    return index
