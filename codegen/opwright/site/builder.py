"""Runs Sphinx on a project's text, and gives the files of the site that it makes."""

import subprocess
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import BuildError

_NEEDED = {"sphinx": "sphinx", "myst_parser": "myst-parser", "furo": "furo"}


def require_builder() -> None:
    if missing := [name for module, name in _NEEDED.items() if find_spec(module) is None]:
        raise BuildError(
            "the HTML reference needs Opwright's `docs` extra: "
            f"run `{sys.executable} -m pip install {' '.join(missing)}`"
        )


def build_site(sources: Mapping[str, str]) -> dict[str, bytes]:
    """Sphinx works in a scratch folder, so it never touches a file of the user's."""
    with TemporaryDirectory() as scratch:
        for path, text in sources.items():
            target = Path(scratch, "source", path)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text, encoding="utf-8")
        sphinx = [sys.executable, "-m", "sphinx", "--quiet", "--doctree-dir", "trees"]
        if subprocess.run([*sphinx, "source", "html"], cwd=scratch).returncode:
            raise BuildError("Sphinx could not build the reference")
        html = Path(scratch, "html")
        made = (path for path in html.rglob("*") if path.is_file())
        return {path.relative_to(html).as_posix(): path.read_bytes() for path in made}
