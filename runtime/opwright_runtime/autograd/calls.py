"""Runs an op on Tensors: computes on their ndarrays, and records the call where it must."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from ..bodies import check_results
from ..broadcasting import with_out
from ..dtypes import pick
from ..operands import operand, operands, targets
from .arrays import cast, dtype_of, flatten, promoted, regroup, typing_of
from .pullback import gradient_of
from .rules import Rule, data_of, followed, is_tensor, needs
from .views import base_of, check_writable, link, refresh, rewrite_history, tracks

if TYPE_CHECKING:
    from ..op import Op
    from .tensor import Tensor


def apply(op: Op, inputs: Sequence[Any], params: Sequence[Any], out: Any) -> Any:
    inputs = _operands(op, inputs)
    params = [_plain(op, each) for each in params]
    wanted = followed(op, inputs) if _core.is_grad_enabled() else []
    if op.signature.effect == "inplace":
        return _in_place(op, inputs, params, wanted)
    if out is not None:
        return _into(op, inputs, params, wanted, out)
    return op.result(_results(op, inputs, params, wanted))


def recorder(function: Any) -> Callable[..., Rule | None] | None:
    """What makes the rules for an op's fast entry; None if every call is to come to `apply`."""
    op: Op = function.op
    signature = op.signature
    if signature.effect == "inplace" or any(each.variadic for each in signature.inputs):
        return None

    def rule(inputs: Sequence[Any], params: Sequence[Any], outputs: Sequence[Any]) -> Rule | None:
        wanted = followed(op, inputs)
        if wanted and is_transparent(op, wanted):
            return None
        return Rule(op, inputs, op.convert(params), outputs, routed=True)

    return rule


def _operands(op: Op, inputs: Sequence[Any]) -> list[Any]:
    def one(value: Any, *where: str) -> Any:
        return refresh(value) if is_tensor(value) else operand(value, *where)

    if op.signature.effect == "inplace" and is_tensor(inputs[0]):
        refresh(inputs[0])  # `operands` passes it by
    return operands(op.signature, inputs, one)


def _arrays(inputs: Sequence[Any]) -> list[Any]:
    return regroup(map(data_of, flatten(inputs)), inputs)


def _plain(op: Op, param: Any) -> Any:
    """A param with the ndarray of each Tensor in its place."""
    if is_tensor(param):
        if tracks(param):
            raise TypeError(f"{op.name}: a param takes no gradient; pass its Tensor detached")
        return param._data
    return (
        type(param)(_plain(op, each) for each in param) if type(param) in (tuple, list) else param
    )


def _kept(param: Any) -> Any:
    """A param as it is now, whatever its owner does to it before backward."""
    if isinstance(param, np.ndarray):
        return param.copy()
    return type(param)(map(_kept, param)) if type(param) in (tuple, list) else param


def _record(op: Op, inputs: Sequence[Any], params: Sequence[Any], outputs: Sequence[Any]) -> None:
    Rule(op, inputs, _kept(params), outputs).record(tuple(flatten(inputs)), tuple(outputs))


def _results(
    op: Op, inputs: Sequence[Any], params: Sequence[Any], wanted: Sequence[str]
) -> list[Tensor]:
    if wanted and is_transparent(op, wanted):
        return _through_formula(op, inputs, params)
    outputs = [_core.wrap(each) for each in op.compute(_arrays(inputs), params)]
    if op.signature.effect == "view":
        # Inputs may overlap, so each result is first matched with the input at its own place.
        sources = flatten(inputs)
        own = sources if op.signature.inputs[0].variadic else []
        outputs = [link(each, [*own[i : i + 1], *sources]) for i, each in enumerate(outputs)]
    if wanted:
        _record(op, inputs, params, outputs)
    return outputs


def is_transparent(op: Op, wanted: Sequence[str]) -> bool:
    """Whether the calls in an op's formula are recorded, and not the op: so it is not run twice."""
    derived = all(gradient_of(op, name).kind == "derived" for name in wanted)
    fused = op.definition.elementwise or (op.rows and op.definition.row_variants[-1].backward)
    return derived and bool(op.definition.formula) and not fused


