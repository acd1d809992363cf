#!/usr/bin/env python3
"""Counts the barriers (hwsync, lwsync and isync) that a hop executes on POWER9, under qemu.

Prints a Markdown table for GCC and Clang. Fails if a hop has more than a few, if any one barrier is
in a loop over the neighbours, or if the search's code leaves a memory order implicit.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
PACKAGES = ["gcc-powerpc64le-linux-gnu", "libc6-dev-ppc64el-cross", "qemu-user", "clang-19"]
GCC = ["powerpc64le-linux-gnu-gcc"]
CLANG = ["clang-19", "--target=powerpc64le-linux-gnu"]
COMPILERS = {"GCC": GCC, "Clang": CLANG}
FLAGS = ["-std=c11", "-fPIC", "-fvisibility=hidden", "-mcpu=power9", "-D_XOPEN_SOURCE=700"]
# The code that a hop can reach. The rest is compiled only once, and with little effort.
OF_THE_HOP = ["src/graph/search", "src/graph/record", "src/graph/nodes", "src/cache"]
KERNELS = ["dispatch", "scalar", "checksum", "power8", "power9"]
KINDS = ["hwsync", "lwsync", "isync"]

# A pin, its release and the node's state. The margins are for the results that are reranked.
MOST_A_RECORD = 3.5
MOST_A_HOT_RECORD = 4.5  # Announcing its pin takes a full fence too.
MOST_AT_ONE_PLACE = 1.25


@dataclass(frozen=True)
class Barrier:
    kind: str
    function: str
    address: int


@dataclass(frozen=True)
class Count:
    search: str
    hops: int
    pins: int
    executed: dict[Barrier, int]

    @property
    def records(self) -> int:
        """A classic hop reads each neighbour's record, and any other just one."""
        return self.pins if self.search == "classic" else self.hops


def run(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def includes(root: Path) -> list[str]:
    return [f"-I{root / folder}" for folder in ("src", "simd", "include")]


def compile_all(command: list[str], sources: list[Path], folder: Path) -> list[Path]:
    folder.mkdir()
    objects = [folder / f"{nth}.o" for nth in range(len(sources))]
    with ThreadPoolExecutor(int(os.environ.get("JOBS", os.cpu_count() or 1))) as pool:
        list(pool.map(lambda source, to: run(*command, "-c", source, "-o", to), sources, objects))
    return objects


def barriers_in(program: Path) -> dict[int, Barrier]:
    barriers, function = {}, ""
    listing = run("powerpc64le-linux-gnu-objdump", "-d", "--no-show-raw-insn", program)
    for name, at, kind in re.findall(r"<(\S+)>:$|^ *(\w+):\t(\w*sync)\b", listing, re.MULTILINE):
        function = name or function
        if kind:
            barriers[int(at, 16)] = Barrier(kind, function, int(at, 16))
    return barriers


def count(program: Path) -> list[Count]:
    barriers = barriers_in(program)
    counts = []
    for line in run("qemu-ppc64le", "-cpu", "power9", program, cwd=program.parent).splitlines():
        search, hops, pins, *places = line.split()
        pairs = (place.split("=") for place in places)
        executed = {barriers[int(at, 16)]: int(times) for at, times in pairs}
        counts.append(Count(search, int(hops), int(pins), executed))
    return counts


def faults_of(found: Count) -> list[str]:
    total = sum(found.executed.values())
    if not found.hops or total < found.hops:
        return [f"{total} barriers in {found.hops} hops cannot be the whole count"]
    faults = [
        f"the {barrier.kind} at {barrier.address:#x} in {barrier.function} runs "
        f"{times / found.records:.1f} times a record"
        for barrier, times in found.executed.items()
        if times > MOST_AT_ONE_PLACE * found.records
    ]
    most = MOST_A_HOT_RECORD if found.search == "hot" else MOST_A_RECORD
    if total > most * found.records:
        faults.append(f"{total / found.records:.1f} barriers a record are over {most}")
    return faults


def print_row(compiler: str, found: Count) -> None:
    by_kind: Counter[str] = Counter()
    for barrier, times in found.executed.items():
        by_kind[barrier.kind] += times
    figures = [by_kind[kind] for kind in KINDS] + [by_kind.total()]
    cells = " | ".join(f"{figure / found.records:.2f}" for figure in figures)
    print(f"| {compiler} | {found.search} | {cells} |")


def orders_are_explicit(root: Path) -> bool:
    sources = sorted((root / "src/graph/search").glob("*.c"))
    check = [*CLANG, *FLAGS, *includes(root), "-fsyntax-only", "-Werror=atomic-implicit-seq-cst"]
    return subprocess.run([*check, *sources], check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=SCRIPTS.parent, help="of the sources")
    root = parser.parse_args().root.resolve()
    run(SCRIPTS / "need-packages", *PACKAGES)
    hot = sorted(path for folder in OF_THE_HOP for path in (root / folder).glob("*.c"))
    rest = sorted(set((root / "src").rglob("*.c")) - set(hot))
    rest += [root / "simd" / f"{name}.c" for name in KERNELS]
    flags = [*FLAGS, *includes(root)]
    faults = [] if orders_are_explicit(root) else ["a memory order is implicit"]

    print(f"| Compiler | Search | {' | '.join(KINDS)} | All |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shared = compile_all([*GCC, *flags, "-Og", "-DHV_KERNELS_POWER"], rest, folder / "shared")
        for name, compiler in COMPILERS.items():
            objects = compile_all([*compiler, *flags, "-O3"], hot, folder / name)
            program = folder / f"count-{name}"
            inputs = [SCRIPTS / "count-barriers.c", *objects, *shared]
            run(*GCC, *flags, "-O1", *inputs, "-static", "-lm", "-o", program)
            for found in count(program):
                print_row(name, found)
                faults += [f"{name}, {found.search}: {fault}" for fault in faults_of(found)]
    for fault in faults:
        print(f"count-barriers: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
