"""The types of params: each checks a caller's value, and knows its form in a stub and a page."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .dtypes import DEFAULTS, DTYPES, GROUPS, NAMES, name_of

_REFUSALS = (TypeError, ValueError, OverflowError, IndexError)


def _plain(value: Any) -> Any:
    """A NumPy scalar, or a 0-d ndarray or Tensor, as a Python scalar, which is weak."""
    if hasattr(type(value), "_expose") and value.ndim == 0:
        value = np.asarray(value)  # a TypeError if that would lose a gradient
    if isinstance(value, np.generic) or (type(value) is np.ndarray and value.ndim == 0):
        return value.item()
    return value


class ParamType:
    """Admits any value. A subclass raises TypeError or ValueError for a value that it refuses."""

    name = "any"
    expected = "any value"
    annotation = "Any"  # in the names of `typing` and `hints`
    scalar: type | None = None  # how a formula's steps are typed when they use it

    def convert(self, value: Any) -> Any:
        return value


class Float(ParamType):
    name, expected, annotation, scalar = "float", "a real number", "Real", float

    def convert(self, value: Any) -> float:
        value = _plain(value)
        if not isinstance(value, int | float):
            raise TypeError
        return float(value)


class Int(ParamType):
    name, expected, annotation, scalar = "int", "an integer", "SupportsIndex", int

    def convert(self, value: Any) -> int:
        if isinstance(value, bool):
            raise TypeError
        return operator.index(value)


class Bool(ParamType):
    name, expected, annotation, scalar = "bool", "True or False", "Flag", bool

    def convert(self, value: Any) -> bool:
        value = _plain(value)
        if not isinstance(value, int) or value not in (0, 1):
            raise TypeError
        return bool(value)


class Scalar(ParamType):
    name, expected, annotation, scalar = "scalar", "a number", "Number", int

    def convert(self, value: Any) -> Any:
        value = _plain(value)
        for base in DEFAULTS:
            if isinstance(value, base):
                return base(value)
        raise TypeError


class Axis(Int):
    name = "axis"


class Ints(ParamType):
    name, expected = "ints", "an integer or a sequence of integers"
    annotation = "SupportsIndex | Integers"

    def convert(self, value: Any) -> int | tuple[int, ...]:
        if isinstance(value, tuple | list | range) or getattr(value, "ndim", 0) == 1:
            return tuple(_INT.convert(each) for each in value)
        return _INT.convert(value)


class Axes(Ints):
    name = "axes"


def _is_symbolic(n: Any) -> bool:
    """To make an integer of torch's symbolic length would tie a compiled graph to its value."""
    return n is None or type(n) is str or type(n).__name__ == "SymInt"


class Shape(Ints):
    name = "shape"

    def convert(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, tuple | list):  # the shape of a symbolic array has names in it
            return tuple(n if _is_symbolic(n) else _INT.convert(n) for n in value)
        lengths = super().convert(value)
        return lengths if isinstance(lengths, tuple) else (lengths,)


class Index(ParamType):
    """A subscript, as a tuple. Lists in it become ndarrays, and other arrays stay as they are."""

    name = "index"
    expected = "made of integers, slices, None, '...' and arrays of integers or booleans"

    def convert(self, value: Any) -> tuple[Any, ...]:
        return tuple(map(self._part, value if isinstance(value, tuple) else (value,)))

    def _part(self, part: Any) -> Any:
        if part is None or part is Ellipsis or type(part) in (int, bool):
            return part
        if isinstance(part, slice):
            bounds = (part.start, part.stop, part.step)
            return slice(*(None if each is None else operator.index(each) for each in bounds))
        if isinstance(part, list | tuple | range):
            part = np.asarray(part)
            part = part if part.size else part.astype(np.int64)
        if not hasattr(part, "dtype") and hasattr(part, "__index__"):
            return operator.index(part)
        if name_of(getattr(part, "dtype", None)) not in ("bool", *GROUPS["integer"]):
            raise IndexError
        return part.item() if isinstance(part, np.generic) else part


class Dtype(ParamType):
    name, expected, annotation = "dtype", "a boolean or numeric dtype", "DTypeLike"

    def convert(self, value: Any) -> np.dtype[Any]:
        if type(value).__module__ == "torch":
            value = DTYPES.get(name_of(value))
        # Records and text are refused unread, since NumPy warns of some of their spellings.
        spelt = isinstance(value, str) and re.fullmatch(r"[<>=|]?(?!a)[\w?]+", value)
        if value is None or (isinstance(value, str | bytes | tuple | list | dict) and not spelt):
            raise TypeError
        if np.dtype(value) not in NAMES:
            raise TypeError
        return DTYPES[NAMES[np.dtype(value)]]


class Device(ParamType):
    name, expected, annotation = "device", "'cpu'", "Literal['cpu']"

    def convert(self, value: Any) -> str:
        if str(value) != "cpu":
            raise ValueError
        return "cpu"


class Choice(ParamType):
    name = "choice"

    def __init__(self, options: tuple[str, ...]) -> None:
        self.options = options
        listed = ", ".join(map(repr, options))
        self.expected = f"one of {listed}"
        self.annotation = f"Literal[{listed}]"

    def convert(self, value: Any) -> str:
        if not isinstance(value, str) or value not in self.options:
            raise ValueError
        return value


_INT = Int()
TYPES: Mapping[str, ParamType] = {
    each.name: each()
    for each in (Float, Int, Bool, Scalar, Axis, Axes, Ints, Shape, Index, Dtype, Device, ParamType)
}


@dataclass(frozen=True)
class Param:
    """A plain argument. Its type is the name of one in TYPES, or the strings to choose from."""

    name: str
    type: str | tuple[str, ...]
    default: Any = None
    required: bool = False

    @property
    def kind(self) -> ParamType:
        return TYPES[self.type] if isinstance(self.type, str) else Choice(self.type)

    @property
    def admits_none(self) -> bool:
        return self.type == "axes" or (self.default is None and not self.required)

    def convert(self, value: Any, op: str) -> Any:
        """The value as a body sees it."""
        if value is None and self.admits_none:
            return None
        try:
            return self.kind.convert(value)
        except _REFUSALS as error:
            refusal = next(base for base in _REFUSALS if isinstance(error, base))
            given = "an array" if getattr(value, "ndim", 0) else f"{value!r:.60}"
            raise refusal(
                f"{op}: '{self.name}' must be {self.kind.expected}, not {given}"
            ) from None


DEVICE = Param("device", "device")  # for the functions that are not ops
