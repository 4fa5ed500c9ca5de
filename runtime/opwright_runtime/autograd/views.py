"""Keeps the histories of a Tensor and its views in step when one of them is written in place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import opwright_ops as ow

from .. import _core
from ..operands import Array
from .modes import enable_grad
from .rules import is_tensor

if TYPE_CHECKING:
    from .tensor import Tensor


def link(result: Tensor, inputs: Sequence[Any]) -> Tensor:
    """Tells the result of a view op the first of these whose memory it shares, if any."""
    for each in inputs:
        if is_tensor(each) and np.may_share_memory(result._data, each._data):
            result._become_view(each)
            return result
        if type(each) is np.ndarray and np.may_share_memory(result._data, each):
            return _core.borrow(result._data)
    return result


def refresh(tensor: Tensor) -> Tensor:
    """Gives a view the history that its elements have now."""
    base = tensor._base
    if tensor._stale and base is not None:
        if base._node is None:
            tensor._take_history(None)
        else:
            with enable_grad():
                elements = ow.getitem(ow.reshape(base, (-1,)), _positions(tensor._data, base._data))
                tensor._take_history(ow.reshape(elements, tensor._data.shape))
    return tensor


def tracks(tensor: Tensor) -> bool:
    """Whether an op on this Tensor would be recorded now."""
    return _core.is_grad_enabled() and refresh(tensor)._node is not None


def base_of(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def check_writable(op: str, tensor: Tensor) -> None:
    node = base_of(tensor)._node
    if node is None or not _core.is_grad_enabled():
        return
    view = "" if tensor._base is None else "a view of "
    if node.leaf:
        what = f"{view}a Tensor that requires a gradient; do it under no_grad(), or on a copy"
    elif node.rule is None:
        what = f"{view}an argument that is being differentiated; do it on a copy"
    elif not tracks(tensor):
        what = "a view that was made under no_grad() of a Tensor that requires a gradient"
    else:
        return
    raise RuntimeError(f"{op}: cannot write in place to {what}")


def rewrite_history(target: Tensor, value: Tensor | None) -> None:
    """Records that the elements of `target` are now those of `value`; None for constants."""
    base = target._base
    constant = value is None or value._node is None
    if base is not None and (base._node or not constant):
        elements = ow.reshape(base, (-1,), copy=True)
        written = 0 if value is None else ow.reshape(value, (-1,))
        ow.setitem(elements, _positions(target._data, base._data), value=written)
        base._take_history(ow.reshape(elements, base._data.shape))
        if constant:
            return  # the view is now stale, and gets its history from its base
    target._take_history(value)


def _positions(view: Array, base: Array) -> Array:
    """Where each element of a view is in its base, both taken in C order."""
    wanted = _addresses(view)
    if base.flags.c_contiguous:
        wanted -= base.ctypes.data
        return wanted // base.itemsize
    addresses = _addresses(base)
    order = np.argsort(addresses)
    return order[np.searchsorted(addresses, wanted, sorter=order)]


def _addresses(array: Array) -> Array:
    addresses = np.array([array.ctypes.data])
    for length, stride in zip(array.shape, array.strides, strict=True):
        addresses = np.add.outer(addresses, np.arange(length) * stride).ravel()
    return addresses
