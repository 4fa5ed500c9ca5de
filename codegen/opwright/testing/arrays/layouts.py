"""Checks that a result does not depend on the layout or size of arrays, nor on threads."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from ...oracle.arrays.call import Call
from ...oracle.estimate import Array
from ..layouts import STORAGE, threads
from ..subject import Kernel, differing, packed
from .gradients import Function, has_gradients
from .subject import ArraySubject
from .values import wrong_arrays, wrong_result

# What lengths are multiplied by: each leaves a remainder in a vector loop.
_FACTORS = ((35,), (9, 11), (67,))
_MEDIUM_ELEMENTS = 20_000
_THREADED_BYTES = 1 << 19  # past what even a sum shares among threads


def _stored(store: Callable[[Array], Array], array: Array) -> Array:
    return store(array.flatten()).reshape(array.shape)


def _sliced(array: Array) -> Array:
    inner: Any = (slice(1, -1),) * array.ndim
    return np.pad(array, 1)[inner] if inner else array.copy()


_LAYOUTS: Mapping[str, Callable[[Array], Array]] = {
    "contiguous": np.copy,
    **{name: partial(_stored, store) for name, store in STORAGE.items()},
    "transposed": lambda array: array.copy("F"),
    "sliced": _sliced,
}


def check_layouts(subject: ArraySubject, dtype: str) -> None:
    calls = subject.calls(dtype)
    subject.expect(calls[:: -4 if dtype == subject.home else -8], partial(_wrong_layout, subject))
    if subject.signature.effect == "view" and dtype == subject.home:
        for kernel in subject.kernels:
            if not any(_shares(subject.run(kernel, call), call) for call in calls):
                subject.fail(f"it is declared a view, but {kernel.name} never shares memory")


def _shares(results: list[Array], call: Call) -> bool:
    return any(np.shares_memory(a, b) for a in results for b in call.arrays.values())


def _wrong_layout(subject: ArraySubject, call: Call) -> str | None:
    truth = subject.truth(call)
    for kernel in subject.kernels:
        plain = subject.run(kernel, call)
        for name, results, problem in _trials(subject, kernel, call, plain):
            if problem:
                return f"with {name}, {kernel.name}({call}) in {call.typing.dtype} {problem}"
            native = [each.astype(each.dtype.newbyteorder("=")) for each in results]
            if wrong_arrays(call, native, plain, exact=True) and (
                problem := wrong_result(subject, kernel.name, truth, native)
            ):
                return f"with {name}, {problem}"
    return None


def _trials(
    subject: ArraySubject, kernel: Kernel, call: Call, plain: list[Array]
) -> Iterator[tuple[str, list[Array], str | None]]:
    """A way of calling, its results, and what it did wrong with memory."""
    for name, store in _LAYOUTS.items():
        if call.inputs:
            moved = call.map(store)
            try:
                results = kernel(moved.inputs, moved.params)
            except ValueError:
                if subject.signature.effect != "view" or name == "contiguous":
                    raise
                continue  # not every layout has every view
            yield f"{name} inputs", results, _wrong_effect(call, moved, results)
        if subject.signature.takes_out:
            yield f"{name} 'out'", *_into(kernel, call, [store(np.ones_like(a)) for a in plain])
    for label, array in call.arrays.items() if subject.signature.takes_out else ():
        if (array.shape, array.dtype) == (plain[0].shape, plain[0].dtype):
            outs = [array.copy(), *map(np.ones_like, plain[1:])]
            yield f"'{label}' as 'out'", *_into(kernel, call.with_arrays({label: outs[0]}), outs)


def _into(kernel: Kernel, call: Call, outs: list[Array]) -> tuple[list[Array], str | None]:
    results = kernel(call.inputs, call.params, out=packed(outs))
    returned = all(result is out for result, out in zip(results, outs, strict=True))
    return outs, None if returned else "does not return its 'out'"


def _wrong_effect(before: Call, after: Call, results: list[Array]) -> str | None:
    effect = before.op.signature.effect
    pairs = list(zip(before.arrays.values(), after.arrays.values(), strict=True))
    if any(type(each) is not np.ndarray for each in results):
        return "does not give ndarrays"
    if effect == "inplace" and results[0] is not pairs.pop(0)[1]:
        return "does not return its first input"
    if any(differing(old, new).any() for old, new in pairs):
        return "changes its inputs"
    if effect is None and _shares(results, after):
        return "shares memory with an input, but is not declared a view"
    return None


def check_large(subject: ArraySubject) -> None:
    """The kernels agree on arrays too large for the oracle, and threads change no bit of C's."""
    for dtype in dict.fromkeys((subject.home, "float32", "int32")):
        if dtype in subject.signature.dtypes:
            subject.expect(islice(_medium(subject, dtype), 4), partial(_kernels_differ, subject))
    # Any other op runs as a sequence of calls, each of which has this test.
    if vars(subject.kernels[0].function)["op"].rows:
        for call in islice(_large(subject), 3):
            if problem := _threads_matter(subject, call):
                subject.fail(problem)


