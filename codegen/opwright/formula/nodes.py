"""The graph that a formula becomes. Equal subexpressions are one node, so `is` compares them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar
from weakref import WeakValueDictionary

from opwright_runtime.signature import Typing

if TYPE_CHECKING:
    from .registry import Op

Vertex = TypeVar("Vertex")

MAX_NODES = 100_000
MAX_DEPTH = 200

Kind: TypeAlias = Literal[
    "constant",  # head: a number, a string (dtype names too), None or Ellipsis
    "param",  # head: the Param
    "limit",  # head: "dtype_min" or one of its kin; typing makes it a constant
    "static",  # head: a key of scalars.OPERATIONS; plain Python on its args
    "branch",  # args: a condition that is not an array, the value if it holds, the value if not
    "input",  # head: the name of an input or, in a gradient, of an output or its incoming gradient
    "inputs",  # as "input", for one that is variadic; typing makes it a tuple
    "call",  # head: the Op; args: every input (None if absent, a tuple if variadic), every param
    "item",  # head: an index; args: several values, and how many they must be if that is not known
    "mp",  # head: the name of a function of mpmath; only in a reference
    "cast",  # only once typed: args[0] as `dtype`; makes an array of a Python scalar
    "mark",  # only once typed: args[0] unchanged, as a place where a gradient is collected
]


class Node:
    """One step. If it is not an array, it is a plain Python value, the same for every element."""

    __slots__ = (
        "__weakref__",
        "args",
        "dtype",
        "head",
        "holds_arrays",
        "is_array",
        "is_sequence",
        "kind",
        "typing",
    )

    kind: Kind
    head: Any
    args: tuple[Node, ...]
    is_array: bool
    holds_arrays: bool  # it is an array, or a tuple or slice with one in it
    is_sequence: bool  # it is several values, not one
    dtype: str | None  # of an array, once typed; None for a call with several outputs
    typing: Typing | None  # of a call, once typed

    def __repr__(self) -> str:
        return f"<{self.kind} {self.head!r} {self.dtype or ''}>"

    def calls(self, name: str) -> bool:
        """Whether this is a call of the standard op that is behind a piece of syntax."""
        return self.kind == "call" and self.head.name == name and self.head.is_standard

    @property
    def is_tuple(self) -> bool:
        return self.kind == "static" and self.head == "tuple"

    @property
    def number(self) -> Any:
        """The value of a constant, cast or not; otherwise None."""
        inner = self.args[0] if self.kind == "cast" else self
        return inner.head if inner.kind == "constant" else None


_NODES: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def make(
    kind: Kind,
    head: Any = None,
    args: Sequence[Node] = (),
    dtype: str | None = None,
    typing: Typing | None = None,
    distinct: bool = False,
) -> Node:
    """A `distinct` node equals no other: it draws random numbers, or it is written to."""
    args = tuple(args)
    # By their text, 1, 1.0 and True differ, so do the zeros, and NaN equals itself.
    key: tuple[Any, ...]
    key = (kind, repr(head) if kind in ("constant", "param") else head, args, dtype, typing)
    if distinct:
        key = (object(),)
    node = _NODES.get(key)
    if node is None:
        node = _NODES[key] = Node()
        node.kind, node.head, node.args, node.dtype, node.typing = kind, head, args, dtype, typing
        node.is_array = _is_array(kind, head, args)
        container = kind == "branch" or (kind == "static" and head in ("tuple", "slice"))
        node.holds_arrays = node.is_array or (container and any(a.holds_arrays for a in args))
        node.is_sequence = _is_sequence(kind, head, args)
    return node


def _is_array(kind: Kind, head: Any, args: tuple[Node, ...]) -> bool:
    if kind == "call":
        op: Op = head
        given = args[: len(op.signature.inputs)]
        return not op.keeps_scalars or any(each.is_array or each.is_tuple for each in given)
    if kind in ("branch", "mp", "item"):
        return any(each.is_array for each in args)
    return kind in ("input", "inputs", "cast", "mark")


def _is_sequence(kind: Kind, head: Any, args: tuple[Node, ...]) -> bool:
    if kind == "call":
        outputs = head.signature.outputs
        return bool(len(outputs) > 1 or outputs[0].variadic)
    if kind == "branch":
        return args[1].is_sequence or args[2].is_sequence
    return kind == "inputs" or (kind == "static" and head == "tuple")


def constant(value: Any) -> Node:
    if isinstance(value, tuple | list):
        return make("static", "tuple", [constant(each) for each in value])
    return make("constant", value)


NONE = constant(None)


def walk(
    roots: Iterable[Vertex], children: Callable[[Vertex], Iterable[Vertex]] = attrgetter("args")
) -> Iterator[Vertex]:
    """Each node once, after its children, with no recursion.

    `children` may be a generator that looks at what the caller has made of the children so far.
    """
    seen: set[Vertex] = set()
    stack: list[tuple[Vertex | None, Iterator[Vertex]]] = [(None, iter(roots))]
    while stack:
        node, pending = stack[-1]
        for child in pending:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(children(child))))
                break
        else:
            stack.pop()
            if node is not None:
                yield node
