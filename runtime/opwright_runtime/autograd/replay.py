"""Runs an op's formula on arrays of any kind, and lists the calls that depend on some inputs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ..dtypes import COMPLEX, FLOATING, pick
from ..signature import Typing
from .arrays import dtype_of, flatten, regroup

if TYPE_CHECKING:
    from ..op import Op


class _Followed:
    """One value of the formula. The same array may stand behind several."""

    __slots__ = ("array", "dtype", "ndim", "shape")

    def __init__(self, array: Any) -> None:
        self.array = array
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype


class Step(NamedTuple):
    op: Op
    inputs: Sequence[Any]
    params: Sequence[Any]
    outputs: Sequence[Any]


class Namespace:
    """The ops of a module, each handing its call to `call`."""

    def __init__(self, module: Any, call: Any) -> None:
        self.__module, self.__call = module, call

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.__module, name)
        op = getattr(value, "op", None)
        return op.definition.wrapper(partial(self.__call, op)) if op else value


class Replay:
    def __init__(
        self,
        op: Op,
        typing: Typing,
        inputs: Sequence[Any],
        params: Sequence[Any],
        names: Sequence[str],
    ) -> None:
        """`inputs` are promoted, and `names` are those to follow."""
        formula = pick(op.definition.formula, typing.dtype)
        if formula is None:
            raise TypeError(f"{op.name}: there is no gradient with respect to '{names[0]}'")
        self.steps: list[Step] = []
        given = dict(zip(op.signature.names, inputs, strict=False))
        self.sources = {name: follow([given[name]])[0] for name in names}
        namespaces = [Namespace(each, self._call) for each in op.kernels.namespaces]
        result = formula(*namespaces, typing.dtype, *(given | self.sources).values(), *params)
        self.results = op.outputs(result)

    @staticmethod
    def follows(value: Any) -> bool:
        return type(value) is _Followed

    @staticmethod
    def plain(values: Sequence[Any]) -> list[Any]:
        arrays = [each.array if type(each) is _Followed else each for each in flatten(values)]
        return regroup(arrays, values)

    def _call(self, op: Op, inputs: Sequence[Any], params: Sequence[Any], out: None = None) -> Any:
        inputs = [tuple(each) if isinstance(each, list | tuple) else each for each in inputs]
        if op.signature.effect == "random":
            raise TypeError(
                f"{op.name}: it is random, so a formula that calls it cannot be run again to "
                "derive a gradient; declare all of the formula's gradients, or none"
            )
        arrays = self.plain(inputs)
        if op.signature.effect == "inplace":  # its gradient may need what it overwrites
            arrays[0] = op.kernels.namespaces[0].assign(arrays[0])
        result = op.call(arrays, params)
        if not any(map(self.follows, flatten(inputs))):
            return result
        outputs = follow(op.outputs(result))
        self.steps.append(Step(op, inputs, op.convert(params), outputs))
        return op.result(outputs)


def follow(values: Sequence[Any]) -> list[Any]:
    """Complex values are followed too, so that a gradient through one is refused and not lost."""
    inexact = FLOATING + COMPLEX
    flat = [_Followed(each) if dtype_of(each) in inexact else each for each in flatten(values)]
    return regroup(flat, values)
