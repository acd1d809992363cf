#!/usr/bin/env python3
"""Embeds WordNet glosses into wordnet-base.fbin and wordnet-query.fbin.

Finished chunks are kept in the data folder, so an interrupted run resumes where it stopped.
Needs Debian's wordnet-base and `pip install sentence-transformers`.
WordNet is the work of Princeton University, under the WordNet 3.0 licence.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import shutil
import struct
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MODEL = "sentence-transformers/all-mpnet-base-v2"
PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
SEED = b"hopvec-wordnet-1"
CHUNK_ROWS = 512
BATCH_TOKENS = 1024

Vectors = NDArray[np.float32]
Embedder = Callable[[Sequence[str]], Vectors]


def data_folder() -> Path:
    return Path(os.environ.get("HOPVEC_DATA_DIR") or Path.home() / ".cache" / "hopvec")


def read_glosses(wordnet: Path) -> list[str]:
    """Returns the distinct glosses, shuffled by a seeded hash: the same on every Python."""
    glosses = set()
    for part in PARTS_OF_SPEECH:
        for line in (wordnet / f"data.{part}").read_text(encoding="latin-1").splitlines():
            # The licence at the top of each file is indented.
            if not line.startswith(" "):
                glosses.add(line.partition(" | ")[2].strip())
    glosses.discard("")
    return sorted(glosses, key=lambda gloss: hashlib.sha256(SEED + gloss.encode()).digest())


def load_embedder(precision: str) -> Embedder:
    """Returns the model as a function. Pooling and normalising are always in float32."""
    import torch
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MODEL, device="cpu")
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


def write_fbin(path: Path, vectors: Vectors) -> None:
    """Writes the file whole or not at all."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        file.write(struct.pack("<II", *vectors.shape))
        file.write(vectors.astype("<f4").tobytes())
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read_fbin(path: Path) -> Vectors:
    data = path.read_bytes()
    shape = struct.unpack_from("<II", data)
    return np.frombuffer(data, dtype="<f4", offset=8).reshape(shape).astype(np.float32)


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


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("--count", type=int, default=100_000, help="base vectors")
    parser.add_argument("--query-count", type=int, default=1_000, help="query vectors")
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"))
    parser.add_argument(
        "--precision",
        choices=("float32", "bfloat16"),
        default="float32",
        help="of the model's arithmetic; bfloat16 is faster on a CPU that has it",
    )
    arguments = parser.parse_args()
    if arguments.count < 1 or arguments.query_count < 1:
        parser.error("--count and --query-count must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    folder = data_folder()
    base, query = folder / "wordnet-base.fbin", folder / "wordnet-query.fbin"
    if base.exists() and query.exists():
        print(f"{base} and {query.name} exist; delete them to embed again", file=sys.stderr)
        return
    try:
        glosses = read_glosses(arguments.wordnet)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}; install wordnet-base or pass --wordnet")
    total = arguments.count + arguments.query_count
    if total > len(glosses):
        sys.exit(f"{total} vectors were asked for, but there are {len(glosses)} distinct glosses")
    chunks = folder / f"wordnet-chunks-{arguments.precision}"
    vectors = embed_resumably(glosses[:total], chunks, load_embedder(arguments.precision))
    write_fbin(base, vectors[: arguments.count])
    write_fbin(query, vectors[arguments.count :])
    shutil.rmtree(chunks)
    print(f"wrote {base} and {query.name}", file=sys.stderr)


if __name__ == "__main__":
    main()
