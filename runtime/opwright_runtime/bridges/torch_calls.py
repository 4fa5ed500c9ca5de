"""From a call on torch tensors to torch's own calls where they live, with the entry's gradient."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.autograd import forward_ad

from ..autograd.arrays import dtype_of, flatten, regroup
from ..autograd.rules import needs
from ..operands import Array
from .derivatives import pull, push
from .library import BFLOAT16, Call, Library, is_inexact
from .torch_memory import as_ndarray, as_tensor, has_tangents, is_plain, is_traced, is_transformed
from .torch_products import matmul, tensordot

if TYPE_CHECKING:
    from ..op import Op

# The sizes of a tensor, and the numbers that change between calls, under torch.compile.
SYMBOLIC: Mapping[type, type] = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}

# The Array API functions that torch has in another form. They take `axis` as one integer.
_ADAPTED: Mapping[str, Callable[..., Any]] = {
    "max": torch.amax,
    "min": torch.amin,
    "argmax": lambda x, axis: torch.argmax(x.byte() if x.dtype is torch.bool else x, axis),
    "argmin": lambda x, axis: torch.argmin(x.byte() if x.dtype is torch.bool else x, axis),
    "cumulative_sum": torch.cumsum,
    "cumulative_prod": torch.cumprod,
    "matmul": matmul,
    "tensordot": tensordot,
}

_IN_BODY = ContextVar("in_body", default=False)


@contextmanager
def body() -> Iterator[None]:
    """While an entry's body runs, an ndarray is one of its constants, and not a caller's data."""
    token = _IN_BODY.set(True)
    try:
        yield
    finally:
        _IN_BODY.reset(token)


def in_body() -> bool:
    return _IN_BODY.get()


@dataclass(frozen=True)
class Torch(Library):
    device: torch.device
    name = "torch"

    def owns(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor) or type(value) in SYMBOLIC

    def weak_type(self, value: Any) -> type | None:
        return SYMBOLIC.get(type(value))

    def held(self, dtype: str) -> str:
        return dtype

    def array(self, value: Any, dtype: str) -> Any:
        target = getattr(torch, dtype)
        if isinstance(value, torch.Tensor):
            if value.is_cpu and self.device.type != "cpu":
                return value.to(self.device, target)
            return value if value.dtype is target else value.to(target)
        if type(value) not in SYMBOLIC:
            # A copy, since the caller could change an ndarray before backward reads it.
            with np.errstate(all="ignore"):
                value = np.array(value, "float32" if dtype == BFLOAT16 else dtype)
            if value.ndim or dtype == "uint64":
                return as_tensor(value).to(self.device, target)
            value = value.item()
        return torch.full((), value, dtype=target, device=self.device)

    def index(self, part: Any) -> Any:
        """torch would take uint8 for a mask, and refuses most other integers."""
        found = self.array(part, "bool" if dtype_of(part) == "bool" else "int64")
        if dtype_of(part) == "uint64":  # one that has wrapped must not count from the end
            return torch.where(found < 0, torch.iinfo(found.dtype).max, found)
        return found

    def fresh(self, result: Any, others: Sequence[Any]) -> Any:
        shared = result._is_view() or any(result is each for each in others)
        if not shared and is_plain(result) and result.is_inference():  # no view is marked there
            plain = [each for each in others if each is not None and is_plain(each)]
            shared = any(torch._C._is_alias_of(result, each) for each in plain)  # type: ignore[attr-defined]
        return result.clone() if shared else result

    def is_off_cpu(self, array: Any) -> bool:
        return not array.is_cpu

    def elements(self, array: Any) -> Array | None:
        readable = is_plain(array) and not is_traced() and array.dtype is not torch.bfloat16
        return as_ndarray(array) if readable else None

    def function(self, name: str) -> Callable[..., Any] | None:
        return _ADAPTED.get(name) or getattr(torch, name, None)

    def vjp(self, function: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
        return vjp(function, *arguments)


def vjp(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
    first = next(each for each in arguments if isinstance(each, torch.Tensor))

    def tensor(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value
        array = np.array(value)
        return as_tensor(array) if array.ndim else beside(array, first)

    return torch.func.vjp(function, *map(tensor, arguments))[:2]


def beside(constant: Array, tensor: torch.Tensor) -> Any:
    return Torch(tensor.device).array(constant, dtype_of(constant))


class Saved:
    """Which of a call's inputs and outputs backward reads. It keeps only the types of the rest."""

    def __init__(
        self, op: Op, inputs: Sequence[Any], outputs: Sequence[Any], wanted: Sequence[bool] | None
    ) -> None:
        """`wanted` has a flag for each member of the inputs. With None, everything is saved."""
        signature, values = op.signature, [*flatten(inputs), *outputs]
        self.layout = [(None,) * len(each) if type(each) is tuple else None for each in inputs]
        pairs = zip(signature.inputs, inputs, strict=True)
        names = [spec.name for spec, value in pairs for _ in flatten([value])]
        asked = [name for name, flag in zip(names, wanted or (), strict=False) if flag]
        names += [each.name for each in signature.outputs] * (
            len(outputs) // len(signature.outputs)
        )
        read = set(names) if wanted is None else needs(op, asked)
        self.types = [(e.shape, e.dtype) if isinstance(e, torch.Tensor) else None for e in values]
        self.places = [i for i, name in enumerate(names) if name in read and self.types[i]]
        self.inputs = len(values) - len(outputs)

    def restored(
        self, tensors: Sequence[Any], like: torch.Tensor, numbers: Sequence[Any] = ()
    ) -> tuple[list[Any], list[Any]]:
        """The inputs and the outputs. One that was not saved is zeros that take no memory."""
        known = dict(zip(self.places, tensors, strict=True))
        values = [*numbers, *[None] * (len(self.types) - len(numbers))]
        for index, found in enumerate(self.types):
            if index in known:
                values[index] = known[index]
            elif found:
                values[index] = torch.zeros((), dtype=found[1], device=like.device).expand(found[0])
        return regroup(values, self.layout), values[self.inputs :]


