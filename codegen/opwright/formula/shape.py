"""Reads an entry's `shape`, a gufunc signature or a call of a rule, into a call of the runtime."""

import ast
import inspect
from dataclasses import dataclass, field

from opwright_runtime.shapes import RULES
from opwright_runtime.shapes.signatures import read_signature
from opwright_runtime.signature import Signature

from ..catalogue.model import Text
from ..diagnostics import did_you_mean, fault
from .source import Source

_FORMS = "write a signature such as (n),(n)->(), or a call such as reduced(x, axis)"


@dataclass(frozen=True)
class ShapeRule:
    """A call of a function of `opwright_runtime.shapes`, with its arguments as Python source."""

    name: str
    args: tuple[str, ...]
    keywords: dict[str, str] = field(default_factory=dict)
    pointwise: bool = False  # a signature with no core axes
    signature: str | None = None  # if the rule is one

    def __str__(self) -> str:
        keywords = (f"{name}={value}" for name, value in self.keywords.items())
        return f"{self.name}({', '.join([*self.args, *keywords])})"


def read_shape(text: Text, signature: Signature) -> ShapeRule:
    """Raises CatalogueError."""
    what = f"the shape of '{signature.name}'"
    if "->" in text.value:
        return _signature(text, signature, what)
    source = Source(text, what)
    match source.statements():
        case [ast.Expr(ast.Call(ast.Name() as rule, args, keywords) as call)]:
            pass
        case _:
            raise fault(text.span, f"{what} is not a signature or a call of a rule", _FORMS)
    if rule.id not in RULES:
        hint = did_you_mean(rule.id, RULES, f"the rules are {', '.join(sorted(RULES))}")
        raise fault(source.span(rule), f"unknown rule '{rule.id}' in {what}", hint)
    expected = inspect.signature(RULES[rule.id])
    try:
        bound = expected.bind(*args, **{each.arg or "**": each.value for each in keywords})
    except TypeError as error:
        usage = f"it is {rule.id}({', '.join(expected.parameters)})"
        raise fault(source.span(call), f"{error} in {what}", usage) from None
    for tree in bound.arguments.values():
        _check_argument(source, tree, signature)
    named = {each.arg or "": ast.unparse(each.value) for each in keywords}
    return ShapeRule(rule.id, tuple(map(ast.unparse, args)), named)


def _check_argument(source: Source, tree: ast.expr, signature: Signature) -> None:
    match tree:
        case ast.Name(name) if name not in signature.names:
            hint = did_you_mean(name, signature.names, "declare it under 'inputs' or 'params'")
            raise fault(source.span(tree), f"unknown name '{name}' in {source.what}", hint)
        case ast.Tuple(items):
            for each in items:
                _check_argument(source, each, signature)
        case ast.Name() | ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant(int())):
            pass
        case _:
            hint = "a rule takes inputs, params, literals and tuples of them"
            raise fault(source.span(tree), f"unsupported syntax in {source.what}", hint)


def _signature(text: Text, signature: Signature, what: str) -> ShapeRule:
    written = " ".join(text.value.split())
    cores = read_signature(written)
    if cores is None:
        hint = "give each input and output its last axes in brackets, as in (m,k),(k,n)->(m,n)"
        raise fault(text.span, f"{what} is not a valid signature", hint)
    for noun, found, declared in (
        ("input", cores.inputs, signature.inputs),
        ("output", cores.outputs, signature.outputs),
    ):
        if any(each.variadic for each in declared):
            raise fault(text.span, f"{what} cannot describe a variadic {noun}", "call a rule")
        if len(found) != len(declared):
            count = f"{len(found)} {noun}{'s' * (len(found) != 1)}"
            message = f"{what} has {count}, but the entry has {len(declared)}"
            raise fault(text.span, message, f"write '()' for an {noun} with no axes of its own")
    axes = {axis for core in (*cores.inputs, *cores.outputs) for axis in core}
    if mixed := sorted(axis for axis in axes if f"{axis}?" in axes):
        message = f"axis '{mixed[0]}' is optional in only part of {what}"
        raise fault(text.span, message, f"write '{mixed[0]}?' everywhere, or nowhere")
    lengths = {p.name: p.name for p in signature.params if p.name in axes and p.type == "int"}
    inputs = (each.name for each in signature.inputs)
    return ShapeRule("gufunc", (f'"{written}"', *inputs), lengths, not axes, written)
