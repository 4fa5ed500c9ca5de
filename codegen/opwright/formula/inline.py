"""Inlines a typed graph down to the primitives that have C, so that it can run as one loop."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from opwright_runtime import dtypes

from ..catalogue.model import Kernel
from .levels import Levels, is_reduction
from .nodes import NONE, Node, constant, make, walk
from .registry import Op
from .syntax import branch, static
from .typer import Typer, Unfusable, arguments_of, outputs_of, typing_of

MAX_PRODUCT_POWER = 32
# A C compiler's time grows faster than the loop does, and past this size it is many seconds.
MAX_LOOP_SIZE = 4000
_SIZE_OF_A_FUNCTION = 30
_STRICT_TYPES = ("int", "axis", "bool", "choice")
CHEAP_CALL = re.compile(
    r"ow_\w+|__builtin_\w+|is(nan|inf|finite)|if|for|while|return|sizeof"
    r"|fabs|copysign|signbit|fmin|fmax|fma|floor|ceil|trunc|rint|creal|cimag|conj"
)


@dataclass(frozen=True)
class Program:
    """Primitive calls and casts, on inputs and on plain values that are cast to a dtype."""

    outputs: tuple[Node, ...]
    leaves: tuple[Node, ...] | None = None  # the steps that it is given, if not just its inputs
    checks: tuple[Node, ...] = ()  # `requires` conditions on elements
    guards: tuple[Node, ...] = ()  # `requires` conditions on params
    # Of a line loop: the leaves that are the same along a line, and how many of the last outputs
    # are added up along it.
    by_row: frozenset[Node] = frozenset()
    sums: int = 0
    on_rows: bool = False  # whether it computes rows' own values, of which a call has few
    # Quicker programs with the same results, each for one input being one Python number.
    shortcuts: tuple[tuple[int, float, "Program"], ...] = ()

    def steps(self) -> list[Node]:
        roots, given = [*self.outputs, *self.checks], set(self.leaves or ())
        return list(walk(roots, lambda node: () if node in given else array_args(node)))


def array_args(node: Node) -> list[Node]:
    return [each for each in node.args if each.is_array]


def c_text(call: Node) -> str | None:
    body = call.head.entry.body
    text = dtypes.pick(body.c, typing_of(call).dtype) if isinstance(body, Kernel) else None
    return text.value.strip() if text else None


def inline(typer: Typer, roots: Sequence[Node], top: Node, rows: Levels | None = None) -> Program:
    """`top` is the call that is being compiled: the driver promotes and broadcasts for it.

    With `rows`, reductions stay in the program, as calls with their input alone.
    """
    done: dict[Node, tuple[Node, ...]] = {}
    meanings: dict[Node, Sequence[Node]] = {}
    conditions: list[Node] = []
    primitives: set[Node] = set()
    size = 0

    def children(node: Node) -> Iterator[Node]:
        if node.kind == "call" and node is not top:
            _check_inlinable(node, top, rows)
        yield from array_args(node)
        if node.kind != "call":
            return
        op: Op = node.head
        dtype = typing_of(node).dtype
        conditions.extend(_admissions(node))
        if parsed := op.requires(dtype):
            (condition,) = typer.apply(parsed, [parsed.root], arguments_of(node), dtype)
            conditions.append(condition)
            yield from [condition] if condition.is_array else []
        if rows and rows.passes_through(node):
            meanings[node] = [typer.cast(node.args[0], node.dtype or "")]
        elif op.formula(dtype):
            meanings[node] = typer.body(node)
        elif node.calls("pow") and (product := _power(typer, node.args[0], done[node.args[1]][0])):
            meanings[node] = [product]
        yield from meanings.get(node, ())

    for node in walk(roots, children):
        args = [done[each][0] if each.is_array else each for each in node.args]
        if node.dtype == "float16":
            raise Unfusable("a step is rounded to float16")
        if node.kind == "cast" and node.dtype == "int64" and _may_be_bool(node.args[0]):
            conditions.append(make("static", "admits", [node.args[0], constant("int")]))
        if node in meanings:
            done[node] = tuple(done[each][0] for each in meanings[node])
        elif is_reduction(node):
            folded = "int64" if node.head.entry.body.position else args[0].dtype
            fold = make("call", node.head, args[:1], folded, node.typing)
            done[node] = (typer.cast(fold, node.dtype or ""),)
        elif node.kind == "call":
            done[node] = (step := _primitive(typer, node, args),)
            size += _size(step) if step.kind == "call" and step not in primitives else 0
            primitives.add(step)
            if size > MAX_LOOP_SIZE and node is not top:
                raise Unfusable("it is too long to compile as one loop")
        elif node.kind == "item":
            done[node] = (done[node.args[0]][node.head],)
        elif node.kind == "cast":
            done[node] = (typer.cast(args[0], node.dtype or ""),)
        else:
            done[node] = (args[0] if node.kind == "mark" else node,)

    checks = [typer.cast(done[each][0], "bool") for each in conditions if each.is_array]
    program = Program(
        tuple(done[each][0] for each in roots),
        checks=tuple(dict.fromkeys(each for each in checks if not each.number)),
    )
    kept = set(program.steps())
    conditions += (test for each in done if each not in kept for test in _fitting(each))
    return replace(program, guards=tuple(dict.fromkeys(e for e in conditions if not e.is_array)))


def _check_inlinable(call: Node, top: Node, rows: Levels | None) -> None:
    op: Op = call.head
    signature = op.signature
    if rows:
        rows.of(outputs_of(call)[0])
    elif not op.pointwise:
        raise Unfusable(f"'{op.name}' is not elementwise")
    if signature.broadcast == "scalar" or (
        signature.broadcast == "same_shape" and top.head.signature.broadcast != "same_shape"
    ):
        raise Unfusable(f"'{op.name}' checks the shapes of its inputs")
    chosen = signature.dtype_param
    if chosen is not None and call.args[len(signature.inputs) + chosen].kind != "constant":
        raise Unfusable(f"the dtype of '{op.name}' depends on a param")


def _size(call: Node) -> int:
    """About how many operations a primitive comes to, once the functions in it are inlined."""
    text = c_text(call) or ""
    called = [each for each in re.findall(r"(\w+)\s*\(", text) if not CHEAP_CALL.fullmatch(each)]
    return 1 + text.count("?") + _SIZE_OF_A_FUNCTION * len(called)


def _admissions(call: Node) -> Iterator[Node]:
    """Inlined, a call no longer checks its params. These conditions say that it need not."""
    signature = call.head.signature
    for param, given in zip(signature.params, call.args[len(signature.inputs) :], strict=True):
        same = given.kind == "param" and given.head.type == param.type
        if given.kind != "constant" and not same and param.kind.name in _STRICT_TYPES:
            test = make("static", "admits", [given, constant(param.type)])
            absent = static("is_none", [given]) if param.admits_none else constant(False)
            yield branch(absent, constant(True), test)


def _fitting(step: Node) -> Iterator[Node]:
    """A callee may ignore an argument, whose steps then leave the loop. Their ints must fit too."""
    if step.kind == "cast" and step.dtype in dtypes.GROUPS["integer"] and not array_args(step):
        low, high = (constant(dtypes.limit(end, step.dtype)) for end in ("dtype_min", "dtype_max"))
        for pair in ((low, step.args[0]), (step.args[0], high)):
            if (test := static("less_equal", pair)).number is not True:
                yield test


def _may_be_bool(plain: Node) -> bool:
    """A `scalar` param is typed as an int, but True and a bool array would give a bool."""
    return any(
        node.kind == "param" and node.head.type in ("scalar", "any")
        for node in walk([plain], lambda node: node.args[1:] if node.kind == "branch" else ())
    )


def _primitive(typer: Typer, call: Node, args: list[Node]) -> Node:
    """The call with its params cast to what its C sees, and None for those that it does not."""
    op: Op = call.head
    text = c_text(call)
    if text is None or call.dtype is None:
        raise Unfusable(f"'{op.name}' has no C for {typing_of(call).dtype}")
    dtype = dtypes.working(typing_of(call).dtype)
    real = dtypes.real_of(dtype) if dtypes.rank(dtype) >= dtypes.rank(float) else "float64"
    seen = {"float": real, "scalar": dtype, "int": "int64", "bool": "bool"}
    words = set(re.findall(r"\w+", text))
    for index, name in enumerate(op.signature.names):
        param = index - len(op.signature.inputs)
        kind = op.signature.params[param].kind.name if param >= 0 else None
        if name in words and (args[index] is NONE or (kind and kind not in seen)):
            raise Unfusable(f"the C of '{op.name}' cannot be given '{name}'")
        if kind:
            try:
                args[index] = typer.cast(args[index], seen[kind]) if name in words else NONE
            except (TypeError, ValueError, OverflowError):
                raise Unfusable(f"'{name}' of '{op.name}' does not fit {seen[kind]}") from None
    return typer.rebuilt(call, args)


def _power(typer: Typer, base: Node, exponent: Node) -> Node | None:
    """A small whole power as products, which are many times as fast as pow."""
    dtype, count = base.dtype or "", exponent.number
    if count is None or count not in range(-MAX_PRODUCT_POWER, MAX_PRODUCT_POWER + 1):
        return None
    if dtype not in dtypes.FLOATING and (count.real < 0 or dtype in dtypes.COMPLEX):
        return None
    product = one = typer.cast(constant(1), dtype)
    if count < 0:
        base = typer.standard("divide", one, base)
    for digit in f"{abs(int(count)):b}":
        if product is not one:
            product = typer.standard("multiply", product, product)
        if digit == "1":
            product = base if product is one else typer.standard("multiply", product, base)
    return product
