"""Finds the steps of a formula that lose accuracy, each with the plainest input that shows it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from opwright_runtime import dtypes

from ..diagnostics import Span
from ..oracle import points
from ..oracle.estimate import Array, Columns
from ..oracle.values import FORMATS, is_finite, mp, spacing
from .probe import Probe, Quantity, Sample, approximate_ulp
from .remedies import remedy
from .search import around, columns_of, drawn
from .steps import KINDS, LOSS, Steps

_ROUNDS = 4
_LEADS = 4  # points kept for each step from one round to the next
_NEAR = 1500


@dataclass(frozen=True)
class Cause:
    dtype: str
    quantity: Quantity
    kind: str
    span: Span | None  # None in a derived gradient
    remedy: str
    sample: Sample


def is_avoidable(probe: Probe, quantity: Quantity, sample: Sample) -> bool:
    """Whether an error is far more than the rounding of the inputs would cause in any formula."""
    if sample.ulp <= LOSS or not is_finite(sample.exact) or probe.dtype not in dtypes.FLOATING:
        return False
    dtype = probe.dtypes[quantity]
    unit, moved = spacing(abs(mp.convert(sample.exact)), dtype), 1.0
    here = sample.point
    for near in _neighbours(columns_of(probe, here)):
        there = next(points.points_of(near))
        # A whole ULP may be a whole number of periods, so the step down is an odd part of one.
        there |= {
            name: here[name] - mp.fsub(here[name], value) / mp.phi
            for name, value in there.items()
            if type(value) is float and value < here[name]
        }
        exact = probe.exact(quantity, there)
        if exact is None and quantity.part == "grad":
            return False  # a kink is next to the point
        moved += float(abs(mp.convert(exact) - sample.exact) / unit) if is_finite(exact) else 0
    return min(sample.ulp, 2.0 ** FORMATS[dtype].digits) > LOSS * moved


def _neighbours(columns: Columns) -> Iterator[Columns]:
    """The points with one real input moved by one ULP, up or down."""
    for name, column in columns.items():
        for end in (-math.inf, math.inf) if column.dtype.kind == "f" else ():
            with np.errstate(all="ignore"):
                yield columns | {name: np.nextafter(column, column.dtype.type(end))}


def causes(probe: Probe, effort: int) -> list[Cause]:
    """The search is in bulk. The kernel and the oracle then confirm each cause at one point."""
    steps, rng = Steps(probe), np.random.default_rng(0)
    columns = drawn(probe, rng, effort)
    if not steps.can_be_traced or not points.length(columns):
        return []
    for turn in reversed(range(_ROUNDS)):
        leads = _leads(probe, steps, columns)
        if not leads:
            return []
        if turn:
            centres = points.joined(*leads.values())
            near = points.joined(centres, around(probe, rng, centres, _NEAR))
            columns = points.joined(points.inside(probe.truth, _shortened(near)), near)
    found = []
    for (quantity, code), lead in leads.items():
        place, kind = code // len(KINDS), KINDS[code % len(KINDS)]
        for sample in probe.samples(quantity, lead):
            if (sample.broken or sample.stated is None) and is_avoidable(probe, quantity, sample):
                advice = remedy(steps.steps, place, kind)
                found.append(Cause(probe.dtype, quantity, kind, steps.span(place), advice, sample))
                break
    return found


def _shortened(columns: Columns) -> Columns:
    """The same points to two digits, which are easier to read and to try."""
    with np.errstate(over="ignore"):
        return {
            name: np.char.mod("%.1e", each).astype(each.dtype) if each.dtype.kind == "f" else each
            for name, each in columns.items()
        }


def _leads(probe: Probe, steps: Steps, columns: Columns) -> dict[tuple[Quantity, int], Columns]:
    """For each step at fault, the points that are least extreme, then worst, then plainest."""
    culprits = steps.culprits(columns, steps.values(columns, wide=True))
    (rows,) = np.nonzero(np.any([each >= 0 for each in culprits.values()], axis=0))
    if not len(rows):
        return {}
    columns = points.rows(columns, rows)
    wide, results = steps.values(columns, wide=True), probe.results(columns)
    beside = [steps.values(each, wide=True) for each in _neighbours(columns)]
    short = _shortened(columns)
    long = np.any([short[name] != column for name, column in columns.items()], axis=0)
    sound = np.ones(len(rows), bool)
    leads = {}
    for quantity, result in results.items():
        place, digits = steps.places[quantity], FORMATS[probe.dtypes[quantity]].digits
        truth = wide[place]
        error = np.minimum(approximate_ulp(result, truth), 2.0**digits)
        with np.errstate(all="ignore"):
            unit = np.maximum(abs(truth), np.finfo(result.dtype).tiny) * 2.0**-digits
            moved = 1 + sum(np.nan_to_num(abs(each[place] - truth) / unit) for each in beside)
            lost = (error > LOSS * moved) & (abs(truth) <= np.finfo(result.dtype).max)
        # A gradient is not blamed for an error that the value has too.
        codes = np.where(lost & sound, culprits[quantity][rows], -1)
        sound &= ~lost | (quantity.part == "grad")
        mild = error < 2.0 ** (digits * 2 / 3)
        order = np.lexsort((binades_from_one(columns), long, mild, probe.extremity(columns, truth)))
        for code in np.unique(codes[codes >= 0]).tolist():
            leads[quantity, code] = points.rows(columns, order[codes[order] == code][:_LEADS])
    return leads


def binades_from_one(columns: Columns) -> Array:
    return np.asarray(sum(abs(np.frexp(abs(each * 1.0))[1]) for each in columns.values()))
