"""Runs an op's formula on Vars, with all that a real call does before and after it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import opwright_ops as ow

from ..autograd.arrays import cast, promoted
from ..autograd.replay import Namespace
from ..dtypes import pick
from ..inference import REFUSALS, refusal
from ..signature import Typing
from .lengths import Length
from .nodes import Assumption, leaves, mapped, record
from .var import Var, as_var
from .writes import read

if TYPE_CHECKING:
    from ..op import Op


def expand(op: Op, typing: Typing, inputs: Sequence[Any], params: Sequence[Any]) -> list[Var]:
    """`inputs` and `params` are as a node holds them."""
    formula = pick(op.definition.formula, typing.dtype)
    assert formula is not None
    given, params = mapped(as_var, list(inputs)), mapped(as_var, list(params))
    arguments = [*promoted(ow, op.signature, typing, given), *params]
    context = (*(Namespace(each, _step) for each in op.kernels.namespaces), typing.dtype)
    if condition := pick(op.definition.requires, typing.dtype):
        assume(condition.holds(*context, *arguments))
    try:
        values = op.outputs(formula(*context, *arguments))
    except REFUSALS as error:
        raise refusal(error, op.definition, inputs) from error

    results: list[Var] = []
    held = [read(each) for each in leaves(given) if type(each) is Var]
    for index, value in enumerate(values):
        dtype = typing.outputs[index % len(typing.outputs)]
        result = cast(ow, value, dtype)
        if op.definition.elementwise:
            result = _stretched(result, leaves(given))
        if type(result) is not Var or result._view or read(result) in held:
            result = copied(result)
        results.append(result)
        held.append(read(result))
    return results


def _step(op: Op, inputs: Sequence[Any], params: Sequence[Any], out: None = None) -> Any:
    """An op with no input is a node too, so that it draws afresh and can be written to."""
    return op.call(inputs, params) if inputs else Var.opwright_kind.apply(op, inputs, params, None)


def _stretched(result: Any, inputs: Sequence[Any]) -> Any:
    """An elementwise result has the shape of all the inputs, even those that it did not read."""
    for each in inputs:
        shapes = [
            getattr(array, "_type", array).shape
            for array in (result, each)
            if hasattr(array, "shape")
        ]
        if not _covers(shapes[0], shapes[-1]):
            result = ow.broadcast_arrays(result, each)[0]
    return result


def _covers(shape: Sequence[Any], other: Sequence[Any]) -> bool:
    pairs = zip(reversed(shape), reversed(other), strict=False)
    return len(shape) >= len(other) and all(length in (1, own) for own, length in pairs)


def copied(array: Any) -> Var:
    """A Var with memory of its own, even for a constant."""
    copy: Var = Var.opwright_kind.apply(vars(ow.assign)["op"], (array,), (), None)
    return copy


def assume(condition: Any) -> None:
    """Has the graph check a condition on lengths or on elements, unless it is plainly true."""
    if type(condition) is Var:
        record(Assumption(read(ow.all(condition))))
    elif type(condition) is Length:
        record(Assumption(condition))
    elif not np.all(condition):
        record(Assumption(False))
