"""Generated tests catch faults that are planted in a catalogue, and pass what is right."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

CATALOGUE = """
format: 1
package: planted
ops:
  band: &exponential
    doc: An op.
    inputs: [x]
    dtypes: [float64]
    kernel:
      c: "x > 5.2 && x < 5.3 ? exp(x) * 1.001 : exp(x)"
      numpy: np.exp(x)
    reference: mp.exp(x)
    grad: {x: dout * out}
  alike:
    <<: *exponential
    kernel:
      c: "x > 5.2 && x < 5.3 ? exp(x) * 1.001 : exp(x)"
      numpy: np.exp(x) * np.where((x > 5.2) & (x < 5.3), 1.001, 1)
  single:
    <<: *exponential
    kernel: {c: (float)exp(x), numpy: np.exp(x)}
    domain: abs(x) < 20
  unreferenced:
    doc: An op.
    inputs: [x]
    dtypes: [float64]
    kernel: {c: "x > 5.2 && x < 5.3 ? x * 2.002 : x * 2", numpy: x * 2}
    grad: {x: dout * 2}
  slope:
    doc: An op.
    inputs: [x]
    dtypes: [float64]
    kernel: {c: x * 2, numpy: x * 2}
    grad: {x: dout * 2.01}
  param_slope: &forgetful
    doc: An op.
    inputs: [x]
    params: {a: 1.0}
    dtypes: [float64]
    kernel: {c: a * x, numpy: a * x}
    grad: {x: dout}
  python_slope:
    <<: *forgetful
    reference: a * x
    grad: {x: {python: dout}}
  tail:
    doc: An op.
    inputs: [x]
    dtypes: [float64]
    formula: tanh(x)
    grad: {x: dout * (1 - out * out)}
    ulp: {value: 4, grad: 16}
  zero:
    doc: An op.
    inputs: [x]
    dtypes: [float64]
    kernel: {c: 0 - x, numpy: 0 - x}
    reference: -x
    grad: none
  law:
    doc: An op.
    inputs: [a, b]
    dtypes: [float32]
    formula: a + 2 * b
    laws:
      - law(a, b) == law(b, a)
  example:
    doc: An op.
    inputs: [x]
    dtypes: [int8]
    result: float64
    formula: x / 3
    examples:
      - {args: [[1, 2]], out: [0.333, 0.666]}
  shape_rule:
    doc: An op.
    inputs: [x]
    dtypes: [float64]
    shape: (m,n)->(m,n)
    kernel: {numpy: x.mT}
    grad: none
  row: &row
    doc: An op.
    inputs: [x]
    dtypes: [float32]
    formula: x / sum(_square(x), axis=-1, keepdims=True)
  _square:
    doc: An op.
    inputs: [x]
    dtypes: [float32]
    kernel: {c: x * x * 1.001f, numpy: x * x}
    reference: x * x
    grad: {x: 2 * dout * x}
  both_rows: &total
    doc: An op.
    inputs: [x]
    dtypes: [float32]
    shape: (n)->()
    kernel: {numpy: "1.001 * x.sum(-1)"}
    reference: sum(x, axis=-1)
    grad: none
  slipped_reference:
    <<: *total
    reference: sum(x, axis=x.ndim)
  deviation:
    <<: *row
    formula: sqrt(mean((x - mean(x)) ** 2))
  row_slope: &running
    doc: An op.
    inputs: [x]
    dtypes: [float64]
    shape: (n)->(n)
    kernel: {numpy: "np.cumsum(x, -1)"}
    grad: {x: {python: "cumulative_sum(dout, axis=-1)"}}
  tiny_slope:
    <<: *running
    kernel: {numpy: "1e-23 * np.cumsum(x, -1)"}
    grad: {x: 1e-23 * dout}
  row_law:
    <<: *row
    formula: cumulative_sum(x, axis=-1)
    laws:
      - row_law(flip(x)) == flip(row_law(x))
  difference: &fold
    doc: An op.
    inputs: [x]
    dtypes: [int32]
    reduce: {op: subtract}
  from_one:
    <<: *fold
    reduce: {op: add, identity: 1}
  no_call:
    <<: *row
    formula: reshape(x, (17, 19))
  lennard_jones:
    doc: Potential energy of two neutral atoms at distance r.
    inputs: [r, epsilon]
    dtypes: [float32]
    params: {sigma: 1.0}
    domain: r > 0 and sigma > 0
    formula: |
      s6 = (sigma / r) ** 6
      4 * epsilon * s6 * (s6 - 1)
    laws:
      - lennard_jones(r, 2 * epsilon, sigma) == 2 * lennard_jones(r, epsilon, sigma)
    examples:
      - {args: [[1.5], 1], out: [-0.3203]}
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """The message of each generated test, by its op and name. It is empty if the test passed."""
    folder = tmp_path_factory.mktemp("planted")
    (folder / "ops.yaml").write_text(CATALOGUE)
    subprocess.run([sys.executable, "-m", "opwright", "generate"], cwd=folder, check=True)
    pytest_run = [sys.executable, "-m", "pytest", "-q", "generated/tests", "--junitxml=report.xml"]
    subprocess.run(pytest_run, cwd=folder, capture_output=True)
    assert not (folder / ".hypothesis").exists()
    return {
        (
            case.get("classname").rpartition("test_")[2],
            re.sub(r"^test_|\[.*", "", case.get("name")),
        ): "".join(each.get("message") for each in case)
        for case in ElementTree.parse(folder / "report.xml").iter("testcase")
    }


