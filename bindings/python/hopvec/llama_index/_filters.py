"""LlamaIndex's MetadataFilters as a Collection's `where`. What has no equivalent is an error."""

from __future__ import annotations

from typing import Any, TypeAlias

from llama_index.core.vector_stores.types import (
    FilterCondition,
    FilterOperator,
    MetadataFilter,
    MetadataFilters,
)

from ..errors import InvalidError, UnsupportedError
from ._nodes import SOURCE_KEY

Where: TypeAlias = dict[str, Any]

OPERATORS = {
    FilterOperator.EQ: "$eq",
    FilterOperator.NE: "$ne",
    FilterOperator.GT: "$gt",
    FilterOperator.GTE: "$gte",
    FilterOperator.LT: "$lt",
    FilterOperator.LTE: "$lte",
    FilterOperator.IN: "$in",
    FilterOperator.NIN: "$nin",
    # These three take a single value as a list of one, as $eq and $in do.
    FilterOperator.CONTAINS: "$eq",
    FilterOperator.ANY: "$in",
    FilterOperator.ALL: "$eq",
}
TAKE_LISTS = (FilterOperator.IN, FilterOperator.NIN, FilterOperator.ANY, FilterOperator.ALL)
TAKE_EITHER = (FilterOperator.EQ, FilterOperator.NE)
# Other stores put the source document's id under these keys, and users filter by them.
SOURCE_ALIASES = ("ref_doc_id", "doc_id", "document_id")


def _test(filter: MetadataFilter, key: str) -> Where:
    operator, value = FilterOperator(filter.operator), filter.value
    if operator is FilterOperator.IS_EMPTY:
        return {"$or": [{key: {"$exists": False}}, {key: [None, "", []]}]}
    name = f"{operator.name} on {filter.key!r}"
    if operator not in OPERATORS:
        raise UnsupportedError(
            f"{name} is not supported; to find words in the text, use the hybrid query mode"
        )
    if value is None:
        raise InvalidError(f"{name} needs a value; to find nodes without one, use IS_EMPTY")
    if operator not in TAKE_EITHER and isinstance(value, list) != (operator in TAKE_LISTS):
        wanted = "a list" if operator in TAKE_LISTS else "one value"
        raise InvalidError(f"{name} takes {wanted}, not {value!r}")
    if operator is FilterOperator.ALL and isinstance(value, list):
        return {"$and": [{key: {"$eq": item}} for item in value]} if value else {"$or": []}
    return {key: {OPERATORS[operator]: value}}


def _one(filter: MetadataFilter) -> Where:
    key = filter.key
    if key.startswith("$"):
        raise InvalidError(f"a filter's key may not start with $, as {key!r} does")
    if key not in SOURCE_ALIASES:
        return _test(filter, key)
    own = {"$and": [{key: {"$exists": True}}, _test(filter, key)]}
    return {"$or": [own, {"$and": [{key: {"$exists": False}}, _test(filter, SOURCE_KEY)]}]}


def to_where(filters: MetadataFilters) -> Where:
    if not isinstance(filters, MetadataFilters):
        raise TypeError(f"filters must be MetadataFilters, not {filters!r}")
    parts = [_one(f) if isinstance(f, MetadataFilter) else to_where(f) for f in filters.filters]
    condition = FilterCondition(filters.condition or FilterCondition.AND)
    if condition is FilterCondition.NOT:  # None of them, as in LlamaIndex's own store.
        return {"$not": {"$or": parts}}
    return {{FilterCondition.AND: "$and", FilterCondition.OR: "$or"}[condition]: parts}


def is_blank(filters: MetadataFilters) -> bool:
    """Whether it tests no key at any depth."""
    return all(isinstance(part, MetadataFilters) and is_blank(part) for part in filters.filters)


def select(
    node_ids: list[str] | None, filters: MetadataFilters | None, doc_ids: list[str] | None = None
) -> Where | None:
    """What passes all that are given. An empty list of ids passes nothing."""
    parts = [] if filters is None else [to_where(filters)]
    if node_ids is not None:
        parts.append({"$ids": node_ids})
    if doc_ids is not None:
        parts.append({SOURCE_KEY: {"$in": doc_ids}})
    return {"$and": parts} if parts else None
