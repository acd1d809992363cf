"""Chooses a system's fastest setting for a column, among those that reach the recall."""

from __future__ import annotations

import contextlib
import math
import statistics
from dataclasses import dataclass

from compare.calibrate import bracket

from .judge import wanted
from .systems.base import Setting, Way
from .trial import TARGET_RECALL, Exam, Trial
from .worker import Worker

STEP = 10  # Queries between looks at whether a trial is worth finishing.
HEAT_QUERIES = 100  # The ways are ranked on these. Only the winner is calibrated on all.
CONTENDER_RATIO = 1.5  # A way this much slower than another is dropped.
PLAYOFF_ROUNDS = 10
# A column this slow at the least effort spends its time on the filter. It gets fewer queries, and
# its effort only doubles.
SLOW_SECONDS = 0.04
SLOW_QUERIES = 30


@dataclass(frozen=True)
class Choice:
    setting: Setting
    query_count: int


class TooSlowError(Exception):
    pass


class Calibration:
    def __init__(self, worker: Worker, exam: Exam) -> None:
        self.worker, self.exam = worker, exam
        self.ways = worker.system.ways(exam.column)
        self.trials: dict[Setting, Trial] = {}
        self.limit = math.inf  # The seconds a query beyond which a way is dropped.
        self.slow = all(self.pilot(Setting(w.name, w.least), 0) > SLOW_SECONDS for w in self.ways)

    def pilot(self, setting: Setting, turn: int) -> float:
        """The median seconds of a few spare queries."""
        spares = self.exam.spares[turn * STEP : (turn + 1) * STEP]
        results = self.exam.ask(self.worker, setting, spares)
        return statistics.median(seconds for seconds, _ in results)

    def attempt(self, way: Way, effort: int, count: int) -> Trial:
        """Stops early once the recall is out of reach, and raises once the way cannot win."""
        if self.slow and effort:
            effort = min(way.most, way.least << math.ceil(math.log2(effort / way.least)))
        setting = Setting(way.name, effort)
        trial = self.trials.setdefault(setting, Trial(self.exam, setting))
        allowed = (1 - TARGET_RECALL) * sum(map(wanted, self.exam.answers[:count]))
        while len(trial.seconds) < count and trial.missed <= allowed + 1e-9:
            trial.run_to(self.worker, min(len(trial.seconds) + STEP, count))
            if effort == way.least and min(trial.seconds) > self.limit:
                raise TooSlowError
        if not trial.reaches() and trial.median() > self.limit:
            raise TooSlowError
        return trial

    def least_effort(self, way: Way, count: int) -> Trial | None:
        def recall_at(effort: int) -> float:
            return self.attempt(way, effort, count).recall()

        with contextlib.suppress(TooSlowError):
            if efforts := bracket(recall_at, way.least, TARGET_RECALL, way.most):
                return self.attempt(way, efforts[-1], count)
        return None

    def ranked_ways(self, count: int) -> list[Way]:
        """Those that reach the recall, the fastest first. They are timed in interleaved rounds."""
        settings = {}
        for way in self.ways:
            if trial := self.least_effort(way, count):
                settings[way] = trial.setting
                self.limit = min(self.limit, CONTENDER_RATIO * trial.median())
        self.limit = math.inf
        if len(settings) < 2:
            return list(settings)
        rounds = [
            {way: self.pilot(setting, turn) for way, setting in settings.items()}
            for turn in range(PLAYOFF_ROUNDS)
        ]
        return sorted(settings, key=lambda way: statistics.median(times[way] for times in rounds))

    def choose(self) -> Choice:
        """If no setting reaches the recall, returns the one that came nearest."""
        count = len(self.exam.queries)
        if self.slow:
            count = min(count, SLOW_QUERIES)
        ranked = self.ranked_ways(min(count, HEAT_QUERIES)) if len(self.ways) > 1 else []
        for way in ranked + [way for way in self.ways if way not in ranked]:
            if trial := self.least_effort(way, count):
                return Choice(trial.setting, count)
        return Choice(max(self.trials.values(), key=Trial.recall).setting, count)
