"""Takes a kernel and a call of it; gives the gradients that the tape finds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opwright_runtime.autograd.transforms import vjp

from ..oracle.arrays.call import Call
from ..oracle.arrays.truth import differentiated_arrays
from ..oracle.estimate import Array
from .subject import Kernel


def pulled_inputs(call: Call) -> list[str]:
    """The inputs that have a gradient, and are not variadic."""
    return [label for label in differentiated_arrays(call) if label in call.inputs]


def counting(like: Array) -> Array:
    """An incoming gradient of 1, 2, ..., since the plain sum of a softmax has no slope."""
    return np.arange(1, like.size + 1).reshape(like.shape).astype(like.dtype)


def own_gradients(
    kernel: Kernel,
    inputs: Mapping[str, Any],
    params: Mapping[str, Any],
    names: Sequence[str],
    dout: Array,
) -> list[Array]:
    """The gradients of a kernel's first output, by some of its inputs."""

    def first(*args: Any) -> Any:
        return kernel({**inputs, **dict(zip(names, args, strict=True))}, params)[0]

    return list(vjp(first, *(inputs[name] for name in names))[1](dout))
