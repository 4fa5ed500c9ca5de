"""grad, vjp, jvp, jacobian and hessian: their values, their nesting and the kinds they return."""

import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal

import opwright
import opwright_ops as ow
from opwright_runtime.autograd.pullback import pullback as pullback_of
from opwright_runtime.dispatch import Kind

X = np.array([0.5, 1.0, 2.0])


@pytest.fixture(params=[ow, ow.reference], ids=["compiled", "reference"])
def ops(request):
    return request.param


def cubes(x):
    return ow.sum(x**3)


def slope(f):
    return lambda x: ow.jvp(f, (x,), (1.0,))[1]


@pytest.mark.parametrize(
    ("given", "kind"), [(X, np.ndarray), (list(X), np.ndarray), (ow.asarray(X), ow.Tensor)]
)
def test_results_are_the_kind_of_array_that_was_given(given, kind):
    out, pullback = ow.vjp(cubes, given)
    results = [
        (ow.grad(cubes)(given), 3 * X**2),
        *zip(ow.value_and_grad(cubes)(given), [9.125, 3 * X**2], strict=True),
        (out, 9.125),
        (pullback(2.0)[0], 6 * X**2),
        *zip(ow.jvp(cubes, (given,), (X,)), [9.125, 3 * 9.125], strict=True),
        (ow.jacobian(cubes)(given), 3 * X**2),
        (ow.hessian(cubes)(given), np.diag(6 * X)),
    ]
    for found, expected in results:
        assert type(found) is kind
        assert_allclose(np.asarray(found), expected, rtol=1e-15, strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", ">f8"])
def test_derivatives_keep_the_dtype(dtype):
    x = X.astype(dtype)
    for found in (ow.grad(cubes)(x), ow.hessian(cubes)(x), ow.jvp(cubes, (x,), (X,))[1]):
        assert found.dtype == x.dtype.newbyteorder("=")


def test_argnums_and_other_arguments():
    def f(a, label, b, scale=1):
        return ow.sum(a * b**2) * scale * len(label)

    assert_array_equal(ow.grad(f, 2)(X, "ab", X, scale=2), 8 * X**2)
    last, first = ow.grad(f, (-1, 0))(X, "a", 3.0)
    assert (last.tolist(), first.tolist()) == (21, [9, 9, 9])
    (aa, ab), (ba, bb) = ow.hessian(f, (0, 2))(X, "a", 3.0)
    assert_array_equal(aa, np.zeros((3, 3)))
    assert (ab.tolist(), ba.tolist(), bb.tolist()) == ([6, 6, 6], [6, 6, 6], 7)


def test_one_array_given_twice_has_two_gradients():
    t = ow.asarray(3.0)
    assert [g.item() for g in ow.grad(lambda a, b: a * a * b, (0, 1))(t, t)] == [18, 9]


def test_what_does_not_matter_has_a_gradient_of_zero():
    assert_array_equal(ow.grad(lambda x: 1.5)(X), np.zeros(3), strict=True)
    assert_array_equal(ow.hessian(ow.sum)(X), np.zeros((3, 3)), strict=True)
    assert_array_equal(ow.jvp(lambda x: X, (1.0,), (1.0,))[1], np.zeros(3), strict=True)
    assert ow.jacobian(lambda x: x[:0])(X).shape == (0, 3)


def test_several_results():
    def f(x):
        return x * x, x > 0.7, ow.sum(x)

    assert_array_equal(ow.vjp(f, X)[1]((X, None, 2.0))[0], 2 * X * X + 2)
    squares, flags, total = ow.jvp(f, (X,), (np.ones(3),))[1]
    assert (squares.tolist(), flags.any(), total) == ([1, 2, 4], False, 3)
    assert_array_equal(ow.jacobian(f)(X)[0], np.diag(2 * X))


def test_results_share_no_memory_with_what_was_given():
    dout = np.ones(3)
    results = [*ow.vjp(ow.add, X, X)[1](dout), ow.jvp(lambda x: x, (X,), (dout,))[1], dout]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(results) for b in results[:i])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ow.grad(ow.sin)(X), ValueError, r"grad: .* shape \(3,\)"),
        (lambda: ow.grad(ow.sin)(np.array(1)), TypeError, "argument 0 must be real floating"),
        (lambda: ow.grad(ow.abs)(1j), TypeError, "argument 0 must be real floating"),
        (lambda: ow.grad(lambda x: x > 0)(1.0), TypeError, "not bool"),
        (lambda: ow.grad(lambda x: (x, x))(1.0), TypeError, "not a tuple"),
        (lambda: ow.grad(lambda x: None)(1.0), TypeError, "not None"),
        (lambda: ow.grad(ow.sin, 1)(1.0), TypeError, "1 positional"),
        (lambda: ow.grad(ow.sin, "x"), TypeError, "'argnums'"),
        (lambda: ow.grad(ow.add, (0, -2))(1.0, 1.0), ValueError, "twice"),
        (lambda: ow.vjp(ow.sin, X)[1](np.ones(2)), ValueError, r"shape \(2,\)"),
        (lambda: ow.jvp(ow.sin, X, X), TypeError, "tuple"),
        (lambda: ow.jvp(ow.sin, (X,), (X, X)), ValueError, "each of 1 arguments"),
        (lambda: ow.jvp(ow.sin, (X,), (np.ones(2),)), ValueError, r"shape \(2,\)"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert ow.is_grad_enabled()


@pytest.mark.parametrize("modes", ["rrrrr", "ffff", "rfrf", "frrf"])
def test_any_order_in_any_mix_of_modes(ops, modes):
    def f(x):
        return ops.multiply(x, ops.exp(x))

    for order, mode in enumerate(modes, 1):
        f = ow.grad(f) if mode == "r" else slope(f)
        found = f(0.5)
        assert type(found) is np.ndarray
        assert_allclose(found, (0.5 + order) * np.exp(0.5), rtol=1e-14)


@pytest.mark.parametrize("inner", [ow.grad, slope])
@pytest.mark.parametrize("outer", [ow.grad, slope])
def test_levels_are_not_mixed_up(outer, inner):
    assert outer(lambda x: x * inner(lambda y: x + y)(1.0))(1.0) == 1
    assert outer(lambda x: x * inner(lambda y: x * y)(x))(3.0) == 6
    assert outer(lambda x: x * inner(lambda y: x * x)(x))(3.0) == 0
    assert outer(lambda x: ow.value_and_grad(lambda y: x * y * y)(2.0)[0])(3.0) == 4


def test_a_transform_joins_the_tape_but_leaves_grad_alone():
    w = ow.asarray(2.0, requires_grad=True)
    gradient = ow.grad(lambda x: ow.sum(w * w * x * x))(X)
    assert w.grad is None
    ow.sum(gradient).backward()
    assert w.grad.item() == 28


def test_transforms_work_under_no_grad_and_record_nothing():
    t = ow.asarray(X, requires_grad=True)
    with ow.no_grad():
        results = ow.grad(cubes)(t), ow.hessian(cubes)(t), ow.jvp(cubes, (t,), (t,))[1]
        assert not ow.is_grad_enabled()
    assert not any(each.requires_grad for each in results)
    assert (results[1][2, 2].item(), results[2].item()) == (12, 3 * 9.125)


def test_a_pullback_and_a_tangent_can_be_differentiated():
    pullback = ow.vjp(ow.square, X)[1]
    assert_array_equal(ow.grad(lambda d: ow.sum(pullback(d)[0]))(X), 2 * X)
    assert_array_equal(ow.grad(lambda v: ow.jvp(cubes, (X,), (v,))[1])(X), 3 * X**2)


def test_nothing_flows_from_a_branch_that_was_not_taken(ops):
    def f(x):
        return ops.where(x > 0, ops.sqrt(x), 0)

    x = np.array([-1.0, 0.0, 4.0])
    assert ow.grad(lambda x: ops.sum(f(x)))(x).tolist() == [0, 0, 0.25]
    assert ow.jvp(f, (x,), (np.ones(3),))[1].tolist() == [0, 0, 0.25]
    assert_array_equal(ow.hessian(lambda x: ops.sum(f(x)))(x), np.diag([0, 0, -1 / 32]))


def test_an_incoming_zero_keeps_higher_derivatives(ops):
    assert ow.grad(ow.grad(lambda x: ops.pow(ops.sin(x), 2)))(0.0) == 2
    assert slope(ow.grad(lambda x: ops.square(ops.sin(x))))(0.0) == 2


def test_forward_mode_at_an_infinite_derivative(ops):
    def f(x):
        root = ops.sqrt(x)
        return root, -root

    up, down = ow.jvp(f, (np.zeros(2),), (np.array([1.0, 0.0]),))[1]
    assert (up.tolist(), down.tolist()) == ([inf, 0], [-inf, 0])


CATALOGUE = """
format: 1
package: taped
ops:
  polar:
    doc: Two outputs.
    inputs: [x, y]
    outputs: [radius, angle]
    formula: hypot(x, y), atan2(y, x)
  centred:
    doc: Not elementwise, with a derived gradient.
    inputs: [x, scale]
    formula: (x - sum(x) / size(x, 0)) * scale
  half_declared:
    doc: Not elementwise, with one gradient declared and one derived.
    inputs: [x, y]
    formula: sum(x * concat((y[1:], y[:1])) ** 2)
    grad:
      x: dout * concat((y[1:], y[:1])) ** 2
  withheld:
    doc: One input has no gradient.
    inputs: [x, y]
    formula: x * y
    grad: {y: none}
  noisy:
    doc: Random, with a derived gradient.
    inputs: [x]
    formula: x * uniform(x.shape, 1, 2, seed=None)
  patched:
    doc: Writes in place, with one gradient declared and one derived.
    inputs: [x, y]
    formula: setitem(x * x, 0, value=y)
    grad:
      y: dout[0]
  same:
    doc: Its formula returns its input.
    inputs: [x]
    formula: reshape(x, x.shape)
  exchange: &exchange
    doc: Squares an array in place, and gives what it held.
    inputs: [x]
    outputs: [new, old]
    effect: inplace
    formula: x * x, x
  declared_exchange:
    <<: *exchange
    grad:
      x: 2 * x * dnew + dold
"""


@pytest.fixture(scope="module", params=[False, True], ids=["compiled", "reference"])
def own(request, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "taped.yaml"
    path.write_text(CATALOGUE)
    package = opwright.load(path)
    return package.reference if request.param else package


def test_an_op_with_several_outputs(own):
    out, pullback = ow.vjp(own.polar, 3.0, 4.0)
    assert out.radius == 5
    assert_allclose(pullback((1.0, None)), [0.6, 0.8])
    assert_allclose(pullback((1.0, 25.0)), [-3.4, 3.8])
    assert_allclose(ow.jvp(own.polar, (3.0, 4.0), (1.0, 0.0))[1].angle, -0.16)
    assert_allclose(ow.hessian(lambda x: own.polar(x, 4.0).radius)(3.0), 16 / 125)


def test_derived_gradients_of_formulas_that_do_not_fuse(own):
    assert_allclose(ow.jacobian(own.centred)(X, 3.0), 3 * np.eye(3) - 1)
    by_x, by_y = ow.grad(own.half_declared, (0, 1))(X, X)
    assert (by_x.tolist(), by_y.tolist()) == ([1, 4, 0.25], [2, 1, 4])
    assert_array_equal(ow.hessian(own.half_declared, 1)(X, X), np.diag([4, 1, 2]))
    assert_array_equal(ow.jacobian(own.patched)(X, 3.0), np.diag([0, 2, 4]))
    noise, pullback = ow.vjp(own.noisy, np.ones(5))
    assert_array_equal(pullback(np.ones(5))[0], noise)
    t = ow.asarray(X, requires_grad=True)
    assert not np.shares_memory(own.same(t).numpy(), X)


@pytest.mark.parametrize("name", ["exchange", "declared_exchange"])
def test_a_write_in_place_with_a_second_result(own, name):
    exchange = getattr(own, name)
    for x in (X.copy(), ow.asarray(X, copy=True), ow.asarray(X, requires_grad=True) * 1):
        new, old = exchange(x)
        assert new is x
        assert (new.tolist(), old.tolist()) == ([0.25, 1, 4], [0.5, 1, 2])
    by_new, by_old = ow.jacobian(lambda x: exchange(x * 1))(X)
    assert_array_equal([by_new, by_old], [np.diag(2 * X), np.eye(3)])


def test_a_gradient_declared_none_is_an_error_only_when_it_is_asked_for(own):
    y = ow.asarray(2.0, requires_grad=True)
    assert ow.grad(own.withheld)(3.0, y).item() == 2
    with pytest.raises(TypeError, match="withheld: there is no gradient with respect to 'y'"):
        own.withheld(3.0, y).backward()


class Boxed:
    """Another library's array, with nothing but a shape, a dtype and a way to run ops."""

    def __init__(self, array):
        self.array = array
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype

    @classmethod
    def box(cls, value):
        return tuple(map(cls.box, value)) if isinstance(value, tuple) else cls(value)

    @classmethod
    def unbox(cls, value):
        if isinstance(value, tuple):
            return tuple(map(cls.unbox, value))
        return value.array if isinstance(value, cls) else value

    @classmethod
    def vjp(cls, f, *args):
        out, back = ow.vjp(lambda *given: cls.unbox(f(*cls.box(given))), *cls.unbox(args))
        return cls.box(out), lambda douts: cls.box(back(cls.unbox(douts)))


Boxed.opwright_kind = Kind(
    "boxed",
    lambda op, inputs, params, out: Boxed.box(op.call(Boxed.unbox(tuple(inputs)), params)),
    vjp=Boxed.vjp,
)


def test_another_kind_of_array_can_lend_its_own_vjp():
    def f(x):
        return ow.sum(ow.pow(x, 3))

    assert_array_equal(ow.grad(f)(Boxed(X)).array, 3 * X**2)
    assert_array_equal(ow.hessian(f)(Boxed(X)).array, np.diag(6 * X))
    assert ow.jvp(f, (Boxed(X),), (Boxed(X),))[1].array == 3 * 9.125


def test_the_pullback_of_a_call_runs_on_any_kind_of_array():
    inputs = [Boxed(np.stack([X, X]).astype(np.float16)), Boxed(np.array([0.75])), 1.5]
    out = ow.clip(*inputs)
    by_x, by_min, by_max = pullback_of(ow.clip.op, inputs, (), [out], [out], [True, True, False])
    assert_array_equal(by_x.array, np.array([[0, 1, 0]] * 2, np.float16), strict=True)
    assert (by_min.array.tolist(), by_max) == ([1.5], None)


def test_backward_cannot_hide_in_a_differentiated_function():
    def slope(x):
        w = ow.asarray(1.0, requires_grad=True)
        (w * x).backward()
        return w.grad

    with pytest.raises(RuntimeError, match="use grad or vjp"):
        ow.grad(slope)(2.0)


def test_the_gradient_of_an_op_does_not_pass_for_that_op():
    assert not hasattr(ow.grad(ow.sin), "op")


def test_the_modes_decorate_without_parentheses():
    @ow.no_grad
    def outer():
        return ow.is_grad_enabled(), ow.enable_grad(ow.is_grad_enabled)()

    assert outer() == (False, True)
    assert ow.is_grad_enabled()
