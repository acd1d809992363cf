"""The SQLite extension, whose virtual table keeps an index inside a database.

The extension has its own copy of the library, and so a default cache apart from that of Index.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from . import _core
from .errors import UnsupportedError

if TYPE_CHECKING:
    import sqlite3

    import apsw

__all__ = ["extension_path", "load"]


def extension_path() -> str:
    """The extension's file, for hosts such as the sqlite3 shell."""
    return _find("lib/hopvec.so")


def load(connection: "sqlite3.Connection | apsw.Connection") -> None:
    """Loads the extension into a connection of sqlite3 or apsw.

    If the connection does not allow extensions, it does so only during this call. A SQLite older
    than 3.38 fails with the connection's own exception, which names both versions.
    """
    if _comes_from("apsw", connection):
        # A loaded file serves one SQLite library, and apsw may bring another than sqlite3's.
        path = _find("lib/apsw/hopvec.so")
        methods = "loadextension", "enableloadextension"  # Every release of apsw has these names.
    elif _comes_from("sqlite3", connection):
        path = extension_path()
        methods = "load_extension", "enable_load_extension"
    else:
        kind = type(connection)
        raise TypeError(
            f"load() takes a connection of sqlite3 or apsw, not {kind.__module__}.{kind.__name__}. "
            "Other hosts can load the file that hopvec.sqlite.extension_path() names"
        )
    load_file, allow = (getattr(connection, name, None) for name in methods)
    if load_file is None or allow is None:
        raise UnsupportedError(
            "this Python's SQLite module was built without loadable extensions. Use apsw from PyPI "
            "(pip install apsw), or a Python configured with --enable-loadable-sqlite-extensions"
        )

    # Before Python 3.12, only trying tells whether a connection of sqlite3 allows extensions.
    try:
        load_file(path)
        return
    except Exception as error:
        if not str(error).endswith("not authorized"):
            raise
    allow(True)
    try:
        load_file(path)
    finally:
        allow(False)


def _comes_from(module: str, connection: object) -> bool:
    return isinstance(connection, getattr(sys.modules.get(module), "Connection", ()))


def _find(name: str) -> str:
    # An editable install keeps what it compiled apart from the Python files.
    path = Path(_core.__file__).parent / name
    if not path.is_file():
        raise UnsupportedError(
            "this hopvec was built without its SQLite extension, which needs the headers of SQLite "
            "3.38 or later (sqlite3ext.h; on Debian, libsqlite3-dev). Install them, then install "
            "hopvec again with pip's --force-reinstall --no-cache-dir"
        )
    return str(path)
