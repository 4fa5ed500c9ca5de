"""The C file of an op: one loop for each distinct program, and what Python must know to call it."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from opwright_runtime import dtypes

from ..formula.fusion import Variant
from ..formula.inline import Program
from ..formula.nodes import Node
from ..formula.registry import Op, Registry
from .c_source import Printer, c_literal, c_type, cost, may_retry
from .rendering import render, stem

VECTOR_BYTES = 64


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
    symbol: str = field(default="", compare=False)


class KernelFile:
    def __init__(self, op: Op, variants: Sequence[Variant]) -> None:
        self.op = op
        self._printer = Printer()
        self._arguments = [*(each.name for each in op.signature.inputs), *op.gradient_arguments]
        self._distinct: dict[Loop, Loop] = {}
        self._labels: Counter[str] = Counter()
        self.loops: dict[Program, Loop] = {}
        for variant in variants:
            dtype = dtypes.working(variant.typing.dtype)
            self._add(variant.forward, dtype)
            if variant.backward:
                self._add(variant.backward, f"{dtype}_backward")
        self.libraries = tuple(self._printer.libraries)
        code = render("loops.c.j2", printer=self._printer, loops=self._distinct)
        self.digest = hashlib.sha256(code.encode()).hexdigest()[:16]
        self.text = render("op.c.j2", op=op, printer=self._printer, code=code, digest=self.digest)

    def _add(self, program: Program, label: str) -> None:
        loop = self._loop(program)
        if loop not in self._distinct:
            self._labels[label] += 1
            suffix = f"_{self._labels[label]}" if self._labels[label] > 1 else ""
            named = replace(loop, symbol=f"ow_{stem(self.op.name)}__{label}{suffix}")
            self._distinct[named] = named
        self.loops[program] = self._distinct[loop]

    def _loop(self, program: Program) -> Loop:
        steps = program.steps()
        inputs = [each for each in steps if each.kind == "input"]
        inputs.sort(key=lambda each: self._arguments.index(each.head))
        names = {each: f"{stem(each.head)}_" for each in inputs}
        setup, statements = [], []
        for index, each in enumerate(inputs):
            setup.append(f"const {c_type(each)} *in{index} = data[{index}];")
            truth = " != 0" if each.dtype == "bool" else ""
            statements.append(f"const {c_type(each)} {names[each]} = in{index}[i]{truth};")
        for index, each in enumerate(program.outputs):
            setup.append(f"{c_type(each)} *out{index} = data[{len(inputs) + index}];")

        scalars: list[Node] = []
        for step in steps:
            kind = c_type(step)
            if step.number is not None:
                names[step] = c_literal(step.number, step.dtype or "")
            elif step.kind == "cast" and not step.args[0].is_array:
                names[step] = f"s{len(scalars)}"
                setup.append(f"const {kind} {names[step]} = OW_SCALAR({kind}, {len(scalars)});")
                scalars.append(step)
            elif step.kind != "input":
                names[step] = f"t{len(statements) - len(inputs)}"
                value = self._printer.expression(step, names.__getitem__)
                statements.append(f"const {kind} {names[step]} = {value};")
        statements += [f"ow_lane->flags |= {names[c]} ? 0 : OW_REFUSED;" for c in program.checks]
        statements += [f"out{i}[i] = {names[each]};" for i, each in enumerate(program.outputs)]

        narrowest = min(dtypes.DTYPES[e.dtype or ""].itemsize for e in (*inputs, *program.outputs))
        return Loop(
            reads=tuple(self._arguments.index(each.head) for each in inputs),
            writes=tuple(each.dtype or "" for each in program.outputs),
            scalars=tuple(scalars),
            setup=tuple(setup),
            statements=tuple(statements),
            lanes=VECTOR_BYTES // narrowest,
            cost=sum(map(cost, steps)),
            retries=any(map(may_retry, steps)),
            refuses=bool(program.checks),
        )


def package_digest(sources: Mapping[str, str]) -> str:
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16]


def identity_file(registry: Registry, digest: str) -> str:
    """The C that tells the runtime which sources a binary was built from."""
    return render("identity.c.j2", registry=registry, digest=digest)
