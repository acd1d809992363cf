"""Loads and calibrates a system, and keeps notes by which a later run can reuse both."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .calibrate import Calibration, Choice
from .documents import Documents
from .queries import UNFILTERED
from .systems.base import Setting, System
from .trial import Exam
from .worker import Loading, Session, Worker


@dataclass
class Entry:
    system: System
    folder: Path
    threads: int
    loading: Loading = dataclasses.field(init=False)
    reused: bool = False
    choices: dict[str, Choice] = dataclasses.field(default_factory=dict)  # By the column's name.

    def worker(self) -> contextlib.closing[Worker]:
        return contextlib.closing(Worker(self.system, self.folder / "store", self.threads))

    def say(self, news: str) -> None:
        print(f"{self.system.name}: {news}", file=sys.stderr)

    def load(self, documents: Documents, reuse: bool) -> None:
        path = self.folder / "loading.json"
        key = [repr(self.system), self.system.version(), self.threads, documents.digest()]
        if reuse and path.exists() and (notes := json.loads(path.read_text()))["key"] == key:
            self.loading, self.reused = Loading(**notes["loading"]), True
            return
        if self.folder.exists():
            shutil.rmtree(self.folder)
        self.folder.mkdir(parents=True)
        with self.worker() as worker:
            self.loading = worker.call(Session.load, documents)
        path.write_text(json.dumps({"key": key, "loading": dataclasses.asdict(self.loading)}))
        self.say(f"loaded in {self.loading.seconds:.1f} s")

    def calibrate(self, exams: Sequence[Exam]) -> None:
        path = self.folder / f"choices-{len(exams[0].queries)}.json"
        if path.exists():
            for name, notes in json.loads(path.read_text()).items():
                self.choices[name] = Choice(Setting(**notes["setting"]), notes["query_count"])
            return
        with self.worker() as worker:
            worker.call(Session.open)
            worker.call(Session.warm)
            for exam in exams:
                column = exam.column
                if column.hybrid and column in self.system.columns:
                    self.choices[column.name] = self.choices[UNFILTERED.name]
                elif column in self.system.columns:
                    self.choices[column.name] = Calibration(worker, exam).choose()
                    self.say(f"{column.name}: {self.choices[column.name].setting}")
        path.write_text(json.dumps(self.choices, default=dataclasses.asdict))
