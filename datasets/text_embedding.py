"""Embeds texts with a sentence-transformers model, in parts that outlast an interrupted run."""

from __future__ import annotations

import argparse
import hashlib
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from set_files import Vectors, data_folder, read_fbin, write_fbin, write_set

CHUNK_ROWS = 512
BATCH_TOKENS = 1024

Embedder = Callable[[Sequence[str]], Vectors]


def add_precision_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        choices=("float32", "bfloat16"),
        default="float32",
        help="of the model's arithmetic; bfloat16 is faster on a CPU that has it",
    )


def load_embedder(name: str, precision: str) -> Embedder:
    """Returns the model as a function. Pooling and normalising are always in float32."""
    import torch
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device="cpu")
    tokenizer = model.tokenizer
    encoder = model[0].auto_model.to(getattr(torch, precision)).eval()

    def embed(texts: Sequence[str]) -> Vectors:
        tokens = tokenizer(list(texts), truncation=True, max_length=model.max_seq_length)
        rows_by_length: dict[int, list[int]] = {}
        for row, ids in enumerate(tokens["input_ids"]):
            rows_by_length.setdefault(len(ids), []).append(row)
        vectors = np.empty((len(texts), encoder.config.hidden_size), dtype=np.float32)
        # A batch holds texts of one length, so no time goes on padding.
        for length, rows in rows_by_length.items():
            step = max(1, BATCH_TOKENS // length)
            for start in range(0, len(rows), step):
                batch = rows[start : start + step]
                batch_ids = torch.tensor([tokens["input_ids"][row] for row in batch])
                with torch.inference_mode():
                    pooled = encoder(input_ids=batch_ids).last_hidden_state.float().mean(dim=1)
                    vectors[batch] = torch.nn.functional.normalize(pooled, dim=1).numpy()
        return vectors

    return embed


def embed_resumably(texts: Sequence[str], chunks: Path, embed: Embedder) -> Vectors:
    """Embeds the chunks that the folder lacks, and returns all vectors in the texts' order."""
    chunks.mkdir(parents=True, exist_ok=True)
    order = sorted(range(len(texts)), key=lambda row: len(texts[row]))
    started = time.monotonic()
    parts = []
    for start in range(0, len(order), CHUNK_ROWS):
        chunk = [texts[row] for row in order[start : start + CHUNK_ROWS]]
        # Named by content, so a run with other counts never takes a stale chunk.
        path = chunks / (hashlib.sha256("\n".join(chunk).encode()).hexdigest()[:24] + ".fbin")
        if not path.exists():
            write_fbin(path, embed(chunk))
            elapsed = time.monotonic() - started
            print(f"{start + len(chunk)} of {len(texts)}, {elapsed:.0f} s", file=sys.stderr)
        parts.append(read_fbin(path))
    vectors: Vectors = np.concatenate(parts)[np.argsort(order)]
    return vectors


def embed_set(name: str, base: list[str], queries: list[str], model: str, precision: str) -> None:
    chunks = data_folder() / f"{name}-chunks-{precision}"
    vectors = embed_resumably(base + queries, chunks, load_embedder(model, precision))
    write_set(name, vectors[: len(base)], vectors[len(base) :])
    shutil.rmtree(chunks)
