"""Compares an attached table with MariaDB's own vector index (11.7 or later) in one private server.

The folder keeps the tables, the tuned efforts and the load times, so steps can run separately. The
last step inserts the queries, which leaves both graphs better at them: load again before a race.
"""

from __future__ import annotations

import argparse
import itertools
import json
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pymysql

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bindings" / "mariadb"))

from private_server import Server
from sql_benchmark import EFFORTS, TARGET_RECALL, Data, K, Search, describe, race

CACHES = {"ample": 4 << 30, "16M": 16 << 20}
STEPS = ("load-native", "attach", "tune", "race", "insert")
SERVER_OPTIONS = (
    "--innodb-buffer-pool-size=3G",
    "--innodb-log-file-size=1G",
    "--innodb-buffer-pool-load-at-startup=0",
    "--event-scheduler=ON",
)
TABLES = {"native": "native", "hopvec": "items"}
INSERTS_PER_ROUND = 200
# A name begins with the index that it uses. All but "native ids" return the key and the distance.
QUERIES = {
    "native": "SELECT id, VEC_DISTANCE_EUCLIDEAN(embedding, x'{query}') AS distance FROM native "
    "ORDER BY distance LIMIT {k}",
    "native ids": "SELECT id FROM native ORDER BY VEC_DISTANCE_EUCLIDEAN(embedding, x'{query}') "
    "LIMIT {k}",
    "hopvec": "CALL items_nearest(x'{query}', {k})",
}


