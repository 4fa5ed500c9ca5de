"""From the arguments of a node to the shapes and dtypes of its results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..dispatch import holds_length
from ..dtypes import DTYPES, pick
from ..inference import REFUSALS, Spec, result_shapes
from ..operands import typed
from ..signature import Typing
from .formulas import expand
from .lengths import Length, is_unnamed, sample_of, unnamed_as_none
from .nodes import Assumption, Recording, Value, leaves, mapped, recording
from .var import as_var

if TYPE_CHECKING:
    from ..op import Op

_CACHED = 1024


class Inferred(NamedTuple):
    typing: Typing
    specs: tuple[Spec, ...]  # with None for each length that only a run can tell
    sure: bool  # whether the other lengths hold for every run that the op accepts


_known: dict[Any, Inferred] = {}


def infer(op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> Inferred:
    """Raises what the real call would. A name differs from every number and every other name."""
    if any(each.type in ("index", "any") for each in op.signature.params):
        return _infer(op, inputs, params)
    key = (op, repr(params), holds_length(params), *map(_described, inputs))
    if (found := _known.get(key)) is None:
        if len(_known) >= _CACHED:
            _known.clear()
        found = _known[key] = _infer(op, inputs, params)
    return found


def _described(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_described, value))
    if type(value) in (Value, np.ndarray):
        return value.shape, value.dtype
    return type(value), type(value) in (int, Length) and str(value)


def _infer(op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> Inferred:
    samples = mapped(_sample, list(params))
    typing, admitted = typed(op.signature, mapped(_sample, list(inputs)), op.convert(samples))
    inputs = [old if holds_length(old) else new for old, new in zip(inputs, admitted, strict=True)]
    shapes, sure = _shapes(op, inputs, params)
    _check_requires(op, typing, inputs, params)
    if shapes is None:
        shapes, sure = _through_formula(op, typing, inputs, params)
    specs = map(Spec, shapes, cycle(DTYPES[each] for each in typing.outputs))
    return Inferred(typing, tuple(specs), sure)


def _sample(value: Any) -> Any:
    """A number of the type that a Length will have, which every dtype holds."""
    return type(value.sample)(1) if type(value) is Length else value


def _shapes(op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> tuple[Any, bool]:
    pairs = zip(op.signature.params, params, strict=True)
    numbers = [*inputs, *(value for param, value in pairs if param.type != "shape")]
    if op.definition.shape and holds_length(numbers):
        return _probed(op, inputs, params), False
    try:
        return _by_rule(op, inputs, params, lambda name: name), not holds_length(params)
    except REFUSALS:
        if not any(map(is_unnamed, _names([inputs, params]))):
            raise
    # A length that has no name may turn out to be the one that is needed.
    return _by_rule(op, inputs, params, lambda name: None if is_unnamed(name) else name), False


def _by_rule(
    op: Op, inputs: Sequence[Any], params: Sequence[Any], length_of: Callable[[str], Any]
) -> Any:
    """The shapes that the op's entry gives, with something in place of each name."""
    lengths = {name: length_of(name) for name in _names([inputs, params])}

    def replaced(value: Any) -> Any:
        if type(value) is Value:
            return Value(tuple(lengths.get(each, each) for each in value.shape), value.dtype)
        if type(value) is not Length:
            return value
        if len(value.program) == 1 or all(type(lengths[n]) is int for n in value.names):
            return value.evaluate(lengths)
        return None

    numbers = inputs if op.definition.shape else mapped(_sample, list(inputs))
    return result_shapes(
        op.definition, mapped(replaced, list(numbers)), mapped(replaced, list(params))
    )


def _probed(op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> list[Any]:
    """A shape rule takes only real numbers for counts and bounds, so this tries it on several."""
    names = _names([inputs, params])
    candidates = [{name: sample_of(name) for name in names}, dict.fromkeys(names, 2)]
    for order, start in product((names, names[::-1]), (0, 2)):
        candidates.append({name: start + index for index, name in enumerate(order)})
    # An unnamed length follows from the others in a way that is not known here.
    inputs = mapped(_without_unnamed, list(inputs))
    trials, found, errors = [], [], []
    for trial in candidates:
        try:
            found.append(_by_rule(op, inputs, params, trial.__getitem__))
            trials.append(trial)
        except REFUSALS as error:
            errors.append(error)
    if not found:
        raise errors[0]

    def general(lengths: tuple[Any, ...]) -> Any:
        if len(trials) == 1:
            return None
        following = (n for n in names if lengths == tuple(trial[n] for trial in trials))
        return lengths[0] if len(set(lengths)) == 1 else next(following, None)

    return [tuple(map(general, zip(*each, strict=True))) for each in zip(*found, strict=True)]


def _without_unnamed(value: Any) -> Any:
    return Value(unnamed_as_none(value.shape), value.dtype) if type(value) is Value else value


def _names(arguments: Any) -> list[str]:
    found = []
    for each in leaves(arguments):
        if type(each) is Value:
            found += [length for length in each.shape if type(length) is str]
        elif type(each) is Length:
            found += each.names
    return list(dict.fromkeys(found))


def _check_requires(op: Op, typing: Typing, inputs: Sequence[Any], params: Sequence[Any]) -> None:
    """A condition that involves a symbolic length is left for the real call to check."""
    condition = pick(op.definition.requires, typing.dtype)
    if condition is None or condition.on_elements or holds_length(params):
        return
    arrays = [
        mapped(partial(_stand_in, dtype), value)
        for value, dtype in zip(inputs, typing.inputs, strict=True)
    ]
    with recording(Recording()) as scratch:
        holds = condition.holds(*op.kernels.namespaces, typing.dtype, *arrays, *params)
        assumed = any(isinstance(each, Assumption) for each in scratch.steps)
        if type(holds) is not Length and not assumed:
            op.check_requires(typing.dtype, arrays, params)


def _stand_in(dtype: str | None, value: Any) -> Any:
    return dtype and as_var(Value(getattr(value, "shape", ()), DTYPES[dtype]))


def _through_formula(
    op: Op, typing: Typing, inputs: Sequence[Any], params: Sequence[Any]
) -> tuple[list[Any], bool]:
    if pick(op.definition.formula, typing.dtype) is None:
        raise TypeError(f"{op.name}: its entry has no 'shape', so it cannot take a Var")
    with recording(Recording()) as scratch:
        results = expand(op, typing, inputs, params)
    names = set(_names([inputs, params]))
    shapes = [
        tuple(None if is_unnamed(n) and n not in names else n for n in each._type.shape)
        for each in results
    ]
    return shapes, not any(isinstance(s, Assumption) or s.measured for s in scratch.steps)
