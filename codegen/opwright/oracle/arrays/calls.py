"""Draws calls of an op on small arrays whose elements lie in its domain."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from random import Random
from typing import Any

import numpy as np

from opwright_runtime import dtypes
from opwright_runtime.inference import REFUSALS
from opwright_runtime.signature import Input

from ...catalogue.model import Example
from ...diagnostics import CatalogueError
from ...formula.derive import NotDerivable
from ...formula.nodes import walk
from ...formula.registry import Op
from ...formula.typer import TooLarge
from .. import points
from ..definitions import Definitions
from ..estimate import Array, estimate
from . import proposals
from .call import Call, Unknown, input_of
from .proposals import Shape, Shapes
from .truth import ArrayTruth

# What the oracle raises for a call that it cannot follow, or that is not valid.
SILENCES = (Unknown, CatalogueError, NotDerivable, TooLarge, AttributeError, *REFUSALS)

_REPAIR_ROUNDS = 60
_EXAMPLE_ELEMENTS = 64


class Calls:
    """A seeded source of calls that compute in a dtype. Their values are of ordinary size."""

    def __init__(self, op: Op, dtype: str, definitions: Definitions) -> None:
        self.op, self.dtype, self._definitions = op, dtype, definitions
        self.random, self.rng = Random(0), np.random.default_rng(0)

    def guesses(self, first: Shape | None = None, empty: bool = False) -> Iterator[Call]:
        """Without end. The params are the defaults ever less often."""
        for turn in count():
            shape = proposals.small_shape(self.random, empty) if first is None else first
            shapes = proposals.input_shapes(self.op, self.random, shape)
            with suppress(*REFUSALS):
                yield self.made(shapes, self.params(shape, keep=0.3 if turn else 1))

    def params(self, shape: Shape, keep: float) -> dict[str, Any]:
        """Each has its default with the chance `keep`."""
        promotes = any(each.dtypes is None for each in self.op.signature.inputs)
        return {
            param.name: proposals.param_value(self.op, param, self.dtype, self.random, shape)
            for param in self.op.signature.params
            if param.required
            or self.random.random() >= keep
            or (param.type == "dtype" and not promotes)
        }

    def examples(self) -> Iterator[Call]:
        """The calls of the entry's small examples, with drawn values and then with their own."""
        for example in self.op.entry.examples:
            with suppress(*REFUSALS), np.errstate(all="ignore"):
                call = self._example(example)
                if call.size <= _EXAMPLE_ELEMENTS and call.typing:
                    yield call.map(
                        lambda a: self.values(a.shape, a.dtype.name) if _inexact(a) else a
                    )
                    yield call

    def _example(self, example: Example) -> Call:
        inputs: dict[str, Any] = {}
        for spec, arg in zip(self.op.signature.inputs, example.args, strict=False):
            if arg is not None:
                dtype = self._dtype_of(spec)
                arrays = [np.array(each, dtype) for each in (arg if spec.variadic else [arg])]
                inputs[spec.name] = tuple(arrays) if spec.variadic else arrays[0]
        return Call(self.op, inputs, self._converted(example.params))

    def made(self, shapes: Shapes, params: Mapping[str, Any]) -> Call:
        inputs: dict[str, Any] = {}
        lengths = [n for v in shapes.values() for n in (v[0] if isinstance(v, list) else v) if n]
        for spec in (each for each in self.op.signature.inputs if each.name in shapes):
            dtype, given = self._dtype_of(spec), shapes[spec.name]
            # Integers that stay out of promotion are positions, labels or counts.
            counts = spec.dtypes and not set(spec.dtypes) - {*dtypes.GROUPS["integer"]}
            below = self.random.choice([min(lengths), *lengths] if lengths else [1])
            arrays = [
                self._positions(shape, dtype, below) if counts else self.values(shape, dtype)
                for shape in (given if spec.variadic else [given])
            ]
            inputs[spec.name] = tuple(arrays) if spec.variadic else arrays[0]
        return Call(self.op, inputs, self._converted(params))

    def _converted(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return {
            each.name: each.convert(params.get(each.name, each.default), self.op.name)
            for each in self.op.signature.params
        }

    def _dtype_of(self, spec: Input) -> str:
        if spec.dtypes is None or self.dtype in spec.dtypes:
            return self.dtype
        return self.random.choice([*spec.dtypes, *(e for e in spec.dtypes if e == "int64")])

    def _positions(self, shape: Shape, dtype: str, below: int) -> Array:
        negative = dtype in dtypes.SIGNED and self.random.random() < 0.2
        return np.asarray(self.rng.integers(-below * negative, below, shape), dtype)

    def values(self, shape: Shape, dtype: str, source: points.Draw = points.ordinary) -> Array:
        return source(self.rng, dtype, int(np.prod(shape)), (0, 1)).reshape(shape)

    def like(self, array: Array, shape: Sequence[int]) -> Array:
        """Values among those of an array, or between them if they are inexact."""
        one, other = (self.rng.choice(array.ravel(), shape) for _ in range(2))
        share = self.rng.random(shape)
        return np.asarray(one + share * (other - one) if _inexact(array) else one, array.dtype)

    def retyped(self, call: Call) -> Call:
        """A call of another dtype, with fresh values for the inputs that are promoted."""
        shapes = {
            name: [a.shape for a in value] if isinstance(value, tuple) else value.shape
            for name, value in call.inputs.items()
        }
        own = {each.name for each in self.op.signature.inputs if each.dtypes}
        kept = {label: a for label, a in call.arrays.items() if input_of(label) in own}
        return self.made(shapes, call.params).with_arrays(kept)

    def inside(self, call: Call, repair: bool = True) -> Call | None:
        """The call, with its elements that break a condition drawn again. None if that fails."""
        dtype = call.typing.dtype
        if not self.op.domain(dtype) and not self.op.requires(dtype):
            return call
        truth = ArrayTruth(call, self._definitions, fixed=False)
        try:
            program, limits = truth.conditions, truth.limits
        except SILENCES:
            return None
        reads = [[n.head for n in walk([e]) if n.kind == "input"] for e in truth.condition_nodes]
        point = {name: np.array(truth.point[name], each) for name, each in truth.inputs.items()}
        for turn in range(_REPAIR_ROUNDS if repair else 1):
            pairs = zip(reads, estimate(program, point, wide=False), strict=True)
            broken = [names for names, holds in pairs if not holds]
            if not broken:
                return call.with_arrays(
                    {
                        label: np.array([point[e.head] for e in elements.flat])
                        .astype(call.arrays[label].dtype)
                        .reshape(elements.shape)
                        for label, elements in truth.scalars.items()
                    }
                )
            if not all(broken):
                return None
            for name in dict.fromkeys(map(self.random.choice, broken)):
                source = points.between if turn % 2 else points.ordinary
                point[name] = source(self.rng, truth.inputs[name], 1, limits).reshape(())
        return None

    def varied(self, call: Call) -> Call:
        """The call with values that kernels often get wrong: ties, extremes, infinities, NaN."""
        choice = self.random.randrange(5)
        sign = self.random.choice((1, -1))
        specs = {each.name: each for each in self.op.signature.inputs}

        def vary(array: Array) -> Array:
            dtype = array.dtype.name
            if choice == 0:
                return np.asarray(self.rng.integers(0, 3, array.shape), dtype)
            if not _inexact(array):
                return self.values(array.shape, dtype, points.anywhere)
            if choice == 1:  # squares overflow or underflow, but no order of a sum does
                return np.asarray(array * float(np.finfo(dtype).max) ** (0.6 * sign), dtype)
            if choice == 2:
                return np.asarray(array + sign * 1000, dtype)
            odd = [0.0, -0.0, -np.inf, *([np.inf, np.nan] if choice == 3 else [])]
            picked = self.rng.choice(odd if array.dtype.kind == "f" else odd[:2], array.shape)
            return np.where(self.rng.random(array.shape) < 0.3, picked, array).astype(dtype)

        with np.errstate(all="ignore"):
            return call.with_arrays(
                {
                    label: vary(array)
                    for label, array in call.arrays.items()
                    if specs[input_of(label)].dtypes is None or _inexact(array)
                }
            )


def _inexact(array: Array) -> bool:
    return array.dtype.kind in "fc"
