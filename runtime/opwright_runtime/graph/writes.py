"""Turns writes to Vars and their views into new values, since no node changes its arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import opwright_ops as ow

from ..shapes.lengths import agrees, stretches
from .lengths import unnamed_as_none
from .nodes import Value
from .var import Var, View, holding

if TYPE_CHECKING:
    from ..op import Op


def read(var: Var) -> Value:
    """What a Var holds now."""
    view = var._view
    if view and (view.seen is None or view.root._held is not view.seen):
        if view.parent is None:
            var._held = None
        else:
            again = ow.getitem(view.parent, view.key)
            var._held, var._view = again._held, again._view
    if var._held is None:
        raise TypeError(
            f"{var!r} may share memory with a Var that was changed in place, which a graph "
            "cannot follow: copy one of them with assign() before the change"
        )
    return var._held


def write(var: Var, value: Value) -> None:
    read(var)
    view, var._number = var._view, None
    if view and view.parent is not None:
        ow.setitem(view.parent, view.key, value=holding(value))
        var._view = view._replace(seen=None)  # so it is taken from its parent again
        return
    if view:  # whether the two share memory depends on strides, which are not known yet
        view.root._held = None
    var._held, var._view = value, None


def link(op: Op, source: Any, params: dict[str, Any], result: Var) -> None:
    """Notes what a result of an op with the effect "view" may share."""
    if type(source) is not Var or source.dtype != result.dtype or params.get("copy"):
        return
    root = source._view.root if source._view else source
    if op.function is not ow.getitem:
        result._view = View(root, root._held, None, None)
    elif not any(hasattr(part, "shape") or type(part) is bool for part in params["key"]):
        result._view = View(root, root._held, source, params["key"])


def store(op: Op, results: Sequence[Var], out: Any) -> Sequence[Var]:
    """Puts results in `out`."""
    given = out if isinstance(out, tuple) else (out,)
    if len(given) != len(results):
        error = ValueError if isinstance(out, tuple) else TypeError
        raise error(f"{op.name}: 'out' must be a tuple of {len(results)} Vars, one for each output")
    values = []
    for target, result in zip(given, results, strict=True):
        if type(target) is not Var:
            raise TypeError(f"{op.name}: 'out' must be a Var, not {type(target).__name__}")
        if not np.can_cast(result.dtype, target.dtype, "same_kind"):
            raise TypeError(
                f"{op.name}: a {result.dtype} result cannot be stored in 'out' of {target.dtype}"
            )
        if result._type.shape != target._type.shape:
            found, wanted = (unnamed_as_none(each._type.shape) for each in (result, target))
            if not (stretches if op.definition.elementwise else agrees)(found, wanted):
                raise ValueError(
                    f"{op.name}: 'out' has shape {target.shape}, but the result has shape "
                    f"{result.shape}"
                )
            result = ow.assign(ow.broadcast_to(result, target.shape))
        if result.dtype != target.dtype:
            result = ow.astype(result, target.dtype)
        values.append(read(result))
    for target, value in zip(given, values, strict=True):
        write(target, value)
    return given
