"""Typesets the text of a formula as MathML, which browsers draw with no script and no download."""

import ast
import re
import unicodedata
from collections.abc import Iterable, Mapping
from html import escape
from typing import NamedTuple

# How tightly each form binds, loosest first.
_LOGIC, _RELATION, _BITS, _SUM, _PRODUCT, _FRACTION, _POWER, _ATOM = range(8)
_MINUS = "\N{MINUS SIGN}"
_INFIX: Mapping[type[ast.AST], tuple[str, int]] = {
    ast.Add: ("+", _SUM),
    ast.Sub: (_MINUS, _SUM),
    ast.Mult: ("\N{DOT OPERATOR}", _PRODUCT),
    ast.MatMult: ("@", _PRODUCT),
    ast.Mod: ("mod", _BITS),
    ast.BitAnd: ("&", _BITS),
    ast.BitOr: ("|", _BITS),
    ast.BitXor: ("\N{CIRCLED PLUS}", _BITS),
    ast.LShift: ("≪", _BITS),
    ast.RShift: ("≫", _BITS),
}
_SYMBOLS: Mapping[type[ast.AST], str] = {
    ast.Eq: "=",
    ast.NotEq: "≠",
    ast.Lt: "<",
    ast.LtE: "≤",
    ast.Gt: ">",
    ast.GtE: "≥",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "∈",
    ast.NotIn: "∉",
    ast.And: "and",
    ast.Or: "or",
    ast.USub: _MINUS,
    ast.UAdd: "+",
    ast.Invert: "~",
    ast.Not: "¬",
}
_LETTERS = {"inf": "∞"} | {
    unicodedata.name(each).rpartition(" ")[2].lower().replace("lamda", "lambda"): each
    for each in map(chr, range(ord("\N{GREEK SMALL LETTER ALPHA}"), ord("ω") + 1))
}
_FENCES = {"abs": "||", "fabs": "||", "floor": "⌊⌋", "ceil": "⌈⌉"}


class _Math(NamedTuple):
    markup: str  # one element
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.markup if self.binding >= binding else _fenced(self.markup)


def typeset(code: str, result: str = "") -> str:
    """One equation for each line. `result` names what the last line gives."""
    *lines, last = ast.parse(code.strip()).body
    rows = [row for line in lines for row in _statement(line)]
    names = f"{_expression(ast.parse(result, mode='eval').body)}<mo>=</mo>" if result else ""
    rows += [names + row for row in _statement(last)]
    return "".join(f'<math display="block">{row}</math>' for row in rows)


def _statement(line: ast.stmt) -> list[str]:
    match line:
        case ast.Assign(targets, value):
            return ["<mo>=</mo>".join(map(_expression, [*targets, value]))]
        case ast.AugAssign(target, operator, value):
            return [
                f"{_expression(target)}<mo>←</mo>{_expression(ast.BinOp(target, operator, value))}"
            ]
        case ast.For(target, ast.Call(_, [count]), body):
            head = (
                f"{_word('for')}{_expression(target)}{_word('from 0, below')}{_expression(count)}"
            )
            inner = (row for each in body for row in _statement(each))
            return [head, *(f'<mspace width="2em"></mspace>{row}' for row in inner)]
        case ast.Expr(value):
            return [_expression(value)]
    raise ValueError(f"a formula has no {type(line).__name__}")


def _expression(tree: ast.expr) -> str:
    return _listed(tree.elts) if isinstance(tree, ast.Tuple) else _math(tree).markup


def _math(tree: ast.expr) -> _Math:
    match tree:
        case ast.Name(name) | ast.Attribute(ast.Name("mp"), name):
            return _Math(_name(name))
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            return _number(number)
        case ast.BinOp(left, ast.Mult() | ast.Div() as operator, right) if rest := _unsigned(left):
            return _math(ast.UnaryOp(ast.USub(), ast.BinOp(rest, operator, right)))
        case ast.BinOp(left, operator, right):
            return _binary(_math(left), operator, _math(right))
        case ast.UnaryOp(operator, operand):
            sign = f'<mo form="prefix">{_SYMBOLS[type(operator)]}</mo>'
            return _Math(_row(sign, _math(operand).within(_PRODUCT)), _SUM)
        case ast.BoolOp(operator, values):
            parts = (_math(each).within(_RELATION) for each in values)
            return _Math(_row(_word(_SYMBOLS[type(operator)]).join(parts)), _LOGIC)
        case ast.Compare(left, operators, rights):
            pairs = zip(operators, rights, strict=True)
            parts = (_symbol(_SYMBOLS[type(o)]) + _math(r).within(_BITS) for o, r in pairs)
            return _Math(_row(_math(left).within(_BITS), *parts), _RELATION)
        case ast.IfExp() | ast.Call(ast.Name("where"), [_, _, _], []):
            return _cases(tree)
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), args, keywords):
            return _call(name, args, keywords)
        case ast.Tuple(items):
            return _Math(_fenced(_listed(items)))
        case ast.List(items):
            return _Math(_fenced(_listed(items), "[]"))
    return _Math(f'<mtext class="code">{escape(ast.unparse(tree))}</mtext>')


