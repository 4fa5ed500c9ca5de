"""Products of tensors, also where torch has none: of booleans, and of integers off the CPU."""

import torch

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
