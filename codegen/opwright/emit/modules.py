"""The Python module of an op: its wrapper, its bodies as functions, and the table of its loops."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from opwright_runtime import dtypes

from ..catalogue.model import Cases, Fold, Kernel
from ..formula.folds import OPERANDS, combination
from ..formula.fusion import Fusion, RowVariant, Variant
from ..formula.inline import Program
from ..formula.levels import LENGTH
from ..formula.nodes import Node, constant, make, walk
from ..formula.parser import Parsed
from ..formula.registry import Op
from ..formula.source import code_lines
from . import prose
from .kernels import KernelFile, Loop
from .python_source import formula_lines, free_names, op_bindings, values_read
from .rendering import literal, render, stem, tuple_of
from .row_tables import row_program_source


def op_module(op: Op, fusion: Fusion, kernels: KernelFile | None) -> str:
    return _Module(op, fusion, kernels).text()


class _Module:
    def __init__(self, op: Op, fusion: Fusion, kernels: KernelFile | None) -> None:
        self.op = op
        self.variants = fusion.variants
        self.partly_fused = fusion.obstacle is not None
        self.row_variants = fusion.row_variants
        self.programs: dict[tuple[str, ...], str] = {}  # the arguments of a RowProgram -> name
        self.kernels = kernels
        self.functions: dict[tuple[str, str], str] = {}  # (parameters, body) -> name
        self.loops: dict[Loop, str] = {}  # each as the source of its runtime form

    def text(self) -> str:
        op, entry = self.op, self.op.entry
        kernel = entry.body if isinstance(entry.body, Kernel) else None
        context = ("_ow", "_own", "_dtype", *op.signature.names)
        tables = {"formula": self.formulas("_formula", context, op.formula)}
        for target in ("numpy", "torch", "jax") if kernel else ():
            tables[target] = self.code(target, getattr(kernel, target))
        tables["requires"] = self.by_dtype(op.signature.dtypes, self.condition)
        fold = self.fold(entry.body) if isinstance(entry.body, Fold) else None
        gradients = {name: self.gradient(name) for name in op.differentiable}
        variants = [self.variant(each) for each in self.variants]
        shape = op.shape and self.function(
            "_shape", op.signature.names, [f"return _shapes.{op.shape}"]
        )
        row_variants = [text for each in self.row_variants if (text := self.row_variant(each))]
        code = "\n".join(body for _, body in self.functions)
        return render(
            "op.py.j2",
            op=op,
            imports=sorted(kernel.imports) if kernel else [],
            uses_numpy=any("np" in free_names(each)[0] for each in entry.python_texts),
            shape=shape,
            uses_scalars="_scalars." in code,
            functions=[(name, *key) for key, name in self.functions.items()],
            parameters=prose.parameter_list(entry, scope=[op.name]),
            doc=textwrap.indent(prose.numpydoc(entry), " " * 8).lstrip() + " " * 8,
            inputs=tuple_of(each.name for each in op.signature.inputs),
            params=tuple_of(each.name for each in op.signature.params),
            signature=_fields(op.signature),
            tables={key: _dict(table) for key, table in tables.items() if table},
            fold=fold,
            gradients=gradients,
            loops=[(_loop_name(loop), source) for loop, source in self.loops.items()],
            programs=self.programs,
            variants=variants,
            row_variants=row_variants,
            digest=self.kernels.digest if self.kernels else "",
        )

    def function(self, label: str, parameters: Iterable[str], lines: Iterable[str]) -> str:
        """Defines a function, unless an equal one has been, and gives its name."""
        key = (", ".join(parameters), "\n".join(lines))
        if key not in self.functions:
            while label in self.functions.values():
                label += f"_{len(self.functions)}"
            self.functions[key] = label
        return self.functions[key]

    def graph(self, label: str, parameters: Sequence[str], root: Node, labels: Any = None) -> str:
        return self.function(label, parameters, formula_lines(root, labels or {}, parameters))

    def by_dtype(self, among: Iterable[str], value: Callable[[str], str | None]) -> dict[str, str]:
        """A table for `dtypes.pick`, with as few keys as it can have."""
        values = {dtype: value(dtype) for dtype in among}
        table: dict[str, str] = {}
        for each in dict.fromkeys(values.values()):
            members = [dtype for dtype in values if values[dtype] == each]
            if each is not None:
                keys = ["all"] if len(members) == len(values) else dtypes.describe(members)
                table |= dict.fromkeys(keys, each)
        return table

    def formulas(
        self,
        label: str,
        parameters: Sequence[str],
        formula: Callable[[str], Parsed | None],
        among: Iterable[str] | None = None,
    ) -> dict[str, str]:
        names: dict[Parsed | None, str | None] = {None: None}

        def name(dtype: str) -> str | None:
            parsed = formula(dtype)
            if parsed and parsed not in names:
                body = self.op.formula(dtype)
                labels = {**(body.labels if body else {}), **parsed.labels}
                names[parsed] = self.graph(label, parameters, parsed.root, labels)
            return names[parsed]

        return self.by_dtype(among or self.op.signature.dtypes, name)

    def code(self, target: str, cases: Cases) -> dict[str, str]:
        """A kernel's text. Its framework is imported inside it, so only when it is needed."""
        imports = {"torch": "import torch", "jax": "import jax", "jnp": "import jax.numpy as jnp"}
        table = {}
        for key, text in cases.items():
            read = free_names(text)[0] - set(self.op.arguments)
            lines = [line for name, line in imports.items() if name in read] + code_lines(text)
            table[key] = self.function(f"_{target}", self.op.signature.names, lines)
        return table

    def fold(self, body: Fold) -> str:
        names = self.op.signature.names
        context = ("_ow", "_own", "_dtype")
        combine = self.graph("_combine", (*context, *OPERANDS, *names[1:]), combination(self.op))
        items = [literal(body.kind), combine]
        if body.identity:
            items.append(_dict(self.formulas("_identity", (*context, *names), self.op.identity)))
        return f"_d.Fold({', '.join(items)}{', position=True' * body.position})"

    def condition(self, dtype: str) -> str | None:
        parsed = self.op.requires(dtype)
        if parsed is None:
            return None
        parameters = ("_ow", "_own", "_dtype", *self.op.signature.names)
        test = self.graph("_requires", parameters, parsed.root, parsed.labels)
        text = literal(" ".join(parsed.source.code.split()))
        return f"_d.Condition({text}, {test}{', on_elements=True' * parsed.root.is_array})"

    def gradient(self, name: str) -> str:
        op, declared = self.op, self.op.entry.grads.get(name)
        values = [each.name for each in op.signature.inputs]
        values += [each.name for each in op.signature.outputs]
        parameters = ("_ow", "_own", "_dtype", *op.signature.names, *op.gradient_arguments)
        label = f"_gradient_{stem(name)}"
        table: dict[str, str] = {}
        if declared is None:
            read = self.read_by_derived(name)
        elif declared.kind == "python":
            read = {word for text in declared.cases.values() for word in values_read(op, text)}
            for key, text in declared.cases.items():
                table[key] = self.function(
                    label, parameters, op_bindings(op, text) + code_lines(text)
                )
        else:
            among = op.gradient_dtypes
            table = self.formulas(label, parameters, lambda dtype: op.gradient(name, dtype), among)
            parsed = [op.gradient(name, dtype) for dtype in among]
            read = _values_read(each.root for each in parsed if each)
        needs = literal(tuple(each for each in values if each in read))
        kind = declared.kind if declared else "derived"
        return f'_d.Gradient("{kind}", {needs}{f", {_dict(table)}" if table else ""})'

    def read_by_derived(self, name: str) -> set[str]:
        """The inputs that the backward loops read for one gradient: all, if a case has no loop."""
        everything = {each.name for each in self.op.signature.inputs}
        cases = [each for each in self.variants if each.typing.dtype in self.op.gradient_dtypes]
        missing = set(self.op.gradient_dtypes) - {each.typing.dtype for each in cases}
        if missing or self.partly_fused or not all(each.backward for each in cases):
            return everything
        return _values_read(
            each.backward.outputs[each.gradients.index(name)]
            for each in cases
            if each.backward and name in each.gradients
        )

    def variant(self, variant: Variant) -> str:
        typing = variant.typing
        items = [literal(typing.dtype), literal(typing.inputs), self.loop(variant.forward)]
        if variant.backward:
            items += [self.loop(variant.backward), literal(variant.gradients)]
        if variant.when is not constant(True):
            items.append(f"when={self.on_params('_when', variant.when)}")
        return ", ".join(items)

    def row_variant(self, variant: RowVariant) -> str | None:
        kernels, typing, programs = self.kernels, variant.typing, variant.programs
        if not kernels or not kernels.has(programs.forward):
            return None

        def program(rows: Any, label: str) -> str:
            source = tuple(row_program_source(rows, kernels, self.declare))
            return self.programs.setdefault(source, f"_{label}_{len(self.programs) + 1}")

        items = [literal(typing.dtype), literal(typing.inputs)]
        items += [self.on_params("_axis", programs.axis), program(programs.forward, "forward")]
        if kernels.has(programs.backward):
            items += [program(programs.backward, "backward"), literal(programs.gradients)]
        if variant.when is not constant(True):
            items.append(f"when={self.on_params('_when', variant.when)}")
        return ", ".join(items)

    def on_params(self, label: str, root: Node) -> str:
        signature = self.op.signature
        names = [each.name for each in signature.params]
        given = (LENGTH.head.name, *signature.names) if self.row_variants else names
        return self.graph(label, ("_ow", "_own", *given), root)

    def loop(self, program: Program) -> str:
        return self.declare(
            (self.kernels.loops if self.kernels else {})[program], lambda node: node
        )

    def declare(self, loop: Loop, plain: Callable[[Node], Node]) -> str:
        items = [*map(literal, (loop.symbol, loop.reads, loop.writes))]
        items += [f"lanes={loop.lanes}", f"cost={loop.cost}"]
        if loop.scalars:
            pairs = [
                make("static", "tuple", [plain(s.args[0]), constant(s.dtype)]) for s in loop.scalars
            ]
            items.append(f"scalars={self.on_params('_uniform', make('static', 'tuple', pairs))}")
        items += [f"{flag}=True" for flag in ("retries", "refuses") if getattr(loop, flag)]
        if loop.shortcuts:
            listed = (f"({i}, {n}, {self.declare(each, plain)})" for i, n, each in loop.shortcuts)
            items.append(f"shortcuts={tuple_of(listed)}")
        self.loops[loop] = ", ".join(items)
        return _loop_name(loop)


