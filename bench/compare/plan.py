"""Which systems are measured on which data sets, and at which goals."""

from __future__ import annotations

from .data import Dataset
from .prepare import Goal

ROWS = {
    "0.95": [Goal(10, 0.95)],
    "0.99": [Goal(10, 0.99)],
    "0.998": [Goal(10, 0.998)],
    "k100": [Goal(100, 0.95)],
    "batch": [Goal(10, 0.95, batch=True)],
    "curve": [Goal(10, recall, interpolated=False) for recall in (0.9, 0.98, 0.995)],
}
DEFAULT_ROWS = ("0.95", "0.99", "0.998", "k100", "batch")
# A system that cannot lead gets only these.
BASIC_ROWS = ("0.95", "0.99")

# hopvec's default form, built both ways, and the peers that may be the fastest: everywhere, by
# metric, and by set.
LEADERS = ("hopvec-f32", "hopvec-f32-bulk", "hnswlib-m16", "symqg-f32-d32")
LEADERS_BY_METRIC = {
    "l2": ("symqg-f32-d64", "symqg-8bit", "zvec-vamana-d32"),
    "ip": ("faiss-flat", "faiss-sq8", "usearch-bf16", "zvec-hnsw"),
}
LEADERS_BY_SET = {"tokens": ("zvec-vamana-d64",)}
OTHERS_BY_SET = {
    "ref768": ("hopvec-f16-s384", "hopvec-i8-nosketch"),
    "fashion-mnist": ("hopvec-i8-nosketch",),
    "tokens": ("hopvec-f16-s384",),
    "wordnet": (
        "hopvec-f16",
        "hopvec-f16-s384",
        "hopvec-i8",
        "hopvec-f32-nosketch",
        "hopvec-i8-nosketch",
        "faiss-flat",
        "faiss-sq8",
        "usearch-bf16",
    ),
}


def is_planned(system: str, dataset: Dataset, row: str) -> bool:
    """Whether the system is measured when the user names none."""
    leaders = (
        *LEADERS,
        *LEADERS_BY_METRIC.get(dataset.metric, ()),
        *LEADERS_BY_SET.get(dataset.name, ()),
    )
    others = OTHERS_BY_SET.get(dataset.name, ()) if row in BASIC_ROWS else ()
    return system in (*leaders, *others)
