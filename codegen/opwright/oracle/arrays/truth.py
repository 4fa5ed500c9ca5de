"""One call on small arrays, as a function of their elements: its values, gradients and domain."""

import itertools
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from opwright_runtime import dtypes

from ...catalogue.model import Kernel
from ...formula.nodes import NONE, Node, constant, make, walk
from ...formula.parser import Parsed
from ...formula.syntax import COMPARISONS
from ...formula.typer import typed_call, typing_of
from .. import ranges
from ..carried import Carried, loosened
from ..definitions import Definitions
from ..estimate import Array
from ..exact import Point
from ..program import Program
from ..truth import Expected, Truth, anchored, conjuncts, differentiated
from ..values import INDETERMINATE, Value, rounded
from .call import Call, Unknown, input_of, labelled, written
from .pullback import Pullback
from .traced import each_of
from .unroll import Unroller

_KERNEL_ULP = 8
_NO_FLOOR = np.array(constant(0))
# A kernel's gradient may take other steps than the oracle's. It is linear in the incoming gradient,
# so moving that allows for an error in proportion to the size of its terms.
_INCOMING_ULP = 32
_WIDENED_ULP = _INCOMING_ULP << 13  # as many of float16, in those of float32


def element_names(label: str, shape: Sequence[int]) -> Array:
    names = [f"{label}[{', '.join(map(str, index))}]" for index in np.ndindex(*shape)]
    return np.array(names, object).reshape(shape)


class _Unrolled:
    """A call's inputs as leaves of one unroller."""

    def __init__(self, truth: "ArrayTruth", exact: bool, by_reference: bool) -> None:
        op, given = truth.op, truth.given
        self.unroller = Unroller(op.registry, truth.definitions, truth.point, exact, by_reference)
        self.leaves = {
            label: self.unroller.leaf(each, truth.dtypes[label])
            for label, each in truth.scalars.items()
        }
        call = typed_call(op, truth.typing)
        args = []
        for spec in op.signature.inputs:
            value = given.inputs.get(spec.name)
            members = [self.leaves.get(label, NONE) for label, _ in labelled(spec.name, value)]
            args.append(make("static", "tuple", members) if type(value) is tuple else members[0])
        args += map(constant, truth.params.values())
        typing = typing_of(call) if truth.widens else truth.typing
        self.call = make("call", op, args, call.dtype and typing.outputs[0], typing)

    @cached_property
    def outputs(self) -> list[Array]:
        return self.unroller.outputs(self.call)

    def elements(self, parsed: Parsed, root: Node, dtype: str | None = None) -> Array:
        return self.unroller.elements(self.unroller.scalar(parsed, root, self.call, dtype))


