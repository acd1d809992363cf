"""The comparison's arithmetic, and a whole run of it on a tiny data set with hopvec alone."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compare import report
from compare.calibrate import bracket, speed_at
from compare.data import recall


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


def test_a_peer_counts_at_its_best_setting():
    speeds = [("hopvec f32", {"qps": 12}), ("hnswlib", {"qps": 2}), ("hnswlib", {"qps": 3})]
    systems = [{"family": f, "speeds": {"g": s}} for f, s in [*speeds, ("hnswlib", None)]]
    assert report.speedup("hopvec f32", "hnswlib", "g")({"systems": dict(enumerate(systems))}) == 4


def test_a_run_caches_its_indexes(tmp_path):
    rows = np.random.default_rng(1).normal(size=(420, 8)).astype("<f4")
    base, queries = rows[:400], rows[400:]
    truth = np.argsort(np.linalg.norm(queries[:, None] - base, axis=2))[:, :10].astype("<i4")
    for name, matrix in [("base.fbin", base), ("query.fbin", queries), ("truth.ibin", truth)]:
        header = np.array(matrix.shape, "<u4").tobytes()
        (tmp_path / f"tiny-{name}").write_bytes(header + matrix.tobytes())

    def run(*options):
        command = [sys.executable, "-m", "compare", "--datasets=tiny", "--systems=hopvec-f32"]
        return subprocess.run(
            [*command, "--rows=0.95", "--runs=1", f"--output={tmp_path}", *options],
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
    assert "| hopvec-f32 |" in (tmp_path / "comparison.md").read_text(encoding="utf-8")
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")
