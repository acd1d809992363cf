"""Runs a system in a process of its own, on the same cores as every other, and holds the clock."""

from __future__ import annotations

import functools
import gc
import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from .documents import Documents
from .judge import Hit
from .queries import Query
from .systems.base import Setting, System

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Loading:
    seconds: float
    cpu_seconds: float
    disk_bytes: int


def sync_all(folder: Path) -> None:
    for path in (folder, *folder.rglob("*")):
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


@dataclass
class Session:
    """What the other process holds."""

    system: System
    folder: Path
    threads: int
    store: Any = None

    def start(self) -> None:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: self.threads])
        self.system.start(self.threads)

    def load(self, documents: Documents) -> Loading:
        gc.freeze()  # Or each full collection would walk the documents.
        started, cpu_started = time.perf_counter(), time.process_time()
        self.system.load(self.folder, documents, self.threads)
        sync_all(self.folder)  # Not every system does so itself.
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        files = [path.stat() for path in self.folder.rglob("*") if path.is_file()]
        size = sum(min(file.st_size, 512 * file.st_blocks) for file in files)
        return Loading(seconds, cpu_seconds, size)

    def open(self) -> float:
        started = time.perf_counter()
        self.store = self.system.open(self.folder, self.threads)
        return time.perf_counter() - started

    def warm(self) -> None:
        self.system.warm(self.store)
        gc.freeze()

    def search(self, setting: Setting, queries: Sequence[Query]) -> list[tuple[float, list[Hit]]]:
        """Returns each query's seconds and hits."""
        search = self.system.searcher(self.store, setting)
        results = []
        for query in queries:
            started = time.perf_counter()
            hits = search(query)
            results.append((time.perf_counter() - started, hits))
        return results


sessions: list[Session] = []  # In a worker's process, its one session.


def call_here(method: Callable[..., Result], *arguments: Any, **keywords: Any) -> Result:
    return method(sessions[0], *arguments, **keywords)


def begin(session: Session) -> None:
    sessions.append(session)
    session.start()


class Worker:
    def __init__(self, system: System, folder: Path, threads: int) -> None:
        self.system = system
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.process.submit(begin, Session(system, folder, threads)).result()

    def call(
        self,
        method: Callable[Concatenate[Session, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        task = functools.partial(call_here, method, *arguments, **keywords)
        return self.process.submit(task).result()

    def close(self) -> None:
        self.process.shutdown()
