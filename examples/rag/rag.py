#!/usr/bin/env python3
"""Prints the passages in a folder of text files that best answer a question.

A passage's id is a hash of its text. So the index alone says what is already embedded, the folder
remains the only copy of the text, and an interrupted run loses at most one batch.
"""

from __future__ import annotations

import argparse
import codecs
import hashlib
import io
import re
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import hopvec

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SUFFIXES = (".txt", ".md", ".markdown", ".rst")
PASSAGE_CHARS = 700  # Within the 256 tokens that small models read.
MIN_PASSAGE_CHARS = 200  # Shorter paragraphs, such as headings, join the next one.
MAX_FILE_BYTES = 64 << 20
BATCH = 256
BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


@dataclass(frozen=True)
class Passage:
    path: Path
    line: int
    text: str

    def id(self) -> int:
        digest = hashlib.blake2b(self.text.encode(), digest_size=8).digest()
        return int.from_bytes(digest, "little")


@dataclass(frozen=True)
class Model:
    name: str
    embed_passages: Callable[[list[str]], ArrayLike]
    embed_question: Callable[[str], ArrayLike]


def load_model(name: str) -> Model:
    try:
        from sentence_transformers import SentenceTransformer
    except ModuleNotFoundError:
        sys.exit("rag: this needs `pip install sentence-transformers`")
    model = SentenceTransformer(name)
    return Model(name, model.encode_document, model.encode_query)


def note(message: str) -> None:
    print(message, file=sys.stderr)


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 20} MB")
    data = path.read_bytes()
    marked = (name for name, marks in BYTE_ORDER_MARKS.items() if data.startswith(marks))
    try:
        text = data.decode(next(marked, "utf-8-sig"))
    except UnicodeDecodeError:
        note(f"{path}: not UTF-8; reading it as Windows-1252")
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise ValueError("it is not text, or is UTF-16 without a byte-order mark")
    return unicodedata.normalize("NFC", text)


def split(path: Path, text: str) -> Iterator[Passage]:
    """Cuts at blank lines, so that an edit changes only the passages around it."""
    start, passage = 0, ""
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        pieces = textwrap.wrap(" ".join(line.split()), PASSAGE_CHARS)
        if not pieces and len(passage) >= MIN_PASSAGE_CHARS:
            yield Passage(path, start, passage)
            passage = ""
        for piece in pieces:
            if passage and len(passage) + 1 + len(piece) > PASSAGE_CHARS:
                yield Passage(path, start, passage)
                passage = ""
            start, passage = (start, f"{passage} {piece}") if passage else (number, piece)
    if passage:
        yield Passage(path, start, passage)


def read_passages(folder: Path) -> dict[int, Passage]:
    """Every distinct passage, by id, but for those in hidden files and folders."""
    passages: dict[int, Passage] = {}
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if hidden or path.suffix.lower() not in SUFFIXES or not path.is_file():
            continue
        try:
            for passage in split(path, read_text(path)):
                passages.setdefault(passage.id(), passage)
        except (OSError, ValueError) as error:
            note(f"{path}: skipped: {error}")
    return passages


def open_index(path: Path, model: Model) -> hopvec.Index:
    if path.exists():
        return hopvec.Index.open(path)
    vector = model.embed_question("What is the dimension?")
    return hopvec.Index(np.size(vector), "cosine", path)


def update(index: hopvec.Index, passages: dict[int, Passage], model: Model) -> None:
    """Embeds the passages that the index lacks, and removes those that the folder lacks."""
    built_with = index.user_data().decode(errors="replace")
    if len(index) > 0 and built_with != model.name:
        raise ValueError(
            f"{index.path} was built with {built_with or 'another program'}, not {model.name}; "
            "delete it, or pass another --index"
        )
    removed = index.remove(set(index) - passages.keys())
    missing = [id for id in passages if id not in index]
    for start in range(0, len(missing), BATCH):
        ids = missing[start : start + BATCH]
        index.add(ids, model.embed_passages([passages[id].text for id in ids]))
        index.commit(model.name.encode())
        if len(missing) > BATCH:
            note(f"embedded {start + len(ids)} of {len(missing)}")
    index.commit()
    note(f"{len(passages)} passages: {len(missing)} added, {removed} removed")


def answer(folder: Path, question: str, k: int, path: Path, model_name: str) -> None:
    passages = read_passages(folder)
    if not passages:
        raise ValueError(f"{folder} has no text in files named *{', *'.join(SUFFIXES)}")
    model = load_model(model_name)
    with open_index(path, model) as index:
        update(index, passages, model)
        ids, distances = index.search(model.embed_question(question), k)
    for id, distance in zip(ids.tolist(), distances.tolist(), strict=True):
        passage = passages[id]
        print(f"{passage.path}:{passage.line} (similarity {1 - distance:.2f})")
        print(textwrap.indent(textwrap.fill(passage.text, 96), "    "), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    parser.add_argument("-k", type=int, default=3, help="passages to print (3)")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a name or a folder (%(default)s)")
    parser.add_argument("--index", type=Path, help="the index file (FOLDER/.rag.hopvec)")
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The terminal may lack a passage's characters.
    path = arguments.index or arguments.folder / ".rag.hopvec"
    try:
        answer(arguments.folder, arguments.question, arguments.k, path, arguments.model)
    except (hopvec.Error, OSError, ValueError) as error:
        sys.exit(f"rag: {error}")


if __name__ == "__main__":
    main()
