"""What a race is made of: turns, their samples, and the ratio that hopvec is held to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar

T = TypeVar("T")


class Target(NamedTuple):
    """hopvec's speed over MariaDB's, on the whole of ref768."""

    required: float
    aim: float


AMPLE_TARGET = Target(1.5, 2.5)
SMALL_CACHE_TARGET = Target(10, 20)
WRITE_TARGET = Target(4, 8)


@dataclass
class Sample:
    """One turn: a count of queries or rows, and the seconds that they took in all."""

    count: int
    seconds: float
    server_cpu: float
    client_cpu: float | None


@dataclass
class Figure:
    """One server in one race. A race of writes has no ef or recall."""

    ef: int = 0
    recall: float | None = None
    missed_recall: bool = False
    samples: list[Sample] = field(default_factory=list)


@dataclass
class Race:
    title: str
    unit: Literal["q/s", "rows/s", "s", "ms"]
    target: Target | None = None
    notes: list[str] = field(default_factory=list)
    figures: dict[str, Figure] = field(default_factory=dict)


def in_turns(contestants: Sequence[T], rounds: int) -> Iterator[T]:
    """Reverses the order each round, so that a drift in the machine's speed favours neither."""
    for n in range(rounds):
        yield from reversed(contestants) if n % 2 else contestants
