"""Prints a formula's graph, or an entry's own code, as the body of a Python function.

A formula becomes a sequence of calls through `_ow`, the standard ops, and `_own`, those of its
catalogue. So the same function runs on NumPy kernels, on C kernels and on any kind of array.
"""

import ast
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count

from opwright_runtime.scalars import OPERATIONS

from ..catalogue.model import Text
from ..formula.nodes import NONE, Node, constant, walk
from ..formula.registry import Op
from .needs import ALWAYS, Need, Needs, tested
from .rendering import literal, tuple_of

_LONGEST_INLINE = 60

_FORMS: Mapping[str, str] = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "negative": "(-{})",
    "positive": "(+{})",
    "bitwise_and": "({} & {})",
    "bitwise_or": "({} | {})",
    "bitwise_xor": "({} ^ {})",
    "bitwise_right_shift": "({} >> {})",
    "equal": "({} == {})",
    "not_equal": "({} != {})",
    "less": "({} < {})",
    "less_equal": "({} <= {})",
    "greater": "({} > {})",
    "greater_equal": "({} >= {})",
    "logical_not": "(not {})",
    "is_none": "({} is None)",
    "getitem": "{}[{}]",
    "slice": "_scalars.slice({}, {}, {})",
    "ndim": "{}.ndim",
}


def formula_lines(root: Node, labels: Mapping[Node, str], taken: Collection[str]) -> list[str]:
    """`labels` suggests names for steps; the names in `taken` are the function's arguments."""
    order = list(walk([root]))
    texts = _short_tests(order, taken)
    needs = Needs(order, texts)
    uses = Counter(arg for node in order for arg in node.args)
    uses.update(tested(order))  # a test keeps its name, for the guards
    names = _Names(taken)
    variables: dict[Node, list[Node]] = {node: [] for node in texts}  # that each text mentions
    lines: list[str] = []
    guards = {ALWAYS: ""}
    last = ALWAYS
    for node in (each for each in needs.order if each not in variables):
        text = _text(node, [texts[each] for each in node.args], taken)
        mentioned = [variable for each in node.args for variable in variables[each]]
        named = uses[node] > 1 or node in labels or len(text) > _LONGEST_INLINE
        if node is root or not (node.args or node.kind == "call") or not named:
            texts[node], variables[node] = text, mentioned
            continue
        # Names are used again once their value is dead, so that its memory is freed.
        for variable in mentioned:
            uses[variable] -= 1
            if not uses[variable]:
                names.release(texts[variable])
        texts[node], variables[node] = names.take(labels.get(node)), [node]
        need = needs.of[node]
        if need is not ALWAYS and need is not last:
            lines += _spell_guards(need, guards, texts)
            lines.append(f"if {guards[need]}:")
        last = need
        lines.append(f"{'    ' * (need is not ALWAYS)}{texts[node]} = {_bare(node, text)}")
    return [*lines, f"return {_bare(root, texts[root])}"]


def _short_tests(order: Sequence[Node], scope: Collection[str]) -> dict[Node, str]:
    """The text of the tests, and of their parts, that are best written out at each use."""
    texts: dict[Node, str] = {}
    for node in walk(tested(order)):
        if node.kind != "call" and all(each in texts for each in node.args):
            text = _text(node, [texts[each] for each in node.args], scope)
            if len(text) <= _LONGEST_INLINE or not node.args:
                texts[node] = text
    return texts


def _spell_guards(root: Need, guards: dict[Need, str], texts: Mapping[Node, str]) -> list[str]:
    """Adds the text of a need to `guards`, and gives the lines that name its long parts."""
    lines = []
    for need in walk([root], lambda need: () if need in guards else need.parts):
        if need in guards:
            continue
        text = " or ".join(guards[each] for each in need.parts)
        if need.test:
            test = f"{'' if need.outcome else 'not '}{texts[need.test]}"
            text = f"{text} and {test}" if text else test
        else:
            text = f"({text})"
        guards[need] = text if len(text) <= _LONGEST_INLINE else f"_needed{len(guards)}"
        lines += [f"{guards[need]} = {text}"] * (guards[need] != text)
    return lines


class _Names:
    def __init__(self, taken: Collection[str]) -> None:
        self._live = {*taken, "float", "complex"}
        self._fresh = (f"t{number}" for number in count(1))
        self._free: list[str] = []

    def take(self, label: str | None) -> str:
        name = label
        while name is None or name in self._live or name.startswith("_"):
            name = self._free.pop() if self._free else next(self._fresh)
        self._live.add(name)
        return name

    def release(self, name: str) -> None:
        self._live.discard(name)
        if name[0] == "t" and name[1:].isdigit():
            self._free.append(name)


