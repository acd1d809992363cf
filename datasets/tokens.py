#!/usr/bin/env python3
"""Writes multilingual BERT's word embeddings to tokens-base.fbin and tokens-query.fbin.

Needs `pip install sentence-transformers`.
The model is the work of Devlin, Chang, Lee and Toutanova at Google, under the Apache 2.0 licence.
"""

from __future__ import annotations

import argparse
import importlib

import numpy as np
from set_files import BASE_COUNT, QUERY_COUNT, Vectors, exit_if_made, shuffled, write_set

MODEL = "google-bert/bert-base-multilingual-cased"
RESERVED_ROWS = 106  # Markers and unused slots, which stand for no text.
SEED = "hopvec-tokens-1"


def load_table() -> Vectors:
    model = importlib.import_module("transformers").AutoModel.from_pretrained(MODEL)
    table: Vectors = model.get_input_embeddings().weight.detach().numpy()
    return table


def choose_rows(table: Vectors, count: int) -> Vectors:
    """Returns that many distinct rows, shuffled and at unit length."""
    rows = table[shuffled(range(RESERVED_ROWS, len(table)), SEED)[:count]]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def main() -> None:
    argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0]).parse_args()
    exit_if_made("tokens")
    rows = choose_rows(load_table(), BASE_COUNT + QUERY_COUNT)
    write_set("tokens", rows[:BASE_COUNT], rows[BASE_COUNT:])


if __name__ == "__main__":
    main()
