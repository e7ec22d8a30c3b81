"""A JSON Schema as providers want it. Pal checks the answer against the original."""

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


def openai_format(schema: dict[str, Any]) -> dict[str, Any]:
    """OpenAI enforces only a schema for an object in which nothing is optional or open."""
    is_strict = schema.get("type") == "object" and _leaves_nothing_open(schema)
    return {"name": "answer", "schema": closed(schema) if is_strict else schema, "strict": is_strict}


def _leaves_nothing_open(schema: Any) -> bool:
    if isinstance(schema, list):
        return all(map(_leaves_nothing_open, schema))
    if not isinstance(schema, dict) or {"oneOf", "allOf", "not", "if", "patternProperties"} & schema.keys():
        return False
    if schema.get("type") == "object" and set(schema.get("required", ())) != set(schema.get("properties", [""])):
        return False
    inner = [each for name in _HOLDS_SCHEMAS_BY_NAME for each in schema.get(name, {}).values()]
    return _leaves_nothing_open([*inner, *(schema[name] for name in _HOLDS_SCHEMAS if name in schema)])
