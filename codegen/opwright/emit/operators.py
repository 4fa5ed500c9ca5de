"""The operator methods of an array class, from the entries that have an `operator`."""

from collections.abc import Iterator
from typing import NamedTuple

from ..formula.registry import Op, Registry
from .rendering import render

# Python reflects these into each other, and has no in-place form of them.
_COMPARISONS = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")


class Method(NamedTuple):
    name: str
    parameters: tuple[str, ...]  # after self
    op: str
    arguments: str


def _methods(op: Op, name: str) -> Iterator[Method]:
    signature = op.signature
    if signature.params or len(signature.inputs) == 1:
        # Python passes a subscript, which is a param, before the value that is assigned to it.
        given = [each.name for each in signature.params if each.required]
        given += [each.name for each in signature.inputs[1:]]
        arguments = [each if each in signature.positional else f"{each}={each}" for each in given]
        yield Method(name, tuple(given), op.name, ", ".join(["self", *arguments]))
        return
    yield Method(name, ("other",), op.name, "self, other")
    if name not in _COMPARISONS:
        yield Method(f"__r{name[2:]}", ("other",), op.name, "other, self")
        yield Method(f"__i{name[2:]}", ("other",), op.name, "self, other, out=self")


def operators_module(registry: Registry) -> str:
    bound = [(op, op.entry.operator) for op in registry.ops.values() if op.entry.operator]
    methods = [method for op, name in bound for method in _methods(op, name)]
    return render("operators.py.j2", registry=registry, methods=methods)
