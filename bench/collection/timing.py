"""Times the chosen settings in interleaved rounds.

Each system runs in a new process, which is asked each query of a column once. So no system has
seen a timed filter before, while the recall is that of the very queries that are timed.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from .prepare import Entry
from .queries import FIRST_AFTER_OPENING
from .trial import Exam, Trial
from .worker import Session, Worker

ROUNDS = 5
WARMING_QUERIES = 10  # Before each round, as the other systems have since filled the CPU's caches.


@dataclass
class Timing:
    entry: Entry
    open_seconds: float
    first_seconds: float
    trials: dict[str, Trial] = field(default_factory=dict)  # By the column's name.


def open_and_ask(entry: Entry, worker: Worker, exam: Exam) -> Timing:
    """The files are in the operating system's cache, but the process has read none of them."""
    open_seconds = worker.call(Session.open)
    setting = entry.choices[exam.column.name].setting
    [(first_seconds, _)] = exam.ask(worker, setting, exam.spares[-1:])
    worker.call(Session.warm)
    return Timing(entry, open_seconds, first_seconds)


def time_column(exam: Exam, rivals: Sequence[tuple[Timing, Worker]]) -> None:
    name = exam.column.name
    for turn in range(ROUNDS):
        for timing, worker in rivals:
            if choice := timing.entry.choices.get(name):
                trial = timing.trials.setdefault(name, Trial(exam, choice.setting))
                warming = min(WARMING_QUERIES, 1 + choice.query_count // 50)
                exam.ask(worker, choice.setting, exam.spares[turn::ROUNDS][:warming])
                trial.run_to(worker, choice.query_count * (turn + 1) // ROUNDS)


def measure(entries: Sequence[Entry], exams: Sequence[Exam]) -> list[Timing]:
    first = next(exam for exam in exams if exam.column == FIRST_AFTER_OPENING)
    with contextlib.ExitStack() as stack:
        rivals = []
        for entry in entries:
            worker = stack.enter_context(entry.worker())
            rivals.append((open_and_ask(entry, worker, first), worker))
        for exam in exams:
            time_column(exam, rivals)
    return [timing for timing, _ in rivals]
