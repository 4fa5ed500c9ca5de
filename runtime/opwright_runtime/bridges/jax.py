"""Ops on JAX arrays: JAX calls, with the entry's gradient in forward and in reverse mode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from ..autograd.arrays import dtype_of, flatten, substituted
from ..dispatch import Kind
from ..operands import Array
from .derivatives import pull, push
from .jax_linear import linear_map
from .library import Call, Library, has_own_gradient, is_inexact, prepare
from .lowering import lower

if TYPE_CHECKING:
    from ..op import Op

_WEAK = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


class _Jax(Library):
    name = "jax"

    def owns(self, value: Any) -> bool:
        return isinstance(value, jax.Array)

    def weak_type(self, value: Any) -> type | None:
        return _WEAK.get(value.dtype.kind) if jax.typeof(value).weak_type else None

    def held(self, dtype: str) -> str:
        return str(jax.dtypes.canonicalize_dtype(jnp.dtype(dtype)))

    def array(self, value: Any, dtype: str) -> Any:
        if not self.owns(value):
            # Under `jit` it stays a constant, so that it can decide a shape.
            with np.errstate(all="ignore"), jax.ensure_compile_time_eval():
                return jax.device_put(np.array(value, jnp.dtype(dtype)))
        if dtype_of(value) == dtype and not self.weak_type(value):
            return value
        return jax.lax.convert_element_type(value, dtype)

    def index(self, part: Any) -> Any:
        return part

    def fresh(self, result: Any, others: Sequence[Any]) -> Any:
        return result

    def is_off_cpu(self, array: Any) -> bool:
        return not _is_traced(array) and any(each.platform != "cpu" for each in array.devices())

    def elements(self, array: Any) -> Array | None:
        return None if _is_traced(array) or self.is_off_cpu(array) else np.asarray(array)

    def function(self, name: str) -> Callable[..., Any] | None:
        return getattr(jnp, name, None)

    def vjp(self, function: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
        return jax.vjp(function, *arguments)


_JAX = _Jax()


def _is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def apply(op: Op, inputs: Sequence[Any], params: Sequence[Any], out: Any) -> Any:
    if out is not None:
        raise TypeError(f"{op.name}: JAX arrays cannot be written to, so there is no 'out'")
    if op.signature.effect == "inplace" and not _JAX.owns(inputs[0]):
        name = op.signature.inputs[0].name
        raise TypeError(f"{op.name}: '{name}' must be a JAX array, as the other arrays are")
    call, arrays = prepare(_JAX, op, inputs, params)
    traced = any(_is_traced(each) and is_inexact(each) for each in flatten(arrays))
    if traced and has_own_gradient(op):
        return op.result(call.rounded(_declared(call, arrays)))
    return op.result(call.rounded(lower(call, arrays)))


def _declared(call: Call, inputs: Sequence[Any]) -> list[Any]:
    # A subscript may hold traced arrays, which a rule must be handed and must not close over.
    leaves, structure = jax.tree.flatten((list(inputs), call.params))
    places = [index for index, each in enumerate(leaves) if _JAX.owns(each)]
    given = [leaves[index] for index in places]
    constants = [None if _JAX.owns(each) else each for each in leaves]

    def restored(arrays: Sequence[Any]) -> tuple[Call, list[Any]]:
        inputs, params = jax.tree.unflatten(structure, substituted(constants, places, arrays))
        return replace(call, params=params), inputs

    call = replace(call, params=())
    members = [index for index, each in enumerate(flatten(inputs)) if each is not None]

    @jax.custom_jvp
    def function(*arrays: Any) -> list[Any]:
        return lower(*restored(arrays))

    def derivative(arrays: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        outputs, count = function(*arrays), len(arrays)
        moved = {
            member: tangent
            for member, tangent in zip(members, tangents, strict=False)
            if not isinstance(tangent, SymbolicZero) and is_inexact(tangent)
        }
        sources = list(moved)
        targets = [index for index, each in enumerate(outputs) if is_inexact(each)]

        def forward(point: Sequence[Any], tangents: Sequence[Any]) -> list[Any]:
            (call, inputs), outputs = restored(point[:count]), point[count:]
            found = push(call, inputs, outputs, _placed(tangents, sources, len(flatten(inputs))))
            return [_or_zeros(found[index], outputs[index]) for index in targets]

        def backward(point: Sequence[Any], douts: Sequence[Any]) -> list[Any]:
            (call, inputs), outputs = restored(point[:count]), point[count:]
            flat = flatten(inputs)
            wanted = [index in sources for index in range(len(flat))]
            found = pull(call, inputs, outputs, _placed(douts, targets, len(outputs)), wanted)
            return [_or_zeros(found[index], flat[index]) for index in sources]

        results = [SymbolicZero(jax.typeof(each).to_tangent_aval()) for each in outputs]
        if sources and targets:
            like = [outputs[index] for index in targets]
            found = linear_map(forward, backward, [*arrays, *outputs], list(moved.values()), like)
            for index, tangent in zip(targets, found, strict=True):
                results[index] = tangent
        return outputs, results

    function.defjvp(derivative, symbolic_zeros=True)
    return function(*given)


def _placed(values: Sequence[Any], places: Sequence[int], count: int) -> list[Any]:
    return substituted([None] * count, places, values)


def _or_zeros(value: Any, like: Any) -> Any:
    return jnp.zeros_like(like) if value is None else value


opwright_kind = Kind("JAX", apply, vjp=_JAX.vjp)
