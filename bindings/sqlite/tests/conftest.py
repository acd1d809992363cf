import pytest
from sqlite_support import connect


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test.db"


@pytest.fixture
def db(path):
    """A database file with an empty table `v`."""
    connection = connect(path)
    connection.execute("CREATE VIRTUAL TABLE v USING hopvec(dim=8)")
    yield connection
    connection.close()
