"""The four operations of IEEE 754 on intervals, which need no high precision."""

import itertools
import math
from fractions import Fraction

import numpy as np

from opwright_runtime import dtypes, scalars

from .ranges import NAN, Interval, Range, anything, either_zero, order
from .values import rounded, spacing


def arithmetic(name: str, left: Interval, right: Interval, dtype: str) -> Interval:
    """Rounding is monotone, so the corners bound the result.

    An end that was rounded is moved one float outward, so that the exact value lies within. One
    that was not stays, or floor(x / 2) would be in doubt at every even x.
    """
    lefts, rights = left.corners, right.corners
    with np.errstate(all="ignore"):
        results = getattr(np, name).outer(np.array(lefts, dtype), np.array(rights, dtype))
    corners = zip(results.ravel().tolist(), itertools.product(lefts, rights), strict=True)
    numbers = sorted((each for each in corners if each[0] == each[0]), key=lambda c: order(c[0]))
    if not numbers:
        return NAN
    low, high = (
        end if _is_exact(name, end, operands) else _next(end, toward, dtype)
        for (end, operands), toward in ((numbers[0], -math.inf), (numbers[-1], math.inf))
    )
    return Interval(low, high, len(numbers) < results.size)


def _is_exact(name: str, result: float, operands: tuple[float, float]) -> bool:
    if not all(operands) or not all(map(math.isfinite, (result, *operands))):
        return True
    return bool(scalars.OPERATIONS[name](*map(Fraction, operands)) == Fraction(result))


def _next(end: float, toward: float, dtype: str) -> float:
    """The neighbouring float, but a result that underflowed keeps its sign."""
    if not end and math.copysign(1, end) != math.copysign(1, toward):
        return end
    with np.errstate(all="ignore"):
        return float(np.nextafter(np.array(end, dtype), np.array(toward, dtype)))


def widened(each: Interval, ulps: int, dtype: str) -> Interval:
    """Moves each finite end outward. Zeros stay, but may have either sign."""
    low, high = (
        rounded(end + side * ulps * spacing(end, dtype), dtype) if end and end - end == 0 else end
        for end, side in ((each.low, -1), (each.high, 1))
    )
    return either_zero((Interval(low, high, each.nan),))[0]


def complex_arithmetic(name: str, left: Range, right: Range, dtype: str) -> Range:
    """A sum, difference or product. Nothing is known once a part may not be finite."""
    real = dtypes.real_of(dtype)
    if name == "multiply":
        rr, ri, ir, ii = (arithmetic(name, a, b, real) for a in left for b in right)
        found = either_zero((arithmetic("subtract", rr, ii, real), arithmetic("add", ri, ir, real)))
    else:
        found = tuple(arithmetic(name, a, b, real) for a, b in zip(left, right, strict=True))
    finite = all(not each.nan and math.isfinite(each.high - each.low) for each in found)
    return found if finite else anything(dtype)
