"""The client that both servers are timed with: prepared statements through Connector/C."""

from __future__ import annotations

import multiprocessing
import time
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import mariadb  # type: ignore[import-untyped, import-not-found, unused-ignore]

DATABASE = "bench"


class Statement:
    """A statement that the server prepares once, at its first run."""

    def __init__(self, connection: Any, sql: str) -> None:
        self.cursor = connection.cursor(prepared=True)
        self.sql = sql

    def run(self, *values: object) -> None:
        self.cursor.execute(self.sql, values)
        # Connector/Python 1.1 would close the statement and prepare it again at every run.
        self.cursor._reprepare = False


@dataclass(frozen=True)
class Job:
    """All that a client needs in order to search, in a form that another process can take."""

    socket: Path
    sql: str
    queries: Sequence[bytes]
    ef: int


class Client:
    def __init__(self, job: Job, position: int = 0) -> None:
        self.queries = job.queries
        self.position = position
        self.connection = mariadb.connect(
            unix_socket=str(job.socket), user="root", database=DATABASE, autocommit=True
        )
        self.connection.cursor().execute(f"SET mhnsw_ef_search = {job.ef}")
        self.select = Statement(self.connection, job.sql)

    def search(self, n: int) -> list[int]:
        self.select.run(self.queries[n])
        return [row[0] for row in self.select.cursor.fetchall()]

    def search_next(self) -> None:
        """Cycles through the queries, so that short runs do not all meet the same few."""
        self.select.run(self.queries[self.position % len(self.queries)])
        self.select.cursor.fetchall()
        self.position += 1

    def close(self) -> None:
        self.connection.close()


def search_on_request(job: Job, position: int, pipe: Connection) -> None:
    """Searches until each deadline that it is sent. Answers with the count and its CPU time."""
    client = Client(job, position)
    try:
        while True:
            deadline = pipe.recv()
            first, cpu = client.position, time.process_time()
            client.search_next()
            while time.monotonic() < deadline:
                client.search_next()
            pipe.send((client.position - first, time.process_time() - cpu))
    except (EOFError, KeyboardInterrupt):
        client.close()


class Crowd:
    """Clients in a process each, which start from different places in the queries."""

    def __init__(self, job: Job, count: int) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipes = []
        self.processes = []
        for n in range(count):
            ours, theirs = context.Pipe()
            arguments = (job, n * len(job.queries) // count, theirs)
            process = context.Process(target=search_on_request, args=arguments, daemon=True)
            process.start()
            theirs.close()
            self.pipes.append(ours)
            self.processes.append(process)
        self.search_for(0)  # Returns once all have connected.

    def search_for(self, seconds: float) -> tuple[int, float]:
        """Returns, when the last answer is in, the count of queries and the clients' CPU time."""
        deadline = time.monotonic() + seconds
        try:
            for pipe in self.pipes:
                pipe.send(deadline)
            counts, cpu = zip(*(pipe.recv() for pipe in self.pipes), strict=True)
        except (EOFError, ConnectionError):
            raise RuntimeError("a client failed") from None
        return sum(counts), sum(cpu)

    def close(self) -> None:
        for pipe in self.pipes:
            pipe.close()
        for process in self.processes:
            process.join()
