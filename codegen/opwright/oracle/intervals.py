"""The four operations of IEEE 754 on intervals, which need no high precision."""

import math

import numpy as np

from opwright_runtime import dtypes

from .ranges import NAN, Interval, Range, anything, either_zero, order
from .values import FORMATS


def arithmetic(name: str, left: Interval, right: Interval, dtype: str) -> Interval:
    """Rounding is monotone, so the corners bound the result.

    Each end is moved one float outward, which leaves room for a kernel that orders its steps
    otherwise. An end with few digits stays, or floor(x / 2) would be in doubt at every even x.
    """
    with np.errstate(all="ignore"):
        results = getattr(np, name).outer(
            np.array(left.corners, dtype), np.array(right.corners, dtype)
        )
        numbers = [each for each in results.ravel().tolist() if each == each]
        if not numbers:
            return NAN
        low, high = min(numbers, key=order), max(numbers, key=order)
        ends = np.nextafter(np.array([low, high], dtype), np.array([-math.inf, math.inf], dtype))
    scale = 1 << (FORMATS[dtype].digits - 8)
    low, high = (
        end if math.isinf(end) or (math.frexp(end)[0] * scale).is_integer() else moved
        for end, moved in zip((low, high), ends.tolist(), strict=True)
    )
    return Interval(low, high, len(numbers) < results.size)


def complex_arithmetic(name: str, left: Range, right: Range, dtype: str) -> Range:
    """A sum, difference or product. Nothing is known once a part may not be finite."""
    real = dtypes.real_of(dtype)
    if name == "multiply":
        rr, ri, ir, ii = (_product(a, b, real) for a in left for b in right)
        found = either_zero((arithmetic("subtract", rr, ii, real), arithmetic("add", ri, ir, real)))
    else:
        found = tuple(arithmetic(name, a, b, real) for a, b in zip(left, right, strict=True))
    finite = all(not each.nan and math.isfinite(each.high - each.low) for each in found)
    return found if finite else anything(dtype)


def _product(left: Interval, right: Interval, dtype: str) -> Interval:
    """A product of parts, which NumPy may fuse into the sum without rounding it."""
    found = arithmetic("multiply", left, right, dtype)
    if left.low == left.high == 0 or right.low == right.high == 0:
        return found
    step = np.array([-math.inf, math.inf], dtype)
    with np.errstate(all="ignore"):
        low, high = np.nextafter(np.array([found.low, found.high], dtype), step).tolist()
    return Interval(low, high, found.nan)
