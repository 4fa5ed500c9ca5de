"""The C file of an op: one loop for each distinct program, and what Python must know to call it."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from opwright_runtime import dtypes

from ..formula.fusion import Fusion
from ..formula.inline import Program
from ..formula.nodes import Node
from ..formula.registry import Op, Registry
from ..formula.row_fusion import Folding, RowProgram
from ..formula.typer import Unfusable
from .c_source import Printer, c_literal, c_type, cost, may_retry, tests_alone, truncations
from .rendering import render, stem
from .stages import Schedule

VECTOR_BYTES = 64
_FLAGS_BYTES = 4
# How many vectors a loop of some cost takes abreast. A cheaper one waits for memory. A costlier one
# has a scalar call, or enough steps that do not wait for each other, and is slow to compile.
_ABREAST = {range(20, 200): 4, range(200, 400): 2}
_INEXACT = dtypes.FLOATING + dtypes.COMPLEX
_ZERO = "OW_DECLARE_ZERO;"


@dataclass(frozen=True)
class Loop:
    """Loops that compute the same thing are equal, whatever they are called."""

    reads: tuple[int, ...]  # positions among the inputs, outputs and incoming gradients
    writes: tuple[str, ...]
    scalars: tuple[Node, ...]
    setup: tuple[str, ...]
    statements: tuple[str, ...]
    lanes: int
    abreast: int  # the elements that it takes at once, while there are that many
    cost: int
    retries: bool
    refuses: bool
    each_line: tuple[str, ...]  # these two are only in a line loop
    after_line: tuple[str, ...]
    shortcuts: tuple[tuple[int, float, "Loop"], ...] = ()
    symbol: str = field(default="", compare=False)


@dataclass(frozen=True)
class FoldCode:
    """A reduction or a scan. Those that compute the same thing are equal."""

    type: str
    statements: tuple[str, ...]
    identity: str | None
    scan: bool
    commutative: bool
    position: bool


class KernelFile:
    def __init__(self, op: Op, fusion: Fusion) -> None:
        self.op = op
        self.arguments = [*(each.name for each in op.signature.inputs), *op.gradient_arguments]
        self._printer = Printer()
        self._distinct: dict[Loop, Loop] = {}
        self._fold_code: dict[FoldCode, str] = {}
        self._labels: Counter[str] = Counter()
        self.loops: dict[Program, Loop] = {}
        self.foldings: dict[Folding, str] = {}
        self.schedules: dict[RowProgram, Schedule] = {}
        for variant in fusion.variants:
            dtype = dtypes.working(variant.typing.dtype)
            self._add(variant.forward, dtype)
            if variant.backward:
                self._add(variant.backward, f"{dtype}_backward")
        for by_rows in fusion.row_variants:
            dtype = dtypes.working(by_rows.typing.dtype)
            with suppress(Unfusable):
                self._add_rows(by_rows.programs.forward, dtype)
                if by_rows.programs.backward:
                    self._add_rows(by_rows.programs.backward, f"{dtype}_backward")
        self.libraries = tuple(self._printer.libraries)
        code = render(
            "loops.c.j2", printer=self._printer, loops=self._distinct, folds=self._fold_code
        )
        self.digest = hashlib.sha256(code.encode()).hexdigest()[:16]
        self.text = render("op.c.j2", op=op, printer=self._printer, code=code, digest=self.digest)

    def has(self, rows: RowProgram | Folding | None) -> bool:
        return rows in self.schedules or rows in self.foldings

    def _symbol(self, label: str) -> str:
        self._labels[label] += 1
        suffix = f"_{self._labels[label]}" if self._labels[label] > 1 else ""
        return f"ow_{stem(self.op.name)}__{label}{suffix}"

    def _add(self, program: Program, label: str) -> None:
        for _, _, quicker in program.shortcuts:
            self._add(quicker, f"{label}_shortcut")
        shortcuts = tuple(
            (index, value, self.loops[each]) for index, value, each in program.shortcuts
        )
        loop = replace(self._loop(program), shortcuts=shortcuts)
        if loop not in self._distinct:
            named = replace(loop, symbol=self._symbol(label))
            self._distinct[named] = named
        self.loops[program] = self._distinct[loop]

    def _add_rows(self, rows: RowProgram | Folding, label: str) -> None:
        if isinstance(rows, Folding):
            self._add_folding(rows)
            return
        self.schedules[rows] = schedule = Schedule(rows)
        for stage in schedule.stages:
            for kind in ("elements", "lines", "rows"):
                if step := getattr(stage, kind):
                    self._add(step.program, f"{label}_{kind}")
            for folding, _, _ in stage.folds:
                self._add_folding(folding)
        for slot in schedule.slots:
            if slot.result is not None and slot.level == "element" and rows.adders:
                self._add_folding(rows.adders[slot.dtype])

    def _add_folding(self, folding: Folding) -> None:
        operands, (result,) = folding.combine.leaves or (), folding.combine.outputs
        form = "({} != 0)" if folding.dtype == "bool" else "{}"
        names = {each: form.format(each.head.lstrip("_")) for each in operands}
        setup: list[str] = []
        statements = self._statements(folding.combine, names, setup, [])
        code = FoldCode(
            c_type(result),
            (*setup, *statements, f"return {names[result]};"),
            c_literal(folding.identity.number, folding.dtype) if folding.identity else None,
            folding.scan,
            folding.commutative,
            folding.position,
        )
        if code not in self._fold_code:
            label = stem(folding.name).replace("__", "_").lstrip("_")
            self._fold_code[code] = self._symbol(f"fold_{label}_{folding.dtype}")
        self.foldings[folding] = self._fold_code[code]

    def _statements(
        self, program: Program, names: dict[Node, str], setup: list[str], scalars: list[Node]
    ) -> list[str]:
        """Prints the steps that have no name yet, and adds to the other three arguments."""
        statements: list[str] = []
        steps = program.steps()
        tested = {arg for step in steps for arg in step.args if tests_alone(step, arg)}
        truncated = truncations(steps)
        for step in steps:
            kind = c_type(step)
            if step in names:
                continue
            if step.number is not None:
                names[step] = c_literal(step.number, step.dtype or "")
            elif step.kind == "cast" and not step.args[0].is_array:
                names[step] = f"s{len(scalars)}"
                setup.append(f"const {kind} {names[step]} = OW_SCALAR({kind}, {len(scalars)});")
                scalars.append(step)
                if step in tested and step.dtype in dtypes.FLOATING:
                    setup += [] if _ZERO in setup else [_ZERO]
                    value, names[step] = f"OW_VARYING({names[step]})", f"t{len(statements)}"
                    statements.append(f"const {kind} {names[step]} = {value};")
            else:
                names[step] = f"t{len(statements)}"
                given = {each: names[each] for each in step.args if each in names}
                for source in truncated.intersection(step.args if step.dtype in _INEXACT else ()):
                    # gcc 12 makes trunc(x) of (double)(int)x, and so -0.0 of -0.5.
                    setup += [] if _ZERO in setup else [_ZERO]
                    given[source] = f"({given[source]} | ({c_type(source)})ow_zero)"
                value = self._printer.expression(step, given.__getitem__)
                statements.append(f"const {kind} {names[step]} = {value};")
        return statements

    def _loop(self, program: Program) -> Loop:
        steps = program.steps()
        if program.leaves is None:
            inputs = [each for each in steps if each.kind == "input"]
            inputs.sort(key=lambda each: self.arguments.index(each.head))
            reads = [self.arguments.index(each.head) for each in inputs]
        else:
            inputs, reads = list(program.leaves), list(range(len(program.leaves)))
        names = {
            each: f"{stem(each.head)}_" if each.kind == "input" else f"v{index}"
            for index, each in enumerate(inputs)
        }
        computed = [each for each in steps if each not in inputs]
        retries, total = any(map(may_retry, computed)), sum(map(cost, computed))
        by_line = bool(program.by_row or program.sums)
        lanes, abreast = _widths(program, inputs, total, flags=retries or bool(program.checks))
        stored = len(program.outputs) - program.sums
        place = "OW_LINE({})" if by_line else "data[{}]"

        places, statements, after_line = [], [], []
        for index, each in enumerate(inputs):
            kind, data, at = c_type(each), place.format(index), "i"
            if each in program.by_row:
                places.append(f"OW_EVERY_LANE({kind}, in{index}, {abreast}, *({kind} *){data})")
                at = "lane"
            else:
                places.append(f"const {kind} *in{index} = {data};")
            truth = " != 0" if each.dtype == "bool" else ""
            statements.append(f"const {kind} {names[each]} = in{index}[{at}]{truth};")
        setup: list[str] = []
        scalars: list[Node] = []
        statements += self._statements(program, names, setup, scalars)
        statements += [f"ow_lane->flags |= {names[c]} ? 0 : OW_REFUSED;" for c in program.checks]
        for index, each in enumerate(program.outputs):
            kind, operand = c_type(each), len(inputs) + index
            if index < stored:
                places.append(f"{kind} *out{index} = {place.format(operand)};")
                statements.append(f"out{index}[i] = {names[each]};")
            else:
                places.append(f"OW_EVERY_LANE({kind}, sums{index}, {abreast}, -0.0)")
                statements.append(f"OW_ADD(sums{index}, {names[each]});")
                after_line.append(f"OW_STORE_SUM({operand}, sums{index}, {lanes}, {abreast})")
        lines = f"const ow_lines *lines = data[{len(inputs) + len(program.outputs)}];"

        return Loop(
            reads=tuple(reads),
            writes=tuple(each.dtype or "" for each in program.outputs),
            scalars=tuple(scalars),
            setup=(*([lines] if by_line else places), *setup),
            statements=tuple(statements),
            lanes=lanes,
            abreast=abreast,
            cost=total,
            retries=retries,
            refuses=bool(program.checks),
            each_line=tuple(places) if by_line else (),
            after_line=tuple(after_line),
        )


def _widths(program: Program, inputs: Sequence[Node], total: int, flags: bool) -> tuple[int, int]:
    """A loop's lanes, which fill a vector of its narrowest operand, and its elements abreast."""
    sizes = [dtypes.DTYPES[each.dtype or ""].itemsize for each in (*inputs, *program.outputs)]
    lanes = VECTOR_BYTES // min(*sizes, _FLAGS_BYTES if flags else VECTOR_BYTES)
    kinds = {each.dtype or "" for each in program.steps()}
    vectors = next((count for costs, count in _ABREAST.items() if total in costs), 1)
    if program.on_rows or not kinds.intersection(_INEXACT):
        vectors = 1
    if program.sums:  # each addition waits for the last one in its lane
        vectors = 4
    widest = max(dtypes.DTYPES[each].itemsize for each in kinds)
    return lanes, max(lanes, min(VECTOR_BYTES, vectors * VECTOR_BYTES // widest))


def package_digest(sources: Mapping[str, str]) -> str:
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16]


def identity_file(registry: Registry, digest: str) -> str:
    """The C that tells the runtime which sources a binary was built from."""
    return render("identity.c.j2", registry=registry, digest=digest)
