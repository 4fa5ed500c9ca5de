"""From a reduction or a scan of a Dask array to tasks that keep the order of its elements."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from ..autograd.arrays import cast, promoted
from ..dtypes import working
from ..folds import folded_axes, run_fold
from ..operands import Array
from ..signature import Typing
from .dask_blocks import Remote

if TYPE_CHECKING:
    from ..op import Op

Params = Mapping[str, Any]


def fold(op: Op, typing: Typing, x: Any, params: Sequence[Any]) -> Any:
    """Partial results stay in the working dtype, so that float16 is rounded once."""
    body, signature, ow = op.definition.fold, op.signature, op.kernels.namespaces[0]
    assert body is not None
    named = dict(zip(signature.names[1:], params, strict=True))
    if working(typing.dtype) in signature.dtypes:
        (x,) = promoted(ow, signature, typing, [x])
    else:
        x = cast(ow, x, typing.dtype)
    if signature.dtype_param is not None:
        named["dtype"] = x.dtype
    axes = folded_axes(op.name, named["axis"], x.ndim)
    if body.kind == "scan":
        return cast(ow, _scan(op, x, axes[0], named), typing.outputs[0])
    result = _reduce(op, x, axes, named)
    if body.position:
        result = _position(op, x, axes, result)
    result = result if named["keepdims"] or not axes else result.squeeze(axes)
    return cast(ow, result, typing.outputs[0])


def _reduce(op: Op, x: Any, axes: Sequence[int], params: Params) -> Any:
    """One axis at a time, from the last, which is C order: the op need not be commutative."""
    partly, wholly = (partial(_reduced, Remote(op), params, last) for last in (False, True))
    meta = np.empty((0,) * x.ndim, x.dtype)
    if not axes:
        return x.map_blocks(partial(wholly, axis=()), meta=meta)
    for axis in reversed(axes):
        x = da.reduction(
            x, partly, wholly, axis, True, x.dtype, combine=partly, name=op.name, meta=meta
        )
    return x


def _reduced(remote: Remote, params: Params, last: bool, block: Array, axis: Any, **_: Any) -> Any:
    """An empty block is passed on as it is, since the op may have no identity."""
    if not last and not block.shape[axis[0]]:
        return block
    op, body = remote.op, remote.op.definition.fold
    params = {**params, "axis": axis[0] if axis else (), "keepdims": True}
    if body and body.position:
        context = (*op.kernels.namespaces, block.dtype.name)
        return run_fold(op.name, replace(body, position=False), context, np.asarray(block), params)
    return op.call([block], list(params.values()))


def _position(op: Op, x: Any, axes: Sequence[int], total: Any) -> Any:
    """Of the first element that equals the fold, or else 0."""
    ow = op.kernels.namespaces[0]
    places: Any = np.zeros((1,) * x.ndim, np.int64)
    for axis in axes:
        if math.isnan(x.shape[axis]):
            raise ValueError(f"{op.name}: needs the blocks' lengths; call compute_chunk_sizes()")
        line = da.arange(x.shape[axis], chunks=(x.chunks[axis],), dtype=np.int64)
        key = tuple(slice(None) if each == axis else None for each in range(x.ndim))
        places = places * x.shape[axis] + line[key]
    count = max(math.prod(x.shape[axis] for axis in axes), 1)
    found = (x == total) | ((x != x) & (total != total))
    return ow.min(ow.where(found, places, count), axis=tuple(axes), keepdims=True) % count


def _scan(op: Op, x: Any, axis: int, params: Params) -> Any:
    """Each block is scanned by itself, and then joined to the total of those before it."""
    remote = Remote(op)
    name = f"{op.name}-{tokenize(remote, x, params)}"
    first = partial(_scanned, remote, {**params, "axis": axis})
    later = partial(_scanned, remote, {**params, "axis": axis, "include_initial": False})
    join, total = partial(_joined, remote, params), partial(_total, axis)
    tasks: dict[Any, Any] = {}
    for index in np.ndindex(x.numblocks):
        own, carried = (f"own-{name}", *index), None
        if index[axis]:
            carried = (f"total-{name}", *index[:axis], index[axis] - 1, *index[axis + 1 :])
        tasks[own] = (later if carried else first, (x.name, *index))
        tasks[name, *index] = (join, carried, own)
        tasks[f"total-{name}", *index] = (total, carried, (name, *index))
    chunks = list(x.chunks)
    chunks[axis] = (chunks[axis][0] + params["include_initial"], *chunks[axis][1:])
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=[x])
    return da.Array(graph, name, tuple(chunks), meta=np.empty((0,) * x.ndim, x.dtype))


def _scanned(remote: Remote, params: Params, block: Array) -> Any:
    return remote.op.call([block], list(params.values()))


def _joined(remote: Remote, params: Params, before: Array | None, block: Array) -> Array:
    op = remote.op
    if before is None or op.definition.fold is None:
        return block
    context = (*op.kernels.namespaces, block.dtype.name)
    joined = op.definition.fold.combine(*context, before, block, *params.values())
    return np.asarray(joined, block.dtype)


def _total(axis: int, before: Array | None, block: Array) -> Array | None:
    return block.take([-1], axis) if block.shape[axis] else before
