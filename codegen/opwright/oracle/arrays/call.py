"""One call of an op on arrays: its arguments, its dtypes, and how it reads in a message."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from opwright_runtime.operands import types_of
from opwright_runtime.signature import Typing

from ...formula.registry import Op
from ..estimate import Array

_MOST_SHOWN = 48


class Unknown(Exception):
    """The oracle cannot follow a call. The argument says why."""


@dataclass(frozen=True, eq=False)
class Call:
    op: Op
    inputs: Mapping[str, Any]  # those that are given: an ndarray, or a tuple if it is variadic
    params: Mapping[str, Any]  # all of them, converted

    @cached_property
    def typing(self) -> Typing:
        signature = self.op.signature
        types = [types_of(self.inputs.get(each.name)) for each in signature.inputs]
        return signature.resolve(types, signature.chosen_dtype(list(self.params.values())))

    @cached_property
    def arrays(self) -> dict[str, Array]:
        """Each array by its label: the input's name, and its place if that input is variadic."""
        return {
            label: array
            for name, value in self.inputs.items()
            for label, array in labelled(name, value)
        }

    def with_arrays(self, arrays: Mapping[str, Any]) -> "Call":
        """The call with some of its arrays replaced, by label."""
        inputs = {}
        for name, value in self.inputs.items():
            members = [arrays.get(label, old) for label, old in labelled(name, value)]
            inputs[name] = tuple(members) if isinstance(value, tuple) else members[0]
        return replace(self, inputs=inputs)

    def map(self, change: Callable[[Array], Any]) -> "Call":
        return self.with_arrays({label: change(each) for label, each in self.arrays.items()})

    @property
    def size(self) -> int:
        return sum(each.size for each in self.arrays.values())

    def __str__(self) -> str:
        """The arguments, without the params that have their defaults."""
        params = {
            each.name: self.params[each.name]
            for each in self.op.signature.params
            if each.required or repr(self.params[each.name]) != repr(each.default)
        }
        return written({**self.inputs, **params})


def labelled(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple):
        yield from ((f"{name}[{place}]", each) for place, each in enumerate(value))
    else:
        yield name, value


def input_of(label: str) -> str:
    """The input that an array or an element belongs to."""
    return label.partition("[")[0]


def written(arguments: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={shown(value)}" for name, value in arguments.items())


def shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(shown, value))}{',' * (len(value) == 1)})"
    if not isinstance(value, np.ndarray):
        return str(value) if isinstance(value, np.dtype) else repr(value)
    if not 0 < value.size <= _MOST_SHOWN:
        return f"<an array of shape {value.shape}>"
    return str(value.astype(str).tolist()).replace("'", "")
