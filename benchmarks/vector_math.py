"""Times math.h beside glibc's libmvec, on ordinary and awkward inputs; prints ns per element."""

import argparse
import ctypes
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from opwright.compiler import FLAGS, GCC_FLAGS, INCLUDE, X86_ISAS

CTYPES = {"float32": ("float", "f"), "float64": ("double", "")}
SIZE = 2048  # Fits the first-level cache.

# The range of each function's ordinary arguments.
UNARY = {
    **dict.fromkeys(["exp", "exp2", "expm1", "sinh", "cosh", "tanh", "erf", "erfc"], (-4, 4)),
    **dict.fromkeys(["sin", "cos", "tan", "atan", "asinh", "cbrt"], (-10, 10)),
    **dict.fromkeys(["log", "log2", "log10", "log1p", "acosh"], (1, 100)),
    **dict.fromkeys(["asin", "acos", "atanh"], (-1, 1)),
}
BINARY = dict.fromkeys(["pow", "atan2", "hypot"], (0, 10))
RANGES = UNARY | BINARY
AWKWARD = [0, -np.inf, np.nan, -200, 1e5]

PRELUDE = """#include <opwright/math.h>
#define LOOP(name, T, value) \\
    unsigned name(ptrdiff_t n, int repeats, const T *x, const T *y, T *out) { \\
        ow_state state = {0, 0}, *ow_lane = &state; \\
        n &= -16; \\
        while (repeats--) { \\
            OW_SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] = value; \\
            __asm__ volatile("" ::: "memory"); \\
        } \\
        return ow_lane->flags; \\
    }
"""


def build(names: list[str], isa: str, folder: Path) -> ctypes.CDLL:
    lines = [PRELUDE]
    for name in names:
        arguments = ["x[i]", "y[i]"] if name in BINARY else ["x[i]"]
        call, count = ", ".join(arguments), len(arguments)
        for dtype, (ctype, suffix) in CTYPES.items():
            lines += [
                f"{ctype} vector_{name}{suffix}({', '.join([ctype] * count)})",
                f'__asm__("{name}{suffix}") __attribute__((const, nothrow, simd("notinbranch")));',
                f"LOOP(ours_{name}_{dtype}, {ctype}, ow_{name}({call}))",
                f"LOOP(libmvec_{name}_{dtype}, {ctype}, vector_{name}{suffix}({call}))",
            ]
    (folder / "loops.c").write_text("\n".join(lines))
    command = ["gcc", *FLAGS, *GCC_FLAGS, *X86_ISAS[isa], f"-I{INCLUDE}", "-shared", "loops.c"]
    command += ["-o", "loops.so", "-lmvec", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "loops.so"))


def operands(name: str, dtype: str, awkward: bool) -> NDArray[np.floating]:
    """Rows x, y and out, aligned to a cache line. Half of an awkward x is special or extreme."""
    rng = np.random.default_rng(0)
    store = np.empty(3 * SIZE + 16, dtype)
    start = -store.ctypes.data % 64 // store.itemsize
    rows = store[start : start + 3 * SIZE].reshape(3, SIZE)
    low, high = RANGES[name]
    rows[:] = rng.uniform(low, high, rows.shape)
    if awkward:
        rows[0, ::2] = rng.choice(AWKWARD, SIZE // 2)
    return rows


def nanoseconds(library: ctypes.CDLL, symbol: str, rows: NDArray[np.floating]) -> float:
    loop, repeats = library[symbol], 100
    arguments = [ctypes.c_ssize_t(SIZE), repeats, *(ctypes.c_void_p(r.ctypes.data) for r in rows)]
    return min(timeit.repeat(lambda: loop(*arguments), number=1, repeat=9)) / repeats / SIZE * 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--isa", choices=["avx2", "avx512"], default="avx2")
    parser.add_argument("--functions", nargs="+", choices=RANGES, default=list(RANGES))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        library = build(options.functions, options.isa, Path(folder))
        print("| function | dtype | ours | libmvec | ours, awkward | libmvec, awkward |")
        print("|---|---|---|---|---|---|")
        for name in options.functions:
            for dtype in CTYPES:
                times = [
                    nanoseconds(library, f"{who}_{name}_{dtype}", operands(name, dtype, awkward))
                    for awkward in (False, True)
                    for who in ("ours", "libmvec")
                ]
                print(f"| {name} | {dtype} | " + " | ".join(f"{t:.3f}" for t in times) + " |")


if __name__ == "__main__":
    main()
