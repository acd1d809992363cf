"""The Collection class."""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from numpy.typing import ArrayLike

from .._convert import Floats, Ids, Metric, VectorType, integer, option, to_query, to_rows
from .._progress import Progress
from ..cache import Cache
from ..errors import ClosedError, InvalidError, MissingIdError, ReadOnlyError
from . import _arguments, _fields, _filters, _keywords
from ._arguments import Id
from ._ranking import MAX_EF, Search
from ._reader import Reader
from ._settings import Settings
from ._store import Result, Snapshot, Store
from ._tables import Row
from ._writer import Writer, open_writer
from .results import Document, Hit

Where: TypeAlias = Mapping[str, Any]
Metadatas: TypeAlias = Iterable[Mapping[str, Any] | None]

MAX_THREADS = 1024
MOST_DEFAULT_THREADS = 16


class Collection:
    """Documents with string ids, vectors, texts and metadata, in a folder or in memory.

    Each write is atomic, and durable when it returns. Threads may share a collection. A folder has
    one writing process, beside any number of read-only ones, which see each write at once.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        metric: Metric | None = None,
        dim: int | None = None,
        read_only: bool = False,
        timeout: float = 0,
        threads: int | None = None,
        vector_type: VectorType | None = None,
        sketches: bool | None = None,
        sketch_bits: int | None = None,
        ef_construction: int | None = None,
        cache_bytes: int | None = None,
        cache: Cache | None = None,
    ) -> None:
        """Opens or creates it. Options that are stored must, if given, be those that it has.

        `timeout` is the seconds to wait for another process to stop writing.
        """
        stored = {
            "metric": metric,
            "dim": dim,
            "vector_type": vector_type,
            "sketches": None if sketches is None else bool(sketches),
            "sketch_bits": sketch_bits or None,
            "ef_construction": ef_construction,
        }
        given = {name: _fields.as_stored(it) for name, it in stored.items() if it is not None}
        settings = Settings(given, cache_bytes, cache)
        settings.validate()
        if not timeout >= 0:
            raise InvalidError(f"timeout must be at least 0, but is {timeout}")
        if path == "":
            raise InvalidError("the path is empty; for a collection in memory, give None")
        self.path = None if path is None else os.fspath(path)
        self._threads = option("threads", threads, MAX_THREADS) or _default_threads()
        self._read_only = read_only
        self._closed = False
        self._store: Store
        if path is None or not read_only:
            folder = None if path is None else Path(path).resolve()
            self._store = open_writer(folder, settings, timeout, self)
        else:
            self._store = Reader(Path(path).absolute(), settings)
            self._read(lambda _: None)

    def _open_store(self) -> Store:
        if self._closed:
            raise ClosedError("the collection is closed")
        return self._store

    def _read(self, action: Callable[[Snapshot], Result]) -> Result:
        return self._open_store().read(action)

    def _writer(self) -> Writer:
        store = self._open_store()
        if self._read_only or not isinstance(store, Writer):
            raise ReadOnlyError("the collection is read-only")
        return store

    # ---- Writing ----

    def add(
        self,
        ids: Iterable[Id],
        vectors: ArrayLike,
        texts: Iterable[str] | None = None,
        metadatas: Metadatas | None = None,
        *,
        progress: Progress = False,
    ) -> None:
        """Adds documents, all or none, replacing any with the same id. Of repeats, the last counts.

        The first vectors set the dimension.
        """
        writer, names = self._writer(), _arguments.to_paired_ids(ids)
        matrix = _to_matrix(vectors, len(names))
        jsons = _to_jsons(_arguments.to_metadatas(metadatas, len(names)))
        rows = list(map(Row, names, jsons, _arguments.to_texts(texts, len(names))))
        with writer.writing() as tables:
            if rows:
                replaced = sorted(self._read(lambda now: now.tables.numbers_by_id(names)).values())
                writer.change(tables, replaced, rows, matrix, self._threads, progress)

    def delete(self, ids: Iterable[Id] | None = None, where: Where | None = None) -> int:
        """Deletes the documents that have one of `ids` and pass `where`, and returns their number.

        Give either or both. `where={}` deletes everything.
        """
        if ids is None and where is None:
            raise InvalidError("delete needs ids or where; to delete everything, give where={}")
        parts = [] if where is None else [_filters.parse(where)]
        if ids is not None:
            parts.append(_filters.HasId(_arguments.to_ids(ids)))
        writer = self._writer()
        with writer.writing() as tables:
            numbers = self._read(lambda now: now.planner.numbers(_filters.All(parts))).tolist()
            if numbers:
                writer.change(tables, numbers)
        return len(numbers)

    def set_metadata(self, ids: Iterable[Id], metadatas: Metadatas, *, merge: bool = False) -> None:
        """Replaces documents' metadata, or with `merge` only the keys given. The rest stays.

        If an id is absent it raises MissingIdError, and changes none.
        """
        writer, names = self._writer(), _arguments.to_paired_ids(ids)
        given = _arguments.to_metadatas(_arguments.to_list("metadatas", metadatas), len(names))

        def changes(now: Snapshot) -> dict[int, str]:
            numbers = now.tables.numbers_by_id(names)
            for name in names:
                if name not in numbers:
                    raise MissingIdError(f"no document has the id {name!r}")
            stored = now.tables.read([*numbers.values()]) if merge else []
            merged = {id: data for id, _, data in stored}
            for name, metadata in zip(names, given, strict=True):
                merged[name] = {**merged[name], **metadata} if merge else dict(metadata)
            return {numbers[name]: _fields.to_json(data) for name, data in merged.items()}

        with writer.writing() as tables:
            if names:
                writer.set_metadata(tables, self._read(changes))

    # ---- Reading ----

    def search(
        self,
        vector: ArrayLike,
        k: int = 10,
        *,
        where: Where | None = None,
        text: str | None = None,
        group_by: str | None = None,
        offset: int = 0,
        filter: Callable[[Document], object] | None = None,
        ef: int | None = None,
        exact: bool = False,
        vectors: bool = False,
    ) -> builtins.list[Hit]:
        """The k nearest documents that pass `where` and `filter`, after the first `offset`.

        With `text`, their order also counts its words. With `group_by`, they are the best of each
        value of that metadata key.
        """
        if group_by is not None and not isinstance(group_by, str):
            raise TypeError(f"group_by must be a metadata key, not {group_by!r}")
        if filter is not None and not callable(filter):
            raise TypeError("filter must be a function of a document; for a dict, use where")
        query, effort = to_query(vector), option("ef", ef, MAX_EF)
        start = integer("offset", offset, 0, sys.maxsize)
        end = start + integer("k", k, 0, 2**64)
        tree = None if where is None else _filters.parse(where)
        phrases = None if text is None else _keywords.to_phrases(text)

        def search(now: Snapshot) -> builtins.list[Hit]:
            accepts = None if filter is None else partial(_accepts, now, filter)
            ranking = Search(now, query, tree, accepts, phrases, group_by, effort, bool(exact))
            page = ranking.first(end)[start:end]
            if not phrases:
                page.sort()  # A later round may have found a near one that the first missed.
            rows = now.tables.read([number for _, number in page])
            return [
                Hit(id, distance, text, metadata, _vector(now, number) if vectors else None)
                for (distance, number), (id, text, metadata) in zip(page, rows, strict=True)
            ]

        return self._read(search)

    def get(self, ids: Iterable[Id], *, vectors: bool = False) -> builtins.list[Document]:
        """The documents with these ids, in that order. Absent ones are left out."""
        names = _arguments.to_ids(ids)

        def get(now: Snapshot) -> builtins.list[Document]:
            numbers = now.tables.numbers_by_id(names)
            return _documents(now, [numbers[name] for name in names if name in numbers], vectors)

        return self._read(get)

    def list(
        self,
        where: Where | None = None,
        *,
        limit: int | None = None,
        offset: int = 0,
        vectors: bool = False,
    ) -> builtins.list[Document]:
        """The documents that pass `where`, in the order in which they were last added."""
        most = sys.maxsize if limit is None else integer("limit", limit, 0, sys.maxsize)
        start = integer("offset", offset, 0, sys.maxsize)
        return self._read(
            lambda now: _documents(now, _numbers(now, where, most, start).tolist(), vectors)
        )

    def ids(self, where: Where | None = None) -> builtins.list[str]:
        """Of the documents that list() gives."""

        def ids(now: Snapshot) -> builtins.list[str]:
            found = now.tables.ids_by_number(_numbers(now, where).tolist())
            return [found[number] for number in sorted(found)]

        return self._read(ids)

    def count(self, where: Where | None = None) -> int:
        return self._read(
            lambda now: now.state.count if where is None else len(_numbers(now, where))
        )

    def __len__(self) -> int:
        return self.count()

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids())

    def __contains__(self, id: Id) -> bool:
        names = [_arguments.to_id(id)]
        return bool(self._read(lambda now: now.tables.numbers_by_id(names)))

    @property
    def metric(self) -> Metric:
        metric: Metric = self._read(Snapshot.settings)["metric"]
        return metric

    @property
    def dim(self) -> int | None:
        """None until it is given, or the first vectors set it."""
        return self._read(Snapshot.settings).get("dim")

    # ---- Upkeep ----

    def warm(self, keys: Iterable[str] = (), progress: Progress = False) -> None:
        """Loads the index ahead of traffic, and what filters on these metadata keys will need."""
        paths = _arguments.to_list("keys", keys)

        def warm(now: Snapshot) -> None:
            for path in paths:
                now.planner.load(str(path))
            if now.index is not None:
                now.index.warm(progress)

        self._read(warm)

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copies one state to a new folder, which appears whole or not at all."""
        self._open_store().backup(Path(path).absolute())

    def compact(self, progress: Progress = False) -> None:
        """Gives back the space of deleted documents. It needs room for a copy of each file."""
        self._writer().compact(progress)

    def close(self) -> None:
        """Frees the folder for another writer. Nothing is lost without it."""
        self._closed = True
        if isinstance(self._store, Writer):
            self._store.leave(self)
        else:
            self._store.close()

    def __enter__(self) -> Collection:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Collection cannot be pickled or copied; open its folder again")

    def __repr__(self) -> str:
        place = "in memory" if self.path is None else repr(self.path)
        return f"<hopvec.Collection {place}{', closed' * self._closed}>"


