"""The numbers that the oracle computes with, and how they round to a dtype.

A value is a bool, an int, a float, a complex, a number of mpmath, or None where it is unknown.
Infinities, NaN and signed zeros are floats. The zero of mpmath is a zero whose sign is not known.
"""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import mpmath
import numpy as np
from mpmath import libmp

from opwright_runtime import dtypes

Value: TypeAlias = Any

# A context of its own, so that the precision of the user's mpmath is left alone.
mp = mpmath.MPContext()
mp.prec = 160

# The NaN of 0/0, inf - inf and their kin, which says that a formula is silent at a point.
INDETERMINATE = float("nan")
# The sign of a NaN is NaN. Arithmetic may leave either sign bit, so how it compares is not known.
SIGN_OF_NAN = float("nan")


class Format(NamedTuple):
    digits: int
    lowest: int  # the exponent of the smallest subnormal
    highest: int  # finite values are below 2 ** highest


FORMATS: Mapping[str, Format] = {
    name: Format(info.nmant + 1, info.minexp - info.nmant, info.maxexp)
    for name in dtypes.FLOATING + dtypes.COMPLEX
    for info in [np.finfo(name)]
}


def is_complex(value: Value) -> bool:
    return type(value) is complex or type(value) is mp.mpc


def is_nan(value: Value) -> bool:
    return type(value) in (float, complex) and value != value


def is_finite(value: Value) -> bool:
    if type(value) in (float, complex):
        return math.isfinite(value.real) and math.isfinite(value.imag)
    return value is not None


def is_negative(value: Value) -> bool:
    return math.copysign(1, value) < 0 if type(value) is float else bool(value < 0)


def parts(value: Value) -> tuple[Value, ...]:
    return (value.real, value.imag) if is_complex(value) else (value,)


def magnitude(value: Value) -> float:
    """The least n with abs(value) < 2 ** n, for a finite value; of the larger part if complex."""
    if is_complex(value):
        return max(map(magnitude, parts(value)))
    if not value:
        return -math.inf
    _, _, exponent, bits = mp.convert(value)._mpf_
    return int(exponent + bits)


def plain(value: Value) -> Value:
    """A result of mpmath as a value."""
    if type(value) is mp.mpc:
        return value if mp.isfinite(value) else None
    if type(value) is mp.mpf and value._mpf_ in (libmp.finf, libmp.fninf, libmp.fnan):
        return float(value)
    return value


def rounded(value: Value, dtype: str, toward: Literal["n", "f", "c"] = "n") -> float:
    """A real value as the nearest float of a dtype, its floor or its ceiling.

    Infinity counts as the float after the largest.
    """
    if not value or not is_finite(value):
        return float(value)
    digits, lowest, highest = FORMATS[dtype]
    sign, mantissa, exponent, bits = mp.convert(value)._mpf_
    quantum = max(exponent + bits - digits, lowest)
    if exponent < quantum:
        shift = min(quantum - exponent, bits + 2)
        mantissa, rest = divmod(mantissa, 1 << shift)
        exponent = quantum
        if toward == "n":
            mantissa += 2 * rest + (mantissa & 1) > 1 << shift
        else:
            mantissa += (toward == "f") == bool(sign)
    overflows = exponent + mantissa.bit_length() > highest
    size = math.inf if overflows else math.ldexp(mantissa, int(exponent))
    return -size if sign else size


def spacing(size: Value, dtype: str) -> float:
    """One ULP of a finite size."""
    digits, lowest, highest = FORMATS[dtype]
    return math.ldexp(1, int(max(min(magnitude(size), highest) - digits, lowest)))


def shown(value: Value) -> str:
    if type(value) in (mp.mpf, mp.mpc):
        if -5000 < magnitude(value) < 5000 or not value:
            return str(mp.nstr(value, 18))
        return repr(complex(*(rounded(each, "float64") for each in parts(value)))).removesuffix(
            "+0j"
        )
    return repr(value)
