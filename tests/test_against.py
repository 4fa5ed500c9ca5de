"""`opwright test --against` tells what another implementation gets right, lacks and gets wrong."""

import re
import subprocess
import sys

import pytest

CATALOGUE = """
format: 1
package: spec
ops:
  growth: &unary
    doc: An op.
    inputs: [x]
    dtypes: [float32, float64]
    formula: expm1(x)
    ulp: {value: 4, grad: 16}
    aliases: [grow]
  naive: &plain
    <<: *unary
    aliases: []
  single: *plain
  banded: *plain
  zero: *plain
  widened: *plain
  picky: *plain
  broken: *plain
  slope: *plain
  sinh:
    <<: *plain
    formula: (exp(x) - exp(-x)) / 2
    domain: 0.5 < x < 1
    ulp: {value: 16, grad: 16}
    dtypes: [float32]
  gap:
    doc: An op.
    inputs: [a, b]
    dtypes: [float64]
    formula: a - b
  scaled:
    doc: An op.
    inputs: [x, s]
    dtypes: [float32]
    broadcast: scalar
    formula: x * s
    grad: none
  total: &reduction
    doc: An op.
    inputs: [x]
    params: {axis: {type: axis, default: -1}}
    dtypes: [float64]
    formula: sum(x, axis=axis)
    examples:
      - {args: [[1.0, 2.0]], out: 3.0}
  shifted: *reduction
"""

BACKEND = """
import numpy as np

class Dual(np.ndarray):
    slope = None

def _unary(value, slope=np.exp):
    def function(x):
        x = np.asarray(x, None if x.dtype.kind == "f" else float)
        out = np.asarray(value(x)).view(Dual)
        out.slope = slope(x)
        return out
    return function

def vjp(f, *args):
    out = f(*args)
    return out, lambda dout: [dout * out.slope]

def _only_double(x):
    if x.dtype != np.float64:
        raise NotImplementedError("no kernel")
    return np.expm1(x)

def _picky(x):
    if (x < -5).any():
        raise ValueError("too low")
    return np.expm1(x)

grow = _unary(np.expm1)
naive = _unary(lambda x: np.exp(x) - 1)
single = _unary(_only_double)
banded = _unary(lambda x: np.where((x > 5.2) & (x < 5.3), np.expm1(x) * 1.001, np.expm1(x)))
zero = _unary(lambda x: np.expm1(x) + 0)
widened = _unary(lambda x: np.expm1(x).astype(float))
picky = _unary(_picky)
broken = _unary(lambda x: 1 // 0)
slope = _unary(np.expm1, lambda x: np.expm1(x) + 1)

def gap(a, b):
    return a - b if np.shape(a) == np.shape(b) else a

def scaled(x, s):
    return x * s

def total(x, axis=-1):
    return x.sum(axis)

def shifted(x, axis=-1):
    return x.sum(axis) + (x > 2).any(axis)
"""


def against(folder, module, *arguments):
    command = [sys.executable, "-P", "-m", "opwright", "test", "--against", module, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def differences(output):
    return dict(re.findall(r"^(\w+: \w+)\n((?:  .*\n)+)", output, re.M))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("against")
    (folder / "ops.yaml").write_text(CATALOGUE)
    (folder / "faulty.py").write_text(BACKEND)
    return folder


@pytest.fixture(scope="module")
def output(folder):
    done = against(folder, "faulty")
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("where", "pattern"),
    [
        ("naive: values", r"faulty.naive\(x=\S+\) in float32 is .*\n  +exact"),
        ("banded: values", r"x=5\.2\d?\)"),
        ("zero: special", r"faulty.zero\(x=-0.0\) in float32 is 0.0"),
        ("widened: dtypes", "gives float64, not float32"),
        ("picky: values", r"x=-[\d.]{3,4}\) in float32 raises ValueError: too low"),
        ("broken: values", "raises ZeroDivisionError"),
        ("slope: gradients", r"the gradient of 'x' of faulty.slope\(x=-"),
        ("gap: shapes", "faulty.gap"),
        ("shifted: values", r"faulty.shifted\(x=\[3.0\]\) in float64 is 4.0 .*but 3.0"),
    ],
)
def test_a_faulty_back_end_is_caught(output, where, pattern):
    assert re.search(pattern, differences(output)[where])


def test_a_fault_shows_in_its_own_column_alone(output):
    assert re.search(r"^growth +ok +ok +ok +ok +- +ok$", output, re.M)
    assert re.search(r"^zero +ok +DIFFERS +ok +ok +- +ok$", output, re.M)
    assert re.search(r"^slope +ok +ok +ok +ok +- +DIFFERS$", output, re.M)
    assert re.search(r"^scaled +ok +ok ", output, re.M)
    assert re.search(r"^total +ok +ok +ok +ok +ok ", output, re.M)


def test_what_is_lacking_is_listed_and_does_not_fail(folder, output):
    assert re.search(r"^single( +(ok|-)){6} +float32$", output, re.M)
    assert "\nmissing: sinh\n" in output
    assert against(folder, "faulty", "--op", "single", "--op", "sinh").returncode == 0


def test_a_module_with_none_of_the_ops_fails(folder):
    assert against(folder, "json").returncode == 1


def test_a_module_that_cannot_be_imported_is_wrong_usage(folder):
    done = against(folder, "no_such_module")
    assert done.returncode == 2
    assert "cannot import 'no_such_module'" in done.stderr


def standard(request, module, *ops):
    return against(request.config.rootpath, module, *(f"--op={each}" for each in ops))


def test_pytorch_loses_the_tail_of_the_gradient_of_tanh(request):
    pytest.importorskip("torch")
    done = standard(request, "torch", "tanh")
    assert done.returncode == 1
    found = differences(done.stdout)["tanh: gradients"]
    x, error = re.search(r"torch.tanh\(x=(\S+)\) in float32 .*error: +(\S+)", found, re.S).groups()
    assert abs(float(x)) >= 5
    assert float(error) > 50_000


def test_numpy_agrees_where_it_should(request):
    done = standard(request, "numpy", "subtract", "reshape", "mean")
    assert done.returncode == 0, done.stdout
    assert "numpy: 3 agree, 0 differ, 0 missing" in done.stdout


def test_jax_is_differentiated(folder):
    pytest.importorskip("jax")
    done = against(folder, "jax.numpy")
    assert re.search(r"^sinh +ok( +\S+){4} +ok$", done.stdout, re.M), done.stdout
