"""Matches the arguments written in a call to an op's inputs and params."""

from collections.abc import Mapping, Sequence

from opwright_runtime.params import Param
from opwright_runtime.signature import Signature

from ..diagnostics import did_you_mean
from .nodes import NONE, Node, constant, make
from .syntax import static


class CallError(Exception):
    """A call does not fit its op. The args are a message and a hint."""


def bind(
    signature: Signature, positional: Sequence[Node], keywords: Mapping[str, Node]
) -> list[Node]:
    """Every input and then every param, with defaults filled in."""
    name, slots = signature.name, signature.positional
    usage = f"it is {name}({', '.join(signature.names)})"
    if any(each.variadic == "star" for each in signature.inputs):
        fixed = len(slots) - 1
        positional = [*positional[:fixed], make("static", "tuple", positional[fixed:])]
    if len(positional) > len(slots):
        count = f"{len(slots)} argument{'s' * (len(slots) != 1)}"
        raise CallError(f"'{name}' takes {count} by position, not {len(positional)}", usage)
    given = dict(zip(slots, positional, strict=False))
    for keyword, value in keywords.items():
        if keyword not in signature.names:
            hint = did_you_mean(keyword, signature.names, usage)
            raise CallError(f"'{name}' has no argument '{keyword}'", hint)
        if keyword in given:
            raise CallError(f"'{name}' is given '{keyword}' twice", usage)
        given[keyword] = value

    required = [each.name for each in signature.inputs if not each.optional]
    required += [each.name for each in signature.params if each.required]
    if missing := [each for each in required if each not in given]:
        raise CallError(f"'{name}' needs its argument '{missing[0]}'", usage)
    return [
        *(given.get(each.name, NONE) for each in signature.inputs),
        *(_param(name, each, given.get(each.name)) for each in signature.params),
    ]


def _param(op: str, param: Param, value: Node | None) -> Node:
    if value is None:
        return constant(param.default)
    if value.is_array and param.type not in ("index", "any"):
        hint = f"pass a number or a param, or write out the formula of '{op}'"
        raise CallError(f"'{param.name}' of '{op}' is a param, and cannot be an array", hint)
    if value.kind == "constant":
        try:
            param.convert(value.head, op)
        except (TypeError, ValueError, OverflowError, IndexError) as error:
            raise CallError(str(error), "") from None
    if param.type == "float" and not (value.kind == "param" and value.head.type == "float"):
        return static("float", [value])
    return value
