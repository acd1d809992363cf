"""Compares MariaDB's own vector index with hopvec's: the same SQL, client and server options."""

from __future__ import annotations

import argparse
import fcntl
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from compare.data import data_folder

from .contestant import PROGRAMS, Contestant, server_options
from .loading import race_loads
from .races import RACES, Track
from .report import describe_machine, print_report
from .workload import DISTANCES, Workload

MARKER = "compare-mariadb-server.lock"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="compare-mariadb-server", description=__doc__)
    add = parser.add_argument
    add(
        "--data",
        default="ref768",
        metavar="PREFIX",
        help="of PREFIX-base.fbin and PREFIX-query.fbin, in the data folder unless it has a slash "
        "(default ref768)",
    )
    add("--rows", type=positive, help="use only the first so many")
    add(
        "--distance",
        choices=list(DISTANCES.values()),
        help="default: the set's own; cosine for inner product, which MariaDB lacks",
    )
    add("--with-distances", action="store_true", help="select those too, and not the ids alone")
    add("--folder", type=Path, help="keep the loaded tables here, for later runs to reuse")
    add("--reload", nargs="+", choices=list(PROGRAMS), default=(), help="despite a kept table")
    add("--servers", nargs="+", choices=list(PROGRAMS), default=PROGRAMS, help="default both")
    add("--races", nargs="*", choices=RACES, default=RACES, help="default all; none only loads")
    add("--rounds", type=positive, default=5, help="behind each median (default 5)")
    add("--load-rounds", type=positive, default=1, help="the same for loading (default 1)")
    add("--seconds", type=float, default=2, help="of a turn of searches (default 2)")
    add("--clients", type=positive, default=12, help="in the race 'many' (default 12)")
    add(
        "--server-option",
        action="append",
        default=[],
        metavar="OPTION",
        help="a further one for both servers, as in --server-option=--large-pages",
    )
    return parser.parse_args()


def find_servers(names: list[str]) -> Path:
    built = os.environ.get("HOPVEC_SERVER_DIR") or Path.home() / ".cache/hopvec/mariadb-server"
    base = Path(built) / "server"
    for name in names:
        if not (program := base / "bin" / PROGRAMS[name]).exists():
            raise RuntimeError(f"{program} is missing: run make compare-mariadb-server")
    return base


@contextmanager
def own_folder(folder: Path | None) -> Iterator[Path]:
    """A folder whose contents may be erased, and that no other run is using."""
    if folder is None:
        # Not in /tmp, which may be memory, where a commit costs nothing.
        data_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="servers-", dir=data_folder()) as temporary:
            yield Path(temporary)
        return
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / MARKER).exists():
        raise RuntimeError(f"{folder} is neither empty nor from an earlier run")
    with (folder / MARKER).open("w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise RuntimeError(f"another run is using {folder}") from None
        yield folder


def compare(arguments: argparse.Namespace) -> None:
    machine = describe_machine()
    names = [name for name in PROGRAMS if name in arguments.servers]
    base = find_servers(names)
    workload = Workload(
        arguments.data, arguments.rows, arguments.distance, arguments.with_distances
    )
    options = server_options(workload, arguments.server_option)
    rows, dim = workload.data.base.shape
    facts = [
        f"Data: {workload.name}, {rows:,} x {dim}, {len(workload.queries):,} queries. "
        "The required ratios and the aims are for the whole of ref768.",
        f"SQL: `{workload.index}`, and `{workload.select}` as a prepared statement.",
        f"Both servers: `{' '.join(options)}`.",
        f"Interleaved rounds: {arguments.rounds}. A turn of searches: {arguments.seconds:g} s. "
        "CPU times are for one query or row.",
        f"Machine, on {time.strftime('%Y-%m-%d')}: {machine}.",
    ]
    with own_folder(arguments.folder) as folder:
        contestants = [Contestant(name, folder / name, base, workload, options) for name in names]
        races = [race_loads(contestants, arguments.reload, arguments.load_rounds)]
        track = Track(contestants, arguments.rounds, arguments.seconds, arguments.clients)
        try:
            for race in track.run(arguments.races):
                races.append(race)
        finally:
            print_report(races, facts)  # A failure does not lose the races before it.


def main() -> None:
    # Unwinding ends the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        compare(parse_arguments())
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"compare-mariadb-server: {error}")
    except KeyboardInterrupt:
        sys.exit("compare-mariadb-server: interrupted")


if __name__ == "__main__":
    main()
