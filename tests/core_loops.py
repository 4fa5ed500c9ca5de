"""Small hand-written loops, through which the tests reach the C core without the generator."""

import subprocess
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

from opwright_runtime import _core

C_TYPES = {1: "uint8_t", 2: "uint16_t", 4: "uint32_t", 8: "uint64_t", 16: "double _Complex"}
DTYPES = [np.dtype(code) for code in "?bhilBHILefdFD"]
F2, F4, F8 = (np.dtype(code) for code in "efd")
SOURCE = r"""
#include <opwright/abi.h>
#include <stdlib.h>

const char greeting[] = "hello";

/* Every loop checks the promise that n is a multiple of its 16 lanes. */
#define LOOP(name, T, body) \
    unsigned name(ptrdiff_t n, void *const *data, const ow_scalar *scalars) { \
        T *const *p = (T *const *)data; \
        unsigned flags = 0; \
        if (n % 16 || (uintptr_t)data[0] % _Alignof(T)) abort(); \
        for (ptrdiff_t i = 0; i < n; i++) { T x = p[0][i]; body; } \
        return flags; \
    }
LOOP(subtract_f, float, p[2][i] = x - p[1][i])
LOOP(subtract_d, double, p[2][i] = x - p[1][i])
LOOP(scale, double, p[1][i] = x * *(const double *)scalars)
LOOP(sum_and_difference, double, double y = p[1][i]; p[2][i] = x + y; p[3][i] = x - y)
LOOP(sum_of_63, double, for (int k = 1; k < 63; k++) x += p[k][i]; p[63][i] = x)
LOOP(halve_fast, double, p[1][i] = x > 100 ? -1 : x / 2; flags |= x > 100 ? OW_RETRY : 0)
LOOP(halve_careful, double, p[1][i] = x / 2)
LOOP(halve_positive, double, p[1][i] = x / 2; flags |= x > 0 ? 0 : OW_REFUSED)
""" + "".join(f"LOOP(copy_{size}, {name}, p[1][i] = x)\n" for size, name in C_TYPES.items())


class Loops:
    def __init__(self, path):
        self.path = str(path)
        self.library = _core.Library(self.path)

    def plan(self, name, dtype=F8, inputs=1, outputs=1, via=None, careful=None, **changes):
        via = via or dtype
        fields = {
            "loop": self.library.address(name),
            "careful": self.library.address(careful) if careful else 0,
            "refuses": name == "halve_positive",
            "lanes": 16,
            "cost": 1,
            "inputs": [(k, via, dtype) for k in range(inputs)],
            "outputs": [(dtype, via)] * outputs,
            "scalars": b"",
            "broadcast": "numpy",
        }
        return _core.Plan(**fields | changes)

    def subtract(self, dtype=F8, **changes):
        return self.plan(f"subtract_{dtype.char}", dtype, inputs=2, **changes)

    def copy(self, dtype):
        return self.plan(f"copy_{dtype.itemsize}", dtype)

    def scale(self, factor):
        return self.plan("scale", scalars=np.array([factor, 0], F8).tobytes())


def build_loops(tmp_path_factory):
    path = tmp_path_factory.mktemp("core") / "loops.so"
    include = Path(_core.__file__).parent / "include"
    command = ["cc", "-O2", "-shared", "-fPIC", f"-I{include}", "-xc", "-", "-o", path]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return Loops(path)


def same(actual, expected):
    assert type(actual) is np.ndarray
    assert_array_equal(actual, np.asarray(expected), strict=True)
