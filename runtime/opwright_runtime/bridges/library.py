"""From a call on another array library's arrays to a checked one, with promoted inputs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..autograd.arrays import dtype_of, flatten, regroup
from ..autograd.pullback import gradient_of
from ..dtypes import ALL, COMPLEX, DEFAULTS, DTYPES, FLOATING, GROUPS, pick
from ..inference import REFUSALS, Spec, refusal, result_shapes
from ..operands import Array, operand, operands, typed
from ..package import STANDARD
from ..shapes import Shape
from ..signature import Input, Signature, Typing

if TYPE_CHECKING:
    from ..op import Op

BFLOAT16 = "bfloat16"


class Library(ABC):
    """What lowering needs of an array library. Dtypes are given by name."""

    name: str  # the key of a `kernel` that holds its text

    @abstractmethod
    def owns(self, value: Any) -> bool: ...

    @abstractmethod
    def weak_type(self, value: Any) -> type | None:
        """The Python type that one of its values promotes as, if it does not as its dtype."""

    @abstractmethod
    def held(self, dtype: str) -> str:
        """The dtype that it uses in place of one of ours."""

    @abstractmethod
    def array(self, value: Any, dtype: str) -> Any:
        """One of its arrays, from one of those, an ndarray or a number."""

    @abstractmethod
    def index(self, part: Any) -> Any:
        """An array in a subscript, in a form that it reads as NumPy would."""

    @abstractmethod
    def fresh(self, result: Any, others: Sequence[Any]) -> Any:
        """The result, copied if a write to it could reach another array."""

    @abstractmethod
    def is_off_cpu(self, array: Any) -> bool:
        """Whether an array is known to be on another device."""

    @abstractmethod
    def elements(self, array: Any) -> Array | None:
        """An array's values, if they are known and in the host's memory."""

    @abstractmethod
    def function(self, name: str) -> Callable[..., Any] | None:
        """Its Array API function of this name."""

    @abstractmethod
    def vjp(self, function: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]: ...


@dataclass(frozen=True, eq=False)
class Call:
    """A checked call, without its inputs."""

    library: Library
    op: Op
    typing: Typing
    params: Sequence[Any]
    shapes: Sequence[Shape] | None
    bfloat16: bool = False  # it computes in float32, and then rounds to this

    def rounded(self, outputs: Sequence[Any]) -> list[Any]:
        if not self.bfloat16:
            return list(outputs)
        specs = self.op.signature.outputs
        return [
            self.library.array(each, BFLOAT16)
            if dtype_of(each) == "float32"
            and (specs[index % len(specs)].dtype or self.op.signature.result) != "float32"
            else each
            for index, each in enumerate(outputs)
        ]


def is_standard(op: Op) -> bool:
    return op.kernels.package.module.__name__ == STANDARD


def is_structural(op: Op) -> bool:
    """Whether it is a standard op that moves elements: the library's own has the same gradient."""
    return is_standard(op) and bool(op.definition.numpy) and not op.definition.elementwise


def is_index(op: Op, spec: Input) -> bool:
    """Whether an input holds positions or counts, as the `indices` of `take` do."""
    return spec.dtypes == GROUPS["integer"] and is_structural(op)


def has_own_gradient(op: Op) -> bool:
    """Whether the library must be told the gradient, and cannot be left to follow the body."""
    kinds = {gradient_of(op, each.name).kind for each in op.signature.inputs}
    return kinds != {"derived"} and not is_structural(op)


