"""Samples an elementwise op and its derivative along one input, over part of its domain."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from opwright_runtime import dtypes
from opwright_runtime.autograd.transforms import vjp

from ..emit.mathematics import fullest_typing
from ..formula.registry import Op
from ..oracle import points
from ..oracle.estimate import Array
from ..oracle.truth import Truth, differentiated

_SAMPLES = 401
_USUAL_REACH = 4.0


@dataclass(frozen=True)
class Curves:
    along: str
    held: Mapping[str, Any]  # the other inputs, and the params
    x: Array
    lines: Mapping[str, Array]  # by title; NaN outside the domain


def curves(op: Op, package: ModuleType) -> Curves | None:
    """None for an op that is no real function of a real input."""
    real = [each for each in op.signature.dtypes if each in dtypes.FLOATING]
    if not op.elementwise or not real or set(op.signature.results(real[-1])) & {*dtypes.COMPLEX}:
        return None
    typing = fullest_typing(op, real[-1])
    truth = next(points.settings(op, typing, partial(Truth, op, typing)), None)
    along = next((n for n, d in (truth.inputs if truth else {}).items() if d in real), None)
    if truth is None or along is None:
        return None
    for point in _anchors(truth):
        sample = partial(_sample, truth, package, along, point)
        size = abs(point[along])
        reach = _USUAL_REACH if size == 0 or 0.05 < size <= _USUAL_REACH else 2.0 * size
        for _ in range(3):  # a narrow domain may need a closer look
            centre = point[along] * (reach < size)
            wide = sample(centre - reach, centre + reach)
            shown = wide.x[np.isfinite(list(wide.lines.values())).any(axis=0)]
            if len(shown) > 1:
                return sample(shown[0], shown[-1])
            reach /= 100
    return None


def _anchors(truth: Truth) -> Iterator[dict[str, Any]]:
    """Points to draw the curve through. An example comes first, since it shows the op's scale."""
    names = [each.name for each in truth.op.signature.inputs]
    given: list[dict[str, Any]] = []
    for example in truth.op.entry.examples:
        arrays = [np.asarray(each) for each in example.args]
        if len(arrays) == len(names) and all(each.dtype.kind in "bif" for each in arrays):
            with suppress(ValueError):  # an example that does not broadcast is the tests' to report
                columns = zip(names, np.broadcast_arrays(*arrays), strict=True)
                given += points.points_of({name: each.ravel() for name, each in columns})
    finite = [each for each in given if all(map(math.isfinite, each.values()))]
    yield from sorted(finite, key=_extremity)[:2]
    drawn = points.draw(truth, np.random.default_rng(0), 64, points.ordinary)
    for point in list(points.points_of(drawn))[:4]:
        yield {n: float(f"{v:.2g}") if type(v) is float else v for n, v in point.items()}


def _extremity(point: Mapping[str, Any]) -> float:
    """Least for numbers near 1. A zero often flattens a curve, so it counts against a point."""
    return sum(abs(math.log(abs(each))) if each else 2 for each in point.values())


def _sample(
    truth: Truth, package: ModuleType, along: str, point: Mapping[str, Any], low: float, high: float
) -> Curves:
    op = truth.op
    with np.errstate(all="ignore"):
        x = np.linspace(low, high, _SAMPLES).astype(truth.inputs[along])
    columns = {name: np.full(_SAMPLES, point[name], dtype) for name, dtype in truth.inputs.items()}
    inside = points.inside(truth, columns | {along: x, "": np.arange(_SAMPLES)})
    rows = inside.pop("")

    def function(values: Array) -> Any:
        result = getattr(package, op.name)(**(inside | {along: values}), **truth.params)
        return result if isinstance(result, tuple) else (result,)

    lines = {}
    for index, spec in enumerate(op.signature.outputs):
        lines[spec.name] = function(inside[along])[index]
        if along in differentiated(op) and truth.typing.outputs[index] in dtypes.FLOATING:
            # An op that it calls may refuse to give a gradient.
            with suppress(RuntimeError, TypeError):
                value, pullback = vjp(lambda v, i=index: function(v)[i], inside[along])
                (slope,) = pullback(np.ones_like(value))
                lines[f"∂{spec.name}/∂{along}"] = np.where(np.isnan(value), np.nan, slope)
    spread = {title: np.full(_SAMPLES, np.nan) for title in lines}
    for title, values in lines.items():
        spread[title][rows] = values
    held = {name: value for name, value in {**point, **truth.params}.items() if name != along}
    return Curves(along, held, x.astype(float), spread)
