"""Prints the steps of an inlined program as C statements on one element."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from opwright_runtime import dtypes

from ..catalogue.model import Kernel
from ..compiler import INCLUDE
from ..formula.inline import CHEAP_CALL, c_text
from ..formula.nodes import NONE, Node
from ..formula.typer import typing_of
from .rendering import stem

C_TYPES: Mapping[str, str] = {
    "bool": "uint8_t",
    **{name: f"{name}_t" for name in dtypes.GROUPS["integer"]},
    "float32": "float",
    "float64": "double",
    "complex64": "float _Complex",
    "complex128": "double _Complex",
}

# A string, a comment or a number, which stay as they are; or a name, and the "(" if it is called.
_TOKEN = re.compile(
    r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|/\*.*?\*/|//[^\n]*|(?:\.|->)\w+|\d[\w.]*)"""
    r"""|(\w+)(\s*\()?""",
    re.DOTALL,
)


@cache
def vector_math() -> Mapping[str, bool]:
    """The functions that the runtime's math.h has its own form of, and whether each may retry."""
    header = (INCLUDE / "opwright" / "math.h").read_text().replace("\\\n", " ")
    found = re.findall(r"^#define ow_(\w+)\((.*)$", header, re.MULTILINE)
    retrying = {name for name, rest in found if "ow_lane" in rest}
    return {name: name in retrying for name, _ in found}


def c_type(node: Node) -> str:
    return C_TYPES[node.dtype or ""]


def c_literal(value: complex, dtype: str) -> str:
    if dtype in dtypes.COMPLEX:
        parts = (c_literal(part, dtypes.real_of(dtype)) for part in (value.real, value.imag))
        return f"__builtin_complex({', '.join(parts)})"
    number = value.real
    if dtype not in dtypes.FLOATING:
        if number == -(2**63):
            return "INT64_MIN"
        return f"({C_TYPES[dtype]}){int(number)}{'u' * (number >= 2**63)}"
    suffix = "f" if dtype == "float32" else ""
    if math.isnan(number):
        return f'__builtin_nan{suffix}("")'
    # The fewest digits that give it back, in Python's spelling: NumPy's changes with its version.
    size = float(np.format_float_scientific(dtypes.DTYPES[dtype].type(abs(number))))
    text = f"__builtin_inf{suffix}()" if math.isinf(number) else f"{size!s}{suffix}"
    return f"(-{text})" if math.copysign(1, number) < 0 else text


@dataclass(frozen=True)
class Function:
    """The C of a primitive that is more than a short expression."""

    name: str
    result: str
    working: str
    parameters: tuple[str, ...]
    body: str


class Printer:
    """Prints steps, and collects what a file that holds them must have."""

    def __init__(self) -> None:
        self.functions: dict[str, Function] = {}
        self.headers: dict[str, None] = {}
        self.libraries: dict[str, None] = {}

    def expression(self, node: Node, name: Callable[[Node], str]) -> str:
        """The value of a cast or a primitive call, given a name for each of its arguments."""
        if node.kind == "cast":
            return _cast(name(node.args[0]), node.args[0].dtype or "", node.dtype or "")
        kernel: Kernel = node.head.entry.body
        self.headers.update(dict.fromkeys(kernel.headers))
        self.libraries.update(dict.fromkeys(kernel.libraries))
        text = c_text(node) or ""
        args = {
            key: arg
            for key, arg in zip(node.head.signature.names, node.args, strict=True)
            if arg is not NONE
        }
        if text in args:
            return _cast(name(args[text]), args[text].dtype or "", node.dtype or "")
        working = C_TYPES[dtypes.working(typing_of(node).dtype)]
        types = {key: c_type(arg) for key, arg in args.items()}
        promoted = [each.name for each in node.head.signature.inputs if not each.dtypes]
        if len({types[key] for key in promoted if key in types}) > 1:  # int64 with uint64
            working = "__int128"
            types |= dict.fromkeys(promoted, working)
        elif not kernel.headers and _is_plain_expression(text, {"T", *args}):
            value = _rewrite(text, {"T": working} | {key: name(arg) for key, arg in args.items()})
            return f"({value}) != 0" if node.dtype == "bool" else value
        function = self._function(node, text, working, types)
        return f"{function}({', '.join([*map(name, args.values()), 'ow_lane'])})"

    def _function(self, node: Node, text: str, working: str, types: Mapping[str, str]) -> str:
        body = _rewrite(text, {key: f"{stem(key)}_" for key in types})
        if not re.search(r"\breturn\b", text):
            body = f"return {body}\n;" if "//" in body else f"return {body.rstrip(';')};"
        parameters = tuple(f"{kind} {stem(key)}_" for key, kind in types.items())
        result = "_Bool" if node.dtype == "bool" else c_type(node)
        base = f"{stem(node.head.name)}_{working.replace(' _', '_').lower()}"
        for count in range(len(self.functions) + 1):
            function = Function(f"{base}_{count}", result, working, parameters, body)
            if self.functions.setdefault(function.name, function) == function:
                break
        return function.name