def _grown(subject: ArraySubject, call: Call, lengths: Mapping[int, int], most: int) -> list[Call]:
    """The call with other lengths in place of some, if that is valid and not too large."""
    shapes = {k: [lengths.get(n, n) for n in a.shape] for k, a in call.arrays.items()}
    columns = zip_longest(*(each[::-1] for each in shapes.values()), fillvalue=1)
    stretched = math.prod(max(each) for each in columns if not set(each) - {1, max(each)})
    if max(stretched, *map(math.prod, shapes.values())) > most:
        return []
    source = subject.source(call.typing.dtype)
    trial = call.with_arrays({k: source.like(call.arrays[k], shapes[k]) for k in shapes})
    return [trial] if subject.results(trial, subject.kernels[0]) is not None else []


def _lengths(subject: ArraySubject, dtype: str) -> Iterator[tuple[Call, list[int]]]:
    """Calls with the lengths of their first input, the largest first."""
    for call in reversed(subject.calls(dtype)):
        shape = next(iter(call.arrays.values())).shape
        if lengths := [n for n in dict.fromkeys(shape) if n > 1]:
            yield call, lengths


def _medium(subject: ArraySubject, dtype: str) -> Iterator[Call]:
    for turn, (call, lengths) in enumerate(_lengths(subject, dtype)):
        factors = zip(lengths[:: -1 if turn % 2 else 1], _FACTORS[turn % 3], strict=False)
        yield from _grown(subject, call, {n: n * factor for n, factor in factors}, _MEDIUM_ELEMENTS)


def _large(subject: ArraySubject) -> Iterator[Call]:
    for turn, (call, lengths) in enumerate(_lengths(subject, subject.home)):
        first, length = next(iter(call.arrays.values())), lengths[turn % len(lengths)]
        factor = (_THREADED_BYTES / first.nbytes) ** (1 / first.shape.count(length))
        most = 2 * _THREADED_BYTES // first.itemsize
        yield from _grown(subject, call, {length: length * math.ceil(factor)}, most)


def _outcomes(subject: ArraySubject, kernel: Kernel, call: Call) -> list[Array]:
    results = subject.run(kernel, call)
    if call.typing.dtype == subject.home and has_gradients(subject, call):
        function = Function(subject, kernel, call)
        results += function.gradients(*function.args)
    return results


def _kernels_differ(subject: ArraySubject, call: Call) -> str | None:
    fastest, reference = (_outcomes(subject, kernel, call) for kernel in subject.kernels)
    # Which of many steps is the first to overflow or underflow depends on their order.
    for index, (one, other) in enumerate(zip(fastest, reference, strict=False)):
        if one.dtype.kind in "fc" and one.shape == other.shape:
            usable = (abs(other) < np.finfo(other.dtype).max / 1024) & (other != 0)
            if not usable.all():
                fastest[index], reference[index] = (np.where(usable, a, 0) for a in (one, other))
    problem = wrong_arrays(call, fastest, reference, exact=False)
    where = f"{subject.kernels[0].name}({call}) in {call.typing.dtype}, or its gradient,"
    return problem and f"{where} {problem} by its NumPy kernel"


def _threads_matter(subject: ArraySubject, call: Call) -> str | None:
    found = []
    for count in (1, 2):
        with threads(count):
            found.append(_outcomes(subject, subject.kernels[0], call))
    problem = wrong_arrays(call, found[1], found[0], exact=True)
    where = f"{subject.kernels[0].name}({call}) in {call.typing.dtype}, or its gradient,"
    return problem and f"on two threads {where} {problem} on one"
