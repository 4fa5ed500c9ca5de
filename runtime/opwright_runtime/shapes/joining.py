"""The shapes of arrays that are joined, or taken apart, along an axis."""

from collections.abc import Sequence

from .axes import at_least
from .lengths import Axes, Shape, check_counts, known, matched, position, product, replaced, total


def _by_axis(arrays: Sequence[Shape]) -> list[Shape]:
    """For each axis, its length in each array."""
    if not arrays:
        raise ValueError("needs at least one array")
    matched(map(len, arrays), "the arrays must have the same number of dimensions")
    return list(zip(*arrays, strict=True))


def concatenated(arrays: Sequence[Shape], axis: Axes | None) -> Shape:
    if isinstance(axis, Sequence):
        raise TypeError(f"'axis' must be an integer or None, not {axis}")
    axes = _by_axis([(product(each),) for each in arrays] if axis is None else arrays)
    if not axes:
        raise ValueError("arrays of no dimensions cannot be concatenated")
    axis = position(axis or 0, len(axes))
    return tuple(
        total(lengths) if index == axis else matched(lengths, f"the arrays differ in axis {index}")
        for index, lengths in enumerate(axes)
    )


def joined_rows(arrays: Sequence[Shape]) -> Shape:
    return concatenated([at_least(each, 2) for each in arrays], 0)


def joined_columns(arrays: Sequence[Shape]) -> Shape:
    arrays = [at_least(each, 1) for each in arrays]
    return concatenated(arrays, int(any(len(each) > 1 for each in arrays)))


def stacked(arrays: Sequence[Shape], axis: int) -> Shape:
    shape = [matched(each, "the arrays must have the same shape") for each in _by_axis(arrays)]
    shape.insert(position(axis, len(shape) + 1), len(arrays))
    return tuple(shape)


def unstacked(x: Shape, axis: int) -> list[Shape]:
    axis = position(axis, len(x))
    if not known(x[axis]):
        raise ValueError(f"the length of axis {axis} must be known: it is the number of results")
    return [replaced(x, axis) for _ in range(x[axis])]


def split(x: Shape, lengths: Shape, axis: int) -> list[Shape]:
    """Pieces of these lengths. If the last is -1, that piece is the rest."""
    axis = position(axis, len(x))
    if lengths and lengths[-1] == -1:
        used = total(lengths[:-1])
        rest = 0 if used == x[axis] and used is not None else None
        lengths = (*lengths[:-1], x[axis] - used if known(x[axis], used) else rest)
    check_counts(lengths)
    if not lengths or (known(*lengths) and x[axis] not in (total(lengths), None)):
        raise ValueError(f"the lengths {lengths} do not add up to {x[axis]}")
    return [replaced(x, axis, each) for each in lengths]


def differenced(x: Shape, prepend: Shape | None, append: Shape | None, axis: int, n: int) -> Shape:
    """`n` shorter than the three joined, where a scalar stands for one slice."""
    check_counts([n], "'n'")
    axis = position(axis, len(x))
    parts = [each or replaced(x, axis, 1) for each in (prepend, x, append) if each is not None]
    shape = concatenated(parts, axis)
    lengths = [each[axis] for each in parts]
    left = sum(each for each in lengths if known(each)) - n
    if known(*lengths):
        return replaced(shape, axis, max(left, 0))
    return replaced(shape, axis, None if left else total(n for n in lengths if not known(n)))
