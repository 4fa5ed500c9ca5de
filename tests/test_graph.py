"""Vars and graphs: inference, running at other lengths, writes, decomposition and gradients."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opwright
import opwright_ops as ow
from opwright.testing.graphs import check_graph

ROWS = ow.Var(("batch", 3))
LINE = ow.Var(("n",))


@pytest.fixture(scope="module")
def ops():
    return opwright.load(Path(__file__).with_name("interop.yaml"))


def reals(*shape):
    return np.random.default_rng(0).uniform(0.5, 1.5, shape)


def agree(f, symbols, *calls):
    """The graph, its decomposition and their gradients give what `f` gives, for each call."""
    graph = ow.make_graph(f, *symbols)
    every = tuple(range(len(symbols)))
    for each in (graph, graph.decompose()):
        gradient = each.grad(every)
        for args in calls:
            assert_allclose(each(*args), f(*args), rtol=1e-6)
            for got, wanted in zip(gradient(*args), ow.grad(f, every)(*args), strict=True):
                assert_allclose(got, wanted, rtol=1e-6, atol=1e-12, strict=True)


def test_inference():
    x = ow.Var(("batch", 3), "float32")
    y = ow.softmax(x @ np.ones((3, 5), np.float32) * 2)
    assert (y.shape, y.dtype, y.ndim) == (("batch", 5), np.float32, 2)
    assert ow.sum(x, axis=0, keepdims=True).shape == (1, 3)
    assert ow.reshape(x, (-1, 3, 1)).shape == ("batch", 3, 1)
    assert ow.zeros(x.shape).shape == ow.broadcast_shapes(x.shape, (3,)) == ("batch", 3)
    assert ow.sin(ow.Var((), "int8")).dtype == np.float64
    assert ow.asarray(x) is x
    assert ow.asarray(x, np.float64).dtype == np.float64
    assert x[x > 0].shape == (None,)
    assert repr(np.exp(x).T) == "Var((3, 'batch'), 'float32')"


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x + np.ones(4),
        lambda x: x @ x,
        lambda x: ow.sum(x, axis=2),
        lambda x: ow.softmax(x, axis=2),
        lambda x: ow.reshape(x, (4,)),
        lambda x: x & x,
        lambda x: ow.astype(x, np.int8) + 1000,
        lambda x: ow.layer_norm(x, eps=-1),
        lambda x: ow.layer_norm(x, np.ones(4)),
        lambda x: x[:, 3],
    ],
)
def test_a_mismatch_raises_as_the_real_call_does(call):
    with pytest.raises((ValueError, TypeError, IndexError, OverflowError)) as real:
        call(ow.zeros((2, 3)))
    with pytest.raises(real.type) as symbolic:
        call(ow.Var((2, 3)))
    assert str(symbolic.value) == str(real.value)


def test_different_names_do_not_match():
    with pytest.raises(ValueError, match=r"add: .*\('n',\).*\('m',\)"):
        LINE + ow.Var(("m",))


@pytest.mark.parametrize("use", [bool, float, np.asarray, len, lambda x: range(x.shape[0])])
def test_there_is_no_data(use):
    with pytest.raises(TypeError, match=r"no data|not known"):
        use(LINE)


def test_printing():
    graph = ow.make_graph(lambda x: ow.mean(x[1:] * np.arange(3.0), axis=0), ROWS)
    assert [node.op for node in graph.nodes] == ["getitem", "multiply", "mean"]
    assert str(graph.decompose()) == (
        "graph(x0: float64[batch, 3]):\n"
        "    v0: float64[?1, 3] = getitem(x0, key=(1:,))\n"
        "    v1: float64[?1, 3] = multiply(v0, float64([0.0, 1.0, 2.0]))\n"
        "    v2: float64[3] = sum(v1, axis=0)\n"
        "    v3: float64[3] = divide(v2, ?1)\n"
        "    return v3"
    )


def test_arguments_are_checked():
    graph = ow.make_graph(ow.add, ROWS, ROWS)
    assert_array_equal(graph([[1, 2, 3]], np.ones((1, 3))), [[2, 3, 4]])
    with pytest.raises(ValueError, match=r"argument 1 .* batch = 2, but has shape \(1, 3\)"):
        graph(reals(2, 3), reals(1, 3))
    with pytest.raises(ValueError, match="argument 0"):
        graph(reals(3), reals(3))
    with pytest.raises(TypeError, match="must be float64, not float32"):
        graph(reals(2, 3), np.ones((2, 3), np.float32))
    with pytest.raises(TypeError, match="takes 2 arguments, not 1"):
        graph(reals(2, 3))
    with pytest.raises(OverflowError, match=r"graph: argument 0: .*300"):
        ow.make_graph(ow.abs, ow.Var(1, "int8"))([300])


@pytest.mark.parametrize(
    ("f", "error", "message"),
    [
        (lambda x: x + ow.Var(("n",)), ValueError, "not made from the arguments"),
        (lambda x: ow.broadcast_to(x, ("m", "n")), ValueError, "no argument has the length 'm'"),
        (lambda x: x * ow.asarray(1.0, requires_grad=True), TypeError, "lose its gradient"),
        (lambda x: None, TypeError, "must return arrays"),
    ],
)
def test_what_cannot_be_traced(f, error, message):
    with pytest.raises(error, match=message):
        ow.make_graph(f, LINE)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: ow.mean(x) * ow.prod(x),
        lambda x: ow.sum(ow.var(x, axis=0, correction=2)),
        lambda x: ow.sum(ow.layer_norm(x, axis=0) * x),
        lambda x: ow.sum(ow.reshape(x, (x.shape[0] * 3,)) * ow.arange(x.size)) / x.shape[0],
        lambda x: ow.mean((x - x[:1]) ** 2 + x[-1:]),
        lambda x: ow.mean(ow.concat([x, x**2]) * ow.tile(x, (2, 1))),
        lambda x: ow.mean(x[x > 0.6] * ow.sin(x)[x > 0.6]),
        lambda x: ow.sum(x[: x.shape[0] // 2] ** 2) + ow.sum(ow.diff(x, axis=0) ** 2),
        lambda x: ow.sum(ow.repeat(x, ow.astype(x[:, 0] * 3, np.int64), axis=0) ** 2),
        lambda x: ow.sum(x**2 if x.shape[0] == 2 else x**3 if x.shape[0] > 2 else x),
        lambda x: ow.sum(ow.roll(x, x.shape[0] // 2, axis=0) * ow.leaky_relu(-x, 1 / x.size)),
        lambda x: ow.sum(ow.grad(lambda y: ow.mean(ow.sin(y * x)))(x)),
    ],
)
def test_lengths_are_worked_out_on_each_run(f):
    agree(f, [ROWS], *([reals(n, 3)] for n in (1, 2, 5)))


def test_a_user_formula_with_a_condition_on_a_length(ops):
    graph = ow.make_graph(ops.scaled_sum, ow.Var(("n",), "float32"))
    for each in (graph, graph.decompose(), graph.grad()):
        each = pickle.loads(pickle.dumps(each))
        for n, factor in ((2, 0), (4, 0.5), (16, 0.25)):
            result = each(np.ones(n, np.float32))
            assert result.dtype == np.float32
            assert np.sum(result) == n * factor


def test_a_pickle_refuses_a_branch_that_it_does_not_hold():
    graph = ow.make_graph(lambda x: x if x.shape[0] > 2 else -x, LINE)
    assert graph(np.ones(1)) == -1
    with pytest.raises(ValueError, match=r"assuming that \(n > 2\)"):
        pickle.loads(pickle.dumps(graph))(np.ones(1))


def test_user_ops(ops):
    for name in ("share", "spread", "rotary", "halves", "median"):
        check_graph(ops, name, {"x": reals(3, 4)}, {})
    check_graph(ops, "polar", {"r": reals(3, 1), "angle": reals(4), "offset": reals(2, 1, 1)}, {})
    agree(lambda x: ow.sum(ops.rotary(x) * x), [ow.Var(("n", "m"))], [reals(1, 2)], [reals(3, 6)])
    polar = ow.make_graph(ops.polar, LINE, LINE).decompose()
    assert pickle.loads(pickle.dumps(polar))(np.ones(1), np.zeros(1)).across == 1
    with pytest.raises(ValueError, match="polar: requires r >= 0"):
        polar(-np.ones(1), np.zeros(1))


def test_a_decomposed_formula_draws_on_each_run(ops):
    graph = ow.make_graph(ops.noise, ow.Var((4,))).decompose()
    assert (graph(np.zeros(4)) != graph(np.zeros(4))).all()


def test_decomposing_keeps_declared_gradients(ops):
    x = np.array([-3.0, 0.0, 2.0])
    graph = ow.make_graph(lambda x: ow.sum(ops.spike(x)), LINE).decompose()
    assert "spike" not in str(graph)
    assert_allclose(graph.grad()(x), 1 / (1 + x * x))
    assert_allclose(ow.grad(graph)(x), 1 / (1 + x * x))
    assert_allclose(ow.make_graph(lambda x: 2 * graph(x), LINE).grad()(x), 2 / (1 + x * x))

    tail = ow.make_graph(lambda x: ow.asinh(x) + ow.tanh(x), ow.Var((), "float32")).decompose()
    assert_allclose(tail.grad()(1e20), 1e-20, rtol=1e-6)


def test_gradients_of_gradients():
    graph = ow.make_graph(lambda x: ow.sin(x) ** 2, ow.Var(()))
    assert graph.grad().grad()(0.0) == 2
    assert_allclose(graph.decompose().grad().grad().grad()(0.3), -4 * np.sin(0.6))


def test_gradients_own_their_memory():
    first, second = ow.make_graph(lambda a, b: ow.sum(a + b), LINE, LINE).grad((0, 1))([1], [2])
    first += 1
    assert (first, second) == (2, 1)


def test_only_a_floating_number_has_a_gradient():
    with pytest.raises(ValueError, match="must return one number"):
        ow.make_graph(ow.sin, LINE).grad()
    with pytest.raises(TypeError, match="real floating"):
        ow.make_graph(ow.sin, ow.Var((), "int32")).grad()


def test_writes_reach_views_and_leave_the_arguments():
    def f(x):
        y = x * 1
        column = y[:, 0]
        y[0] += 2
        y *= x
        column[1:] = 7
        flat = ow.reshape(y + 1, (-1,))
        ow.sin(flat, out=flat)
        return ow.sum(column**2) + ow.sum(y) + ow.sum(flat)

    agree(f, [ROWS], [reals(4, 3)])
    x = np.ones(2)
    assert_array_equal(ow.make_graph(lambda x: ow.fill(x, 0), LINE)(x), [0, 0])
    assert_array_equal(x, [1, 1])


def test_a_write_that_may_reach_another_var_is_refused():
    def f(x):
        flat = ow.reshape(x, (-1,))
        flat += 1
        return x

    with pytest.raises(TypeError, match="may share memory"):
        ow.make_graph(f, ROWS)


def test_constants_are_copied():
    weights = np.ones(3)
    graph = ow.make_graph(lambda x: (x * weights, weights), ROWS)
    weights[:] = 5
    graph(np.ones((1, 3)))[1][:] = 9
    assert [each.max() for each in graph(np.ones((1, 3)))] == [1, 1]


def test_tensors_go_through():
    graph = ow.make_graph(lambda x: ow.sum(x * x + ow.ones(x.shape)), LINE)
    x = ow.asarray([1.0, 2.0], requires_grad=True)
    graph(x).backward()
    assert x.grad.tolist() == [2, 4]


def test_torch_tensors_go_through_with_the_declared_gradient(ops):
    torch = pytest.importorskip("torch")

    graph = ow.make_graph(lambda x: ow.mean(ops.spike(x[1:])), LINE).decompose()
    x = torch.tensor([5.0, 0.0, 2.0], dtype=torch.float64, requires_grad=True)
    graph(x).backward()
    assert_allclose(x.grad, [0, 0.5, 0.1])
    assert_allclose(graph.grad()(x.detach()), [0, 0.5, 0.1])


def chain(count):
    def f(x):
        for _ in range(count):
            x = x + 1
        return x

    return ow.make_graph(f, LINE)


def test_intermediates_are_freed():
    graph, x = chain(200), np.zeros(4000)
    graph(x)
    tracemalloc.start()
    graph(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * x.nbytes


def test_a_long_graph():
    graph = chain(100_000)
    assert len(graph.nodes) == 100_000
    assert pickle.loads(pickle.dumps(graph))(np.zeros(1)) == 100_000
