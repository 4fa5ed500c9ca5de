"""Reductions, scans and fused row formulas, in every layout, against NumPy in higher precision."""

import itertools
import tracemalloc

import numpy as np
import pytest

import opwright
import opwright_ops as ow
from opwright_runtime import _core

CATALOGUE = """
format: 1
package: rowwise
ops:
  later_nonzero:
    doc: Associative, but not commutative.
    inputs: [a, b]
    dtypes: [int32]
    formula: b if b != 0 else a
  last_nonzero:
    doc: The last element that is not zero.
    inputs: [x]
    dtypes: [int32]
    reduce: {op: later_nonzero, identity: 0}
  where_last_nonzero:
    doc: The first place of the last element that is not zero.
    inputs: [x]
    dtypes: [int32]
    result: int64
    reduce: {op: later_nonzero, position: true}
  bare_sum:
    doc: A sum with no identity.
    inputs: [x]
    reduce: {op: add}
    grad: {x: dout}
  bare_dot:
    doc: A fused sum with no identity.
    inputs: [a, b]
    formula: bare_sum(a * b, axis=-1)
  fill_forward:
    doc: Each zero replaced by the last element before it that is not one.
    inputs: [x]
    dtypes: [int32]
    scan: {op: later_nonzero}
  cosine:
    doc: Cosine similarity.
    inputs: [a, b]
    params: {axis: {type: axis, default: -1}}
    formula: sum(a * b, axis=axis) / sqrt(sum(a * a, axis=axis) * sum(b * b, axis=axis))
  weighted_loss:
    doc: An input with one value for each row.
    inputs: [x, target, weight]
    broadcast: none
    formula: weight * (logsumexp(x, axis=-1) - sum(x * target, axis=-1))
  standardise:
    doc: Counts on the reduced axis being the first.
    inputs: [x]
    params: {axis: {type: axis, default: 0}}
    formula: (x - mean(x, axis=axis)) / std(x, axis=axis)
  moments:
    doc: Several outputs, at both levels.
    inputs: [x]
    outputs: [centre, waves]
    formula: |
      centre = mean(x, axis=-1)
      centre, sin(x - centre[..., None])
  declared:
    doc: A gradient that puts the dropped axis back.
    inputs: [x]
    params: {axis: {type: axis, default: -1}}
    formula: sum(exp(x), axis=axis)
    grad:
      x: expand_dims(dout, axis) * exp(x)
  shifted_total:
    doc: A gradient that is the same along each row.
    inputs: [x, shift]
    formula: sum(x + shift, axis=-1)
"""

SHAPES = [
    (),
    (1,),
    (7,),
    (70_001,),
    (3, 5),
    (300, 17),
    (5, 4099),
    (4099, 3),
    (130, 1100),
    (6, 9, 70),
]


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "ops.yaml"
    path.write_text(CATALOGUE)
    return opwright.load(path)


@pytest.fixture
def threads():
    before = _core.get_threads()
    yield _core.set_threads
    _core.set_threads(before)


def sample(shape, dtype="float64", seed=0):
    return np.asarray(np.random.default_rng(seed).normal(size=shape) * 3).astype(dtype)


def layouts(x):
    yield x
    if x.ndim:
        yield np.asfortranarray(x)
        yield np.repeat(x, 2, axis=-1)[..., ::2]
        yield x[::-1].copy()[::-1]
        yield x.astype(x.dtype.newbyteorder())


def axis_choices(ndim):
    tuples = (c for count in range(ndim + 1) for c in itertools.combinations(range(ndim), count))
    return [None, *tuples, *([-1] if ndim else [])]


