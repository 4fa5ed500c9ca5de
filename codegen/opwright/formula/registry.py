"""A catalogue's ops, each with its formulas parsed on demand and what follows from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, partial
from pathlib import Path

from opwright_runtime import dtypes

from ..catalogue.loader import read_catalogue
from ..catalogue.model import Cases, Catalogue, Entry, Fold, Formula, Kernel, Text
from ..catalogue.names import FUNCTIONS
from ..diagnostics import CatalogueError, did_you_mean, fault
from .arguments import CallError
from .folds import kept_names
from .nodes import Node, constant, make, walk
from .parser import Parsed, item, parse
from .shape import ShapeRule, read_shape
from .source import Source
from .syntax import PLAIN_GRADIENTS

STANDARD_CATALOGUE = Path(__file__).parents[1] / "ops.yaml"


class Registry:
    """The ops that a catalogue's formulas can call: its own, and behind them the standard ones."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.standard = self if catalogue.is_standard else standard_registry()
        self.constants = {name: constant(value) for name, value in catalogue.constants.items()}
        self.ops = {name: Op(entry, self) for name, entry in catalogue.entries.items()}
        self.aliases = {alias: op for op in self.ops.values() for alias in op.entry.aliases}

    def find(self, name: str) -> Op | None:
        own = self.ops.get(name) or self.aliases.get(name)
        if own or self.standard is self or name.startswith("_"):
            return own
        return self.standard.find(name)

    def callable_names(self) -> list[str]:
        standard = [name for name in self.standard.ops if not name.startswith("_")]
        return [*self.ops, *self.aliases, *standard, *self.standard.aliases, *FUNCTIONS]


@cache
def standard_registry() -> Registry:
    catalogue, faults = read_catalogue(STANDARD_CATALOGUE)
    if faults:
        raise CatalogueError(faults)
    return Registry(catalogue)