def _unsigned(tree: ast.expr) -> ast.expr | None:
    """A product without the minus sign that it starts with, which then needs no brackets."""
    match tree:
        case ast.UnaryOp(ast.USub(), operand):
            return operand
        case ast.BinOp(left, ast.Mult() | ast.Div() as operator, right) if rest := _unsigned(left):
            return ast.BinOp(rest, operator, right)
    return None


def _binary(left: _Math, operator: ast.operator, right: _Math) -> _Math:
    if isinstance(operator, ast.Pow):
        return _Math(f"<msup>{left.within(_ATOM)}{right.markup}</msup>", _POWER)
    if isinstance(operator, ast.Div | ast.FloorDiv):
        fraction = f"<mfrac>{left.markup}{right.markup}</mfrac>"
        whole = isinstance(operator, ast.FloorDiv)
        return _Math(_fenced(fraction, "⌊⌋")) if whole else _Math(fraction, _FRACTION)
    symbol, binding = _INFIX[type(operator)]
    # Readers share no order for the rarer operators, so their operands get brackets.
    first = _FRACTION if binding == _BITS else binding
    second = first if isinstance(operator, ast.Mult) or binding == _BITS else binding + 1
    return _Math(_row(left.within(first), _symbol(symbol), right.within(second)), binding)


def _cases(tree: ast.expr) -> _Math:
    rows = []
    while True:
        match tree:
            case ast.IfExp(test, value, tree) | ast.Call(
                ast.Name("where"), [test, value, tree], []
            ):
                rows.append((_math(value).markup, _word("if") + _math(test).markup))
            case _:
                rows.append((_math(tree).markup, _word("otherwise")))
                break
    cells = "".join(f"<mtr><mtd>{value}</mtd><mtd>{test}</mtd></mtr>" for value, test in rows)
    return _Math(_row("<mo>{</mo>", f"<mtable>{cells}</mtable>"), _LOGIC)


def _call(name: str, args: list[ast.expr], keywords: list[ast.keyword]) -> _Math:
    if len(args) == 1 and not keywords:
        if name == "sqrt":
            return _Math(f"<msqrt>{_math(args[0]).markup}</msqrt>", _POWER)
        if name in _FENCES:
            return _Math(_fenced(_math(args[0]).markup, _FENCES[name]))
    parts = [_math(each).markup for each in args]
    parts += [f"<mtext>{each.arg}</mtext><mo>=</mo>{_math(each.value).markup}" for each in keywords]
    return _Math(_row(f"<mi>{name}</mi>", _fenced("<mo>,</mo>".join(parts))))


def _name(name: str) -> str:
    """`sigma` is a Greek letter, and the digits of `x1` are a subscript."""
    word, digits = re.findall(r"(.+?)(\d*)$", name)[0]
    if word[0] == "d" and (word[1:] in _LETTERS or len(word) == 2):  # a gradient
        return _row('<mi mathvariant="normal">d</mi>', _name(name[1:]))
    letter = f"<mi>{_LETTERS.get(word, word)}</mi>"
    return f"<msub>{letter}<mn>{digits}</mn></msub>" if digits else letter


def _number(number: float) -> _Math:
    digits, _, exponent = repr(number).partition("e")
    if not exponent:
        return _Math(f"<mn>{digits}</mn>")
    power = f"<msup><mn>10</mn><mn>{str(int(exponent)).replace('-', _MINUS)}</mn></msup>"
    if digits == "1":
        return _Math(power, _POWER)
    return _Math(_row(f"<mn>{digits}</mn><mo>\N{MULTIPLICATION SIGN}</mo>{power}"), _PRODUCT)


def _listed(items: Iterable[ast.expr]) -> str:
    return "<mo>,</mo>".join(_math(each).markup for each in items)


def _symbol(symbol: str) -> str:
    return _word(symbol) if symbol[0].isalpha() else f"<mo>{escape(symbol)}</mo>"


def _word(word: str) -> str:
    return f"<mtext>&nbsp;{word}&nbsp;</mtext>"


def _row(*parts: str) -> str:
    return f"<mrow>{''.join(parts)}</mrow>"


def _fenced(markup: str, fences: str = "()") -> str:
    return _row(f"<mo>{fences[0]}</mo>", markup, f"<mo>{fences[1]}</mo>")
