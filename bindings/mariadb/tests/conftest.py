"""One private server for the whole run.

HOPVEC_MARIADB_ROOT names a tree with another version of the server, to run under chroot.
"""

import os
import resource
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mariadb_support import LIBRARY, Client, start
from private_server import Server


@pytest.fixture(scope="session")
def server():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    root = Path(os.environ["HOPVEC_MARIADB_ROOT"]) if "HOPVEC_MARIADB_ROOT" in os.environ else None
    private = Server(Path(tempfile.mkdtemp(prefix="hopvec", dir=root and root / "tmp")), root)
    try:
        start(private)
        private.install(LIBRARY)
        private.connect().query("CREATE DATABASE test")
        yield private
        private.stop()
    finally:
        private.destroy()


@pytest.fixture
def sql(server):
    """A connection to an empty database, beside one empty index, 'v'."""
    client = Client(server)
    client("CREATE OR REPLACE DATABASE test")
    client("USE test")
    for name in client.json("SELECT hopvec_indexes()"):
        client("SELECT hopvec_drop(%s)", name)
    client("SELECT hopvec_create('v', 'dim=8')")
    yield client
    client.close()
