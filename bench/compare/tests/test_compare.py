"""The comparison's arithmetic, its adapters, and a whole run on a tiny set with hopvec alone."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compare import plan, report
from compare.calibrate import bracket, speed_at
from compare.data import DATASETS, METRICS, Dataset, recall
from compare.systems import SYSTEMS
from compare.timing import MIN_QUERIES, affordable_queries


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(1, 30), st.floats(1, 3), st.sampled_from([0.9, 0.95, 0.99]))
def test_interpolation_recovers_the_speed_at_the_target(scale, power, target):
    def recall_at(ef):
        return 1 - min(1, (scale / ef) ** power)

    efs = bracket(recall_at, 10, target)
    assert recall_at(efs[-1]) >= target
    speed = speed_at(target, [recall_at(ef) for ef in efs], [1 / ef for ef in efs])
    assert 1 / speed == pytest.approx(max(10, scale / (1 - target) ** (1 / power)))
    assert efs[-1] - efs[0] <= max(1, efs[0] / 20)


def test_a_capped_recall_is_out_of_reach():
    assert bracket(lambda ef: 0.98 - 1 / ef**2, 10, 0.99) == []


def test_recall_counts_an_id_once():
    assert recall([np.array([[1, 1]]), np.array([4, 3])], np.array([[1, 2], [3, 4]])) == 0.75


def test_a_hopeless_recall_is_given_up_at_a_small_ef():
    tried = []
    assert bracket(lambda ef: tried.append(ef) or ef / 6400, 10, 0.95) == []
    assert max(tried) == 160


def test_a_librarys_greatest_ef_is_tried_and_never_passed():
    def recall_at(ef):
        assert ef <= 2048
        return 1 - 4 / ef

    assert 2000 <= bracket(recall_at, 10, 0.998, 2048)[-1] <= 2048
    assert bracket(recall_at, 10, 0.999, 2048) == []


def test_one_doubling_without_gain_is_not_a_cap():
    steps = {10: 0.9, 20: 0.95, 40: 0.99, 80: 0.997, 160: 0.997}
    assert bracket(lambda ef: steps.get(ef, 0.997 if ef < 300 else 0.999), 10, 0.998)


def test_only_a_slow_goal_is_timed_on_a_prefix():
    assert affordable_queries(1e-4, 1000) == 1000
    assert affordable_queries(2e-3, 1000) == 500
    assert affordable_queries(1, 1000) == MIN_QUERIES
    assert affordable_queries(1, 20) == 20


def test_a_set_has_its_own_metric_or_the_one_given():
    metrics = [Dataset.parse(text).metric for text in ("logits", "chunks", "mine", "mine:ip")]
    assert metrics == ["ip", "cosine", "l2", "ip"]
    for text in ("logits:l2", "mine:manhattan"):
        with pytest.raises(ValueError, match="the metric must be"):
            Dataset.parse(text)


def test_the_plan_names_only_systems_and_sets_that_exist():
    by_set = [plan.LEADERS_BY_SET, plan.OTHERS_BY_SET]
    lists = [names for table in (*by_set, plan.LEADERS_BY_METRIC) for names in table.values()]
    assert set(plan.LEADERS).union(*lists) <= {system.name for system in SYSTEMS}
    assert set().union(*by_set) <= set(DATASETS)


def result_with(speeds, goal="0.95@10"):
    """The speeds are by name, and None is out of reach."""
    families = {system.name: system.family for system in SYSTEMS}
    systems = {
        name: {"family": families[name], "speeds": {goal: qps and {"qps": qps, "points": [1, 2]}}}
        for name, qps in speeds.items()
    }
    return {"dataset": "set", "systems": systems, "failed": {}}


def test_a_peer_counts_at_its_best_setting():
    result = result_with({"hopvec-f32": 12, "hnswlib-m16": 2, "hnswlib-m32": 3, "faiss-sq8": 6})
    assert report.speedup("hopvec f32", "hnswlib", "0.95@10")(result) == report.Cell(4)


def test_the_fastest_peer_is_named_and_one_that_falls_short_is_reported():
    speeds = {"hopvec-f32": 12, "hopvec-i8": 20, "hnswlib-m16": 2, "faiss-sq8": 6}
    result = result_with({**speeds, "symqg-f32-d32": None})
    over_fastest = report.speedup("hopvec f32", None, "0.95@10")
    assert over_fastest(result) == report.Cell(2, " faiss-sq8")
    assert report.shortfalls(result) == ["- set: symqg-f32-d32 never reaches recall 0.95."]
    result["systems"]["faiss-sq8"]["speeds"]["0.95@10"]["points"] = [1]
    assert report.UNEQUAL in over_fastest(result).note


def test_the_two_ways_of_building_are_reported_apart():
    result = result_with({"hopvec-f32": 12, "hopvec-f32-bulk": 18, "faiss-sq8": 6})
    assert report.SUMMARY["Over the fastest peer at 0.95"](result).ratio == 2
    assert report.SUMMARY["Bulk build: over the fastest peer at 0.95"](result).ratio == 3
    assert report.SUMMARY["Bulk build: over adds at 0.95"](result).ratio == 1.5


def test_the_range_does_not_hide_a_set_where_hopvec_falls_short():
    over_fastest = report.speedup("hopvec f32", None, "0.95@10")
    cells = [over_fastest(result_with({"hopvec-f32": q, "faiss-sq8": 2})) for q in (4, None, 1)]
    assert str(cells[1]) == "hopvec never"
    expected = f"{report.times(0.5)} to {report.times(2)} on 2 of 3"
    assert report.span([*cells, report.Cell()]) == expected


def tiny_set(metric):
    """The lengths vary, so that each metric has other neighbours."""
    random = np.random.default_rng(1)
    rows = random.normal(size=(420, 6)) @ random.normal(size=(6, 64))
    rows = (rows * random.uniform(0.5, 2, size=(420, 1))).astype("<f4")
    base, queries = rows[:400], rows[400:]
    distances = {
        "l2": np.linalg.norm(queries[:, None] - base, axis=2),
        "cosine": -queries @ base.T / np.linalg.norm(base, axis=1),
        "ip": -queries @ base.T,
    }
    return base, queries, np.argsort(distances[metric])[:, :10].astype("<i4")


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    "name",
    [
        "hopvec-f32",
        "hopvec-f32-bulk",
        "hnswlib-m16",
        "symqg-f32-d32",
        "faiss-sq8",
        "usearch-bf16",
        "zvec-hnsw",
    ],
)
def test_an_installed_library_searches_by_the_sets_metric(tmp_path, name, metric):
    system = next(system for system in SYSTEMS if system.name == name)
    pytest.importorskip(system.module)
    base, queries, truth = tiny_set(metric)
    path = tmp_path / "index"
    system.save(system.build(base, metric, 1, path), path)
    search = system.searcher(system.load(path, base.shape[1], metric), 10, 100)
    assert recall(search(system.split(queries)), truth) > 0.9


def test_a_run_caches_its_indexes(tmp_path):
    for name, matrix in zip(["base.fbin", "query.fbin", "truth.ibin"], tiny_set("ip"), strict=True):
        header = np.array(matrix.shape, "<u4").tobytes()
        (tmp_path / f"tiny-{name}").write_bytes(header + matrix.tobytes())

    def run(*options):
        command = [sys.executable, "-m", "compare", "--datasets=tiny:ip", "--systems=hopvec-f32"]
        return subprocess.run(
            [*command, "--rows=0.95,batch", "--runs=1", f"--output={tmp_path}", *options],
            cwd=Path(__file__).parents[2],
            env={**os.environ, "HOPVEC_DATA_DIR": str(tmp_path)},
            capture_output=True,
            text=True,
            check=True,
        )

    assert "build" in run("--prepare").stderr
    assert "build" not in run().stderr
    result = json.loads((tmp_path / "results-tiny.json").read_text())
    assert result["systems"]["hopvec-f32"]["speeds"]["0.95@10"]["recall"] >= 0.95
    assert result["systems"]["hopvec-f32"]["speeds"][report.BATCH]["same_results"]
    assert "| hopvec-f32 |" in (tmp_path / "comparison.md").read_text(encoding="utf-8")
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")
