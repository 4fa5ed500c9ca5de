"""The JSON Schema agrees with the loader, and the manual's examples load."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from opwright.catalogue.loader import read_catalogue
from opwright.catalogue.schema import json_schema

ROOT = Path(__file__).parents[1]
SCHEMA = json.loads(json.dumps(json_schema()))
ENTRY_KEYS = SCHEMA["properties"]["ops"]["additionalProperties"]["properties"]
MANUAL = (ROOT / "docs" / "format.md").read_text(encoding="utf-8")


def schema_faults(text):
    document = yaml.load(text, yaml.CSafeLoader)
    return [each.message for each in jsonschema.Draft7Validator(SCHEMA).iter_errors(document)]


def loader_faults(text):
    return list(map(str, read_catalogue(Path("ops.yaml"), text.encode())[1]))


def test_the_schema_is_valid():
    jsonschema.Draft7Validator.check_schema(SCHEMA)


def test_the_standard_catalogue_fits():
    assert schema_faults((ROOT / "ops.yaml").read_text(encoding="utf-8")) == []


@pytest.mark.parametrize("key", ENTRY_KEYS)
def test_every_key_is_described(key):
    assert ENTRY_KEYS[key]["description"]
    assert f"`{key}`" in MANUAL


@pytest.mark.parametrize("text", re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL))
def test_the_manual_fits(text):
    text = text if text.startswith("format") else f"format: 1\npackage: p\nops:\n{text}"
    assert loader_faults(text) == schema_faults(text) == []


@pytest.mark.parametrize(
    "keys",
    [
        "",
        "formula: x, scan: {op: add}",
        "formula: [x]",
        "formula: {double: x}",
        "formula: x, promote: widest",
        "formula: x, dtypes: [float]",
        "formula: x, colour: red",
        "formula: x, params: {p: {type: real}}",
        "formula: x, ulp: {floating: {most: 1}}",
        "formula: x, examples: [{args: []}]",
        "kernel: {numpy: x, libraries: [-lm]}",
    ],
)
def test_both_refuse(keys):
    text = f"format: 1\npackage: p\nops:\n  f: {{doc: Prose., {keys}}}"
    assert loader_faults(text)
    assert schema_faults(text)
