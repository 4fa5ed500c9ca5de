"""From the standard's structural functions to Dask's own lazy forms of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

import opwright_ops as ow

from ..autograd.arrays import cast, flatten, promoted
from ..inference import REFUSALS, Spec, refusal
from ..operands import Array
from ..shapes.indexing import signed, with_axes
from ..shapes.lengths import agrees, listed, positions
from ..signature import Typing
from .dask_blocks import along, known_shape
from .library import is_standard

if TYPE_CHECKING:
    from ..op import Op

Native = Callable[..., Any]


def _bounded(op: str, indices: Any, length: Any) -> Any:
    """Dask checks no index in one of its own arrays, and picks some other element for it."""
    if not isinstance(indices, da.Array) or indices.dtype == bool:
        return indices
    if math.isnan(length):
        raise NotImplementedError
    meta = np.empty((0,) * indices.ndim, np.intp)
    return indices.map_blocks(partial(_positions, op, length), meta=meta)


def _positions(op: str, length: int, block: Any) -> Array:
    indices = np.asarray(signed(np.asarray(block)), np.intp)
    if (wrong := (indices < -length) | (indices >= length)).any():
        index = np.extract(wrong, block)[0]
        raise IndexError(f"{op}: index {index} is out of bounds for an axis of length {length}")
    return indices


def _getitem(x: Any, key: tuple[Any, ...]) -> Any:
    x = da.asarray(x)
    picks = [
        i
        for i, part in enumerate(key)
        if not isinstance(part, slice) and part is not None and part is not ...
    ]
    arrays = [part for part in key if hasattr(part, "shape")]
    # NumPy puts the axes of picks that are apart first, and Dask does not.
    if bool in map(type, key) or (arrays and picks[-1] - picks[0] >= len(picks)):
        raise NotImplementedError
    if any(each.ndim > 1 and (len(key), each.shape) != (1, x.shape) for each in arrays):
        raise NotImplementedError
    lengths = (*x.shape, None)  # a last None or `...` is past the axes
    return x[tuple(_bounded("getitem", e, lengths[axis]) for axis, e in with_axes(x.ndim, key))]


def _reshape(x: Any, shape: tuple[int, ...], copy: bool | None) -> Any:
    try:
        return x.reshape(shape)
    except NotImplementedError:  # Dask only merges axes or splits them, in one step
        return x.reshape(-1).reshape(shape)


def _take(x: Any, indices: Any, axis: int | None) -> Any:
    x, axis = da.asarray(x), (axis or 0) % x.ndim
    taken = da.take(x, _bounded("take", indices, x.shape[axis]).reshape(-1), axis)
    return (
        taken
        if indices.ndim == 1
        else taken.reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])
    )


def _repeat(x: Any, repeats: Any, axis: int | None) -> Any:
    if isinstance(repeats, da.Array):
        raise NotImplementedError
    return da.repeat(
        x.reshape(-1) if axis is None else x, int(repeats), (axis or 0) % max(x.ndim, 1)
    )


def _roll(x: Any, shift: Any, axis: Any) -> Any:
    if axis is None:
        return da.roll(x, sum(listed(shift)))
    shifts, axes = np.broadcast_arrays(listed(shift), listed(axis))
    return da.roll(x, tuple(shifts.tolist()), tuple(axes.tolist()))


def _diff(x: Any, prepend: Any, append: Any, axis: int, n: int) -> Any:
    edge = tuple(1 if each == axis % x.ndim else length for each, length in enumerate(x.shape))
    parts = [each for each in (prepend, x, append) if each is not None]
    joined = da.concatenate([e if e.ndim else da.broadcast_to(e, edge) for e in parts], axis)
    before = (slice(None),) * (axis % x.ndim)
    for _ in range(n):
        step = ow.not_equal if x.dtype == bool else ow.subtract
        joined = step(joined[*before, 1:], joined[*before, :-1])
    return joined


def _searchsorted(x1: Any, x2: Any, sorter: Any, side: str) -> Any:
    ordered = x1 if sorter is None else x1[_bounded("searchsorted", sorter, x1.shape[0])]
    found = da.searchsorted(ordered, da.atleast_1d(x2), side)
    return found if x2.ndim else found[0]


def _vecdot(x1: Any, x2: Any, axis: int) -> Any:
    left, right = da.moveaxis(x1, axis, -1), da.moveaxis(x2, axis, -1)
    return ow.sum(ow.multiply(ow.conj(left) if left.dtype.kind == "c" else left, right), axis=-1)


# Each takes the op's inputs and then its params.
_NATIVE: Mapping[str, Native] = {
    "ascontiguousarray": da.atleast_1d,
    "assign": lambda x: x,
    "broadcast_arrays": lambda arrays: da.broadcast_arrays(*arrays),
    "broadcast_to": da.broadcast_to,
    "concat": lambda arrays, axis: da.concatenate(arrays, axis),
    "diff": _diff,
    "expand_dims": da.expand_dims,
    "flip": lambda x, axis: da.flip(x, positions(axis, x.ndim)),
    "getitem": _getitem,
    "hstack": lambda arrays: da.hstack(list(map(da.atleast_1d, arrays))),
    "isin": lambda x1, x2, invert: da.isin(x1, x2, invert=invert),
    "matmul": da.matmul,
    "matrix_transpose": lambda x: x.swapaxes(-1, -2),
    "meshgrid": lambda arrays, indexing: da.meshgrid(*arrays, indexing=indexing),
    "moveaxis": da.moveaxis,
    "nonzero": da.nonzero,
    "permute_dims": lambda x, axes: (
        x.T if axes is None else da.transpose(x, positions(axes, x.ndim))
    ),
    "repeat": _repeat,
    "reshape": _reshape,
    "roll": _roll,
    "searchsorted": _searchsorted,
    "squeeze": da.squeeze,
    "stack": da.stack,
    "swapaxes": da.swapaxes,
    "take": _take,
    "tensordot": da.tensordot,
    "tile": da.tile,
    "tril": da.tril,
    "triu": da.triu,
    "unstack": lambda x, axis: list(da.moveaxis(x, axis, 0)),
    "vecdot": _vecdot,
    "vstack": da.vstack,
}

# Dask has none of these, but each treats every line along its axis by itself.
_ALONG = frozenset({"argsort", "sort", "take_along_axis"})


def covers(op: Op) -> bool:
    return is_standard(op) and (op.name in _NATIVE or op.name in _ALONG)


def run(
    op: Op, typing: Typing, inputs: Sequence[Any], params: Sequence[Any], specs: Sequence[Spec]
) -> list[Any]:
    if op.name in _ALONG:
        axis = params[op.signature.names.index("axis") - len(inputs)]
        return [along(op, inputs, params, specs[0], axis)]
    refused = TypeError(f"{op.name}: Dask has no lazy form of this call; compute() first")
    try:
        values = op.outputs(_NATIVE[op.name](*promoted(ow, op.signature, typing, inputs), *params))
    except NotImplementedError as error:
        raise refused from error
    except REFUSALS as error:
        if any(None in known_shape(each) for each in flatten(inputs) if hasattr(each, "shape")):
            raise ValueError(
                f"{op.name}: needs a length that is unknown; call compute_chunk_sizes()"
            ) from error
        raise refusal(error, op.definition, inputs) from error
    results = []
    for value, spec in zip(values, specs, strict=True):
        if not agrees(known_shape(value), spec.shape):
            raise refused
        # A copy of the handle, which `x[key] = value` would change.
        results.append(da.asarray(cast(ow, value, spec.dtype.name)).copy())
    return results
