"""LlamaIndex's nodes as a Collection's documents, and back.

A collection indexes every metadata value, so NODE_KEY has only what is stored nowhere else: not the
id, text, embedding or metadata, nor the copy of that metadata that each relationship carries.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from llama_index.core.schema import (
    BaseNode,
    Document,
    ImageNode,
    IndexNode,
    MetadataMode,
    Node,
    TextNode,
)

from .. import collection
from ..errors import InvalidError

NODE_KEY = "_node"
SOURCE_KEY = "_ref_doc_id"
# A subclass comes before its base. A user's own comes back as the first of these that it is.
CLASSES: dict[str, type[BaseNode]] = {
    kind.__name__: kind for kind in (IndexNode, ImageNode, TextNode, Document, Node)
}


def _related(fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for related in fields.get("relationships", {}).values():
        yield from related if isinstance(related, list) else [related]


def to_text(node: BaseNode) -> str:
    return node.get_content(MetadataMode.NONE)


def to_metadata(node: BaseNode) -> dict[str, Any]:
    kind = next((name for name, kind in CLASSES.items() if isinstance(node, kind)), None)
    if kind is None:
        raise TypeError(f"node {node.node_id!r}: a {type(node).__name__} cannot be stored")
    for key in (NODE_KEY, SOURCE_KEY):
        if key in node.metadata:
            raise InvalidError(f"node {node.node_id!r}: the metadata key {key!r} is the store's")
    fields = node.model_dump(mode="json", exclude={"id_", "embedding"}, exclude_defaults=True)
    metadata: dict[str, Any] = fields.pop("metadata", {})
    fields["class_name"] = kind
    fields.pop("text", None)
    fields.get("text_resource", {}).pop("text", None)
    for related in _related(fields):
        related.pop("class_name", None)
        if related.setdefault("metadata", {}) == metadata:
            del related["metadata"]
    source = {} if node.ref_doc_id is None else {SOURCE_KEY: node.ref_doc_id}
    return {**metadata, **source, NODE_KEY: json.dumps(fields, separators=(",", ":"))}


def to_node(found: collection.Document | collection.Hit) -> BaseNode:
    """A document that was added some other way is a plain TextNode."""
    metadata = dict(found.metadata)
    metadata.pop(SOURCE_KEY, None)
    fields = json.loads(metadata.pop(NODE_KEY, "{}"))
    kind = CLASSES[fields.pop("class_name", "TextNode")]
    for related in _related(fields):
        related.setdefault("metadata", metadata)
    if issubclass(kind, TextNode):
        fields["text"] = found.text
    elif "text_resource" in fields:
        fields["text_resource"]["text"] = found.text
    embedding = None if found.vector is None else found.vector.tolist()
    return kind(**fields | {"id_": found.id, "metadata": metadata, "embedding": embedding})
