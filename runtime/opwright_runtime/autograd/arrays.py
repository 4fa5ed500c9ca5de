"""Shapes, dtypes and groups of arrays of any kind. `ow` is a namespace of the standard ops."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ..dtypes import DEFAULTS, DTYPES, name_of, working
from ..shapes.lengths import plain
from ..signature import Signature, Typing


def dtype_of(array: Any) -> str:
    return name_of(array.dtype)


def flatten(values: Iterable[Any]) -> list[Any]:
    """An op's inputs, with the members of a variadic one in its place."""
    return [each for value in values for each in (value if type(value) is tuple else (value,))]


def regroup(flat: Iterable[Any], like: Iterable[Any]) -> list[Any]:
    """The inverse of `flatten`."""
    rest = iter(flat)
    return [tuple(islice(rest, len(each))) if type(each) is tuple else next(rest) for each in like]


def substituted(values: Iterable[Any], places: Iterable[int], new: Iterable[Any]) -> list[Any]:
    """The values, with new ones at some places."""
    return list((dict(enumerate(values)) | dict(zip(places, new, strict=True))).values())


def typing_of(signature: Signature, inputs: Sequence[Any], params: Sequence[Any]) -> Typing:
    types = [[_type_of(e) for e in flatten([value]) if e is not None] for value in inputs]
    return signature.resolve(types, signature.chosen_dtype(params))


def _type_of(value: Any) -> Any:
    """A symbolic length is weak, like the Python scalar that it stands for."""
    if type(value) in DEFAULTS:
        return type(value)
    return dtype_of(value) if hasattr(value, "dtype") else type(value.sample)


def cast(ow: Any, array: Any, dtype: str) -> Any:
    if type(array) in DEFAULTS:
        with np.errstate(all="ignore"):
            return np.asarray(array, DTYPES[dtype])
    return array if _type_of(array) == dtype else ow.astype(array, DTYPES[dtype])


def promoted(ow: Any, signature: Signature, typing: Typing, inputs: Sequence[Any]) -> list[Any]:
    """The inputs as a formula takes them: promoted, and then in the dtype that its steps run in."""
    if signature.promote == "none":
        return regroup(
            [np.asarray(e) if type(e) in DEFAULTS else e for e in flatten(inputs)], inputs
        )
    flat = [
        each if dtype is None else cast(ow, cast(ow, each, dtype), working(dtype))
        for value, dtype in zip(inputs, typing.inputs, strict=True)
        for each in flatten([value])
    ]
    return regroup(flat, inputs)


def fit(ow: Any, gradient: Any, like: Any) -> Any:
    """A gradient in its input's shape and dtype: summed where larger, broadcast where smaller."""
    shape, wanted, found = tuple(like.shape), plain(like.shape), plain(gradient.shape)
    if found != wanted:
        extra = len(found) - len(shape)
        axes = tuple(
            axis
            for axis, length in enumerate(found)
            if axis < extra
            or (length not in (1, wanted[axis - extra]) and shape[axis - extra] == 1)
        )
        if axes:
            gradient = ow.sum(gradient, axis=axes, keepdims=len(axes) > extra)
        if gradient.ndim > len(shape):
            gradient = ow.reshape(gradient, tuple(gradient.shape[extra:]))
    gradient = cast(ow, gradient, dtype_of(like))
    return gradient if plain(gradient.shape) == wanted else ow.broadcast_to(gradient, shape)
