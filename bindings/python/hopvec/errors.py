"""One exception for each status of the library, with its message."""

import os
from collections.abc import Sequence
from typing import NamedTuple


class Damage(NamedTuple):
    """One piece of damage. `id` is the id whose vector it costs, if any is known."""

    id: int | None
    message: str


class Error(Exception):
    """The base of hopvec's exceptions."""


class InvalidError(Error, ValueError):
    """A bad argument, vector or option."""


class ClosedError(Error, ValueError):
    """The index or cursor is closed."""


class NoMemoryError(Error, MemoryError):
    """The system refused memory."""


class FullError(Error):
    """The cache budget, or the limit on vectors, leaves no room."""


class StorageError(Error, OSError):
    """Reading or writing the file failed."""


class CorruptError(Error):
    """Not an index, or a damaged one. From check(), `damage` lists all of it."""

    damage: Sequence[Damage] = ()


class NewerFormatError(Error):
    """The file was written by a later hopvec."""


class BusyError(Error):
    """Another handle has the file open for writing."""


class ReadOnlyError(Error):
    """The index is open only for reading."""


class NotFoundError(Error):
    """No such id or file."""


class MissingIdError(NotFoundError, KeyError):
    """No vector is stored under that id."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError would put it in quotes.


class MissingFileError(NotFoundError, FileNotFoundError):
    """No such file or folder."""


class ExistsError(Error, FileExistsError):
    """Creating and saving never overwrite."""


class UnsupportedError(Error):
    """This machine, or this kind of index, cannot do that."""


class UncommittedWarning(UserWarning):
    """Closing an index discarded changes."""


# By hopvec_status. A cancelled call raises whatever cancelled it. Calls that take an id turn
# NotFoundError into MissingIdError.
_BY_STATUS: dict[int, type[Error]] = {
    1: InvalidError,
    2: NoMemoryError,
    3: FullError,
    4: StorageError,
    5: CorruptError,
    6: NewerFormatError,
    7: BusyError,
    8: ReadOnlyError,
    9: MissingFileError,
    10: ExistsError,
    12: UnsupportedError,
}


class DamageList(list[Damage]):
    def note(self, id: int | None, message: bytes) -> None:
        self.append(Damage(id, os.fsdecode(message)))


def from_status(status: int, message: bytes) -> Error:
    return _BY_STATUS.get(status, Error)(os.fsdecode(message))
