"""From one call of an op and the gradients of its outputs to the gradients of its inputs.

It is written in calls of ops, and reads only `shape`, `ndim` and `dtype` of an array, so it runs
on every kind of array. On a kind that records its calls, the result can be differentiated again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from ..definition import Gradient
from ..dtypes import COMPLEX, DEFAULTS, DTYPES, FLOATING, pick, working
from ..rows import shapes_of
from ..signature import Typing
from .arrays import cast, dtype_of, fit, flatten, promoted, regroup, typing_of
from .replay import Replay, Step

if TYPE_CHECKING:
    from ..op import Op

_NONE = Gradient("none")


def gradient_of(op: Op, name: str) -> Gradient:
    return op.definition.gradients.get(name, _NONE)


def pullback(
    op: Op,
    inputs: Sequence[Any],
    params: Sequence[Any],
    outputs: Sequence[Any],
    douts: Sequence[Any],
    wanted: Sequence[Any],
) -> list[Any]:
    """The gradient of each input, with its shape and dtype; None where it is zero or not wanted.

    `inputs` are as the op was given them: arrays, Python scalars, None for an absent one and a
    tuple for a variadic one, whose gradient is a tuple too. `wanted` has a truth value for each.
    `params` are converted. `outputs` is as `Op.outputs` gives it, and `douts` has the gradient of
    each, or None for zero. An input or output that no wanted `Gradient.needs` names may be any
    array of its shape and dtype. A gradient may be a view of one of `douts`.
    """
    ow = op.kernels.namespaces[0]
    typing = typing_of(op.signature, inputs, params)
    names = [each.name for each in op.signature.inputs]
    chosen = [name for name, flag in zip(names, wanted, strict=True) if flag]
    _refuse(op, typing, chosen, [each for each, flag in zip(inputs, wanted, strict=True) if flag])
    chosen = [name for name in chosen if gradient_of(op, name).kind != "zero"]
    if not chosen or all(each is None for each in douts):
        return [None] * len(inputs)

    filled = [
        ow.zeros_like(out) if dout is None else dout
        for out, dout in zip(outputs, douts, strict=True)
    ]
    call = Call(op, typing, inputs, params, outputs, filled)
    found = _compiled(call, chosen) or _interpreted(call, chosen)
    gradients: list[Any] = []
    for name, value in zip(names, inputs, strict=True):
        gradient = found.get(name)
        if gradient is not None and type(value) is tuple:
            pairs = zip(gradient, value, strict=True)
            gradients.append(tuple(undo(ow, each, like) for each, like in pairs))
        else:
            gradients.append(undo(ow, gradient, value))
    return gradients


def pullback_members(
    op: Op,
    inputs: Sequence[Any],
    params: Sequence[Any],
    outputs: Sequence[Any],
    douts: Sequence[Any],
    wanted: Sequence[bool],
) -> list[Any]:
    """`pullback`, with a flag and a gradient for each member of a variadic input."""
    asked = [any(flatten([each])) for each in regroup(wanted, inputs)]
    return flatten(
        (None,) * len(value) if gradient is None and type(value) is tuple else gradient
        for gradient, value in zip(
            pullback(op, inputs, params, outputs, douts, asked), inputs, strict=True
        )
    )


class Call(NamedTuple):
    op: Op
    typing: Typing
    inputs: Sequence[Any]
    params: Sequence[Any]
    outputs: Sequence[Any]
    douts: Sequence[Any]


def _refuse(op: Op, typing: Typing, names: Sequence[str], values: Sequence[Any]) -> None:
    involved = [dtype_of(each) for each in flatten(values) if hasattr(each, "dtype")]
    if names and any(each in COMPLEX for each in (typing.dtype, *typing.outputs, *involved)):
        raise TypeError(f"{op.name}: there is no gradient through a complex value")
    for name in names:
        if gradient_of(op, name).kind == "none":
            raise TypeError(f"{op.name}: there is no gradient with respect to '{name}'")


def undo(ow: Any, gradient: Any, like: Any) -> Any:
    """Undoes the promotion and the broadcasting of one input."""
    if gradient is None or not hasattr(like, "dtype") or dtype_of(like) not in FLOATING:
        return None
    if type(gradient) in DEFAULTS:
        gradient = np.asarray(gradient, DTYPES[working(dtype_of(like))])
    return fit(ow, gradient, like)


def backward_loop(
    op: Op, typing: Typing, params: Sequence[Any]
) -> tuple[_core.Plan | None, tuple[str, ...]]:
    """The fused loop of an op's gradients, if it has one, and whose gradient each output is."""
    variant = op.loops and op.loops.variant(typing, params)
    if not (op.loops and variant and variant.backward):
        return None, ()
    return op.loops.backward(typing, params, variant.backward.writes), variant.gradients


def _backward_rows(call: Call, names: Sequence[str]) -> Callable[..., Sequence[Any]] | None:
    if call.op.rows is None:
        return None
    shapes = shapes_of(call.inputs)
    return call.op.rows.backward(call.typing, shapes, tuple(call.params), tuple(names))


