"""Locks that no other thread holds at a fork, for the stores that a web server preloads.

A child that was forked in the middle of a search would inherit the store's lock, and an SQLite
transaction, with no thread to end them. So a fork waits for the searches that are running.
"""

from __future__ import annotations

import os
import threading
import weakref

_locks: weakref.WeakSet[threading.RLock] = weakref.WeakSet()
_changing = threading.RLock()
_held: list[threading.RLock] = []


def quiet_lock() -> threading.RLock:
    lock = threading.RLock()
    with _changing:
        _locks.add(lock)
    return lock


def _take_all() -> None:
    """Starts again after a long wait, since a filter may be waiting for a second store."""
    while True:
        _changing.acquire()
        _held.append(_changing)
        for lock in list(_locks):
            if not lock.acquire(timeout=1):
                break
            _held.append(lock)
        else:
            return
        _release_all()


def _release_all() -> None:
    for lock in [_held.pop() for _ in range(len(_held))]:
        lock.release()


os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)
