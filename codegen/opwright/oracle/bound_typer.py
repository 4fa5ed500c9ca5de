"""Types formulas and references for a call whose params have values."""

from collections.abc import Callable, Mapping, Sequence

from opwright_runtime import dtypes
from opwright_runtime.dtypes import OperandType

from ..formula import mathematical, syntax
from ..formula.nodes import Node, constant, make
from ..formula.parser import Parsed
from ..formula.registry import Op, Registry
from ..formula.typer import Typer, arguments_of, typing_of


class BoundTyper(Typer):
    """With `exact`, numbers are not rounded to the dtype that they meet, unless to be compared.

    A call on plain numbers, such as sqrt(2), becomes an array step that promotes as a Python scalar
    does, so that it has an exact value and an error like any other step.
    """

    def __init__(self, registry: Registry, decide: Callable[[Node], bool], exact: bool) -> None:
        super().__init__(registry, decide)
        self._exact = exact
        self._weak: set[Node] = set()

    def values(self, parsed: Parsed, call: Node) -> tuple[Node, ...]:
        """The outputs of a call by one of its op's definitions: the formula or the reference."""
        typing = typing_of(call)
        values = self.apply(parsed, call.head.results(parsed), arguments_of(call), typing.dtype)
        return tuple(
            self.result(parsed, *pair) for pair in zip(values, typing.outputs, strict=True)
        )

    def scalar(self, parsed: Parsed, root: Node, call: Node, dtype: str | None = None) -> Node:
        """A part of a condition, bound or law of the op that is called, as an array."""
        (value,) = self.apply(parsed, [root], arguments_of(call), typing_of(call).dtype)
        own = self.operand_type(value)
        return self.result(
            parsed, value, dtype or (own if isinstance(own, str) else dtypes.DEFAULTS[own])
        )

    def operand_type(self, node: Node) -> OperandType:
        if node in self._weak and node.dtype:
            return list(dtypes.DEFAULTS)[dtypes.rank(node.dtype)]
        return super().operand_type(node)

    def cast(self, node: Node, dtype: str) -> Node:
        if self._exact and node.dtype != dtype and dtypes.rank(dtype) >= dtypes.rank(float):
            return make("cast", None, [node], dtype)
        return super().cast(node, dtype)

    def call(self, op: Op, args: Sequence[Node]) -> Node:
        call = super().call(op, args)
        if self._exact and op.is_standard and op.name in syntax.COMPARISONS and call.typing:
            sides = [
                Typer.cast(self, constant(each.number), each.dtype or "")
                if each.number is not None
                else each
                for each in call.args
            ]
            return make("call", op, sides, call.dtype, call.typing)
        return call

    def _simplified(self, call: Node) -> Node:
        return call if self._exact else super()._simplified(call)

    def _step(self, node: Node, args: list[Node], names: Mapping[str, Node], dtype: str) -> Node:
        if node.kind == "branch":
            return args[1 if self.holds(args[0]) else 2]
        if node.kind == "mp":
            step = self._mathematical(node.head, args, dtype)
        elif node.kind == "call":
            step = self.call(node.head, args)
        elif node.kind == "static" and any(each in self._weak for each in args):
            if node.head == "float":
                return args[0]
            if node.head not in syntax.BUILT_IN:
                return super()._step(node, args, names, dtype)
            step = self.standard(node.head, *args)
        else:
            step = super()._step(node, args, names, dtype)
        if not node.is_array and step.is_array:
            self._weak.add(step)
        return step

    def _mathematical(self, name: str, args: list[Node], dtype: str) -> Node:
        types = [self.operand_type(each) for each in args]
        if name in ("hypot", "atan2") and dtypes.rank(complex) in map(dtypes.rank, types):
            raise TypeError(f"mp.{name} takes real numbers")
        arrays = [each for each in types if isinstance(each, str)]
        floats = [
            dtypes.real_of(each) for each in arrays if dtypes.rank(each) >= dtypes.rank(float)
        ]
        real = dtypes.working(dtypes.common(floats)) if floats else "float64"
        both = dtypes.common([real, complex])
        if name in ("re", "im") and args and args[0].kind == "mp":
            # Asked for its parts, a function may leave the real line.
            args = [make("mp", args[0].head, args[0].args, both)]
        if name in mathematical.TESTS:
            result = "bool"
        elif name in mathematical.COMPLEX or dtypes.rank(complex) in map(dtypes.rank, types):
            result = real if name in mathematical.REAL else both
        else:
            result = real
        step = make("mp", name, args, result)
        return step if step.is_array else make("cast", None, [step], result)
