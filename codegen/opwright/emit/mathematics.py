"""An op's formulas, gradients, bounds and dtypes as text, for its page and for `explain`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from opwright_runtime import dtypes
from opwright_runtime.signature import Signature, Typing

from ..catalogue.model import Cases, Formula
from ..formula import derive
from ..formula.cases import MAX_PATHS, paths
from ..formula.levels import Levels
from ..formula.nodes import Node, make
from ..formula.registry import Op
from ..formula.typer import TooLarge, Typer, Unfusable, outputs_of, typed_call
from .formula_text import formula_text, untyped


class Case(NamedTuple):
    when: str  # a condition on params, or nothing
    dtype: str  # a dtype or group, or nothing if it holds for all
    code: str


@dataclass(frozen=True)
class InputGradient:
    name: str
    kind: str  # as in the catalogue; or "derived", or "stepwise" if that makes no single formula
    cases: Sequence[Case]


class DtypeRow(NamedTuple):
    given: str
    promoted: str
    results: str


def written(cases: Cases) -> list[Case]:
    return [Case("", "" if key == "all" else key, text.value) for key, text in cases.items()]


def fullest_typing(op: Op, dtype: str) -> Typing:
    """The call in a dtype that leaves out no input, and gives the others their widest dtype."""
    inputs = tuple(
        max(spec.dtypes, key=lambda each: (each in dtypes.FLOATING, dtypes.DTYPES[each].itemsize))
        if spec.dtypes
        else dtype
        for spec in op.signature.inputs
    )
    return Typing(dtype, inputs, op.signature.results(dtype))


def names_in_use(op: Op) -> set[str]:
    return {*op.arguments, *op.gradient_arguments, *op.registry.constants}


def condition_text(op: Op, taken: Mapping[Node, bool]) -> str:
    """The outcomes of some conditions on params, as one condition."""
    tests = [n if holds else make("static", "logical_not", [n]) for n, holds in taken.items()]
    for test in tests[1:]:
        tests[0] = make("static", "logical_and", [tests[0], test])
    return (
        "; ".join(formula_text(untyped(tests[:1]), names_in_use(op)).split("\n")) if tests else ""
    )


def gradients(op: Op) -> list[InputGradient]:
    declared = op.entry.grads
    derived = _derived(op) if set(op.differentiable) - set(declared) else {}
    return [
        InputGradient(name, declared[name].kind, written(declared[name].cases))
        if name in declared
        else InputGradient(
            name, "derived" if name in derived else "stepwise", derived.get(name, ())
        )
        for name in op.differentiable
    ]


def _derived(op: Op) -> dict[str, list[Case]]:
    """Each is what could be written under `grad`: it may use `out` and the formula's own names."""
    found: dict[str, list[Case]] = {}
    widest = {op.formula(dtype): dtype for dtype in op.gradient_dtypes}
    for parsed, dtype in widest.items() if isinstance(op.entry.body, Formula) else ():
        local = {
            n: v for n, v in (parsed.locals if parsed else {}).items() if n not in op.arguments
        }
        names = dict(zip(untyped(list(local.values())), local, strict=True))
        call = typed_call(op, fullest_typing(op, dtype))
        with suppress(derive.NotDerivable, TooLarge, Unfusable):
            outcomes = paths(op.registry, partial(_differentiate, call))
            for taken, (values, graphs) in list(islice(outcomes, MAX_PATHS)):
                outputs = zip(untyped([*values, *outputs_of(call)]), _output_names(op), strict=True)
                known = {n: name for n, name in (*names.items(), *outputs) if n.args}
                for name, graph in graphs.items():
                    code = formula_text(untyped([graph]), names_in_use(op) | set(local), known)
                    case = Case(condition_text(op, taken), dtype * (len(widest) > 1), code)
                    found.setdefault(name, []).append(case)
    return {name: merged(cases) for name, cases in found.items()}


def merged(cases: list[Case]) -> list[Case]:
    """One case with no condition, if the conditions make no difference."""
    return [cases[0]._replace(when="")] if len({each[1:] for each in cases}) == 1 else cases


def _differentiate(call: Node, typer: Typer) -> tuple[Sequence[Node], dict[str, Node]]:
    rows = None if call.head.elementwise else Levels(typer, call)
    return typer.body(call), derive.gradients(typer, call, rows, readable=True)


def _output_names(op: Op) -> list[str]:
    return [each.name for each in op.signature.outputs] * 2


def dtype_table(signature: Signature) -> list[DtypeRow]:
    """What a call gives when its promoted inputs are arrays of one dtype."""
    inputs = tuple(replace(each, name="") for each in signature.inputs)
    return _dtype_table(replace(signature, name="", inputs=inputs, params=()))


@cache
def _dtype_table(signature: Signature) -> list[DtypeRow]:
    groups: dict[tuple[str, str], list[str]] = {}
    for given, typing in _calls(signature):
        outcome = (typing.dtype, ", ".join(typing.outputs)) if typing else ("", "TypeError")
        groups.setdefault(outcome, []).append(given)
    return [DtypeRow(", ".join(dtypes.describe(given)), *key) for key, given in groups.items()]


def _calls(signature: Signature) -> Iterator[tuple[str, Typing | None]]:
    promotes = any(each.dtypes is None for each in signature.inputs)
    for dtype in dtypes.ALL:
        types = [[spec.dtypes[0] if spec.dtypes else dtype] for spec in signature.inputs]
        try:
            yield dtype, signature.resolve(types, None if promotes else dtype)
        except TypeError:
            yield dtype, None
