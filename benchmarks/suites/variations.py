"""Familiar ops on what kernels are seldom tuned for: other layouts, dtypes and awkward values."""

from collections.abc import Iterator
from dataclasses import replace

from ..cases import AWKWARD, FLOATS, SIZES, Case, Operand, rows, seeded
from .elementwise import FORMULAS, STANDARD, call, vectors
from .reductions import SUM_SLACK

_OTHER_DTYPES = {
    "float16": ("add(x, y)", "exp(x)", "swiglu(x, y)", "max(x)"),
    "int8": ("add(x, y)", "maximum(x, y)", "sum(x)"),
    "int32": ("multiply(x, y)", "floor_divide(x, y)", "floor_divide(x, 7)", "sqrt(x)", "sum(x)"),
    "int64": ("add(x, y)", "remainder(x, y)", "less(x, y)", "max(x)"),
    "complex64": ("multiply(x, y)", "abs(x)", "exp(x)"),
    "complex128": ("multiply(x, y)", "divide(x, y)", "sqrt(x)", "log(x)", "sum(x)"),
}

_SPANS = {
    **{name: STANDARD[name] for name in ("exp", "log", "sin", "tanh", "erf", "pow", "sigmoid")},
    **dict.fromkeys(("erfc", "softplus", "gelu"), STANDARD["exp"]),
    **dict.fromkeys(("hypot", "remainder"), STANDARD["add"]),
    "swiglu": FORMULAS["swiglu"],
}
_LARGE_ARGUMENTS = {"up to 200": 200.0, "up to 1e5": 1e5, "up to 1e15": 1e15}
_KNOWN = {"gelu, half -inf": "the formula in NumPy gives NaN, and the limit is 0"}


def _pairs(dtype: str, size: str) -> Iterator[tuple[str, Operand, Operand]]:
    height, width = shape = rows(size, 1000)
    plain = Operand(shape, dtype)
    transposed = Operand((width, height), dtype, view=".T")
    sliced = Operand((height, 2 * width), dtype, view="[:, ::2]")
    window = Operand((height, width + 3), dtype, view="[:, 1:-2]")
    narrow = Operand(rows(size, 4), dtype)
    yield "both transposed", transposed, transposed
    yield "one transposed", plain, transposed
    yield "every other element", sliced, sliced
    yield "part of each row", window, window
    yield "row broadcast", plain, Operand((width,), dtype)
    yield "column broadcast", plain, Operand((height, 1), dtype)
    yield "short row broadcast", narrow, Operand(narrow.shape[1:], dtype)
    yield "mixed floats", plain, Operand(shape, "float64" if dtype == "float32" else "float32")
    yield "mixed with int16", plain, Operand(shape, "int16")


def _layouts(dtype: str, size: str) -> Iterator[tuple[str, str, dict[str, Operand]]]:
    for layout, x, y in _pairs(dtype, size):
        for name in ("add", "swiglu"):
            # An integer goes first, since peers differ on the dtype of its sigmoid.
            inputs = seeded(x=y, y=x) if "mixed" in layout else seeded(x=x, y=y)
            yield f"{name}, {layout}", call(name, inputs), inputs
        if x == y:
            for code in ("exp(x)", "sum(x, axis=-1)"):
                yield f"{code.partition('(')[0]}, {layout}", code, seeded(x=x)
    vector = Operand((SIZES[size],), dtype, (0.1, 3))
    for code in ("multiply(x, 2.5)", "pow(x, 2)", "pow(x, 1.5)", "clip(x, 0.5, 2.0)"):
        yield code, code, seeded(x=vector)
    yield "exp, out=", "exp(x, out=out)", {"x": vector, "out": replace(vector, seed=9)}
    inputs = seeded(x=vector, y=vector) | {"out": replace(vector, seed=9)}
    yield "add, out=", "add(x, y, out=out)", inputs


def layouts(size: str) -> Iterator[Case]:
    """JAX has no strides, and the compilers would compile for each layout: they are left out."""
    runners = ("opwright", "numpy", "torch")
    for dtype in FLOATS:
        for name, code, inputs in _layouts(dtype, size):
            slack = SUM_SLACK if code.startswith("sum") else 1
            case = Case("layouts", name, dtype, size, code, inputs, runners, slack=slack)
            # A peer may take some steps in float32 where only one input is float64.
            yield replace(case, precision="float32") if "mixed" in name else case
    for dtype, calls in _OTHER_DTYPES.items():
        vector = Operand((SIZES[size],), dtype, (1, 60) if "int" in dtype else (-3, 3))
        for code in calls:
            inputs = seeded(x=vector, y=vector) if ", y)" in code else seeded(x=vector)
            # PyTorch takes integers to float32.
            chosen = runners[:2] if "int" in dtype and "sqrt" in code else runners
            yield Case("layouts", code, dtype, size, code, inputs, chosen)


def _awkward(ordinary: Case, large: bool) -> Iterator[Case]:
    yield replace(ordinary, name=f"{ordinary.name}, ordinary")
    (first, operand), *_ = ordinary.inputs.items()
    changed = {f"half {kind}": replace(operand, awkward=kind) for kind in AWKWARD}
    for label, limit in _LARGE_ARGUMENTS.items() if large else ():
        changed[label] = replace(operand, span=(-limit if operand.span[0] < 0 else 0, limit))
    key = replace(ordinary, name=f"{ordinary.name}, ordinary").key
    for label, each in changed.items():
        inputs = {**ordinary.inputs, first: each}
        name = f"{ordinary.name}, {label}"
        yield replace(ordinary, name=name, inputs=inputs, ordinary=key, unchecked=_KNOWN.get(name))


def values(size: str) -> Iterator[Case]:
    """The first input has awkward values in place of its ordinary ones."""
    runners = ("opwright", "numpy")
    for dtype in FLOATS:
        for name, spans in _SPANS.items():
            inputs = vectors(spans, dtype, size)
            case = Case("values", name, dtype, size, call(name, inputs), inputs, runners)
            yield from _awkward(case, large=True)
        inputs = seeded(x=Operand(rows(size, 1000), dtype))
        for name in ("softmax", "logsumexp", "max"):
            case = Case("values", name, dtype, size, call(name, inputs, "axis=-1"), inputs, runners)
            yield from _awkward(case, large=name != "max")
