"""Runs scripts/check_layers.py on small trees whose folders are real layers."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "check_layers.py"


def includes(*headers):
    return "".join(f'#include "{header}"\n' for header in headers)


def function(name, body=""):
    return f"void {name}(void)\n{{\n    {body}\n}}\n"


@pytest.fixture
def faults_of(tmp_path):
    def check(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        run = subprocess.run([sys.executable, SCRIPT, tmp_path], capture_output=True, text=True)
        faults = [line.removeprefix("layers: ") for line in run.stderr.splitlines()]
        assert run.returncode == (1 if faults else 0)
        return faults

    return check


def test_a_clean_tree_passes(faults_of):
    files = {
        "src/base/heap.h": "void push(void);\n",
        "src/base/heap.c": includes("base/heap.h") + function("push", '/* lock() */ "lock()";'),
        "src/os/lock.h": includes("base/heap.h") + "void lock(void);\n",
        "src/os/lock.c": includes("os/lock.h") + function("lock", "push();"),
        "tests/anything.c": includes("os/lock.h"),
        "build-debug/generated.c": "",
    }
    assert faults_of(files) == []


@pytest.mark.parametrize("spelling", ["lock.h", "os/lock.h", "src/os/lock.h"])
def test_an_upward_include_is_a_fault(faults_of, spelling):
    files = {"src/base/heap.c": includes(spelling), "src/os/lock.h": ""}
    assert faults_of(files) == ["src/base/heap uses src/os/lock, which is not below src/base"]


def test_every_circle_of_includes_is_reported_once(faults_of):
    files = {
        "cli/a.h": includes("b.h"),
        "cli/b.h": includes("a.h", "c.h", "between.h"),
        "cli/c.h": includes("a.h"),
        "cli/between.h": includes("x.h"),
        "cli/x.h": includes("y.h"),
        "cli/y.h": includes("x.h"),
    }
    assert faults_of(files) == [
        "these need each other: cli/a -> cli/b; cli/b -> cli/a, cli/c; cli/c -> cli/a",
        "these need each other: cli/x -> cli/y; cli/y -> cli/x",
    ]


@pytest.mark.parametrize(
    ("declaration", "definition", "use"),
    [
        ("void first(void);", function("first"), "first();"),
        ("extern const int first;", "const int first = 1;\n", "(void)first;"),
    ],
)
def test_a_shared_header_hides_no_circle(faults_of, declaration, definition, use):
    files = {
        "cli/all.h": f"{declaration}\nvoid second(void);\n",
        "cli/a.c": includes("all.h") + definition + function("start", "second();"),
        "cli/b.c": includes("all.h") + function("second", use),
    }
    assert faults_of(files) == ["these need each other: cli/a -> cli/b; cli/b -> cli/a"]


@pytest.mark.parametrize("folder", ["plugins", "builders", "bindings/ruby"])
def test_a_folder_in_no_layer_is_a_fault(faults_of, folder):
    assert faults_of({f"{folder}/a.c": ""}) == [
        f"{folder}/a is in no layer: add its folder to LAYERS"
    ]


def test_cpp_is_held_to_the_same_rules(faults_of):
    folder = "bindings/mariadb-server"
    files = {
        f"{folder}/all.h": "void first(void);\nvoid second(void);\nvoid third(void);\n",
        f"{folder}/a.cpp": includes("all.h") + function("first", "second(); // Not third()."),
        f"{folder}/b.cpp": includes("all.h") + function("second", "first();"),
        f"{folder}/c.cpp": includes("all.h", "os/lock.h") + function("third", "first();"),
        "src/os/lock.h": "",
    }
    assert faults_of(files) == [
        f"{folder}/c uses src/os/lock, which is not below {folder}",
        f"these need each other: {folder}/a -> {folder}/b; {folder}/b -> {folder}/a",
    ]
