"""Shape rules and `Op.infer`, against NumPy's results and on symbolic lengths."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from structural_cases import CASES, case, label

import opwright_ops as ow
from opwright_runtime import shapes
from opwright_runtime.inference import Spec
from opwright_runtime.shapes.lengths import agrees

_DATA_DECIDES = ("getitem", "repeat", "nonzero", "unique")


@pytest.mark.parametrize("case", CASES, ids=label)
def test_inference_needs_no_data(case):
    specs = case.op.infer(*case.arguments(case.map(lambda a: Spec(a.shape, a.dtype))))
    for spec, result in zip(specs, case.expected(), strict=True):
        assert spec.dtype == result.dtype
        assert agrees(spec.shape, result.shape)
        assert None not in spec.shape or case.name.startswith(_DATA_DECIDES)


def test_subscripts_follow_numpy():
    draw = random.Random(0)
    pieces = [0, -2, 3, None, ..., True, False, slice(None), slice(1, 9), slice(None, -4, -2)]
    pieces += [np.zeros(each, int) for each in [(), (2,), (3,), (2, 1)]]
    pieces += [np.ones(each, bool) for each in [(), (2,), (3,), (2, 3)]]
    valid = 0
    for _ in range(5000):
        x = np.empty([draw.choice([2, 3]) for _ in range(draw.randrange(5))])
        key = tuple(draw.choices(pieces, k=draw.randrange(5)))
        masked = any(getattr(each, "dtype", None) == np.bool for each in key)
        try:
            expected = x[key].shape
        except IndexError:
            if not masked:  # how many elements a mask picks is in its data
                with pytest.raises(IndexError):
                    shapes.indexed(x.shape, key)
            continue
        found = shapes.indexed(x.shape, key)
        assert agrees(found, expected) if masked else found == expected, (x.shape, key)
        valid += 1
    assert valid > 1500


def spec(*shape, dtype=ow.float32):
    return Spec(shape, np.dtype(dtype))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (case("add", spec("n", 1), spec(None, 3)), ("n", 3)),
        (case("sum", spec("n", 3), axis=1), ("n",)),
        (case("reshape", spec("n", 2, 3), shape=(-1, 6)), ("n", 6)),
        (case("reshape", spec("n", 2, 3), shape=("n", -1)), ("n", 6)),
        (case("reshape", spec("n", 2, 3), shape=(-1, 3)), (None, 3)),
        (case("broadcast_to", spec(1, 3), shape=("n", 3)), ("n", 3)),
        (case("concat", [spec("n", 2), spec("n", 3)], axis=1), ("n", 5)),
        (case("concat", [spec("n", 2), spec("n", None)]), (None, 2)),
        (case("stack", [spec("n"), spec(None)], axis=1), ("n", 2)),
        (case("getitem", spec("n", "m", 4), key=np.s_[:, 1:, -1]), ("n", None)),
        (
            case("getitem", spec("n", 4), key=SimpleNamespace(shape=("k",), dtype=np.dtype("i1"))),
            ("k", 4),
        ),
        (case("take", spec("n", 4), spec("k", dtype=ow.int8), axis=1), ("n", "k")),
        (case("matmul", spec("b", "m", "k"), spec("k")), ("b", "m")),
        (case("tensordot", spec("m", "k"), spec("k", 5), axes=1), ("m", 5)),
        (case("tile", spec("n", 2), repetitions=(1, 3)), ("n", 6)),
        (case("repeat", spec("n", 2), 3, axis=1), ("n", 6)),
        (case("diff", spec("n"), 0.0), ("n",)),
        (case("diff", spec("n")), (None,)),
    ],
    ids=label,
)
def test_symbolic_lengths(call, expected):
    assert call.op.infer(*call.arguments(call.inputs)) == (Spec(expected, ow.float32),)


@pytest.mark.parametrize(
    "call",
    [
        case("matmul", spec("m", "k"), spec("m", "k")),
        case("stack", [spec("n"), spec("m")]),
        case("reshape", spec("n", 6), shape=("n", 4)),
        case("squeeze", spec("n"), axis=0),
        case("unstack", spec("n")),
    ],
    ids=label,
)
def test_symbolic_lengths_that_may_not_fit_are_refused(call):
    with pytest.raises(ValueError, match=rf"^{call.name}: .*has shape \('"):
        call.op.infer(*call.arguments(call.inputs))