def _bare(node: Node, text: str) -> str:
    wrapped = node.kind == "branch" or (node.kind == "static" and node.head in _FORMS)
    return text[1:-1] if wrapped and text[0] == "(" and text[-1] == ")" else text


def _text(node: Node, args: list[str], scope: Collection[str]) -> str:
    match node.kind, node.head:
        case "constant", value:
            return literal(value, scope)
        case "param", param:
            return str(param.name)
        case "limit", name:
            return f'_scalars.limit("{name}", _dtype)'
        case "branch", _:
            return f"({args[1]} if {args[0]} else {args[2]})"
        case "item", index if len(args) > 1:
            return f"_scalars.unpack({', '.join(args)})[{index}]"
        case "item", index:
            return f"{args[0]}[{index}]"
        case "static", "tuple":
            return tuple_of(args)
        case "static", "ndim" if node.args[0].kind == "constant":
            return f"({args[0]}).ndim"
        case "static", name if name in _FORMS:
            return _FORMS[name].format(*args)
        case "static", name:
            return f"_scalars.{OPERATIONS[name].__name__}({', '.join(args)})"
        case "call", op:
            call = f"{_namespace(op)}.{op.name}({', '.join(call_arguments(node, args))})"
            if not op.signature.inputs:
                return f"_scalars.made({call})"
            return call if node.is_array else f"_scalars.item({call})"
    return str(node.head)


def _namespace(op: Op) -> str:
    return "_ow" if op.is_standard else "_own"


def call_arguments(call: Node, texts: list[str]) -> Iterator[str]:
    signature = call.head.signature
    by_position = True
    for spec, node, text in zip(signature.inputs, call.args, texts, strict=False):
        if spec.optional and node is NONE:
            by_position = False
        elif by_position and spec.name in signature.positional:
            yield f"*{text}" if spec.variadic == "star" else text
        else:
            yield f"{spec.name}={text}"
    first = len(signature.inputs)
    for param, node, text in zip(signature.params, call.args[first:], texts[first:], strict=True):
        if param.required or node is not constant(param.default):
            yield f"{param.name}={text}"


def free_names(text: Text) -> tuple[set[str], set[str]]:
    """The names that an entry's Python reads and never sets, and those of them that it calls."""
    trees = list(ast.walk(ast.parse(text.value.strip())))
    bound = {t.id for t in trees if isinstance(t, ast.Name) and not isinstance(t.ctx, ast.Load)}
    bound |= {t.name for t in trees if isinstance(t, ast.FunctionDef)}
    read = {tree.id for tree in trees if isinstance(tree, ast.Name)} - bound
    called = {t.func.id for t in trees if isinstance(t, ast.Call) and isinstance(t.func, ast.Name)}
    return read, called & read


def values_read(op: Op, text: Text) -> set[str]:
    """The names whose elements an entry's Python may read, as against their shapes and dtypes."""
    trees = list(ast.walk(ast.parse(text.value.strip())))
    sequences = {name for name, node in op.arguments.items() if node.kind == "inputs"}
    harmless: set[ast.AST] = set()
    members: list[tuple[str, str]] = []  # a loop's variable, and the variadic input it runs over
    for tree in trees:
        match tree:
            case ast.Attribute(ast.Subscript(ast.Name(name) as array), "shape" | "ndim" | "dtype"):
                harmless.update([array] if name in sequences else [])
            case ast.Attribute(array, "shape" | "ndim" | "dtype") | ast.Compare(
                array, [ast.Is() | ast.IsNot()], [ast.Constant(None)]
            ):
                harmless.add(array)
            case ast.Call(ast.Name("len"), [ast.Name(name) as array]) if name in sequences:
                harmless.add(array)
            case ast.comprehension(ast.Name(member), ast.Name(name) as array) if name in sequences:
                harmless.add(array)
                members.append((member, name))
    names = (tree for tree in trees if isinstance(tree, ast.Name) and tree not in harmless)
    read = {tree.id for tree in names if isinstance(tree.ctx, ast.Load)}
    read |= {
        t.target.id for t in trees if isinstance(t, ast.AugAssign) and type(t.target) is ast.Name
    }
    return read | {name for member, name in members if member in read}


def op_bindings(op: Op, text: Text) -> list[str]:
    """Lines that put the ops which a `python` gradient calls in its scope, and `ow` itself."""
    read, called = free_names(text)
    arguments = {*op.arguments, *op.gradient_arguments}
    found = {name: op.registry.find(name) for name in sorted(called - arguments)}
    lines = [f"{name} = {_namespace(each)}.{name}" for name, each in found.items() if each]
    return ["ow = _ow", *lines] if "ow" in read - arguments else lines
