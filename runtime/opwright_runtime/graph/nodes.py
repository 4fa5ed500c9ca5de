"""What a graph is made of, and the recording that collects it while a function is traced."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..operands import Array
from ..shapes import Shape

if TYPE_CHECKING:
    from ..op import Op


class Value:
    """An array that a graph takes or makes. Each length is an int or a name."""

    __slots__ = ("dtype", "ndim", "shape")

    def __init__(self, shape: Shape, dtype: np.dtype[Any]) -> None:
        self.shape, self.ndim, self.dtype = shape, len(shape), dtype

    def __reduce__(self) -> tuple[Any, ...]:
        return Value, (self.shape, self.dtype)

    def __repr__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


class Node(NamedTuple):
    """One call. Its arguments may hold Values, Lengths and constants. It changes none of them."""

    callee: Op
    inputs: tuple[Any, ...]
    params: dict[str, Any]
    outputs: tuple[Value, ...]
    measured: bool  # whether the results' lengths must be read, or confirmed, when it runs

    @property
    def op(self) -> str:
        return self.callee.name

    def __repr__(self) -> str:
        return f"<node {self.op} -> {', '.join(map(repr, self.outputs))}>"


class Assumption(NamedTuple):
    """What the later nodes take to be true: a Length, a boolean Value, or False."""

    condition: Any


class Recording:
    def __init__(self, decomposing: bool = False) -> None:
        self.decomposing = decomposing
        self.steps: list[Node | Assumption] = []
        self._constants: dict[int, Array] = {}

    def constant(self, array: Array) -> Array:
        """The array as it is now. One that is used again, unchanged, is not copied again."""
        kept = self._constants.get(id(array))
        if kept is not array and (kept is None or not _identical(kept, array)):
            kept = array.copy()
            kept.flags.writeable = False
            self._constants[id(array)] = self._constants[id(kept)] = kept
        return kept


def _identical(one: Array, other: Array) -> bool:
    return (one.shape, one.dtype) == (other.shape, other.dtype) and one.tobytes() == other.tobytes()


CURRENT: ContextVar[Recording | None] = ContextVar("recording", default=None)


@contextmanager
def recording(target: Recording) -> Iterator[Recording]:
    token = CURRENT.set(target)
    try:
        yield target
    finally:
        CURRENT.reset(token)


def record(step: Node | Assumption) -> None:
    if target := CURRENT.get():
        target.steps.append(step)


def mapped(function: Callable[[Any], Any], argument: Any) -> Any:
    """An argument with a function applied to whatever is in its tuples, lists and slices."""
    if type(argument) in (tuple, list):
        return type(argument)([mapped(function, each) for each in argument])
    if type(argument) is slice:
        return slice(function(argument.start), function(argument.stop), function(argument.step))
    return function(argument)


def leaves(argument: Any) -> list[Any]:
    """What `mapped` would apply its function to."""
    found, pending = [], [argument]
    while pending:
        each = pending.pop()
        if type(each) in (tuple, list):
            pending += each[::-1]
        elif type(each) is slice:
            pending += each.step, each.stop, each.start
        else:
            found.append(each)
    return found
