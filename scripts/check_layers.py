#!/usr/bin/env python3
"""Usage: scripts/check_layers.py [ROOT]

Checks that the C and C++ code depends only on the layers below it, and that no files need each
other in a circle. A file depends on the headers that it includes and on the files that define the
functions and variables that it uses, so a shared header hides no circle. x.c or x.cpp and x.h count
as one file, the module x.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

# Each layer, and those directly below it. It may use these and all that they may. A layer is a
# folder with its subfolders, or one module. docs/architecture.md describes them.
LAYERS: dict[str, list[str]] = {
    # The library
    "src/api": ["src/persist", "src/bulk"],
    "src/bulk": ["src/graph/update"],
    "src/persist": ["src/graph/nodes", "src/store"],
    "src/graph/update": ["src/graph/search"],
    "src/graph/search": ["src/graph/nodes"],
    "src/graph/nodes": ["src/graph/record", "src/cache"],
    "src/graph/record": ["src/graph/tuning", "simd"],
    "src/graph/tuning": [],
    "src/cache": ["src/os"],
    "src/store": ["simd"],
    "simd": ["src/os"],
    "src/os": ["src/base"],
    "src/base": ["src/base/float_bits", "src/base/hash", "src/base/little_endian", "include"],
    "src/base/float_bits": [],
    "src/base/hash": [],
    "src/base/little_endian": [],
    "include": [],
    # Its users
    "bench": ["bench/workloads"],
    "bench/workloads": ["bench/shared"],
    "bench/shared": ["cli/support", "datasets", "src/api"],
    "cli": ["cli/support", "src/os"],
    "cli/support": ["formats", "include"],
    "datasets": ["formats", "src/base/hash"],
    "formats": ["formats/binary", "formats/csv", "formats/jsonl", "formats/words"],
    "formats/binary": ["formats/stream", "src/base/float_bits", "src/base/little_endian"],
    "formats/csv": ["formats/stream"],
    "formats/jsonl": ["formats/stream"],
    "formats/words": ["formats/stream"],
    "formats/stream": ["formats/text"],
    "formats/text": ["formats/support"],
    "formats/support": [],
    "bindings/sqlite": ["bindings/common"],
    "bindings/mariadb": ["bindings/common", "bindings/versioned"],
    "bindings/mariadb-server": ["bindings/versioned"],
    "bindings/versioned": ["include", "src/base/little_endian"],
    "bindings/common": ["formats/text", "include", "src/base/little_endian"],
    "bindings/python": ["include"],
}

PUBLIC_HEADER = "include/hopvec"
UNLAYERED = re.compile(r"tests|scripts|build|build-.*|\..*")

COMMENT_OR_STRING = re.compile(
    r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\'', re.DOTALL
)
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
FUNCTION = re.compile(r"^(?!static|HV_INLINE)(?:\w[\w *]*[ *])?(\w+)\([^;{}]*\)\n\{", re.MULTILINE)
VARIABLE = re.compile(
    r"^(?!static|extern|typedef|struct \w+;)\w[\w *]*[ *](\w+)(?:\[\w*\])?(?: =|;)", re.MULTILINE
)
DECLARATION = re.compile(r"(\w+)\(|^extern [^;(]*?(\w+)(?:\[\w*\])?;", re.MULTILINE)
NAME = re.compile(r"(?<![\w.>])[a-z_]\w*")

Graph = dict[str, set[str]]


def module_of(path: str) -> str:
    return path.rpartition(".")[0]


def layer_of(module: str) -> str | None:
    holding = [layer for layer in LAYERS if f"{module}/".startswith(f"{layer}/")]
    return max(holding, key=len, default=None)


def usable_from(layer: str) -> set[str]:
    return {layer}.union(*(usable_from(lower) for lower in LAYERS[layer]))


def nearest(user: str, paths: list[str]) -> str:
    """Of several files that could be meant, the one that shares most of the user's folder."""
    return max(paths, key=lambda path: sum(map(Path(user).is_relative_to, Path(path).parents)))


def reachable(graph: Graph, start: str) -> set[str]:
    """All that `start` leads to, which includes itself only if it lies on a circle."""
    found: set[str] = set()
    waiting = [start]
    while waiting:
        new = graph.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


def find_dependencies(sources: dict[str, str]) -> Graph:
    code = {path: COMMENT_OR_STRING.sub(" ", text) for path, text in sources.items()}
    definers = defaultdict(list)
    for path, text in code.items():
        for name in FUNCTION.findall(text) + VARIABLE.findall(text):
            definers[name].append(path)

    included: Graph = {}
    for path, text in sources.items():
        names = INCLUDE.findall(text)
        headers = ([other for other in sources if f"/{other}".endswith(f"/{n}")] for n in names)
        included[path] = {nearest(path, choices) for choices in headers if choices}

    declared = {
        path: {function or variable for function, variable in DECLARATION.findall(text)}
        for path, text in code.items()
    }
    graph: Graph = defaultdict(set)
    for path, text in code.items():
        needed = set(included[path])
        if not path.endswith(".h"):
            known = set().union(*(declared[header] for header in reachable(included, path)))
            for name in known & definers.keys() & set(NAME.findall(text)):
                # Outside the library, a public function is reached through the public header.
                if name not in declared.get(f"{PUBLIC_HEADER}.h", ()) or path.startswith("src/"):
                    needed.add(nearest(path, definers[name]))
        graph[module_of(path)] |= {module_of(other) for other in needed} - {module_of(path)}
    return graph


def find_circles(graph: Graph) -> list[list[str]]:
    """The groups of modules in which each leads to every other: strongly connected components."""
    leads_to = {module: reachable(graph, module) for module in graph}
    groups = {
        frozenset(other for other in others if module in leads_to[other])
        for module, others in leads_to.items()
    }
    return sorted(sorted(group) for group in groups if group)


def find_faults(graph: Graph) -> list[str]:
    faults = []
    for module, needed in sorted(graph.items()):
        layer = layer_of(module)
        if layer is None:
            faults.append(f"{module} is in no layer: add its folder to LAYERS")
            continue
        faults += [
            f"{module} uses {other}, which is not below {layer}"
            for other in sorted(needed)
            if layer_of(other) not in usable_from(layer)
        ]
    for group in find_circles(graph):
        uses = (f"{module} -> {', '.join(sorted(graph[module] & set(group)))}" for module in group)
        faults.append("these need each other: " + "; ".join(uses))
    return faults


def read_sources(root: Path) -> dict[str, str]:
    folders = (folder for folder in root.iterdir() if not UNLAYERED.fullmatch(folder.name))
    return {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8")
        for folder in folders
        for pattern in ("*.[ch]", "*.cpp")
        for path in folder.rglob(pattern)
        if not path.name.startswith("test_")
    }


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    faults = find_faults(find_dependencies(read_sources(root)))
    for fault in faults:
        print(f"layers: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
