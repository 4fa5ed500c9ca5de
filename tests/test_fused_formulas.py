"""Formulas whose fused loop and whose sequence of calls could part ways, with the right values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opwright
import opwright_ops as ow

CATALOGUE = """\
format: 1
package: corners
ops:
  truncated:
    doc: A float by way of an integer.
    inputs: [x]
    dtypes: [float64]
    formula: astype(astype(x, int32), float64)
  shared:
    doc: One step under two conditions.
    inputs: {x: Values., w: {optional: true}}
    params: {a: true, b: true}
    dtypes: [float64]
    formula: |
      s = w * w
      (s if a and w is not None else x) + (s if not (not b or w is None) else x)
  limited:
    doc: One test under two conditions.
    inputs: [x]
    params:
      mode: {type: [low, high, plain], default: plain}
      limit: {type: float, default: null}
    dtypes: [float64]
    formula: |
      y = x + 1 if mode == 'low' and limit > 1 else x
      y + 2 if mode == 'high' and limit > 1 else y
  either:
    doc: An int or a float, which promote differently.
    inputs: [x]
    params: {whole: true}
    dtypes: [int8]
    result: float64
    formula: x * (2 if whole else 2.5)
  marked:
    doc: A param that may be a bool.
    inputs: [x]
    params: {s: {type: scalar, default: 1}}
    dtypes: [int8]
    formula: (x > 0) + s
  pair:
    doc: Two multiples.
    inputs: [x]
    params: {k: 1}
    outputs: [one, other]
    dtypes: [float64]
    formula: k * x, 3 * x
  chosen:
    doc: Unpacks one of two calls.
    inputs: [x]
    params: {flag: true, k: {type: scalar, default: 2}}
    dtypes: [float64]
    formula: |
      a, b = pair(x, k=k) if flag else pair(-x)
      a + b
  decayed:
    doc: A difference of a number and a param.
    inputs: [x]
    params: {beta: 0.999}
    dtypes: [float32]
    formula: (1 - beta) * x
  stepped:
    doc: Arithmetic on integer params.
    inputs: [x]
    params: {n: 7, d: 2}
    dtypes: [int8]
    formula: x + n // d + n % d
  first:
    doc: It ignores an input.
    inputs: [x, y]
    dtypes: [int8]
    formula: x + 1
  unused:
    doc: A param goes only where it is ignored.
    inputs: [x]
    params: {n: 7}
    dtypes: [int8]
    formula: first(x, x % n)
  averaged:
    doc: An elementwise op whose gradient asks for a shape.
    inputs: [x]
    dtypes: [float64]
    formula: x
    grad: {x: dout / size(x)}
    surrogate: true
  squeezed:
    doc: A reduction that drops its axis afterwards.
    inputs: [x]
    params: {axis: {type: axes, default: -1}}
    dtypes: [float64]
    formula: squeeze(sum(x, axis=axis, keepdims=True), axis=axis)
  shifted:
    doc: A value for each row, given back its axis.
    inputs: [x, v]
    params: {axis: {type: axes, default: 1}}
    dtypes: [float64]
    broadcast: none
    formula: sum(x - expand_dims(v, axis=axis), axis=axis) + argmax(x, axis=axis)
  partly_fused:
    doc: One branch has a loop that does not read y, and the other has no loop.
    inputs: [x, y]
    params: {rounded: true}
    dtypes: [float64]
    formula: x * astype(y, float16) if rounded else x
  draw:
    doc: A number with no arguments.
    effect: random
    formula: uniform(())
  drawn_once:
    doc: A draw that is used twice.
    inputs: [x]
    effect: random
    formula: |
      u = draw()
      x + (u - u)
  long:
    doc: More than a C compiler should be given as one loop.
    inputs: [x]
    dtypes: [float64]
    formula: |
      for _ in range(300):
          x = sin(x)
      x
  forked:
    doc: More conditions than there could be loops.
    inputs: [x]
    params: {n: 0}
    dtypes: [int64]
    formula: |
      y = x
      for i in range(3000):
          y = y + 1 if n > i else x
      y
