"""Calls of the structural ops, each with the NumPy code that gives its result."""

from typing import Any, NamedTuple

import numpy as np

import opwright_ops as ow

_RNG = np.random.default_rng(0)
S = np.s_


def reals(*shape):
    return np.asarray(_RNG.standard_normal(shape))


def ints(values):
    return np.array(values, np.int64)


class Case(NamedTuple):
    name: str
    inputs: tuple[Any, ...]  # a list for a variadic one
    params: dict[str, Any]
    numpy: Any = None  # by default, NumPy's function of that name

    @property
    def op(self):
        return getattr(ow, self.name).op

    def call(self, function, inputs):
        args, keywords = [], dict(self.params)
        for spec, value in zip(self.op.signature.inputs, inputs, strict=False):
            if spec.keyword:
                keywords |= {} if value is None else {spec.name: value}
            else:
                args += value if spec.variadic == "star" else [value]
        return function(*args, **keywords)

    def map(self, change):
        """The inputs, each array in them changed."""

        def one(value):
            if isinstance(value, list):
                return [one(each) for each in value]
            return change(value) if isinstance(value, np.ndarray) else value

        return [one(each) for each in self.inputs]

    def arguments(self, inputs):
        """All of the op's inputs and converted params, as its bodies take them."""
        signature = self.op.signature
        padded = [*inputs, *[None] * (len(signature.inputs) - len(inputs))]
        params = [self.params.get(each.name, each.default) for each in signature.params]
        return [tuple(a) if isinstance(a, list) else a for a in padded], self.op.convert(params)

    def expected(self):
        return parts(self.call(self.numpy or getattr(np, self.name), self.map(np.copy)))


