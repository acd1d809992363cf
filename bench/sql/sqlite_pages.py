"""Measures, by page size, the file's bytes a vector and the bytes that one more insert writes.

Linux only, as it reads /proc.
"""

from __future__ import annotations

import argparse
import itertools
import tempfile
from pathlib import Path

import apsw
import numpy as np

PAGE_SIZES = (1024, 2048, 4096, 8192, 16384, 65536)
COUNT = 3000
SINGLE_INSERTS = 50


def bytes_written() -> int:
    fields = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(fields["wchar"])


def measure(path: Path, extension: Path, dim: int, kind: str, page_size: int) -> str:
    points = np.random.default_rng(1).standard_normal((COUNT + SINGLE_INSERTS, dim), np.float32)
    values = [(point.tobytes(),) for point in points]
    db = apsw.Connection(str(path))
    db.enable_load_extension(True)
    db.load_extension(str(extension))
    db.pragma("page_size", page_size)
    db.pragma("synchronous", "off")
    db.execute(f"CREATE VIRTUAL TABLE v USING hopvec(dim={dim}, vector_type={kind})")
    with db:
        db.executemany("INSERT INTO v VALUES (?)", values[:COUNT])
    stored = path.stat().st_size / COUNT
    before = bytes_written()
    db.executemany("INSERT INTO v VALUES (?)", values[COUNT:])
    written = (bytes_written() - before) / SINGLE_INSERTS
    db.close()
    return f"{stored / 1000:.1f} / {written / 1000:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--extension", required=True, type=Path, help="hopvec.so")
    parser.add_argument("--dims", type=int, nargs="+", default=[384, 768, 1536])
    arguments = parser.parse_args()
    print("kB a vector / kB an insert, for pages of", *PAGE_SIZES)
    for dim, kind in itertools.product(arguments.dims, ("f32", "f16", "i8")):
        with tempfile.TemporaryDirectory() as folder:
            cells = [
                measure(Path(folder, f"{size}.db"), arguments.extension, dim, kind, size)
                for size in PAGE_SIZES
            ]
        print(f"| {dim} | `{kind}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
