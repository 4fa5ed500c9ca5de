"""Runs the standard float32 unary ops on every input, or every k-th, against their stated bounds.

The float64 kernels, which the generated tests hold to mpmath, stand for the exact values.
"""

import argparse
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

_PATTERNS = 1 << 32
_BLOCK = 1 << 15  # so that the temporaries stay in the cache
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
        yield x[np.isfinite(x)]


def sweep(probe: Probe, inputs: Iterable[Array]) -> list[Tally]:
    tallies = [Tally(each) for each in probe.dtypes]
    (name,) = probe.truth.inputs
    for x in inputs:
        columns = points.inside(probe.truth, {name: x})
        if points.length(columns):
            results, wide = probe.results(columns), probe.widened(columns)
            # Where the value is NaN there is no derivative, and so no bound on the gradient.
            defined = ~np.isnan(wide[tallies[0].quantity])
            for tally in tallies:
                result, truth = results[tally.quantity], wide[tally.quantity]
                with np.errstate(over="ignore"):
                    inexact = result != truth.astype(np.float32)
                inexact &= (
                    defined if tally.quantity.part == "grad" else defined | (result == result)
                )
                if len(rows := np.flatnonzero(inexact)):
                    _count(probe, tally, points.rows(columns, rows), result[rows], truth[rows])
    return tallies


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
    broken = 0
    for probe in probes:
        for tally in sweep(probe, blocks(arguments.stride)):
            print(f"{probe.op.name:18} {tally.quantity.part:5} {tally}", flush=True)
            broken += tally.broken
    return int(broken > 0)


if __name__ == "__main__":
    sys.exit(main())
