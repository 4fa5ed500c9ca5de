"""Arithmetic on the numbers and params of a formula: exact for integers, else as float64 has it."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

MAX_BITS = 8192


def _quiet(exact: Callable[[Any, Any], Any], ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    """Python's operator, with NumPy's answer where Python raises or leaves the real numbers."""

    def apply(left: Any, right: Any) -> Any:
        try:
            value = exact(left, right)
            if not isinstance(value, complex) or complex in (type(left), type(right)):
                return value
        except (ZeroDivisionError, OverflowError):
            pass
        with np.errstate(all="ignore"):
            return ufunc(left, right).item()

    return apply


def check_size(bits: int) -> None:
    if bits > MAX_BITS:
        raise ValueError(f"an integer of more than {MAX_BITS} bits is too large")


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        if exponent < 0:
            return power(float(base), exponent)
        check_size((abs(base).bit_length() - 1) * exponent)
    return base**exponent


def left_shift(value: int, count: int) -> int:
    check_size(count)
    return value << count


def invert(value: int) -> int:
    return not value if isinstance(value, bool) else ~value


def size(array: Any, axis: int | tuple[int, ...] | None = None) -> Any:
    """How many elements lie along some axes, or along all of them."""
    shape = getattr(array, "shape", ())
    axes = range(len(shape)) if axis is None else normalize_axis_tuple(axis, len(shape))
    return math.prod([shape[each] for each in axes])


def item(result: Any) -> Any:
    """What an op gave for Python scalars, as Python scalars again."""
    if isinstance(result, tuple):
        return tuple(map(item, result))
    return result.item() if result.ndim == 0 else result


divide = _quiet(operator.truediv, np.divide)
floor_divide = _quiet(operator.floordiv, np.floor_divide)
remainder = _quiet(operator.mod, np.remainder)
power = _quiet(_power, np.power)

# Every step of a formula that is not a call of an op, by the name that the generator gives it.
OPERATIONS: Mapping[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": divide,
    "floor_divide": floor_divide,
    "remainder": remainder,
    "pow": power,
    "negative": operator.neg,
    "positive": operator.pos,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_invert": invert,
    "bitwise_left_shift": left_shift,
    "bitwise_right_shift": operator.rshift,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "logical_not": operator.not_,
    "is_none": lambda value: value is None,
    "float": lambda value: None if value is None else float(value),
    "tuple": lambda *items: items,
    "slice": slice,
    "getitem": operator.getitem,
    "shape": lambda array: tuple(array.shape),
    "ndim": lambda array: array.ndim,
    "dtype": lambda array: array.dtype,
    "size": size,
}
