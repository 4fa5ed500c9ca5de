"""Calls, failing ones too, keep neither memory nor references.

OPWRIGHT_TEST_EFFORT=100 makes over a million calls.
"""

import ctypes
import gc
import os
import sys
from contextlib import suppress

import numpy as np
import pytest

import opwright_ops as ow
from opwright_runtime import _core

ROUNDS = 300 * int(os.environ.get("OPWRIGHT_TEST_EFFORT", "1"))

X = np.linspace(1, 2, 12).reshape(3, 4)
LARGE = np.linspace(1, 2, 12_000).reshape(40, 300)
OUT, INTS, FROZEN = np.zeros((3, 4)), np.array([2, -1]), np.broadcast_to(X, X.shape)
SWAPPED, HUGE = X.astype(">f4"), np.broadcast_to(1.0, (2**50, 2))
LEAF, WEIGHT = ow.asarray(X, requires_grad=True), ow.asarray(X[0], requires_grad=True)
NUMBER, AXES = 1234.5, (0, 1)
WATCHED = [X, LARGE, OUT, INTS, FROZEN, SWAPPED, HUGE, LEAF, WEIGHT, NUMBER, AXES, ow.exp, ow.sum]
WATCHED += [X.dtype, SWAPPED.dtype, INTS.dtype, np.dtype("f"), None, True, False, ow.Tensor]


def written_before_backward():
    y = LEAF * 2
    z = ow.sum(y * y)
    y[0] = 0
    z.backward()


def writes_in_place():
    y = LEAF * 2
    y[1:] += WEIGHT
    ow.sum(ow.concat([y, y[INTS]])).backward()


GOOD = {
    "elementwise": lambda: (ow.exp(X), ow.add(X, NUMBER), ow.add(SWAPPED, X.T[:, :1].T)),
    "out": lambda: (ow.add(X, X, out=OUT), ow.exp(X[0], out=OUT), ow.sin(OUT, out=OUT[::-1])),
    "lists": lambda: (ow.multiply([NUMBER], 2), ow.reference.exp(X)),
    "buffered": lambda: (ow.add(LARGE.T, LARGE[:, 0]), ow.softmax(LARGE, axis=0)),
    "folds": lambda: (ow.sum(X, axis=AXES), ow.argmax(SWAPPED), ow.cumsum(X, 1, out=OUT)),
    "rows": lambda: (ow.layer_norm(X, X[0]), ow.cumsum(X, 0, include_initial=True)),
    "structural": lambda: (ow.concat([X, SWAPPED]), ow.unstack(X), ow.getitem(X, INTS)),
    "indexing": lambda: (ow.take(LEAF, INTS, axis=0), ow.setitem(OUT, INTS, value=NUMBER)),
    "made": lambda: (ow.ones(3, dtype="float32"), ow.unique_counts(INTS), ow.asarray(X).numpy()),
    "backward": lambda: ow.sum(ow.layer_norm(ow.tanh(LEAF) * WEIGHT, WEIGHT)).backward(),
    "abandoned": lambda: ow.softmax(ow.reshape(LEAF * X, (4, 3))),
    "writes": writes_in_place,
    "second order": lambda: ow.grad(lambda t: ow.grad(ow.sin)(t) * t)(NUMBER),
}
BAD = {
    "shapes": lambda: ow.add(X, X.T),
    "dtype": lambda: ow.bitwise_and(X, NUMBER),
    "text": lambda: ow.exp("text"),
    "keyword": lambda: ow.exp(X, base=NUMBER),
    "overflow": lambda: ow.add(INTS, 2**70),
    "refused": lambda: ow.pow(INTS, INTS),
    "read-only": lambda: ow.softmax(X, out=FROZEN),
    "read-only element": lambda: ow.exp(X, out=FROZEN),
    "axis": lambda: ow.sum(LEAF, axis=5),
    "index": lambda: ow.getitem(X, INTS * 9),
    "index to write": lambda: ow.setitem(OUT, INTS * 9, value=X[0]),
    "scan": lambda: ow.cumsum(X, 0, out=FROZEN),
    "reshape": lambda: ow.reshape(LEAF, (5,)),
    "tensor shapes": lambda: LEAF * X.T,
    "memory": lambda: ow.exp(HUGE),
    "row memory": lambda: ow.softmax(HUGE),
    "changed": written_before_backward,
}
ERRORS = (TypeError, ValueError, OverflowError, IndexError, MemoryError, RuntimeError)


class Mallinfo(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def malloc_bytes():
    """What glibc has handed out, which covers the core's own buffers; 0 on other systems."""
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if mallinfo is None:
        return 0
    mallinfo.restype = Mallinfo
    counts = mallinfo().counts
    return counts[4] + counts[7]  # hblkhd and uordblks


def growth(call):
    """Which counts of references, Python's blocks and malloc's bytes grow with the calls."""

    def measure():
        gc.collect()
        _core.release_memory()
        return [*map(sys.getrefcount, WATCHED), sys.getallocatedblocks(), malloc_bytes() // 32]

    def repeat(times):
        for turn in range(times):
            with suppress(*ERRORS):
                call(turn)

    # Caches, Python's own too, fill at first. A leak goes on.
    for _ in range(5):
        before = measure()
        repeat(ROUNDS)
        changes = np.subtract(measure(), before)
        grown = {index: int(n) for index, n in enumerate(changes) if abs(n) > ROUNDS / 2}
        if not grown:
            break
    return grown


@pytest.mark.parametrize("name", GOOD)
def test_calls_leak_nothing(name):
    GOOD[name]()
    assert growth(lambda _: GOOD[name]()) == {}


@pytest.mark.parametrize("name", BAD)
def test_failing_calls_leak_nothing(name):
    with pytest.raises(ERRORS):
        BAD[name]()
    assert growth(lambda _: BAD[name]()) == {}


def test_a_leak_would_be_seen():
    kept = []
    assert len(growth(lambda _: kept.append((X, ow.exp(X))))) >= 2


def test_ever_new_shapes_and_params_fill_only_bounded_caches():
    def calls(lengths):
        for length in lengths:
            x = ow.asarray(LARGE.ravel()[:length], requires_grad=True)
            ow.sum(
                ow.leaky_relu(ow.layer_norm(ow.roll(x, length), eps=1 / length), 1 / length)
            ).backward()
        gc.collect()
        return sys.getallocatedblocks()

    # A cache that is emptied when it is full has the same size a whole number of fillings later.
    before = calls(range(2, 514))
    assert calls(range(514, 1026)) - before < 512
