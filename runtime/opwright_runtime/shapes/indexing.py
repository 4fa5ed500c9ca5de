"""The shapes of results that pick, place or search for elements."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .axes import sole_axis
from .lengths import (
    Shape,
    agrees,
    broadcast_shapes,
    known,
    position,
    replaced,
    stretches,
)


def indexed(x: Shape, key: Sequence[Any]) -> Shape:
    """The shape of `x[key]`, by NumPy's rules. Only the shapes of arrays in `key` are read."""
    used = sum(map(_axes_used, key))
    if sum(part is Ellipsis for part in key) > 1:
        raise IndexError("an index can have only one '...'")
    if used > len(x):
        raise IndexError(f"{used} axes are indexed, but there are {len(x)}")
    shape: list[Any] = []
    picks: list[Shape] = []  # the shape of each integer, array or mask
    places: list[int] = []  # where each of those is in the key
    axis = start = 0
    for place, part in enumerate(key):
        count = len(x) - used if part is Ellipsis else _axes_used(part)
        lengths = x[axis : axis + count]
        if part is None or part is Ellipsis:
            shape += [1] if part is None else lengths
        elif isinstance(part, slice):
            shape.append(_sliced(lengths[0], part))
        else:
            start = start if picks else len(shape)
            picks.append(_picked(lengths, part, axis))
            places.append(place)
        axis += count
    try:
        common = broadcast_shapes(*picks)
    except ValueError as error:
        raise IndexError(f"the arrays in the index do not match: {error}") from None
    # The picked axes take the place of their indices if those are side by side, or else go first.
    if places and places[-1] - places[0] >= len(places):
        start = 0
    return (*shape[:start], *common, *shape[start:], *x[axis:])


def _is_mask(part: Any) -> bool:
    return type(part) is bool or str(getattr(part, "dtype", "")).endswith("bool")


def _axes_used(part: Any) -> int:
    if part is None or part is Ellipsis:
        return 0
    return len(getattr(part, "shape", ())) if _is_mask(part) else 1


def _sliced(length: Any, part: slice) -> Any:
    if part.step == 0:
        raise ValueError("the step of a slice cannot be 0")
    if isinstance(length, int):
        return len(range(length)[part])
    return length if part in (slice(None), slice(0, None), slice(None, None, -1)) else None


def _picked(lengths: Shape, part: Any, axis: int) -> Shape:
    if type(part) is bool:
        return (int(part),)
    if type(part) is int:
        if known(*lengths) and not -lengths[0] <= part < lengths[0]:
            raise IndexError(
                f"index {part} is out of bounds for axis {axis} of length {lengths[0]}"
            )
        return ()
    shape = tuple(part.shape)
    if not _is_mask(part):
        return shape
    if 0 not in shape and not agrees(shape, lengths):
        raise IndexError(f"a mask of shape {shape} cannot index axes of lengths {lengths}")
    return (None,)


def with_axes(ndim: int, key: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    """Each part of a subscript, after the first axis that it indexes."""
    axis = 0
    for part in key:
        yield axis, part
        axis += ndim - sum(map(_axes_used, key)) if part is Ellipsis else _axes_used(part)


def mirrored(x: Shape, key: Sequence[Any]) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    """Axes to flip, and a subscript with no negative step that then picks the same elements."""
    axes, parts = [], []
    for axis, part in with_axes(len(x), key):
        if isinstance(part, slice) and (part.step or 1) < 0:
            start, stop = (None if each is None else ~each for each in (part.start, part.stop))
            part = slice(start, stop, -part.step)
            axes.append(axis)
        parts.append(part)
    return tuple(axes), tuple(parts)


def may_repeat(key: Sequence[Any]) -> bool:
    """Whether a subscript can pick an element twice."""
    return any(getattr(part, "ndim", 0) and not _is_mask(part) for part in key)


def add_at(total: NDArray[Any], key: tuple[Any, ...], values: NDArray[Any]) -> None:
    """`np.add.at` for a C-ordered array. NumPy's own crashes if the picks have over 32 axes."""
    if total.ndim + sum([getattr(part, "ndim", 1) for part in key]) <= 32:
        np.add.at(total, key, values)
    else:
        places = np.arange(total.size).reshape(total.shape)[key]
        np.add.at(total.ravel(), places.ravel(), np.broadcast_to(values, places.shape).ravel())


def signed(indices: NDArray[Any]) -> NDArray[Any]:
    """Indices that NumPy reads rightly: it takes a huge uint64 for one that counts from the end."""
    if indices.dtype.kind != "u" or indices.itemsize < 8:
        return indices
    return np.asarray(np.minimum(indices, np.iinfo(np.intp).max), np.intp)


def along_key(x: Shape, indices: Any, axis: int) -> tuple[Any, ...]:
    """The subscript that picks slices for a vector of indices, and else single elements."""
    axis = position(axis, len(x))
    if indices.ndim < 2:
        return (*[slice(None)] * axis, indices)
    return replaced(np.indices(replaced(tuple(x), axis, 1), sparse=True), axis, indices)


def assigned(x: Shape, value: Shape, key: Sequence[Any]) -> Shape:
    """The shape of `x`, where `value` must broadcast to `x[key]`."""
    target = indexed(x, key)
    if not stretches(value, (1,) * (len(value) - len(target)) + target):
        raise ValueError(f"'value' cannot be broadcast to the indexed shape {target}")
    return tuple(x)


def taken(x: Shape, indices: Shape, axis: int | None) -> Shape:
    return replaced(x, sole_axis(x, axis), *indices)


def taken_along(x: Shape, indices: Shape, axis: int) -> Shape:
    axis = position(axis, len(x))
    if len(indices) != len(x):
        raise ValueError("'indices' must have as many dimensions as the array")
    try:
        return broadcast_shapes(replaced(x, axis, 1), indices)
    except ValueError:
        raise IndexError(f"'indices' must broadcast with the array outside axis {axis}") from None


def scattered(x: Shape, indices: Shape, updates: Shape, axis: int) -> Shape:
    """The shape of `x`, where `updates` must broadcast to what `indices` would take from it."""
    target = (taken if len(indices) < 2 else taken_along)(x, indices, axis)
    if not stretches(updates, target):
        raise ValueError(f"'updates' cannot be broadcast to the indexed shape {target}")
    return tuple(x)


def nonzero(x: Shape) -> list[Shape]:
    if not x:
        raise ValueError("needs an array of at least one dimension")
    return [(None,)] * len(x)


def searched(x1: Shape, x2: Shape, sorter: Shape | None) -> Shape:
    if len(x1) != 1:
        raise ValueError("the sorted array must have one dimension")
    if sorter is not None and not agrees(sorter, x1):
        raise ValueError("'sorter' must have the shape of the array that it sorts")
    return tuple(x2)


def unique(x: Shape, parts: Sequence[str]) -> list[Shape]:
    """For each of `parts`: the shape of `x` if it is "inverse", else one axis of unknown length."""
    return [tuple(x) if part == "inverse" else (None,) for part in parts]
