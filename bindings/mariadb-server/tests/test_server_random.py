"""Random transactions and searches from several connections, across kills.

HOPVEC_SERVER_RANDOM=SECONDS or SECONDS,SEED goes on with random phases for that long. The seed
fixes each connection's choices, but not how the connections interleave.
"""

import collections
import contextlib
import itertools
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pymysql
from mariadb_support import blob, floats, vector
from test_attached_random import FATES, mistreat
from test_attached_random import Run as AttachedRun
from vector_support import (
    CHANGED_SINCE_SNAPSHOT,
    DEADLOCK,
    DUPLICATE,
    EVERY_ROW,
    INTERRUPTED,
    LOCK_TIMEOUT,
    NO_PARENT,
    XA_ROLLED_BACK,
    compare,
    literal,
    wait_until,
)

SECONDS, SEED = map(int, f"{os.environ.get('HOPVEC_SERVER_RANDOM', '0')},1".split(",")[:2])
WRITERS = 4
ROWS = 80
# Only `child` has cascades. A scan that stands in for its index cannot hide a fault in the others.
TABLES = {
    "keyed": "PRIMARY KEY (id)",
    "keyless": "KEY (id)",
    "child": "PRIMARY KEY (id), "
    "FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE",
}
CONFLICTS = (DEADLOCK, LOCK_TIMEOUT, CHANGED_SINCE_SNAPSHOT, INTERRUPTED)


class GivenUp(Exception):
    """The server has ended the transaction, or it is best rolled back."""


class Run(AttachedRun):
    def __init__(self, server):
        super().__init__(server)
        # No vector comes twice and a row's key only grows, so a row that two scans see was there
        # between them.
        self.keys = {table: [0] for table in TABLES}


