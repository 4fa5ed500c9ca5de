"""Runs an elementwise op on xarray's objects, which are aligned as in their own arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import xarray as xr

from ..autograd.arrays import substituted
from ..dispatch import Kind
from .labelled import check_pointwise, labelled_operands

if TYPE_CHECKING:
    from ..op import Op


def apply(op: Op, inputs: Sequence[Any], params: Sequence[Any], out: Any) -> Any:
    check_pointwise(op, out, "xarray", ".data, or use xarray.apply_ufunc with core dimensions")
    inputs = labelled_operands(op, inputs, (xr.DataArray, xr.Dataset, xr.Variable))
    places = [index for index, each in enumerate(inputs) if hasattr(each, "dims")]

    def on_data(*arrays: Any) -> Any:
        results = op.outputs(op.call(substituted(inputs, places, arrays), params))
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


opwright_kind = Kind("xarray", apply)
