"""The option sketch_bits, in Index and in the LangChain store."""

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

import hopvec
from hopvec.langchain import HopvecVectorStore


def test_the_index_keeps_it(path):
    hopvec.Index(300, path=path, sketch_bits=96).close()
    with hopvec.Index.open(path) as index:
        assert index.stats().sketch_bits == 96
    with pytest.raises(hopvec.InvalidError, match="has sketch_bits 96"):
        hopvec.Index.open(path, sketch_bits=128)
    default = hopvec.Index(300).stats().sketch_bits
    assert hopvec.Index(300, sketch_bits=0).stats().sketch_bits == default > 0
    assert hopvec.Index(300, sketches=False).stats().sketch_bits == 0


def test_the_store_keeps_it(tmp_path):
    embedding = DeterministicFakeEmbedding(size=400)
    HopvecVectorStore.from_texts(["a"], embedding, path=tmp_path, sketch_bits=320).close()
    with hopvec.Index.open(tmp_path / "vectors.hopvec") as index:
        assert index.stats().sketch_bits == 320
    with pytest.raises(hopvec.InvalidError, match="has sketch_bits 320"):
        HopvecVectorStore(embedding, tmp_path, sketch_bits=128)
    with pytest.raises(hopvec.InvalidError, match="at 400 dimensions"):
        HopvecVectorStore(embedding, sketch_bits=448).add_texts(["a"])


@pytest.mark.parametrize(
    "options",
    [{"sketch_bits": bits} for bits in (-32, 32, 100, 2**20, 2**32 + 64)]
    + [{"sketch_bits": 64, "sketches": False}],
)
def test_bad_lengths_fail_at_once(options):
    with pytest.raises(hopvec.InvalidError, match="sketch_bits"):
        hopvec.Index(300, **options)
    with pytest.raises(hopvec.InvalidError, match="sketch_bits"):
        HopvecVectorStore(DeterministicFakeEmbedding(size=300), **options)
