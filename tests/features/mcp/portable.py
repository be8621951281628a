"""What OpenAI, Anthropic and Gemini all take, by the errors that their users report."""

import re

_KEYWORDS = {"type", "description", "properties", "required", "items", "enum", "nullable"}
_TYPES = ("string", "number", "integer", "boolean", "array", "object")


def assert_portable(name, parameters):
    assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name)
    assert parameters["type"] == "object"
    assert not {"enum", "nullable"} & set(parameters)
    _check(parameters, top=True)


def _check(schema, top=False):
    assert set(schema) <= _KEYWORDS
    assert schema["type"] in _TYPES
    assert isinstance(schema.get("description", ""), str)
    if "enum" in schema:
        assert schema["type"] == "string"
        assert all(value and isinstance(value, str) for value in schema["enum"])
    if schema["type"] == "array":
        _check(schema["items"])
    if schema["type"] == "object":
        assert schema["properties"] or top
        required = schema.get("required", [])
        assert len(set(required) & set(schema["properties"])) == len(required)
        for key, part in schema["properties"].items():
            assert re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key)
            _check(part)
