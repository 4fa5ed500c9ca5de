"""Binds an op's compiled loops to the dtypes and params of a call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from .definition import Definition, Loop, Variant
from .dtypes import DEFAULTS, DTYPES, rank, working
from .signature import Typing

_SCALAR_BYTES = 16

# What working out a condition or a scalar can raise. The call then runs as a sequence of calls,
# which either copes or raises the error from the step that is at fault.
UNFIT = (TypeError, ValueError, ArithmeticError)


class Loops:
    def __init__(
        self, definition: Definition, library: _core.Library, namespaces: tuple[Any, Any]
    ) -> None:
        self._library = library
        self._namespaces = namespaces
        self._broadcast = definition.signature.broadcast.replace("none", "numpy")
        self._variants: dict[tuple[Any, ...], list[Variant]] = {}
        for variant in definition.variants:
            self._variants.setdefault((variant.dtype, variant.inputs), []).append(variant)

    def variant(self, typing: Typing, params: Sequence[Any]) -> Variant | None:
        try:
            for variant in self._variants.get((typing.dtype, typing.inputs), ()):
                if variant.when is None or variant.when(*self._namespaces, *params):
                    return variant
        except UNFIT:
            pass
        return None

    def forward(self, typing: Typing, params: Sequence[Any]) -> _core.Plan | None:
        """Takes the inputs, and gives the outputs."""
        variant = self.variant(typing, params)
        if variant is None:
            return None
        return self._plan(variant.forward, typing.inputs, typing.outputs, params, self._broadcast)

    def for_ufunc(self, typing: Typing, params: Sequence[Any]) -> _core.Plan | None:
        """As `forward`, but it takes only the inputs that are present, and must read them all."""
        variant = self.variant(typing, params)
        present = [index for index, dtype in enumerate(typing.inputs) if dtype]
        if variant is None or set(variant.forward.reads) != set(present):
            return None
        loop = variant.forward._replace(reads=tuple(map(present.index, variant.forward.reads)))
        return self._plan(
            loop, [typing.inputs[i] for i in present], typing.outputs, params, "numpy"
        )

    def backward(
        self, typing: Typing, params: Sequence[Any], results: Sequence[str]
    ) -> _core.Plan | None:
        """Takes the inputs, outputs and incoming gradients, and gives `Variant.gradients`.

        They come in the dtypes of `results`, and in the shape of the outputs.
        """
        variant = self.variant(typing, params)
        if variant is None or variant.backward is None:
            return None
        arguments = (*typing.inputs, *typing.outputs, *typing.outputs)
        return self._plan(variant.backward, arguments, results, params, "numpy")

    def _plan(
        self,
        loop: Loop,
        arguments: Sequence[str | None],
        results: Sequence[str],
        params: Sequence[Any],
        broadcast: str,
    ) -> _core.Plan | None:
        try:
            scalars = pack(loop.scalars(*self._namespaces, *params)) if loop.scalars else b""
        except UNFIT:
            return None
        read = [(index, arguments[index] or "") for index in loop.reads]
        shortcuts = [
            (index, value, plan)
            for index, value, each in loop.shortcuts
            if (plan := self._plan(each, arguments, results, params, broadcast))
        ]
        return _core.Plan(
            self._library.address(loop.symbol),
            self._library.address(f"{loop.symbol}_careful") if loop.retries else 0,
            loop.refuses,
            loop.lanes,
            loop.cost,
            [(index, DTYPES[dtype], DTYPES[working(dtype)]) for index, dtype in read],
            [(DTYPES[a], DTYPES[b]) for a, b in zip(loop.writes, results, strict=True)],
            scalars,
            broadcast,
            tuple(shortcuts),
        )


def pack(scalars: Sequence[tuple[Any, str]]) -> bytes:
    """Python numbers as an array of ow_scalar, each in the dtype that its step was typed for."""
    packed = b""
    for value, dtype in scalars:
        if type(value) not in DEFAULTS or rank(type(value)) > rank(dtype):
            raise TypeError(f"{value!r} is not a number that {dtype} holds")
        with np.errstate(all="ignore"):
            packed += np.array(value, dtype).tobytes().ljust(_SCALAR_BYTES, b"\0")
    return packed
