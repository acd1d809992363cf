"""Keyword search, by FTS5's BM25."""

from __future__ import annotations

from .._convert import Ids
from ..errors import InvalidError
from ._tables import Tables

MOST_WORDS = 1024
# Ranking takes a microsecond for each document with any of the words. So where rarer words match,
# those are left out that are in more than a 20th of the documents, and in more than 1,000.
COMMON_SHARE = 20
LEAST_COMMON = 1000


def to_phrases(text: str) -> list[str]:
    """In quotes, a word is never syntax. One such as E-4471 matches its parts in a row."""
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {type(text).__name__}")
    words = dict.fromkeys(text.replace("\0", " ").split())
    if len(words) > MOST_WORDS:
        raise InvalidError(f"text has {len(words)} different words, but may have {MOST_WORDS}")
    return ['"' + word.replace('"', '""') + '"' for word in words]


class Keywords:
    """For one state."""

    def __init__(self, tables: Tables, documents: int) -> None:
        self._tables = tables
        self._documents = documents
        self._most = max(documents // COMMON_SHARE, LEAST_COMMON)
        self._common: set[str] = set()  # They are few, and slow to count.

    def _is_rare(self, phrase: str) -> bool:
        """False too if no document has it."""
        if phrase in self._common:
            return False
        sql = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)"
        count: int = self._tables.value(sql, (phrase, self._most + 1))
        if count > self._most and len(self._common) < MOST_WORDS:
            self._common.add(phrase)
        return 0 < count <= self._most

    def ranked(self, phrases: list[str]) -> Ids:
        """The documents with any of the phrases, best first."""
        if len(phrases) > 1 and self._documents > self._most:
            phrases = list(filter(self._is_rare, phrases)) or phrases
        # With a LIMIT, SQLite keeps the subquery apart, as bm25() needs.
        sql = """SELECT rowid AS number FROM words WHERE words MATCH ?
                 ORDER BY bm25(words), rowid LIMIT -1"""
        return self._tables.numbers(sql, (" OR ".join(phrases),))
