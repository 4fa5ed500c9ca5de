"""From a result to a small sample of it, and from two samples to how they disagree."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from .cases import FLOATS

_POINTS = 48

# Loose enough for a textbook formula in a peer, and far too tight for a different function.
_TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-10}


class Sample(TypedDict):
    shape: list[int]
    dtype: str
    values: list[Any]  # a complex number is two


def sample(array: NDArray[Any]) -> Sample:
    places = np.arange(min(array.size, _POINTS))
    if array.size > _POINTS:
        places = np.random.default_rng(0).integers(array.size, size=_POINTS)
        places[:2] = 0, array.size - 1
    values = array.flat[places]
    values = values.view(values.real.dtype)
    return {"shape": list(array.shape), "dtype": array.dtype.name, "values": values.tolist()}


def disagreement(
    ours: Sequence[Sample], theirs: Sequence[Sample], slack: float = 1, precision: str | None = None
) -> str | None:
    if len(ours) != len(theirs):
        return f"{len(ours)} results against {len(theirs)}"
    for a, b in zip(ours, theirs, strict=True):
        if a["shape"] != b["shape"]:
            return f"shape {a['shape']} against {b['shape']}"
        dtype = np.dtype(a["dtype"])
        # In other dtypes the peers' rules differ, and Numba gives a scalar as a Python float.
        same_work = dtype.name not in FLOATS or not a["shape"] or a["dtype"] == b["dtype"]
        if not same_work or len(a["values"]) != len(b["values"]):
            return f"{a['dtype']} against {b['dtype']}"
        x, y = np.array(a["values"]), np.array(b["values"])
        close = x == y
        if dtype.kind in "fc":
            limits = np.finfo(precision or dtype)
            tolerance = min(_TOLERANCES[limits.dtype.name] * slack, 0.05)
            # Next to a root, the error is that of the values around it.
            finite = np.abs(x[np.isfinite(x)])
            floor = tolerance * (np.median(finite) if finite.size else 0) + float(limits.tiny)
            close = np.isclose(x, y, tolerance, floor, equal_nan=True)
        if not close.all():
            return f"{x[~close][0]} against {y[~close][0]}"
    return None
