"""Copying what is intact out of a damaged index file."""

from __future__ import annotations

import os
from dataclasses import dataclass

from . import _core
from ._convert import option
from ._progress import Progress, reporting
from .cache import Cache, cache_arguments
from .errors import Damage, DamageList
from .index import PathLike


@dataclass(frozen=True)
class Salvage:
    """What salvage() did. Each of the `unknown` entries of the node table may have held an id."""

    saved: int
    lost: list[int]
    unknown: int
    damage: list[Damage]


def salvage(
    damaged: PathLike,
    path: PathLike | None,
    cache_bytes: int | None = None,
    *,
    cache: Cache | None = None,
    threads: int = 1,
    progress: Progress = False,
) -> Salvage:
    """Builds a new index at `path` from every vector of `damaged` that can still be verified.

    It never changes `damaged`, which need not open. With `path=None` it only reports.
    """
    damage = DamageList()
    with reporting(progress, "salvage") as report:
        saved, unknown = _core.salvage(
            os.fsencode(damaged),
            None if path is None else os.fsencode(path),
            *cache_arguments(cache, cache_bytes),
            option("threads", threads),
            report,
            damage.note,
        )
    return Salvage(saved, [id for id, _ in damage if id is not None], unknown, list(damage))
