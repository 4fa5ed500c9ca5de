"""Compares an op's declared or derived gradients with its derivative, giving each mismatch."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from opwright_runtime import dtypes
from opwright_runtime.signature import Typing

from ..diagnostics import CatalogueError, Diagnostic
from ..formula.registry import Op
from . import points
from .arrays.call import Unknown, input_of
from .arrays.calls import SILENCES, Calls
from .arrays.truth import ArrayTruth
from .definitions import Definitions
from .estimate import Array, Columns, estimate
from .exact import Point
from .truth import Truth, is_surrogate, reached
from .values import Value, is_finite, rounded

_ORDINARY_POINTS = 24
_LANDMARKS = 12
_ARRAY_SHAPES = ((2, 3), (2, 4), (4,), (1, 4, 2))
_ARRAY_CASES = 3
_GUESSES = 100
_MOST_ELEMENTS = 64
_STEPS_EXAMINED = 20_000  # for each input: a long formula gets fewer points in high precision
_STEP = 2.0**-22
# A gradient formula may give its constants to seven digits, or to five if it is for float32 alone.
_TOLERANCE = {"float64": 1e-6, "float32": 1e-4, "float16": 1e-4}


def check_gradients(op: Op) -> list[Diagnostic]:
    """One fault for each input whose gradient is wrong. No kernel or Python text is run."""
    if not op.differentiable or is_surrogate(op):
        return []
    faults: dict[str, Diagnostic] = {}
    for truth in _cases(op):
        for name, fault in _mismatches(truth):
            faults.setdefault(name, fault)
    # A wrong gradient is reported once, at the op that has it, and not at each caller.
    suspects = [each for each in reached(op)[1:] if each.registry is op.registry] if faults else []
    if any(next(_mismatches(truth), None) for each in suspects for truth in _cases(each)):
        return [faults[name] for name in faults if name in op.entry.grads]
    return list(faults.values())


def _cases(op: Op) -> Iterator[Truth]:
    distinct: dict[object, str] = {}
    for dtype in reversed(dtypes.FLOATING):
        if dtype in op.signature.dtypes:
            grads = (op.gradient(name, dtype) for name in op.differentiable)
            distinct.setdefault((op.formula(dtype), op.reference(dtype), *grads), dtype)
    options = [len(each.type) for each in op.signature.params if isinstance(each.type, tuple)]
    for dtype in distinct.values():
        if not op.elementwise:
            yield from _array_cases(op, dtype)
        for typing in points.typings(op, dtype) if op.elementwise else ():
            yield from _settings(op, typing, max([2, *options]) + (len(op.signature.params) > 1))


def _settings(op: Op, typing: Typing, count: int) -> Iterator[Truth]:
    for truth in itertools.islice(points.settings(op, typing, partial(Truth, op, typing)), count):
        try:
            if truth.gradient_graphs and not truth.program.has_opaque_calls:
                yield truth
        except CatalogueError:
            # Params that were made up may be ones that the formula cannot take.
            if all(each.default == truth.params[each.name] for each in op.signature.params):
                raise


def _array_cases(op: Op, dtype: str) -> Iterator[Truth]:
    """A few valid calls on small arrays, which differ in their params or in the inputs given."""
    kinds = (getattr(op.entry.grads.get(name), "kind", "formula") for name in op.differentiable)
    if "formula" not in kinds:
        return
    definitions = Definitions(op.registry)
    calls = Calls(op, dtype, definitions)
    guesses = itertools.chain(
        *(itertools.islice(calls.guesses(shape), 12) for shape in _ARRAY_SHAPES),
        calls.examples(),
        itertools.islice(calls.guesses(), _GUESSES),
    )
    seen: set[str] = set()
    for guess in guesses:
        key = repr([list(guess.inputs), guess.params])
        if key in seen or guess.size > _MOST_ELEMENTS or not guess.size:
            continue
        try:
            if (call := calls.inside(guess)) is None:
                continue
            truth = ArrayTruth(call, definitions)
            flows = set(truth.incoming.values()) & set(dtypes.FLOATING)
            truth.unroll()
            known = flows and truth.gradient_graphs and not truth.program.has_opaque_calls
        except Unknown:
            return
        except SILENCES:
            continue
        if known:
            yield truth
        seen.add(key)
        plain = not op.signature.params and not any(each.optional for each in op.signature.inputs)
        if plain or len(seen) == _ARRAY_CASES:
            return


def _mismatches(truth: Truth) -> Iterator[tuple[str, Diagnostic]]:
    columns, ordinary = _points(truth)
    if not points.length(columns):
        return
    for index, name in enumerate(truth.incoming):
        columns[name] = np.full(points.length(columns), 1.5 - 0.875 * (index * index % 11))
    faulty = set()
    for name, doubts, scale in _doubts(truth, columns, ordinary):
        if input_of(name) in faulty:
            continue
        most = max(_STEPS_EXAMINED // len(truth.program.steps), 1)
        for point in itertools.islice(points.points_of(points.rows(columns, doubts)), most):
            if fault := _examine(truth, point, name, scale):
                faulty.add(input_of(name))
                yield input_of(name), fault
                break


def _points(truth: Truth) -> tuple[Columns, int]:
    """Ordinary points, and how many they are, followed by the points where branches may meet."""
    if isinstance(truth, ArrayTruth) and truth.pinned:
        return {name: np.array([value]) for name, value in truth.point.items()}, 1
    base = points.draw(truth, np.random.default_rng(0), _ORDINARY_POINTS, points.ordinary)
    count = points.length(base)
    real = [name for name, dtype in truth.inputs.items() if dtype in dtypes.FLOATING]
    base |= {name: base[name].astype(float) for name in real}
    if not count:
        return base, 0
    marks = [float(each) for each in truth.landmarks[1:_LANDMARKS] if each < 1e300]
    if isinstance(truth, ArrayTruth):
        ties = points.joined(*_array_ties(base, marks[:4]))
        return points.joined(base, points.inside(truth, ties)), count
    values = np.array([0.0, *marks, *(-each for each in marks)])
    others = points.rows(base, np.arange(len(values)) % count)
    batches = [others | {name: values} for name in real]
    if len(real) > 1:
        batches.append(others | dict.fromkeys(real, values))
        batches += [others | dict.fromkeys(real, values * 0) | {name: values} for name in real]
        few = points.rows(base, slice(4))
        pairs = itertools.islice(itertools.combinations(real, 2), 28)
        batches += [few | {second: few[first]} for first, second in pairs]
    return points.joined(base, points.inside(truth, points.joined(*batches))), count


def _array_ties(base: Columns, marks: list[float]) -> Iterator[Columns]:
    """Sets one element, one input or all inputs to each landmark, and makes elements equal."""
    values = np.array([0.0, *marks, *(-each for each in marks)])
    others = points.rows(base, np.arange(len(values)) % points.length(base))
    inputs = [list(names) for _, names in itertools.groupby(base, input_of)]
    for names in (*(each[:1] for each in inputs), *inputs, base):
        yield others | dict.fromkeys(names, values)
    few = points.rows(base, slice(6))
    for names in inputs:
        yield from (few | {other: few[names[0]]} for other in names[1:5])
    for first, second in itertools.pairwise(inputs):
        yield few | {b: few[a] for a, b in zip(first, second, strict=False)}


def _doubts(truth: Truth, columns: Columns, ordinary: int) -> Iterator[tuple[str, Array, float]]:
    """For each input, the points that float64 cannot clear, and the usual size of its gradient."""
    names = list(truth.gradient_graphs)
    steps = {name: _STEP * np.where(columns[name], abs(columns[name]), 1) for name in names}
    batches = [columns]
    with np.errstate(all="ignore"):
        batches += [columns | {n: columns[n] + side * steps[n]} for n in names for side in (1, -1)]
    outputs = [
        each.reshape(len(batches), -1) for each in estimate(truth.program, points.joined(*batches))
    ]
    saved = dict(zip(truth.op.gradient_arguments, (each[0] for each in outputs), strict=False))
    claims = estimate(truth.gradient_program, columns | saved)
    pairs = zip(outputs, truth.incoming.items(), strict=True)
    with np.errstate(all="ignore"):
        total = np.sum(
            [out * columns[n] for out, (n, dtype) in pairs if dtype in dtypes.FLOATING], 0
        )
        for index, (name, claim) in enumerate(zip(names, claims, strict=True)):
            right = (total[2 * index + 1] - total[0]) / steps[name]
            left = (total[0] - total[2 * index + 2]) / steps[name]
            # The derivative lies between the two slopes. At a kink, so does any sound choice.
            slack = 2e-7 * abs(claim) + 4e-15 * abs(total[0]) / steps[name]
            between = (np.minimum(left, right) - slack <= claim) & (
                claim <= np.maximum(left, right) + slack
            )
            doubts = np.isfinite(right - left) & ~(between & np.isfinite(claim))
            if doubts.any():
                sizes = abs(right[:ordinary][np.isfinite(right[:ordinary])])
                yield name, doubts, float(np.median(sizes)) if len(sizes) else 0.0


def _examine(truth: Truth, point: Point, name: str, scale: float) -> Diagnostic | None:
    true = truth.derivative(point, name)
    claim = truth.declared(point)[name]
    if true is None or claim is None:
        return None
    op, dtype = truth.op, truth.typing.dtype
    tolerance, floor = _TOLERANCE[dtype], scale * 1e-6
    if bound := truth.gradient_bound_at(point, name):
        ulps, stated = bound
        tolerance = max(tolerance, 2 * ulps * dtypes.limit("dtype_eps", dtypes.working(dtype)))
        floor = max(floor, stated)

    def matches(slope: Value) -> bool:
        if slope is None or not is_finite(claim):
            return False
        return bool(abs(slope - claim) <= tolerance * max(abs(slope), floor))

    if matches(true) or not truth.is_differentiable(point):
        return None
    # A body that approximates its reference has a slope of its own, and seams between its pieces.
    may_differ = op.bound("value", dtype) or not op.reference(dtype)
    if may_differ and any(map(matches, truth.slopes(point, {name: 1}, literal=True))):
        return None
    return _fault(truth, point, name, claim, true)


def _fault(truth: Truth, point: Point, element: str, claim: Value, true: Value) -> Diagnostic:
    op, dtype, name = truth.op, truth.typing.dtype, input_of(element)
    declared = op.gradient(name, dtype)
    body = op.formula(dtype)
    if declared or name in op.entry.grads or not body:
        span = declared.source.text.span if declared else op.entry.at(f"grad.{name}")
        what, hint = "gradient", "correct it, or if it differs on purpose add 'surrogate: true'"
    else:
        span = body.span(body.root)
        what, hint = (
            "derived gradient",
            f"its pieces do not give the slope here: add a 'grad' for '{name}'",
        )
    given, wanted = (f"{rounded(each, 'float64') + 0.0:.9g}" for each in (claim, true))
    message = (
        f"the {what} of '{element.removesuffix('[]')}' of '{op.name}' is {given} "
        f"at {truth.described(point)}, "
        f"but the derivative gives {wanted}"
    )
    return Diagnostic(span, message, hint)
