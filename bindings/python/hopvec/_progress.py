"""The progress argument of long calls: False, True for a bar on standard error, or a function."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Report: TypeAlias = Callable[[int, int], object]
Progress: TypeAlias = bool | Report

BAR_WIDTH = 30


class Bar:
    def __init__(self, label: str, reads_first: bool = False) -> None:
        self.label = label
        self.reads_first = reads_first
        self.started = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        share = min(1.0, done / total) if total else 1.0
        state = f"[{('#' * int(share * BAR_WIDTH)).ljust(BAR_WIDTH)}] {share:4.0%}"
        if self.reads_first and not total:
            state = f"{done:,} rows read"
        line = f"\r{self.label} {state} {time.monotonic() - self.started:.0f} s"
        print(line, end="", file=sys.stderr, flush=True)


@contextmanager
def reporting(progress: Progress, label: str, total: int | None = 1) -> Iterator[Report | None]:
    """Gives the function for _core to call. A call that succeeds ends with done == total.

    A `total` of None is not known until rows have been read. The caller then makes the last report.
    """
    if not progress:
        yield None
        return
    report = progress if callable(progress) else Bar(label, total is None)
    latest = total or 0

    def remember(done: int, new_total: int) -> None:
        nonlocal latest
        latest = new_total
        report(done, latest)

    try:
        report(0, latest)
        yield remember
        if total is not None:
            report(latest, latest)
    finally:
        if isinstance(report, Bar):
            print(file=sys.stderr)
