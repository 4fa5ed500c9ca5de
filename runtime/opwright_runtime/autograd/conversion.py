"""Makes Tensors of ndarrays, Python numbers and sequences, buffers and other libraries' arrays."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import opwright_ops as ow

from .. import _core
from ..dtypes import DTYPES, NAMES
from ..params import DEVICE, Param
from .tensor import Tensor
from .views import refresh

_DTYPE = Param("dtype", "dtype")


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: Any = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A Tensor of `obj`, in the same memory where that is possible.

    With `copy` true it is always copied; with `copy` false, having to copy is a ValueError. With
    `requires_grad`, the result is a leaf, whose `grad` is filled by `backward`. A Tensor that
    already requires a gradient keeps its history. A Var stays a Var.
    """
    DEVICE.convert(device, "asarray")
    chosen = _DTYPE.convert(dtype, "asarray")
    if not isinstance(obj, Tensor):
        if _is_symbolic(obj) and not requires_grad:
            target = obj.dtype if chosen is None else chosen
            symbolic: Tensor = ow.astype(obj, target) if copy or target != obj.dtype else obj
            return symbolic
        tensor = _core.borrow(_ndarray(obj, chosen, copy))
    elif chosen is not None and chosen != obj.dtype:
        if copy is False:
            raise ValueError(f"asarray: {obj.dtype} cannot become {chosen} without a copy")
        tensor = ow.astype(obj, chosen)
    elif copy:
        tensor = ow.assign(obj)
    else:
        tensor = obj.detach() if requires_grad and not refresh(obj)._node else obj
    if requires_grad:
        tensor.requires_grad = True
    return tensor


def _is_symbolic(obj: Any) -> bool:
    """Asked in a way that does not import the graph modules."""
    return hasattr(obj, "opwright_kind") and hasattr(obj, "_held")


def _ndarray(obj: Any, dtype: np.dtype[Any] | None, copy: bool | None) -> Any:
    if isinstance(obj, np.ndarray) and type(obj) is not np.ndarray and np.ma.isMaskedArray(obj):
        raise TypeError("asarray: a masked array would lose its mask; pass .filled() instead")
    if obj is None or isinstance(obj, str):
        raise TypeError(f"asarray: expected booleans or numbers, not {type(obj).__name__}")
    try:
        with np.errstate(all="ignore"):
            array = np.asarray(obj, dtype, copy=copy)
        if array.dtype not in NAMES:
            raise TypeError(f"expected booleans or numbers, not dtype {array.dtype}")
        native = DTYPES[NAMES[array.dtype]]
        if array.dtype.isnative:
            return array if array.dtype.num == native.num else array.view(native)
        return np.asarray(array, native, copy=False if copy is False else None)
    except (TypeError, ValueError, OverflowError) as error:
        error.args = (f"asarray: {error}",)
        raise


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A Tensor of an array that has `__dlpack__`, in the same memory unless `copy` is true."""
    return asarray(np.from_dlpack(x, device=DEVICE.convert(device, "from_dlpack"), copy=copy))
