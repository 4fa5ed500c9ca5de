"""From the declared keys of the format to its JSON Schema, for editors."""

from typing import Any

from .keys import BODIES, CATALOGUE, FORMAT


def json_schema() -> dict[str, Any]:
    schema = CATALOGUE.schema()
    entry = schema["properties"]["ops"]["additionalProperties"]
    entry["oneOf"] = [{"required": [body]} for body in BODIES]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"Opwright catalogue, format {FORMAT}",
        **schema,
    }
