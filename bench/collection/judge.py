"""Checks each returned document, and scores the results against the exact answers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .documents import Documents, Metadata
from .queries import K, Query

TIE = 1e-6  # Similarities this close differ only by rounding.

Hit = tuple[str, str, Metadata]  # Its id, text and metadata.


class WrongResultError(Exception):
    pass


class Judge:
    def __init__(self, documents: Documents) -> None:
        self.documents = documents
        self.rows = {name: row for row, name in enumerate(documents.ids)}
        self.numbers = np.array(documents.field("n"))
        self.tenants = np.array(documents.field("tenant"))

    def verify(self, query: Query, hits: Sequence[Hit]) -> None:
        """Raises unless the hits are distinct, pass the filter and are what was loaded."""
        for name, text, metadata in hits:
            if name not in self.rows:
                raise WrongResultError(f"{name!r} was never loaded")
            if text != self.documents.texts[self.rows[name]]:
                raise WrongResultError(f"{name} has the text {text!r}")
            if metadata != self.documents.metadatas[self.rows[name]]:
                raise WrongResultError(f"{name} has the metadata {metadata}")
            if query.filter and not query.filter.passes(metadata):
                raise WrongResultError(f"{name}, with {metadata}, does not pass {query.filter}")
        keys = [metadata[query.group_by] if query.group_by else name for name, _, metadata in hits]
        if len(hits) > K or len(set(keys)) < len(keys):
            raise WrongResultError(f"{keys} are not at most {K} distinct results")

    def answers(self, queries: Sequence[Query]) -> list[set[str]]:
        """The K nearest that pass, or the nearest of each of K groups, with any that tie."""
        similarities = np.stack([query.vector for query in queries]) @ self.documents.vectors.T
        return [self.answer(*pair) for pair in zip(queries, similarities, strict=True)]

    def answer(self, query: Query, similarities: np.typing.NDArray[np.float32]) -> set[str]:
        passing = np.ones(len(similarities), dtype=bool)
        if where := query.filter:
            passing &= (where.low <= self.numbers) & (self.numbers < where.high)
            if where.tenant:
                passing &= self.tenants == where.tenant
        rows = np.flatnonzero(passing)
        best: dict[object, float] = {}
        answer = set()
        last = -np.inf
        for row in rows[np.argsort(-similarities[rows])]:
            similarity = float(similarities[row])
            if similarity < last - TIE:
                break
            group = self.documents.metadatas[row][query.group_by] if query.group_by else row
            if similarity >= best.setdefault(group, similarity) - TIE:
                answer.add(self.documents.ids[row])
            if len(best) == K:
                last = min(best.values())
        return answer


def wanted(answer: set[str]) -> int:
    return min(K, len(answer))


def missed(answer: set[str], hits: Sequence[Hit]) -> int:
    return wanted(answer) - sum(name in answer for name, _, _ in hits)
