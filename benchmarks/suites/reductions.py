"""Reductions, scans and row ops: over a whole array, short and long rows, and columns."""

from collections.abc import Iterator

from ..cases import FLOATS, PEERS, SIZES, Case, Operand, rows, seeded
from .elementwise import affordable, call

SUM_SLACK = 50  # NumPy and Numba add along some axes in order, in the array's own precision

# The width of the matrix, and the axis that is folded.
_LAYOUTS = {
    "short rows": (16, -1),
    "long rows": (4000, -1),
    "few columns": (16, 0),
    "many columns": (4000, 0),
}

_STANDARD = {
    "sum": ("whole", *_LAYOUTS),
    "max": ("whole", "short rows", "many columns"),
    "argmax": ("whole", "long rows"),
    "var": ("whole", "long rows"),
    "cumulative_sum": ("whole", "short rows", "many columns"),
    "softmax": ("short rows", "long rows", "many columns"),
    "logsumexp": ("long rows",),
    "layer_norm": ("long rows",),
}


def row_inputs(name: str, dtype: str, size: str, width: int = 500) -> dict[str, Operand]:
    """The inputs of an op of rows.yaml."""
    shape = rows(size, width)
    x, weight = Operand(shape, dtype), Operand(shape[1:], dtype, (0.5, 1.5))
    inputs = {
        "weighted_rms_norm": {"x": x, "weight": weight},
        "affine_layer_norm": {"x": x, "weight": weight, "bias": weight},
        "cosine_similarity": {"x": x, "y": x},
        "cross_entropy": {"logits": x, "target": Operand(shape, dtype, (0, 1))},
    }
    return seeded(**inputs[name])


def _calls(dtype: str, size: str) -> Iterator[tuple[str, str, dict[str, Operand]]]:
    for name, layouts in _STANDARD.items():
        for layout in layouts:
            width, axis = _LAYOUTS.get(layout, (0, 0))
            inputs = seeded(x=Operand(rows(size, width) if width else (SIZES[size],), dtype))
            # A scan needs its axis even on a vector, in PyTorch.
            keywords = [f"axis={axis}"] if width or name.startswith("cumulative") else []
            yield f"{name}, {layout}", call(name, inputs, *keywords), inputs
    for name in ("weighted_rms_norm", "cosine_similarity"):
        inputs = row_inputs(name, dtype, size)
        yield name, call(name, inputs), inputs


def cases(size: str) -> Iterator[Case]:
    runners = affordable(size, "opwright", *PEERS)
    for dtype in FLOATS:
        for name, code, inputs in _calls(dtype, size):
            yield Case("reductions", name, dtype, size, code, inputs, runners, slack=SUM_SLACK)
