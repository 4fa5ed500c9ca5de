"""Compiles a loop over each function of math.h; checks its accuracy and that it vectorised."""

import ctypes
import platform
import re
import shutil
import subprocess

import mpmath
import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__

from opwright import compiler
from opwright.compiler import INCLUDE, X86_ISAS

FLAGS = [*compiler.FLAGS, "-Wall", "-Wextra", "-Werror", f"-I{INCLUDE}"]
GCC = [*compiler.GCC_FLAGS, "-fopt-info-vec-optimized"]
CLANG = [*compiler.CLANG_FLAGS, "-Rpass=loop-vectorize", "-fno-unroll-loops"]
AVX2, AVX512 = X86_ISAS["avx2"], X86_ISAS["avx512"]
# The command, and the CPU feature that running its output needs.
TARGETS = {
    "gcc-baseline": (["gcc", *GCC, *X86_ISAS["baseline"]], "SSE42"),
    "gcc-avx2": (["gcc", *GCC, *AVX2], "AVX2"),
    "gcc-avx512": (["gcc", *GCC, *AVX512], "AVX512_SKX"),
    "clang-avx2": (["clang", *CLANG, *AVX2], "AVX2"),
    "clang-avx512": (["clang", *CLANG, *AVX512], "AVX512_SKX"),
    "gcc-neon": (["aarch64-linux-gnu-gcc", *GCC], "ASIMD"),
}
CTYPES = {np.float32: "float", np.float64: "double"}
ARGUMENTS = dict(
    re.findall(r"^#define ow_(\w+)\((x|x, y)\)", (INCLUDE / "opwright/math.h").read_text(), re.M)
)
del ARGUMENTS["to_bits"]
PREDICATES = {"signbit", "isnan", "isinf", "isfinite"}
EXACT = PREDICATES | {"fmod", "fmin", "fmax", "nextafter", "copysign"}
EXACT |= {"round", "floor", "ceil", "trunc", "rint"}
BOUNDS = dict.fromkeys(EXACT, 0) | dict.fromkeys(["exp", "exp2", "log", "cbrt", "hypot"], 2)
RETRYING = {"sin", "cos", "tan", "fmod"}
CALLS = {name: f"ow_{name}({arguments})" for name, arguments in ARGUMENTS.items()}
CALLS["fused"] = "ow_sin(x) * ow_cos(x) + ow_tanh(ow_log1p(ow_exp(y)))"

PRELUDE = """#include <opwright/math.h>
#define LOOP(name, T, R, is_careful, value) \\
    unsigned name(ptrdiff_t n, const T *xs, const T *ys, R *out) { \\
        ow_state state = {0, is_careful}, *ow_lane = &state; \\
        n &= -16; \\
        OW_SIMD for (ptrdiff_t i = 0; i < n; i++) { \\
            T x = xs[i], y = ys[i]; \\
            (void)y; \\
            out[i] = value; \\
        } \\
        return ow_lane->flags; \\
    }
#define HAS_TYPE(value, T) _Static_assert(_Generic(value, T: 1, default: 0), #value);
extern ow_state *ow_lane;
HAS_TYPE(ow_exp(1), double) HAS_TYPE(ow_pow(1.f, 2.f), float) HAS_TYPE(ow_pow(1.f, 2), double)
HAS_TYPE(ow_hypot(1.f, 2.), double) HAS_TYPE(ow_from_bits(ow_to_bits(1.f)), float)
HAS_TYPE(ow_sin(1.f * I), float complex) HAS_TYPE(ow_pow(1.f * I, 2.), double complex)
"""


def loop(symbol, ctype, value, *, careful=0, result=None):
    return f"LOOP({symbol}, {ctype}, {result or ctype}, {careful}, {value})"


