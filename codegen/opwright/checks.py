"""Finds the faults in a catalogue's formulas: in their syntax and calls, then in their types."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

from opwright_runtime.signature import Typing

from .call_graph import check_call_graph, too_large
from .catalogue.model import Fold, Kernel, Text
from .diagnostics import CatalogueError, Diagnostic, fault
from .formula.cases import paths, typings
from .formula.folds import combination
from .formula.fusion import MAX_PATHS, MAX_TYPINGS, Fusion, fuse
from .formula.nodes import Node, walk
from .formula.parser import Parsed
from .formula.registry import Op, Registry
from .formula.source import Source
from .formula.typer import TooLarge, Typer, arguments_of, gradient_inputs, typed_call


def _faults(attempts: Iterable[Callable[[], object]]) -> Iterator[Diagnostic]:
    for attempt in attempts:
        try:
            attempt()
        except CatalogueError as error:
            yield from error.diagnostics


def mentions(op: Op) -> set[Op]:
    """The ops that any formula of an entry calls."""
    roots = {parsed.root for formula in op.all_formulas() if (parsed := formula())}
    return {node.head for node in walk(roots) if node.kind == "call"} | set(op.callees)


def check_structure(registry: Registry) -> tuple[list[Diagnostic], dict[Op, set[Op]]]:
    """The faults that need no types, and the sound ops with the ops of this catalogue they mention.

    An op is sound if neither it nor any op that it leads to has such a fault.
    """
    faults: list[Diagnostic] = []
    sound: dict[Op, set[Op]] = {}
    for op in registry.ops.values():
        found = list(_faults([*op.all_formulas(), *_structure_checks(op)]))
        faults += found
        if not found and not _calls_faulty(op):
            sound[op] = {each for each in mentions(op) if each.registry is registry}

    return faults + check_call_graph(sound), sound


def _calls_faulty(op: Op) -> bool:
    return any(parsed.incomplete for formula in op.all_formulas() if (parsed := formula()))


def _structure_checks(op: Op) -> Iterator[Callable[[], object]]:
    entry = op.entry
    for dtype in op.signature.dtypes:
        for formula in (op.formula, op.reference):
            yield partial(_check_results, op, formula, dtype)
    cases = [each.cases for each in entry.grads.values() if each.kind == "python"]
    if isinstance(entry.body, Kernel):
        cases += [entry.body.numpy, entry.body.torch, entry.body.jax]
    for each in cases:
        for text in each.values():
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
        cases = islice(typings(op.signature), MAX_TYPINGS)
        found = _faults(partial(_check_typing, op, typing) for typing in cases)
        # A step that fails in one dtype tends to fail in its whole group: say it once.
        first: dict[object, Diagnostic] = {}
        for each in found:
            first.setdefault(each.span, each)
        if first:
            raise CatalogueError(first.values())
        return fuse(op)
    except TooLarge:
        raise CatalogueError([too_large(op)]) from None


def _check_typing(op: Op, typing: Typing) -> None:
    call = typed_call(op, typing)
    names = arguments_of(call)

    def type_all(typer: Typer) -> None:
        if op.formula(typing.dtype):
            typer.body(call)
        if parsed := op.requires(typing.dtype):
            typer.apply(parsed, [parsed.root], names, typing.dtype)
        for name in op.differentiable if typing.dtype in op.gradient_dtypes else ():
            given: Node = names[name]
            if (parsed := op.gradient(name, typing.dtype)) and given.kind != "constant":
                scope = names | gradient_inputs(call)
                (value,) = typer.apply(parsed, [parsed.root], scope, typing.dtype)
                if given.dtype:
                    typer.result(parsed, value, given.dtype)

    for _ in islice(paths(op.registry, type_all), MAX_PATHS):
        pass
