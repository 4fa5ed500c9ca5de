"""Times the commands that an author waits for, each in a fresh process, with its peak memory."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from opwright.formula.registry import STANDARD_CATALOGUE

from .processes import cache_folder
from .programs import CATALOGUES

Figure = dict[str, Any]  # "seconds" and perhaps "memory", or else "failed"

# A child's peak memory starts from its parent's, so a small process stands in between.
_WATCH = """\
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
seconds = time.perf_counter() - start
memory = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(json.dumps({"seconds": seconds, "memory": memory}))
"""

_AFTER_NUMPY = """\
import json, time, numpy
start = time.perf_counter()
{}
print(json.dumps({{"seconds": time.perf_counter() - start}}))
"""

_EDITED = """
  edited_last:
    doc: The formula that the benchmark edits.
    inputs: [x]
    formula: x * sigmoid({} * x)
"""


def _python(*arguments: str, **environment: str) -> Figure:
    process = subprocess.run(
        [sys.executable, "-c", *arguments],
        capture_output=True,
        text=True,
        env={**os.environ, **environment},
    )
    if process.returncode:
        said = [line for line in process.stderr.splitlines() if "error" in line.lower()]
        return {"failed": (said or [f"status {process.returncode}"])[0][:200]}
    return dict(json.loads(process.stdout))


def _generate(path: Path, *flags: str, **environment: str) -> Figure:
    command = (sys.executable, "-m", "opwright", "generate", str(path), *flags)
    return _python(_WATCH, *command, **environment)


def _best(measure: Callable[[], Figure], repeats: int) -> Figure:
    """The first call fills the caches, and does not count. A failure ranks before any time."""
    measure()
    return min((measure() for _ in range(repeats)), key=lambda each: each.get("seconds", 0))


def _after_numpy(statement: str) -> Figure:
    return _best(partial(_python, _AFTER_NUMPY.format(statement)), 5)


def _regenerate(original: Path, name: str, edit: bool) -> Figure:
    """Works on a copy with one more op, whose formula is new to every cache when `edit` is set."""
    path = cache_folder() / "tooling" / name / "ops.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)

    def measure() -> Figure:
        slope = 1 + secrets.randbelow(10**9) / 10**9 if edit else 1.702
        path.write_text(original.read_text() + _EDITED.format(slope))
        return _generate(path)

    return _best(measure, 2)


def synthetic_catalogue(count: int) -> str:
    """Ops whose formulas all differ in their steps, so that no cache can share their work."""
    smooth = ("exp", "sin", "cos", "tanh", "atan", "sigmoid", "erf", "asinh", "square", "expm1")
    shapes = product(("+", "*", "-"), smooth, smooth, smooth)
    entries = (
        f"  op_{index}:\n    doc: Synthetic op {index}.\n    inputs: [x, y]\n"
        f"    formula: {f}(x) {sign} {g}(y) * {h}({index + 2} / {count} * x * y)\n"
        for index, (sign, f, g, h) in zip(range(count), shapes, strict=False)
    )
    return "format: 1\npackage: synthetic\nops:\n" + "".join(entries)


def _scale(count: int) -> Figure:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "ops.yaml")
        path.write_text(synthetic_catalogue(count))
        return _generate(path, "--no-build", OPWRIGHT_CACHE_DIR=str(Path(scratch, "cache")))


_USER = CATALOGUES[0]

PROBES: Mapping[str, Callable[[], Figure]] = {
    "import, after NumPy": partial(_after_numpy, "import opwright_ops"),
    "import and first call, after NumPy": partial(
        _after_numpy, "import opwright_ops; opwright_ops.exp(numpy.ones(3))"
    ),
    "load unchanged, after NumPy": partial(
        _after_numpy, f"import opwright; opwright.load({str(_USER)!r})"
    ),
    "generate unchanged, user catalogue": partial(_regenerate, _USER, "user", False),
    "generate one edit, user catalogue": partial(_regenerate, _USER, "user", True),
    "generate unchanged, standard catalogue": partial(
        _regenerate, STANDARD_CATALOGUE, "standard", False
    ),
    "generate one edit, standard catalogue": partial(
        _regenerate, STANDARD_CATALOGUE, "standard", True
    ),
    "generate --no-build, cold, 260 ops": partial(_scale, 260),
    "generate --no-build, cold, 2600 ops": partial(_scale, 2600),
}
