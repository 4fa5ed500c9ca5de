"""From an op whose results are independent along some axes to one Dask task for each block."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from ..autograd.arrays import substituted
from ..folds import folded_axes
from ..graph import Var, make_graph
from ..graph.nodes import Node
from ..inference import REFUSALS, Spec
from ..shapes import Shape
from ..shapes.signatures import read_signature

if TYPE_CHECKING:
    from ..op import Op


class Remote:
    """An op, for a task. It is found only as the task runs, so a failure is that task's error."""

    def __init__(self, op: Op) -> None:
        self._find, self._where = op.__reduce__()
        self._token = (op.kernels.module, op.name, op.definition.digest)

    def __dask_tokenize__(self) -> Any:
        return self._token

    @property
    def op(self) -> Op:
        found: Op = self._find(*self._where)
        return found


def known_shape(array: Any) -> Shape:
    """With None for each length that Dask gives as NaN."""
    return tuple(None if math.isnan(n) else n for n in array.shape)


def by_cores(
    op: Op, inputs: Sequence[Any], params: Sequence[Any], specs: Sequence[Spec]
) -> list[Any]:
    """For an elementwise op, or one with a gufunc signature, whose own axes go in one block."""
    signature = read_signature(op.definition.cores or "")
    cores = signature.inputs if signature else [()] * len(inputs)
    shapes: list[Shape] = []
    arrays = list(inputs)
    for index, (value, core) in enumerate(zip(inputs, cores, strict=True)):
        batch = max(getattr(value, "ndim", 0) - len(core), 0)
        if core and isinstance(value, da.Array):
            arrays[index] = value.rechunk(dict.fromkeys(range(batch, value.ndim), -1))
        shapes.append((*_names(batch), *getattr(value, "shape", ())[batch:]))
    names = max(([n for n in shape if type(n) is str] for shape in shapes), key=len)
    named = [Spec((*names, *each.shape[len(names) :]), each.dtype) for each in specs]
    return blockwise(op, arrays, params, shapes, named)


def along(op: Op, inputs: Sequence[Any], params: Sequence[Any], spec: Spec, axis: int) -> Any:
    """For an op that treats each line along one axis by itself. Those go in one block."""
    axis %= spec.ndim

    def named(shape: Shape) -> Shape:
        return tuple(shape[axis] if i == axis else n for i, n in enumerate(_names(spec.ndim)))

    arrays = [each.rechunk({axis: -1}) for each in inputs]
    shapes = [named(each.shape) for each in arrays]
    return blockwise(op, arrays, params, shapes, [Spec(named(spec.shape), spec.dtype)])[0]


def by_rows(op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> list[Any] | None:
    """For a row formula whose rows each lie in one block, so that its fused kernel can run.

    The proof is its graph, with a name for each axis that is split: no step may look along one.
    """
    arrays = {i: each for i, each in enumerate(inputs) if isinstance(each, da.Array)}
    if not op.definition.row_variants or op.signature.effect:
        return None
    split = {
        name
        for each in arrays.values()
        for name, count, length in zip(_names(each.ndim), each.numblocks, each.shape, strict=True)
        if count > 1 or math.isnan(length)
    }
    shapes: list[Shape] = [()] * len(inputs)
    for index, each in arrays.items():
        if any(n == 1 < count for n, count in zip(each.shape, each.numblocks, strict=True)):
            return None
        pairs = zip(_names(each.ndim), each.shape, strict=True)
        shapes[index] = tuple(name if name in split and n != 1 else n for name, n in pairs)

    def call(*symbols: Var) -> Any:
        return op.outputs(op.call(substituted(inputs, arrays, symbols), params))

    try:
        symbols = [Var(shapes[index], each.dtype) for index, each in arrays.items()]
        graph = make_graph(call, *symbols).decompose()
    except REFUSALS:
        return None
    specs = [Spec(each._type.shape, each.dtype) for each in graph.outputs]
    whole = all(sorted(n for n in each.shape if type(n) is str) == sorted(split) for each in specs)
    if not whole or graph.reads_lengths or not all(map(_stays_in_block, graph.nodes)):
        return None
    return blockwise(op, inputs, params, shapes, specs)


def _stays_in_block(node: Node) -> bool:
    if not node.callee.definition.fold:
        return node.callee.pointwise
    shape = getattr(node.inputs[0], "shape", ())
    return all(type(shape[n]) is int for n in folded_axes(node.op, node.params["axis"], len(shape)))


def _names(ndim: int) -> list[str]:
    """Counted from the last axis, as in broadcasting."""
    return [f"axis{index}" for index in range(ndim, 0, -1)]


def blockwise(
    op: Op,
    inputs: Sequence[Any],
    params: Sequence[Any],
    shapes: Sequence[Shape],
    specs: Sequence[Spec],
) -> list[Any]:
    """In `shapes` and `specs`, an axis that may be split has a name. The others are one block."""
    arguments: list[Any] = []
    places = [index for index, each in enumerate(inputs) if isinstance(each, da.Array)]
    for index in places:
        labels = [n if type(n) is str else f"in{index}.{i}" for i, n in enumerate(shapes[index])]
        arguments += [inputs[index], labels]
    scalars = [None if index in places else each for index, each in enumerate(inputs)]
    task = partial(_run, Remote(op), scalars, places, tuple(params))
    whole_axes = any(type(n) is not str for index in places for n in shapes[index])

    def layer(function: Any, spec: Spec, *given: Any, **options: Any) -> Any:
        labels = [n if type(n) is str else f"out{i}" for i, n in enumerate(spec.shape)]
        pairs = zip(labels, spec.shape, strict=True)
        new = {label: math.nan if n is None else n for label, n in pairs if type(n) is not str}
        meta = np.empty((0,) * spec.ndim, spec.dtype)
        return da.blockwise(
            function, labels, *given, token=op.name, new_axes=new, meta=meta, **options
        )

    if len(specs) == 1:
        return [layer(task, specs[0], *arguments, concatenate=whole_axes or None)]
    names = tuple(n for n in specs[0].shape if type(n) is str)
    tuples = layer(task, Spec(names, np.dtype(object)), *arguments, concatenate=whole_axes or None)
    return [
        layer(operator.getitem, each, tuples, names, index, None)
        for index, each in enumerate(specs)
    ]


def _run(
    remote: Remote,
    scalars: Sequence[Any],
    places: Sequence[int],
    params: Sequence[Any],
    *blocks: Any,
) -> Any:
    return remote.op.call(substituted(scalars, places, blocks), params)
