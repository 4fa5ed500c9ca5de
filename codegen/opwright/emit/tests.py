"""The generated tests: for each op a short file that declares the checks which apply to it."""

from opwright_runtime import dtypes

from ..formula.registry import Op, Registry
from ..oracle.truth import differentiated
from .rendering import render, stem


def op_files(op: Op) -> dict[str, str]:
    signature = op.signature
    real = [
        dtype
        for dtype in dtypes.FLOATING
        if dtype in signature.dtypes and set(signature.results(dtype)) & set(dtypes.FLOATING)
    ]
    text = render(
        "test_op.py.j2",
        op=op,
        dtypes=" ".join(dtypes.describe(signature.dtypes)),
        gradient_dtypes=dtypes.describe(real) if op.elementwise and differentiated(op) else [],
        widest=real[-1] if real else None,
    )
    return {f"tests/test_{stem(op.name)}.py": text}


def catalogue_files(registry: Registry, catalogue_path: str) -> dict[str, str]:
    """`catalogue_path` leads from the generated tests to the catalogue."""
    return {"tests/conftest.py": render("conftest.py.j2", registry=registry, path=catalogue_path)}
