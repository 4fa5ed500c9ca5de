"""Every differentiable standard op agrees with PyTorch in float64, to second order."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opwright_ops as ow
from opwright.catalogue.loader import read_catalogue

torch = pytest.importorskip("torch")
functional = torch.nn.functional

CATALOGUE, _ = read_catalogue(Path(__file__).parent.parent / "ops.yaml")


def _flat(x, axis):
    return (x.flatten(), 0) if axis is None else (x, axis)


def _scan(function, initial):
    def scan(x, axis, dtype, include_initial):
        x, axis = _flat(x, axis)
        result = function(x, axis)
        first = torch.full_like(result.narrow(axis, 0, 1), initial)
        return torch.cat([first, result], axis) if include_initial else result

    return scan


def _reduction(function, **fixed):
    def reduce(x, axis, keepdims, dtype=None, **params):
        axis = tuple(range(x.ndim)) if axis is None else axis
        return function(x, dim=axis, keepdim=keepdims, **params, **fixed)

    return reduce


def _norm(function):
    def norm(x, axis, eps, weight, bias=None):
        axes = tuple(np.atleast_1d(axis).tolist())
        last = tuple(range(-len(axes), 0))
        moved = x.movedim(axes, last)
        result = function(moved, moved.shape[last[0] :], eps=eps).movedim(last, axes)
        return result * (1 if weight is None else weight) + (0 if bias is None else bias)

    return norm


# Where PyTorch spells an op differently, and its entry has no `torch` text. Arguments are named.
SPELLINGS = {
    "floor_divide": lambda x1, x2: torch.div(x1, x2, rounding_mode="floor"),
    "nextafter": lambda x1, x2: x1 + (torch.nextafter(x1, x2) - x1).detach(),
    "log_sigmoid": lambda x: functional.logsigmoid(x),
    "gelu": lambda x, approximate: functional.gelu(x, approximate=approximate),
    # PyTorch's trigamma has only nine digits near zero, so it is taken further out.
    "digamma": lambda x: torch.digamma(x + 40) - sum(1 / (x + k) for k in range(40)),
    "sum": _reduction(torch.sum),
    "mean": _reduction(torch.mean),
    "max": _reduction(torch.amax),
    "min": _reduction(torch.amin),
    "var": _reduction(torch.var),
    "std": _reduction(torch.std),
    "logsumexp": _reduction(torch.logsumexp),
    "vector_norm": _reduction(torch.linalg.vector_norm),
    "prod": lambda x, axis, dtype, keepdims: torch.prod(*_flat(x, axis), keepdims),
    "cumulative_sum": _scan(torch.cumsum, 0),
    "cumulative_prod": _scan(torch.cumprod, 1),
    "logcumsumexp": _scan(torch.logcumsumexp, -np.inf),
    "layer_norm": _norm(functional.layer_norm),
    "rms_norm": _norm(functional.rms_norm),
}


def op_of(name):
    return getattr(ow, name).op


def is_differentiable(name):
    gradients = op_of(name).definition.gradients.values()
    return any(each.kind not in ("zero", "none") for each in gradients)


NAMES = [n for n, entry in CATALOGUE.entries.items() if not entry.private and is_differentiable(n)]


def in_pytorch(op, inputs, params):
    if op.name in SPELLINGS:
        return SPELLINGS[op.name](**dict(zip(op.signature.names, (*inputs, *params), strict=True)))
    if op.definition.torch:
        return next(iter(op.definition.torch.values()))(*inputs, *params)
    homes = (torch, functional, torch.special)
    return getattr(next(each for each in homes if hasattr(each, op.name)), op.name)(
        *inputs, *params
    )


def calls(op, random):
    """Inputs and params: the shapes and params of each example, with ordinary values."""
    for example in CATALOGUE.entries[op.name].examples:
        params = op.convert([example.params.get(p.name, p.default) for p in op.signature.params])
        if any(isinstance(each, np.dtype) and each.kind != "f" for each in params):
            params = [np.dtype(float) if isinstance(e, np.dtype) else e for e in params]
        given = [*example.args, *[None] * len(op.signature.inputs)]
        inputs = [
            _draw(op, spec, value, random)
            for spec, value in zip(op.signature.inputs, given, strict=False)
        ]
        if op.definition.elementwise:
            defined = np.isfinite(op.call(inputs, params))
            inputs = [None if each is None else each[defined] for each in inputs]
            assert defined.sum() >= 10
        yield inputs, params


def _draw(op, spec, example, random):
    if example is None:
        return None
    if spec.variadic:
        return tuple(random.uniform(-3, 3, np.shape(each)) for each in example)
    shape = 100 if op.definition.elementwise else np.shape(example)
    if spec.dtypes and "float64" not in spec.dtypes:
        return random.choice(np.ravel(example), shape) if shape == 100 else np.array(example)
    return random.uniform(-3, 3, shape)


def members(inputs):
    return [each for value in inputs for each in (value if type(value) is tuple else [value])]


def loss_of(inputs, run, convert):
    """A function of the floating inputs, which weighs each element of the results differently."""

    def loss(*floats):
        rest = iter(floats)

        def given(value):
            if type(value) is tuple:
                return tuple(map(given, value))
            if value is None:
                return None
            # A copy, since an op may write in place.
            return next(rest) * 1 if value.dtype == float else convert(value)

        result = run([given(each) for each in inputs])
        parts = result if isinstance(result, tuple | list) else [result]
        terms = []
        for index, part in enumerate(parts):
            weights = np.cos(np.arange(np.prod(part.shape, dtype=int)) + index).reshape(part.shape)
            terms.append(convert(np.asarray(weights)) * part * (1 + part / 8))
        return terms

    return loss


@pytest.mark.parametrize("ops", [ow, ow.reference], ids=["compiled", "reference"])
@pytest.mark.parametrize("name", NAMES)
def test_first_and_second_derivatives(ops, name):
    op, random = getattr(ops, name).op, np.random.default_rng(0)
    cases = list(calls(op, random))
    assert cases, "the entry needs an example"
    for inputs, params in cases:
        compare(op, inputs, params, random)


def compare(op, inputs, params, random):
    floats = [each for each in members(inputs) if each is not None and each.dtype == float]
    tangents = [random.uniform(-1, 1, each.shape) for each in floats]
    ours = loss_of(inputs, lambda given: op.call(given, params), np.asarray)
    theirs = loss_of(inputs, lambda given: in_pytorch(op, given, params), torch.tensor)

    def total(*args):
        return sum(map(ow.sum, ours(*args)))

    def their_total(*args):
        return sum(map(torch.sum, theirs(*args)))

    gradient = ow.grad(total, range(len(floats)))
    tensors, directions = tuple(map(torch.tensor, floats)), tuple(map(torch.tensor, tangents))
    first = torch.autograd.functional.vjp(their_total, tensors)[1]
    second = torch.autograd.functional.vhp(their_total, tensors, directions)[1]
    found = *gradient(*floats), *ow.jvp(gradient, floats, tangents)[1]
    for actual, expected in zip(found, (*first, *second), strict=True):
        assert_allclose(actual, expected.numpy(), rtol=1e-9, atol=1e-12, strict=True)
