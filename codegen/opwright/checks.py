"""Finds the faults in a catalogue's formulas: in their syntax and calls, then in their types."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice

from opwright_runtime import dtypes

from .call_graph import check_call_graph, too_large
from .catalogue.model import Fold, Kernel, Text
from .diagnostics import CatalogueError, Diagnostic, Span, fault
from .formula.cases import MAX_PATHS, paths, typings
from .formula.folds import combination
from .formula.fusion import MAX_TYPINGS, Fusion, fuse
from .formula.nodes import MAX_DEPTH, Node, walk
from .formula.parser import Parsed
from .formula.registry import Op, Registry, is_pointwise
from .formula.source import Source
from .formula.typer import TooLarge, Typer, arguments_of, gradient_inputs, typed_call, typing_of
from .oracle.bound_typer import BoundTyper


def _faults(attempts: Iterable[Callable[[], object]]) -> Iterator[Diagnostic]:
    for attempt in attempts:
        try:
            attempt()
        except CatalogueError as error:
            yield from error.diagnostics


@lru_cache(maxsize=MAX_DEPTH + 1)
def _formulas(op: Op) -> set[Parsed]:
    return {parsed for formula in op.all_formulas() if (parsed := formula())}


def mentions(op: Op) -> set[Op]:
    """The ops that any formula of an entry calls."""
    nodes = walk(parsed.root for parsed in _formulas(op))
    return {node.head for node in nodes if node.kind == "call"} | set(op.callees)


def _own_mentions(op: Op) -> set[Op]:
    return {each for each in mentions(op) if each.registry is op.registry}


def check_structure(registry: Registry) -> tuple[list[Diagnostic], dict[Op, set[Op]]]:
    """The faults that need no types, and the sound ops with the ops of this catalogue they mention.

    An op is sound if neither it nor any op that it leads to has such a fault.
    """
    faults: list[Diagnostic] = []
    sound: dict[Op, set[Op]] = {}
    for op in registry.ops.values():
        found = list(_faults([*op.all_formulas(), *_structure_checks(op)]))
        faults += found
        if not found and not any(parsed.incomplete for parsed in _formulas(op)):
            sound[op] = _own_mentions(op)

    return faults + check_call_graph(sound), sound


def _structure_checks(op: Op) -> Iterator[Callable[[], object]]:
    entry = op.entry
    for dtype in op.signature.dtypes:
        for formula in (op.formula, op.reference):
            yield partial(_check_results, op, formula, dtype)
    for text in entry.python_texts:
        yield partial(_check_code, op, text)
    if isinstance(entry.body, Fold):
        yield partial(combination, op)
    for dtype in op.gradient_dtypes:
        for name in entry.grads:
            yield partial(_check_draws, op, name, dtype)
    if entry.shape:
        yield partial(_check_shape, op)


def _check_draws(op: Op, name: str, dtype: str) -> None:
    """A gradient runs the steps that it takes from the body again, and a draw would differ."""
    parsed, body = op.gradient(name, dtype), op.formula(dtype)
    if parsed is None or body is None:
        return
    for node in walk([parsed.root]):
        if node in body.trees and node.kind == "call" and node.head.signature.effect == "random":
            message = f"the gradient of '{name}' would call '{node.head.name}' a second time"
            raise fault(body.span(node), message, "leave 'grad' out, and it is derived")


def _check_shape(op: Op) -> None:
    body = op.entry.body
    if op.shape and isinstance(body, Kernel) and body.c and not op.pointwise:
        message = f"the C of '{op.name}' is for one element, but its 'shape' is not elementwise"
        raise fault(op.entry.at("kernel.c"), message, "remove 'c', or write the op as a formula")


def _check_results(op: Op, formula: Callable[[str], Parsed | None], dtype: str) -> None:
    parsed = formula(dtype)
    if parsed and not parsed.incomplete:
        op.results(parsed)


def _check_code(op: Op, text: Text) -> None:
    Source(text, f"the Python of '{op.name}'").check_function_body()


def check_types(op: Op) -> Fusion:
    """Types every case of a sound op, and gives its loops. Raises CatalogueError."""
    try:
        if faults := _type_faults(op):
            raise CatalogueError(faults)
        return fuse(op)
    except TooLarge:
        raise CatalogueError([too_large(op)]) from None


def own_faults(op: Op, faults: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Leaves out the faults that an op has only met in the ops which it inlines."""
    theirs: set[Span] = set()
    for other in walk([op], _own_mentions):
        # Ops that share their text through an anchor each have its faults.
        if other is not op and not _texts(other) & _texts(op):
            with suppress(TooLarge):
                theirs.update(each.span for each in _type_faults(other))
    return [each for each in faults if each.span not in theirs]


