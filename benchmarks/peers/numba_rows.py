"""Reductions, scans and row ops as the loops that a user of Numba writes, named `OP_of_WHERE`.

Sums run in float64, which is no slower and keeps a long float32 sum right. A maximum does not
look for NaN. Both choices favour Numba.
"""

from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any

prange = import_module("numba").prange

_BANDS = 8  # of rows, each folded into a row of its own, so that threads share no output


def sum_of_all(x: Array) -> Any:
    total = 0.0
    for i in prange(x.size):
        total += x[i]
    return total


def max_of_all(x: Array) -> Any:
    top = x[0]
    for i in prange(x.size):
        top = max(top, x[i])
    return top


def argmax_of_all(x: Array) -> Any:
    return np.argmax(x)


def var_of_all(x: Array) -> Any:
    total, squares = 0.0, 0.0
    for i in prange(x.size):
        total += x[i]
    mean = total / x.size
    for i in prange(x.size):
        squares += (x[i] - mean) ** 2
    return squares / x.size


def cumulative_sum_of_all(x: Array) -> Array:
    return np.cumsum(x)


def sum_of_rows(x: Array) -> Array:
    out = np.empty(len(x), x.dtype)
    for i in prange(len(x)):
        total = 0.0
        for j in range(x.shape[1]):
            total += x[i, j]
        out[i] = total
    return out


def max_of_rows(x: Array) -> Array:
    out = np.empty(len(x), x.dtype)
    for i in prange(len(x)):
        top = x[i, 0]
        for j in range(x.shape[1]):
            top = max(top, x[i, j])
        out[i] = top
    return out


def argmax_of_rows(x: Array) -> Array:
    out = np.empty(len(x), np.int64)
    for i in prange(len(x)):
        top, place = x[i, 0], 0
        for j in range(x.shape[1]):
            if x[i, j] > top:
                top, place = x[i, j], j
        out[i] = place
    return out


def var_of_rows(x: Array) -> Array:
    out, width = np.empty(len(x), x.dtype), x.shape[1]
    for i in prange(len(x)):
        total, squares = 0.0, 0.0
        for j in range(width):
            total += x[i, j]
        mean = total / width
        for j in range(width):
            squares += (x[i, j] - mean) ** 2
        out[i] = squares / width
    return out


def cumulative_sum_of_rows(x: Array) -> Array:
    out = np.empty_like(x)
    for i in prange(len(x)):
        total = 0.0
        for j in range(x.shape[1]):
            total += x[i, j]
            out[i, j] = total
    return out


def softmax_of_rows(x: Array) -> Array:
    out, width = np.empty_like(x), x.shape[1]
    for i in prange(len(x)):
        top, total = x[i, 0], 0.0
        for j in range(width):
            top = max(top, x[i, j])
        for j in range(width):
            out[i, j] = np.exp(x[i, j] - top)
            total += out[i, j]
        scale = x.dtype.type(1 / total)
        for j in range(width):
            out[i, j] *= scale
    return out


def logsumexp_of_rows(x: Array) -> Array:
    out, width = np.empty(len(x), x.dtype), x.shape[1]
    for i in prange(len(x)):
        top, total = x[i, 0], 0.0
        for j in range(width):
            top = max(top, x[i, j])
        for j in range(width):
            total += np.exp(x[i, j] - top)
        out[i] = top + np.log(total)
    return out


def layer_norm_of_rows(x: Array) -> Array:
    out, width = np.empty_like(x), x.shape[1]
    for i in prange(len(x)):
        total, squares = 0.0, 0.0
        for j in range(width):
            total += x[i, j]
        mean = x.dtype.type(total / width)
        for j in range(width):
            squares += (x[i, j] - mean) ** 2
        scale = x.dtype.type(1 / np.sqrt(squares / width + 1e-5))
        for j in range(width):
            out[i, j] = (x[i, j] - mean) * scale
    return out


def weighted_rms_norm_of_rows(x: Array, weight: Array) -> Array:
    out, width = np.empty_like(x), x.shape[1]
    for i in prange(len(x)):
        squares = 0.0
        for j in range(width):
            squares += x[i, j] * x[i, j]
        scale = x.dtype.type(1 / np.sqrt(squares / width + 1e-6))
        for j in range(width):
            out[i, j] = x[i, j] * scale * weight[j]
    return out


def cosine_similarity_of_rows(x: Array, y: Array) -> Array:
    out = np.empty(len(x), x.dtype)
    for i in prange(len(x)):
        xy, xx, yy = 0.0, 0.0, 0.0
        for j in range(x.shape[1]):
            xy += x[i, j] * y[i, j]
            xx += x[i, j] * x[i, j]
            yy += y[i, j] * y[i, j]
        out[i] = xy / np.sqrt(xx * yy)
    return out


def sum_of_columns(x: Array) -> Array:
    height, width = x.shape
    parts = np.zeros((_BANDS, width), x.dtype)
    for band in prange(_BANDS):
        part = parts[band]
        for i in range(height * band // _BANDS, height * (band + 1) // _BANDS):
            for j in range(width):
                part[j] += x[i, j]
    out = parts[0]
    for band in range(1, _BANDS):
        for j in range(width):
            out[j] += parts[band, j]
    return out


def max_of_columns(x: Array) -> Array:
    height, width = x.shape
    parts = np.full((_BANDS, width), -np.inf, x.dtype)
    for band in prange(_BANDS):
        part = parts[band]
        for i in range(height * band // _BANDS, height * (band + 1) // _BANDS):
            for j in range(width):
                part[j] = max(part[j], x[i, j])
    out = parts[0]
    for band in range(1, _BANDS):
        for j in range(width):
            out[j] = max(out[j], parts[band, j])
    return out


def cumulative_sum_of_columns(x: Array) -> Array:
    out = np.empty_like(x)
    for j in range(x.shape[1]):
        out[0, j] = x[0, j]
    for i in range(1, len(x)):
        for j in range(x.shape[1]):
            out[i, j] = out[i - 1, j] + x[i, j]
    return out
