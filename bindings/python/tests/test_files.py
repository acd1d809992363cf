"""Files, transactions, caches and closing."""

import dataclasses
import gc
import os
import re
from pathlib import Path

import numpy as np
import pytest

import hopvec


def stored_ids(path):
    with hopvec.Index.open(path, read_only=True) as index:
        return sorted(index)


def test_with_commits_on_success_and_discards_on_an_exception(path):
    with hopvec.Index(2, path=path) as index:
        index.add(1, [1, 2])
    assert index.closed
    with pytest.raises(ZeroDivisionError), hopvec.Index.open(path) as index:
        index.add(2, [3, 4])
        index.remove(1 // 0)
    assert index.closed
    assert stored_ids(path) == [1]


def test_commit_rollback_and_refresh(path):
    with hopvec.Index(2, path=path) as writer, hopvec.Index.open(path, read_only=True) as reader:
        writer.add(1, [1, 2])
        writer.commit(b"model\0one")
        writer.add([1, 2], [[5, 6], [7, 8]])
        writer.rollback()
        assert (list(writer), writer.get(1).tolist()) == ([1], [1, 2])
        assert len(reader) == 0
        assert [reader.refresh(), reader.refresh()] == [True, False]
        assert (list(reader), reader.user_data()) == ([1], b"model\0one")
        writer.commit()
        assert writer.user_data() == b"model\0one"
        with pytest.raises(hopvec.ReadOnlyError):
            reader.add(3, [0, 0])
        with pytest.raises(hopvec.BusyError):
            hopvec.Index.open(path)


def test_stats_tell_that_the_file_was_overwritten(path):
    index = hopvec.Index(2, path=path)
    index.add(1, [1, 2])
    assert index.stats().file_overwritten is False
    os.truncate(path, 0)
    with pytest.raises(hopvec.StorageError, match="overwritten"):
        index.commit()
    assert index.stats().file_overwritten is True
    with pytest.warns(hopvec.UncommittedWarning):
        index.close()


def test_stats_have_every_field_of_the_header():
    header = (Path(__file__).parents[3] / "include/hopvec.h").read_text()
    body = re.search(r"struct hopvec_stats \{(.*?)\} hopvec_stats;", header, re.DOTALL)[1]
    declared = set(re.findall(r"(\w+);", re.sub(r"/\*.*?\*/", "", body, flags=re.DOTALL)))
    fields = {field.name for field in dataclasses.fields(hopvec.Stats)}
    assert declared ^ fields == {"struct_size", "no_sketches", "sketches"}


def test_losing_changes_warns(path):
    index = hopvec.Index(2, path=path)
    index.add(1, [1, 2])
    with pytest.warns(hopvec.UncommittedWarning, match="test.hopvec") as caught:
        index.close()
    assert caught[0].filename == __file__
    index = hopvec.Index.open(path)
    index.add(1, [1, 2])
    with pytest.warns(hopvec.UncommittedWarning):
        del index
        gc.collect()
    assert stored_ids(path) == []


def test_losing_nothing_does_not_warn(path, recwarn):
    hopvec.Index(2, path=path).close()
    index = hopvec.Index(2)
    index.add(1, [1, 2])
    index.close()
    index.close()
    assert not recwarn


def test_file_errors(path):
    with pytest.raises(FileNotFoundError, match=r"test\.hopvec"):
        hopvec.Index.open(path)
    path.write_text("precious" * 2000)
    with pytest.raises(FileExistsError):
        hopvec.Index(2, path=path)
    with pytest.raises(hopvec.ExistsError):
        hopvec.Index(2).save(path)
    with pytest.raises(hopvec.CorruptError):
        hopvec.Index.open(path)
    assert path.read_text() == "precious" * 2000
    with pytest.raises(OSError, match="nowhere"):
        hopvec.Index(2, path=path.parent / "nowhere" / "a")


@pytest.mark.parametrize("name", ["日本語 é.hopvec".encode(), b"latin-\xe9.hopvec"])
def test_any_file_name(tmp_path, name):
    path = os.fsencode(tmp_path) + b"/" + name
    hopvec.Index(2, path=path).close()
    assert stored_ids(os.fsdecode(path)) == []
    with pytest.raises(hopvec.ExistsError) as caught:
        hopvec.Index(2, path=path)
    assert os.fsdecode(name) in str(caught.value)


def test_save_compact_check_and_warm(index, vectors, path):
    index.save(path)
    with pytest.raises(hopvec.InvalidError, match="cosine"):
        hopvec.Index.open(path, metric="cosine")
    size = path.stat().st_size
    with hopvec.Index.open(path, dim=16, metric="l2") as saved:
        saved.warm()
        misses = saved.stats().misses
        assert saved.search(vectors[3])[0].tolist() == index.search(vectors[3])[0].tolist()
        assert saved.stats().misses == misses
        assert saved.remove(range(50, 600)) == 450
        saved.compact()
        saved.check()
    assert path.stat().st_size < size / 2
    assert stored_ids(path) == list(range(50))


def test_a_shared_cache_outlives_its_python_object(vectors):
    cache = hopvec.Cache(8 << 20)
    first, second = hopvec.Index(16, cache=cache), hopvec.Index(16, cache=cache)
    cache.resize(16 << 20)
    assert (cache.stats().indexes, cache.stats().cache_bytes) == (2, 16 << 20)
    del cache
    first.add(range(500), vectors)
    first.resize_cache(32 << 20)
    assert second.stats().cache_bytes == 32 << 20


def test_a_full_index_says_which_rows_are_in():
    index = hopvec.Index(512, cache_bytes=1 << 20)
    with pytest.raises(hopvec.FullError) as caught:
        index.add(range(1000), np.random.default_rng(2).normal(size=(1000, 512)))
    assert caught.value.added > 0
    assert sorted(index) == list(range(caught.value.added))


def test_a_closed_index_raises(index, vectors, path):
    query = vectors[0]
    cursors = [index.scan(query) for _ in range(4)]
    del cursors[1]
    index.close()
    arguments = {
        **dict.fromkeys(["search", "search_batch", "scan"], (query,)),
        **dict.fromkeys(["add", "distance"], (1, query)),
        **dict.fromkeys(["get", "remove", "__contains__"], (1,)),
        "search_radius": (query, 1),
        "save": (path,),
        "resize_cache": (1 << 30,),
    }
    public = {name for name in dir(index) if not name.startswith("_")}
    for name in public - {"close", "closed", "open", "path"} | {"__len__", "__enter__", *arguments}:
        with pytest.raises(hopvec.ClosedError):
            getattr(index, name)(*arguments.get(name, ()))
    for cursor in cursors:
        with pytest.raises(hopvec.ClosedError):
            next(cursor)
        cursor.close()
    assert "closed" in repr(index)


def test_progress(vectors, capsys):
    reports = []
    index = hopvec.Index(16)
    index.add(range(500), vectors, progress=lambda *report: reports.append(report))
    assert (reports[0], reports[-1]) == ((0, 500), (500, 500))
    assert capsys.readouterr().err == ""
    index.check(progress=True)
    assert "] 100%" in capsys.readouterr().err
