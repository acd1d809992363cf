#!/usr/bin/env python3
"""Embeds WordNet glosses into glosses-base.fbin and glosses-query.fbin, and keeps their texts.

Beside each file is a .txt with a line for each vector. An interrupted run resumes.
Needs Debian's wordnet-base and `pip install onnxruntime 'tokenizers>=1' huggingface_hub`.
WordNet is the work of Princeton University, under the WordNet 3.0 licence. The model is the work of
the Sentence Transformers project, under the Apache 2.0 licence, in Xenova's export to ONNX.
"""

from __future__ import annotations

import argparse

from set_files import exit_if_made, write_texts
from text_embedding import embed_set, load_onnx_embedder
from wordnet import add_gloss_options, choose_glosses

MODEL = "Xenova/all-MiniLM-L6-v2"


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    add_gloss_options(parser)
    arguments = parser.parse_args()
    exit_if_made("glosses")
    base, queries = choose_glosses(arguments)
    write_texts("glosses", base, queries)
    embed_set("glosses", base, queries, load_onnx_embedder(MODEL), "float32")


if __name__ == "__main__":
    main()
