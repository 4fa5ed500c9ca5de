"""Runs an op's kernel at one dtype, and gives its errors: estimated in bulk, exact at a point."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from opwright_runtime import dtypes
from opwright_runtime.autograd.transforms import vjp

from ..formula.registry import Op
from ..oracle import points, ranges
from ..oracle.estimate import WIDER, Array, Columns, estimate, is_quick
from ..oracle.exact import Point
from ..oracle.program import Program
from ..oracle.truth import Truth, is_surrogate
from ..oracle.values import FORMATS, INDETERMINATE, Value, is_finite, magnitude, parts, rounded
from ..testing.subject import Kernel

# Moderate inputs and results have these sizes, or are zero. A `domain` can widen the inputs'.
MODERATE_INPUTS = (1e-9, 1e9)
MODERATE_RESULTS = (1e-30, 1e30)


class Quantity(NamedTuple):
    part: str  # "value" or "grad", as in `ulp`
    name: str  # of the output, or of the input whose gradient it is


@dataclass(frozen=True)
class Sample:
    point: Point
    result: np.generic
    exact: Value
    ulp: float
    stated: float | None  # the entry's bound at this point
    broken: bool
    extremity: float  # 0 where the inputs and the exact result are moderate

    @property
    def moderate(self) -> bool:
        return not self.extremity


def approximate_ulp(result: Array, truth: Array, floor: Array | float = 0.0) -> Array:
    """The errors of many results, given wider values that stand for the exact ones."""
    info = np.finfo(result.dtype)
    with np.errstate(all="ignore"):
        size = np.clip(np.maximum(abs(truth), floor), info.tiny, info.max)
        error = np.ldexp(abs(result - truth), info.nmant + 1 - np.frexp(size)[1])
        (odd,) = np.nonzero(~np.isfinite(error))
        got, wanted = result[odd], truth[odd]
        # Infinity counts as the float after the largest.
        past = 1 + abs(np.sign(got) * info.max - wanted) / 2.0 ** (info.maxexp - info.nmant - 1)
        same = (got == wanted.astype(result.dtype)) | ((got != got) & (wanted != wanted))
        error[odd] = np.where(same, 0, np.where(np.isinf(got) & (past < 2**10), past, np.inf))
        return np.asarray(error, float)


def probe_of(op: Op, package: ModuleType, dtype: str) -> "Probe | None":
    """At the default params, or else the first that the op accepts. None if there are none."""
    typing = points.typings(op, dtype)[0]
    truth = next(points.settings(op, typing, partial(Truth, op, typing)), None)
    return Probe(truth, package) if truth else None


class Probe:
    """Gradients are those for an incoming gradient of 1 on each output."""

    def __init__(self, truth: Truth, package: ModuleType) -> None:
        self.truth, self.op, self.dtype = truth, truth.op, truth.typing.dtype
        self._fastest, self._reference = (
            Kernel(self.op.name, getattr(module, self.op.name), self.op.signature)
            for module in (package, package.reference)
        )
        self._outputs = [each.name for each in self.op.signature.outputs]
        self.seeds = dict.fromkeys(truth.incoming, 1.0)
        self.dtypes = {
            Quantity("value", name): dtype
            for name, dtype in zip(self._outputs, truth.typing.outputs, strict=True)
            if dtype in FORMATS
        }
        self._values = list(self.dtypes)
        if self.dtype in self.op.gradient_dtypes and not is_surrogate(self.op):
            self.dtypes |= {Quantity("grad", n): truth.inputs[n] for n in truth.gradient_graphs}
        self._bounds = {
            part: truth.definitions.stated(truth.call, part) for part in ("value", "grad")
        }

    # Many points at once.

    def results(self, columns: Columns, kernel: Kernel | None = None) -> dict[Quantity, Array]:
        kernel = kernel or self._fastest
        if self.op.signature.broadcast != "scalar":
            return self._run(kernel, columns)
        rows = [self._run(kernel, points.rows(columns, [r])) for r in range(points.length(columns))]
        return {each: np.concatenate([row[each] for row in rows]) for each in self.dtypes}

    def _run(self, kernel: Kernel, columns: Columns) -> dict[Quantity, Array]:
        names = [each.name for each in self.dtypes if each.part == "grad"]

        def values(*args: Any) -> tuple[Any, ...]:
            inputs = columns | dict(zip(names, args, strict=True))
            outputs = kernel.on_rows(inputs, self.truth.params)
            return tuple(outputs[self._outputs.index(each.name)] for each in self._values)

        if not names:
            return dict(zip(self.dtypes, values(), strict=True))
        outputs, pullback = vjp(values, *(columns[name] for name in names))
        gradients = pullback(tuple(map(np.ones_like, outputs)))
        return dict(zip(self.dtypes, (*outputs, *gradients), strict=True))

    def widened(self, columns: Columns) -> dict[Quantity, Array]:
        """The results of the kernel of the next wider dtype."""
        wider = {n: c.astype(WIDER.get(c.dtype.name, c.dtype.name)) for n, c in columns.items()}
        return self.results(wider)

    def rivals(self, columns: Columns) -> list[dict[Quantity, Array]]:
        """Other opinions of the results. They may be wrong too, and only say where to look."""
        truth, found = self.truth, []
        if WIDER.get(self.dtype) in self.op.signature.dtypes:
            found.append(self.widened(columns))
        elif is_quick(truth.literal_program):
            found.append(self._estimated(truth.literal_program, columns, gradients=True))
        if not found or len(found[0]) < len(self.dtypes):
            found.append(self.results(columns, self._reference))
        if self.op.formula(self.dtype) and self.op.reference(self.dtype):
            found += [self._estimated(truth.program, columns)] if is_quick(truth.program) else []
        return found

    def _estimated(
        self, program: Program, columns: Columns, gradients: bool = False
    ) -> dict[Quantity, Array]:
        outputs = dict(zip(self._outputs, estimate(program, columns, extended=True), strict=True))
        found = {each: outputs[each.name] for each in self._values}
        names = [each for each in self.dtypes if each.part == "grad"]
        if gradients and names and is_quick(self.truth.gradient_program):
            known = columns | outputs | dict.fromkeys(self.seeds, np.ones(1))
            slopes = estimate(self.truth.gradient_program, known, extended=True)
            found |= zip(names, slopes, strict=True)
        return found

    def bounds(self, part: str, columns: Columns) -> tuple[Array, Array] | None:
        """The stated ULP and floor at each point."""
        bound = self._bounds[part]
        if bound is None:
            return None
        ulps, *floor = estimate(bound.program, columns)
        return ulps, abs(floor[0]) if floor else np.broadcast_to(0.0, ulps.shape)

    @cached_property
    def moderate_sizes(self) -> tuple[float, float]:
        numbers = (node.number for node, _ in self.truth.conditions.steps)
        named = [abs(n) for n in numbers if type(n) in (int, float) and 1e-30 <= abs(n) <= 1e30]
        return min(*MODERATE_INPUTS, *named), max(*MODERATE_INPUTS, *named)

    def extremity(self, columns: Mapping[str, Any], result: Any) -> Array:
        """By how many binades the inputs and the result miss being moderate, all told."""
        sized = [(each, self.moderate_sizes) for each in columns.values()]
        found = np.array(0.0)
        with np.errstate(all="ignore"):
            for values, (low, high) in (*sized, (result, MODERATE_RESULTS)):
                size = abs(np.asarray(values) * np.float64(1))
                beyond = np.log2(np.maximum(np.maximum(low / size, size / high), 1))
                # The margin lets in a limit that has been rounded to float32.
                found = found + np.where((size == 0) | (beyond < 1e-6), 0, beyond)
        return found

    # One point, by the oracle.

    def exact(self, quantity: Quantity, point: Point) -> Value:
        if quantity.part == "grad":
            return self.truth.derivative({**point, **self.seeds}, quantity.name)
        value = self.truth.exact(point)[self._outputs.index(quantity.name)]
        return None if value is INDETERMINATE else value

    def samples(self, quantity: Quantity, columns: Columns) -> list[Sample]:
        """The errors at those points where the exact value is known."""
        if not points.length(columns):
            return []
        pairs = zip(points.points_of(columns), self.results(columns)[quantity], strict=True)
        return [found for pair in pairs if (found := self._sample(quantity, *pair))]

    def _sample(self, quantity: Quantity, point: Point, result: np.generic) -> Sample | None:
        exact, dtype = self.exact(quantity, point), self.dtypes[quantity]
        if exact is None or (dtype in dtypes.COMPLEX and not _has_room(exact, dtype)):
            return None
        bound = self._bounds[quantity.part]
        stated, floor = bound.at(point) if bound else (None, 0.0)
        floor = floor if math.isfinite(floor) else 0.0
        ulp = round(ranges.error_in_ulp(result.item(), exact, floor, dtype), 6)
        broken = False
        if stated is not None and ulp > (0 if dtype == "float16" else stated):
            broken = not ranges.holds(self._allowed(quantity, point), result.item())
            ulp = ulp if broken else min(ulp, max(stated, 0.5))
        size = max(abs(rounded(each, "float64")) for each in parts(exact)) or 1e-300 * bool(exact)
        extremity = float(self.extremity(point, size if size == size else 1))
        return Sample(point, result, exact, ulp, stated, broken, extremity)

    def _allowed(self, quantity: Quantity, point: Point) -> ranges.Range:
        if quantity.part == "grad":
            return self.truth.expected_gradients({**point, **self.seeds})[quantity.name].allowed
        return self.truth.expected(point)[self._outputs.index(quantity.name)].allowed


def _has_room(exact: Value, dtype: str) -> bool:
    """Near overflow, no library agrees with another on a complex result."""
    return is_finite(exact) and magnitude(exact) <= FORMATS[dtype].highest - 2
