"""Differentiates a typed call in reverse mode, through the declared gradients of its ops."""

from collections.abc import Iterator, Sequence
from itertools import count

from opwright_runtime import dtypes

from .levels import Levels
from .nodes import Node, constant, make, walk
from .registry import Op
from .typer import Typer, arguments_of, gradient_inputs, outputs_of, typing_of

# A call is gone through once for each way to reach it, and ways can double at each level of ops.
MAX_CALLS = 4000


class NotDerivable(Exception):
    """The gradient cannot be written as one graph. The tape finds it, or says why not."""


def gradients(
    typer: Typer, call: Node, rows: Levels | None = None, readable: bool = False
) -> dict[str, Node]:
    """The gradient of each floating input of a call, elementwise or on `rows`, as a typed graph.

    The outputs and their incoming gradients appear in it as inputs, under the names that `grad`
    uses. Broadcasting is not undone, other than that of a row's value along its row. A `readable`
    gradient is the same mathematics, without the guards against overflow and 0 * inf.
    """
    op: Op = call.head
    further = list(gradient_inputs(call).values())
    outputs, incoming = further[: len(further) // 2], further[len(further) // 2 :]
    wanted = [
        index
        for index, spec in enumerate(op.signature.inputs)
        if call.args[index].dtype in dtypes.FLOATING
        and getattr(op.entry.grads.get(spec.name), "kind", None) != "none"
    ]
    flowing = [each if each.dtype in dtypes.FLOATING else None for each in incoming]
    varying = [index for index in wanted if call.args[index].number is None]
    found = pull(typer, rows, call, outputs, flowing, varying, readable)
    if rows:
        found = {index: rows.fit(each, call.args[index]) for index, each in found.items()}
    return {
        op.signature.inputs[index].name: found.get(index) or _zero(typer, call.args[index])
        for index in wanted
    }


def _zero(typer: Typer, like: Node) -> Node:
    return typer.cast(constant(0), like.dtype or "")


def pull(
    typer: Typer,
    rows: Levels | None,
    call: Node,
    outputs: Sequence[Node],
    incoming: Sequence[Node | None],
    wanted: Sequence[int],
    readable: bool,
    tally: Iterator[int] | None = None,
) -> dict[int, Node]:
    """The gradients of some of a call's inputs, by position. One that is zero is left out."""
    op: Op = call.head
    dtype, tally = typing_of(call).dtype, tally or count()
    if not (op.pointwise or rows) or dtype in dtypes.COMPLEX or next(tally) > MAX_CALLS:
        raise NotDerivable
    if rows and rows.passes_through(call) and incoming[0]:
        return {0: incoming[0]}
    filled = [given or _zero(typer, out) for given, out in zip(incoming, outputs, strict=True)]
    names = arguments_of(call) | dict(zip(op.gradient_arguments, [*outputs, *filled], strict=True))
    found: dict[int, Node] = {}
    marked = list(call.args)
    for index in wanted:
        name = op.signature.inputs[index].name
        declared = op.entry.grads.get(name)
        plain = op.plain_gradients.get(name) if readable else None
        if parsed := plain or op.gradient(name, dtype):
            (value,) = typer.apply(parsed, [parsed.root], names, dtype)
            value = typer.result(parsed, value, call.args[index].dtype or "")
            gated = op.elementwise and not readable
            found[index] = _gated(typer, value, [e for e in incoming if e]) if gated else value
        elif declared is None and op.formula(dtype):
            marked[index] = make("mark", (op, index), [marked[index]], marked[index].dtype)
        elif declared is None or declared.kind != "zero":
            raise NotDerivable
    marks = {new: index for index, new in enumerate(marked) if new is not call.args[index]}
    if marks:
        values = typer.body(make("call", op, marked, call.dtype, call.typing))
        totals = sweep(typer, rows, values, incoming, set(marks), set(marked), readable, tally)
        found |= {index: totals[mark] for mark, index in marks.items() if mark in totals}
    return found


def _gated(typer: Typer, gradient: Node, incoming: Sequence[Node]) -> Node:
    """Where no gradient flows in, none flows out, even if the derivative is infinite or NaN."""
    if _vanishes_with(gradient, incoming):
        return gradient
    idle = typer.standard("equal", incoming[0], constant(0))
    for each in incoming[1:]:
        idle = typer.standard("logical_and", idle, typer.standard("equal", each, constant(0)))
    return typer.standard("where", idle, _zero(typer, gradient), gradient)


def _vanishes_with(root: Node, incoming: Sequence[Node]) -> bool:
    """Whether a value is plainly zero wherever the incoming gradients are."""

    def parts(node: Node) -> Sequence[Node]:
        if node not in incoming and (node.calls("negative") or node.calls("where")):
            return node.args[-2:]
        return ()

    def vanishes(node: Node) -> bool:
        if node not in incoming and node.calls("multiply"):
            return any(a in incoming and _is_finite(b) for a, b in (node.args, node.args[::-1]))
        return node in incoming or node.number == 0

    return all(vanishes(node) for node in walk([root], parts) if not parts(node))


def _is_finite(node: Node) -> bool:
    return bool(node.number is not None and node.number - node.number == 0)


def sweep(
    typer: Typer,
    rows: Levels | None,
    roots: Sequence[Node],
    seeds: Sequence[Node | None],
    sources: set[Node],
    boundary: set[Node],
    readable: bool,
    tally: Iterator[int] | None = None,
) -> dict[Node, Node]:
    """The gradient that reaches each node between `roots` and `sources`."""
    order = list(walk(roots, lambda node: () if node in boundary else node.args))
    active = set(sources)
    for node in order:
        if node.is_array and node not in boundary and any(each in active for each in node.args):
            if node.dtype in dtypes.COMPLEX:
                raise NotDerivable
            if node.dtype is None or node.dtype in dtypes.FLOATING:
                active.add(node)

    # Gradients use the values without their marks. With them, each op in a nest would have its own
    # copy of all that lies below it, and inlining would go through every copy.
    bare = {node: node.args[0] if node.kind == "mark" else node for node in sources}
    for node in order:
        if node not in boundary and any(each in bare for each in node.args):
            args = [bare.get(each, each) for each in node.args]
            bare[node] = make(node.kind, node.head, args, node.dtype, node.typing)

    totals: dict[Node, Node] = {}

    def add(node: Node, gradient: Node) -> None:
        if node in active:
            gradient = typer.cast(gradient, node.dtype or "")
            gradient = rows.fit(gradient, bare[node]) if rows else gradient
            totals[node] = (
                typer.standard("add", totals[node], gradient) if node in totals else gradient
            )

    for root, seed in zip(roots, seeds, strict=True):
        if seed:
            add(root, seed)
    for node in reversed(order):
        if node not in active or node in boundary:
            continue
        if node.kind == "cast" and node in totals:
            add(node.args[0], totals[node])
        elif node.kind == "call":
            incoming = [totals.get(each) for each in outputs_of(node)]
            if any(incoming):
                wanted = [index for index, each in enumerate(node.args) if each in active]
                call, outputs = bare[node], outputs_of(bare[node])
                found = pull(typer, rows, call, outputs, incoming, wanted, readable, tally)
                for index, gradient in found.items():
                    add(node.args[index], gradient)
    return totals
