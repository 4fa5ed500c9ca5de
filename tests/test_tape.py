"""Recording and backward: accumulation, broadcasting, refusals, modes, threads and memory."""

import asyncio
import gc
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opwright_ops as ow


@pytest.fixture(params=[ow, ow.reference], ids=["compiled", "reference"])
def ops(request):
    return request.param


def leaf(values=(1.0, 2.0, 4.0), dtype=None):
    return ow.asarray(values, dtype=dtype, requires_grad=True)


def test_gradients_accumulate_until_they_are_reset(ops):
    t = leaf()
    loss = ops.sum(ops.multiply(t, t))
    assert t.grad is None
    loss.backward()
    first = t.grad
    loss.backward()
    assert (first.tolist(), t.grad.tolist()) == ([2, 4, 8], [4, 8, 16])
    t.grad = None
    loss.backward(0.5)
    assert t.grad.tolist() == [1, 2, 4]


@pytest.mark.parametrize("size", [3, 100_000])
def test_every_gradient_is_a_writable_array_of_its_own(ops, size):
    a, b, dout = leaf(np.ones(size)), leaf(np.ones(size)), np.full(size, 2.0)
    ops.add(a, b).backward(dout)
    a.grad.numpy()[:] = 7
    assert_array_equal(b.grad, dout)
    assert (dout == 2).all()
    a.grad = None
    ops.sum(a).backward()
    a.grad[0] = 5
    assert a.grad.tolist()[:2] == [5, 1]


@pytest.mark.parametrize("size", [3, 100_000])
def test_reusing_buffers_spoils_nothing_that_is_still_needed(size):
    x = np.linspace(0.5, 2, size)

    def f(t):
        u = ow.exp(t)
        v = u + ow.sin(t)
        kept.append(u)
        return ow.sum(v * (v - u) + ow.log(v) - t)

    kept, v = [], np.exp(x) + np.sin(x)
    slope = np.exp(x) + np.cos(x)
    expected = slope * np.sin(x) + v * np.cos(x) + slope / v - 1
    assert_allclose(ow.grad(f)(x), expected, rtol=1e-12)
    assert_allclose(kept[0].numpy(), np.exp(x), rtol=1e-15)
    assert_array_equal(x, np.linspace(0.5, 2, size))
    t = leaf(x)
    loss = f(t)
    loss.backward()
    loss.backward()
    assert_allclose(t.grad, 2 * expected, rtol=1e-12)


def test_a_shared_node_is_visited_once():
    t = y = leaf(1.0)
    for _ in range(200):
        y = y + y
    y.backward()
    assert t.grad.item() == 2.0**200


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(), (1,), (3,), (2, 1), (1, 1, 3), (4, 1, 1), (0, 1, 1)])
@pytest.mark.parametrize("name", ["add", "multiply"])
def test_a_gradient_has_the_shape_and_dtype_of_its_input(ops, name, dtype, shape):
    t, other = leaf(np.ones(shape, dtype)), np.full((2, 3), 2, np.float32)
    result = getattr(ops, name)(t, other)
    ops.sum(result).backward()
    each = result.size // max(t.size, 1) * (2 if name == "multiply" else 1)
    assert_array_equal(t.grad.numpy(), np.full(shape, each, dtype), strict=True)


def test_a_float16_gradient_is_rounded_after_it_is_summed(ops):
    t = leaf(1.0, ow.float16)
    ops.multiply(t, np.array([60000, -60000, 1], np.float16)).backward(np.array([2.0, 2.0, 1.0]))
    assert t.grad.item() == 1


def test_a_zero_gradient_is_zeros_and_not_none(ops):
    t = leaf()
    ops.sum(ops.floor(t)).backward()
    assert t.grad.tolist() == [0, 0, 0]
    assert not ops.greater(t, 1).requires_grad
    assert not ops.zeros_like(t).requires_grad


def test_backward_refuses():
    with pytest.raises(RuntimeError, match="none that requires"):
        ow.asarray(1.0).backward()
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        leaf().backward()
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        leaf().backward(np.ones(2))
    with pytest.raises(RuntimeError, match="only a leaf"):
        (leaf() * 2).requires_grad = False
    with pytest.raises(ValueError, match="shape"):
        leaf().grad = np.ones(2)


@pytest.mark.parametrize(
    "function",
    [lambda t: t * 1j, lambda t: abs(t * 1j), lambda t: ow.real(ow.astype(t, ow.complex128))],
)
def test_there_is_no_gradient_through_a_complex_value(function):
    t = leaf(2.0)
    with pytest.raises(TypeError, match="complex"):
        (function(t) + t).backward()
    assert t.grad is None
    for transform in (ow.grad, ow.jacobian):
        with pytest.raises(TypeError, match="complex"):
            transform(function)(2.0)


