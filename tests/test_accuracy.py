"""`opwright accuracy` names the steps that lose digits, and leaves sound formulas alone."""

import re
import subprocess
import sys

import mpmath
import numpy as np
import pytest

import opwright_ops
from opwright.accuracy import measure, why_not_measured
from opwright.formula.registry import standard_registry

CATALOGUE = """\
format: 1
package: lossy
constants: {h: 6.62607015e-34, c: 299792458.0, k: 1.380649e-23}
ops:
  planck:
    doc: An op.
    inputs: [wavelength, T]
    dtypes: [float32]
    domain: wavelength > 0 and T > 0
    formula: 2*h*c**2 / wavelength**5 / (exp(h*c/(wavelength*k*T)) - 1)
  versine: &unary
    doc: An op.
    inputs: [x]
    dtypes: [float32, float64]
    formula: (1 - cos(x)) / x ** 2
  caller:
    <<: *unary
    formula: 3 * versine(2 * x)
  softsign:
    <<: *unary
    formula: x / (1 + abs(x))
  constant:
    <<: *unary
    formula: x * (h * h) / h / h
  short:
    doc: An op.
    inputs: [x]
    dtypes: [float64]
    kernel: {c: (float)exp(x), numpy: np.exp(x)}
    reference: mp.exp(x)
    grad: {x: dout * exp(x)}
  bell:
    <<: *unary
    formula: exp(-x * x / 2) / sqrt(2 * pi)
  wave:
    <<: *unary
    formula: sin(1000 * x)
  well:
    <<: *unary
    domain: x > 0
    formula: |
      s6 = (1 / x) ** 6
      4 * s6 * (s6 - 1)
  norm:
    <<: *unary
    inputs: [x, y]
    formula: sqrt(x * x + y * y)
  promised:
    <<: *unary
    formula: exp(x) - 1
    ulp: 4
  variance:
    <<: *unary
    formula: mean(x * x) - mean(x) ** 2
  unknown:
    doc: An op.
    inputs: [x]
    dtypes: [float32]
    kernel: {c: x * 2, numpy: x * 2}
    grad: {x: dout * 2}
"""


@pytest.fixture(scope="module")
def accuracy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("accuracy")
    (folder / "ops.yaml").write_text(CATALOGUE)

    def run(*arguments):
        command = [sys.executable, "-m", "opwright", "accuracy", *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)

    return run


@pytest.fixture(scope="module")
def reports(accuracy):
    done = accuracy()
    assert done.returncode == 1, done.stderr
    return {each.partition(":")[0]: each for each in done.stdout.split("\n\n")}


def diagnostics(report):
    """The level, the message, the source that is marked, and the hint of each."""
    found = []
    pattern = r"^ops.yaml:(\d+):(\d+): (\w+): (.*)\n.*\n +\| +(\^+) ?(.*)$"
    for line, column, level, message, marks, hint in re.findall(pattern, report, re.M):
        marked = CATALOGUE.splitlines()[int(line) - 1][int(column) - 1 :][: len(marks)]
        found.append((level, message, marked, hint))
    return found


def told(report, level, words, source, hint=""):
    return any(
        (each[0], each[2]) == (level, source) and words in each[1] and hint in each[3]
        for each in diagnostics(report)
    )


def test_textbook_planck_is_caught(reports):
    exponential = "exp(h*c/(wavelength*k*T))"
    assert told(reports["planck"], "warning", "cancels", f"{exponential} - 1", "expm1(a)")
    assert told(reports["planck"], "warning", "overflows", exponential, "expm1(-a)")
    assert told(reports["planck"], "warning", "underflows", "wavelength**5")


@pytest.mark.parametrize("name", ["versine", "caller"])
def test_cancellation_is_placed_in_the_formula_that_has_it(reports, name):
    words = "cancels in float32 and float64"
    assert told(reports[name], "warning", words, "1 - cos(x)", "2 * sin(a / 2) ** 2")


def test_the_evidence_is_true(reports):
    message = diagnostics(reports["versine"])[0][1]
    x, result, exact = re.search(r"x=(\S+) the value is (\S+), not (\S+)", message).groups()
    x = float(np.float32(x))
    assert float(exact) == pytest.approx(2 * (np.sin(x / 2) / x) ** 2, rel=1e-7)
    assert abs(float(result) / float(exact) - 1) > 1e-3


def test_other_losses_are_placed(reports):
    assert told(reports["softsign"], "warning", "derived gradient", "x / (1 + abs(x))", "'grad'")
    assert told(reports["constant"], "warning", "underflows in float32", "h * h")
    assert told(reports["short"], "warning", "loses accuracy in float64", "kernel")


@pytest.mark.parametrize("name", ["bell", "wave", "well", "norm"])
def test_a_sound_formula_raises_no_alarm(reports, name):
    assert "float32  value" in reports[name]
    assert {each[0] for each in diagnostics(reports[name])} <= {"note"}


@pytest.mark.parametrize("name", ["wave", "well"])
def test_an_ill_conditioned_function_is_marked_so(reports, name):
    assert re.search(r"float32  value +- +[\d.e+]+\*", reports[name])
    assert "* ill-conditioned" in reports[name]


def test_an_extreme_input_is_only_a_note(reports):
    ((level, message, _, hint),) = diagnostics(reports["norm"])
    assert level == "note"
    assert "at extreme values only" in message
    assert "hypot(a, b)" in hint


def test_only_a_broken_bound_fails(accuracy, reports):
    assert told(reports["promised"], "error", "breaks its bound of 4 ULP in float32", "ulp")
    assert accuracy("--op", "versine").returncode == 0
    assert accuracy("--op", "versin").returncode == 2


def test_a_reduction_is_measured(reports):
    row = re.search(r"float32  value +- +(\S+) +x=\[.*?\]+  +(\S+) ", reports["variance"])
    assert float(row[1]) < 1000 < float(row[2])  # an offset of 1000 cancels


def test_an_op_with_no_reference_is_said_not_to_be_measured(reports):
    assert reports["unknown"].startswith("unknown: not measured")


def test_a_finding_is_the_error_at_its_point():
    found = measure(standard_registry().ops["tanh"], opwright_ops)
    assert {(each.dtype, each.part) for each in found} >= {
        ("float32", "grad"),
        ("float64", "value"),
    }
    assert not any(each.breach for each in found)
    (worst,) = (each for each in found if (each.dtype, each.part) == ("float32", "value"))
    result = opwright_ops.tanh(np.float32(worst.point["x"]))
    with mpmath.workprec(100):
        exact = mpmath.tanh(worst.point["x"])
        error = abs(float(result) - exact) / 2.0 ** (mpmath.frexp(exact)[1] - 24)
    assert worst.ulp == pytest.approx(float(error), abs=1e-5)
    assert 0.5 < worst.ulp <= 4


def test_an_op_with_no_floating_result_has_no_findings():
    op = standard_registry().ops["less"]
    assert measure(op, opwright_ops) == []
    assert why_not_measured(op) == "it has no floating result"


@pytest.mark.parametrize(("dtype", "x"), [("float16", 16.25), ("float32", 128.25)])
def test_the_slope_of_exp2_outlasts_its_value(dtype, x):
    gradient = opwright_ops.grad(opwright_ops.exp2)(np.array(x, dtype))
    assert float(gradient) == pytest.approx(np.log(2) * 2.0**x, rel=4 * float(np.finfo(dtype).eps))
