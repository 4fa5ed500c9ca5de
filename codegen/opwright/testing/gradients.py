"""Checks the gradients of both kernels of an elementwise op, in each mode and to second order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pytest

from opwright_runtime import dtypes

from ..catalogue.model import STANDARD_PACKAGE
from ..formula.nodes import walk
from ..formula.registry import Op
from ..oracle import points, ranges
from ..oracle.estimate import Array, Columns
from ..oracle.truth import Truth, differentiated, is_surrogate, reached
from .search import Finding, search
from .subject import Kernel, Subject, packed, written
from .values import furthest, mismatch

_POINTS = 60
_INCOMING = (1.0, -1.5)


class _Function:
    """A kernel as a function from the inputs that have gradients to its floating outputs."""

    def __init__(self, kernel: Kernel, truth: Truth, columns: Columns) -> None:
        self.kernel, self.truth, self.columns = kernel, truth, columns
        self.names = [n for n in differentiated(truth.op) if truth.inputs.get(n) in dtypes.FLOATING]
        self.args = [columns[name] for name in self.names]
        self.incoming = {n: d for n, d in truth.incoming.items() if d in dtypes.FLOATING}

    def __call__(self, *args: Any) -> Any:
        inputs = self.columns | dict(zip(self.names, args, strict=True))
        outputs = zip(
            self.truth.incoming, self.kernel.on_rows(inputs, self.truth.params), strict=True
        )
        return packed([value for name, value in outputs if name in self.incoming])

    def gradients(self, *args: Any, scale: float = 1.0) -> Sequence[Any]:
        douts = [each * scale for each in self.douts().values()]
        found: Sequence[Any] = standard().vjp(self, *args)[1](packed(douts))
        return found

    def douts(self) -> Columns:
        """They depend on the point alone, so that a failure stays one when it is simplified."""
        choice = np.signbit(self.args[0]).astype(int)
        pairs = enumerate(self.incoming.items())
        return {
            name: np.array(_INCOMING, dtype)[(choice + i + 1) % 2] for i, (name, dtype) in pairs
        }


def standard() -> Any:
    return import_module(STANDARD_PACKAGE)


def _skip_if_withheld(truth: Truth, ops: Sequence[Op]) -> None:
    for op in ops:
        if any(each.kind == "none" for each in op.entry.grads.values()):
            pytest.skip(f"{truth.op} needs a gradient of '{op.name}', which declares none")


def _functions(subject: Subject, truths: Iterable[Truth]) -> Iterator[_Function]:
    """Each kernel at ordinary points. Params other than the first may leave the domain empty."""
    for truth in truths:
        if truth is subject.truths(truth.typing.dtype)[0]:
            columns = subject.sample(truth, _POINTS, points.ordinary)
        else:
            columns = points.draw(truth, np.random.default_rng(0), _POINTS, points.ordinary)
        if subject.signature.broadcast == "scalar":
            columns = points.rows(columns, slice(1))
        for kernel in subject.kernels if points.length(columns) else ():
            if (function := _Function(kernel, truth, columns)).names:
                yield function


def check_gradients(subject: Subject, dtype: str) -> None:
    """Against the exact derivative, or by finite differences if the oracle does not know the op."""
    truth = subject.truths(dtype)[0]
    if not truth.gradient_graphs:
        _skip_if_withheld(truth, reached(subject.op)[1:])
    else:
        wrong, sieve = partial(_wrong_gradient, subject), partial(_suspects, subject)
        search(subject, dtype, wrong, _POINTS, sieve, gradients=True)
    if not is_surrogate(subject.op):
        for function in _functions(subject, filter(_is_opaque, subject.truths(dtype))):
            total = partial(_weighted, function)
            _expect_slopes(subject, function, "gradient", total, function.gradients(*function.args))


def _is_opaque(truth: Truth) -> bool:
    programs = truth.program, truth.gradient_program
    return not truth.gradient_graphs or any(each.has_opaque_calls for each in programs)


def _weighted(function: _Function, *args: Array) -> Array:
    outputs, douts = function(*args), list(function.douts().values())
    pairs = zip(outputs if len(douts) > 1 else [outputs], douts, strict=True)
    return np.asarray(sum(out.astype(float) * dout for out, dout in pairs))


def _wrong_gradient(subject: Subject, truth: Truth, columns: Columns) -> Finding | None:
    functions = [_Function(kernel, truth, columns) for kernel in subject.kernels]
    if not functions[0].names:
        return None
    results = [each.gradients(*each.args) for each in functions]
    idle = [each.gradients(*each.args, scale=0) for each in functions]
    unused = {n: np.zeros(points.length(columns), d) for n, d in truth.incoming.items()}
    for row, point in enumerate(points.points_of(columns | unused | functions[0].douts())):
        expected = truth.expected_gradients(point)
        for function, gradients, zeros in zip(functions, results, idle, strict=True):
            for name, gradient, zero in zip(function.names, gradients, zeros, strict=True):
                if gradient.dtype != columns[name].dtype:
                    problem = f"has dtype {gradient.dtype}"
                elif zero[row] != 0:
                    problem = f"is {zero[row]} when no gradient flows in"
                elif not ranges.holds(expected[name].allowed, gradient.item(row)):
                    problem = mismatch("", gradient[row], expected[name]).lstrip()
                else:
                    continue
                call = f"{function.kernel.name}({written(point, truth)}) in {truth.typing.dtype}"
                return row, f"the gradient of '{name}' of {call} {problem}"
    return None


def _suspects(subject: Subject, truth: Truth, columns: Columns, count: int) -> Columns:
    functions = [_Function(kernel, truth, columns) for kernel in subject.kernels]
    if not points.length(columns) or not functions[0].names:
        return points.rows(columns, slice(0))
    fastest, reference = (each.gradients(*each.args) for each in functions)
    return points.rows(columns, furthest(zip(fastest, reference, strict=True), count // 6))


def check_forward_mode(subject: Subject, dtype: str) -> None:
    """A tangent on one input gives what reverse mode gives for that input."""
    for function in _functions(subject, subject.truths(dtype)[:2]):
        if not function.truth.gradient_graphs:
            _skip_if_withheld(function.truth, reached(subject.op)[1:])
        for index, gradient in enumerate(function.gradients(*function.args)):
            tangents = [np.full_like(a, 2 * (i == index)) for i, a in enumerate(function.args)]
            _, pushed = standard().jvp(function, tuple(function.args), tuple(tangents))
            douts = list(function.douts().values())
            pairs = zip(pushed if len(douts) > 1 else [pushed], douts, strict=True)
            with np.errstate(all="ignore"):
                terms = np.array([tangent.astype(float) * dout / 2 for tangent, dout in pairs])
                forward, size = terms.sum(axis=0), abs(terms).sum(axis=0)
                slack = _precision(function.truth) ** 0.5 * (size + _usual(gradient))
                wrong = np.isfinite(gradient * 4) & ~(abs(forward - gradient) <= slack)
            what = f"forward mode for '{function.names[index]}'"
            _report(subject, function, wrong, what, forward, gradient, "reverse mode")


def check_second_order(subject: Subject, dtype: str) -> None:
    """The gradient of each gradient, against finite differences of it."""
    truth = subject.truths(dtype)[0]
    calls = [node.head for node in walk(truth.gradient_graphs.values()) if node.kind == "call"]
    ops = [each for op in dict.fromkeys([subject.op, *calls]) for each in reached(op)]
    _skip_if_withheld(truth, [each for each in ops if each is not subject.op])
    if any(each.entry.surrogate for each in ops):
        pytest.skip(f"the gradient of {subject.op} is not a derivative")
    for function in _functions(subject, [truth]):
        for index, name in enumerate(function.names):
            first = partial(_gradient_of, function, index)
            value, pullback = standard().vjp(first, *function.args)
            second = pullback(np.ones_like(value))
            _expect_slopes(
                subject, function, f"gradient of the gradient of '{name}'", first, second
            )


def _gradient_of(function: _Function, index: int, *args: Any) -> Any:
    return function.gradients(*args)[index]


def _precision(truth: Truth) -> float:
    names = (truth.typing.dtype, *truth.inputs.values(), *truth.typing.outputs)
    return max(dtypes.limit("dtype_eps", each) for each in names if each in dtypes.FLOATING)


def _usual(values: Array) -> float:
    finite = abs(values[np.isfinite(values)]).astype(float)
    return float(np.median(finite)) if len(finite) else 0.0


def _expect_slopes(
    subject: Subject,
    function: _Function,
    what: str,
    value: Callable[..., Array],
    claims: Sequence[Array],
) -> None:
    """Each claim must lie between the slopes to its left and right, for one of a few steps."""
    eps, args = _precision(function.truth), function.args
    centre = value(*args).astype(float)
    for index, (name, claim) in enumerate(zip(function.names, claims, strict=True)):
        wrong = np.isfinite(centre)
        for step in (eps**0.33, eps**0.2, eps**0.5):
            with np.errstate(all="ignore"):
                moved = [(args[index] * (1 + s)).astype(args[index].dtype) for s in (step, -step)]
                gaps = [each.astype(float) - args[index] for each in moved]
                beside = [value(*args[:index], each, *args[index + 1 :]) for each in moved]
                right, left = ((v - centre) / gap for v, gap in zip(beside, gaps, strict=True))
                size = abs(right) + _usual(right) + abs(centre / args[index])
                slack = eps**0.4 * size + 16 * eps * abs(centre / gaps[0])
                near = (np.minimum(left, right) - slack <= claim) & (
                    claim <= np.maximum(left, right) + slack
                )
                # A long step may cross a jump, between whose slopes anything would lie.
                smooth = abs(right - left) <= 0.1 * (abs(right + left) + _usual(right))
                wrong &= ~(near & smooth) if step == eps**0.2 else np.isfinite(right - left) & ~near
            if not wrong.any():
                break
        _report(
            subject,
            function,
            wrong,
            f"the {what} by '{name}'",
            claim,
            (right + left) / 2,
            "finite differences",
        )


def _report(
    subject: Subject,
    function: _Function,
    wrong: Array,
    what: str,
    got: Array,
    wanted: Array,
    how: str,
) -> None:
    if wrong.any():
        row = int(np.argmax(wrong))
        point = next(points.points_of(points.rows(function.columns | function.douts(), [row])))
        call = f"{function.kernel.name}({written(point, function.truth)})"
        subject.fail(f"{what} of {call} is {got[row]!s}, but by {how} it is {wanted[row]!s}")
