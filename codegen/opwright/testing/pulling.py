"""Takes a kernel and a call of it; gives the gradients that the tape finds."""

from collections.abc import Mapping, Sequence
from typing import Any

from opwright_runtime.autograd.transforms import vjp

from ..oracle.estimate import Array
from .subject import Kernel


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
