"""Symbolic arrays, and the graphs of the calls that are made on them."""

from ..dispatch import Kind, Symbolic
from .calls import apply
from .gradient import vjp
from .graph import Graph, make_graph
from .lengths import Length
from .var import Var

__all__ = ["Graph", "Var", "make_graph"]

Var.opwright_kind = Length.opwright_kind = Symbolic.opwright_kind = Kind("opwright", apply, 1, vjp)
