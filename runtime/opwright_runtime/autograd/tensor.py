"""Tensor: the array of the Array API standard, which can record gradients."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from functools import cache
from types import ModuleType
from typing import Any, ClassVar, Literal

import numpy as np

import opwright_ops as ow
from opwright_ops._operators import Operators

from .. import _core
from ..dispatch import Kind
from ..operands import Array, operand
from ..params import DEVICE
from .calls import apply, recorder
from .rules import data_of
from .views import refresh, tracks

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


class Tensor(_core.TensorBase, Operators):
    """An array that records how it was computed, if it depends on one that requires a gradient.

    Make one with `asarray`, `from_dlpack` or an op such as `zeros`.
    """

    __slots__ = ()
    opwright_kind: ClassVar[Kind] = Kind("opwright", apply)
    _recorder = staticmethod(recorder)  # for _core.Entry

    def __init_subclass__(cls) -> None:
        raise TypeError("Tensor cannot be subclassed")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._data.shape

    @property
    def ndim(self) -> int:
        return self._data.ndim

    @property
    def size(self) -> int:
        return self._data.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._data.dtype

    @property
    def device(self) -> Literal["cpu"]:
        return "cpu"

    @property
    def T(self) -> Tensor:
        """The transpose of a matrix."""
        if self.ndim != 2:
            raise ValueError(f"T needs 2 axes, but the shape is {self.shape}; use permute_dims")
        return self.mT

    @property
    def mT(self) -> Tensor:
        """The transpose of each matrix in a stack."""
        transposed: Tensor = ow.matrix_transpose(self)
        return transposed

    def to_device(self, device: Any, /, *, stream: None = None) -> Tensor:
        DEVICE.convert(device, "to_device")
        if stream is not None:
            raise ValueError("to_device: the CPU has no streams")
        return self

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"version {api_version!r} of the Array API standard is not supported")
        return ow

    # Gradients.

    @property
    def requires_grad(self) -> bool:
        """Whether gradients flow to this Tensor. Setting it makes a leaf, which keeps its own."""
        return refresh(self)._node is not None

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        node = refresh(self)._node
        if value and not node:
            if self.dtype.kind != "f":
                raise TypeError(
                    f"only a real floating Tensor can have a gradient, not {self.dtype}"
                )
            self._become_leaf()
        elif node and not value:
            if not node.leaf:
                raise RuntimeError("only a leaf can stop requiring a gradient; use detach()")
            self._take_history(None)

    @property
    def grad(self) -> Tensor | None:
        """The sum of what `backward` has sent to this leaf. Set it to None to start again."""
        return self._node.grad if self._node else None

    @grad.setter
    def grad(self, value: Any) -> None:
        if self._node and self._node.leaf:
            if value is not None:
                value = incoming("grad", value, self)
                value = value.detach() if isinstance(value, Tensor) else _core.borrow(value)
            self._node.grad = value
        elif value is not None:
            raise RuntimeError("only a leaf that requires a gradient has a grad")

    def backward(self, gradient: Any = None) -> None:
        """Add the gradient of this Tensor to the `grad` of every leaf that it depends on.

        `gradient` is what flows into it, and may be left out if it has one element.
        """
        if not (refresh(self) if self._stale else self)._node:
            raise RuntimeError("backward: this Tensor depends on none that requires a gradient")
        if _core.is_tracing():
            raise RuntimeError(
                "backward: in a function that is being differentiated, what it leaves in 'grad' "
                "would count as a constant; use grad or vjp"
            )
        data = self._data
        if data.dtype.kind == "c":
            raise TypeError("backward: there is no gradient through a complex value")
        if gradient is None and data.size != 1:
            raise ValueError(f"backward: a Tensor of shape {data.shape} needs a 'gradient'")
        seeds = None if gradient is None else [data_of(incoming("backward", gradient, self))]
        _core.sweep([self], seeds, None, ow.add, False)

    # Ways out. Those that a library could take unasked refuse to lose a gradient.

    def numpy(self) -> Array:
        """An ndarray of the same memory. No gradient flows through it."""
        return self._expose()

    def item(self) -> Any:
        """The only element, as a Python scalar. No gradient flows through it."""
        return self._data.item()

    def tolist(self) -> Any:
        """The elements, as nested lists. No gradient flows through them."""
        return self._data.tolist()

    def _refuse_loss(self, way: str) -> None:
        if tracks(self):
            raise TypeError(
                f"{way} would lose the gradient of a Tensor: use an op of opwright_ops (stack, "
                "for a list of them), or detach() it first"
            )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        self._refuse_loss("converting to an ndarray")
        shares = not copy and (dtype is None or dtype == self.dtype)
        return np.array(self._expose() if shares else self._data, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and options.keys() <= {"out"} and ufunc in ops_of_ufuncs():
            out = options.get("out")
            function = getattr(ow, ops_of_ufuncs()[ufunc])
            return function(*inputs, out=out[0] if out and len(out) == 1 else out)

        def plain(value: Any) -> Any:
            if isinstance(value, Tensor):
                value._refuse_loss(f"numpy.{ufunc.__name__}.{method}".removesuffix(".__call__"))
                return value._expose()
            return tuple(map(plain, value)) if type(value) is tuple else value

        return getattr(ufunc, method)(*plain(inputs), **{k: plain(v) for k, v in options.items()})

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if tracks(self):
            raise BufferError("DLPack would lose the gradient of a Tensor: detach() it first")
        return self._expose().__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._data.__dlpack_device__()

    def __bool__(self) -> bool:
        return bool(self._data)

    def __int__(self) -> int:
        return int(self._scalar("int"))

    def __index__(self) -> int:
        return operator.index(self._data)

    def __float__(self) -> float:
        return float(self._smooth_scalar("float"))

    def __complex__(self) -> complex:
        return complex(self._smooth_scalar("complex"))

    def _scalar(self, name: str) -> Any:
        if self.ndim:
            raise TypeError(f"{name}() needs a 0-d Tensor, but the shape is {self.shape}")
        return self._data.item()

    def _smooth_scalar(self, name: str) -> Any:
        # Elsewhere this is how a loss is read, but here it is how `math.sin` would be let in.
        if _core.is_tracing():
            self._refuse_loss(f"{name}(), in a function that is being differentiated,")
        return self._scalar(name)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a 0-d Tensor has no length")
        return len(self._data)

    def __iter__(self) -> Iterator[Tensor]:
        return (ow.getitem(self, index) for index in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return data_of(value) in self._data

    def __reduce__(self) -> tuple[Any, ...]:
        if self.requires_grad and not (self._node and self._node.leaf):
            raise TypeError(
                "a pickle or a copy would lose this Tensor's history: detach() it first"
            )
        grad = None if self.grad is None else ow.assign(self.grad)
        return _rebuild, (self._data.copy(order="K"), self.requires_grad, grad)

    def __repr__(self) -> str:
        notes = [np.array2string(self._data, separator=", ", prefix="Tensor(")]
        if not self.size and self.ndim > 1:
            notes.append(f"shape={self.shape}")
        notes.append(f"dtype={self.dtype}")
        if self.requires_grad:
            notes.append("requires_grad=True")
        return f"Tensor({', '.join(notes)})"

    def __format__(self, spec: str) -> str:
        return format(self._data, spec) if spec else str(self)


_core.set_tensor_class(Tensor)


def incoming(function: str, gradient: Any, like: Tensor) -> Any:
    """A gradient or a tangent that a user gives for `like`, as an array of its dtype."""
    data = like._data
    if type(gradient) is np.ndarray and (gradient.dtype, gradient.shape) == (
        data.dtype,
        data.shape,
    ):
        return gradient
    if not isinstance(gradient, Tensor):
        gradient = np.asarray(operand(gradient, function, "gradient"))
    if gradient.dtype.kind == "c":
        raise TypeError(f"{function}: there is no gradient through a complex value")
    if gradient.shape != like.shape:
        raise ValueError(
            f"{function}: got shape {gradient.shape} for an array of shape {like.shape}"
        )
    return gradient if gradient.dtype == like.dtype else ow.astype(gradient, like.dtype)


@cache
def ops_of_ufuncs() -> Mapping[np.ufunc, str]:
    """NumPy has the standard's names, some as aliases: `np.acos` is `np.arccos`."""
    named = ((vars(np).get(name), name) for name in ow.__all__)
    return {ufunc: name for ufunc, name in named if isinstance(ufunc, np.ufunc)}


def _rebuild(data: Array, requires_grad: bool, grad: Tensor | None) -> Tensor:
    tensor = _core.borrow(data)
    tensor.requires_grad = requires_grad
    tensor.grad = grad
    return tensor
