"""Works out the row programs that an op with reductions along one axis, or a scan, compiles to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from opwright_runtime import dtypes
from opwright_runtime.signature import Typing

from ..catalogue.model import Fold
from .derive import NotDerivable, gradients
from .folds import OPERANDS, combination, is_commutative
from .inline import Program, array_args, inline
from .levels import Level, Levels, is_reduction
from .nodes import Node, make
from .registry import Op
from .typer import TooLarge, Typer, Unfusable, outputs_of, typed_call, typing_of


@dataclass(frozen=True)
class Folding:
    """The step of a reduction or a scan, in one dtype."""

    name: str
    dtype: str
    combine: Program  # of the inputs in OPERANDS
    scan: bool
    identity: Node | None
    commutative: bool
    position: bool
    adds: bool  # whether it is a plain sum of real numbers, which a line loop can take itself


@dataclass(frozen=True, eq=False)
class RowProgram:
    program: Program  # its steps include calls of reductions
    levels: tuple[Level, ...]  # of the outputs
    inputs: Mapping[str, Level]
    foldings: Mapping[Node, Folding]
    plain: Mapping[Node, Node]  # each plain value that the steps use, as the runtime finds it
    # What it assumes of shapes: see the runtime's RowProgram.
    whole: tuple[frozenset[str], ...]
    complete: tuple[frozenset[str], ...]
    leading: bool
    adders: Mapping[str, Folding]  # to sum an output of each dtype over the rows


@dataclass(frozen=True)
class RowPrograms:
    axis: Node
    forward: RowProgram | Folding
    backward: RowProgram | None
    gradients: tuple[str, ...]
    conditions: tuple[tuple[Node, bool], ...]  # on params and shapes, in the order to test them


def row_programs(op: Op, typing: Typing, typer: Typer) -> RowPrograms:
    call = typed_call(op, typing)
    if isinstance(op.entry.body, Fold) and op.entry.body.kind == "scan":
        if op.entry.requires or call.dtype != call.args[0].dtype:
            raise Unfusable("it is a scan with 'requires' or 'result'")
        return RowPrograms(op.arguments["axis"], _folding(call), None, (), ())
    levels = Levels(typer, call)
    roots = outputs_of(call)
    forward = _row_program(typer, levels, call, roots, levels.outputs, backward=False)
    backward = None
    names: tuple[str, ...] = ()
    if typing.dtype in op.gradient_dtypes:
        try:
            found = gradients(typer, call, levels)
            if any(each.number != 0 for each in found.values()):
                wanted = [levels.inputs.get(name, "element") for name in found]
                backward = _row_program(typer, levels, call, list(found.values()), wanted, True)
                names = tuple(found)
        except (NotDerivable, Unfusable, TooLarge):
            pass
    guards = [*levels.ranks(), *forward.program.guards]
    guards += backward.program.guards if backward else ()
    conditions = [*typer.decided.items(), *dict.fromkeys(guards, True).items()]
    tests = tuple((levels.plain(each), holds) for each, holds in conditions)
    return RowPrograms(levels.plain(levels.axis), forward, backward, names, tests)


def _row_program(
    typer: Typer,
    levels: Levels,
    call: Node,
    roots: Sequence[Node],
    wanted: Sequence[Level],
    backward: bool,
) -> RowProgram:
    for root in roots:
        levels.of(root)
    program = inline(typer, roots, call, levels)
    if program.checks:
        raise Unfusable("a step has a 'requires' condition on its elements")
    steps = program.steps()
    values = [each.args[0] for each in steps if each.kind == "cast" and not array_args(each)]
    plain = {each: levels.plain(each) for each in (*values, *program.guards, *typer.decided)}
    whole = (levels.inputs_of(each, through_folds=False) for each in levels.whole)
    complete = (levels.inputs_of(each, through_folds=True) for each in outputs_of(call))
    summed = {each.dtype or "" for each in program.outputs} if backward else set()
    total = call.head.registry.standard.ops["sum"]
    return RowProgram(
        program,
        tuple(wanted),
        dict(levels.inputs),
        {each: _folding(each) for each in steps if is_reduction(each)},
        plain,
        tuple(dict.fromkeys(frozenset(each) for each in whole if each is not None)),
        tuple(dict.fromkeys(frozenset(each or ()) for each in complete)),
        levels.leading,
        {
            dtype: _folding(typed_call(total, total.signature.resolve([[dtype]])))
            for dtype in sorted(summed)
        },
    )


def _refuse_condition(condition: Node) -> bool:
    raise Unfusable("the step of a fold has a condition on params")


def _folding(call: Node) -> Folding:
    op: Op = call.head
    body, dtype = op.entry.body, typing_of(call).dtype
    if not isinstance(body, Fold) or op.folded is None:
        raise ValueError(f"{op} folds nothing")
    working = dtypes.working(dtype)
    # The params of a reduction that was inlined are gone, so a step that uses one is not fused.
    names = {**op.arguments, op.signature.names[0]: call.args[0]}
    typer = Typer(op.registry, _refuse_condition)
    operands = [make("input", name, dtype=working) for name in OPERANDS]
    step = combination(op)
    typed = typer.call(step.head, [*operands, *step.args[2:]])
    combine = inline(typer, [typer.cast(typed, working)], call)
    combine = replace(combine, leaves=tuple(operands))
    identity = None
    if parsed := op.identity(dtype):
        (value,) = typer.apply(parsed, [parsed.root], names, dtype)
        identity = typer.result(parsed, value, working)
    uniform = [each for each in combine.steps() if each.kind == "cast" and not array_args(each)]
    varies = any(each.number is None for each in (*uniform, *([identity] if identity else [])))
    if varies or combine.checks or combine.guards:
        raise Unfusable(f"the step of '{op.name}' depends on a param or has a condition")
    scan, commutative = body.kind == "scan", is_commutative(op.folded)
    if body.position and not commutative:  # only the part that has the fold would be searched
        raise Unfusable(f"'{op.name}' finds a position, but no law lets its op's operands swap")
    adds = step.calls("add") and working not in ("bool", *dtypes.COMPLEX) and not body.position
    return Folding(op.name, working, combine, scan, identity, commutative, body.position, adds)
