"""Turns a folder's results-*.json into comparison.md and comparison.png."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .data import DATASETS
from .prepare import Notes

GOALS = {"0.95@10": "0.95", "0.99@10": "0.99", "0.998@10": "0.998", "0.95@100": "0.95, k=100"}
BATCH = "0.95@10 batch"
DEFAULT, SHORT, SMALL = "hopvec f32", "hopvec f16, 384-bit sketches", "hopvec i8, no sketches"
BULK = "hopvec f32, bulk build"
HNSWLIB = "hnswlib"
# A build that got less of a processor than this shared the machine, which also raises CPU time.
IDLE_SHARE = 0.9
UNEQUAL, BUSY = "\N{DAGGER}", "\N{DOUBLE DAGGER}"
MARKS = {
    UNEQUAL: "Not at equal recall: one side exceeds the goal at its least effort.",
    BUSY: "A build shared the machine, which raises its CPU time; `--rebuild` measures it again.",
}
# Line colour and style by family. Families not named here stay out of the plot.
LINES = {
    DEFAULT: ("#c1272d", "-"),
    BULK: ("#e8710a", "-"),
    SHORT: ("#c1272d", "-."),
    "hopvec i8": ("#c1272d", "--"),
    SMALL: ("#c1272d", ":"),
    "SymphonyQG f32": ("#0063a6", "-"),
    "SymphonyQG 8-bit": ("#0063a6", "--"),
    "SymphonyQG 4-bit": ("#0063a6", ":"),
    HNSWLIB: ("#222222", "-"),
    "FAISS HNSW flat": ("#008176", "-"),
    "FAISS HNSW SQ8": ("#008176", "--"),
    "USearch bf16": ("#b58900", "-"),
    "Zvec": ("#7b3fa0", "-"),
}


@dataclass(frozen=True)
class Cell:
    """A ratio and what to say after it, or why there is none. Neither, if it was not measured."""

    ratio: float | None = None
    note: str = ""

    def __str__(self) -> str:
        return times(self.ratio) + self.note


Measure = Callable[[Notes], Cell]


def speeds_at(result: Notes, goal: str, family: str | None) -> dict[str, Notes | None]:
    """Those of a family's members, or of all peers, that were tried. None is out of reach."""
    return {
        name: system["speeds"][goal]
        for name, system in result["systems"].items()
        if goal in system["speeds"]
        and (system["family"] == family if family else not name.startswith("hopvec"))
    }


def fastest(speeds: dict[str, Notes | None]) -> tuple[str, Notes] | None:
    reached = [(name, speed) for name, speed in speeds.items() if speed]
    return max(reached, key=lambda pair: pair[1]["qps"], default=None)


def speedup(family: str, other: str | None, goal: str) -> Measure:
    """Over another family, or with None over the fastest peer that reaches the goal."""

    def measure(result: Notes) -> Cell:
        tried = speeds_at(result, goal, family), speeds_at(result, goal, other)
        if not all(tried):
            return Cell()
        ours, theirs = map(fastest, tried)
        if not ours or not theirs:
            return Cell(note="only hopvec" if ours else "hopvec never" if theirs else "none")
        mark = UNEQUAL if 1 in (len(ours[1]["points"]), len(theirs[1]["points"])) else ""
        return Cell(ours[1]["qps"] / theirs[1]["qps"], mark + ("" if other else f" {theirs[0]}"))

    return measure


def batch_speedup(result: Notes) -> Cell:
    batch, single = (fastest(speeds_at(result, goal, DEFAULT)) for goal in (BATCH, "0.95@10"))
    if not batch or not single:
        return Cell()
    if not batch[1]["same_results"]:
        return Cell(note="results differ")
    return Cell(batch[1]["qps"] / single[1]["qps"])


def build_seconds(system: Notes) -> float:
    """On one thread, CPU time: it is the wall time of an idle machine."""
    return float(system[f"build_{'cpu' if system['build_threads'] == 1 else 'wall'}_seconds"])


def build_mark(*systems: Notes) -> str:
    busy = any(s["build_cpu_seconds"] < IDLE_SHARE * s["build_wall_seconds"] for s in systems)
    return BUSY if busy else ""


