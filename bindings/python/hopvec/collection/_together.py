"""Writes the documents on another thread while this one adds their vectors."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress


def run_together(
    here: Callable[[], object], aside: Callable[[], object], stop_aside: Callable[[], object]
) -> None:
    """Never ends before `aside` has, whose next statement would run outside its transaction."""
    failures: list[BaseException] = []
    turn, ended = threading.Lock(), threading.Event()

    def run_aside() -> None:
        if turn.acquire(blocking=False):
            try:
                aside()
            except BaseException as error:
                failures.append(error)
            ended.set()

    try:
        threading.Thread(target=run_aside, name="hopvec documents").start()
        here()
        ended.wait()
    except BaseException:
        if not turn.acquire(blocking=False):  # It has begun.
            while not ended.is_set():
                with suppress(BaseException):  # Such as a second Ctrl-C.
                    stop_aside()
                    ended.wait(0.01)
        raise
    if failures:
        raise failures[0]
