"""Metadata as JSON, and flattened into the fields that filters look at.

A field is a key's dotted path and a value in SQLite's order: numbers, then strings, then the rest
as blobs. Each path has at most one *whole* value in a document. What lies in lists are its *items*.
"""

from __future__ import annotations

import datetime
import hashlib
import json
import uuid
from collections.abc import Mapping
from typing import Any, TypeAlias

from ..errors import InvalidError

Value: TypeAlias = str | int | float | bytes
Field: TypeAlias = tuple[str, bool, Value]  # The path, whether it is an item, and the value.

LONGEST_BLOB = 32  # Blobs are only tested for equality, so a digest stands for a longer one.


def _to_json_type(value: Any) -> Any:
    if isinstance(value, datetime.datetime):
        if value != value or value.utcoffset() is None:  # The first is pandas's NaT.
            raise InvalidError(
                f"{value!r} has no time zone; give it one, as with replace(tzinfo=timezone.utc)"
            )
        # "+" sorts before ".", so times with and without a fraction compare rightly as text.
        return value.astimezone(datetime.timezone.utc).isoformat()
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if getattr(getattr(value, "dtype", None), "kind", "") == "M":
        # In nanoseconds, tolist() would give a bare integer.
        return (value if value.dtype == "M8[D]" else value.astype("M8[us]")).tolist()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"metadata must be JSON, which has no {type(value).__name__}")


to_json = json.JSONEncoder(default=_to_json_type, separators=(",", ":")).encode


def as_stored(value: Any) -> Any:
    """What `value` is after a trip through JSON."""
    return value if type(value) in (str, int, float) else json.loads(to_json(value))


def _with_whole_floats_as_ints(value: Any) -> Any:
    if type(value) is list:
        return [_with_whole_floats_as_ints(item) for item in value]
    if type(value) is dict:
        return {key: _with_whole_floats_as_ints(item) for key, item in value.items()}
    return int(value) if type(value) is float and value.is_integer() else value


_to_sorted_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def _encodable(text: str) -> str:
    """JSON can hold a lone surrogate, and SQLite cannot."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def to_value(stored: Any) -> Value:
    """Strings and numbers as they are. The rest become blobs, so that True differs from 1."""
    kind = type(stored)
    if (kind is str and stored == _encodable(stored)) or (
        kind is int and -(2**63) <= stored < 2**63
    ):
        return stored  # type: ignore[no-any-return]
    if kind is float and stored == stored:
        return stored  # type: ignore[no-any-return]
    blob = _to_sorted_json(_with_whole_floats_as_ints(stored)).encode()
    return blob if len(blob) <= LONGEST_BLOB else b"#" + hashlib.sha256(blob).digest()


def flatten(metadata: str) -> list[Field]:
    """The distinct fields of a JSON object."""
    fields: dict[Field, None] = {}
    whole: set[str] = set()
    # Breadth first, so that a key spelled "a.b" is the whole value there, and a nested one an item.
    queue = [(key, False, value) for key, value in json.loads(metadata).items()]
    for path, is_item, value in queue:
        path = _encodable(path)
        is_item = is_item or path in whole
        if not is_item:
            whole.add(path)
        fields[path, is_item, to_value(value)] = None
        if type(value) is list:
            queue += [(path, True, item) for item in value]
        elif type(value) is dict:
            queue += [(f"{path}.{key}", is_item, inner) for key, inner in value.items()]
    return list(fields)
