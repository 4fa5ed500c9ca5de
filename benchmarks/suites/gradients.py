"""Cases with gradients: of user formulas, of a chain of small ops, and through each interface."""

from collections.abc import Iterator
from dataclasses import replace

from ..cases import FLOATS, OURS, Case, Operand, seeded
from .elementwise import FORMULAS, affordable, call, vectors
from .reductions import SUM_SLACK, row_inputs

_ELEMENTWISE = ("swiglu", "gelu_tanh", "lennard_jones", "normal_log_density", "black_scholes")
_ROWS = ("weighted_rms_norm", "affine_layer_norm", "cross_entropy")

_LINKS = 50
_CHAINS = {
    "arithmetic": "multiply(add(x, y), y)",
    "operators": "(x + y) * y",
    "functions": "tanh(exp(x)) * y",
}


def _inputs(name: str, dtype: str, size: str) -> dict[str, Operand]:
    if name in FORMULAS:
        return vectors(FORMULAS[name], dtype, size)
    return row_inputs(name, dtype, size)


def cases(size: str) -> Iterator[Case]:
    """The sum of a formula, and its gradient for every input."""
    runners = affordable(size, "opwright", "opwright-tensor", "torch", "torch-compile", "jax")
    for dtype in FLOATS:
        for name in _ELEMENTWISE + _ROWS:
            inputs = _inputs(name, dtype, size)
            code = f"sum({call(name, inputs)})"
            yield Case(
                "gradients", name, dtype, size, code, inputs, runners, "gradient", slack=SUM_SLACK
            )


def tape(size: str) -> Iterator[Case]:
    """The time for one op of a chain on 8 elements, recorded alone and then with its backward."""
    if size != "10":
        return
    runners = ("opwright-tensor", "torch")
    for dtype in FLOATS:
        inputs = seeded(x=Operand((8,), dtype, (0.1, 1)), y=Operand((8,), dtype, (0.8, 0.95)))
        for name, link in _CHAINS.items():
            code = f"for _ in range({_LINKS}):\n    x = {link}\nsum(x)"
            steps = _LINKS * (3 if name == "functions" else 2) + 1
            case = Case("tape", name, dtype, size, code, inputs, runners, steps=steps)
            yield replace(case, name=f"{name}, forward", mode="record")
            yield replace(case, name=f"{name}, forward and backward", mode="gradient")


def interfaces(size: str) -> Iterator[Case]:
    """A user's activation and norm through each interface, against the same text run eagerly."""
    taped = ("opwright-tensor", "opwright-torch", "torch")
    for name in ("gelu_tanh", "weighted_rms_norm"):
        for dtype in FLOATS:
            inputs = _inputs(name, dtype, size)
            code, runners = call(name, inputs), (*OURS, "numpy", "torch")
            case = Case("interfaces", name, dtype, size, code, inputs, runners, slack=SUM_SLACK)
            yield replace(case, name=f"{name}, no gradient")
            yield replace(case, name=f"{name}, forward", mode="record", runners=taped)
            yield replace(
                case,
                name=f"{name}, forward and backward",
                mode="gradient",
                runners=taped,
                inputs=seeded(**inputs, dout=inputs["x"]),
            )