class Op:
    """An entry in its registry. Asking for a formula with faults raises CatalogueError."""

    def __init__(self, entry: Entry, registry: Registry) -> None:
        self.entry = entry
        self.registry = registry
        self.name = entry.name
        self.signature = entry.signature
        self.is_standard = registry.catalogue.is_standard
        self._parsed: dict[tuple[int, Parsed | None], Parsed | CatalogueError] = {}

    def __repr__(self) -> str:
        return f"{self.registry.catalogue.package}.{self.name}"

    # Formulas. Each is None where the entry has none for the dtype.

    def formula(self, dtype: str) -> Parsed | None:
        body = self.entry.body
        return self._pick(body.cases, dtype, "formula") if isinstance(body, Formula) else None

    def reference(self, dtype: str) -> Parsed | None:
        return self._pick(self.entry.reference, dtype, "reference", exact=True)

    def domain(self, dtype: str) -> Parsed | None:
        return self._pick(self.entry.domain, dtype, "domain")

    def requires(self, dtype: str) -> Parsed | None:
        return self._pick(self.entry.requires, dtype, "'requires' condition")

    def bound(self, part: str, dtype: str) -> Parsed | None:
        """The `value`, `grad` or `floor` of the stated error bound."""
        return self._pick(getattr(self.entry.ulp, part), dtype, "error bound")

    def identity(self, dtype: str) -> Parsed | None:
        body = self.entry.body
        return self._pick(body.identity, dtype, "identity") if isinstance(body, Fold) else None

    def law(self, text: Text) -> Parsed:
        return self._parse(text, f"a law of '{self.name}'", self.arguments)

    def gradient(self, name: str, dtype: str) -> Parsed | None:
        """The gradient formula that is declared for an input."""
        declared = self.entry.grads.get(name)
        text = dtypes.pick(declared.cases, dtype) if declared else None
        if text is None or declared is None or declared.kind != "formula":
            return None
        body = self.formula(dtype)
        names = {**(body.locals if body else {}), **self.arguments, **self.gradient_arguments}
        names |= kept_names(self)
        return self._parse(text, f"the gradient of '{name}' of '{self.name}'", names, after=body)

    @cached_property
    def plain_gradients(self) -> Mapping[str, Parsed]:
        """By input, the gradients that people are shown in place of the declared ones."""
        rules = PLAIN_GRADIENTS.get(self.name, {}) if self.is_standard else {}
        names = {**self.arguments, **self.gradient_arguments}
        texts = {name: Text(rule, lambda *_: self.entry.at()) for name, rule in rules.items()}
        return {
            name: parse(Source(text, f"the gradient of '{self.name}'"), self.registry, names, False)
            for name, text in texts.items()
        }

    def results(self, parsed: Parsed) -> tuple[Node, ...]:
        """The value of a formula or reference, split into the op's outputs."""
        outputs, root = self.signature.outputs, parsed.root
        if outputs[0].variadic:
            return (root,)
        if root.is_tuple:
            count = len(root.args)
        elif root.kind == "call" and not root.head.signature.outputs[0].variadic:
            count = len(root.head.signature.outputs)
        else:
            count = len(outputs) if root.is_sequence else 1
        if count != len(outputs) or (count == 1 and root.is_sequence):
            message = f"{parsed.source.what} gives {count} results for {len(outputs)} outputs"
            raise fault(parsed.span(root), message, "name each result under 'outputs'")
        try:
            return (root,) if count == 1 else tuple(item(root, i, count) for i in range(count))
        except CallError:
            message = f"a branch of {parsed.source.what} does not give {count} results"
            raise fault(parsed.span(root), message, "give one for each output") from None

    def _pick(self, cases: Cases, dtype: str, what: str, exact: bool = False) -> Parsed | None:
        text = dtypes.pick(cases, dtype) if cases else None
        if text is None:
            return None
        return self._parse(text, f"the {what} of '{self.name}'", self.arguments, exact)

    def _parse(
        self,
        text: Text,
        what: str,
        names: Mapping[str, Node],
        exact: bool = False,
        after: Parsed | None = None,
    ) -> Parsed:
        key = (id(text), after)
        if key not in self._parsed:
            try:
                self._parsed[key] = parse(Source(text, what), self.registry, names, exact)
            except CatalogueError as error:
                self._parsed[key] = error
        parsed = self._parsed[key]
        if isinstance(parsed, CatalogueError):
            raise parsed
        return parsed

    @cached_property
    def arguments(self) -> Mapping[str, Node]:
        """The nodes that stand for the inputs and params in the op's formulas."""
        inputs, params = self.signature.inputs, self.signature.params
        return {
            **{
                each.name: make("inputs" if each.variadic else "input", each.name)
                for each in inputs
            },
            **{each.name: make("param", each) for each in params},
        }

    @cached_property
    def gradient_arguments(self) -> Mapping[str, Node]:
        """The further names of a gradient: each output, then the gradient flowing into each."""
        return {
            prefix + each.name: make("inputs" if each.variadic else "input", prefix + each.name)
            for prefix in ("", "d")
            for each in self.signature.outputs
        }

    # What follows from the body.

    @cached_property
    def folded(self) -> Op | None:
        """The op that a `reduce` or `scan` body folds."""
        body = self.entry.body
        if not isinstance(body, Fold):
            return None
        op = self.registry.find(body.op.value)
        if op is None:
            hint = did_you_mean(body.op.value, self.registry.callable_names())
            raise fault(body.op.span, f"unknown op '{body.op.value}' in '{self.name}'", hint)
        return op

    @cached_property
    def shape(self) -> ShapeRule | None:
        return read_shape(self.entry.shape, self.signature) if self.entry.shape else None

    def body_nodes(self) -> Iterator[Node]:
        bodies = dict.fromkeys(self.formula(dtype) for dtype in self.signature.dtypes)
        return walk(body.root for body in bodies if body)

    @cached_property
    def callees(self) -> tuple[Op, ...]:
        """The ops that the body calls."""
        called = [node.head for node in self.body_nodes() if node.kind == "call"]
        return (self.folded,) if self.folded else tuple(dict.fromkeys(called))

    @cached_property
    def keeps_scalars(self) -> bool:
        """Whether a call on Python scalars counts as one. This does not parse the body."""
        inputs = self.signature.inputs
        return (
            bool(inputs)
            and not any(each.variadic for each in inputs)
            and not self.signature.outputs[0].variadic
            and self.entry.shape is None
            and self.signature.effect is None
            and not isinstance(self.entry.body, Fold)
        )

    @cached_property
    def elementwise(self) -> bool:
        """Whether each element of the result depends only on the elements at its place."""
        if not self.keeps_scalars:
            return False
        if isinstance(self.entry.body, Kernel):
            return self.signature.broadcast != "none"
        return all(map(is_pointwise, self.body_nodes()))

    @cached_property
    def pointwise(self) -> bool:
        """Whether a call can be a step of a fused loop: a kernel with a `shape` can, given C."""
        body = self.entry.body
        if self.shape and isinstance(body, Kernel):
            return self.shape.pointwise and bool(body.c)
        return self.elementwise

    @cached_property
    def gradient_dtypes(self) -> tuple[str, ...]:
        """The dtypes to compute in for which there are gradients: real, with a floating result."""
        return tuple(
            dtype
            for dtype in self.signature.dtypes
            if dtype in dtypes.FLOATING and set(self.signature.results(dtype)) & {*dtypes.FLOATING}
        )

    @cached_property
    def differentiable(self) -> tuple[str, ...]:
        """The inputs that can have a gradient."""
        return tuple(
            each.name
            for each in self.signature.inputs
            if self.gradient_dtypes and set(each.dtypes or dtypes.FLOATING) & {*dtypes.FLOATING}
        )

    def all_formulas(self) -> Iterator[Callable[[], Parsed | None]]:
        """A way to parse each formula of the entry, so that one fault does not hide another."""
        for dtype in self.signature.dtypes:
            for formula in (
                self.formula,
                self.reference,
                self.domain,
                self.requires,
                self.identity,
            ):
                yield partial(formula, dtype)
            for part in ("value", "grad", "floor"):
                yield partial(self.bound, part, dtype)
        for dtype in self.gradient_dtypes:
            for name in self.entry.grads:
                yield partial(self.gradient, name, dtype)
        for text in self.entry.laws:
            yield partial(self.law, text)


def is_pointwise(node: Node) -> bool:
    if node.kind == "call":
        return bool(node.head.pointwise) and not any(
            each.is_tuple for each in node.args[: len(node.head.signature.inputs)]
        )
    return node.kind != "static" or node.head not in ("shape", "ndim", "size")
