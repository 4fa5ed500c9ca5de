"""Gives each step of a formula the dtype that calling its op would give, with explicit casts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from opwright_runtime import dtypes, scalars
from opwright_runtime.dtypes import OperandType
from opwright_runtime.signature import Typing

from ..diagnostics import fault
from . import syntax
from .nodes import MAX_NODES, NONE, Node, constant, make, walk
from .parser import Parsed
from .registry import Op, Registry

_ARITHMETIC = {"add", "subtract", "multiply", "divide", "floor_divide", "remainder", "negative"}
_FOLDED = syntax.COMPARISONS | _ARITHMETIC | {"logical_not"}


def typed_call(op: Op, typing: Typing) -> Node:
    """A call of an op on its own inputs and params, which is where work on its body starts."""
    inputs = []
    for spec, dtype in zip(op.signature.inputs, typing.inputs, strict=True):
        array = NONE if dtype is None else make("input", spec.name, dtype=dtypes.working(dtype))
        inputs.append(make("static", "tuple", [array]) if spec.variadic and dtype else array)
    params = [op.arguments[each.name] for each in op.signature.params]
    outputs = tuple(map(dtypes.working, typing.outputs))
    return _call(op, [*inputs, *params], typing._replace(outputs=outputs))


def _call(op: Op, args: Sequence[Node], typing: Typing) -> Node:
    single = len(typing.outputs) == 1 and not op.signature.outputs[0].variadic
    return make("call", op, args, typing.outputs[0] if single else None, typing)


def typing_of(call: Node) -> Typing:
    if call.typing is None:
        raise ValueError(f"{call} has not been typed")
    return call.typing


def outputs_of(call: Node) -> tuple[Node, ...]:
    if call.dtype:
        return (call,)
    return tuple(make("item", i, [call], dtype) for i, dtype in enumerate(typing_of(call).outputs))


def arguments_of(call: Node) -> dict[str, Node]:
    return dict(zip(call.head.signature.names, call.args, strict=True))


def gradient_inputs(call: Node) -> dict[str, Node]:
    """Inputs that stand for a call's outputs, and then for the gradients flowing into them."""
    pairs = zip(call.head.gradient_arguments.values(), typing_of(call).outputs * 2, strict=True)
    arrays = {node: make("input", node.head, dtype=dtype) for node, dtype in pairs}
    return {
        node.head: make("static", "tuple", [array]) if node.kind == "inputs" else array
        for node, array in arrays.items()
    }


