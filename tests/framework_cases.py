"""Calls of every standard op, from its examples, and what ndarrays give for them."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import structural_cases
from numpy.testing import assert_allclose

import opwright
import opwright_ops as ow
from opwright.catalogue.loader import read_catalogue
from opwright.testing.examples import inputs_of
from opwright.testing.subject import Kernel

# JAX would take most of a GPU's memory, in each worker.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

CATALOGUE, _ = read_catalogue(Path(__file__).parent.parent / "ops.yaml")
# With no input an op has no kind to follow. A private op is reached through those that call it.
NAMES = [
    name
    for name, entry in CATALOGUE.entries.items()
    if entry.signature.inputs and not entry.private and entry.signature.effect != "random"
]


@cache
def layers():
    return opwright.load(Path(__file__).with_name("frameworks.yaml"))


def torch_devices():
    """The CPU, and the GPU, whose tests are skipped where there is none."""
    missing = not pytest.importorskip("torch").cuda.is_available()
    return ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(missing, reason="no GPU"))]


def mapped(function, value):
    if isinstance(value, tuple):
        return tuple(mapped(function, each) for each in value)
    return function(value) if isinstance(value, np.ndarray) else value


class Case(NamedTuple):
    name: str
    inputs: dict
    params: dict

    @property
    def arrays(self):
        found = []
        mapped(found.append, tuple(self.inputs.values()))
        return found

    @property
    def moving(self):
        """Which of the arrays have a gradient."""
        gradients = getattr(ow, self.name).op.definition.gradients
        names = [
            name for name, value in self.inputs.items() for _ in Case("", {0: value}, {}).arrays
        ]
        return [
            index
            for index, (name, array) in enumerate(zip(names, self.arrays, strict=True))
            if array.dtype.kind == "f" and name in gradients and gradients[name].kind != "none"
        ]

    def __call__(self, *arrays, module=ow):
        """The outputs, with these in place of its arrays."""
        rest, signature = iter(arrays), CATALOGUE.entries[self.name].signature
        inputs = {name: mapped(lambda _: next(rest), each) for name, each in self.inputs.items()}
        if signature.effect == "inplace":
            first = signature.inputs[0].name
            inputs[first] = ow.assign(inputs[first])
        return Kernel(self.name, getattr(module, self.name), signature)(inputs, self.params)

    def floating(self, convert, module=ow):
        """From the arrays that have a gradient to the floating outputs."""
        kept = [index for index, each in enumerate(self(*self.arrays)) if each.dtype.kind == "f"]

        def function(*moving):
            given = dict(zip(self.moving, moving, strict=True))
            arrays = [given[i] if i in given else convert(a) for i, a in enumerate(self.arrays)]
            outputs = self(*arrays, module=module)
            return tuple(outputs[index] for index in kept)

        return function

    def pulled(self):
        """(arguments, incoming gradients, gradients) on ndarrays, or None if it has none."""
        outputs = self(*self.arrays)
        kinds = {each.dtype.kind for each in (*outputs, *self.arrays)}
        if not self.moving or "c" in kinds or not any(e.dtype.kind == "f" for e in outputs):
            return None
        arguments = [self.arrays[index] for index in self.moving]
        values, pullback = ow.vjp(self.floating(np.asarray), *arguments)
        random = np.random.default_rng(1)
        douts = tuple(random.uniform(0.5, 2, each.shape).astype(each.dtype) for each in values)
        return arguments, douts, pullback(douts)

    @property
    def is_sized_by_values(self):
        op = getattr(ow, self.name).op
        # A number counts as an array here, since the other libraries are given it as one.
        given = {k: v if isinstance(v, tuple) else np.asarray(v) for k, v in self.inputs.items()}
        params = op.convert([self.params.get(e.name, e.default) for e in op.signature.params])
        specs = op.infer([given.get(each.name) for each in op.signature.inputs], params)
        return any(None in each.shape for each in specs or ())


def cases(name):
    """Each example as written, and then with seeded floating values in the same shapes."""
    entry, random = CATALOGUE.entries[name], np.random.default_rng(0)
    own = {each.name for each in entry.signature.inputs if each.dtypes}

    def seeded(array):
        """They keep their order, which a search needs."""
        if array.dtype.kind not in "iuf":
            return array
        ranks = np.argsort(np.argsort(array, axis=None)).reshape(array.shape)
        return np.asarray(np.sort(random.uniform(0.1, 0.9, array.size))[ranks])

    for example in entry.examples:
        inputs = inputs_of(entry.signature, example)
        case = Case(name, inputs, dict(example.params))
        if not case.arrays:
            case = case._replace(inputs={k: np.asarray(v) for k, v in inputs.items()})
        yield case
        if "float64" in entry.signature.dtypes:
            given = case.inputs.items()
            yield case._replace(inputs={k: v if k in own else mapped(seeded, v) for k, v in given})


def structural(name):
    """The calls that try each of a structural op's options."""
    names = CATALOGUE.entries[name].signature.names
    for each in structural_cases.CASES:
        if each.name == name:
            pairs = zip(names, each.inputs, strict=False)
            inputs = {k: tuple(v) if isinstance(v, list) else v for k, v in pairs if v is not None}
            yield Case(name, inputs, each.params)


def assert_same(found, expected, rtol=1e-11):
    assert len(found) == len(expected)
    for one, other in zip(found, expected, strict=True):
        one = np.asarray(one)
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        if other.dtype.kind in "fc":
            assert_allclose(one, other, rtol=rtol, atol=rtol / 100)
        else:
            assert one.tolist() == other.tolist()
