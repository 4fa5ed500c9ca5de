"""Checks both kernels of an elementwise op against its exact values, and checks its laws."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from ..catalogue.model import Text
from ..oracle import points, ranges
from ..oracle.estimate import Array, Columns, estimate, is_quick
from ..oracle.truth import Expected, Truth
from ..oracle.values import FORMATS, shown
from .search import Finding, search
from .subject import Kernel, Subject, effort, written

_POINTS = 240


def check_values(subject: Subject, dtype: str) -> None:
    search(
        subject, dtype, partial(wrong_value, subject.kernels), _POINTS, partial(_suspects, subject)
    )


def wrong_value(kernels: Sequence[Kernel], truth: Truth, columns: Columns) -> Finding | None:
    results = {kernel.name: kernel.on_rows(columns, truth.params) for kernel in kernels}
    return wrong_result(results, truth, columns)


def wrong_result(
    results: Mapping[str, Sequence[Array]], truth: Truth, columns: Columns
) -> Finding | None:
    """`results` has the outputs that each kernel gave for the columns."""
    names = [each.name for each in truth.op.signature.outputs]
    for row, point in enumerate(points.points_of(columns)):
        expected = truth.expected(point)
        for kernel, outputs in results.items():
            for name, array, wanted in zip(names, outputs, expected, strict=True):
                if not ranges.holds(wanted.allowed, array.item(row)):
                    call = f"{kernel}({written(point, truth)}){f'.{name}' * (len(names) > 1)}"
                    return row, mismatch(f"{call} in {truth.typing.dtype}", array[row], wanted)
    return None


def mismatch(what: str, result: np.generic, wanted: Expected) -> str:
    lines = [f"{what} is {result!s}"]
    if wanted.exact is not None:
        lines.append(f"  exact:   {shown(wanted.exact)}")
        if result.dtype.name in FORMATS:
            error = ranges.error_in_ulp(
                result.item(), wanted.exact, wanted.floor, result.dtype.name
            )
            lines.append(f"  error:   {error:.3g} ULP")
    lines.append(f"  allowed: {described(wanted.allowed)}")
    return "\n".join(lines)


def described(allowed: ranges.Range) -> str:
    return ", with an imaginary part of ".join(map(str, allowed))


def _suspects(subject: Subject, truth: Truth, columns: Columns, count: int) -> Columns:
    """Where the kernels differ most from each other, or from a quick estimate of the truth."""
    if not points.length(columns):
        return columns
    fastest, reference = (kernel(columns, truth.params) for kernel in subject.kernels)
    pairs = list(zip(fastest, reference, strict=True))
    if is_quick(truth.program):
        pairs += zip(fastest, estimate(truth.program, columns), strict=True)
    return points.rows(columns, furthest(pairs, count // 10 // len(fastest)))


def furthest(pairs: Iterable[tuple[Array, Array]], count: int) -> Array:
    """Rows at which the arrays of a pair differ: the worst, and about `count` of every size."""
    chosen = [np.zeros(0, int)]
    for result, other in pairs:
        with np.errstate(all="ignore"):
            other = other.astype(result.dtype)
            apart = (result != other) & ((result == result) | (other == other))
            (rows,) = np.nonzero(apart)
            if result.dtype.kind in "fc":
                info = np.finfo(result.dtype)
                wide = other[rows].astype(complex)
                gap = abs(result[rows] - wide) / np.maximum(abs(wide), info.tiny) / info.eps
                rows = rows[np.argsort(gap, kind="stable")][np.sum(gap <= 2) :]
        # Harmless cancellation can fill the top, so the picks go all the way down.
        picks = np.linspace(0, len(rows) - 1, min(len(rows), count * effort()), dtype=int)
        chosen += [rows[picks], rows[-min(count + 1, 4) :]]
    return np.unique(np.concatenate(chosen))


def check_laws(subject: Subject, dtype: str) -> None:
    """A law holds where its sides can be equal, given the error that each may have."""
    for text in subject.op.entry.laws:
        search(subject, dtype, partial(_broken_law, text), _POINTS // 6)


def _broken_law(text: Text, truth: Truth, columns: Columns) -> Finding | None:
    steps = truth.law(truth.op.law(text))
    for row, point in enumerate(points.points_of(columns)):
        found = steps.ranges({name: ranges.only(value) for name, value in point.items()})
        if is_false(found):
            return row, false_law(text, found, f"{written(point, truth)} in {truth.typing.dtype}")
    return None


def is_false(law: Sequence[ranges.Range]) -> bool:
    """Given its truth, then its sides. It says nothing where one may overflow or be undefined."""
    (holds,), *sides = law
    return not holds.high and all(map(ranges.is_bounded, sides))


def false_law(text: Text, law: Sequence[ranges.Range], where: str) -> str:
    sides = " with ".join(map(described, law[1:][-2:]))
    compared = f", where it compares {sides}" if sides else ""
    return f"the law '{text.value}' ({text.span}) is false at {where}{compared}"
