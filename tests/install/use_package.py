"""Uses an installed package as a user would: from Python, as a command and through SQL.

Usage: python use_package.py [--bare] COMMAND...

It works in the current folder. COMMAND starts `hopvec`, perhaps under an emulator.
--bare is for a package built without SQLite's headers and zlib's.
"""

import argparse
import gzip
import json
import os
import signal
import sqlite3
import subprocess
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import hopvec

VECTORS = np.random.default_rng(1).normal(size=(80, 70)).astype("<f4")
QUERY = VECTORS[7] + np.float32(0.25)
DISTANCES = np.linalg.norm(VECTORS - QUERY, axis=1)
NEAREST = np.argsort(DISTANCES)[:5].tolist()


@contextmanager
def raises(kind, words):
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} about {words}")


def use_python():
    for name in hopvec.kernels():
        with hopvec.Index(70, path=f"{name}.hopvec", kernel=name) as index:
            index.add(range(len(VECTORS)), VECTORS, threads=2)
            ids, distances = index.search(QUERY, k=5)
        assert ids.tolist() == NEAREST, name
        assert np.allclose(distances, DISTANCES[NEAREST], rtol=1e-5), name


def use_command(command, bare):
    def run(*arguments):
        return subprocess.run([*command, *arguments], capture_output=True, text=True)

    np.savetxt("vectors.csv", VECTORS, delimiter=",")
    text = Path("vectors.csv").read_bytes()
    Path("vectors.csv.gz").write_bytes(gzip.compress(text))
    for source in ["vectors.csv"] if bare else ["vectors.csv", "vectors.csv.gz"]:
        built = run("build", source, f"{source}.hopvec")
        assert built.returncode == 0, built.stderr
        found = run("search", f"{source}.hopvec", str(QUERY.tolist()), "-k5", "--json")
        assert json.loads(found.stdout)["ids"] == NEAREST, found
        with hopvec.Index.open(f"{source}.hopvec") as index:
            assert index.search(QUERY, k=5)[0].tolist() == NEAREST
    if bare:
        assert "zlib" in run("build", "vectors.csv.gz", "none.hopvec").stderr

    assert run("info", "none.hopvec").returncode == 1
    assert run("--no-such-option").returncode == 2
    os.mkfifo("pipe.csv")
    reader = subprocess.Popen(
        [*command, "build", "pipe.csv", "none.hopvec"], stderr=subprocess.PIPE
    )
    with Path("pipe.csv").open("wb"):  # It returns once the command has opened the other end.
        reader.terminate()
    assert reader.communicate()[1] == b"hopvec: interrupted\n"
    assert reader.returncode == 128 + signal.SIGTERM


def use_sql(connections):
    """All at once, since each may have another SQLite library behind it."""
    for db in connections:
        hopvec.sqlite.load(db)
    for db in connections:
        with raises(Exception, "not authorized"):
            db.execute("SELECT load_extension(?)", [hopvec.sqlite.extension_path()]).fetchall()
        db.execute("CREATE VIRTUAL TABLE v USING hopvec(dim=70)")
        db.executemany("INSERT INTO v(rowid, vector) VALUES (?, ?)", enumerate(map(bytes, VECTORS)))
        search = "SELECT rowid FROM v WHERE vector MATCH ? AND k = 5"
        assert [rowid for (rowid,) in db.execute(search, [bytes(QUERY)])] == NEAREST
        db.close()

    # Closing unloads the extension, whose fork handlers must not be left dangling.
    child = os.fork()
    if child == 0:
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def share_one_file():
    """Between two SQLite libraries, which must not take it from the first."""
    import apsw

    first, second = sqlite3.connect(":memory:"), apsw.Connection(":memory:")
    hopvec.sqlite.load(first)
    second.enable_load_extension(True)
    with raises(apsw.ExtensionLoadingError, "another SQLite library"):
        second.load_extension(hopvec.sqlite.extension_path())
    use_sql([first])


def sql_hosts():
    if hasattr(sqlite3.Connection, "load_extension"):
        yield "sqlite3", sqlite3.connect(":memory:")
    if find_spec("apsw"):
        import apsw

        yield "apsw", apsw.Connection(":memory:")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--bare", action="store_true")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()

    use_python()
    use_command(arguments.command, arguments.bare)
    hosts = dict(sql_hosts())
    assert hosts, "this Python needs apsw to load an extension"
    if arguments.bare:
        for db in hosts.values():
            with raises(hopvec.UnsupportedError, "libsqlite3-dev"):
                hopvec.sqlite.load(db)
    else:
        use_sql(hosts.values())
        if len(hosts) == 2:
            share_one_file()
    print(f"  kernels: {', '.join(hopvec.kernels())}; SQL through: {', '.join(hosts)}")


if __name__ == "__main__":
    main()
