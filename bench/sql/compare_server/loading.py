"""Loads a server's table against the clock, and keeps the figures beside it for later runs."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

from .client import DATABASE, Client
from .contestant import AMPLE_CACHE, Contestant
from .report import progress
from .results import WRITE_TARGET, Figure, Race, Sample, in_turns


@dataclass
class Record:
    signature: str
    date: str
    version: str
    samples: list[Sample]
    shutdown_seconds: float


def record_path(contestant: Contestant) -> Path:
    return contestant.server.folder / "load.json"


def kept_record(contestant: Contestant) -> Record | None:
    """The figures of an earlier load of this workload, if it ended well."""
    try:
        fields = json.loads(record_path(contestant).read_text())
        record = Record(**{**fields, "samples": [Sample(**each) for each in fields["samples"]]})
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    is_kept = record.signature == contestant.workload.signature and contestant.server.data.exists()
    return record if is_kept else None


def load(contestant: Contestant) -> Record:
    """Starts from an empty data directory. Ends with the server stopped, and so quiet."""
    workload = contestant.workload

    def copy_and_search() -> tuple[int, None]:
        # One transaction suits MariaDB's index, which forgets what it has cached at each commit.
        contestant.run("INSERT INTO t SELECT * FROM source")
        with closing(Client(contestant.job(contestant.default_ef()))) as client:
            client.search(0)
        return len(workload.data.base), None

    contestant.erase()
    with contestant.running(AMPLE_CACHE):
        contestant.run(f"CREATE DATABASE {DATABASE}", database=None)
        contestant.run(f"CREATE TABLE source ({workload.columns})")
        for statement in workload.data.insertions("source"):
            contestant.run(statement)
        contestant.run("FLUSH TABLES source FOR EXPORT")  # Writes its pages before the clock runs.
        contestant.run(f"CREATE TABLE t ({workload.columns}, {workload.index})")
        os.sync()
        progress(f"{contestant.name}: loading {len(workload.data.base):,} rows")
        sample = contestant.time(copy_and_search)
        progress(f"{contestant.name}: loaded in {sample.seconds:.1f} s")
        contestant.run("DROP TABLE source")
        [[version]] = contestant.run("SELECT VERSION()")
        stopping = time.perf_counter()
    shutdown = time.perf_counter() - stopping
    return Record(workload.signature, time.strftime("%Y-%m-%d %H:%M"), version, [sample], shutdown)


def race_loads(contestants: Sequence[Contestant], reload: Collection[str], rounds: int) -> Race:
    """Loads those that are to be reloaded or have no table yet. The others' figures are old."""
    kept = {each.name: kept_record(each) for each in contestants if each.name not in reload}
    records = {name: record for name, record in kept.items() if record}
    race = Race("Loading, with the first search", "s", WRITE_TARGET)
    for name, record in records.items():
        race.notes.append(f"{name}'s loading figures are from an earlier load, of {record.date}.")

    fresh = [each for each in contestants if each.name not in records]
    for contestant in in_turns(fresh, rounds):
        record = load(contestant)
        if contestant.name in records:
            record.samples += records[contestant.name].samples
        records[contestant.name] = record
        record_path(contestant).write_text(json.dumps(asdict(record)))

    for contestant in contestants:
        record = records[contestant.name]
        race.figures[contestant.name] = Figure(samples=record.samples)
        cpu = sum(sample.server_cpu for sample in record.samples) / len(record.samples)
        race.notes.append(
            f"{contestant.name}'s load ({record.version}) took {cpu:.1f} s of server CPU, "
            f"and the shutdown after it {record.shutdown_seconds:.1f} s."
        )
    return race
