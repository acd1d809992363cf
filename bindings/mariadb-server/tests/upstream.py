#!/usr/bin/env python3
"""Runs MariaDB's own tests of vectors on the server that `make mariadb-server` built.

Their output must be what MariaDB recorded, apart from exactly the differences in upstream.toml.
MariaDB's runner starts this script in place of its test client, so that a test goes on after a
difference, and the runner still checks the server's log and what the test left behind.
"""

import argparse
import difflib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn
from xml.etree import ElementTree

import tomllib

HERE = Path(__file__).resolve()
SETTINGS = tomllib.loads(HERE.with_suffix(".toml").read_text())
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
FOLDER = Path(os.environ.get("HOPVEC_SERVER_DIR") or CACHE / "hopvec/mariadb-server").resolve()
RECORDS = "HOPVEC_UPSTREAM_RECORDS"  # Set only for the runner and what it starts.
ENCODING = "latin-1"  # Keeps any bytes.


@dataclass
class Difference:
    """An entry of upstream.toml, which describes the fields."""

    results: list[str]
    reason: str
    lines: list[str]
    count: int
    edit: list[str] | None = None

    def explains(self, result: str, line: str) -> bool:
        return result in self.results and any(re.fullmatch(p, line) for p in self.lines)


def expected_differences() -> list[Difference]:
    return [Difference(**entry) for entry in SETTINGS["difference"]]


def act_as_client(records: Path, arguments: list[str]) -> NoReturn:
    """Becomes the real client. A test's output goes to a new folder, beside MariaDB's."""
    options = dict(argument.partition("=")[::2] for argument in arguments)
    if "--suite-dir" in options:  # The runner's own checks have none.
        test, theirs = Path(options["--test-file"]), Path(options["--result-file"])
        record = Path(tempfile.mkdtemp(prefix=f"{theirs.stem}.", dir=records))
        shutil.copy(theirs, record / "theirs")
        text = test.read_text(ENCODING)
        for difference in expected_differences():
            if difference.edit and theirs.stem in difference.results:
                text = re.sub(difference.edit[0], difference.edit[1], text)
        if text != test.read_text(ENCODING):
            (record / test.name).write_text(text, ENCODING)
            arguments += [f"--test-file={record / test.name}"]
        arguments += ["--continue-on-error", "--record", f"--result-file={record}/ours"]
    client = FOLDER / "build/client/mariadb-test"
    os.execv(client, [client, *arguments])


def run(work: Path, tests: list[str]) -> bool:
    """Returns whether the runner found nothing wrong."""
    (work / "records").mkdir()
    settings = {
        "MYSQL_TEST": str(HERE),
        RECORDS: str(work / "records"),
        "HOPVEC_SERVER_DIR": str(FOLDER),
    }
    options = [f"--vardir={work}/var", f"--xml-report={work}/report.xml", "--force", "--retry=0"]
    options += [
        "--max-test-fail=0",
        "--testcase-timeout=3",
        f"--parallel={os.environ.get('JOBS', 1)}",
    ]
    command = ["perl", str(FOLDER / "build/mysql-test/mtr"), *options, *tests]
    with (work / "log").open("w") as log:
        status = subprocess.call(command, env=os.environ | settings, stdout=log, stderr=log)
    if status != 0:
        print((work / "log").read_text(ENCODING))
    return status == 0


def count_outcomes(report: Path) -> Counter[str]:
    cases = ElementTree.parse(report).iter("testcase")
    return Counter(case.attrib["status"].removeprefix("MTR_RES_").lower() for case in cases)


def changes(record: Path) -> Iterator[tuple[int, str]]:
    """Each line that only MariaDB (-) or only we (+) print, with its place in MariaDB's result."""
    theirs, ours = ((record / name).read_text(ENCODING).split("\n") for name in ("theirs", "ours"))
    matcher = difflib.SequenceMatcher(None, theirs, ours, autojunk=False)
    for kind, start, end, our_start, our_end in matcher.get_opcodes():
        if kind != "equal":
            yield from ((start + 1, f"-{line}") for line in theirs[start:end])
            yield from ((start + 1, f"+{line}") for line in ours[our_start:our_end])


def find_faults(record: Path, differences: list[Difference]) -> Iterator[str]:
    result = record.stem
    if not (record / "ours").exists():
        yield f"{result} did not reach its end"
        return
    unexplained = list(changes(record))
    for difference in differences:
        if result in difference.results:
            rest = [each for each in unexplained if not difference.explains(result, each[1])]
            count, unexplained = len(unexplained) - len(rest), rest
            if count != difference.count:
                yield f"{result}: {count} lines, not {difference.count}, for: {difference.reason}"
    yield from (f"{result}:{place}: {line}" for place, line in unexplained)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", help="such as main.vector2; by default, all")
    arguments = parser.parse_args()
    differences = expected_differences()

    work = Path(tempfile.mkdtemp(prefix="hopvec-mtr-"))
    if not run(work, arguments.tests or SETTINGS["tests"]):
        print(f"MariaDB's runner failed. Its files are in {work}")
        return 1
    records = sorted((work / "records").iterdir())
    faults = [fault for record in records for fault in find_faults(record, differences)]
    if faults:
        print(*faults, f"MariaDB's tests gave other output than expected. See {work}", sep="\n")
        return 1

    outcomes = count_outcomes(work / "report.xml")
    print(f"MariaDB's own tests: {outcomes['passed']} of {outcomes.total()} ran as expected.")
    for difference in differences:
        if results := sorted({record.stem for record in records} & set(difference.results)):
            print(f"- {' and '.join(results)}: {difference.reason}")
    shutil.rmtree(work)
    return 0 if outcomes["passed"] == outcomes.total() else 1


if __name__ == "__main__":
    if RECORDS in os.environ:
        act_as_client(Path(os.environ[RECORDS]), sys.argv[1:])
    sys.exit(main())
