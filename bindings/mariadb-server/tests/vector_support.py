"""Private servers, and a connection that holds the vector index to an exact scan."""

import collections
import contextlib
import math
import os
import random
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pymysql
import pytest
from mariadb_support import Client, blob, vector
from private_server import Server

HOME = Path(os.environ.get("HOPVEC_SERVER_DIR", "~/.cache/hopvec/mariadb-server")).expanduser()
PREFIX = HOME / "server"
STOCK = "mariadbd-stock"
ENGINES = ["InnoDB", "Aria", "MyISAM"]

PATIENCE_SECONDS = int(os.environ.get("HOPVEC_SERVER_PATIENCE", "90"))
EVERY_ROW = 1_000_000
WIDEST_SEARCH = 10_000
COLUMNS = "id INT NOT NULL, name VARCHAR(40) NOT NULL, tag INT, v VECTOR(8) NOT NULL"

CHANGED_SINCE_SNAPSHOT, DUPLICATE, LOCK_TIMEOUT, DEADLOCK = 1020, 1062, 1205, 1213
INTERRUPTED, XA_ROLLED_BACK, NO_PARENT = 1317, 1402, 1452


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition never came"
        time.sleep(0.15)  # InnoDB refreshes its list of transactions only after a rest of 0.1 s.


def point(number):
    """SQL for a vector of eight that depends on nothing but the SQL expression `number`."""
    parts = (f"SIN(({number}) * {100 * math.sqrt(p):.6f}e0)" for p in (2, 3, 5, 7, 11, 13, 17, 19))
    return f"VEC_FromText(JSON_ARRAY({', '.join(parts)}))"


def rows(first, last):
    """A SELECT of the usual columns, with these ids."""
    columns = f"seq AS id, CONCAT(seq, ' of the rows') AS name, seq MOD 10 AS tag, {point('seq')}"
    return f"SELECT {columns} AS v FROM seq_{first}_to_{last}"


def literal(data):
    return f"x'{data.hex()}'"


QUERY = literal(vector("query"))
DISTANCE = f"VEC_DISTANCE_EUCLIDEAN(v, {QUERY})"
NUMBERS = [blob([random.Random(n).gauss(0, 1)]) for n in range(4096)]


def long_vector(seed, dim):
    return b"".join(random.Random(seed).choices(NUMBERS, k=dim))


def compare(hits, scan, k):
    """`hits` must be the nearest `k` of `scan`, ties in any order. Rows end in their distance."""
    strays = collections.Counter(hits) - collections.Counter(scan)
    assert not strays, "the index gave rows that a scan does not, or gave them twice"
    nearest = sorted(scan, key=lambda row: row[-1])[:k]
    right = [row[-1] for row in hits] == [row[-1] for row in nearest]
    missed = [row[0] for row in set(nearest) - set(hits)]
    assert right, f"{len(hits)} hits for {len(nearest)}: they miss {missed}, or are out of order"


