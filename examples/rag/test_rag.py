"""The example, with a bag-of-words model in place of the neural one."""

import re
import sys
import unicodedata
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hopvec
import rag

CATS = "Cats purr in the café when they are content. " * 5
SHIPS = "Ships float because they displace water. " * 6
BREAD = "Bread rises because yeast makes gas. " * 6


def embed(text):
    vector = np.full(256, 0.01)
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % 256] += 1
    return vector


@pytest.fixture
def embedded(monkeypatch):
    texts = []

    def embed_passages(batch):
        if any("interrupt" in text for text in batch):
            raise KeyboardInterrupt
        texts.extend(batch)
        return [embed(text) for text in batch]

    monkeypatch.setattr(rag, "load_model", lambda name: rag.Model(name, embed_passages, embed))
    return texts


@pytest.fixture
def ask(tmp_path, monkeypatch, capsys, embedded):
    def run(question, *options):
        embedded.clear()
        monkeypatch.setattr("sys.argv", ["rag", str(tmp_path), question, *options])
        rag.main()
        return capsys.readouterr()

    return run


def test_finds_the_passage_and_takes_only_changes(tmp_path, ask, embedded):
    (tmp_path / "a.md").write_text(f"{CATS}\n\n{SHIPS}\n", encoding="utf-8")
    assert ask("Why do ships float?").out.startswith(f"{tmp_path}/a.md:3 ")
    assert len(embedded) == 2

    (tmp_path / "a.md").rename(tmp_path / "b.TXT")
    assert ask("Why do ships float?").out.startswith(f"{tmp_path}/b.TXT:3 ")
    assert embedded == []

    (tmp_path / "b.TXT").write_text(f"{SHIPS}\n\n{BREAD}\n")
    result = ask("Do cats purr?")
    assert embedded == [BREAD.strip()]
    assert "1 added, 1 removed" in result.err
    assert "purr" not in result.out


def test_an_interrupted_run_resumes(tmp_path, ask, embedded, monkeypatch):
    monkeypatch.setattr(rag, "BATCH", 1)
    (tmp_path / "a.txt").write_text(SHIPS)
    (tmp_path / "b.txt").write_text("interrupt")
    with pytest.raises(KeyboardInterrupt):
        ask("ships")
    (tmp_path / "b.txt").write_text(BREAD)
    ask("ships")
    assert embedded == [BREAD.strip()]


def test_refuses_another_model_and_an_empty_folder(tmp_path, ask):
    with pytest.raises(SystemExit, match="has no text"):
        ask("ships")
    (tmp_path / "a.txt").write_text(SHIPS)
    ask("ships", "--model", "first")
    with pytest.raises(SystemExit, match="built with first, not second"):
        ask("ships", "--model", "second")


def test_the_filter_follows_copies_and_moves(tmp_path, ask, embedded):
    (tmp_path / "faq").mkdir()
    (tmp_path / "a.txt").write_text(f"{CATS}\n\n{SHIPS}", encoding="utf-8")
    (tmp_path / "b.txt").write_text(BREAD)
    (tmp_path / "faq/c.txt").write_text(SHIPS)

    def places():
        return re.findall(r"\w+\.txt:\d+", ask("Do cats purr? Ships?", "--only", "faq/*").out)

    assert places() == ["c.txt:1"]
    (tmp_path / "b.txt").rename(tmp_path / "faq/b.txt")
    assert places() == ["c.txt:1", "b.txt:1"]
    assert embedded == []
    with pytest.raises(SystemExit, match="matches no file"):
        ask("ships", "--only", "none/*")


def test_exact_words_count(tmp_path, ask):
    (tmp_path / "a.txt").write_text(f"{SHIPS}\n\n{BREAD} See E-4471.")
    assert "Ships" in ask("ships", "-k", "1").out
    assert "E-4471" in ask("ships", "-k", "1", "--words", "E-4471").out


def test_leaves_an_old_index_file_and_anothers_collection_alone(tmp_path, ask, embedded):
    (tmp_path / "a.txt").write_text(SHIPS)
    old = tmp_path / ".rag.hopvec"
    with hopvec.Index(256, "cosine", old) as index:
        index.add(1, embed(BREAD))
    before = old.read_bytes()
    assert "Ships" in ask("ships").out
    assert "is left alone" in ask("ships", "--index", str(old)).err
    assert "Ships" in ask("ships", "--index", str(old)).out
    assert embedded == []
    assert old.read_bytes() == before

    with hopvec.Collection(tmp_path / "other") as other:
        other.add(["mine"], [embed(BREAD)])
        with pytest.raises(SystemExit, match="built with another program"):
            ask("ships", "--index", str(tmp_path / "other"))
        assert other.ids() == ["mine"]


def test_sentence_transformers_runs_the_model_if_it_is_installed(monkeypatch):
    monkeypatch.setattr(rag, "load_onnx_model", lambda: "onnx")
    monkeypatch.setattr(rag, "find_spec", lambda name: None)
    assert rag.load_model(rag.DEFAULT_MODEL) == "onnx"
    with pytest.raises(SystemExit, match="pip install sentence-transformers"):
        rag.load_model("a/folder")

    model = SimpleNamespace(encode_document=list, encode_query=embed)
    library = SimpleNamespace(SentenceTransformer=lambda name: model)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    monkeypatch.setattr(rag, "find_spec", lambda name: library)
    assert rag.load_model(rag.ONNX_MODEL) == "onnx"
    for name in (rag.DEFAULT_MODEL, "a/folder"):
        assert rag.load_model(name) == rag.Model(name, list, embed)


def test_skips_what_is_hidden_or_not_text(tmp_path, ask, embedded):
    (tmp_path / "a.txt").write_text(SHIPS)
    (tmp_path / ".b.txt").write_text(BREAD)
    (tmp_path / "c.txt").write_bytes(b"\x89PNG\0\0")
    assert "c.txt: skipped: it is not text" in ask("ships").err
    assert embedded == [SHIPS.strip()]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "NFD"])
def test_text_is_the_same_however_it_was_saved(tmp_path, encoding, newline):
    text = newline.join([CATS, " ", SHIPS])
    decomposed = unicodedata.normalize("NFD", text).encode()
    (tmp_path / "a.txt").write_bytes(decomposed if encoding == "NFD" else text.encode(encoding))
    found = [(passage.line, passage.text) for [passage] in rag.read_passages(tmp_path).values()]
    assert found == [(1, CATS.strip()), (3, SHIPS.strip())]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["word", "-", " ", "\n", "\n\n", "x" * 300, "語" * 900])))
def test_splitting_keeps_every_character_within_the_limit(parts):
    text = "".join(parts)
    passages = [passage.text for passage in rag.split("a", text)]
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert all(0 < len(passage) <= rag.PASSAGE_CHARS for passage in passages)