class Typer:
    """Builds typed graphs. `decide` says whether a condition on params holds."""

    def __init__(self, registry: Registry, decide: Callable[[Node], bool]) -> None:
        self._standard = registry.standard.ops
        self._decide = decide
        self.decided: dict[Node, bool] = {}
        self._scalar_types: dict[Node, type | None] = {}
        self._settled: dict[Node, bool | None] = {}
        self._steps: set[Node] = set()

    def body(self, call: Node) -> tuple[Node, ...]:
        """The outputs of a call of a formula op, as the steps of that formula."""
        op: Op = call.head
        typing = typing_of(call)
        parsed = op.formula(typing.dtype)
        if parsed is None:
            raise ValueError(f"{op} has no formula")
        values = self.apply(parsed, op.results(parsed), arguments_of(call), typing.dtype)
        if op.signature.outputs[0].variadic:
            return tuple(values)
        return tuple(
            self.result(parsed, *pair) for pair in zip(values, typing.outputs, strict=True)
        )

    def result(self, parsed: Parsed, value: Node, dtype: str) -> Node:
        """The value of a formula, as an array of the dtype that it must have."""
        try:
            self.operand_type(value)
            return self.cast(value, dtype)
        except (TypeError, ValueError, OverflowError) as error:
            message = f"{parsed.source.what} does not give {dtype}: {error}"
            raise fault(parsed.span(parsed.root), message) from None

    def apply(
        self, parsed: Parsed, roots: Sequence[Node], names: Mapping[str, Node], dtype: str
    ) -> list[Node]:
        """Types parts of a formula that is computed in `dtype`, with typed nodes for its names."""
        done: dict[Node, Node] = {}
        chosen: dict[Node, Node] = {}

        def children(node: Node) -> Iterator[Node]:
            if node.kind == "branch":
                yield node.args[0]
                condition = done[node.args[0]]
                is_settled = syntax.settled(condition, self._settled) is not None
                if node.holds_arrays or node.is_sequence or is_settled:
                    chosen[node] = node.args[1 if self.holds(condition) else 2]
                    yield chosen[node]
                    return
            yield from node.args

        for node in walk(roots, children):
            try:
                if node in chosen:
                    done[node] = done[chosen[node]]
                else:
                    done[node] = self._step(node, [done[each] for each in node.args], names, dtype)
            except (TypeError, ValueError, IndexError, AttributeError, ArithmeticError) as error:
                message = f"{parsed.source.what} fails in {dtype}: {error}"
                raise fault(parsed.span(node), message, _hint(node)) from None
            self._steps.add(done[node])
        if len(self._steps) > 10 * MAX_NODES:
            raise TooLarge
        return [done[each] for each in roots]

    def holds(self, condition: Node) -> bool:
        if (truth := syntax.settled(condition, self._settled)) is not None:
            return truth
        if condition not in self.decided:
            self.decided[condition] = self._decide(condition)
        return self.decided[condition]

    def _step(self, node: Node, args: list[Node], names: Mapping[str, Node], dtype: str) -> Node:
        match node.kind:
            case "input" | "inputs":
                given = names[node.head]
                return self.cast(given, "float32") if given.dtype == "float16" else given
            case "param":
                return names[node.head.name]
            case "limit":
                return constant(dtypes.limit(node.head, dtype))
            case "static":
                step = syntax.static(node.head, args)
                self._scalar_type(step)
                return step
            case "branch" if self._scalar_type(args[1]) is not self._scalar_type(args[2]):
                # An int and a float promote differently, so each needs its own typing.
                return args[1 if self.holds(args[0]) else 2]
            case "call" if node.is_array:
                return self.call(node.head, args)
            case "call":
                self._scalar_type(make("call", node.head, args))
            case "item" if args[0].is_tuple:
                return args[0].args[node.head if len(args[0].args) > 1 else 0]
            case "item" if args[0].typing:
                outputs = args[0].typing.outputs
                index = node.head % len(outputs)
                return make("item", index if len(outputs) > 1 else node.head, args, outputs[index])
            case "item" if args[0].is_array:
                raise TypeError("one array cannot be unpacked into several names")
        return make(node.kind, node.head, args)

    def _scalar_type(self, node: Node) -> type | None:
        return syntax.scalar_type(node, self._scalar_types)

    def operand_type(self, node: Node) -> OperandType:
        if node.dtype:
            return node.dtype
        if node.is_tuple and node.args:
            return dtypes.common([self.operand_type(each) for each in node.args])
        found = self._scalar_type(node)
        if found is None:
            given = repr(node.head) if node.kind == "constant" else "this value"
            raise TypeError(f"{given} is not an array or a number")
        return found

    def standard(self, name: str, *args: Node) -> Node:
        return self.call(self._standard[name], args)

    def call(self, op: Op, args: Sequence[Node]) -> Node:
        """Types one call. Raises what the op would raise for these dtypes."""
        signature = op.signature
        inputs, params = list(args[: len(signature.inputs)]), args[len(signature.inputs) :]
        types: list[list[OperandType]] = []
        for index, (spec, given) in enumerate(zip(signature.inputs, inputs, strict=True)):
            if spec.optional and self._is_absent(given):
                inputs[index] = NONE
                types.append([])
            elif spec.variadic and given.typing:
                types.append(list(given.typing.outputs))
            else:
                parts = given.args if spec.variadic and given.is_tuple else [given]
                types.append([self.operand_type(each) for each in parts])
        chosen = None if signature.dtype_param is None else params[signature.dtype_param].number
        if chosen is None:
            numbers = (params[index] for index in signature.promoted_params)
            chosen = signature.dtype_of_scalars(
                [self.operand_type(each) for each in numbers if each is not NONE]
            )
        typing = _resolved(op, tuple(map(tuple, types)), chosen)

        for index, (spec, dtype) in enumerate(zip(signature.inputs, typing.inputs, strict=True)):
            given = inputs[index]
            if dtype and given.kind == "constant" and type(given.head) is int:
                admitted = signature.admit(given.head, dtype, spec.name)
                if admitted is not given.head:
                    inputs[index] = constant(admitted)
                    return self.call(op, [*inputs, *params])
        cast = [
            given if dtype is None or spec.variadic else self.cast(given, dtype)
            for spec, given, dtype in zip(signature.inputs, inputs, typing.inputs, strict=True)
        ]
        return self._simplified(_call(op, [*cast, *params], typing))

    def rebuilt(self, call: Node, args: Sequence[Node]) -> Node:
        """A typed call with other arguments of the same dtypes."""
        return self._simplified(_call(call.head, args, typing_of(call)))

    def _is_absent(self, node: Node) -> bool:
        if node.kind == "param" and node.head.admits_none:
            return self.holds(syntax.static("is_none", [node]))
        return node is NONE

    def cast(self, node: Node, dtype: str) -> Node:
        if node.dtype == dtype:
            return node
        if node.number is not None:
            value = np.array(node.number, node.dtype) if node.dtype else node.number
            node = constant(_rounded(value, dtype))
        return make("cast", None, [node], dtype)

    def _simplified(self, call: Node) -> Node:
        """Works out what the numbers among an operator's operands decide, changing no bit."""
        name, args, dtype = call.head.name, call.args, call.dtype or ""
        if name not in syntax.BUILT_IN or not call.head.is_standard:
            return call
        numbers = [each.number for each in args]
        if name == "where" and numbers[0] is not None:
            return args[1 if numbers[0] else 2]
        if name in ("logical_and", "logical_or") and args[0].dtype == "bool":
            for number, other in zip(numbers, reversed(args), strict=True):
                if number is not None:
                    neutral = number == (name == "logical_and")
                    return other if neutral else self.cast(constant(number), dtype)
        if dtype in dtypes.FLOATING and name in ("multiply", "divide", "pow") and numbers[1] == 1:
            return args[0]
        if dtype in dtypes.FLOATING and name == "multiply" and numbers[0] == 1:
            return args[1]
        finite = all(each is not None and each - each == 0 for each in numbers)
        if name in _FOLDED and finite and args[0].dtype in ("bool", *dtypes.FLOATING):
            return self.cast(constant(scalars.OPERATIONS[name](*numbers)), dtype)
        return call


class Unfusable(Exception):
    """A formula must run as a sequence of calls. The argument says why."""


class TooLarge(Exception):
    """A formula, or the gradient made from it, has more steps than the limit once inlined."""


@lru_cache(maxsize=4096)
def _resolved(op: Op, types: tuple[tuple[OperandType, ...], ...], chosen: Any) -> Typing:
    return op.signature.resolve(types, chosen and np.dtype(chosen).name)


def _rounded(value: Any, dtype: str) -> Any:
    if isinstance(value, np.ndarray) and dtype not in (*dtypes.COMPLEX, "bool"):
        value = value.real  # as C and NumPy cast it, without NumPy's warning
    with np.errstate(all="ignore"):
        return np.array(value, dtype).item()


def _hint(node: Node) -> str:
    if node.calls("bitwise_xor") or (node.kind == "static" and node.head == "bitwise_xor"):
        return syntax.POWER_HINT
    if node.calls("bitwise_and") or node.calls("bitwise_or"):
        return "'&' and '|' bind tighter than comparisons: write 'and' or 'or'"
    return "change this step, or list the dtypes that it supports under 'dtypes'"
