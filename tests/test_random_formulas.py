"""Random catalogues give the same values and gradients fused, as calls, on NumPy and in mpmath.

OPWRIGHT_TEST_EFFORT is how many catalogues to draw.
"""

import random
import re
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from random_formulas import catalogue

import opwright
import opwright_ops as ow
from opwright.catalogue.loader import read_catalogue
from opwright.formula.registry import Registry
from opwright.oracle import points, ranges
from opwright.oracle.truth import Truth
from opwright.testing.subject import Kernel, differing, effort
from opwright.testing.values import wrong_value
from opwright_runtime import dtypes
from opwright_runtime.op import Op

ELEMENTWISE, ROWS = 16, 6
SEEDS = range(effort())
REFUSALS = (TypeError, ValueError, OverflowError, IndexError)


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    @cache
    def load(seed):
        drawn = catalogue(seed, ELEMENTWISE, ROWS)
        path = tmp_path_factory.mktemp("random") / "ops.yaml"
        ops = {name: each.entry for name, each in drawn.items()}
        for _ in range(4):
            whole = {"format": 1, "package": "drawn", "ops": ops}
            path.write_text(yaml.safe_dump(whole, sort_keys=False, allow_unicode=True, width=1e9))
            try:
                return drawn, opwright.load(path), Registry(read_catalogue(path)[0]).ops
            except opwright.CatalogueError as error:
                for each in error.diagnostics:
                    ops[op_with_a_seam(each)]["surrogate"] = True
        raise AssertionError(f"{path} keeps being refused")

    return load


def op_with_a_seam(diagnostic):
    """The one fault that a drawn formula may have: no slope just where two of its pieces meet."""
    found = re.match(r"the derived gradient of '\w+' of '(\w+)' is \S+ at (.*)", diagnostic.message)
    assert found, str(diagnostic)
    values = re.findall(r"=([^,]+)", re.split(r"\bd(?:out|p)=", found[2])[0])
    short = any("." in each and len(each) < 7 for each in values)
    assert short or len(set(values)) < len(values), str(diagnostic)
    return found[1]


def as_calls(function):
    """The same op, which runs its formula step by step on the C kernels."""
    op = function.op
    return Op(replace(op.definition, variants=(), row_variants=()), op.kernels).function


def outcome(function, *args, **keywords):
    try:
        result = function(*args, **keywords)
    except REFUSALS as error:
        return type(error)
    return list(result) if isinstance(result, tuple) else [result]


def assert_same(found, wanted, exact, where):
    if isinstance(found, type) or isinstance(wanted, type):
        assert found is wanted, f"{found!s:.40} for {wanted!s:.40}: {where}"
        return
    for one, other in zip(found, wanted, strict=True):
        assert (one.shape, one.dtype) == (other.shape, other.dtype), where
        if exact:
            apart = differing(one, other)
            assert not apart.any(), f"{one[apart][:3]} for {other[apart][:3]}: {where}"
        elif exact is not None:
            size = np.max(abs(other), initial=1, where=np.isfinite(other))
            assert_allclose(one, other, rtol=1e-9, atol=1e-9 * size, err_msg=where)


def numbers(rng, dtype, count):
    """Small ones, which meet the formula's own, and a few of any size."""
    small = rng.choice([0, -0.0, 1, -1, 2, 3, 0.5, -0.5, 7, 100, -128], count)
    if dtype in dtypes.COMPLEX:
        return (small + 1j * rng.standard_normal(count)).astype(dtype)
    if dtype in dtypes.FLOATING:
        small = np.where(rng.random(count) < 0.5, small, rng.standard_normal(count))
        far = rng.choice([np.inf, -np.inf, np.nan, 6e4, 1e-7], count)
    else:
        small, far = small.astype(int), rng.integers(-(2**63), 2**63, count)
    return np.where(rng.random(count) < 0.9, small, far).astype(dtype)


def gradients(function, inputs, params, douts):
    names = [key for key, value in inputs.items() if value.dtype.kind == "f"]

    def floating(*values):
        result = function(**inputs | dict(zip(names, values, strict=True)), **params)
        return tuple(result) if isinstance(result, tuple) else (result,)

    outputs, pullback = ow.vjp(floating, *(inputs[name] for name in names))
    return tuple(pullback(tuple(map(douts, outputs))))


