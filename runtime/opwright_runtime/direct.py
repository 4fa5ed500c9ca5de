"""From one kind of call of a NumPy kernel, checked once, to a function that just runs it."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from types import EllipsisType, NoneType
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from .bodies import finished, shares
from .dispatch import default_kind
from .dtypes import DEFAULTS, DTYPES, NAMES, pick
from .inference import Spec, result_shapes
from .shapes.lengths import Shape, agrees
from .signature import Signature, Typing

if TYPE_CHECKING:
    from .op import Op

# Entering a copy of this costs a tenth of what np.errstate does.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")

# What NumPy reads in a subscript just as it would read its converted form.
_PLAIN = frozenset({int, slice, NoneType, EllipsisType, np.int64, np.int32})


def varying_params(signature: Signature) -> int:
    """1 if the last param is a subscript: those change from call to call, so plans ignore them."""
    return int(signature.index_params == (len(signature.params) - 1,))


def plan(
    op: Op, types: Sequence[Any], params: Sequence[Any], shapes: Sequence[Any]
) -> Callable[..., Any] | None:
    """The fast entry's planner. If its answer raises, the call starts again, with every check."""
    signature, definition = op.signature, op.definition
    for spec, given in zip(signature.inputs, types, strict=True):
        if not (spec.optional if given is None else (type(given) is tuple) == bool(spec.variadic)):
            return None
    if signature.effect == "inplace" and (not shapes[0] or not isinstance(types[0], np.dtype)):
        return None
    params = op.convert(params)
    members = [() if each is None else each if type(each) is tuple else (each,) for each in types]
    named = [[each if each in DEFAULTS else NAMES[each] for each in group] for group in members]
    typing = signature.resolve(named, signature.chosen_dtype(params))
    kernel, condition = (
        pick(definition.numpy, typing.dtype),
        pick(definition.requires, typing.dtype),
    )
    varying = varying_params(signature)
    if kernel is None or (condition and (condition.on_elements or varying)):
        return None

    specs = list(map(_spec, types, shapes, typing.inputs))
    op.check_requires(typing.dtype, specs, params)
    expected = result_shapes(definition, specs, params)
    casts = _casts(signature, typing, members, shapes)
    if casts is None:
        return None
    if varying:
        params, expected = params[:-1], None  # the kernel itself refuses a subscript that is wrong
    run = _runner(op, kernel, typing, params, casts, expected)
    if signature.inputs:
        return run
    default_kind()  # this makes the class that `wrap` gives
    return None if op.pack or signature.outputs[0].variadic else lambda *_: _core.wrap(run())


def _spec(given: Any, shape: Any, dtype: str | None) -> Any:
    if type(given) is tuple:
        return tuple(_spec(*pair, dtype) for pair in zip(given, shape, strict=True))
    return None if dtype is None else Spec(shape, DTYPES[dtype])


def _casts(
    signature: Signature, typing: Typing, members: Sequence[Any], shapes: Sequence[Any]
) -> list[tuple[int, Callable[..., Any], Any]] | None:
    """For each input that is not yet ndarrays of its dtype: its position, a cast and the dtype."""
    casts: list[tuple[int, Callable[..., Any], Any]] = []
    for index, (spec, group) in enumerate(zip(signature.inputs, members, strict=True)):
        if not all(each in DEFAULTS or each.isnative for each in group):
            return None
        dtype = None if signature.promote == "none" else DTYPES.get(typing.inputs[index] or "")
        differs = dtype is not None and any(each != dtype for each in group)
        if spec.variadic and differs:
            casts.append((index, lambda arrays, to: [each.astype(to) for each in arrays], dtype))
        elif group and not spec.variadic and (differs or not shapes[index]):
            casts.append((index, np.asarray, dtype))
    return casts


def _runner(
    op: Op,
    kernel: Callable[..., Any],
    typing: Typing,
    params: Sequence[Any],
    casts: Sequence[tuple[int, Callable[..., Any], Any]],
    shapes: Sequence[Shape] | None,
) -> Callable[..., Any]:
    signature, ndarray, quiet = op.signature, np.ndarray, _QUIET.copy
    count, varying = len(signature.inputs), varying_params(signature)
    single = not op.pack and not signature.outputs[0].variadic
    in_place, pure = signature.effect == "inplace", signature.effect not in ("view", "inplace")
    nested = any(each.variadic or each.optional for each in signature.inputs)
    dtypes = [DTYPES[each] for each in typing.outputs]
    dtype, shape = dtypes[0], shapes[0] if shapes else None

    def run(*arguments: Any) -> Any:
        inputs: Any = arguments[:count]
        if casts:
            inputs = list(inputs)
            for index, cast, to in casts:
                inputs[index] = quiet().run(cast, inputs[index], to)
        if varying:
            key = arguments[-1] if type(arguments[-1]) is tuple else arguments[-1:]
            for part in key:
                if type(part) not in _PLAIN and (
                    type(part) is not ndarray or part.dtype.kind == "u"
                ):
                    raise TypeError("the subscript must be converted")
            value = quiet().run(kernel, *inputs, *params, key)
        else:
            value = quiet().run(kernel, *inputs, *params)

        if in_place:
            if value is inputs[0]:
                return value
        elif single:
            if type(value) is not ndarray and isinstance(value, np.generic):
                value = np.asarray(value)
            if (
                type(value) is ndarray
                and value.dtype == dtype
                and (shape is None or value.shape == shape or agrees(value.shape, shape))
                and not (pure and shares(value, _flat(inputs) if nested else inputs))
            ):
                return value
        elif _sound(value, dtypes, shapes, _flat(inputs) if pure else None):
            return op.pack(*value) if op.pack else tuple(value)
        return op.result(finished(signature, typing, inputs, op.outputs(value), shapes, False))

    return run


def _flat(inputs: Sequence[Any]) -> list[Any]:
    arrays = []
    for each in inputs:
        if type(each) is np.ndarray:
            arrays.append(each)
        elif each is not None:
            arrays += each
    return arrays


def _sound(
    values: Any, dtypes: Sequence[Any], shapes: Sequence[Shape] | None, held: list[Any] | None
) -> bool:
    """Whether several results are as they must be. They may share no memory with `held`."""
    if shapes is None or len(values) != len(shapes):
        return False
    for index, value in enumerate(values):
        if type(value) is not np.ndarray or value.dtype != dtypes[index % len(dtypes)]:
            return False
        if not agrees(value.shape, shapes[index]) or (held is not None and shares(value, held)):
            return False
        if held is not None:
            held.append(value)
    return True
