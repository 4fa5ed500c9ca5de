"""A JAX primitive for a linear map whose transpose is given, and is not derived.

JAX finds reverse mode by transposing forward mode. A declared gradient cannot be had that way: it
may clip what flows in, and it turns zero times infinity into zero.
"""

# mypy: allow-untyped-calls

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

# (the arrays that the map depends on, its arguments) -> its results
Map: TypeAlias = Callable[[Sequence[Any], Sequence[Any]], list[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class _Linear:
    forward: Map
    backward: Map
    fixed: int  # how many operands come before the map's arguments
    results: tuple[Any, ...]  # their abstract values

    def __repr__(self) -> str:
        return "declared"


def linear_map(
    forward: Map, backward: Map, point: Sequence[Any], arguments: Sequence[Any], like: Sequence[Any]
) -> list[Any]:
    """`forward(point, arguments)`, whose results have the shapes and dtypes of `like`."""
    linear = _Linear(forward, backward, len(point), tuple(map(jax.typeof, like)))
    return list(_PRIMITIVE.bind(*point, *arguments, linear=linear))


def _evaluate(*operands: Any, linear: _Linear) -> list[Any]:
    return linear.forward(operands[: linear.fixed], operands[linear.fixed :])


def _derivative(operands: Any, tangents: Any, *, linear: _Linear) -> Any:
    filled = tuple(map(ad.instantiate_zeros, tangents))
    return jax.jvp(partial(_evaluate, linear=linear), tuple(operands), filled)


def _transpose(douts: Sequence[Any], *operands: Any, linear: _Linear) -> list[Any]:
    found = linear.backward(operands[: linear.fixed], list(map(ad.instantiate_zeros, douts)))
    pairs = zip(found, operands[linear.fixed :], strict=True)
    return [None] * linear.fixed + [g if ad.is_undefined_primal(x) else None for g, x in pairs]


def _batch(operands: Any, axes: Any, *, linear: _Linear) -> tuple[list[Any], list[int]]:
    """The batch is a primitive again, so that it can still be transposed."""
    pairs = list(zip(operands, axes, strict=True))
    size = next(each.shape[axis] for each, axis in pairs if axis is not None)
    arguments = [
        jnp.broadcast_to(each, (size, *each.shape)) if axis is None else jnp.moveaxis(each, axis, 0)
        for each, axis in pairs[linear.fixed :]
    ]

    def batched(function: Map) -> Map:
        mapped = jax.vmap(function, (list(axes[: linear.fixed]), 0))
        return lambda point, arguments: mapped(list(point), arguments)

    like = [jax.ShapeDtypeStruct((size, *each.shape), each.dtype) for each in linear.results]
    point = operands[: linear.fixed]
    results = linear_map(batched(linear.forward), batched(linear.backward), point, arguments, like)
    return results, [0] * len(results)


_PRIMITIVE = Primitive("opwright_derivative")
_PRIMITIVE.multiple_results = True
_PRIMITIVE.def_impl(_evaluate)
_PRIMITIVE.def_abstract_eval(lambda *_, linear: linear.results)
mlir.register_lowering(_PRIMITIVE, mlir.lower_fun(_evaluate, multiple_results=True))
ad.primitive_jvps[_PRIMITIVE] = _derivative
ad.primitive_transposes[_PRIMITIVE] = _transpose
batching.primitive_batchers[_PRIMITIVE] = _batch
