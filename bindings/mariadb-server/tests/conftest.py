"""Private servers from the folder that HOPVEC_SERVER_DIR names. Without it, every test fails."""

import contextlib
import os
import resource
import sys
from pathlib import Path

import pytest

STOCK_BINDING = Path(__file__).resolve().parents[2] / "mariadb"
sys.path[1:1] = [str(STOCK_BINDING), str(STOCK_BINDING / "tests")]
# mariadb_support asks for the loadable library, which this server does without.
os.environ.setdefault("HOPVEC_MARIADB_LIBRARY", "")
pytest.register_assert_rewrite("vector_support")

from vector_support import PREFIX, STOCK, new_server  # noqa: E402


@pytest.fixture(scope="session")
def empty_data():
    """A data directory to copy, which is quicker than making one."""
    for program in ("mariadbd", STOCK):
        assert (PREFIX / "bin" / program).exists(), "run `make mariadb-server` first"
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    with new_server() as server:
        server.start()
        server.stop()
        yield server.data


@pytest.fixture(scope="session")
def shared_server(empty_data):
    with new_server(empty_data) as server:
        yield server


@pytest.fixture
def sql(shared_server):
    """A connection to an empty database, on a server that the test must not restart.

    The test fails if the server dies. The next one then gets it back afresh.
    """
    server = shared_server
    if not server.process:
        server.start()
    server.log.write_text("")
    yield server.new_database()
    try:
        server.check_health()
        server.clear()
    except BaseException:
        server.reset()
        raise


@pytest.fixture
def servers(empty_data):
    """Makes servers for this test alone, not yet started."""
    with contextlib.ExitStack() as stack:
        yield lambda data=empty_data, **how: stack.enter_context(new_server(data, **how))


@pytest.fixture
def server(servers):
    """A running server with an empty database, whose counters and files are this test's alone."""
    server = servers()
    server.start()
    server.new_database()
    return server
