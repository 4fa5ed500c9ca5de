"""An op on arrays under test: the valid calls that were found for it, and how to simplify one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from opwright_runtime.bodies import WrongShape
from opwright_runtime.inference import REFUSALS, Spec
from opwright_runtime.op import Op as RuntimeOp

from ...oracle.arrays.call import Call
from ...oracle.arrays.calls import Calls
from ...oracle.arrays.truth import ArrayTruth
from ...oracle.definitions import Definitions
from ...oracle.estimate import Array
from ...oracle.truth import is_random
from ..search import simpler
from ..subject import Kernel, Subject, effort, numpy_kernel

# What is wrong with a call, or nothing.
Property: TypeAlias = Callable[[Call], str | None]

_GUESSES = 1500
_GUESSES_PER_CALL = 40
_ELEMENTS = 16  # in the inputs of a drawn call, and some more for each input
_MOST_RESULTS = 200
_SIMPLIFYING_STEPS = 400


class ArraySubject(Subject):
    """A call is valid if it lies in the domain and the NumPy kernel takes it."""

    def __init__(self, catalogue: Path, name: str) -> None:
        super().__init__(catalogue, name)
        self.is_random = is_random(self.op)
        self._definitions: dict[str, Definitions] = {}
        self._truth: ArrayTruth | None = None
        self._calls: dict[str, list[Call]] = {}

    def definitions(self, dtype: str) -> Definitions:
        if dtype not in self._definitions:
            self._definitions[dtype] = Definitions(self.op.registry, numpy_kernel)
        return self._definitions[dtype]

    def source(self, dtype: str) -> Calls:
        return Calls(self.op, dtype, self.definitions(dtype))

    def truth(self, call: Call) -> ArrayTruth:
        if self._truth is None or self._truth.given is not call:
            self._truth = ArrayTruth(call, self.definitions(call.typing.dtype))
        return self._truth

    def run(self, kernel: Kernel, call: Call, **more: Any) -> list[Array]:
        """An op that writes to its input is given a copy."""
        given = call.map(lambda a: a.copy("K")) if self.signature.effect == "inplace" else call
        results = kernel(given.inputs, given.params, **more)
        return results if call.inputs or more else list(map(np.asarray, results))

    def results(self, call: Call, kernel: Kernel | None = None) -> list[Array] | None:
        """Those of a kernel, by default NumPy's, or None if it refuses the call."""
        try:
            return self.run(kernel or self.kernels[1], call)
        except REFUSALS:
            return None

    def inferred(self, call: Call) -> tuple[Spec, ...] | None:
        shaped = call.map(lambda each: Spec(each.shape, each.dtype))
        op: RuntimeOp = vars(self.kernels[0].function)["op"]
        inputs = [shaped.inputs.get(each.name) for each in self.signature.inputs]
        return op.infer(inputs, list(call.params.values()))

    def valid(self, guesses: Iterable[Call], source: Calls, repair: bool = True) -> Iterator[Call]:
        for guess in guesses:
            with suppress(TypeError):  # a dtype that the op does not take
                call = source.inside(guess, repair)
                results = self.results(call) if call else None
                if call and results is not None and sum(a.size for a in results) <= _MOST_RESULTS:
                    yield call

    def calls(self, dtype: str) -> list[Call]:
        """Valid calls with ordinary values, the same at each run. Most are in the home dtype."""
        if dtype not in self._calls:
            source = self.source(dtype)
            count = (16 if dtype == self.home else 6 if dtype == "float32" else 2) * effort()
            examples = self.valid(source.examples(), source)
            found = list(islice(examples, None if dtype == self.home else 1))
            guesses = islice(source.guesses(), _GUESSES * effort())
            most = _ELEMENTS + 8 * len(self.signature.inputs)
            drawn = self.valid((each for each in guesses if each.size <= most), source)
            found += islice(drawn, count)
            if not found and dtype != self.home:
                found += self.valid(map(source.retyped, self.calls(self.home)), source)
            if not found:
                self.expect_declared_shapes(islice(source.guesses(), _GUESSES))
                self.fail(
                    f"no valid call was found in {dtype}: give it an example in its domain, "
                    "or a 'shape' that says how its inputs fit together"
                )
            self._calls[dtype] = sorted(found, key=lambda call: call.size)
        return self._calls[dtype]

    def ordinary_calls(self) -> list[tuple[Mapping[str, Any], Mapping[str, Any]]]:
        return [(call.inputs, call.params) for call in self.calls(self.home)[::-6]]

    def varied(self, dtype: str) -> list[Call]:
        """The same calls, and then with ties, extremes and values that are not finite."""
        source, calls = self.source(dtype), self.calls(dtype)
        return [*calls, *self.valid(map(source.varied, calls), source, repair=False)]

    def empty(self, dtype: str) -> list[Call]:
        """Valid calls whose first input has no elements. There may be none."""
        source, count = self.source(dtype), 8 * effort()
        guesses = islice(source.guesses(empty=True), count * _GUESSES_PER_CALL // 4)
        return list(islice(self.valid(guesses, source), count if self.signature.inputs else 0))

    def expect_declared_shapes(self, guesses: Iterable[Call]) -> None:
        self.expect(guesses, self._wrong_shape, valid=False)

    def _wrong_shape(self, call: Call) -> str | None:
        first, *others = (each.shape for each in (*call.arrays.values(), np.zeros(())))
        # A rule such as same(x) also says that no other input may stretch the result.
        with suppress(ValueError):
            if np.broadcast_shapes(first, *others) != first:
                return None
        with suppress(*REFUSALS):
            try:
                self.run(self.kernels[1], call)
            except WrongShape as error:
                return f"{self.kernels[1].name}({call}) shows a wrong 'shape': {error}"
        return None

    def expect(self, calls: Iterable[Call], wrong: Property, valid: bool = True) -> None:
        """Fails at the first call that is wrong, made as simple as it can be and still be so."""
        for call in calls:
            if problem := wrong(call):
                self.fail(self._simplest(call, problem, wrong, valid))

    def _simplest(self, call: Call, problem: str, wrong: Property, valid: bool) -> str:
        source, steps = self.source(call.typing.dtype), iter(range(_SIMPLIFYING_STEPS))
        while True:
            trials = chain(_smaller(call), _plainer(call))
            trials_left = self.valid(trials, source, repair=False) if valid else trials
            for trial, _ in zip(trials_left, steps, strict=False):
                if found := wrong(trial):
                    call, problem = trial, found
                    break
            else:
                return problem


def _smaller(call: Call) -> Iterator[Call]:
    for spec in call.op.signature.inputs:
        if spec.optional and spec.name in call.inputs:
            yield replace(call, inputs={n: v for n, v in call.inputs.items() if n != spec.name})
    for param in call.op.signature.params:
        default = None if param.required else param.convert(param.default, call.op.name)
        if not param.required and repr(call.params[param.name]) != repr(default):
            yield replace(call, params={**call.params, param.name: default})
    rank = max((each.ndim for each in call.arrays.values()), default=0)
    for index in (0, -1):
        if rank and all(each.size for each in call.arrays.values()):
            for least in (rank, 1):
                arrays = call.arrays.items()
                yield call.with_arrays({k: a[index, ...] for k, a in arrays if a.ndim >= least})
    lengths = sorted({n for each in call.arrays.values() for n in each.shape if n > 1})
    for axis, length in ((a, n) for n in lengths[::-1] for a in (*range(-rank, 0), None)):
        for part in (slice(length // 2), slice(-1), slice(1, None)):
            trial = call.map(partial(_shortened, axis, length, part))
            if trial.size < call.size:
                yield trial


def _shortened(axis: int | None, length: int, part: slice, array: Array) -> Array:
    """Cuts an axis, or each axis, that has a length."""
    places = enumerate(array.shape, -array.ndim)
    key = tuple(part if n == length and axis in (at, None) else slice(None) for at, n in places)
    return np.array(array[key])


def _plainer(call: Call) -> Iterator[Call]:
    for label, array in call.arrays.items() if call.size <= _MOST_RESULTS else ():
        for index, number in enumerate(array.ravel().tolist()):
            for each in islice(simpler(number), 9):
                changed = array.copy()
                with np.errstate(all="ignore"):
                    changed.flat[index] = np.array(each).astype(array.dtype)
                if changed.flat[index] == array.flat[index]:
                    break
                yield call.with_arrays({label: changed})
