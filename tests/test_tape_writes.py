"""Writes in place: a gradient comes out right, or backward says what was changed."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opwright_ops as ow


@pytest.fixture(params=[ow, ow.reference], ids=["compiled", "reference"])
def ops(request):
    return request.param


def leaf(values=(1.0, 2.0, 4.0)):
    return ow.asarray(values, requires_grad=True)


WRITES = {
    "operator": lambda t: operator.iadd(t, 1),
    "out": lambda t: ow.sin(np.ones(3), out=t),
    "setitem": lambda t: operator.setitem(t, 0, 9.0),
    "fill": lambda t: ow.fill(t, 9.0),
    "view": lambda t: operator.imul(ow.reshape(t, (3, 1))[1:], 2),
    "detached": lambda t: operator.iadd(t.detach(), 1),
    "ufunc": lambda t: np.negative(np.ones(3), out=t),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize("changed", ["x1", "x2", "out"])
def test_changing_a_tensor_that_backward_needs_is_an_error(ops, write, changed):
    x = np.array([1.0, 2.0, 4.0])
    values = {"x1": leaf(x), "x2": leaf() * 2}
    values["out"] = ops.exp(ops.multiply(values["x1"], values["x2"]))
    loss = ops.sum(values["out"])
    with ow.no_grad():
        write(values[changed])
    with pytest.raises(RuntimeError, match=f"needs '{changed}', which has been changed in place"):
        loss.backward()
    assert values["x1"].grad is None


def test_changing_a_tensor_that_backward_does_not_need_is_fine(ops):
    t = leaf()
    loss = ops.sum(ops.multiply(ops.add(t, 1), 3))
    with ow.no_grad():
        t += 1
    loss.backward()
    assert t.grad.tolist() == [3, 3, 3]


@pytest.mark.parametrize("size", [3, 100_000])
def test_changing_a_numpy_buffer_leaves_the_gradient_right(ops, size):
    x, c = np.full(size, 3.0), np.full(1, 5.0)
    t = leaf(x[:])
    loss = ops.sum(ops.multiply(ops.square(t), np.broadcast_to(c, size)))
    x[:], c[:] = 0, 0
    loss.backward()
    assert_array_equal(t.grad, np.full(size, 30))


@pytest.mark.parametrize("early", [False, True], ids=["after saving", "before saving"])
@pytest.mark.parametrize(
    "way",
    [
        ow.Tensor.numpy,
        lambda t: np.asarray(t.detach()),
        lambda t: np.from_dlpack(t.detach()),
        lambda t: t[::-1].numpy(),
    ],
)
def test_changing_an_array_taken_from_a_tensor_leaves_the_gradient_right(ops, way, early):
    t = leaf()
    y = t + 1
    array = way(y) if early else None
    loss = ops.sum(ops.multiply(y, y) + ops.square(y[::-1]))
    (array if early else way(y))[:] = 0
    loss.backward()
    assert y.tolist() == [0, 0, 0]
    assert t.grad.tolist() == [8, 12, 20]


def test_a_function_may_change_the_array_that_it_is_differentiated_at():
    x = np.array([1.0, 2.0])
    alias = x[:]

    def f(t):
        y = t * t
        alias[:] = 0
        return ow.sum(y)

    assert ow.grad(f)(x).tolist() == [2, 4]


def test_a_pullback_outlives_changes_to_its_argument_and_its_result():
    x = np.array([1.0, 2.0])
    out, pullback = ow.vjp(lambda t: ow.exp(t * t), x)
    x[:], out[:] = 0, 0
    assert_allclose(pullback(np.ones(2))[0], [2 * np.e, 4 * np.e**4], rtol=1e-15)


@pytest.mark.parametrize("kind", [list, np.array, ow.asarray])
def test_changing_an_index_leaves_the_gradient_right(ops, kind):
    t, index = leaf(), kind([0, 0, 2])
    loss = ops.sum(ops.getitem(t, index))
    index[0] = 1
    loss.backward()
    assert t.grad.tolist() == [2, 0, 1]


@pytest.mark.parametrize("write", [w for name, w in WRITES.items() if name != "detached"])
def test_a_leaf_or_an_argument_is_not_written_while_gradients_are_recorded(write):
    x = np.array([1.0, 2.0, 4.0])
    with pytest.raises(RuntimeError, match="no_grad"):
        write(leaf(x))
    with pytest.raises(RuntimeError, match="being differentiated"):
        ow.grad(write)(x)
    assert x.tolist() == [1, 2, 4]


def multiply_by_itself(xp, x):
    y = x + 1
    y *= y
    y /= x
    return y


def overwrite_with_constants(xp, x):
    y = x * x
    y[0] = 5
    y[1, 1:] += 2
    return y * x


def write_to_a_constant(xp, x):
    y = xp.zeros((2, 3))
    row = y[1]
    y[:, 1:] = x[:, :2] ** 2
    y[0, 0] = x[1, 2]
    return y + row


def write_through_a_view(xp, x):
    y = x * 3
    column, flat = y[:, 1], xp.reshape(y, (-1,))
    column *= x[:, 0]
    flat[::-2] += xp.sin(x[0])
    return y * flat[1] + column[0]


def write_through_a_view_of_another_layout(xp, x):
    y = x.T * 2
    corner = y.T[:, ::-1][1]
    corner -= x[0] ** 2
    return y


def shift_over_itself(xp, x):
    y = x * x
    y[:, 1:] = y[:, :-1]
    y[:, 1:] *= y[:, :-1]
    return y


def write_one_row_from_another(xp, x):
    y = x * x
    y[0] *= y[1]
    row = y[1]
    xp.exp(np.ones(3), out=row)
    row += x[0]
    return y


def write_to_out(xp, x):
    y, z = x * 2, xp.zeros((2, 3))
    xp.sin(x[0], out=z)
    xp.exp(np.ones(3), out=y[0])
    xp.multiply(y, z, out=z)
    return z


def write_by_mask_and_by_repeated_index(xp, x):
    y = x * x
    y[x > 1.2] = x[0, 0]
    y[[0, 0], [1, 1]] = x[1, :2]
    return y


@pytest.mark.parametrize(
    "program",
    [
        multiply_by_itself,
        overwrite_with_constants,
        write_to_a_constant,
        write_through_a_view,
        write_through_a_view_of_another_layout,
        shift_over_itself,
        write_one_row_from_another,
        write_to_out,
        write_by_mask_and_by_repeated_index,
    ],
)
def test_writes_in_place_keep_the_gradient(program):
    x = np.linspace(0.5, 2, 6).reshape(2, 3)
    steps = 1e-6 * np.eye(6).reshape(6, 2, 3)
    slopes = np.stack([(program(np, x + h) - program(np, x - h)) / 2e-6 for h in steps], axis=-1)
    expected = slopes.reshape(*slopes.shape[:-1], 2, 3)
    assert_allclose(program(ow, ow.asarray(x)), program(np, x), rtol=1e-14)
    assert_allclose(ow.jacobian(lambda t: program(ow, t))(x), expected, atol=1e-7)
    forward = ow.jvp(lambda t: program(ow, t), (x,), (x,))[1]
    assert_allclose(forward, np.tensordot(expected, x), atol=1e-6)


def test_each_view_of_overlapping_inputs_follows_its_own():
    def written_through(x):
        y = x * 1
        view = ow.broadcast_arrays(y.detach(), y)[1]
        view *= 3
        return ow.sum(y)

    def detached(x):
        y = x * 1
        view = ow.broadcast_arrays(y, y.detach())[1]
        y *= 3
        return ow.sum(view)

    assert ow.grad(written_through)(np.ones(2)).tolist() == [3, 3]
    assert ow.grad(detached)(np.ones(2)).tolist() == [0, 0]


def test_a_bad_out_is_refused_before_anything_is_written():
    t, out = leaf(), ow.zeros(2)
    with pytest.raises(ValueError, match="'out' has shape"):
        ow.sin(t, out=out)
    with pytest.raises(TypeError, match="cannot be stored"):
        ow.sin(t, out=ow.zeros(3, dtype=ow.int64))
    assert (out.tolist(), out.requires_grad) == ([0, 0], False)


def test_a_view_made_under_no_grad_cannot_hide_a_write():
    y = leaf() * 2
    with ow.no_grad():
        view = y[1:]
    with pytest.raises(RuntimeError, match="made under no_grad"):
        view[0] = 0
