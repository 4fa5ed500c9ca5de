"""Searches an op's domain for a point at which a property fails, and makes that point simple."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import hypothesis
import numpy as np
from hypothesis import strategies
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.extra.numpy import from_dtype

from .. import cache
from ..oracle import points
from ..oracle.estimate import Columns
from ..oracle.truth import Truth
from .subject import Subject, effort

# The first row at which a property fails, and what is wrong there.
Finding: TypeAlias = tuple[int, str]
Property: TypeAlias = Callable[[Truth, Columns], Finding | None]
# Picks from many points the few that are worth the oracle's time, given how many it may try in all.
Sieve: TypeAlias = Callable[[Truth, Columns, int], Columns]

_EXAMPLES = 3
_STEPS = 100  # a longer definition gets fewer points, so that its time stays in bounds
_CARRIED_COST = 10  # of a step whose error is carried, beside one that is only evaluated
_SIEVED = 20_000
_SIMPLIFYING_ROUNDS = 3


def search(
    subject: Subject,
    dtype: str,
    holds: Property,
    count: int,
    sieve: Sieve | None = None,
    gradients: bool = False,
) -> None:
    """Tries the special values, then about `count` drawn points, and more for other params."""
    set_hypothesis_home_dir(cache.folder("hypothesis"))
    truths = subject.truths(dtype)
    subject.sample(truths[0], 64)
    if subject.signature.broadcast == "scalar":
        holds, sieve = partial(_row_by_row, holds), None
    cost = max(_cost(truths[0], gradients), _STEPS)
    count, sieved = max(count * _STEPS // cost, 3 * _EXAMPLES), _SIEVED * _STEPS // cost
    if cost > _STEPS and dtype != subject.home:
        truths = truths[:2]
    rng = np.random.default_rng(0)
    for truth in truths:
        share = 1 if truth is truths[0] else len(truths)
        batches = [points.special_points(truth, rng, 2 * count * effort() // share)]
        if sieve:
            many = points.draw(truth, rng, sieved * effort() // share)
            batches.append(sieve(truth, many, count // share))
        if share > 1:
            batches.append(points.draw(truth, rng, count * effort() // share))
        expect(subject, truth, points.joined(*batches), holds)

    # The oracle is the cost, so each example is a batch, and one failing row is simplified below.
    @hypothesis.settings(
        max_examples=_EXAMPLES * effort(),
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=[hypothesis.HealthCheck.too_slow],
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(_batches(truths[0], count // _EXAMPLES))
    def at_drawn_points(columns: Columns) -> None:
        expect(subject, truths[0], columns, holds)

    at_drawn_points()


def _cost(truth: Truth, gradients: bool) -> int:
    steps = len(truth.program.steps)
    if truth.op.bound("grad" if gradients else "value", truth.typing.dtype):
        return steps
    return _CARRIED_COST * (steps + (len(truth.gradient_program.steps) // 4 if gradients else 0))


def _row_by_row(holds: Property, truth: Truth, columns: Columns) -> Finding | None:
    for row in range(points.length(columns)):
        if finding := holds(truth, points.rows(columns, [row])):
            return row, finding[1]
    return None


@strategies.composite
def _batches(draw: strategies.DrawFn, truth: Truth, count: int) -> Columns:
    """A few of Hypothesis's own numbers, and many more from a seed that it chooses."""
    rng = np.random.default_rng(draw(strategies.integers(0, 2**32)))
    own = {}
    for name, dtype in truth.inputs.items():
        numbers = from_dtype(np.dtype(dtype), allow_nan=False)
        own[name] = np.array([draw(numbers) for _ in range(3)], dtype)
    return points.joined(points.inside(truth, own), points.draw(truth, rng, count))


def expect(subject: Subject, truth: Truth, columns: Columns, holds: Property) -> None:
    finding = holds(truth, columns) if points.length(columns) else None
    if finding is None:
        return
    row, problem = finding
    point = points.rows(columns, [row])
    for name in list(point) * _SIMPLIFYING_ROUNDS:
        with np.errstate(all="ignore"):
            others = np.array(list(simpler(point[name].item()))).astype(point[name].dtype)
        trials = points.rows(point, np.zeros(len(others), int)) | {name: others}
        trials = points.inside(truth, points.rows(trials, others != point[name]))
        if points.length(trials) and (finding := holds(truth, trials)):
            point, problem = points.rows(trials, [finding[0]]), finding[1]
    subject.fail(problem)


def simpler(number: Any) -> Iterator[Any]:
    """Numbers that are easier to read than this one, easiest first."""
    if isinstance(number, complex):
        yield from (complex(each, number.imag) for each in simpler(number.real))
        yield from (complex(number.real, each) for each in simpler(number.imag))
        return
    for each in (0, 1, -1, 2, -2, 3, 10, -10):
        if each == number:
            return
        if each >= 0 or number < 0:
            yield each
    if isinstance(number, int):
        yield from (number >> shift for shift in range(number.bit_length() - 1, 0, -1))
    elif math.isfinite(number):
        yield from (float(f"{number:.{digits}e}") for digits in range(16))
