"""Searches an op's domain for its worst errors: in bulk first, then by the oracle at the worst."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from types import ModuleType
from typing import Any

import numpy as np

from ..formula.registry import Op
from ..oracle import points
from ..oracle.estimate import Array, Columns
from ..oracle.exact import Point
from ..oracle.values import FORMATS
from .probe import Probe, Quantity, Sample, approximate_ulp, probe_of

_DRAWN = 3000
_ROW_BY_ROW = 100  # drawn for an op that takes one point a call
_REFINEMENTS = 2
_WORST = 2  # how many of each ranking go to the oracle
_BLIND = 4  # and how many points that no ranking chose


@dataclass(frozen=True)
class Finding:
    """The worst error that was found in one output, or in one input's gradient, at one dtype."""

    dtype: str
    part: str  # "value" or "grad"
    name: str  # of the output, or of the input
    params: Mapping[str, Any]
    worst: Sample
    moderate: Sample | None  # the worst at moderate inputs
    breach: Sample | None  # the worst that breaks the stated bound

    @property
    def ulp(self) -> float:
        """Infinite where the result is infinite or NaN and should not be."""
        return self.worst.ulp

    @property
    def point(self) -> Point:
        return self.worst.point


def measure(op: Op, package: ModuleType, effort: int = 1) -> list[Finding]:
    """The same at each run. Empty for an op that cannot be measured: see `why_not_measured`."""
    return [each for probe in probes(op, package) for each in findings(probe, effort)]


def why_not_measured(op: Op) -> str:
    if not op.elementwise:
        return "it is not elementwise"
    if not any(set(op.signature.results(each)) & set(FORMATS) for each in _dtypes(op)):
        return "it has no floating result"
    return "its exact value is not known at any point drawn: check its 'reference' and 'domain'"


def _dtypes(op: Op) -> list[str]:
    return [each for each in op.signature.dtypes if each in FORMATS]


def probes(op: Op, package: ModuleType) -> Iterator[Probe]:
    for dtype in _dtypes(op) if op.elementwise else ():
        probe = probe_of(op, package, dtype)
        if probe and probe.dtypes and not probe.truth.program.has_opaque_calls:
            yield probe


def drawn(probe: Probe, rng: np.random.Generator, effort: int) -> Columns:
    """Finite points of the domain: of every exponent, of moderate size, and special."""
    truth = probe.truth
    count = effort * (_ROW_BY_ROW if probe.op.signature.broadcast == "scalar" else _DRAWN)

    def moderate(rng: np.random.Generator, dtype: str, count: int, marks: Sequence[float]) -> Array:
        values = points.ordinary(rng, dtype, count, marks)
        if dtype not in FORMATS:
            return values
        with np.errstate(all="ignore"):
            low, high = np.log(probe.moderate_sizes)
            sizes = np.exp(rng.uniform(low, high, count))
            return np.asarray(np.sign(values) * sizes, dtype)

    batches = [points.draw(truth, rng, count), points.draw(truth, rng, count // 2, moderate)]
    return _finite(points.joined(*batches, points.special_points(truth, rng, count // 8)))


def _finite(columns: Columns) -> Columns:
    return points.rows(columns, np.all([np.isfinite(each) for each in columns.values()], axis=0))


def findings(probe: Probe, effort: int, leads: Sequence[Point] = ()) -> Iterator[Finding]:
    """`leads` are points that are known to be bad."""
    rng = np.random.default_rng(0)
    columns = drawn(probe, rng, effort)
    count = points.length(columns)
    if not count:
        return
    blind = points.rows(columns, rng.integers(0, count, _BLIND * effort))
    blind = points.joined(blind, *(columns_of(probe, each) for each in leads))
    suspects = _suspects(probe, columns, 4 * _WORST * effort)
    for turn in reversed(range(_REFINEMENTS)):
        centres = points.joined(blind, *suspects.values())
        columns = points.joined(centres, around(probe, rng, centres, count // 3))
        suspects = _suspects(probe, columns, _WORST * effort * (4 if turn else 1))
    for quantity, chosen in suspects.items():
        samples = probe.samples(quantity, points.joined(chosen, blind))
        # Where every rival shares the kernel's error, only the oracle can lead the way.
        for _ in range(effort - 1 if samples else 0):
            leaders = [_worst(samples), _worst(each for each in samples if each.moderate)]
            centres = points.joined(*(columns_of(probe, each.point) for each in leaders if each))
            samples += probe.samples(quantity, around(probe, rng, centres, _BLIND))
        if worst := _worst(samples):
            yield Finding(
                probe.dtype,
                *quantity,
                probe.truth.params,
                worst,
                _worst(each for each in samples if each.moderate),
                _worst(each for each in samples if each.broken),
            )


def columns_of(probe: Probe, point: Point) -> Columns:
    return {name: np.array([point[name]], dtype) for name, dtype in probe.truth.inputs.items()}


def _worst(samples: Iterable[Sample]) -> Sample | None:
    return max(samples, key=attrgetter("ulp"), default=None)


def _suspects(probe: Probe, columns: Columns, count: int) -> dict[Quantity, Columns]:
    """For each quantity, the points where it seems worst: of all, of the moderate, by its bound."""
    results, rivals, found = probe.results(columns), probe.rivals(columns), {}
    defined = np.all([np.isfinite(v) for each, v in rivals[0].items() if each.part == "value"], 0)
    for quantity, result in results.items():
        ulps, floor = probe.bounds(quantity.part, columns) or (np.ones(1), np.zeros(1))
        rankings = []
        for rival in (each[quantity] for each in rivals if quantity in each):
            # A rival that has no number says nothing, and a pole or a NaN has no gradient.
            known = np.isfinite(rival) & (defined | (quantity.part == "value"))
            error = np.where(known, approximate_ulp(result, rival, floor), -1)
            rankings += [error, np.where(probe.extremity(columns, rival), -1, error)]
            with np.errstate(all="ignore"):
                rankings += [np.nan_to_num(error / ulps)] if ulps.min() < ulps.max() else []
        rows = np.concatenate([np.argsort(each, kind="stable")[-count:] for each in rankings])
        found[quantity] = points.rows(columns, np.unique(rows))
    return found


def around(probe: Probe, rng: np.random.Generator, centres: Columns, count: int) -> Columns:
    """Points near the centres, from a few ULP away to a few times their size."""
    near = points.rows(centres, rng.integers(0, points.length(centres), count))
    for name, column in near.items():
        if column.dtype.name in FORMATS:
            reach = np.exp2(1 - FORMATS[column.dtype.name].digits * rng.random(count) ** 2)
            with np.errstate(all="ignore"):
                near[name] = (column * np.exp2(rng.normal(size=count) * reach)).astype(column.dtype)
    return points.inside(probe.truth, _finite(near))
