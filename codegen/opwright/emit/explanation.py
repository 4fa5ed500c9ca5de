"""What `opwright explain` prints for an op: the facts of its page, and what it compiles to."""

from collections.abc import Iterator

from opwright_runtime import dtypes

from ..catalogue.model import Formula
from ..formula.fusion import Fusion, fuse
from ..formula.registry import Op
from ..formula.row_fusion import RowProgram
from . import pages
from .formula_text import formula_text, untyped
from .kernels import KernelFile
from .mathematics import Case, condition_text, fullest_typing, merged, names_in_use
from .rendering import render


def explanation(op: Op) -> str:
    fusion = fuse(op)
    cases = [(each.typing.dtype, bool(each.backward)) for each in fusion.variants]
    cases += [(each.typing.dtype, bool(each.programs.backward)) for each in fusion.row_variants]
    return render(
        "explanation.txt.j2",
        **pages.page_context(op),
        inlined=merged(list(_inlined(op, fusion))),
        obstacle=fusion.obstacle,
        forward=dtypes.describe([dtype for dtype, _ in cases]),
        backward=dtypes.describe([dtype for dtype, backward in cases if backward]),
        c=KernelFile(op, fusion).text if cases else None,
    )


def _inlined(op: Op, fusion: Fusion) -> Iterator[Case]:
    """The steps that are compiled for one dtype: the widest floating one, if there is any."""
    programs = [(each.typing, each.when, each.forward) for each in fusion.variants]
    programs += [
        (each.typing, each.when, each.programs.forward.program)
        for each in fusion.row_variants
        if isinstance(each.programs.forward, RowProgram)
    ]
    if not isinstance(op.entry.body, Formula) or not programs:
        return
    dtype = max((each[0].dtype for each in reversed(programs)), key=dtypes.FLOATING.__contains__)
    chosen = [each[1:] for each in programs if each[0] == fullest_typing(op, dtype)]
    for condition, program in chosen:
        when = condition_text(op, {condition: True})
        yield Case(when, dtype, formula_text(untyped(program.outputs), names_in_use(op)))
