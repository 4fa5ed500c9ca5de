"""Ops on torch tensors: chooses between our kernels and torch's calls, and does the writes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ..autograd.arrays import dtype_of, flatten
from ..broadcasting import with_out
from ..dispatch import Kind
from ..dtypes import ALL, DEFAULTS, DTYPES
from ..operands import targets
from . import torch_eager
from .library import BFLOAT16, Call, has_own_gradient, is_index, is_structural, prepare
from .lowering import can_lower, lower
from .torch_calls import SYMBOLIC, Torch, beside, body, declared, in_body, vjp
from .torch_memory import is_eager, is_plain, is_traced, is_transformed
from .torch_ops import registered

if TYPE_CHECKING:
    from ..op import Op

_DTYPES = frozenset(getattr(torch, name) for name in ALL)


def apply(op: Op, inputs: Sequence[Any], params: Sequence[Any], out: Any) -> Any:
    if out is None and (outputs := _direct(op, inputs, params)):
        return op.result(outputs)
    library = Torch(_device(op, inputs, params, out))
    in_place = op.signature.effect == "inplace"
    if in_place and not isinstance(inputs[0], torch.Tensor):
        name = op.signature.inputs[0].name
        raise TypeError(f"{op.name}: '{name}' must be a torch tensor, as the other arrays are")
    call, arrays = prepare(library, op, inputs, params)
    if in_place and not is_structural(op):
        arrays[0] = arrays[0].clone()  # its gradient may need the values that it had
    outputs = call.rounded(_outputs(call, arrays, library.device.type == "cpu"))
    if in_place and outputs[0] is not inputs[0]:
        outputs[0] = inputs[0].copy_(outputs[0])
    return op.result(outputs if out is None else _stored(call, outputs, out))


@cache
def _is_compiled(op: Op) -> bool:
    """Views and writes are left to torch, which has to know what shares memory with what."""
    return bool(op.loops or op.rows) and not is_structural(op) and not op.signature.effect


def _direct(op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> Sequence[Any] | None:
    """The common call: C kernels, on plain tensors and numbers, with nothing tracing."""
    if not (_is_compiled(op) and is_eager()):
        return None
    tracked = False
    for each in inputs:
        if isinstance(each, torch.Tensor):
            if each.dtype not in _DTYPES or not is_plain(each):
                return None
            tracked = tracked or each.requires_grad
        elif each is not None and type(each) not in DEFAULTS:
            return None
    if tracked and torch.is_grad_enabled():
        return torch_eager.recorded(op, params, *inputs)
    return torch_eager.forward(op, inputs, params)


def _outputs(call: Call, arrays: Sequence[Any], on_cpu: bool) -> Sequence[Any]:
    op = call.op
    if not can_lower(call) and on_cpu:
        return _direct(op, arrays, call.params) or registered(op)(call, arrays)
    if call.bfloat16 or not on_cpu or is_transformed():
        # The steps of a reference op are reference ops, so all of them are torch calls.
        call = replace(call, op=op.kernels.package.reference.op(op.name))
    elif _is_compiled(op):
        if outputs := _direct(op, arrays, call.params):
            return outputs
        if is_traced() or all(each is None or is_plain(each) for each in arrays):
            return registered(op)(call, arrays)
    return declared(call, arrays, _lowered) if has_own_gradient(op) else _lowered(call, arrays)


def _lowered(call: Call, arrays: Sequence[Any]) -> Sequence[Any]:
    if call.op.signature.effect == "inplace" and not is_structural(call.op):
        arrays = [arrays[0].clone(), *arrays[1:]]  # a kernel's text would write to what is saved
    with body():
        return lower(call, arrays)


def _device(op: Op, inputs: Sequence[Any], params: Sequence[Any], out: Any) -> torch.device:
    """Where a call's arrays are. Only scalars, indices and an entry's constants are sent there."""
    signature = op.signature
    places: dict[torch.device, str] = {}

    def note(name: str, value: Any, *, index: bool = False, written: bool = False) -> None:
        is_tensor = isinstance(value, torch.Tensor)
        has_axes = getattr(value, "ndim", 0) or isinstance(value, list | tuple)
        if is_tensor and (written or not value.is_cpu):
            places.setdefault(value.device, name)
        elif has_axes and not index and (is_tensor or not in_body()):
            places.setdefault(torch_eager.CPU.device, name)

    for spec, value in zip(signature.inputs, inputs, strict=True):
        written = signature.effect == "inplace" and spec is signature.inputs[0]
        for each in value if spec.variadic and isinstance(value, list | tuple) else [value]:
            note(spec.name, each, index=is_index(op, spec), written=written)
    for position in signature.index_params:
        for each in params[position] or ():
            note(signature.params[position].name, each, index=True)
    for each in flatten([out]):
        note("out", each, written=True)
    if len(places) > 1:
        found = " and ".join(f"'{name}' is on {device}" for device, name in places.items())
        raise ValueError(f"{op.name}: its arrays must be on one device, but {found}")
    return next(iter(places), torch_eager.CPU.device)


def _stored(call: Call, results: Sequence[Any], out: Any) -> Sequence[Any]:
    """Writes by torch's own copy, so that its autograd and its version counters know."""
    op, given = call.op, flatten([out])
    for each in given:
        if not isinstance(each, torch.Tensor):
            raise TypeError(f"{op.name}: 'out' must be a torch tensor, not {type(each).__name__}")
        if dtype_of(each) not in (*ALL, BFLOAT16):
            raise TypeError(f"{op.name}: 'out' has the unsupported dtype {each.dtype}")
    shapes = [tuple(each.shape) for each in results]
    if op.definition.elementwise:
        shapes = with_out(shapes, out)
    # Their pages are never touched, so they take no memory.
    blanks = [np.empty(e.shape, DTYPES[dtype_of(e).replace(BFLOAT16, "float16")]) for e in given]
    targets(op.signature, tuple(blanks) if type(out) is tuple else blanks[0], call.typing, shapes)
    return [target.copy_(result) for target, result in zip(given, results, strict=True)]


def in_graph(op: Op) -> Callable[..., Any]:
    """The op as a function that torch.compile runs on fake tensors, and does not look into."""
    function = op.definition.wrapper(partial(_traced, op))
    return torch.compiler.allow_in_graph(function)  # type: ignore[no-any-return,no-untyped-call]


def _traced(op: Op, inputs: Sequence[Any], params: Sequence[Any], out: Any = None) -> Any:
    """A param is part of the graph, so one that torch has made symbolic is fixed at its value."""
    return op.call(
        inputs, [SYMBOLIC[type(e)](e) if type(e) in SYMBOLIC else e for e in params], out
    )


opwright_kind = Kind("torch", apply, vjp=vjp, beside=beside)
