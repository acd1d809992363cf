#!/usr/bin/env python3
"""Prints the passages in a folder of text files that best answer a question.

A passage's id is a hash of its text. So the collection alone says what is already embedded, and an
interrupted run loses at most one batch.
"""

from __future__ import annotations

import argparse
import hashlib
import io
import os
import re
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from bs4 import UnicodeDammit
from numpy.typing import ArrayLike

import hopvec

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"  # The same weights.
MAX_TOKENS = 256
SUFFIXES = (".txt", ".md", ".markdown", ".rst")
PASSAGE_CHARS = 700  # Within MAX_TOKENS.
MIN_PASSAGE_CHARS = 200  # Shorter paragraphs, such as headings, join the next one.
MAX_FILE_BYTES = 64 << 20
BATCH = 256


@dataclass(frozen=True)
class Passage:
    file: str
    line: int
    text: str


Passages = dict[str, list[Passage]]  # Every copy of a text, by its id.


@dataclass(frozen=True)
class Model:
    name: str
    embed_passages: Callable[[list[str]], ArrayLike]
    embed_question: Callable[[str], ArrayLike]


def load_onnx_model() -> Model:
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession, SessionOptions
    from tokenizers import Tokenizer, Truncation

    # Threads that spin while they wait are slow on a busy machine.
    options = SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = InferenceSession(hf_hub_download(ONNX_MODEL, "onnx/model.onnx"), options)
    settings = Tokenizer.from_file(hf_hub_download(ONNX_MODEL, "tokenizer.json"))
    settings.padding, settings.truncation = None, Truncation(MAX_TOKENS)
    tokenizer = settings.compile()

    def embed(text: str) -> ArrayLike:
        """The mean of its tokens' vectors."""
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        return np.asarray(session.run(None, inputs)[0][0].mean(axis=0))

    return Model(DEFAULT_MODEL, lambda texts: np.array([embed(text) for text in texts]), embed)


def load_model(name: str) -> Model:
    has_transformers = find_spec("sentence_transformers") is not None
    if name == ONNX_MODEL or (name == DEFAULT_MODEL and not has_transformers):
        return load_onnx_model()
    if not has_transformers:
        sys.exit(f"rag: {name} needs `pip install sentence-transformers`")
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name)
    return Model(name, model.encode_document, model.encode_query)


def note(message: str) -> None:
    print(message, file=sys.stderr)


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 20} MB")
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    if decoded.unicode_markup is None or "\0" in decoded.unicode_markup:
        raise ValueError("it is not text, or is UTF-16 without a byte-order mark")
    if not (decoded.original_encoding or "utf").startswith("utf"):
        note(f"{path}: not UTF-8; reading it as {decoded.original_encoding}")
    return unicodedata.normalize("NFC", decoded.unicode_markup)


def split(file: str, text: str) -> Iterator[Passage]:
    """Cuts at blank lines, so that an edit changes only the passages around it."""
    start, passage = 0, ""
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        pieces = textwrap.wrap(" ".join(line.split()), PASSAGE_CHARS)
        if not pieces and len(passage) >= MIN_PASSAGE_CHARS:
            yield Passage(file, start, passage)
            passage = ""
        for piece in pieces:
            if passage and len(passage) + 1 + len(piece) > PASSAGE_CHARS:
                yield Passage(file, start, passage)
                passage = ""
            start, passage = (start, f"{passage} {piece}") if passage else (number, piece)
    if passage:
        yield Passage(file, start, passage)


def read_passages(folder: Path) -> Passages:
    """All but those in hidden files and folders."""
    passages: Passages = {}
    for path in sorted(folder.rglob("*")):
        file = path.relative_to(folder)
        hidden = any(part.startswith(".") for part in file.parts)
        if hidden or path.suffix.lower() not in SUFFIXES or not path.is_file():
            continue
        try:
            for passage in split(os.fsencode(file).decode(errors="replace"), read_text(path)):
                id = hashlib.blake2b(passage.text.encode(), digest_size=16).hexdigest()
                passages.setdefault(id, []).append(passage)
        except (OSError, ValueError) as error:
            note(f"{path}: skipped: {error}")
    return passages


def update(docs: hopvec.Collection, passages: Passages, model: Model) -> None:
    """Embeds the passages that are new, relabels those that moved, and deletes the rest."""
    for other in docs.list({"model": {"$ne": model.name}}, limit=1):
        raise ValueError(
            f"{docs.path} was built with {other.metadata.get('model', 'another program')}, "
            f"not {model.name}; delete it, or pass another --index"
        )
    wanted: dict[str, dict[str, Any]] = {
        id: {"model": model.name, "files": sorted({copy.file for copy in copies})}
        for id, copies in passages.items()
    }
    stored = {document.id: document.metadata for document in docs.list()}
    removed = docs.delete(stored.keys() - wanted.keys())
    moved = [id for id in wanted if id in stored and stored[id] != wanted[id]]
    docs.set_metadata(moved, [wanted[id] for id in moved])
    missing = [id for id in wanted if id not in stored]
    for start in range(0, len(missing), BATCH):
        ids = missing[start : start + BATCH]
        texts = [passages[id][0].text for id in ids]
        docs.add(ids, model.embed_passages(texts), texts, [wanted[id] for id in ids])
        if len(missing) > BATCH:
            note(f"embedded {start + len(ids)} of {len(missing)}")
    note(f"{len(passages)} passages: {len(missing)} added, {removed} removed")


def answer(options: argparse.Namespace) -> None:
    folder, passages = options.folder, read_passages(options.folder)
    if not passages:
        raise ValueError(f"{folder} has no text in files named *{', *'.join(SUFFIXES)}")
    files = {copy.file for copies in passages.values() for copy in copies}
    chosen = {file for file in files if fnmatch(file, options.only)}
    if not chosen:
        raise ValueError(f"--only {options.only} matches no file with text, such as {min(files)}")
    path = options.index or folder / ".rag.collection"
    if path.is_file():  # Such as the index file that version 1.0.0 of this program made.
        note(f"{path} is a file, and is left alone; using {path}.collection")
        path = Path(f"{path}.collection")
    model = load_model(options.model)
    with hopvec.Collection(path, metric="cosine") as docs:
        update(docs, passages, model)
        hits = docs.search(
            model.embed_question(options.question),
            options.k,
            where=None if chosen == files else {"files": {"$in": chosen}},
            text=options.words,
        )
    for hit in hits:
        copy = next(copy for copy in passages[hit.id] if copy.file in chosen)
        print(f"{folder / copy.file}:{copy.line} (similarity {1 - hit.distance:.2f})")
        print(textwrap.indent(textwrap.fill(hit.text, 96), "    "), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    parser.add_argument("-k", type=int, default=3, help="passages to print (3)")
    parser.add_argument("--only", default="*", help="a pattern of the files to search, as 'faq/*'")
    parser.add_argument("--words", help="also rank by these exact words, such as an error code")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a name or a folder (%(default)s)")
    parser.add_argument("--index", type=Path, help="the collection (FOLDER/.rag.collection)")
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The terminal may lack a passage's characters.
    try:
        answer(options)
    except (hopvec.Error, ImportError, OSError, ValueError) as error:
        sys.exit(f"rag: {error}")


if __name__ == "__main__":
    main()
