"""Runs the standard float32 unary ops on every input, or every k-th, against their stated bounds.

The float64 kernels, which the generated tests hold to mpmath, stand for the exact values.
"""

import argparse
import math
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

import opwright_ops
from opwright.accuracy.probe import Probe, Quantity, approximate_ulp, probe_of
from opwright.commands import chosen_ops
from opwright.errors import UsageError
from opwright.formula.registry import Op, standard_registry
from opwright.oracle import points
from opwright.oracle.estimate import Array, Columns
from opwright.oracle.truth import Truth

_PATTERNS = 1 << 32
_BLOCK = 1 << 17  # enough to hide the cost of the calls, and still in the cache
_EXPONENT = 0x7FF << 52
_SLACK = 1e-6  # for the error of float64, in ULP of float32


@dataclass
class Tally:
    """The results that are not the nearest float."""

    quantity: Quantity
    ulp: float = 0.0
    at: float = 0.0
    share: float = 0.0  # the most of its bound that an error has used
    broken: int = 0
    broken_at: float = 0.0

    def __str__(self) -> str:
        if not self.ulp:
            return "correctly rounded"
        worst = f"{self.ulp:9.3f} ULP at {np.float32(self.at)!s:15}"
        if self.broken:
            return f"{worst} BROKEN at {self.broken} inputs, such as {np.float32(self.broken_at)!s}"
        return f"{worst} {f'{self.share:4.0%} of its bound' if self.share else 'no stated bound'}"


def unary_probes(ops: list[Op]) -> Iterator[Probe]:
    for op in ops:
        unary = op.elementwise and len(op.signature.inputs) == 1
        if unary and {"float32", "float64"} <= set(op.signature.dtypes):
            probe = probe_of(op, opwright_ops, "float32")
            if probe and probe.dtypes:
                yield probe


def blocks(stride: int) -> Iterator[Array]:
    """The finite floats among every `stride`-th bit pattern."""
    steps = np.arange(_BLOCK, dtype=np.uint32) * np.uint32(stride)
    for start in range(0, _PATTERNS, _BLOCK * stride):
        x = (steps[: -((start - _PATTERNS) // stride)] + np.uint32(start)).view(np.float32)
        finite = np.isfinite(x)
        yield x if finite.all() else x[finite]


def sweep(probe: Probe, inputs: Iterable[Array]) -> list[Tally]:
    truth, tallies = probe.truth, [Tally(each) for each in probe.dtypes]
    (name,) = truth.inputs
    limits = [_fixed_limit(truth, each.part) for each in probe.dtypes]
    for x in inputs:
        columns = points.inside(truth, {name: x}) if truth.conditions.outputs else {name: x}
        if points.length(columns):
            results, wide = probe.results(columns), probe.widened(columns)
            value = wide[tallies[0].quantity]
            for tally, limit in zip(tallies, limits, strict=True):
                result, exact = results[tally.quantity], wide[tally.quantity]
                rows = _telling(tally.quantity.part, result, exact, value, min(tally.ulp, limit))
                if len(rows):
                    _count(probe, tally, points.rows(columns, rows), result[rows], exact[rows])
    return tallies


def _fixed_limit(truth: Truth, part: str) -> float:
    """The ULP that are allowed at every input, or 0 if they depend on it."""
    bound = truth.definitions.stated(truth.call, part)
    if bound is None:
        return math.inf
    ulps, _ = bound.at(dict.fromkeys(truth.inputs))
    return ulps if math.isfinite(ulps) else 0.0


def _telling(part: str, result: Array, exact: Array, value: Array, least: float) -> Array:
    """The rows whose result is not the nearest float, and may be out by `least` ULP or more."""
    with np.errstate(all="ignore"):
        chosen = result != exact.astype(np.float32)
        if chosen.any():
            chosen &= (result == result) | (exact == exact)
            if part == "grad":  # where the value is NaN there is no derivative
                chosen &= value == value
        if least and chosen.any():
            binade = (exact.view(np.int64) & _EXPONENT).view(np.float64)
            chosen &= ~(abs(result - exact) < np.minimum(binade, 2.0**127) * (least * 2.0**-23))
    return np.flatnonzero(chosen)


def _count(probe: Probe, tally: Tally, columns: Columns, result: Array, wide: Array) -> None:
    (x,) = columns.values()
    bounds = probe.bounds(tally.quantity.part, columns)
    error = approximate_ulp(result, wide, bounds[1] if bounds else 0.0)
    if bounds:
        allowed = np.maximum(bounds[0], 0.5)
        tally.share = max(tally.share, float((error / allowed).max()))
        if len(over := np.flatnonzero(~(error <= allowed + _SLACK))):
            tally.broken += len(over)
            tally.broken_at = float(x[over[0]])
    worst = error.argmax()
    if error[worst] > tally.ulp:
        tally.ulp, tally.at = float(error[worst]), float(x[worst])


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stride", type=int, default=1, help="try every k-th bit pattern")
    parser.add_argument("--op", action="append", default=[], help="only this op; may be repeated")
    arguments = parser.parse_args(argv)
    if not 0 < arguments.stride < _PATTERNS:
        parser.error("the stride must be positive, and less than 2 ** 32")
    try:
        probes = list(unary_probes(chosen_ops(standard_registry(), arguments.op)))
    except UsageError as error:
        parser.error(str(error))
    if not probes:
        parser.error("none of these is a unary op with a float32 result")
    # Once it has freed a large block, glibc keeps the pages of smaller ones between calls.
    np.empty(1 << 24, np.uint8)
    broken = 0
    for probe in probes:
        for tally in sweep(probe, blocks(arguments.stride)):
            print(f"{probe.op.name:18} {tally.quantity.part:5} {tally}", flush=True)
            broken += tally.broken
    return int(broken > 0)


if __name__ == "__main__":
    sys.exit(main())
