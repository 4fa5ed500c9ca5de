"""The structural ops' gradients, and their kernels for other libraries, against those libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from structural_cases import CASES, label, parts

import opwright_ops as ow
from opwright_runtime.dtypes import pick

torch = pytest.importorskip("torch")

GIVEN = [each for each in CASES if each.inputs]
DIFFERENTIABLE = [
    each
    for each in GIVEN
    if {gradient.kind for gradient in each.op.definition.gradients.values()} - {"zero", "none"}
]


def in_torch(case, inputs):
    kernel = pick(case.op.definition.torch, "float64") or getattr(torch, case.name)
    arrays, params = case.arguments(inputs)
    return parts(kernel(*arrays, *params))


@pytest.mark.parametrize("case", GIVEN, ids=label)
def test_the_torch_kernel_agrees(case):
    results = in_torch(case, case.map(torch.tensor))
    for found, expected in zip(results, case.expected(), strict=True):
        assert_allclose(found.numpy(), expected, rtol=1e-12, strict=True)


@pytest.mark.parametrize("case", [each for each in GIVEN if each.op.definition.jax], ids=label)
def test_the_jax_kernel_agrees(case):
    jnp = pytest.importorskip("jax.numpy")
    arrays, params = case.arguments(case.map(jnp.asarray))
    found = pick(case.op.definition.jax, "float64")(*arrays, *params)
    assert_allclose(found, case.expected()[0], atol=1e-6)
    assert found.shape == case.expected()[0].shape


@pytest.mark.parametrize("case", DIFFERENTIABLE, ids=label)
def test_first_and_second_derivatives_match_pytorch(case):
    points = []
    case.map(lambda a: points.append(a) if a.dtype == float else None)

    def loss(library, run, plain, leaves):
        copies = (each * 1 for each in leaves)  # an op may write to its input
        results = run(case.map(lambda a: next(copies) if a.dtype == float else plain(a)))
        draw = np.random.default_rng(0).standard_normal
        terms = [library.sin(y) * plain(np.asarray(draw(y.shape))) for y in results]
        return sum(map(library.sum, [*terms, *map(library.cos, leaves)]))

    def ours(*leaves):
        function = getattr(ow, case.name)
        return loss(ow, lambda inputs: parts(case.call(function, inputs)), np.asarray, leaves)

    def theirs(*leaves):
        return loss(torch, lambda inputs: in_torch(case, inputs), torch.tensor, leaves)

    leaves = [torch.tensor(each, requires_grad=True) for each in points]
    first = torch.autograd.grad(theirs(*leaves), leaves, create_graph=True, materialize_grads=True)
    squares = sum((each * each).sum() for each in first)
    second = torch.autograd.grad(squares, leaves, materialize_grads=True)

    every = tuple(range(len(points)))
    gradient = ow.grad(ours, every)
    curvature = ow.grad(lambda *xs: sum(ow.sum(g * g) for g in gradient(*xs)), every)
    tolerance = 1e-5 if case.name == "astype" else 1e-10
    for found, expected in zip(
        (*gradient(*points), *curvature(*points)), first + second, strict=True
    ):
        assert_allclose(found, expected.detach().numpy(), tolerance, 1e-12, strict=True)


def test_only_the_last_write_to_an_element_gets_a_gradient():
    def written(value):
        return ow.setitem(ow.zeros(3), [0, 2, 0], value=value)

    assert ow.jacobian(written)(np.ones(3)).tolist() == [[0, 0, 1], [0, 0, 0], [0, 1, 0]]
    hessian = ow.hessian(lambda value: ow.sum(written(value) ** 2))(np.ones(3))
    assert hessian.tolist() == np.diag([0, 2, 2]).tolist()


def test_a_gradient_that_reads_only_shapes_saves_no_values():
    needs = {
        (case.name, name): gradient.needs
        for case in DIFFERENTIABLE
        for name, gradient in case.op.definition.gradients.items()
        if gradient.needs
    }
    products = {
        (op, one): (other,)
        for op in ("matmul", "tensordot", "vecdot")
        for one, other in [("x1", "x2"), ("x2", "x1")]
    }
    assert needs == products | {
        ("repeat", "x"): ("repeats",),
        ("take", "x"): ("indices",),
        ("take_along_axis", "x"): ("indices",),
        ("scatter_add", "updates"): ("indices",),
        ("sort", "x"): ("x",),
    }
