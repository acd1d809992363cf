"""Embeds texts with a sentence-transformers model, in parts that outlast an interrupted run."""

from __future__ import annotations

import argparse
import hashlib
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from set_files import Vectors, data_folder, read_fbin, write_fbin, write_set

CHUNK_ROWS = 512
BATCH_TOKENS = 1024
ONNX_MAX_TOKENS = 256

Embedder = Callable[[Sequence[str]], Vectors]


def add_precision_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        choices=("float32", "bfloat16"),
        default="float32",
        help="of the model's arithmetic; bfloat16 is faster on a CPU that has it",
    )


def batches_of_one_length(tokens: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    """Yields each text's row once. No time goes on padding such a batch."""
    rows_by_length: dict[int, list[int]] = {}
    for row, ids in enumerate(tokens):
        rows_by_length.setdefault(len(ids), []).append(row)
    for length, rows in rows_by_length.items():
        step = max(1, BATCH_TOKENS // length)
        for start in range(0, len(rows), step):
            yield rows[start : start + step]


def load_embedder(name: str, precision: str) -> Embedder:
    """Returns the model as a function. Pooling and normalising are always in float32."""
    import torch
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device="cpu")
    tokenizer = model.tokenizer
    encoder = model[0].auto_model.to(getattr(torch, precision)).eval()

    def embed(texts: Sequence[str]) -> Vectors:
        tokens = tokenizer(list(texts), truncation=True, max_length=model.max_seq_length)
        vectors = np.empty((len(texts), encoder.config.hidden_size), dtype=np.float32)
        for batch in batches_of_one_length(tokens["input_ids"]):
            batch_ids = torch.tensor([tokens["input_ids"][row] for row in batch])
            with torch.inference_mode():
                pooled = encoder(input_ids=batch_ids).last_hidden_state.float().mean(dim=1)
                vectors[batch] = torch.nn.functional.normalize(pooled, dim=1).numpy()
        return vectors

    return embed


def load_onnx_embedder(name: str) -> Embedder:
    """Returns a BERT model's ONNX export as a function, in float32. It needs no torch."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer, Truncation

    settings = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    settings.padding = None
    settings.truncation = Truncation(ONNX_MAX_TOKENS)
    tokenizer = settings.compile()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    encoder = onnxruntime.InferenceSession(hf_hub_download(name, "onnx/model.onnx"), options)

    def embed(texts: Sequence[str]) -> Vectors:
        tokens = [tokenizer.encode(text).ids for text in texts]
        vectors = np.empty((len(texts), encoder.get_outputs()[0].shape[-1]), dtype=np.float32)
        for batch in batches_of_one_length(tokens):
            ids = np.array([tokens[row] for row in batch], dtype=np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            pooled = encoder.run(None, inputs)[0].mean(axis=1)
            vectors[batch] = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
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


def embed_set(
    name: str, base: list[str], queries: list[str], embed: Embedder, precision: str
) -> None:
    chunks = data_folder() / f"{name}-chunks-{precision}"
    vectors = embed_resumably(base + queries, chunks, embed)
    write_set(name, vectors[: len(base)], vectors[len(base) :])
    shutil.rmtree(chunks)