def build_speedup(name: str) -> Measure:
    def measure(result: Notes) -> Cell:
        ours, theirs = (result["systems"].get(each) for each in (name, "hnswlib-m16"))
        if not ours or not theirs:
            return Cell()
        return Cell(build_seconds(theirs) / build_seconds(ours), build_mark(ours, theirs))

    return measure


def memory(name: str) -> Measure:
    def measure(result: Notes) -> Cell:
        system, raw_bytes = result["systems"].get(name), 4 * result["count"] * result["dim"]
        return Cell(system["memory_bytes"] / raw_bytes if system else None)

    return measure


SUMMARY: dict[str, Measure] = {
    **{f"Over the fastest peer at {at}": speedup(DEFAULT, None, g) for g, at in GOALS.items()},
    **{f"Over hnswlib at {at}": speedup(DEFAULT, HNSWLIB, g) for g, at in GOALS.items()},
    "`search_batch` over single calls at 0.95": batch_speedup,
    "Memory over raw f32": memory("hopvec-f32"),
    "`f16`, 384 bits: memory over raw f32": memory("hopvec-f16-s384"),
    "`f16`, 384 bits: over the default at 0.95": speedup(SHORT, DEFAULT, "0.95@10"),
    "`f16`, 384 bits: over the default at 0.99": speedup(SHORT, DEFAULT, "0.99@10"),
    "`i8`, no sketches: memory over raw f32": memory("hopvec-i8-nosketch"),
    "`i8`, no sketches: over hnswlib at 0.95": speedup(SMALL, HNSWLIB, "0.95@10"),
    "`i8`, no sketches: over hnswlib at 0.99": speedup(SMALL, HNSWLIB, "0.99@10"),
    "Building, over hnswlib (M=16, ef_construction=200)": build_speedup("hopvec-f32"),
    "Bulk build: building, over hnswlib": build_speedup("hopvec-f32-bulk"),
    **{
        f"Bulk build: over the fastest peer at {at}": speedup(BULK, None, g)
        for g, at in GOALS.items()
    },
    **{f"Bulk build: over hnswlib at {at}": speedup(BULK, HNSWLIB, g) for g, at in GOALS.items()},
    **{f"Bulk build: over adds at {at}": speedup(BULK, DEFAULT, g) for g, at in GOALS.items()},
}


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}\N{MULTIPLICATION SIGN}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def span(cells: Sequence[Cell]) -> str:
    """The least and the greatest ratio, and whether some set was tried and has none."""
    ratios = [cell.ratio for cell in cells if cell.ratio is not None]
    if not ratios:
        return ""
    text = " to ".join(dict.fromkeys(map(times, (min(ratios), max(ratios)))))
    tried = sum(cell != Cell() for cell in cells)
    return text if len(ratios) == tried else f"{text} on {len(ratios)} of {tried}"


def shortfalls(result: Notes) -> list[str]:
    """Names the systems that were left out, and those that miss a goal at every effort."""
    lines = [f"{name} {why}." for name, why in result["failed"].items()]
    for name, system in result["systems"].items():
        missed = [label for goal, label in GOALS.items() if not system["speeds"].get(goal, True)]
        if missed:
            lines.append(f"{name} never reaches recall {'; '.join(missed)}.")
    return [f"- {result['dataset']}: {line}" for line in lines]


def summary(results: Sequence[Notes]) -> str:
    cells = {label: [measure(result) for result in results] for label, measure in SUMMARY.items()}
    text = table(
        ["hopvec (f32 by adds unless stated)", *(result["dataset"] for result in results), "Range"],
        ([label, *map(str, row), span(row)] for label, row in cells.items() if any(map(str, row))),
    )
    notes = [f"- {mark} {meaning}" for mark, meaning in MARKS.items() if mark in text]
    notes += [line for result in results for line in shortfalls(result)]
    return "\n\n".join(filter(None, [text, "\n".join(notes)]))