def _texts(op: Op) -> set[Span]:
    return {parsed.source.text.span for parsed in _formulas(op)}


@lru_cache(maxsize=MAX_DEPTH + 1)
def _type_faults(op: Op) -> list[Diagnostic]:
    calls = [typed_call(op, each) for each in islice(typings(op.signature), MAX_TYPINGS)]
    attempts = [partial(_on_each_path, op, partial(_type_body, call)) for call in calls]
    if op.elementwise:
        attempts += [partial(_check_claims, call) for call in calls]
    # A step that fails in one dtype tends to fail in its whole group: say it once.
    first: dict[Span, Diagnostic] = {}
    for each in _faults(attempts):
        first.setdefault(each.span, each)
    return list(first.values())


def _on_each_path(op: Op, build: Callable[[Typer], object]) -> None:
    for _ in islice(paths(op.registry, build), MAX_PATHS):
        pass


def _type_body(call: Node, typer: Typer) -> None:
    op: Op = call.head
    names, dtype = arguments_of(call), typing_of(call).dtype
    if op.formula(dtype):
        typer.body(call)
    if parsed := op.requires(dtype):
        _type_value(parsed, names, dtype, None, typer)
    if parsed := op.identity(dtype):
        _type_value(parsed, names, dtype, dtypes.working(dtype), typer)
    for name in op.differentiable if dtype in op.gradient_dtypes else ():
        given: Node = names[name]
        if (parsed := op.gradient(name, dtype)) and given.kind != "constant":
            scope = names | gradient_inputs(call)
            if given.dtype:
                _type_value(parsed, scope, dtype, given.dtype, typer)
            else:
                typer.apply(parsed, [parsed.root], scope, dtype)


def _type_value(
    parsed: Parsed, names: Mapping[str, Node], dtype: str, result: str | None, typer: Typer
) -> None:
    (value,) = typer.apply(parsed, [parsed.root], names, dtype)
    if value.is_sequence:
        raise fault(parsed.span(parsed.root), f"{parsed.source.what} gives several values")
    if result:
        typer.result(parsed, value, result)


def _check_claims(call: Node) -> None:
    """What an entry says of an elementwise op is tested an element at a time, in the oracle."""
    op: Op = call.head
    dtype = typing_of(call).dtype
    bounds = (op.bound(part, dtype) for part in ("value", "grad", "floor"))
    numbers = [each for each in (op.domain(dtype), *bounds, *map(op.law, op.entry.laws)) if each]
    reference, others = op.reference(dtype), [op.requires(dtype)]
    if dtype in op.gradient_dtypes and not op.entry.surrogate:
        others += [op.gradient(name, dtype) for name in op.differentiable]
    for parsed in filter(None, (*numbers, reference, *others)):
        for node in (each for each in walk([parsed.root]) if not is_pointwise(each)):
            message = f"'{op.name}' is elementwise, but {parsed.source.what} is not"
            raise fault(parsed.span(node), message, "it cannot use shapes or other elements")

    def type_reference(parsed: Parsed, typer: Typer) -> None:
        BoundTyper(op.registry, typer.holds, exact=True).values(parsed, call)

    for parsed in numbers:
        _on_each_path(op, partial(_type_value, parsed, arguments_of(call), dtype, "float64"))
    if reference:
        _on_each_path(op, partial(type_reference, reference))
