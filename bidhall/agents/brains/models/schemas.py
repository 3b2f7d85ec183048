"""Rewriting a legal JSON Schema into one that a server takes.

A rewritten schema may leave out a rule of the original. The tool still checks its arguments in full.
"""

import re
from collections.abc import Callable
from typing import Any

from bidhall.protocols.text import as_text, cut

Schema = dict[str, Any]

_COMBINATORS = ("allOf", "anyOf", "oneOf")
_ONE_SCHEMA = ("items", "additionalProperties", "not", "contains", "propertyNames")
_NAMED_SCHEMAS = ("properties", "$defs", "definitions", "patternProperties")
_LONGEST_REPETITION = 500
_DEEPEST_CHOICE = 4  # A schema may hold itself.
_NOT_IN_GRAMMARS = re.compile(r"\\[A-Za-z]|\(\?|[*+?}]\?|\{\d{4}|,\d{4}")


def rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """A copy in which `change` has been applied to the schema, and to every schema inside it."""
    if isinstance(schema, list):
        return [rewritten(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in (*_ONE_SCHEMA, *_COMBINATORS, "prefixItems"):
            copy[key] = rewritten(value, change)
        elif key in _NAMED_SCHEMAS and isinstance(value, dict):
            copy[key] = {name: rewritten(each, change) for name, each in value.items()}
    return change(copy)


def resolved(schema: Any, root: Schema) -> Schema:
    """The schema, with the definition that it refers to, if any, in place of the reference."""
    if not isinstance(schema, dict):
        return {}
    path = re.fullmatch(r"#/(\$defs|definitions)/([^/]+)", str(schema.get("$ref", "")))
    if path is None or not isinstance(found := root.get(path[1], {}).get(path[2]), dict):
        return schema
    return found | {key: value for key, value in schema.items() if key != "$ref"}


def as_object(schema: Schema) -> Schema:
    """A tool's arguments as one plain object. Providers refuse a choice of schemas at the top."""
    return _flattened(schema, schema, _DEEPEST_CHOICE)


def _flattened(schema: Any, root: Schema, depth: int) -> Schema:
    flat = dict(resolved(schema, root))
    properties, required = dict(flat.get("properties") or {}), list(flat.get("required") or [])
    for combinator in _COMBINATORS:
        branches = [_flattened(branch, root, depth - 1) for branch in flat.pop(combinator, []) if depth]
        for branch in branches:
            for name, each in branch.get("properties", {}).items():
                properties[name] = (
                    each if properties.get(name, each) == each else {"anyOf": [properties[name], each]}
                )
            required += branch.get("required", []) if combinator == "allOf" else []
        if combinator != "allOf" and any(choices := [branch.get("required") for branch in branches]):
            hint = f"Give one of these sets of arguments: {cut(as_text(choices), 300)}"
            flat["description"] = f"{flat.get('description', '')} {hint}".strip()
    for key in ("enum", "const", "not", "required"):
        flat.pop(key, None)
    flat |= {"type": "object", "properties": properties}
    return flat | ({"required": list(dict.fromkeys(required))} if required else {})


def object_of(**fields: Schema) -> Schema:
    """The schema of an object with exactly these fields."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def wrapped_in(field: str, schema: Schema) -> Schema:
    """The schema of an object with one field. The definitions stay at the top, where references look."""
    inner = dict(schema)
    definitions = {"$defs": inner.pop("$defs")} if "$defs" in inner else {}
    return object_of(**{field: inner}) | definitions


def with_items(schema: Schema) -> Schema:
    """OpenAI refuses an array with no `items`, which is how pydantic writes a tuple."""

    def change(node: Schema) -> Schema:
        kinds = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
        if "array" not in kinds or isinstance(node.get("items"), dict):
            return node
        listed = node.pop("prefixItems", None) or node.get("items")
        members = list({as_text(each): each for each in listed}.values()) if isinstance(listed, list) else []
        return node | {"items": {"anyOf": members} if len(members) > 1 else members[0] if members else {}}

    return dict(rewritten(schema, change))


def is_closed(schema: Schema) -> bool:
    """Whether every value in it has a type, and every object has only named fields."""
    nodes: list[Schema] = []

    def note(node: Schema) -> Schema:
        nodes.append(node)
        return node

    rewritten(schema, note)
    return all(
        node.keys() & {"type", "$ref", "const", "enum", *_COMBINATORS}
        and node.get("additionalProperties", False) is False
        and (node.get("type") != "object" or "properties" in node)
        for node in nodes
    )


def for_grammar(schema: Schema, prefix: str = "") -> Schema:
    """A schema that a server can turn into a grammar, which holds the model's reply to it.

    Its definitions get names that begin with `prefix`, so that several schemas can be put together.
    """

    def change(node: Schema) -> Schema:
        if isinstance(reference := node.pop("$ref", None), str):
            path = re.fullmatch(r"#/(\$defs|definitions)/([^/]+)", reference)
            if path and path[2] in schema.get(path[1], {}):
                return {"$ref": f"#/$defs/{prefix}{path[2]}"}
        pattern = node.get("pattern")
        if isinstance(pattern, str) and (
            pattern[:1] + pattern[-1:] != "^$" or _NOT_IN_GRAMMARS.search(pattern)
        ):
            del node["pattern"]
        for bound in ("minLength", "maxLength", "minItems", "maxItems"):
            if node.get(bound, 0) > _LONGEST_REPETITION:
                del node[bound]
        if node.get("properties") and "additionalProperties" not in node:
            node["additionalProperties"] = False
        words = ("title", "description", "default", "examples", "$schema", "$id", "not", "discriminator")
        return {key: value for key, value in node.items() if key not in words}

    plain: Schema = rewritten(schema, change)
    whole = rewritten({key: schema.get(key, {}) for key in ("$defs", "definitions")}, change)
    definitions = {prefix + name: each for group in whole.values() for name, each in group.items()}
    plain = {key: value for key, value in plain.items() if key not in whole}
    return plain | ({"$defs": definitions} if definitions else {})
