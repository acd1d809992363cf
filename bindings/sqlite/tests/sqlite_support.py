"""Connections with the extension loaded, and vectors to put in them."""

import functools
import json
import math
import os
import random
import struct

import apsw

EXTENSION = os.environ["HOPVEC_SQLITE_EXTENSION"]
DIM = 8


def connect(path=":memory:", **options):
    db = apsw.Connection(str(path), **options)
    db.enableloadextension(True)
    db.loadextension(EXTENSION)
    db.execute("PRAGMA synchronous = OFF")
    return db


def blob(values):
    return struct.pack(f"<{len(values)}f", *values)


def floats(data):
    return struct.unpack(f"<{len(data) // 4}f", data)


@functools.cache
def vector(seed, dim=DIM):
    source = random.Random(str(seed))
    return blob([source.gauss(0, 1) for _ in range(dim)])


def rows(db, sql, *values):
    return list(db.execute(sql, values))


def column(db, sql, *values):
    return [row[0] for row in rows(db, sql, *values)]


def one(db, sql, *values):
    (value,) = column(db, sql, *values)
    return value


def stats(db, table="v"):
    return json.loads(one(db, "SELECT hopvec_stats(?)", table))


def fill(db, rowids, table="v", dim=DIM):
    """Inserts vector(rowid) for each rowid, and returns what it inserted."""
    added = {rowid: vector(rowid, dim) for rowid in rowids}
    own = db.getautocommit()
    if own:
        db.execute("BEGIN")
    db.executemany(f"INSERT INTO {table}(rowid, vector) VALUES (?, ?)", added.items())
    if own:
        db.execute("COMMIT")
    return added


def nearest(contents, query):
    return sorted(contents, key=lambda rowid: math.dist(floats(contents[rowid]), floats(query)))


def assert_holds(db, contents, table="v"):
    """The table has just these rows, to a scan and to a search, and passes its check."""
    assert dict(rows(db, f"SELECT rowid, vector FROM {table}")) == contents
    assert one(db, "SELECT hopvec_check(?)", table) == "ok"
    for rowid in list(contents)[-3:]:
        sql = f"SELECT rowid FROM {table} WHERE vector MATCH ? AND distance <= 0"
        assert rowid in column(db, sql, contents[rowid])
