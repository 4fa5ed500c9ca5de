"""Runs cases as Numba loops, serial or parallel, without fastmath.

An elementwise formula becomes a file with its loop, since Numba caches only what is in a file.
Reductions, scans and row ops have the loops of `numba_rows`.
"""

import ast
import hashlib
import os
import sys
from importlib import import_module
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from .. import programs
from ..cases import Case
from . import numba_rows
from .base import Call, Runner, applied

numba = import_module("numba")

_LOOP = """\
@jit_loop
def f({arguments}):
    out = np.empty({first}.size, type(element({firsts})))
    for i in prange({first}.size):
        out[i] = element({elements})
    return out
"""

_HEADER = """\
import math
import numpy as np
from numba import njit, prange
real = np.{dtype}
pi = real(math.pi)
jit = njit(error_model="numpy")
jit_loop = njit(error_model="numpy", cache=True, parallel={parallel})
"""


class _Typed(ast.NodeTransformer):
    """Gives numbers the arrays' dtype: as plain literals they would turn float32 into float64."""

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Call(ast.Name("real"), [node], [])

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.Pow) and ast.unparse(node.right).isdecimal():
            return ast.BinOp(self.visit(node.left), node.op, node.right)  # stays a product
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        node.decorator_list = [ast.Name("jit")]
        return node


class Serial(Runner):
    version = f"Numba {numba.__version__}"
    parallel = False
    spelled = programs.definitions(
        {
            "where(condition, x1, x2)": "x1 if condition else x2",
            "clip(x, low, high)": "minimum(maximum(x, low), high)",
            "round(x)": "rint(x)",
        }
    )

    def __init__(self) -> None:
        super().__init__()
        self._folder = Path(os.environ["NUMBA_CACHE_DIR"], "sources")
        self._folder.mkdir(parents=True, exist_ok=True)
        sys.path.append(str(self._folder))

    def find(self, name: str) -> str | None:
        """How the scalar function is written in a loop."""
        function = getattr(np, name, None)
        if isinstance(function, np.ufunc):
            return f"np.{function.__name__}"
        return f"math.{name}" if name in ("erf", "erfc", "lgamma") else None

    def prepare(self, case: Case) -> Call:
        arrays = self.arrays(case)
        call = ast.parse(case.code, mode="eval").body
        assert isinstance(call, ast.Call)
        name, dimensions = ast.unparse(call.func), next(iter(arrays.values())).ndim
        if dimensions == 1 and not hasattr(numba_rows, f"{name}_of_all"):
            return Call(applied(case), {"f": self._elementwise(case), **arrays})
        where = "all" if dimensions == 1 else "columns" if "axis=0" in case.code else "rows"
        return Call(applied(case), {"f": self._written(f"{name}_of_{where}"), **arrays})

    def _written(self, name: str) -> Any:
        loop = getattr(numba_rows, name, None)
        if loop is None:
            raise programs.Absent("no loop is written for it")
        # The cache tells functions apart by name, and not by whether they are parallel.
        copy = FunctionType(loop.__code__, loop.__globals__)
        copy.__qualname__ = f"{name}_{type(self).__name__}"
        return numba.njit(copy, error_model="numpy", cache=True, parallel=self.parallel)

    def _elementwise(self, case: Case) -> Any:
        names = case.arguments
        element = programs.define(f"element({', '.join(names)})", case.code)
        source, scope = programs.link(element, self.find, self.definitions())
        text = "\n".join(
            [
                _HEADER.format(dtype=case.dtype, parallel=self.parallel),
                *(f"{name} = {function}" for name, function in scope.items()),
                ast.unparse(_Typed().visit(ast.parse(source))),
                _LOOP.format(
                    arguments=", ".join(names),
                    first=names[0],
                    firsts=", ".join(f"{name}[0]" for name in names),
                    elements=", ".join(f"{name}[i]" for name in names),
                ),
            ]
        )
        path = self._folder / f"loop_{hashlib.sha256(text.encode()).hexdigest()[:16]}.py"
        if not path.exists():
            path.write_text(text)
            sys.path_importer_cache.pop(str(self._folder), None)
        return import_module(path.stem).f


class Parallel(Serial):
    parallel = True
