"""What a `reduce` or `scan` body stands for: the step that it repeats, and its gradient's names."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..catalogue.arguments import GAINED
from ..catalogue.model import Fold
from ..diagnostics import fault
from . import syntax
from .arguments import CallError, bind
from .nodes import Node, constant, make

if TYPE_CHECKING:
    from .registry import Op

OPERANDS = ("_left", "_right")
_GAINED = {param.name for params in GAINED.values() for param, _ in params}


def combination(op: Op) -> Node:
    """The folded op, called on two values. It gets those of the entry's params that it has too."""
    folded, body = op.folded, op.entry.body
    if folded is None or not isinstance(body, Fold):
        raise ValueError(f"{op} folds nothing")
    inputs = folded.signature.inputs
    if len(inputs) < 2 or len(folded.signature.outputs) != 1 or not folded.keeps_scalars:
        message = f"'{op.name}' cannot fold '{folded.name}'"
        raise fault(body.op.span, message, "name an elementwise op of two inputs and one output")
    own = {each.name for each in op.signature.params} - _GAINED
    shared = {p.name: op.arguments[p.name] for p in folded.signature.params if p.name in own}
    try:
        operands = [make("input", name) for name in OPERANDS]
        return make("call", folded, bind(folded.signature, operands, shared))
    except CallError as error:
        raise fault(body.op.span, *error.args) from None


def is_commutative(op: Op) -> bool:
    """Whether one of the op's laws, which its tests check, says that its operands can swap."""
    for text in op.entry.laws:
        law = op.law(text).root
        if law.calls("equal") and all(side.head is op for side in law.args):
            one, other = (side.args for side in law.args)
            plain = one[0].kind == one[1].kind == "input" and one[0] is not one[1]
            if plain and (one[1], one[0], *one[2:]) == other:
                return True
    return False


def kept_names(op: Op) -> dict[str, Node]:
    """The gradient of a reduction is written as if `keepdims` were set, so that it broadcasts."""
    body = op.entry.body
    if not isinstance(body, Fold) or body.kind != "reduce":
        return {}
    axis, keepdims = op.arguments["axis"], op.arguments["keepdims"]
    expand = op.registry.standard.ops["expand_dims"]
    names = {"keepdims": constant(True)}
    for name, value in op.gradient_arguments.items():
        expanded = make("call", expand, bind(expand.signature, [value], {"axis": axis}))
        dropped = syntax.branch(syntax.static("is_none", [axis]), value, expanded)
        names[name] = syntax.branch(keepdims, value, dropped)
    return names
