"""The C file of an op: one loop for each distinct program, and what Python must know to call it."""

import hashlib
from collections import Counter
from collections.abc import Mapping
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
    cost: int
    retries: bool
    refuses: bool
    repeats: tuple[str, ...]  # the pointers to rows' values, which may stay on one set of lanes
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
            for step, kind in ((stage.elements, "elements"), (stage.rows, "rows")):
                if step:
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
        retries = any(may_retry(each) for each in steps if each not in inputs)
        repeated = () if retries else program.by_row  # its flags would be gathered for each vector
        setup, statements = [], []
        if repeated:
            last = len(inputs) + len(program.outputs)
            setup.append(f"const int spread = data[{last}] == OW_ROW_VALUES_SPREAD;")
        for index, each in enumerate(inputs):
            setup.append(f"const {c_type(each)} *in{index} = data[{index}];")
            truth = " != 0" if each.dtype == "bool" else ""
            at = "lane" if each in repeated else "i"
            statements.append(f"const {c_type(each)} {names[each]} = in{index}[{at}]{truth};")
        for index, each in enumerate(program.outputs):
            setup.append(f"{c_type(each)} *out{index} = data[{len(inputs) + index}];")

        scalars: list[Node] = []
        statements += self._statements(program, names, setup, scalars)
        statements += [f"ow_lane->flags |= {names[c]} ? 0 : OW_REFUSED;" for c in program.checks]
        statements += [f"out{i}[i] = {names[each]};" for i, each in enumerate(program.outputs)]

        narrowest = min(dtypes.DTYPES[e.dtype or ""].itemsize for e in (*inputs, *program.outputs))
        return Loop(
            reads=tuple(reads),
            writes=tuple(each.dtype or "" for each in program.outputs),
            scalars=tuple(scalars),
            setup=tuple(setup),
            statements=tuple(statements),
            lanes=VECTOR_BYTES // narrowest,
            cost=sum(cost(each) for each in steps if each not in inputs),
            retries=retries,
            repeats=tuple(f"in{i}" for i, each in enumerate(inputs) if each in repeated),
            refuses=bool(program.checks),
        )


def package_digest(sources: Mapping[str, str]) -> str:
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16]


def identity_file(registry: Registry, digest: str) -> str:
    """The C that tells the runtime which sources a binary was built from."""
    return render("identity.c.j2", registry=registry, digest=digest)