class ArrayTruth(Truth):
    """Its inputs are the inexact elements, named as x[0, 1]. The others are constants to it.

    Its outputs are the elements of each result in turn. Any part may raise Unknown.
    """

    def __init__(self, given: Call, definitions: Definitions, fixed: bool = True) -> None:
        """Unless they are `fixed`, the integers are inputs too."""
        op = given.op
        super().__init__(op, given.typing, given.params)
        self.given, self.definitions = given, definitions
        # A NumPy kernel that is not elementwise takes float16 as it is.
        self.widens = op.pointwise or not isinstance(op.entry.body, Kernel)
        cast, self.inputs = self.inputs, {}
        self.point: dict[str, Any] = {}
        self.scalars: dict[str, Array] = {}
        self.dtypes: dict[str, str] = {}
        self._allowed: dict[str, tuple[dict[str, ranges.Range], bool]] = {}
        for label, array in given.arrays.items():
            dtype = cast[input_of(label)]
            with np.errstate(over="ignore"):
                values = array.astype(dtype)
            self.dtypes[label] = step = dtypes.working(dtype) if self.widens else dtype
            if fixed and values.dtype.kind not in "fc":
                numbers = each_of(constant, values)
                self.scalars[label] = each_of(lambda n, d=step: make("cast", None, [n], d), numbers)
                continue
            names = element_names(label, array.shape)
            self.inputs |= dict.fromkeys(names.flat, dtype)
            self.point |= zip(names.flat, values.ravel().tolist(), strict=True)
            self.scalars[label] = each_of(lambda n, d=step: make("input", n, dtype=d), names)

    @cached_property
    def _exact(self) -> _Unrolled:
        return _Unrolled(self, exact=True, by_reference=True)

    @cached_property
    def _literal(self) -> _Unrolled:
        return _Unrolled(self, exact=True, by_reference=False)

    @cached_property
    def _rounding(self) -> _Unrolled:
        return _Unrolled(self, exact=False, by_reference=False)

    def unroll(self) -> None:
        """Builds all that the gradient check may ask for, so that nothing raises later."""
        _ = self.gradient_graphs, self.literal_program, self._gradient_bounds

    @property
    def pinned(self) -> bool:
        """Whether the exact graphs that have been asked for hold at `point` alone."""
        return self._exact.unroller.pinned

    def described(self, point: Point) -> str:
        def arrays(shapes: Mapping[str, Sequence[int]]) -> dict[str, Array]:
            named = {label: element_names(label, shape) for label, shape in shapes.items()}
            return {
                label: each_of(point.get, names).astype(float)
                for label, names in named.items()
                if names.size and names.item(0) in point
            }

        inputs = arrays({label: each.shape for label, each in self.scalars.items()})
        return f"{self.given.with_arrays(inputs)}, {written(arrays(self.incoming_shapes))}"

    # What may be drawn.

    @cached_property
    def condition_nodes(self) -> list[Node]:
        """Scalars that must all hold: `requires` and `domain`, element by element."""
        dtype = self.typing.dtype
        return list(
            dict.fromkeys(
                part
                for parsed in (self.op.requires(dtype), self.op.domain(dtype))
                if parsed
                for whole in conjuncts(parsed.root)
                for scalar in self._rounding.elements(parsed, whole, "bool").flat
                for part in conjuncts(scalar)
            )
        )

    @cached_property
    def conditions(self) -> Program:
        return self.definitions.program(self.condition_nodes)

    @cached_property
    def landmarks(self) -> list[float]:
        return self._landmarks([n for p in (self.conditions, self.program) for n, _ in p.steps])

    @cached_property
    def limits(self) -> list[float]:
        """The landmarks of the conditions alone, which need no body."""
        return self._landmarks([node for node, _ in self.conditions.steps])

    # Values.

    @cached_property
    def program(self) -> Program:
        return self.definitions.program(_flat(self._exact.outputs))

    @cached_property
    def literal_program(self) -> Program:
        return self.definitions.program(_flat(self._literal.outputs), literal=True)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [each.shape for each in self._rounding.outputs]

    def _output_dtypes(self, outputs: Sequence[Array]) -> list[str]:
        pairs = zip(outputs, itertools.cycle(self.typing.outputs))
        return [dtype for array, dtype in pairs for _ in range(array.size)]

    def _ranges(self, roots: Sequence[Node], point: Point) -> list[ranges.Range]:
        if self.definitions.program(roots).has_opaque_calls and not self.definitions.stand_in:
            raise Unknown("it calls a kernel with no reference")
        known = {name: ranges.only(value) for name, value in point.items()}
        return Carried(self.definitions, roots).ranges(known)

    def _stated(self, part: str, like: Sequence[Array]) -> list[tuple[float, float]] | None:
        """The ULP and the floor for each element of some arrays."""
        dtype = self.typing.dtype
        found: list[list[float]] = []
        for parsed in (self.op.bound(part, dtype), self.op.bound("floor", dtype)):
            if parsed is None and not found:
                return None
            bound = self._exact.elements(parsed, parsed.root, "float64") if parsed else _NO_FLOOR
            values = self._evaluate(self.definitions.program(list(bound.flat)), self.point)
            sizes = [np.inf if v is None else abs(rounded(v, "float64")) for v in values]
            found.append(
                _flat([_spread(np.array(sizes).reshape(bound.shape), e.shape) for e in like])
            )
        return list(zip(*found, strict=True))

    @cached_property
    def results(self) -> list[Expected]:
        """What a kernel may give. The exact value is left out where the bound does not need it."""
        outputs = self._rounding.outputs
        types = self._output_dtypes(outputs)
        exact: list[Value] = [None] * len(types)
        stated = self._stated("value", outputs)
        by_proxy = self._rounding.unroller.by_proxy
        if stated or by_proxy or self._has_reference:
            exact = [None if each is INDETERMINATE else each for each in self.exact(self.point)]
        if stated and not self.program.has_opaque_calls:
            triples = zip(exact, stated, self._measured_in("value", types), strict=True)
            allowed = [ranges.within(value, *bound, dtype) for value, bound, dtype in triples]
        else:
            allowed = self._ranges(_flat(outputs), self.point)
            if by_proxy:
                allowed = list(map(_by_other_steps, allowed, exact, types))
            elif self._has_reference:
                own = self._evaluate(self.literal_program, self.point)
                allowed = list(map(anchored, allowed, own, exact, types))
        # The sign of a zero depends on the order of a fold, but not if the element is only moved.
        moved = (each.kind == "input" for each in _flat(outputs))
        allowed = [a if m else ranges.either_zero(a) for a, m in zip(allowed, moved, strict=True)]
        floors = [floor for _, floor in stated] if stated else [0.0] * len(types)
        return list(map(Expected, exact, map(ranges.narrowed, allowed, types), floors))

    def law_ranges(self, parsed: Parsed) -> list[tuple[ranges.Range, ...]]:
        """For each element of a law: whether it holds, then each value that it compares there."""
        found = []
        for scalar in self._rounding.elements(parsed, parsed.root, "bool").flat:
            tests = walk([scalar], lambda node: node.args if node.dtype == "bool" else ())
            sides = [s for node in tests if any(map(node.calls, COMPARISONS)) for s in node.args]
            found.append([scalar, *sides])
        values = iter(self._ranges([each for roots in found for each in roots], self.point))
        return [tuple(next(values) for _ in roots) for roots in found]

    def fold_laws(self) -> list[tuple[str, ranges.Range, ranges.Range]]:
        """What must be equal for a fold of three elements a, b, c to be sound, and its sides."""
        unroller, call = self._rounding.unroller, self._rounding.call
        a, b, c = unroller.elements(call.args[0])

        def f(left: Node, right: Node) -> Node:
            return unroller.combined(call, left, right)

        laws = {"f(f(a, b), c) == f(a, f(b, c))": (f(f(a, b), c), f(a, f(b, c)))}
        # On a result, since only those meet it: hypot(0, a) is not a.
        if identity := unroller.identity(call):
            laws["f(identity, f(a, b)) == f(a, b)"] = f(identity, f(a, b)), f(a, b)
        sides = self._ranges([side for pair in laws.values() for side in pair], self.point)
        return list(zip(laws, sides[::2], sides[1::2], strict=True))

    # Gradients.

    @cached_property
    def incoming_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = [each.shape for each in self._exact.outputs]
        return dict(zip(incoming_labels(self.given, len(shapes)), shapes, strict=True))

    @cached_property
    def incoming(self) -> dict[str, str]:
        names = _flat([element_names(*each) for each in self.incoming_shapes.items()])
        return dict(zip(names, self._output_dtypes(self._exact.outputs), strict=True))

    def _pulled(self, unrolled: _Unrolled, slack: int | None) -> tuple[dict[str, Node], bool]:
        """The gradient of each element, and whether any step of it is the oracle's own."""
        douts = []
        labels = incoming_labels(self.given, len(unrolled.outputs))
        for label, node in zip(labels, unrolled.unroller.members(unrolled.call), strict=True):
            names = element_names(label, unrolled.unroller.elements(node).shape)
            dout = each_of(lambda name, d=node.dtype: make("input", name, dtype=d), names)
            douts.append(each_of(loosened, dout, slack) if slack else dout)
        wanted = {label: unrolled.leaves[label] for label in differentiated_arrays(self.given)}
        pullback = Pullback(unrolled.unroller)
        found = pullback.gradients(unrolled.call, douts, set(wanted.values()))
        graphs = {
            element.head: gradient
            for label, leaf in wanted.items()
            for element, gradient in zip(self.scalars[label].flat, found[leaf].flat, strict=True)
        }
        return graphs, pullback.improvised

    @cached_property
    def gradient_graphs(self) -> dict[str, Node]:
        return self._pulled(self._exact, None)[0]

    def gradient_bound_at(self, point: Point, name: str) -> tuple[float, float] | None:
        return self._gradient_bounds.get(name)

    @cached_property
    def _gradient_bounds(self) -> dict[str, tuple[float, float]]:
        like = [self.scalars[label] for label in differentiated_arrays(self.given)]
        names = (each.head for each in _flat(like))
        return dict(zip(names, self._stated("grad", like) or (), strict=False))

    def allowed_gradients(self, point: Point) -> tuple[dict[str, ranges.Range], bool]:
        """Also whether the oracle's choice at a kink need not be the op's."""
        key = repr(point)
        if key not in self._allowed:
            self._allowed[key] = self._gradient_ranges(point)
        return self._allowed[key]

    def _gradient_ranges(self, point: Point) -> tuple[dict[str, ranges.Range], bool]:
        halves = "float16" in (*self.inputs.values(), *self.typing.outputs)
        widened = halves and "float16" not in self.dtypes.values()
        graphs, improvised = self._pulled(
            self._rounding, _WIDENED_ULP if widened else _INCOMING_ULP
        )
        if not halves and (bounds := self._gradient_bounds):
            exact = self.declared(point)
            largest = max((abs(point[name]) for name in self.incoming), default=0)
            allowed = [
                ranges.within(exact[n], bounds[n][0], bounds[n][1] * largest, self.inputs[n])
                for n in graphs
            ]
        else:
            allowed = self._ranges(list(graphs.values()), point)
        arrays = (self.given.arrays[label] for label in differentiated_arrays(self.given))
        types = (array.dtype.name for array in arrays for _ in range(array.size))
        final = map(ranges.either_zero, map(ranges.narrowed, allowed, types))
        return dict(zip(graphs, final, strict=True)), improvised


