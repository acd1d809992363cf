"""Finds the two values of ef around a target recall, and the speed between them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

MAX_EF = 5120


def log_miss(recall: float) -> float:
    """Falls about linearly with the logarithms of ef and of the time taken."""
    return math.log(max(1.0 - recall, 1e-5))


def fraction(low: float, high: float, target: float) -> float:
    """How far the target lies from the lower recall to the higher."""
    return (log_miss(target) - log_miss(low)) / (log_miss(high) - log_miss(low))


def has_stalled(recall_at: Callable[[int], float], ef: int, target: float) -> bool:
    """Whether the last two doublings of ef did little to close the gap to the target.

    Rounded vectors cap recall, and so do estimates that are noise. One doubling would not tell:
    near a recall of 1 it often finds no further neighbour by chance.
    """
    return recall_at(ef) - recall_at(ef // 4) < 0.2 * (target - recall_at(ef))


def bracket(
    recall_at: Callable[[int], float], least: int, target: float, most: int = MAX_EF
) -> list[int]:
    """Returns an ef that misses the target and one that meets it, at most 1 or 5% apart.

    Returns [least] if that already meets it, and [] if no ef up to the most does.
    """
    low = high = least
    while recall_at(high) < target:
        if high >= most or (high > max(80, 8 * least) and has_stalled(recall_at, high, target)):
            return []
        low, high = high, min(2 * high, most)
    if high == least:
        return [least]
    while high - low > (step := max(1, low // 20)):
        guess = round(low * (high / low) ** fraction(recall_at(low), recall_at(high), target))
        middle = max(low + 1, min(max(guess, low + step), high - step))
        if recall_at(middle) < target:
            low = middle
        else:
            high = middle
    return [low, high]


def speed_at(target: float, recalls: Sequence[float], speeds: Sequence[float]) -> float:
    """Interpolates within a bracket. Never extrapolates: a lone point keeps its own speed."""
    if len(speeds) == 1:
        return speeds[0]
    return speeds[0] * math.pow(speeds[1] / speeds[0], fraction(recalls[0], recalls[1], target))
