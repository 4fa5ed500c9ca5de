"""One op at given dtypes and params: its exact values and gradients, and the results allowed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from opwright_runtime import dtypes
from opwright_runtime.signature import Typing

from ..formula import derive
from ..formula.nodes import Node, constant, make, walk
from ..formula.parser import Parsed
from ..formula.registry import Op
from ..formula.syntax import COMPARISONS
from ..formula.typer import outputs_of, typed_call
from . import ranges
from .carried import Carried
from .definitions import Definitions, StatedBound
from .exact import PRECISIONS, Point, StandIn, derivative, evaluate, slopes
from .program import Program, is_built_in
from .ranges import Interval, Range
from .values import FORMATS, INDETERMINATE, Value, is_finite, is_nan, mp, parts, rounded


@dataclass(frozen=True)
class Expected:
    exact: Value  # None where it is not known
    allowed: Range
    floor: float = 0.0


def reached(op: Op) -> list[Op]:
    """The op, and every op that its body calls at any depth."""
    found, seen = [op], {op}
    for each in found:
        found += [callee for callee in each.callees if callee not in seen]
        seen.update(each.callees)
    return found


def is_surrogate(op: Op) -> bool:
    return any(each.entry.surrogate for each in reached(op))


def is_random(op: Op) -> bool:
    return any(each.signature.effect == "random" for each in reached(op))


def differentiated(op: Op) -> list[str]:
    """The inputs whose gradient can be asked for."""
    kinds = {name: each.kind for name, each in op.entry.grads.items()}
    return [name for name in op.differentiable if kinds.get(name) != "none"]


class Truth:
    """A point maps the name of each input that is present to a Python number of its dtype."""

    def __init__(
        self, op: Op, typing: Typing, params: Mapping[str, Any], stand_in: StandIn | None = None
    ) -> None:
        self.op, self.typing, self.params = op, typing, params
        self.definitions = Definitions(op.registry, stand_in)
        signature = op.signature
        pairs = zip(signature.inputs, typing.inputs, strict=True)
        self.inputs = {spec.name: dtype for spec, dtype in pairs if dtype}
        call = typed_call(op, typing)
        values = [constant(params[each.name]) for each in signature.params]
        args = [*call.args[: len(signature.inputs)], *values]
        self.call = make("call", op, args, call.dtype, call.typing)

    def described(self, point: Point) -> str:
        return ", ".join(f"{key}={value!r}" for key, value in {**point, **self.params}.items())

    # What may be drawn.

    @cached_property
    def conditions(self) -> Program:
        """The parts of `domain` and `requires`, all of which must hold."""
        typer, dtype = self.definitions.rounding, self.typing.dtype
        return self.definitions.program(
            [
                typer.scalar(parsed, part, self.call, "bool")
                for parsed in (self.op.requires(dtype), self.op.domain(dtype))
                if parsed
                for part in conjuncts(parsed.root)
            ]
        )

    @cached_property
    def requirement(self) -> Program:
        """The whole of `requires`. It has no output if the op has none."""
        parsed = self.op.requires(self.typing.dtype)
        typer = self.definitions.rounding
        return self.definitions.program(
            [typer.scalar(parsed, parsed.root, self.call, "bool")] if parsed else []
        )

    @cached_property
    def landmarks(self) -> list[float]:
        """Where branches may lie: 0, 1, and the numbers in the op's conditions and definitions."""
        body = self.op.formula(self.typing.dtype)
        nodes = [node for program in (self.conditions, self.program) for node, _ in program.steps]
        nodes += walk(self.definitions.exact.values(body, self.call)) if body else []
        return self._landmarks(nodes)

    def _landmarks(self, nodes: Sequence[Node]) -> list[float]:
        compared = [each for node in nodes if node.dtype == "bool" for each in node.args]
        numbers = (each.number for each in (*compared, *nodes))
        sizes = (abs(each) for each in numbers if type(each) in (int, float) and each - each == 0)
        return list(dict.fromkeys([0, 1, *sizes]))

    # Values.

    @cached_property
    def program(self) -> Program:
        return self.definitions.program(outputs_of(self.call))

    @cached_property
    def literal_program(self) -> Program:
        return self.definitions.program(outputs_of(self.call), literal=True)

    def exact(self, point: Point) -> list[Value]:
        return self._evaluate(self.program, point)

    def expected(self, point: Point) -> list[Expected]:
        """What each output is at a point, and what a kernel may give for it."""
        exact = self.exact(point)
        if self._has_reference:
            exact = [None if each is INDETERMINATE else each for each in exact]
        elif is_built_in(self.call):
            exact = [0.0 if type(each) is mp.mpf and not each else each for each in exact]
        floor = 0.0
        if self._bound and not self.program.has_opaque_calls:
            ulps, floor = self._bound.at(point)
            pairs = zip(exact, self._measured_in("value", self.typing.outputs), strict=True)
            allowed = [ranges.within(value, ulps, floor, dtype) for value, dtype in pairs]
        else:
            allowed = self._carried.ranges(_known(point))
            if self._own_program:
                own = self._evaluate(self._own_program, point)
                allowed = list(map(anchored, allowed, own, exact, self.typing.outputs))
        # A user's reference, such as x * (x > 0), may sign its zeros otherwise than the formula.
        if self._own_program and not self.op.is_standard:
            allowed = list(map(ranges.either_zero, allowed))
        final = map(ranges.narrowed, allowed, self.typing.outputs)
        return [Expected(*pair, floor) for pair in zip(exact, final, strict=True)]

    def law(self, parsed: Parsed) -> Carried:
        """The steps that give a law's truth, and then each value that it compares."""
        compared = [
            side
            for node in walk([parsed.root])
            if any(map(node.calls, COMPARISONS))
            for side in node.args
        ]
        typer = self.definitions.rounding
        roots = [typer.scalar(parsed, parsed.root, self.call, "bool")]
        return Carried(
            self.definitions, roots + [typer.scalar(parsed, each, self.call) for each in compared]
        )

    def _evaluate(self, program: Program, point: Point) -> list[Value]:
        return evaluate(program, point, self._finest, self.definitions.stand_in)

    @cached_property
    def _finest(self) -> str:
        """A result, or the gradient of an input, may be wider than the dtype of the call."""
        types = {self.typing.dtype, *self.typing.inputs, *self.typing.outputs}
        return "float64" if types & {"float64", "complex128"} else "float32"

    @cached_property
    def _has_reference(self) -> bool:
        return bool(self.op.reference(self.typing.dtype)) and not is_built_in(self.call)

    @cached_property
    def _bound(self) -> StatedBound | None:
        return self.definitions.stated(self.call, "value")

    @cached_property
    def _carried(self) -> Carried:
        return Carried(self.definitions, outputs_of(self.call))

    @cached_property
    def _own_program(self) -> Program | None:
        """The formula, where a reference stands beside it."""
        formula = self.op.formula(self.typing.dtype)
        if not formula or not self._has_reference:
            return None
        return self.definitions.program(self.definitions.exact.values(formula, self.call))

    def _measured_in(self, part: str, results: Sequence[str]) -> Sequence[str]:
        if "float16" in getattr(self.op.entry.ulp, part):
            return results
        return [dtypes.working(each) for each in results]

    # Gradients. A point then also has the gradient that flows into each output.

    @cached_property
    def incoming(self) -> dict[str, str]:
        """The name and dtype of the gradient that flows into each output."""
        pairs = zip(self.op.signature.outputs, self.typing.outputs, strict=True)
        return {f"d{spec.name}": dtype for spec, dtype in pairs}

    @cached_property
    def gradient_graphs(self) -> dict[str, Node]:
        """The declared or derived gradients. Empty if they are not formulas."""
        try:
            return derive.gradients(self.definitions.exact, self.call)
        except derive.NotDerivable:
            return {}

    @cached_property
    def gradient_program(self) -> Program:
        return self.definitions.program(list(self.gradient_graphs.values()))

    def declared(self, point: Point) -> dict[str, Value]:
        """The exact values of the op's gradient formulas."""
        outputs = zip(self.op.gradient_arguments, self.exact(point), strict=False)
        values = self._evaluate(self.gradient_program, {**point, **dict(outputs)})
        return dict(zip(self.gradient_graphs, values, strict=True))

    def slopes(
        self, point: Point, direction: Point, literal: bool = False, briefly: bool = False
    ) -> list[Value]:
        """The slope from the right and from the left, weighted by the incoming gradients."""
        program = self.literal_program if literal else self.program
        precisions = PRECISIONS[:3] if briefly else PRECISIONS
        found = slopes(program, point, direction, self._finest, precisions)
        sides = []
        for side in (found[: len(self.incoming)], found[len(self.incoming) :]):
            terms = [
                None if slope is None else slope * point[name]
                for slope, (name, dtype) in zip(side, self.incoming.items(), strict=True)
                if dtype in dtypes.FLOATING
            ]
            sides.append(None if any(each is None for each in terms) else mp.fsum(terms))
        return sides

    def derivative(self, point: Point, name: str, briefly: bool = False) -> Value:
        """The true gradient of an input, or None where there is none.

        `briefly` gives None in a flat tail too, where the slope takes thousands of bits to find.
        """
        if self._surrogate or not all(is_finite(point[each]) for each in self.inputs):
            return None
        return derivative(*self.slopes(point, {name: 1}, briefly=briefly))

    def is_differentiable(self, point: Point) -> bool:
        """Partial derivatives can exist without it, as those of sqrt(x * y) at the origin."""
        names = list(self.gradient_graphs)
        marks = {0, *self.landmarks}
        values = [point[name] for name in names]
        if len(names) == 1 or (
            len(set(values)) == len(values) and not marks & set(map(abs, values))
        ):
            return True
        partials = [self.derivative(point, name) for name in names]
        rates = [1 + index / 8 for index in range(len(names))]
        along = derivative(*self.slopes(point, dict(zip(names, rates, strict=True))))
        if along is None or any(each is None for each in partials):
            return False
        return bool(abs(along - mp.fdot(partials, rates)) <= 1e-12 * mp.fsum(map(abs, partials)))

    def _is_gross(self, point: Point, name: str, exact: Value) -> bool:
        """Whether a gradient's formula is further off than short constants can explain."""
        claim = self.declared(point)[name]
        if not is_finite(claim) or _is_near(claim, exact) or not self.is_differentiable(point):
            return False
        own = self.slopes(point, {name: 1}, literal=True)
        return not any(slope is not None and _is_near(claim, slope) for slope in own)

    def expected_gradients(self, point: Point) -> dict[str, Expected]:
        found = {}
        carried: dict[str, Range] = {}
        # With no stated bound, the derivative only guards against a wrong formula.
        moderate = all(not point[each] or 1e-9 < abs(point[each]) < 1e9 for each in self.inputs)
        worth_finding = moderate or self._gradient_bound
        for name in self.gradient_graphs:
            dtype = self.inputs[name]
            exact = (
                self.derivative(point, name, not self._gradient_bound) if worth_finding else None
            )
            floor = 0.0
            if self._gradient_bound and exact is not None:
                ulps, floor = self._gradient_bound.at(point)
                floor *= max(abs(point[each]) for each in self.incoming)
                # The saved output is a float16 too, so its gradient is measured in float16.
                allowed = ranges.within(
                    exact, min(ulps, 4) if dtype == "float16" else ulps, floor, dtype
                )
                if dtype == "float16":
                    allowed = ranges.hull([allowed, ranges.within(exact, ulps, floor, "float32")])
            else:
                carried = carried or self._carried_gradients(point)
                allowed = carried[name]
                astray = exact is not None and not _lies_in(exact, allowed, dtypes.working(dtype))
                if astray and self._is_gross(point, name, exact):
                    allowed = ranges.within(exact, 1, 0, dtype)
            found[name] = Expected(
                exact, ranges.either_zero(ranges.narrowed(allowed, dtype)), floor
            )
        return found

    def gradient_bound_at(self, point: Point, name: str) -> tuple[float, float] | None:
        """The ULP and the floor that are stated for an input's gradient."""
        return self._gradient_bound.at(point) if self._gradient_bound else None

    def _carried_gradients(self, point: Point) -> dict[str, Range]:
        known = _known(point)
        outputs = self._carried.ranges(known)
        saved = map(ranges.narrowed, outputs, self.typing.outputs)
        for name, *both in zip(self.op.gradient_arguments, outputs, saved, strict=False):
            known[name] = ranges.hull(both)
        return dict(zip(self.gradient_graphs, self._gradient_steps.ranges(known), strict=True))

    @cached_property
    def _surrogate(self) -> bool:
        return is_surrogate(self.op)

    @cached_property
    def _gradient_bound(self) -> StatedBound | None:
        return self.definitions.stated(self.call, "grad")

    @cached_property
    def _gradient_steps(self) -> Carried:
        graphs = derive.gradients(self.definitions.rounding, self.call)
        return Carried(self.definitions, list(graphs.values()), any_order=True)


