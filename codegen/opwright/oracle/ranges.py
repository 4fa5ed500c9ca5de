"""The set of results that a kernel may give at a point, and how a bound in ULP makes one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

from opwright_runtime import dtypes

from .values import FORMATS, Value, is_finite, is_nan, magnitude, mp, parts, rounded, spacing


def order(number: Any) -> tuple[Any, float]:
    """Sorts -0 below +0."""
    return number, math.copysign(1, number)


@dataclass(frozen=True)
class Interval:
    """The numbers from `low` to `high`, of which there may be none, and perhaps NaN."""

    low: Any
    high: Any
    nan: bool = False

    def __contains__(self, number: Any) -> bool:
        if number != number:
            return self.nan
        return order(self.low) <= order(number) <= order(self.high)

    def __str__(self) -> str:
        ends = dict.fromkeys(map(repr, (self.low, self.high))) if self.low <= self.high else {}
        return " or ".join(filter(None, [" to ".join(ends), "nan" * self.nan]))

    @property
    def corners(self) -> list[float]:
        """The ends of a floating interval, each zero between them, and NaN if it holds that."""
        ends = [self.low, self.high] if self.low <= self.high else []
        if self.low <= 0 <= self.high:
            ends += [zero for zero in (-0.0, 0.0) if zero in self]
        return [*{order(end): end for end in ends}.values(), *[math.nan] * self.nan]

    @property
    def is_point(self) -> bool:
        return self.low > self.high or (not self.nan and order(self.low) == order(self.high))


# One interval, or for a complex dtype one for each part.
Range: TypeAlias = tuple[Interval, ...]

NAN = Interval(math.inf, -math.inf, True)


@cache
def anything(dtype: str) -> Range:
    if dtype in FORMATS:
        return (Interval(-math.inf, math.inf, True),) * (2 if dtype in dtypes.COMPLEX else 1)
    return (Interval(dtypes.limit("dtype_min", dtype), dtypes.limit("dtype_max", dtype)),)


def only(number: Any) -> Range:
    return tuple(NAN if each != each else Interval(each, each) for each in parts(number))


def holds(allowed: Range, number: Any) -> bool:
    return all(part in each for part, each in zip(parts(number), allowed, strict=True))


def is_bounded(allowed: Range) -> bool:
    """Whether no result is infinite or NaN."""
    return not any(each.nan or math.inf in (-each.low, each.high) for each in allowed)


def overlap(left: Range, right: Range) -> bool:
    pairs = zip(left, right, strict=True)
    return all(a.low <= b.high and b.low <= a.high for a, b in pairs)


def hull(ranges: Iterable[Range]) -> Range:
    return tuple(
        Interval(
            min((each.low for each in column), key=order),
            max((each.high for each in column), key=order),
            any(each.nan for each in column),
        )
        for column in zip(*ranges, strict=True)
    )


def narrowed(allowed: Range, dtype: str) -> Range:
    """What the results become when they are rounded once more, to `dtype`."""
    if dtype not in FORMATS:
        return allowed
    return tuple(
        Interval(rounded(each.low, dtype), rounded(each.high, dtype), each.nan) for each in allowed
    )


def either_zero(allowed: Range) -> Range:
    """The same numbers, with the sign of a zero left open."""
    return tuple(
        Interval(each.low or -0.0, each.high or 0.0, each.nan) if type(each.low) is float else each
        for each in allowed
    )


def within(exact: Value, ulps: float, floor: float, dtype: str) -> Range:
    """The results within some ULP of max(abs(exact), floor). The nearest float is always one.

    Without a floor, a zero has the sign of the exact value.
    """
    if exact is None or (dtype in dtypes.COMPLEX and not is_finite(exact)):
        return anything(dtype)
    if dtype not in FORMATS or not is_finite(exact):
        return only(exact)
    if not math.isfinite(ulps) or not math.isfinite(floor):
        return anything(dtype)
    if dtype in dtypes.COMPLEX:
        if magnitude(exact) > FORMATS[dtype].highest:
            return anything(dtype)
        size = abs(mp.convert(exact))
    else:
        size = mp.convert(exact)
    radius = mp.fmul(ulps, max(spacing(size, dtype), spacing(floor, dtype) if floor else 0))
    found = tuple(_around(each, radius, dtype) for each in parts(exact))
    if floor or dtype in dtypes.COMPLEX or (type(exact) is mp.mpf and not exact):
        return either_zero(found)
    (each,) = found
    if math.copysign(1, rounded(exact, dtype)) < 0:
        return (Interval(each.low, min(each.high, -0.0, key=order)),)
    return (Interval(max(each.low, 0.0, key=order), each.high),)


def _around(exact: Value, radius: Value, dtype: str) -> Interval:
    nearest = rounded(exact, dtype)
    if not radius:
        return Interval(nearest, nearest)
    low, high = rounded(exact - radius, dtype, "c"), rounded(exact + radius, dtype, "f")
    return Interval(min(low, nearest, key=order), max(high, nearest, key=order))


def error_in_ulp(number: Any, exact: Value, floor: float, dtype: str) -> float:
    """How far a result is from a known exact value, in the unit of a stated bound."""
    if is_nan(number) or is_nan(exact):
        return 0.0 if is_nan(number) and is_nan(exact) else math.inf
    if not is_finite(number) or not is_finite(exact):
        return 0.0 if parts(number) == tuple(rounded(p, dtype) for p in parts(exact)) else math.inf
    size = abs(mp.convert(exact))
    return rounded(abs(mp.convert(number) - exact) / spacing(max(size, floor), dtype), "float64")
