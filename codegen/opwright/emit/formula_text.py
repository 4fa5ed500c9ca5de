"""Prints a typed graph in the formula language, without its casts, for people to read."""

import ast
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from ..formula.nodes import NONE, Node, constant, make, walk
from ..formula.syntax import COMPARISONS, OPERATORS, VALUES
from .python_source import call_arguments
from .rendering import literal, tuple_of

_LONGEST_INLINE = 64

# Python's precedences, loosest first.
_CHOICE, _OR, _AND, _NOT, _COMPARE, _BIT_OR, _BIT_XOR, _BIT_AND = range(8)
_SHIFT, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(8, 14)
_SYMBOLS: Mapping[int, Mapping[type[ast.AST], str]] = {
    _OR: {ast.Or: "or"},
    _AND: {ast.And: "and"},
    _COMPARE: {
        ast.Eq: "==",
        ast.NotEq: "!=",
        ast.Lt: "<",
        ast.LtE: "<=",
        ast.Gt: ">",
        ast.GtE: ">=",
    },
    _BIT_OR: {ast.BitOr: "|"},
    _BIT_XOR: {ast.BitXor: "^"},
    _BIT_AND: {ast.BitAnd: "&"},
    _SHIFT: {ast.LShift: "<<", ast.RShift: ">>"},
    _SUM: {ast.Add: "+", ast.Sub: "-"},
    _PRODUCT: {ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.MatMult: "@"},
    _POWER: {ast.Pow: "**"},
}
_INFIX: Mapping[str, tuple[str, int]] = {
    OPERATORS[kind]: (symbol, precedence)
    for precedence, symbols in _SYMBOLS.items()
    for kind, symbol in symbols.items()
}
_PREFIX: Mapping[str, tuple[str, int]] = {
    "negative": ("-", _SIGN),
    "positive": ("+", _SIGN),
    "bitwise_invert": ("~", _SIGN),
    "logical_not": ("not ", _NOT),
}


class _Text(NamedTuple):
    code: str
    precedence: int = _ATOM

    def within(self, precedence: int) -> str:
        return self.code if self.precedence >= precedence else f"({self.code})"


def untyped(roots: Sequence[Node]) -> list[Node]:
    """Graphs without casts. Typed or as parsed, the same mathematics becomes the same node."""
    done: dict[Node, Node] = {}
    for node in walk(roots):
        args = [done[each] for each in node.args]
        if node.kind in ("cast", "mark") or (node.kind, node.head) == ("static", "float"):
            done[node] = args[0]
        elif node.kind == "constant" and type(node.head) is float and abs(node.head) < 1e15:
            whole = node.head.is_integer() and str(node.head) != "-0.0"
            done[node] = constant(int(node.head)) if whole else node
        else:
            done[node] = make(node.kind, node.head, args)
    return [done[each] for each in roots]


def formula_text(
    results: Sequence[Node],
    taken: Collection[str],
    known: Mapping[Node, str] = {},
    labels: Mapping[Node, str] = {},
) -> str:
    """Lines that end in the results. The steps in `known` have names already; `labels` suggests.

    All the nodes are `untyped`. No step is given a name that is in `taken`.
    """
    root = results[0] if len(results) == 1 else make("static", "tuple", results)
    order = list(walk([root], lambda node: () if node in known else node.args))
    uses = Counter(arg for node in order if node not in known for arg in node.args)
    fresh = (f"t{number}" for number in count(1))
    used = {*taken, *known.values()}
    texts: dict[Node, _Text] = {}
    lines = []
    for node in order:
        if node in known:
            texts[node] = _Text(known[node])
            continue
        texts[node] = text = _step(node, texts, taken)
        shared = uses[node] > 1 and any(each.args and each not in known for each in node.args)
        shared |= uses[node] > 1 and len(text.code) > 12
        wanted = shared or node in labels or len(text.code) > _LONGEST_INLINE
        if wanted and node.args and node is not root and not _is_syntax(node):
            name = labels.get(node)
            while name is None or name in used:
                name = next(fresh)
            used.add(name)
            lines.append(f"{name} = {text.code}")
            texts[node] = _Text(name)
    return "\n".join([*lines, texts[root].code])


