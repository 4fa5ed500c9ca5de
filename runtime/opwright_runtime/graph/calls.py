"""Runs an op on Vars: infers its results, and records the call if a function is being traced."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..autograd.arrays import substituted
from ..autograd.tensor import Tensor
from ..dispatch import holds_length
from ..dtypes import pick
from ..operands import operand, operands
from ..params import Param
from ..scalars import item
from .formulas import expand
from .inference import infer
from .lengths import Length, computed, fresh
from .nodes import CURRENT, Node, Value, leaves, mapped, record
from .var import Var, holding
from .writes import link, read, store, write

if TYPE_CHECKING:
    from ..op import Op


def apply(op: Op, inputs: Sequence[Any], params: Sequence[Any], out: Any) -> Any:
    signature = op.signature
    if signature.effect == "inplace" and type(inputs[0]) is not Var:
        raise TypeError(
            f"{op.name}: a Var cannot be written to a {type(inputs[0]).__name__}; make the target "
            "from a Var, as zeros_like does"
        )
    named = {p.name: _param(op, p, each) for p, each in zip(signature.params, params, strict=True)}
    given = operands(signature, inputs, _operand)
    if signature.effect == "inplace":
        given[0] = read(inputs[0])
    results = _results(op, tuple(given), named)
    if signature.effect == "inplace":
        write(inputs[0], read(results[0]))
        results[0] = inputs[0]
    elif signature.effect == "view":
        sources = leaves(list(inputs)) if signature.inputs[0].variadic else [inputs[0]]
        for index, result in enumerate(results):
            link(op, sources[index % len(sources)], named, result)
    return op.result(results if out is None else store(op, results, out))


def _results(op: Op, inputs: tuple[Any, ...], named: dict[str, Any]) -> list[Var]:
    params = tuple(mapped(_kept, list(named.values())))
    typing, specs, sure = infer(op, inputs, params)
    current = CURRENT.get()
    if current and current.decomposing and pick(op.definition.formula, typing.dtype):
        results = expand(op, typing, inputs, params)
    else:
        values = [
            Value(tuple([fresh() if each is None else each for each in shape]), dtype)
            for shape, dtype in specs
        ]
        measured = not sure or any(None in each.shape for each in specs)
        record(Node(op, inputs, dict(zip(named, params, strict=True)), tuple(values), measured))
        results = list(map(holding, values))
    if not any(hasattr(each, "shape") or type(each) is tuple for each in inputs):
        _note_numbers(op, inputs, params, results)
    return results


def _note_numbers(
    op: Op, inputs: tuple[Any, ...], params: tuple[Any, ...], results: list[Var]
) -> None:
    """In a formula, an op of lengths alone, such as `sqrt(size(x))`, gives a weak scalar."""
    if op.definition.elementwise:
        arguments = (*inputs, *params)
        places = [index for index, each in enumerate(arguments) if type(each) is Length]
        fixed = [None if type(each) is Length else each for each in arguments]
        text = f"{op.name}({', '.join(map(str, arguments))})"
        for index, result in enumerate(results if places else ()):
            function = partial(_number, op, fixed, places, index)
            result._number = computed(function, text, *(arguments[each] for each in places))


def _number(op: Op, fixed: Sequence[Any], places: Sequence[int], index: int, *values: Any) -> Any:
    arguments = substituted(fixed, places, values)
    count = len(op.signature.inputs)
    return item(op.outputs(op.call(arguments[:count], arguments[count:]))[index])


def _operand(value: Any, op: str, name: str) -> Any:
    if type(value) is Tensor and value.requires_grad:
        raise TypeError(
            f"{op}: '{name}' would be a constant of the graph, and lose its gradient; "
            "make it an argument, or detach() it"
        )
    return _kept(value if type(value) in (Var, Length) else operand(value, op, name))


def _kept(value: Any) -> Any:
    """As a node holds it."""
    if type(value) is Var:
        return read(value)
    if isinstance(value, np.ndarray | Tensor):
        current = CURRENT.get()
        return current.constant(np.asarray(value)) if current else np.asarray(value)
    return value


def _param(op: Op, param: Param, value: Any) -> Any:
    """Converted, but for the lengths in it."""
    if not holds_length(value) and param.type != "shape":
        return param.convert(value, op.name)
    sample = param.convert(mapped(lambda n: n.sample if type(n) is Length else n, value), op.name)
    if param.type not in ("shape", "index") or sample is None:
        return tuple(value) if type(value) is list and type(sample) is tuple else value
    parts = value if isinstance(value, tuple | list) else (value,)
    if holds_length(value):
        sample = [old if holds_length(old) else new for old, new in zip(parts, sample, strict=True)]
    if param.type == "shape" and any(each is None for each in sample):
        raise TypeError(f"{op.name}: '{param.name}' cannot hold None; use a length of a Var")
    return tuple(Length(each) if type(each) is str else each for each in sample)