@pytest.mark.parametrize("index", range(ELEMENTWISE))
@pytest.mark.parametrize("seed", SEEDS)
def test_elementwise(loaded, seed, index):
    drawn, package, ops = loaded(seed)
    name = list(drawn)[index]
    op, fused, reference = ops[name], getattr(package, name), getattr(package.reference, name)
    calls, rng, choose = as_calls(fused), np.random.default_rng(seed), random.Random(seed).choice
    typings = [each for dtype in op.signature.dtypes for each in points.typings(op, dtype)]
    for turn in range(12):
        typing = typings[turn % len(typings)]
        params = {key: choose(values) for key, values in drawn[name].choices.items()}
        given = zip(op.signature.names, typing.inputs, strict=False)
        inputs = {key: numbers(rng, dtype, 70) for key, dtype in given if dtype}
        where = f"{name}: {drawn[name].entry} in {typing} with {params}"
        weak = inputs | {key: inputs[key][0].item() for key in list(inputs)[1:][-1:]}
        for each in (weak, inputs):
            found = outcome(fused, **each, **params)
            assert_same(found, outcome(calls, **each, **params), drawn[name].exact or None, where)
            assert_same(found, outcome(reference, **each, **params), None, where)
        if turn < 3 and not isinstance(found, type):
            converted = dict(zip(params, fused.op.convert(params.values()), strict=True))
            truth = Truth(op, typing, converted)
            check_against_mpmath(truth, (fused, reference), points.rows(inputs, slice(6)), where)


def check_against_mpmath(truth, functions, inputs, where):
    labels = ("fused", "reference")
    kernels = [Kernel(*pair, truth.op.signature) for pair in zip(labels, functions, strict=True)]
    assert wrong_value(kernels, truth, inputs) is None, where
    if truth.typing.dtype not in dtypes.FLOATING:
        return
    douts = partial(np.full_like, fill_value=1.5)
    found = [gradients(each, inputs, truth.params, douts) for each in functions]
    names = [key for key, value in inputs.items() if value.dtype.kind == "f"]
    for row, point in enumerate(points.points_of(inputs)):
        expected = truth.expected_gradients(point | dict.fromkeys(truth.incoming, 1.5))
        for label, each in zip(labels, found, strict=True):
            for name, gradient in zip(names, each, strict=True):
                wanted, value = expected[name], gradient.item(row)
                problem = f"{where}: {label} has {value} for {name} at {point}, not {wanted}"
                assert ranges.holds(wanted.allowed, value), problem


def shapes_near(rng, shape, axis):
    """The shapes that a weight or a value for each row has, and some that are almost those."""
    axes = [each % len(shape) for each in np.atleast_1d(range(3) if axis is None else axis)]
    kept = tuple(1 if index in axes else length for index, length in enumerate(shape))
    dropped = tuple(length for index, length in enumerate(shape) if index not in axes)
    thinned = tuple(rng.choice([1, length]) for length in shape)
    return [shape, shape, kept, kept, dropped, dropped, shape[-1:], (), thinned, (2, *shape)]


@pytest.mark.parametrize("index", range(ROWS))
@pytest.mark.parametrize("seed", SEEDS)
def test_rows(loaded, seed, index):
    drawn, package, _ = loaded(seed)
    name, rng, normal = f"row{index}", random.Random(seed), np.random.default_rng(seed).normal
    fused = getattr(package, name)
    calls = as_calls(fused)

    def douts(like):
        return np.cos(np.arange(like.size)).reshape(like.shape)

    for _ in range(40):
        params = {key: rng.choice(values) for key, values in drawn[name].choices.items()}
        shape = rng.choice([(3, 3), (4, 19), (2, 3, 5), (3, 3, 3), (5,), (1, 4), (4, 1), (0, 3)])
        near = shapes_near(rng, shape, params["axis"])
        inputs = {key: normal(size=rng.choice(near)) for key in drawn[name].entry["inputs"]}
        inputs["x"] = normal(size=shape)
        where = f"{name}: {drawn[name].entry} on {[a.shape for a in inputs.values()]}, {params}"
        found = outcome(fused, **inputs, **params)
        for other in (calls, getattr(package.reference, name)):
            assert_same(found, outcome(other, **inputs, **params), False, where)
        if not isinstance(found, type) and 0 not in shape:
            both = [gradients(each, inputs, params, douts) for each in (fused, calls)]
            assert_same(*both, False, where)
