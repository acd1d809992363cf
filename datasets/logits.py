#!/usr/bin/env python3
"""Writes DistilGPT2's output layer to logits-base.fbin, and its inputs to logits-query.fbin.

The greatest inner products are the likeliest next tokens, in passages of Python's documentation.
Needs Debian's python3-doc and `pip install sentence-transformers`.
The model is Hugging Face's distillation of OpenAI's GPT-2, under the Apache 2.0 licence.
"""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Iterable

import python_docs
from set_files import QUERY_COUNT, exit_if_made, shuffled, write_set

MODEL = "distilbert/distilgpt2"
CONTEXT_TOKENS = 32
STRIDE = 8  # A context gives a query after every so many tokens.
BATCH_CONTEXTS = 25
SEED = "hopvec-logits-1"


def choose_contexts(passages: Iterable[list[int]], count: int) -> list[list[int]]:
    """Returns the openings of the first passages that are long enough and that open differently."""
    openings: dict[tuple[int, ...], list[int]] = {}
    for tokens in passages:
        if len(tokens) >= CONTEXT_TOKENS:
            openings.setdefault(tuple(tokens[:STRIDE]), tokens[:CONTEXT_TOKENS])
        if len(openings) == count:
            break
    return list(openings.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    python_docs.add_docs_option(parser)
    arguments = parser.parse_args()
    exit_if_made("logits")
    passages = shuffled(python_docs.read(arguments.docs).passages, SEED)

    torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModel.from_pretrained(MODEL).eval()
    count = QUERY_COUNT * STRIDE // CONTEXT_TOKENS
    contexts = choose_contexts(map(tokenizer.encode, passages), count)
    if len(contexts) < count:
        sys.exit(f"{arguments.docs} has {len(contexts)} long passages, but {count} are needed")
    with torch.inference_mode():
        batches = torch.tensor(contexts).split(BATCH_CONTEXTS)
        states = torch.cat([model(input_ids=batch).last_hidden_state for batch in batches])
    queries = states[:, STRIDE - 1 :: STRIDE].flatten(end_dim=1).numpy()
    # The model's output layer is its table of token embeddings.
    base = model.get_input_embeddings().weight.detach().numpy()
    write_set("logits", base, queries[shuffled(range(len(queries)), SEED)])


if __name__ == "__main__":
    main()
