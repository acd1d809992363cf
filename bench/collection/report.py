"""Writes the results as Markdown."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence

import numpy as np

from .queries import COLUMNS, FIRST_AFTER_OPENING, SHARED_COLUMNS, K
from .systems.hopvec import Hopvec
from .timing import Timing
from .trial import TARGET_RECALL


def table(rows: Sequence[Sequence[str]], labels: int = 1) -> str:
    """The first row is the heading. Columns after the labels are aligned to the right."""
    heading, *body = ("| " + " | ".join(row) + " |" for row in rows)
    rule = "|" + "---|" * labels + "--:|" * (len(rows[0]) - labels)
    return "\n".join([heading, rule, *body])


def figure(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def ms(seconds: float) -> str:
    return figure(1000 * seconds)


def lead(timings: Sequence[Timing], seconds: Callable[[Timing], float | None]) -> str:
    """The best peer's time over that of hopvec's first form. A time of None is left out."""
    ours: list[float] = []
    theirs: list[float] = []
    for timing in timings:
        if time := seconds(timing):
            (ours if isinstance(timing.entry.system, Hopvec) else theirs).append(time)
    return f"{min(theirs) / ours[0]:.2f}" if ours and theirs else ""


def summary(timings: Sequence[Timing]) -> str:
    names = [column.name for column in SHARED_COLUMNS]
    rows = [["System", "Loading, s", *names]]
    for timing in timings:
        entry, trials = timing.entry, [timing.trials[name] for name in names]
        rows.append(
            [
                f"{entry.system.name} {entry.system.version()}",
                figure(entry.loading.seconds) + (" (earlier run)" if entry.reused else ""),
                *(ms(t.median()) + ("" if t.reaches() else " (misses the recall)") for t in trials),
            ]
        )

    def column_lead(name: str) -> str:
        return lead(
            timings, lambda t: t.trials[name].median() if t.trials[name].reaches() else None
        )

    if loading_lead := lead(timings, lambda timing: timing.entry.loading.seconds):
        rows.append(["Best peer / hopvec", loading_lead, *map(column_lead, names)])
    return table(rows)


def costs(timings: Sequence[Timing]) -> str:
    first = f"First query ({FIRST_AFTER_OPENING.name}), ms"
    rows = [["System", "Loading, CPU s", "Disk, MB", "Opening, ms", first]]
    for timing in timings:
        loading = timing.entry.loading
        rows.append(
            [
                timing.entry.system.name,
                figure(loading.cpu_seconds),
                figure(loading.disk_bytes / 1e6),
                ms(timing.open_seconds),
                ms(timing.first_seconds),
            ]
        )
    return table(rows)


def details(timings: Sequence[Timing]) -> str:
    rows = [["Column", "System", "Setting", f"Recall@{K}", "Median", "Mean", "p99", "Queries"]]
    for column in COLUMNS:
        for timing in timings:
            if trial := timing.trials.get(column.name):
                rows.append(
                    [
                        column.name,
                        timing.entry.system.name,
                        str(trial.setting),
                        f"{trial.recall():.4f}" if trial.wanted else "",
                        ms(trial.median()),
                        ms(statistics.mean(trial.seconds)),
                        ms(float(np.percentile(trial.seconds, 99))),
                        str(len(trial.seconds)),
                    ]
                )
    return table(rows, labels=3)


def write(conditions: str, timings: Sequence[Timing]) -> str:
    caption = (
        f"Median ms a query for {K} documents, by the rows that pass, "
        f"at a recall@{K} of at least {TARGET_RECALL}:"
    )
    parts = [conditions, caption, summary(timings), costs(timings), "In ms:", details(timings)]
    return "\n\n".join(parts) + "\n"
