"""What is timed: a piece of code over named inputs, and the seeded arrays that those stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

SIZES = {"10": 10, "20K": 20_000, "1M": 1_000_000, "15M": 15_000_000}
LARGE = ("1M", "15M")
FLOATS = ("float32", "float64")

OURS = ("opwright", "opwright-tensor", "opwright-graph", "opwright-torch")
PEERS = ("numpy", "torch", "torch-compile", "jax", "numba", "numba-parallel")

# What half of the elements, chosen at random, are replaced with.
AWKWARD = {"-inf": -np.inf, "zeros": 0.0, "NaN": np.nan}

_PERIOD = 1_000_003  # longer inputs repeat, which is quicker than drawing them


@dataclass(frozen=True)
class Operand:
    """An input, drawn evenly from `span`. Each peer takes `view` of its own copy."""

    shape: tuple[int, ...]
    dtype: str
    span: tuple[float, float] = (-3, 3)
    view: str = ""  # such as ".T" or "[::2]"
    awkward: str | None = None
    elements: tuple[Any, ...] | None = None  # given in place of a span
    seed: int = 0

    def draw(self) -> NDArray[Any]:
        if self.elements is not None:
            return np.array(self.elements, self.dtype).reshape(self.shape)
        count = min(int(np.prod(self.shape)), _PERIOD)
        low, high = self.span
        real, other = (each[:count] for each in _uniform(self.seed))
        values = low + (high - low) * real
        if self.dtype == "bool":
            values = real < 0.5
        elif np.dtype(self.dtype).kind == "c":
            values = values + 1j * (low + (high - low) * other)
        elif self.awkward:
            values[other < 0.5] = AWKWARD[self.awkward]
        return np.resize(values.astype(self.dtype), self.shape).copy()


@cache
def _uniform(seed: int) -> NDArray[np.float64]:
    return np.random.default_rng(seed).random((2, _PERIOD))


@dataclass(frozen=True)
class Case:
    """`code` is a formula: lines of Python that end in an expression, and call ops by name.

    In mode "record" the inputs ask for gradients. In mode "gradient" they get them as well, from
    an input named `dout` or else from a scalar result.
    """

    suite: str
    name: str
    dtype: str
    size: str
    code: str
    inputs: Mapping[str, Operand]
    runners: tuple[str, ...]  # our interfaces, and the peers that they are set against
    mode: Literal["call", "record", "gradient"] = "call"
    steps: int = 1  # times are reported for one of these
    slack: float = 1  # widens the agreement that is asked for, where the order of a sum matters
    precision: str | None = None  # the dtype whose agreement is asked for, if not the result's
    unchecked: str | None = None  # why the results cannot be expected to agree
    streams: bool = True  # whether it must read all its inputs and write all its result
    ordinary: str | None = None  # the key of the same case on ordinary values

    @property
    def key(self) -> str:
        return f"{self.suite}/{self.name}/{self.dtype}/{self.size}"

    @property
    def arguments(self) -> list[str]:
        return [name for name in self.inputs if name != "dout"]


def seeded(**inputs: Operand) -> dict[str, Operand]:
    """The same inputs, each with elements of its own."""
    return {name: replace(each, seed=index) for index, (name, each) in enumerate(inputs.items())}


def rows(size: str, width: int) -> tuple[int, int]:
    """A matrix of that many elements. The smallest size has one shape, whatever the width."""
    return (SIZES[size] // width, width) if SIZES[size] > width else (2, SIZES[size] // 2)
