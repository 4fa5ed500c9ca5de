"""The oracle's exact values and derivatives, and the results that it allows."""

import cmath
import math

import mpmath
import numpy as np
import pytest
import yaml

import opwright_ops
from opwright.catalogue.loader import read_catalogue
from opwright.formula.registry import Registry, standard_registry
from opwright.oracle import points, ranges
from opwright.oracle.arithmetic import operate, ufunc
from opwright.oracle.truth import Truth
from opwright.oracle.values import rounded
from opwright.testing.subject import differing

INF, NAN = math.inf, math.nan


@pytest.fixture
def define(tmp_path):
    def truth(dtype="float64", **entry):
        entry = {"doc": "An op.", "inputs": ["x"], "dtypes": [dtype], **entry}
        path = tmp_path / "ops.yaml"
        path.write_text(yaml.safe_dump({"format": 1, "package": "trial", "ops": {"f": entry}}))
        catalogue, faults = read_catalogue(path)
        assert not faults
        op = Registry(catalogue).ops["f"]
        return Truth(op, points.typings(op, dtype)[0], entry.get("params", {}))

    return truth


def standard(name, dtype):
    op = standard_registry().ops[name]
    return Truth(op, points.typings(op, dtype)[0], {})


def allows(truth, result, **point):
    return ranges.holds(truth.expected(point)[0].allowed, result)


@pytest.mark.parametrize(
    ("reference", "x", "value"),
    [
        ("log(1 + exp(x))", 1e300, 1e300),
        ("log(1 + exp(x))", -690.0, 2.171738281389827e-300),
        ("(exp(x) - 1) / x", 1e-300, 1.0),
        ("(1 - cos(x)) / x ** 2", 1e-300, 0.5),
        ("exp(x) - exp(-x)", 1e-300, 2e-300),
        ("x * x / (exp(x) - 1)", 1e-300, 1e-300),
        ("1 - tanh(x)", 300.0, 2 * math.exp(-600)),
        ("x - 7 * floor(x / 7)", 1e300, math.fmod(1e300, 7)),
        ("exp(exp(x))", 1e300, INF),
        ("exp(-exp(exp(x)))", 1e300, 0.0),
        ("sin(x)", 1e22, -0.8522008497671888),
        ("mp.erfc(x)", 1e300, 0.0),
        ("mp.log(mp.ncdf(x))", -(2.0**400), -(2.0**799)),
        ("mp.sin(x)", -0.0, -0.0),
        ("mp.sqrt(x)", -1.0, NAN),
        ("mp.sqrt(x)", -INF, NAN),
        ("mp.log(x)", -INF, NAN),
        ("mp.asin(x)", INF, NAN),
        ("mp.log(x)", -0.0, -INF),
        ("mp.gamma(x)", -0.0, -INF),
        ("mp.gamma(x)", -1.0, NAN),
        ("mp.re(mp.loggamma(x))", -2.0, INF),
        ("mp.atanh(x)", -1.0, -INF),
        ("x ** 0.5", -0.0, 0.0),
        ("1 / x", -0.0, -INF),
        ("x - 2 * mp.pi", 2 * math.pi, -2.4492935982947064e-16),
    ],
)
def test_exact_values(define, reference, x, value):
    (exact,) = define(formula="x", reference=reference).exact({"x": x})
    assert repr(rounded(exact, "float64")) == repr(value)


@pytest.mark.parametrize("reference", ["sin(exp(x))", "mp.besselj(x, x)", "exp(x) % 3"])
def test_what_is_out_of_reach_is_unknown(define, reference):
    assert define(formula="x", reference=reference).exact({"x": 1e300}) == [None]


def test_a_remainder_by_zero_must_be_nan():
    truth = standard("fmod", "float64")
    assert [allows(truth, each, x1=1.0, x2=0.0) for each in (NAN, 0.0)] == [True, False]


def test_the_precision_of_mpmath_is_left_alone(define):
    define(formula="log(1 + x)").exact({"x": 1e-300})
    assert mpmath.mp.prec == 53


