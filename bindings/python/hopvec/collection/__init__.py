"""Documents with string ids, texts and metadata, on an index and SQLite.

collection.py   the public class
_ranking.py     the order of hits: rounds of vector and _keywords.py searches, and groups
_planner.py     a _filters.py tree as a list of matches or a test, with _columns.py in memory
_store.py       one state of documents and vectors together; _reader.py and _writer.py keep it so
_tables.py      the SQL, with metadata as _fields.py flattens it; _upgrade.py for release 1.0.0's
"""

from .collection import Collection
from .results import Document, Hit

__all__ = ["Collection", "Document", "Hit"]
