"""Lengths that are known only when a graph runs, and the numbers that are computed from them."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, ClassVar, NoReturn

import numpy as np

import opwright_ops as ow

from ..dispatch import Kind
from ..dtypes import DEFAULTS
from ..scalars import OPERATIONS
from ..shapes import Shape
from .nodes import CURRENT, Assumption, record

_SERIALS = count(1)


def fresh() -> str:
    """A name for a length that no name of the user's describes."""
    return f"?{next(_SERIALS)}"


def is_unnamed(length: Any) -> bool:
    return isinstance(length, str) and length.startswith("?")


def unnamed_as_none(shape: Shape) -> Shape:
    return tuple(None if is_unnamed(each) else each for each in shape)


def sample_of(name: str) -> int:
    """A typical value. It decides which way a condition is traced, and never a result."""
    return 1000 + zlib.crc32(ascii(name).encode()) % 1000


def _binary(name: str, sign: str, reflected: bool = False) -> Any:
    def method(self: Length, other: Any) -> Any:
        other = other.item() if isinstance(other, np.generic) else other
        left, right = (other, self) if reflected else (self, other)
        if type(other) is Length or type(other) in DEFAULTS:
            return computed(OPERATIONS[name], f"({left} {sign} {right})", left, right)
        return getattr(ow, name)(left, right) if hasattr(other, "shape") else NotImplemented

    return method


def _both(name: str, sign: str) -> tuple[Any, Any]:
    return _binary(name, sign), _binary(name, sign, reflected=True)


class Length(str):
    """It is equal to its text, so that a shape is equal to a tuple such as ("batch", 3).

    Asking whether it is true, or equal to a number, gives the answer for typical lengths. The graph
    notes that answer as an assumption, and checks it on each run.
    """

    opwright_kind: ClassVar[Kind]
    __array_ufunc__ = None

    # In postfix order: names, numbers, and pairs of a function and how many arguments it takes.
    program: tuple[Any, ...]
    sample: Any

    def __new__(cls, text: str, program: tuple[Any, ...] = (), sample: Any = None) -> Length:
        length = super().__new__(cls, text)
        length.program = program or (text,)
        length.sample = sample if program else sample_of(text)
        return length

    def __reduce__(self) -> tuple[Any, ...]:
        return Length, (str(self), self.program, self.sample)

    @property
    def names(self) -> list[str]:
        return [each for each in self.program if type(each) is str]

    def evaluate(self, lengths: Mapping[str, Any]) -> Any:
        stack: list[Any] = []
        for each in self.program:
            if type(each) is tuple:
                function, arity = each
                stack[-arity:] = [function(*stack[-arity:])]
            else:
                stack.append(lengths[each] if type(each) is str else each)
        return stack[0]

    __add__, __radd__ = _both("add", "+")
    __sub__, __rsub__ = _both("subtract", "-")
    __mul__, __rmul__ = _both("multiply", "*")
    __truediv__, __rtruediv__ = _both("divide", "/")
    __floordiv__, __rfloordiv__ = _both("floor_divide", "//")
    __mod__, __rmod__ = _both("remainder", "%")
    __pow__, __rpow__ = _both("pow", "**")
    __and__, __rand__ = _both("bitwise_and", "&")
    __or__, __ror__ = _both("bitwise_or", "|")
    __xor__, __rxor__ = _both("bitwise_xor", "^")
    __lshift__, __rlshift__ = _both("bitwise_left_shift", "<<")
    __rshift__, __rrshift__ = _both("bitwise_right_shift", ">>")
    __lt__, __le__ = _binary("less", "<"), _binary("less_equal", "<=")
    __gt__, __ge__ = _binary("greater", ">"), _binary("greater_equal", ">=")
    _equal, _not_equal = _binary("equal", "=="), _binary("not_equal", "!=")
    __hash__ = str.__hash__

    def __neg__(self) -> Length:
        return computed(OPERATIONS["negative"], f"(-{self})", self)

    def __pos__(self) -> Length:
        return self

    def __abs__(self) -> Length:
        return computed(abs, f"abs({self})", self)

    def __invert__(self) -> Length:
        return computed(OPERATIONS["bitwise_invert"], f"(~{self})", self)

    def __eq__(self, other: object) -> Any:
        if other is None:  # how the Array API standard writes an unknown length
            return is_unnamed(self)
        if isinstance(other, str) and (type(other) is str or str(self) == str(other)):
            return str(self) == str(other)
        equal = self._equal(other)
        if type(equal) is not Length:
            return equal
        if CURRENT.get() is None:
            return False
        record(Assumption(equal if equal.sample else self._not_equal(other)))
        return equal.sample

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        return not equal if type(equal) is bool else self._not_equal(other)

    def __bool__(self) -> bool:
        if CURRENT.get() is None:
            self._refuse()
        record(
            Assumption(
                self if self.sample else computed(OPERATIONS["logical_not"], f"(not {self})", self)
            )
        )
        return bool(self.sample)

    def _refuse(self) -> NoReturn:
        raise TypeError(
            f"the length {self} is not known until the graph runs: use it in arithmetic or pass it "
            "to an op, or give the Var a fixed length"
        )

    __index__ = __int__ = __float__ = _refuse


def computed(function: Callable[..., Any], text: str, *operands: Any) -> Length:
    """`function` of some Lengths and numbers."""
    program = [step for each in operands for step in getattr(each, "program", (each,))]
    sample = function(*(getattr(each, "sample", each) for each in operands))
    return Length(text, (*program, (function, len(operands))), sample)
