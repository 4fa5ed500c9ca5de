"""Runs an op's C kernels on plain CPU tensors, forward and backward, with the least overhead."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .. import _core
from ..autograd.arrays import fit, flatten, regroup, typing_of
from ..autograd.pullback import backward_loop
from ..dtypes import FLOATING, name_of
from ..rows import shapes_of
from .library import Call
from .torch_calls import Saved, Torch, gradients
from .torch_memory import as_ndarray, as_tensor, is_eager, is_plain

if TYPE_CHECKING:
    from ..op import Op

_CACHED_RULES = 1024
CPU = Torch(torch.device("cpu"))


def forward(op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> tuple[torch.Tensor, ...]:
    """The outputs, which autograd knows nothing of."""
    signature = op.signature
    if signature.effect == "inplace":  # torch itself stores the result, so that it knows
        inputs = [as_ndarray(inputs[0]).copy(), *inputs[1:]]
    if signature.positional == signature.names and tuple not in map(type, inputs):
        result = op.function(*map(as_ndarray, inputs), *params)
    else:
        result = op.call(regroup(map(as_ndarray, flatten(inputs)), inputs), params)
    if type(result) is np.ndarray:
        return (as_tensor(result),)
    return tuple(map(as_tensor, result))


class Rule:
    """The backward pass of one kind of call. Its inputs are tensors, numbers or None."""

    def __init__(
        self,
        op: Op,
        inputs: Sequence[Any],
        params: Sequence[Any],
        outputs: Sequence[Any],
        wanted: Sequence[bool],
    ) -> None:
        self.op, self.wanted = op, wanted
        self.typing = typing_of(op.signature, inputs, params)
        self.saved = Saved(op, inputs, outputs, wanted)
        self._params = params
        self._blanks: list[Any] = [
            each and np.broadcast_to(np.zeros((), name_of(each[1])), each[0])
            for each in self.saved.types
        ]
        self._shapes = shapes_of(list(map(as_ndarray, inputs)))
        self._asked = [index for index, flag in enumerate(wanted) if flag]

    @cached_property
    def _kernel(self) -> Callable[..., Sequence[Any]] | None:
        """From the inputs, outputs and incoming gradients to the gradients that are wanted."""
        op, typing = self.op, self.typing
        names = tuple(op.signature.inputs[index].name for index in self._asked)
        if typing.dtype not in FLOATING:
            return None
        if op.rows:
            return op.rows.backward(typing, self._shapes, tuple(self._params), names)
        plan, written = backward_loop(op, typing, self._params)
        if plan is None or not set(written).issuperset(names):
            return None
        flags, order = [each in names for each in written], [written.index(each) for each in names]

        def run(*arguments: Any) -> list[Any]:
            results = plan(arguments, flags)
            return [results[index] for index in order]

        return run

    def compiled(
        self, tensors: Sequence[Any], numbers: Sequence[Any], douts: Sequence[Any]
    ) -> list[Any] | None:
        """The gradients from the fused kernel, if there is one. `tensors` are those saved."""
        if self._kernel is None:
            return None
        values = self._blanks.copy()
        for index, number in enumerate(numbers):
            if number is not None:
                values[index] = number
        for index, tensor in zip(self.saved.places, tensors, strict=True):
            values[index] = as_ndarray(tensor)
        try:
            results = self._kernel(*values, *map(as_ndarray, douts))
        except _core.Refused:
            return None
        found: list[Any] = [None] * len(self.wanted)
        for index, result in zip(self._asked, results, strict=True):
            like = self._blanks[index]
            if result.shape != like.shape or result.dtype != like.dtype:
                result = fit(self.op.kernels.namespaces[0], result, like)
            found[index] = as_tensor(result)
        return found


_rules: dict[Any, Rule] = {}


def rule_of(
    op: Op,
    inputs: Sequence[Any],
    params: Sequence[Any],
    outputs: Sequence[Any],
    wanted: tuple[bool, ...],
) -> Rule:
    types = [(e.shape, e.dtype) if isinstance(e, torch.Tensor) else type(e) for e in inputs]
    key = (op, repr(params), wanted, *types)  # as text, 0.0 and -0.0 differ, and 1 and True
    rule = _rules.get(key)
    if rule is None:
        if len(_rules) >= _CACHED_RULES:
            _rules.clear()
        rule = _rules[key] = Rule(op, inputs, params, outputs, wanted)
    return rule


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, op: Op, params: Sequence[Any], *inputs: Any) -> tuple[Any, ...]:
        outputs = forward(op, inputs, params)
        rule = rule_of(op, inputs, params, outputs, ctx.needs_input_grad[2:])
        values = inputs + outputs
        ctx.save_for_backward(*[values[index] for index in rule.saved.places])
        ctx.call = rule, params, [None if isinstance(e, torch.Tensor) else e for e in inputs]
        return outputs

    @staticmethod
    def backward(ctx: Any, *douts: Any) -> tuple[Any, ...]:
        (rule, params, numbers), tensors = ctx.call, ctx.saved_tensors
        found = None
        if not torch.is_grad_enabled() and is_eager() and all(map(is_plain, douts)):
            found = rule.compiled(tensors, numbers, douts)
        if found is None:
            inputs, outputs = rule.saved.restored(tensors, douts[0], numbers)
            call = Call(CPU, rule.op, rule.typing, params, None)
            found = gradients(call, inputs, outputs, douts, rule.wanted)
        return None, None, *found


# (op, params, *inputs) -> outputs. Function.apply first prepares for torch.func, which is slow.
recorded: Callable[..., tuple[torch.Tensor, ...]] = super(torch.autograd.Function, _Compiled).apply
