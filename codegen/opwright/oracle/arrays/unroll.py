"""Types an op's formulas at known shapes, and gives each array in them as an array of scalars."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from opwright_runtime import dtypes, scalars, shapes
from opwright_runtime.broadcasting import common_shape
from opwright_runtime.folds import folded_axes
from opwright_runtime.shapes import reduced

from ...catalogue.model import Fold
from ...formula.folds import OPERANDS, combination
from ...formula.nodes import NONE, Node, constant, make, walk
from ...formula.registry import Op, Registry
from ...formula.typer import arguments_of, typing_of
from ..bound_typer import BoundTyper
from ..carried import Carried, loosened
from ..definitions import Definitions
from ..estimate import Array
from ..ranges import Range, only
from .call import Unknown
from .traced import each_of, traced

_MOST_ELEMENTS = 20_000
_SHAPE_STEPS = frozenset({"shape", "ndim", "size"})


class Unroller(BoundTyper):
    """Elementwise ops stay whole in the scalar graph, so each keeps its bound and its gradient.

    Where a value decides which element goes where, as in a sort, it is taken at `point`.
    """

    def __init__(
        self,
        registry: Registry,
        definitions: Definitions,
        point: Mapping[str, Any],
        exact: bool,
        by_reference: bool,
    ) -> None:
        super().__init__(registry, lambda condition: bool(self.plain(condition)), exact)
        self._definitions, self._point, self._by_reference = definitions, point, by_reference
        self._arrays: dict[Node, list[Array]] = {}
        self._ranges: dict[Node, Range] = {}
        self._count = 0
        self.pinned = False  # whether the graph holds at `point` alone
        self.on_edge = False  # whether a kernel has branched on values that are equal
        self.by_proxy = False  # whether a reference has stood for a kernel, whose steps differ

    def leaf(self, elements: Array, dtype: str) -> Node:
        """An array that formulas can be given."""
        node = make("input", "", dtype=dtype, distinct=True)
        self._arrays[node] = [elements]
        return node

    def elements(self, root: Node) -> Array:
        return self.outputs(root)[0]

    def outputs(self, root: Node) -> list[Array]:
        for node in walk([root], lambda node: () if node in self._arrays else array_args(node)):
            if node not in self._arrays:
                self._arrays[node] = self._unrolled(node)
                self._count += sum(each.size for each in self._arrays[node])
                self._admit(self._count)
        return self._arrays[root]

    def members(self, call: Node) -> list[Node]:
        """A node for each array that a call gives."""
        if call.dtype:
            return [call]
        types = itertools.cycle(typing_of(call).outputs)
        return [make("item", i, [call], next(types)) for i in range(len(self.outputs(call)))]

    def steps(self, call: Node, by_reference: bool = False) -> list[Node] | None:
        """What defines each array of a call, if a formula or a reference does."""
        dtype = typing_of(call).dtype
        reference, formula = call.head.reference(dtype), call.head.formula(dtype)
        parsed = (reference or formula) if by_reference else (formula or reference)
        if parsed is None:
            return None
        self.by_proxy |= formula is None
        if not call.head.signature.outputs[0].variadic:
            return list(self.values(parsed, call))
        (value,) = self.apply(parsed, [parsed.root], arguments_of(call), dtype)
        return list(value.args)

    # Values that are not arrays.

    def plain(self, node: Node) -> Any:
        """The value itself: a number, a tuple, a slice or an ndarray."""
        if node.is_array:
            return each_of(self.number_at, self.elements(node)).astype(node.dtype)
        if node.kind == "static":
            return scalars.OPERATIONS[node.head](*map(self.plain, node.args))
        return node.head

    def range_at(self, scalar: Node) -> Range:
        """What a kernel may find a scalar to be at the point."""
        if scalar.number is not None:
            return only(scalar.number)
        if scalar not in self._ranges:
            names = [each.head for each in walk([scalar]) if each.kind == "input"]
            if not all(name in self._point for name in names):
                raise Unknown("the incoming gradient decides which element goes where")
            self.pinned |= bool(names)
            known = {name: only(self._point[name]) for name in names}
            (self._ranges[scalar],) = Carried(self._definitions, [scalar]).ranges(known)
        return self._ranges[scalar]

    def number_at(self, scalar: Node) -> Any:
        return _number(self.range_at(scalar))

    def _step(self, node: Node, args: list[Node], names: Mapping[str, Node], dtype: str) -> Node:
        if node.kind == "static" and node.head in _SHAPE_STEPS and args[0].is_array:
            operands = self.elements(args[0]), *map(self.plain, args[1:])
            return constant(scalars.OPERATIONS[node.head](*operands))
        step = super()._step(node, args, names, dtype)
        if step.kind == "call" and step.head.signature.outputs[0].variadic:
            return make("static", "tuple", self.members(step))
        if step.kind != "static" or step.is_tuple:
            return step
        # The items of a tuple may be arrays, so it is taken apart and joined as a tuple of nodes.
        of_items = step.head in ("getitem", "add", "unpack", "is_none") and step.args[0].is_tuple
        value = scalars.OPERATIONS[step.head](
            *(each.args if of_items and each.is_tuple else self.plain(each) for each in step.args)
        )
        if isinstance(value, tuple) and of_items:
            return make("static", "tuple", value)
        return value if isinstance(value, Node) else constant(value)

    # Arrays.

    def _admit(self, count: int) -> None:
        if count > _MOST_ELEMENTS:
            raise Unknown(f"it takes more than {_MOST_ELEMENTS:,} steps")

    def _unrolled(self, node: Node) -> list[Array]:
        if node.kind == "item":
            return [self._arrays[node.args[0]][node.head]]
        if node.kind == "mark":
            return self._arrays[node.args[0]]
        if node.kind == "call" and not node.head.pointwise:
            return self._whole(node)
        args = [self.elements(each) if each.is_array else each for each in node.args]
        calls = each_of(lambda *a: make(node.kind, node.head, a, node.dtype, node.typing), *args)
        if node.dtype:
            return [calls]
        return [
            each_of(lambda call, i=index, d=dtype: make("item", i, [call], d), calls)
            for index, dtype in enumerate(typing_of(node).outputs)
        ]

    def _whole(self, call: Node) -> list[Array]:
        op: Op = call.head
        signature, typing = op.signature, typing_of(call)
        if signature.effect == "random":
            raise Unknown(f"'{op.name}' is random")
        inputs = [self._operand(*pair) for pair in zip(call.args, typing.inputs, strict=False)]
        pairs = zip(signature.params, call.args[len(inputs) :], strict=True)
        params = [param.convert(self.plain(node), op.name) for param, node in pairs]
        if signature.broadcast != "none":
            common_shape(signature, inputs)
        for shape in _declared_shapes(op, inputs, params):
            self._admit(math.prod(length or 1 for length in shape))

        folds = isinstance(op.entry.body, Fold)
        if folds and not (self._by_reference and op.reference(typing.dtype)):
            named = dict(zip(signature.names[1:], params, strict=True))
            results = [self._folded(call, inputs[0], named)]
        elif (steps := self.steps(call, self._by_reference)) is not None:
            return [self.elements(each) for each in steps]
        else:
            results = traced(self, call, inputs, params)
        return list(map(self.casts, results, itertools.cycle(typing.outputs)))

    def _operand(self, node: Node, dtype: str | None) -> Any:
        if node is NONE or dtype is None:
            return None
        if node.is_tuple:
            return tuple(self.elements(self.cast(each, dtype)) for each in node.args)
        return self.elements(node)

    def casts(self, elements: Array, dtype: str) -> Array:
        return each_of(lambda each: self.cast(each, dtype), elements)

    # Folds.

    def in_any_order(self, terms: Sequence[Node]) -> list[Node]:
        """Another order of the steps gives what this one gives for slightly different terms."""
        if self._exact or len(terms) < 2:
            return list(terms)
        return [loosened(each, len(terms).bit_length() + 1) for each in terms]

    def total(self, terms: Sequence[Node], dtype: str) -> Node:
        add = partial(self.standard, "add")
        return reduce(add, self.in_any_order(terms)) if terms else self.cast(constant(0), dtype)

    def combined(self, call: Node, left: Node, right: Node) -> Node:
        """The op that a call folds, on two scalars."""
        names = arguments_of(call) | dict(zip(OPERANDS, (left, right), strict=True))
        root, dtype = combination(call.head), typing_of(call).dtype
        done: dict[Node, Node] = {}
        for node in walk([root]):
            done[node] = self._step(node, [done[each] for each in node.args], names, dtype)
        return self.cast(done[root], dtypes.working(dtype))

    def identity(self, call: Node) -> Node | None:
        dtype = typing_of(call).dtype
        parsed = call.head.identity(dtype)
        value = parsed and self.scalar(parsed, parsed.root, call, dtypes.working(dtype))
        return value and self.elements(value).item()

    def _folded(self, call: Node, x: Array, params: Mapping[str, Any]) -> Array:
        body: Fold = call.head.entry.body
        axes = folded_axes(call.head.name, params["axis"], x.ndim)
        rest = reduced(x.shape, axes, keepdims=False)
        length = math.prod(x.shape[axis] for axis in axes)
        x = self.casts(x, dtypes.working(typing_of(call).dtype))
        lines = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(math.prod(rest), length)
        combine, identity = partial(self.combined, call), self.identity(call)
        start, rounds = [identity] if identity else [], self._rounds(call)

        def terms(line: Array) -> list[Node]:
            return self.in_any_order(list(line)) if rounds else list(line)

        if body.kind == "scan":
            if len(axes) != 1 or (params["include_initial"] and not start):
                raise ValueError("a scan needs one axis, and an identity to start from")
            first = start * params["include_initial"]
            rows = [first + list(itertools.accumulate(terms(line), combine)) for line in lines]
            return np.moveaxis(
                np.array(rows, object).reshape(*rest, length + len(first)), -1, *axes
            )
        found = [reduce(combine, start + terms(line)) for line in lines]
        if body.position:
            found = list(map(self._position, lines, found))
        return np.array(found, object).reshape(reduced(x.shape, axes, params["keepdims"]))

    def _rounds(self, call: Node) -> bool:
        """A fold that only picks among its elements gives the same in any order."""
        dtype = dtypes.working(typing_of(call).dtype)
        if self._exact or dtypes.rank(dtype) < dtypes.rank(float):
            return False
        known = {n: only(np.array(v, dtype).item()) for n, v in (("a", 0.1), ("b", 1e-3))}
        step = self.combined(call, *(make("input", name, dtype=dtype) for name in known))
        return Carried(self._definitions, [step]).ranges(known)[0] not in known.values()

    def _position(self, line: Array, total: Node) -> Node:
        step = self.standard
        found = self.cast(constant(len(line) - 1), "int64")
        for index, each in list(enumerate(line))[-2::-1]:
            nans = step("logical_and", *(step("not_equal", e, e) for e in (each, total)))
            here = step("logical_or", step("equal", each, total), nans)
            found = step("where", here, self.cast(constant(index), "int64"), found)
        return found


def array_args(node: Node) -> Iterator[Node]:
    """The arrays that a step takes, those inside tuples too."""
    for arg in node.args:
        if arg.is_array:
            yield arg
        elif arg.is_tuple:
            yield from array_args(arg)


def _number(found: Range) -> Any:
    if not all(each.is_point or (each.low == each.high and not each.nan) for each in found):
        raise Unknown("a rounded value decides where elements go")
    parts = [math.nan if each.nan else each.low for each in found]
    return complex(*parts) if len(parts) > 1 else parts[0]


def _declared_shapes(op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> list[Any]:
    """Raises what a call would, if the inputs do not meet the entry's `shape`."""
    if op.shape is None:
        return []
    given = [
        tuple(each.shape for each in value) if isinstance(value, tuple) else np.shape(value)
        for value in inputs
    ]
    present = [None if value is None else shape for value, shape in zip(inputs, given, strict=True)]
    scope = dict(zip(op.signature.names, [*present, *params], strict=True))
    # read_shape admits only names, literals and tuples of them.
    args = [eval(each, {}, scope) for each in op.shape.args]
    keywords = {name: eval(each, {}, scope) for name, each in op.shape.keywords.items()}
    rule: Any = shapes.gufunc if op.shape.signature else shapes.RULES[op.shape.name]
    found = rule(*args, **keywords)
    return found if isinstance(found, list) else [found]
