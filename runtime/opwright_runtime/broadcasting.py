"""From the shapes of an op's inputs to their common shape, by the op's `broadcast` rule."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from .signature import Signature

# A length is an int, or a name where shapes are symbolic.
Shape: TypeAlias = tuple[Any, ...]


def broadcast_shapes(*shapes: Shape) -> Shape:
    """The shape that arrays of these shapes broadcast to. Raises ValueError if there is none."""
    common: list[Any] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, length in enumerate(shape, len(common) - len(shape)):
            if common[axis] == 1:
                common[axis] = length
            elif length not in (1, common[axis]):
                raise ValueError(f"shapes {', '.join(map(str, shapes))} cannot be broadcast")
    return tuple(common)


def common_shape(signature: Signature, inputs: Sequence[Any]) -> Shape:
    """Checks the inputs' shapes against the rule. Python scalars go with any shape."""
    named = [
        (spec.name, tuple(each.shape))
        for spec, value in zip(signature.inputs, inputs, strict=True)
        for each in (value if spec.variadic and value is not None else [value])
        if hasattr(each, "shape")
    ]
    shapes = [shape for _, shape in named]
    first = signature.inputs[0].name if signature.inputs else None
    if signature.broadcast == "same_shape" and len(set(shapes)) > 1:
        problem = "its inputs must have the same shape"
    elif signature.broadcast == "scalar" and any(shape for name, shape in named if name != first):
        problem = f"every input after '{first}' must be a scalar"
    else:
        try:
            return broadcast_shapes(*shapes)
        except ValueError:
            problem = "its inputs cannot be broadcast together"
    listed = ", ".join(f"'{name}' has shape {shape}" for name, shape in named)
    raise ValueError(f"{signature.name}: {problem}: {listed}")
