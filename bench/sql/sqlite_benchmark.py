"""Compares the SQLite extension with sqlite-vec's exact scan, through one connection.

The database keeps both tables, so a second run skips the loads.
"""

from __future__ import annotations

import argparse
import statistics
import time
from pathlib import Path

import apsw
import sqlite_vec  # type: ignore[import-untyped, import-not-found, unused-ignore]
from sql_benchmark import Data, K, Search, describe, race

OURS = f"SELECT rowid FROM ours WHERE vector MATCH ? AND ef = ? ORDER BY distance LIMIT {K}"
THEIRS = f"SELECT rowid FROM theirs WHERE vector MATCH ? AND k = {K} ORDER BY distance"


def connect(path: Path, extension: Path) -> apsw.Connection:
    db = apsw.Connection(str(path))
    db.enable_load_extension(True)
    db.load_extension(str(extension))
    db.load_extension(sqlite_vec.loadable_path())
    # Both are for sqlite-vec, which reads every page for each query.
    db.pragma("cache_size", -(2 << 20))
    db.pragma("mmap_size", 2 << 30)
    return db


def load(db: apsw.Connection, data: Data, table: str, module: str) -> None:
    if db.table_exists(None, table):
        return
    start = time.perf_counter()
    with db:
        db.execute(f"CREATE VIRTUAL TABLE {table} USING {module}")
        db.executemany(
            f"INSERT INTO {table}(rowid, vector) VALUES (?, ?)",
            ((n, vector.tobytes()) for n, vector in enumerate(data.base)),
        )
    print(f"{module}: loaded in {time.perf_counter() - start:.1f} s", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="prefix of the files, such as DIR/ref768")
    parser.add_argument("--database", required=True, type=Path)
    parser.add_argument("--extension", required=True, type=Path, help="hopvec.so")
    parser.add_argument("--rounds", type=int, default=5, help="0 only loads")
    parser.add_argument("--scans", type=int, default=10, help="sqlite-vec's queries a round")
    parser.add_argument("--chunk-size", type=int, default=256, help="sqlite-vec's")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    data = Data.read(arguments.data)
    dim = data.base.shape[1]
    queries = [query.tobytes() for query in data.queries]
    db = connect(arguments.database, arguments.extension)
    print(
        "SQLite {}, sqlite-vec {}".format(*db.execute("SELECT sqlite_version(), vec_version()").get)
    )
    load(db, data, "ours", f"hopvec(dim={dim})")
    load(db, data, "theirs", f"vec0(vector float[{dim}], chunk_size={arguments.chunk_size})")
    if arguments.rounds == 0:
        return

    def search_at(ef: int) -> Search:
        return lambda n: [row[0] for row in db.execute(OURS, (queries[n], ef))]

    def scan(n: int) -> list[int]:
        return [row[0] for row in db.execute(THEIRS, (queries[n],))]

    print(f"sqlite-vec: recall {data.recall(scan, arguments.scans):.4f}")
    for cache in ("4G", "16M"):
        db.execute("SELECT hopvec_cache_bytes('ours', ?)", (cache,)).fetchall()
        ef, recall = data.tune(search_at, len(queries))
        runners = {"hopvec": (search_at(ef), len(queries)), "sqlite-vec": (scan, arguments.scans)}
        rates = race(runners, arguments.rounds)
        ratio = statistics.median(rates["hopvec"]) / statistics.median(rates["sqlite-vec"])
        print(
            f"cache {cache}, ef {ef}, recall {recall:.4f}: hopvec {describe(rates['hopvec'])}, "
            f"sqlite-vec {describe(rates['sqlite-vec'])}, {ratio:.0f}x"
        )


if __name__ == "__main__":
    main()
