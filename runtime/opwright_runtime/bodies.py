"""Prepares ndarrays for a formula or a NumPy kernel, and holds what it returns to its entry."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from .dtypes import DTYPES, NAMES, working
from .operands import Array
from .shapes.lengths import Shape, agrees
from .signature import Signature, Typing

# Enough for NumPy to tell that interleaved arrays do not overlap. Its stub admits no such limit.
_OVERLAP_WORK: Any = 100


class WrongShape(ValueError):
    """A body's results are not what its entry declares, so the fault is not in the call."""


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
    arrays = list(map(np.asarray, values))
    if stretch and shapes:
        shape = shapes[0]
        arrays = [a if a.shape == shape else np.broadcast_to(a, shape).copy() for a in arrays]
    check_results(signature, [each.shape for each in arrays], shapes)
    given = [a for each in inputs for a in (each if type(each) in (tuple, list) else [each])]
    held = [each for each in given if type(each) is np.ndarray]
    for index, (array, dtype) in enumerate(zip(arrays, cycle(typing.outputs))):
        if not signature.may_share(index):
            arrays[index] = array.astype(dtype, copy=_shares(array, held))
            held.append(arrays[index])
        elif signature.effect == "view" and array.dtype != dtype:
            swapped_view = NAMES.get(array.dtype) == dtype and _shares(array, held)
            arrays[index] = array if swapped_view else array.astype(dtype)
    if signature.effect == "inplace":  # last, since the other values may be views of the target
        arrays[0] = _stored(signature, arrays[0], inputs[0])
    return tuple(arrays)


def check_results(
    signature: Signature, found: Sequence[Shape], declared: Sequence[Shape] | None
) -> None:
    """Holds the shapes of a body's results to those that its entry declares, if it does."""
    count = len(signature.outputs) if declared is None else len(declared)
    if len(found) != count and not (declared is None and signature.outputs[0].variadic):
        raise WrongShape(f"{signature.name}: its body gave {len(found)} results, not {count}")
    for one, other in zip(found, declared or (), strict=False):
        if not agrees(one, other):
            raise WrongShape(
                f"{signature.name}: its body gave a result of shape {one}, "
                f"but its 'shape' says {other}"
            )


def _shares(array: Array, others: Sequence[Array]) -> bool:
    # An array that owns its memory is new unless it is one of the others, or the base of one.
    suspects = (each for each in others if array.base is not None or each.base is array)
    return any(array is each for each in others) or any(
        np.may_share_memory(array, each, _OVERLAP_WORK) for each in suspects
    )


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
