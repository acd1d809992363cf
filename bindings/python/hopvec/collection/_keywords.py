"""Keyword search, by FTS5's BM25."""

from __future__ import annotations

from .._convert import Ids
from ..errors import InvalidError
from ._tables import NO_NUMBERS, Tables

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


def ranked(tables: Tables, phrases: list[str], documents: int) -> Ids:
    """The documents with any of the phrases, best first."""
    common = max(documents // COMMON_SHARE, LEAST_COMMON)
    if len(phrases) > 1 and documents > common:
        sql = "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)"
        rare = [one for one in phrases if 0 < tables.value(sql, (one, common + 1)) <= common]
        phrases = rare or phrases
    if not phrases:
        return NO_NUMBERS
    # With a LIMIT, SQLite keeps the subquery apart, as bm25() needs.
    sql = "SELECT rowid AS number FROM words WHERE words MATCH ? ORDER BY bm25(words), 1 LIMIT -1"
    return tables.numbers(sql, (" OR ".join(phrases),))
