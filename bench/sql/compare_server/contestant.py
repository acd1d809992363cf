"""One of the two servers: its folder, its options, and what it costs to run something on it."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from private_server import Server

from .client import DATABASE, Client, Job
from .report import progress
from .results import Sample
from .workload import Workload

PROGRAMS = {"mariadb": "mariadbd-stock", "hopvec": "mariadbd"}
AMPLE_CACHE = "--mhnsw-max-cache-size=4G"
# The pool holds the table, the copy that it is loaded from, MariaDB's graph, and the load's undo.
POOL_OVER_VECTORS = 8
LEAST_POOL_MB = 3072

# Returns its count of queries or rows, and the clients' CPU time if it knows it.
Work = Callable[[], tuple[int, float | None]]


def server_options(workload: Workload, extra: Sequence[str]) -> list[str]:
    pool = max(LEAST_POOL_MB, POOL_OVER_VECTORS * workload.data.base.nbytes >> 20)
    return [
        f"--innodb-buffer-pool-size={pool}M",
        "--innodb-log-file-size=1G",
        "--innodb-flush-log-at-trx-commit=1",
        # It would go on in the background, during the other server's turns.
        "--innodb-buffer-pool-load-at-startup=0",
        *extra,
    ]


class Contestant:
    def __init__(
        self, name: str, folder: Path, base: Path, workload: Workload, options: Sequence[str]
    ) -> None:
        self.name = name
        self.base = base
        self.workload = workload
        self.options = options
        self.server = Server(folder, base=base, program=PROGRAMS[name])

    def erase(self) -> None:
        self.server.destroy()
        self.server.plugins.mkdir(parents=True)

    @contextmanager
    def copy(self) -> Iterator[Contestant]:
        """The same server on a copy of its data directory, which is removed afterwards."""
        folder = self.server.folder.with_name(f"{self.name}-copy")
        twin = Contestant(self.name, folder, self.base, self.workload, self.options)
        try:
            twin.erase()
            shutil.copytree(self.server.data, twin.server.data)
            yield twin
        finally:
            twin.server.destroy()

    @contextmanager
    def running(self, *options: str) -> Iterator[None]:
        try:
            self.server.start([*self.options, *options])
            assert self.server.process
            progress(f"{self.name}: process {self.server.process.pid}, {self.server.socket}")
            yield
            self.server.stop()
        finally:
            if self.server.process and self.server.process.poll() is not None:
                # The log may be in a folder that is about to be removed.
                progress(f"{self.name} ended by itself:\n{self.server.log.read_text()}")
            self.server.kill()  # After a failure, stopping might wait for a long rollback.

    def run(self, sql: str, database: str | None = DATABASE) -> Any:
        """Runs a statement on a connection of its own, and returns its rows."""
        with self.server.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall()

    def default_ef(self) -> int:
        return int(self.run("SELECT @@mhnsw_ef_search")[0][0])

    def job(self, ef: int) -> Job:
        return Job(self.server.socket, self.workload.select, self.workload.queries, ef)

    def recall(self, ef: int) -> float:
        with closing(Client(self.job(ef))) as client:
            return self.workload.data.recall(client.search, len(self.workload.queries))

    def warm(self) -> None:
        """Reads the table and runs every query, having checked that they use the index."""
        select = self.workload.select.replace("?", f"x'{self.workload.queries[0].hex()}'")
        [plan] = self.run(f"EXPLAIN {select}")
        if "v" not in plan:
            raise RuntimeError(f"{self.name} does not use its vector index: {plan}")
        self.run("SELECT SUM(LENGTH(v)) FROM t")
        self.recall(self.default_ef())

    def time(self, work: Work) -> Sample:
        cpu, start = self.server.cpu_seconds(), time.perf_counter()
        count, client_cpu = work()
        seconds = time.perf_counter() - start
        return Sample(count, seconds, self.server.cpu_seconds() - cpu, client_cpu)
