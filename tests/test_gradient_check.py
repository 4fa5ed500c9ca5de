"""`check` refuses a gradient that is not the derivative, and no other."""

import re

import pytest
import yaml

from opwright.diagnostics import CatalogueError
from opwright.pipeline import check

LOGISTIC_LOSS = "relu(x) - x * y + log1p(exp(-abs(x)))"


@pytest.fixture
def faults(tmp_path):
    def of(**ops):
        entries = {name: {"doc": "An op.", "inputs": ["x", "y"], **op} for name, op in ops.items()}
        path = tmp_path / "ops.yaml"
        text = yaml.safe_dump({"format": 1, "package": "trial", "ops": entries}, sort_keys=False)
        path.write_text(text)
        try:
            check(path)
        except CatalogueError as error:
            return list(error.diagnostics)
        return []

    return of


@pytest.mark.parametrize(
    "entry",
    [
        {"formula": "x * sin(y)", "grad": {"x": "-dout * sin(y)"}},
        {"formula": "x * sin(y)", "grad": {"x": "dout * sin(x)"}},
        {"formula": "x * sin(y)", "grad": {"x": "1.0001 * dout * sin(y)"}},
        {"formula": "x * sin(y)", "grad": {"x": "sin(y)"}},
        {"formula": "x * sin(y)", "grad": {"x": "zero"}},
        {"formula": "1e-30 * x * y", "grad": {"x": "dout * 2e-30 * y"}},
        {"formula": "a * x + y", "params": {"a": 1.0}, "grad": {"x": "dout"}},
        {"formula": "(x if a else -x) + y", "params": {"a": True}, "grad": {"x": "dout"}},
        {
            "formula": {"float64": "x + y", "float32": "2 * x + y"},
            "dtypes": ["float32", "float64"],
            "grad": {"x": "dout"},
        },
        {"formula": "x * x if x > 500 else y", "grad": {"x": "dout * x if x > 500 else 0"}},
        {"formula": "x * y", "domain": "1000 < x < 1001", "grad": {"x": "dout"}},
        {"formula": "exp(x) + y", "grad": {"x": "dout * out"}},
        {"formula": LOGISTIC_LOSS},
        {"formula": "y if x == 0 else y * expm1(x) / x"},
        {"formula": "(x if x > y else 0 * x + y) + (x if x < y else y)"},
        {"formula": "y * (3 if x == 3 else x)"},
        {
            "kernel": {"c": "j0(x)", "numpy": "1 / 0"},
            "inputs": ["x"],
            "reference": "mp.besselj(0, x)",
            "grad": {"x": "-dout * sin(x)"},
        },
    ],
    ids=str,
)
def test_a_wrong_gradient_is_refused(faults, entry):
    assert "gradient of 'x' of 'f'" in faults(f=entry)[0].message


@pytest.mark.parametrize(
    "entry",
    [
        {"formula": LOGISTIC_LOSS, "grad": {"x": "dout * (sigmoid(x) - y)"}},
        {"formula": "maximum(x, y) + abs(x) + floor(y) + clip(x, -1, 1)"},
        {"formula": "sqrt(x * y)"},
        {"formula": "sqrt(x * x + y * y)"},
        {"formula": "log(x) * y", "domain": "x > 0", "grad": {"x": "dout * y / abs(x)"}},
        {
            "formula": "x * abs(a) + y",
            "params": {"a": 1.0},
            "requires": "a > 0",
            "grad": {"x": "dout * a"},
        },
        {"formula": "erf(x) + y", "grad": {"x": "dout * 1.1283792 * exp(-x * x)"}},
        {"formula": "cos(pi * x) + y", "reference": "mp.cospi(x) + y"},
        {
            "formula": "x - x ** 3 / 6 + y",
            "reference": "sin(x) + y",
            "domain": "abs(x) < 0.5",
            "ulp": 1e13,
        },
        {"formula": "round(x) + y", "grad": {"x": "dout"}, "surrogate": True},
        {"formula": "x * y", "grad": {"x": "none"}},
        {"formula": "x * y", "grad": {"x": {"python": "1 / 0"}}},
    ],
    ids=str,
)
def test_a_right_gradient_passes(faults, entry):
    assert faults(f=entry) == []


