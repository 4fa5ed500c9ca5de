"""What the bridges to arrays with labels or units have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..dispatch import kind_of
from ..operands import operand, operands

if TYPE_CHECKING:
    from ..op import Op


def check_pointwise(op: Op, out: Any, library: str, way_out: str) -> None:
    if not op.pointwise:
        raise TypeError(
            f"{op.name}: only elementwise ops take {library} arrays, whose labels it would lose; "
            f"pass {way_out}"
        )
    if out is not None or op.signature.effect == "inplace":
        raise TypeError(f"{op.name}: cannot write in place with {library} arrays; use a new result")


def labelled_operands(op: Op, inputs: Sequence[Any], classes: tuple[type, ...]) -> list[Any]:
    """As `operands`, with objects of these classes left as they are, and their kin refused."""

    def one(value: Any, function: str, name: str) -> Any:
        cls: type = type(value)
        if isinstance(value, classes):
            return value
        if kind_of(cls):
            *others, last = (each.__name__ for each in classes)
            raise TypeError(
                f"{function}: '{name}' must be a {', '.join(others)} or {last}, "
                f"not a {cls.__name__}"
            )
        return operand(value, function, name)

    return operands(op.signature, inputs, one)
