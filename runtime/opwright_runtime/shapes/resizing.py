"""The shapes of results that regroup, stretch or repeat the elements of their inputs."""

from collections import Counter
from collections.abc import Sequence

from .axes import at_least
from .lengths import (
    Axes,
    Number,
    Shape,
    broadcast_shapes,
    check_counts,
    known,
    listed,
    position,
    product,
    replaced,
    stretches,
)


def reshaped(x: Shape, shape: Shape) -> Shape:
    """`shape`, in which one -1 stands for whatever length is left."""
    stated = [each for each in shape if each != -1]
    check_counts(stated)
    if len(stated) < len(shape) - 1:
        raise ValueError(f"only one length of {shape} can be -1")
    # Symbolic lengths that are on both sides cancel.
    shared = Counter(each for each in x if isinstance(each, str)) & Counter(stated)
    old, new = (list((Counter(side) - shared).elements()) for side in (x, stated))
    have, want = product(old), product(new)
    if len(stated) == len(shape):
        fits = have == want or not known(have, want)
    else:
        fits = want != 0 and (not known(have, want) or have % want == 0)
    if not fits:
        raise ValueError(f"the elements do not fill the shape {shape}")
    if len(stated) == len(shape):
        return shape
    left = None
    if known(want) and (count := product(each for each in old if known(each))) % want == 0:
        left = product([count // want, *(each for each in old if not known(each))])
    return replaced(shape, shape.index(-1), left)


def broadcast(x: Shape, shape: Shape) -> Shape:
    """`shape`, to which `x` must broadcast."""
    check_counts(shape)
    if not stretches(x, shape):
        raise ValueError(f"cannot broadcast to the shape {shape}")
    return shape


def broadcast_each(arrays: Sequence[Shape]) -> list[Shape]:
    return [broadcast_shapes(*arrays)] * len(arrays)


def tiled(x: Shape, repetitions: Shape) -> Shape:
    check_counts(repetitions, "a count of repetitions")
    pairs = zip(at_least(x, len(repetitions)), at_least(repetitions, len(x)), strict=True)
    return tuple(map(product, pairs))


def repeated(x: Shape, repeats: Shape, axis: int | None) -> Shape:
    x = (product(x),) if axis is None else x
    axis = position(axis or 0, len(x))
    if not stretches(repeats, (x[axis],)):
        raise ValueError(f"'repeats' must be one count, or {x[axis]} of them")
    count = repeats.value if isinstance(repeats, Number) else None
    check_counts([count], "'repeats'")
    return replaced(x, axis, product([x[axis], count]))


def rolled(x: Shape, shift: Axes, axis: Axes | None) -> Shape:
    """The shape of `x`. An axis may be named twice, and its shifts then add up."""
    if axis is not None:
        axes = [position(each, len(x)) for each in listed(axis)]
        if len({len(axes), len(listed(shift))} - {1}) > 1:
            raise ValueError(f"'shift' is {shift}, which does not pair with the axes {axis}")
    return tuple(x)
