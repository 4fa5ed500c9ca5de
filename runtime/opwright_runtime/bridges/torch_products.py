"""Products of tensors, also where torch has none: of booleans, and of integers off the CPU."""

import math
from typing import Any

import torch

from ..shapes import contracted_axes

_TERMS = 2**24  # how many products are held at once, unless the result is larger


def _is_native(x: torch.Tensor) -> bool:
    return x.is_floating_point() or x.is_complex() or (x.is_cpu and x.dtype is not torch.bool)


def matmul(x1: torch.Tensor, x2: torch.Tensor) -> torch.Tensor:
    if _is_native(x1):
        return torch.matmul(x1, x2)
    rows = x1 if x2.ndim == 1 else x1.unsqueeze(-2)
    columns = x2 if x2.ndim == 1 else x2.mT if x1.ndim == 1 else x2.mT.unsqueeze(-3)
    rows, columns = torch.broadcast_tensors(rows, columns)  # type: ignore[no-untyped-call]
    total = x1.new_zeros(rows.shape[:-1])
    step = max(_TERMS // max(total.numel(), 1), 1)
    for left, right in zip(rows.split(step, -1), columns.split(step, -1), strict=True):
        total = total + (left * right).sum(-1, dtype=x1.dtype)
    return total


def tensordot(x1: torch.Tensor, x2: torch.Tensor, axes: Any) -> torch.Tensor:
    left, right = contracted_axes(x1.ndim, x2.ndim, axes)
    if _is_native(x1):
        return torch.tensordot(x1, x2, (left, right))  # type: ignore[no-any-return]
    count, front = len(left), tuple(range(len(left)))
    x1, x2 = x1.movedim(tuple(left), front), x2.movedim(tuple(right), front)
    a, b = (e.reshape(math.prod(e.shape[:count]), math.prod(e.shape[count:])) for e in (x1, x2))
    return matmul(a.mT, b).reshape(x1.shape[count:] + x2.shape[count:])
