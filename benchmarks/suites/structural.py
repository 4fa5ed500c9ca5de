"""Ops that move data without computing on it, where the goal is to add nothing to NumPy's time."""

import ast
from collections.abc import Iterator

from ..cases import SIZES, Case, Operand, rows, seeded

_CALLS = {
    "reshape": "reshape(x, (-1,))",
    "permute_dims": "permute_dims(x, (1, 0))",
    "swapaxes": "swapaxes(x, 0, 1)",
    "expand_dims": "expand_dims(x, axis=0)",
    "broadcast_to": "broadcast_to(x, (2, {height}, {width}))",
    "flip": "flip(x, axis=0)",
    "getitem, slice": "getitem(x, slice(None, None, 2))",
    "getitem, mask": "getitem(x, mask)",
    "take": "take(v, indices, axis=0)",
    "concat": "concat([x, y], axis=0)",
    "stack": "stack([x, y], axis=0)",
    "tile": "tile(x, (2, 1))",
    "repeat": "repeat(x, 2, axis=0)",
    "roll": "roll(x, 1, axis=1)",
    "tril": "tril(x)",
    "ascontiguousarray": "ascontiguousarray(transposed)",
    "astype": "astype(x, float32)",
    "zeros": "zeros(({height}, {width}))",
    "full_like": "full_like(x, 2.5)",
    "arange": "arange({count})",
    "sort": "sort(x, axis=-1)",
    "argsort": "argsort(x, axis=-1)",
    "nonzero": "nonzero(mask)",
    "unique_counts": "unique_counts(indices)",
    "matmul": "matmul(x, transposed)",
}


def cases(size: str) -> Iterator[Case]:
    count, shape = SIZES[size], rows(size, 4000)
    matrix = Operand(shape, "float64")
    operands = seeded(
        x=matrix,
        y=matrix,
        v=Operand((count,), "float64"),
        transposed=Operand(shape, "float64", view=".T"),
        mask=Operand(shape, "bool"),
        indices=Operand((count,), "int64", (0, count)),
    )
    runners = ("opwright", "numpy")
    for name, call in _CALLS.items():
        code = call.format(height=shape[0], width=shape[1], count=count)
        used = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
        inputs = {key: each for key, each in operands.items() if key in used}
        yield Case("structural", name, "float64", size, code, inputs, runners, streams=False)
