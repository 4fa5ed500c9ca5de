"""Runs a program at one point, raising the precision until its values or slopes have settled."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from opwright_runtime import dtypes

from ..formula import mathematical
from ..formula.nodes import Node
from ..formula.typer import typing_of
from . import arithmetic, functions
from .functions import blurs
from .program import Program, is_built_in
from .values import FORMATS, Value, is_complex, is_finite, is_nan, magnitude, mp

Point: TypeAlias = Mapping[str, Value]
# Gives the outputs of a call that the catalogue does not define, from its operands.
StandIn: TypeAlias = Callable[[Node, Sequence[Value]], tuple[Value, ...]]

PRECISIONS = (160, 208, 480, 1280, 2560, 4608)
_SETTLED_BITS = 60
_lock = threading.RLock()


def run(
    program: Program,
    point: Point,
    stand_in: StandIn | None = None,
    phases: list[Value] | None = None,
) -> list[Value]:
    """One pass, at the current precision.

    `phases` gains a number for each step that oscillates or jumps. Between two points where those
    differ by less than 1, the program is close to linear, but for one jump.
    """
    values: list[Value] = []
    for node, places in program.steps:
        args = [values[each] for each in places]
        if node.kind == "call":
            if is_built_in(node):
                name, dtype = node.head.name, typing_of(node).dtype
                value = arithmetic.operate(name, dtype, args)
                if phases is not None and name in ("remainder", "floor_divide"):
                    phases.append(arithmetic.operate("floor_divide", dtype, args))
            else:
                known = stand_in and not any(
                    a is None for a, n in zip(args, node.args, strict=True) if n.dtype
                )
                value = stand_in(node, args) if stand_in and known else None
                value = value[0] if value and node.dtype else value
                if phases is not None:
                    phases += _angles(args)
        elif node.kind == "mp":
            value = functions.call(node.head, args, real=node.dtype not in dtypes.COMPLEX)
            if phases is not None and node.head not in mathematical.MONOTONE:
                phases += _phases(node.head, args, value)
        elif node.kind == "cast":
            value = arithmetic.cast(args[0], node.dtype or "")
        elif node.kind == "item":
            value = args[0] and args[0][node.head]
        else:
            value = point[node.head] if node.kind == "input" else node.number
        values.append(value)
    return [values[each] for each in program.outputs]


def _angles(args: Sequence[Value]) -> list[Value]:
    return [each * 16 for each in args if type(each) in (float, mp.mpf)]


def _phases(name: str, args: Sequence[Value], value: Value) -> list[Value]:
    if name in mathematical.ROUNDING:
        return [value]
    if name == "fmod":
        return [arithmetic.operate("floor_divide", "float64", args)]
    return _angles(args)


def evaluate(
    program: Program,
    point: Point,
    dtype: str = "float64",
    stand_in: StandIn | None = None,
    phases: list[Value] | None = None,
) -> list[Value]:
    """The exact outputs. What is far below the subnormals of `dtype` may come back as zero."""

    def attempt() -> list[Value]:
        if phases is not None:
            phases.clear()
        return run(program, point, stand_in, phases)

    return _settle(attempt, dtype)


def slopes(
    program: Program, point: Point, direction: Point, dtype: str, precisions: Sequence[int]
) -> list[Value]:
    """The one-sided derivative of each output along a direction, then each against it.

    The two halves are equal where the outputs are differentiable.
    """

    # The step is small beside each coordinate that moves, and never above 1. It could still be a
    # whole number of periods, so where those are, or it starts at zero, it is small beside all.
    sizes = [int(magnitude(point[name])) for name in direction if point[name]]
    others = [int(magnitude(v)) for v in point.values() if type(v) is float and v and is_finite(v)]
    scale = min([0, *(sizes if sizes and not program.has_jumps else others)])

    def attempt() -> list[Value]:
        blurs.count = 2  # a difference quotient is never exact
        step = mp.ldexp(1, scale - mp.prec * 9 // 20)
        found = []
        with mp.extraprec(max(sizes, default=scale) - scale):
            centre = run(program, point)
            for signed in (step, -step):
                moved = {name: signed * rate + point[name] for name, rate in direction.items()}
                for here, there in zip(centre, run(program, {**point, **moved}), strict=True):
                    known = is_finite(here) and is_finite(there) and not is_complex(here)
                    found.append((mp.convert(there) - here) / signed if known else None)
        return found

    return _settle(attempt, dtype, precisions)


def derivative(right: Value, left: Value) -> Value:
    """The slope that both sides have, or None."""
    return right if right is not None and _agree(right, left, _SETTLED_BITS - 4) else None


def _settle(
    attempt: Callable[[], list[Value]], dtype: str, precisions: Sequence[int] = PRECISIONS
) -> list[Value]:
    negligible = FORMATS[dtype].lowest - 40
    settled: dict[int, Value] = {}
    earlier: list[Value] = []
    with _lock:
        for precision in precisions:
            blurs.count = 0
            with mp.workprec(precision):
                latest = attempt()
            # mpmath's complex functions lose digits near their zeros, so one pass proves nothing.
            once = blurs.count == 1 and latest[0] is blurs.last and not is_complex(latest[0])
            if not blurs.count or (once and len(latest) == 1):
                return latest
            for index, (old, new) in enumerate(zip(earlier, latest, strict=False)):
                if index in settled:
                    continue
                if new is None or _agree(old, new, _SETTLED_BITS):
                    settled[index] = new
                elif _vanishes(old, new, negligible):
                    settled[index] = new * 0
            if len(settled) == len(latest):
                break
            earlier = latest
    return [settled.get(index) for index in range(len(latest))]


def _vanishes(old: Value, new: Value, negligible: int) -> bool:
    """Noise shrinks as the precision rises. A quotient by noise may be tiny too, but it grows."""
    if type(new) not in (mp.mpf, mp.mpc) or not is_finite(old):
        return False
    return magnitude(new) < min(negligible, magnitude(old))


def _agree(old: Value, new: Value, bits: int) -> bool:
    if old is None or new is None:
        return False
    if not is_finite(old) or not is_finite(new):
        return (is_nan(old) and is_nan(new)) or bool(old == new)
    if old == new or isinstance(new, int):
        return bool(old == new)
    if magnitude(new) > functions.FAR and magnitude(old) > functions.FAR:
        return is_complex(new) or bool((old < 0) == (new < 0))
    if magnitude(new) < -functions.FAR and magnitude(old) < -functions.FAR and old and new:
        return is_complex(new) or bool((old < 0) == (new < 0))
    return magnitude(mp.convert(old) - new) < magnitude(new) - bits
