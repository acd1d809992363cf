"""Distances as the scores that RAG frameworks expect, where greater is better."""

from ._convert import Metric


def relevance(metric: Metric, distance: float) -> float:
    """The similarity under cosine, the inner product under ip, and 1 / (1 + distance) under l2."""
    if metric == "l2":
        return 1.0 / (1.0 + distance)
    return 1.0 - distance if metric == "cosine" else -distance
