"""The generated stubs, as mypy and pyright read them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import opwright_ops
import opwright_runtime
from opwright.cli import main

# A line is followed by the type that it has, or by the word "error".
USES = """\
from typing import Any, reveal_type
import numpy as np
from numpy.typing import NDArray
import awkward
import opwright_ops as ow

class Frame:
    iloc = 0

def use(a: NDArray[Any], b: NDArray[np.float32], frame: Frame) -> None:
    reveal_type(ow.add(a, 1))  # ndarray
    reveal_type(ow.less([[1.0]], np.float32(2)))  # ndarray
    reveal_type(ow.add(b, frame))  # Frame
    reveal_type(ow.reference.clamp(frame, max=a))  # Frame
    reveal_type(awkward.lennard_jones(2, frame, sigma=np.float32(1)))  # Frame
    reveal_type(awkward.float(a, 2, "<b>", out=b))  # ndarray
    reveal_type(awkward.Sequence(frame, np.int8(3), exact=True))  # Frame
    reveal_type(awkward.overload(Any=a, self=frame).index)  # Frame
    reveal_type(awkward.overload(a, a, out=(a, a))[0])  # ndarray
    t = ow.asarray(a, requires_grad=True)
    reveal_type(ow.where(b > 0, t, 0))  # Tensor
    reveal_type(ow.zeros((2, 3), dtype=ow.float32))  # Tensor
    reveal_type(ow.zeros(3, out=a))  # ndarray
    reveal_type(ow.concat([a, b], axis=None))  # ndarray
    reveal_type(ow.stack([t, t]))  # Tensor
    reveal_type(ow.stack((a, t)))  # Tensor
    reveal_type(ow.broadcast_arrays(a, t)[1])  # Tensor
    reveal_type(ow.sum(t, axis=(0, 1), keepdims=True))  # Tensor
    reveal_type(ow.pi)  # float
    ow.sin("1")  # error
    ow.sin(a, output=a)  # error
    ow.sum(a, axis=1.0)  # error
    ow.sinn(a)  # error
    ow.gelu(a, approximate="fast")  # error
    awkward.lennard_jones(a)  # error
    awkward.lennard_jones(a, a, sigma=a)  # error
    awkward.int(a, limit="1")  # error
    awkward.index(a, n=0.5)  # error
    awkward.overload(a, a).total  # error
"""
EXPECTED = {
    number: line.rpartition("# ")[2]
    for number, line in enumerate(USES.splitlines(), 1)
    if "#" in line
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stubs")
    catalogue = Path(__file__).with_name("awkward.yaml")
    assert main(["generate", str(catalogue), "--no-build", "-o", str(folder)]) == 0
    (folder / "uses.py").write_text(USES)
    return folder


def run(folder, *command):
    roots = [str(Path(each.__file__).parents[1]) for each in (opwright_ops, opwright_runtime)]
    return subprocess.run(
        [sys.executable, "-m", *command],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(roots)},
        capture_output=True,
        text=True,
    )


def verdicts(messages):
    """From (line, severity, text) to the outermost class on each line, or "error"."""
    found = {}
    for line, severity, text in messages:
        if severity == "error":
            found[line] = "error"
        elif revealed := re.search(r'is "(?:\w+\.)*(\w+)(?:\[[^|]*\])?"$', text):
            found.setdefault(line, revealed[1])
    return found


def test_stubs_agree_with_the_packages(folder):
    done = run(folder, "mypy.stubtest", "opwright_ops", "awkward")
    assert done.returncode == 0, done.stdout + done.stderr


def test_mypy(folder):
    done = run(folder, "mypy", "--strict", "--output=json", "uses.py")
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    assert {each["file"] for each in messages} == {"uses.py"}
    assert verdicts((m["line"], m["severity"], m["message"]) for m in messages) == EXPECTED


def test_pyright(folder):
    files = ["uses.py", "awkward/__init__.pyi", f"{opwright_ops.__file__}i"]
    done = run(folder, "pyright", "--outputjson", "--pythonpath", sys.executable, *files)
    messages = json.loads(done.stdout)["generalDiagnostics"]
    assert {Path(each["file"]).name for each in messages} == {"uses.py"}
    lines = ((m["range"]["start"]["line"] + 1, m["severity"], m["message"]) for m in messages)
    assert verdicts(lines) == EXPECTED
