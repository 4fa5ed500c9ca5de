"""An op's arguments and results, and the dtypes that a call of it computes in and returns."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from . import dtypes
from .dtypes import OperandType
from .params import Param


@dataclass(frozen=True)
class Input:
    """An array argument. One with its own dtypes stays out of promotion."""

    name: str
    dtypes: tuple[str, ...] | None = None
    optional: bool = False
    keyword: bool = False
    variadic: str | None = None  # "list" or "star"


@dataclass(frozen=True)
class Output:
    name: str = "out"
    dtype: str | None = None  # as Signature.result, which it overrides
    variadic: bool = False


class Typing(NamedTuple):
    """The dtypes of one call."""

    dtype: str  # what it computes in
    inputs: tuple[str | None, ...]  # what each input is cast to; None where it is absent
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Signature:
    name: str
    inputs: tuple[Input, ...] = ()
    params: tuple[Param, ...] = ()
    outputs: tuple[Output, ...] = (Output(),)
    dtypes: tuple[str, ...] = dtypes.FLOATING
    promote: str = "to_float"
    result: str = "same"
    broadcast: str = "numpy"
    effect: str | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The inputs' names, then the params': the order in which bodies take their arguments."""
        return (*(each.name for each in self.inputs), *(each.name for each in self.params))

    @cached_property
    def positional(self) -> tuple[str, ...]:
        """The arguments that a caller may give by position. The rest are taken by keyword."""
        names: list[str] = []
        defaulted = False
        arguments: list[Input | Param] = [each for each in self.inputs if not each.keyword]
        for each in arguments + list(self.params):
            optional = each.optional if isinstance(each, Input) else not each.required
            if defaulted and not optional:
                break
            defaulted = optional
            names.append(each.name)
            if isinstance(each, Input) and each.variadic == "star":
                break
        return tuple(names)

    @cached_property
    def order(self) -> tuple[int, ...] | None:
        """Where each of `names` is in the op's function, if a keyword input puts it elsewhere."""
        declared = tuple(dict.fromkeys((*self.positional, *self.names)))
        return None if declared == self.names else tuple(map(declared.index, self.names))

    @cached_property
    def takes_out(self) -> bool:
        return self.effect not in ("view", "inplace") and not self.outputs[0].variadic

    @cached_property
    def dtype_param(self) -> int | None:
        """Which param, where it is given, overrides promotion."""
        found = (i for i, each in enumerate(self.params) if each.name == each.type == "dtype")
        return next(found, None)

    @cached_property
    def index_params(self) -> tuple[int, ...]:
        """Which params are subscripts, and so may hold arrays."""
        return tuple(index for index, each in enumerate(self.params) if each.type == "index")

    @cached_property
    def device_params(self) -> tuple[int, ...]:
        return tuple(index for index, each in enumerate(self.params) if each.type == "device")

    @cached_property
    def promoted_params(self) -> tuple[int, ...]:
        """Which params are promoted in place of inputs: the scalars of an op that has none."""
        scalars = (index for index, each in enumerate(self.params) if each.type == "scalar")
        return () if self.inputs else tuple(scalars)

    def may_share(self, output: int) -> bool:
        """Whether an output may share memory with the inputs."""
        return self.effect == "view" or (self.effect == "inplace" and output == 0)

    def chosen_dtype(self, params: Sequence[Any]) -> str | None:
        """The dtype that the params decide on, if they do."""
        if self.dtype_param is not None and params[self.dtype_param] is not None:
            return dtypes.NAMES[params[self.dtype_param]]
        scalars = (params[index] for index in self.promoted_params)
        return self.dtype_of_scalars([type(each) for each in scalars if each is not None])

    def dtype_of_scalars(self, types: list[OperandType]) -> str | None:
        return self._promoted(types, ()) if types else None

    def resolve(self, types: Sequence[Sequence[OperandType]], chosen: str | None = None) -> Typing:
        """Types a call, or raises TypeError.

        `types` has a sequence for each input: empty if it is absent, and longer than one only if
        it is variadic. `chosen` is the value of the `dtype` param.
        """
        pairs = list(zip(self.inputs, types, strict=True))
        operands = [each for spec, given in pairs if spec.dtypes is None for each in given]
        if not operands and self.promote == "first" and types:
            operands = list(types[0])
        dtype = chosen or self._promoted(operands, types)
        cast: list[str | None] = [
            None if not given else dtype if spec.dtypes is None else self._own(spec, given)
            for spec, given in pairs
        ]
        if self.mixes_signs(operands):
            dtype = "int64"
            for index, (spec, given) in enumerate(pairs):
                if given and spec.dtypes is None:
                    cast[index] = "uint64" if given[0] == "uint64" else "int64"
        if dtype not in self.dtypes:
            supported = ", ".join(dtypes.describe(self.dtypes))
            given_types = f"{self._described(types)}; " if operands else ""
            raise TypeError(
                f"{self.name}: cannot compute in {dtype} ({given_types}it supports {supported})"
            )
        if self.promote == "none" and self.outputs[0].variadic and operands:
            each_own = (self.results(dtypes.common([each]))[0] for each in operands)
            return Typing(dtype, tuple(cast), tuple(each_own))
        return Typing(dtype, tuple(cast), self.results(dtype))

    def mixes_signs(self, operands: Sequence[OperandType]) -> bool:
        """Whether this compares uint64 with a signed dtype: no dtype holds both."""
        return (
            self.promote == "ordered"
            and self.result == "bool"
            and "uint64" in operands
            and any(each in dtypes.SIGNED for each in operands)
            and all(dtypes.rank(each) <= dtypes.rank(int) for each in operands)
        )

    def admit(self, value: int, dtype: str, name: str) -> int | float:
        """What stands for a Python int that is to become `dtype`. A float needs typing afresh."""
        if dtypes.rank(dtype) > dtypes.rank(int) and abs(value) > sys.float_info.max:
            raise OverflowError(f"{self.name}: '{name}' is an integer too large for {dtype}")
        if dtypes.rank(dtype) != dtypes.rank(int):
            return value
        low, high = dtypes.limit("dtype_min", dtype), dtypes.limit("dtype_max", dtype)
        if low <= value <= high:
            return value
        # A bound may saturate, but not the value that it bounds.
        if self.promote != "ordered" or (self.result != "bool" and name == self.names[0]):
            raise OverflowError(f"{self.name}: '{name}' is {value}, which does not fit {dtype}")
        if self.result == "bool":
            # Doubled, it stays beyond every value of the dtype when both are rounded to float64.
            return 2.0 * min(max(value, -1e300), 1e300)
        return min(max(value, low), high)

    def results(self, dtype: str) -> tuple[str, ...]:
        named = {"same": dtype, "real": dtypes.real_of(dtype)}
        rules = (each.dtype or self.result for each in self.outputs)
        return tuple(named.get(rule, rule) for rule in rules)

    def _promoted(self, operands: list[OperandType], types: Sequence[Sequence[OperandType]]) -> str:
        if not operands:
            return _home(float, self.dtypes) or self.dtypes[-1]
        try:
            dtype = dtypes.PROMOTIONS[self.promote](operands)
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}, but {self._described(types)}") from None
        if dtype not in self.dtypes and not any(isinstance(each, str) for each in operands):
            return _home(max(operands, key=dtypes.rank), self.dtypes) or dtype
        return dtype

    def _own(self, spec: Input, given: Sequence[OperandType]) -> str:
        allowed = spec.dtypes or ()
        dtype = dtypes.common(given) if isinstance(given[0], str) else _home(given[0], allowed)
        if dtype not in allowed:
            raise TypeError(
                f"{self.name}: '{spec.name}' must be {' or '.join(dtypes.describe(allowed))}, "
                f"not {_type_name(given[0])}"
            )
        return dtype

    def _described(self, types: Sequence[Sequence[OperandType]]) -> str:
        return ", ".join(
            f"'{spec.name}' is {' and '.join(dict.fromkeys(map(_type_name, given)))}"
            for spec, given in zip(self.inputs, types, strict=True)
            if given
        )


def _home(scalar: OperandType, allowed: Sequence[str]) -> str | None:
    """The dtype that a Python scalar takes if no array decides: the widest of the nearest kind."""
    fitting = [each for each in allowed if dtypes.rank(each) >= dtypes.rank(scalar)]
    return min(
        fitting,
        key=lambda each: (dtypes.rank(each), -dtypes.DTYPES[each].itemsize, each[0] == "u"),
        default=None,
    )


def _type_name(operand: OperandType) -> str:
    return operand if isinstance(operand, str) else f"a Python {operand.__name__}"
