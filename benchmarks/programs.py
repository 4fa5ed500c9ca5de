"""From a case's code to Python source, with the definitions of what a peer lacks by that name."""

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from textwrap import indent
from typing import Any

import yaml

CATALOGUES = [Path(__file__).with_name(name) for name in ("ops.yaml", "rows.yaml")]

_BUILTINS = ("range", "slice")

# What a user writes where their library has no function of the name.
_TEXTBOOK = {
    "rsqrt(x)": "1 / sqrt(x)",
    "sigmoid(x)": "1 / (1 + exp(-x))",
    "logit(x)": "log(x / (1 - x))",
    "relu(x)": "maximum(x, 0)",
    "leaky_relu(x)": "where(x > 0, x, 0.01 * x)",
    "elu(x)": "where(x > 0, x, expm1(x))",
    "softplus(x)": "where(x > 20, x, log1p(exp(x)))",
    "log_sigmoid(x)": "-softplus(-x)",
    "silu(x)": "x * sigmoid(x)",
    "gelu(x)": "0.5 * x * erfc(-x * 0.5 ** 0.5)",
    "mish(x)": "x * tanh(softplus(x))",
    "layer_norm(x, axis=-1, eps=1e-5)": (
        "c = x - mean(x, axis=axis, keepdims=True)\n"
        "c * rsqrt(mean(c * c, axis=axis, keepdims=True) + eps)"
    ),
    "rms_norm(x, axis)": "x * rsqrt(mean(x * x, axis=axis, keepdims=True) + finfo(x.dtype).eps)",
}


class Absent(Exception):
    """A peer has no way to run a case."""


def define(head: str, code: str) -> str:
    *lines, last = code.strip().splitlines()
    return f"def {head}:\n" + indent("\n".join([*lines, f"return {last}"]), "    ") + "\n"


def definitions(formulas: Mapping[str, str]) -> dict[str, str]:
    return {head.partition("(")[0]: define(head, code) for head, code in formulas.items()}


@cache
def user_ops() -> dict[str, tuple[Path, dict[str, Any]]]:
    """Each of the benchmarks' own ops: its catalogue, and its entry."""
    return {
        name: (path, entry)
        for path in CATALOGUES
        for name, entry in yaml.safe_load(path.read_bytes())["ops"].items()
    }


@cache
def user_definitions() -> dict[str, str]:
    formulas = {}
    for name, (_, entry) in user_ops().items():
        params = "".join(f"{key} = {value}\n" for key, value in entry.get("params", {}).items())
        formulas[f"{name}({', '.join(entry['inputs'])})"] = params + entry["formula"]
    return definitions(formulas)


def called(source: str) -> list[str]:
    calls = (node.func for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    return [each.id for each in calls if isinstance(each, ast.Name) and each.id not in _BUILTINS]


def link(
    source: str, find: Callable[[str], Any], own: Mapping[str, str]
) -> tuple[str, dict[str, Any]]:
    """Source that holds every definition it needs, and the library's functions that it calls.

    A name means the peer's `own` definition, else the library's function, else the textbook's.
    """
    sources, scope, pending, seen = [source], {}, called(source), set()
    while pending:
        name = pending.pop()
        if name in seen:
            continue
        seen.add(name)
        if name not in own and (function := find(name)) is not None:
            scope[name] = function
        elif text := own.get(name) or definitions(_TEXTBOOK).get(name):
            sources.append(text)
            pending += called(text)
        else:
            raise Absent(f"has no {name}")
    return "\n".join(sources), scope


def execute(source: str, scope: Mapping[str, Any]) -> dict[str, Any]:
    names = {"__name__": __name__, "pi": math.pi, "inf": math.inf, "nan": math.nan, **scope}
    # torch.compile remembers shapes by file name, so each program has its own.
    exec(compile(source, f"<program {hash(source)}>", "exec"), names)
    return names


def first_of(name: str, modules: Sequence[Any]) -> Any:
    found = (getattr(module, name, None) for module in modules)
    return next((each for each in found if callable(each)), None)
