"""Chooses each server's mhnsw_ef_search, so that they race at the same recall."""

from __future__ import annotations

from collections.abc import Sequence

from sql_benchmark import TARGET_RECALL, K

from compare.calibrate import bracket, has_stalled

from .contestant import Contestant
from .report import progress
from .results import Figure

MAX_EF = 10_000
# With a small cache, MariaDB's recall varies by about this much between runs at one ef.
RECALL_NOISE = 0.005


def tune(contestant: Contestant, target: float) -> tuple[Figure, float]:
    """The least ef that reaches the target, or else its best recall; and the best recall seen."""
    recalls: dict[int, float] = {}

    def recall_at(ef: int) -> float:
        if ef not in recalls:
            recalls[ef] = contestant.recall(ef)
            progress(f"{contestant.name}: recall {recalls[ef]:.4f} at ef {ef}")
        return recalls[ef]

    if recall_at(K) >= target:
        found = bracket(recall_at, 1, target, K)
    elif all(recall_at(ef) < target for ef in (2 * K, 4 * K)) and has_stalled(
        recall_at, 4 * K, target
    ):
        found = []  # Sooner than bracket() would give up, since a starved server is slow.
    else:
        found = bracket(recall_at, K, target, MAX_EF)
    best = max(recalls.values())
    ef = found[-1] if found else min(ef for ef in recalls if recalls[ef] >= best - RECALL_NOISE)
    return Figure(ef, recalls[ef]), best


def tune_all(contestants: Sequence[Contestant]) -> tuple[dict[str, Figure], list[str]]:
    """Returns the settings, and a note on each miss. MariaDB's miss lowers hopvec's target."""
    target, settings, notes = TARGET_RECALL, {}, []
    for contestant in contestants:
        settings[contestant.name], best = tune(contestant, target)
        if best < target:
            notes.append(
                f"{contestant.name} did not reach a recall of {target:.4f}; "
                f"its best was {best:.4f}."
            )
            settings[contestant.name].missed_recall = True
            target = best
    return settings, notes
