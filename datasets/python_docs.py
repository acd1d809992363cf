"""Reads the reStructuredText sources of Python's documentation as passages and headings.

The documentation is the work of the Python Software Foundation and its contributors, under the
PSF licence.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

MIN_WORDS = 8
MAX_WORDS = 48
HEADING = re.compile(r"(?:\W+\n)?(\S.*)\n([-=~^*#\"+])\2{2,}")
MARKUP = re.compile(r":[\w:-]+:(?=`)| <[^<>`]*>(?=`)|(?<=`)[~!]|(?<=`)_+(?!\w)|[`*]")
WORD = re.compile(r"[A-Za-z][a-z]*[,.;:]?")


@dataclass
class Text:
    """Distinct passages and headings, each in reading order."""

    passages: list[str] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)


def split_evenly(words: list[str]) -> list[str]:
    count = -(-len(words) // MAX_WORDS)
    bounds = [len(words) * part // count for part in range(count + 1)]
    return [" ".join(words[bounds[part] : bounds[part + 1]]) for part in range(count)]


def is_prose(words: list[str]) -> bool:
    """Leaves out directives, and most code and tables."""
    plain = sum(bool(WORD.fullmatch(word)) for word in words)
    return len(words) >= MIN_WORDS and words[0] not in ("..", ">>>") and plain >= 0.6 * len(words)


def parse(pages: Iterable[str]) -> Text:
    text = Text()
    for page in pages:
        for block in re.split(r"\n\s*\n", page):
            if heading := HEADING.match(block.strip()):
                text.headings.append(MARKUP.sub("", heading[1]))
            elif is_prose(words := MARKUP.sub("", block).split()):
                text.passages += split_evenly(words)
    return Text(list(dict.fromkeys(text.passages)), list(dict.fromkeys(text.headings)))


def add_docs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--docs",
        type=Path,
        default=Path("/usr/share/doc/python3/html/_sources"),
        help="the folder of .rst.txt files (that of Debian's python3-doc)",
    )


def read(folder: Path) -> Text:
    pages = sorted(folder.glob("**/*.rst.txt"))
    if not pages:
        sys.exit(f"{folder} has no .rst.txt files; install python3-doc or pass --docs")
    return parse(page.read_text(encoding="utf-8") for page in pages)
