"""Small inputs whose gradients are easy to get wrong, with the right answers in every mode."""

from functools import partial
from math import exp, log, sqrt

import numpy as np
import pytest
from numpy import inf

import opwright_ops as ow

HALF_ROOT = sqrt(0.5)

# An op, its inputs, its params, and for each input the gradient of the sum of the result.
CASES = {
    "a constant term at zero": ("pow", [[0] * 4, [0, 1, 2, 5]], {}, [[0, 1, 0, 0], None]),
    "a length at the origin": ("hypot", [[0, 5], [0, 12]], {}, [[0, 5 / 13], [0, 12 / 13]]),
    "an angle at the origin": ("atan2", [[0, 1], [0, 2]], {}, [[0, 0.4], [0, -0.2]]),
    "infinite log-probabilities": (
        "logaddexp",
        [[-inf, -inf, inf], [-inf, 3, 3]],
        {},
        [[0, 0, 1], [0, 1, 0]],
    ),
    "a special case of the value": ("xlogy", [[0, 2], [5, 4]], {}, [[log(5), log(4)], [0, 0.5]]),
    "equal magnitudes": (
        "hypot",
        [[2, -3], [2, 3]],
        {},
        [[HALF_ROOT, -HALF_ROOT], [HALF_ROOT] * 2],
    ),
    "both sides broadcast": ("multiply", [[[1], [2]], [3, 4, 5]], {}, [[[12], [12]], [3, 3, 3]]),
    "a tie of two": ("maximum", [[2, 0, 5], [2, 1, 3]], {}, [[0.5, 0, 1], [0.5, 1, 0]]),
    "on the bounds": ("clip", [[-2, -1, 0.5, 3, 4]], {"min": -1.0, "max": 3.0}, [[0, 1, 1, 1, 0]]),
    "the kink at zero": ("abs", [[0.0, -0.0, -2, 2]], {}, [[0, 0, -1, 1]]),
    "a norm at the origin": (
        "vector_norm",
        [[[0, 0], [3, -4]]],
        {"axis": 1},
        [[[0, 0], [0.6, -0.8]]],
    ),
    "no spread": ("std", [[2.5] * 4], {}, [[0] * 4]),
    "zeros among the factors": (
        "prod",
        [[[3, 0, 5], [0, 7, 0], [2, 3, 4]]],
        {"axis": 1},
        [[[0, 15, 0], [0, 0, 0], [12, 8, 6]]],
    ),
    "a row that is all masked": (
        "logsumexp",
        [[[-inf, -inf], [-inf, 1.5]]],
        {"axis": 1},
        [[[0, 0], [0, 1]]],
    ),
    "a tie of three": ("max", [[4, 1, 4, 4]], {}, [[1 / 3, 0, 1 / 3, 1 / 3]]),
    "the lower tail": ("expm1", [[-50, -30, 1]], {}, [[exp(-50), exp(-30), exp(1)]]),
}


@pytest.fixture(params=[ow, ow.reference], ids=["compiled", "reference"])
def ops(request):
    return request.param


def by_tape(f, args, index):
    tensors = [ow.asarray(each, requires_grad=True) for each in args]
    f(*tensors).backward()
    return tensors[index].grad.numpy()


def by_grad(f, args, index):
    return ow.grad(f, index)(*args)


def by_recorded_grad(f, args, index):
    return ow.grad(f, index)(*(ow.asarray(each, requires_grad=True) for each in args)).numpy()


def by_forward_mode(f, args, index):
    def along(x):
        return f(*args[:index], x, *args[index + 1 :])

    x = args[index]
    slopes = [ow.jvp(along, (x,), (each.reshape(x.shape),))[1] for each in np.eye(x.size)]
    return np.reshape(slopes, x.shape)


@pytest.mark.parametrize("find", [by_tape, by_grad, by_recorded_grad, by_forward_mode])
@pytest.mark.parametrize(("name", "inputs", "params", "gradients"), CASES.values(), ids=CASES)
def test_gradient(ops, find, name, inputs, params, gradients):
    function = partial(getattr(ops, name), **params)
    args = [np.array(each, float) for each in inputs]
    for index, expected in enumerate(gradients):
        if expected is not None:
            found = find(lambda *xs: ops.sum(function(*xs)), args, index)
            np.testing.assert_allclose(found, np.array(expected, float), rtol=1e-9, strict=True)


def test_the_second_derivative_of_silu_survives_in_both_tails(ops):
    x = np.array([0.0, 30.0, 45.0, -45.0])
    far = -43 * exp(-45)
    expected = np.diag([0.5, -28 * exp(-30), far, far])
    np.testing.assert_allclose(ow.hessian(lambda x: ops.sum(ops.silu(x)))(x), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "x", "slope"), [("asinh", 1e20, 1e-20), ("tanh", 10, 4 * exp(-20))]
)
def test_a_small_float32_gradient_is_not_lost(ops, name, x, slope):
    np.testing.assert_allclose(ow.grad(getattr(ops, name))(np.float32(x)), slope, rtol=1e-6)