@pytest.mark.parametrize("name", ["sqrt", "log", "asin", "acos", "atan", "asinh", "acosh", "atanh"])
@pytest.mark.parametrize("size", [3e-221, 0.5, 2.0])
def test_a_signed_zero_picks_the_side_of_a_cut(name, size):
    truth = standard(name, "complex128")
    for zero in (0.0, -0.0, 4e-115 * size, -4e-115 * size) if size > 0.1 else (0.0, -0.0):
        for x in (complex(s * size, zero) for s in (1, -1)):
            assert allows(truth, getattr(cmath, name)(x), x=x), x
        for x in (complex(zero, s * size) for s in (1, -1)):
            assert allows(truth, getattr(cmath, name)(x), x=x), x


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, "float64") for name in ("add", "subtract", "multiply", "divide", "remainder")),
        *(
            (name, dtype)
            for name in ("add", "multiply", "floor_divide", "remainder")
            for dtype in ("int8", "uint64")
        ),
        ("bitwise_left_shift", "int32"),
        ("bitwise_right_shift", "int32"),
    ],
)
def test_operators_agree_with_numpy_at_special_values(name, dtype):
    left, right = (each.ravel() for each in np.meshgrid(*[points.specials(dtype)] * 2))
    exact = [operate(name, dtype, pair) for pair in zip(left.tolist(), right.tolist(), strict=True)]
    found = [rounded(each, dtype) for each in exact] if dtype == "float64" else exact
    with np.errstate(all="ignore"):
        assert not differing(np.array(found, dtype), ufunc(name)(left, right)).any()


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_rounding_agrees_with_numpy(dtype):
    numbers = points.anywhere(np.random.default_rng(0), "float64", 2000, [65520.0, 2.0**-25])
    with np.errstate(over="ignore"):
        expected = numbers.astype(dtype)
    found = np.array([rounded(each, dtype) for each in numbers.tolist()], dtype)
    assert not differing(found, expected).any()


def test_a_stated_bound_is_strict(define):
    truth, ulp = define(formula="x * 3", ulp=2), 2.0**-51
    assert [allows(truth, 3 + n * ulp, x=1.0) for n in (-3, -2, 2, 3)] == [False, True, True, False]
    assert allows(truth, -0.0, x=-0.0)
    assert not allows(truth, 0.0, x=-0.0)


def test_a_floor_makes_the_bound_absolute(define):
    truth = define(formula="x * 3", ulp={"value": 2, "floor": 1})
    assert allows(truth, -4e-16, x=1e-30)
    assert not allows(truth, 5e-16, x=1e-30)


def test_float16_is_rounded_once():
    truth = standard("exp", "float16")
    nearest = np.float16(math.e)
    assert allows(truth, float(nearest), x=1.0)
    assert not allows(truth, float(np.nextafter(nearest, np.float16(3))), x=1.0)


def test_a_complex_bound_is_normwise():
    truth = standard("exp", "complex128")
    assert allows(truth, complex(1, 2e-16), x=1e-30j)
    assert not allows(truth, complex(1, 1e-13), x=1e-30j)


