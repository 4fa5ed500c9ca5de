"""Turns what a caller passes as inputs and as `out` into arrays, or says what is wrong with it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .dtypes import DEFAULTS, DTYPES, NAMES, OperandType
from .shapes.indexing import signed
from .shapes.lengths import agrees
from .signature import Input, Signature, Typing

Array: TypeAlias = NDArray[Any]


def operand(value: Any, op: str, name: str) -> Any:
    """An ndarray of a supported dtype, or a Python scalar, which stays weak."""
    if type(value) in DEFAULTS:
        return value
    if type(value) is not np.ndarray:
        if not isinstance(value, np.generic):
            for base in DEFAULTS:
                if isinstance(value, base):
                    return base(value)
        try:
            value = np.asarray(value)
        except ValueError as error:
            raise ValueError(f"{op}: '{name}' is not an array: {error}") from None
        except TypeError as error:
            raise TypeError(f"{op}: '{name}' is not an array: {error}") from None
    if value.dtype not in NAMES:
        given = "None" if value.shape == () and value.item() is None else f"dtype {value.dtype}"
        raise TypeError(f"{op}: '{name}' must be an array of booleans or numbers, not {given}")
    return value


def operands(
    signature: Signature, inputs: Sequence[Any], one: Callable[[Any, str, str], Any] = operand
) -> list[Any]:
    """Each input as an operand, None if it is absent, or a tuple of operands if it is variadic."""
    found: list[Any] = []
    for spec, value in zip(signature.inputs, inputs, strict=True):
        if value is None and spec.optional:
            found.append(None)
        elif spec.variadic:
            parts = members(signature, spec, value)
            found.append(tuple(one(each, signature.name, spec.name) for each in parts))
        elif signature.effect == "inplace" and not found and not isinstance(value, np.ndarray):
            found.append(value)  # refused later: a write to a converted copy would be lost
        elif spec.dtypes and type(value) in (list, tuple) and not value:
            found.append(one(np.empty(0, spec.dtypes[0]), signature.name, spec.name))
        else:
            found.append(one(value, signature.name, spec.name))
    return found


def members(signature: Signature, spec: Input, value: Any) -> Sequence[Any]:
    """The arrays in a variadic input."""
    if not isinstance(value, list | tuple) and not getattr(value, "ndim", 0):
        raise TypeError(f"{signature.name}: '{spec.name}' must be a list or tuple of arrays")
    return tuple(value)


def types_of(value: Any) -> list[OperandType]:
    """What promotion sees of an operand, or of anything else that has a NumPy dtype."""
    if value is None:
        return []
    if type(value) is tuple:
        return [found for each in value for found in types_of(each)]
    return [type(value) if type(value) in DEFAULTS else NAMES[value.dtype]]


def typed(
    signature: Signature, inputs: Sequence[Any], params: Sequence[Any]
) -> tuple[Typing, list[Any]]:
    """The typing of a call on operands, and the operands with every Python int known to fit."""
    typing = signature.resolve([types_of(each) for each in inputs], signature.chosen_dtype(params))
    admitted = list(inputs)
    compares = signature.promote == "ordered" and signature.result == "bool"
    if compares and all(type(each) is int for each in inputs):
        return typing, [sorted(inputs).index(each) for each in inputs]  # exact at any size
    for index, (spec, dtype) in enumerate(zip(signature.inputs, typing.inputs, strict=True)):
        if dtype and type(inputs[index]) is int:
            admitted[index] = signature.admit(inputs[index], dtype, spec.name)
            if type(admitted[index]) is float:
                return typed(signature, admitted, params)
    return typing, admitted


def targets(
    signature: Signature, out: Any, typing: Typing, shapes: Sequence[tuple[int, ...]] | None
) -> tuple[Array, ...]:
    """The arrays in `out`, checked against the results' dtypes and, where known, their shapes."""
    name, count = signature.name, len(signature.outputs)
    given = out if isinstance(out, tuple) else (out,)
    if len(given) != count:
        error = ValueError if isinstance(out, tuple) else TypeError
        raise error(f"{name}: 'out' must be a tuple of {count} arrays, one for each output")
    for index, (array, dtype) in enumerate(zip(given, typing.outputs, strict=True)):
        if not isinstance(array, np.ndarray):
            raise TypeError(f"{name}: 'out' must be an array, not {type(array).__name__}")
        if array.dtype not in NAMES or not np.can_cast(DTYPES[dtype], array.dtype, "same_kind"):
            raise TypeError(f"{name}: a {dtype} result cannot be stored in 'out' of {array.dtype}")
        if shapes is not None and not agrees(array.shape, shapes[index]):
            raise ValueError(
                f"{name}: 'out' has shape {array.shape}, but the result has shape {shapes[index]}"
            )
        if not array.flags.writeable:
            raise ValueError(f"{name}: 'out' is read-only")
        if overlaps_itself(array) or any(np.shares_memory(array, each) for each in given[:index]):
            raise ValueError(f"{name}: 'out' has elements that share their memory")
    return tuple(map(np.asarray, given))


def check_writeable(signature: Signature, target: Any) -> None:
    """For the input that an op changes in place."""
    where = f"{signature.name}: '{signature.inputs[0].name}'"
    if type(target) is not np.ndarray:
        raise TypeError(f"{where} must be an array, not {type(target).__name__}")
    if not target.flags.writeable:
        raise ValueError(f"{where} is read-only")


def with_plain_indices(signature: Signature, params: Sequence[Any]) -> list[Any]:
    """The params, with each array in an index as an ndarray."""
    plain = list(params)
    for index in signature.index_params:
        if key := params[index]:
            plain[index] = tuple(signed(np.asarray(a)) if hasattr(a, "shape") else a for a in key)
    return plain


def without_own_device(signature: Signature, first: Any, params: Sequence[Any]) -> list[Any]:
    """The params, with None for another library's device if the first input is there already."""
    plain, own = list(params), getattr(first, "device", "cpu")
    for index in signature.device_params:
        if str(own) != "cpu" and signature.params[index].admits_none and params[index] == own:
            plain[index] = None
    return plain


def overlaps_itself(array: Array) -> bool:
    if array.flags.forc or not array.size:
        return False
    # Two elements first differ in some axis, and strides are the same everywhere, so it is enough
    # to compare the first slice along each axis with the later ones.
    for _ in range(array.ndim):
        if np.shares_memory(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False
