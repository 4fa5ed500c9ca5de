"""Carries each step's error bound through a formula, giving the results that it may produce."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from opwright_runtime import dtypes

from ..formula import mathematical
from ..formula.nodes import Node, make
from ..formula.typer import outputs_of, typing_of
from .definitions import Definitions
from .exact import Point, evaluate
from .intervals import arithmetic, complex_arithmetic, widened
from .program import Program, flatten, is_built_in
from .ranges import Interval, Range, anything, hull, only, overlap, within
from .values import (
    FORMATS,
    INDETERMINATE,
    Value,
    is_finite,
    is_nan,
    magnitude,
    parts,
    rounded,
    spacing,
)

MP_STEP_ULP = 4
# A special function may be as wrong as moving its argument by this much makes it.
_ARGUMENT_ULP = 4
_IEEE = frozenset({"add", "subtract", "multiply", "divide"})
_MAX_SAMPLES = 256


def loosened(node: Node, ulps: int) -> Node:
    """The same exact value, which a kernel may have to within some ULP. A zero stays one."""
    return make("cast", ulps, [node], node.dtype) if node.dtype in FORMATS else node


class Carried:
    """A graph in the dtypes that kernels use. An op with a stated bound is one step of it."""

    def __init__(
        self, definitions: Definitions, roots: Sequence[Node], any_order: bool = False
    ) -> None:
        """With `any_order`, a sum of several terms may be grouped otherwise, and so overflow."""
        self._any_order = any_order
        self._program = flatten(roots, definitions.unbounded_formula)
        self._steps = {
            node: _shared_step(definitions, node)
            for node, _ in self._program.steps
            if node.kind in ("call", "mp", "cast") and node.number is None
        }

    def ranges(self, inputs: Mapping[str, Range]) -> list[Range]:
        found: list[Any] = []
        for node, places in self._program.steps:
            if node in self._steps:
                operands = [found[each] for each in places]
                outputs = self._steps[node].ranges(operands)
                if self._any_order and node.calls("add") and _near_overflow(operands, node):
                    outputs = [anything(node.dtype)]
                found.append(outputs[0] if node.dtype else outputs)
            elif node.kind == "item":
                found.append(found[places[0]][node.head])
            elif node.kind == "input":
                found.append(inputs[node.head])
            else:
                found.append(only(node.number) if node.dtype else None)
        return [found[each] for each in self._program.outputs]


def _near_overflow(operands: Sequence[Range], node: Node) -> bool:
    if node.dtype not in dtypes.FLOATING:
        return False
    large = math.ldexp(1, FORMATS[node.dtype].highest - 4)
    return any(large < abs(end) < math.inf for (each,) in operands for end in (each.low, each.high))


def _shared_step(definitions: Definitions, node: Node) -> "_Step":
    operands = tuple((each.dtype, repr(each.number)) if each.dtype else each for each in node.args)
    key = node.kind, node.head, node.dtype, node.typing, operands
    if key not in definitions.steps:
        definitions.steps[key] = _Step(definitions, node)
    step: _Step = definitions.steps[key]
    return step


class _Step:
    """Bounds one step by its exact values at the corners of its operands' ranges."""

    def __init__(self, definitions: Definitions, node: Node) -> None:
        self._definitions = definitions
        self._names = {index: f"#{index}" for index, each in enumerate(node.args) if each.dtype}
        args = [
            make("input", self._names[index], dtype=each.dtype) if each.dtype else each
            for index, each in enumerate(node.args)
        ]
        self._node = node
        self._name = node.head.name if node.kind == "call" and is_built_in(node) else ""
        alone = make(node.kind, node.head, args, node.dtype, node.typing)
        outputs = outputs_of(alone) if node.kind == "call" else (alone,)
        self._dtypes = [each.dtype or "" for each in outputs]
        self._exact: Program = definitions.program(outputs)
        self._bound = definitions.stated(alone, "value") if node.kind == "call" else None
        self._inner: Carried | None = None
        self._special = node.kind == "mp" and node.head not in mathematical.ELEMENTARY
        self._default = 0 if node.kind == "cast" else MP_STEP_ULP
        if node.kind == "call" and not self._name:
            reference = node.head.reference(typing_of(node).dtype)
            self._special = self._exact.has_opaque_calls
            if reference and not self._bound and set(self._dtypes) & set(FORMATS):
                self._inner = Carried(definitions, definitions.rounding.values(reference, alone))
                self._default = 1
            elif self._special:
                self._default = 2 * MP_STEP_ULP
        elif (
            node.kind == "mp" and node.head in mathematical.EXACT and node.dtype in dtypes.FLOATING
        ):
            self._default = MP_STEP_ULP * any(each.dtype in dtypes.COMPLEX for each in args)

    def ranges(self, operands: Sequence[Range]) -> list[Range]:
        if self._node.kind == "cast" and self._node.head:
            return [tuple(widened(each, self._node.head, self._dtypes[0]) for each in operands[0])]
        if self._name == "where":
            (condition,) = operands[0]
            return [hull(operands[1 if each else 2] for each in (condition.low, condition.high))]
        if self._name in _IEEE and self._dtypes[0] in dtypes.FLOATING:
            return [(arithmetic(self._name, operands[0][0], operands[1][0], self._dtypes[0]),)]
        if self._name in _IEEE - {"divide"} and self._dtypes[0] in dtypes.COMPLEX:
            return [complex_arithmetic(self._name, operands[0], operands[1], self._dtypes[0])]
        inputs = {name: operands[index] for index, name in self._names.items()}
        if self._special:
            # Only the argument of a function of mpmath, which comes after its order or degree.
            moved = list(self._names.items())[-1 if self._node.kind == "mp" else 0 :]
            for index, name in moved:
                inputs[name] = _shaken(inputs[name], self._node.args[index].dtype or "")
        found = self._sampled(inputs) or [anything(each) for each in self._dtypes]
        if self._inner:
            return [hull(pair) for pair in zip(found, self._inner.ranges(inputs), strict=True)]
        return found

    def _sampled(self, inputs: Mapping[str, Range]) -> list[Range] | None:
        if self._name in ("equal", "not_equal") and not all(
            e.is_point for r in inputs.values() for e in r
        ):
            apart = only(self._name == "not_equal")
            return [anything("bool") if overlap(*inputs.values()) else apart]
        choices = [_corners(each) for each in inputs.values()]
        if None in choices or math.prod(len(each or ()) for each in choices) > _MAX_SAMPLES:
            return None
        corners = itertools.product(*(each or () for each in choices))
        samples = [self._at(dict(zip(inputs, each, strict=True))) for each in corners]
        found = [hull(column) for column in zip(*(each[0] for each in samples), strict=True)]
        if len(samples) == 1:
            return found
        if self._node.kind == "cast" or self._dtypes[0] not in FORMATS:
            return found
        if any(each.nan and each.low <= each.high for output in found for each in output):
            return None  # the edge of the step's domain lies within the range
        if self._name == "pow" and not _is_steady_power(*inputs.values()):
            return None
        if any(len(each) == 2 and not _is_narrow(each) for each in inputs.values()):
            return None
        middle, phases = self._at({name: _middle(each) for name, each in inputs.items()})
        spreads = itertools.zip_longest(phases, *(each[1] for each in samples))
        if not all(map(_is_close, spreads)):
            return None
        return list(map(partial(_bent, bool(phases)), found, middle, self._dtypes))

    def _at(self, point: Point) -> tuple[list[Range], list[Value]]:
        phases: list[Value] = []
        stand_in = self._definitions.stand_in
        exact = evaluate(self._exact, point, "float64", stand_in, phases)
        ulps, floor = self._bound.at(point) if self._bound else (self._default, 0.0)
        if self._special and not self._bound and self._dtypes[0] in FORMATS:
            # Libraries of special functions do not keep the digits of subnormal results.
            digits, lowest, _ = FORMATS[self._dtypes[0]]
            floor = math.ldexp(1, lowest + 2 * digits)
        ranges = [
            self._allowed(*each, ulps, floor) for each in zip(exact, self._dtypes, strict=True)
        ]
        # A step that only rounds is a staircase, which its ends do bound.
        return ranges, [p for p in phases if not (is_finite(p) and abs(p) == abs(exact[0] or 0))]

    def _allowed(self, exact: Value, dtype: str, ulps: float, floor: float) -> Range:
        if exact is INDETERMINATE and not self._name:
            return anything(dtype)
        if dtype in dtypes.COMPLEX and exact is not None and self._node.kind != "cast":
            # The products of parts, which make a complex result, can overflow when it does not.
            if not is_finite(exact) or magnitude(exact) > FORMATS[dtype].highest - 2:
                return anything(dtype)
            ulps = max(ulps, MP_STEP_ULP)
        elif dtype in dtypes.FLOATING and is_finite(exact):
            if not exact and not floor:
                ulps = 0
            elif self._name == "pow" and self._node.args[1].number in range(-32, 33):
                ulps += 2 * abs(self._node.args[1].number)  # C multiplies it out
        return within(exact, ulps, floor, dtype)


