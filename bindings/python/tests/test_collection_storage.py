"""Crashes, readers beside a writer, forks, and folders that are replaced, copied or damaged."""

import contextlib
import itertools
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import hopvec
from hopvec import Collection
from hopvec.collection import _writer

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

RELEASED = Path(__file__).parents[3] / "tests/store/fixtures/format1-langchain"
FILES = ["documents.sqlite", "vectors.hopvec"]


def put(docs, **places):
    """Each document's vector, text and metadata say the same number."""
    values = places.values()
    docs.add(places, [[n] for n in values], [f"w{n}" for n in values], [{"n": n} for n in values])


def make(path, **places):
    docs = Collection(path, metric="l2")
    put(docs, **places)
    return docs


def contents(docs):
    hits = docs.search([0], 10_000, where={"n": {"$gte": 0}})
    assert all(hit.text == f"w{hit.distance:.0f}" for hit in hits)
    assert len({hit.id for hit in hits}) == len(hits)
    return {hit.id: hit.metadata["n"] for hit in hits}


def start(work):
    """In a forked child, whose exit status says whether `work` raised."""
    child = os.fork()
    if child == 0:
        try:
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    return child


def finish(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


# ---- Faults at every step ----


def at_each_step(on_step, action):
    """Calls `on_step` after each call that a write makes into SQLite or the index."""

    def profile(frame, event, function):
        owner = getattr(function, "__self__", None)
        if event == "c_return" and isinstance(owner, hopvec.Index | sqlite3.Connection):
            on_step()

    sys.setprofile(profile)
    try:
        action()
    finally:
        sys.setprofile(None)


def with_fault(nth, fault, action):
    steps = itertools.count()
    at_each_step(lambda: next(steps) == nth and fault(), action)
    return next(steps) > nth


def interrupt():
    raise KeyboardInterrupt


def die():
    os.kill(os.getpid(), signal.SIGKILL)


OLD = {"a": 1, "b": 2}
CHANGES = {
    "first": ({}, lambda docs: put(docs, a=1), {"a": 1}),
    "replace": (OLD, lambda docs: put(docs, b=3, c=4), {"a": 1, "b": 3, "c": 4}),
    "delete": (OLD, lambda docs: docs.delete(where={"n": 1}), {"b": 2}),
    "metadata": (OLD, lambda docs: docs.set_metadata(OLD, [{"n": 7}] * 2), {"a": 7, "b": 7}),
    "compact": (OLD, Collection.compact, OLD),
}


@pytest.mark.parametrize("killed", [True, False], ids=["SIGKILL", "Ctrl-C"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_fault_at_any_step_leaves_the_old_or_the_new(tmp_path, killed, change):
    old, change, new = CHANGES[change]

    def is_stopped(path, nth):
        if killed:
            return finish(start(lambda: with_fault(nth, die, lambda: change(Collection(path)))))
        with Collection(path) as docs:
            try:
                with_fault(nth, interrupt, lambda: change(docs))
            except KeyboardInterrupt:
                assert contents(docs) in (old, new)
                docs.delete(["absent"])
                return True
        return False

    outcomes = []
    for nth in itertools.count():
        path = tmp_path / str(nth)
        make(path, **old).close()
        with Collection(path, read_only=True) as reader:
            stopped = is_stopped(path, nth)
            assert stopped in (0, True, -signal.SIGKILL)
            outcomes.append(contents(reader))
            assert len(reader.search([0], 1)) == min(1, len(outcomes[-1]))
            with Collection(path) as docs:
                assert contents(docs) == outcomes[-1] in (old, new)
                put(docs, z=9)
            assert contents(reader) == outcomes[-1] | {"z": 9}
        with hopvec.Index.open(path / "vectors.hopvec") as index:
            index.check()
            assert len(index) == len(outcomes[-1]) + 1
        if not stopped:
            break
    assert outcomes[0] == old
    assert outcomes[-2] == new


@pytest.mark.parametrize("change", CHANGES)
def test_searches_at_any_step_of_a_write_neither_wait_nor_see_half(tmp_path, change):
    """The write stands still until they have answered."""
    old, change, new = CHANGES[change]
    seen = []
    with make(tmp_path, **old) as docs, Collection(tmp_path, read_only=True) as reader:

        def look():
            seen.append(contents(reader))
            with Collection(tmp_path, read_only=True) as fresh:
                assert contents(fresh) == seen[-1]
            if not docs._store._lock._is_owned():
                assert pool.submit(contents, docs).result(60) == seen[-1]

        with ThreadPoolExecutor(1) as pool:
            at_each_step(look, lambda: change(docs))
    assert [state for state, _ in itertools.groupby(seen)] == [old, new][: 1 + (old != new)]


@pytest.mark.parametrize("change", ["replace", "delete", "metadata", "compact"])
def test_a_write_at_any_step_of_a_search(tmp_path, change):
    old, change, new = CHANGES[change]
    outcomes = []
    for nth in range(20):
        with (
            make(tmp_path / str(nth), a=1) as docs,
            Collection(docs.path, read_only=True) as reader,
        ):
            put(docs, b=2)
            with_fault(nth, lambda: change(docs), lambda: outcomes.append(contents(reader)))
    assert outcomes[0] == new
    assert outcomes[-1] == old
    assert all(outcome in (old, new) for outcome in outcomes)


def test_reading_processes_beside_a_busy_writer(tmp_path):
    ids = [f"d{n}" for n in range(30)]

    def read():
        with Collection(tmp_path, read_only=True) as reader:
            while (found := contents(reader)) != {"end": 0}:
                if "end" not in found:
                    assert len(found) == len(ids)
                    assert len({n // 100 for n in found.values()}) == 1

    with make(tmp_path, **{id: n for n, id in enumerate(ids)}) as docs:
        children = [start(read), start(read)]
        try:
            for turn in range(1, 100):
                put(docs, **{id: 100 * turn + n for n, id in enumerate(ids)})
                if turn % 25 == 0:
                    docs.compact()
        finally:
            put(docs, end=0)
            docs.delete(ids)
    assert list(map(finish, children)) == [0, 0]


@pytest.mark.parametrize("in_memory", [True, False])
def test_threads_share_a_collection(tmp_path, in_memory):
    docs = make(None if in_memory else tmp_path, **{f"d{n}": n for n in range(5)})

    def work(number):
        if number % 3 == 0:
            put(docs, **{f"d{number % 5}": number})
        return len(contents(docs))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(300))) == {5}


@pytest.mark.parametrize("in_memory", [True, False])
@pytest.mark.parametrize("fault", ["a vector", "a text", "Ctrl-C"])
def test_a_large_add_that_fails_on_either_thread(tmp_path, fault, in_memory):
    def progress(done, total):
        if fault == "Ctrl-C":
            interrupt()

    docs = Collection(None if in_memory else tmp_path, metric="l2", threads=2)
    put(docs, **OLD)
    ids, vectors, texts = ["a", *range(4999)], np.arange(5000.0)[:, None], ["text"] * 5000
    vectors[-1] = np.nan if fault == "a vector" else 0
    texts[-1] = "\ud800" if fault == "a text" else ""
    with pytest.raises(KeyboardInterrupt if fault == "Ctrl-C" else hopvec.InvalidError):
        docs.add(ids, vectors, texts, [{"n": 0}] * 5000, progress=progress)
    assert contents(docs) == OLD
    put(docs, c=3)
    assert contents(docs) == OLD | {"c": 3}
    assert len(docs) == len(docs._store._index) == 3


def test_a_full_disk_loses_nothing(tmp_path):
    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        docs, refused = Collection(tmp_path), 0
        for limit in range(20_000, 2_000_000, 20_000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
            try:
                docs.add(
                    ["b", *range(99)], [[5]] * 100, ["w5"] * 100, [{"n": 5, "x": "x" * 999}] * 100
                )
                break
            except hopvec.StorageError:
                refused += 1
                assert contents(docs) == OLD
        assert refused > 5

    make(tmp_path, **OLD).close()
    assert finish(start(fill)) == 0
    assert len(contents(Collection(tmp_path))) == 101


def test_the_log_does_not_grow_beside_readers_that_overlap(tmp_path, monkeypatch):
    monkeypatch.setattr(_writer, "MOST_LOG_BYTES", 1 << 18)
    monkeypatch.setattr(_writer, "SECONDS_FOR_READERS", 60)
    docs, sizes = make(tmp_path, a=1), []
    reader = sqlite3.connect(tmp_path / FILES[0], isolation_level=None, check_same_thread=False)
    for n in range(30):
        reader.executescript("BEGIN; SELECT * FROM states")
        leaving = threading.Timer(0.02, reader.rollback)
        leaving.start()
        docs.set_metadata(["a"], [{"n": str(n) * 10_000}])
        leaving.join()
        sizes.append((tmp_path / f"{FILES[0]}-wal").stat().st_size)
    assert 0 < max(sizes) <= 1 << 18


# ---- Writers ----


@pytest.mark.parametrize("forks", [False, True])
def test_a_process_may_open_a_folder_twice(tmp_path, forks):
    first, second = make(tmp_path, a=1), Collection(tmp_path / ".", cache_bytes=1 << 21)
    put(second, b=2)
    assert first._store._index.stats().cache_bytes == 1 << 21
    first.close()
    put(second, c=3)
    assert contents(second) == {"a": 1, "b": 2, "c": 3}
    if forks:
        assert finish(start(lambda: None)) == 0
    shutil.rmtree(tmp_path)
    assert contents(make(tmp_path, d=4)) == {"d": 4}
    for change in (
        second.count,
        lambda: put(second, e=5),
        lambda: second.set_metadata(["a"], [{}]),
    ):
        with pytest.raises(hopvec.StorageError, match="removed or replaced"):
            change()
    second.close()
    assert contents(Collection(tmp_path)) == {"d": 4}


def test_another_process_is_refused_at_once_or_waits(tmp_path):
    code = "import sys, hopvec; docs = hopvec.Collection(sys.argv[1]); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as other:
        other.stdout.readline()
        for timeout in (0, 0.05):
            with pytest.raises(hopvec.BusyError, match="another process"):
                Collection(tmp_path, timeout=timeout)
        threading.Timer(0.05, other.kill).start()
        assert len(Collection(tmp_path, timeout=60)) == 0


def test_a_collection_that_is_dropped_frees_its_folder(tmp_path):
    make(tmp_path, a=1)
    assert finish(start(lambda: put(Collection(tmp_path), b=2))) == 0


def test_a_forked_child_follows_the_writer_and_does_not_hold_its_lock(tmp_path):
    docs = make(tmp_path, a=1)

    def child():
        with pytest.raises(hopvec.ReadOnlyError):
            put(docs, x=5)
        os.write(ready, b".")
        while contents(docs) != {"a": 1, "b": 2, "c": 3}:
            pass

    waiting, ready = os.pipe()
    process = start(child)
    os.read(waiting, 1)
    try:
        put(docs, b=2)
        docs.close()
        make(tmp_path, c=3).close()
    except BaseException:
        os.kill(process, signal.SIGKILL)
        raise
    assert finish(process) == 0


# ---- Folders ----


def rebuild(path, other):
    shutil.rmtree(path.resolve())
    shutil.copytree(other, path.resolve())


def rename_over(path, other):
    target = path.resolve()
    target.rename(target.with_name("former"))
    other.rename(target)


def flip(path, other):
    path.with_name("next").symlink_to(other)
    path.with_name("next").rename(path)


@pytest.mark.parametrize("replace", [rebuild, rename_over, flip])
def test_a_reader_follows_a_replaced_folder_at_any_step(tmp_path, replace):
    """The two folders have one history up to their last writes, and the same numbers."""
    outcomes = []
    for nth in range(24):
        first, second, link = (tmp_path / str(nth) / name for name in ("first", "second", "link"))
        with make(first, a=1) as docs:
            link.symlink_to(first)
            reader = Collection(link, read_only=True)
            docs.backup(second)
            put(docs, cats=2)
        make(second, dogs=3).close()
        if nth % 2:
            reader.warm(["n"])
            assert finish(start(lambda: None)) == 0
        look = lambda: outcomes.append(contents(reader))  # noqa: B023, E731
        if not with_fault(nth // 2, lambda: replace(link, second), look):  # noqa: B023
            replace(link, second)
        assert outcomes[-1] in ({"a": 1, "cats": 2}, {"a": 1, "dogs": 3})
        assert contents(reader) == contents(Collection(link)) == {"a": 1, "dogs": 3}


def test_a_reader_outlasts_a_missing_folder(tmp_path):
    make(tmp_path / "docs", a=1).close()
    reader = Collection(tmp_path / "docs", read_only=True)
    shutil.rmtree(tmp_path / "docs")
    with pytest.raises(FileNotFoundError):
        reader.count()
    with Collection(tmp_path / "docs") as docs:
        assert len(reader) == 0
        docs.add(["wide"], [[1, 2, 3]])
        assert reader.search([1, 2, 3])[0].id == "wide"


@pytest.mark.parametrize("read_only", [True, False])
@pytest.mark.parametrize("damage", ["missing", "another's", "older", "garbage"])
@pytest.mark.parametrize("name", FILES)
def test_files_that_do_not_go_together_are_refused(tmp_path, name, damage, read_only):
    path = tmp_path / "docs"
    make(tmp_path / "another's", a=5, b=6).close()
    with make(path, a=1, b=2) as docs:
        docs.backup(tmp_path / "older")
        put(docs, a=3)
    (path / name).unlink()
    if damage == "garbage":
        (path / name).write_bytes(b"garbage " * 4096)
    elif damage != "missing":
        shutil.copy(tmp_path / damage / name, path)
    before = [(path / file).read_bytes() for file in FILES if file != name]
    with pytest.raises(hopvec.CorruptError):
        Collection(path, read_only=read_only)
    assert before == [(path / file).read_bytes() for file in FILES if file != name]


@pytest.mark.parametrize("read_only", [True, False])
@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("PRAGMA user_version = 3", hopvec.NewerFormatError),
        ("CREATE TABLE orders (n)", hopvec.CorruptError),
        ("CREATE TABLE documents (title)", hopvec.CorruptError),
    ],
)
def test_a_database_of_another_kind_is_left_alone(tmp_path, sql, error, read_only):
    with contextlib.closing(sqlite3.connect(tmp_path / FILES[0])) as other:
        other.execute(sql)
    before = (tmp_path / FILES[0]).read_bytes()
    with pytest.raises(error):
        Collection(tmp_path, read_only=read_only)
    assert (tmp_path / FILES[0]).read_bytes() == before


@pytest.mark.parametrize("source", ["memory", "writer", "reader"])
def test_backup(tmp_path, source):
    docs = make(None if source == "memory" else tmp_path / "docs", a=1, b=2)
    put(docs, b=3)
    if docs.path:
        for path in (tmp_path / "docs", *(tmp_path / "docs").iterdir()):
            path.chmod(0o700 if path.is_dir() else 0o600)
    copied = Collection(docs.path, read_only=True) if source == "reader" else docs
    copied.backup(tmp_path / "copies/1")
    with pytest.raises(hopvec.ExistsError):
        copied.backup(tmp_path / "copies/1")
    assert [path.name for path in (tmp_path / "copies").iterdir()] == ["1"]
    if docs.path:
        assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "copies").rglob("*"))
    put(docs, c=4)
    assert contents(make(tmp_path / "copies/1", d=5)) == {"a": 1, "b": 3, "d": 5}


def test_compaction_gives_back_space(tmp_path):
    def size():
        return sum(path.stat().st_size for path in tmp_path.iterdir())

    with make(tmp_path, **{f"d{n}": n for n in range(5000)}) as docs:
        reader = Collection(tmp_path, read_only=True)
        assert len(contents(reader)) == 5000
        full = size()
        docs.delete(where={"n": {"$gte": 3}})
        docs.compact()
        assert size() < full / 10
        assert contents(docs) == contents(reader) == {"d0": 0, "d1": 1, "d2": 2}


@pytest.mark.parametrize("kind", ["closed", "backup", "released", "stripped"])
def test_a_reader_needs_no_right_to_write(kind):
    def read():
        if os.getuid() == 0:
            os.setuid(65534)
        if kind == "stripped":
            with pytest.raises(hopvec.StorageError, match="needs its -wal and -shm"):
                Collection(path, read_only=True)
        else:
            assert len(Collection(path, read_only=True)) == (20 if kind == "released" else 1)

    with tempfile.TemporaryDirectory() as public:
        path = Path(public) / "docs"
        if kind == "released":
            shutil.copytree(RELEASED, path)
        elif kind == "backup":
            make(None, a=1).backup(path)
        else:
            make(path, a=1).close()
        for each in path.glob("*.sqlite-*") if kind == "stripped" else []:
            each.unlink()
        for each in (*path.iterdir(), path, path.parent):
            each.chmod(0o555)
        assert finish(start(read)) == 0


# ---- Folders of release 1.0.0 ----


def everything(path, **options):
    with Collection(path, **options) as docs:
        return docs.search([1, 0, 0, 0], 100, text="é", where={"tags": {"$contains": None}})


def test_an_upgrade_that_is_killed_at_any_step_loses_nothing(tmp_path):
    wanted = everything(shutil.copytree(RELEASED, tmp_path / "read"), read_only=True)
    assert len(wanted) == 20
    assert all((tmp_path / "read" / n).read_bytes() == (RELEASED / n).read_bytes() for n in FILES)
    for nth in itertools.count():
        path = shutil.copytree(RELEASED, tmp_path / str(nth))
        status = finish(start(lambda: with_fault(nth, die, lambda: Collection(path))))  # noqa: B023
        assert everything(path, read_only=True) == everything(path) == wanted
        if status != -signal.SIGKILL:
            break
    assert (status, nth > 10) == (0, True)


@pytest.mark.parametrize(
    "value", [["\ud800"], {"\ud800": 1}, [np.inf, 2**80], [[[]]], {"": {"": 1}}]
)
def test_all_metadata_that_the_release_took_is_upgraded(tmp_path, value):
    path = shutil.copytree(RELEASED, tmp_path / "docs")
    with contextlib.closing(sqlite3.connect(path / FILES[0])) as database, database:
        sql = "UPDATE documents SET metadata = ? WHERE id = 'doc-1'"
        database.execute(sql, (json.dumps({"x": value}),))
    (found,) = Collection(path).list({"x": {"$eq": value}})
    assert (found.id, found.metadata) == ("doc-1", {"x": value})


def test_a_reader_follows_a_released_writer_and_then_the_upgrade(tmp_path):
    path = shutil.copytree(RELEASED, tmp_path / "docs")
    reader = Collection(path, read_only=True)
    with hopvec.Index.open(path / FILES[1]) as index:
        index.add([500, 501], [[0, 0, 0, 1], [0, 0, 1, 0]])
    assert len(reader.search([0, 0, 0, 1], 100)) == 20
    with contextlib.closing(sqlite3.connect(path / FILES[0])) as database, database:
        database.execute("DELETE FROM documents WHERE id = 'doc-1'")
        database.execute("INSERT INTO documents VALUES (500, 'new', '', '{}')")
    for _ in range(2):
        ids = [hit.id for hit in reader.search([0, 0, 0, 1], 100)]
        assert (ids[0], len(ids), "doc-1" in ids) == ("new", 20, False)
        Collection(path).close()
    Collection(path).add(["newer"], np.array([[0, 1, 0, 0]]))
    assert reader.search([0, 1, 0, 0], 1)[0].id == "newer"


def test_the_release_cannot_write_to_an_upgraded_folder(tmp_path):
    """This is among the first statements of its writer, which would otherwise do harm."""
    make(tmp_path, a=1).close()
    with contextlib.closing(sqlite3.connect(tmp_path / FILES[0])) as database:
        sql = "CREATE INDEX IF NOT EXISTS fields_by_value ON fields (key, value)"
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.execute(sql)
