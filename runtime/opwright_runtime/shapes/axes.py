"""The shapes of results that keep, add, drop or reorder the axes of one input."""

from .lengths import Axes, Shape, listed, position, positions, replaced


def same(x: Shape) -> Shape:
    return tuple(x)


def along(x: Shape, axis: Axes | None) -> Shape:
    """The shape of `x`, which must have these axes."""
    positions(axis, len(x))
    return tuple(x)


def at_least(x: Shape, ndim: int) -> Shape:
    """The shape of `x`, with axes of length 1 in front if it has too few."""
    return (1,) * (ndim - len(x)) + x


def reduced(x: Shape, axis: Axes | None, keepdims: bool = False) -> Shape:
    axes = positions(axis, len(x))
    if keepdims:
        return tuple(1 if index in axes else length for index, length in enumerate(x))
    return tuple(length for index, length in enumerate(x) if index not in axes)


def sole_axis(x: Shape, axis: int | None) -> int:
    """An axis that may be left out only if there is no other."""
    if axis is None and len(x) > 1:
        raise ValueError("'axis' is needed for an array of more than one dimension")
    return position(axis or 0, len(x))


def expanded(x: Shape, axis: Axes) -> Shape:
    ndim = len(x) + len(listed(axis))
    added, lengths = positions(axis, ndim), iter(x)
    return tuple(1 if index in added else next(lengths) for index in range(ndim))


def squeezed(x: Shape, axis: Axes) -> Shape:
    for index in positions(axis, len(x)):
        if x[index] not in (1, None):
            raise ValueError(f"axis {index} has length {x[index]}, not 1")
    return reduced(x, axis)


def permuted(x: Shape, axes: Axes | None) -> Shape:
    if axes is None:
        return x[::-1]
    if len(listed(axes)) != len(x):
        raise ValueError(f"{axes} is not a permutation of {len(x)} axes")
    return tuple(x[index] for index in positions(axes, len(x)))


def swapped(x: Shape, axis1: int, axis2: int) -> Shape:
    one, other = position(axis1, len(x)), position(axis2, len(x))
    return replaced(replaced(x, one, x[other]), other, x[one])


def moved(x: Shape, source: Axes, destination: Axes) -> Shape:
    sources, destinations = positions(source, len(x)), positions(destination, len(x))
    if len(sources) != len(destinations):
        raise ValueError("'source' and 'destination' must name as many axes as each other")
    origins, rest = dict(zip(destinations, sources, strict=True)), iter(reduced(x, sources))
    return tuple(x[origins[index]] if index in origins else next(rest) for index in range(len(x)))
