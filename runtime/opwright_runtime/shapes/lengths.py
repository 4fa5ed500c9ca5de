"""Arithmetic on lengths, each an int, the name of a symbolic length, or None if it is unknown."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from numpy.exceptions import AxisError

Shape: TypeAlias = tuple[Any, ...]
Axes: TypeAlias = int | Sequence[int]

MOST_AXES = 64  # NumPy's limit


class Number(tuple[Any, ...]):
    """The shape of an input that is a Python scalar. It is empty, and holds the scalar."""

    value: Any

    def __new__(cls, value: Any = None) -> "Number":
        shape = super().__new__(cls)
        shape.value = value
        return shape


def plain(shape: Iterable[Any]) -> Shape:
    """With mere names for a Var's lengths, since comparing those is a condition on their values."""
    return tuple([str(each) if isinstance(each, str) else each for each in shape])


def known(*lengths: Any) -> bool:
    return not any(each is None or isinstance(each, str) for each in lengths)


def agrees(one: Shape, other: Shape) -> bool:
    """Whether two shapes can be the same."""
    if len(one) != len(other):
        return False
    for axis, length in enumerate(other):
        if length is not None and one[axis] is not None and one[axis] != length:
            return False
    return True


def matched(lengths: Iterable[Any], problem: str) -> Any:
    """The one length that all of these must be."""
    given = [each for each in lengths if each is not None]  # torch's symbolic ones have no hash
    if any(each != given[0] for each in given):
        raise ValueError(problem)
    return next(iter(given), None)


def total(lengths: Iterable[Any]) -> Any:
    terms = [each for each in lengths if each != 0]
    if known(*terms):
        return sum(terms)
    return terms[0] if len(terms) == 1 else None


def product(lengths: Iterable[Any]) -> Any:
    factors = list(lengths)
    if any(hasattr(each, "opwright_kind") for each in factors):  # a Var's, which multiply
        return math.prod(factors[1:], start=factors[0])
    factors = [each for each in factors if each != 1]
    if known(*factors):
        return math.prod(factors)
    return 0 if 0 in factors else factors[0] if len(factors) == 1 else None


def replaced(shape: Shape, axis: int, *lengths: Any) -> Shape:
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def position(axis: int, ndim: int) -> int:
    """An axis, counted from the first."""
    if not -ndim <= axis < ndim:
        raise AxisError(axis, ndim)
    return axis % ndim


def positions(axes: Axes | None, ndim: int) -> tuple[int, ...]:
    """Distinct axes, counted from the first. None means all of them."""
    if axes is None:
        return tuple(range(ndim))
    found = tuple(position(each, ndim) for each in listed(axes))
    if len(set(found)) < len(found):
        raise ValueError(f"{axes} names an axis twice")
    return found


def listed(values: Axes) -> Sequence[int]:
    return [values] if isinstance(values, int) else values


def check_counts(lengths: Iterable[Any], what: str = "a length") -> None:
    for each in lengths:
        if known(each) and each < 0:
            raise ValueError(f"{what} cannot be negative, but is {each}")


def broadcast_shapes(*shapes: Shape) -> Shape:
    """The shape that arrays of these shapes broadcast to. Raises ValueError if there is none."""
    common: list[Any] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, length in enumerate(shape, len(common) - len(shape)):
            if length == 1 or length == common[axis]:
                continue
            if common[axis] in (1, None):
                common[axis] = length
            elif length is not None:
                raise ValueError(f"shapes {', '.join(map(str, shapes))} cannot be broadcast")
    return tuple(common)


def stretches(shape: Shape, target: Shape) -> bool:
    """Whether an array of one shape broadcasts to another."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(a in (1, None, b) or b is None for a, b in pairs)
