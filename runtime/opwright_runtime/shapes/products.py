"""The shapes of products that sum over paired axes."""

import operator
from typing import Any

from .axes import reduced
from .lengths import Shape, broadcast_shapes, matched, position, positions


def contracted_axes(ndim1: int, ndim2: int, axes: Any) -> tuple[Shape, Shape]:
    """The axes of each operand that `axes` pairs: it is a count, or a pair of sequences."""
    if not isinstance(axes, tuple | list):
        count = operator.index(axes)
        if not 0 <= count <= min(ndim1, ndim2):
            raise ValueError(f"cannot sum over {count} axes of each array")
        return tuple(range(ndim1 - count, ndim1)), tuple(range(count))
    sides = [
        list(map(operator.index, each if hasattr(each, "__len__") else [each])) for each in axes
    ]
    if len(sides) != 2 or len(sides[0]) != len(sides[1]):
        raise ValueError(f"'axes' must be a count, or two sequences of one length, not {axes}")
    return positions(sides[0], ndim1), positions(sides[1], ndim2)


def contracted(x1: Shape, x2: Shape, axes: Any) -> Shape:
    left, right = contracted_axes(len(x1), len(x2), axes)
    for one, other in zip(left, right, strict=True):
        matched([x1[one], x2[other]], f"the paired axes {one} and {other} differ in length")
    return reduced(x1, left) + reduced(x2, right)


def dotted(x1: Shape, x2: Shape, axis: int) -> Shape:
    lengths = [each[position(axis, len(each))] for each in (x1, x2)]
    matched(lengths, f"the arrays differ in axis {axis}")
    return broadcast_shapes(reduced(x1, axis), reduced(x2, axis))