class Library:
    def __init__(self, folder, command, loops):
        self.source = [*PRELUDE.splitlines(), *loops]
        (folder / "loops.c").write_text("\n".join(self.source) + "\n")
        self.path = folder / "loops.so"
        command = [*command, *FLAGS, "-shared", "loops.c", "-o", self.path, "-lm"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-2000:]
        self.remarks = done.stderr

    def run(self, symbol, x, y=None, result=None):
        """The loop's results and its flags."""
        size = -(-len(x) // 16) * 16
        xs = x if len(x) == size else np.resize(x, size)
        ys = xs if y is None else np.resize(y, size).astype(x.dtype)
        out = np.empty(size, result or x.dtype)
        function = ctypes.CDLL(str(self.path))[f"{symbol}_{CTYPES[x.dtype.type]}"]
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in (xs, ys, out)]
        flags = function(ctypes.c_ssize_t(size), *pointers)
        return out[: len(x)], flags

    def __call__(self, name, x, y=None):
        return self.run(f"careful_{name}" if name in RETRYING else name, x, y)[0]


def our_loops():
    for ctype in CTYPES.values():
        for name, call in CALLS.items():
            yield loop(f"{name}_{ctype}", ctype, call)
        for name in sorted(RETRYING):
            yield loop(f"careful_{name}_{ctype}", ctype, CALLS[name], careful=1)


def reference_loops():
    """libm in long double, or in the type itself where the result is exact."""
    for ctype in CTYPES.values():
        for name, arguments in ARGUMENTS.items():
            call = f"{name}({'' if name in EXACT else '(long double)'}{arguments})"
            value = f"{call} != 0" if name in PREDICATES else call
            yield loop(f"{name}_{ctype}", ctype, value, result="long double")


@pytest.fixture(scope="module", params=TARGETS)
def target(request):
    return request.param


@pytest.fixture(scope="module")
def compiled(target, tmp_path_factory):
    command, feature = TARGETS[target]
    if not shutil.which(command[0]) or (feature != "ASIMD" and platform.machine() != "x86_64"):
        pytest.skip(f"no compiler for {target}")
    return Library(tmp_path_factory.mktemp(target), command, our_loops())


@pytest.fixture
def ours(compiled, target):
    if not __cpu_features__.get(TARGETS[target][1]):
        pytest.skip(f"this CPU cannot run {target}")
    return compiled


@pytest.fixture(params=CTYPES)
def dtype(request):
    with np.errstate(all="ignore"):
        yield request.param


def specials(dtype):
    info = np.finfo(dtype)
    values = [0, info.smallest_subnormal, info.tiny, info.eps, 0.5, 1, 1.5, 2, 2.5, 3, np.pi]
    values += [1 / info.eps + 1, 2 / info.eps, np.sqrt(info.max), info.max, np.inf, np.nan]
    values += [np.log(info.max), np.log(info.max) + np.log(2), np.log(info.smallest_subnormal)]
    values = np.array(values, dtype)
    values = np.concatenate([values, np.nextafter(values, 0), np.nextafter(values, np.inf)])
    return np.concatenate([values, -values])


def sample(rng, dtype, size):
    """Every binade, the ranges where functions change their ways, and points near their roots."""
    info = np.finfo(dtype)
    signs = rng.choice([-1, 1], size)
    parts = [rng.uniform(-top, top, size) for top in (1, 2.5, 7, 28, 1.05 * info.maxexp)]
    parts += [
        signs * 2 ** rng.uniform(info.minexp - info.nmant, info.maxexp, size),
        signs * 2 ** rng.uniform(-info.nmant, info.nmant + 4, size),
        signs + rng.normal(size=size) * 2 ** rng.uniform(-info.nmant, 0, size),
        np.rint(2 ** rng.uniform(0, info.nmant, size)) * np.arccos(np.longdouble(0)),
        rng.integers(-40, 40, size) / 2,
    ]
    return np.concatenate(parts).astype(dtype)


def inputs(name, dtype, size, seed=0):
    rng = np.random.default_rng(seed)
    x, edge = sample(rng, dtype, size), specials(dtype)
    if ARGUMENTS[name] == "x":
        return np.concatenate([x, edge]), None
    y = rng.permutation(sample(rng, dtype, size))
    if name == "pow":  # Exponents that spread the results over the whole range.
        y[::2] = rng.uniform(-1.1, 1, len(x[::2])) * np.finfo(dtype).maxexp / np.log2(abs(x[::2]))
    return np.append(x, np.repeat(edge, len(edge))), np.append(y, np.tile(edge, len(edge)))


