"""Splits a row program into stages: a loop over elements, folds of its results, one over rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from opwright_runtime import dtypes

from ..formula.inline import Program, array_args
from ..formula.levels import is_reduction
from ..formula.nodes import Node, walk
from ..formula.row_fusion import Folding, RowProgram
from ..formula.typer import Unfusable
from .c_source import cost, may_retry

# The limits of the runtime's driver.
MAX_ARRAYS = 32
MAX_SLOTS = 96
MAX_STAGES = 16
MAX_FOLDS = 16

# A value that takes more instructions than this is kept for a later stage, not computed again.
WORTH_KEEPING = 6
# A loop that takes more than this for a set of lanes gains too little from having a line loop too.
LINE_COST = 80


@dataclass(frozen=True)
class Slot:
    dtype: str
    level: str
    argument: str | None = None
    result: int | None = None


@dataclass(frozen=True)
class Step:
    program: Program
    slots: tuple[int, ...]  # of its leaves, then of its outputs


@dataclass(frozen=True)
class Stage:
    elements: Step | None
    folds: tuple[tuple[Folding, int, int], ...]  # each with its source and target slots
    rows: Step | None
    needs: int  # a bit for each earlier stage whose kept values it reads
    lines: Step | None = None  # does the same as `elements`, a line at a time
    summed: int = 0  # a bit for each fold whose source `lines` adds up, into its last slots


class Schedule:
    """Stage k folds the values that lie behind k - 1 folds. Element outputs come last."""

    def __init__(self, rows: RowProgram) -> None:
        self.slots: list[Slot] = []
        self._slot_of: dict[Node, int] = {}
        self._depth: dict[Node, int] = {}
        self._elements: set[Node] = set()
        self._varying: set[Node] = set()  # whatever depends on an input
        steps = rows.program.steps()
        for node in steps:
            args = array_args(node)
            self._depth[node] = max((self._depth[a] for a in args), default=0) + is_reduction(node)
            if node.kind == "input" or is_reduction(node) or self._varying.intersection(args):
                self._varying.add(node)
            given = node.kind == "input" and rows.inputs[node.head] == "element"
            if given or (not is_reduction(node) and self._elements.intersection(args)):
                self._elements.add(node)
        for node in sorted(
            (n for n in steps if n.kind == "input"), key=lambda n: n not in self._elements
        ):
            self._slot(node, rows.inputs[node.head] or "element", argument=node.head)

        last = max(self._depth.values()) + 1
        folds = [[n for n in rows.foldings if self._depth[n] == depth] for depth in range(last + 1)]
        # What each stage's two loops write, and where.
        by_element: list[list[tuple[Node, int]]] = [[] for _ in folds]
        by_row: list[list[tuple[Node, int]]] = [[] for _ in folds]
        for index, (node, level) in enumerate(zip(rows.program.outputs, rows.levels, strict=True)):
            # The gradient of an element may be the same along its row: the caller spreads it.
            spread = bool(rows.adders) and level == "element" and node not in self._elements
            if level == "element" and not spread:
                by_element[last].append((node, self._new(node, "element", result=index)))
                continue
            fresh = node not in self._slot_of
            slot = self._new(node, "kept" if spread else level or "kept", result=index)
            if fresh and is_reduction(node):
                self._slot_of[node] = slot
            else:
                by_row[self._depth[node]].append((node, slot))
        for node in rows.foldings:
            self._slot(node, "kept")

        sources = [each.args[0] for each in rows.foldings]
        shared = [
            a for n in steps if n in self._elements for a in array_args(n) if a in self._varying
        ]
        for node in (*sources, *shared, *(node for node, _ in by_element[last])):
            if node not in self._elements and node not in self._slot_of:
                by_row[self._depth[node]].append((node, self._slot(node, "kept")))
        for depth, group in enumerate(folds):
            for node in dict.fromkeys(each.args[0] for each in group):
                if node not in self._slot_of:
                    by_element[depth].append((node, self._new(node, "element")))
        self._make_stages(rows, folds, by_element, by_row)

    def _new(
        self, node: Node, level: str, argument: str | None = None, result: int | None = None
    ) -> int:
        self.slots.append(Slot(node.dtype or "", level, argument, result))
        return len(self.slots) - 1

    def _slot(self, node: Node, level: str, argument: str | None = None) -> int:
        if node not in self._slot_of:
            self._slot_of[node] = self._new(node, level, argument)
        return self._slot_of[node]

    def _make_stages(
        self,
        rows: RowProgram,
        folds: Sequence[Sequence[Node]],
        by_element: list[list[tuple[Node, int]]],
        by_row: Sequence[Sequence[tuple[Node, int]]],
    ) -> None:
        kept = self._keep(by_element)
        self.stages: list[Stage] = []
        numbers: dict[int, int] = {}  # of the stages that have work, by depth
        for depth, group in enumerate(folds):
            earlier = {node: slot for node, (made, slot) in kept.items() if made < depth}
            elements = self._step(by_element[depth], self._slot_of | earlier)
            needs = 0
            for leaf in (elements and elements.program.leaves) or ():
                if leaf in earlier:
                    number = numbers[kept[leaf][0]]
                    needs |= 1 << number | self.stages[number].needs
            where = self._slot_of | dict(by_element[depth])
            made = {node for node, slot in by_row[depth] if self._slot_of.get(node) == slot}
            known = {n: s for n, s in self._slot_of.items() if n not in made}
            stage = Stage(
                elements,
                tuple((rows.foldings[n], where[n.args[0]], self._slot_of[n]) for n in group),
                self._step(by_row[depth], known),
                needs,
            )
            if stage.elements or stage.folds or stage.rows:
                numbers[depth] = len(self.stages)
                self.stages.append(stage)
        arrays = sum(each.argument is not None or each.result is not None for each in self.slots)
        if (
            arrays > MAX_ARRAYS
            or len(self.slots) > MAX_SLOTS
            or len(self.stages) > MAX_STAGES
            or max(map(len, folds)) > MAX_FOLDS
        ):
            raise Unfusable("it has too many reductions or arrays for one kernel")
        self.stages = [self._with_lines(each) for each in self.stages]

    def _with_lines(self, stage: Stage) -> Stage:
        """A line loop holds rows' values and sums in registers, where a plain one needs buffers."""
        if not stage.elements or len(self.slots) + len(stage.folds) > MAX_SLOTS:
            return stage
        program, slots = stage.elements.program, stage.elements.slots
        leaves = program.leaves or ()
        written = dict(zip(slots[len(leaves) :], program.outputs, strict=True))
        sums = {
            index: source
            for index, (folding, source, _) in enumerate(stage.folds)
            if folding.adds and source in written
        }
        by_row = frozenset(leaves) - self._elements
        steps = [each for each in program.steps() if each not in leaves]
        sizes = [dtypes.DTYPES[self.slots[each].dtype].itemsize for each in slots]
        too_costly = sum(map(cost, steps)) * max(sizes) > LINE_COST * min(sizes)
        # It would gather the flag of a step that may retry once for each vector.
        if not (sums or by_row) or too_costly or any(map(may_retry, steps)):
            return stage
        wanted = {source for i, (_, source, _) in enumerate(stage.folds) if i not in sums}
        wanted.update(*(s.elements.slots for s in self.stages if s.elements and s is not stage))
        stored = [each for each in written if each in wanted or each not in sums.values()]
        outputs = tuple(written[each] for each in (*stored, *sums.values()))
        partials = [self._new(written[each], "element") for each in sums.values()]
        lines = Step(
            Program(outputs, leaves, by_row=by_row, sums=len(sums)),
            (*slots[: len(leaves)], *stored, *partials),
        )
        return replace(stage, lines=lines, summed=sum(1 << index for index in sums))

    def _keep(self, by_element: list[list[tuple[Node, int]]]) -> dict[Node, tuple[int, int]]:
        """Has stages also write the costly values that later ones use: their depths and slots."""
        made: dict[Node, int] = {}
        costs: dict[Node, int] = {}
        kept: dict[Node, tuple[int, int]] = {}

        def is_kept(node: Node) -> bool:
            return node in made and costs[node] > WORTH_KEEPING

        def children(node: Node) -> Iterable[Node]:
            return () if node not in self._elements or is_kept(node) else array_args(node)

        for depth, written in enumerate(by_element):
            nodes = [n for n in walk([n for n, _ in written], children) if n in self._elements]
            for node in filter(is_kept, nodes):
                if node not in kept:
                    writes = by_element[made[node]]
                    if node not in dict(writes):
                        writes.append((node, self._new(node, "element")))
                    kept[node] = (made[node], dict(writes)[node])
            for node in nodes:
                if node not in made:
                    below = sum(costs.get(each, 0) for each in array_args(node))
                    costs[node] = 0 if node.kind == "input" else min(cost(node) + below, 1000)
                    made[node] = depth
        return kept

    def _step(self, written: Sequence[tuple[Node, int]], known: dict[Node, int]) -> Step | None:
        if not written:
            return None
        outputs = tuple(node for node, _ in written)
        reached = walk(outputs, lambda node: () if node in known else array_args(node))
        leaves = tuple(node for node in reached if node in known)
        slots = (*(known[each] for each in leaves), *(slot for _, slot in written))
        on_rows = self.slots[written[0][1]].level != "element"
        return Step(Program(outputs, leaves, on_rows=on_rows), slots)
