"""Differentiates an unrolled call in reverse mode, through the declared gradients of its ops."""

from collections.abc import Sequence

import numpy as np

from opwright_runtime import dtypes

from ...formula import derive
from ...formula.nodes import Node, constant, make, walk
from ...formula.registry import Op
from ...formula.typer import arguments_of, typing_of
from ..estimate import Array
from .call import Unknown
from .traced import each_of
from .unroll import Unroller, array_args

# The parts of a gradient that have reached each array, as arrays of scalars in its shape.
Flows = dict[Node, list[Array]]


class Pullback:
    def __init__(self, unroller: Unroller) -> None:
        self._unroller = unroller
        # Whether a gradient that is Python text was replaced by one derived from the op's elements.
        self.improvised = False

    def gradients(self, call: Node, douts: Sequence[Array], wanted: set[Node]) -> dict[Node, Array]:
        """`wanted` are arrays among the call's inputs."""
        seeds = dict(zip(self._unroller.members(call), douts, strict=True))
        flows = self._sweep(list(seeds.items()), wanted, set(array_args(call)))
        return {each: self._total(flows, each) for each in wanted}

    def _total(self, flows: Flows, node: Node) -> Array:
        unroller, dtype = self._unroller, node.dtype or ""
        like = unroller.elements(node)
        return each_of(lambda _, *terms: unroller.total(terms, dtype), like, *flows.get(node, ()))

    def _fitted(self, gradient: Array, node: Node) -> Array:
        """A gradient may be smaller than its array, or larger."""
        unroller, dtype = self._unroller, node.dtype or ""
        like = unroller.elements(node)
        places = np.arange(like.size).reshape(like.shape)
        terms: list[list[Node]] = [[] for _ in range(like.size)]
        each_of(lambda place, term: terms[place].append(term), places, gradient)
        return each_of(
            lambda at: unroller.total([unroller.cast(each, dtype) for each in terms[at]], dtype),
            places,
        )

    def _sweep(
        self, seeds: Sequence[tuple[Node, Array]], sources: set[Node], boundary: set[Node]
    ) -> Flows:
        roots = [root for root, _ in seeds]
        order = list(walk(roots, lambda node: () if node in boundary else array_args(node)))
        active = set(sources)
        for node in order:
            if node not in boundary and not active.isdisjoint(array_args(node)):
                if node.dtype in dtypes.COMPLEX:
                    raise Unknown("a gradient passes through a complex value")
                active.update([node] if node.dtype in (None, *dtypes.FLOATING) else [])
        flows: Flows = {}

        def add(node: Node, gradient: Array) -> None:
            if node in active:
                flows.setdefault(node, []).append(self._fitted(gradient, node))

        for root, seed in seeds:
            add(root, seed)
        for node in reversed(order):
            if node not in active or node in boundary:
                continue
            if node.kind == "cast" and node in flows:
                add(node.args[0], self._total(flows, node))
            elif node.kind == "mp":
                raise Unknown("a kernel's gradient is Python, and its reference calls mpmath")
            elif node.kind == "call":
                outputs = self._unroller.members(node)
                if any(each in flows for each in outputs):
                    douts = [self._total(flows, each) for each in outputs]
                    for arg, gradient in self._pull(node, outputs, douts, active):
                        add(arg, gradient)
        return flows

    def _pull(
        self, call: Node, outputs: list[Node], douts: list[Array], active: set[Node]
    ) -> list[tuple[Node, Array]]:
        unroller = self._unroller
        op: Op = call.head
        dtype = typing_of(call).dtype
        incoming = [unroller.leaf(d, o.dtype or "") for d, o in zip(douts, outputs, strict=True)]
        wanted = [
            index
            for index, arg in enumerate(call.args[: len(op.signature.inputs)])
            if not active.isdisjoint(_members(arg))
        ]
        if op.pointwise:
            flowing = [each if each.dtype in dtypes.FLOATING else None for each in incoming]
            graphs = derive.pull(unroller, None, call, outputs, flowing, wanted, readable=False)
            return [(call.args[index], unroller.elements(each)) for index, each in graphs.items()]

        further = [*outputs, *incoming]
        if op.signature.outputs[0].variadic:
            further = [make("static", "tuple", each) for each in (outputs, incoming)]
        names = arguments_of(call) | dict(zip(op.gradient_arguments, further, strict=True))
        found: list[tuple[Node, Array]] = []
        undeclared = []
        for index in wanted:
            name, arg = op.signature.inputs[index].name, call.args[index]
            kind = getattr(op.entry.grads.get(name), "kind", None)
            if parsed := op.gradient(name, dtype):
                (value,) = unroller.apply(parsed, [parsed.root], names, dtype)
                for each, part in zip(_members(arg), _members(value), strict=True):
                    array = unroller.result(parsed, part, each.dtype or dtype)
                    found.append((each, unroller.elements(array)))
            elif kind == "none":
                raise Unknown(f"'{op.name}' has no gradient")
            elif kind != "zero":
                undeclared.append(index)
                self.improvised |= kind == "python"
        return found + self._derived(call, douts, undeclared) if undeclared else found

    def _derived(
        self, call: Node, douts: Sequence[Array], wanted: Sequence[int]
    ) -> list[tuple[Node, Array]]:
        """Through the op's formula or, if it has none, element by element."""
        unroller = self._unroller
        origins: dict[Node, Node] = {}

        def marked(arg: Node) -> Node:
            if arg.is_tuple:
                return make("static", "tuple", [marked(each) for each in arg.args])
            if arg.dtype not in dtypes.FLOATING:
                return arg
            marks = each_of(
                lambda each: make("mark", None, [each], each.dtype, distinct=True),
                unroller.elements(arg),
            )
            leaf = unroller.leaf(marks, arg.dtype or "")
            origins[leaf] = arg
            return leaf

        args = [marked(arg) if index in wanted else arg for index, arg in enumerate(call.args)]
        apart = make("call", call.head, args, call.dtype, call.typing)
        if (steps := unroller.steps(apart)) is not None:
            seeds = list(zip(steps, douts, strict=True))
            flows = self._sweep(seeds, set(origins), set(array_args(apart)))
            return [(origins[each], self._total(flows, each)) for each in origins if each in flows]

        marks = {mark for leaf in origins for mark in unroller.elements(leaf).flat}
        given = {each for arg in array_args(apart) for each in unroller.elements(arg).flat}
        roots = [each for array in unroller.outputs(apart) for each in array.flat]
        if unroller.on_edge:
            raise Unknown("the branch that a kernel takes at one point does not give its slope")
        flowing = [each for array in douts for each in array.flat]
        totals = derive.sweep(unroller, None, roots, flowing, marks, given, readable=False)
        return [
            (arg, each_of(lambda mark: totals.get(mark, constant(0)), unroller.elements(leaf)))
            for leaf, arg in origins.items()
        ]


def _members(node: Node) -> Sequence[Node]:
    return node.args if node.is_tuple else [node]
