"""`opwright explain`."""

from argparse import Namespace

from ..diagnostics import did_you_mean
from ..emit.explanation import explanation
from ..errors import UsageError
from ..formula.registry import standard_registry
from ..pipeline import generate


def run(arguments: Namespace) -> int:
    name, file = arguments.name, arguments.file
    registry = generate(file).registry if file else standard_registry()
    op = registry.find(name) or registry.standard.ops.get(name)
    if op is None:
        hint = did_you_mean(name, registry.callable_names())
        places = f"{file} or the standard catalogue" if file else "the standard catalogue"
        raise UsageError(f"there is no op '{name}' in {places}{hint and ': '}{hint}")
    print(explanation(op), end="")
    return 0
