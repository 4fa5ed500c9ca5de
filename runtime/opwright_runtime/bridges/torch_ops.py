"""Registers an op's own kernels with torch.library, so that torch.compile can hold them."""

from __future__ import annotations

import ast
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ..autograd.arrays import flatten
from ..params import Param
from . import torch_eager
from .library import Call, prepare
from .lowering import lower
from .torch_calls import body, declared, gradients
from .torch_eager import CPU
from .torch_memory import has_tangents, is_transformed

if TYPE_CHECKING:
    from ..op import Op

_NAMESPACE = "opwright"
_LIBRARY = torch.library.Library(_NAMESPACE, "FRAGMENT")  # type: ignore[no-untyped-call]

# A param of any other type, such as `axes`, is passed as the text of a Python literal.
_SCHEMA_TYPES = {
    "float": "float",
    "int": "int",
    "axis": "int",
    "bool": "bool",
    "scalar": "Scalar",
    "choice": "str",
}


class Registered:
    """The torch ops of one op. The forward one takes its inputs as tensors, then its params."""

    def __init__(self, op: Op) -> None:
        self._op = op
        signature = op.signature
        # Each version of a loaded catalogue is a module of its own, so their names differ.
        name = f"{op.kernels.module}__{op.name}".replace(".", "_")
        name = name.encode("ascii", "backslashreplace").decode().replace("\\", "_")
        types = [
            f"Tensor{'[]' if each.variadic else ''}{'?' * each.optional}"
            for each in signature.inputs
        ]
        types += [_schema_type(each) for each in signature.params]
        arguments = ", ".join(f"{each} a{index}" for index, each in enumerate(types))
        results = ", ".join("Tensor[]" if e.variadic else "Tensor" for e in signature.outputs)
        self.forward = _define(name, f"({arguments}) -> ({results})", self._run, self._fake)
        _LIBRARY.impl(name, self._autograd, "Autograd")  # type: ignore[no-untyped-call]
        self.backward = _define(
            f"{name}__backward",
            f"(Tensor[] outputs, Tensor[] douts, bool[] wanted, {arguments}) -> Tensor[]",
            self._run_backward,
            self._fake_backward,
        )

    def arguments(self, inputs: Sequence[Any], params: Sequence[Any]) -> tuple[Any, ...]:
        """What `forward` takes, for the op's inputs and its converted params."""
        pairs = zip(self._op.signature.params, params, strict=True)
        return (*inputs, *(_encoded(self._op, param, value) for param, value in pairs))

    def __call__(self, call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        if is_transformed():  # torch.func must meet the gradient before the dispatcher does
            return declared(call, inputs, self._below_autograd)
        return self._op.outputs(self.forward(*self.arguments(inputs, call.params)))

    def _parsed(self, arguments: Sequence[Any]) -> tuple[list[Any], tuple[Any, ...]]:
        count = len(self._op.signature.inputs)
        pairs = zip(self._op.signature.params, arguments[count:], strict=True)
        inputs = [tuple(each) if isinstance(each, list) else each for each in arguments[:count]]
        return inputs, self._op.convert([_decoded(param, value) for param, value in pairs])

    def _packed(self, outputs: Sequence[Any]) -> Any:
        if self._op.signature.outputs[0].variadic:
            return list(outputs)
        return tuple(outputs) if len(outputs) > 1 else outputs[0]

    def _run(self, *arguments: Any) -> Any:
        # The kernels follow their inputs' memory order, and the shape function promises C order.
        outputs = torch_eager.forward(self._op, *self._parsed(arguments))
        return self._packed([each.contiguous() for each in outputs])

    def _fake(self, *arguments: Any) -> Any:
        call, inputs = prepare(CPU, self._op, *self._parsed(arguments))
        shapes = call.shapes
        if shapes is None:
            reference = self._op.kernels.package.reference.op(self._op.name)
            with body():
                shapes = [each.shape for each in lower(replace(call, op=reference), inputs)]
        dtypes, results = call.typing.outputs, []
        for index, shape in enumerate(shapes):
            sizes = [torch.library.get_ctx().new_dynamic_size() if n is None else n for n in shape]
            dtype = getattr(torch, dtypes[index % len(dtypes)])
            results.append(torch.empty(sizes, dtype=dtype, device="cpu"))
        return self._packed(results)

    def _autograd(self, *arguments: Any) -> Any:
        inputs, params = self._parsed(arguments)
        call, inputs = prepare(CPU, self._op, inputs, params)
        return self._packed(declared(call, inputs, self._below_autograd, self._gradients))

    def _below_autograd(self, call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        with torch._C._AutoDispatchBelowAutograd():
            return self._op.outputs(self.forward(*self.arguments(inputs, call.params)))

    def _gradients(
        self,
        call: Call,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        douts: Sequence[Any],
        wanted: Sequence[bool],
    ) -> Sequence[Any]:
        again = torch.is_grad_enabled() or is_transformed() or has_tangents()
        if again or not (self._op.loops or self._op.rows):
            return gradients(call, inputs, outputs, douts, wanted)
        pairs = zip(douts, outputs, strict=True)
        filled = [torch.zeros_like(output) if dout is None else dout for dout, output in pairs]
        with torch._C._AutoDispatchBelowAutograd():
            arguments = self.arguments(inputs, call.params)
            found = iter(self.backward(outputs, filled, wanted, *arguments))
        return [next(found) if flag else None for flag in wanted]

    def _run_backward(self, outputs: Any, douts: Any, wanted: Any, *arguments: Any) -> list[Any]:
        inputs, params = self._parsed(arguments)
        rule = torch_eager.rule_of(self._op, inputs, params, outputs, tuple(wanted))
        values = (*inputs, *outputs)
        found = rule.compiled([values[index] for index in rule.saved.places], (), douts)
        if found is None:
            call = Call(CPU, self._op, rule.typing, params, None)
            found = gradients(call, inputs, outputs, douts, wanted)
            # These may be views of the incoming gradient, and the schema says that they are new.
            found = [None if each is None else each.clone() for each in found]
        return [each.contiguous() for each in found if each is not None]

    def _fake_backward(self, outputs: Any, douts: Any, wanted: Any, *arguments: Any) -> list[Any]:
        pairs = zip(flatten(self._parsed(arguments)[0]), wanted, strict=True)
        return [each.new_empty(each.shape) for each, flag in pairs if flag]


def _define(name: str, schema: str, kernel: Any, fake: Any) -> Any:
    _LIBRARY.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))  # type: ignore[no-untyped-call]
    _LIBRARY.impl(name, kernel, "CPU")  # type: ignore[no-untyped-call]
    torch.library.register_fake(f"{_NAMESPACE}::{name}", fake, lib=_LIBRARY)
    return getattr(getattr(torch.ops, _NAMESPACE), name).default


def _schema_type(param: Param) -> str:
    known = _SCHEMA_TYPES.get(param.kind.name)
    return known + "?" * param.admits_none if known else "str"


def _encoded(op: Op, param: Param, value: Any) -> Any:
    if param.kind.name in _SCHEMA_TYPES:
        return value
    if param.type == "shape" and value:
        value = tuple(map(int, value))  # a length may be symbolic
    text = repr(value.name if isinstance(value, np.dtype) else value)
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        raise TypeError(
            f"{op.name}: for torch to trace the call, '{param.name}' must be a Python literal"
        ) from None
    return text


def _decoded(param: Param, value: Any) -> Any:
    return value if param.kind.name in _SCHEMA_TYPES else ast.literal_eval(value)


_registered: dict[Op, Registered] = {}
_REGISTERING = threading.Lock()


def registered(op: Op) -> Registered:
    with _REGISTERING:
        if op not in _registered:
            _registered[op] = Registered(op)
        return _registered[op]
