"""Reads a gufunc signature such as `(m?,k),(k,n?)->(m?,n?)`, and applies it to shapes."""

import re
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from .lengths import Shape, broadcast_shapes, check_counts, matched

# The last axes of an operand, each a name or a fixed length. A name may end in "?".
Core: TypeAlias = tuple[str, ...]

_AXIS = r"(?:[^\W\d]\w*\??|[0-9]{1,18})"
_CORE = rf"\((?:{_AXIS}(?:,{_AXIS})*)?\)"
_SIGNATURE = re.compile(rf"((?:{_CORE}(?:,{_CORE})*)?)->({_CORE}(?:,{_CORE})*)")


class Cores(NamedTuple):
    inputs: tuple[Core, ...]
    outputs: tuple[Core, ...]


@cache
def read_signature(text: str) -> Cores | None:
    """None if the text is not a signature."""
    found = _SIGNATURE.fullmatch(re.sub(r"\s*([(),?]|->)\s*", r"\1", text))
    if found is None:
        return None
    inputs, outputs = (
        tuple(tuple(re.findall(_AXIS, core)) for core in re.findall(_CORE, side))
        for side in found.groups()
    )
    return Cores(inputs, outputs)


def gufunc(text: str, /, *shapes: Shape | None, **params: int | None) -> list[Shape]:
    """The results' shapes. `params` gives lengths by name; one that nothing gives is unknown."""
    cores = read_signature(text)
    if cores is None:
        raise ValueError(f"{text!r} is not a gufunc signature")
    check_counts(params.values())
    pairs = [pair for pair in zip(cores.inputs, shapes, strict=True) if pair[1] is not None]
    missing = {axis for core, shape in pairs for axis in _left_out(core, len(shape or ()))}
    lengths: dict[str, Any] = dict(params)
    batches = []
    for core, shape in pairs:
        axes, shape = [each.rstrip("?") for each in core if each not in missing], shape or ()
        first = len(shape) - len(axes)
        if first < 0:
            raise ValueError(f"an input has too few dimensions for {text}")
        batches.append(shape[:first])
        for axis, length in zip(axes, shape[first:], strict=True):
            earlier = _length(axis, lengths)
            problem = f"axis {axis} of {text} must have length {earlier}, not {length}"
            lengths[axis] = matched([earlier, length], problem)
    batch = broadcast_shapes(*batches)
    return [
        batch + tuple(_length(each.rstrip("?"), lengths) for each in core if each not in missing)
        for core in cores.outputs
    ]


def _left_out(core: Core, ndim: int) -> list[str]:
    """The optional axes that an operand with too few dimensions does without."""
    return [each for each in core if each.endswith("?")][: max(len(core) - ndim, 0)]


def _length(axis: str, lengths: dict[str, Any]) -> Any:
    return int(axis) if axis.isdigit() else lengths.get(axis)
