"""Turns a folder's results-*.json into comparison.md and comparison.png."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from .data import DATASETS
from .prepare import Notes

GOALS = {"0.95@10": "0.95", "0.99@10": "0.99", "0.95@100": "0.95, k=100"}
DEFAULT, SMALL = "hopvec f32", "hopvec i8, no sketches"
HNSWLIB, SYMPHONY = "hnswlib", "SymphonyQG f32"
# Line colour and style by family. Families not named here stay out of the plot.
LINES = {
    DEFAULT: ("#c1272d", "-"),
    "hopvec i8": ("#c1272d", "--"),
    SMALL: ("#c1272d", ":"),
    SYMPHONY: ("#0063a6", "-"),
    "SymphonyQG 8-bit": ("#0063a6", "--"),
    "SymphonyQG 4-bit": ("#0063a6", ":"),
    HNSWLIB: ("#222222", "-"),
    "FAISS HNSW flat": ("#008176", "-"),
    "FAISS HNSW SQ8": ("#008176", "--"),
    "USearch bf16": ("#b58900", "-"),
}


def best_speed(result: Notes, family: str, goal: str) -> float | None:
    members = (system for system in result["systems"].values() if system["family"] == family)
    return max((s["speeds"][goal]["qps"] for s in members if s["speeds"].get(goal)), default=None)


def speedup(family: str, peer: str, goal: str) -> Callable[[Notes], float | None]:
    def ratio(result: Notes) -> float | None:
        ours, theirs = best_speed(result, family, goal), best_speed(result, peer, goal)
        return ours / theirs if ours and theirs else None

    return ratio


def build_seconds(system: Notes) -> float:
    """On one thread, CPU time: it is the wall time of an idle machine."""
    return float(system[f"build_{'cpu' if system['build_threads'] == 1 else 'wall'}_seconds"])


def build_speedup(result: Notes) -> float | None:
    ours, theirs = (result["systems"].get(name) for name in ("hopvec-f32", "hnswlib-m16"))
    return build_seconds(theirs) / build_seconds(ours) if ours and theirs else None


def memory_ratio(result: Notes, name: str = "hopvec-i8-nosketch") -> float | None:
    system = result["systems"].get(name)
    return system["memory_bytes"] / (4 * result["count"] * result["dim"]) if system else None


RATIOS: dict[str, Callable[[Notes], float | None]] = {
    "Search at recall 0.95, against hnswlib": speedup(DEFAULT, HNSWLIB, "0.95@10"),
    "Search at recall 0.99, against hnswlib": speedup(DEFAULT, HNSWLIB, "0.99@10"),
    "Search at recall 0.95, against SymphonyQG f32": speedup(DEFAULT, SYMPHONY, "0.95@10"),
    "Search at recall 0.99, against SymphonyQG f32": speedup(DEFAULT, SYMPHONY, "0.99@10"),
    "k=100 at recall 0.95, against hnswlib": speedup(DEFAULT, HNSWLIB, "0.95@100"),
    "Building, against hnswlib (M=16, ef_construction=200)": build_speedup,
    "`i8` without sketches: memory against raw f32": memory_ratio,
    "`i8` without sketches: search at 0.95, against hnswlib": speedup(SMALL, HNSWLIB, "0.95@10"),
}


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}\N{MULTIPLICATION SIGN}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def speed_cell(system: Notes, goal: str) -> str:
    if goal not in system["speeds"]:
        return ""
    speed = system["speeds"][goal]
    if speed is None:
        return "out of reach"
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
            f"{build_seconds(system):.1f}",
            f"{system['memory_bytes'] / 1e6:.0f}",
            times(memory_ratio(result, name)),
        ]
        for name, system in result["systems"].items()
    ]
    systems, machine = result["systems"], result["machine"]
    versions = {f"{name.partition('-')[0]} {s['version']}": None for name, s in systems.items()}
    threads = max(system["build_threads"] for system in systems.values())
    parts = [
        f"## {result['dataset']}: {result['count']:,} vectors of {result['dim']} dimensions",
        table(header, rows),
        f"Median of {result['runs']} interleaved runs, ± half their range. "
        f"Build threads: {threads}. {machine['cpu']}, {machine['date']}. {', '.join(versions)}.",
        *(f"{name} does not run on this machine: {why}" for name, why in result["failed"].items()),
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

    columns = min(len(results), 2)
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
        ticks = [0.9, 0.95, 0.98, 0.99, 0.995]
        axes.set_xticks(ticks, [str(tick) for tick in ticks])
        axes.set_xticks([], minor=True)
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
    if not results:
        return f"{folder} holds no results"
    results.sort(key=lambda result: [*DATASETS, result["dataset"]].index(result["dataset"]))
    summary = table(
        ["hopvec (f32 unless stated)", *(result["dataset"] for result in results)],
        ([label, *(times(ratio(result)) for result in results)] for label, ratio in RATIOS.items()),
    )
    text = "\n\n".join(["# hopvec and its peers", summary, *map(dataset_section, results)])
    (folder / "comparison.md").write_text(text + "\n", encoding="utf-8")
    plot(results, folder / "comparison.png")
    return text
