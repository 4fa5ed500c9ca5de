"""Var: an array with a shape and a dtype, and no data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, ClassVar, NamedTuple, NoReturn

from numpy.typing import DTypeLike

import opwright_ops as ow
from opwright_ops._operators import Operators

from ..autograd.tensor import ops_of_ufuncs
from ..dispatch import Kind
from ..params import Param
from ..shapes import Shape, product
from .lengths import Length, fresh, unnamed_as_none
from .nodes import Value

_SHAPE, _DTYPE = Param("shape", "shape", required=True), Param("dtype", "dtype", required=True)


class View(NamedTuple):
    """Says that a Var may share the memory of another."""

    root: Var  # the one that owns the memory
    seen: Value | None  # what the root held when this view was made
    parent: Var | None  # if the view is surely `parent[key]`
    key: Any


class Var(Operators):
    """A symbolic array: any op on it gives another, with the shape and dtype of the real result.

    Each length is an int, a name such as "batch", or None if it is unknown.
    """

    __slots__ = ("_held", "_number", "_type", "_view")
    opwright_kind: ClassVar[Kind]

    _type: Value  # for its shape and dtype, which a write does not change
    _held: Value | None  # None after a write that may or may not have reached it
    _view: View | None
    _number: Length | None  # the same value as a weak scalar, if only lengths went into it

    def __new__(
        cls, shape: int | str | Sequence[int | str | None] | None, dtype: DTypeLike = "float64"
    ) -> Var:
        given = shape if isinstance(shape, tuple | list) else (shape,)
        lengths = _SHAPE.convert([str(n) if isinstance(n, str) else n for n in given], "Var")
        if any(each == "" or (type(each) is int and each < 0) for each in lengths):
            raise ValueError(f"Var: a length cannot be negative or an empty name: {lengths}")
        named = tuple(fresh() if each is None else each for each in lengths)
        return holding(Value(named, _DTYPE.convert(dtype, "Var")))

    def __reduce__(self) -> tuple[Any, ...]:
        return Var, (unnamed_as_none(self._type.shape), self.dtype)

    @property
    def shape(self) -> Shape:
        return tuple([Length(each) if type(each) is str else each for each in self._type.shape])

    @property
    def ndim(self) -> int:
        return self._type.ndim

    @property
    def size(self) -> Any:
        return product(self.shape)

    @property
    def dtype(self) -> Any:
        return self._type.dtype

    @property
    def device(self) -> str:
        return "cpu"

    @property
    def T(self) -> Any:
        if self.ndim != 2:
            raise ValueError(f"T needs 2 axes, but the shape is {self.shape}; use permute_dims")
        return self.mT

    @property
    def mT(self) -> Any:
        return ow.matrix_transpose(self)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        return ow

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in ops_of_ufuncs():
            return NotImplemented
        return getattr(ow, ops_of_ufuncs()[ufunc])(*inputs)

    def item(self) -> Any:
        return self._refuse() if self._number is None else self._number

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            f"{self!r} has no data: use ops on it, such as `where` in place of Python's `if`"
        )

    __array__ = __bool__ = __int__ = __index__ = __float__ = __complex__ = __contains__ = _refuse

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a 0-d Var has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (ow.getitem(self, index) for index in range(len(self)))

    def __repr__(self) -> str:
        return f"Var({self._type.shape}, '{self.dtype}')"


def holding(value: Value) -> Var:
    var = object.__new__(Var)
    var._type = var._held = value
    var._view = var._number = None
    return var


def as_var(argument: Any) -> Any:
    return holding(argument) if type(argument) is Value else argument