def incoming_labels(call: Call, count: int) -> list[str]:
    return [f"d{each}" for each in output_labels(call, count)]


def output_labels(call: Call, count: int) -> list[str]:
    outputs = call.op.signature.outputs
    if outputs[0].variadic:
        return [f"{outputs[0].name}[{place}]" for place in range(count)]
    return [each.name for each in outputs]


def differentiated_arrays(call: Call) -> list[str]:
    """The labels of the arrays whose gradient can be asked for."""
    names = differentiated(call.op)
    return [k for k, a in call.arrays.items() if input_of(k) in names and a.dtype.kind == "f"]


def _flat(arrays: Sequence[Array]) -> list[Any]:
    return [each for array in arrays for each in array.flat]


def _spread(bound: Array, shape: tuple[int, ...]) -> Array:
    """A bound that has no value for each element gives them all its largest."""
    try:
        return np.broadcast_to(bound, shape).astype(object)
    except ValueError:
        return np.full(shape, float(bound.max(initial=0)), object)


def _by_other_steps(allowed: ranges.Range, exact: Value, dtype: str) -> ranges.Range:
    """A kernel may avoid an overflow or a NaN that the steps of its reference meet."""
    if exact is None or not ranges.is_bounded(allowed):
        return ranges.anything(dtype)
    return ranges.hull([allowed, ranges.within(exact, _KERNEL_ULP, 0, dtypes.working(dtype))])
