"""Fits the polynomials of gelu, erfinv, lgamma and digamma, and prints them for ops.yaml."""

from dataclasses import dataclass

import numpy as np
from minimax import Function, Real, fit, rounded
from mpmath import mp

mp.dps = 80
# Past this, Remez's exchange is slow and may not converge, and Chebyshev nodes do nearly as well.
MAX_MINIMAX_TERMS = 20


@dataclass(frozen=True)
class Polynomial:
    name: str
    dtype: str
    function: Function  # of the variable that the formula hands to polyval
    low: float
    high: float
    terms: int
    weight: Function | None = None  # its share of the result; by default it is a factor of it


def erfinv_over_x(w: Real) -> Real:
    """As a function of w = -log(1 - x * x)."""
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def erfinv_centre(v: Real) -> Real:
    return erfinv_over_x(v + 2.5)


def lgamma_smooth(v: Real) -> Real:
    """lgamma(y) / ((y - 1) v) - 2, where v = (y - 2) / (y + 2)."""
    y = 2 * (1 + v) / (1 - v)
    return mp.loggamma(y) / ((y - 1) * v) - 2


def lgamma_series(r: Real) -> Real:
    """What Stirling's formula leaves of lgamma(y), times y, where r = 1 / y ** 2."""
    y = 1 / mp.sqrt(r)
    return y * (mp.loggamma(y) - (y - 0.5) * mp.log(y) + y - mp.log(2 * mp.pi) / 2)


def lgamma_share(r: Real) -> Real:
    return mp.sqrt(r) / mp.loggamma(1 / mp.sqrt(r))


def digamma_smooth(bits: int) -> Function:
    """(digamma(y) - digamma(root)) / v - 4, where v = (y - root) / (y + 2) and root is rounded."""
    root = rounded(mp.findroot(mp.digamma, 1.46), bits)
    return lambda v: (mp.digamma((root + 2 * v) / (1 - v)) - mp.digamma(root)) / v - 4


def cotangent(s: Real) -> Real:
    """pi t cot(pi t), where s = t ** 2."""
    angle = mp.pi * mp.sqrt(s)
    return angle * mp.cot(angle)


def digamma_series(r: Real) -> Real:
    """(log(y) - 1 / (2 y) - digamma(y)) / r, where r = 1 / y ** 2."""
    y = 1 / mp.sqrt(r)
    return (mp.log(y) - 1 / (2 * y) - mp.digamma(y)) / r


def digamma_share(r: Real) -> Real:
    return r / mp.digamma(1 / mp.sqrt(r))


def normal_tail(s: Real) -> Real:
    """The normal tail beyond a = 4 s / (1 - s), times exp(a ** 2 / 2)."""
    a = 4 * s / (1 - s)
    return mp.erfc(a / mp.sqrt(2)) * mp.exp(a * a / 2) / 2


def normal_slope(s: Real) -> Real:
    return (normal_tail(s) - 0.5) / s


def normal_share(s: Real) -> Real:
    """The error that this makes in the tail, relative to how gelu's bound grows."""
    a = 4 * s / (1 - s)
    return s / normal_tail(s) / (1 + 1.5 * a + 0.5 * a * a)


# The tail of erfinv runs from w = 5 to the dtype's largest number below 1.
POLYNOMIALS = [
    Polynomial("normal tail", "float32", normal_slope, 0, 0.79, 7, normal_share),
    Polynomial("erfinv centre", "float64", erfinv_centre, -2.5, 2.5, 22),
    Polynomial("erfinv centre", "float32", erfinv_centre, -2.5, 2.5, 10),
    Polynomial("erfinv tail", "float64", lambda v: erfinv_over_x((v + 4) ** 2), -1.765, 2.004, 32),
    Polynomial("erfinv tail", "float32", lambda v: erfinv_over_x((v + 3) ** 2), -0.765, 1.0, 9),
    Polynomial("lgamma smooth", "float64", lgamma_smooth, -0.6, 0.6, 32, lambda v: 0.6),
    Polynomial("lgamma smooth", "float32", lgamma_smooth, -0.6, 0.6, 15, lambda v: 0.6),
    Polynomial("lgamma series", "float64", lgamma_series, 0, 1 / 64, 5, lgamma_share),
    Polynomial("lgamma series", "float32", lgamma_series, 0, 1 / 64, 2, lgamma_share),
    Polynomial("digamma smooth", "float64", digamma_smooth(53), -0.385, 0.568, 34, lambda v: 0.34),
    Polynomial("digamma smooth", "float32", digamma_smooth(24), -0.385, 0.568, 16, lambda v: 0.34),
    Polynomial("digamma series", "float64", digamma_series, 0, 1 / 36, 6, digamma_share),
    Polynomial("digamma series", "float32", digamma_series, 0, 1 / 36, 2, digamma_share),
    Polynomial("digamma cotangent", "float64", cotangent, 0, 0.25, 15, lambda s: 1),
    Polynomial("digamma cotangent", "float32", cotangent, 0, 0.25, 8, lambda s: 1),
]


def describe(wanted: Polynomial) -> str:
    """One line: the relative error that the fit adds to the op, and the list for polyval."""
    function, low, high, terms = wanted.function, wanted.low, wanted.high, wanted.terms
    limits = np.finfo(wanted.dtype)
    weight = wanted.weight or (lambda v: 1 / function(v))
    if terms <= MAX_MINIMAX_TERMS:
        found = fit(function, low, high, terms, weight=weight, bits=limits.nmant + 1)[0][::-1]
    else:
        found = [float(each) for each in mp.chebyfit(function, [low, high], terms)]
    points = mp.linspace(low, high, 400)[1:-1]
    error = max(abs(weight(v) * (function(v) - mp.polyval(found, v))) for v in points)
    listed = ", ".join(map(str, np.array(found, wanted.dtype)))
    return f"{wanted.name}, {wanted.dtype}, within {float(error) / limits.eps:.2f} eps: [{listed}]"


if __name__ == "__main__":
    for polynomial in POLYNOMIALS:
        print(describe(polynomial), flush=True)