class Sql(Client):
    """A connection whose searches are exact, since they visit the whole of a small index."""

    def __init__(self, server):
        super().__init__(server)
        self.server = server
        self(f"SET mhnsw_ef_search = {WIDEST_SEARCH}")

    def run(self, *statements):
        for statement in statements:
            self(statement)

    def column(self, statement, *values):
        return [row[0] for row in self(statement, *values)]

    def create(self, table="t", count=100, keys="PRIMARY KEY (id)", engine="InnoDB", index=""):
        parts = ", ".join(filter(None, [COLUMNS, keys, f"VECTOR INDEX (v) {index}"]))
        self(f"CREATE TABLE {table} ({parts}) ENGINE={engine}")
        if count:
            self.insert(1, count, table)

    def insert(self, first, last, table="t"):
        self(f"INSERT INTO {table} (id, name, tag, v) {rows(first, last)}")

    def create_long(self, table, count, dim, index=""):
        self(
            f"CREATE TABLE {table} "
            f"(id INT PRIMARY KEY, v VECTOR({dim}) NOT NULL, VECTOR INDEX (v) {index})"
        )
        self.insert_long(table, range(count), dim)

    def insert_long(self, table, ids, dim):
        values = [(id, long_vector(id, dim).hex()) for id in ids]
        step = max(1, 500_000 // dim)
        for start in range(0, len(values), step):
            text = ",".join(f"({id}, x'{data}')" for id, data in values[start : start + step])
            self(f"INSERT INTO {table} VALUES {text}")

    def churn(self, table="t", seed=1):
        """Deletes some rows, changes some vectors and adds 20 rows. Each seed is good once."""
        base = 100_000 * seed
        self(f"DELETE FROM {table} WHERE id MOD 11 = {seed % 11}")
        self(f"UPDATE {table} SET v = {point(f'id + {base} + 0.5')} WHERE id MOD 3 = {seed % 3}")
        self.insert(base + 1, base + 20, table)

    def uses_index(self, statement, *values):
        return any(row[5] == "v" for row in self(f"EXPLAIN {statement}", *values))

    def scan(self, table="t", where="TRUE", distance=DISTANCE, lock=""):
        return self(f"SELECT *, {distance} FROM {table} IGNORE INDEX (v) WHERE {where} {lock}")

    def search(self, table="t", k=EVERY_ROW, where="TRUE", distance=DISTANCE, lock=""):
        return self(search_statement(table, k, where, distance, lock))

    def check(self, table="t", where="TRUE", distance=DISTANCE, lock="", ks=(10, 1, EVERY_ROW)):
        """Searches must agree with a scan, whose rows it returns, the nearest first."""
        found = {k: self.search(table, k, where, distance, lock) for k in ks}
        scan = self.scan(table, where, distance, lock)
        for k, hits in found.items():
            compare(hits, scan, k)
        self.check_single_columns(table, where, distance, lock, scan)
        if len(scan) > 1:  # The optimizer may take a smaller table for a constant.
            assert self.uses_index(search_statement(table, ks[0], where, distance))
        return sorted(scan, key=lambda row: row[-1])

    def check_single_columns(self, table, where, distance, lock, scan):
        """A search for a column of the primary key does without the rows."""
        for nth, (column, *_) in enumerate(
            self(f"SHOW COLUMNS FROM {table.split(' FOR ')[0]}")[:2]
        ):
            if column in ("id", "name", "k"):
                order = f"ORDER BY {distance} LIMIT {EVERY_ROW} {lock}"
                hits = self.column(
                    f"SELECT {column} FROM {table} FORCE INDEX (v) WHERE {where} {order}"
                )
                assert sorted(hits) == sorted(row[nth] for row in scan)

    def check_and_churn(self, table="t", seed=1):
        self.check(table)
        self.churn(table, seed)
        return self.check(table)

    def status(self, name):
        [(_, value)] = self("SHOW GLOBAL STATUS LIKE %s", f"Hopvec_{name}")
        return int(value)

    @contextlib.contextmanager
    def without(self, *counters):
        before = {name: self.status(name) for name in counters}
        yield
        assert {name: self.status(name) for name in counters} == before

    def unaided(self):
        """Within this, the index must be right without a repair and without a scan."""
        return self.without("repaired_vectors", "exact_scans")

    def wait_for_vectors(self, count):
        """Until the open indexes hold that many ids, dead ones included."""
        with contextlib.suppress(AssertionError):
            wait_until(lambda: self.status("vectors") == count)
        assert self.status("vectors") == count

    def error(self, statement, *values):
        with pytest.raises(pymysql.MySQLError) as caught:
            self(statement, *values)
        return caught.value.args[0]

    def set_global(self, name, value):
        """Until the end of the test."""
        self.server.changed_globals.setdefault(name, self.one(f"SELECT @@global.{name}"))
        self(f"SET GLOBAL {name} = %s", value)

    def wait_until_blocked(self, other):
        query = "SELECT trx_mysql_thread_id FROM information_schema.innodb_trx WHERE trx_state = %s"
        wait_until(lambda: other.connection.thread_id() in self.column(query, "LOCK WAIT"))


def search_statement(table="t", k=EVERY_ROW, where="TRUE", distance=DISTANCE, lock=""):
    return (
        f"SELECT *, {distance} AS distance FROM {table} FORCE INDEX (v) WHERE {where} "
        f"ORDER BY distance LIMIT {k} {lock}"
    )


class VectorServer(Server):
    read_timeout = PATIENCE_SECONDS

    def __init__(self, folder, template, listen):
        super().__init__(folder, listen=listen, base=PREFIX)
        self.template = template
        self.plugins.rmdir()
        self.plugins = PREFIX / "lib/plugin"
        self.indexes = self.data / "mysql/vector-indexes"
        self.connections = []
        self.changed_globals = {}

    def start(self, options=(), environment=None, stock=False):
        if self.template and not self.data.exists():
            shutil.copytree(self.template, self.data)
        self.program = STOCK if stock else "mariadbd"
        usual = ["--innodb-flush-log-at-trx-commit=2", "--loose-debug-no-sync"]
        super().start([*usual, *options], environment)

    def stop(self):
        """Shuts down cleanly, and fails rather than hangs."""
        if self.process:
            self.process.terminate()
            self.process.wait(PATIENCE_SECONDS)
            super().stop()

    def restart(self, *options, crash=False, stock=False):
        """Returns a new connection."""
        self.kill() if crash else self.stop()
        self.start(options, stock=stock)
        return self.sql()

    def sql(self):
        self.connections.append(connection := Sql(self))
        return connection

    def new_database(self):
        with self.connect() as connection:
            connection.query("DROP DATABASE IF EXISTS test")
            connection.query("CREATE DATABASE test")
        return self.sql()

    def client(self, program, *arguments, input=None):
        command = [PREFIX / "bin" / program, *self.client_options(), *arguments]
        done = subprocess.run(command, input=input, capture_output=True, timeout=PATIENCE_SECONDS)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def files(self):
        return set(self.indexes.glob("*.versioned"))

    def wait_for_keeper(self):
        """Watches it remove a dropped table's file, which takes it more than one round."""
        sql, others = self.sql(), self.files()
        sql.create("canary", 1, engine="MyISAM")
        [file] = self.files() - others
        sql("DROP TABLE canary")
        wait_until(lambda: not file.exists())
        sql.close()

    def check_health(self):
        log = self.log.read_text(errors="replace") if self.log.exists() else ""
        assert not self.process or self.process.poll() is None, f"the server died:\n{log}"
        assert not re.search(r"got signal|Assertion|terminate called", log), log

    def close_connections(self):
        while self.connections:
            self.connections.pop().close()

    def clear(self):
        """Undoes what a test did."""
        self.close_connections()
        sql = self.sql()
        while self.changed_globals:
            name, value = self.changed_globals.popitem()
            sql(f"SET GLOBAL {name} = %s", value)
        assert not sql("XA RECOVER")
        sql.run("DROP DATABASE IF EXISTS other", "DROP DATABASE test")
        self.close_connections()

    def reset(self):
        self.kill()
        self.close_connections()
        self.changed_globals.clear()
        shutil.rmtree(self.data)


@contextlib.contextmanager
def new_server(template=None, listen=False):
    """Not yet started. Its data is a copy of `template`. Afterwards nothing is left of it."""
    server = VectorServer(Path(tempfile.mkdtemp(prefix="hopvec")), template, listen)
    try:
        yield server
        server.check_health()
    finally:
        server.close_connections()
        server.destroy()