def shortcut(call: Call, names: Sequence[str]) -> Callable[..., Sequence[Any]] | None:
    """What `pullback` comes to for ndarrays like this call's, if it is one step before `undo`.

    It takes the inputs, the outputs and the incoming gradients, none of them variadic.
    """
    op, typing, params, count = call.op, call.typing, call.params, len(call.inputs)
    if run := _backward_rows(call, names):
        return run
    bodies = [body for name in names if (body := pick(gradient_of(op, name).bodies, typing.dtype))]
    pairs = zip((*call.inputs, *call.outputs), (*typing.inputs, *typing.outputs), strict=True)
    ready = all(
        dtype is None or (type(each) is np.ndarray and each.dtype == working(dtype))
        for each, dtype in pairs
    )
    if op.definition.elementwise or len(bodies) < len(names) or not ready:
        return None
    context = (*op.kernels.namespaces, typing.dtype)

    def gradients(*arrays: Any) -> list[Any]:
        arguments = (*context, *arrays[:count], *params, *arrays[count:])
        return [body(*arguments) for body in bodies]

    return gradients


def _compiled(call: Call, names: Sequence[str]) -> dict[str, Any] | None:
    arguments = (*call.inputs, *call.outputs, *call.douts)
    if not all(type(each) in (np.ndarray, type(None), *DEFAULTS) for each in arguments):
        return None
    if run := _backward_rows(call, names):
        return dict(zip(names, run(*arguments), strict=True))
    plan, given = backward_loop(call.op, call.typing, call.params)
    if plan and set(given).issuperset(names):
        with suppress(_core.Refused):
            results = plan(arguments, [name in names for name in given])
            return dict(zip(given, results, strict=True))
    return None


def _interpreted(call: Call, names: Sequence[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    derived = [name for name in names if gradient_of(call.op, name).kind == "derived"]
    if derived:
        found |= _derived(call, derived)
    if declared := [name for name in names if name not in derived]:
        gradients = evaluate(call, declared)
        for name, gradient in zip(declared, gradients, strict=True):
            guarded = call.op.definition.elementwise and gradient is not call.douts[0]
            found[name] = _zero_rule(call, gradient) if guarded else gradient
    return found


def evaluate(call: Call, names: Sequence[str]) -> list[Any]:
    """What the declared gradients of some inputs give, as they are written."""
    op, typing = call.op, call.typing
    ow, own = op.kernels.namespaces
    flowing: list[Any] = []
    for group in (call.outputs, call.douts):
        widened = [cast(ow, each, working(dtype_of(each))) for each in group]
        flowing += [tuple(widened)] if op.signature.outputs[0].variadic else widened
    arguments = (*promoted(ow, op.signature, typing, call.inputs), *call.params, *flowing)
    gradients = []
    for name in names:
        body = pick(gradient_of(op, name).bodies, typing.dtype)
        if body is None:
            raise TypeError(f"{op.name}: there is no gradient of '{name}' in {typing.dtype}")
        gradients.append(body(ow, own, typing.dtype, *arguments))
    return gradients


def _zero_rule(call: Call, gradient: Any) -> Any:
    """Where nothing flows in, nothing flows out, even if the derivative is infinite or NaN.

    Only a NaN is replaced. Any other zero still varies with the incoming gradient, and a higher
    derivative needs that.
    """
    ow = call.op.kernels.namespaces[0]
    spoiled = ow.isnan(gradient)
    for dout in call.douts:
        spoiled = ow.logical_and(spoiled, ow.equal(dout, 0))
    return ow.where(spoiled, 0, gradient)


def _derived(call: Call, names: Sequence[str]) -> dict[str, Any]:
    """Runs the formula again, and goes back through its calls."""
    op = call.op
    ow = op.kernels.namespaces[0]
    inputs = promoted(ow, op.signature, call.typing, call.inputs)
    replay = Replay(op, call.typing, inputs, call.params, names)
    sums = sweep(ow, replay.steps, replay.results, call.douts)
    found = {}
    for name, value in replay.sources.items():
        parts = [sums.get(each) if replay.follows(each) else None for each in flatten([value])]
        (found[name],) = regroup(parts, [value])
    return found


def sweep(
    ow: Any, steps: list[Step], results: Sequence[Any], seeds: Sequence[Any]
) -> dict[Any, Any]:
    """The gradient of each followed value that no step made. It empties `steps`."""
    sums: dict[Any, Any] = {}

    def add(value: Any, gradient: Any) -> None:
        if gradient is not None and Replay.follows(value):
            sums[value] = ow.add(sums[value], gradient) if value in sums else gradient

    for result, dout in zip(results, seeds, strict=True):
        if Replay.follows(result) and dtype_of(dout) in FLOATING:
            add(result, fit(ow, dout, result))
    while steps:
        step = steps.pop()
        douts = [sums.pop(each, None) if Replay.follows(each) else None for each in step.outputs]
        if any(each is not None for each in douts):
            wanted = [any(map(Replay.follows, flatten([each]))) for each in step.inputs]
            given, outputs = Replay.plain(step.inputs), Replay.plain(step.outputs)
            gradients = pullback(step.op, given, step.params, outputs, douts, wanted)
            for value, gradient in zip(step.inputs, gradients, strict=True):
                if gradient is not None:
                    for pair in zip(flatten([value]), flatten([gradient]), strict=True):
                        add(*pair)
    return sums
