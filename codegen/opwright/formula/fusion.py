"""Works out the programs that an op compiles to: forward and backward, for each case of a call."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TypeVar

from opwright_runtime import dtypes
from opwright_runtime.signature import Typing

from ..catalogue.model import Kernel
from .cases import MAX_PATHS, paths, typings
from .derive import NotDerivable, gradients
from .inline import Program, inline
from .nodes import Node, constant, make, walk
from .registry import Op
from .row_fusion import RowPrograms, row_programs
from .syntax import branch
from .typer import TooLarge, Typer, Unfusable, outputs_of, typed_call, typing_of

Built = TypeVar("Built")

# Past these, compiling would take longer than it is worth, and calls run unfused.
MAX_TYPINGS = 256
MAX_OPERANDS = 60

# For these, the runtime's pow gives the bits of a product, a reciprocal and a square root.
QUICK_EXPONENTS = (2, -1, 0.5)


@dataclass(frozen=True)
class Variant:
    typing: Typing
    when: Node  # a condition on params
    forward: Program
    backward: Program | None
    gradients: tuple[str, ...]  # the input that each output of `backward` belongs to


@dataclass(frozen=True)
class RowVariant:
    typing: Typing
    when: Node
    programs: RowPrograms


@dataclass(frozen=True)
class Fusion:
    variants: tuple[Variant, ...] = ()
    row_variants: tuple[RowVariant, ...] = ()
    obstacle: str | None = None  # why some calls have no variant


def fuse(op: Op) -> Fusion:
    signature = op.signature
    if isinstance(op.entry.body, Kernel) and not op.elementwise:
        return Fusion(obstacle="its kernel is not elementwise")
    if (
        signature.effect
        or any(e.variadic for e in signature.inputs)
        or signature.outputs[0].variadic
    ):
        return Fusion(obstacle="it has an effect, or a list of arrays")
    if 2 * (len(signature.inputs) + len(signature.outputs)) > MAX_OPERANDS:
        return Fusion(obstacle="it has too many inputs and outputs")
    cases = list(islice(typings(signature), MAX_TYPINGS + 1))
    if len(cases) > MAX_TYPINGS:
        return Fusion(obstacle="its inputs have too many combinations of dtypes")
    if op.elementwise:
        variants, obstacle = _variants(op, cases, _elementwise)
        return Fusion(variants=variants, obstacle=obstacle)
    row_variants, obstacle = _variants(op, cases, _by_rows)
    return Fusion(row_variants=row_variants, obstacle=obstacle)


def _variants(
    op: Op, cases: Sequence[Typing], build: Callable[[Op, Typing, Typer], Built]
) -> tuple[tuple[Built, ...], str | None]:
    variants: list[Built] = []
    obstacle = None
    for typing in cases:
        found: list[Built | Unfusable] = []
        for taken, each in paths(op.registry, partial(_attempt, partial(build, op, typing))):
            found.append(each)
            if max(len(found), len(taken)) > MAX_PATHS:
                found = [Unfusable("it has too many conditions on params")]
                break
        for each in found:
            if isinstance(each, Unfusable):
                obstacle = str(each)
            else:
                variants.append(each)
    return tuple(variants), obstacle


def _attempt(build: Callable[[Typer], Built], typer: Typer) -> Built | Unfusable:
    try:
        return build(typer)
    except Unfusable as reason:
        return reason


def _elementwise(op: Op, typing: Typing, typer: Typer) -> Variant:
    call = typed_call(op, typing)
    forward = inline(typer, outputs_of(call), call)
    conditions = _conditions(typer, forward)
    backward, names = _backward(typer, call, conditions)
    for index, value, fixed in _fixed_exponents(typer, call, forward):
        quick = inline(typer, outputs_of(fixed), fixed)
        forward = replace(forward, shortcuts=(*forward.shortcuts, (index, value, quick)))
        # The gradient of x ** -1 has x ** -2, whose products round otherwise than pow does.
        if backward and value > 0 and (slopes := _backward(typer, fixed, conditions)[0]):
            backward = replace(backward, shortcuts=(*backward.shortcuts, (index, value, slopes)))
    return Variant(typing, _all_of(list(conditions.items())), forward, backward, names)


def _backward(
    typer: Typer, call: Node, conditions: dict[Node, bool]
) -> tuple[Program | None, tuple[str, ...]]:
    """The loop and whose gradients it gives, if there is one. It adds to `conditions`."""
    with suppress(NotDerivable, Unfusable, TooLarge):
        found = gradients(typer, call) if typing_of(call).dtype in call.head.gradient_dtypes else {}
        if any(each.number != 0 for each in found.values()):
            program = inline(typer, list(found.values()), call)
            conditions |= _conditions(typer, program)
            return program, tuple(found)
    return None, ()


def _fixed_exponents(
    typer: Typer, call: Node, general: Program
) -> Iterator[tuple[int, float, Node]]:
    """The call again for each usual value of an input that is an exponent, as in `x ** 2`."""
    exponents = {each.args[1] for each in general.steps() if each.calls("pow")}
    index, given = next(((i, e) for i, e in enumerate(call.args) if e in exponents), (0, None))
    if given is None or given.dtype is None or given.dtype in dtypes.COMPLEX:
        return
    for value in QUICK_EXPONENTS if given.dtype in dtypes.FLOATING else QUICK_EXPONENTS[:1]:
        args = list(call.args)
        args[index] = typer.cast(constant(value), given.dtype)
        yield index, value, make("call", call.head, args, call.dtype, call.typing)


def _conditions(typer: Typer, program: Program) -> dict[Node, bool]:
    """What a loop assumes of the params, which are all that it is chosen and set up by."""
    conditions = typer.decided | dict.fromkeys(program.guards, True)
    plain = [arg for step in program.steps() for arg in step.args if not arg.is_array]
    if any(node.is_array for node in walk([*conditions, *plain])):
        raise Unfusable("it asks for the shape of an array")
    return conditions


def _by_rows(op: Op, typing: Typing, typer: Typer) -> RowVariant:
    programs = row_programs(op, typing, typer)
    return RowVariant(typing, _all_of(list(programs.conditions)), programs)


def _all_of(conditions: list[tuple[Node, bool]]) -> Node:
    """Tests the conditions in order, since a later one may make sense only given an earlier."""
    node, no = constant(True), constant(False)
    for condition, holds in reversed(conditions):
        node = branch(condition, node, no) if holds else branch(condition, no, node)
    return node
