"""Runs main.cpp, which times the cached hopvec and hnswlib indexes with no Python in between."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

from ..data import MAX_QUERIES, data_folder
from ..prepare import Entry, Goal
from ..report import speed_cell, table, times
from ..timing import Point, summarise

SYSTEMS = ("hopvec-f32", "hnswlib-m16")


def run(program: Path, plan: dict[Entry, list[Goal]], runs: int, output: Path) -> None:
    dataset, goals = next(iter(plan)).dataset, next(iter(plan.values()))
    chosen = {
        (entry.system.name, goal): [
            Point(None, entry, goal.k, ef, recall)
            for ef, recall in entry.read_notes()["brackets"][str(goal)]
        ]
        for goal in goals
        for entry in plan
    }
    points = [point for bracket in chosen.values() for point in bracket]
    command = [program, data_folder() / dataset.name, *(entry.path(".index") for entry in plan)]
    settings = "".join(f"{p.entry.system.module} {p.k} {p.ef}\n" for p in points)
    lines = subprocess.run(
        [*command, str(MAX_QUERIES), dataset.metric],
        input=settings * runs,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout.splitlines()
    for point, line in zip(points * runs, lines, strict=True):
        point.recall, speed = map(float, line.split())
        point.speeds.append(speed)

    result = {
        name: {str(goal): summarise(goal, chosen[name, goal]) for goal in goals} for name in SYSTEMS
    }
    (output / f"native-{dataset.name}.json").write_text(json.dumps(result, indent=1))
    rows = []
    for goal in map(str, goals):
        ours, theirs = (result[name][goal] for name in SYSTEMS)
        cells = [speed_cell({"speeds": result[name]}, goal) for name in SYSTEMS]
        rows.append([goal, *cells, times(ours["qps"] / theirs["qps"] if ours and theirs else None)])
    print(table([f"{dataset.name}, native: recall@k", *SYSTEMS, "Ratio"], rows), end="\n\n")
