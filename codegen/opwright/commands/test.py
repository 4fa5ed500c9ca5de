"""`opwright test`."""

import os
import subprocess
import sys
from argparse import Namespace

from ..emit.rendering import stem
from ..formula.registry import Op
from ..pipeline import generate
from ..progress import progress
from . import chosen_ops, imported


def run(arguments: Namespace) -> int:
    generated = generate(arguments.file)
    ops = chosen_ops(generated.registry, arguments.op)
    generated.write(arguments.output)
    if not ops:
        print(f"{arguments.file} has no ops to test")
        return 0
    if arguments.against is not None:
        imported(generated.registry, arguments.output)
        return _against(arguments, [op for op in ops if arguments.op or not op.entry.private])
    folder = arguments.output / "tests"
    paths = [folder / f"test_{stem(op.name)}.py" for op in ops] if arguments.op else [folder]
    pytest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return int(subprocess.run([*pytest, *(path.absolute() for path in paths)]).returncode != 0)


def _against(arguments: Namespace, ops: list[Op]) -> int:
    """A back end that has only some of the ops passes, if those agree."""
    from ..against.backend import Backend  # late, since it imports the whole test harness
    from ..against.verdicts import judge, summary

    sys.path.insert(0, os.getcwd())
    backend = Backend(arguments.against)
    judged = (judge(arguments.file, op, backend) for op in ops)
    verdicts = list(progress(judged, len(ops), "testing"))
    print("\n".join(summary(verdicts, backend)))
    return int(any(v.differences for v in verdicts) or not any(v.found_as for v in verdicts))
