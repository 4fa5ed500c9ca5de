"""Tensor as an array: conversions, operators, NumPy's protocols, pickling and its repr."""

import copy
import math
import operator
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opwright_ops as ow


def leaf(values=(1.0, 2.0, 4.0), dtype=None):
    return ow.asarray(values, dtype=dtype, requires_grad=True)


def test_asarray_shares_memory_unless_it_must_copy():
    x = np.arange(3.0)
    assert np.shares_memory(ow.asarray(x).numpy(), x)
    assert np.shares_memory(ow.asarray(x, copy=False).numpy(), x)
    assert not np.shares_memory(ow.asarray(x, copy=True).numpy(), x)
    assert ow.asarray(x, dtype=ow.float32).dtype == np.float32
    assert ow.asarray(x.astype(x.dtype.newbyteorder())).dtype.isnative
    for source in (x, ow.asarray(x)):
        with pytest.raises(ValueError, match="asarray"):
            ow.asarray(source, dtype=ow.float32, copy=False)


@pytest.mark.parametrize(
    ("value", "options", "error"),
    [
        ("text", {}, TypeError),
        (None, {"dtype": np.float64}, TypeError),
        ([object()], {}, TypeError),
        (np.ma.array([1.0], mask=[True]), {}, TypeError),
        ([[1.0], [1.0, 2.0]], {}, ValueError),
        (300, {"dtype": np.int8}, OverflowError),
        ([1.0], {"device": "cuda"}, ValueError),
        ([1, 2], {"requires_grad": True}, TypeError),
        ([1j], {"requires_grad": True}, TypeError),
    ],
)
def test_asarray_refuses(value, options, error):
    with pytest.raises(error):
        ow.asarray(value, **options)


def test_asarray_of_a_tensor_keeps_its_history_and_leaves_it_alone():
    t = leaf()
    assert ow.asarray(t) is t
    ow.sum(ow.asarray(t, copy=True) * ow.asarray(t, dtype=ow.float32)).backward()
    assert t.grad.tolist() == [2, 4, 8]
    plain = ow.asarray([1.0])
    assert ow.asarray(plain, requires_grad=True).requires_grad
    assert not plain.requires_grad


def test_a_copy_of_a_leaf_is_not_that_leaf():
    t = leaf()
    twin = ow.asarray(t, copy=True)
    twin += 1
    assert twin.grad is None
    assert t.tolist() == [1, 2, 4]


def test_reshaping_the_source_array_does_not_reshape_the_tensor():
    x = np.arange(4.0)
    t = ow.asarray(x)
    x.resize((2, 2))
    assert t.shape == (4,)


def test_attributes():
    t = ow.asarray(np.arange(6.0).reshape(2, 3))
    assert (t.shape, t.ndim, t.size, t.dtype, len(t)) == ((2, 3), 2, 6, np.float64, 2)
    assert t.T.shape == t.mT.shape == (3, 2)
    assert [row.tolist() for row in t] == [[0, 1, 2], [3, 4, 5]]
    assert t.to_device(t.device) is t
    assert t.__array_namespace__() is t.__array_namespace__(api_version="2025.12") is ow
    with pytest.raises(ValueError, match="not supported"):
        t.__array_namespace__(api_version="1999.12")
    with pytest.raises(ValueError, match="2 axes"):
        _ = t[0].T
    for convert in (len, iter):
        with pytest.raises(TypeError, match="0-d"):
            convert(t[0, 0])


def test_python_scalars():
    assert (float(leaf(2.5)), int(leaf(2.5)), complex(leaf(2.5))) == (2.5, 2, 2.5 + 0j)
    assert not ow.asarray(0.0)
    assert "abc"[ow.asarray(1)] == "b"
    assert f"{leaf(2.5):.2f}" == "2.50"
    for convert, value in [(float, [1.0, 2.0]), (float, 1j), (operator.index, 1.0)]:
        with pytest.raises(TypeError):
            convert(ow.asarray(value))
    with pytest.raises(ValueError, match="ambiguous"):
        bool(leaf())


def test_an_op_with_no_input_gives_a_tensor():
    for _ in range(2):
        assert type(ow.zeros(3)) is type(ow.reference.arange(3)) is ow.Tensor


ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
BITWISE = ["and_", "or_", "xor", "lshift", "rshift"]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]


@pytest.mark.parametrize("name", ARITHMETIC + BITWISE + COMPARISONS)
@pytest.mark.parametrize("other", [3, np.int64(3), np.array([3, 2, 1]), [3, 2, 1]], ids=repr)
def test_operators_keep_their_order(name, other):
    function, x = getattr(operator, name), np.array([1, 2, 5])
    t = ow.asarray(x)
    for found, expected in [
        (function(t, other), function(x, other)),
        (function(other, t), function(other, x)),
    ]:
        assert type(found) is ow.Tensor
        assert_array_equal(found.numpy(), expected, strict=True)


@pytest.mark.parametrize("name", ARITHMETIC + BITWISE)
def test_in_place_operators_write_to_the_same_memory(name):
    function = getattr(operator, "i" + name.rstrip("_"))
    x = np.array([1, 2, 5], float if name in ARITHMETIC else int)
    expected, t = function(x.copy(), 2), ow.asarray(x)
    assert function(t, 2) is t
    assert_array_equal(x, expected)


