"""Formulas that run as a sequence of calls, and the `shape` and `effect` of a user's entries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opwright
import opwright_ops as ow

CATALOGUE = """\
format: 1
package: language
ops:
  cross_entropy:
    doc: Negative log-likelihood of a label.
    inputs:
      logits: Scores.
      label: {dtypes: integer}
    shape: (c),()->()
    formula: |
      picked = take_along_axis(logits, label[..., None], axis=-1)[..., 0]
      log(sum(exp(logits), axis=-1)) - picked
  rotary:
    doc: Turns pairs of features by an angle that grows along the rows.
    inputs: [x]
    formula: |
      rows, width = x.shape[-2:]
      angle = arange(rows)[:, None] * 100.0 ** (-arange(0, width, 2) / width)
      a, b = unstack(reshape(x, (*x.shape[:-1], width // 2, 2)), axis=-1)
      turned = [a * cos(angle) - b * sin(angle), a * sin(angle) + b * cos(angle)]
      reshape(stack(turned, axis=-1), x.shape)
  halves:
    doc: The two halves of each row.
    inputs: [x]
    outputs: [left, right]
    formula: |
      middle = size(x, -1) // 2
      x[..., :middle], x[..., middle:]
  pair_sum:
    doc: The sum of two arrays in a list.
    inputs:
      arrays: {variadic: list}
    broadcast: none
    formula: |
      a, b = arrays
      a + b
  widened:
    doc: A difference taken in double precision.
    inputs: [x]
    dtypes: [float32]
    formula: |
      wide = astype(x, float64)
      (wide * wide + ones_like(wide)) - wide * wide + zeros_like(x) + full_like(x, 0.5) * x
  zero_ends:
    doc: One copy with a zero at the start, plus one with a zero at the end.
    inputs: [x]
    formula: setitem(x, 0, value=0) + setitem(x, -1, value=0)
  double_in_place:
    doc: Doubles an array where it is.
    inputs: [x]
    effect: inplace
    formula: 2 * x
  noise:
    doc: The difference of two draws.
    inputs: [x]
    effect: random
    formula: uniform(x.shape) - uniform(x.shape)
  weighted:
    doc: A keyword input after a param.
    inputs:
      x: Values.
      weight: {keyword: true, optional: true}
    params: {shift: 0.0}
    dtypes: [float64]
    formula: (x if weight is None else x * weight) + shift
  first:
    doc: The first few elements.
    inputs: [x]
    params: {k: 1}
    shape: (n)->(k)
    kernel:
      numpy: x[..., :k]
    grad: none
  misdeclared:
    doc: A formula that keeps an axis which its shape drops.
    inputs: [x]
    shape: (n)->()
    formula: sum(x, axis=-1, keepdims=True)
"""


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    path = tmp_path_factory.mktemp("language") / "ops.yaml"
    path.write_text(CATALOGUE)
    return opwright.load(path)


X = np.random.default_rng(0).standard_normal((3, 4))


def test_subscripts_with_integer_labels(ops):
    labels, shares = np.array([0, 3, 1]), np.exp(X) / np.exp(X).sum(1, keepdims=True)
    assert_allclose(ops.cross_entropy(X, labels), -np.log(shares[range(3), labels]))
    gradient = ow.grad(lambda x: ow.sum(ops.cross_entropy(x, labels)))(X)
    assert_allclose(gradient, shares - np.eye(4)[labels])


def test_shapes_unpacking_and_creation(ops):
    turns = np.exp(1j * np.arange(3)[:, None] * np.array([1, 0.1]))
    result = ops.rotary(X.astype(np.float32))
    assert (type(result), result.dtype) == (np.ndarray, np.float32)
    assert_allclose(result, (X.view(complex) * turns).view(float), atol=1e-6)
    (gradient,) = ow.vjp(ops.rotary, X)[1](X)
    assert_allclose(gradient, (X.view(complex) / turns).view(float))


def test_unpacking_counts_the_values(ops):
    assert_array_equal(ops.pair_sum([X, X]), 2 * X)
    with pytest.raises(ValueError, match="unpacks 3 values into 2 names"):
        ops.pair_sum([X, X, X])
    with pytest.raises(ValueError, match="unpacks 1 values into 2 names"):
        ops.rotary(X[0])


def test_several_outputs_are_named_copies(ops):
    result = ops.halves(X)
    assert_array_equal(result.right, X[:, 2:])
    assert not np.shares_memory(result.left, X)


def test_casts_and_constants_like_an_input_fuse(ops):
    (variant,) = ops.widened.op.definition.variants
    assert variant.backward
    x = np.float32([1e5, 2])
    for function in (ops.widened, ops.reference.widened):
        assert_array_equal(function(x), 1 + x / 2, strict=True)
    assert_array_equal(ow.grad(lambda x: ow.sum(ops.widened(x)))(x), [0.5, 0.5])


def test_a_write_in_a_formula_acts_on_its_own_copy(ops):
    x = np.ones(3)
    assert ops.zero_ends(x).tolist() == [1, 2, 1]
    assert x.tolist() == [1, 1, 1]
    assert ow.grad(lambda x: ow.sum(ops.zero_ends(x)))(x).tolist() == [1, 2, 1]


def test_an_in_place_formula_is_stored_in_its_first_input(ops):
    x = np.ones(2, np.float16)
    assert ops.double_in_place(x) is x
    assert x.tolist() == [2, 2]

    def doubled_square(x):
        square = x * x
        ops.double_in_place(square)
        return ow.sum(square)

    value, gradient = ow.value_and_grad(doubled_square)(np.array([1.0, 3.0]))
    assert (value, gradient.tolist()) == (20, [4, 12])


def test_two_random_draws_differ(ops):
    assert ops.noise(X).all()


def test_a_keyword_input_is_not_taken_for_a_param(ops):
    assert_allclose(ops.weighted(X, 2.0, weight=3.0), X * 3 + 2)
    assert_allclose(ops.weighted(X, 2.0), X + 2)


def test_a_signature_checks_the_inputs(ops):
    for logits in (X, ow.asarray(X, requires_grad=True)):
        with pytest.raises(ValueError, match=r"^cross_entropy: .*'label' has shape \(2,\)"):
            ops.cross_entropy(logits, [0, 1])


def test_a_result_that_contradicts_its_shape_is_caught(ops):
    assert_array_equal(ops.first(X, 2), X[:, :2])
    assert not np.shares_memory(ops.first(X, 2), X)
    with pytest.raises(ValueError, match=r"^first: .* shape \(3, 4\), but .* says \(3, 5\)"):
        ops.first(X, 5)
    for x in (X, ow.asarray(X, requires_grad=True)):
        with pytest.raises(ValueError, match=r"^misdeclared: .* \(3, 1\), but .* says \(3,\)"):
            ops.misdeclared(x)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            ["shape: (n)->(n", "formula: x"],
            "7:12: error: the shape of 'f' is not a valid signature",
        ),
        (["shape: (n),(n)->()", "formula: x"], "has 2 inputs, but the entry has 1"),
        (["shape: (n?)->(n)", "formula: x"], "axis 'n' is optional in only part"),
        (["shape: reducd(x, 0)", "formula: x"], "did you mean 'reduced'"),
        (["shape: reduced(x)", "formula: x"], "it is reduced(x, axis, keepdims)"),
        (["shape: reduced(x, axis)", "formula: x"], "7:23: error: unknown name 'axis'"),
        (["shape: same(print(1))", "formula: x"], "unsupported syntax in the shape of 'f'"),
        (["shape: x", "formula: x"], "is not a signature or a call of a rule"),
        (["shape: (n)->()", "kernel: {c: x, numpy: x}", "grad: none"], "is for one element"),
        (["formula: reshape(x, (*x, 1))"], "'*' before an array"),
        (
            ["formula: |", "  u = uniform(x.shape)", "  x * u", "grad:", "  x: dout * u"],
            "would call 'uniform' a second time",
        ),
    ],
)
def test_faults(tmp_path, lines, message):
    path = tmp_path / "ops.yaml"
    head = "format: 1\npackage: faulty\nops:\n  f:\n    doc: An op.\n    inputs: [x]\n"
    path.write_text(head + "".join(f"    {line}\n" for line in lines))
    with pytest.raises(opwright.CatalogueError) as caught:
        opwright.load(path)
    assert message in str(caught.value)
