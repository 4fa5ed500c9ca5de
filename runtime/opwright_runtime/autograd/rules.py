"""From a call on Tensors to its Rule: what the tape saves, and how it finds the gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeGuard

import numpy as np

from .. import _core
from ..dtypes import COMPLEX, FLOATING
from .arrays import dtype_of, flatten, regroup, typing_of
from .pullback import Call, backward_loop, evaluate, gradient_of, pullback_members, shortcut, undo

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
        inputs, outputs = regroup(values, self.layout), values[len(wanted) :]
        flat = pullback_members(self.op, inputs, self.params, outputs, douts, wanted)
        # Even on ndarrays, a gradient that calls an op such as `zeros` comes out as a Tensor.
        return flat if graph else [data_of(each) for each in flat]

    def fit(self, gradient: Any, like: Any) -> Any:
        return undo(self.op.kernels.namespaces[0], data_of(gradient), like)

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
) -> tuple[bytes | None, Callable[..., Sequence[Any]] | None]:
    """How the core can find the gradients with no call of `pullback`, if it can."""
    inputs, outputs = list(map(data_of, inputs)), list(map(data_of, outputs))
    dtypes = [dtype_of(each) for each in (*inputs, *outputs) if hasattr(each, "dtype")]
    if op.signature.outputs[0].variadic or any(each in COMPLEX for each in dtypes):
        return None, None
    call = Call(op, typing_of(op.signature, inputs, params), inputs, params, outputs, ())
    moving = [name for name in wanted if gradient_of(op, name).kind != "zero"]
    routes = {name: _PASS for name in moving if _passes(call, name)}
    rest = [name for name in moving if name not in routes]
    plan: Callable[..., Sequence[Any]] | None = None
    if rest:
        plan, given = backward_loop(op, call.typing, params)
        if plan is None:
            plan, given = shortcut(call, rest), tuple(rest)
        if plan is None or not set(given).issuperset(rest):
            return None, None
        routes |= {name: given.index(name) for name in rest}
    return bytes([routes.get(each.name, _ZERO) % 256 for each in op.signature.inputs]), plan


def _passes(call: Call, name: str) -> bool:
    """Whether an input's gradient is the incoming one, broadcast, as in an addition or a total.

    It is if a gradient that reads no values, given one element, returns a view of that element.
    """
    op, gradient, (out, *others) = call.op, gradient_of(call.op, name), call.outputs
    if gradient.needs or not gradient.bodies or others or dtype_of(out) not in FLOATING:
        return False
    if op.definition.elementwise:
        inputs = [np.ones((), e.dtype) if hasattr(e, "dtype") else e for e in call.inputs]
    elif out.ndim == 0 and not op.signature.index_params:
        inputs = list(call.inputs)
    else:
        return False
    dout = np.ones((), out.dtype)
    (found,) = evaluate(call._replace(inputs=inputs, outputs=[dout], douts=[dout]), [name])
    return type(found) is np.ndarray and np.shares_memory(found, dout)
