"""Lists the distinct ways to call an op: by dtypes, inputs given and conditions on params."""

from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import Any, TypeVar

from opwright_runtime.signature import Signature, Typing

from .nodes import Node
from .registry import Registry
from .typer import Typer

Result = TypeVar("Result")

MAX_PATHS = 32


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
    """Runs `build` once for each outcome of the conditions on params that it meets.

    It stops after one with more than MAX_PATHS conditions, which are too many to go through.
    """
    pending: list[tuple[dict[Node, bool], int]] = [({}, -1)]  # a path, and where to leave it
    while pending:
        earlier, fork = pending.pop()
        taken = dict(islice(earlier.items(), fork + 1))
        if taken:
            taken[next(reversed(taken))] = False
        yield taken, build(Typer(registry, _decider(taken, pending)))
        if len(taken) > MAX_PATHS:
            return


def _decider(
    taken: dict[Node, bool], forks: list[tuple[dict[Node, bool], int]]
) -> Callable[[Node], bool]:
    """It follows `taken`. A new condition is taken to hold, and leaves a fork to come back to."""
    known = dict(pair for test in taken if taken[test] and (pair := _equality(test)))

    def decide(condition: Node) -> bool:
        if condition not in taken:
            if pair := _equality(condition):
                value, other = pair
                if known.setdefault(value, other) != other:
                    return False
            forks.append((taken, len(taken)))
            taken[condition] = True
        return taken[condition]

    return decide


def _equality(test: Node) -> tuple[Node, Any] | None:
    """The value and the constant, if a condition says that they are equal."""
    if test.kind == "static" and test.head == "equal" and test.args[1].kind == "constant":
        return test.args[0], test.args[1].head
    return None