def test_a_chain_of_300_000_ops_goes_backward_and_is_freed():
    def run():
        x = np.ones(1)
        watched, t = weakref.ref(x), leaf(x)
        y = t
        for _ in range(150_000):
            y = y * 1.0 + 0.0
        y.backward()
        assert t.grad.item() == 1
        return watched

    # A small stack, which any recursion over the chain would overflow.
    usual = threading.stack_size(512 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(run).result()() is None
    finally:
        threading.stack_size(usual)


def live_blocks():
    """Leaves out the interpreter's own caches, which take thousands of steps to fill."""
    assert gc.collect() == 0  # with no cycles to find, it only empties the free lists
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    return sys.getallocatedblocks()


def test_memory_stays_flat_in_a_training_loop_without_the_cycle_collector(ops):
    x = np.random.default_rng(0).normal(size=(64, 8))
    w = leaf(np.zeros((8, 1)))

    def step():
        nonlocal w
        hidden = ops.tanh(ops.matmul(x, w))
        errors = hidden * 1
        errors[1:] -= x[1:, :1] / 4
        loss = ops.sum(ops.clip(errors, -5, 5) ** 2)
        loss.backward()
        with ow.no_grad():
            w -= 0.005 * w.grad
        w.grad = None
        ow.grad(ow.grad(ops.sigmoid))(0.5)
        return loss.detach()

    first = step()
    step()
    while gc.collect():  # finalising what earlier tests left can make more garbage
        pass
    gc.disable()
    try:
        before = live_blocks()
        for _ in range(300):
            last = step()
        grown = live_blocks() - before
    finally:
        gc.enable()
    assert last.item() < first.item() / 10
    assert grown < 100  # a leak would be at least one for each step


def traced_peak(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_only_what_a_gradient_needs_is_kept():
    t = leaf(np.ones(100_000))

    def chain():
        y = t
        for _ in range(20):
            y = 2 * (y + 1)
        ow.sum(y).backward()

    chain()
    t.grad = None
    assert traced_peak(chain) < 3.5 * t.numpy().nbytes


def test_a_gradient_takes_over_the_memory_of_what_was_saved():
    x, both = np.ones(1_000_000), ow.value_and_grad(lambda t: ow.sum(ow.gelu(t)))
    both(x)
    assert traced_peak(lambda: both(x)) < 2.1 * x.nbytes


def test_threads_can_share_a_graph_and_a_leaf():
    t = leaf(np.ones(50_000))
    loss = ow.sum(t * t * 3)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: loss.backward(), range(40)))
    assert_array_equal(t.grad, np.full(50_000, 240))


def test_modes_nest_and_are_restored_after_an_exception():
    t, off = leaf(), ow.no_grad()
    with off:
        with ow.enable_grad():
            assert (t * 2).requires_grad
            with off:
                assert not (t * 2).requires_grad
            assert ow.is_grad_enabled()
        assert not t[0].requires_grad
    with pytest.raises(KeyError), off:
        raise KeyError
    assert ow.is_grad_enabled()


def test_the_mode_belongs_to_a_thread():
    with ow.no_grad(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: (leaf() * 2).requires_grad).result()
        assert not ow.is_grad_enabled()


def test_a_mode_decorates_a_function():
    @ow.no_grad()
    def modes(depth):
        return [ow.is_grad_enabled(), *(modes(depth - 1) if depth else []), ow.is_grad_enabled()]

    assert (modes(1), modes.__name__, ow.is_grad_enabled()) == ([False] * 4, "modes", True)


def test_a_mode_decorates_a_generator():
    seen = []

    @ow.no_grad()
    def steps():
        try:
            seen.append((yield ow.is_grad_enabled()))
            with ow.enable_grad():
                yield ow.is_grad_enabled()
                yield ow.is_grad_enabled()
        except KeyError:
            yield ow.is_grad_enabled()
        finally:
            seen.append(ow.is_grad_enabled())

    running = steps()
    assert (next(running), ow.is_grad_enabled()) == (False, True)
    with ow.no_grad():
        assert (running.send("sent"), ow.is_grad_enabled(), next(running)) == (True, False, True)
    assert running.throw(KeyError()) is False
    running.close()
    assert (seen, ow.is_grad_enabled()) == (["sent", False], True)


def test_a_mode_decorates_a_coroutine():
    async def mode():
        await asyncio.sleep(0)
        return ow.is_grad_enabled()

    async def both():
        return await asyncio.gather(ow.no_grad()(mode)(), mode())

    assert asyncio.run(both()) == [False, True]
