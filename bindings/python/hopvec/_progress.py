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
    def __init__(self, label: str) -> None:
        self.label = label
        self.started = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        share = min(1.0, done / total) if total else 1.0
        bar = ("#" * int(share * BAR_WIDTH)).ljust(BAR_WIDTH)
        line = f"\r{self.label} [{bar}] {share:4.0%} {time.monotonic() - self.started:.0f} s"
        print(line, end="", file=sys.stderr, flush=True)


@contextmanager
def reporting(progress: Progress, label: str, total: int = 1) -> Iterator[Report | None]:
    """Gives the function for _core to call. A call that succeeds ends with done == total."""
    if not progress:
        yield None
        return
    report = progress if callable(progress) else Bar(label)

    def remember(done: int, new_total: int) -> None:
        nonlocal total
        total = new_total
        report(done, total)

    try:
        report(0, total)
        yield remember
        report(total, total)
    finally:
        if isinstance(report, Bar):
            print(file=sys.stderr)
