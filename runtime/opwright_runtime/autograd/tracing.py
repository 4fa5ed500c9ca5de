"""One run of a function that is being differentiated, and the sweeps back through it.

Each run gives its arguments nodes of their own and sweeps only as far as those, so nested runs
cannot mix up their levels. A sweep is itself recorded only if something outside could want that.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import opwright_ops as ow

from .. import _core
from ..operands import operand
from .conversion import asarray
from .rules import data_of
from .tensor import Tensor
from .views import refresh, tracks


class Trace:
    __slots__ = ("nested", "outputs", "result_type", "targets", "tensors")

    def __init__(
        self, name: str, args: Sequence[Any], held: list[Any], targets: list[_core.Node]
    ) -> None:
        """Takes over from `_core.trace`, which was given `args` and returned the other two."""
        result = held.pop()
        self.targets = targets
        self.tensors = Tensor in map(type, args)
        # A tuple is several results. Its type is kept, as an op's results have names.
        self.result_type = type(result) if isinstance(result, tuple) else None
        self.outputs = [_output(name, each) for each in (result if self.result_type else [result])]
        self.nested = _core.is_grad_enabled() and _core.leads_outside(self.outputs, self.targets[0])

    def pull(self, roots: list[Tensor], seeds: list[Any] | None) -> list[Any]:
        """The gradient of each argument, given those of some outputs. It empties `roots`."""
        graph = self.nested and _core.is_grad_enabled()
        if seeds is not None:
            graph = graph or any(type(each) is Tensor and tracks(each) for each in seeds)
            seeds = seeds if graph else [data_of(each) for each in seeds]
        gradients = _core.sweep(roots, seeds, self.targets, ow.add, graph)
        if graph:  # these may still be views of each other, or of what the graph has saved
            return [self.deliver(asarray(each, copy=True), True) for each in gradients]
        return [_core.wrap(each) for each in gradients] if self.tensors else gradients

    def deliver(self, tensor: Tensor, recorded: bool) -> Any:
        """A result in the kind of array that was given, unless that would lose its gradient."""
        if recorded and tensor._node:
            return tensor
        return tensor.detach() if self.tensors else tensor._expose()


def admit(name: str, value: Any, position: int) -> Any:
    """An argument that is to be differentiated, as a Tensor or an ndarray."""
    if type(value) is Tensor:
        value = refresh(value)
    else:
        value = np.asarray(operand(value, name, f"argument {position}"))
        value = value.astype(value.dtype.newbyteorder("="), copy=False)
    if value.dtype.kind != "f":
        raise TypeError(
            f"{name}: argument {position} must be real floating to have a gradient, "
            f"not {value.dtype}"
        )
    return value


def _output(name: str, value: Any) -> Tensor:
    if type(value) is Tensor:
        return refresh(value)
    return asarray(operand(value, name, "the function's result"))