@pytest.mark.parametrize(
    ("op", "test", "message"),
    [
        ("band", "values", r"planted\.band\(x=5\.2\d{1,2}\) in float64"),
        ("alike", "values", r"planted\.alike\(x=5\.2\d{1,2}\) in float64"),
        ("unreferenced", "values", r"planted\.unreferenced\(x=5\.2\d{1,2}\) in float64"),
        ("single", "values", r"planted\.single\(x=1\.0\) in float64 is 2\.71828174"),
        ("zero", "values", r"planted\.zero\(x=0\.0\) in float64 is 0\.0"),
        ("slope", "gradients", r"planted\.slope\(x=.* but by finite differences"),
        ("param_slope", "gradients", r"planted\.param_slope\(x=.*a=1\.5\) .* finite differences"),
        ("python_slope", "gradients", r"planted\.python_slope\(x=.*a=1\.5\) .* finite differences"),
        ("tail", "gradients", r"gradient of 'x' of planted\.tail\(x=-?\d{1,2}\.0, "),
        ("law", "laws", r"planted\.law: the law .* is false at a=0\.0, b=1\.0 in float32"),
        (
            "shape_rule",
            "shapes",
            r"shape_rule\(x=\[\[0\.0(, |\], \[)0\.0\]\]\) shows a wrong 'shape'",
        ),
        ("row", "values", r"out\[0\] of planted\.row\(x=\[1\.0\]\) in float32 is 0\.999"),
        ("both_rows", "values", r"planted\.both_rows\(x=\[1\.0\]\) in float32 is 1\.001"),
        ("row_slope", "gradients", r"planted\.row_slope\(x=\[\S+, \S+\]\).* finite differences"),
        ("tiny_slope", "gradients", r"planted\.tiny_slope\(x=\[\S+, \S+\]\).* finite differences"),
        ("slipped_reference", "values", r"'reference' could be worked out for no call: .*axis"),
        ("deviation", "gradients", r"planted\.deviation\(x=\S+\).* is \S*nan.*give a 'grad'"),
        ("row_law", "laws", r"planted\.row_law: the law .* is false at x=\[\S+, \S+\] in"),
        ("difference", "fold", r"planted\.difference: .* not associative: .* x=\[0, 0, 1\]"),
        ("from_one", "fold", r"planted\.from_one: .* identity is wrong: .* x=\[0, 0, 0\]"),
        ("no_call", "values", r"planted\.no_call: no valid call was found .* an example"),
        ("example", "examples", r"says \[0\.333, 0\.666\], but planted\.example gives"),
    ],
)
def test_a_fault_is_caught_at_a_simple_input(outcomes, op, test, message):
    assert re.search(message, outcomes[op, test])


def test_a_correct_formula_passes_every_check_untuned(outcomes):
    own = {test: message for (op, test), message in outcomes.items() if op == "lennard_jones"}
    checks = "examples values layouts promotion refusals graphs laws"
    checks += " gradients forward_mode second_order"
    assert own == dict.fromkeys(checks.split(), "")
