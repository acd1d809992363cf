"""Brings every store to rest for a fork.

A child that was forked in the middle of a call would inherit its locks with no thread to release
them. And SQLite's file locks are not inherited, while its belief that it holds them is, even by
connections that the child opens later. So a fork waits for the calls that are running, and closes
all connections to files. Both sides connect again when they need to.
"""

from __future__ import annotations

import os
import threading
import weakref
from typing import Protocol


class Member(Protocol):
    def locks(self) -> list[threading.RLock]:
        """In the order in which to take them."""

    def before_fork(self) -> None: ...

    def in_child(self) -> None: ...


opening = threading.RLock()  # Held while a store is opened or closed.
_members: weakref.WeakSet[Member] = weakref.WeakSet()
_held: list[threading.RLock] = []


def join(member: Member) -> None:
    with opening:
        _members.add(member)


def _take_all() -> None:
    """Starts again after a long wait, since a filter may be waiting for a second store."""
    while True:
        opening.acquire()
        _held.append(opening)
        for lock in [lock for member in _members for lock in member.locks()]:
            if not lock.acquire(timeout=1):
                break
            _held.append(lock)
        else:
            return
        _release_all()


def _release_all() -> None:
    for lock in [_held.pop() for _ in range(len(_held))]:
        lock.release()


def _before() -> None:
    _take_all()
    for member in _members:
        member.before_fork()


def _in_child() -> None:
    _release_all()
    for member in list(_members):
        member.in_child()


os.register_at_fork(before=_before, after_in_parent=_release_all, after_in_child=_in_child)
