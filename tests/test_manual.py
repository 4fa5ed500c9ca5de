"""Runs the examples of the README and of each page in docs/, top to bottom, in an empty folder.

- `yaml` that has `format:` is a catalogue. It is saved as ops.yaml, or under the name in a first
  line such as `# other.yaml`. Any other `yaml` is a few entries. Both must pass the checks, unless
  the next block is a `console` one that shows their errors.
- `python` and `pycon` blocks share a namespace, and `pycon` is a doctest.
- In `console`, each `$` line is run, and `...` in its output stands for anything.
- `sh` and `text` are not run.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from opwright.pipeline import check

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
PROGRAMS = {"opwright": [sys.executable, "-m", "opwright"], "python": [sys.executable]}


def save_catalogue(text, is_faulty):
    named = re.match(r"# (\S+\.yaml)\n", text)
    path = Path(named[1] if named else "ops.yaml")
    if not re.search(r"^format:", text, re.MULTILINE):
        path = Path("entries.yaml")
        text = "format: 1\npackage: entries\nops:\n" + textwrap.indent(textwrap.dedent(text), "  ")
    path.write_text(text, encoding="utf-8")
    if not is_faulty:
        check(path)


def run_console(text):
    for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        program, *arguments = shlex.split(command, comments=True)
        if program == "cd":
            os.chdir(*arguments)
            continue
        done = subprocess.run(
            [*PROGRAMS[program], *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        output = re.sub(r"(?m)^[\w ]+: \d+ of \d+\n", "", done.stdout)  # progress
        assert doctest.OutputChecker().check_output(expected, output, FLAGS), f"{command}\n{output}"
        assert done.returncode == 0 or "error" in expected, f"{command}\n{output}"


def run_doctest(text, namespace, where):
    test = doctest.DocTestParser().get_doctest(text, namespace, where, where, 0)
    assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
    namespace.update(test.globs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for module in re.findall(r"\bimport (torch|jax)\b", page.read_text("utf-8")):
        pytest.importorskip(module)
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    namespace = {"__name__": "__main__"}
    for (language, text), following in zip(blocks, [*blocks[1:], ("", "")], strict=False):
        if language == "yaml":
            save_catalogue(text, following[0] == "console" and ": error: " in following[1])
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "pycon":
            run_doctest(text, namespace, page.name)
        elif language == "console":
            run_console(text)
