"""Holds another implementation of an elementwise op to the exact values and the entry's bounds."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np

from opwright_runtime import dtypes

from ..oracle import points, ranges
from ..oracle.estimate import Array, Columns
from ..oracle.exact import Point
from ..oracle.truth import Expected, Truth
from ..oracle.values import FORMATS, is_finite
from ..testing.pulling import own_gradients
from ..testing.search import Finding, expect, search
from ..testing.subject import written
from ..testing.values import furthest, mismatch
from .backend import Raised
from .trial import Difference, Trial

_POINTS = 60
_SPECIAL_POINTS = 400

# Each result by the words that name it, from the back end or else from our NumPy kernel.
Compute: TypeAlias = Callable[[Trial, Truth, Columns, bool], Mapping[str, Array]]
Judge: TypeAlias = Callable[[Truth, Point], Mapping[str, Expected]]


def check_values(trial: Trial, dtype: str) -> None:
    _search(trial, dtype, _values, _expected_values)


def check_special_values(trial: Trial, dtype: str) -> None:
    """Points at which an input is zero, infinite or NaN."""
    truth = trial.truths(dtype)[0]
    columns = points.special_points(truth, np.random.default_rng(0), _SPECIAL_POINTS)
    expect(trial, truth, columns, partial(_wrong, trial, _values, _expected_values, special=True))


def check_gradients(trial: Trial, dtype: str) -> None:
    """Only where there is a derivative: at kinks, each library has its own convention."""
    _search(trial, dtype, _gradients, _expected_gradients)


def _search(trial: Trial, dtype: str, compute: Compute, judge: Judge) -> None:
    wrong, sieve = partial(_wrong, trial, compute, judge), partial(_suspects, trial, compute)
    try:
        search(trial, dtype, wrong, _POINTS, sieve)
    except Difference:
        # The simplest input barely breaks the bound, so one that loses most digits is preferred.
        if dtype in FORMATS:
            gross = partial(wrong, least_ulp=2.0 ** (FORMATS[dtype].digits * 2 / 3))
            search(trial, dtype, gross, _POINTS, sieve)
        raise


def _values(trial: Trial, truth: Truth, columns: Columns, foreign: bool) -> Mapping[str, Array]:
    results = (trial.foreign if foreign else trial.reference).on_rows(columns, truth.params)
    shape = (points.length(columns),)
    if any(each.shape != shape for each in results):
        raise Raised(f"a result has the shape {results[0].shape}, not {shape}")
    return dict(zip(_output_words(truth), results, strict=True))


def _output_words(truth: Truth) -> list[str]:
    outputs = truth.op.signature.outputs
    return [f"'{each.name}' of " if len(outputs) > 1 else "" for each in outputs]


def _expected_values(truth: Truth, point: Point) -> Mapping[str, Expected]:
    return dict(zip(_output_words(truth), truth.expected(point), strict=True))


def _gradients(trial: Trial, truth: Truth, columns: Columns, foreign: bool) -> Mapping[str, Array]:
    names = list(truth.gradient_graphs)
    dout = np.ones(points.length(columns), truth.typing.outputs[0])
    pull = trial.foreign.gradients if foreign else partial(own_gradients, trial.reference)
    pairs = zip(names, pull(columns, truth.params, names, dout), strict=True)
    return {f"the gradient of '{name}' of ": each for name, each in pairs}


def _expected_gradients(truth: Truth, point: Point) -> Mapping[str, Expected]:
    seeds = {name: float(not index) for index, name in enumerate(truth.incoming)}
    found = truth.expected_gradients({**point, **seeds}).items()
    return {f"the gradient of '{name}' of ": each for name, each in found if is_finite(each.exact)}


def _in_bulk(trial: Trial, compute: Compute, truth: Truth, columns: Columns) -> Mapping[str, Array]:
    """Lengths are rounded up to a few, since some back ends compile once for each."""
    count = points.length(columns)
    single = trial.signature.broadcast == "scalar"
    padded = np.resize(np.arange(count), 1 if single else 32 ** -(-count.bit_length() // 5))
    results = compute(trial, truth, points.rows(columns, padded), True)
    return {what: each[:count] for what, each in results.items()}


def _suspects(
    trial: Trial, compute: Compute, truth: Truth, columns: Columns, count: int
) -> Columns:
    columns = points.rows(columns, ~_is_special(columns))
    try:
        theirs = _in_bulk(trial, compute, truth, columns) if points.length(columns) else {}
    except Raised:
        return points.rows(columns, slice(_POINTS))
    ours = compute(trial, truth, columns, False) if theirs else {}
    return points.rows(columns, furthest(((ours[n], theirs[n]) for n in theirs), count // 6))


def _is_special(columns: Columns) -> Array:
    inexact = [each for each in columns.values() if each.dtype.kind in "fc"]
    odd = [(part == 0) | ~np.isfinite(part) for each in inexact for part in _parts(each)]
    return np.asarray(np.any([np.zeros(points.length(columns), bool), *odd], axis=0))


def _parts(array: Array) -> Iterator[Array]:
    yield from (array.real, array.imag) if array.dtype.kind == "c" else (array,)


def _wrong(
    trial: Trial,
    compute: Compute,
    judge: Judge,
    truth: Truth,
    columns: Columns,
    special: bool = False,
    least_ulp: float = 0,
) -> Finding | None:
    (rows,) = np.nonzero(_is_special(columns) == special)
    chosen = points.rows(columns, rows)
    results: Mapping[str, Array] = {}  # if they are lacking, each point is tried alone
    try:
        if len(rows) and trial.signature.broadcast != "scalar":
            results = _in_bulk(trial, compute, truth, chosen)
    except Raised:
        if truth is not trial.truths(truth.typing.dtype)[0]:
            return None  # params that are refused are left to the check of shapes
    for index, point in enumerate(points.points_of(chosen)):
        call = f"{trial.foreign.name}({written(point, truth)}) in {truth.typing.dtype}"
        try:
            alone = results or _in_bulk(trial, compute, truth, points.rows(chosen, [index]))
        except Raised as error:
            task = "the gradient of " * (compute is _gradients)
            return None if least_ulp else (rows[index], f"{task}{call} raises {error}")
        for what, wanted in judge(truth, point).items():
            result = alone[what][index if results else 0]
            if _breaks(result, wanted, least_ulp):
                return rows[index], mismatch(what + call, result, wanted)
    return None


def _breaks(result: np.generic, wanted: Expected, least_ulp: float) -> bool:
    """A result of another dtype is judged by its value, since dtypes are checked on their own."""
    number, dtype = result.item(), result.dtype.name
    if len(wanted.allowed) == 2:
        number = complex(number)
    elif dtype in dtypes.COMPLEX:
        number = number.real if not number.imag else np.nan
    if ranges.holds(wanted.allowed, number):
        return False
    if not least_ulp or wanted.exact is None or dtype not in FORMATS:
        return not least_ulp
    return ranges.error_in_ulp(number, wanted.exact, wanted.floor, dtype) > least_ulp
