"""Chooses what to compare, prepares it, times it and writes the results."""

from __future__ import annotations

import argparse
import dataclasses
import fnmatch
import json
import os
import platform
import sys
import time
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from . import native, report
from .data import DATASETS, Dataset
from .plan import DEFAULT_ROWS, ROWS, is_planned
from .prepare import Entry, Goal, Notes, prepare
from .systems import SYSTEMS, Hopvec, System
from .timing import measure


def words(text: str) -> list[str]:
    return text.split(",")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/compare",
        description="Compares hopvec with its peers at equal recall. Lists take commas.",
        epilog="systems: " + " ".join(system.name for system in SYSTEMS),
    )
    add = parser.add_argument
    sets = f"{','.join(DATASETS)}; on request chunks, or your own NAME or NAME:METRIC"
    rows = f"{','.join(DEFAULT_ROWS)}; on request curve"
    add("--datasets", type=words, default=list(DATASETS), help=sets)
    add("--systems", type=words, help="names or patterns, such as hopvec-f32,'symqg-*'")
    add("--skip", type=words, default=[], help="systems to leave out, in the same form")
    add("--rows", type=words, default=list(DEFAULT_ROWS), help=rows)
    add("--runs", type=int, default=5, help="interleaved runs (5)")
    add("--threads", type=int, default=1, help="for every build (1)")
    add("--ef-construction", type=int, help="for hopvec, in place of its default")
    add("--rebuild", action="store_true", help="build the chosen indexes again")
    add("--keep-indexes", action="store_true", help="reuse indexes built by another version")
    add("--output", type=Path, default=Path("build/compare"), help="folder (build/compare)")
    step = parser.add_mutually_exclusive_group().add_argument
    step("--prepare", action="store_true", help="only build and calibrate")
    step("--report", action="store_true", help="only rewrite the table and plot from the JSON")
    add("--native", type=Path, help=argparse.SUPPRESS)  # These two are for scripts/compare.
    add("--list-missing", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for pattern in (arguments.systems or []) + arguments.skip:
        if not fnmatch.filter([system.name for system in SYSTEMS], pattern):
            parser.error(f"no system matches {pattern!r}")
    for row in arguments.rows:
        if row not in ROWS:
            parser.error(f"no row is named {row!r}")
    if arguments.runs < 1 or arguments.threads < 1:
        parser.error("--runs and --threads must be at least 1")
    try:
        arguments.datasets = [Dataset.parse(text) for text in arguments.datasets]
    except ValueError as error:
        parser.error(str(error))
    return arguments


def matches(system: System, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatch(system.name, pattern) for pattern in patterns)


def make_plan(dataset: Dataset, arguments: argparse.Namespace) -> dict[Entry, list[Goal]]:
    def chosen(system: System, row: str) -> bool:
        if row == "batch" and (arguments.native or not isinstance(system, Hopvec)):
            return False
        if arguments.native:
            return system.name in native.SYSTEMS and row != "curve"
        if matches(system, arguments.skip):
            return False
        if arguments.systems:
            return matches(system, arguments.systems)
        return is_planned(system.name, dataset, row)

    plan = {}
    for listed in SYSTEMS:
        system = listed
        if isinstance(listed, Hopvec):
            system = dataclasses.replace(listed, ef_construction=arguments.ef_construction)
        goals = [goal for row in arguments.rows if chosen(system, row) for goal in ROWS[row]]
        if goals and system.suits(dataset.base().shape[1]):
            plan[Entry(dataset, system, arguments.threads)] = goals
    return plan


def describe_machine() -> Notes:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "cpu": models[0] if models else platform.machine(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "glibc_tunables": os.environ.get("GLIBC_TUNABLES", ""),
        "date": time.strftime("%Y-%m-%d"),
    }


def compare(dataset: Dataset, arguments: argparse.Namespace) -> None:
    plan = make_plan(dataset, arguments)
    count, dim = dataset.base().shape
    systems: dict[str, Notes] = {}
    failed: dict[str, str] = {}

    def leave_out(entry: Entry, why: str) -> None:
        failed[entry.system.name] = why
        print(f"{dataset.name}: {entry.system.name} {why}", file=sys.stderr)
        del plan[entry]

    for entry, goals in list(plan.items()):
        system = entry.system
        if dataset.metric not in system.metrics:
            leave_out(entry, f"lacks the metric {dataset.metric}")
            continue
        try:
            notes = prepare(
                entry, goals, rebuild=arguments.rebuild, any_version=arguments.keep_indexes
            )
        except (ImportError, BrokenProcessPool) as error:
            if isinstance(system, Hopvec):
                raise
            leave_out(entry, f"does not run on this machine: {error}")
            continue
        kept = {key: value for key, value in notes.items() if key not in ("recalls", "brackets")}
        kept["best_recall"] = {k: max(by_ef.values()) for k, by_ef in notes["recalls"].items()}
        systems[system.name] = {"family": system.family, "version": system.version(), **kept}
    if arguments.prepare or not plan:
        return
    if arguments.native:
        native.run(arguments.native, plan, arguments.runs, arguments.output)
        return
    print(f"{dataset.name}: timing", file=sys.stderr)
    for name, speeds in measure(plan, arguments.runs).items():
        systems[name]["speeds"] = speeds
    result = {"dataset": dataset.name, "metric": dataset.metric, "count": count, "dim": dim}
    result |= {"query_count": len(dataset.queries()), "runs": arguments.runs}
    result |= {"machine": describe_machine(), "systems": systems, "failed": failed}
    (arguments.output / f"results-{dataset.name}.json").write_text(json.dumps(result, indent=1))


def main() -> None:
    arguments = parse_arguments()
    datasets = [] if arguments.report else arguments.datasets
    if arguments.list_missing:
        print(*(dataset.name for dataset in datasets if not dataset.exists()))
        return
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
        for dataset in datasets:
            compare(dataset, arguments)
    except (OSError, ValueError) as error:
        sys.exit(f"compare: {error}")
    if not arguments.prepare and not arguments.native:
        print(report.write(arguments.output))


if __name__ == "__main__":
    main()
