"""Checks that a bad call raises the right error, names the op, and writes nothing."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..formula.registry import Op
from ..oracle import points
from ..oracle.estimate import Array, Columns
from ..oracle.exact import evaluate
from ..oracle.truth import Truth
from .subject import Kernel, Subject, packed


class BadCall(NamedTuple):
    what: str
    error: type[Exception]
    changes: dict[str, Any]  # to the arguments of a good call


def check_refusals(subject: Subject) -> None:
    truth = subject.truths(subject.signature.dtypes[-1])[0]
    rows = 0 if subject.signature.broadcast == "scalar" else [0, 0, 0]
    columns = points.rows(subject.sample(truth, 64), (rows, ...))
    for kernel in subject.kernels:
        outs = [np.ones_like(each) for each in kernel(columns, truth.params)]
        bad = [*bad_arguments(truth.op, columns), *bad_outs(outs), *_bad_shapes(truth.op, columns)]
        if truth.op.requires(truth.typing.dtype):
            bad += _unmet_requirements(truth, columns)
        expect_refusals(subject, kernel, columns, truth.params, outs, bad)


def expect_refusals(
    subject: Subject,
    kernel: Kernel,
    inputs: Mapping[str, Any],
    params: Mapping[str, Any],
    outs: list[Array],
    bad_calls: Iterable[BadCall],
) -> None:
    """`outs` hold ones. There are none if the op takes no `out`."""
    for what, error, changes in bad_calls:
        keywords = {**params, **({"out": packed(outs)} if outs else {}), **changes}
        try:
            kernel({name: keywords.pop(name, value) for name, value in inputs.items()}, keywords)
        except error as refusal:
            if subject.op.name not in str(refusal):
                subject.fail(f"{kernel.name} refuses {what} without its name: {refusal}")
        else:
            subject.fail(f"{kernel.name} accepts {what}, and should raise {error.__name__}")
        if any((each != 1).any() for each in outs):
            subject.fail(f"{kernel.name} writes to 'out' before it refuses {what}")


def bad_arguments(op: Op, inputs: Mapping[str, Any]) -> Iterator[BadCall]:
    yield BadCall("an unknown keyword", TypeError, {"no such argument": 1})
    for name, value in inputs.items():
        strings = np.array(["1", "2", "3"])
        given = (strings,) if isinstance(value, tuple) else strings
        yield BadCall(f"strings as '{name}'", TypeError, {name: given})
    for param in op.signature.params:
        if isinstance(param.type, tuple):
            unknown = "|".join(param.type) + "?"
            yield BadCall(f"an unknown '{param.name}'", ValueError, {param.name: unknown})
        elif param.kind.scalar:
            yield BadCall(f"a string as '{param.name}'", TypeError, {param.name: "1"})
        if param.type in ("int", "axis", "axes", "ints", "shape"):
            yield BadCall(f"{param.name}=0.5", TypeError, {param.name: 0.5})


def bad_outs(outs: list[Array]) -> Iterator[BadCall]:
    first, *others = outs
    frozen = np.ones_like(first)
    frozen.flags.writeable = False
    yield BadCall("a read-only 'out'", ValueError, {"out": packed([frozen, *others])})
    if first.ndim and len(first):
        yield BadCall("a short 'out'", ValueError, {"out": packed([first[1:], *others])})
    if first.dtype != bool:
        narrow = packed([np.ones(first.shape, bool), *others])
        yield BadCall("an 'out' that cannot hold the result", TypeError, {"out": narrow})


def _bad_shapes(op: Op, columns: Columns) -> Iterator[BadCall]:
    first, *others = columns
    for name in others:
        unequal = {first: np.resize(columns[first], 3), name: np.resize(columns[name], 2)}
        yield BadCall("shapes (3,) and (2,)", ValueError, unequal)
        if op.signature.broadcast != "numpy":
            stretched = unequal | {name: np.resize(columns[name], 1)}
            yield BadCall("shapes (3,) and (1,)", ValueError, stretched)


def _unmet_requirements(truth: Truth, columns: Columns) -> Iterator[BadCall]:
    op, dtype = truth.op, truth.typing.dtype
    point = {name: column.item(0) for name, column in columns.items()}
    for param in op.signature.params:
        edges = [0, -1] if param.type in ("int", "float") else []
        for value in (*points.param_values(op, param, dtype), *edges):
            params = {**truth.params, param.name: param.convert(value, op.name)}
            if evaluate(Truth(op, truth.typing, params).requirement, point)[0] is False:
                yield BadCall(f"{param.name}={value!r}", ValueError, {param.name: value})
