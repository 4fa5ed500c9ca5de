"""The shapes of `reduce` and `scan` bodies, and their NumPy kernels, which fold in pairs."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .definition import Fold
from .dtypes import pick
from .operands import Array
from .shapes import Shape, reduced

Combine = Callable[[Array, Array], Array]


def folded_axes(op: str, axis: Any, ndim: int) -> tuple[int, ...]:
    """An `axis` argument as axes in rising order. Raises AxisError or ValueError."""
    if axis is None:
        return tuple(range(ndim))
    try:
        return tuple(sorted(normalize_axis_tuple(axis, ndim)))
    except np.exceptions.AxisError as error:
        raise np.exceptions.AxisError(error.axis or 0, ndim, f"{op}: 'axis'") from None
    except ValueError:
        raise ValueError(f"{op}: 'axis' repeats an axis: {axis}") from None


def fold_shape(op: str, fold: Fold, shape: Shape, params: Mapping[str, Any]) -> Shape:
    """The shape of the result. A length may be symbolic."""
    axes = folded_axes(op, params["axis"], len(shape))
    if fold.kind == "reduce":
        if not fold.identity and any(shape[axis] == 0 for axis in axes):
            raise ValueError(
                f"{op}: has no result for no elements, and the input has shape {shape}"
            )
        return reduced(shape, axes, params["keepdims"])
    if len(axes) != 1:
        raise ValueError(f"{op}: needs an 'axis', since the input has shape {shape}")
    if not params["include_initial"]:
        return shape
    if not fold.identity:
        raise ValueError(f"{op}: has no identity, so 'include_initial' must be False")
    (axis,) = axes
    longer = shape[axis] + 1 if isinstance(shape[axis], int) else None
    return (*shape[:axis], longer, *shape[axis + 1 :])


def run_fold(
    op: str, fold: Fold, context: Sequence[Any], x: Array, params: Mapping[str, Any]
) -> Array:
    """`context` is what a body takes first: the two namespaces and the dtype."""
    shape = fold_shape(op, fold, x.shape, params)
    axes = folded_axes(op, params["axis"], x.ndim)

    def combine(left: Array, right: Array) -> Array:
        return np.asarray(fold.combine(*context, left, right, *params.values()), x.dtype)

    def identity(shape: Shape) -> Array | None:
        body = pick(fold.identity, context[-1])
        return np.full(shape, body(*context, x, *params.values()), x.dtype) if body else None

    if fold.kind == "scan":
        result = np.empty(shape, x.dtype)
        lines = np.moveaxis(result, axes[0], 0)
        if params["include_initial"]:
            lines[0], lines = identity(()), lines[1:]
        lines[...] = _scan(combine, np.moveaxis(x, axes[0], 0))
        return result

    rest = reduced(x.shape, axes, keepdims=False)
    length = math.prod(x.shape[axis] for axis in axes)
    lines = np.moveaxis(x, axes, range(len(axes))).reshape(length, *rest)
    start = identity(rest)
    if start is not None and not length:
        return start.reshape(shape)
    total = _reduce(combine, lines)
    if fold.position:
        found = (lines == total) | ((lines != lines) & (total != total))
        return np.asarray(found.argmax(axis=0)).reshape(shape)
    return (total if start is None else combine(start, total)).reshape(shape)


def _reduce(combine: Combine, lines: Array) -> Array:
    """Folds along the first axis. Neighbours are paired, so the op need not be commutative."""
    while len(lines) > 1:
        pairs = combine(lines[:-1:2], lines[1::2])
        lines = np.concatenate([pairs, lines[-1:]]) if len(lines) % 2 else pairs
    return lines[0, ...]


def _scan(combine: Combine, lines: Array) -> Array:
    """Runs along the first axis, in halves, so that rounding errors grow as the logarithm."""
    result = lines.copy()
    width = 1
    while width < len(lines):
        later = np.flatnonzero(np.arange(len(lines)) & width)
        result[later] = combine(result[(later & -width) - 1], result[later])
        width *= 2
    return result
