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


def tune(contestant: Contestant, target: float) -> dict[int, float]:
    """Seeks the least ef that reaches the target. Returns the recall at each ef that it tried."""
    recalls: dict[int, float] = {}

    def recall_at(ef: int) -> float:
        if ef not in recalls:
            recalls[ef] = contestant.recall(ef)
            progress(f"{contestant.name}: recall {recalls[ef]:.4f} at ef {ef}")
        return recalls[ef]

    if recall_at(K) >= target:
        bracket(recall_at, 1, target, K)
    # This gives up sooner than bracket() would, since a server that is short of cache is slow.
    elif recall_at(2 * K) >= target or not has_stalled(recall_at, 4 * K, target):
        bracket(recall_at, K, target, MAX_EF)
    return recalls


def tune_all(
    contestants: Sequence[Contestant], lenient: bool = False
) -> tuple[dict[str, Figure], list[str]]:
    """Returns the settings, and a note on each miss. If MariaDB misses, its best is the target.

    With `lenient` it then runs at its fastest ef, while hopvec must still reach that best.
    """
    target, settings, notes = TARGET_RECALL, {}, []
    for contestant in contestants:
        recalls = tune(contestant, target)
        best = max(recalls.values())
        enough, missed = target, best < target
        if missed:
            is_excused = lenient and contestant.name == "mariadb"
            notes.append(
                f"{contestant.name} did not reach a recall of {target:.4f}; its best was "
                f"{best:.4f}{', and it is timed at its fastest' if is_excused else ''}."
            )
            enough, target = 0 if is_excused else best - RECALL_NOISE, best
        ef = min(ef for ef, recall in recalls.items() if recall >= enough)
        settings[contestant.name] = Figure(ef, recalls[ef], missed)
    return settings, notes
