"""Runs an elementwise op on pandas' objects, which are aligned as in their own arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..dispatch import Kind
from ..shapes.lengths import stretches
from .labelled import check_pointwise, labelled_operands

if TYPE_CHECKING:
    from ..op import Op

_NULLABLE = {
    "b": pd.arrays.BooleanArray,
    "i": pd.arrays.IntegerArray,
    "u": pd.arrays.IntegerArray,
    "f": pd.arrays.FloatingArray,
}


def apply(op: Op, inputs: Sequence[Any], params: Sequence[Any], out: Any) -> Any:
    check_pointwise(op, out, "pandas", ".to_numpy()")
    inputs = labelled_operands(op, inputs, (pd.Series, pd.DataFrame, pd.Index))
    if any(isinstance(each, pd.DataFrame) for each in inputs):
        return op.result(_frames(op, inputs, params))

    labelled = [each for each in inputs if isinstance(each, pd.Series | pd.Index)]
    name = labelled[0].name
    if not all(each.name is name or (each.name == name) is True for each in labelled):
        name = None
    index = _align(op, inputs, {pd.Series: 0})
    _check_fit(op, inputs, (len(labelled[0] if index is None else index),))
    results = _on_columns(op, inputs, params)
    if index is None:
        return op.result([pd.Index(each, name=name, copy=False) for each in results])
    return op.result([pd.Series(each, index, name=name, copy=False) for each in results])


def _align(op: Op, inputs: list[Any], axes: dict[type, int]) -> Any:
    """Gives one axis of the inputs the same labels, which it returns. `axes` has it by class."""
    found = [
        (place, axis)
        for place, each in enumerate(inputs)
        for cls, axis in axes.items()
        if isinstance(each, cls)
    ]
    own = [inputs[place].axes[axis] for place, axis in found]
    if all(each.equals(own[0]) for each in own):
        return own[0] if own else None
    # Only the positions are aligned, so that pandas says how: by level, or for repeated labels.
    tables = [pd.DataFrame({at: np.arange(len(each))}, each) for at, each in enumerate(own)]
    joined = reduce(lambda a, b: pd.concat(a.align(b, axis=0), axis=1), tables)
    for at, (place, axis) in enumerate(found):
        positions = joined[at].fillna(-1).to_numpy(np.intp)
        numbered = inputs[place].set_axis(range(len(own[at])), axis=axis)
        inputs[place] = numbered.reindex(positions, axis=axis).set_axis(joined.index, axis=axis)
        if (positions < 0).any() and np.dtype(bool) in np.ravel(numbered.dtypes).tolist():
            raise TypeError(
                f"{op.name}: '{op.signature.names[place]}' lacks some labels, and bool has no "
                "missing value; align it first, or use the dtype 'boolean'"
            )
    return joined.index


def _check_fit(op: Op, inputs: Sequence[Any], shape: tuple[int, ...]) -> None:
    for name, each in zip(op.signature.names, inputs, strict=False):
        if not stretches(getattr(each, "shape", ()), shape):
            raise ValueError(
                f"{op.name}: '{name}' has shape {each.shape}, but the labels have shape {shape}"
            )


def _frames(op: Op, inputs: list[Any], params: Sequence[Any]) -> list[Any]:
    """A Series goes with the columns."""
    index = _align(op, inputs, {pd.DataFrame: 0})
    columns = _align(op, inputs, {pd.DataFrame: 1, pd.Series: 0})
    shape = (len(index), len(columns))
    _check_fit(op, inputs, shape)
    if all(map(_is_plain, inputs)):
        arrays = [np.asarray(each) if hasattr(each, "shape") else each for each in inputs]
        results = op.outputs(op.call(arrays, params))
        return [pd.DataFrame(each, index, columns, copy=False) for each in results]

    def column(value: Any, at: int) -> Any:
        if isinstance(value, pd.DataFrame):
            return value.iloc[:, at]
        if isinstance(value, pd.Series | pd.Index):
            return pd.Series(value.array[[at % len(value)]])
        return np.broadcast_to(value, shape)[:, at] if getattr(value, "ndim", 0) else value

    found = [_on_columns(op, [column(e, at) for e in inputs], params) for at in range(shape[1])]
    return [
        pd.DataFrame(
            {at: each[output] for at, each in enumerate(found)}, range(shape[0]), copy=False
        )
        .set_axis(index, axis=0)
        .set_axis(columns, axis=1)
        for output in range(len(op.signature.outputs))
    ]


def _is_plain(value: Any) -> bool:
    """Whether it is an ndarray of one dtype, but for its labels."""
    if isinstance(value, pd.DataFrame):
        dtypes = set(value.dtypes)
        return len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype)
    return not hasattr(value, "dtype") or isinstance(value.dtype, np.dtype)


def _on_columns(op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> Sequence[Any]:
    """If an input is nullable so are the results, which are NA wherever an input is."""
    arrays, masks = list(inputs), []
    for place, each in enumerate(inputs):
        if _is_plain(each):
            arrays[place] = np.asarray(each) if hasattr(each, "shape") else each
            continue
        dtype = getattr(each.dtype, "numpy_dtype", np.dtype(object))
        if dtype.kind not in _NULLABLE:
            raise TypeError(
                f"{op.name}: '{op.signature.names[place]}' must hold booleans or numbers, "
                f"not dtype {each.dtype}"
            )
        arrays[place] = each.to_numpy(dtype, na_value=dtype.type(0))
        masks.append(np.asarray(each.isna()))
    if not masks:
        return op.outputs(op.call(arrays, params))

    # What stands for NA is left out, since it might break one of the op's conditions.
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    missing = reduce(np.logical_or, masks, np.zeros(shape, bool))
    present = [np.broadcast_to(e, shape)[~missing] if np.ndim(e) else e for e in arrays]
    results = []
    for values in op.outputs(op.call(present, params)):
        if values.dtype.kind not in _NULLABLE or values.dtype == np.float16:
            raise TypeError(f"{op.name}: pandas has no {values.dtype} that can hold NA")
        filled = np.zeros(shape, values.dtype)
        filled[~missing] = values
        results.append(_NULLABLE[values.dtype.kind](filled, missing.copy()))
    return results


opwright_kind = Kind("pandas", apply)
