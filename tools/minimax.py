"""Takes a function and an interval; gives the minimax polynomial with floating coefficients."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, TypeAlias

from mpmath import mp

Real: TypeAlias = Any  # mpmath has no type hints
Function: TypeAlias = Callable[[Real], Real]

_GRID = 500
_MAX_EXCHANGES = 40


def rounded(value: Real, bits: int) -> Real:
    """The number of `bits` significant bits that is nearest to `value`."""
    with mp.workprec(bits):
        return +mp.mpf(value)


def fit(
    function: Function, low: Real, high: Real, terms: int, *, weight: Function, bits: int
) -> tuple[list[float], float]:
    """Minimises the largest `weight(x) * |function(x) - p(x)|` between `low` and `high`.

    Returns p's coefficients, the constant first and each of `bits` significant bits, and that
    error. The functions are not called at the ends or at 0, so they may have a 0/0 there.
    """
    with mp.workdps(80):
        middle, radius = (mp.mpf(high) + low) / 2, (mp.mpf(high) - low) / 2
        xs = [middle - radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * _GRID)) for i in range(_GRID)]
        ys = [function(x) for x in xs]
        weights = [abs(weight(x)) for x in xs]
        coefficients = []
        # Rounding one coefficient at a time lets the later ones make up for it.
        for left in range(terms, 0, -1):
            constant = rounded(_remez(xs, ys, weights, left)[0], bits)
            coefficients.append(float(constant))
            ys = [(y - constant) / x for x, y in zip(xs, ys, strict=True)]
            weights = [w * abs(x) for x, w in zip(xs, weights, strict=True)]
        return coefficients, float(max(w * abs(y) for y, w in zip(ys, weights, strict=True)))


def _remez(xs: Sequence[Real], ys: Sequence[Real], weights: Sequence[Real], terms: int) -> Any:
    """The exact coefficients of the best polynomial on a grid, by Remez's exchange."""
    nodes = [(2 * i + 1) * len(xs) // (2 * terms + 2) for i in range(terms + 1)]
    for _ in range(_MAX_EXCHANGES):
        rows = [
            [*(xs[node] ** power for power in range(terms)), (-1) ** i / weights[node]]
            for i, node in enumerate(nodes)
        ]
        *coefficients, level = mp.lu_solve(mp.matrix(rows), [ys[node] for node in nodes])
        errors = [
            w * (y - mp.polyval(coefficients[::-1], x))
            for x, y, w in zip(xs, ys, weights, strict=True)
        ]
        if max(map(abs, errors)) <= 1.01 * abs(level):
            return coefficients
        nodes = _alternating_peaks(errors, abs(level), terms + 1)
    raise ArithmeticError(f"the fit of {terms} terms does not converge")


def _alternating_peaks(errors: Sequence[Real], level: Real, count: int) -> list[int]:
    """Where `count` peaks of alternating sign that reach `level` are, the highest among them."""
    high = [i for i, error in enumerate(errors) if abs(error) >= 0.999999 * level]
    runs = groupby(high, key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks
