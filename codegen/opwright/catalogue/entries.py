"""From the node of one op to its entry, checking that its keys agree with each other."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from opwright_runtime import dtypes
from opwright_runtime.signature import Input, Signature

from ..diagnostics import Span, did_you_mean, quoted
from .arguments import read_signature
from .examples import read_example
from .forms import BAD
from .keys import BODIES, ENTRY
from .model import Bound, Cases, Entry, Fold, Formula, Gradient, Kernel
from .names import normal
from .source import Node, Source


class _Places(Mapping[str, Span]):
    """Where each field of an entry was written. It is worked out only when a fault needs it."""

    def __init__(self, source: Source, key: Node, node: Node) -> None:
        self.source, self.key, self.node = source, key, node

    @cached_property
    def _nodes(self) -> dict[str, Node]:
        nodes = {"": self.key}
        level = [("", self.node)]
        for _ in range(4):  # deeper lie only the numbers of examples
            found = [
                (prefix + name, key, value)
                for prefix, node in level
                for name, key, value in _children(node, prefix)
            ]
            nodes |= {path: key for path, key, _ in found}
            level = [(f"{path}.", value) for path, _, value in found]
        return nodes

    def __getitem__(self, path: str) -> Span:
        return self.source.at(self._nodes[path] if path else self.key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)


def _children(node: Node, prefix: str) -> Iterator[tuple[str, Node, Node]]:
    if type(node.value) is dict:
        for name, (key, value) in node.value.items():
            yield normal(name), key, value
    elif type(node.value) is list:
        for index, item in enumerate(node.value):
            yield str(index), item, item
            if item.is_scalar and prefix in ("inputs.", "outputs.", "aliases."):
                yield normal(item.value), item, item


def read_entry(source: Source, name: str, key: Node, node: Node, standard: bool) -> Entry | None:
    """The entry, or None once its faults are reported."""
    faults = len(source.faults)
    what = f"op {quoted(name)}"
    fields = ENTRY.read(source, node, what)
    if fields is BAD:
        return None
    before = len(source.faults)
    signature, docs = read_signature(source, name, node, fields)
    # What is checked against a signature with a fault in it would only repeat that fault.
    sound = len(source.faults) == before and not any(
        fields.get(each) is BAD for each in ("inputs", "params", "outputs", "dtypes", "result")
    )
    reader = _Reader(source, what, key, node, fields, signature, sound and not node.damaged)
    body, grads, examples = reader.body(), reader.grads(), reader.examples()
    if "operator" in fields and not standard:
        reader.report("operator", "only the standard catalogue binds operators", "remove it")
    if reader.sound and signature.effect in ("view", "inplace") and not signature.inputs:
        message = f"{what} has the effect '{signature.effect}' but no input"
        reader.report("effect", message, "add the input that it acts on")
    if body is None or node.damaged or len(source.faults) > faults:
        return None
    bound = fields.get("ulp", {})
    return Entry(
        name=name,
        doc=fields["doc"],
        signature=signature,
        argument_docs=docs,
        body=body,
        shape=fields.get("shape"),
        grads=grads,
        surrogate=fields.get("surrogate", False),
        reference=fields.get("reference", {}),
        ulp=Bound(*(bound.get(each, {}) for each in ("value", "grad", "floor"))),
        domain=fields.get("domain", {}),
        requires=fields.get("requires", {}),
        examples=examples,
        laws=fields.get("laws", ()),
        aliases=tuple(normal(each.value) for each in alias_nodes(node)),
        group=fields.get("group"),
        operator=fields.get("operator"),
        spans=_Places(source, key, node),
    )


def alias_nodes(entry: Node) -> list[Node]:
    node = entry.get("aliases")
    if node is None or node.is_null or type(node.value) is dict:
        return []
    return [node] if node.is_scalar else [each for each in node.value if each.is_scalar]


class _Reader:
    def __init__(
        self,
        source: Source,
        what: str,
        key: Node,
        node: Node,
        fields: dict[str, Any],
        signature: Signature,
        sound: bool,
    ) -> None:
        self.source, self.what, self.key, self.node = source, what, key, node
        self.fields, self.signature, self.sound = fields, signature, sound

    def key_of(self, field: str) -> Node:
        key: Node = self.node.value[field][0] if field in self.node.value else self.key
        return key

    def report(self, field: str, message: str, hint: str) -> None:
        self.source.report(self.key_of(field), message, hint)

    def body(self) -> Formula | Kernel | Fold | None:
        kinds: list[Any] = [each for each in self.fields if each in BODIES]
        if not kinds and not self.node.damaged:
            hint = "add 'formula', or else 'kernel', 'reduce' or 'scan'"
            self.source.report(self.key, f"{self.what} has no body", hint)
        written = [each for each in kinds if each in self.node.value]
        for extra in written[1:]:
            self.source.report(
                self.key_of(extra),
                f"{self.what} has two bodies, '{written[0]}' and '{extra}'",
                "keep one; a formula that defines a kernel goes in 'reference'",
                self.key_of(written[0]),
            )
        if len(kinds) != 1 or self.fields[kinds[0]] is BAD:
            return None
        kind, value = kinds[0], self.fields[kinds[0]]
        key, supported = self.key_of(kind), self.signature.dtypes
        if kind == "formula":
            self.check_cover(key, "the formula", value, supported)
            return Formula(value)
        if kind == "kernel":
            if "numpy" in value:
                self.check_cover(key, "the NumPy kernel", value["numpy"], supported)
            else:
                message = f"the kernel of {self.what} has no 'numpy'"
                self.report(kind, message, "add it: the other targets are tested against it")
            return Kernel(**{"numpy": {}, "c": {}, "torch": {}, "jax": {}, **value})
        inputs, outputs = self.signature.inputs, self.signature.outputs
        if self.sound and (len(inputs) != 1 or inputs[0].variadic or inputs[0].optional):
            self.report("inputs", f"a {kind} takes exactly one input", "write 'inputs: [x]'")
        if len(outputs) > 1 or outputs[0].variadic:
            self.report("outputs", f"a {kind} gives exactly one output", "remove 'outputs'")
        position = value.get("position", False)
        if position and (kind == "scan" or "identity" in value or self.signature.result != "int64"):
            message = "'position' is for a reduce with no identity and an int64 result"
            self.report(kind, message, "write 'result: int64', or remove 'position'")
        return Fold(kind, value["op"], value.get("identity", {}), position)

    def check_cover(self, key: Node, noun: str, cases: Cases, needed: Sequence[str]) -> None:
        if "all" in cases:
            return
        if missing := [each for each in needed if dtypes.pick(cases, each) is None]:
            self.source.report(
                key,
                f"{noun} of {self.what} has no case for {', '.join(dtypes.describe(missing))}",
                "add a case, or narrow 'dtypes'",
            )

    def grads(self) -> dict[str, Gradient]:
        written = self.fields.get("grad", {})
        names = [each.name for each in self.signature.inputs]
        if written is BAD or self.fields.get("inputs") is BAD:
            return {}
        if isinstance(written, Gradient):
            return dict.fromkeys(names, written)
        floating = [each for each in self.signature.dtypes if each in dtypes.FLOATING]
        faults = len(self.source.faults)
        known = set(names)
        for name, (key, gradient) in written.items():
            if name not in known:
                hint = did_you_mean(name, names[:100], "only inputs have gradients")
                self.source.report(key, f"{self.what} has no input {quoted(name)}", hint)
            elif gradient is not BAD and gradient.cases:
                self.check_cover(key, f"the gradient {quoted(name)}", gradient.cases, floating)
        derived = "formula" in self.fields or not any(each in self.fields for each in BODIES)
        if self.sound and not derived and len(self.source.faults) == faults:
            for each in self.signature.inputs:
                if each.name not in written and self.is_differentiable(each):
                    self.report(
                        "grad",
                        f"{self.what} has no gradient for {quoted(each.name)}, and only a "
                        "formula's can be derived",
                        f"under 'grad', give '{each.name}' a formula, 'zero' or 'none'",
                    )
        return {name: item.value for name, item in written.items()}

    def is_differentiable(self, spec: Input) -> bool:
        """Whether the input and a result can both be floating."""
        floating = set(dtypes.FLOATING)
        return any(
            floating.intersection(spec.dtypes or (dtype,))
            and floating.intersection(self.signature.results(dtype))
            for dtype in self.signature.dtypes
        )

    def examples(self) -> tuple[Any, ...]:
        written = self.fields.get("examples", ())
        if written is BAD or not written or not self.sound:
            return ()
        nodes = self.node.value["examples"][1].value
        return tuple(
            read_example(self.source, self.signature, node, fields)
            for node, fields in zip(nodes, written, strict=True)
        )
