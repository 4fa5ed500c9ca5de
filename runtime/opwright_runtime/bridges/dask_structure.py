"""From the standard's structural functions to Dask's own lazy forms of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

import opwright_ops as ow

from ..autograd.arrays import cast, promoted
from ..inference import Spec
from ..shapes.lengths import agrees, listed, positions
from ..signature import Typing
from .dask_blocks import along
from .library import is_standard

if TYPE_CHECKING:
    from ..op import Op

Native = Callable[..., Any]


def _getitem(x: Any, key: tuple[Any, ...]) -> Any:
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
    return da.asarray(x)[key]


def _reshape(x: Any, shape: tuple[int, ...], copy: bool | None) -> Any:
    try:
        return x.reshape(shape)
    except NotImplementedError:  # Dask only merges axes or splits them, in one step
        return x.reshape(-1).reshape(shape)


def _take(x: Any, indices: Any, axis: int | None) -> Any:
    axis = (axis or 0) % x.ndim
    taken = da.take(da.asarray(x), indices.reshape(-1), axis)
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
    return da.searchsorted(x1 if sorter is None else x1[sorter], da.asarray(x2), side)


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
    results = []
    for value, spec in zip(values, specs, strict=True):
        if not agrees(tuple(n if n == n else None for n in value.shape), spec.shape):
            raise refused
        # A copy of the handle, which `x[key] = value` would change.
        results.append(da.asarray(cast(ow, value, spec.dtype.name)).copy())
    return results
