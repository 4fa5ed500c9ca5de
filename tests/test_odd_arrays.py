"""Arrays in unusual layouts and classes give what plain ones give, or an error and no write."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose, assert_array_equal
from structural_cases import CASES, label, parts

import opwright_ops as ow


class Subclass(np.ndarray):
    pass


def filled(target, x):
    target[...] = x
    return target


def backwards(x):
    return filled(np.empty_like(x)[(*[slice(None, None, -1)] * x.ndim, ...)], x)


def packed_field(x):
    return filled(np.zeros(x.shape, [("tag", "u1"), ("value", x.dtype)])["value"], x)


def odd_rows(x):
    """Each row is dense, and starts one byte after the last one ends."""
    rows = np.zeros(x.shape[:-1], [("row", x.dtype, x.shape[-1:]), ("tag", "u1")])
    return filled(rows["row"], x)


def unaligned(x):
    return filled(np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape), x)


def swapped(x):
    return x.astype(x.dtype.newbyteorder())


def all_at_once(x):
    return filled(backwards(np.zeros(x.shape, [("", "u1"), ("v", swapped(x).dtype)]).T).T["v"], x)


def subclass(x):
    return x.copy().view(Subclass)


def matrix(x):
    return x.copy().view(np.matrix) if x.ndim == 2 else x.copy()


LAYOUTS = [backwards, packed_field, odd_rows, unaligned, swapped, all_at_once, subclass, matrix]

# One op for each way through the runtime. Each takes two arrays of one shape.
CALLS = {
    "exp": lambda x, y, **out: ow.exp(x, **out),
    "subtract": ow.subtract,
    "less": ow.less,
    "sum": lambda x, y, **out: ow.sum(x, **out),
    "sum down": lambda x, y, **out: ow.sum(x, axis=0, **out),
    "max": lambda x, y, **out: ow.max(x, axis=-1, keepdims=True, **out),
    "argmin": lambda x, y, **out: ow.argmin(x, axis=0, **out),
    "any": lambda x, y, **out: ow.any(x, axis=-1, **out),
    "var": lambda x, y, **out: ow.var(x, axis=-1, **out),
    "scan along": lambda x, y, **out: ow.cumulative_sum(x, axis=-1, **out),
    "scan down": lambda x, y, **out: ow.cumulative_sum(x, axis=0, **out),
    "scan from 0": lambda x, y, **out: ow.cumulative_sum(x, axis=0, include_initial=True, **out),
    "softmax": lambda x, y, **out: ow.softmax(x, **out),
    "logsumexp": lambda x, y, **out: ow.logsumexp(x, axis=0, **out),
    "layer_norm": lambda x, y, **out: ow.layer_norm(x, y, **out),
    "roll": lambda x, y, **out: ow.roll(x, 1, **out),
    "sort": lambda x, y, **out: ow.sort(x, **out),
    "take": lambda x, y, **out: ow.take(x, [2, 0, -1], axis=-1, **out),
    "scatter_add": lambda x, y, **out: ow.scatter_add(x, [2, 0, -1], 0.5, axis=-1, **out),
}
DIFFERENTIABLE = [name for name in CALLS if name not in ("less", "argmin", "any")]
SHAPES = [(3,), (5, 3), (3, 70), (130, 301), (2, 17_001)]


def numbers(shape, dtype="float64", seed=0):
    """Eighths, whose sums are exact in any order."""
    return np.asarray(np.random.default_rng(seed).integers(-8, 8, shape) / 8).astype(dtype)


def close(actual, expected):
    assert (actual.shape, actual.dtype.name) == (expected.shape, expected.dtype.name)
    tolerance = 300 * np.finfo(expected.dtype).eps if expected.dtype.kind == "f" else 0
    assert_allclose(np.asarray(actual), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", CALLS)
def test_inputs_and_outs_in_odd_layouts(name):
    for index, shape in enumerate(SHAPES):
        dtype = ["float32", "float64"][index % 2]
        x, y = numbers(shape, dtype), numbers(shape, dtype, 1)
        expected = CALLS[name](x, y)
        for layout in LAYOUTS:
            result = CALLS[name](layout(x), layout(y))
            assert type(result) is np.ndarray
            close(result, expected)
            out = layout(np.zeros_like(expected))
            assert CALLS[name](x, y, out=out) is out
            close(out, expected)
        repeated = np.broadcast_to(x[:1], shape), np.broadcast_to(y[..., :1], shape)
        close(CALLS[name](*repeated), CALLS[name](*map(np.ascontiguousarray, repeated)))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "complex128"])
def test_folds_of_every_element_size_in_odd_layouts(dtype):
    for shape in SHAPES[1:4]:
        x = np.random.default_rng(0).integers(0, 2, shape).astype(dtype)
        for layout in LAYOUTS:
            for axis in (0, 1):
                for name in ("sum", "cumsum", "all", "count_nonzero"):
                    result = getattr(ow, name)(layout(x), axis=axis)
                    assert_array_equal(result, getattr(np, name)(x, axis=axis), strict=True)


@pytest.mark.parametrize("shape", [(7,), (40, 300)])
def test_any_byte_but_zero_is_true(shape):
    x = np.random.default_rng(0).choice(np.uint8([0, 1, 2, 4, 128, 255]), shape).view(bool)
    plain = x.view(np.uint8) != 0
    calls = [ow.logical_not, ow.bitwise_invert, lambda a: ow.equal(a, a[::-1])]
    calls.append(lambda a: ow.logical_and(a, a[::-1]))
    for name in ("sum", "all", "any", "max", "min", "argmax", "argmin", "count_nonzero", "cumsum"):
        calls += [lambda a, name=name, axis=k: getattr(ow, name)(a, axis=axis) for k in (0, -1)]
    for call in calls:
        assert_array_equal(call(x), call(plain))
    true = np.resize(np.uint8([1, 2, 4]), shape).view(bool)
    assert ow.all(true)
    assert ow.argmax(true) == ow.argmin(true) == 0


@pytest.mark.parametrize("case", CASES, ids=label)
def test_structural_ops_in_odd_layouts(case):
    for layout in LAYOUTS:
        for function in (getattr(ow, case.name),) * 2:  # the second call has a plan
            results = parts(case.call(function, case.map(layout)))
            for actual, expected in zip(results, case.expected(), strict=True):
                close(np.asarray(actual), np.asarray(expected))


@pytest.mark.parametrize("case", CASES, ids=label)
def test_structural_ops_on_repeated_elements(case):
    def repeated(x):
        return np.broadcast_to(x[..., :1], x.shape) if x.ndim else x

    calls = case.map(repeated), case.map(lambda x: repeated(x).copy())
    if case.op.signature.effect == "inplace":  # a broadcast array is read-only
        calls[0][0] = calls[1][0].copy()
    found, expected = (parts(case.call(case.op.function, each)) for each in calls)
    for pair in zip(found, expected, strict=True):
        close(*map(np.asarray, pair))


def gradients(name, x, y, seed):
    tensors = [ow.asarray(each, requires_grad=True) for each in (x, y)]
    result = CALLS[name](*tensors)
    result.backward(seed(numbers(result.shape, result.dtype, 2)))
    return [each.grad.numpy() for each in tensors if each.grad is not None]


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_backward_in_odd_layouts(name):
    for shape in SHAPES[1:4]:
        x, y = numbers(shape), numbers(shape, seed=1)
        expected = gradients(name, x, y, np.asarray)
        for layout in LAYOUTS:
            found = gradients(name, layout(x), layout(y), layout)
            for pair in zip(found, expected, strict=True):
                close(*pair)


def test_memmaps(tmp_path):
    x = numbers((40, 300))
    x.tofile(tmp_path / "x")
    source = np.memmap(tmp_path / "x", x.dtype, "r", shape=x.shape)
    for name, call in CALLS.items():
        expected = call(x, x)
        out = np.memmap(tmp_path / name, expected.dtype, "w+", 3, expected.shape or (1,))
        call(source, source, out=out.reshape(expected.shape))
        close(out.reshape(expected.shape), expected)
    # The pages themselves are read-only, so a write would end the process.
    for name in DIFFERENTIABLE:
        close(gradients(name, source, source, np.asarray)[0], gradients(name, x, x, np.asarray)[0])
    for write in (lambda: ow.fill(source, 0.0), lambda: ow.asarray(source).__iadd__(1.0)):
        with pytest.raises(ValueError, match="read-only"):
            write()


@pytest.mark.parametrize("name", CALLS)
def test_64_dimensions(name):
    x, y = numbers((4, 6)), numbers((4, 6), seed=1)
    deep = [each.reshape(4, *[1] * 62, 6) for each in (x, y)]
    if name == "sort":  # NumPy's own limit
        for op in (ow.sort, ow.argsort):
            with pytest.raises(RuntimeError, match=f"^{op.__name__}: .*up to 32 dimensions"):
                op(deep[0])
        return
    expected = CALLS[name](x, y)
    result = CALLS[name](*deep)
    close(result.reshape(expected.shape), expected)
    out = backwards(np.zeros_like(result))
    close(CALLS[name](*deep, out=out), result)
    if name in DIFFERENTIABLE:
        pairs = zip(
            gradients(name, *deep, np.asarray), gradients(name, x, y, np.asarray), strict=True
        )
        for found, plain in pairs:
            close(found.reshape(plain.shape), plain)


@pytest.mark.parametrize("ndim", [2, 33, 64])
def test_adding_at_repeated_positions_in_many_dimensions(ndim):
    x, indices = np.ones((2, *[1] * (ndim - 2), 3), order="F"), np.array([2, 0, 2])
    assert ow.scatter_add(x, indices, x, axis=-1).ravel().tolist() == [2, 1, 3] * 2
    for pick in (lambda t: t[..., indices], lambda t: ow.take(t, indices, axis=-1)):
        assert ow.grad(lambda t, pick=pick: ow.sum(pick(t)))(x).ravel().tolist() == [1, 0, 2] * 2
    assert (ow.grad(lambda t: ow.sum(ow.repeat(t, indices, axis=-1)))(x) == indices).all()


def test_a_result_of_more_than_64_dimensions_is_refused():
    x = np.zeros((1,) * 40, np.int64)
    for call in (lambda: ow.take(x, x, axis=0), lambda: ow.tensordot(x, x, axes=0)):
        with pytest.raises(ValueError, match="more than 64 axes"):
            call()


def test_64_dimensions_that_cannot_be_merged():
    x = numbers((3,) * 10)[(np.s_[:2],) * 10].transpose(np.random.default_rng(0).permutation(10))
    deep, weight = x.reshape((1,) * 54 + x.shape), ow.asarray(np.ones(2), requires_grad=True)
    close(ow.sum(deep, axis=tuple(range(0, 64, 2))).squeeze(), x.sum(tuple(range(0, 10, 2))))
    ow.sum(ow.rms_norm(deep + 3, weight)).backward()
    close(weight.grad.numpy(), ow.rms_norm(x + 3).sum(tuple(range(9))))


@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (3, 0), (1, 1)])
@pytest.mark.parametrize("name", ["sum", "prod", "mean", "max", "argmax", "all", "cumsum", "var"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_empty_and_0d_arrays(name, shape):
    x = numbers(shape)
    for axis in [*range(len(shape))] or [None] * (name != "cumsum"):
        try:
            expected = np.asarray(getattr(np, name)(x, axis=axis))
        except ValueError:
            with pytest.raises(ValueError, match=name):
                getattr(ow, name)(x, axis=axis)
            continue
        for layout in (np.asarray, swapped, unaligned):
            close(getattr(ow, name)(layout(x), axis=axis), expected)
            close(getattr(ow, name)(x, axis=axis, out=layout(np.ones_like(expected))), expected)
        if expected.dtype.kind == "f":
            slope = ow.grad(lambda t, axis=axis: ow.sum(getattr(ow, name)(t, axis=axis)))(x)
            assert slope.shape == shape


def softmax(x):
    return np.exp(x) / np.exp(x).sum(keepdims=True)


# Each is given the module, which is ours or NumPy. They take arrays of any shape.
SHAPELESS = {
    "exp": lambda xp, x: xp.exp(x),
    "subtract": lambda xp, x: xp.subtract(x, np.float64(2)),
    "softmax": lambda xp, x: softmax(x) if xp is np else ow.softmax(x, axis=None),
    "getitem": lambda xp, x: x[..., None] if xp is np else ow.getitem(x, (..., None)),
    "mask": lambda xp, x: x[x > 0] if xp is np else ow.getitem(x, x > 0),
    "take": lambda xp, x: xp.take(xp.expand_dims(x, 0), np.array([0, -1]), axis=0),
    "take none": lambda xp, x: xp.take(xp.expand_dims(x, 0), np.zeros(0, int), axis=0),
}


@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (3, 0)])
@pytest.mark.parametrize("name", SHAPELESS)
def test_empty_and_0d_arrays_in_other_ops(name, shape):
    x, call = np.full(shape, 0.5), SHAPELESS[name]
    for layout in (np.asarray, swapped, unaligned):
        close(call(ow, layout(x)), np.asarray(call(np, x)))
    slope = ow.grad(lambda t: ow.sum(call(ow, t)))(x)
    step = np.sum(call(np, np.asarray(x + 1e-6)) - call(np, np.asarray(x - 1e-6))) / 2e-6
    assert_allclose(slope, np.full(shape, step), atol=1e-8, strict=True)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.parametrize("shape", SHAPES[1:4])
def test_out_may_overlap_an_input(name, shape):
    size = shape[0] * shape[1]
    for start, step in [(0, 1), (1, 1), (size - 1, 1), (size, -1), (2, 2)]:
        memory = numbers(3 * size + 20 + 2 * shape[1])
        x, y = memory[:size].reshape(shape), memory[3 : size + 3].reshape(shape)
        expected = CALLS[name](x.copy(), y.copy())
        start += expected.size * (step < 0)
        out = memory[start::step][: expected.size].reshape(expected.shape)
        CALLS[name](x, y, out=out)
        close(out, expected)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("kind", [np.asarray, ow.asarray])
def test_a_faulty_out_is_refused_unwritten(name, kind):
    x = numbers((6, 40))
    expected = CALLS[name](x, x)
    memory = np.zeros(expected.size + 1, expected.dtype)
    frozen = memory[1:].reshape(expected.shape)
    frozen.flags.writeable = False
    faults = [(frozen, "read-only"), (memory, "shape")]
    for stride in (0, expected.itemsize // 2) if expected.size > 1 else ():
        faults.append((as_strided(memory, expected.shape, (stride,) * expected.ndim), "share"))
    for out, said in faults:
        with pytest.raises(ValueError, match=said):
            CALLS[name](kind(x), kind(x), out=kind(out))
        assert not memory.any()


@pytest.mark.parametrize("index", [4, -5, 2**31, 2**32 + 1, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("kind", [np.asarray, ow.asarray])
def test_an_index_out_of_range_is_refused_unwritten(index, kind):
    x, out, indices = np.zeros(4), np.ones(3), np.array([0, 1, index])
    for call in [
        lambda: ow.take(kind(x), indices, out=kind(out)),
        lambda: ow.take_along_axis(kind(x), indices, axis=0, out=kind(out)),
        lambda: ow.getitem(kind(x), swapped(indices)),
        lambda: ow.getitem(kind(x), index),
        lambda: ow.setitem(kind(x), indices, value=1.0),
        lambda: ow.scatter_add(kind(x), indices, np.ones(3), out=kind(x)),
    ]:
        with pytest.raises(IndexError):
            call()
        assert not x.any()
        assert out.all()


def test_more_than_2_to_the_31_elements():
    """Pages of zeros that are only read take no memory. The writes at the end take 2 GiB."""
    size = 2**31 + 2**12
    x = np.zeros(size, np.int8)
    x[[5, -2]] = 1, 3
    assert (ow.argmax(x), ow.sum(x, dtype="int8")) == (size - 2, 4)
    assert ow.argmax(x.reshape(-1, 2**12), axis=0)[-2] == size // 2**12 - 1
    assert ow.max(x.reshape(-1, 2**12), axis=1)[-1] == 3
    far = x[:: size - 2]
    assert (ow.add(far, 1).tolist(), ow.cumsum(far[::-1]).tolist()) == ([1, 4], [3, 3])
    assert ow.take(x, np.array([size - 2])) == ow.getitem(x, size - 2) == 3
    assert ow.count_nonzero(np.broadcast_to(True, size)) == size
    assert ow.var(far) == 2.25
    assert ow.setitem(x, np.array([size - 3]), value=2)[-3] == 2
    x = ow.cumsum(x, dtype="int8")
    assert ow.negative(x, out=x)[[4, 5, 2**31, -3, -2]].tolist() == [0, -1, -1, -3, -6]


def test_a_broadcast_too_large_to_count_is_refused():
    x, weight = np.broadcast_to(1.0, (2**40, 1, 2)), np.broadcast_to(1.0, (2**40, 2))
    for call in (ow.subtract, ow.rms_norm):
        with pytest.raises((ValueError, MemoryError)):
            call(x, weight)
