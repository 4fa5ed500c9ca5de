"""From a graph's steps to a flat list of calls on numbered slots, for any kind of array."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import opwright_ops as ow

from ..autograd.tensor import Tensor
from ..scalars import made
from .calls import apply
from .formulas import assume
from .lengths import Length, is_unnamed
from .nodes import Assumption, Node, Value, leaves, mapped
from .var import Var

if TYPE_CHECKING:
    from ..op import Op

_RUN, _IGNORED = range(2)  # the slots that hold the Run, and the results of checks


class Unforeseen(ValueError):
    """The nodes were traced for other lengths than these, or for other data."""


class Run:
    """What one call of a graph knows besides its arrays."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self.lengths: dict[str, Any] = {}
        self.types = list(map(type, arguments))

    def bind(self, declared: Sequence[Any], shape: Sequence[Any]) -> bool:
        """Learns the lengths that are new, and says whether the others are as they must be."""
        if len(declared) != len(shape):
            return False
        for name, length in zip(declared, shape, strict=True):
            expected = self.lengths.setdefault(name, length) if type(name) is str else name
            if expected is length:
                continue
            if type(expected) is Length or type(length) is Length:
                if str(expected) != str(length) and not any(map(is_unnamed, (expected, length))):
                    return False
            elif expected < length or expected > length:  # Dask's unknown length is NaN
                return False
        return True


class Program:
    def __init__(
        self, inputs: Sequence[Value], steps: Sequence[Node | Assumption], outputs: Sequence[Value]
    ) -> None:
        self._start: list[Any] = [None] * (2 + len(inputs))
        self._slots = {value: slot for slot, value in enumerate(inputs, 2)}
        calls = [call for step in steps for call in self._calls(step)]
        self._outputs = [self._slots[each] for each in outputs]

        # Going backwards, the first call to mention a value is the last that needs it.
        pending = set(self._slots.values()).difference(self._outputs)
        self._code: list[tuple[Any, Any, Any, Any]] = []
        for function, reads, target in reversed(calls):
            writes = range(target.start, target.stop) if type(target) is slice else [target]
            dead = tuple(pending.intersection([*reads, *writes]))
            pending.difference_update(dead)
            fetch = itemgetter(*reads) if reads[1:] else itemgetter(slice(reads[0], reads[0] + 1))
            self._code.append((function, fetch, target, dead))
        self._code.reverse()

    def __call__(self, run: Run, arguments: Sequence[Any]) -> list[Any]:
        slots = self._start.copy()
        slots[: 2 + len(arguments)] = run, None, *arguments
        for function, fetch, target, dead in self._code:
            slots[target] = function(*fetch(slots))
            for slot in dead:
                slots[slot] = None
        return [slots[each] for each in self._outputs]

    def _slot(self, argument: Any) -> int:
        if type(argument) is Value:
            return self._slots[argument]
        self._start.append(argument)
        return len(self._start) - 1

    def _calls(self, step: Node | Assumption) -> Iterator[tuple[Any, list[int], Any]]:
        if isinstance(step, Assumption):
            yield _check, [_RUN, self._slot(step.condition)], _IGNORED
            return
        op, first = step.callee, len(self._start)
        for value in step.outputs:
            self._slots[value] = self._slot(None)
        several = op.pack or op.signature.outputs[0].variadic
        target = slice(first, len(self._start)) if several else first
        if direct := _direct(step):
            function, arguments = direct
            yield function, list(map(self._slot, arguments)), target
        else:
            values = [each for each in arguments_of(step) if type(each) is Value]
            yield partial(_general, step, values), [_RUN, *map(self._slot, values)], target
        if step.measured:
            yield partial(_measure, step), [_RUN, *map(self._slot, step.outputs)], _IGNORED


def arguments_of(step: Node | Assumption) -> list[Any]:
    if isinstance(step, Assumption):
        return [step.condition]
    return leaves([step.inputs, list(step.params.values())])


def _direct(node: Node) -> tuple[Callable[..., Any], list[Any]] | None:
    """The op's own function and its arguments by position, if nothing need be done around it."""
    signature = node.callee.signature
    if (
        not signature.inputs
        or signature.effect == "inplace"
        or any(each.variadic or each.keyword for each in signature.inputs)
        or any(type(each) is Length for each in node.inputs)
        or any(type(each) in (Value, Length) for each in leaves(list(node.params.values())))
    ):
        return None
    if signature.positional == signature.names:
        return node.callee.function, [*node.inputs, *node.params.values()]
    if signature.positional[: len(node.inputs)] != signature.names[: len(node.inputs)]:
        return None
    return partial(node.callee.function, **node.params), list(node.inputs)


def _general(node: Node, values: Sequence[Value], run: Run, *arrays: Any) -> Any:
    known = dict(zip(values, arrays, strict=True))

    def resolved(argument: Any) -> Any:
        if type(argument) is Length:
            return argument.evaluate(run.lengths)
        return known[argument] if type(argument) is Value else argument

    op = node.callee
    inputs, params = mapped(resolved, [list(node.inputs), list(node.params.values())])
    if op.signature.effect == "inplace":
        inputs[0] = ow.assign(inputs[0])
    if inputs:
        return _invoke(op, inputs, params)
    if Var in run.types:
        return apply(op, inputs, params, None)
    result = _invoke(op, inputs, params)
    return result if Tensor in run.types else made(result)


def _invoke(op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> Any:
    """Through the fast entry, which `Op.call` is not."""
    named = dict(zip(op.signature.names, [*inputs, *params], strict=True))
    starred = [each.name for each in op.signature.inputs if each.variadic == "star"]
    leading: list[Any] = []
    for name in op.signature.positional:
        leading += named.pop(name) if name in starred else [named.pop(name)]
    return op.function(*leading, **named)


def _check(run: Run, condition: Any) -> None:
    holds = condition.evaluate(run.lengths) if type(condition) is Length else condition
    if type(holds) in (Length, Var):
        assume(holds)
    elif not holds:
        text = condition if type(condition) is Length else "the conditions of its ops hold"
        raise Unforeseen(f"graph: it was traced assuming that {text}")


def _measure(node: Node, run: Run, *results: Any) -> None:
    for value, result in zip(node.outputs, results, strict=True):
        if not run.bind(value.shape, result.shape) and type(result) is not Var:
            raise Unforeseen(
                f"graph: it was traced assuming that {node.op} gives {value}, but the shape is "
                f"{tuple(result.shape)}"
            )
