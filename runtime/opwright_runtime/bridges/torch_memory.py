"""Tells what kind of torch tensor a value is, and shares a plain one's memory with NumPy."""

from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from ..operands import Array

_keys = torch._C._dispatch_keys
_modes = torch._C._len_torch_dispatch_stack
_jit_trace = torch._C._get_tracing_state
is_transformed = torch._C._are_functorch_transforms_active


def _plain_keys() -> frozenset[int]:
    """What the dispatcher sees in an ordinary CPU tensor, in and out of inference mode."""
    key = torch._C.DispatchKey
    bare = torch._C.DispatchKeySet(key.CPU).add(key.AutocastCPU)
    tracked = bare.add(key.ADInplaceOrView).add(key.AutogradCPU)
    return frozenset((bare.raw_repr(), tracked.raw_repr()))


_PLAIN = _plain_keys()


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether it is on the CPU, and its memory is its value: not fake, batched, sparse or lazy."""
    return _keys(tensor).raw_repr() in _PLAIN


def is_traced() -> bool:
    """Whether something is recording torch's calls, and would miss a call of C."""
    return bool(_modes() or _jit_trace())


def has_tangents() -> bool:
    return forward_ad._current_level >= 0


def is_eager() -> bool:
    return not (_modes() or _jit_trace() or is_transformed() or has_tangents())


class _Export:
    """`Tensor.numpy` would stop the storage from ever being resized, and `__dlpack__` is slow."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor

    def __dlpack__(self, *, stream: None = None, **_: Any) -> Any:
        return torch._C._to_dlpack(self.tensor)


def as_ndarray(value: Any) -> Any:
    """A plain tensor's elements, for reading. Anything else is left as it is."""
    return np.from_dlpack(_Export(value)) if isinstance(value, torch.Tensor) else value


def as_tensor(result: Array) -> torch.Tensor:
    """A tensor that takes over an array. One that torch could not write or address is copied."""
    flags, least = result.flags, min(result.strides, default=1)
    # An axis of length 1 may run backwards in a contiguous array.
    usable = flags.writeable and (least > 0 or (least == 0 and flags.c_contiguous))
    return torch.from_numpy(result if usable else result.copy())