def _corners(operand: Range) -> list[Any] | None:
    """Values of an operand between which a step is taken to be monotone. None if too many."""
    axes = []
    for each in operand:
        if type(each.low) is not float:
            if each.high - each.low > 8:
                return None
            return list(range(each.low, each.high + 1))
        axes.append(each.corners)
    return axes[0] if len(axes) == 1 else [complex(*each) for each in itertools.product(*axes)]


def _middle(operand: Range) -> Any:
    if type(operand[0].low) is not float:
        return operand[0].low
    centres = [
        each.low if each.low == each.high else each.low / 2 + each.high / 2 for each in operand
    ]
    return centres[0] if len(centres) == 1 else complex(*centres)


def _shaken(operand: Range, dtype: str) -> Range:
    (each, *imaginary) = operand
    if (
        imaginary
        or type(each.low) is not float
        or not all(map(math.isfinite, (each.low, each.high)))
    ):
        return operand
    return hull(within(end, _ARGUMENT_ULP, 0, dtype) for end in (each.low, each.high))


def _is_steady_power(base: Range, exponent: Range) -> bool:
    """A negative base has a power at whole exponents alone, which corners would miss."""
    return len(base) == 2 or base[0].low >= 0 or exponent[0].is_point


def _is_narrow(operand: Range) -> bool:
    size = max(abs(end) for each in operand for end in (each.low, each.high))
    return all(each.high - each.low <= min(size, 1) / 64 for each in operand)


def _is_close(phases: Sequence[Value]) -> bool:
    if all(map(is_nan, phases)) or all(each == phases[0] for each in phases):
        return True
    if not all(is_finite(each) and len(parts(each)) == 1 for each in phases):
        return False
    return bool(max(phases) - min(phases) <= 1)


def _bent(wavy: bool, corners: Range, middle: Range, dtype: str) -> Range:
    """Widens a range by as much as the step bends between its corners."""
    if dtype not in FORMATS:
        return hull([corners, middle])
    found = []
    for ends, centre in zip(corners, middle, strict=True):
        (both,) = hull([(ends,), (centre,)])
        if centre.low > ends.high or centre.high < ends.low:
            both = both if centre.nan and ends.is_point else anything(dtype)[0]
        elif wavy and math.isfinite(ends.high - ends.low):
            bend = abs((ends.high - centre.high) - (centre.low - ends.low))
            if bend > 4 * spacing(centre.high, dtype):
                both = Interval(rounded(ends.low - bend, dtype), rounded(ends.high + bend, dtype))
        found.append(both)
    return tuple(found)
