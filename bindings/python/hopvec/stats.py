"""The fields of hopvec_stats."""

from dataclasses import dataclass

from ._convert import Metric, VectorType


@dataclass(frozen=True)
class Stats:
    dim: int
    metric: Metric
    vector_type: VectorType
    sketches: bool
    read_only: bool
    uncommitted: bool  # There are changes since the last commit.
    ef_construction: int
    format_version: int
    seed: int
    kernel: str

    count: int  # Ids.
    records: int  # One per distinct vector and graph level, removed ones included.
    removed_records: int  # Those waiting to be reused.
    record_bytes: int  # The size of each.
    levels: int
    file_bytes: int

    cache_bytes: int  # The budget, shared with the cache's other indexes.
    cache_used_bytes: int  # This index's part of it.
    full_cache_bytes: int  # The budget that would hold this whole index.
    overhead_bytes: int  # All its memory outside the budget.
    page_bytes: int  # The page size obtained for most of its cache.
    hits: int
    misses: int
    evictions: int

    searches: int
    hops: int  # Records that those searches expanded.
    bytes_read: int  # Bytes of records that they looked at.

    sketch_bits: int = 0  # 0 without sketches.
    file_overwritten: bool = False  # A call found that another program overwrote or cut the file.
