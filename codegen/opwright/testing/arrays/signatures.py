"""Checks what an op on arrays says of a call without data: its shapes, dtypes and refusals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, product

import numpy as np

from opwright_runtime import dtypes
from opwright_runtime.inference import REFUSALS
from opwright_runtime.shapes.lengths import agrees

from ...oracle.arrays.call import Call, input_of
from ..promotion import computed_in, kernels_for, written_types
from ..refusals import BadCall, bad_arguments, bad_outs, expect_refusals
from ..subject import Kernel, effort
from .subject import ArraySubject
from .values import wrong_arrays

_GUESSES = 60


def _guesses(subject: ArraySubject) -> list[Call]:
    """Calls of which some are valid and some are not, the smallest first."""
    source, count = subject.source(subject.home), _GUESSES * effort()
    guesses = [*islice(source.guesses(), count), *islice(source.guesses(empty=True), count // 4)]
    return sorted(guesses, key=lambda call: (not call.size, call.size))


def check_shapes(subject: ArraySubject) -> None:
    """The entry's `shape`, and what is inferred from it, against the real results."""
    guesses = _guesses(subject)
    subject.expect_declared_shapes(guesses)
    subject.expect([*subject.calls(subject.home), *guesses], partial(_wrong_inference, subject))


def _wrong_inference(subject: ArraySubject, call: Call) -> str | None:
    results = subject.results(call)
    specs = None if results is None else subject.inferred(call)
    if results is None or specs is None:
        return None
    if len(specs) != len(results) or not all(
        spec.dtype == result.dtype and agrees(spec.shape, result.shape)
        for spec, result in zip(specs, results, strict=True)
    ):
        found = [(each.shape, each.dtype) for each in results]
        return f"for {call} it infers {specs}, but the results are {found}"
    return None


def check_promotion(subject: ArraySubject) -> None:
    """Each mix of dtypes is refused, or gives what the op gives for inputs cast beforehand."""
    signature = subject.signature
    free = [spec.name for spec in signature.inputs if spec.dtypes is None]
    calls = subject.calls(subject.home)
    call = max(calls, key=lambda call: (call.size <= 16, len(call.arrays), call.size))
    if signature.dtype_param is not None and not signature.params[signature.dtype_param].required:
        call = replace(call, params={**call.params, "dtype": None})
    labels = [label for label in call.arrays if input_of(label) in free]
    pairs = product(dtypes.ALL if labels else (), dtypes.ALL if labels[1:] else [""])
    for turn, (first, rest) in enumerate(pairs):
        types = zip(labels, [first, *[rest] * len(labels)], strict=False)
        arrays = {
            label: np.resize([3, 1, 2, 1], call.arrays[label].shape).astype(dtype)
            for label, dtype in types
        }
        if problem := _wrong_promotion(
            subject, kernels_for(subject, turn), call.with_arrays(arrays), labels
        ):
            subject.fail(f"with {written_types(arrays)}, {problem}")


def _wrong_promotion(
    subject: ArraySubject, kernels: Sequence[Kernel], call: Call, labels: list[str]
) -> str | None:
    signature, operands = subject.signature, [call.arrays[each] for each in labels]
    params = list(call.params.values())
    dtype = signature.chosen_dtype(params) or computed_in(signature.promote, operands)
    # No dtype holds uint64 with a signed one, and no rule says where an imaginary part goes.
    if signature.mixes_signs([each.dtype.name for each in operands]) or (
        dtype in signature.dtypes
        and dtype not in dtypes.COMPLEX
        and any(map(np.iscomplexobj, operands))
    ):
        return None
    for kernel in kernels:
        if dtype not in signature.dtypes:
            try:
                subject.run(kernel, call)
            except TypeError as error:
                if signature.name in str(error):
                    continue
            return f"{kernel.name} should raise a TypeError that names it"
        kept = [each.dtype.name for each in operands] if signature.promote == "none" else [dtype]
        cast = call.with_arrays(
            dict(zip(labels, map(np.asarray, operands, cycle(kept)), strict=True))
        )
        if subject.results(cast, kernel) is None:
            return None  # these values are not for this op
        results, expected = subject.run(kernel, call), subject.run(kernel, cast)
        named = {"same": kept, "real": [np.zeros(0, dtype).real.dtype.name]}
        rules = (each.dtype or signature.result for each in signature.outputs)
        wanted = [np.dtype(each) for rule in rules for each in named.get(rule, [rule])]
        if any(a.dtype != each for a, each in zip(results, cycle(wanted))):
            return f"{kernel.name} gives {[a.dtype.name for a in results]}, not {wanted}"
        if not subject.is_random and (
            problem := wrong_arrays(cast, results, expected, exact=False)
        ):
            return f"{kernel.name}({call}) {problem} once its inputs are cast to {dtype}"
    return None


def check_refusals(subject: ArraySubject) -> None:
    """Both kernels refuse the same calls alike, by name, and before they write anything."""
    subject.expect(_guesses(subject), partial(_wrong_refusal, subject), valid=False)
    call = subject.calls(subject.home)[-1]
    for kernel in subject.kernels:
        results = subject.run(kernel, call) if subject.signature.takes_out else []
        outs = [np.ones_like(each) for each in results]
        expect_refusals(subject, kernel, call.inputs, call.params, outs, _bad_calls(call, outs))


def _bad_calls(call: Call, outs: list[np.ndarray]) -> Iterator[BadCall]:
    yield from bad_arguments(call.op, call.inputs)
    yield from bad_outs(outs) if outs else ()


def _wrong_refusal(subject: ArraySubject, call: Call) -> str | None:
    outcomes = []
    for kernel in subject.kernels:
        try:
            subject.run(kernel, call)
        except REFUSALS as error:
            if subject.op.name not in str(error):
                return f"{kernel.name}({call}) is refused without the op's name: {error}"
            outcomes.append(f"raises {type(error).__name__}")
        else:
            outcomes.append("is accepted")
    if outcomes[0] != outcomes[1]:
        return f"{subject.kernels[0].name}({call}) {outcomes[0]}, but in NumPy it {outcomes[1]}"
    return None
