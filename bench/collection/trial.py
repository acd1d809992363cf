"""A column's queries with their answers, and the times and recall of one setting on them."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from compare.data import Vectors

from .judge import Hit, Judge, WrongResultError, missed, wanted
from .queries import Column, Query
from .systems.base import Setting
from .worker import Session, Worker

TARGET_RECALL = 0.98
SPARE_QUERIES = 100


class Exam:
    """The spare queries are for warming. Their vectors and filters are not among the others'."""

    def __init__(self, column: Column, judge: Judge, vectors: Vectors, texts: list[str]) -> None:
        self.column, self.judge = column, judge
        queries = column.queries(len(judge.documents), vectors, texts)
        self.spares, self.queries = queries[:SPARE_QUERIES], queries[SPARE_QUERIES:]
        # Fused ranks have no exact answer that is independent of the system.
        self.answers = [] if column.hybrid else judge.answers(self.queries)

    def ask(
        self, worker: Worker, setting: Setting, queries: Sequence[Query]
    ) -> list[tuple[float, list[Hit]]]:
        results = worker.call(Session.search, setting, queries)
        for query, (_, hits) in zip(queries, results, strict=True):
            try:
                self.judge.verify(query, hits)
            except WrongResultError as error:
                raise WrongResultError(f"{worker.system.name}, {setting}: {error}") from None
        return results


@dataclass
class Trial:
    exam: Exam
    setting: Setting
    seconds: list[float] = field(default_factory=list)
    wanted: int = 0
    missed: int = 0

    def run_to(self, worker: Worker, end: int) -> None:
        """Asks the queries before that one which it has not asked yet."""
        rows = slice(len(self.seconds), end)
        results = self.exam.ask(worker, self.setting, self.exam.queries[rows])
        self.seconds += [seconds for seconds, _ in results]
        for answer, (_, hits) in zip(self.exam.answers[rows], results, strict=False):
            self.wanted += wanted(answer)
            self.missed += missed(answer, hits)

    def recall(self) -> float:
        return (self.wanted - self.missed) / self.wanted if self.wanted else 1.0

    def reaches(self) -> bool:
        return self.recall() >= TARGET_RECALL

    def median(self) -> float:
        return statistics.median(self.seconds)