def parts(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def case(name, *inputs, numpy=None, **params):
    return Case(name, inputs, params, numpy)


def written(x, key, value):
    x[key] = value
    return x


def added(key):
    def numpy(x, indices, updates, **_):
        np.add.at(x, key, updates)
        return x

    return numpy


def falling(x, axis, descending):
    return np.argsort(-x, axis, stable=True)


_MASK = np.array([[True, False, True], [False, False, True]])
_TIES = np.array([[2.0, 1, 2, 0], [1, 1, 3, 1]])
_KEYS = [1, -1, S[:, 1:], S[None, ..., ::2], S[1, 2, 3], (), _MASK, ints([1, 0, 1])]
_KEYS += [S[:, [0, 2, 0], [1, 1, 1]], S[[0, 1], :, [3, 3]], S[:, :0]]

CASES = [
    case("zeros", shape=(2, 3)),
    case("ones", shape=3, dtype="int8"),
    *(case("full", shape=(2,), fill_value=each) for each in (True, 3, 0.5, 1j)),
    case("eye", n_rows=2, n_cols=4, k=1, numpy=lambda n_rows, n_cols, k: np.eye(2, 4, 1)),
    case("arange", start=4, numpy=lambda start: np.arange(4)),
    case("arange", start=1, stop=0, step=-0.3, numpy=lambda **_: np.arange(1, 0, -0.3)),
    case("linspace", start=0, stop=1j, num=4, endpoint=False),
    case("linspace", start=0, stop=3, num=4),
    case("zeros_like", reals(2, 3), dtype="int16"),
    case("ones_like", reals(2).astype(np.float32)),
    case("full_like", ints([1, 2]), fill_value=7),
    *(case("meshgrid", [reals(2), reals(3), reals(4)], indexing=each) for each in ("xy", "ij")),
    case("meshgrid", [reals(2)]),
    case("tril", reals(2, 3, 4), k=1),
    case("triu", reals(3, 2), k=-1),
    case("astype", reals(3), dtype="float32", numpy=lambda x, dtype: x.astype(dtype)),
    case("assign", reals(2, 3), numpy=np.copy),
    *(case("ascontiguousarray", each) for each in (reals(2, 3).T, reals())),
    case("fill", reals(2, 3), reals(), numpy=np.full_like),
    case("reshape", reals(2, 6), shape=(3, -1, 2)),
    case("reshape", reals(1), shape=()),
    case("broadcast_to", reals(3, 1), shape=(2, 3, 4)),
    case("broadcast_arrays", [reals(3, 1), reals(2), ints(5)]),
    *(case("expand_dims", reals(2, 3), axis=each) for each in (-1, (0, -2), ())),
    case("squeeze", reals(1, 3, 1), axis=(0, -1)),
    *(case("permute_dims", reals(2, 3, 4), axes=each) for each in ((1, -1, 0), None)),
    case("swapaxes", reals(2, 3, 4), axis1=0, axis2=-1),
    case("moveaxis", reals(2, 3, 4, 5), source=(0, -1), destination=(2, 1)),
    case("matrix_transpose", reals(2, 3, 4)),
    *(case("flip", reals(2, 3), axis=each) for each in (None, -1)),
    *(case("unstack", each, axis=-1) for each in (reals(2, 3), reals(2))),
    case("concat", [reals(2, 1), reals(2, 0), reals(2, 3)], axis=-1),
    case("concat", [reals(2, 2), reals(), reals(3)], axis=None),
    case("stack", [reals(2, 3), reals(2, 3)], axis=-2),
    case("vstack", [reals(3), reals(2, 3)]),
    case("hstack", [reals(3), reals()]),
    case("hstack", [reals(2, 1), reals(2, 3)]),
    *(
        case(
            "tile",
            reals(2, 3),
            repetitions=each,
            numpy=lambda x, repetitions: np.tile(x, repetitions),
        )
        for each in ((2,), (2, 1, 3), (0, 1), (1, 1))
    ),
    *(case("repeat", reals(2, 3), 2, axis=each) for each in (None, 0)),
    case("repeat", reals(2, 3), ints([2, 0, 3]), axis=-1),
    case("repeat", reals(0, 3), 2, axis=1),
    case("roll", reals(2, 3), shift=4),
    case("roll", reals(2, 3), shift=(1, -1), axis=(0, 1)),
    case("roll", reals(2, 3), shift=1, axis=(0, 1)),
    *(case("getitem", reals(2, 3, 4), key=each, numpy=lambda x, key: x[key]) for each in _KEYS),
    case("setitem", reals(2, 3), reals(1, 1, 2), key=S[:, 1:], numpy=written),
    case("setitem", reals(2, 3), reals(3), key=_MASK, numpy=written),
    case("setitem", reals(2, 3), 0.5, key=1, numpy=written),
    case("take", reals(4), ints([3, -4, 3])),
    case("take", reals(2, 3), ints([[0, 2], [2, 2]]), axis=-1),
    case("take", reals(2, 3), 1, axis=0),
    case("take_along_axis", reals(2, 3), ints([[0, -1], [1, 1]]), axis=1),
    case("take_along_axis", reals(1, 3), ints([[0], [2]]), axis=-1),
    case("scatter_add", reals(3, 2), ints([2, 2]), reals(2, 1), numpy=added([2, 2])),
    case(
        "scatter_add",
        *(reals(2, 3), ints([[0, 0], [2, -2]]), reals(2, 2)),
        axis=1,
        numpy=added(([[0], [1]], [[0, 0], [2, -2]])),
    ),
    case("sort", reals(3, 4), axis=0),
    case("sort", _TIES, descending=True, numpy=lambda x, descending: -np.sort(-x)),
    case("argsort", _TIES, stable=True),
    *(case("argsort", _TIES, axis=each, descending=True, numpy=falling) for each in (0, 1)),
    case("searchsorted", np.sort(_TIES[0]), _TIES, side="right"),
    case("searchsorted", _TIES[0], _TIES, ints([3, 1, 0, 2])),
    case("nonzero", _MASK),
    *(case(f"unique_{each}", ints([[3, 1], [3, 2]])) for each in ("all", "counts", "inverse")),
    case("unique_values", ints([[3, 1], [3, 2]]), numpy=np.unique),
    case("isin", ints([[3, 1], [0, 2]]), ints([2, 3]), invert=True),
    *(case("diff", reals(2, 4), n=each) for each in (0, 1, 3, 6)),
    case("diff", reals(3, 2), reals(2, 2), reals(), axis=0, n=2),
    case("diff", reals(3), None, reals(2)),
    *(
        case("matmul", reals(*left), reals(*right))
        for left in [(3,), (2, 3), (4, 1, 2, 3)]
        for right in [(3,), (3, 2), (5, 3, 2)]
    ),
    *(case("tensordot", reals(2, 3, 3), reals(3, 3, 4), axes=each) for each in (0, 1, 2)),
    case("tensordot", reals(2, 3, 4, 5), reals(5, 6, 2, 4), axes=([-1, 0, 2], [0, 2, 3])),
    case("vecdot", reals(2, 1, 3), reals(4, 3)),
    case("vecdot", reals(3, 2), reals(4, 3, 1), axis=-2),
]


def label(value):
    return value.name if isinstance(value, Case) else None
