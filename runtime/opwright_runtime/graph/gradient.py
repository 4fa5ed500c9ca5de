"""From a function of Vars to its pullback, which calls each op's own gradient on Vars."""

from collections.abc import Callable, Sequence
from typing import Any

import opwright_ops as ow

from ..autograd.arrays import dtype_of, flatten
from ..autograd.pullback import sweep
from ..autograd.replay import Replay, Step, follow
from ..dtypes import FLOATING
from .formulas import copied
from .nodes import CURRENT, Node, Recording, Value, mapped, recording
from .var import Var, as_var, holding
from .writes import read


def vjp(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Callable[[Any], list[Var]]]:
    """As `Kind.vjp`."""
    with recording(CURRENT.get() or Recording()) as current:
        # Copies, so that a Var which the function also reaches another way is a constant there.
        sources = [read(copied(each)) for each in arguments]
        start = len(current.steps)
        results = function(*map(holding, sources))
        results = tuple(each if type(each) is Var else copied(each) for each in results)
    nodes = [each for each in current.steps[start:] if isinstance(each, Node)]
    outputs = [read(each) for each in results]
    return results, lambda douts: gradients(nodes, sources, outputs, douts)


def gradients(
    nodes: Sequence[Node], sources: Sequence[Value], outputs: Sequence[Value], douts: Sequence[Any]
) -> list[Var]:
    """The gradient of each source. No two share memory."""
    for each in sources:
        if dtype_of(each) not in FLOATING:
            raise TypeError(
                f"grad: an argument must be real floating to have a gradient, not {each.dtype}"
            )
    followed: dict[Value, Any] = {}

    def start_following(values: Sequence[Value]) -> list[Any]:
        found = follow(list(map(holding, values)))
        followed.update(zip(values, found, strict=True))
        return found

    def looked_up(argument: Any) -> Any:
        known = type(argument) is Value and argument in followed
        return followed[argument] if known else as_var(argument)

    start_following(sources)
    steps = []
    for node in nodes:
        inputs = mapped(looked_up, node.inputs)
        if any(map(Replay.follows, flatten(inputs))):
            params = mapped(as_var, tuple(node.params.values()))
            steps.append(Step(node.callee, inputs, params, start_following(node.outputs)))
    sums = sweep(ow, steps, list(map(looked_up, outputs)), douts)

    results: list[Var] = []
    held = {read(each) for each in douts if type(each) is Var}
    for source in sources:
        result = sums.get(followed[source])
        if result is None:
            result = ow.zeros_like(holding(source))
        elif type(result) is not Var or result._view or read(result) in held:
            result = copied(result)
        results.append(result)
        held.add(read(result))
    return results