def _is_plain_expression(text: str, known: set[str]) -> bool:
    """Whether C can stand in a loop as it is, where any other name might be one of the loop's."""
    names = {word for _, word, bracket in _TOKEN.findall(text) if word and not bracket}
    return (
        len(text) < 60
        and names <= known
        and not re.search(r"[;\n#]|/[/*]|\breturn\b|ow_complex", text)
    )


def _rewrite(text: str, names: Mapping[str, str]) -> str:
    """Renames the arguments in an entry's C, and sends its math calls to the runtime's."""

    def replace(token: re.Match[str]) -> str:
        _, word, bracket = token.groups()
        if word is None:
            return token[0]
        if bracket:
            return f"ow_{word}{bracket}" if word in vector_math() else token[0]
        return names.get(word, word)

    return _TOKEN.sub(replace, text)


def _cast(value: str, source: str, target: str) -> str:
    if source == target:
        return value
    if target == "bool":
        return f"{value} != 0"
    if source == "bool":  # gcc vectorises a select, but not a conversion of a comparison
        return f"{value} ? {c_literal(1, target)} : {c_literal(0, target)}"
    if source in ("int64", "uint64") and target == "float64":
        return f"ow_{source}_to_double({value})"
    if dtypes.rank(source) > dtypes.rank(target) == dtypes.rank(int) and "64" not in target:
        # A float wraps into a narrow integer by way of a wide one, as it does in NumPy.
        value = f"({'int64_t' if target == 'uint32' else 'int32_t'}){value}"
    return f"({C_TYPES[target]}){value}"


def truncations(steps: Sequence[Node]) -> set[Node]:
    """The integers that are made from floats."""
    found: set[Node] = set()
    for step in steps:
        if step.dtype in dtypes.GROUPS["integer"] and any(
            each in found or each.dtype in dtypes.FLOATING + dtypes.COMPLEX for each in step.args
        ):
            found.add(step)
    return found


def _called(node: Node) -> list[str]:
    text = c_text(node) if node.kind == "call" else None
    return [word for _, word, bracket in _TOKEN.findall(text or "") if bracket]


def tests_alone(step: Node, arg: Node) -> bool:
    """Whether a step may have a condition on one argument that involves no other array."""
    others = [each for each in step.args if each is not arg and each.is_array]
    is_uniform = all(each.kind == "cast" and not each.args[0].is_array for each in others)
    calls = [word for word in _called(step) if word != "ow_muladd"]
    return step.kind == "call" and (is_uniform or bool(calls) or ";" in (c_text(step) or ""))


def may_retry(node: Node) -> bool:
    return any(vector_math().get(word.removeprefix("ow_")) for word in _called(node))


def cost(node: Node) -> int:
    """About how many vector instructions a step takes. A scalar call counts for all its lanes."""
    if node.kind != "call":
        return 0 if node.number is not None else 1
    text, dtype = c_text(node) or "", typing_of(node).dtype
    total = len(re.findall(r"[-+*&|^?<>]+", text)) or 1
    total += len(re.findall(r"[/%]", text)) * (6 if dtypes.rank(dtype) > dtypes.rank(int) else 40)
    for word in _called(node):
        if CHEAP_CALL.fullmatch(word):
            total += 1
        elif dtype not in dtypes.COMPLEX and (word == "sqrt" or word in vector_math()):
            total += {"sqrt": 8, "pow": 80}.get(word, 20)
        else:
            total += 400
    return total