def prepare(
    library: Library, op: Op, inputs: Sequence[Any], params: Sequence[Any]
) -> tuple[Call, list[Any]]:
    """Refuses what a call on ndarrays would. The inputs become promoted arrays of the library."""
    signature = op.signature

    def one(value: Any, name: str, argument: str) -> Any:
        if not library.owns(value):
            return operand(value, name, argument)
        if not library.weak_type(value) and dtype_of(value) not in (*ALL, BFLOAT16):
            raise TypeError(f"{name}: '{argument}' has the unsupported dtype {value.dtype}")
        return value

    inputs = operands(signature, inputs, one)
    given = _specs(library, inputs, {BFLOAT16: "float32"})
    typing, admitted = typed(signature, given, params)
    inputs = [b if type(a) is int else a for a, b in zip(inputs, admitted, strict=True)]
    bfloat16 = _is_bfloat16(library, signature, inputs, params)
    held = library.held
    cast = tuple(each and held(each) for each in typing.inputs)
    typing = Typing(held(typing.dtype), cast, tuple(map(held, typing.outputs)))

    def shaped(value: Any) -> Any:
        return 0 if library.owns(value) and not hasattr(value, "shape") else value

    shapes = result_shapes(op.definition, regroup(map(shaped, flatten(inputs)), inputs), params)

    def promoted(value: Any, dtype: str | None) -> Any:
        if dtype is None:
            return None
        if signature.promote == "none":
            dtype = held(DEFAULTS.get(type(value)) or dtype_of(value))
        elif bfloat16 and dtype == "float32" and is_structural(op):
            dtype = BFLOAT16  # widening would make a copy, which a view or a write must not act on
        return library.array(value, dtype)

    pairs = zip(inputs, typing.inputs, strict=True)
    try:
        flat = [promoted(each, dtype) for value, dtype in pairs for each in flatten([value])]
    except REFUSALS as error:  # a Python scalar that the dtype cannot hold
        raise refusal(error, op.definition, inputs) from error
    arrays = regroup(flat, inputs)
    _check_requires(library, op, typing.dtype, arrays, params)
    _check_device(library, signature, arrays, params)
    for index, spec in enumerate(signature.inputs):
        if is_index(op, spec) and arrays[index] is not None:
            arrays[index] = library.index(arrays[index])
    params = [DTYPES[held(e.name)] if isinstance(e, np.dtype) else e for e in params]
    for index in signature.index_params:
        if key := params[index]:
            params[index] = tuple(library.index(e) if hasattr(e, "shape") else e for e in key)
    return Call(library, op, typing, tuple(params), shapes, bfloat16), arrays


def _specs(library: Library, inputs: Sequence[Any], renamed: dict[str, str]) -> list[Any]:
    """What promotion is to see of the inputs."""

    def spec(value: Any) -> Any:
        if value is None or type(value) in DEFAULTS:
            return value
        if library.owns(value) and (weak := library.weak_type(value)):
            return weak()
        return Spec(tuple(value.shape), DTYPES[renamed.get(dtype_of(value), dtype_of(value))])

    return regroup(map(spec, flatten(inputs)), inputs)


def _is_bfloat16(
    library: Library, signature: Signature, inputs: Sequence[Any], params: Sequence[Any]
) -> bool:
    """bfloat16 promotes as float16 does, and the two together give float32."""
    found = [dtype_of(each) for each in flatten(inputs) if hasattr(each, "dtype")]
    if BFLOAT16 not in found or signature.chosen_dtype(params):
        return False
    specs = _specs(library, inputs, {BFLOAT16: "float16", "float16": "float32"})
    return typed(replace(signature, dtypes=ALL), specs, params)[0].dtype == "float16"


def _check_requires(
    library: Library, op: Op, dtype: str, arrays: Sequence[Any], params: Sequence[Any]
) -> None:
    condition = pick(op.definition.requires, dtype)
    if condition and not condition.on_elements:
        op.check_requires(dtype, _specs(library, arrays, {BFLOAT16: "float32"}), params)
    elif condition:
        flat = flatten(arrays)
        known = [None if each is None else library.elements(each) for each in flat]
        if all(a is None or b is not None for a, b in zip(flat, known, strict=True)):
            op.check_requires(dtype, regroup(known, arrays), params)


def _check_device(
    library: Library, signature: Signature, arrays: Sequence[Any], params: Sequence[Any]
) -> None:
    for index in signature.device_params:
        if params[index] and any(e is not None and library.is_off_cpu(e) for e in flatten(arrays)):
            raise ValueError(
                f"{signature.name}: '{signature.params[index].name}' is 'cpu', but its arrays are "
                f"on another device; move them with {library.name} first"
            )


def is_inexact(array: Any) -> bool:
    return dtype_of(array) in FLOATING + COMPLEX
