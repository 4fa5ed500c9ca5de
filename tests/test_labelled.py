"""Ops on xarray's and pandas' objects, and on other classes that define `__array_ufunc__`."""

from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal

import opwright
import opwright_ops as ow

GRID = xr.DataArray(np.arange(6.0).reshape(2, 3), {"y": [1, 2], "x": list("abc")}, name="grid")
LINE = xr.DataArray([10.0, 20.0, 30.0], {"x": list("cad")})
SERIES = pd.Series([1.0, 2.0, 3.0], list("abc"), name="s")
FRAME = pd.DataFrame({"a": [1, 2], "b": np.array([3, 4], np.float32)}, [5, 6])


@pytest.fixture(scope="module")
def loaded():
    return opwright.load(Path(__file__).with_name("interop.yaml"))


@pytest.fixture(params=["c", "numpy"])
def ops(request, loaded):
    return loaded if request.param == "c" else loaded.reference


def test_xarray_aligns_as_its_arithmetic_does():
    dataset = xr.Dataset({"p": GRID, "q": LINE})
    pairs = [(GRID, LINE), (LINE, GRID.T), (dataset, LINE), (dataset, dataset[["q"]])]
    for left, right in [*pairs, (GRID.variable, LINE.variable), (GRID, np.ones(3)), (2, GRID)]:
        xr.testing.assert_equal(ow.subtract(left, right), left - right)
    with xr.set_options(arithmetic_join="outer"):
        xr.testing.assert_equal(ow.subtract(GRID, LINE), GRID - LINE)
    xr.testing.assert_identical(ow.astype(GRID, np.int8), GRID.astype(np.int8))


def test_xarray_with_several_outputs_and_an_optional_input(ops):
    xr.testing.assert_allclose(ops.polar(GRID, 0.5).up, GRID * np.sin(0.5))
    xr.testing.assert_allclose(ops.polar(GRID, 0.5, LINE).across, GRID * np.cos(0.5) + LINE)


def test_xarray_on_dask_stays_lazy(ops):
    result = ops.polar(GRID.chunk(x=2), LINE).up
    assert isinstance(result.data, da.Array)
    xr.testing.assert_allclose(result.compute(), GRID * np.sin(LINE))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (SERIES, 2),
        (SERIES, SERIES[::-1]),
        (SERIES, pd.Series([1, 2], ["d", "a"])),
        (pd.Series([1, 2, 3], [0, 0, 1]), pd.Series([4, 5, 6], [1, 0, 0])),
        (FRAME.stack(), FRAME.stack()[::-1]),
        (FRAME.rename_axis("row").stack(), FRAME.a.rename_axis("row")),
        (np.arange(3), SERIES),
        (SERIES.astype("Int8"), pd.Series([1, None], ["c", "a"], "Int8")),
        (FRAME, 2),
        (FRAME, FRAME.iloc[::-1, ::-1]),
        (FRAME, pd.DataFrame({"b": [1.0, 2.0], "z": [3.0, 4.0]}, [6, 7])),
        (FRAME.astype(float), SERIES),
        (FRAME.astype("Float64"), np.arange(2.0)),
        (FRAME.iloc[:, :0], 2),
        (FRAME.set_axis(["a", "a"], axis=1), 2),
        (pd.Index([1, 2], name="i"), 0.5),
    ],
)
def test_pandas_aligns_as_its_arithmetic_does(left, right):
    wanted = left - right
    same = {pd.Series: assert_series_equal, pd.DataFrame: assert_frame_equal}
    same.get(type(wanted), assert_index_equal)(ow.subtract(left, right), wanted)


def test_pandas_with_several_outputs_and_an_optional_input(ops):
    across, up = ops.polar(SERIES, SERIES[::-1], SERIES[:2])
    assert_series_equal(across, SERIES * np.cos(SERIES) + SERIES[:2])
    assert_series_equal(up, SERIES * np.sin(SERIES))
    assert_frame_equal(ops.polar(FRAME[["a"]], 0.5).up, FRAME[["a"]] * np.sin(0.5))


def test_pandas_follows_our_promotion():
    assert ow.sin(pd.Series([1], dtype="int8")).dtype == np.float64
    assert ow.sin(FRAME).dtypes.tolist() == [np.float64, np.float32]


def test_na_is_kept():
    values = pd.Series([4, None], dtype="Int32")
    assert_series_equal(ow.sqrt(values), pd.Series([2, None], dtype="Float64"))
    assert_series_equal(ow.greater(values, 1), pd.Series([True, None], dtype="boolean"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ow.sum(SERIES), "sum: only elementwise ops take pandas"),
        (lambda: ow.softmax(GRID), "softmax: only elementwise ops take xarray"),
        (lambda: ow.concat([SERIES, SERIES]), "only elementwise"),
        (lambda: ow.exp(SERIES, out=np.ones(3)), "cannot write in place"),
        (lambda: ow.add(SERIES, LINE), "cannot mix pandas and xarray"),
        (lambda: ow.add(SERIES, pd.NA), "must be a Series"),
        (lambda: ow.exp(SERIES.astype("category")), "not dtype category"),
        (lambda: ow.add(SERIES.astype("Float64"), 1j), "no complex128 that can hold NA"),
        (lambda: ow.where(SERIES[:2] > 1, SERIES, 0), "'condition' lacks some labels"),
    ],
)
def test_labels_are_never_dropped(call, message):
    with pytest.raises(TypeError, match=message):
        call()


class Wrapped:
    def __init__(self, array, by=None):
        self.array, self.dtype, self.by = array, array.dtype, by

    def __array_ufunc__(self, ufunc, method, *inputs):
        result = ufunc(*(getattr(each, "array", each) for each in inputs))
        return (
            tuple(Wrapped(e, ufunc) for e in result) if ufunc.nout > 1 else Wrapped(result, ufunc)
        )


def test_a_foreign_class_gets_a_ufunc_with_our_promotion():
    small = np.array([-2, 1], np.int8)
    for call in (
        ow.sin,
        lambda x: ow.elu(x, 2.0),
        lambda x: ow.clip(x, max=0),
        lambda x: ow.less(x, 300),
    ):
        result = call(Wrapped(small))
        assert isinstance(result.by, np.ufunc)
        assert_array_equal(result.array, call(small), strict=True)
    with pytest.raises(TypeError, match="only elementwise"):
        ow.sum(Wrapped(small))


def test_a_foreign_class_with_several_outputs(ops):
    assert_allclose(ops.polar(Wrapped(np.ones(2)), 0.5).up.array, np.sin([0.5, 0.5]))
    with pytest.raises(ValueError, match="polar: requires r >= 0"):
        ops.polar(Wrapped(-np.ones(2)), 0.5)


def test_ufuncs():
    x = np.array([0.5, -1, 2], np.float32)
    assert_array_equal(ow.gelu.ufunc(x), ow.gelu(x), strict=True)
    assert_array_equal(ow.add.ufunc(x, x), x + x, strict=True)
    assert_array_equal(ow.where.ufunc(x > 0, x, -x), abs(x), strict=True)
    assert_allclose(ow.logaddexp.ufunc.accumulate(x), np.logaddexp.accumulate(x), rtol=1e-6)
    assert ow.hypot.ufunc.outer(x, x).shape == (3, 3)
    assert not hasattr(ow.sum, "ufunc")
    assert not hasattr(ow.reference.add, "ufunc")
