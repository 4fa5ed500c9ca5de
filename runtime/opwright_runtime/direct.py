"""From one kind of call of a NumPy kernel, checked once, to a function that just runs it."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import Context
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from .bodies import finished
from .dispatch import default_kind
from .dtypes import DTYPES, NAMES, pick
from .inference import Spec, result_shapes
from .signature import Signature

if TYPE_CHECKING:
    from .op import Op

# Entering this is much quicker than np.errstate.
_QUIET = Context()
_QUIET.run(np.seterr, all="ignore")


def varying_params(signature: Signature) -> int:
    """1 if the last param is a subscript: those change from call to call, so plans ignore them."""
    return int(signature.index_params == (len(signature.params) - 1,))


def plan(
    op: Op, types: Sequence[Any], params: Sequence[Any], shapes: Sequence[Any]
) -> _core.Direct | None:
    """The fast entry's planner. If its answer raises, the call starts again, with every check."""
    signature, definition = op.signature, op.definition
    members = [() if each is None else each if type(each) is tuple else (each,) for each in types]
    several = len(signature.outputs) > 1 or signature.outputs[0].variadic
    if not _is_ordinary(signature, types, shapes, members) or (several and not types):
        return None
    params = op.convert(params)
    named = [[t if isinstance(t, type) else NAMES[t] for t in group] for group in members]
    typing = signature.resolve(named, signature.chosen_dtype(params))
    kernel = pick(definition.numpy, typing.dtype)
    condition, varying = pick(definition.requires, typing.dtype), varying_params(signature)
    if kernel is None or (condition and (condition.on_elements or varying)):
        return None

    specs = list(map(_spec, types, shapes, typing.inputs))
    op.check_requires(typing.dtype, specs, params)
    checked = result_shapes(definition, specs, params)
    expected = None if varying else checked  # the kernel itself refuses a wrong subscript
    if not types:
        default_kind()  # this defines the class that `wrap` makes

    def finish(value: Any, *inputs: Any) -> Any:
        result = op.result(finished(signature, typing, inputs, op.outputs(value), expected, False))
        return result if inputs else _core.wrap(result)

    unknown = [] if signature.outputs[0].variadic else [None] * len(signature.outputs)
    dtypes = cycle(DTYPES[each] for each in typing.outputs)
    return _core.Direct(
        kernel,
        tuple(_cast(signature, *each) for each in zip(members, shapes, typing.inputs, strict=True)),
        (*params[:-1], None) if varying else tuple(params),
        tuple(zip(dtypes, unknown if expected is None else expected, strict=False)),
        _QUIET,
        finish,
        op.pack if types else _core.wrap,
        several=several,
        shares=signature.effect == "view",
        in_place=signature.effect == "inplace",
        subscript=bool(varying),
    )


def _is_ordinary(
    signature: Signature, types: Sequence[Any], shapes: Sequence[Any], members: Sequence[Any]
) -> bool:
    """Whether the inputs need nothing but a cast."""
    for spec, given in zip(signature.inputs, types, strict=True):
        if not (spec.optional if given is None else (type(given) is tuple) == bool(spec.variadic)):
            return False
    # A NumPy scalar, which cannot be written to, looks just like an array of no dimensions.
    if signature.effect == "inplace" and not shapes[0]:
        return False
    return all(isinstance(each, type) or each.isnative for group in members for each in group)


def _spec(given: Any, shape: Any, dtype: str | None) -> Any:
    if type(given) is tuple:
        return tuple(_spec(*pair, dtype) for pair in zip(given, shape, strict=True))
    return None if dtype is None else Spec(shape, DTYPES[dtype])


def _cast(signature: Signature, group: Sequence[Any], shape: Any, dtype: str | None) -> Any:
    """The dtype to make arrays of, or None for an input that is as it must be."""
    if dtype is None:
        return None
    if signature.promote == "none":
        return None if shape else np.dtype(group[0])
    return None if shape and all(each == DTYPES[dtype] for each in group) else DTYPES[dtype]
