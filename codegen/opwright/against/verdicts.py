"""Takes ops and a back end; gives a verdict on each property of each op, and a table of them."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from opwright_runtime import dtypes

from ..formula.registry import Op
from ..oracle.truth import differentiated, is_surrogate
from ..tables import table
from . import arrays, elementwise
from .backend import Backend, Raised
from .trial import Difference, Trial

PROPERTIES = ("values", "special", "dtypes", "shapes", "examples", "gradients")

Check = Callable[[], None]


@dataclass
class Verdict:
    op: Op
    found_as: str = ""  # empty if the op is missing
    lacks: list[str] = field(default_factory=list)
    checked: set[str] = field(default_factory=set)
    differences: dict[str, str] = field(default_factory=dict)

    def cell(self, name: str) -> str:
        return "DIFFERS" if name in self.differences else "ok" if name in self.checked else "-"


def judge(catalogue: Path, op: Op, backend: Backend) -> Verdict:
    foreign = backend.kernel(op)
    if foreign is None:
        return Verdict(op)
    trial, verdict = Trial(catalogue, op.name, foreign), Verdict(op, foreign.name)
    # float32 goes first, since a difference there matters to the most people.
    order = sorted(op.signature.dtypes, key=lambda each: (each != "float32", each != "float64"))
    supported, refusals = [], {}
    for dtype in order:
        with suppress(Difference):  # the op itself has no valid call in this dtype
            if refusal := _refusal(trial, dtype):
                refusals[dtype] = refusal
            else:
                supported.append(dtype)
    verdict.lacks = [each for each in op.signature.dtypes if each in refusals]
    if not supported:
        verdict.differences["values"] = next(iter(refusals.values()), "no valid call was found")
        return verdict
    for name, check in _checks(trial, supported):
        if name not in verdict.differences:
            verdict.checked.add(name)
            try:
                check()
            except Difference as difference:
                verdict.differences[name] = str(difference)
    return verdict


def _refusal(trial: Trial, dtype: str) -> str:
    """What the back end says to the simplest call in a dtype, if it takes none."""
    said = []
    for call in trial.calls(dtype):
        try:
            trial.foreign(call.inputs, call.params)
        except Raised as error:
            said.append(f"{trial.where(call)} raises {error}")
        else:
            return ""
    return said[0]


def _checks(trial: Trial, supported: Sequence[str]) -> Iterator[tuple[str, Check]]:
    op = trial.op
    kind = elementwise if op.elementwise else arrays
    home = trial.home if trial.home in supported else supported[0]
    for dtype in supported:
        yield "dtypes", partial(arrays.check_dtypes, trial, dtype)
        if not trial.is_random:
            yield "values", partial(kind.check_values, trial, dtype)
        if op.signature.inputs and not trial.is_random and dtypes.rank(dtype) >= dtypes.rank(float):
            yield "special", partial(kind.check_special_values, trial, dtype)
        # Libraries round the steps of a float16 gradient as they like.
        if dtype in op.gradient_dtypes and dtype != "float16" and _has_derivatives(trial):
            derived = op.elementwise and op.signature.broadcast != "scalar"
            by_oracle = derived and trial.truths(dtype)[0].gradient_graphs
            check = elementwise.check_gradients if by_oracle else arrays.check_gradients
            yield "gradients", partial(check, trial, dtype)
    if op.elementwise:
        yield "dtypes", partial(arrays.check_promotion, trial)
    yield "shapes", partial(arrays.check_shapes, trial, home)
    if op.entry.examples and not trial.is_random:
        yield "examples", partial(arrays.check_examples, trial)


def _has_derivatives(trial: Trial) -> bool:
    op = trial.op
    plain = {each.name for each in op.signature.inputs if not each.variadic}
    return (
        trial.foreign.backend.differentiates
        and bool(plain & set(differentiated(op)))
        and op.signature.effect not in ("random", "inplace")
        and op.signature.results(op.gradient_dtypes[-1])[0] in dtypes.FLOATING
        and not is_surrogate(op)
    )


def summary(verdicts: Sequence[Verdict], backend: Backend) -> Iterator[str]:
    """The table, then each difference, then what is missing."""
    found = [each for each in verdicts if each.found_as]
    rows = [
        (each.op.name, *map(each.cell, PROPERTIES), ", ".join(dtypes.describe(tuple(each.lacks))))
        for each in found
    ]
    yield from table([("op", *PROPERTIES, "lacks"), *rows]) if rows else ()
    for verdict in found:
        for name in (each for each in PROPERTIES if each in verdict.differences):
            yield f"\n{verdict.op.name}: {name}"
            yield textwrap.indent(verdict.differences[name], "  ")
    missing = [each.op.name for each in verdicts if not each.found_as]
    if missing:
        yield "\n" + textwrap.fill(f"missing: {', '.join(missing)}", 100, subsequent_indent="  ")
    if not backend.differentiates:
        yield f"\ngradients were not checked: {backend.name} has no 'vjp' or 'grad'"
    differing = sum(bool(each.differences) for each in found)
    agreeing = len(found) - differing
    yield f"\n{backend.name}: {agreeing} agree, {differing} differ, {len(missing)} missing"
