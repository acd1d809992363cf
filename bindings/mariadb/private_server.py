"""A private MariaDB server on a Unix socket, for the tests and the benchmark.

It reads no option file and keeps everything in one folder. It opens no network port, unless it is
asked for one on 127.0.0.1, which a replica needs of its primary.
"""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pymysql

START_SECONDS = 120


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Server:
    """With `root`, runs that tree's server under chroot; `folder` must then lie inside it.

    With `listen`, it also listens on `port` of 127.0.0.1, the same at each start. Only accounts
    made afterwards can log in there.

    With `base`, it runs the MariaDB installed in that folder. `program` is the server's name.
    """

    read_timeout: float | None = None  # Of its connections, in seconds.

    def __init__(
        self,
        folder: Path,
        root: Path | None = None,
        listen: bool = False,
        base: Path | None = None,
        program: str = "mariadbd",
    ) -> None:
        self.base = base.resolve() if base else None
        self.program = program
        self.port = free_port() if listen else None
        self.folder = folder.resolve()
        self.root = root.resolve() if root else None
        self.socket = self.folder / "socket"
        self.plugins = self.folder / "plugins"
        self.data = self.folder / "data"
        self.log = self.folder / "log"
        self.process: subprocess.Popen[bytes] | None = None
        self.plugins.mkdir(parents=True, exist_ok=True)

    def inside(self, path: Path) -> str:
        """A path as the server sees it."""
        return str("/" / path.relative_to(self.root) if self.root else path)

    def _run(
        self, program: str, options: Sequence[str], environment: Mapping[str, str]
    ) -> subprocess.Popen[bytes]:
        command = [
            *(["chroot", str(self.root)] if self.root else []),
            program,
            "--no-defaults",
            *([f"--basedir={self.base}"] if self.base else []),
            f"--datadir={self.inside(self.data)}",
            "--innodb-log-file-size=16M",
            *(["--user=root"] if os.getuid() == 0 else []),
            *options,
        ]
        own = [str(self.base / "bin"), str(self.base / "scripts")] if self.base else []
        path = ":".join([*own, os.environ["PATH"], "/usr/sbin"])
        usual = {"PATH": path, "TMPDIR": self.inside(self.folder)}
        with self.log.open("ab") as log:
            return subprocess.Popen(command, env={**usual, **environment}, stdout=log, stderr=log)

    def _create(self) -> None:
        setup = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        if self._run("mariadb-install-db", [*setup, "--skip-name-resolve"], {}).wait() != 0:
            raise RuntimeError(f"mariadb-install-db failed:\n{self.log.read_text()}")
        if self.port:
            # The setup's root has no password, so it must be left with the socket alone.
            self._start(["--skip-networking"], {})
            with self.connect() as connection:
                connection.query("DROP USER IF EXISTS root@'127.0.0.1', root@'::1'")
            self.stop()

    def start(
        self, options: Sequence[str] = (), environment: Mapping[str, str] | None = None
    ) -> None:
        if not self.data.exists():
            self._create()
        self._start(options, environment or {})

    def _start(self, options: Sequence[str], environment: Mapping[str, str]) -> None:
        network = ["--bind-address=127.0.0.1", f"--port={self.port}", "--skip-name-resolve"]
        private = [
            *(network if self.port else ["--skip-networking"]),
            f"--socket={self.inside(self.socket)}",
            f"--plugin-dir={self.inside(self.plugins)}",
        ]
        self.process = self._run(self.program, [*private, *options], environment)
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            if self.socket.exists():
                try:
                    self.connect().close()
                    return
                except pymysql.OperationalError:
                    pass
            time.sleep(0.05)
        self.kill()
        raise RuntimeError(f"the server did not start:\n{self.log.read_text()}")

    def connect(self, database: str | None = None, user: str = "root") -> pymysql.Connection[Any]:
        return pymysql.connect(
            unix_socket=str(self.socket),
            user=user,
            database=database,
            autocommit=True,
            binary_prefix=True,
            ssl_disabled=True,
            read_timeout=self.read_timeout,
        )

    def client_options(self, user: str = "root") -> list[str]:
        return ["--no-defaults", f"--socket={self.socket}", f"--user={user}"]

    def install_command(self, *options: str | Path, user: str = "root") -> list[str | Path]:
        """The install script with these options, aimed at this server."""
        folder = ["--plugin-dir", str(self.plugins)] if self.root else []
        return [Path(__file__).with_name("install"), *options, *folder, *self.client_options(user)]

    def install(self, library: Path) -> None:
        """Runs the install script, as an administrator would."""
        command = self.install_command("--library", library)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def cpu_seconds(self) -> float:
        assert self.process
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def stop(self) -> None:
        """Shuts down cleanly."""
        if self.process:
            self.process.terminate()
            status = self.process.wait()
            self.process = None
            if status != 0:
                raise RuntimeError(f"the server ended with {status}:\n{self.log.read_text()}")

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None
            self.socket.unlink(missing_ok=True)

    def destroy(self) -> None:
        self.kill()
        shutil.rmtree(self.folder)