class Session:
    def __init__(self, run, name):
        self.run = run
        self.random = random.Random(f"{SEED} {name}")
        self.sql = run.server.sql()
        self.sql("SET innodb_lock_wait_timeout = 1")
        self.history = collections.deque(maxlen=30)

    def __call__(self, statement, *values):
        self.history.append(f"{statement[:200]} {values or ''}"[:300])
        try:
            return self.sql(statement, *values)
        except pymysql.MySQLError as error:
            self.history.append(f"  failed with {error}")
            if error.args[0] in CONFLICTS:
                self.run.note(f"error {error.args[0]}")
                raise GivenUp from error
            raise

    def repeat(self, step):
        """Until the server goes away. A wrong answer counts even then."""
        try:
            while not self.run.ending.is_set():
                step(self)
        except (pymysql.MySQLError, GivenUp, AssertionError) as error:
            if isinstance(error, AssertionError) or not self.run.ending.is_set():
                raise AssertionError("\n".join([str(error), *self.history])) from error
        finally:
            self.sql.close()

    # ---- Writes ------------------------------------------------------------------------------

    def serial(self):
        return next(self.run.serials)

    def vector(self):
        """Now and then one that is too large for hopvec."""
        values = floats(vector(self.serial()))
        return blob([x * 1e18 for x in values] if self.random.random() < 0.02 else values)

    def key(self, table):
        """Often one of a few, so that writers meet."""
        keys = self.run.keys[table]
        return self.random.choice(keys[:4] if self.random.random() < 0.2 else keys)

    def new_key(self, table):
        key = self.serial()
        if table == "child":
            self("INSERT INTO parent VALUES (%s)", key)
        return key

    def row(self, key):
        return key, "", self.serial(), self.vector()

    def add(self, table, rows, verb="INSERT", tail=""):
        self(f"{verb} INTO {table} VALUES {', '.join(['%s'] * len(rows))} {tail}", *rows)

    def new_rows(self, table, count):
        return [self.row(self.new_key(table)) for _ in range(count)]

    def insert(self, table):
        count = self.random.choice([1, 3, 25]) if len(self.run.keys[table]) < ROWS else 1
        self.add(table, self.new_rows(table, count))

    def insert_and_fail(self, table):
        rows = self.new_rows(table, self.random.choice([1, 12]))
        try:
            self.add(table, [*rows, (0, "", 0, b"bad")])
        except pymysql.MySQLError as error:
            if "Incorrect vector" not in str(error):
                raise
        else:
            raise AssertionError("a bad row went in")

    def replace(self, table):
        self.add(table, [self.row(self.key(table))], "REPLACE")

    def upsert(self, table):
        rows = [self.row(self.key(table)) for _ in range(2)]
        self.add(table, rows, tail="ON DUPLICATE KEY UPDATE v = VALUES(v)")

    def update_vector(self, table):
        self(f"UPDATE {table} SET v = %s WHERE id = %s LIMIT 1", self.vector(), self.key(table))

    def update_tag(self, table):
        self(f"UPDATE {table} SET tag = %s WHERE id = %s", self.serial(), self.key(table))

    def update_key(self, table):
        old = self.key(table)
        self(f"UPDATE {table} SET id = %s WHERE id = %s", self.new_key(table), old)

    def delete(self, table):
        count = 6 if len(self.run.keys[table]) > ROWS else 1
        self(f"DELETE FROM {table} WHERE id IN %s", [self.key(table) for _ in range(count)])

    def cascade_delete(self, _):
        self("DELETE FROM parent WHERE id = %s", self.key("child"))

    def cascade_key(self, _):
        lower, old = sorted([self.key("child"), self.key("child")])
        self("UPDATE parent SET id = %s WHERE id = %s", self.serial(), old)
        heir = self.random.choice([None, "old row", "new row"])
        if heir == "old row":
            self("UPDATE parent SET id = %s WHERE id = %s", old, lower)
        elif heir == "new row":
            self("INSERT INTO parent VALUES (%s)", old)
            self.add("child", [self.row(old)])

    WRITES = (
        *(insert, insert, insert_and_fail, replace, upsert, update_vector, update_vector),
        *(update_tag, update_key, delete, delete, cascade_delete, cascade_key),
    )

    def write(self):
        write = self.random.choice(self.WRITES)
        try:
            write(self, self.random.choice(list(TABLES)))
            self.run.note(write.__name__)
        except pymysql.MySQLError as error:
            if error.args[0] not in (NO_PARENT, DUPLICATE):
                raise

    # ---- Searches ----------------------------------------------------------------------------

    def choose_search(self):
        """Returns its limit, its statement, and that of the scan."""
        table, k = self.random.choice(list(TABLES)), self.random.choice([1, 3, 10, EVERY_ROW])
        distance = f"VEC_DISTANCE(v, {literal(vector(self.random.random()))})"
        where = f"id MOD {self.random.choice([1, 1, 2, 15])} = 0"
        scan = f"SELECT id, v, {distance} AS d FROM {table} IGNORE INDEX (v) WHERE {where}"
        return k, f"{scan.replace('IGNORE', 'FORCE')} ORDER BY d LIMIT {k}", scan

    def search(self):
        """The search and the scan are one statement, which has one snapshot."""
        k, search, scan = self.choose_search()
        rows = self(f"SELECT 1, s.* FROM ({search}) s UNION ALL SELECT 0, e.* FROM ({scan}) e")
        hits, exact = ([row[1:] for row in rows if row[0] == part] for part in (1, 0))
        compare(hits, exact, k)
        self.run.note("search")

    def locking_search(self):
        """It must find the rows that were there before it and are there after it."""
        k, search, scan = self.choose_search()
        self(f"SET SESSION TRANSACTION ISOLATION LEVEL {self.level()}")
        before = set(self(scan))
        with contextlib.suppress(GivenUp):
            hits = self(f"{search} {self.random.choice(['FOR UPDATE', 'LOCK IN SHARE MODE'])}")
            compare(hits, set(hits) | before & set(self(scan)), k)
            self.run.note("locking search")
        self.run.ending.wait(0.05)

    def old_snapshot(self):
        """Its first search may come long after it began, and its last after several keeper runs."""
        self("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        for _ in range(self.random.choice([1, 3, 20, 60 if SECONDS else 10])):
            if self.run.ending.wait(0.15):
                return
            self.search()
        self("COMMIT")
        self.run.note("old snapshot")

    # ---- Transactions ------------------------------------------------------------------------

    def level(self):
        return self.random.choice(["READ COMMITTED", "REPEATABLE READ"])

    def work(self, savepoints=True):
        saved = False
        for _ in range(self.random.randint(1, 8)):
            choice = self.random.random()
            if choice < 0.3:
                self.search()
            elif choice < 0.85 or not savepoints:
                self.write()
            elif saved:
                self("ROLLBACK TO mark")
                self.run.note("savepoint")
            else:
                self("SAVEPOINT mark")
                saved = True

    def transaction(self):
        table = self.random.choice(list(TABLES))
        self.run.keys[table] = self.sql.column(f"SELECT id FROM {table} ORDER BY id") or [0]
        self(f"SET SESSION TRANSACTION ISOLATION LEVEL {self.level()}")
        self(f"SET innodb_snapshot_isolation = {self.random.choice(['ON', 'OFF'])}")
        kind = self.random.choice(["autocommit", "begin", "begin", "xa"])
        if kind == "xa":
            self.xa_transaction()
        elif kind == "autocommit":
            with contextlib.suppress(GivenUp):
                self.work(savepoints=False)
        else:
            self("BEGIN")
            try:
                self.work()
                self("COMMIT" if self.random.random() < 0.7 else "ROLLBACK")
            except GivenUp:
                self("ROLLBACK")

    def xa_transaction(self):
        xid = f"x{self.serial()}"
        self("XA START %s", xid)
        try:
            self.work()
        except GivenUp:
            with contextlib.suppress(pymysql.OperationalError):  # A deadlock has ended it already.
                self("XA END %s", xid)
            self("XA ROLLBACK %s", xid)
            return
        self("XA END %s", xid)
        self("XA PREPARE %s", xid)
        time.sleep(self.random.random() / 50)
        self(f"XA {self.random.choice(['COMMIT', 'ROLLBACK'])} %s", xid)
        self.run.note("xa")

    def disturb(self):
        """Closes the tables under the others, or changes the size of the cache."""
        self.run.ending.wait(self.random.random())
        if self.random.random() < 0.5:
            self("FLUSH TABLES")
        else:
            self("SET GLOBAL mhnsw_max_cache_size = %s", self.random.choice([1, 16]) << 20)

    # ---- Across a restart --------------------------------------------------------------------

    def leave_prepared(self):
        xid = f"left {self.serial()}"
        self("SET innodb_lock_wait_timeout = 100")
        self("XA START %s", xid)
        with contextlib.suppress(GivenUp):
            self.add("keyed", self.new_rows("keyed", 3))
            self("XA END %s", xid)
            self("XA PREPARE %s", xid)

    def prepared(self):
        return [row[3].decode() for row in self("XA RECOVER")]

    def end_prepared(self, xids):
        for xid in sorted(xids, reverse=True):  # First the writers', which hold up others.
            time.sleep(self.random.random() * (1.5 if " " in xid else 0.1))
            try:
                self(f"XA {self.random.choice(['COMMIT', 'COMMIT', 'ROLLBACK'])} %s", xid)
                self.run.note("recovered xa")
            except pymysql.OperationalError as error:
                assert error.args[0] == XA_ROLLED_BACK  # It had written nothing.


def run_phase(run, name, seconds, crash=True, until_removal=False):
    """Runs all kinds of connection, and ends the server under them."""
    admin = Session(run, name)
    steps = [Session.transaction] * WRITERS
    steps += [Session.old_snapshot, Session.locking_search, Session.disturb]
    sessions = [Session(run, f"{name} {nth}") for nth in range(len(steps))]
    recovered = admin.prepared()
    run.ending.clear()
    with ThreadPoolExecutor(len(steps)) as pool:
        threads = [
            pool.submit(session.repeat, step) for session, step in zip(sessions, steps, strict=True)
        ]

        def go_on_until(condition):
            wait_until(lambda: any(thread.done() for thread in threads) or condition())

        try:
            began, searches = time.monotonic(), run.met["search"]
            admin.end_prepared(recovered)
            go_on_until(lambda: time.monotonic() > began + seconds)
            go_on_until(lambda: run.met["search"] > searches + 20)
            if until_removal:
                go_on_until(lambda: admin.sql.status("removed_vectors"))
            for counter in ("removed_vectors", "repaired_vectors", "exact_scans"):
                run.note(counter, admin.sql.status(counter))
            admin.leave_prepared()
            run.server.check_health()
        finally:
            run.ending.set()
            run.server.kill() if crash else run.server.stop()
        for thread in threads:
            thread.result()


def test_random_transactions_and_kills(server):
    source, run = random.Random(SEED), Run(server)
    admin = Session(run, "first")
    admin("CREATE TABLE parent (id INT PRIMARY KEY)")
    for table, keys in TABLES.items():
        admin.sql.create(table, 0, keys)
        admin.add(table, admin.new_rows(table, ROWS))
    copies = collections.defaultdict(list)

    def restart(fate):
        for file in sorted(server.files()):
            mistreat(file, fate if copies[file] else "left", copies[file], source)
        server.start()

    # A clean stop commits the files, which a short phase would otherwise leave empty.
    run_phase(run, "clean", 2, crash=False)
    restart("left")
    run_phase(run, "removal", 4, crash=False, until_removal=True)
    restart("left")
    for fate in FATES:
        run_phase(run, fate, 3 + 2 * source.random())
        restart(fate)
    run_phase(run, "after", 2)
    restart("left")

    deadline = time.monotonic() + SECONDS
    for nth in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
        seconds = 0.2 + source.choice([1, 5, 25]) * source.random()
        run_phase(run, nth, seconds, crash=source.random() < 0.8)
        restart(source.choice(FATES))

    admin = Session(run, "last")
    admin.end_prepared(admin.prepared())
    sql = admin.sql
    # The index may leave out the vectors that hopvec refuses, but must keep no dead id.
    wait_until(lambda: sum(len(sql.check(table)) for table in TABLES) >= sql.status("vectors"))

    print(dict(run.met))
    wanted = ["removed_vectors", "repaired_vectors", "savepoint", "xa", "recovered xa"]
    wanted += ["old snapshot", "locking search", *(write.__name__ for write in Session.WRITES)]
    assert [event for event in wanted if not run.met[event]] == []
