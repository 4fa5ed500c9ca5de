"""`opwright check`."""

from argparse import Namespace

from ..pipeline import check
from . import counted


def run(arguments: Namespace) -> int:
    registry = check(arguments.file)
    print(f"{arguments.file}: {counted(len(registry.ops), 'op')}, no faults")
    return 0
