"""The scripts that make data sets, with stand-ins for the models: text, order and files."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

FOLDER = Path(__file__).parents[2] / "datasets"
PAGE = """\
.. _label:

****************
A :mod:`~title`
****************

Call :func:`!open` with ``two`` arguments, as `the guide <http://example.org>`_
explains at some length.

.. note:: A directive is left out, however much plain prose it may hold.

   >>> x = [n * n for n in range(10) if n % 2 == 0]

Too short.

Second
------
"""


@pytest.fixture
def scripts(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setenv("HOPVEC_DATA_DIR", str(tmp_path / "data"))
    modules = {path.stem: importlib.import_module(path.stem) for path in FOLDER.glob("*.py")}
    monkeypatch.setattr(modules["text_embedding"], "CHUNK_ROWS", 4)
    return SimpleNamespace(**modules)


def embed(texts):
    return np.array([[len(text), int(text)] for text in texts], dtype=np.float32)


def test_glosses_are_distinct_and_shuffled_the_same_way(scripts, tmp_path):
    for part in scripts.wordnet.PARTS_OF_SPEECH:
        lines = ["  1 licence | text"] + [f"0{n} n 01 word | gloss {n}  " for n in range(20)]
        (tmp_path / f"data.{part}").write_text("\n".join(lines))
    glosses = scripts.wordnet.read_glosses(tmp_path)
    assert sorted(glosses) == sorted(f"gloss {n}" for n in range(20))
    assert glosses != sorted(glosses)
    assert glosses == scripts.wordnet.read_glosses(tmp_path)


def test_an_interrupted_run_resumes_and_keeps_the_order(scripts, tmp_path):
    texts = [str(7**n % 100_003) for n in range(10)]
    embedded = []

    def embed_and_count(chunk):
        embedded.append(len(chunk))
        if len(embedded) == 2:
            raise KeyboardInterrupt
        return embed(chunk)

    with pytest.raises(KeyboardInterrupt):
        scripts.text_embedding.embed_resumably(texts, tmp_path, embed_and_count)
    vectors = scripts.text_embedding.embed_resumably(texts, tmp_path, embed_and_count)
    assert embedded == [4, 4, 4, 2]
    np.testing.assert_array_equal(vectors, embed(texts))


def test_fbin_is_rows_columns_and_little_endian_floats(scripts, tmp_path):
    scripts.set_files.write_fbin(tmp_path / "v.fbin", np.array([[1.0, -2.0]], dtype=np.float32))
    assert (tmp_path / "v.fbin").read_bytes().hex() == "01000000020000000000803f000000c0"


def test_the_shuffle_is_the_same_everywhere(scripts):
    assert scripts.set_files.shuffled(range(6), "seed") == [4, 0, 2, 3, 5, 1]


def test_a_page_gives_its_prose_and_headings_once_and_without_markup(scripts):
    text = scripts.python_docs.parse([PAGE, PAGE])
    assert text.headings == ["A title", "Second"]
    assert text.passages == ["Call open with two arguments, as the guide explains at some length."]


@pytest.mark.parametrize("count", [8, 48, 49, 145])
def test_a_long_paragraph_is_split_evenly_and_loses_nothing(scripts, count):
    words = [f"w{n}" for n in range(count)]
    parts = [part.split() for part in scripts.python_docs.split_evenly(words)]
    assert [word for part in parts for word in part] == words
    assert max(map(len, parts)) <= min(scripts.python_docs.MAX_WORDS, min(map(len, parts)) + 1)


def test_missing_documentation_says_what_to_install(scripts, tmp_path):
    with pytest.raises(SystemExit, match="install python3-doc"):
        scripts.python_docs.read(tmp_path)


def test_tokens_are_distinct_unreserved_rows_at_unit_length(scripts):
    rows = scripts.tokens.choose_rows(3 * np.eye(200, dtype=np.float32), 50)
    chosen = rows.argmax(axis=1).tolist()
    assert len(set(chosen)) == 50
    assert min(chosen) >= scripts.tokens.RESERVED_ROWS
    assert chosen != sorted(chosen)
    np.testing.assert_array_equal(rows.max(axis=1), 1)


def test_contexts_are_long_enough_and_give_no_query_twice(scripts):
    passages = [[1] * 40, [2] * 31, [1] * 8 + [3] * 30, [4] * 32, [5] * 32]
    assert scripts.logits.choose_contexts(passages, 2) == [[1] * 32, [4] * 32]


def test_chunks_keep_their_order_and_are_made_once(scripts, monkeypatch, tmp_path):
    lengths = [12, 9, 15, 8, 10]
    paragraphs = [" ".join(["word"] * length) for length in lengths]
    (tmp_path / "page.rst.txt").write_text("\n\n".join(["Two words\n=========", *paragraphs]))

    def count_words(texts):
        return np.array([[len(text.split())] for text in texts], dtype=np.float32)

    monkeypatch.setattr(scripts.chunks, "load_embedder", lambda *_: count_words)
    monkeypatch.setattr(sys, "argv", ["chunks.py", f"--docs={tmp_path}"])
    scripts.chunks.main()
    base, queries = map(scripts.set_files.read_fbin, scripts.set_files.paths("chunks"))
    assert (base.ravel().tolist(), queries.tolist()) == (lengths, [[2]])
    assert len(list((tmp_path / "data").iterdir())) == 2
    with pytest.raises(SystemExit) as stopped:
        scripts.chunks.main()
    assert stopped.value.code == 0


def test_a_batch_has_one_length_and_each_text_is_in_one(scripts, monkeypatch):
    monkeypatch.setattr(scripts.text_embedding, "BATCH_TOKENS", 6)
    tokens = [[0] * length for length in (3, 2, 3, 7, 3, 2)]
    batches = list(scripts.text_embedding.batches_of_one_length(tokens))
    assert batches == [[0, 2], [4], [1, 5], [3]]


def test_each_gloss_is_written_beside_its_vector(scripts, monkeypatch, tmp_path):
    for part in scripts.wordnet.PARTS_OF_SPEECH:
        (tmp_path / f"data.{part}").write_text("\n".join(f"0 n | {7**n}" for n in range(8)))
    monkeypatch.setattr(scripts.glosses, "load_onnx_embedder", lambda _: embed)
    options = [f"--wordnet={tmp_path}", "--count=5", "--query-count=2"]
    monkeypatch.setattr(sys, "argv", ["glosses.py", *options])
    scripts.glosses.main()
    for path, count in zip(scripts.set_files.paths("glosses"), (5, 2), strict=True):
        texts = path.with_suffix(".txt").read_text().splitlines()
        assert len(texts) == count
        np.testing.assert_array_equal(scripts.set_files.read_fbin(path), embed(texts))
