"""The comparison's queries, checks and choices, and a whole run on a tiny set with hopvec alone."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from collection.calibrate import Calibration
from collection.documents import Documents, read_part
from collection.judge import Judge, WrongResultError, missed
from collection.queries import COLUMNS, UNFILTERED, Filter, K, Query
from collection.systems.base import EXACT, Way
from collection.trial import SPARE_QUERIES, Exam

ROWS = 2000


@pytest.fixture
def judge(tmp_path, monkeypatch):
    monkeypatch.setenv("HOPVEC_DATA_DIR", str(tmp_path))
    random = np.random.default_rng(0)
    for part, count in (("base", ROWS), ("query", SPARE_QUERIES + 20)):
        vectors = random.normal(size=(count, 16)).astype("<f4")
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        header = np.array(vectors.shape, dtype="<u4")
        (tmp_path / f"tiny-{part}.fbin").write_bytes(header.tobytes() + vectors.tobytes())
        texts = (f"word{row % 7} and word{row}\n" for row in range(count))
        (tmp_path / f"tiny-{part}.txt").write_text("".join(texts))
    return Judge(Documents.read("tiny", None))


def hit(judge, row):
    return judge.documents.ids[row], judge.documents.texts[row], judge.documents.metadatas[row]


@pytest.mark.parametrize("column", [column for column in COLUMNS if column.share], ids=str)
def test_each_filter_is_new_and_passes_its_share(judge, column):
    filters = column.filters(ROWS, 50)
    assert len(set(filters)) == 50
    passing = np.mean([sum(map(f.passes, judge.documents.metadatas)) for f in filters]) / ROWS
    assert passing == pytest.approx(column.share / (10 if column.tenant else 1), rel=0.1)


@pytest.mark.parametrize("column", [column for column in COLUMNS if not column.hybrid], ids=str)
def test_answers_are_those_of_a_plain_sort(judge, column):
    exam = Exam(column, judge, *read_part("tiny", "query", None))
    for query, answer in zip(exam.queries, exam.answers, strict=True):
        best = {}
        for row in np.argsort(-judge.documents.vectors @ query.vector):
            name, _, metadata = hit(judge, row)
            if not query.filter or query.filter.passes(metadata):
                best.setdefault(metadata.get(query.group_by, name), name)
        assert answer == set(list(best.values())[:K])


def test_any_of_the_rows_that_tie_is_right(judge):
    judge.documents.vectors[: K + 2] = judge.documents.vectors[0]
    [answer] = judge.answers([Query(judge.documents.vectors[0])])
    assert missed(answer, [hit(judge, row) for row in range(2, K + 2)]) == 0
    assert missed(answer, [hit(judge, row) for row in range(5, K + 5)]) == 3


def test_each_kind_of_wrong_result_is_refused(judge):
    plain, right = Query(judge.documents.vectors[0]), hit(judge, 0)
    name, text, metadata = right
    judge.verify(plain, [right])
    for query, hits in [
        (plain, [("other", text, metadata)]),
        (plain, [(name, "other", metadata)]),
        (plain, [(name, text, {})]),
        (plain, [right, right]),
        (plain, [hit(judge, row) for row in range(K + 1)]),
        (Query(plain.vector, Filter(0, metadata["n"], None)), [right]),
        (Query(plain.vector, Filter(0, ROWS, "other")), [right]),
        (Query(plain.vector, group_by="doc"), [right, hit(judge, 1)]),
    ]:
        with pytest.raises(WrongResultError):
            judge.verify(query, hits)


@pytest.mark.parametrize(
    ("needed", "exact_seconds", "chosen"),
    [(17, 0.02, "ef 17"), (17, 0.0015, "exact"), (99, 0.02, "exact"), (99, None, "ef 10")],
)
def test_the_fastest_setting_that_reaches_the_recall_wins(judge, needed, exact_seconds, chosen):
    def call(_, setting, queries):
        count = K if setting.way == EXACT.name or setting.effort >= needed else K - 1
        return [
            (
                setting.effort / 1e4 or exact_seconds,
                [hit(judge, judge.rows[name]) for name in answer][:count],
            )
            for answer in judge.answers(queries)
        ]

    ways = [Way("ef {}", K, 40), EXACT] if exact_seconds else [Way("ef {}", K, 40)]
    worker = SimpleNamespace(system=SimpleNamespace(ways=lambda _: ways), call=call)
    exam = Exam(UNFILTERED, judge, *read_part("tiny", "query", None))
    assert str(Calibration(worker, exam).choose().setting) == chosen


def test_a_whole_run_prints_every_column(judge, tmp_path):
    options = ["--dataset=tiny", "--systems=hopvec", "--queries=20", f"--output={tmp_path}"]
    run = subprocess.run(
        [sys.executable, "-m", "collection", *options],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    for column in COLUMNS:
        assert f"| {column.name} | hopvec | " in run.stdout
    assert "misses" not in run.stdout
