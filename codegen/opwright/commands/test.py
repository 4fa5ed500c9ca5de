"""`opwright test`."""

import subprocess
import sys
from argparse import Namespace

from ..emit.rendering import stem
from ..pipeline import generate
from . import chosen_ops


def run(arguments: Namespace) -> int:
    generated = generate(arguments.file)
    ops = chosen_ops(generated.registry, arguments.op)
    generated.write(arguments.output)
    if not ops:
        print(f"{arguments.file} has no ops to test")
        return 0
    folder = arguments.output / "tests"
    paths = [folder / f"test_{stem(op.name)}.py" for op in ops] if arguments.op else [folder]
    pytest = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return int(subprocess.run([*pytest, *(path.absolute() for path in paths)]).returncode != 0)