def speed_cell(system: Notes, goal: str) -> str:
    if goal not in system["speeds"]:
        return ""
    speed = system["speeds"][goal]
    if speed is None:
        best = system.get("best_recall", {}).get(goal.partition("@")[2])
        return "never" if best is None else f"never (at best {best:.4f})"
    points = speed["points"]
    spread = (max(speed["runs"]) - min(speed["runs"])) / speed["qps"] / 2
    above = f", recall {speed['recall']:.3f}" if len(points) == 1 else ""
    return f"{speed['qps']:,.0f} ±{spread:.0%} (ef {points[-1]['ef']}{above})"


def dataset_section(result: Notes) -> str:
    header = ["System", *(f"q/s at {label}" for label in GOALS.values())]
    header += ["Build, s", "Memory, MB", "Against raw f32"]
    rows = [
        [
            name,
            *(speed_cell(system, goal) for goal in GOALS),
            f"{build_seconds(system):.1f}{build_mark(system)}",
            f"{system['memory_bytes'] / 1e6:.0f}",
            str(memory(name)(result)),
        ]
        for name, system in result["systems"].items()
    ]
    systems, machine = result["systems"], result["machine"]
    versions = {f"{name.partition('-')[0]} {s['version']}": None for name, s in systems.items()}
    threads = max(system["build_threads"] for system in systems.values())
    prefixes = {
        f"At {label}, speeds are of the first {speed['query_count']} queries.": None
        for goal, label in GOALS.items()
        for system in systems.values()
        if (speed := system["speeds"].get(goal)) and speed["query_count"] < result["query_count"]
    }
    parts = [
        f"## {result['dataset']}: {result['count']:,} vectors of {result['dim']} dimensions, "
        f"by {result['metric']}",
        table(header, rows),
        f"Median of {result['runs']} interleaved runs, ± half their range. "
        f"Build threads: {threads}. {machine['cpu']}, {machine['date']}. {', '.join(versions)}.",
        *([" ".join(prefixes)] if prefixes else []),
    ]
    return "\n\n".join(parts)


def frontier(result: Notes, family: str) -> list[tuple[float, float]]:
    """A family's recall and speed at each goal with k=10, but for those that another beats."""
    points = {
        (speed["recall"], speed["qps"])
        for system in result["systems"].values()
        for goal, speed in system["speeds"].items()
        if system["family"] == family and speed and goal.endswith("@10")
    }
    return sorted(
        p for p in points if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points)
    )


def plot(results: Sequence[Notes], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

    columns = min(len(results), 2 if len(results) <= 4 else 3)
    rows = -(-len(results) // columns)
    figure = Figure(figsize=(5 * max(columns, 1.6), 3.6 * rows + 0.8), layout="constrained")
    legend = {}
    for number, result in enumerate(results, 1):
        axes = figure.add_subplot(rows, columns, number, xscale="logit", yscale="log")
        for family, (color, style) in LINES.items():
            if points := frontier(result, family):
                recalls = [min(recall, 0.999) for recall, _ in points]
                speeds = [speed for _, speed in points]
                (legend[family],) = axes.plot(recalls, speeds, style, color=color, marker=".")
        ticks = [0.9, 0.95, 0.98, 0.99, 0.995, 0.998]
        limits = axes.get_xlim()
        axes.set_xticks(ticks, [str(tick) for tick in ticks])
        axes.set_xticks([], minor=True)
        axes.set_xlim(limits)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.set(title=result["dataset"], xlabel="recall@10", ylabel="queries a second, one thread")
        axes.grid(alpha=0.3)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def write(folder: Path) -> str:
    """Writes the table and the plot, and returns the table."""
    results = [json.loads(path.read_text()) for path in sorted(folder.glob("results-*.json"))]
    # One without a metric is in an older layout.
    results = [result for result in results if "metric" in result]
    if not results:
        return f"{folder} holds no results"
    results.sort(key=lambda result: [*DATASETS, result["dataset"]].index(result["dataset"]))
    text = "\n\n".join(["# hopvec and its peers", summary(results), *map(dataset_section, results)])
    (folder / "comparison.md").write_text(text + "\n", encoding="utf-8")
    plot(results, folder / "comparison.png")
    return text
