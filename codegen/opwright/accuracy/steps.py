"""Follows rounding errors through a formula, giving the step at which each point lost digits."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opwright_runtime import dtypes

from ..diagnostics import Span
from ..formula import derive
from ..formula.nodes import Node
from ..formula.parser import Parsed
from ..formula.typer import outputs_of, typing_of
from ..oracle import points
from ..oracle.bound_typer import BoundTyper
from ..oracle.estimate import Array, Columns, estimate, is_quick
from ..oracle.program import flatten
from .probe import Probe, Quantity

KINDS = ("overflows", "underflows", "cancels", "magnifies rounding errors")
LOSS = 256  # the ULP past which a step has lost something worth telling


class _Locator(BoundTyper):
    """Remembers where in an op's catalogue each typed step was written."""

    def __init__(self, probe: Probe) -> None:
        super().__init__(probe.op.registry, probe.truth.definitions.exact.holds, exact=True)
        self._file = probe.op.entry.at().file
        self._reading: Parsed | None = None
        self.spans: dict[Node, Span] = {}

    def apply(
        self, parsed: Parsed, roots: Sequence[Node], names: Mapping[str, Node], dtype: str
    ) -> list[Node]:
        self._reading = parsed if parsed.source.text.span.file == self._file else None
        return super().apply(parsed, roots, names, dtype)

    def _step(self, node: Node, args: list[Node], names: Mapping[str, Node], dtype: str) -> Node:
        step = super()._step(node, args, names, dtype)
        if self._reading and node.kind != "input" and step not in self.spans:
            self.spans[step] = self._reading.span(node)
        return step


class Steps:
    """The steps of an op's formula and gradients, and of the author's formulas that they call."""

    def __init__(self, probe: Probe) -> None:
        self._probe, call = probe, probe.truth.call
        self._typer = _Locator(probe)
        outputs = [spec.name for spec in probe.op.signature.outputs]
        flatten(
            outputs_of(call), self._expand
        )  # first, so that shared steps are placed in the formula
        roots = {Quantity("value", n): o for n, o in zip(outputs, outputs_of(call), strict=True)}
        if any(each.part == "grad" for each in probe.dtypes):
            graphs = derive.gradients(self._typer, call)
            roots |= {Quantity("grad", name): graph for name, graph in graphs.items()}
        program = flatten(list(roots.values()), self._expand)
        self.steps = program.steps
        self.places = dict(zip(roots, program.outputs, strict=True))
        self._saved = dict(zip(outputs, program.outputs, strict=False))
        self._forward = probe.truth.definitions.program(outputs_of(call), literal=True)
        self._arrays = [place for place, (node, _) in enumerate(self.steps) if node.dtype]
        self._all = probe.truth.definitions.program(
            [self.steps[place][0] for place in self._arrays], literal=True
        )

    @property
    def can_be_traced(self) -> bool:
        return is_quick(self._all)

    def _expand(self, call: Node) -> Sequence[Node] | None:
        op, dtype = call.head, typing_of(call).dtype
        formula = op.formula(dtype)
        own = op.registry is self._probe.op.registry and not op.bound("value", dtype)
        return (
            self._typer.values(formula, call) if formula and (own or op is self._probe.op) else None
        )

    def span(self, place: int) -> Span | None:
        """None for a step of a derived gradient, which nobody wrote."""
        node = self.steps[place][0]
        return self._typer.spans.get(node.args[0] if node.kind == "cast" else node)

    def values(self, columns: Columns, wide: bool) -> dict[int, Array]:
        """Each step, in the kernel's precision or in a wider one."""
        extended = wide and self._probe.dtype == "float64"
        outputs = estimate(self._forward, columns, wide, extended)
        known: dict[str, Any] = columns | dict.fromkeys(self._probe.seeds, np.ones(1))
        known |= zip(self._saved, outputs, strict=True)
        return dict(zip(self._arrays, estimate(self._all, known, wide, extended), strict=True))

    def culprits(self, columns: Columns, wide: Mapping[int, Array]) -> dict[Quantity, Array]:
        """At each point, `place * len(KINDS) + kind` of the step at fault, or -1 if none is."""
        narrow, count = self.values(columns, wide=False), points.length(columns)
        errors: dict[int, Array] = {}
        blame: dict[int, Array] = {}
        with np.errstate(all="ignore"):
            for place, (node, operands) in enumerate(self.steps):
                if node.dtype not in dtypes.FLOATING:
                    continue
                info, size = np.finfo(node.dtype), abs(wide[place])
                error = abs(narrow[place] - wide[place]) / size / info.eps
                right = ~np.isfinite(size) | (narrow[place] == wide[place])
                errors[place] = np.where(right, 0, np.where(np.isnan(error), np.inf, error))
                sums = node.calls("add") or node.calls("subtract") or node.calls("_multiply_add")
                kind = np.select(
                    [size > info.max, (size > 0) & (size < info.tiny)], [0, 1], 3 - sums
                )
                blame[place], largest = place * len(KINDS) + kind, np.full(count, float(LOSS))
                if node.kind == "input" and node.head in self._saved:
                    operands = (self._saved[node.head],)
                for position, each in enumerate(operands):
                    if each not in errors:
                        continue
                    brought = errors[each]
                    if sums:
                        brought = brought * np.minimum(abs(wide[each]) / size, 1)
                    elif node.calls("where"):
                        brought = np.where(narrow[operands[0]] == (position == 1), brought, 0)
                    blame[place] = np.where(brought > largest, blame[each], blame[place])
                    largest = np.fmax(largest, brought)
        return {
            quantity: np.where(errors[place] > LOSS, blame[place], -1)
            for quantity, place in self.places.items()
            if place in errors
        }