@pytest.mark.parametrize(
    ("formula", "steps"),
    [
        ("(1 - cos(x)) / x ** 2", lambda x: (1 - np.cos(x)) / (x * x)),
        ("log(1 + exp(x))", lambda x: np.log(1 + np.exp(x))),
        ("sqrt(x * x + 1) - x", lambda x: np.sqrt(x * x + 1) - x),
        ("floor(x * 0.1) + (x / 3) % 0.7", lambda x: np.floor(x * 0.1) + (x / 3) % 0.7),
        ("tan(x * pi)", lambda x: np.tan(x * math.pi)),
        ("x if x * 0.1 > 0.3 else -x", lambda x: np.where(x * 0.1 > 0.3, x, -x)),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_carried_bounds_admit_the_formula_and_little_else(define, formula, steps, dtype):
    truth = define(dtype, formula=formula)
    x = np.append(points.draw(truth, np.random.default_rng(1), 150)["x"], np.array(3, dtype))
    with np.errstate(all="ignore"):
        for each, result in zip(x.tolist(), steps(x).tolist(), strict=True):
            assert allows(truth, result, x=each), each
    x = np.array([0.6, 1.3, 2.2, 4.4], dtype)
    for each, result in zip(x.tolist(), steps(x).tolist(), strict=True):
        assert not allows(truth, result * (1.001 if dtype == "float32" else 1 + 1e-11), x=each)


def test_a_formula_is_held_to_its_reference(define):
    truth = define(formula="x * 0.333", reference="x / 3")
    assert allows(truth, 1.0, x=3.0)
    assert not allows(truth, 3 * 0.333, x=3.0)


@pytest.mark.parametrize(
    ("name", "point", "slope"),
    [
        ("tanh", {"x": 300.0}, 1.0601586212017243e-260),
        ("sin", {"x": 1e22}, math.cos(1e22)),
        ("cos", {"x": 0.0}, 0.0),
        ("divide", {"x1": 1.5e308, "x2": 1.0}, 1.0),
        ("logaddexp", {"x1": 5e-324, "x2": 0.0}, 0.5),
        ("remainder", {"x1": 1.0, "x2": 3 * 2.0**-1000}, 1.0),
    ],
)
def test_derivatives(name, point, slope):
    found = standard(name, "float64").derivative({**point, "dout": 2.0}, next(iter(point)))
    assert rounded(found, "float64") == 2 * slope


def test_a_wider_result_or_input_keeps_what_would_underflow_in_the_dtype_of_the_call(define):
    wide = define("float32", formula="1 - tanh(astype(x, float64))", result="float64")
    (exact,) = wide.exact({"x": 200.0})
    assert rounded(exact, "float64") == pytest.approx(2 * math.exp(-400), rel=1e-15, abs=0)
    mixed = define("float32", inputs={"x": "Any.", "y": {"dtypes": "float64"}}, formula="tanh(y)")
    slope = mixed.derivative({"x": 1.0, "y": 100.0, "dout": 1.0}, "y")
    assert rounded(slope, "float64") == pytest.approx(4 * math.exp(-200), rel=1e-15, abs=0)


def test_the_sign_of_nan_is_unknown_but_a_nan_still_spreads(define):
    truth = define(inputs=["x", "y"], formula="y", reference="-y if mp.sign(x) < 0 else y")
    assert truth.exact({"x": NAN, "y": 2.0}) == [None]
    assert math.isnan(truth.exact({"x": NAN, "y": NAN})[0])
    for reference in ("mp.sign(x)", "(1 if mp.sign(x) < 0 else 2) - x"):
        assert math.isnan(define(formula="x", reference=reference).exact({"x": NAN})[0])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("package", [opwright_ops, opwright_ops.reference])
def test_the_kernels_read_the_sign_bit_of_nan_although_the_oracle_cannot(package, dtype):
    negative = np.arange(70) % 3 == 0
    signs = np.where(negative, -1, 1).astype(dtype)
    nans = np.copysign(np.full(70, NAN, dtype), signs)
    assert package.signbit(nans).tolist() == negative.tolist()
    assert package.copysign(np.ones_like(signs), nans).tolist() == signs.tolist()


@pytest.mark.parametrize("name", ["abs", "sqrt", "floor", "cbrt"])
def test_there_is_no_derivative_at_a_kink_a_jump_or_an_edge(name):
    assert standard(name, "float64").derivative({"x": 0.0, "dout": 1.0}, "x") is None


def test_narrow_domains_are_filled(define):
    names = list("abcdef")
    domain = " and ".join(f"0.2 < {name} < 0.3" for name in names)
    columns = points.draw(
        define(inputs=names, formula="a", domain=domain), np.random.default_rng(0), 200
    )
    assert points.length(columns) > 50
    assert all(((each > 0.2) & (each < 0.3)).all() for each in columns.values())
