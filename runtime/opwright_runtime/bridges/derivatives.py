"""From a call on another library's arrays to its declared derivatives, backward and forward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..autograd.arrays import dtype_of
from ..autograd.pullback import pullback_members
from .library import Call, is_inexact


def pull(
    call: Call,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    douts: Sequence[Any],
    wanted: Sequence[bool],
) -> list[Any]:
    """`pullback_members`, with every gradient as one of the library's arrays."""
    flat = pullback_members(call.op, inputs, call.params, outputs, douts, wanted)
    return [
        call.library.array(each, dtype_of(each)) if flag and each is not None else None
        for each, flag in zip(flat, wanted, strict=True)
    ]


def push(
    call: Call, inputs: Sequence[Any], outputs: Sequence[Any], tangents: Sequence[Any]
) -> list[Any]:
    """The tangent of each output, from that of each member of the inputs; None stands for zero."""
    ow = call.op.kernels.namespaces[0]
    if call.op.definition.elementwise:
        return _push_elementwise(call, inputs, outputs, tangents)
    moving = [index for index, each in enumerate(outputs) if is_inexact(each)]

    def gradients(*douts: Any) -> tuple[Any, ...]:
        given = dict(zip(moving, douts, strict=True))
        filled = [given.get(index) for index in range(len(outputs))]
        found = pull(call, inputs, outputs, filled, [each is not None for each in tangents])
        pairs = zip(found, tangents, strict=True)
        return tuple(ow.zeros_like(t) if g is None else g for g, t in pairs if t is not None)

    # The pullback is linear, so its own pullback is the forward derivative, wherever it is taken.
    _, transposed = call.library.vjp(gradients, *(ow.ones_like(outputs[each]) for each in moving))
    found = dict(zip(moving, transposed(tuple(t for t in tangents if t is not None)), strict=True))
    return [found.get(index) for index in range(len(outputs))]


def _push_elementwise(
    call: Call, inputs: Sequence[Any], outputs: Sequence[Any], tangents: Sequence[Any]
) -> list[Any]:
    """Each Jacobian is diagonal, so with nothing left to broadcast it is its own transpose."""
    ow = call.op.kernels.namespaces[0]
    shape = tuple(outputs[0].shape)

    def spread(array: Any) -> Any:
        return array if array is None or array.shape == shape else ow.broadcast_to(array, shape)

    inputs = list(map(spread, inputs))
    totals: list[Any] = [None] * len(outputs)
    for index, output in enumerate(outputs):
        for position, tangent in enumerate(tangents):
            if tangent is None or not is_inexact(output):
                continue
            douts = [spread(tangent) if each == index else None for each in range(len(outputs))]
            wanted = [each == position for each in range(len(inputs))]
            term = pull(call, inputs, outputs, douts, wanted)[position]
            if term is not None:
                term = call.library.array(term, dtype_of(output))
                totals[index] = term if totals[index] is None else totals[index] + term
    return totals
