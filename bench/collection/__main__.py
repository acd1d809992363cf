"""Chooses the systems, loads and calibrates them, times them and prints the tables."""

from __future__ import annotations

import argparse
import fnmatch
import os
import sys
from pathlib import Path

from compare.__main__ import describe_machine

from . import report
from .documents import Documents, read_part
from .judge import Judge, WrongResultError
from .prepare import Entry
from .queries import COLUMNS
from .systems import SYSTEMS
from .systems.base import System
from .systems.hopvec import Hopvec
from .timing import measure
from .trial import SPARE_QUERIES, Exam


def choose_systems(text: str) -> list[System]:
    chosen: set[str] = set()
    for pattern in text.split(","):
        names = fnmatch.filter([system.name for system in SYSTEMS], pattern)
        if not names:
            raise argparse.ArgumentTypeError(f"no system matches {pattern!r}")
        chosen.update(names)
    return [system for system in SYSTEMS if system.name in chosen]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/compare-collection",
        description="Compares hopvec.Collection with other embedded stores at equal recall.",
        epilog="systems: " + " ".join(system.name for system in SYSTEMS),
    )
    add = parser.add_argument
    add("--systems", type=choose_systems, default="*", help="such as hopvec,'lancedb-*' (all)")
    add(
        "--reuse", action="store_true", help="keep the peers' stores and settings of an earlier run"
    )
    add("--dataset", default="glosses", help="NAME-base and NAME-query, .fbin and .txt (glosses)")
    add("--count", type=int, help="documents (all)")
    add("--queries", type=int, default=300, help="timed in each column (300)")
    add("--threads", type=int, default=2, help="and cores, for every system (2)")
    add("--output", type=Path, default=Path("build/compare-collection"), help="(%(default)s)")
    arguments = parser.parse_args()
    for name in ("count", "queries", "threads"):
        if (value := getattr(arguments, name)) is not None and value < 1:
            parser.error(f"--{name} must be at least 1")
    return arguments


def compare(arguments: argparse.Namespace) -> str:
    documents = Documents.read(arguments.dataset, arguments.count)
    query_count = SPARE_QUERIES + arguments.queries
    vectors, texts = read_part(arguments.dataset, "query", query_count)
    if len(texts) < query_count:
        raise ValueError(
            f"{query_count} queries are needed, with spares, but there are {len(texts)}"
        )
    judge = Judge(documents)
    exams = [Exam(column, judge, vectors, texts) for column in COLUMNS]
    threads = min(arguments.threads, len(os.sched_getaffinity(0)))
    folder = arguments.output.resolve() / f"{arguments.dataset}-{len(documents)}"
    entries = [Entry(system, folder / system.name, threads) for system in arguments.systems]
    for entry in entries:
        entry.load(documents, arguments.reuse and not isinstance(entry.system, Hopvec))
    for entry in entries:
        entry.calibrate(exams)
    print("timing", file=sys.stderr)
    machine = describe_machine()
    conditions = (
        f"{arguments.dataset}: {len(documents):,} documents of {vectors.shape[1]} dimensions. "
        f"{threads} threads of {machine['cpu']}, Python {machine['python']}, {machine['date']}."
    )
    tables = report.write(conditions, measure(entries, exams))
    (folder / "results.md").write_text(tables)
    return tables


def main() -> None:
    try:
        print(compare(parse_arguments()), end="")
    except (ImportError, OSError, ValueError, WrongResultError) as error:
        sys.exit(f"compare-collection: {error}")


if __name__ == "__main__":
    main()