def softmax(x, axis):
    weights = np.exp(x - x.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


def layer_norm(x, axis):
    return (x - x.mean(axis=axis, keepdims=True)) / np.sqrt(x.var(axis=axis, keepdims=True) + 1e-5)


EXPECTED = {
    "sum": np.sum,
    "max": np.max,
    "min": np.min,
    "mean": np.mean,
    "var": np.var,
    "any": np.any,
    "count_nonzero": np.count_nonzero,
    "vector_norm": lambda x, axis: np.sqrt(np.sum(x * x, axis=axis)),
    "logsumexp": lambda x, axis: np.log(np.sum(np.exp(x), axis=axis)),
    "softmax": softmax,
    "layer_norm": layer_norm,
}


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_axis_of_every_layout(name, dtype):
    tolerance = 40 * np.finfo(dtype).eps
    for shape in SHAPES:
        x = sample(shape, dtype)
        for axis in axis_choices(len(shape)):
            expected = np.asarray(EXPECTED[name](x.astype(np.longdouble), axis=axis))
            scale = {"sum": np.sqrt(x.size), "softmax": 0, "layer_norm": 100}.get(name, 1)
            for view in layouts(x):
                result = getattr(ow, name)(view, axis=axis)
                assert result.shape == expected.shape
                np.testing.assert_allclose(result, expected, tolerance, tolerance * scale)


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float16", "float32", "float64"])
def test_positions_are_the_first_of_equals(name, dtype):
    for shape in SHAPES:
        x = np.rint(sample(shape)).astype(dtype)
        holed = x.copy()
        if holed.dtype.kind == "f":
            holed.reshape(-1)[x.size // 2 :: 37] = np.nan
        for axis, values in itertools.product([None, *range(len(shape))], [x, holed]):
            for view in layouts(np.asarray(values)):
                expected = getattr(np, name)(view, axis=axis)
                np.testing.assert_array_equal(getattr(ow, name)(view, axis=axis), expected)


@pytest.mark.parametrize("include_initial", [False, True])
def test_scans_in_every_layout(include_initial):
    for shape in [*SHAPES[1:], (300_000,), (3000, 40)]:
        x = np.rint(sample(shape)).astype("int32")
        for axis, view in itertools.product(range(len(shape)), layouts(x)):
            expected = np.cumulative_sum(x, axis=axis, include_initial=include_initial)
            for package in (ow, ow.reference) if view is x else (ow,):
                result = package.cumulative_sum(view, axis=axis, include_initial=include_initial)
                np.testing.assert_array_equal(result, expected, strict=True)


def test_an_op_that_is_not_commutative_keeps_its_order(own):
    for shape in [*SHAPES[1:], (300_000,)]:
        x = (sample(shape) * (sample(shape, seed=1) > 6)).astype("int32")
        for view, package in itertools.product(layouts(x), (own, own.reference)):
            nonzero = x[x != 0]
            assert package.last_nonzero(view) == (nonzero[-1] if nonzero.size else 0)
            for axis in range(x.ndim):
                places = np.where(x != 0, np.indices(shape)[axis], 0)
                expected = np.take_along_axis(x, np.maximum.accumulate(places, axis), axis)
                np.testing.assert_array_equal(package.fill_forward(view, axis=axis), expected)
                last = package.last_nonzero(view, axis=axis)
                np.testing.assert_array_equal(last, expected.take(-1, axis))


@pytest.mark.parametrize("name", ["sum", "var", "softmax", "cumulative_sum", "argmax"])
@pytest.mark.parametrize("shape", [(1_000_003,), (3, 300_001), (300_001, 3), (700, 1500)])
def test_bits_do_not_depend_on_the_thread_count(name, shape, threads):
    x = sample(shape, "float32")
    for axis in range(x.ndim):
        results = []
        for count in (1, 2, 3, 7):
            threads(count)
            results.append(getattr(ow, name)(x, axis=axis).tobytes())
        assert len(set(results)) == 1


@pytest.mark.parametrize("shape", [(3, 200_001), (2000, 300)])
def test_bits_of_a_weights_gradient_do_not_depend_on_the_thread_count(shape, threads):
    x, weight = sample(shape, "float32"), sample(shape[-1], "float32")
    results = set()
    for count in (1, 2, 5):
        threads(count)
        _, pullback = ow.vjp(ow.layer_norm, x, weight)
        results.add(pullback(x)[1].tobytes())
    assert len(results) == 1


# Around one vector, four abreast, and a stretch of 32 of those, in each dtype.
WIDTHS = [16, 17, 31, 32, 33, 63, 64, 65, 100, 257, 1023, 1025, 2047, 2048, 2049, 2065, 16385]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_row_has_the_same_bits_wherever_it_stands_and_counts_each_element_once(own, dtype):
    for width in WIDTHS:
        row = np.random.default_rng(width).normal(size=width).astype(dtype)
        rows, exact = np.tile(row, (83, 1)), row.astype(np.longdouble)
        for function, want in [
            (lambda x: ow.sum(x, axis=-1), exact.sum()),
            (lambda x: ow.var(x, axis=-1), exact.var()),
            (lambda x: ow.softmax(x, axis=-1), np.exp(exact) / np.exp(exact).sum()),
            (lambda x: ow.count_nonzero(x > 0, axis=-1), np.count_nonzero(row > 0)),
            (lambda x: own.cosine(x, abs(x)), (exact * abs(exact)).sum() / (exact * exact).sum()),
        ]:
            alone = function(row)
            np.testing.assert_allclose(alone, want, rtol=2e-5, atol=width * 2e-8)
            assert (function(rows) == alone).all(), width


@pytest.mark.parametrize("width", [8, 16, 70, 1000])
def test_a_fold_follows_its_own_op_at_any_length(own, width):
    x = np.zeros((width, 20), np.int32)
    x[0], x[1], x[-1] = 5, 7, 5
    assert own.where_last_nonzero(x[:, 0]) == 0
    assert own.where_last_nonzero(x, axis=0).tolist() == [0] * 20
    assert np.signbit(own.bare_dot(np.full(width, -0.0), np.ones(width)))


def test_a_fused_sum_of_equal_terms_stays_accurate():
    x = np.full((2, 16384), 0.1, np.float32)
    x[:, 1::2] *= -1
    np.testing.assert_allclose(ow.var(x, axis=-1), x[0, 0] * x[0, 0], rtol=6 * 2.0**-23)


@pytest.mark.parametrize("dtype", ["bool", "int8", "int16", "float32", "float64"])
def test_the_first_extreme_is_found_at_every_place(dtype):
    for width in (5, 64, 100, 256, 257, 290, 600):
        x = np.triu(np.ones((width, width), dtype))
        assert ow.argmax(x, axis=-1).tolist() == list(range(width))
        if x.dtype.kind == "f":
            assert ow.argmin(np.where(x, np.nan, x), axis=-1).tolist() == list(range(width))


@pytest.mark.parametrize("shape", [(15, 70), (16, 70), (300, 2100)])
def test_a_costly_scan_is_right_whether_or_not_it_is_turned_over(shape):
    x = np.random.default_rng(0).normal(size=shape)
    want = np.logaddexp.accumulate(x, axis=-1)
    np.testing.assert_allclose(ow.logcumsumexp(x, axis=-1), want, rtol=1e-13, atol=1e-14)


def test_sums_stay_accurate_along_an_outer_axis():
    ones = np.ones((2**25, 2), "float32")
    assert ow.mean(ones, axis=0).tolist() == [1, 1]
    tenths = np.broadcast_to(np.float32(0.1), (2**22, 20))
    np.testing.assert_allclose(ow.sum(tenths, axis=0), 2**22 * np.float64(tenths[0, 0]), 1e-6)


def test_a_running_sum_is_accurate_and_never_steps_down():
    x = np.abs(sample(2**22, "float32")) * (sample(2**22, seed=1) > 0)
    totals = ow.cumulative_sum(x)
    assert (np.diff(totals) >= 0).all()
    np.testing.assert_allclose(totals, np.cumsum(x, dtype="float64"), 2e-6)


FORMULAS = [
    ("cosine", [(40, 300), (40, 300)], {}),
    ("cosine", [(40, 300), (300,)], {}),
    ("cosine", [(3, 20_000), (3, 20_000)], {}),
    ("cosine", [(300, 40), (300, 1)], {"axis": 0}),
    ("cosine", [(5, 6), (5, 1)], {}),
    ("cosine", [(6, 6), (6,)], {"axis": 0}),
    ("weighted_loss", [(6, 50, 30), (6, 50, 30), (50,)], {}),
    ("weighted_loss", [(30, 30), (30,), (30,)], {}),
    ("weighted_loss", [(4, 30), (4, 30), (7, 4)], {}),
    ("weighted_loss", [(2, 40_000), (2, 40_000), ()], {}),
    ("standardise", [(500, 300)], {}),
    ("standardise", [(20, 20)], {"axis": 1}),
    ("moments", [(9, 70)], {}),
    ("declared", [(9, 70, 3)], {"axis": 1}),
    ("shifted_total", [(9, 70), ()], {}),
    ("shifted_total", [(9, 70), (9, 1)], {}),
    ("layer_norm", [(700, 300), (300,), (300,)], {}),
    ("layer_norm", [(3, 20_000), (20_000,), ()], {}),
    ("layer_norm", [(8, 5, 6, 7), (5, 1, 1), (5, 1, 1)], {"axis": (0, 2, 3)}),
    ("layer_norm", [(40, 5, 6), (5, 6), (6,)], {"axis": (1, 2)}),
    ("rms_norm", [(300, 700), (300, 1)], {"axis": 0}),
    ("rms_norm", [(700, 5), (5,)], {}),
    ("softmax", [(3, 20_000)], {}),
    ("log_softmax", [(200, 70)], {"axis": 0}),
    ("std", [(20, 70)], {"axis": 1, "correction": 1}),
    ("max", [(20, 70)], {"axis": 0}),
    ("mean", [(20, 70)], {}),
    ("vector_norm", [(20, 70)], {"axis": 1, "ord": 3}),
]


@pytest.mark.parametrize(("name", "shapes", "params"), FORMULAS)
@pytest.mark.parametrize("order", "CF")
def test_fused_values_and_gradients_equal_the_sequence_of_calls(own, name, shapes, params, order):
    package = own if name in own.__all__ else ow
    inputs = [np.asarray(sample(shape, seed=i), order=order) for i, shape in enumerate(shapes)]
    found = []
    for op in (getattr(package, name), getattr(package.reference, name)):
        result, pullback = ow.vjp(lambda *arrays, op=op: op(*arrays, **params), *inputs)
        outputs = result if isinstance(result, tuple) else (result,)
        douts = tuple(sample(each.shape, seed=9) for each in outputs)
        found.append([*outputs, *pullback(douts if len(douts) > 1 else douts[0])])
    for fused, expected in zip(*found, strict=True):
        atol = 1e-12 * np.abs(expected).max() + 1e-13
        np.testing.assert_allclose(fused, expected, 1e-11, atol, strict=True)


def peak_memory(action):
    action()
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("axis", [0, 1, None])
def test_a_row_op_allocates_no_temporary_of_the_inputs_size(own, axis):
    x, out = sample((1000, 1000)), np.empty((1000, 1000))
    assert peak_memory(lambda: ow.var(x, axis=axis)) < x.nbytes / 20
    assert peak_memory(lambda: ow.softmax(x, axis=axis, out=out)) < x.nbytes / 20
    assert peak_memory(lambda: own.weighted_loss(x, x, x[0])) < x.nbytes / 20


def test_a_weights_gradient_needs_no_temporary_of_the_inputs_size():
    x = sample((1000, 1000))
    _, pullback = ow.vjp(lambda weight: ow.layer_norm(x, weight), x[0])
    dout = ow.asarray(x.copy())
    assert peak_memory(lambda: pullback(dout)) < x.nbytes / 10


def test_out_may_be_the_input():
    x = sample((50, 300))
    expected = ow.softmax(x)
    assert ow.softmax(x, out=x) is x
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("package", [ow, ow.reference])
def test_empty_and_extreme_inputs(package):
    empty = np.zeros((2, 0), "float32")
    assert package.sum(empty, axis=1).tolist() == [0, 0]
    assert package.prod(empty) == 1
    assert package.all(empty) and not package.any(empty)
    assert package.logsumexp(empty, axis=1).tolist() == [-np.inf, -np.inf]
    assert np.isnan(package.mean(empty, axis=1)).all()
    assert package.softmax(empty).shape == (2, 0)
    assert package.cumulative_sum(empty, axis=1, include_initial=True).tolist() == [[0], [0]]
    for scale, dtype in [(1e300, "f8"), (1e-300, "f8"), (1e30, "f4"), (1e-30, "f4")]:
        for ord, expected in [(2, 5), (3, 91 ** (1 / 3)), (-np.inf, 3)]:
            norm = package.vector_norm(np.array([3, -4], dtype) * scale, ord=ord)
            np.testing.assert_allclose(norm, expected * scale, 1e-6)


@pytest.mark.parametrize("package", [ow, ow.reference])
def test_bad_calls_name_the_op(package):
    x = np.ones((2, 3))
    with pytest.raises(np.exceptions.AxisError, match=r"sum.*axis 2"):
        package.sum(x, axis=2)
    with pytest.raises(ValueError, match=r"sum.*repeats"):
        package.sum(x, axis=(0, -2))
    with pytest.raises(ValueError, match=r"max.*no elements"):
        package.max(x[:0], axis=0)
    with pytest.raises(ValueError, match=r"cumulative_sum.*needs an 'axis'"):
        package.cumulative_sum(x)
    with pytest.raises(np.exceptions.AxisError, match=r"^softmax.*axis 2"):
        package.softmax(x, axis=2)
    with pytest.raises(ValueError, match=r"^layer_norm.*'weight' has shape \(2,\)"):
        package.layer_norm(x, np.ones(2))