def gradients(
    call: Call,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    douts: Sequence[Any],
    wanted: Sequence[bool],
) -> list[Any]:
    """As calls of ops on tensors, so that torch can differentiate them again."""
    with body():
        found = pull(call, inputs, outputs, douts, wanted)
    triples = zip(found, flatten(inputs), wanted, strict=True)
    return [torch.zeros_like(x) if flag and each is None else each for each, x, flag in triples]


@dataclass(frozen=True)
class Passes:
    """How one call goes forward and back. The functions take what `lower` and `gradients` do."""

    call: Call
    layout: Sequence[Any]
    forward: Callable[..., Sequence[Any]]
    backward: Callable[..., Sequence[Any]]


def declared(
    call: Call,
    inputs: Sequence[Any],
    forward: Callable[..., Sequence[Any]],
    backward: Callable[..., Sequence[Any]] = gradients,
) -> Sequence[Any]:
    """`forward(call, inputs)`, which autograd and torch.func know by the entry's gradient."""
    flat = flatten(inputs)
    tracked = torch.is_grad_enabled() and any(e is not None and e.requires_grad for e in flat)
    if not (tracked or is_transformed() or has_tangents()):
        return forward(call, inputs)
    passes = Passes(call, regroup([None] * len(flat), inputs), forward, backward)
    return _Declared.apply(passes, *flat)  # type: ignore[no-any-return,no-untyped-call]


def _primal(tensor: Any) -> Any:
    """A tensor without its innermost tangent. torch cannot take that from a batch."""
    functorch: Any = torch._C._functorch
    if not functorch.is_batchedtensor(tensor):
        return forward_ad.unpack_dual(tensor).primal  # type: ignore[no-untyped-call]
    level = functorch.maybe_get_level(tensor)
    inner, axis = functorch._unwrap_batched(tensor, level)
    return functorch._add_batch_dim(_primal(inner), axis, level)


class _Declared(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(passes: Passes, *flat: Any) -> tuple[Any, ...]:
        return tuple(passes.forward(passes.call, regroup(flat, passes.layout)))

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Sequence[Any]) -> None:
        passes, *flat = inputs
        # Forward mode reads everything, and vmap wants the two modes to save the same tensors.
        wanted = None if is_transformed() or has_tangents() else ctx.needs_input_grad[1:]
        saved = Saved(passes.call.op, regroup(flat, passes.layout), output, wanted)
        values = (*flat, *output)
        ctx.passes, ctx.saved = passes, saved
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*[values[index] for index in saved.places])
        if wanted is None:
            ctx.save_for_forward(*[values[index] for index in saved.places])
        ctx.mark_non_differentiable(*[each for each in output if not is_inexact(each)])

    @staticmethod
    def backward(ctx: Any, *douts: Any) -> tuple[Any, ...]:
        like = next((each for each in douts if each is not None), None)
        if like is None:
            return (None,) * len(ctx.needs_input_grad)
        inputs, outputs = ctx.saved.restored(ctx.saved_tensors, like)
        wanted = ctx.needs_input_grad[1:]
        return None, *ctx.passes.backward(ctx.passes.call, inputs, outputs, douts, wanted)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        # torch turns forward mode off here, which would make a second derivative silently zero.
        with forward_ad._set_fwd_grad_enabled(True), body():
            primals = list(map(_primal, ctx.saved_tensors))
            inputs, outputs = ctx.saved.restored(primals, primals[0])
            found = push(ctx.passes.call, inputs, outputs, tangents)
            return tuple(
                (torch.zeros_like(output) if each is None else each.clone())
                if is_inexact(output)
                else None
                for each, output in zip(found, outputs, strict=True)
            )


# `apply` asks for this at each call.
vars(_Declared.forward)["__signature__"] = inspect.signature(_Declared.forward)
