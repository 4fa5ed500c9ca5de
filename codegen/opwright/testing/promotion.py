"""Checks an op's whole promotion table against the rules as NumPy states them."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from opwright_runtime import dtypes
from opwright_runtime.signature import Signature

from .subject import Kernel, Subject, differing

_SCALARS = (True, 2, 2.0, 2 + 0j)


def check_promotion(subject: Subject) -> None:
    """Each mix of dtypes is refused, or gives what the op gives for inputs cast beforehand."""
    signature = subject.signature
    for turn, inputs in enumerate(mixes(signature)):
        promoted = [inputs[spec.name] for spec in signature.inputs if spec.dtypes is None]
        dtype = computed_in(signature.promote, promoted) if promoted else signature.dtypes[-1]
        supported = dtype in signature.dtypes
        params = subject.truths(dtype if supported else signature.dtypes[-1])[0].params
        if signature.chosen_dtype(list(params.values())):
            dtype, supported = signature.chosen_dtype(list(params.values())) or "", True
        for kernel in kernels_for(subject, turn):
            if supported and (promoted or len(signature.dtypes) == 1):
                problem = _wrong_result(kernel, inputs, params, dtype)
            else:
                problem = _not_refused(kernel, inputs, params) if promoted else ""
            if problem:
                subject.fail(f"{kernel.name}({written_types(inputs)}) {problem}")


def written_types(inputs: Mapping[str, Any]) -> str:
    return ", ".join(f"{n}: {getattr(v, 'dtype', type(v).__name__)}" for n, v in inputs.items())


def kernels_for(subject: Subject, turn: int) -> Sequence[Kernel]:
    """Both share one promotion, and a long formula is slow in NumPy, so that takes fewer turns."""
    return subject.kernels[: 1 if turn % 11 else 2]


def mixes(signature: Signature) -> Iterator[dict[str, Any]]:
    """Every pair of types: one for the first or the last promoted input, one for the rest."""
    numbers = np.array([3, 1, 2] if signature.broadcast == "numpy" else 3)
    arrays = [numbers.astype(name) for name in dtypes.ALL]
    fixed = {spec.name: numbers.astype(spec.dtypes[-1]) for spec in signature.inputs if spec.dtypes}
    free = [spec.name for spec in signature.inputs if spec.dtypes is None]
    if len(free) < 2:
        yield from (fixed | dict.fromkeys(free, each) for each in arrays)
        return
    for odd in (free[0], free[-1])[: len(free) - 1]:
        for one, rest in itertools.product([*arrays, *_SCALARS], repeat=2):
            if isinstance(one, np.ndarray) or isinstance(rest, np.ndarray):
                yield fixed | dict.fromkeys(free, rest) | {odd: one}


def computed_in(rule: str, operands: Sequence[Any]) -> str:
    """The promotion rules once more, in NumPy's own terms. Empty for a mix that is refused."""
    dtype = np.result_type(*(operands[:1] if rule == "first" else operands))
    if rule == "to_float":
        dtype = np.result_type(dtype, 1.0)
    elif rule == "accumulate":
        dtype = np.zeros(1, dtype).sum().dtype
    elif rule == "strict" and any(getattr(each, "dtype", dtype) != dtype for each in operands):
        return ""
    return dtype.name


def _not_refused(kernel: Kernel, inputs: dict[str, Any], params: Any) -> str:
    signature = kernel.signature
    try:
        kernel(inputs, params)
    except TypeError as error:
        return "" if signature.name in str(error) else f"is refused without the op's name: {error}"
    weak_first = signature.promote == "first" and not isinstance(
        next(iter(inputs.values())), np.ndarray
    )
    integers = all(np.result_type(each).kind in "biu" for each in inputs.values())
    compared = signature.promote == "ordered" and signature.result == "bool" and integers
    return "" if weak_first or compared else "should raise TypeError"


def _wrong_result(kernel: Kernel, inputs: dict[str, Any], params: Any, dtype: str) -> str:
    signature = kernel.signature
    cast = dict(inputs)
    for spec in signature.inputs:
        if spec.dtypes is None:
            value = np.asarray(inputs[spec.name])
            if value.dtype.kind == "c" and dtype not in dtypes.COMPLEX:
                return ""  # no rule says what becomes of the imaginary part
            cast[spec.name] = value.astype(dtype)
    try:
        expected = kernel(cast, params)
    except ValueError:
        if not vars(kernel.function)["op"].definition.requires:
            raise
        return ""
    named = {"same": dtype, "real": np.zeros(0, dtype).real.dtype.name}
    for output, result, wanted in zip(
        signature.outputs, kernel(inputs, params), expected, strict=True
    ):
        rule = output.dtype or signature.result
        if type(result) is not np.ndarray or result.dtype != named.get(rule, rule):
            return f"gives {getattr(result, 'dtype', type(result))}, not {named.get(rule, rule)}"
        if differing(result, wanted).any():
            return f"gives {result}, but {wanted} once its inputs are cast to {dtype}"
    return ""
