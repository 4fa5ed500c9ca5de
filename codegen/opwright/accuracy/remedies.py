"""Takes a step that loses accuracy; gives the well-known rewriting of it, if there is one."""

import ast
from collections.abc import Sequence
from typing import TypeAlias

from ..formula.nodes import Node
from ..formula.syntax import OPERATORS

Steps: TypeAlias = Sequence[tuple[Node, tuple[int, ...]]]

_RANGE = ("overflows", "underflows")
_DIGITS = ("cancels", "magnifies rounding errors")

# The first that fits is given, so the longer come first. `a ** 2` stands for any way to square.
_REWRITINGS = (
    (_RANGE + _DIGITS, "log(1 + exp(a))", "softplus(a)"),
    (_RANGE + _DIGITS, "log1p(exp(a))", "softplus(a)"),
    (_RANGE + _DIGITS, "log(exp(a) + exp(b))", "logaddexp(a, b)"),
    (_RANGE + _DIGITS, "log(sigmoid(a))", "log_sigmoid(a)"),
    (_RANGE + _DIGITS, "log(a + sqrt(a ** 2 + 1))", "asinh(a)"),
    (_RANGE + _DIGITS, "(exp(a) - exp(-a)) / (exp(a) + exp(-a))", "tanh(a)"),
    (_RANGE, "log(cosh(a))", "logaddexp(a, -a) - log(2) where a is large"),
    (_RANGE, "exp(a) / (1 + exp(a))", "sigmoid(a)"),
    (_RANGE, "b / (1 + exp(-a))", "b * sigmoid(a)"),
    (_RANGE, "b / (1 + exp(a))", "b * sigmoid(-a)"),
    (_RANGE, "b / (exp(a) - 1)", "exp(log(b) - a) / -expm1(-a)"),
    (_RANGE, "b / expm1(a)", "exp(log(b) - a) / -expm1(-a)"),
    (_RANGE, "exp(a) / exp(b)", "exp(a - b)"),
    (_RANGE, "exp(a) * exp(b)", "exp(a + b)"),
    (_RANGE, "sqrt(a ** 2 + b ** 2)", "hypot(a, b)"),
    (_RANGE, "sqrt(a ** 2 + 1)", "hypot(a, 1)"),
    (_DIGITS, "exp(a) - exp(-a)", "2 * sinh(a)"),
    (_DIGITS, "exp(a) - 1", "expm1(a)"),
    (_DIGITS, "1 - exp(a)", "-expm1(a)"),
    (_DIGITS, "(1 + a) ** b - 1", "expm1(b * log1p(a))"),
    (_DIGITS, "(1 + a) ** b", "exp(b * log1p(a))"),
    (_DIGITS, "log(1 + a)", "log1p(a)"),
    (_DIGITS, "log(1 - a)", "log1p(-a)"),
    (_DIGITS, "log(a) - log(b)", "log1p((a - b) / b)"),
    (_DIGITS, "1 - cos(a)", "2 * sin(a / 2) ** 2"),
    (_DIGITS, "cos(a) - 1", "-2 * sin(a / 2) ** 2"),
    (_DIGITS, "1 + cos(a)", "2 * cos(a / 2) ** 2"),
    (_DIGITS, "cosh(a) - 1", "2 * sinh(a / 2) ** 2"),
    (_DIGITS, "1 - erf(a)", "erfc(a)"),
    (_DIGITS, "1 + erf(a)", "erfc(-a)"),
    (_DIGITS, "1 - sigmoid(a)", "sigmoid(-a)"),
    (_DIGITS, "1 + tanh(a)", "2 * sigmoid(2 * a)"),
    (_DIGITS, "1 - tanh(a)", "2 * sigmoid(-2 * a)"),
    (_DIGITS, "1 - tanh(a) ** 2", "1 / cosh(a) ** 2"),
    (_DIGITS, "a ** 2 - b ** 2", "(a - b) * (a + b)"),
    (_DIGITS, "1 - a ** 2", "(1 - a) * (1 + a)"),
    (_DIGITS, "a ** 2 - 1", "(a - 1) * (a + 1)"),
    (_DIGITS, "sqrt(a) - sqrt(b)", "(a - b) / (sqrt(a) + sqrt(b)), and simplify a - b"),
    (_DIGITS, "sqrt(a) - b", "(a - b ** 2) / (sqrt(a) + b), and simplify the numerator"),
    (_DIGITS, "b - sqrt(a)", "(b ** 2 - a) / (b + sqrt(a)), and simplify the numerator"),
    (_DIGITS, "-b + sqrt(a)", "(a - b ** 2) / (sqrt(a) + b), and simplify the numerator"),
)


def remedy(steps: Steps, culprit: int, kind: str) -> str:
    for kinds, pattern, better in _REWRITINGS:
        tree = ast.parse(pattern, mode="eval").body
        # No rewriting helps where its own result is out of range.
        for place in range(culprit + (kind in _RANGE), len(steps)) if kind in kinds else ():
            if culprit in (_match(steps, place, tree, {}) or ()):
                return f"write {pattern} as {better}"
    if kind in _RANGE:
        return "reorder or rescale the steps, or state a 'domain' that leaves such inputs out"
    return "rearrange the formula, or use a series where this happens"


def _match(steps: Steps, place: int, tree: ast.expr, names: dict[str, int]) -> set[int] | None:
    """The steps that a pattern covers, or None if it does not fit. Fills in its `names`."""
    node, operands = steps[place]
    ways: list[list[ast.expr]] = []
    match tree:
        case ast.Name(name):
            return set() if names.setdefault(name, place) == place else None
        case ast.Constant(number):
            return set() if node.number == number else None
        case ast.Call(ast.Name(name), args) if node.calls(name):
            ways = [args]
        case ast.UnaryOp(_, operand) if node.calls("negative"):
            ways = [[operand]]
        case ast.BinOp(left, ast.Pow(), ast.Constant(2)) if not node.calls("pow"):
            ways = [[left, left]] * node.calls("multiply") + [[left]] * node.calls("square")
        case ast.BinOp(left, operator, right) if node.calls(OPERATORS[type(operator)]):
            ways = [[left, right]] + [[right, left]] * isinstance(operator, ast.Add | ast.Mult)
    for way in ways:
        trial = dict(names)
        parts = [_match(steps, *pair, trial) for pair in zip(operands, way, strict=False)]
        if None not in parts:
            names.update(trial)
            return {place}.union(*filter(None, parts))
    return None
