"""The shapes of arrays that are made from params."""

import math
from collections.abc import Sequence
from typing import Any

from .lengths import Shape, check_counts, product


def given(shape: Any) -> Shape:
    """A shape, or one length, that a param states."""
    lengths = shape if isinstance(shape, tuple) else (shape,)
    check_counts(lengths)
    return lengths


def matrix(n_rows: int, n_cols: int | None) -> Shape:
    return given((n_rows, n_rows if n_cols is None else n_cols))


def stepped(start: float, stop: float | None, step: float) -> Shape:
    """As many as the steps from `start` to `stop`, or from 0 to `start`."""
    span = start if stop is None else stop - start
    if step == 0:
        raise ZeroDivisionError("'step' cannot be 0")
    if isinstance(span, int) and isinstance(step, int):
        return (max(-(-span // step), 0),)
    if not math.isfinite(span / step):
        raise ValueError(f"cannot count the steps of {step} that cover {span}")
    # The quotient may underflow to 0, though there is room for the first value.
    return (max(math.ceil(span / step), int(span != 0 and (span > 0) == (step > 0))),)


def grid(arrays: Sequence[Shape], indexing: str) -> list[Shape]:
    lengths = [product(each) for each in arrays]
    if indexing == "xy":
        lengths[:2] = reversed(lengths[:2])
    return [tuple(lengths)] * len(arrays)
