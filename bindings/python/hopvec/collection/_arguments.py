"""Checks of ids, texts and metadata, which every call converts alike."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Mapping, Set
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ..errors import InvalidError

Id: TypeAlias = str | int | np.integer[Any] | uuid.UUID
Item = TypeVar("Item")


def to_list(name: str, values: Iterable[Item]) -> list[Item]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list, not one {type(values).__name__}")
    return list(values)


def to_id(value: object) -> str:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | np.integer | uuid.UUID) and not isinstance(value, bool):
        return str(value)
    raise TypeError(f"an id must be a string, an integer or a UUID, not {value!r}")


def to_ids(values: Iterable[Id]) -> list[str]:
    if isinstance(values, Mapping):
        values = values.keys()
    return [id if type(id) is str else to_id(id) for id in to_list("ids", values)]


def to_paired_ids(values: Iterable[Id]) -> list[str]:
    """For ids that go with other lists, place by place."""
    if isinstance(values, set | frozenset) and len(values) > 1:
        raise TypeError("ids must be a list, not a set, which has no order")
    ids = to_ids(values)
    if "" in ids:
        raise InvalidError(f"row {ids.index('')}: the id is empty")
    return ids


def _one_each(name: str, values: Iterable[Item], count: int) -> list[Item]:
    items = to_list(name, values)
    if len(items) != count:
        raise InvalidError(f"there are {count} ids, but {len(items)} {name}")
    if isinstance(values, Set) and count > 1:
        raise TypeError(f"{name} must be a list, not a set, which has no order")
    return items


def to_texts(values: Iterable[str] | None, count: int) -> list[str]:
    texts = [""] * count if values is None else _one_each("texts", values, count)
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"row {row}: a text must be a string, not {text!r}")
    return texts


def to_metadatas(
    values: Iterable[Mapping[str, Any] | None] | None, count: int
) -> list[Mapping[str, Any]]:
    given = [None] * count if values is None else _one_each("metadatas", values, count)
    for row, metadata in enumerate(given):
        if metadata is not None and not isinstance(metadata, dict | Mapping):
            raise TypeError(f"row {row}: metadata must be a dict, not {metadata!r}")
    return [metadata or {} for metadata in given]