def _known(point: Point) -> dict[str, Range]:
    return {name: ranges.only(value) for name, value in point.items()}


def conjuncts(root: Node) -> Iterator[Node]:
    for node in walk([root], lambda node: node.args if node.calls("logical_and") else ()):
        if not node.calls("logical_and"):
            yield node


def anchored(allowed: Range, own: Value, exact: Value, dtype: str) -> Range:
    """The error of a formula's steps, moved from the formula's exact value to its reference's."""
    if exact is None or own is None or (is_nan(own) and is_nan(exact)) or own == exact:
        return allowed
    dtype = dtypes.working(dtype)
    near = ranges.within(exact, 2, 0, dtype)
    if dtype not in FORMATS or not is_finite(own) or not is_finite(exact):
        return ranges.hull([allowed, near]) if _lies_in(own, near, dtype) else near
    if _lies_in(own, near, dtype):
        return ranges.hull([allowed, near])
    moved = []
    for each, old, new in zip(allowed, parts(own), parts(exact), strict=True):
        low, high = (rounded(end + mp.fsub(new, old), dtype) for end in (each.low, each.high))
        moved.append(Interval(low, high, each.nan))
    return ranges.hull([tuple(moved), near])


def _is_near(claim: Value, slope: Value) -> bool:
    return bool(abs(slope - claim) <= abs(slope) / 1000)


def _lies_in(value: Value, allowed: Range, dtype: str) -> bool:
    pairs = zip(parts(value), ranges.either_zero(allowed), strict=True)
    return dtype in FORMATS and all(rounded(part, dtype) in each for part, each in pairs)
