"""Runs a program on whole arrays in NumPy. It is quick, and only says where to look closely."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opwright_runtime import dtypes

from ..formula.nodes import Node
from . import functions
from .arithmetic import ufunc
from .program import Program, is_built_in
from .values import parts, rounded

Array: TypeAlias = NDArray[Any]
Columns: TypeAlias = dict[str, Array]

WIDER = {"float16": "float64", "float32": "float64", "complex64": "complex128"}
_LONG = {"float64": "longdouble", "complex128": "clongdouble"}
_RENAMED = {"fabs": "abs", "nint": "rint", "ln": "log", "re": "real", "im": "imag", "arg": "angle"}
_ALIKE = """
    sqrt exp expm1 log log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh
    hypot floor ceil sign conj isnan isinf isfinite
"""


def _mapped(function: Callable[[float], float]) -> Callable[[Array], Array]:
    return lambda x: np.array([function(each) for each in x.ravel().tolist()]).reshape(x.shape)


_QUICK: Mapping[str, Callable[..., Any]] = {
    **{name: getattr(np, _RENAMED.get(name, name)) for name in (*_ALIKE.split(), *_RENAMED)},
    "cbrt": lambda x: x ** (1 / 3),
    "erf": _mapped(math.erf),
    "erfc": _mapped(math.erfc),
    "ncdf": _mapped(lambda x: math.erfc(-x / math.sqrt(2)) / 2),
}


def _quick(node: Node) -> Callable[..., Any] | None:
    if node.head in ("erf", "erfc", "ncdf") and node.dtype in dtypes.COMPLEX:
        return None
    quick = None if node.head == "log" and len(node.args) > 1 else _QUICK.get(node.head)
    is_complex = any(e.dtype in dtypes.COMPLEX or type(e.number) is complex for e in node.args)
    if is_complex and isinstance(quick, np.ufunc) and not any("D" in e for e in quick.types):
        return None
    return quick


def is_quick(program: Program) -> bool:
    """Whether NumPy has every step, so that many points cost little."""
    slow = (n for n, _ in program.steps if n.kind == "mp" and n.args and not _quick(n))
    return not program.has_opaque_calls and not any(slow)


def _slowly(node: Node, *args: Any) -> complex:
    value = functions.call(node.head, args, real=node.dtype not in dtypes.COMPLEX)
    return math.nan if value is None else complex(*(rounded(p, "float64") for p in parts(value)))


def estimate(
    program: Program, columns: Mapping[str, Array], wide: bool = True, extended: bool = False
) -> list[Array]:
    """The outputs at each row of the columns.

    With `wide`, floats have 64 bits throughout, and if `extended` too, those of a long double.
    """
    values: list[Any] = []
    with np.errstate(all="ignore"):
        for node, places in program.steps:
            args = [values[each] for each in places]
            dtype = WIDER.get(node.dtype or "", node.dtype) if wide else node.dtype
            value: Any = math.nan
            if node.kind == "call" and is_built_in(node):
                if node.head.name == "pow" and dtype in dtypes.SIGNED:
                    args[1] = np.maximum(args[1], 0)
                value = ufunc(node.head.name)(*args)
            elif node.kind == "mp" and (quick := _quick(node) if args else None):
                value = quick(
                    *(
                        np.asarray(each) + 0j if dtype in dtypes.COMPLEX else np.asarray(each) * 1.0
                        for each in args
                    )
                )
            elif node.kind == "mp":
                value = np.vectorize(partial(_slowly, node), [object])(*args)
                value = np.asarray(value, complex)
            elif node.kind in ("cast", "input"):
                value = args[0] if args else columns[node.head]
            elif node.kind == "constant":
                value = node.head
            if dtype:
                value = np.asarray(value)
                if value.dtype.kind == "c" and dtype not in dtypes.COMPLEX:
                    value = value.real
                value = value.astype(_LONG.get(dtype, dtype) if extended else dtype, copy=False)
            values.append(value)
    shape = np.broadcast_shapes(*(each.shape for each in columns.values()))
    return [np.broadcast_to(values[each], shape) for each in program.outputs]
