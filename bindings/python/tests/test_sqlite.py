"""hopvec.sqlite.load(). The extension itself is tested in bindings/sqlite."""

import ctypes
import json
import sqlite3
import subprocess
import sys

import apsw
import pytest

import hopvec

CAN_LOAD = hasattr(sqlite3.Connection, "load_extension")


@pytest.fixture(params=[apsw.Connection, sqlite3.connect] if CAN_LOAD else [apsw.Connection])
def db(request):
    connection = request.param(":memory:")
    yield connection
    connection.close()


def one(db, sql, *values):
    ((value,),) = db.execute(sql, values)
    return value


def allowed(db):
    """Whether Python may load an extension, and whether SQL may."""

    def tries(load):
        with pytest.raises((apsw.Error, sqlite3.Error)) as caught:
            load("./no-such-extension")
        return "not authorized" not in str(caught.value)

    return tries(db.load_extension), tries(lambda path: one(db, "SELECT load_extension(?)", path))


def fill(db):
    db.execute("CREATE VIRTUAL TABLE v USING hopvec(dim=2)")
    db.execute("INSERT INTO v(rowid, vector) VALUES (1, '[1, 0]'), (2, '[0, 1]')")


def nearest(db):
    return one(db, "SELECT rowid FROM v WHERE vector MATCH '[0, 2]' AND k = 1")


@pytest.mark.parametrize("broken", [False, True])
@pytest.mark.parametrize("enabled", [None, False, True])
def test_loading_leaves_the_permission_as_it_was(db, enabled, broken, monkeypatch):
    if enabled is not None:
        db.enable_load_extension(enabled)
    before = allowed(db)
    if broken:
        monkeypatch.setattr(hopvec.sqlite, "_find", lambda name: __file__)
        with pytest.raises((apsw.Error, sqlite3.Error), match="test_sqlite"):
            hopvec.sqlite.load(db)
    else:
        hopvec.sqlite.load(db)
        assert one(db, "SELECT hopvec_version()") == hopvec.__version__
    assert allowed(db) == before


def test_a_connection_that_allows_only_python_to_load_stays_so():
    db = apsw.Connection(":memory:")
    db.config(apsw.SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 1)
    hopvec.sqlite.load(db)
    assert allowed(db) == (True, False)


def test_loading_again_loses_nothing_of_an_open_transaction(db):
    hopvec.sqlite.load(db)
    db.execute("BEGIN")
    fill(db)
    hopvec.sqlite.load(db)
    assert nearest(db) == 2
    db.execute("INSERT INTO v(rowid, vector) VALUES (3, '[0, 2]')")
    db.execute("COMMIT")
    assert (nearest(db), one(db, "SELECT hopvec_check('v')")) == (3, "ok")


def test_the_two_copies_of_the_library_do_not_mix(db, index):
    for path in (hopvec._core.__file__, hopvec.sqlite.extension_path()):
        assert not hasattr(ctypes.CDLL(path), "hopvec_create")
    hopvec.sqlite.load(db)
    fill(db)
    budget = index.stats().cache_bytes
    assert one(db, "SELECT hopvec_cache_bytes('v', '5M')") == 5 << 20
    assert json.loads(one(db, "SELECT hopvec_stats('v')"))["cache_bytes"] == 5 << 20
    assert index.stats().cache_bytes == budget != 5 << 20


def test_a_python_that_cannot_load_extensions_is_told_what_to_do():
    class Without(sqlite3.Connection):
        load_extension = enable_load_extension = None

    db = sqlite3.connect(":memory:", factory=Without if CAN_LOAD else sqlite3.Connection)
    with pytest.raises(hopvec.UnsupportedError, match=r"without loadable extensions.*apsw"):
        hopvec.sqlite.load(db)
    db.close()


def test_a_package_without_the_extension_says_what_it_lacked(db, monkeypatch, tmp_path):
    monkeypatch.setattr(hopvec._core, "__file__", str(tmp_path / "_core.so"))
    with pytest.raises(hopvec.UnsupportedError, match=r"3\.38.*libsqlite3-dev"):
        hopvec.sqlite.load(db)


def test_what_is_no_connection_is_refused(db):
    for wrong in ("notes.db", None, db.cursor()):
        with pytest.raises(TypeError, match="takes a connection of sqlite3 or apsw"):
            hopvec.sqlite.load(wrong)


def test_the_path_is_given_without_importing_a_host():
    code = "import hopvec, sys; hopvec.sqlite.extension_path(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sqlite3", "apsw"} & set(modules)
