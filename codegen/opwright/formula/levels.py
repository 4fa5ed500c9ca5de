"""Sees a typed formula as rows: which values belong to each element, and which to each row."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeAlias

from opwright_runtime.params import Param

from ..catalogue.model import Fold
from . import syntax
from .nodes import NONE, Node, constant, make, walk
from .typer import Typer, Unfusable, arguments_of, outputs_of, typing_of

# A row's value has the reduced axes "kept", with length 1, or "dropped". None fits any level.
Level: TypeAlias = Literal["element", "kept", "dropped"] | None

# How many elements a row has. The runtime passes it as if it were a param.
LENGTH = make("param", Param("_length", "int"))

MAX_REDUCTIONS = 96

_LAST_AXIS = (constant(-1), constant((-1,)))
_NEW_LAST_AXIS = constant((Ellipsis, None))


def is_reduction(node: Node) -> bool:
    body = node.head.entry.body if node.kind == "call" else None
    return isinstance(body, Fold) and body.kind == "reduce"


class Levels:
    """Raises Unfusable for whatever is not elementwise steps and reductions along one `axis`.

    The level of an input is a guess from how it is used. What the guesses assume of the inputs'
    shapes is collected here, and the runtime checks it before it uses the kernel.
    """

    def __init__(self, typer: Typer, call: Node) -> None:
        self._typer = typer
        self._top = call
        self._bodies: dict[Node, Sequence[Node]] = {}
        self._levels: dict[Node, Level] = {}
        self.inputs: dict[str, Level] = {}
        self.leading = False  # whether it counts on dropped axes being the first ones
        self.whole: dict[Node, None] = {}  # values that must have the rows' full length

        roots = outputs_of(call)
        folds = [node for node in walk(roots, self._sources) if is_reduction(node)]
        if len(folds) > MAX_REDUCTIONS:
            raise Unfusable("it has too many reductions for one kernel")
        axes = {arguments_of(each)["axis"] for each in folds}
        if len(axes) != 1:
            raise Unfusable(f"it reduces along {'different axes' if axes else 'no axis'}")
        (self.axis,) = axes
        self._claim([each.args[0] for each in folds], "element")
        for root in roots:
            self._claim([root], self.of(root) or "element")
            self._levels.clear()
        self.outputs = tuple(self.of(root) or "element" for root in roots)
        self.whole |= {
            r: None for r, level in zip(roots, self.outputs, strict=True) if level == "element"
        }
        self.inputs |= zip(call.head.gradient_arguments, self.outputs * 2, strict=True)

    def ranks(self) -> Iterator[Node]:
        """Conditions that an input whose axis is moved has all its axes, so `axis` means ours."""
        nodes = list(walk(outputs_of(self._top), self._sources))
        folded: set[Node] = set()
        for node in nodes:
            if is_reduction(node) or folded.intersection(self._sources(node)):
                folded.add(node)
        moved = (n.args[0] for n in nodes if self.passes_through(n) and not n.calls("getitem"))
        given = walk([each for each in moved if each not in folded], self._sources)
        full = [n for n in self._top.args if n.kind == "input" and self.of(n) != "dropped"]
        for each in (node for node in given if node.kind == "input"):
            lacking = constant(int(self.of(each) == "dropped"))
            rank = make("static", "add", [make("static", "ndim", [each]), lacking])
            for other in full:
                yield make("static", "less_equal", [make("static", "ndim", [other]), rank])

    def _sources(self, node: Node) -> Sequence[Node]:
        """The arrays that a value is made from, looking into formulas that are not elementwise."""
        call = node.args[0] if node.kind == "item" else node
        if call.kind != "call" or not call.typing or call.head.pointwise or self.moves_axis(call):
            return [each for each in node.args if each.is_array]
        op = call.head
        if is_reduction(call):
            return call.args[:1]
        if not op.formula(typing_of(call).dtype):
            raise Unfusable(f"'{op.name}' is neither elementwise nor a reduction")
        if op.entry.shape and call is not self._top:
            raise Unfusable(f"'{op.name}' checks the shapes of its inputs")
        if call not in self._bodies:
            self._bodies[call] = self._typer.body(call)
        return self._bodies[call] if node is call else [self._bodies[call][node.head]]

    def moves_axis(self, node: Node) -> Level:
        """For a step that only keeps or drops the reduced axes, the level that it takes."""
        if node.calls("expand_dims") or (node.calls("getitem") and node.args[1] is _NEW_LAST_AXIS):
            return "dropped"
        return "kept" if node.calls("squeeze") else None

    def _claim(self, roots: Iterable[Node], level: Level) -> None:
        """Gives a level to the inputs that reach some values through no reduction."""

        def sources(pair: tuple[Node, Level]) -> Iterator[tuple[Node, Level]]:
            node, level = pair
            for each in () if is_reduction(node) else self._sources(node):
                yield each, self.moves_axis(node) or level

        for node, found in walk([(each, level) for each in roots], sources):
            if node.kind == "input":
                self.inputs.setdefault(node.head, found)

    def of(self, root: Node) -> Level:
        known = self._levels
        for node in walk([root], lambda node: () if node in known else self._sources(node)):
            if node not in known:
                known[node] = self._level(node, {known[each] for each in self._sources(node)})
        return known[root]

    def _level(self, node: Node, sources: set[Level]) -> Level:
        if node.kind == "input":
            return self.inputs.get(node.head)
        if node.kind == "mark" and isinstance(node.head, str):
            return node.head  # type: ignore[return-value]
        if is_reduction(node):
            arguments = arguments_of(node)
            if arguments["axis"] is not self.axis or sources - {"element", "kept"}:
                raise Unfusable("it reduces along different axes")
            if sources == {"element"}:
                self.whole[node.args[0]] = None
            elif node.head.entry.body.position:
                raise Unfusable(f"'{node.head.name}' is given one value for each row")
            return "kept" if self._typer.holds(arguments["keepdims"]) else "dropped"
        if taken := self.moves_axis(node):
            same = self.axis in _LAST_AXIS if node.calls("getitem") else node.args[1] is self.axis
            if not same or sources - {taken, None}:
                raise Unfusable(f"'{node.head.name}' moves an axis that is not the reduced one")
            never = self.axis.kind == "param" and not self.axis.head.admits_none
            if not never and self._typer.holds(syntax.static("is_none", [self.axis])):
                raise Unfusable(f"'{node.head.name}' is given no axis")
            return "kept" if taken == "dropped" else "dropped"
        sources.discard(None)
        self.leading |= "dropped" in sources and len(sources) > 1
        return next((each for each in ("element", "kept", "dropped") if each in sources), None)

    def passes_through(self, call: Node) -> bool:
        """Whether a call only changes the shape of a row's value."""
        return bool(self.moves_axis(call)) or (
            is_reduction(call) and self.of(call.args[0]) == "kept"
        )

    def fit(self, gradient: Node, value: Node) -> Node:
        """A gradient at the level of its value: summed along the row, or spread over it."""
        wanted = self.of(value)
        if wanted != "element" and self.of(gradient) == "element":
            gradient = self._typer.standard("sum", gradient, self.axis, NONE, constant(True))
        return (
            gradient
            if self.of(gradient) == wanted
            else make("mark", wanted, [gradient], gradient.dtype)
        )

    def inputs_of(self, root: Node, through_folds: bool) -> set[str] | None:
        """The inputs that shape a value, or None if it has been spread over whole rows."""

        def sources(node: Node) -> Sequence[Node]:
            return self._sources(node) if through_folds or self.of(node) == "element" else ()

        nodes = list(walk([root], sources))
        if any(node.kind == "mark" and node.head == "element" for node in nodes):
            return None
        inputs = (node.head for node in nodes if node.kind == "input")
        return {name for name in inputs if self.inputs[name] != "dropped"}

    def plain(self, root: Node) -> Node:
        """A value that is not an array, in terms of LENGTH, the params and the inputs' shapes."""
        done: dict[Node, Node] = {}
        for node in walk([root], lambda node: () if node.is_array else node.args):
            if node.is_array:
                continue
            along = node.kind == "static" and node.head == "size" and node.args[1] is self.axis
            if along and self.of(node.args[0]) == "element":
                self.whole[node.args[0]] = None
                done[node] = LENGTH
                continue
            args = [_as_input(each) if each.is_array else done[each] for each in node.args]
            static = node.kind == "static"
            done[node] = (
                syntax.static(node.head, args) if static else make(node.kind, node.head, args)
            )
        return done[root]


def _as_input(node: Node) -> Node:
    while node.kind in ("cast", "mark") and node.args[0].is_array:
        node = node.args[0]
    if node.kind != "input":
        raise Unfusable("it asks for the shape of one of its own steps")
    return node
