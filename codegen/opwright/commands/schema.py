"""`opwright schema`."""

import json
from argparse import Namespace

from ..catalogue.schema import json_schema


def schema_text() -> str:
    return json.dumps(json_schema(), indent=2) + "\n"


def run(arguments: Namespace) -> int:
    print(schema_text(), end="")
    return 0
