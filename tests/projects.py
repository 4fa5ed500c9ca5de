"""A user's project of two ops, for the tests of generating and loading, and a way to fork."""

import os
import pickle
import signal
import subprocess
import sys
import traceback

from opwright.cli import main

HEAD = "format: 1\npackage: mine\nops:\n"
DOUBLE = "  double:\n    doc: Twice.\n    inputs: [x]\n    dtypes: [float64]\n    formula: 2 * x\n"
SHIFT = "  shift:\n    doc: One more.\n    inputs: [x]\n    dtypes: [int8]\n    formula: x + 1\n"


class Project:
    def __init__(self, folder):
        folder.mkdir()
        self.catalogue = folder / "ops.yaml"
        self.output = folder / "generated"
        self.write(DOUBLE + SHIFT)

    def write(self, ops, head=HEAD):
        self.catalogue.write_text(head + ops)

    def generate(self, *options):
        return main(["generate", str(self.catalogue), *options])

    def files(self):
        paths = (path for path in self.output.rglob("*") if path.is_file())
        return {path.relative_to(self.output).as_posix(): path.read_bytes() for path in paths}

    def times(self):
        return {name: (self.output / name).stat().st_mtime_ns for name in self.files()}

    def run(self, code, **environment):
        code = f"import sys; sys.path.insert(0, {str(self.output)!r})\nimport mine\n{code}"
        done = subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        return done.stdout + done.stderr


def forked(function):
    """What the function returns in a child process, or None if it is killed."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(300)
            try:
                answer = (function(), None)
            except BaseException:
                answer = (None, traceback.format_exc())
            os.write(writer, pickle.dumps(answer))
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        said = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGKILL:
        return None
    assert status == 0
    value, failure = pickle.loads(said)
    assert not failure, failure
    return value
