"""The types that generated stubs are written in. No other array library is imported for them."""

from collections.abc import Sequence as Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike as DTypeLike
from numpy.typing import NDArray

from ._core import TensorBase
from .autograd.tensor import Tensor as Tensor

Real: TypeAlias = float | np.floating[Any] | np.integer[Any]
Number: TypeAlias = complex | np.number[Any] | np.bool
Flag: TypeAlias = bool | np.bool
Integers: TypeAlias = Sequence[int | np.integer[Any]] | NDArray[np.integer[Any]]

NumPyArray: TypeAlias = NDArray[Any]
# What gives an ndarray. NumPy's own ArrayLike would take in every other kind of array too.
Plain: TypeAlias = (
    NumPyArray | Number | Sequence[NumPyArray | Number | list[Any] | tuple[Any, ...] | range]
)


# Each kind is known by a member that an ndarray lacks. If an ndarray fitted too, a call that mixes
# one with a Tensor would be typed as giving either.
class _OpwrightArray(Protocol):
    @property
    def opwright_kind(self) -> object: ...


class _TorchArray(Protocol):
    @property
    def requires_grad(self) -> object: ...


class _JaxArray(Protocol):
    @property
    def sharding(self) -> object: ...


class _DaskOrXarray(Protocol):
    @property
    def chunks(self) -> object: ...


class _PandasArray(Protocol):
    @property
    def iloc(self) -> object: ...


Array: TypeAlias = (
    TensorBase | _OpwrightArray | _TorchArray | _JaxArray | _DaskOrXarray | _PandasArray
)
