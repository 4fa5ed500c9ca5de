"""Compares another implementation of any op with our NumPy kernel, on small arrays."""

from collections.abc import Sequence
from copy import copy
from functools import partial

import numpy as np

from opwright_runtime.inference import REFUSALS

from ..oracle.arrays.call import Call
from ..oracle.estimate import Array
from ..testing import examples
from ..testing.arrays.values import wrong_arrays
from ..testing.promotion import mixes, written_types
from ..testing.pulling import counting, own_gradients, pulled_inputs
from .backend import Raised
from .trial import Trial


def check_shapes(trial: Trial, dtype: str) -> None:
    """Each valid call is taken, broadcast, 0-d or empty, and its results have the right shapes."""
    trial.expect([*trial.calls(dtype), *trial.empty(dtype)], partial(_wrong_shape, trial))


def _wrong_shape(trial: Trial, call: Call) -> str | None:
    try:
        results = trial.foreign(call.inputs, call.params)
    except Raised as error:
        return f"{trial.where(call)} raises {error}"
    given, wanted = _shapes(results), _shapes(trial.run(trial.reference, call))
    if given != wanted:
        return f"{trial.where(call)} has the shape {given}, not {wanted}"
    if trial.op.elementwise and trial.signature.broadcast == "numpy" and not trial.is_random:
        whole = trial.theirs(call.map(lambda each: np.broadcast_to(each, results[0].shape)))
        if whole and (problem := wrong_arrays(call, results, whole, exact=False)):
            return f"{trial.where(call)} {problem} if its inputs are broadcast first"
    return None


def _shapes(arrays: Sequence[Array]) -> str:
    return " and ".join(str(each.shape) for each in arrays)


def check_dtypes(trial: Trial, dtype: str) -> None:
    trial.expect(trial.calls(dtype)[:4], partial(_wrong_dtype, trial))


def check_promotion(trial: Trial) -> None:
    """Mixes of dtypes that both sides take."""
    params = trial.truths(trial.home)[0].params
    for inputs in mixes(trial.signature):
        try:
            wanted = _dtypes(trial.reference(inputs, params))
            given = _dtypes(trial.foreign(inputs, params))
        except (Raised, *REFUSALS):
            continue
        if given != wanted:
            trial.fail(f"{trial.foreign.name}({written_types(inputs)}) gives {given}, not {wanted}")


def _wrong_dtype(trial: Trial, call: Call) -> str | None:
    results, expected = trial.theirs(call), trial.run(trial.reference, call)
    if results and len(results) == len(expected) and _dtypes(results) != _dtypes(expected):
        return f"{trial.where(call)} gives {_dtypes(results)}, not {_dtypes(expected)}"
    return None


def _dtypes(arrays: Sequence[Array]) -> str:
    return " and ".join(each.dtype.name for each in arrays)


def check_examples(trial: Trial) -> None:
    alone = copy(trial)
    alone.kernels = (trial.foreign, trial.reference)
    try:
        examples.check_examples(alone)
    except Raised as error:
        place = trial.op.entry.at("examples")
        trial.fail(f"for an example at {place}, {trial.foreign.name} raises {error}")


def check_values(trial: Trial, dtype: str) -> None:
    trial.expect(trial.calls(dtype), partial(_wrong_value, trial))


def check_special_values(trial: Trial, dtype: str) -> None:
    """Ties, extremes, and values that are not finite."""
    trial.expect(trial.varied(dtype)[len(trial.calls(dtype)) :], partial(_wrong_value, trial))


def _wrong_value(trial: Trial, call: Call) -> str | None:
    """A call that raises, or has other shapes or dtypes, is left to the checks of those."""
    results, expected = trial.theirs(call), trial.run(trial.reference, call)
    if results is None or _shapes(results) != _shapes(expected):
        return None
    problem = _unlike(call, results, expected)
    return problem and f"{trial.where(call)} {problem} by {trial.reference.name}"


def _unlike(call: Call, results: Sequence[Array], expected: Sequence[Array]) -> str | None:
    pairs = list(zip(results, expected, strict=True))
    theirs = [a.astype(np.result_type(a, b)) for a, b in pairs]
    ours = [b.astype(np.result_type(a, b)) for a, b in pairs]
    return wrong_arrays(call, theirs, ours, exact=False)


def check_gradients(trial: Trial, dtype: str) -> None:
    trial.expect(trial.calls(dtype), partial(_wrong_gradient, trial))


def _wrong_gradient(trial: Trial, call: Call) -> str | None:
    names = pulled_inputs(call)
    results, (out, *_) = trial.theirs(call), trial.run(trial.reference, call)
    if not names or not results or out.dtype.kind != "f" or results[0].shape != out.shape:
        return None
    # Each library has its own convention for ties and zeros.
    given = np.concatenate([call.arrays[name].ravel() for name in names])
    if len(np.unique(abs(given))) < len(given) or not given.all():
        return None
    dout = counting(out)
    expected = own_gradients(trial.reference, call.inputs, call.params, names, dout)
    try:
        gradients = trial.foreign.gradients(call.inputs, call.params, names, dout)
    except Raised as error:
        return f"the gradient of {trial.where(call)} raises {error}"
    for name, gradient, wanted in zip(names, gradients, expected, strict=True):
        # A derivative of zero has no sign, and one that is not finite is no derivative.
        if np.isfinite(wanted).all() and (problem := _unlike(call, [gradient + 0], [wanted + 0])):
            where = f"{trial.where(call)}, with dout=1, 2, ...,"
            return f"the gradient of '{name}' of {where} {problem} by {trial.reference.name}"
    return None
