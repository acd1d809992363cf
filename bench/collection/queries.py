"""The table's columns, and the queries of each."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np

from compare.data import Vectors

from .documents import TENANTS, Metadata

K = 10


@dataclass(frozen=True)
class Filter:
    """Passes low <= n < high, and only the tenant's rows if there is one."""

    low: int
    high: int
    tenant: str | None

    def passes(self, metadata: Metadata) -> bool:
        return self.low <= metadata["n"] < self.high and self.tenant in (None, metadata["tenant"])

    def sql(self) -> str:
        tenant = f"tenant = '{self.tenant}' AND " if self.tenant else ""
        return f"{tenant}n >= {self.low} AND n < {self.high}"


@dataclass(frozen=True)
class Query:
    vector: Vectors
    filter: Filter | None = None
    text: str | None = None
    group_by: str | None = None


@dataclass(frozen=True)
class Column:
    name: str
    share: float | None = None  # Of the rows, that the range passes.
    tenant: bool = False
    hybrid: bool = False
    group_by: str | None = None

    def filters(self, rows: int, count: int) -> list[Filter | None]:
        """No two are the same, unless there are too few rows for that."""
        if self.share is None:
            return [None] * count
        random = np.random.default_rng(zlib.crc32(self.name.encode()))
        width = max(1, round(self.share * rows))
        lows = np.resize(random.permutation(rows - width + 1), count).tolist()
        tenants = random.choice(TENANTS, count).tolist()
        return [
            Filter(low, low + width, tenant if self.tenant else None)
            for low, tenant in zip(lows, tenants, strict=True)
        ]

    def queries(self, rows: int, vectors: Vectors, texts: list[str]) -> list[Query]:
        return [
            Query(vector, where, text if self.hybrid else None, self.group_by)
            for vector, text, where in zip(
                vectors, texts, self.filters(rows, len(texts)), strict=True
            )
        ]


UNFILTERED = Column("All")
FIRST_AFTER_OPENING = Column("5%", 0.05)
SHARED_COLUMNS = (
    UNFILTERED,
    Column("50%", 0.5),
    FIRST_AFTER_OPENING,
    Column("0.1%", 0.001),
    Column("Tenant and 50%", 0.5, tenant=True),
)
COLUMNS = (*SHARED_COLUMNS, Column("Hybrid", hybrid=True), Column("Grouped", group_by="doc"))
