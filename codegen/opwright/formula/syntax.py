"""What the formula language's operators mean: a plain Python step, or a call of a standard op."""

import ast
import math
from collections.abc import Mapping, Sequence
from typing import Any

from opwright_runtime import dtypes, scalars

from .nodes import MAX_NODES, NONE, Node, constant, make, walk

OPERATORS: Mapping[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.Invert: "bitwise_invert",
    ast.LShift: "bitwise_left_shift",
    ast.RShift: "bitwise_right_shift",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Not: "logical_not",
    ast.And: "logical_and",
    ast.Or: "logical_or",
}
# The generator knows no standard op by name but these: those whose meaning it knows,
BUILT_IN = frozenset({*OPERATORS.values(), "where"})
# those that it sees rows through,
ROW_OPS = frozenset({"sum", "expand_dims", "squeeze"})
# and those behind a subscript, a step of `polyval`, and the copy that an in-place op is given.
NAMED = BUILT_IN | ROW_OPS | {"getitem", "_multiply_add", "assign"}
# How a printed gradient goes through `/` and `**`, whose declared gradients are mostly guards.
PLAIN_GRADIENTS: Mapping[str, Mapping[str, str]] = {
    "divide": {"x2": "-(dout * out / x2)"},
    "pow": {"x1": "dout * (x2 * x1 ** (x2 - 1))"},
}
COMPARISONS = frozenset(name for kind, name in OPERATORS.items() if issubclass(kind, ast.cmpop))

VALUES: Mapping[str, Node] = {
    "pi": constant(math.pi),
    "e": constant(math.e),
    "inf": constant(math.inf),
    "nan": constant(math.nan),
    **{name: constant(name) for name in dtypes.ALL},
    **{name: make("limit", name) for name in ("dtype_min", "dtype_max", "dtype_eps", "dtype_bits")},
}

POWER_HINT = "'^' is exclusive or: write a power as '**'"


def static(name: str, args: Sequence[Node]) -> Node:
    """A plain Python step, worked out now if it can be. Raises what Python raises for it."""
    if name == "is_none" and args[0].is_array and args[0].dtype:
        return constant(False)
    if name == "dtype" and args[0].dtype:
        return constant(args[0].dtype)
    if name == "getitem" and args[0].is_tuple and type(args[1].number) is int:
        return args[0].args[int(args[1].number)]
    if name == "getitem" and args[0].is_tuple and isinstance(args[1].number, slice):
        return make("static", "tuple", args[0].args[args[1].number])
    if name == "getitem" and args[0].kind == "constant":
        raise TypeError(f"{args[0].head!r:.40} cannot be indexed")
    if name == "getitem" and args[0].is_tuple and (args[1].is_tuple or args[1].kind == "constant"):
        raise TypeError("the index of a tuple must be an integer")
    if name == "multiply" and any(each.is_tuple for each in args):
        sizes = (len(e.args) if e.is_tuple else e.number for e in args)
        if math.prod(each for each in sizes if type(each) is int) > MAX_NODES:
            raise ValueError("a tuple that is too large")
    if name not in ("tuple", "slice") and all(each.kind == "constant" for each in args):
        value = scalars.OPERATIONS[name](*(_checked(each.head, name) for each in args))
        if isinstance(value, int):
            scalars.check_size(value.bit_length())
        return constant(value)
    return make("static", name, args)


def _checked(value: Any, name: str) -> Any:
    if isinstance(value, str) and name not in ("equal", "not_equal", "is_none", "logical_not"):
        raise TypeError("a string can only be compared, or passed to an op")
    return value


def branch(condition: Node, then: Node, otherwise: Node) -> Node:
    if condition.holds_arrays:
        raise TypeError("a tuple of arrays cannot be a condition")
    while condition.kind == "static" and condition.head == "logical_not":
        condition, then, otherwise = condition.args[0], otherwise, then
    if condition.kind == "constant":
        return then if condition.head else otherwise
    return make("branch", None, (condition, then, otherwise))


def settled(root: Node, known: dict[Node, bool | None]) -> bool | None:
    """Whether a condition holds, if that is so for any params, as with `flag and False`."""

    def parts(node: Node) -> Sequence[Node]:
        logical = node.kind == "branch" or (node.kind, node.head) == ("static", "logical_not")
        return node.args if logical and node not in known else ()

    for node in (each for each in walk([root], parts) if each not in known):
        truths = [known[each] for each in parts(node)]
        if node.kind == "branch":
            test, then, otherwise = node.args
            denial = make("static", "logical_not", [test])
            sides = {
                outcome: {test: outcome, denial: not outcome}.get(side, known[side])
                for outcome, side in ((True, then), (False, otherwise))
            }
            possible = {side for outcome, side in sides.items() if truths[0] in (None, outcome)}
            known[node] = possible.pop() if len(possible) == 1 else None
        elif truths:
            known[node] = None if truths[0] is None else not truths[0]
        else:
            known[node] = bool(node.head) if node.kind == "constant" else None
    return known[root]


def scalar_type(root: Node, known: dict[Node, type | None]) -> type | None:
    """The class of Python number that a plain value is taken for, or None if it is no number.

    A wrong guess, as for a `scalar` param, shows when the value is passed to a kernel.
    """
    if root not in known:
        for node in walk([root], lambda node: () if node in known or node.is_array else node.args):
            if node not in known:
                known[node] = _step_type(node, known)
    return known[root]


def _step_type(node: Node, known: Mapping[Node, type | None]) -> type | None:
    types = [known.get(each) for each in node.args]
    numbers = [each for each in types if each is not None]
    widest = max(numbers, key=dtypes.rank, default=None)
    match node.kind, node.head:
        case "constant", value:
            return type(value) if type(value) in dtypes.DEFAULTS else None
        case "param", param:
            return param.kind.scalar or (int if param.type == "any" else None)
        case "branch", _:
            return max((each for each in types[1:] if each), key=dtypes.rank, default=None)
        case "call", _ if not node.is_array:
            return _result_type(node, 0, known)
        case "item", index if node.args[0].kind == "call" and not node.is_array:
            return _result_type(node.args[0], index, known)
        case "static", "pow" if type(node.args[1].number) is int and node.args[1].number < 0:
            return _static_type("divide", widest)
        case "static", name:
            return _static_type(name, widest)
    return None


def _result_type(call: Node, index: int, known: Mapping[Node, type | None]) -> type:
    signature = call.head.signature
    given = call.args[: len(signature.inputs)]
    typing = signature.resolve([[] if a is NONE else [known.get(a) or float] for a in given])
    return list(dtypes.DEFAULTS)[dtypes.rank(typing.outputs[index])]


def _static_type(name: str, widest: type | None) -> type | None:
    if name in COMPARISONS or name in ("logical_not", "is_none", "admits"):
        return bool
    if name in ("tuple", "slice", "shape", "dtype", "unpack"):
        return None
    if name in ("ndim", "size", "getitem"):
        return int
    if name.startswith("bitwise"):
        if widest in (float, complex):
            raise TypeError(f"{name}: needs integers")
        return widest
    if name in ("divide", "float"):
        return complex if widest is complex else float
    return int if widest is bool else widest
