"""Approximate nearest-neighbour search in an updatable HNSW graph. Start with Index."""

from ._core import version as _version
from .building import build
from .cache import Cache, CacheStats
from .cursor import Cursor
from .errors import (
    BusyError,
    ClosedError,
    CorruptError,
    Damage,
    Error,
    ExistsError,
    FullError,
    InvalidError,
    MissingFileError,
    MissingIdError,
    NewerFormatError,
    NoMemoryError,
    NotFoundError,
    ReadOnlyError,
    StorageError,
    UncommittedWarning,
    UnsupportedError,
)
from .index import Index, kernels
from .recovery import Salvage, salvage
from .stats import Stats

__version__ = _version

__all__ = [
    "BusyError",
    "Cache",
    "CacheStats",
    "ClosedError",
    "CorruptError",
    "Cursor",
    "Damage",
    "Error",
    "ExistsError",
    "FullError",
    "Index",
    "InvalidError",
    "MissingFileError",
    "MissingIdError",
    "NewerFormatError",
    "NoMemoryError",
    "NotFoundError",
    "ReadOnlyError",
    "Salvage",
    "Stats",
    "StorageError",
    "UncommittedWarning",
    "UnsupportedError",
    "build",
    "kernels",
    "salvage",
]
