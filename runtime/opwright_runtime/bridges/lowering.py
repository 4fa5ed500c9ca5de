"""From a call on another library's arrays to that library's own calls, with our gradient."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..autograd.arrays import dtype_of, flatten, regroup
from ..autograd.pullback import gradient_of, pullback
from ..bodies import check_results
from ..broadcasting import Shape
from ..definition import Body, Fold
from ..dtypes import ALL, COMPLEX, DEFAULTS, DTYPES, FLOATING, pick, working
from ..folds import fold_shape, folded_axes
from ..inference import REFUSALS, Spec, refusal, result_shapes
from ..operands import Array, operand, operands, typed
from ..package import STANDARD
from ..signature import Signature, Typing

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
    arrays = regroup(
        [promoted(e, dtype) for value, dtype in pairs for e in flatten([value])], inputs
    )
    _check_requires(library, op, typing.dtype, arrays, params)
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


def kernel_of(call: Call) -> Body | None:
    """The entry's text for the library, or else the library's function of the op's name."""
    op, signature = call.op, call.op.signature
    if text := pick(getattr(op.definition, call.library.name), call.typing.dtype):
        return text  # type: ignore[no-any-return]
    standard = op.name in op.kernels.namespaces[0].__all__
    function = call.library.function(op.name) if standard else None
    if function is None:
        return None

    def kernel(*arguments: Any) -> Any:
        """The standard takes what is required by position, and the rest by keyword."""
        positional: list[Any] = []
        named = {}
        for spec, value in zip(signature.inputs, arguments, strict=False):
            if spec.optional:
                named[spec.name] = value
            else:
                positional += value if spec.variadic == "star" else [value]
        for param, value in zip(signature.params, arguments[len(signature.inputs) :], strict=True):
            if param.required:
                positional.append(value)
            elif param.type != "device":
                named[param.name] = value
        return function(*positional, **named)

    return kernel


def can_lower(call: Call) -> bool:
    return bool(call.op.definition.formula or call.op.definition.fold or kernel_of(call))


def lower(call: Call, inputs: Sequence[Any]) -> list[Any]:
    """The outputs of the op's body, for what `prepare` gave. Each step is a call of its own."""
    library, op, typing = call.library, call.op, call.typing
    definition, signature = op.definition, op.signature
    formula = pick(definition.formula, typing.dtype)
    arrays = inputs
    if (formula or definition.fold or definition.elementwise) and signature.effect != "view":
        flat = [e if e is None else library.array(e, working(dtype_of(e))) for e in flatten(inputs)]
        arrays = regroup(flat, inputs)
    try:
        if formula:
            value = formula(*op.kernels.namespaces, typing.dtype, *arrays, *call.params)
        elif definition.fold:
            value = _fold(call, definition.fold, arrays[0])
        elif kernel := kernel_of(call):
            value = kernel(*arrays, *call.params)
        else:
            raise TypeError(
                f"cannot be lowered to {library.name} calls, since its kernel has no "
                f"`{library.name}` expression; add one to its entry, or move the data to the CPU "
                "and pass ndarrays"
            )
    except REFUSALS as error:
        raise refusal(error, definition, inputs) from error
    return _finished(call, inputs, op.outputs(value))


