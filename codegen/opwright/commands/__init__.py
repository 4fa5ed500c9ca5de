"""One module per command, each with `run(arguments)`, which gives the exit status."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from opwright_runtime.package import import_folder

from ..diagnostics import did_you_mean
from ..errors import UsageError
from ..formula.registry import Op, Registry


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def imported(registry: Registry, output: Path) -> ModuleType:
    """The package that has just been written."""
    name = registry.catalogue.package
    return import_folder(name, str(output / name))


def chosen_ops(registry: Registry, names: Sequence[str]) -> list[Op]:
    """The ops that the command line names, or all of them."""
    known = registry.ops | registry.aliases
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known)
            raise UsageError(
                f"{registry.catalogue.filename} has no op '{name}'{hint and ': '}{hint}"
            )
    return list(dict.fromkeys(known[name] for name in names or registry.ops))
