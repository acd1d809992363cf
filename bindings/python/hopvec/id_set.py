"""Ids that are prepared once for any number of searches."""

from __future__ import annotations

from . import _core
from ._convert import IdsLike, to_id, to_ids
from .errors import InvalidError


class IdSet(_core.IdSetHandle):
    """Pass it as `allow=`. It never changes, and any threads and indexes may share it."""

    __slots__ = ()

    def __new__(cls, ids: IdsLike) -> IdSet:
        return super().__new__(cls, to_ids(ids))

    def __contains__(self, id: object) -> bool:
        try:
            return self._has(to_id(id))
        except (TypeError, InvalidError):
            return False

    def __repr__(self) -> str:
        return f"<hopvec.IdSet of {len(self)} ids>"
