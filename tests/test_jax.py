"""Ops under JAX's transformations: declared gradients, weak types, folds and refusals."""

import numpy as np
import pytest
from framework_cases import layers
from numpy.testing import assert_allclose

import opwright_ops as ow

jax = pytest.importorskip("jax")
jnp = jax.numpy

X = np.random.default_rng(0).uniform(0.2, 0.8, (2, 3)).astype(np.float32)
WEIGHT = np.float32([0.5, 1, 2])


def total(f):
    return lambda *arguments: sum(jnp.sum(e**2) for e in jax.tree.leaves(f(*arguments)))


def scanned(f):
    return lambda x, w: jax.lax.scan(lambda _, row: (None, total(f)(row, w)), None, x)[1]


TRANSFORMS = [
    lambda f: jax.grad(total(jax.jit(f)), (0, 1)),
    lambda f: lambda x, w: jax.jvp(total(f), (x, w), (w * x, w)),
    lambda f: jax.vmap(jax.grad(total(f), 1), (0, None)),
    lambda f: jax.grad(total(jax.vmap(jax.jit(f), (1, 0))), (0, 1)),
    lambda f: jax.grad(total(scanned(jax.checkpoint(f)))),
    lambda f: jax.hessian(total(f), 1),
    lambda f: jax.jacfwd(jax.jacfwd(total(f), 1), 1),
    lambda f: jax.grad(total(jax.jacfwd(total(f), 1))),
    lambda f: jax.grad(total(jax.grad(total(f)))),
]


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transformations_agree_with_jaxs_own_formulas(transform):
    def ours(x, weight):
        return layers().polar(ow.softmax(ow.multiply(x, weight)), weight)

    def theirs(x, weight):
        inner = jax.nn.softmax(x * weight)
        return jnp.hypot(inner, weight), jnp.arctan2(weight, inner)

    both = jax.jit(
        lambda *arguments: [jax.tree.leaves(transform(f)(*arguments)) for f in (ours, theirs)],
        compiler_options={
            "xla_backend_optimization_level": 0,
            "xla_cpu_use_fusion_emitters": False,
        },
    )
    with jax.enable_x64():
        for found, expected in zip(*both(X.astype(float), WEIGHT.astype(float)), strict=True):
            assert_allclose(found, expected, rtol=1e-10, atol=1e-13)


def test_a_users_ops_agree_with_their_c_kernels():
    def loss(x, weight):
        return ow.sum(layers().ramp(layers().scale_norm(layers().snake(x, weight), weight)))

    expected = ow.value_and_grad(loss, (0, 1))(X, WEIGHT)
    for value_and_grad in (jax.value_and_grad, ow.value_and_grad):
        found = jax.jit(value_and_grad(loss, (0, 1)))(X, WEIGHT)
        jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=2e-5, atol=1e-6), found, expected)


def test_the_gradient_is_the_declared_one():
    x = jnp.array([-1.0, 0.0, 4.0])
    assert jax.vjp(layers().quantise, x)[1](jnp.array([-3, 0.5, 3]))[0].tolist() == [-1, 0.5, 1]
    assert jax.jvp(layers().quantise, (x,), (x / 8,))[1].tolist() == [-0.125, 0, 0.5]
    assert jax.grad(lambda x: jnp.where(x > 0, ow.sqrt(x), 0).sum())(x).tolist() == [0, 0, 0.25]
    assert jax.grad(jax.grad(lambda x: ow.sin(x) ** 2))(0.0) == 2
    assert jax.grad(ow.tanh)(10.0) == pytest.approx(8.2446e-9, rel=1e-4)
    assert jax.grad(ow.floor)(1.5) == 0
    with pytest.raises(TypeError, match="fill_forward: there is no gradient"):
        jax.grad(total(layers().fill_forward))(x)
    with pytest.raises(TypeError, match="no gradient through a complex value"):
        jax.grad(lambda x: ow.abs(x * 1j))(1.0)


@pytest.mark.parametrize("x64", [False, True])
def test_dtypes(x64):
    def dtype(function, *arguments):
        return jax.eval_shape(function, *arguments).dtype

    wide = "float64" if x64 else "float32"
    with jax.enable_x64(x64):
        assert dtype(ow.sin, np.int32([1])) == dtype(ow.sin, 1.0) == wide
        assert dtype(ow.add, np.int32([1]), WEIGHT) == wide
        assert dtype(ow.add, np.float16([1]), 1.0) == "float16"
        assert dtype(ow.add, np.int8([1]), 1) == "int8"
        assert dtype(lambda x: ow.vjp(ow.sin, x)[1](WEIGHT)[0], np.float16(WEIGHT)) == "float16"
        assert dtype(lambda x: ow.astype(x, ow.float64), WEIGHT) == wide
        narrow = X.astype(jnp.bfloat16)
        assert dtype(jax.grad(lambda x: ow.sum(layers().snake(x, 2))), narrow) == jnp.bfloat16


@pytest.mark.parametrize("length", [0, 1, 7])
def test_a_users_folds(length):
    x = np.random.default_rng(0).uniform(size=(2, length)).astype(np.float32)
    found = jax.jit(jax.vmap(jax.value_and_grad(layers().any_of)))(x)
    none = np.prod(1 - x, axis=1)
    assert_allclose(found[0], 1 - none, rtol=1e-5)
    assert_allclose(found[1], none[:, None] / (1 - x), atol=1e-5)
    x[x < 0.5] = np.nan
    assert_allclose(jax.jit(jax.vmap(layers().fill_forward))(x), layers().fill_forward(x, axis=1))


def test_a_write_gives_a_new_array():
    x = jnp.zeros(3)
    assert jax.jit(lambda x, i: ow.setitem(x, i, value=2))(x, 1).tolist() == [0, 2, 0]
    assert x.tolist() == [0, 0, 0]


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_results_and_gradients_stay_on_the_device(platform):
    if platform not in ("cpu", jax.default_backend()):
        pytest.skip("no GPU")
    x = jax.device_put(X, jax.devices(platform)[0])

    def loss(x):
        return ow.sum(layers().ramp(layers().snake(ow.take(x, [1, 1], axis=0), WEIGHT)))

    expected = ow.value_and_grad(loss)(X)
    for function in (jax.value_and_grad(loss), jax.jit(jax.value_and_grad(loss))):
        for found, wanted in zip(function(x), expected, strict=True):
            assert found.device == x.device
            assert_allclose(found, wanted, rtol=2e-5)
    for name in ("zeros_like", "ones_like", "empty_like"):
        assert getattr(ow, name)(x, device=x.device).device == x.device
    if platform == "gpu":
        with pytest.raises(ValueError, match="zeros_like: 'device' is 'cpu', but its arrays are"):
            ow.zeros_like(x, device="cpu")


def test_refusals():
    x = jnp.asarray(WEIGHT)
    for function in (layers().cube, jax.jit(layers().cube), jax.grad(total(layers().cube))):
        with pytest.raises(TypeError, match="cube: cannot be lowered to jax calls"):
            function(x)
    with pytest.raises(TypeError, match="exp: JAX arrays cannot be written to"):
        ow.exp(x, out=x)
    with pytest.raises(ValueError, match=r"add: .* 'x1' has shape \(3,\), 'x2' has shape \(2,\)"):
        jax.jit(ow.add)(x, np.ones(2))
    with pytest.raises(ValueError, match="pow: requires x2 >= 0"):
        ow.pow(jax.device_put(np.int32([2]), jax.devices("cpu")[0]), -1)
    with pytest.raises(TypeError, match="cannot mix"):
        ow.add(x, ow.asarray(1.0))
