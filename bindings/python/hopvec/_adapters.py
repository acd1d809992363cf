"""What the stores for RAG frameworks share."""

from collections.abc import Mapping
from typing import Any

from ._convert import Metric


def refuse_unknown(arguments: Mapping[str, Any], advice: str = "") -> None:
    """Other stores' `where` or `namespace`, if ignored, would give everyone's documents."""
    unknown = [name for name, value in arguments.items() if value is not None]
    if unknown:
        names = ", ".join(map(repr, unknown))
        raise TypeError(f"HopvecVectorStore does not take {names} here{advice}")


def relevance(metric: Metric, distance: float) -> float:
    """The similarity under cosine, the inner product under ip, and 1 / (1 + distance) under l2."""
    if metric == "l2":
        return 1.0 / (1.0 + distance)
    return 1.0 - distance if metric == "cosine" else -distance
