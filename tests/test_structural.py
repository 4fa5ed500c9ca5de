"""The structural ops on ndarrays: their values, the memory that they share, and their errors."""

import warnings

import numpy as np
import pytest
from numpy.exceptions import AxisError
from numpy.testing import assert_array_equal
from structural_cases import CASES, label, parts

import opwright_ops as ow


def assert_same(results, expected):
    for found, wanted in zip(results, expected, strict=True):
        assert_array_equal(np.asarray(found), np.asarray(wanted), strict=True)


@pytest.mark.parametrize("case", CASES, ids=label)
def test_every_route_gives_what_numpy_gives(case):
    function, expected = getattr(ow, case.name), case.expected()
    for route in (function, function, function.__wrapped__, getattr(ow.reference, case.name)):
        results = parts(case.call(route, case.map(np.copy)))
        assert {type(each) for each in results} == {np.ndarray if case.inputs else ow.Tensor}
        assert_same(results, expected)
    tensors = parts(case.call(function, case.map(lambda a: ow.asarray(a, copy=True))))
    assert {type(each) for each in tensors} == {ow.Tensor}
    assert_same(tensors, expected)


@pytest.mark.parametrize("dtype", ["<f8", ">f8"])
@pytest.mark.parametrize(
    "view",
    [
        lambda x: ow.reshape(x, (3, 2)),
        lambda x: ow.broadcast_to(x, (4, 2, 3)),
        lambda x: ow.broadcast_arrays(x, np.ones((4, 1, 1), np.int8))[0],
        lambda x: ow.squeeze(ow.expand_dims(x, 1), 1),
        lambda x: ow.moveaxis(ow.swapaxes(ow.permute_dims(x, (1, 0)), 0, 1), 0, 1),
        lambda x: ow.flip(ow.matrix_transpose(x)),
        lambda x: ow.unstack(ow.unstack(x, 1)[0])[0],
        lambda x: ow.getitem(x, np.s_[1, ::-1]),
        ow.ascontiguousarray,
    ],
)
def test_a_view_sees_a_later_write(view, dtype):
    x = np.zeros((2, 3), dtype)
    seen = view(x)
    ow.fill(x, 7)
    assert (seen == 7).all()


def test_copy_params():
    x = np.arange(6.0).reshape(2, 3)
    assert ow.astype(x, ow.float64, copy=False) is x
    assert not np.shares_memory(ow.astype(x, ow.float64), x)
    assert not np.shares_memory(ow.reshape(x, 6, copy=True), x)
    with pytest.raises(ValueError, match=r"^reshape: .*copy"):
        ow.reshape(x.T, 6, copy=False)


X = np.zeros((2, 3))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (
            ValueError,
            r"reshape: .*\(4, -1\).*'x' has shape \(2, 3\)",
            lambda: ow.reshape(X, (4, -1)),
        ),
        (ValueError, "reshape: a length cannot be negative", lambda: ow.reshape(X, (-2, 3))),
        (ValueError, r"concat: .*axis 1.*\(2, 3\).*\(3, 2\)", lambda: ow.concat([X, X.T])),
        (ValueError, "concat: needs at least one", lambda: ow.concat([])),
        (TypeError, "concat: 'axis' must be an integer", lambda: ow.concat([X], axis=(0, 1))),
        (TypeError, "stack: 'arrays' must be a list", lambda: ow.stack(1.0)),
        (AxisError, "stack: axis 3 is out of bounds", lambda: ow.stack([X], axis=3)),
        (ValueError, "flip: .* twice", lambda: ow.flip(X, (0, -2))),
        (ValueError, "squeeze: axis 0 has length 2", lambda: ow.squeeze(X, 0)),
        (ValueError, r"matmul: axis k .*'x2' has shape \(2, 3\)", lambda: ow.matmul(X, X)),
        (ValueError, "matmul: .* too few dimensions", lambda: ow.matmul(X, 2.0)),
        (ValueError, "vecdot: the arrays differ", lambda: ow.vecdot(X, X[:, :1])),
        (ValueError, "tensordot: the paired axes", lambda: ow.tensordot(X, X, 1)),
        (IndexError, "getitem: index 2 is out of bounds", lambda: ow.getitem(X, 2)),
        (IndexError, "getitem: index 5 is out of bounds", lambda: ow.getitem(X, np.array([5]))),
        (IndexError, "getitem: 'key' must be", lambda: ow.getitem(X, 0.5)),
        (IndexError, "getitem: 3 axes", lambda: ow.getitem(X, (0, 0, 0))),
        (IndexError, "take: index 3 is out of bounds", lambda: ow.take(X, [3], axis=1)),
        (ValueError, "take: 'axis' is needed", lambda: ow.take(X, [0])),
        (TypeError, "take: 'indices' must be integer", lambda: ow.take(X, [0.0], axis=0)),
        (ValueError, "repeat: 'repeats' cannot be negative", lambda: ow.repeat(X, -1)),
        (ValueError, "fill: 'x' is read-only", lambda: ow.fill(np.broadcast_to(X, X.shape), 1)),
        (TypeError, "fill: 'x' must be an array, not list", lambda: ow.fill([1.0], 1)),
        (OverflowError, "fill: 'value' is 300", lambda: ow.fill(np.zeros(1, np.int8), 300)),
        (OverflowError, "full: ", lambda: ow.full(2, 300, dtype=ow.int8)),
        (ValueError, "astype: requires", lambda: ow.astype(X * 1j, ow.float64)),
        (ValueError, "zeros: 'device' must be 'cpu'", lambda: ow.zeros(2, device="cuda")),
        (ZeroDivisionError, "arange: 'step'", lambda: ow.arange(0, 1, 0)),
        (ValueError, "uniform: requires", lambda: ow.uniform(2, 1, 0)),
        (ValueError, "nonzero: needs an array of at least one", lambda: ow.nonzero(1)),
    ],
)
def test_a_bad_call_names_its_op_and_cause(error, message, call):
    with pytest.raises(error, match=f"^{message}"):
        call()