class Benchmark:
    def __init__(self, server: Server, data: Data) -> None:
        self.server = server
        self.data = data
        self.cursor = server.connect().cursor()
        self.hex_queries = [query.tobytes().hex() for query in data.queries]
        self.notes_path = server.folder / "notes.json"
        self.notes: dict[str, Any] = {}
        if self.notes_path.exists():
            self.notes = json.loads(self.notes_path.read_text())
        self.run("CREATE DATABASE IF NOT EXISTS bench")
        self.run("USE bench")

    def run(self, sql: str) -> Any:
        self.cursor.execute(sql)
        return self.cursor.fetchall()

    def note(self, name: str, value: object) -> None:
        self.notes[name] = value
        self.notes_path.write_text(json.dumps(self.notes))
        print(f"{name}: {value}", flush=True)

    def load_items(self) -> None:
        """Fills the table that one load copies, and the other attaches."""
        if "rows" in self.notes:
            return
        rows, dim = self.data.base.shape
        self.run(f"CREATE OR REPLACE TABLE items (id INT PRIMARY KEY, embedding VECTOR({dim}))")
        for statement in self.data.insertions("items"):
            self.run(statement)
        self.note("rows", rows)

    def time_load(self, name: str, sql: str) -> None:
        self.run("SELECT SUM(LENGTH(embedding)) FROM items")
        wall, cpu = time.perf_counter(), self.server.cpu_seconds()
        self.run(sql)
        wall, cpu = time.perf_counter() - wall, self.server.cpu_seconds() - cpu
        self.note(name, f"{wall:.1f} s elapsed, {cpu:.1f} s of server CPU")

    def load_native(self) -> None:
        self.run(f"SET GLOBAL mhnsw_max_cache_size = {CACHES['ample']}")
        self.run(
            "CREATE OR REPLACE TABLE native (id INT PRIMARY KEY, "
            f"embedding VECTOR({self.data.base.shape[1]}) NOT NULL, "
            "VECTOR INDEX (embedding) M=16 DISTANCE=euclidean)"
        )
        self.time_load("native load", "INSERT INTO native SELECT * FROM items")

    def attach(self) -> None:
        if self.run("SHOW TABLES LIKE 'items_hopvec_state'"):
            self.run("CALL hopvec.detach('bench', 'items')")
        settings = f"dim={self.data.base.shape[1]}"
        self.time_load("attach", f"CALL hopvec.attach('bench', 'items', 'embedding', '{settings}')")

    def set_caches(self, cache: str) -> None:
        self.run(f"SET GLOBAL mhnsw_max_cache_size = {CACHES[cache]}")
        self.run("FLUSH TABLES")
        self.run(f"SELECT hopvec_cache_bytes({CACHES[cache]})")

    def searcher(self, name: str, ef: int) -> Search:
        self.run(f"SET {'@hopvec_ef' if name == 'hopvec' else 'mhnsw_ef_search'} = {ef}")

        def search(n: int) -> list[int]:
            rows = self.run(QUERIES[name].format(query=self.hex_queries[n], k=K))
            return [row[0] for row in rows]

        return search

    def tune(self, cache: str, count: int, efforts: Sequence[int]) -> None:
        self.set_caches(cache)
        target = TARGET_RECALL
        for name in ("native", "hopvec"):

            def search_at(ef: int, name: str = name) -> Search:
                return self.searcher(name, ef)

            self.data.recall(search_at(efforts[0]), count)  # Warms the cache.
            ef, recall = self.data.tune(search_at, count, efforts, target)
            self.note(f"{name} ef and recall, {cache}", (ef, recall))
            target = max(target, recall)  # hopvec must match what the other reached.

    def race(self, cache: str, count: int, rounds: int) -> None:
        self.set_caches(cache)
        efforts = {
            name: self.notes[f"{name.split()[0]} ef and recall, {cache}"] for name in QUERIES
        }
        runners = {name: (self.searcher(name, efforts[name][0]), count) for name in QUERIES}
        recalls = {name: self.data.recall(*runner) for name, runner in runners.items()}
        rates = race(runners, rounds)
        for name, rate in rates.items():
            ratio = statistics.median(rate) / statistics.median(rates["native"])
            print(
                f"{cache:6}{name:11} ef {efforts[name][0]:<4} recall {recalls[name]:.4f}  "
                f"{describe(rate)}  {ratio:.2f}x"
            )

    def insertion(self, table: str, n: int) -> str:
        """Each query vector serves once as a new row."""
        return f"INSERT INTO {table} VALUES ({len(self.data.base) + n}, x'{self.hex_queries[n]}')"

    def makes_others_wait(self, table: str, n: int) -> bool:
        """Whether an uncommitted insert holds up another transaction's."""
        with self.server.connect("bench") as first, self.server.connect("bench") as second:
            second.query("SET innodb_lock_wait_timeout = 1")
            first.begin()
            first.query(self.insertion(table, n))
            second.begin()
            try:
                second.query(self.insertion(table, n + 1))
            except pymysql.OperationalError:
                return True
            return False

    def insert(self, rounds: int) -> None:
        """Times autocommit inserts of one row, and deletes them again."""
        self.set_caches("ample")
        count = min(INSERTS_PER_ROUND, len(self.hex_queries) // rounds)

        def inserter(table: str) -> Search:
            numbers = itertools.count()
            return lambda _: self.run(self.insertion(table, next(numbers)))

        for name in TABLES:  # Warms the caches.
            self.data.recall(self.searcher(name, 100), len(self.hex_queries))
        rates = race({name: (inserter(table), count) for name, table in TABLES.items()}, rounds)
        for name, table in TABLES.items():
            self.run(f"DELETE FROM {table} WHERE id >= {len(self.data.base)}")
            waits = sum(self.makes_others_wait(table, 2 * n) for n in range(10))
            ratio = statistics.median(rates[name]) / statistics.median(rates["native"])
            print(f"insert {name:7}{describe(rates[name])}  {ratio:.1f}x  {waits} of 10 wait")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="prefix of the files, such as DIR/ref768")
    parser.add_argument("--folder", required=True, type=Path, help="for the server's files")
    parser.add_argument("--library", type=Path, help="hopvec_mariadb.so, to install first")
    parser.add_argument("--root", type=Path, help="a tree to chroot into; it holds --folder")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--caches", nargs="+", choices=list(CACHES), default=list(CACHES))
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--efforts", nargs="+", type=int, default=EFFORTS, help="the ef to try")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    server = Server(arguments.folder, arguments.root)
    server.start(SERVER_OPTIONS, {"HOPVEC_MAX_CACHE_BYTES": str(CACHES["ample"])})
    try:
        if arguments.library:
            server.install(arguments.library)
        benchmark = Benchmark(server, Data.read(arguments.data))
        print("MariaDB", benchmark.run("SELECT VERSION()")[0][0])
        benchmark.load_items()
        if "load-native" in arguments.steps:
            benchmark.load_native()
        if "attach" in arguments.steps:
            benchmark.attach()
        for cache in arguments.caches:
            if "tune" in arguments.steps:
                benchmark.tune(cache, arguments.queries, arguments.efforts)
            if "race" in arguments.steps:
                benchmark.race(cache, arguments.queries, arguments.rounds)
        if "insert" in arguments.steps:
            benchmark.insert(arguments.rounds)
    finally:
        server.stop()


if __name__ == "__main__":
    main()
