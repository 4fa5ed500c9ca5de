"""What the bridges to arrays with labels or units have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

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
