"""What `opwright explain` prints for an op: the facts of its page, and what it compiles to."""

from collections.abc import Iterator

from opwright_runtime import dtypes

from ..catalogue.model import Formula
from ..formula.fusion import Fusion, fuse
from ..formula.registry import Op
from . import pages
from .formula_text import formula_text, untyped
from .kernels import KernelFile
from .mathematics import Case, condition_text, fullest_typing, names_in_use
from .rendering import render


def explanation(op: Op) -> str:
    fusion = fuse(op)
    cases = [(each.typing.dtype, bool(each.backward)) for each in fusion.variants]
    cases += [(each.typing.dtype, bool(each.programs.backward)) for each in fusion.row_variants]
    return render(
        "explanation.txt.j2",
        **pages.page_context(op),
        inlined=list(_inlined(op, fusion)),
        obstacle=fusion.obstacle,
        forward=dtypes.describe([dtype for dtype, _ in cases]),
        backward=dtypes.describe([dtype for dtype, backward in cases if backward]),
        c=KernelFile(op, fusion).text if cases else None,
    )


def _inlined(op: Op, fusion: Fusion) -> Iterator[Case]:
    """The steps of the loops for one dtype: the widest floating one, if there is any."""
    fused = [each.typing.dtype for each in fusion.variants]
    if not isinstance(op.entry.body, Formula) or not fused:
        return
    dtype = max(reversed(fused), key=dtypes.FLOATING.__contains__)
    variants = [each for each in fusion.variants if each.typing == fullest_typing(op, dtype)]
    for each in variants:
        when = condition_text(op, {each.when: True}) if len(variants) > 1 else ""
        yield Case(when, dtype, formula_text(untyped(each.forward.outputs), names_in_use(op)))
