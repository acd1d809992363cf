"""The report, in Markdown on standard output, and progress on standard error."""

from __future__ import annotations

import os
import platform
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from .results import Figure, Race

COLUMNS = (
    "Measure",
    "Server",
    "ef",
    "Recall@10",
    "Median (range)",
    "Server CPU each",
    "Client CPU each",
    "Ratio",
    "Required",
    "Aim",
)


def progress(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)


def system_text(path: str) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""


def describe_machine() -> str:
    lines = (line.partition(":") for line in system_text("/proc/cpuinfo").splitlines())
    cpuinfo = {key.strip(): value.strip() for key, _, value in lines}
    cpu = cpuinfo.get("model name") or cpuinfo.get("cpu") or platform.machine()  # x86, POWER
    siblings = system_text("/sys/devices/system/cpu/cpu0/topology/thread_siblings")
    smt = int(siblings.replace(",", "") or "1", 16).bit_count()
    huge = system_text("/sys/kernel/mm/transparent_hugepage/enabled").partition("[")[2]
    page = os.sysconf("SC_PAGE_SIZE")
    return (
        f"{cpu}, {len(os.sched_getaffinity(0))} processors, SMT {smt}, "
        f"{os.sysconf('SC_PHYS_PAGES') * page / 2**30:.0f} GB; "
        f"{platform.system()} {platform.release()} on {platform.machine()}, {page >> 10} KB pages, "
        f"transparent huge pages: {huge.partition(']')[0] or 'none'}; "
        f"load average {os.getloadavg()[0]:.2f} at the start"
    )


def number(value: float) -> str:
    """At least three significant digits, from 1 up."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def values(race: Race, figure: Figure) -> list[float]:
    if race.unit.endswith("/s"):
        return [sample.count / sample.seconds for sample in figure.samples]
    return [sample.seconds * (1000 if race.unit == "ms" else 1) for sample in figure.samples]


def spread(race: Race, figure: Figure) -> str:
    each = values(race, figure)
    median = f"{number(statistics.median(each))} {race.unit}"
    return f"{median} ({number(min(each))} to {number(max(each))})" if len(each) > 1 else median


def cpu_cells(race: Race, figure: Figure) -> list[str]:
    """The server's and the clients' CPU time for a query or a row."""
    count = sum(sample.count for sample in figure.samples)
    server = sum(sample.server_cpu for sample in figure.samples)
    client = sum(sample.client_cpu or 0 for sample in figure.samples)
    if race.unit == "ms":  # The server's time comes in clock ticks, too coarse for such turns.
        server = 0
    return [f"{1e6 * seconds / count:,.0f} µs" if seconds else "" for seconds in (server, client)]


def verdict_cells(race: Race) -> list[str]:
    """How many times as fast hopvec is, by the medians, and whether that meets each target."""
    ours, theirs = race.figures["hopvec"], race.figures["mariadb"]
    ratio = statistics.median(values(race, ours)) / statistics.median(values(race, theirs))
    if not race.unit.endswith("/s"):
        ratio = 1 / ratio
    verdicts = [
        f"{goal:g}x, {'met' if ratio >= goal and not ours.missed_recall else 'missed'}"
        for goal in race.target or ()
    ]
    return [f"{number(ratio)}x", *verdicts]


def rows(race: Race) -> Iterator[list[str]]:
    for n, (name, figure) in enumerate(race.figures.items()):
        yield [
            "" if n else race.title,
            name,
            *(["", ""] if figure.recall is None else [str(figure.ef), f"{figure.recall:.4f}"]),
            spread(race, figure),
            *cpu_cells(race, figure),
            *(verdict_cells(race) if n else []),
        ]


def print_report(races: Sequence[Race], facts: Sequence[str]) -> None:
    table = [COLUMNS, ["---"] * len(COLUMNS), *(row for race in races for row in rows(race))]
    for row in table:
        print("|", " | ".join([*row, *[""] * (len(COLUMNS) - len(row))]), "|")
    print()
    for note in dict.fromkeys([*(note for race in races for note in race.notes), *facts]):
        print("-", note)
