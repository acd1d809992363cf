"""Parses a filter into a tree of conditions on fields. Whatever it does not know is an error."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..errors import InvalidError
from ._arguments import to_ids
from ._fields import Value, as_stored, to_value

MAX_DEPTH = 100
COMPARISONS = ("$gt", "$gte", "$lt", "$lte")
OPERATORS = ", ".join(["$eq", "$ne", "$in", "$nin", *COMPARISONS, "$contains", "$exists", "$not"])


class Cut(NamedTuple):
    """A place in the order of values: just before `value`, or just after it."""

    value: Value
    after: bool


class Span(NamedTuple):
    """The values between two cuts."""

    start: Cut
    end: Cut


NUMBERS = Span(Cut(-math.inf, False), Cut(math.inf, True))
STRINGS = Span(Cut("", False), Cut(b"", False))
ANY_VALUE = Span(NUMBERS.start, Cut(b"\xff", False))


class Look(Enum):
    """Where a condition looks, as the values of a field's `is_item`."""

    WHOLE = (False,)
    ITEMS = (True,)
    BOTH = (False, True)


@dataclass(slots=True)
class Condition:
    """Some field at `path` lies in a span, or is one of a set of values."""

    path: str
    wanted: Span | frozenset[Value]
    look: Look = Look.BOTH


@dataclass(slots=True)
class HasId:
    ids: list[str]


@dataclass(slots=True)
class All:
    parts: list[Tree]


@dataclass(slots=True)
class AnyOf:
    parts: list[Tree]


@dataclass(slots=True)
class Not:
    part: Tree


Tree: TypeAlias = Condition | HasId | All | AnyOf | Not


def _order(cut: Cut) -> tuple[int, Any, bool]:
    return isinstance(cut.value, str) + 2 * isinstance(cut.value, bytes), cut.value, cut.after


def overlap(one: Span, other: Span) -> Span:
    """It may end before it starts, and is then empty."""
    return Span(max(one.start, other.start, key=_order), min(one.end, other.end, key=_order))


def _all(parts: list[Tree]) -> Tree:
    flat = [inner for part in parts for inner in (part.parts if type(part) is All else [part])]
    return flat[0] if len(flat) == 1 else All(flat)


def _any(parts: list[Tree]) -> Tree:
    """Equalities on one path become one condition."""
    values: dict[tuple[str, Look], set[Value]] = {}
    rest: list[Tree] = []
    for part in parts:
        if type(part) is Condition and isinstance(part.wanted, frozenset):
            values.setdefault((part.path, part.look), set()).update(part.wanted)
        else:
            rest.append(part)
    rest += [Condition(path, frozenset(wanted), look) for (path, look), wanted in values.items()]
    return rest[0] if len(rest) == 1 else AnyOf(rest)


def _is_list(operand: object) -> bool:
    if isinstance(operand, np.ndarray):
        return operand.ndim > 0
    return isinstance(operand, Iterable) and not isinstance(operand, str | bytes | Mapping)


def _list_of(operator: str, operand: Any) -> list[Any]:
    if not _is_list(operand):
        raise InvalidError(f"{operator} takes a list, not {operand!r}")
    return list(operand)


def _values(operands: Iterable[Any]) -> frozenset[Value]:
    return frozenset(to_value(as_stored(operand)) for operand in operands)


def _comparison(path: str, operator: str, operand: Any) -> Span:
    value = to_value(as_stored(operand))
    if isinstance(value, bytes):
        raise InvalidError(
            f"{operator} on {path!r} takes a number, a string or a date, not {operand!r}"
        )
    kind = STRINGS if isinstance(value, str) else NUMBERS
    cut = Cut(value, operator in ("$gt", "$lte"))
    return Span(cut, kind.end) if operator in ("$gt", "$gte") else Span(kind.start, cut)


def _has_operators(wanted: object) -> bool:
    return isinstance(wanted, dict | Mapping) and any(str(key).startswith("$") for key in wanted)


def _operator(path: str, operator: str, operand: Any, depth: int) -> Tree:
    if operator in ("$eq", "$ne", "$in", "$nin"):
        many = operator in ("$in", "$nin")
        operands = _list_of(f"{operator} on {path!r}", operand) if many else [operand]
        condition = Condition(path, _values(operands))
        return Not(condition) if operator in ("$ne", "$nin") else condition
    if operator == "$contains":
        if _is_list(operand):
            raise InvalidError(
                f"$contains on {path!r} takes one item; for any of several use $in, "
                "and for all of them $and"
            )
        return Condition(path, _values([operand]), Look.ITEMS)
    if operator == "$exists":
        if not isinstance(operand, bool | np.bool_):
            raise InvalidError(f"$exists on {path!r} takes True or False, not {operand!r}")
        return Condition(path, ANY_VALUE) if operand else Not(Condition(path, ANY_VALUE))
    if operator == "$not":
        return Not(_conditions(path, operand, depth + 1))
    raise InvalidError(f"unknown operator {operator!r} on {path!r}; there are {OPERATORS}")


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InvalidError(f"a filter may be nested at most {MAX_DEPTH} deep")


def _conditions(path: str, wanted: Any, depth: int) -> Tree:
    _check_depth(depth)
    if _is_list(wanted):  # That very list, or any single value in it.
        items = list(wanted)
        whole = [items] if not isinstance(wanted, set | frozenset) else []
        return Condition(path, _values(whole + items), Look.WHOLE)
    if not _has_operators(wanted):
        return Condition(path, _values([wanted]))
    parts, span = [], None
    for operator, operand in wanted.items():
        if operator in COMPARISONS:
            bound = _comparison(path, operator, operand)
            span = overlap(span, bound) if span else bound
        else:
            parts.append(_operator(path, operator, operand, depth))
    return _all([*parts, Condition(path, span)] if span else parts)


def parse(filter: Mapping[str, Any], depth: int = 0) -> Tree:
    if not isinstance(filter, dict | Mapping):
        raise InvalidError(f"a filter must be a dict, not {filter!r}")
    _check_depth(depth)
    parts: list[Tree] = []
    for key, wanted in filter.items():
        if key in ("$and", "$or"):
            inner = [parse(part, depth + 1) for part in _list_of(key, wanted)]
            parts.append(_all(inner) if key == "$and" else _any(inner))
        elif key == "$not":
            parts.append(Not(parse(wanted, depth + 1)))
        elif key == "$ids":
            parts.append(HasId(to_ids(_list_of(key, wanted))))
        elif str(key).startswith("$"):
            raise InvalidError(f"unknown operator {key!r}; a filter has $and, $or, $not and $ids")
        else:
            parts.append(_conditions(str(key), wanted, depth))
    return _all(parts)
