#!/usr/bin/env python3
"""Models the kernels on POWER9: traces each call under qemu and gives it to llvm-mca.

Prints Markdown tables, and fails if a VSX inner loop takes over 1.3 times its issue limit.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = [
    "gcc-powerpc64le-linux-gnu",
    "libc6-dev-ppc64el-cross",
    "qemu-user",
    "clang-19",
    "llvm-19",
]
COMPILERS = {
    "GCC": ["powerpc64le-linux-gnu-gcc"],
    "Clang": ["clang-19", "--target=powerpc64le-linux-gnu"],
}
FLAGS = ["-std=c11", "-O3", "-fPIC", "-mcpu=power9", "-ffp-contract=off", "-fno-math-errno"]
HOP = ["l2 upper", "scan", "estimate", "merge", "least", "least"]
WITHOUT_LOOPS = ["estimate", "merge", "least"]
ALLOWED_RATIO = 1.3
LOOP_TURNS = 100


@dataclass(frozen=True)
class Instruction:
    address: int
    function: str
    text: str


Trace = tuple[Instruction, ...]


@dataclass(frozen=True)
class Model:
    cycles: float
    issue_limit: float

    @property
    def ratio(self) -> float:
        return self.cycles / self.issue_limit

    def __str__(self) -> str:
        return f"{self.cycles:.1f} / {self.issue_limit:.1f} = {self.ratio:.2f}"


def run(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def disassemble(program: Path) -> dict[int, Instruction]:
    instructions = {}
    function = ""
    listing = run("llvm-objdump-19", "-d", "--no-show-raw-insn", "--mcpu=pwr9", program)
    for line in listing.splitlines():
        if heading := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            function = heading[1]
        elif found := re.fullmatch(r" *([0-9a-f]+):\s+(.*)", line):
            address = int(found[1], 16)
            text = re.sub(r"0x[0-9a-f]+ <.*>", ".", found[2])
            # The model has no account of calls and returns, so they become plain branches.
            instructions[address] = Instruction(
                address, function, re.sub(r"^blr?\b.*", "b .", text)
            )
    return instructions


def trace_calls(compiler: list[str], table: str, folder: Path) -> dict[str, Trace]:
    """The instructions that each kernel executes, in order."""
    program, log = folder / "program", folder / "log"
    sources = [ROOT / "simd" / name for name in ("scalar.c", "checksum.c", "power9.c")]
    includes = [f"-I{ROOT / name}" for name in ("simd", "src")]
    harness = [f"-DKERNELS={table}", str(ROOT / "scripts/model-power.c")]
    run(*compiler, *FLAGS, *includes, *harness, *sources, "-static", "-o", program)
    one_by_one = "-singlestep" if "-singlestep" in run("qemu-ppc64le", "-h") else "-one-insn-per-tb"
    names = run(
        "qemu-ppc64le", "-cpu", "power9", one_by_one, "-d", "exec,nochain", "-D", log, program
    )

    instructions = disassemble(program)
    pieces: list[list[Instruction]] = [[]]
    in_mark = False
    for address in re.findall(r"\[[0-9a-f]+/([0-9a-f]+)/", log.read_text()):
        instruction = instructions.get(int(address, 16))
        if instruction is None:
            continue
        if instruction.function == "mark" and not in_mark:
            pieces.append([])
        in_mark = instruction.function == "mark"
        if instruction.function not in ("mark", "main"):
            pieces[-1].append(instruction)
    return dict(zip(names.splitlines(), map(tuple, pieces[1::2]), strict=True))


def inner_loops(trace: Trace) -> list[Trace]:
    """The runs between backward branches that repeat, and make up a tenth of the call."""
    turns: Counter[Trace] = Counter()
    start = 0
    for at in range(1, len(trace)):
        if trace[at].address <= trace[at - 1].address:
            if trace[at] == trace[start]:
                turns[trace[start:at]] += 1
            start = at
    return [
        body for body, count in turns.items() if count > 1 and count * len(body) > len(trace) / 10
    ]


def model(trace: Trace, turns: int = 1) -> Model:
    report = run(
        "llvm-mca-19",
        "-mtriple=powerpc64le",
        "-mcpu=pwr9",
        f"-iterations={turns}",
        "-all-views=false",
        "-summary-view",
        text="".join(instruction.text + "\n" for instruction in trace),
    )
    fields = dict(re.findall(r"^(.+): +([0-9.]+)$", report, re.MULTILINE))
    return Model(float(fields["Total Cycles"]) / turns, float(fields["Block RThroughput"]))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |")


def print_calls(columns: dict[str, dict[str, Trace]]) -> None:
    cycles = [
        {name: model(trace).cycles for name, trace in calls.items()} for calls in columns.values()
    ]
    print_row("Cycles a call", *columns)
    print("|---" * (len(columns) + 1) + "|")
    print_row("**A hop**", *(f"**{sum(column[name] for name in HOP):,.0f}**" for column in cycles))
    for name in cycles[0]:
        print_row(f"`{name}`", *(f"{column[name]:,.0f}" for column in cycles))


def print_loops(columns: dict[str, dict[str, Trace]], show: str | None) -> float:
    """Returns the worst ratio of cycles to the issue limit."""
    print_row("Inner loop: cycles / issue limit", *columns)
    print("|---" * (len(columns) + 1) + "|")
    worst = 0.0
    for name in next(iter(columns.values())):
        cells = []
        for compiler, calls in columns.items():
            bodies = inner_loops(calls[name])
            if not bodies and name not in WITHOUT_LOOPS:
                sys.exit(f"found no loop in {name} from {compiler}")
            if name == show:
                print("\n\n".join("\n".join(step.text for step in body) for body in bodies), "\n")
            loops = [model(body, LOOP_TURNS) for body in bodies]
            worst = max([worst, *(loop.ratio for loop in loops)])
            cells.append("; ".join(map(str, loops)))
        if any(cells):
            print_row(f"`{name}`", *cells)
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loops", action="store_true", help="model only the VSX inner loops")
    parser.add_argument("--show", metavar="KERNEL", help="also print this kernel's inner loops")
    arguments = parser.parse_args()
    run(ROOT / "scripts/need-packages", *PACKAGES)

    with tempfile.TemporaryDirectory() as folder:

        def columns(label: str, table: str) -> dict[str, dict[str, Trace]]:
            return {
                f"{label}, {name}": trace_calls(compiler, table, Path(folder))
                for name, compiler in COMPILERS.items()
            }

        vsx = columns("VSX", "hv_power9_kernels")
        if not arguments.loops:
            print_calls(vsx | columns("Plain C", "hv_scalar_kernels"))
            print()
    worst = print_loops(vsx, arguments.show)
    if worst > ALLOWED_RATIO:
        sys.exit(f"a loop takes {worst:.2f} times its issue limit; {ALLOWED_RATIO} is allowed")


if __name__ == "__main__":
    main()
