"""Finds the faults in how a catalogue's ops call each other: cycles, and too much depth or size."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any

from .diagnostics import Diagnostic
from .formula import syntax
from .formula.nodes import MAX_DEPTH, MAX_NODES, Node, walk
from .formula.registry import Op
from .formula.typer import TooLarge


def check_call_graph(sound: dict[Op, set[Op]]) -> list[Diagnostic]:
    """Takes the ops with such faults out of `sound`, and those that lead to them.

    Past a limit it takes out every op, so that the refusal does not wait for the slower checks.
    """
    faults = []
    _drop_dependents(sound)
    for callees in (_run_callees, _definition_callees):
        for op, diagnostic in _cycles(sound, callees):
            faults.append(diagnostic)
            sound.pop(op, None)
        _drop_dependents(sound)
    if refusal := _past_a_limit(sound):
        faults.append(refusal)
        sound.clear()
    return faults


def too_large(op: Op) -> Diagnostic:
    message = f"'{op.name}' has more than {MAX_NODES:,} steps once it is inlined"
    return Diagnostic(op.entry.at("formula"), message, "call its parts in turn from Python")


def _drop_dependents(sound: dict[Op, set[Op]]) -> None:
    users: dict[Op, list[Op]] = {}
    for op, mentioned in sound.items():
        for each in mentioned:
            users.setdefault(each, []).append(op)
    pending = [op for op in users if op not in sound]
    while pending:
        for user in users.get(pending.pop(), ()):
            if sound.pop(user, None) is not None:
                pending.append(user)


def _run_callees(op: Op) -> Iterable[Op]:
    """The ops that a call of an op runs: in its body, its condition and its identity."""
    parsed = {each(dtype) for each in (op.requires, op.identity) for dtype in op.signature.dtypes}
    called = {node.head for node in walk(e.root for e in parsed if e) if node.kind == "call"}
    return dict.fromkeys([*op.callees, *sorted(called, key=repr)])


def _definition_callees(op: Op) -> Iterable[Op]:
    """The ops that the exact value of an op is found through."""
    if op.is_standard and op.name in syntax.BUILT_IN:
        return ()
    parsed = {op.reference(dtype) or op.formula(dtype) for dtype in op.signature.dtypes}
    nodes = walk(each.root for each in parsed if each)
    return sorted({node.head for node in nodes if node.kind == "call"}, key=repr)


def _cycles(
    ops: Iterable[Op], callees: Callable[[Op], Iterable[Op]]
) -> list[tuple[Op, Diagnostic]]:
    among = dict.fromkeys(ops)
    found = []
    path: dict[Op, None] = {}

    def children(op: Op) -> Iterator[Op]:
        path[op] = None
        for callee in callees(op):
            if callee in path:
                found.append((op, _cycle(op, list(path)[list(path).index(callee) :])))
            elif callee in among:
                yield callee
        del path[op]

    for _ in walk(among, children):
        pass
    return found


def _cycle(op: Op, cycle: list[Op]) -> Diagnostic:
    names = [each.name for each in (*cycle, cycle[0])]
    shown = names if len(names) < 10 else [*names[:4], "...", *names[-4:]]
    span = op.entry.at()
    for formula in op.all_formulas():
        parsed = formula()
        calls = [
            n for n in (parsed.trees if parsed else ()) if n.kind == "call" and n.head is cycle[0]
        ]
        if parsed and calls:
            span = parsed.span(calls[0])
            break
    hint = "an op cannot call itself; to repeat a step, write 'for _ in range(N):'"
    if not op.is_standard and op.registry.standard.find(cycle[0].name):
        hint = f"this catalogue's '{cycle[0].name}' hides the standard one: rename it"
    return Diagnostic(span, f"the ops form a cycle: {' -> '.join(shown)}", hint)


def _past_a_limit(ops: Iterable[Op]) -> Diagnostic | None:
    depths: dict[Op, int] = {}
    sizes: dict[Op, int] = {}  # at most; shared steps are counted only once that is too many
    for op in walk(ops, attrgetter("callees")):
        depths[op] = max((depths[each] + 1 for each in op.callees), default=0)
        if depths[op] > MAX_DEPTH:
            message = f"'{op.name}' calls ops that are nested more than {MAX_DEPTH} deep"
            return Diagnostic(op.entry.at(), message, "join some of them")
        sizes[op] = sum(sizes[node.head] for node in op.body_nodes() if node.kind == "call") or 1
        if sizes[op] > MAX_NODES:
            try:
                sizes[op] = _inlined_size(op)
            except TooLarge:
                return too_large(op)
    return None


def _inlined_size(top: Op) -> int:
    """How many distinct calls of primitives the formula for an op's last dtype comes to."""
    numbers: dict[Any, int] = {}  # of each distinct value
    results: dict[Any, int] = {}
    calls: set[int] = set()

    def inlined(op: Op, args: tuple[Any, ...]) -> int:
        parsed = op.formula(op.signature.dtypes[-1])
        if parsed is None:
            number = numbers.setdefault((op, args), len(numbers))
            calls.add(number)
            if len(calls) > MAX_NODES:
                raise TooLarge
            return number
        if (op, args) not in results:
            values: dict[Node, Any] = dict(zip(op.arguments.values(), args, strict=True))
            for node in walk([parsed.root]):
                given = tuple([values[each] for each in node.args])
                if node.kind == "call":
                    values[node] = inlined(node.head, given)
                elif node not in values:
                    values[node] = numbers.setdefault((node, given), len(numbers))
            results[op, args] = values[parsed.root]
        return results[op, args]

    inlined(top, top.signature.names)
    return len(calls)