def _finished(call: Call, inputs: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    library, op, dtypes = call.library, call.op, call.typing.outputs
    results: list[Any] = []
    for index, value in enumerate(values):
        dtype = dtypes[index % len(dtypes)]
        kept = is_structural(op) and dtype == "float32" and dtype_of(value) == BFLOAT16
        if not (kept and (call.bfloat16 or op.signature.promote == "none")):
            value = library.array(value, dtype)
        if call.shapes and op.definition.elementwise and tuple(value.shape) != call.shapes[index]:
            value = op.kernels.namespaces[0].broadcast_to(value, call.shapes[index])
        if op.signature.effect not in ("view", "inplace"):
            value = library.fresh(value, [*flatten(inputs), *results])
        results.append(value)
    check_results(op.signature, [tuple(each.shape) for each in results], call.shapes)
    return results


def _fold(call: Call, fold: Fold, x: Any) -> Any:
    """Folds by the library's function of a standard op's name, or else by pairing neighbours."""
    library, op = call.library, call.op
    ow, dtype = op.kernels.namespaces[0], dtype_of(x)
    context = (*op.kernels.namespaces, call.typing.dtype)
    named = dict(zip(op.signature.names[1:], call.params, strict=True))
    axes = folded_axes(op.name, named["axis"], x.ndim)
    own = library.function(op.name) if is_standard(op) else None

    def combine(left: Any, right: Any) -> Any:
        return library.array(fold.combine(*context, left, right, *call.params), dtype)

    def identity(shape: Shape) -> Any:
        body = pick(fold.identity, call.typing.dtype)
        return body and ow.broadcast_to(
            library.array(body(*context, x, *call.params), dtype), shape
        )

    lines = ow.moveaxis(x, axes, tuple(range(len(axes))))
    rest = tuple(lines.shape[len(axes) :])
    if fold.kind == "scan":
        lines = library.array(own(lines, axis=0), dtype) if own else _scan(ow, combine, lines)
        if named["include_initial"]:
            lines = ow.concat([identity((1, *rest)), lines])
        return ow.moveaxis(lines, 0, axes[0])

    shape = fold_shape(op.name, fold, tuple(x.shape), named)
    length = math.prod(x.shape[axis] for axis in axes)
    if length == 0:
        return identity(shape)
    if own and len(axes) == 1:
        return own(x, axis=axes[0]).reshape(shape)
    lines = lines.reshape((length, *rest))
    if own:
        return own(lines, axis=0).reshape(shape)
    total = _reduce(ow, combine, lines)
    if fold.position:
        found = (lines == total) | ((lines != lines) & (total != total))
        return ow.argmax(found, axis=0).reshape(shape)
    start = identity(rest)
    return (total if start is None else combine(start, total)).reshape(shape)


def _reduce(ow: Any, combine: Body, lines: Any) -> Any:
    while (count := lines.shape[0]) > 1:
        pairs = combine(lines[:-1:2], lines[1::2])
        lines = ow.concat([pairs, lines[-1:]]) if count % 2 else pairs
    return lines[0]


def _scan(ow: Any, combine: Body, lines: Any) -> Any:
    """The scan of the pairs gives every second result, and one more step gives the others."""
    count = lines.shape[0]
    if count < 2:
        return lines
    odd = _scan(ow, combine, combine(lines[:-1:2], lines[1::2]))
    even = ow.concat([lines[:1], combine(odd[: (count - 1) // 2], lines[2::2])])
    woven = ow.stack([even[: count // 2], odd], axis=1).reshape((count // 2 * 2, *lines.shape[1:]))
    return ow.concat([woven, even[count // 2 :]])


def pull(
    call: Call,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    douts: Sequence[Any],
    wanted: Sequence[bool],
) -> list[Any]:
    """`pullback`, with `wanted` and the gradients member by member, and all as its arrays."""
    asked = [any(flatten([each])) for each in regroup(wanted, inputs)]
    found = pullback(call.op, inputs, call.params, outputs, douts, asked)
    flat = flatten(
        (None,) * len(value) if gradient is None and type(value) is tuple else gradient
        for gradient, value in zip(found, inputs, strict=True)
    )
    return [
        call.library.array(each, dtype_of(each)) if flag and each is not None else None
        for each, flag in zip(flat, wanted, strict=True)
    ]


def push(
    call: Call, inputs: Sequence[Any], outputs: Sequence[Any], tangents: Sequence[Any]
) -> list[Any]:
    """The tangent of each output, from that of each member of the inputs; None stands for zero."""
    ow = call.op.kernels.namespaces[0]
    if call.op.definition.elementwise:
        return _push_elementwise(call, inputs, outputs, tangents)
    moving = [index for index, each in enumerate(outputs) if is_inexact(each)]

    def gradients(*douts: Any) -> tuple[Any, ...]:
        given = dict(zip(moving, douts, strict=True))
        filled = [given.get(index) for index in range(len(outputs))]
        found = pull(call, inputs, outputs, filled, [each is not None for each in tangents])
        pairs = zip(found, tangents, strict=True)
        return tuple(ow.zeros_like(t) if g is None else g for g, t in pairs if t is not None)

    # The pullback is linear, so its own pullback is the forward derivative, wherever it is taken.
    _, transposed = call.library.vjp(gradients, *(ow.ones_like(outputs[each]) for each in moving))
    found = dict(zip(moving, transposed(tuple(t for t in tangents if t is not None)), strict=True))
    return [found.get(index) for index in range(len(outputs))]


def _push_elementwise(
    call: Call, inputs: Sequence[Any], outputs: Sequence[Any], tangents: Sequence[Any]
) -> list[Any]:
    """Each Jacobian is diagonal, so with nothing left to broadcast it is its own transpose."""
    ow = call.op.kernels.namespaces[0]
    shape = tuple(outputs[0].shape)

    def spread(array: Any) -> Any:
        return array if array is None or array.shape == shape else ow.broadcast_to(array, shape)

    inputs = list(map(spread, inputs))
    totals: list[Any] = [None] * len(outputs)
    for index, output in enumerate(outputs):
        for position, tangent in enumerate(tangents):
            if tangent is None or not is_inexact(output):
                continue
            douts = [spread(tangent) if each == index else None for each in range(len(outputs))]
            wanted = [each == position for each in range(len(inputs))]
            term = pull(call, inputs, outputs, douts, wanted)[position]
            if term is not None:
                term = call.library.array(term, dtype_of(output))
                totals[index] = term if totals[index] is None else totals[index] + term
    return totals


def is_inexact(array: Any) -> bool:
    return dtype_of(array) in FLOATING + COMPLEX
