"""What a Collection returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._convert import Floats


@dataclass(slots=True)
class Document:
    id: str
    text: str
    metadata: dict[str, Any]
    vector: Floats | None = field(default=None, repr=False, compare=False)  # With vectors=True.


@dataclass(slots=True)
class Hit:
    id: str
    distance: float
    text: str
    metadata: dict[str, Any]
    vector: Floats | None = field(default=None, repr=False, compare=False)  # With vectors=True.