def _is_syntax(node: Node) -> bool:
    return node.kind == "static" and node.head in ("tuple", "slice")


def _step(node: Node, texts: Mapping[Node, _Text], taken: Collection[str]) -> _Text:
    args = [texts[each] for each in node.args]
    if node.kind == "static" or (node.kind == "call" and node.head.is_standard):
        name = node.head if node.kind == "static" else node.head.name
        if operation := _operation(name, args):
            return operation
    match node.kind, node.head:
        case "constant", value:
            code = _number(value, taken)
            return _Text(code, _SIGN if code.startswith("-") else _ATOM)
        case "param", param:
            return _Text(param.name)
        case "branch", _ if any(type(each.number) is bool for each in node.args[1:]):
            return _connective(node, *args)
        case "branch", _:
            test, then, otherwise = (each.within(_OR) for each in args)
            return _Text(f"{then} if {test} else {otherwise}", _CHOICE)
        case "item", index:
            return _Text(f"{args[0].within(_ATOM)}[{index}]")
        case "call", op if len(args) < len(op.signature.names):  # inlined, it reduces a row
            return _Text(f"{op.name}({args[0].code})")
        case "call", op:
            return _Text(f"{op.name}({', '.join(call_arguments(node, [a.code for a in args]))})")
        case "static", "tuple":
            return _Text(tuple_of(each.code for each in args))
        case "static", "slice":
            parts = ("" if each is NONE else texts[each].within(_OR) for each in node.args)
            return _Text(":".join(parts).removesuffix(":"))
        case "static", "is_none":
            return _Text(f"{args[0].within(_COMPARE + 1)} is None", _COMPARE)
        case "static", "shape" | "ndim" | "dtype":
            return _Text(f"{args[0].within(_ATOM)}.{node.head}")
        case "static", name:
            return _Text(f"{name}({', '.join(each.code for each in args)})")
    return _Text(str(node.head))


def _connective(node: Node, test: _Text, then: _Text, otherwise: _Text) -> _Text:
    """A choice with True or False on one side, which is how `and` and `or` on params are held."""
    negated = _Text(f"not {test.within(_NOT)}", _NOT)
    match node.args[1].number, node.args[2].number:
        case True, False:
            return test
        case False, True:
            return negated
        case _, bool(rest):
            return (
                _infix("logical_or", negated, then) if rest else _infix("logical_and", test, then)
            )
        case True, _:
            return _infix("logical_or", test, otherwise)
    return _infix("logical_and", negated, otherwise)


def _operation(name: str, args: Sequence[_Text]) -> _Text | None:
    """A step that has syntax of its own."""
    if name == "getitem":
        key = args[1].code
        bare = key[1:-1] if ":" in key and args[1].precedence == _ATOM and key[0] == "(" else key
        return _Text(f"{args[0].within(_ATOM)}[{bare}]")
    if name == "_multiply_add":
        return _infix("add", _infix("multiply", *args[:2]), args[2])
    if name in _PREFIX:
        symbol, precedence = _PREFIX[name]
        (operand,) = args
        if name == "negative" and operand.precedence == _PRODUCT and _takes_sign(operand):
            return _Text(
                operand.code[1:] if operand.code[0] == "-" else f"-{operand.code}", _PRODUCT
            )
        return _Text(symbol + operand.within(precedence + (precedence == _SIGN)), precedence)
    return _infix(name, *args) if name in _INFIX else None


def _takes_sign(text: _Text) -> bool:
    """Whether a minus sign on the first factor negates the whole."""
    return text.precedence >= _PRODUCT and "//" not in text.code and "%" not in text.code


def _infix(name: str, left: _Text, right: _Text) -> _Text:
    if name == "add" and right.code.startswith("-") and _takes_sign(right):
        name, right = "subtract", _Text(right.code[1:], right.precedence)
    symbol, precedence = _INFIX[name]
    first = left.within(precedence + (name == "pow" or name in COMPARISONS))
    second = right.within(_SIGN if name == "pow" else precedence + 1)
    return _Text(f"{first} {symbol} {second}", precedence)


def _number(value: Any, taken: Collection[str]) -> str:
    if type(value) is not float:
        return literal(value)
    return next((n for n in ("pi", "e") if n not in taken and VALUES[n].head == value), str(value))