def _default_threads() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MOST_DEFAULT_THREADS)


def _to_matrix(vectors: ArrayLike, count: int) -> Floats:
    matrix = to_rows("vectors", vectors, 0)
    if len(matrix) != count:
        raise InvalidError(f"there are {count} ids, but {len(matrix)} vectors")
    return matrix


def _to_jsons(metadatas: Sequence[Mapping[str, Any]]) -> list[str]:
    jsons: list[str] = []
    try:
        for metadata in metadatas:
            jsons.append(_fields.to_json(metadata))
    except TypeError as error:
        raise TypeError(f"row {len(jsons)}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"row {len(jsons)}: {error}") from None
    return jsons


def _numbers(now: Snapshot, where: Where | None, limit: int = sys.maxsize, offset: int = 0) -> Ids:
    if where is None:
        return now.tables.all_numbers(limit, offset)
    return now.planner.numbers(_filters.parse(where))[offset:][:limit]


def _accepts(now: Snapshot, filter: Callable[[Document], object], number: int) -> object:
    return filter(Document(*now.tables.read([number])[0]))


def _vector(now: Snapshot, number: int) -> Floats | None:
    return None if now.index is None else now.index.get(number)


def _documents(now: Snapshot, numbers: Sequence[int], vectors: bool) -> list[Document]:
    return [
        Document(*row, _vector(now, number) if vectors else None)
        for number, row in zip(numbers, now.tables.read(numbers), strict=True)
    ]
