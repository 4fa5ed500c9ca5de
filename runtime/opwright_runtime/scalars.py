"""Arithmetic on the numbers and params of a formula: exact for integers, else as float64 has it."""

import operator
from builtins import slice as slice  # an input of a formula may have this name
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .dtypes import DTYPES, name_of
from .dtypes import limit as limit
from .params import TYPES
from .shapes.lengths import product

MAX_BITS = 8192


def _quiet(exact: Callable[[Any, Any], Any], ufunc: np.ufunc, left: Any, right: Any) -> Any:
    """Python's operator, with NumPy's answer where Python raises or leaves the real numbers."""
    try:
        value = exact(left, right)
        if not isinstance(value, complex) or complex in (type(left), type(right)):
            return value
    except (ZeroDivisionError, OverflowError):
        pass
    with np.errstate(all="ignore"):
        return ufunc(left, right).item()


def divide(left: Any, right: Any) -> Any:
    return _quiet(operator.truediv, np.divide, left, right)


def floor_divide(left: Any, right: Any) -> Any:
    return _quiet(operator.floordiv, np.floor_divide, left, right)


def remainder(left: Any, right: Any) -> Any:
    return _quiet(operator.mod, np.remainder, left, right)


def check_size(bits: int) -> None:
    if bits > MAX_BITS:
        raise ValueError(f"an integer of more than {MAX_BITS} bits is too large")


def power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        if exponent < 0:
            return power(float(base), exponent)
        check_size((abs(base).bit_length() - 1) * exponent)
    return _quiet(operator.pow, np.power, base, exponent)


def left_shift(value: int, count: int) -> int:
    check_size(count)
    return value << count


def invert(value: int) -> int:
    return not value if isinstance(value, bool) else ~value


def size(array: Any, axis: int | tuple[int, ...] | None = None) -> Any:
    """How many elements lie along some axes, or along all of them."""
    lengths = getattr(array, "shape", ())
    axes = range(len(lengths)) if axis is None else normalize_axis_tuple(axis, len(lengths))
    if any(type(lengths[each]) is float for each in axes):  # Dask's NaN
        raise ValueError("needs a length that is unknown; call compute_chunk_sizes()")
    return product([lengths[each] for each in axes])


def item(result: Any) -> Any:
    """What an op gave for Python scalars, as Python scalars again."""
    if isinstance(result, tuple):
        return tuple(map(item, result))
    return result.item() if result.ndim == 0 else result


def unpack(values: Any, count: int) -> Any:
    if len(values) != count:
        raise ValueError(f"a formula unpacks {len(values)} values into {count} names")
    return values


def made(result: Any) -> Any:
    """What an op with no inputs gave, as ndarrays, which go with arrays of any kind."""
    if isinstance(result, tuple):
        return tuple(map(made, result))
    return np.asarray(result) if hasattr(result, "__dlpack__") else result


def to_float(value: Any) -> Any:
    """A product, since `float` cannot give a length that is symbolic."""
    return None if value is None else value * 1.0


def admits(value: Any, kind: str | tuple[str, ...]) -> bool:
    """Whether a param of a type would hold this very value, neither refused nor converted."""
    if isinstance(kind, tuple):
        return isinstance(value, str) and value in kind
    return type(value) is TYPES[kind].scalar


def shape(array: Any) -> tuple[Any, ...]:
    return tuple(array.shape)


def dtype(array: Any) -> np.dtype[Any]:
    """As NumPy has it, whatever kind the array is."""
    return DTYPES[name_of(array.dtype)]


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
    "admits": admits,
    "float": to_float,
    "tuple": lambda *items: items,
    "slice": slice,
    "unpack": unpack,
    "getitem": operator.getitem,
    "shape": shape,
    "ndim": lambda array: array.ndim,
    "dtype": dtype,
    "size": size,
}