"""
X = np.array([1.0, 2.0])


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    path = tmp_path_factory.mktemp("corners") / "ops.yaml"
    path.write_text(CATALOGUE)
    return opwright.load(path)


@pytest.fixture(params=["fused", "calls"])
def ops(package, request):
    return package if request.param == "fused" else package.reference


def test_an_integer_has_no_negative_zero(ops):
    result = ops.truncated(np.array([-0.5, -0.0, -1.5]))
    assert_array_equal(np.signbit(result), [False, False, True])


@pytest.mark.parametrize(("a", "b"), [(True, True), (True, False), (False, True), (False, False)])
def test_a_shared_step_runs_only_where_it_is_needed(ops, a, b):
    assert_array_equal(ops.shared(X, a=a, b=b), 2 * X)
    assert_array_equal(ops.shared(X, 3.0, a=a, b=b), (9 if a else X) + (9 if b else X) + 0 * X)


def test_so_does_a_shared_test(ops):
    assert_array_equal(ops.limited(X), X)
    assert_array_equal(ops.limited(X, "high", 2.0), X + 2)


def test_a_plain_value_promotes_as_what_it_turns_out_to_be(ops):
    x = np.array([100], np.int8)
    assert (ops.either(x)[0], ops.either(x, False)[0]) == (-56, 250)
    assert [ops.marked(x, s)[0] for s in (1, True, 2.5)] == [2, 1, 3]


def test_gradients_pass_through_an_unpacked_choice(ops):
    assert_array_equal(ow.grad(lambda x: ow.sum(ops.chosen(x)))(X), [5, 5])
    assert_array_equal(ow.grad(lambda x: ow.sum(ops.chosen(x, False)))(X), [-4, -4])


def test_an_inlined_call_still_checks_its_params(ops):
    with pytest.raises(TypeError, match="'k' must be an integer"):
        ops.chosen(X, k=2.5)


def test_arithmetic_on_params_is_rounded_once(ops):
    assert ops.decayed(np.float32(1)) == np.float32(1 - 0.999) != 1 - np.float32(0.999)


def test_integer_params(ops):
    x = np.array([1], np.int8)
    assert (ops.stepped(x)[0], ops.stepped(x, d=0)[0]) == (5, 1)
    with pytest.raises(OverflowError, match="does not fit int8"):
        ops.stepped(x, n=1000)


def test_an_integer_must_fit_even_if_the_callee_ignores_its_step(ops):
    x = np.array([1], np.int8)
    assert ops.unused(x, n=-128)[0] == 2
    for n in (128, -129):
        with pytest.raises(OverflowError, match="does not fit int8"):
            ops.unused(x, n=n)


def test_a_gradient_that_asks_for_a_shape(ops):
    assert_array_equal(ow.grad(lambda x: ow.sum(ops.averaged(x)))(X), [0.5, 0.5])


def test_squeeze_needs_an_axis(ops):
    assert ops.squeezed(X) == 3
    with pytest.raises(TypeError):
        ops.squeezed(X, axis=None)


def test_an_axis_counts_from_the_array_that_it_is_given_with(ops):
    x = np.zeros((2, 2, 2))
    assert_array_equal(ops.shifted(x, X), [[-3, -3], [-3, -3]])
    assert_array_equal(ops.shifted(x, X[None]), [[-2, -4], [-2, -4]])
    with pytest.raises(TypeError, match="argmax"):
        ops.shifted(x, X, axis=(0, 1))


def test_backward_has_the_inputs_that_an_unfused_branch_needs(ops):
    assert_array_equal(ow.grad(lambda x: ow.sum(ops.partly_fused(x, X + 2)))(X), [3, 4])


def test_a_named_draw_is_made_once(ops):
    assert_array_equal(ops.drawn_once(X), X)


def test_long_formulas_run_as_calls(ops):
    expected = X
    for _ in range(300):
        expected = np.sin(expected)
    assert not ops.long.op.definition.variants
    assert_allclose(ops.long(X), expected, rtol=1e-13)
    assert [ops.forked(1, n) for n in (2999, 3000)] == [1, 3001]
