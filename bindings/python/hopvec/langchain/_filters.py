"""Compiles metadata filters to SQL over the `fields` table. Keys and values are always bound."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

from ..errors import InvalidError

Field: TypeAlias = str | int | float | bytes
Clause: TypeAlias = tuple[str, list[Field]]

COMPARISONS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
OPERATORS = ", ".join(["$eq", "$ne", "$in", "$nin", *COMPARISONS])


def to_field(value: object) -> Field:
    """Strings and numbers as they are. The rest as JSON in a blob, so True differs from 1."""
    if isinstance(value, str) or (isinstance(value, float) and value == value):
        return value
    if type(value) is int and -(2**63) <= value < 2**63:
        return value
    return json.dumps(value, sort_keys=True).encode()


def plain(value: Any) -> Any:
    """For json.dumps: NumPy's scalars and arrays become Python's."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"metadata must be JSON, which has no {type(value).__name__}")


def to_json(value: object) -> str:
    return json.dumps(value, default=plain)


def compile_condition(key: str, operator: str, operand: Any) -> Clause:
    values: list[Field]
    if operator in ("$in", "$nin"):
        if not isinstance(operand, list | tuple | set | frozenset):
            raise InvalidError(f"{operator} on {key!r} takes a list, not {operand!r}")
        values = [to_field(json.loads(to_json(value))) for value in operand]
    else:
        values = [to_field(json.loads(to_json(operand)))]
    if operator in ("$eq", "$ne", "$in", "$nin"):
        test = f"value IN ({', '.join('?' * len(values))})"
    elif operator not in COMPARISONS:
        raise InvalidError(f"unknown operator {operator!r} on {key!r}; there are {OPERATORS}")
    elif isinstance(values[0], bytes):
        raise InvalidError(f"{operator} on {key!r} takes a number or a string, not {operand!r}")
    else:
        types = "'text'" if isinstance(values[0], str) else "'integer', 'real'"
        test = f"value {COMPARISONS[operator]} ? AND typeof(value) IN ({types})"
    membership = "NOT IN" if operator in ("$ne", "$nin") else "IN"
    sql = f"number {membership} (SELECT number FROM fields WHERE key = ? AND {test})"
    return sql, [key, *values]


def join(word: str, clauses: list[Clause]) -> Clause:
    sql = f" {word} ".join(sql for sql, _ in clauses) or ("1" if word == "AND" else "0")
    return f"({sql})", [value for _, values in clauses for value in values]


def compile_filter(filter: Mapping[str, Any]) -> Clause:
    """Returns a WHERE clause on `documents`, and its parameters."""
    if not isinstance(filter, Mapping):
        raise InvalidError(f"a filter must be a dict, not {filter!r}")
    clauses = []
    for key, wanted in filter.items():
        if key in ("$and", "$or"):
            clauses.append(join(key[1:].upper(), [compile_filter(part) for part in wanted]))
        elif str(key).startswith("$"):
            raise InvalidError(f"unknown operator {key!r}; filters combine with $and and $or")
        elif isinstance(wanted, Mapping) and any(str(name).startswith("$") for name in wanted):
            clauses += [compile_condition(str(key), *item) for item in wanted.items()]
        else:
            clauses.append(compile_condition(str(key), "$eq", wanted))
    return join("AND", clauses)
