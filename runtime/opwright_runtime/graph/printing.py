"""From a graph's steps to a listing of them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .lengths import Length
from .nodes import Assumption, Node, Value

_MOST_SHOWN = 4


def listing(
    inputs: Sequence[Value], steps: Sequence[Node | Assumption], outputs: Sequence[Value]
) -> str:
    names = {value: f"x{index}" for index, value in enumerate(inputs)}
    lines = [f"graph({', '.join(f'{names[each]}: {each}' for each in inputs)}):"]
    for step in steps:
        if isinstance(step, Assumption):
            lines.append(f"assume {_text(step.condition, names)}")
            continue
        for value in step.outputs:
            names[value] = f"v{len(names) - len(inputs)}"
        results = ", ".join(f"{names[each]}: {each}" for each in step.outputs)
        lines.append(f"{results} = {step.op}({', '.join(_arguments(step, names))})")
    lines.append(f"return {', '.join(names[each] for each in outputs)}")
    # Unnamed lengths are numbered throughout the process, and here from 1.
    numbers: dict[str, str] = {}
    text = "\n    ".join(lines)
    return re.sub(
        r"\?\d+", lambda found: numbers.setdefault(found[0], f"?{len(numbers) + 1}"), text
    )


def _arguments(node: Node, names: dict[Value, str]) -> list[str]:
    signature = node.callee.signature
    texts = [
        f"{spec.name}=" * spec.optional + _text(value, names)
        for spec, value in zip(signature.inputs, node.inputs, strict=True)
        if value is not None
    ]
    for param, value in zip(signature.params, node.params.values(), strict=True):
        if param.required or repr(value) != repr(param.default):
            texts.append(f"{param.name}={_text(value, names)}")
    return texts


def _text(value: Any, names: dict[Value, str]) -> str:
    if type(value) is Value:
        return names[value]
    if type(value) in (tuple, list):
        return f"({', '.join(_text(each, names) for each in value)}{',' * (len(value) == 1)})"
    if type(value) is slice:
        bounds = (value.start, value.stop, value.step)
        return ":".join("" if n is None else _text(n, names) for n in bounds).removesuffix(":")
    if type(value) is np.ndarray:
        if value.size > _MOST_SHOWN:
            return f"<constant {Value(value.shape, value.dtype)}>"
        return f"{value.dtype}({value.tolist()})"
    if type(value) is Length:
        return value[1:-1] if value.startswith("(") and value.program[1:] else str(value)
    return "..." if value is ... else str(value) if isinstance(value, np.dtype) else repr(value)
