"""The generated tests: for each op a short file that declares the checks which apply to it."""

from opwright_runtime import dtypes

from ..formula.registry import Op, Registry
from ..oracle.truth import differentiated, is_random
from .rendering import render, stem


def op_files(op: Op) -> dict[str, str]:
    real = op.gradient_dtypes
    random = is_random(op)
    text = render(
        "test_op.py.j2",
        op=op,
        dtypes=" ".join(dtypes.describe(op.signature.dtypes)),
        random=random,
        gradient_dtypes=dtypes.describe(real) if differentiated(op) and not random else [],
        widest=real[-1] if real else None,
    )
    return {f"tests/test_{stem(op.name)}.py": text}


def catalogue_files(registry: Registry, catalogue_path: str) -> dict[str, str]:
    """`catalogue_path` leads from the generated tests to the catalogue."""
    return {"tests/conftest.py": render("conftest.py.j2", registry=registry, path=catalogue_path)}
