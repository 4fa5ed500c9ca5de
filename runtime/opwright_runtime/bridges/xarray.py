"""Runs an elementwise op on xarray's objects, which are aligned as in their own arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import xarray as xr

from ..dispatch import Kind, kind_of
from ..operands import operand, operands
from .labelled import check_pointwise

if TYPE_CHECKING:
    from ..op import Op


def apply(op: Op, inputs: Sequence[Any], params: Sequence[Any], out: Any) -> Any:
    check_pointwise(op, out, "xarray", ".data, or use xarray.apply_ufunc with core dimensions")
    inputs = operands(op.signature, inputs, _operand)
    places = [index for index, each in enumerate(inputs) if hasattr(each, "dims")]

    def on_data(*arrays: Any) -> Any:
        given = dict(enumerate(inputs)) | dict(zip(places, arrays, strict=True))
        results = op.outputs(op.call(list(given.values()), params))
        return tuple(results) if op.pack else results[0]

    join = xr.get_options()["arithmetic_join"]
    result = xr.apply_ufunc(
        on_data,
        *(inputs[index] for index in places),
        output_core_dims=[()] * len(op.signature.outputs),
        join=join,
        dataset_join=join,
        dataset_fill_value=float("nan"),
        dask="allowed",
    )
    return op.result(result if op.pack else [result])


def _operand(value: Any, op: str, name: str) -> Any:
    cls: type = type(value)
    if isinstance(value, xr.DataArray | xr.Dataset | xr.Variable):
        return value
    if kind_of(cls):
        raise TypeError(
            f"{op}: '{name}' must be a DataArray, a Dataset or a Variable, not a {cls.__name__}"
        )
    return operand(value, op, name)


opwright_kind = Kind("xarray", apply)
