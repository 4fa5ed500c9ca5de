"""Prepares ndarrays for a formula or a NumPy kernel, and holds what it returns to its entry."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .dtypes import DTYPES, NAMES, working
from .operands import Array
from .shapes.lengths import Shape, agrees
from .signature import Signature, Typing

# Enough for NumPy to tell that interleaved arrays do not overlap. Its stub admits no such limit.
_OVERLAP_WORK: Any = 100


def promoted(signature: Signature, typing: Typing, inputs: Sequence[Any], widen: bool) -> list[Any]:
    """The inputs in their dtypes or, with `widen`, in those that steps run in."""
    shared = signature.effect == "view" or (signature.effect == "inplace" and not widen)

    def cast(value: Any, dtype: str | None, keeps_memory: bool) -> Any:
        if dtype is None:
            return value
        if signature.promote == "none":
            dtype = NAMES[np.asarray(value).dtype]
        # Changing the byte order would make a copy, which a view or a write must not act on.
        if keeps_memory and type(value) is np.ndarray and NAMES[value.dtype] == dtype:
            return value
        array = np.asarray(value, DTYPES[dtype])
        return array.astype(working(dtype), copy=False) if widen else array

    # If `cast` called itself, each call would leave a cycle for the collector.
    return [
        tuple(cast(each, dtype, shared and index == 0) for each in value)
        if type(value) is tuple
        else cast(value, dtype, shared and index == 0)
        for index, (value, dtype) in enumerate(zip(inputs, typing.inputs, strict=True))
    ]


def finished(
    signature: Signature,
    typing: Typing,
    inputs: Sequence[Any],
    values: Sequence[Any],
    shapes: Sequence[Shape] | None,
    stretch: bool,
) -> tuple[Array, ...]:
    """A body's values as the op's results. With `stretch`, they are broadcast to `shapes`."""
    count = len(signature.outputs) if shapes is None else len(shapes)
    if len(values) != count and not (shapes is None and signature.outputs[0].variadic):
        raise ValueError(f"{signature.name}: its body gave {len(values)} results, not {count}")
    given = [a for each in inputs for a in (each if type(each) in (tuple, list) else [each])]
    held = [each for each in given if type(each) is np.ndarray]
    results = []
    for index, value in enumerate(values):
        array, dtype = np.asarray(value), typing.outputs[index % len(typing.outputs)]
        if signature.effect == "inplace" and index == 0:
            results.append(_stored(signature, array, inputs[0]))
            continue
        if stretch and shapes and array.shape != shapes[index]:
            array = np.broadcast_to(array, shapes[index]).astype(dtype, order="C")
        elif shapes:
            check_result(signature, array.shape, shapes[index])
        if signature.effect != "view":
            array = array.astype(dtype, copy=shares(array, held))
            held.append(array)
        elif array.dtype != dtype and not (NAMES.get(array.dtype) == dtype and shares(array, held)):
            array = array.astype(dtype)
        results.append(array)
    return tuple(results)


def check_result(signature: Signature, found: Shape, declared: Shape) -> None:
    if not agrees(found, declared):
        raise ValueError(
            f"{signature.name}: its body gave a result of shape {found}, "
            f"but its 'shape' says {declared}"
        )


def shares(array: Array, others: Sequence[Array]) -> bool:
    """Whether two arrays may have an element in common. It is quick for one that is new."""
    owns = array.base is None
    for other in others:
        if array is other:
            return True
        if (not owns or other.base is array) and np.may_share_memory(array, other, _OVERLAP_WORK):
            return True
    return False


def _stored(signature: Signature, value: Array, target: Array) -> Array:
    """An in-place op's first result is its first input, which its body may have written already."""
    if value is not target:
        if value.shape != target.shape:
            raise ValueError(
                f"{signature.name}: a result of shape {value.shape} cannot be stored in "
                f"'{signature.inputs[0].name}' of shape {target.shape}"
            )
        np.copyto(target, value, casting="unsafe")
    return target
