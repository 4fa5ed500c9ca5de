"""From the shapes of an op's inputs to those of its results, with no data."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.exceptions import AxisError

from .broadcasting import common_shape, described
from .definition import Definition
from .dtypes import DEFAULTS
from .folds import fold_shape
from .shapes.lengths import MOST_AXES, Number, Shape

# What a bad call raises. AxisError is first, since it is both of the next two.
REFUSALS = (AxisError, IndexError, ValueError, TypeError, OverflowError, ZeroDivisionError)


class Spec(NamedTuple):
    """What is known of an array without its data."""

    shape: Shape
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)


def result_shapes(
    definition: Definition, inputs: Sequence[Any], params: Sequence[Any]
) -> list[Shape] | None:
    """Checks the inputs' shapes and gives the results', or None if only the body can tell."""
    signature = definition.signature
    if definition.elementwise:
        return [common_shape(signature, inputs)] * len(signature.outputs)
    if signature.broadcast != "none":
        common_shape(signature, inputs)
    if definition.fold:
        named = dict(zip(signature.names[1:], params, strict=True))
        return [fold_shape(signature.name, definition.fold, _shape_of(inputs[0]), named)]
    if definition.shape is None:
        return None
    try:
        found = definition.shape(*map(_shape_of, inputs), *params)
        shapes = found if isinstance(found, list) else [found] * len(signature.outputs)
        if any(len(each) > MOST_AXES for each in shapes):  # np.take would crash
            raise ValueError(f"its result would have more than {MOST_AXES} axes")
    except REFUSALS as error:
        raise refusal(error, definition, inputs) from None
    return shapes


def refusal(error: Exception, definition: Definition, inputs: Sequence[Any]) -> Exception:
    """The same kind of error, which names the op and the shapes that it was given."""
    signature = definition.signature
    kind = next(each for each in REFUSALS if isinstance(error, each))
    # A step of a formula has said this of its own inputs, and a private op's name means nothing.
    problem = re.sub(r"^_\w+: ", "", getattr(error, "problem", str(error).rstrip(". ")))
    shapes = described(signature, inputs)
    refused = kind(f"{signature.name}: {problem}{': ' * bool(shapes)}{shapes}")
    vars(refused)["problem"] = problem
    return refused


def _shape_of(value: Any) -> Any:
    if value is None:
        return None
    if type(value) is tuple:
        return tuple(map(_shape_of, value))
    return Number(value) if type(value) in DEFAULTS else tuple(value.shape)