def test_every_spelling_of_a_dtype_is_read_or_refused_without_a_warning():
    with warnings.catch_warnings(action="error"):
        for spelling in ("float32", "single", ">f4", "f", "?", float, np.int8, np.dtype("u2")):
            assert ow.astype(X, spelling).dtype.name == np.dtype(spelling).name
        for spelling in ("a", "|a5", b"a", "f8,a", "(2)f8,f4", [("f", "a")], ("a", 1), "U", ""):
            with pytest.raises(TypeError, match=r"^astype: 'dtype' must be"):
                ow.astype(X, spelling)


@pytest.mark.parametrize("key", [[0, 1, 9], ([0, 1], [0, -9]), (slice(None), [0, 3])])
def test_an_index_out_of_range_writes_nothing(key):
    x = np.zeros((2, 3))
    with pytest.raises(IndexError, match=r"^setitem: index -?\d is out of bounds"):
        ow.setitem(x, key, value=1)
    with pytest.raises(IndexError, match=r"^scatter_add: index 9"):
        ow.scatter_add(x, [0, 9], 1.0, out=x)
    assert not x.any()


@pytest.mark.parametrize(
    "call",
    [
        lambda x, far: ow.getitem(x, far),
        lambda x, far: ow.setitem(x, far, value=1),
        lambda x, far: ow.take(x, far),
        lambda x, far: ow.take_along_axis(x, far),
        lambda x, far: ow.scatter_add(x, far, 1),
    ],
)
def test_a_huge_unsigned_index_does_not_wrap_around(call):
    x = np.zeros(3)
    with pytest.raises(IndexError):
        call(x, np.array([2**64 - 1], np.uint64))
    assert call(x, np.array([2], np.uint64)).size


def test_each_subscript_in_a_loop_is_its_own():
    x = np.zeros((200, 2))
    for row in range(200):
        ow.setitem(x, row, value=row)
    assert [ow.getitem(x, (row, 1)).item() for row in range(200)] == list(range(200))
    assert type(ow.getitem(x, ow.asarray([0]))) is ow.Tensor


def test_out_may_be_an_input():
    x = np.arange(4.0).reshape(2, 2)
    expected = x @ x
    assert ow.matmul(x, x, out=x) is x
    assert_array_equal(x, expected)
    with pytest.raises(ValueError, match=r"^roll: 'out' has shape \(2, 3\)"):
        ow.roll(x, 1, out=X)


def test_promotion():
    small, single = np.ones(2, np.int8), np.ones(2, np.float32)
    assert ow.concat([small, single]).dtype == ow.float32
    assert [each.dtype for each in ow.meshgrid(small, single)] == [ow.int8, ow.float32]
    assert ow.diff(single, prepend=0.5).dtype == ow.float32
    assert ow.isin(small, 300).tolist() == [False, False]
    assert not ow.isin(np.array([2**63 - 1]), np.array([2**63], np.uint64)).any()


def test_overflow_does_not_warn():
    huge = np.array([1e300, -1e300])
    with warnings.catch_warnings(action="error"):
        assert ow.matmul(huge, huge) == np.inf
        assert ow.astype(huge, ow.float32).tolist() == [np.inf, -np.inf]
        assert ow.zeros_like(huge * 1j, dtype=ow.float32).tolist() == [0, 0]


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("length", [5, 2000])
def test_a_stable_sort_keeps_the_order_of_signed_zeros(length, descending):
    x = np.random.default_rng(1).choice([-0.0, 0.0, -1, 1], (length, 3))
    order = np.argsort(-x if descending else x, 0, stable=True)
    assert ow.sort(x, 0, descending).tobytes() == np.take_along_axis(x, order, 0).tobytes()


def test_arange_counts_large_integers_exactly():
    assert np.asarray(ow.arange(0, 2**62 + 1, 2**62)).tolist() == [0, 2**62]


def test_uniform_is_seeded_and_stays_in_its_interval():
    values = np.asarray(ow.uniform(20_000, 0.1, 0.2, seed=3, dtype=ow.float16)).astype(float)
    assert 0.1 <= values.min() < 0.101
    assert 0.199 < values.max() < 0.2
    assert_array_equal(ow.uniform(5, seed=3), ow.uniform(5, seed=3))
    assert not np.array_equal(ow.uniform(5), ow.uniform(5))


def test_the_functions_about_dtypes_and_shapes():
    assert ow.finfo(ow.complex64) == ow.finfo(np.ones(1, np.float32))
    assert (ow.finfo(ow.float32).eps, ow.iinfo(ow.asarray([1])).max) == (2.0**-23, 2**63 - 1)
    assert ow.can_cast(ow.uint8, ow.int16)
    assert not ow.can_cast(ow.int8, ow.uint64)
    assert ow.isdtype(ow.uint8, ("bool", "integral"))
    assert not ow.isdtype(ow.bool, ("numeric", ow.int8))
    assert ow.result_type(ow.asarray(X, dtype=ow.float32), ow.int8, 1j) == ow.complex64
    assert ow.broadcast_shape((2, 1), 3, ()) == (2, 3)
    assert list(ow.__array_namespace_info__().dtypes(kind="real floating")) == [
        "float32",
        "float64",
    ]
    with pytest.raises(ValueError, match=r"^broadcast_shapes: shapes \(2,\), \(3,\)"):
        ow.broadcast_shapes((2,), (3,))
    with pytest.raises(ValueError, match=r"^finfo: int8 is not floating"):
        ow.finfo(ow.int8)
