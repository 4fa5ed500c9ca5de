"""Finds which kind of array a call was given, and so which code is to handle it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from .op import Op


class Kind(NamedTuple):
    """A kind of array. Its class, or its bridge module, holds one as `opwright_kind`."""

    library: str
    # (op, inputs, params, out): the params are converted, and the inputs are as they were given.
    apply: Callable[[Op, Sequence[Any], Sequence[Any], Any], Any]
    precedence: int = 0  # among the kinds of one library, the highest handles the call
    # (function, *arguments) -> (result, pullback), as `vjp`. With it, the other gradient functions
    # take this kind too. The function returns a tuple of arrays, and the pullback takes one.
    vjp: Callable[..., tuple[Any, Callable[[Any], Sequence[Any]]]] | None = None
    # (constant, array): an ndarray in a form that a call takes together with one of this kind.
    beside: Callable[[Any, Any], Any] = lambda constant, _: constant


class Symbolic(tuple[Any, ...]):
    """Params that are left unconverted, since a length in them is known only when a graph runs."""

    opwright_kind: ClassVar[Kind]


def holds_length(param: Any) -> bool:
    if isinstance(param, slice):
        param = (param.start, param.stop, param.step)
    if isinstance(param, tuple | list):
        return any(map(holds_length, param))
    return isinstance(param, str) and hasattr(param, "opwright_kind")


# From the package that defines a class to its bridge, which is imported when first needed.
_BRIDGES: Mapping[str, str] = {
    "dask": "dask",
    "pandas": "pandas",
    "xarray": "xarray",
    "torch": "torch",
    "jax": "jax",
    "jaxlib": "jax",
}

_PLAIN = (float, int, np.ndarray, complex, list, tuple)


@cache
def kind_of(cls: type) -> Kind | None:
    """None for what NumPy makes an ndarray of."""
    kind: Kind | None = getattr(cls, "opwright_kind", None)
    for base in cls.__mro__:
        if kind is None and (bridge := _BRIDGES.get(base.__module__.partition(".")[0])):
            kind = import_module(f"{__package__}.bridges.{bridge}").opwright_kind
    if issubclass(cls, np.ndarray) and cls is not np.ndarray and issubclass(cls, np.ma.MaskedArray):
        return Kind("numpy.ma", _refuse_masked)
    override = getattr(cls, "__array_ufunc__", None)
    if kind is None and override not in (None, np.ndarray.__array_ufunc__):
        library = cls.__module__.partition(".")[0]
        return Kind(library, import_module(f"{__package__}.bridges.ufunc").apply)
    return kind


@cache
def default_kind() -> Kind:
    """What an op that has no inputs makes: a Tensor."""
    kind: Kind = import_module(f"{__package__}.autograd.tensor").Tensor.opwright_kind
    return kind


def _refuse_masked(op: Op, *_: Any) -> None:
    raise TypeError(f"{op.name}: a masked array would lose its mask; pass .filled() instead")


def find_kind(op: str, values: Iterable[Any]) -> Kind | None:
    found = None
    for value in values:
        cls: type = type(value)
        kind = kind_of(cls)
        if kind is None or kind is found:
            continue
        if found and found.library != kind.library:
            raise TypeError(
                f"{op}: cannot mix {found.library} and {kind.library} arrays in one call"
            )
        if found is None or kind.precedence > found.precedence:
            found = kind
    return found


def is_operand(value: Any) -> bool:
    """Whether an operator should take this, or leave the other operand to try."""
    cls: type = type(value)
    return isinstance(value, _PLAIN) or kind_of(cls) is not None or hasattr(cls, "__array__")
