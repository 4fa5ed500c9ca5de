"""Works out the loops that an elementwise op compiles to: forward and backward, for each case."""

from dataclasses import dataclass
from functools import partial
from itertools import islice

from opwright_runtime.signature import Typing

from .cases import paths, typings
from .derive import NotDerivable, gradients
from .inline import Program, Unfusable, inline
from .nodes import Node, constant
from .registry import Op
from .syntax import branch
from .typer import TooLarge, Typer, outputs_of, typed_call

# Past these, compiling would take longer than it is worth, and calls run unfused.
MAX_TYPINGS = 256
MAX_PATHS = 32
MAX_OPERANDS = 60


@dataclass(frozen=True)
class Variant:
    typing: Typing
    when: Node  # a condition on params
    forward: Program
    backward: Program | None
    gradients: tuple[str, ...]  # the input that each output of `backward` belongs to


@dataclass(frozen=True)
class Fusion:
    variants: tuple[Variant, ...]
    obstacle: str | None  # why some calls have no variant


def fuse(op: Op) -> Fusion:
    signature = op.signature
    if not op.elementwise:
        return Fusion((), "it is not elementwise")
    if 2 * (len(signature.inputs) + len(signature.outputs)) > MAX_OPERANDS:
        return Fusion((), "it has too many inputs and outputs")
    variants, obstacle = [], None
    cases = list(islice(typings(signature), MAX_TYPINGS + 1))
    if len(cases) > MAX_TYPINGS:
        return Fusion((), "its inputs have too many combinations of dtypes")
    for typing in cases:
        try:
            found = list(islice(paths(op.registry, partial(_programs, op, typing)), MAX_PATHS + 1))
        except Unfusable as reason:
            obstacle = str(reason)
            continue
        if len(found) > MAX_PATHS:
            obstacle = "it has too many conditions on params"
            continue
        for taken, (forward, backward, names) in found:
            required = dict.fromkeys(
                [*forward.guards, *(backward.guards if backward else ())], True
            )
            when = _all_of([*taken.items(), *required.items()])
            variants.append(Variant(typing, when, forward, backward, names))
    return Fusion(tuple(variants), obstacle)


def _programs(
    op: Op, typing: Typing, typer: Typer
) -> tuple[Program, Program | None, tuple[str, ...]]:
    call = typed_call(op, typing)
    forward = inline(typer, outputs_of(call), call)
    if typing.dtype not in op.gradient_dtypes:
        return forward, None, ()
    try:
        found = gradients(typer, call)
        if all(each.number == 0 for each in found.values()):
            return forward, None, ()
        return forward, inline(typer, list(found.values()), call), tuple(found)
    except (NotDerivable, Unfusable, TooLarge):
        return forward, None, ()


def _all_of(conditions: list[tuple[Node, bool]]) -> Node:
    """Tests the conditions in order, since a later one may make sense only given an earlier."""
    node, no = constant(True), constant(False)
    for condition, holds in reversed(conditions):
        node = branch(condition, node, no) if holds else branch(condition, no, node)
    return node
