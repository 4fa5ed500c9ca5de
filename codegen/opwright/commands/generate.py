"""`opwright generate`."""

import sys
from argparse import Namespace

from ..pipeline import generate
from . import counted


def run(arguments: Namespace) -> int:
    generated = generate(arguments.file)
    root = arguments.output
    if arguments.check:
        drift = generated.writer(root).changes()
        for paths, state in ((drift.written, "is out of date"), (drift.removed, "is left over")):
            for path in paths:
                print(f"{root / path} {state}", file=sys.stderr)
        if drift.written or drift.removed:
            print("run `opwright generate` to mend this", file=sys.stderr)
            return 1
        print(f"{root} is up to date")
        return 0
    changes = generated.write(root, build=not arguments.no_build)
    print(
        f"{root / generated.registry.catalogue.package}: {counted(len(generated.outputs), 'op')}, "
        f"{counted(len(changes.written), 'file')} written, {len(changes.removed)} removed"
    )
    return 0
