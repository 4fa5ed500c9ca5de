"""Flattens a typed graph to a list of steps, replacing each call by what defines it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from ..formula import syntax
from ..formula.mathematical import JUMPING
from ..formula.nodes import Node, walk

# The outputs of a call as other steps, or None to keep the call as one step.
Expand: TypeAlias = Callable[[Node], Sequence[Node] | None]


@dataclass(frozen=True)
class Program:
    """Each step is a node, with the positions of the steps that are its operands.

    A step is a constant, an input, a cast, a function of mpmath, a call, or an item of a call.
    """

    steps: tuple[tuple[Node, tuple[int, ...]], ...]
    outputs: tuple[int, ...]

    @cached_property
    def has_opaque_calls(self) -> bool:
        return any(node.kind == "call" and not is_built_in(node) for node, _ in self.steps)

    @cached_property
    def has_jumps(self) -> bool:
        return any(
            node.calls("remainder")
            or node.calls("floor_divide")
            or (node.kind == "mp" and node.head in JUMPING)
            for node, _ in self.steps
        )


def is_built_in(call: Node) -> bool:
    return bool(call.head.is_standard and call.head.name in syntax.BUILT_IN)


def flatten(roots: Sequence[Node], expand: Expand) -> Program:
    bodies: dict[Node, Sequence[Node]] = {}

    def children(node: Node) -> Iterator[Node]:
        body = expand(node) if node.kind == "call" and not is_built_in(node) else None
        if body is not None:
            bodies[node] = body
        yield from node.args if body is None else body

    steps: list[tuple[Node, tuple[int, ...]]] = []
    places: dict[Node, int] = {}
    for node in walk(roots, children):
        if node in bodies:
            places[node] = places[bodies[node][0]]
        elif node.kind == "item" and node.args[0] in bodies:
            places[node] = places[bodies[node.args[0]][node.head]]
        elif node.kind == "mark":
            places[node] = places[node.args[0]]
        else:
            places[node] = len(steps)
            steps.append((node, tuple(places[each] for each in node.args)))
    return Program(tuple(steps), tuple(places[each] for each in roots))
