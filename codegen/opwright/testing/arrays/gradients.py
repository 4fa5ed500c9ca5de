"""Checks the gradients of both kernels of an op on arrays, in each mode and to second order."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import compress
from typing import Any

import numpy as np
import pytest

from opwright_runtime import dtypes

from ...checks import mentions
from ...formula.nodes import walk
from ...oracle import ranges
from ...oracle.arrays.call import Call, shown, written
from ...oracle.arrays.calls import SILENCES
from ...oracle.arrays.truth import differentiated_arrays, element_names, incoming_labels
from ...oracle.estimate import Array
from ...oracle.truth import Expected, is_surrogate, reached
from ..gradients import standard
from ..subject import Kernel, packed
from ..values import mismatch
from .subject import ArraySubject

_WEIGHTS = (1.0, -1.5, 0.5, 2.0, -0.75, 0.0, 1.25)
_NO_SLOPE = (
    ". A step may have no slope there, as sqrt has none at 0: "
    "give a 'grad' that has one, or a 'domain' that leaves such calls out"
)


def _weights(like: Sequence[Array], start: int = 0) -> list[Array]:
    """They depend on the shapes alone, so that a failure stays one when it is simplified."""
    rolled = (np.roll(_WEIGHTS, -start - 2 * index) for index in range(len(like)))
    return [np.resize(w, a.shape).astype(a.dtype) for w, a in zip(rolled, like, strict=True)]


def _dot(left: Sequence[Array], right: Sequence[Array]) -> tuple[float, float]:
    """The sum of the products, and that of their sizes."""
    with np.errstate(all="ignore"):
        terms = [np.multiply(a, b, dtype=float) for a, b in zip(left, right, strict=True)]
        return float(sum(t.sum() for t in terms)), float(sum(abs(t).sum() for t in terms))


class Function:
    """A kernel as a function from the arrays that have gradients to its floating results."""

    def __init__(self, subject: ArraySubject, kernel: Kernel, call: Call) -> None:
        self.kernel, self.call = kernel, call
        self.labels = differentiated_arrays(call)
        self.args = [call.arrays[each] for each in self.labels]
        results = subject.run(kernel, call)
        self._floating = [each.dtype.kind == "f" for each in results]
        self.incoming = dict(
            zip(incoming_labels(call, len(results)), _weights(results), strict=True)
        )
        self.douts = list(compress(self.incoming.values(), self._floating))
        types = (each.dtype.name for each in (*self.args, *self.douts))
        self.eps = max(dtypes.limit("dtype_eps", each) for each in types)

    def __call__(self, *args: Any) -> tuple[Any, ...]:
        call = self.call.with_arrays(dict(zip(self.labels, args, strict=True)))
        if call.op.signature.effect == "inplace":
            call = call.map(standard().assign)
        return tuple(compress(self.kernel(call.inputs, call.params), self._floating))

    def gradients(self, *args: Any) -> tuple[Any, ...]:
        return tuple(standard().vjp(self, *args)[1](tuple(self.douts)))

    def __str__(self) -> str:
        flowing = dict(compress(self.incoming.items(), self._floating))
        return f"{self.kernel.name}({self.call}) in {self.call.typing.dtype} ({written(flowing)})"


@cache
def _withheld(subject: ArraySubject, order: int) -> str | None:
    """An op that declares no gradient, which these may need."""
    ops = reached(subject.op) if order == 1 else walk([subject.op], mentions)
    for op in ops:
        if op is not subject.op and any(each.kind == "none" for each in op.entry.grads.values()):
            return f"{subject.op} needs a gradient of '{op.name}', which declares none"
    return None


def has_gradients(subject: ArraySubject, call: Call) -> bool:
    kinds = {each.dtype.kind for each in subject.results(call, subject.kernels[0]) or ()}
    real = "f" in kinds and "c" not in kinds and call.typing.dtype in dtypes.FLOATING
    return real and bool(differentiated_arrays(call)) and not _withheld(subject, 1)


def _expect(
    subject: ArraySubject,
    calls: Sequence[Call],
    wrong: Callable[[Function], str | None],
    order: int = 1,
) -> None:
    if reason := _withheld(subject, order):
        pytest.skip(reason)
    if not any(has_gradients(subject, call) for call in subject.calls(subject.home)):
        subject.fail("no call with a gradient was found: give it an example that has one")

    def either(call: Call) -> str | None:
        kernels = subject.kernels if has_gradients(subject, call) else ()
        return next(filter(None, (wrong(Function(subject, k, call)) for k in kernels)), None)

    subject.expect(calls, either)


def check_gradients(subject: ArraySubject, dtype: str) -> None:
    """Against the gradient's own steps, and in the widest dtype against finite differences."""
    calls = subject.calls(dtype)
    kinked = [each for each in subject.varied(dtype)[len(calls) :] if _is_moderate(each)]
    empty = subject.empty(dtype) if dtype == subject.home else []
    _expect(subject, calls[::2] + kinked + empty, partial(_wrong_gradient, subject))
    if dtype == subject.op.gradient_dtypes[-1] and not is_surrogate(subject.op):
        _expect(subject, calls, partial(_wrong_first_order, _unit(subject, dtype)))


def _is_moderate(call: Call) -> bool:
    """Elsewhere, which step of a gradient overflows depends on their order."""
    sizes = (abs(each[each != 0]) for each in call.arrays.values())
    return all(((each > 1e-4) & (each < 100)).all() for each in sizes)


