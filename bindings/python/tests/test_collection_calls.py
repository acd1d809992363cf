"""What each call takes, gives and refuses."""

import pickle
import subprocess
import sys
import uuid

import numpy as np
import pytest

import hopvec
from hopvec import Collection, Document


@pytest.fixture(params=["memory", "folder"])
def docs(request, tmp_path):
    with Collection(
        tmp_path / "a?b#c%20" if request.param == "folder" else None, metric="l2"
    ) as it:
        it.add(["a", "b", "c"], [[1, 0], [2, 0], [3, 0]], list("ABC"), [{"n": 1}, {"n": 2}, None])
        yield it


def test_reading(docs):
    assert (len(docs), docs.dim, docs.metric, list(docs)) == (3, 2, "l2", ["a", "b", "c"])
    assert ("a" in docs, "x" in docs) == (True, False)
    assert docs.get(["c", "x", "a"]) == [Document("c", "C", {}), Document("a", "A", {"n": 1})]
    assert docs.get(["b"], vectors=True)[0].vector.tolist() == [2, 0]
    assert docs.search([3, 4], 1, vectors=True)[0].vector.tolist() == [3, 0]
    assert docs.search([3, 4], 1) == [hopvec.Hit("c", 4, "C", {})]
    assert docs.search([3, 4], 0) == docs.search([3, 4], offset=3) == []
    assert len(docs.search([3, 4], 2**64 - 1)) == 3
    for where in (None, {}, {"n": {"$exists": True}}):
        assert docs.list(where, limit=1, offset=1) == docs.get(["b"])
        assert docs.list(where, limit=0) == docs.list(where, offset=3) == []


def test_an_empty_collection(tmp_path):
    with Collection(tmp_path, metric="ip", vector_type="f16") as docs:
        docs.add([], [])
        docs.compact()
        docs.warm(["a"])
        docs.backup(tmp_path / "copy")
        assert docs.delete(where={}) == docs.count({"a": {"$gt": 1}}) == 0
        assert docs.search([1], text="a", group_by="a") == docs.list() == docs.get(["a"]) == []
    for path in (tmp_path, tmp_path / "copy"):
        with Collection(path) as docs:
            assert (docs.metric, docs.dim) == ("ip", None)
            docs.add(["a"], [[1 + 2**-14]])
            assert docs.search([1])[0].distance == -1
    assert Collection().metric == "cosine"


def test_replacing_and_repeats(docs):
    docs.add(["a", "d", "a"], [[7, 0], [8, 0], [9, 0]], ["1", "2", "3"])
    assert [(d.id, d.text, d.vector[0]) for d in docs.list(offset=2, vectors=True)] == [
        ("a", "3", 9),
        ("d", "2", 8),
    ]
    assert (len(docs), docs.count({"n": 1})) == (4, 0)


def test_deleting(docs):
    with pytest.raises(hopvec.InvalidError, match="everything"):
        docs.delete()
    assert docs.delete([]) == docs.delete(["a"], {"n": 2}) == 0
    assert docs.delete(["a", "a", "b", "x"], {"n": 1}) == 1
    assert docs.delete(where={}) == 2
    assert docs.search([0, 0]) == []


def test_setting_metadata(docs):
    docs.set_metadata(["a", "a", "c"], [{"x": 1}, {"y": 2}, {"n": 3}], merge=True)
    docs.set_metadata(["b"], [{"x": 1}])
    wanted = [{"n": 1, "x": 1, "y": 2}, {"x": 1}, {"n": 3}]
    with pytest.raises(hopvec.MissingIdError, match="'x'"):
        docs.set_metadata(["a", "x"], [{}, {}])
    with pytest.raises(TypeError, match="JSON"):
        docs.set_metadata(["a", "b"], [{}, {"x": sys}])
    assert [hit.metadata for hit in docs.search([0, 0])] == wanted
    assert docs.ids({"x": 1}) == ["a", "b"]


@pytest.mark.parametrize("id", [12, np.int64(12), np.str_("12"), uuid.UUID(int=12), "a\0b", "007"])
def test_ids_are_converted_alike_everywhere(docs, id):
    docs.add([id], [[9, 9]])
    docs.set_metadata([id], [{"x": 1}])
    assert id in docs
    assert docs.get([id]) == docs.list({"$ids": [id]}) == [Document(str(id), "", {"x": 1})]
    assert docs.delete([id]) == 1


