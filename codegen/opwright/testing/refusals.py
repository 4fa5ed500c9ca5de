"""Checks that a bad call raises the right error, names the op, and writes nothing."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..oracle import points
from ..oracle.estimate import Array, Columns
from ..oracle.exact import evaluate
from ..oracle.truth import Truth
from .subject import Subject


class _BadCall(NamedTuple):
    what: str
    error: type[Exception]
    changes: dict[str, Any]  # to the arguments of a good call


def check_refusals(subject: Subject) -> None:
    truth = subject.truths(subject.signature.dtypes[-1])[0]
    rows = 0 if subject.signature.broadcast == "scalar" else [0, 0, 0]
    columns = points.rows(subject.sample(truth, 64), (rows, ...))
    for kernel in subject.kernels:
        outs = [np.ones_like(each) for each in kernel(columns, truth.params)]
        for what, error, changes in _bad_calls(truth, columns, outs):
            arguments = {**columns, **truth.params, "out": _packed(outs), **changes}
            try:
                kernel.function(**arguments)
            except error as refusal:
                if subject.op.name not in str(refusal):
                    subject.fail(f"{kernel.name} refuses {what} without its name: {refusal}")
            else:
                subject.fail(f"{kernel.name} accepts {what}, and should raise {error.__name__}")
            if any((each != 1).any() for each in outs):
                subject.fail(f"{kernel.name} writes to 'out' before it refuses {what}")


def _packed(outs: list[Array]) -> Any:
    return tuple(outs) if len(outs) > 1 else outs[0]


def _bad_calls(truth: Truth, columns: Columns, outs: list[Array]) -> Iterator[_BadCall]:
    op, (first, *others) = truth.op, columns
    yield _BadCall("an unknown keyword", TypeError, {"no such argument": 1})
    for name in columns:
        yield _BadCall(f"strings as '{name}'", TypeError, {name: np.array(["1", "2", "3"])})
    for name in others:
        unequal = {first: np.resize(columns[first], 3), name: np.resize(columns[name], 2)}
        yield _BadCall("shapes (3,) and (2,)", ValueError, unequal)
        if op.signature.broadcast != "numpy":
            stretched = unequal | {name: np.resize(columns[name], 1)}
            yield _BadCall("shapes (3,) and (1,)", ValueError, stretched)

    frozen = np.ones_like(outs[0])
    frozen.flags.writeable = False
    yield _BadCall("a read-only 'out'", ValueError, {"out": _packed([frozen, *outs[1:]])})
    if outs[0].ndim:
        yield _BadCall("a short 'out'", ValueError, {"out": _packed([e[:2] for e in outs])})
    if outs[0].dtype != bool:
        narrow = _packed([np.ones(outs[0].shape, bool), *outs[1:]])
        yield _BadCall("an 'out' that cannot hold the result", TypeError, {"out": narrow})

    for param in op.signature.params:
        if isinstance(param.type, tuple):
            yield _BadCall(
                f"an unknown '{param.name}'", ValueError, {param.name: "|".join(param.type) + "?"}
            )
        elif param.kind.scalar:
            yield _BadCall(f"a string as '{param.name}'", TypeError, {param.name: "1"})
        if param.type == "int":
            yield _BadCall(f"{param.name}=0.5", TypeError, {param.name: 0.5})
    if op.requires(truth.typing.dtype):
        yield from _unmet_requirements(truth, columns)


def _unmet_requirements(truth: Truth, columns: Columns) -> Iterator[_BadCall]:
    op, dtype = truth.op, truth.typing.dtype
    point = {name: column.item(0) for name, column in columns.items()}
    for param in op.signature.params:
        edges = [0, -1] if param.type in ("int", "float") else []
        for value in (*points.param_values(op, param, dtype), *edges):
            params = {**truth.params, param.name: param.convert(value, op.name)}
            if evaluate(Truth(op, truth.typing, params).requirement, point)[0] is False:
                yield _BadCall(f"{param.name}={value!r}", ValueError, {param.name: value})
