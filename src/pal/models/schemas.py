"""A JSON Schema as providers want it. Pal checks the answer against the original."""

from collections.abc import Iterator
from typing import Any

_HOLDS_SCHEMAS_BY_NAME = ("properties", "$defs", "definitions")
_HOLDS_SCHEMAS = ("items", "prefixItems", "anyOf", "oneOf", "allOf")
# Enforced decoding rejects these, or some of their values.
_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "$schema"),
)


def closed(schema: Any) -> Any:
    """Each object takes only the properties that it names, and bounds are left out."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    result = {name: closed(value) if name in _HOLDS_SCHEMAS else value for name, value in schema.items()}
    for holder in (name for name in _HOLDS_SCHEMAS_BY_NAME if name in schema):
        result[holder] = {name: closed(each) for name, each in schema[holder].items()}
    result = {name: value for name, value in result.items() if name not in _BOUNDS}
    return result | {"additionalProperties": False} if "properties" in schema else result


def is_enforceable(schema: dict[str, Any] | None) -> bool:
    """Providers take only an object whose every part has a type, and whose objects name their properties."""
    return schema is not None and schema.get("type") == "object" and all(map(_is_plain, _parts(schema)))


def openai_format(schema: dict[str, Any] | None) -> dict[str, Any] | None:
    """OpenAI takes only an object, and enforces it only if no property is optional."""
    if schema is None or schema.get("type") != "object":
        return None
    is_strict = is_enforceable(schema) and all(
        set(part.get("required", ())) == set(part.get("properties", ())) for part in _parts(schema)
    )
    return {"name": "answer", "schema": closed(schema) if is_strict else schema, "strict": is_strict}


def _parts(schema: Any) -> Iterator[Any]:
    yield schema
    if isinstance(schema, dict):
        inner = [each for name in _HOLDS_SCHEMAS_BY_NAME for each in schema.get(name, {}).values()]
        for held in (schema[name] for name in _HOLDS_SCHEMAS if name in schema):
            inner += held if isinstance(held, list) else [held]
        for each in inner:
            yield from _parts(each)


def _is_plain(part: Any) -> bool:
    if not isinstance(part, dict) or {"oneOf", "allOf", "not", "if", "patternProperties", "prefixItems"} & part.keys():
        return False
    if "object" in part.get("type", ""):
        return "properties" in part and not isinstance(part.get("additionalProperties"), dict)
    return bool({"type", "enum", "const", "$ref", "anyOf"} & part.keys())
