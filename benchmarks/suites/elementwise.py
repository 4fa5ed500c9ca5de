"""The headline elementwise cases: primitives, activations and fused user formulas."""

from collections.abc import Iterator, Mapping

from ..cases import FLOATS, PEERS, SIZES, Case, Operand, seeded

Spans = Mapping[str, tuple[float, float]]

_ANY, _POSITIVE, _UNIT, _ANGLE = (-3, 3), (0.1, 3), (0.02, 0.98), (-1.2, 1.2)

STANDARD: Mapping[str, Spans] = {
    "add": {"x": _ANY, "y": _ANY},
    "divide": {"x": _ANY, "y": _POSITIVE},
    "pow": {"x": _POSITIVE, "y": _ANY},
    "sqrt": {"x": _POSITIVE},
    "log": {"x": _POSITIVE},
    **{name: {"x": _ANY} for name in ("exp", "sin", "tanh", "erf", "relu", "sigmoid", "gelu")},
}

FORMULAS: Mapping[str, Spans] = {
    "swiglu": {"x": _ANY, "gate": _ANY},
    "gelu_tanh": {"x": _ANY},
    "huber": {"prediction": _ANY, "target": _ANY},
    "focal_loss": {"p": _UNIT, "label": _UNIT},
    "lennard_jones": {"r": (0.9, 3), "epsilon": _POSITIVE},
    "normal_log_density": {"x": _ANY, "mu": _ANY, "sigma": _POSITIVE},
    "haversine": {"lat1": _ANGLE, "lat2": _ANGLE, "dlon": (-2, 2)},
    "black_scholes": {"spot": (80, 120), "strike": (80, 120), "years": _POSITIVE},
}


def call(name: str, inputs: Mapping[str, Operand], *keywords: str) -> str:
    return f"{name}({', '.join([*inputs, *keywords])})"


def vectors(spans: Spans, dtype: str, size: str) -> dict[str, Operand]:
    return seeded(**{name: Operand((SIZES[size],), dtype, span) for name, span in spans.items()})


def affordable(size: str, *runners: str) -> tuple[str, ...]:
    """torch.compile would compile again for the smallest size, where its guards make it last."""
    return tuple(each for each in runners if (each, size) != ("torch-compile", "10"))


def cases(size: str) -> Iterator[Case]:
    runners = affordable(size, "opwright", *PEERS)
    for dtype in FLOATS:
        for name, spans in {**STANDARD, **FORMULAS}.items():
            inputs = vectors(spans, dtype, size)
            yield Case("elementwise", name, dtype, size, call(name, inputs), inputs, runners)
