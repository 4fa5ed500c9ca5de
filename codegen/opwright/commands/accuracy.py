"""`opwright accuracy`."""

from argparse import Namespace
from collections import Counter

from ..accuracy.report import report
from ..pipeline import generate
from . import chosen_ops, counted, imported


def run(arguments: Namespace) -> int:
    generated = generate(arguments.file)
    ops = chosen_ops(generated.registry, arguments.op)
    generated.write(arguments.output)
    package = imported(generated.registry, arguments.output)
    levels: Counter[str] = Counter()
    measured = 0
    for op in ops:
        found = report(op, package)
        print(found, end="\n\n", flush=True)
        measured += bool(found.rows)
        levels.update(each.level for each in found.diagnostics)
    print(
        f"{measured} of {counted(len(ops), 'op')} measured: "
        f"{counted(levels['error'], 'broken bound')}, {counted(levels['warning'], 'warning')}"
    )
    return int(levels["error"] > 0)
