"""Finds what defines each call: its exact program, its stated bound, the steps of its formula."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..formula.nodes import Node
from ..formula.registry import Registry
from ..formula.typer import typing_of
from .bound_typer import BoundTyper
from .exact import Point, StandIn, evaluate
from .program import Program, flatten
from .values import rounded


@dataclass(frozen=True)
class StatedBound:
    program: Program  # gives the ULP, then the floor if there is one

    def at(self, point: Point) -> tuple[float, float]:
        """The ULP and the floor. One that is not a number bounds nothing."""
        values = evaluate(self.program, point)
        ulps, floor, *_ = (
            *(float("inf") if v is None else rounded(v, "float64") for v in values),
            0.0,
        )
        return abs(ulps), abs(floor)


class Definitions:
    """`stand_in` serves for the kernels that have no reference. Without it they are unknown."""

    def __init__(self, registry: Registry, stand_in: StandIn | None = None) -> None:
        self.exact = BoundTyper(registry, self._holds, exact=True)
        self.rounding = BoundTyper(registry, self._holds, exact=False)
        self.stand_in = stand_in
        self.steps: dict[object, Any] = {}  # for Carried: the elements of an array share theirs

    def _holds(self, condition: Node) -> bool:
        return bool(evaluate(self.program([condition]), {})[0])

    def program(self, roots: Sequence[Node], literal: bool = False) -> Program:
        """With `literal`, an op that has a formula means that formula, not its reference."""

        def expand(call: Node) -> Sequence[Node] | None:
            dtype = typing_of(call).dtype
            reference, formula = call.head.reference(dtype), call.head.formula(dtype)
            parsed = (formula or reference) if literal else (reference or formula)
            return self.exact.values(parsed, call) if parsed else None

        return flatten(roots, expand)

    def unbounded_formula(self, call: Node) -> Sequence[Node] | None:
        """The steps of a call that has no stated bound to stand for them."""
        dtype = typing_of(call).dtype
        formula = None if call.head.bound("value", dtype) else call.head.formula(dtype)
        return self.rounding.values(formula, call) if formula else None

    def stated(self, call: Node, part: str) -> StatedBound | None:
        """The bound on the `value` or the `grad`."""
        dtype = typing_of(call).dtype
        ulps, floor = call.head.bound(part, dtype), call.head.bound("floor", dtype)
        if ulps is None:
            return None
        roots = [self.exact.scalar(p, p.root, call, "float64") for p in (ulps, floor) if p]
        return StatedBound(self.program(roots))