def ulps(got, want):
    """The error in units of the last place; infinite for a wrong special value or sign."""
    info, nearest = np.finfo(got.dtype), want.astype(got.dtype)
    exponent = np.frexp(np.maximum(abs(want), info.tiny))[1]
    error = np.ldexp(abs(got - want), info.nmant + 1 - exponent)
    error[np.isnan(error) | (np.signbit(got) != np.signbit(want)) | (want == 0) & (got != 0)] = (
        np.inf
    )
    error[np.isinf(got) & (got == nearest) | np.isnan(got) & np.isnan(want)] = 0
    return error


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    libm = Library(tmp_path_factory.mktemp("libm"), ["cc", "-fno-builtin"], reference_loops())
    with np.errstate(all="ignore"):
        points = {(name, t): inputs(name, t, 500) for name in ARGUMENTS for t in CTYPES}
    return {key: (*xy, libm.run(key[0], *xy, np.longdouble)[0]) for key, xy in points.items()}


def test_accuracy_and_special_values(ours, cases, dtype):
    failures = []
    for name in ARGUMENTS:
        x, y, want = cases[name, dtype]
        got = ours(name, x, y)
        error = ulps(got, want)
        if name in ("fmin", "fmax"):  # C leaves the choice between 0 and -0 open.
            error[(x == 0) & (y == 0) & (got == 0)] = 0
        i = error.argmax()
        if error[i] > BOUNDS.get(name, 3.5):
            failures.append((name, x[i], y is not None and y[i], got[i], want[i], error[i]))
    assert not failures


def test_loops_vectorise(compiled, target):
    lines = re.findall(r"loops\.c:(\d+):.*(?:loop vectorized|vectorized loop)", compiled.remarks)
    vectorised = {re.search(r"\((\w+)", compiled.source[int(line) - 1])[1] for line in lines}
    names = EXACT - {"fmod"} if target == "gcc-baseline" else CALLS
    wanted = {f"{name}_{ctype}" for name in names for ctype in CTYPES.values()}
    if target != "gcc-baseline":
        wanted |= {f"careful_{name}_{c}" for name in ("sin", "cos", "tan") for c in CTYPES.values()}
    assert wanted - vectorised == set()