def _values_read(roots: Iterable[Node]) -> set[str]:
    """The arrays whose elements a graph depends on, as against their shapes and dtypes."""

    def children(node: Node) -> Sequence[Node]:
        if node.kind == "static" and node.head in ("shape", "ndim", "dtype", "is_none", "size"):
            array = node.args[0].args[0] if node.args[0].kind == "item" else node.args[0]
            return node.args[1:] if array.kind in ("input", "inputs") else node.args
        return node.args

    return {node.head for node in walk(roots, children) if node.kind in ("input", "inputs")}


def _loop_name(loop: Loop) -> str:
    return "_" + loop.symbol.rpartition("__")[2]


def _dict(table: Mapping[str, str]) -> str:
    return "{" + ", ".join(f'"{key}": {value}' for key, value in table.items()) + "}"


def _fields(value: Any) -> list[str]:
    """The arguments that make a dataclass again, with defaults left out."""
    return [
        ("" if each.default is MISSING else f"{each.name}=") + _source(getattr(value, each.name))
        for each in fields(value)
        if repr(getattr(value, each.name)) != repr(each.default)
    ]


def _source(value: Any) -> str:
    if is_dataclass(value):
        return f"_d.{type(value).__name__}({', '.join(_fields(value))})"
    return tuple_of(map(_source, value)) if isinstance(value, tuple) else literal(value)
