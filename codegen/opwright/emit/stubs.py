"""The type stubs of a package: for each op, overloads that return the kind of array given.

A stub reaches every type through a name that starts with `_`, which no public op can shadow.
"""

import ast
import textwrap
import typing
from collections.abc import Iterable
from functools import cache

from ..catalogue.model import Entry
from ..formula.registry import Op, Registry
from . import prose
from .package import exported_names, further_exports, public_ops
from .rendering import render


def op_stub(op: Op) -> str:
    """The definitions of an op under each of its public names."""
    entry, signature = op.entry, op.signature
    kinds = [("_hints.Plain", "_hints.NumPyArray"), ("_Array | _hints.Plain", "_Array")]
    if not signature.inputs:
        kinds = [("", "_hints.Tensor"), *kinds[: 2 * signature.takes_out]]
    overloads = [(_parameters(entry, *kind), _result(entry, kind[1])) for kind in kinds]
    return render(
        "op.pyi.j2",
        op=op,
        names=[name for name in (op.name, *entry.aliases) if not name.startswith("_")],
        fields=[each.name for each in signature.outputs] if len(signature.outputs) > 1 else [],
        overloads=overloads,
        doc=textwrap.indent(prose.numpydoc(entry), " " * 4).lstrip() + " " * 4,
    )


def stub_files(registry: Registry, definitions: Iterable[str]) -> dict[str, str]:
    package = registry.catalogue.package
    return {
        f"{package}/__init__.pyi": render(
            "init.pyi.j2",
            registry=registry,
            others=further_exports(registry),
            exported=exported_names(registry),
            definitions=definitions,
        ),
        f"{package}/reference.pyi": render(
            "reference.pyi.j2", registry=registry, exported=public_ops(registry)
        ),
    }


def _parameters(entry: Entry, operand: str, array: str) -> list[str]:
    signature = entry.signature
    annotations = {}
    for spec in signature.inputs:
        given = f"_hints.Sequence[{operand}]" if spec.variadic == "list" else operand
        annotations[spec.name] = given + " | None" * (spec.optional and spec.variadic != "star")
    for param in signature.params:
        annotations[param.name] = _qualified(param.kind.annotation) + " | None" * param.admits_none
    if signature.takes_out:
        count = len(signature.outputs)
        target = f"_builtins.tuple[{', '.join([array] * count)}]" if count > 1 else array
        annotations["out"] = f"{target} | None" if operand else "None"
    return prose.parameter_list(entry, annotations)


def _result(entry: Entry, array: str) -> str:
    outputs = entry.signature.outputs
    if len(outputs) > 1:
        return f"_{entry.name}_result[{array}]"
    return f"_builtins.tuple[{array}, ...]" if outputs[0].variadic else array


@cache
def _qualified(annotation: str) -> str:
    tree = ast.parse(annotation)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = f"{'_typing' if node.id in typing.__all__ else '_hints'}.{node.id}"
    return ast.unparse(tree)