def test_unary_operators_and_matmul():
    t = ow.asarray([[1, -2], [3, 4]])
    x = t.numpy().copy()
    for function in (operator.neg, operator.pos, abs, operator.invert, lambda a: a @ x.T):
        assert function(t).tolist() == function(x).tolist()
    assert (x.T @ t).tolist() == (x.T @ x).tolist()


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (lambda t: 3 - t, [-1, -1, -1]),
        (lambda t: 3 / t, [-3, -0.75, -0.1875]),
        (lambda t: np.ones(3) - t, [-1, -1, -1]),
        (lambda t: np.float64(2) * t, [2, 2, 2]),
        (lambda t: 2**t, np.log(2) * np.array([2, 4, 16])),
        (np.arctan, [0.5, 0.2, 1 / 17]),
        (lambda t: np.maximum(1.5, t), [0, 1, 1]),
    ],
)
def test_reflected_operators_and_ufuncs_keep_the_graph(function, slope):
    t = leaf()
    ow.sum(function(t)).backward()
    assert_allclose(t.grad, slope, rtol=1e-14)


def test_operators_leave_strangers_their_turn():
    class Stranger:
        def __radd__(self, other):
            return "mine"

    t = leaf()
    assert t + Stranger() == "mine"
    assert operator.eq(t, None) is False
    assert {t: 1}[t] == 1
    with pytest.raises(TypeError):
        t * "text"


@pytest.mark.parametrize(
    "function",
    [
        np.asarray,
        np.sum,
        np.mean,
        np.sort,
        np.deg2rad,
        np.linalg.norm,
        lambda t: np.concatenate([t, t]),
        lambda t: np.sin(t, dtype=np.float32),
        lambda t: operator.iadd(np.ones(3), t),
        lambda t: ow.sin(t, out=np.ones(3)),
        lambda t: ow.setitem(np.ones(3), ..., value=t),
        lambda t: ow.asarray([t, t]),
        lambda t: ow.sin([t, t]),
    ],
)
def test_nothing_loses_a_gradient_silently(function):
    with pytest.raises(TypeError, match="lose the gradient"):
        function(leaf())
    expected = np.asarray(function(np.array([1.0, 2.0, 4.0])))
    assert_array_equal(function(leaf().detach()), expected)
    with ow.no_grad():
        assert_array_equal(function(leaf()), expected)


def test_math_functions_cannot_hide_in_a_differentiated_function():
    with pytest.raises(TypeError, match="lose the gradient"):
        ow.grad(lambda x: x * math.sin(x))(1.0)
    assert ow.grad(lambda x: x * x.item())(3.0) == 3


def test_dlpack_shares_memory_where_no_gradient_is_lost():
    x = np.arange(3.0)
    assert np.shares_memory(np.from_dlpack(ow.from_dlpack(x)), x)
    assert not np.shares_memory(ow.from_dlpack(x, copy=True).numpy(), x)
    with pytest.raises(BufferError, match="lose the gradient"):
        np.from_dlpack(leaf())


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))]
)
def test_a_leaf_is_pickled_and_copied_with_its_gradient(clone):
    t = leaf(dtype=ow.float32)
    ow.sum(t * t).backward()
    twin = clone(t)
    ow.sum(twin).backward()
    assert (twin.dtype, twin.tolist(), twin.grad.tolist()) == (np.float32, [1, 2, 4], [3, 5, 9])
    assert t.grad.tolist() == [2, 4, 8]
    with pytest.raises(TypeError, match="history"):
        clone(t * 2)


def run(code, given=b""):
    done = subprocess.run([sys.executable, "-c", code], input=given, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def test_an_unpickled_tensor_has_its_operators():
    code = "import pickle, sys; print((3 - pickle.load(sys.stdin.buffer)).tolist())"
    assert run(code, pickle.dumps(leaf())) == "[2.0, 1.0, -1.0]"


def test_ops_on_ndarrays_import_none_of_the_tape():
    code = "import sys, opwright_ops as ow; ow.sin(1.0); print(*sys.modules)"
    assert "autograd" not in run(code)


def test_repr():
    assert repr(leaf()) == "Tensor([1., 2., 4.], dtype=float64, requires_grad=True)"
    assert repr(ow.asarray([[1], [2]], dtype=ow.int8)) == "Tensor([[1],\n        [2]], dtype=int8)"
    assert repr(ow.asarray(np.zeros((0, 2)))) == "Tensor([], shape=(0, 2), dtype=float64)"


def test_a_tensor_after_a_number_in_a_list_of_arrays_is_seen():
    assert ow.grad(lambda x: ow.prod(ow.stack([3.0, x])))(2.0) == 3
    assert type(ow.stack([3.0, ow.asarray(2.0)])) is ow.Tensor


def test_a_write_of_a_tensor_into_a_list_is_refused():
    with pytest.raises(TypeError, match="fill: 'x' must be an array, not list"):
        ow.fill([1.0, 2.0], ow.asarray(3.0))


def test_a_0d_tensor_serves_as_a_number_unless_it_needs_a_gradient():
    stop = ow.asarray(2.0)
    assert ow.linspace(0, stop, 3).tolist() == [0, 1, 2]
    stop *= 2
    assert ow.linspace(0, stop, 3).tolist() == [0, 2, 4]
    stop.requires_grad = True
    with pytest.raises(TypeError, match=r"linspace: 'stop'.*requires_grad"):
        ow.linspace(0, stop, 3)


def test_scipy_runs_on_tensors_and_is_differentiated():
    script = """
import numpy as np, opwright_ops as ow
from scipy.special import logsumexp, softmax
x = np.array([[1.0, 2.0, 1000.0], [3.0, 3.0, -np.inf]])
value = logsumexp(ow.asarray(x), axis=1)
assert type(value) is ow.Tensor
np.testing.assert_allclose(value, [1000, 3 + np.log(2)])
np.testing.assert_allclose(ow.grad(lambda x: ow.sum(logsumexp(x, axis=1)))(x), softmax(x, axis=1))
"""
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
