"""`opwright init`."""

import os
import re
import shlex
import sys
import unicodedata
from argparse import Namespace
from pathlib import Path

from ..catalogue.loader import read_catalogue
from ..emit.rendering import render
from ..errors import BuildError
from ..requirements import source_requirement
from .schema import schema_text

SCHEMA = "ops.schema.json"
_ESSENTIAL = ("ops.yaml", "pyproject.toml")


def package_name(folder: str) -> str:
    """A name that suits both an import and a distribution, as near to a folder's as it can be."""
    plain = unicodedata.normalize("NFKD", folder).encode("ascii", "ignore").decode()
    name = "_".join(re.findall("[a-z0-9]+", plain.lower()[:60])) or "my_ops"
    trial = f"format: 1\npackage: {name}\nops: {{}}\n"
    catalogue, faults = read_catalogue(Path("ops.yaml"), trial.encode())
    return f"my_{name}" if faults or catalogue.is_standard else name


def run(arguments: Namespace) -> int:
    folder: Path = arguments.folder
    if taken := [str(folder / name) for name in _ESSENTIAL if os.path.lexists(folder / name)]:
        raise BuildError(f"will not overwrite {' or '.join(taken)}: choose another folder")
    package = package_name(folder.resolve().name)
    context = {
        "package": package,
        "schema": SCHEMA,
        "requirement": source_requirement(),
        "python": shlex.quote(sys.executable).replace("$", "$$").replace("#", r"\#"),
    }
    files = {
        name: render(f"project/{name.lstrip('.')}.j2", **context)
        for name in (*_ESSENTIAL, "Makefile", ".gitignore")
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (files | {SCHEMA: schema_text()}).items():
        try:
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            print(f"kept the {folder / name} that was there")
    print(f"started the package '{package}' in {folder}")
    print("edit ops.yaml there, then run `opwright generate` and `opwright test`")
    return 0
