"""Checks that an elementwise result does not depend on how the inputs and `out` lie in memory."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from opwright_runtime import _core

from ..oracle import points
from ..oracle.estimate import Array, Columns
from ..oracle.truth import Truth
from .subject import Kernel, Subject, differing, packed, written
from .values import wrong_result

_POINTS = 210
_LENGTHS = (0, 1, 2, 3, 7, 15, 16, 17, 31, 33, 63, 64, 65, 129)
_THREADED_BYTES = 1 << 20  # well past what even the cheapest loop shares among threads

# A way of calling: its name, the row of the points that each element has, and the outputs.
Trial: TypeAlias = tuple[str, Array, list[Array]]


def _misaligned(array: Array) -> Array:
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype)
    moved[...] = array
    return moved


STORAGE: Mapping[str, Callable[[Array], Array]] = {
    "strided": lambda array: np.repeat(array, 3)[::3],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "offset by one element": lambda array: np.concatenate([array[:1], array])[1:],
    "misaligned": _misaligned,
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
}


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = _core.get_threads()
    _core.set_threads(count)
    try:
        yield
    finally:
        _core.set_threads(before)


def check_layouts(subject: Subject, dtype: str) -> None:
    """C must give the same bits. NumPy does not promise that, so it is held to the bound."""
    truth = subject.truths(dtype)[0]
    columns = subject.sample(truth, _POINTS)
    scalar = subject.signature.broadcast == "scalar"
    for kernel in subject.kernels:
        for name, crossed, inputs in _broadcasts(truth, columns):
            if scalar:
                plain = [kernel(each, truth.params) for each in _singly(crossed)]
                expected = [np.stack(each) for each in zip(*plain, strict=True)]
            else:
                expected = kernel(crossed, truth.params)
            shape = np.broadcast_shapes(*(np.shape(each) for each in inputs.values()))
            rows = np.arange(points.length(crossed)).reshape(shape)
            _compare(
                subject,
                kernel,
                truth,
                crossed,
                expected,
                (name, rows, kernel(inputs, truth.params)),
            )
        if not scalar:
            before = {name: column.copy() for name, column in columns.items()}
            expected = kernel(columns, truth.params)
            for trial in _trials(kernel, truth, columns, expected):
                _compare(subject, kernel, truth, columns, expected, trial)
            if any(differing(columns[name], before[name]).any() for name in columns):
                subject.fail(f"{kernel.name} changes its inputs in {dtype}")


def _singly(columns: Columns) -> Iterator[Columns]:
    return (points.rows(columns, (row, ...)) for row in range(points.length(columns)))


def _broadcasts(truth: Truth, columns: Columns) -> Iterator[tuple[str, Columns, Columns]]:
    """Inputs of different shapes, each with the points that they broadcast to."""
    rule, names = truth.op.signature.broadcast, list(columns)
    mixes = {}
    if rule == "scalar":
        mixes["scalar operands"] = points.rows(columns, (0, ...)) | {names[0]: columns[names[0]]}
    elif rule == "numpy" and len(names) > 1:
        for name in names:
            mixes[f"'{name}' 0-d"] = columns | {name: columns[name][0, ...]}
            mixes[f"'{name}' a column"] = points.rows(columns, slice(37)) | {
                name: columns[name][:3, None]
            }
    for name, inputs in mixes.items():
        full = np.broadcast_arrays(*inputs.values())
        crossed = {each: array.flatten() for each, array in zip(inputs, full, strict=True)}
        if points.length(points.inside(truth, crossed)) == points.length(crossed):
            yield name, crossed, inputs
        elif rule == "scalar":
            first = points.rows(columns, [0])
            yield name, first, points.rows(columns, (0, ...)) | {names[0]: first[names[0]]}


def _trials(
    kernel: Kernel, truth: Truth, columns: Columns, expected: list[Array]
) -> Iterator[Trial]:
    params, every = truth.params, np.arange(points.length(columns))
    for length in _LENGTHS:
        rows = np.resize(every[length % len(every) :], length)
        yield f"length {length}", rows, kernel(points.rows(columns, rows), params)
    yield "0-d inputs", every[0, ...], kernel(points.rows(columns, (0, ...)), params)
    for name, store in STORAGE.items():
        yield f"{name} inputs", every, kernel({n: store(c) for n, c in columns.items()}, params)
        outs = [store(np.zeros_like(each)) for each in expected]
        yield f"{name} 'out'", every, _into(kernel, columns, truth, outs)
    grid = np.resize(every, (5, 7, 6))
    transposed = {name: column[grid].T for name, column in columns.items()}
    yield "transposed inputs", grid.T, kernel(transposed, params)
    yield "sliced inputs", grid.T[::2, 1:], kernel(points.rows(transposed, np.s_[::2, 1:]), params)

    for name, column in columns.items():
        for shift in (0, 1) if column.dtype == expected[0].dtype else ():
            memory = np.concatenate([column, column[:1]])
            outs = [memory[shift:][: len(column)], *map(np.zeros_like, expected[1:])]
            results = _into(kernel, columns | {name: memory[:-1]}, truth, outs)
            yield f"'out' {shift} past '{name}'", every, results

    if kernel.is_compiled(truth):
        count = _THREADED_BYTES // (2 * next(iter(columns.values())).itemsize) + 1
        rows = np.resize(every, count)
        with threads(max(_core.get_threads(), 2)):
            results = kernel(points.rows(columns, rows), params)
        yield f"{count} elements on threads", rows, results


def _into(kernel: Kernel, inputs: Columns, truth: Truth, outs: list[Array]) -> list[Array]:
    results = kernel(inputs, truth.params, out=packed(outs))
    if any(result is not out for result, out in zip(results, outs, strict=True)):
        raise AssertionError(f"{kernel.name} does not return its 'out'")
    return [each.astype(each.dtype.newbyteorder("=")) for each in outs]


def _compare(
    subject: Subject,
    kernel: Kernel,
    truth: Truth,
    columns: Columns,
    expected: list[Array],
    trial: Trial,
) -> None:
    name, rows, results = trial
    for result, plain in zip(results, expected, strict=True):
        if type(result) is not np.ndarray or (result.shape, result.dtype) != (
            rows.shape,
            plain.dtype,
        ):
            wanted = f"an ndarray of {plain.dtype} with shape {rows.shape}"
            subject.fail(f"with {name}, {kernel.name} gives {result!r:.200}, not {wanted}")
        changed = np.flatnonzero(differing(result, plain[rows]))[:8]
        if not len(changed):
            continue
        at = points.rows(columns, rows.flat[changed])
        if kernel.is_compiled(truth):
            call = f"{kernel.name}({written(next(points.points_of(at)), truth)})"
            values = f"{result.flat[changed[0]]!s}, but otherwise {plain[rows.flat[changed[0]]]!s}"
            subject.fail(f"with {name}, {call} in {truth.typing.dtype} is {values}")
        if finding := wrong_result({kernel.name: [r.flat[changed] for r in results]}, truth, at):
            subject.fail(f"with {name}, {finding[1]}")
