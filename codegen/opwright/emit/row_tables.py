"""Prints an op's row programs as the tables that the runtime binds to a call."""

from collections.abc import Callable, Iterable

from ..formula.nodes import Node
from ..formula.row_fusion import Folding, RowProgram
from .c_source import cost
from .kernels import KernelFile, Loop
from .rendering import literal, tuple_of
from .stages import Step


def row_program_source(
    rows: RowProgram | Folding,
    kernels: KernelFile,
    loop_name: Callable[[Loop, Callable[[Node], Node]], str],
) -> list[str]:
    """The arguments of the runtime's RowProgram. `loop_name` declares a loop, given its scalars."""
    if isinstance(rows, Folding):
        slots = [f'_d.Slot("{rows.dtype}", "element", {end}=0)' for end in ("argument", "result")]
        scan = literal(kernels.foldings[rows])
        return [
            f"slots={tuple_of(slots)}",
            f"cost={4 * _cost(rows)}",
            "ordered=True",
            f"scan={scan}",
        ]
    schedule, position = kernels.schedules[rows], kernels.arguments.index

    def step(each: Step | None) -> str:
        if each is None:
            return "None"
        name = loop_name(kernels.loops[each.program], lambda node: rows.plain.get(node, node))
        return f"_d.Step({name}, {literal(each.slots)})"

    def groups(names: Iterable[frozenset[str]]) -> str:
        return literal(tuple(tuple(sorted(map(position, each))) for each in names))

    slots, stages, total = [], [], 0
    for slot in schedule.slots:
        end = f", argument={position(slot.argument)}" if slot.argument else ""
        end = end if slot.result is None else f", result={slot.result}"
        slots.append(f'_d.Slot("{slot.dtype}", "{slot.level}"{end})')
    for stage in schedule.stages:
        folds = tuple((kernels.foldings[each], *ends) for each, *ends in stage.folds)
        rest = f", needs={stage.needs:#b}" if stage.needs else ""
        rest += f", lines={step(stage.lines)}, summed={stage.summed:#b}" if stage.lines else ""
        stages.append(
            f"_d.Stage({step(stage.elements)}, {literal(folds)}, {step(stage.rows)}{rest})"
        )
        total += kernels.loops[stage.elements.program].cost if stage.elements else 0
        total += sum(_cost(each) for each, *_ in stage.folds)

    items = [f"slots={_lines(slots)}", f"stages={_lines(stages)}", f"cost={total}"]
    items += [f"whole={groups(rows.whole)}", f"complete={groups(rows.complete)}"]
    if rows.leading:
        items.append("leading=True")
    if any(each.position or not each.commutative for each in rows.foldings.values()):
        items.append("ordered=True")
    if adders := {
        d: kernels.foldings[each] for d, each in rows.adders.items() if each in kernels.foldings
    }:
        items.append(f"adders={literal(adders)}")
    return items


def _cost(folding: Folding) -> int:
    return sum(map(cost, folding.combine.steps())) + 3 * folding.position


def _lines(items: list[str]) -> str:
    return "(\n" + "".join(f"    {each},\n" for each in items) + ")"
