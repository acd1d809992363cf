#!/usr/bin/env python3
"""Embeds WordNet glosses into wordnet-base.fbin and wordnet-query.fbin.

Finished chunks are kept in the data folder, so an interrupted run resumes where it stopped.
Needs Debian's wordnet-base and `pip install sentence-transformers`.
WordNet is the work of Princeton University, under the WordNet 3.0 licence.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from set_files import BASE_COUNT, QUERY_COUNT, exit_if_made, shuffled
from text_embedding import add_precision_option, embed_set, load_embedder

MODEL = "sentence-transformers/all-mpnet-base-v2"
PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
SEED = "hopvec-wordnet-1"


def read_glosses(wordnet: Path) -> list[str]:
    """Returns the distinct glosses, shuffled."""
    glosses = set()
    for part in PARTS_OF_SPEECH:
        for line in (wordnet / f"data.{part}").read_text(encoding="latin-1").splitlines():
            # The licence at the top of each file is indented.
            if not line.startswith(" "):
                glosses.add(line.partition(" | ")[2].strip())
    glosses.discard("")
    return shuffled(glosses, SEED)


def add_gloss_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--count", type=int, default=BASE_COUNT, help="base vectors")
    parser.add_argument("--query-count", type=int, default=QUERY_COUNT, help="query vectors")
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))


def choose_glosses(arguments: argparse.Namespace) -> tuple[list[str], list[str]]:
    """Returns the base's and the queries' glosses, or exits saying why it cannot."""
    if arguments.count < 1 or arguments.query_count < 1:
        sys.exit("--count and --query-count must be at least 1")
    try:
        glosses = read_glosses(arguments.wordnet)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}; install wordnet-base or pass --wordnet")
    total = arguments.count + arguments.query_count
    if total > len(glosses):
        sys.exit(f"{total} vectors were asked for, but there are {len(glosses)} distinct glosses")
    return glosses[: arguments.count], glosses[arguments.count : total]


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    add_gloss_options(parser)
    add_precision_option(parser)
    arguments = parser.parse_args()
    exit_if_made("wordnet")
    base, queries = choose_glosses(arguments)
    embed = load_embedder(MODEL, arguments.precision)
    embed_set("wordnet", base, queries, embed, arguments.precision)


if __name__ == "__main__":
    main()
