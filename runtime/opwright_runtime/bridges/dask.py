"""Runs an op on Dask arrays: it adds tasks to their graph, and computes nothing."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from ..autograd.arrays import cast, flatten, promoted, regroup
from ..dispatch import Kind, kind_of
from ..dtypes import pick
from ..inference import REFUSALS, Spec, refusal
from ..operands import operand, operands, typed
from ..signature import Typing
from . import dask_blocks, dask_folds, dask_structure

if TYPE_CHECKING:
    from ..op import Op


def apply(op: Op, inputs: Sequence[Any], params: Sequence[Any], out: Any) -> Any:
    if out is not None or op.signature.effect == "inplace":
        raise TypeError(f"{op.name}: cannot write in place with Dask arrays; use a new result")
    inputs = operands(op.signature, inputs, _operand)
    known = regroup(map(_spec, flatten(inputs)), inputs)
    keyed = [
        tuple(map(_spec, each)) if index in op.signature.index_params and each else each
        for index, each in enumerate(params)
    ]
    specs = op.infer(known, keyed)
    typing, inputs = typed(op.signature, inputs, params)

    results: Sequence[Any] | None
    if op.definition.fold:
        results = [dask_folds.fold(op, typing, inputs[0], params)]
    elif specs is not None and dask_structure.covers(op):
        results = dask_structure.run(op, typing, inputs, params, specs)
    elif results := dask_blocks.by_rows(op, inputs, params):
        pass
    elif specs and (op.definition.elementwise or op.definition.cores):
        results = dask_blocks.by_cores(op, inputs, params, specs)
    elif pick(op.definition.formula, typing.dtype):
        results = _through_formula(op, typing, inputs, params)
    else:
        raise TypeError(
            f"{op.name}: there is no lazy form of it for Dask arrays; compute() them first"
        )
    return op.result(results)


def _operand(value: Any, op: str, name: str) -> Any:
    cls: type = type(value)
    if isinstance(value, da.Array):
        operand(np.empty(0, value.dtype), op, name)
        return value
    if kind_of(cls):
        raise TypeError(f"{op}: '{name}' must be a Dask array, not a Dask {cls.__name__}")
    value = operand(value, op, name)
    return da.asarray(value) if isinstance(value, np.ndarray) else value


def _spec(value: Any) -> Any:
    if not isinstance(value, da.Array):
        return value
    return Spec(dask_blocks.known_shape(value), value.dtype)


def _through_formula(
    op: Op, typing: Typing, inputs: Sequence[Any], params: Sequence[Any]
) -> list[Any]:
    """As a sequence of lazy calls, so that a row may lie across many blocks."""
    formula = pick(op.definition.formula, typing.dtype)
    assert formula is not None
    ow = op.kernels.namespaces[0]
    arguments = (*op.kernels.namespaces, typing.dtype, *promoted(ow, op.signature, typing, inputs))
    try:
        values = op.outputs(formula(*arguments, *params))
    except REFUSALS as error:
        raise refusal(error, op.definition, inputs) from error
    results = [
        da.asarray(cast(ow, value, typing.outputs[index % len(typing.outputs)])).copy()
        for index, value in enumerate(values)
    ]
    condition = pick(op.definition.requires, typing.dtype)
    if condition and condition.on_elements:
        holds = da.asarray(ow.all(condition.holds(*arguments, *params)))
        check = partial(_provided, f"{op.name}: requires {condition.text}")
        results = [da.map_blocks(check, each, holds, meta=each._meta) for each in results]
    return results


def _provided(problem: str, block: Any, holds: Any) -> Any:
    if not holds:
        raise ValueError(problem)
    return block


opwright_kind = Kind("dask", apply)