REFUSED = {
    "one id": lambda docs: docs.add("xy", [[1, 1], [2, 2]]),
    "a set of ids": lambda docs: docs.add({"x", "y"}, [[1, 1], [2, 2]]),
    "an empty id": lambda docs: docs.add(["a", ""], [[1, 1], [2, 2]]),
    "no id": lambda docs: docs.add(["a", None], [[1, 1], [2, 2]]),
    "a float id": lambda docs: docs.add(["a", 1.0], [[1, 1], [2, 2]]),
    "a broken id": lambda docs: docs.add(["a", "\ud800"], [[1, 1], [2, 2]]),
    "few vectors": lambda docs: docs.add(["a", "x"], [[1, 1]]),
    "long vectors": lambda docs: docs.add(["a"], [[1, 1, 1]]),
    "NaN": lambda docs: docs.add(["a", "x"], [[1, 1], [2, np.nan]]),
    "NaN in a repeat": lambda docs: docs.add(["a", "a", "x"], [[1, 1], [1, 1], [2, np.nan]]),
    "one text": lambda docs: docs.add(["a", "x"], [[1, 1], [2, 2]], "xy"),
    "few texts": lambda docs: docs.add(["a", "x"], [[1, 1], [2, 2]], ["x"]),
    "no text": lambda docs: docs.add(["a", "x"], [[1, 1], [2, 2]], ["x", np.nan]),
    "a broken text": lambda docs: docs.add(["a", "x"], [[1, 1], [2, 2]], ["x", "\ud800"]),
    "one metadata": lambda docs: docs.add(["a"], [[1, 1]], None, {"n": 1}),
    "a list as metadata": lambda docs: docs.add(["a"], [[1, 1]], None, [[1]]),
    "no JSON": lambda docs: docs.add(["a"], [[1, 1]], None, [{"n": {1}}]),
    "get a string": lambda docs: docs.get("ab"),
    "delete a string": lambda docs: docs.delete("ab"),
    "warm a string": lambda docs: docs.warm("ab"),
    "a short query": lambda docs: docs.search([1]),
    "a short query for no matches": lambda docs: docs.search([1], where={"n": 9}),
    "a negative k": lambda docs: docs.search([1, 1], -1),
    "a negative offset": lambda docs: docs.search([1, 1], offset=-1),
    "a dict as filter": lambda docs: docs.search([1, 1], filter={"n": 1}),
    "a list as text": lambda docs: docs.search([1, 1], text=["a"]),
    "a list as group": lambda docs: docs.search([1, 1], group_by=["n"]),
    "pickling": pickle.dumps,
}


@pytest.mark.parametrize("call", REFUSED)
def test_a_refused_call_changes_nothing(docs, call):
    before = docs.search([0, 0])
    with pytest.raises((hopvec.InvalidError, TypeError)):
        REFUSED[call](docs)
    assert docs.search([0, 0]) == before
    docs.add(["z"], [[9, 0]])
    assert docs.search([0, 0])[:-1] == before


def test_a_bad_vector_is_named_by_the_row_that_it_was_given_in(docs):
    with pytest.raises(hopvec.InvalidError, match="row 2"):
        REFUSED["NaN in a repeat"](docs)


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_refused_first_add_sets_no_dimension(tmp_path, in_memory):
    with Collection(None if in_memory else tmp_path) as docs:
        with pytest.raises(hopvec.InvalidError):
            docs.add(["a"], [[0, 0, 0]])
        docs.add(["a"], [[1, 0]])
        assert docs.dim == 2


@pytest.mark.parametrize("read_only", [True, False])
@pytest.mark.parametrize("is_open", [True, False])
@pytest.mark.parametrize(
    "option",
    [{"metric": "ip"}, {"dim": 3}, {"vector_type": "i8"}, {"sketches": False}, {"sketch_bits": 96}],
    ids=str,
)
def test_a_stored_option_must_agree(tmp_path, option, is_open, read_only):
    first = Collection(tmp_path)
    first.add(["a"], [[1, 0]])
    if not is_open:
        first.close()
    with pytest.raises(hopvec.InvalidError, match=next(iter(option))):
        Collection(tmp_path, read_only=read_only, **option)
    assert len(Collection(tmp_path, read_only=read_only, metric="cosine", dim=2)) == 1


@pytest.mark.parametrize(
    "option",
    [{"metric": "dot"}, {"dim": 0}, {"threads": 0}, {"timeout": -1}, {"cache_bytes": 1}],
    ids=str,
)
def test_a_bad_option_makes_no_folder(tmp_path, option):
    with pytest.raises(hopvec.InvalidError):
        Collection(tmp_path / "new", **option)
    assert not (tmp_path / "new").exists()


def test_a_closed_collection_refuses_work(docs):
    docs.close()
    for call in (docs.count, docs.compact, lambda: docs.delete([]), lambda: docs.backup("x")):
        with pytest.raises(hopvec.ClosedError):
            call()


def test_an_index_needs_no_sqlite():
    code = "import sys; sys.modules['sqlite3'] = None; import hopvec; print(len(hopvec.Index(1)))"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"0\n"
