"""Hybrid search, groups and pages."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hopvec
from hopvec.collection import _keywords

COUNT = 3000
RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(COUNT, 48)).astype(np.float32)
VECTORS[100:140] = VECTORS[100]
QUERY = VECTORS[100] + RNG.normal(size=48).astype(np.float32)
DISTANCES = np.linalg.norm(VECTORS - QUERY, axis=1)
FARTHEST = int(DISTANCES.argmax())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("docs")
    texts = [f"an error in part{n % 7} of word{n % 300}" for n in range(COUNT)]
    texts[FARTHEST] = "Error E-4471: naïve café"
    metadatas = [{"n": n, "doc": n // 15, "kind": "abc"[n % 3]} for n in range(COUNT)]
    with hopvec.Collection(path, metric="l2") as docs:
        docs.add(range(COUNT), VECTORS, texts, metadatas)
    return path


@pytest.fixture(scope="module")
def docs(folder):
    with hopvec.Collection(folder, read_only=True) as docs:
        yield docs


def numbers(hits):
    found = [int(hit.id) for hit in hits]
    assert [hit.distance for hit in hits] == pytest.approx(DISTANCES[found], rel=1e-5)
    assert [hit.metadata["n"] for hit in hits] == found
    return found


@pytest.mark.parametrize("share", [1, 0.5, 0.05, 0.005])
def test_recall_under_a_filter(docs, share):
    found = 0
    for query in VECTORS[-20:] + 0.5:
        passing = int(COUNT * share)
        distances = np.linalg.norm(VECTORS[:passing] - query, axis=1)
        hits = docs.search(query, where={"n": {"$lt": passing}}, ef=128)
        assert len(hits) == 10
        found += sum(hit.distance <= np.sort(distances)[9] * 1.00001 for hit in hits)
    assert found >= 190


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("where", [None, {"kind": "a"}, {"n": {"$lt": 500}}], ids=str)
@pytest.mark.parametrize(
    "more", [{}, {"text": "word7 part3"}, {"group_by": "doc"}, {"group_by": "doc", "text": "part3"}]
)
def test_pages_have_no_repeats_or_gaps(docs, folder, where, more, exact):
    """An ef this low misses many near ones, and each page comes from another worker."""
    matches, seen = docs.list(where), []
    with hopvec.Collection(folder, read_only=True) as other:
        for nth, k in enumerate([7, 1, 10, 10, 33, 90, 400, COUNT, 5]):
            page = (docs, other)[nth % 2].search(
                QUERY, k, where=where, offset=len(seen), ef=4, exact=exact, **more
            )
            assert "text" in more or page == sorted(page, key=lambda hit: hit.distance)
            seen += numbers(page)
    key = more.get("group_by", "n")
    wanted = {document.metadata[key] for document in matches}
    assert sorted(n // 15 if key == "doc" else n for n in seen) == sorted(wanted)


@pytest.mark.parametrize(("key", "k"), [("doc", 60), ("kind", 10), ("absent", 50)])
def test_groups_give_their_best(docs, key, k):
    groups = {"doc": np.arange(COUNT) // 15, "kind": np.arange(COUNT) % 3}.get(key, range(COUNT))
    best = sorted(DISTANCES[np.equal(groups, group)].min() for group in set(groups))[:k]
    found = numbers(docs.search(QUERY, k, group_by=key, exact=True))
    assert DISTANCES[found].tolist() == best
    assert len({groups[n] for n in numbers(docs.search(QUERY, k, group_by=key))}) == len(best)


@pytest.mark.parametrize("text", ["error E-4471", "e-4471", "(E-4471)?", "NAIVE", "cafe\u0301 zzz"])
def test_a_rare_word_brings_a_far_document(docs, text):
    assert numbers(docs.search(QUERY, 1, text=text)) == [FARTHEST]
    where = {"n": {"$ne": FARTHEST}}
    assert FARTHEST not in numbers(docs.search(QUERY, 50, text=text, where=where))
    hits = docs.search(QUERY, 50, text=text, filter=lambda document: "4471" not in document.text)
    assert len(hits) == 50
    assert FARTHEST not in numbers(hits)


def test_a_document_in_both_rankings_comes_first(docs):
    sixth = numbers(docs.search(QUERY, 6, where={"n": {"$gte": 200}}))[5]
    hits = docs.search(QUERY, 6, where={"n": {"$gte": 200}}, text=f"word{sixth % 300}")
    assert numbers(hits).index(sixth) < 3


def test_words_that_match_nothing_change_nothing(docs):
    for text in ("", " ", "zzz", "- * ^", "4471-E", "caf*", "text:café", "NOT"):
        assert docs.search(QUERY, text=text) == docs.search(QUERY)


SYNTAX = [
    '"',
    "'",
    "*",
    "^",
    "(",
    ")",
    ":",
    "-",
    "+",
    "{",
    " AND ",
    " NOT ",
    "NEAR(",
    "\0",
    " ",
    "é",
]


@given(st.lists(st.sampled_from(SYNTAX) | st.text(max_size=2), max_size=8).map("".join))
def test_words_are_never_syntax(docs, noise):
    assert FARTHEST in numbers(docs.search(QUERY, text=f"{noise} E-4471 {noise}"))


def test_the_number_of_words_is_limited(docs):
    words = [f"word{n}" for n in range(_keywords.MOST_WORDS)]
    assert len(docs.search(QUERY, text=" ".join(words))) == 10
    with pytest.raises(hopvec.InvalidError, match="1025"):
        docs.search(QUERY, text=" ".join([*words, "more"]))


def test_words_follow_replacing_and_deleting():
    def best(text):
        return [hit.id for hit in docs.search([0], 2, text=text)]

    docs = hopvec.Collection(metric="l2")
    docs.add(list("abcd"), [[1], [2], [3], [4]], ["", "", "cat\0dog", "cow"])
    assert (best("dog"), best("cow")) == (["c", "a"], ["d", "a"])
    docs.add(["c"], [[3]], ["cow"])
    docs.delete(["d"])
    docs.set_metadata(["c"], [{"x": 1}])
    assert (best("dog"), best("cow")) == (["a", "b"], ["c", "a"])
    docs._store._tables.execute("INSERT INTO words (words, rank) VALUES ('integrity-check', 1)")


def test_a_function_may_read_but_not_write():
    docs = hopvec.Collection(metric="l2")
    docs.add([1, 2, 3], [[1], [2], [3]], metadatas=[{"next": 5}, {"next": 3}, {"next": 1}])
    hits = docs.search([0], where={"next": {"$gt": 1}}, filter=lambda d: d.metadata["next"] in docs)
    assert [hit.id for hit in hits] == ["2"]
    with pytest.raises(hopvec.InvalidError, match="may not change"):
        docs.search([0], filter=lambda document: docs.delete([document.id]))
    with pytest.raises(ZeroDivisionError):
        docs.search([0], filter=lambda document: 1 / 0)
    assert len(docs.search([0])) == 3
