"""Runs an entry's examples on both kernels, and compares the results to the digits written."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np

from opwright_runtime import dtypes
from opwright_runtime.operands import types_of
from opwright_runtime.signature import Input, Signature

from ..catalogue.model import Example
from ..oracle.estimate import Array
from .subject import Subject

_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
# An example written to full precision must not fail on the kernel's last bits.
_SLACK_EPS = 16


def check_examples(subject: Subject) -> None:
    signature = subject.signature
    several = len(signature.outputs) > 1 or signature.outputs[0].variadic
    for index, example in enumerate(subject.op.entry.examples):
        where = f"the example at {subject.op.entry.at(f'examples.{index}')}"
        outs = (
            zip(example.out, example.written, strict=True)
            if several
            else [(example.out, example.written)]
        )
        wanted = [(np.array(out, object), np.array(text, object)) for out, text in outs]
        for kernel in subject.kernels:
            results = [
                np.asarray(each) for each in kernel(inputs_of(signature, example), example.params)
            ]
            if len(results) != len(wanted):
                subject.fail(
                    f"{where} has {len(wanted)} results, but {kernel.name} gives {len(results)}"
                )
            for result, (out, text) in zip(results, wanted, strict=True):
                if not _agrees(result, out, text):
                    subject.fail(
                        f"{where} says {out.tolist()}, but {kernel.name} gives {result.tolist()}"
                    )


def inputs_of(signature: Signature, example: Example) -> dict[str, Any]:
    """An example's inputs in their natural dtypes, or else in one that the op supports."""
    given = [
        (spec, arg)
        for spec, arg in zip(signature.inputs, example.args, strict=False)
        if arg is not None
    ]
    natural = {spec.name: _operand(spec, arg, None) for spec, arg in given}
    for dtype in (None, *_widest_first(signature.dtypes)):
        try:
            inputs = {spec.name: _operand(spec, arg, dtype) for spec, arg in given}
            signature.resolve([types_of(inputs.get(spec.name)) for spec in signature.inputs])
        except TypeError:
            continue
        return inputs
    return natural


def _widest_first(names: tuple[str, ...]) -> list[str]:
    return sorted(names, key=lambda each: (dtypes.rank(each), -dtypes.DTYPES[each].itemsize))


def _operand(spec: Input, arg: Any, dtype: str | None) -> Any:
    if spec.variadic:
        return tuple(_array(each, spec.dtypes, dtype) for each in arg)
    return _array(arg, spec.dtypes, dtype) if isinstance(arg, list) else arg


def _array(arg: Any, own: tuple[str, ...] | None, dtype: str | None) -> Array:
    natural = np.array(arg)
    if own:
        return (
            natural
            if natural.dtype.name in own
            else next(_holding(arg, _widest_first(own)), natural)
        )
    if dtype is None:
        return natural
    for array in _holding(arg, [dtype]):
        return array
    raise TypeError(f"{dtype} cannot hold the example")


def _holding(arg: Any, names: list[str]) -> Iterator[Array]:
    """The numbers in each of the dtypes that holds them; a floating one may round them."""
    for name in names:
        try:
            array = np.array(arg, name)
        except (TypeError, ValueError, OverflowError):
            continue
        if array.dtype.kind in "fc" or array.tolist() == arg:
            yield array


def _agrees(result: Array, out: Array, text: Array) -> bool:
    if result.shape != out.shape and (result.size or out.size):
        return False
    if result.dtype.kind not in "fc":
        return bool(result.ravel().tolist() == out.ravel().tolist())
    eps = _SLACK_EPS * float(np.finfo(result.dtype).eps)
    for got, wanted, digits in zip(result.ravel().tolist(), out.flat, text.flat, strict=True):
        real, imaginary = _half_units(str(digits))
        slack = eps * abs(wanted) if math.isfinite(abs(wanted)) else 0
        if not _close(got.real, wanted.real, real + slack):
            return False
        if not _close(got.imag, wanted.imag, imaginary + slack):
            return False
        if str(digits) == "-0.0" and math.copysign(1, got.real) > 0:
            return False
    return True


def _half_units(text: str) -> tuple[float, float]:
    """Half a unit in the last digit of the real part, and of the imaginary part."""
    numbers = [] if text.lstrip("+-")[:2] in ("0x", "0o", "0b") else _NUMBER.findall(text)
    units = [
        float(Decimal((0, (5,), int(Decimal(each).as_tuple().exponent) - 1))) for each in numbers
    ]
    return (units[0], units[-1]) if units else (0.0, 0.0)


def _close(got: float, wanted: float, tolerance: float) -> bool:
    return got == wanted or abs(got - wanted) <= tolerance or (got != got and wanted != wanted)