def test_exact_results(ours, dtype):
    def check(name, want, x, y=None):
        got = ours(name, np.array(x, dtype, ndmin=1), y)
        np.testing.assert_array_equal(got, np.array(want, dtype), err_msg=name)

    info = np.finfo(dtype)
    k = np.arange(info.minexp - info.nmant, info.maxexp)
    check("exp2", 2.0**k, k)
    check("log2", k, 2.0**k)
    check("pow", 2.0**k, np.full(len(k), 2), k)
    tens = range(int(np.log10(info.tiny)), int(np.log10(info.max)) + 1)
    check("log10", tens, [float(f"1e{k}") for k in tens])
    n = np.arange(1, 2 ** (info.nmant // 3 + 1) * 0.79).round()
    check("cbrt", -n, -(n**3))
    p, q = np.triu_indices(45, 1)
    check("hypot", q * q + p * p, q * q - p * p, 2 * p * q)
    powers = [(b, e, b**e) for b in range(-300, 3000) for e in range(34)]
    base, exponent, power = np.array([p for p in powers if abs(p[2]) < 2 / info.eps]).T
    check("pow", power, base, exponent)
    check("pow", n[:200] ** 3, n[:200] ** 2, 1.5)
    for name in ("exp", "cos", "cosh", "erfc"):
        check(name, 1, [0, 1e-20, -1e-20])
    for name in ("tanh", "erf"):
        check(name, [1, -1], [np.inf, -30])
    turns = np.arange(-500, 500)
    check("sin", (-1.0) ** turns, (turns + 0.5) * np.pi)
    check("cos", (-1.0) ** turns, turns * np.pi)
    check("atan", np.pi / 4, 1)
    check("asin", np.pi / 2, 1)
    check("acos", [np.pi, np.pi / 2], [-1, 0])
    check("atan2", [np.pi / 4, 3 * np.pi / 4, np.pi], [1, 1, 0], [1, -1, -1])


@pytest.mark.parametrize(("name", "phase"), [("sin", 0.5), ("cos", 0)])
def test_peaks_are_one_wherever_the_truth_rounds_to_it(ours, dtype, name, phase):
    rng = np.random.default_rng(0)
    reach = np.sqrt(np.finfo(dtype).eps / 2, dtype=float)
    turns = np.rint(2 ** rng.uniform(-2, 24, 300_000)) * rng.choice([-1, 1], 300_000)
    turns = np.concatenate([turns, rng.integers(0, 2, 200_000)])
    x = ((turns + phase) * np.pi + rng.uniform(-reach, reach, len(turns))).astype(dtype)
    want = getattr(np, name)(x.astype(np.longdouble)).astype(dtype)
    peak = abs(want) == 1
    assert peak.sum() > 100_000
    np.testing.assert_array_equal(ours(name, x[peak]), want[peak])


def test_pow_has_the_bits_of_its_shortcuts(ours, dtype):
    x, _ = inputs("exp", dtype, 2000)
    for y, want in [(1, x), (2, x * x), (-1, 1 / x), (0.5, np.sqrt(np.where(x == -np.inf, -x, x)))]:
        np.testing.assert_array_equal(ours("pow", x, y), want)


def test_results_stay_in_range(ours, dtype):
    rng = np.random.default_rng(0)
    near = rng.normal(size=200_000) * np.sqrt(np.finfo(dtype).eps)
    for name, x in [("sin", np.pi / 2 + near), ("cos", near), ("cos", np.pi + near)]:
        assert abs(ours(name, x.astype(dtype))).max() == 1
    # In float, these are all the numbers near enough to the peak for roundings to matter.
    peak = np.arange(-5000, 5000) * np.finfo(dtype).eps + np.pi / 2
    assert ours("sin", peak.astype(dtype)).max() == 1
    for name in ("tanh", "erf"):
        assert ours(name, rng.uniform(3, 21, 200_000).astype(dtype)).max() == 1


def test_remainders_of_every_size_of_quotient_are_exact(ours, dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    x, y = (2 ** rng.uniform(info.minexp - info.nmant, info.maxexp, (2, 50_000))).astype(dtype)
    np.testing.assert_array_equal(ours("fmod", x, y), np.fmod(x, y))


def test_only_huge_arguments_retry(ours, cases, dtype):
    for name in RETRYING:
        x, y, want = cases[name, dtype]
        y = x if y is None else y
        size = abs(x / y if name == "fmod" else x)
        covered = (size <= 2**20) | np.isnan(want)
        fast, flags = ours.run(name, x[covered], y[covered])
        assert flags == 0
        np.testing.assert_array_equal(fast, ours(name, x[covered], y[covered]))
        for i in np.flatnonzero(~covered)[::20]:
            fast, flags = ours.run(name, x[i : i + 1], y[i : i + 1])
            assert flags == 1 or fast == ours(name, x[i : i + 1], y[i : i + 1])


def test_angles_nearest_to_multiples_of_pi(ours, dtype):
    """The convergents of pi's continued fraction are where the reduction cancels most."""
    angles, bits = [], np.finfo(dtype).nmant + 1
    with mpmath.workprec(1300):
        for exponent in range(1 - bits, np.finfo(dtype).maxexp - bits + 1):
            rest, numerators = mpmath.pi / 2 / mpmath.ldexp(1, exponent), [0, 1]
            while numerators[-1] < 2**bits:
                numerators.append(int(rest) * numerators[-1] + numerators[-2])
                rest = 1 / mpmath.frac(rest)
            angles.append(numerators[-2] * 2.0**exponent)
        for name in ("sin", "cos", "tan"):
            want = np.array([str(getattr(mpmath, name)(x)) for x in angles], np.longdouble)
            assert ulps(ours(name, np.array(angles, dtype)), want).max() <= 3.5
