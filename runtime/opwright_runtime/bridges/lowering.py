"""From a checked call on another library's arrays to its outputs, by that library's own calls."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..autograd.arrays import dtype_of, flatten, regroup
from ..bodies import check_results
from ..definition import Body, Fold
from ..dtypes import pick, working
from ..folds import fold_shape, folded_axes
from ..inference import REFUSALS, refusal
from ..shapes import Shape
from .library import BFLOAT16, Call, is_standard, is_structural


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
        if not op.signature.may_share(index):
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
