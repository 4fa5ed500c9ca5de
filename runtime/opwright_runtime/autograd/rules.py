"""From a call on Tensors to its Rule: what the tape saves, and how it finds the gradients."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeGuard

import numpy as np

from .. import _core
from ..dtypes import COMPLEX, DTYPES, FLOATING
from ..signature import Typing
from .arrays import dtype_of, fit, flatten, regroup, typing_of
from .pullback import Call, backward_loop, evaluate, gradient_of, pullback

if TYPE_CHECKING:
    from ..op import Op
    from .tensor import Tensor

# The routes of _core.Rule that are not outputs of a loop.
_ZERO, _PASS = -1, -2


def is_tensor(value: Any) -> TypeGuard[Tensor]:
    return isinstance(value, _core.TensorBase)


def data_of(value: Any) -> Any:
    return value._data if is_tensor(value) else value


def followed(op: Op, inputs: Sequence[Any]) -> list[str]:
    """The inputs that a call has to send gradients to."""
    return [
        spec.name
        for spec, value in zip(op.signature.inputs, inputs, strict=True)
        if any(getattr(each, "_node", None) for each in flatten([value]))
        # Ops such as zeros_like take only a shape, so their results start afresh.
        and (op.definition.elementwise or gradient_of(op, spec.name).kind != "zero")
    ]


def needs(op: Op, names: Sequence[str]) -> set[str]:
    return {each for name in names for each in gradient_of(op, name).needs}


class Rule(_core.Rule):
    op: Op
    params: Sequence[Any]
    layout: list[Any]  # the inputs' names, repeated in a tuple for a variadic one
    names: list[str]  # of each input and output

    def __new__(
        cls,
        op: Op,
        inputs: Sequence[Any],
        params: Sequence[Any],
        outputs: Sequence[Any],
        routed: bool = False,
    ) -> Self:
        """Finding routes takes time, and pays when the rule is kept for later calls."""
        signature = op.signature
        layout = [
            (spec.name,) * len(value) if type(value) is tuple else spec.name
            for spec, value in zip(signature.inputs, inputs, strict=True)
        ]
        results = [each.name for each in signature.outputs]
        given = flatten(layout)
        names = given + results * (len(outputs) // len(results))
        wanted = followed(op, inputs)
        read = needs(op, wanted)
        self = super().__new__(
            cls,
            bytes([name in wanted for name in given]),
            bytes([name in read for name in names]),
            *(_routes(op, inputs, params, outputs, wanted) if routed else (None, None)),
        )
        self.op, self.params, self.layout, self.names = op, params, layout, names
        return self

    def __repr__(self) -> str:
        return self.op.name

    def backward(
        self, values: Sequence[Any], douts: Sequence[Any], wanted: Sequence[bool], graph: bool
    ) -> list[Any]:
        inputs = regroup(values, self.layout)
        asked = [any(flatten([each])) for each in regroup(wanted, self.layout)]
        gradients = pullback(self.op, inputs, self.params, values[len(wanted) :], douts, asked)
        flat = flatten(
            (None,) * len(value) if gradient is None and type(value) is tuple else gradient
            for gradient, value in zip(gradients, inputs, strict=True)
        )
        # Even on ndarrays, a gradient that calls an op such as `zeros` comes out as a Tensor.
        return flat if graph else [data_of(each) for each in flat]

    def fit(self, gradient: Any, like: Any) -> Any:
        return fit(self.op.kernels.namespaces[0], gradient, like)

    def refuse_changed(self, index: int) -> NoReturn:
        raise RuntimeError(
            f"{self.op.name}: its gradient needs '{self.names[index]}', which has been changed in "
            "place since the call"
        )


def _routes(
    op: Op,
    inputs: Sequence[Any],
    params: Sequence[Any],
    outputs: Sequence[Any],
    wanted: Sequence[str],
) -> tuple[bytes | None, _core.Plan | None]:
    """How the core can find the gradients with no call of `pullback`, if it can."""
    arrays = [each for each in (*inputs, *outputs) if hasattr(each, "dtype")]
    if tuple in map(type, inputs) or any(dtype_of(each) in COMPLEX for each in arrays):
        return None, None
    typing = typing_of(op.signature, inputs, params)
    plan, written = backward_loop(op, typing, params)
    routes = []
    for spec in op.signature.inputs:
        if spec.name not in wanted or gradient_of(op, spec.name).kind == "zero":
            routes.append(_ZERO)
        elif _passes(op, typing, inputs, params, outputs, spec.name):
            routes.append(_PASS)
        elif plan and spec.name in written:
            routes.append(written.index(spec.name))
        else:
            return None, None
    return struct.pack(f"{len(routes)}b", *routes), plan


def _passes(
    op: Op,
    typing: Typing,
    inputs: Sequence[Any],
    params: Sequence[Any],
    outputs: Sequence[Any],
    name: str,
) -> bool:
    """Whether an input's gradient is the incoming one, broadcast, as in an addition or a total.

    It is if a gradient that reads no values, given one element, returns a view of that element.
    """
    gradient, elementwise = gradient_of(op, name), op.definition.elementwise
    if gradient.needs or not gradient.bodies or len(outputs) > 1 or typing.dtype not in FLOATING:
        return False
    if outputs[0].ndim and not elementwise:
        return False
    dout = np.ones((), DTYPES[dtype_of(outputs[0])])
    arrays = [
        np.ones((), each.dtype) if elementwise and hasattr(each, "dtype") else data_of(each)
        for each in inputs
    ]
    (found,) = evaluate(Call(op, typing, arrays, params, [dout], [dout]), [name])
    return type(found) is np.ndarray and np.shares_memory(found, dout)
