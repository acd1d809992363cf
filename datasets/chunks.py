#!/usr/bin/env python3
"""Embeds Python's documentation: passages into chunks-base.fbin, headings into chunks-query.fbin.

The passages keep their reading order, as they would in an application that indexes documents.
An interrupted run resumes. Needs Debian's python3-doc and `pip install sentence-transformers`.
The model is the work of the Sentence Transformers project, under the Apache 2.0 licence.
"""

from __future__ import annotations

import argparse

import python_docs
from set_files import QUERY_COUNT, exit_if_made, shuffled
from text_embedding import add_precision_option, embed_set, load_embedder

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PASSAGE_COUNT = 30_000
SEED = "hopvec-chunks-1"


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    python_docs.add_docs_option(parser)
    add_precision_option(parser)
    arguments = parser.parse_args()
    exit_if_made("chunks")
    text = python_docs.read(arguments.docs)
    queries = shuffled(text.headings, SEED)[:QUERY_COUNT]
    embed = load_embedder(MODEL, arguments.precision)
    embed_set("chunks", text.passages[:PASSAGE_COUNT], queries, embed, arguments.precision)


if __name__ == "__main__":
    main()
