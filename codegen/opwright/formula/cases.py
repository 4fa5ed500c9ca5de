"""Lists the distinct ways to call an op: by dtypes, inputs given and conditions on params."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import TypeVar

from opwright_runtime.signature import Signature, Typing

from .nodes import Node
from .registry import Registry
from .typer import Typer

Result = TypeVar("Result")


def typings(signature: Signature) -> Iterator[Typing]:
    """Every typing that `Signature.resolve` can give."""
    for dtype in signature.dtypes:
        choices = [
            [*(spec.dtypes or [dtype]), *([None] if spec.optional else [])]
            for spec in signature.inputs
        ]
        for inputs in product(*choices):
            yield Typing(dtype, inputs, signature.results(dtype))
    if "int64" in signature.dtypes and signature.mixes_signs(["int64", "uint64"]):
        choices = [[*(spec.dtypes or ["int64", "uint64"])] for spec in signature.inputs]
        for inputs in product(*choices):
            if {"int64", "uint64"} <= set(inputs):
                yield Typing("int64", inputs, signature.results("int64"))


def paths(
    registry: Registry, build: Callable[[Typer], Result]
) -> Iterator[tuple[dict[Node, bool], Result]]:
    """Runs `build` once for each outcome of the conditions on params that it meets."""
    pending: list[dict[Node, bool]] = [{}]
    while pending:
        taken = pending.pop()

        def decide(condition: Node, taken: dict[Node, bool] = taken) -> bool:
            if condition not in taken:
                if any(taken[each] and _excludes(each, condition) for each in taken):
                    return False
                pending.append({**taken, condition: False})
                taken[condition] = True
            return taken[condition]

        yield taken, build(Typer(registry, decide))


def _excludes(one: Node, other: Node) -> bool:
    """Whether two conditions say that the same value equals different constants."""
    return (
        one.kind == other.kind == "static"
        and one.head == other.head == "equal"
        and one.args[0] is other.args[0]
        and one.args[1].kind == other.args[1].kind == "constant"
        and one.args[1].head != other.args[1].head
    )
