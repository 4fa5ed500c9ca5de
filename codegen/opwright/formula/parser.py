"""Turns the text of a formula into a graph, reporting every fault in it. Nothing is executed."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

from opwright_runtime.scalars import check_size

from ..diagnostics import CatalogueError, Diagnostic, Span, did_you_mean, fault
from . import syntax
from .arguments import CallError, bind
from .mathematical import MP_CONSTANTS, MP_FUNCTIONS
from .nodes import MAX_DEPTH, MAX_NODES, NONE, Node, constant, make, walk
from .source import TOO_DEEP, Source

if TYPE_CHECKING:
    from .registry import Op, Registry

# Stands for a part with a fault, so that the rest is still read.
_UNKNOWN = make("input", "?")
_MAX_STEPS = 5 * MAX_NODES
_MOST_HINTS = 20  # each searches every name
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod)
_POWER = re.compile(r"-?[\d._]+\s*\^\s*-?[\d._]+")

_INSTEAD: Mapping[type[ast.AST], str] = {
    ast.Return: "the last line is the result: leave out 'return'",
    ast.If: "write 'a if condition else b'",
    ast.While: "write 'for _ in range(N):'",
    ast.Lambda: "define a private op, whose name starts with '_'",
    ast.FunctionDef: "define a private op, whose name starts with '_'",
}


@dataclass(frozen=True, eq=False)
class Parsed:
    source: Source
    root: Node
    locals: Mapping[str, Node]  # as the last line sees them
    labels: Mapping[Node, str]  # the name that each named step was first given
    trees: Mapping[Node, ast.expr]

    @property
    def incomplete(self) -> bool:
        """Whether it calls an op whose entry has faults."""
        return _UNKNOWN in self.trees

    def span(self, node: Node) -> Span:
        return self.source.span(self.trees[node]) if node in self.trees else self.source.text.span


def parse(source: Source, registry: Registry, names: Mapping[str, Node], exact: bool) -> Parsed:
    """`names` are the values in scope. An `exact` formula may use mpmath."""
    parser = _Parser(source, registry, names, exact)
    *lines, last = source.statements()
    parser.run(lines)
    if isinstance(last, ast.Expr):
        root = parser.value(last.value)
    else:
        hint = _INSTEAD.get(type(last), "end it with an expression, which is its result")
        root = parser.report(last, "no result", hint)
    if parser.faults:
        raise CatalogueError(parser.faults)
    return Parsed(source, root, parser.names, parser.labels, parser.trees)


def item(root: Node, index: int, count: int | None = None) -> Node:
    """One of several values. With a `count`, it is an error if there are not that many."""
    done: dict[Node, Node] = {}
    for node in walk([root], lambda node: node.args[1:] if node.kind == "branch" else ()):
        if node.kind == "branch":
            done[node] = syntax.branch(node.args[0], *(done[each] for each in node.args[1:]))
            continue
        length = _length(node)
        if length is not None and not (count in (None, length) and -length <= index < length):
            wanted = f"{count} names for" if count else f"index {index} is outside"
            raise CallError(f"{wanted} {length} values", "")
        counted = [constant(count)] if count and length is None else []
        if node.kind == "static" or node.kind == "param":
            values = make("static", "unpack", [node, *counted]) if counted else node
            done[node] = syntax.static("getitem", [values, constant(index)])
        else:
            done[node] = make("item", index % length if length else index, [node, *counted])
    return done[root]


def _length(node: Node) -> int | None:
    """How many values there are to unpack, if that is known before the op is called."""
    if node.is_tuple:
        return len(node.args)
    if node.kind == "call":
        outputs = node.head.signature.outputs
        return None if outputs[0].variadic else len(outputs)
    return 1 if node.kind in ("constant", "limit", "item") else None


class _Parser:
    def __init__(
        self, source: Source, registry: Registry, names: Mapping[str, Node], exact: bool
    ) -> None:
        self.source = source
        self.registry = registry
        self.names = dict(names)
        self.exact = exact
        self.labels: dict[Node, str] = {}
        self.trees: dict[Node, ast.expr] = {}
        self.faults: dict[Diagnostic, None] = {}
        self.extents: dict[Node, tuple[int, int]] = {}  # each tuple's depth, and items in all
        self.depth = 0
        self.steps = 0

    def report(self, tree: ast.expr | ast.stmt | ast.keyword, what: str, hint: str = "") -> Node:
        self.faults[Diagnostic(self.source.span(tree), f"{what} in {self.source.what}", hint)] = (
            None
        )
        return _UNKNOWN

    def run(self, lines: Sequence[ast.stmt]) -> None:
        for line in lines:
            match line:
                case ast.Assign(targets, value):
                    node = self.value(value)
                    for target in targets:
                        self.assign(target, node)
                case ast.AugAssign(ast.Name() as target, operator, value):
                    both = ast.copy_location(ast.BinOp(target, operator, value), line)
                    self.assign(target, self.value(both))
                case ast.For(
                    ast.Name() as target,
                    ast.Call(ast.Name("range"), [ast.Constant(int(count))], []),
                    body,
                    [],
                ):
                    self.spend(line, count)
                    for turn in range(count):
                        self.names[target.id] = constant(turn)
                        self.run(body)
                        if self.faults:
                            break
                case ast.For():
                    self.report(line, "unsupported loop", "write 'for _ in range(N):', N a literal")
                case ast.Expr():
                    hint = "name it, or put an expression that spans lines in parentheses"
                    self.report(line, "a value that is not used", hint)
                case _:
                    hint = _INSTEAD.get(type(line), "a line is 'name = expression'")
                    self.report(line, "unsupported statement", hint)

    def spend(self, tree: ast.expr | ast.stmt, steps: int) -> None:
        self.steps += steps
        if self.steps > _MAX_STEPS or len(self.trees) > MAX_NODES or steps > MAX_NODES:
            message = f"{self.source.what} has more than {MAX_NODES:,} steps"
            raise fault(self.source.span(tree), message, "repeat less")

    def assign(self, target: ast.expr, node: Node) -> None:
        if isinstance(target, ast.Name):
            self.names[target.id] = node
            self.labels.setdefault(node, target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            for index, each in enumerate(target.elts):
                try:
                    part = node if node is _UNKNOWN else item(node, index, len(target.elts))
                except CallError as error:
                    part = node = self.report(target, *error.args)
                self.assign(each, part)
        else:
            self.report(target, "unsupported assignment", "only names can be assigned to")

    def value(self, tree: ast.expr) -> Node:
        self.spend(tree, 1)
        self.depth += 1
        if self.depth > MAX_DEPTH + 1:
            raise fault(self.source.span(tree), f"{self.source.what} {TOO_DEEP}", "name its parts")
        try:
            node = self.expression(tree)
        except CallError as error:
            node = self.report(tree, *error.args)
        except (TypeError, ValueError, IndexError, AttributeError, ArithmeticError) as error:
            node = self.report(tree, str(error))
        self.depth -= 1
        self.trees.setdefault(node, tree)
        return node

    def expression(self, tree: ast.expr) -> Node:
        match tree:
            case ast.Constant(value) if not isinstance(value, bytes):
                check_size(value.bit_length() if isinstance(value, int) else 0)
                return constant(value)
            case ast.Name(name):
                return self.name(tree, name)
            case ast.BinOp():
                return self.chain(tree)
            case ast.UnaryOp(operator, operand):
                return self.operate(syntax.OPERATORS[type(operator)], self.value(operand))
            case ast.BoolOp(operator, values):
                return self.connect(isinstance(operator, ast.And), [self.value(v) for v in values])
            case ast.Compare(left, operators, rights):
                sides = [self.value(each) for each in (left, *rights)]
                return self.connect(True, list(map(self.compare, operators, sides, sides[1:])))
            case ast.IfExp(test, body, orelse):
                condition, then, otherwise = self.value(test), self.value(body), self.value(orelse)
                if not condition.is_array:
                    return syntax.branch(condition, then, otherwise)
                return self.standard("where", self.truth(condition), then, otherwise)
            case ast.Tuple(items) | ast.List(items):
                return self.sequence(items)
            case ast.Slice(lower, upper, step):
                parts = (lower, upper, step)
                return make("static", "slice", [self.value(p) if p else NONE for p in parts])
            case ast.Subscript(value, key):
                return self.subscript(self.value(value), self.value(key))
            case ast.Attribute(ast.Name("mp"), name) if "mp" not in self.names:
                return self.mathematical(name, MP_CONSTANTS, [])
            case ast.Attribute(value, "shape" | "ndim" | "dtype" as name):
                return make("static", name, [self.value(value)])
            case ast.Attribute(_, name):
                hint = "an array has .shape, .ndim and .dtype; the rest are ops, as sum(x)"
                plain = f"write plain '{name}'" if name in syntax.VALUES else hint
                raise CallError(f"unknown attribute '{name}'", plain)
            case ast.Call():
                return self.call(tree)
        raise CallError("unsupported syntax", _INSTEAD.get(type(tree), ""))

    def sequence(self, items: Sequence[ast.expr]) -> Node:
        """A tuple. An item with a '*' is spliced in: another tuple, or part of a shape."""
        parts: list[Node] = []
        plain: list[Node] = []
        for tree in items:
            node = self.value(tree.value if isinstance(tree, ast.Starred) else tree)
            if not isinstance(tree, ast.Starred) or node is _UNKNOWN:
                plain.append(node)
            elif node.is_tuple:
                self.spend(tree, len(node.args))
                plain += node.args
            elif node.is_array:
                raise CallError("'*' before an array", "it splices a tuple or a shape")
            else:
                parts += [make("static", "tuple", plain), node] if plain else [node]
                plain = []
        if plain or not parts:
            parts.append(make("static", "tuple", plain))
            inner = [self.extents.get(each, (0, 1)) for each in plain]
            depth, size = max(inner, default=(0, 0))[0] + 1, sum(size for _, size in inner)
            if depth > MAX_DEPTH or size > MAX_NODES:
                raise CallError("a tuple that is too deep or too large", "repeat less")
            self.extents[parts[-1]] = depth, size
        return reduce(lambda left, right: make("static", "add", [left, right]), parts)

    def name(self, tree: ast.expr, name: str) -> Node:
        for scope in (self.names, self.registry.constants, syntax.VALUES):
            if name in scope:
                return scope[name]
        if self.registry.find(name):
            return self.report(tree, f"the op '{name}' is used as a value", f"call it: {name}(...)")
        if len(self.faults) >= _MOST_HINTS:
            return self.report(tree, f"unknown name '{name}'")
        known = [*self.names, *self.registry.constants, *syntax.VALUES]
        hint = did_you_mean(name, known, "declare it under 'inputs', 'params' or 'constants'")
        return self.report(tree, f"unknown name '{name}'", hint)

    def chain(self, tree: ast.BinOp) -> Node:
        """A long sum or product is deep only in its syntax tree, so it is read in a loop."""
        spine = [tree]
        while isinstance(spine[-1].left, ast.BinOp):
            spine.append(spine[-1].left)
        node = self.value(spine[-1].left)
        for step in reversed(spine):
            right = self.value(step.right)
            if isinstance(step.op, ast.BitXor) and self.meant_power(step, node, right):
                node = self.report(step, "'^' between numbers", syntax.POWER_HINT)
                continue
            node = self.operate(syntax.OPERATORS[type(step.op)], node, right)
            self.trees.setdefault(node, step)
        return node

    def meant_power(self, step: ast.BinOp, left: Node, right: Node) -> bool:
        """'^' binds loosely, so in `x * 10^6` the two numbers are not its operands."""
        sides = [step.left, step.right]
        if left.number is None or right.number is None:
            for index, inner in enumerate(("right", "left")):
                while isinstance(getattr(sides[index], "op", None), _ARITHMETIC):
                    sides[index] = getattr(sides[index], inner)
            return bool(_POWER.fullmatch(self.source.between(*sides)))
        texts = [self.source.between(each, each).lower() for each in sides]
        in_bits = any(text.startswith(("0x", "0b", "0o")) for text in texts)
        return float in (type(left.number), type(right.number)) or (
            not in_bits and texts[1].lstrip("-").isdigit()
        )

    def operate(self, name: str, *operands: Node) -> Node:
        if any(each.is_array for each in operands) or name == "matmul":
            return self.standard(name, *operands)
        if any(each.holds_arrays for each in operands):
            raise CallError("an operator on a tuple of arrays", "apply it to each of them")
        return syntax.static(name, operands)

    def compare(self, operator: ast.cmpop, left: Node, right: Node) -> Node:
        if isinstance(operator, ast.Is | ast.IsNot) and right is NONE:
            test = syntax.static("is_none", [left])
            return test if isinstance(operator, ast.Is) else self.operate("logical_not", test)
        if isinstance(operator, ast.In | ast.NotIn) and right.is_tuple and right.args:
            test = self.connect(False, [self.operate("equal", left, each) for each in right.args])
            return test if isinstance(operator, ast.In) else self.operate("logical_not", test)
        if type(operator) not in syntax.OPERATORS:
            raise CallError("unsupported comparison", "'is' takes None, and 'in' a tuple")
        return self.operate(syntax.OPERATORS[type(operator)], left, right)

    def connect(self, every: bool, values: Sequence[Node]) -> Node:
        """`and` or `or`, which on a plain value looks no further than it must."""
        node = values[-1]
        for left in reversed(values[:-1]):
            if left.is_array:
                node = self.standard("logical_and" if every else "logical_or", left, node)
                continue
            if node.is_array:
                node, stop = self.truth(node), constant(not every)
            else:
                stop = left
            node = syntax.branch(left, node, stop) if every else syntax.branch(left, stop, node)
        return node

    def truth(self, node: Node) -> Node:
        if node.kind == "call" and node.head.signature.result == "bool":
            return node
        return self.standard("not_equal", node, constant(False))

    def subscript(self, value: Node, key: Node) -> Node:
        if value.is_sequence and type(key.number) is int:
            return item(value, key.number)
        if value.holds_arrays and not value.is_array:
            raise CallError("a tuple of arrays needs a number as its index", "or choose with 'if'")
        if key.holds_arrays and not value.is_array:
            raise CallError("only an array can be indexed by an array", "choose with 'if'")
        if not value.is_array:
            return syntax.static("getitem", [value, key])
        return self.standard("getitem", value, key)

    def standard(self, name: str, *args: Node) -> Node:
        op = self.registry.standard.ops.get(name)
        if op is None:
            raise CallError(f"the standard op '{name}' is missing", "")
        return self.invoke(op, args, {})

    def invoke(self, op: Op, args: Sequence[Node], keywords: Mapping[str, Node]) -> Node:
        bound = bind(op.signature, args, keywords)
        for spec, given in zip(op.signature.inputs, bound, strict=False):
            if given.kind == "call" and given.is_sequence and not spec.variadic:
                raise CallError(f"'{given.head.name}' has several results", "write 'a, b = ...'")
            if given.holds_arrays and not given.is_array and not spec.variadic:
                raise CallError(f"a tuple of arrays for '{spec.name}'", "join them with stack()")
        effect = op.signature.effect
        if effect == "inplace":  # values in a formula never change, so it is given a copy
            bound[0] = make("call", self.registry.standard.ops["assign"], bound[:1], distinct=True)
        return make("call", op, bound, distinct=effect == "random")

    def call(self, tree: ast.Call) -> Node:
        if any(isinstance(a, ast.Starred) for a in tree.args) or not all(
            k.arg for k in tree.keywords
        ):
            raise CallError("unsupported '*' in a call", "write out the arguments")
        args = [self.value(each) for each in tree.args]
        keywords = {each.arg or "": self.value(each.value) for each in tree.keywords}
        match tree.func:
            case ast.Attribute(ast.Name("mp"), name) if not keywords:
                return self.mathematical(name, MP_FUNCTIONS, args)
            case ast.Attribute(_, name):
                hint = f"ops are called by their plain names, as {name}(x)"
                return self.report(tree.func, f"unknown function '{ast.unparse(tree.func)}'", hint)
            case ast.Name("polyval"):
                return self.polynomial(args, keywords)
            case ast.Name("size"):
                if not args or len(args) + len(keywords) > 2 or set(keywords) - {"axis"}:
                    raise CallError("wrong arguments for 'size'", "it is size(x, axis)")
                return make("static", "size", [*args, *keywords.values(), NONE][:2])
            case ast.Name(name):
                if name in self.registry.catalogue.faulty:
                    return _UNKNOWN
                if op := self.registry.find(name):
                    return self.invoke(op, args, keywords)
                otherwise = "to multiply, write '*'" if name in self.names else ""
                hint = otherwise or did_you_mean(name, self.registry.callable_names())
                return self.report(tree.func, f"unknown op '{name}'", hint)
        raise CallError("a call of something that is not an op", "to multiply, write '*'")

    def polynomial(self, args: Sequence[Node], keywords: Mapping[str, Node]) -> Node:
        if keywords or len(args) != 2 or not args[1].is_tuple or not args[1].args:
            hint = "it is polyval(x, [highest, ..., lowest])"
            raise CallError("wrong arguments for 'polyval'", hint)
        node, *rest = args[1].args
        for coefficient in rest:
            node = self.standard("_multiply_add", node, args[0], coefficient)
        return node

    def mathematical(self, name: str, known: Collection[str], args: Sequence[Node]) -> Node:
        if not self.exact:
            raise CallError(f"'mp.{name}' is used", "mpmath is for 'reference': call an op here")
        if name not in known:
            raise CallError(f"unknown name 'mp.{name}'", did_you_mean(name, known))
        return make("mp", name, args)
