"""A case for every public op of the standard catalogue, worked out from its entry.

Elementwise ops, and those that need only a matrix and an axis, run at each size. Any other op
runs on its first example. torch.compile is left out: it would compile for several minutes.
"""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from opwright.formula.registry import Op, standard_registry

from ..cases import FLOATS, PEERS, SIZES, Case, Operand, rows, seeded
from .elementwise import call
from .reductions import SUM_SLACK

_RUNNERS = ("opwright", *(each for each in PEERS if each != "torch-compile"))
_AGAINST_NUMPY = ("opwright", "numpy")
_OTHER_DTYPES = ("float16", "int32", "bool", "complex64")  # at 20K, against NumPy
_SPANS = ((-3, 3), (0.1, 3), (0.02, 0.98), (1.1, 4))
_INTEGERS = (1, 20)


def _operands(op: Op, shape: tuple[int, ...], dtype: str, span: Any) -> dict[str, Operand]:
    inputs = [each for each in op.signature.inputs if op.elementwise or not each.optional]
    dtypes = [dtype if not each.dtypes else each.dtypes[0] for each in inputs]
    return seeded(**{f"x{i}": Operand(shape, each, span) for i, each in enumerate(dtypes)})


@cache
def _domain(op: Op) -> tuple[float, float]:
    """The first span on which the op's NumPy kernel is finite throughout."""
    kernel = getattr(import_module("opwright_ops.reference"), op.name)
    for span in _SPANS:
        arrays = [each.draw() for each in _operands(op, (1000,), "float64", span).values()]
        if np.isfinite(kernel(*arrays)).all():
            return span
    return _SPANS[0]


def _takes_only_an_axis(op: Op) -> bool:
    signature = op.signature
    needed = [each for each in signature.inputs if not each.optional]
    return (
        len(needed) == 1
        and not (needed[0].variadic or signature.outputs[0].variadic or signature.effect)
        and any(each.name == "axis" for each in signature.params)
        and not any(each.required for each in signature.params)
    )


def _scaled(op: Op, dtype: str, size: str, runners: tuple[str, ...]) -> Case:
    floating = np.dtype(dtype).kind in "fc"
    if op.elementwise:
        inputs = _operands(op, (SIZES[size],), dtype, _domain(op) if floating else _INTEGERS)
        return Case("catalogue", op.name, dtype, size, call(op.name, inputs), inputs, runners)
    inputs = _operands(op, rows(size, 100), dtype, (0.5, 1.5) if floating else _INTEGERS)
    # Libraries differ in such defaults as `eps` and `correction`.
    stated = [f"{p.name}={p.default}" for p in op.signature.params if type(p.default) is float]
    code = call(op.name, inputs, "axis=-1", *stated)
    return Case("catalogue", op.name, dtype, size, code, inputs, runners, slack=SUM_SLACK)


def _from_example(op: Op) -> Case:
    example = op.entry.examples[0]
    inputs: dict[str, Operand] = {}

    def operand(value: Any) -> str:
        if not isinstance(value, list | tuple):
            return repr(value)
        array, name = np.asarray(value), f"x{len(inputs)}"
        elements = tuple(array.ravel().tolist())
        inputs[name] = Operand(array.shape, array.dtype.name, elements=elements)
        return name

    arguments, keywords = [], []
    for spec, value in zip(op.signature.inputs, example.args, strict=False):
        text = ", ".join(map(operand, value)) if spec.variadic else operand(value)
        if spec.keyword:
            keywords.append(f"{spec.name}={text}")
        else:
            arguments.append(f"[{text}]" if spec.variadic == "list" else text)
    for param in (each for each in op.signature.params if each.name in example.params):
        value = example.params[param.name]
        text = value if param.type == "dtype" else repr(value)
        if param.required and param.name in op.signature.positional:
            arguments.append(text)
        else:
            keywords.append(f"{param.name}={text}")
    code = f"{op.name}({', '.join(arguments + keywords)})"
    dtype = next((each.dtype for each in inputs.values()), "float64")
    reason = "the values are arbitrary" if op.signature.effect == "random" else None
    return Case("catalogue", op.name, dtype, "10", code, inputs, _AGAINST_NUMPY, unchecked=reason)


def cases(size: str) -> Iterator[Case]:
    ops = [op for op in standard_registry().ops.values() if not op.entry.private]
    scaled = [op for op in ops if op.elementwise or _takes_only_an_axis(op)]
    for dtype in FLOATS + _OTHER_DTYPES:
        for op in scaled:
            supported = op.signature.dtypes
            if dtype not in supported:
                continue
            if dtype in FLOATS or (dtype == "int32" and "float32" not in supported):
                yield _scaled(op, dtype, size, _RUNNERS)
            elif size == "20K":
                yield _scaled(op, dtype, size, _AGAINST_NUMPY)
    if size == "10":
        yield from (_from_example(op) for op in ops if op not in scaled)
