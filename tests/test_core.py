"""The C core against NumPy: layouts, casts, overlap and ufuncs."""

import itertools
import threading

import numpy as np
import pytest
from core_loops import DTYPES, F2, F4, F8, build_loops, same
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

from opwright_runtime import _core

loops = pytest.fixture(build_loops, scope="module", name="loops")


@pytest.fixture(params=_core.supported_isas())
def isa(request):
    _core.set_isa(request.param)
    yield
    _core.set_isa(_core.supported_isas()[-1])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def scrambled(rng, shape, dtype):
    """Small whole numbers in a random layout: permuted, strided, unaligned or byte-swapped."""
    dtype = dtype.newbyteorder() if rng.random() < 0.15 else dtype
    order = rng.permutation(len(shape)) if rng.random() < 0.5 else np.arange(len(shape))
    steps = [rng.choice([1, 1, 1, 1, 1, -1, 2, 3]) for _ in shape]
    whole = [shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    offset = int(rng.random() < 0.15)
    memory = np.zeros(int(np.prod(whole)) * dtype.itemsize + offset, np.uint8)
    array = memory[offset:].view(dtype).reshape(whole)
    array = array[(*(slice(None, None, step) for step in steps), ...)].transpose(np.argsort(order))
    array[...] = rng.integers(0, 100, shape)
    return array


def random_shape(rng):
    while True:
        shape = rng.choice([1, 2, 3, 5, 16, 37, 70, 300, 600, 5000], rng.integers(0, 5))
        if np.prod(shape) < 100_000:
            return tuple(shape.tolist())


def test_library(loops):
    assert loops.library.text("greeting") == "hello"
    with pytest.raises(KeyError, match="absent"):
        loops.library.address("absent")
    with pytest.raises(OSError, match="absent"):
        _core.Library(loops.path + ".absent")


@pytest.mark.parametrize(
    "changes",
    [{"loop": 0}, {"lanes": 3}, {"lanes": 128}, {"scalars": b"x"}, {"broadcast": "other"}],
    ids=str,
)
def test_a_faulty_plan_is_refused(loops, changes):
    with pytest.raises(ValueError, match="a plan needs"):
        loops.subtract(**changes)


def test_any_layouts_broadcast_as_in_numpy(loops, rng, isa):
    for _ in range(300):
        dtype, shape = [F4, F8][rng.integers(2)], random_shape(rng)
        arrays = []
        for _ in range(2):
            own = [n if rng.random() < 0.8 else 1 for n in shape][rng.choice([0, 0, 1]) :]
            stored = dtype if rng.random() < 0.7 else DTYPES[rng.integers(12)]
            arrays.append(scrambled(rng, own, stored))
        expected = np.subtract(*arrays, dtype=dtype)
        (result,) = loops.subtract(dtype)(arrays)
        same(result, expected)
        layout = np.nditer([*arrays, None], op_dtypes=[None, None, dtype]).operands[2]
        assert result.squeeze().strides == layout.squeeze().strides

        out = scrambled(rng, shape, [dtype, dtype, F2, np.dtype("D")][rng.integers(4)])
        assert loops.subtract(dtype)(arrays, [out])[0] is out
        assert_array_equal(out, np.broadcast_to(expected, shape))


@pytest.mark.parametrize("dtype", "BHILD")
def test_every_element_size_is_moved_whole(loops, rng, isa, dtype):
    dtype = np.dtype(dtype)
    for _ in range(40):
        shape = random_shape(rng)
        x = scrambled(rng, [n if rng.random() < 0.8 else 1 for n in shape], dtype)
        x[...] = x * (1 + 2j) if dtype.kind == "c" else ~x
        out = scrambled(rng, shape, dtype)
        loops.copy(dtype)([x], [out])
        assert_array_equal(out, np.broadcast_to(x, shape))


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@np.errstate(all="ignore")
def test_casts_match_astype(loops, rng, isa):
    for source, target, n in itertools.product(DTYPES, DTYPES, [7, 5000]):
        x = rng.integers(0, 256, n * source.itemsize, np.uint8).view(source)
        if source.kind == "b":
            x = x.view(np.uint8) > 127
        elif source.kind in "fc" and target.kind in "iu":
            limits = np.iinfo(target)
            x = rng.uniform(max(limits.min, -6e4), min(limits.max, 6e4) * 0.99, n).astype(source)
        x[0] = 0
        same(loops.copy(target)([x])[0], x.astype(target))


@np.errstate(all="ignore")
def test_float16_is_rounded_once(loops, isa):
    halves = np.arange(2**16, dtype=np.uint16).view(F2)
    same(loops.copy(F4)([halves])[0], halves.astype(F4))
    finite = np.append(np.sort(halves[np.isfinite(halves)].astype(F8)), 2.0**16)
    for dtype in (F4, F8):
        ties = ((finite[1:] + finite[:-1]) / 2).astype(dtype)
        x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        same(loops.copy(F2)([x])[0].view(np.uint16), x.astype(F2).view(np.uint16))


@pytest.mark.parametrize("n", [3, 3000])
def test_values_pass_through_the_promoted_and_result_dtypes(loops, n):
    plan, x = loops.subtract(F4, via=F2), np.full(n, 0.7, F2)
    same(plan([x, 0.1])[0], x - 0.1)
    same(plan([x, np.full(n, 0.1)])[0], x - 0.1)
    same(plan([x, 1e-3], [np.empty(n)])[0], (x - 1e-3).astype(F8))
    same(plan([x, 1e10])[0], np.full(n, -np.inf, F2))


def test_a_cast_from_bool_takes_any_nonzero_byte_as_true(loops):
    same(loops.copy(F8)([np.array([0, 1, 2, 255], np.uint8).view(bool)])[0], [0.0, 1, 1, 1])


@pytest.mark.parametrize("dtype", DTYPES[1:9], ids=str)
def test_python_ints_must_fit(loops, dtype):
    limits = np.iinfo(dtype)
    for value in (limits.min, limits.max):
        same(loops.copy(dtype)([value])[0], dtype.type(value))
    for value in (limits.min - 1, limits.max + 1, 10**30, -(10**30)):
        with pytest.raises(OverflowError):
            loops.copy(dtype)([value])


def test_scalars_of_every_kind(loops):
    for value in [True, 3, 10**30, 2.5, 1 + 2j, np.longlong(4), *(t.type(1) for t in DTYPES)]:
        same(loops.copy(np.dtype("D"))([value])[0], complex(value))
    for value in ["1", None, [1], np.array(["1"]), np.longdouble(1)]:
        with pytest.raises(TypeError):
            loops.copy(F8)([value])


def test_unread_arguments_shape_the_result(loops):
    same(loops.copy(F8)([2.0, None, np.zeros((2, 3))])[0], np.full((2, 3), 2.0))
    same(loops.subtract()([np.zeros((0, 3)), np.zeros(3)])[0], np.zeros((0, 3)))


def test_broadcast_rules(loops):
    x = np.ones(3)
    same(loops.subtract(broadcast="same_shape")([x, x])[0], x - x)
    same(loops.subtract(broadcast="scalar")([x, np.array(1.0)])[0], x - x)
    cases = [("numpy", x[:2]), ("same_shape", x[:1]), ("same_shape", 1.0), ("scalar", x)]
    for rule, other in cases:
        with pytest.raises(ValueError, match=r"shape|0-d"):
            loops.subtract(broadcast=rule)([x, other])


@pytest.mark.parametrize("n", [5, 100, 301])
def test_out_may_overlap_the_inputs(loops, rng, n):
    views = [
        lambda a: a[:-1, :-1],
        lambda a: a[1:, 1:],
        lambda a: a[:-1, :-1].T,
        lambda a: a[:0:-1, 1:],
        lambda a: a.ravel()[: n * n].reshape(n, n),
        lambda a: a.ravel()[1 : n * n + 1].reshape(n, n),
    ]
    for first, target in itertools.product([*views, lambda a: a[0, :-1]], views):
        memory = rng.random((n + 1, n + 1))
        expected = memory.copy()
        target(expected)[...] = first(memory) - target(memory)
        loops.subtract()([first(memory), target(memory)], [target(memory)])
        same(memory, expected)


def test_every_short_length_and_overlap(loops, rng):
    plan = loops.subtract()
    for n in [*range(1, 70), *range(480, 540), 1024, 1500, 2500]:
        x = rng.random(n)
        same(plan([x, x[::-1].copy()])[0], x - x[::-1])
        same(plan([2, x])[0], 2 - x)
        for start in (0, 1, 2, n + 1):
            memory = rng.random(2 * n + 2)
            expected = memory.copy()
            expected[start : start + n] = memory[1 : n + 1] - memory[1]
            plan([memory[1 : n + 1], memory[1, ...]], [memory[start : start + n]])
            same(memory, expected)


def test_a_faulty_out_is_refused_unwritten(loops):
    memory, plan = np.zeros(40), loops.plan("sum_and_difference", inputs=2, outputs=2)
    x, good = np.ones((3, 3)), memory[:9].reshape(3, 3)
    for message, bad in [
        ("read-only", np.broadcast_to(np.zeros((3, 3)), (3, 3))),
        ("shape", memory[20:23]),
        ("each other", as_strided(memory[20:], (3, 3), (0, 8))),
        ("each other", as_strided(memory[20:], (3, 3), (16, 8))),
        ("two of", memory[8:17].reshape(3, 3)),
    ]:
        with pytest.raises(ValueError, match=message):
            plan([x, x], [good, bad])
        assert not memory.any()


def test_interleaved_outs_do_not_overlap(loops):
    memory, plan = np.zeros(40), loops.plan("sum_and_difference", inputs=2, outputs=2)
    plan([3.0, 1.0], [memory[::2], memory[1::2]])
    same(memory, [4.0, 2.0] * 20)
    woven = as_strided(memory, (3, 2), (16, 24))
    assert plan([7.0, 1.0], [False, woven])[0] is None
    same(woven, np.full((3, 2), 6.0))


@pytest.mark.parametrize("n", [1, 17, 32, 1003, 1024, 100_003])
def test_retry_and_refusal_in_place(loops, n):
    x = np.ones(n)
    x[[n // 2, -1]] = 500
    expected = x / 2
    loops.plan("halve_fast", careful="halve_careful")([x], [x])
    same(x, expected)

    positive = loops.plan("halve_positive")
    same(positive([x], [x])[0], expected / 2)
    x[-1] = 0
    before = x.copy()
    for out in (x, True):
        with pytest.raises(_core.Refused):
            positive([x], [out])
    same(x, before)


def test_64_operands_of_64_axes_on_a_small_stack(loops, rng):
    shapes = [(1,) * 54 + tuple(rng.integers(1, 3, 10)) for _ in range(63)]
    arrays = [rng.integers(0, 9, shape).astype(F4) for shape in shapes]
    results, plan = [], loops.plan("sum_of_63", inputs=63)
    usual = threading.stack_size(64 << 10)
    thread = threading.Thread(target=lambda: results.extend(plan(arrays)))
    thread.start()
    threading.stack_size(usual)
    thread.join()
    same(results[0].squeeze(), sum(arrays).astype(F8).squeeze())


def test_more_elements_than_an_int_counts(loops):
    rows = np.ones((2**16 + 1, 1))
    arguments = [rows, np.broadcast_to(0.0, 2**15)]
    plan = loops.plan("halve_positive")
    rows[-1] = 0
    with pytest.raises(_core.Refused):
        plan(arguments, [False])


def test_a_result_far_larger_than_the_cache(loops):
    x = np.arange(7_000_003.0)
    out = np.zeros(x.size + 2)
    loops.subtract()([x, 1], [out[1:-1]])
    assert np.array_equal(out[1:-1], x - 1)
    assert out[0] == out[-1] == 0


def test_floating_point_flags_do_not_reach_numpy(loops):
    plan = loops.subtract()
    with np.errstate(all="raise"):
        for n in (1, 5000):
            x = np.full(n, np.inf)
            assert np.isnan(_core.make_ufunc("subtract", "", [plan])(x, x)).all()
            assert np.frompyfunc(lambda _, x=x: plan([x, x])[0].size, 1, 1)(0) == n


def test_ufunc(loops, rng):
    plans = [loops.subtract(F4, via=F2), loops.subtract(F4), loops.subtract()]
    ufunc = _core.make_ufunc("minus", "Subtracts.", plans)
    del plans
    assert (ufunc.__name__, ufunc.types) == ("minus", ["ee->e", "ff->f", "dd->d"])
    for dtype in (F2, F4, F8):
        x = rng.integers(0, 9, (40, 70)).astype(dtype)
        same(ufunc(x, x[0]), x - x[0])
        for method, axis in itertools.product(["reduce", "accumulate"], [0, 1]):
            same(getattr(ufunc, method)(x, axis), getattr(np.subtract, method)(x, axis))
    x = np.arange(5000.0) ** 2
    expected = x[1:] - x[:-1]
    same(ufunc(x[1:], x[:-1], out=x[:-1]), expected)
    for n in (1, 5000):
        with pytest.raises(_core.Refused):
            _core.make_ufunc("halve", "", [loops.plan("halve_positive")])(np.zeros(n))
    with pytest.raises(ValueError, match="same arguments"):
        _core.make_ufunc("mixed", "", [loops.subtract(), loops.copy(F8)])
