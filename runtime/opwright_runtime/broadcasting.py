"""From the shapes of an op's inputs to their common shape, by the op's `broadcast` rule."""

from collections.abc import Sequence
from typing import Any

from .shapes.lengths import Shape, agrees, broadcast_shapes
from .signature import Signature

_MOST_DESCRIBED = 8


def common_shape(signature: Signature, inputs: Sequence[Any]) -> Shape:
    """Checks the inputs' shapes against the rule. A Python scalar has the shape ()."""
    named = _named_shapes(signature, inputs)
    shapes = [shape for _, shape in named]
    first = signature.inputs[0].name if signature.inputs else None
    if signature.broadcast == "same_shape" and not all(agrees(s, shapes[0]) for s in shapes):
        problem = "its inputs must have the same shape"
    elif signature.broadcast == "scalar" and any(shape for name, shape in named if name != first):
        problem = f"every input after '{first}' must be a scalar"
    else:
        try:
            return broadcast_shapes(*shapes)
        except ValueError:
            problem = "its inputs cannot be broadcast together"
    raise ValueError(f"{signature.name}: {problem}: {described(signature, inputs)}")


def with_out(shapes: list[Shape], out: Any) -> list[Shape]:
    """The shapes of an elementwise op's results: as in NumPy, a larger `out` stretches them."""
    first = out[0] if isinstance(out, tuple) and out else out
    try:
        return [broadcast_shapes(shapes[0], tuple(first.shape))] * len(shapes)
    except (ValueError, AttributeError):  # `targets` says what is wrong with it
        return shapes


def described(signature: Signature, inputs: Sequence[Any]) -> str:
    """The inputs' shapes, for a message."""
    named = list(dict.fromkeys(_named_shapes(signature, inputs)))
    listed = [f"'{name}' has shape {shape}" for name, shape in named[:_MOST_DESCRIBED]]
    return ", ".join(listed + ["..."] * (len(named) > _MOST_DESCRIBED))


def _named_shapes(signature: Signature, inputs: Sequence[Any]) -> list[tuple[str, Shape]]:
    return [
        (spec.name, tuple(getattr(each, "shape", ())))
        for spec, value in zip(signature.inputs, inputs, strict=True)
        for each in (value if spec.variadic and value is not None else [value])
        if each is not None
    ]
