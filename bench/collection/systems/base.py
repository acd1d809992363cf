"""What the comparison asks of a system."""

from __future__ import annotations

import importlib
import importlib.metadata
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from ..documents import Documents
from ..judge import Hit
from ..queries import SHARED_COLUMNS, Column, Query

Searcher = Callable[[Query], list[Hit]]


@dataclass(frozen=True)
class Way:
    """A way to search. If its name holds {}, that is an effort, from the least to the most."""

    name: str
    least: int = 0
    most: int = 0


@dataclass(frozen=True)
class Setting:
    way: str
    effort: int

    def __str__(self) -> str:
        return self.way.format(self.effort)


EXACT = Way("exact")


@dataclass(frozen=True)
class System(ABC):
    name: str

    package: ClassVar[str]
    columns: ClassVar[tuple[Column, ...]] = SHARED_COLUMNS

    def library(self) -> Any:
        return importlib.import_module(self.package)

    def version(self) -> str:
        return importlib.metadata.version(self.package)

    def start(self, threads: int) -> None:
        """Prepares a new process, before any clock runs."""
        self.library()

    @abstractmethod
    def load(self, folder: Path, documents: Documents, threads: int) -> None:
        """Stores and indexes the documents in a folder that does not exist yet, and closes it."""

    @abstractmethod
    def open(self, folder: Path, threads: int) -> Any:
        """Returns the store that the methods below take."""

    def warm(self, store: Any) -> None:  # noqa: B027
        """Reads the store into memory, if the system has a call for that."""

    @abstractmethod
    def ways(self, column: Column) -> list[Way]:
        """All are tried. Calibration is shortest if the fastest comes first."""

    @abstractmethod
    def searcher(self, store: Any, setting: Setting) -> Searcher:
        """Valid until the next call for the same store."""
