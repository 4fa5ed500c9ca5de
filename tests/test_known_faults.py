"""Small inputs that are easy to get wrong, with the right answers."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy import inf, nan

import opwright_ops
from opwright_runtime import _core

# Long enough for whole vectors and a tail, which must agree.
REPEATS = 37


@pytest.fixture(params=[opwright_ops, opwright_ops.reference], ids=["compiled", "reference"])
def ops(request):
    return request.param


def array(dtype, *values):
    return np.tile(np.array(values, dtype), REPEATS)


def assert_same(actual, expected, rtol=0):
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=0, strict=True)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
def test_dividing_the_lowest_integer_by_minus_one_wraps(ops, dtype):
    lowest = np.iinfo(dtype).min
    x1, x2 = array(dtype, lowest, 9), array(dtype, -1, -1)
    assert_same(ops.floor_divide(x1, x2), array(dtype, lowest, -9))
    assert_same(ops.remainder(x1, x2), array(dtype, 0, 0))


@pytest.mark.parametrize("name", ["floor_divide", "remainder", "fmod"])
def test_an_integer_divisor_of_zero_gives_zero(ops, name):
    assert_same(getattr(ops, name)(array("int32", 7, -7, 0), 0), array("int32", 0, 0, 0))


def test_remainder_has_the_sign_of_the_divisor(ops):
    result = ops.remainder(array("int64", 7, -7, -7, 7, -8), array("int64", -2, 2, -2, 2, 4))
    assert_same(result, array("int64", -1, 1, -1, 1, 0))


def test_a_shift_past_the_width_gives_zero(ops):
    counts = array("uint8", 7, 8, 9, 32, 33, 64)
    result = ops.bitwise_left_shift(np.full_like(counts, 129), counts)
    assert_same(result, array("uint8", 128, 0, 0, 0, 0, 0))


def test_a_negative_integer_exponent_is_refused(ops):
    with pytest.raises(ValueError, match="pow"):
        ops.pow(array("int32", 3, 3, 1), array("int32", 2, -1, -4))


def test_a_python_integer_is_compared_without_wrapping(ops):
    assert_same(ops.less(array("uint8", 0, 50, 255), 300), array("bool", True, True, True))


def test_clip_takes_bounds_outside_the_dtype(ops):
    x = array("int8", -128, 0, 127)
    assert_same(ops.clip(x, min=-500, max=500), x)


def test_a_python_float_keeps_its_digits(ops):
    assert_same(ops.multiply(array("float64", 1, 2), 0.3), array("float64", 0.3, 0.6))


def test_a_whole_float_exponent_makes_a_float_power(ops):
    result = ops.pow(array("int32", 1, 2, 4), -3.0)
    assert_same(result, array("float64", 1, 0.125, 0.015625), rtol=1e-15)


def test_the_power_one_half_is_not_the_square_root(ops):
    assert_same(ops.pow(array("float64", -0.0, -inf, 9), 0.5), array("float64", 0.0, inf, 3))


def test_fmod_is_exact_where_the_quotient_overflows(ops):
    result = ops.fmod(array("float32", 2e38), array("float32", 0.003))
    assert_same(result, array("float32", 0.0016884059))


def test_minimum_and_maximum_order_the_zeros(ops):
    x1, x2 = array("float32", 0.0, -0.0), array("float32", -0.0, 0.0)
    assert_same(ops.minimum(x1, x2), array("float32", -0.0, -0.0))
    assert_same(ops.maximum(x1, x2), array("float32", 0.0, 0.0))


def test_minimum_and_maximum_keep_a_nan_on_either_side(ops):
    x1, x2 = array("float32", nan, 2, 1), array("float32", 2, nan, 3)
    assert_same(ops.minimum(x1, x2), array("float32", nan, nan, 1))
    assert_same(ops.maximum(x1, x2), array("float32", nan, nan, 3))


def test_exp_gives_subnormal_results(ops):
    result = ops.exp(array("float32", -88.5, -90, -92))
    assert_same(result, array("float32", 3.672302e-39, 8.19401e-40, 1.10895e-40), rtol=1e-4)


def test_sinh_is_finite_where_only_the_exponential_overflows(ops):
    result = ops.sinh(array("float32", 89.1, -89.3, 1e-6))
    assert_same(result, array("float32", 2.480891e38, -3.030181e38, 1e-6), rtol=1e-5)


def test_gelu_has_its_limits_at_the_infinities(ops):
    result = ops.gelu(array("float32", inf, 30, -inf))
    assert_same(result, array("float32", inf, 30, -0.0), rtol=1e-6)


def test_gelu_does_not_cancel_in_the_lower_tail(ops):
    expected = array("float32", -1.5289528e-5, -8.958688e-12, -2.1017256e-27)
    assert_same(ops.gelu(array("float32", -4.5, -7, -11)), expected, rtol=1e-4)


def test_lgamma_is_infinite_at_its_poles_and_at_both_infinities(ops):
    assert_same(ops.lgamma(array("float64", -inf, inf, 0, -2)), array("float64", *[inf] * 4))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("exponent", [2, 2.0, -1, 0.5])
def test_a_scalar_exponent_gives_the_bits_of_an_array_of_it(dtype, exponent):
    specials = [0.0, -0.0, np.inf, -np.inf, np.nan, np.finfo(dtype).max, np.finfo(dtype).tiny]
    x = np.array([*specials, *np.random.default_rng(0).normal(0, 9, 500)], dtype)
    found = []
    for given in (exponent, np.full_like(x, exponent)):
        value, pullback = opwright_ops.vjp(
            lambda base, given=given: opwright_ops.pow(base, given), x
        )
        both = np.stack([value, *pullback(np.ones_like(x))])
        found.append(np.where(np.isnan(both), np.nan, both).tobytes())
    assert found[0] == found[1]


@pytest.mark.parametrize("big", [2**63, -(2**63) - 2, 2**70, 10**400], ids=range(4))
def test_python_integers_of_any_size_compare_exactly(ops, big):
    assert ops.equal(big, big)
    assert ops.less(big, big + 1)
    assert not ops.greater_equal(big, big + 1)


def test_clip_does_not_saturate_the_value_that_it_bounds(ops):
    with pytest.raises(OverflowError, match="clip: 'x' is 300"):
        ops.clip(300, np.int8(0))


@pytest.mark.parametrize(
    ("name", "dtype", "value", "error"),
    [
        ("add", float, 10**400, OverflowError),
        ("fill", float, 1j, TypeError),
        ("fill", int, nan, ValueError),
        ("fill", int, 1e30, OverflowError),
    ],
    ids=range(4),
)
def test_a_scalar_that_the_dtype_cannot_hold_is_refused_by_name(ops, name, dtype, value, error):
    with pytest.raises(error, match=f"^{name}: "):
        getattr(ops, name)(np.zeros(2, dtype), value)


def test_an_empty_list_serves_as_indices(ops):
    assert_same(ops.take(np.ones(3), []), np.ones(0))


def test_a_running_product_of_bytes_widens(ops):
    assert_same(ops.cumulative_prod(np.full(3, 30, "uint8")), np.array([30, 900, 27000], "uint64"))


def test_argmax_finds_the_first_nan(ops):
    assert_same(ops.argmax(array("float32", 2, 9, nan, inf, nan)), np.array(2))


def test_logcumsumexp_gets_past_a_masked_start(ops):
    result = ops.logcumsumexp(np.array([-inf, -inf, 1, 1]), axis=0)
    assert_same(result, np.array([-inf, -inf, 1, 1 + np.log(2)]), rtol=1e-14)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_dominant_logit_does_not_absorb_the_others(ops, dtype):
    x, small = np.array([0, -40], dtype), np.exp(-40.0)
    assert_same(ops.logsumexp(x), np.array(small, dtype), rtol=1e-6)
    assert_same(ops.log_softmax(x + 7), np.array([-small, -40], dtype), rtol=1e-6)


def test_softmax_takes_large_logits(ops):
    x, shares = np.float32([900, 901, 902]), np.float32([0.09003057, 0.24472848, 0.66524094])
    assert_same(ops.softmax(np.stack([x, -x]), axis=1), np.stack([shares, shares[::-1]]), 1e-6)


def test_a_large_mean_does_not_cancel_the_variance(ops):
    result = ops.var(array("float32", 8192.25, 8192.5, 8192.75, 8193), axis=0)
    assert_same(result, np.array(0.078125, "float32"), rtol=1e-6)


def test_float16_totals_neither_stall_nor_overflow(ops):
    x = np.float16([[2048, 6e4], [1, 6e4], [1, -6e4], [1, -6e4], [1, 8]])
    assert_same(ops.sum(x, axis=0), np.float16([2052, 8]))
    assert_same(ops.scatter_add(np.zeros((1, 2), x.dtype), [0] * 5, x), np.float16([[2052, 8]]))


@pytest.mark.parametrize(("name", "value"), [("logsumexp", -inf), ("mean", nan)])
def test_empty_rows_have_a_result(ops, name, value):
    result = getattr(ops, name)(np.zeros((2, 0), "float32"), axis=1)
    assert_same(result, np.float32([value, value]))


@pytest.mark.parametrize("isa", _core.supported_isas()[:-1])
def test_all_of_these_hold_on_a_narrower_instruction_set(isa):
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "not instruction_set"]
    environment = os.environ | {"OPWRIGHT_ISA": isa}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
