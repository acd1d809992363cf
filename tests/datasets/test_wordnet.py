"""datasets/wordnet.py with a stand-in for the model: order, resuming, and the files' format."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest

SCRIPT = Path(__file__).parents[2] / "datasets" / "wordnet.py"


@pytest.fixture
def wordnet():
    spec = importlib.util.spec_from_file_location("wordnet", SCRIPT)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.CHUNK_ROWS = 4
    return module


def embed(texts):
    return np.array([[len(text), int(text)] for text in texts], dtype=np.float32)


def test_glosses_are_distinct_and_shuffled_the_same_way(wordnet, tmp_path):
    for part in wordnet.PARTS_OF_SPEECH:
        lines = ["  1 licence | text"] + [f"0{n} n 01 word | gloss {n}  " for n in range(20)]
        (tmp_path / f"data.{part}").write_text("\n".join(lines))
    glosses = wordnet.read_glosses(tmp_path)
    assert sorted(glosses) == sorted(f"gloss {n}" for n in range(20))
    assert glosses != sorted(glosses)
    assert glosses == wordnet.read_glosses(tmp_path)


def test_an_interrupted_run_resumes_and_keeps_the_order(wordnet, tmp_path):
    texts = [str(7**n % 100_003) for n in range(10)]
    embedded = []

    def embed_and_count(chunk):
        embedded.append(len(chunk))
        if len(embedded) == 2:
            raise KeyboardInterrupt
        return embed(chunk)

    with pytest.raises(KeyboardInterrupt):
        wordnet.embed_resumably(texts, tmp_path, embed_and_count)
    vectors = wordnet.embed_resumably(texts, tmp_path, embed_and_count)
    assert embedded == [4, 4, 4, 2]
    np.testing.assert_array_equal(vectors, embed(texts))


def test_fbin_is_rows_columns_and_little_endian_floats(wordnet, tmp_path):
    wordnet.write_fbin(tmp_path / "v.fbin", np.array([[1.0, -2.0]], dtype=np.float32))
    assert (tmp_path / "v.fbin").read_bytes().hex() == "01000000020000000000803f000000c0"