def _wrong_gradient(subject: ArraySubject, function: Function) -> str | None:
    truth = subject.truth(function.call)
    point = dict(truth.point)
    for label, dout in function.incoming.items():
        point |= zip(element_names(label, dout.shape).flat, dout.ravel().tolist(), strict=True)
    try:
        allowed, improvised = truth.allowed_gradients(point)
    except SILENCES:
        allowed, improvised = {}, False
    gradients = function.gradients(*function.args)
    for label, arg, gradient in zip(function.labels, function.args, gradients, strict=True):
        if (gradient.shape, gradient.dtype) != (arg.shape, arg.dtype):
            found = f"shape {gradient.shape} and dtype {gradient.dtype}"
            return f"the gradient of '{label}' of {function} has {found}"
        for name, value in zip(element_names(label, arg.shape).flat, gradient.flat, strict=True):
            if name not in allowed or ranges.holds(allowed[name], value.item()):
                continue
            exact = truth.derivative(point, name)
            if exact is not None or not improvised:
                what = f"the gradient of '{name.removesuffix('[]')}' of {function}"
                return mismatch(what, value, Expected(exact, allowed[name]))
    return None


def _unit(subject: ArraySubject, dtype: str) -> float:
    """The size beside which a slope may be only noise: 1, unless every result is smaller."""
    results = (a for call in subject.calls(dtype) for a in subject.results(call) or ())
    sizes = (abs(a[np.isfinite(a)]).max(initial=0) for a in results if a.dtype.kind == "f")
    return min(float(max(sizes, default=0)), 1)


def _wrong_first_order(unit: float, function: Function) -> str | None:
    claims = function.gradients(*function.args)
    return _wrong_slopes(function, "gradient", function, function.douts, claims, unit)


def check_forward_mode(subject: ArraySubject, dtype: str) -> None:
    """A tangent meets the incoming gradients as it meets the gradients that reverse mode gives."""
    _expect(subject, subject.calls(dtype)[::-2], _wrong_tangent)


def _wrong_tangent(function: Function) -> str | None:
    tangents = _weights(function.args, 3)
    _, pushed = standard().jvp(function, tuple(function.args), tuple(tangents))
    forward, size = _dot(pushed, function.douts)
    reverse, other = _dot(function.gradients(*function.args), tangents)
    slack = function.eps**0.5 * (size + other) + function.eps**0.75
    if np.isfinite(reverse) and not abs(forward - reverse) <= slack:
        along = shown(packed(tangents))
        return f"forward mode of {function} along {along} gives {forward}, and reverse {reverse}"
    return None


def check_second_order(subject: ArraySubject, dtype: str) -> None:
    """The gradient of the gradients, against finite differences of them."""
    if any(each.entry.surrogate for each in walk([subject.op], mentions)):
        pytest.skip(f"the gradient of {subject.op} is not a derivative")
    wrong = partial(_wrong_second_order, _unit(subject, dtype))
    _expect(subject, subject.calls(dtype)[::-3], wrong, 2)


def _wrong_second_order(unit: float, function: Function) -> str | None:
    weights = _weights(function.args, 3)
    claims = standard().vjp(function.gradients, *function.args)[1](tuple(weights))
    what = "gradient of the gradient"
    return _wrong_slopes(function, what, function.gradients, weights, claims, unit)


def _wrong_slopes(
    function: Function,
    what: str,
    value: Callable[..., Sequence[Array]],
    weights: Sequence[Array],
    claims: Sequence[Array],
    unit: float,
) -> str | None:
    """Along a direction in each input, a claim must lie between the slopes on its two sides."""
    args, eps = function.args, function.eps
    centre, size = _dot(value(*args), weights)
    for index, (label, arg, claim) in enumerate(zip(function.labels, args, claims, strict=True)):
        # In proportion to each element, so that it keeps its sign. Equal elements stay equal.
        finite = np.where(np.isfinite(arg), arg, 0)
        rates = finite * (1.25 + np.sin(finite * 40.0))
        slope, scale = _dot([np.where(rates, claim, 0)], [rates])
        moved = partial(_moved, value, args, index, rates)
        for step in (eps**0.5, eps**0.25, eps**0.33):
            right, left = ((_dot(moved(s), weights)[0] - centre) / s for s in (step, -step))
            slack = eps**0.4 * (scale + size) + 64 * eps * size / step + eps**0.5 * unit
            between = min(left, right) - slack <= slope <= max(left, right) + slack
            # A long step may cross a jump, between whose slopes anything would lie.
            smooth = step < eps**0.3 or abs(right - left) <= 0.1 * abs(right + left)
            if (between and smooth) or not np.isfinite(right - left) or not rates.any():
                break
        else:
            hint = _NO_SLOPE if np.isnan(slope) else ""
            return (
                f"the {what} by '{label}' of {function} is {shown(claim)}, which gives {slope} "
                f"along {shown(np.asarray(rates))}, "
                f"but finite differences give {(right + left) / 2}{hint}"
            )
    return None


def _moved(
    value: Callable[..., Sequence[Array]], args: list[Array], index: int, rates: Array, step: float
) -> Sequence[Array]:
    beside = np.asarray(args[index] + step * rates, args[index].dtype)
    return value(*args[:index], beside, *args[index + 1 :])