def test_callers_inherit_a_surrogate(faults):
    rounding = {"formula": "round(x) + y", "grad": {"x": "dout"}, "surrogate": True}
    assert faults(f=rounding, g={"formula": "f(x, y) * y"}, h={"formula": "g(x, y) ** 2"}) == []


def test_a_fault_is_reported_once_and_not_at_each_caller(faults):
    (fault,) = faults(f={"formula": "x * y", "grad": {"x": "dout"}}, g={"formula": "f(x, y) + 1"})
    assert "of 'f'" in fault.message


def test_the_message_has_the_line_the_point_and_both_values(faults):
    entry = {"inputs": ["x"], "formula": "3 if x == 3 else x"}
    (fault,) = faults(f=entry)
    assert str(fault).splitlines()[1] == "    8 |     formula: 3 if x == 3 else x"
    assert fault.message == (
        "the derived gradient of 'x' of 'f' is 0 at x=3.0, dout=1.5, but the derivative gives 1.5"
    )


SOFTMAX = "w = exp(x * y)\nw / sum(w, axis=-1, keepdims=True)"
LOSS = {
    "inputs": {"x": "Logits.", "y": {"dtypes": "integer"}},
    "shape": "(c),()->()",
    "domain": "0 <= y < size(x, -1)",
    "formula": "logsumexp(x, axis=-1) - take_along_axis(x, y[..., None], axis=-1)[..., 0]",
}
CHOSEN = "astype(arange(size(x, -1)) == y[..., None], x.dtype)"


@pytest.mark.parametrize(
    "entry",
    [
        {
            "formula": SOFTMAX,
            "grad": {"x": "y * out * (dout + sum(dout * out, -1, keepdims=True))"},
        },
        {"formula": SOFTMAX, "grad": {"x": "y * out * (dout - dout * out)"}},
        {"formula": SOFTMAX, "grad": {"x": "y * out * (dout - sum(dout * out, 0, keepdims=True))"}},
        {"formula": "flip(x) * y", "grad": {"x": "dout * y"}},
        {"formula": "sum(relu(x) - relu(-x)) * y"},
        {"inputs": ["x"], "reduce": {"op": "hypot"}, "grad": {"x": "dout * abs(x) / out"}},
        {**LOSS, "grad": {"x": f"dout[..., None] * (softmax(x) + {CHOSEN})"}},
    ],
)
def test_a_wrong_gradient_of_an_op_on_arrays_is_refused(faults, entry):
    (fault,) = faults(f=entry)
    assert re.search(r"of 'x\[.*' of 'f' is \S+ at x=\[.*derivative gives \S+$", fault.message)


@pytest.mark.parametrize(
    "entry",
    [
        {
            "formula": SOFTMAX,
            "grad": {"x": "y * out * (dout - sum(dout * out, -1, keepdims=True))"},
        },
        {"formula": "max(x * y, axis=-1) - max(flip(x * y, axis=-1), axis=-1)"},
        {"formula": "vector_norm(x - y) ** 2 + std(x)"},
        {"formula": "sum(sort(x) * y) + prod(x)"},
        {"formula": "x @ y"},
        {"inputs": ["x"], "reduce": {"op": "hypot"}, "grad": {"x": "dout * x / out"}},
        {**LOSS, "grad": {"x": f"dout[..., None] * (softmax(x) - {CHOSEN})"}},
    ],
)
def test_a_right_gradient_of_an_op_on_arrays_passes(faults, entry):
    assert faults(f=entry) == []


def test_no_kernel_on_arrays_is_run(faults, tmp_path):
    trace = tmp_path / "ran"
    kernel = {"numpy": f"open({str(trace)!r}, 'w')"}
    own = {"inputs": ["x"], "shape": "(n)->(n)", "kernel": kernel, "grad": {"x": "dout"}}
    assert faults(reshape=own, f={"formula": "reshape(x) * y"}) == []
    assert not trace.exists()
