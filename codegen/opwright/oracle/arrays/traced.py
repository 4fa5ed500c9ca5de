"""Runs a standard op's NumPy kernel on arrays of symbols, which shows where each element goes."""

from __future__ import annotations

import operator
import textwrap
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partialmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from opwright_runtime import dtypes

from ...catalogue.model import Kernel
from ...formula.nodes import Node, constant, make
from ...formula.registry import Op, standard_registry
from ...formula.source import code_lines
from ..estimate import Array
from ..ranges import overlap
from .call import Unknown

if TYPE_CHECKING:
    from .unroll import Unroller


def each_of(function: Callable[..., Any], *arrays: Any) -> Array:
    """A function of the elements at each place, as an array of objects. The arrays broadcast."""
    full = np.broadcast_arrays(*(np.asarray(each, object) for each in arrays))
    found = np.empty(full[0].size, object)
    for index, values in enumerate(zip(*(each.flat for each in full), strict=True)):
        found[index] = function(*values)
    return found.reshape(full[0].shape)


class _Symbol:
    """An element. A sum keeps its terms, since the real kernel may add them in any order."""

    def __init__(self, unroller: Unroller, dtype: str, *terms: Node) -> None:
        self.unroller, self.dtype, self.terms = unroller, dtype, terms

    @cached_property
    def node(self) -> Node:
        return self.unroller.total(self.terms, self.dtype)

    def _like(self, *terms: Node) -> _Symbol:
        return _Symbol(self.unroller, self.dtype, *terms)

    def _other(self, value: Any) -> _Symbol:
        return _symbol(self.unroller, self.dtype, value)

    def _step(self, name: str, other: Any) -> _Symbol:
        if self.dtype == "bool" and name == "subtract":
            raise Unknown("NumPy does not subtract booleans")
        return self._like(self.unroller.standard(name, self.node, self._other(other).node))

    def _decide(self, test: Callable[[Any, Any], bool], other: Any) -> bool:
        nodes = self.node, self._other(other).node
        one, other = map(self.unroller.range_at, nodes)
        if len(one) == 1 and not (one[0].nan or other[0].nan or overlap(one, other)):
            return test(one[0].low, other[0].low)
        left, right = map(self.unroller.number_at, nodes)
        ordered = test not in (operator.eq, operator.ne)
        ties = left == right and nodes[0] is not nodes[1]
        if ordered and (isinstance(left, complex) or ties):
            raise Unknown("objects that tie, or have no order, need not sort as numbers do")
        if left != left or right != right:
            raise Unknown("an object that stands for NaN may be taken to equal itself")
        self.unroller.on_edge |= ties and any(each.number is None for each in nodes)
        return test(left, right)

    def __add__(self, other: Any) -> _Symbol:
        return self._like(*self.terms, *self._other(other).terms)

    def __bool__(self) -> bool:
        return bool(self.unroller.number_at(self.node))

    def conjugate(self) -> _Symbol:
        real = self.dtype not in dtypes.COMPLEX
        return self if real else self._like(make("mp", "conj", [self.node], self.dtype))

    __radd__ = __add__
    __sub__ = partialmethod(_step, "subtract")
    __mul__ = __rmul__ = partialmethod(_step, "multiply")
    __eq__: Any = partialmethod(_decide, operator.eq)
    __ne__: Any = partialmethod(_decide, operator.ne)
    __lt__ = partialmethod(_decide, operator.lt)
    __gt__ = partialmethod(_decide, operator.gt)


def _symbol(unroller: Unroller, dtype: str, value: Any) -> _Symbol:
    if isinstance(value, np.ndarray | np.generic):
        value = value.item()
    if isinstance(value, _Symbol):
        return value
    return _Symbol(unroller, dtype, unroller.cast(constant(value), dtype))


@cache
def _kernel(name: str, dtype: str) -> Callable[..., Any]:
    """From the catalogue that is installed, whatever the one being checked calls itself."""
    op = standard_registry().ops.get(name)
    body = op.entry.body if op else None
    text = dtypes.pick(body.numpy, dtype) if isinstance(body, Kernel) else None
    if not op or not text or not isinstance(body, Kernel):
        raise Unknown(f"'{name}' has a kernel with no reference")
    lines = [f"import {each}" for each in body.imports] + code_lines(text)
    source = textwrap.indent("\n".join(lines), "    ")
    scope: dict[str, Any] = {"np": np}
    exec(f"def kernel({', '.join(op.signature.names)}):\n{source}", scope)
    kernel: Callable[..., Any] = scope["kernel"]
    return kernel


def traced(unroller: Unroller, call: Node, inputs: Sequence[Any], params: Sequence[Any]) -> Any:
    """The elements of each output. `inputs` has those of each input."""
    op: Op = call.head
    if not op.is_standard or not call.typing:
        raise Unknown(f"'{op.name}' has a kernel with no reference")
    signature, typing = op.signature, call.typing

    def symbols(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(symbols, value))
        return each_of(lambda node: _Symbol(unroller, node.dtype, node), value)

    # An input with dtypes of its own holds positions or counts, which must be real numbers.
    args = [
        None if value is None else unroller.plain(node) if spec.dtypes else symbols(value)
        for spec, node, value in zip(signature.inputs, call.args, inputs, strict=False)
    ]
    value = _kernel(op.name, typing.dtype)(*args, *params)
    several = len(signature.outputs) > 1 or signature.outputs[0].variadic
    results = []
    for index, array in enumerate(value if several else [value]):
        dtype = typing.outputs[index % len(typing.outputs)]
        results.append(each_of(lambda e, d=dtype: _symbol(unroller, d, e).node, array))
    return results