def _through_formula(op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> list[Tensor]:
    ow, own = op.kernels.namespaces
    typing = typing_of(op.signature, inputs, params)
    formula = pick(op.definition.formula, typing.dtype)
    assert formula is not None
    specs = op.infer(inputs, params)  # refuses a bad call in the op's own name
    arrays = promoted(ow, op.signature, typing, inputs)
    if op.signature.effect == "view" and is_tensor(inputs[0]):
        arrays[0] = cast(ow, inputs[0], typing.inputs[0] or typing.dtype)
    op.check_requires(typing.dtype, _arrays(arrays), params)

    results: list[Tensor] = []
    held = [data_of(each) for each in flatten(inputs) if hasattr(each, "dtype")]
    for index, value in enumerate(op.outputs(formula(ow, own, typing.dtype, *arrays, *params))):
        value = cast(ow, value, typing.outputs[index % len(typing.outputs)])
        result: Any = value if is_tensor(value) else _core.borrow(value)
        shared = any(np.may_share_memory(result._data, each) for each in held)
        if not op.signature.may_share(index) and (shared or result._base is not None):
            result = ow.assign(result)
        results.append(result)
        held.append(result._data)
    check_results(
        op.signature, [each.shape for each in results], specs and [s.shape for s in specs]
    )
    return results


def _sheltered(
    op: Op, inputs: Sequence[Any], wanted: Sequence[str], written: Sequence[Any]
) -> list[Any]:
    """The inputs, with a copy for each that the gradient needs and the call is about to change."""
    read = needs(op, wanted)

    def shelter(value: Any) -> Any:
        # A write counts as a change to every view of the same base, overlapping or not.
        base = base_of(value) if is_tensor(value) else None
        touched = any(
            base is base_of(each) or np.may_share_memory(data_of(value), each._data)
            for each in written
        )
        return op.kernels.namespaces[0].assign(value) if touched else value

    return [
        regroup(map(shelter, flatten([value])), [value])[0] if spec.name in read else value
        for spec, value in zip(op.signature.inputs, inputs, strict=True)
    ]


def _check_targets(op: Op, name: str, given: Sequence[Any], wanted: Sequence[str]) -> None:
    for each in given:
        if is_tensor(each):
            check_writable(op.name, each)
        elif wanted and isinstance(each, np.ndarray) and each.dtype.kind in "fc":
            raise TypeError(
                f"{op.name}: '{name}' is an ndarray, which would lose the gradient; use a Tensor"
            )


def _in_place(op: Op, inputs: Sequence[Any], params: Sequence[Any], wanted: Sequence[str]) -> Any:
    ow, target = op.kernels.namespaces[0], inputs[0]
    _check_targets(op, op.signature.inputs[0].name, [target], wanted)
    if not is_tensor(target):
        return op.result(op.compute(_arrays(inputs), params))
    if wanted and is_transparent(op, wanted):
        value, *others = _through_formula(op, [ow.assign(target), *inputs[1:]], params)
        return op.result([ow.assign(value, out=target), *others])
    saved, kept = _sheltered(op, inputs, wanted, [target]), _kept(params) if wanted else params
    others = [_core.wrap(each) for each in op.compute(_arrays(inputs), params)[1:]]
    target._note_change()
    if wanted or tracks(target):
        changed = target.detach()
        _record(op, saved, kept, [changed, *others])
        rewrite_history(target, changed)
    return op.result([target, *others])


def _into(
    op: Op, inputs: Sequence[Any], params: Sequence[Any], wanted: Sequence[str], out: Any
) -> Any:
    given = out if isinstance(out, tuple) else (out,)
    _check_targets(op, "out", given, wanted)
    arrays = tuple(map(data_of, given)) if isinstance(out, tuple) else data_of(out)
    tensors = [each for each in given if is_tensor(each)]
    if not wanted:
        op.compute(_arrays(inputs), params, arrays)
        for each in tensors:
            each._note_change()
            if _core.is_grad_enabled():
                rewrite_history(each, None)
        return op.result(given)

    ow = op.kernels.namespaces[0]
    results = _results(op, _sheltered(op, inputs, wanted, tensors), params, wanted)
    shapes = [each.shape for each in results]
    if op.definition.elementwise:
        shapes = with_out(shapes, out)
    checked = targets(op.signature, arrays, typing_of(op.signature, inputs, params), shapes)
    for target, array, result in zip(given, checked, results, strict=True):
        with np.errstate(all="ignore"):
            np.copyto(array, result._data)
        if is_tensor(target):
            target._note_change()
            if result.shape != array.shape:
                result = ow.broadcast_to(result, array.shape)
            rewrite_history(target, cast(ow, result, dtype_of(array)))
    return op.result(given)
