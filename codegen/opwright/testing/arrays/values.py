"""Checks both kernels of an op on arrays against its exact values, and checks its laws."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import numpy as np

from ...catalogue.model import Text
from ...oracle import ranges
from ...oracle.arrays.call import Call
from ...oracle.arrays.calls import SILENCES
from ...oracle.arrays.truth import ArrayTruth, element_names, output_labels
from ...oracle.estimate import Array
from ...oracle.truth import Expected
from ..subject import differing, effort
from ..values import described, false_law, is_false, mismatch
from .subject import ArraySubject

_LONG_ROWS = ((19,), (1, 18))  # a vector of any float, and then some
_FOLDED_TRIPLES = 24


def check_values(subject: ArraySubject, dtype: str) -> None:
    calls = subject.varied(dtype)
    if dtype in (subject.home, "float32"):
        calls += [*subject.empty(dtype), *_long_rows(subject, dtype)]
    subject.expect(calls, partial(_wrong_value, subject))
    if subject.op.reference(dtype) and dtype == subject.home:
        _expect_a_usable_reference(subject, subject.calls(dtype))


def _expect_a_usable_reference(subject: ArraySubject, calls: Sequence[Call]) -> None:
    """Otherwise a slip in the reference would leave the NumPy kernel to be compared with itself."""
    reasons = []
    for call in calls:
        try:
            _ = subject.truth(call).results
        except SILENCES as error:
            reasons.append(f"for {call}, {error}")
        else:
            return
    subject.fail(f"its 'reference' could be worked out for no call: {reasons[0]}")


def _long_rows(subject: ArraySubject, dtype: str) -> Iterator[Call]:
    source = subject.source(dtype)
    guesses = chain(*(islice(source.guesses(shape), 20) for shape in _LONG_ROWS))
    return islice(subject.valid((each for each in guesses if each.size < 64), source), 1)


def _wrong_value(subject: ArraySubject, call: Call) -> str | None:
    truth = subject.truth(call)
    problems = (wrong_result(subject, k.name, truth, subject.run(k, call)) for k in subject.kernels)
    return next(filter(None, problems), None)


def wrong_result(
    subject: ArraySubject, kernel: str, truth: ArrayTruth, results: Sequence[Array]
) -> str | None:
    """Where the oracle cannot follow the call, the NumPy kernel stands for it."""
    call = truth.given
    where = f"{kernel}({call}) in {call.typing.dtype}"
    try:
        shapes, expected = truth.shapes, truth.results
    except SILENCES:
        problem = wrong_arrays(call, results, subject.run(subject.kernels[1], call), exact=False)
        return problem and f"{where} {problem} by its NumPy kernel"
    if [each.shape for each in results] != shapes:
        return f"{where} has shapes {[each.shape for each in results]}, but should have {shapes}"
    labels = output_labels(call, len(results))
    elements = (
        pair
        for label, array in zip(labels, results, strict=True)
        for pair in zip(element_names(label, array.shape).flat, array.flat, strict=True)
    )
    for index, ((name, value), wanted) in enumerate(zip(elements, expected, strict=True)):
        if not ranges.holds(wanted.allowed, value.item()):
            exact = Expected(truth.exact(truth.point)[index], wanted.allowed, wanted.floor)
            return mismatch(f"{name.removesuffix('[]')} of {where}", value, exact)
    return None


def wrong_arrays(
    call: Call, results: Sequence[Array], expected: Sequence[Array], exact: bool
) -> str | None:
    """Unless `exact`, floats need agree only to half their digits, measured from the largest."""
    kinds = [[(a.shape, a.dtype.name) for a in each] for each in (results, expected)]
    if kinds[0] != kinds[1]:
        return f"gives {kinds[0]}, but {kinds[1]}"
    for result, wanted in zip(results, expected, strict=True):
        wrong = differing(result, wanted)
        if not exact and wanted.dtype.kind in "fc":
            names = {wanted.dtype.name, call.typing.dtype}
            eps = max(float(np.finfo(e).eps) for e in names if np.dtype(e).kind in "fc")
            with np.errstate(all="ignore"):
                largest = float(abs(wanted[np.isfinite(wanted)]).max(initial=0))
                wrong = wrong & ~(abs(result - wanted) <= eps**0.5 * largest + eps**0.75)
        if wrong.any():
            index = np.unravel_index(np.argmax(wrong), wrong.shape)
            return f"is {result[index]!s} at {list(map(int, index))}, but {wanted[index]!s}"
    return None


def check_laws(subject: ArraySubject, dtype: str) -> None:
    """A law holds where its sides can be equal, given the error that each may have."""
    for text in subject.op.entry.laws:
        followed: list[Call] = []
        subject.expect(subject.varied(dtype), partial(_broken_law, subject, text, followed))
        if not followed:
            subject.fail(
                f"the law '{text.value}' ({text.span}) could be worked out for no call in {dtype}: "
                "each kernel that it calls needs a 'reference'"
            )


def _broken_law(subject: ArraySubject, text: Text, followed: list[Call], call: Call) -> str | None:
    with suppress(*SILENCES):
        elements = subject.truth(call).law_ranges(subject.op.law(text))
        followed.append(call)
        if law := next(filter(is_false, elements), None):
            return false_law(text, law, f"{call} in {call.typing.dtype}")
    return None


def check_fold(subject: ArraySubject, dtype: str) -> None:
    """Kernels group the steps as they like, which is right only for an associative op."""
    source = subject.source(dtype)
    triples = subject.valid(islice(source.guesses((3,)), 100), source)
    plain = [each for each in islice(triples, 2) for _ in range(_FOLDED_TRIPLES * effort() // 4)]
    plain = [each.map(lambda x: source.values(x.shape, dtype)) for each in plain]
    inside = (source.inside(each) for each in (*plain, *map(source.varied, plain)))
    calls = list(filter(None, inside))
    if not calls:
        subject.fail(f"no three elements were found in its domain in {dtype}")
    subject.expect(calls, partial(_unsound_fold, subject))


def _unsound_fold(subject: ArraySubject, call: Call) -> str | None:
    (x,) = call.arrays.values()
    laws = subject.truth(call).fold_laws() if x.shape == (3,) else []
    for law, left, right in laws:
        if ranges.is_bounded(left) and ranges.is_bounded(right) and not ranges.overlap(left, right):
            what = "its identity is wrong" if "identity" in law else "that is not associative"
            return (
                f"it folds {subject.op.folded}, but {what}: for the elements a, b, c of {call} in "
                f"{call.typing.dtype}, {law} compares {described(left)} with {described(right)}"
            )
    return None
