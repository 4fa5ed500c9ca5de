"""Takes an op that is not elementwise; gives its worst errors on a sample of small arrays."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..oracle import ranges
from ..oracle.arrays.call import Call
from ..oracle.arrays.calls import SILENCES
from ..oracle.arrays.truth import ArrayTruth, element_names
from ..oracle.estimate import Array
from ..oracle.values import Value, is_finite, rounded
from ..testing.arrays.subject import ArraySubject
from ..testing.arrays.values import wrong_result
from ..testing.pulling import counting, own_gradients, pulled_inputs
from .probe import Quantity

MOST_ELEMENTS = 16
_CALLS = 10
_GUESSES = 600


@dataclass(frozen=True)
class ArraySample:
    quantity: Quantity
    call: Call
    ulp: float  # of the largest element, since cancellation can make another as small as it likes
    ordinary: bool
    breach: str | None  # how it breaks the stated bound


def array_samples(subject: ArraySubject, dtype: str) -> Iterator[ArraySample]:
    source = subject.source(dtype)
    guesses = (*source.examples(), *islice(source.guesses(), _GUESSES))
    small = (each for each in guesses if 1 < each.size <= MOST_ELEMENTS)
    ordinary = list(islice(subject.valid(small, source), _CALLS))
    varied = subject.valid(map(source.varied, ordinary * 2), source, repair=False)
    for call in (*ordinary, *varied):
        if all(np.isfinite(each).all() for each in call.arrays.values()):
            with suppress(*SILENCES):
                yield from _samples(subject, subject.truth(call), call in ordinary)


def _samples(subject: ArraySubject, truth: ArrayTruth, ordinary: bool) -> Iterator[ArraySample]:
    call, kernel = truth.given, subject.kernels[0]
    if truth.program.has_opaque_calls:
        return
    results, exact = subject.run(kernel, call), iter(truth.exact(truth.point))
    stated = subject.op.bound("value", call.typing.dtype)
    breach = wrong_result(subject, kernel.name, truth, results) if stated else None
    outputs = subject.signature.outputs
    for index, result in enumerate(results):
        quantity = Quantity("value", outputs[index % len(outputs)].name)
        if (ulp := _error(result, list(islice(exact, result.size)))) is not None:
            yield ArraySample(quantity, call, ulp, ordinary, None if index else breach)
    names = pulled_inputs(call)
    if not names or results[0].dtype.kind != "f" or truth.pinned or subject.signature.effect:
        return
    dout = counting(results[0])
    seeds = dict.fromkeys(truth.incoming, 0.0)
    seeds |= zip(truth.incoming, dout.ravel().tolist(), strict=False)
    gradients = own_gradients(kernel, call.inputs, call.params, names, dout)
    for name, gradient in zip(names, gradients, strict=True):
        elements = element_names(name, gradient.shape).flat
        slopes = [truth.derivative(truth.point | seeds, each) for each in elements]
        if (ulp := _error(gradient, slopes)) is not None:
            yield ArraySample(Quantity("grad", name), call, ulp, ordinary, None)


def _error(result: Array, exact: Sequence[Value]) -> float | None:
    if result.dtype.kind != "f" or not exact or not all(map(is_finite, exact)):
        return None
    largest = max(abs(rounded(each, result.dtype.name)) for each in exact)
    if not largest and result.any():
        return None  # an error beside an exact zero has no scale
    floor = min(largest, float(np.finfo(result.dtype).max))
    pairs = zip(result.ravel().tolist(), exact, strict=True)
    return round(max(ranges.error_in_ulp(*pair, floor, result.dtype.name) for pair in pairs), 6)
