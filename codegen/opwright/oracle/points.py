"""Draws params and points for an op: over every exponent, at special values, inside its domain."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from opwright_runtime import dtypes
from opwright_runtime.params import Param
from opwright_runtime.signature import Typing

from ..formula.nodes import walk
from ..formula.registry import Op
from .estimate import Array, Columns, estimate
from .exact import evaluate
from .truth import Truth
from .values import FORMATS

# Gives some values of a dtype, knowing the op's landmarks.
Draw: TypeAlias = Callable[[np.random.Generator, str, int, Sequence[float]], Array]

_REPAIR_ROUNDS = 24


def specials(dtype: str, landmarks: Sequence[float] = ()) -> Array:
    """The values at which kernels most often go wrong, simplest first."""
    marks = [sign * each for each in landmarks for sign in (1, -1)]
    if dtype in dtypes.COMPLEX:
        ends = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -2.0, math.inf, -math.inf, math.nan]
        return np.array([complex(*pair) for pair in itertools.product(ends, ends)], dtype)
    low, high = dtypes.limit("dtype_min", dtype), dtypes.limit("dtype_max", dtype)
    if dtype not in dtypes.FLOATING:
        bits = int(dtypes.limit("dtype_bits", dtype))
        near = [int(each) + step for each in marks for step in (0, 1, -1)]
        numbers = [0, 1, -1, 2, -2, 3, 7, bits - 1, bits, bits + 1, low, low + 1, high - 1, high]
        return np.array([n for n in dict.fromkeys(numbers + near) if low <= n <= high], dtype)
    info = np.finfo(dtype)
    sizes = [0.0, 1.0, math.inf, 0.5, 2.0, 3.0, high, info.tiny, info.smallest_subnormal]
    signed = [sign * float(each) for each in sizes for sign in (1, -1)]
    with np.errstate(all="ignore"):
        exact = np.array([m for m in marks if abs(m) <= high], dtype)
        beside = [np.nextafter(exact, np.array(end, dtype)) for end in (low, high)]
    return np.concatenate([np.array([*signed, math.nan], dtype), exact, *beside])


def anywhere(rng: np.random.Generator, dtype: str, count: int, landmarks: Sequence[float]) -> Array:
    """Values of every size, and more of them where functions do most."""
    if dtype in dtypes.COMPLEX:
        real = dtypes.real_of(dtype)
        pairs = np.stack([anywhere(rng, real, count, landmarks) for _ in range(2)], axis=1)
        alike = rng.random(count) < 0.4
        with np.errstate(all="ignore"):
            pairs[alike, 1] = pairs[alike, 0] * rng.normal(size=alike.sum())
        return np.asarray(pairs.view(dtype)[:, 0])
    if dtype not in dtypes.FLOATING:
        bits = rng.integers(0, 1 << 64, count, np.uint64, endpoint=False)
        if dtype == "bool":
            return np.asarray(bits % 2, bool)
        full = bits.astype(dtype)
        shorter = full >> rng.integers(0, full.itemsize * 8, count).astype(dtype)
        pools = [full, shorter, ordinary(rng, dtype, count, landmarks)]
    else:
        _, lowest, highest = FORMATS[dtype]
        marks = rng.choice(np.array([each for each in landmarks if each < 1e300], float), count)
        with np.errstate(all="ignore"):
            sizes = [
                np.exp2(rng.uniform(lowest, highest, count)),
                np.exp2(rng.uniform(-14, 10, count)),
                np.exp2(rng.uniform(-40, 40, count)),
                rng.uniform(0, 1, count) * rng.choice([1, 4, 12, 40, 110, 760], count),
                rng.uniform(0, 1, count) * rng.choice([1, 4, 12], count),
                marks * (1 + rng.normal(size=count) * np.exp2(rng.uniform(-30, 0, count))),
                np.where(
                    rng.random(count) < 0.5,
                    rng.integers(0, 40, count) / 2,
                    marks * rng.random(count),
                ),
            ]
            pools = [(each * rng.choice([1, -1], count)).astype(dtype) for each in sizes]
    drawn = np.stack(pools)[rng.integers(0, len(pools), count), np.arange(count)]
    return np.where(rng.random(count) < 0.05, rng.choice(specials(dtype, landmarks), count), drawn)


def ordinary(rng: np.random.Generator, dtype: str, count: int, landmarks: Sequence[float]) -> Array:
    """Values of moderate size, or on the scale of a landmark."""
    if dtype == "bool":
        return rng.random(count) < 0.5
    scales = np.array([1, 3, 3, 8, *(each for each in landmarks if 0 < each < 1e300)], float)
    values = rng.uniform(-1.5, 1.5, count) * scales[rng.integers(0, len(scales), count)]
    if dtype in dtypes.COMPLEX:
        values = values + 1j * rng.uniform(-2, 2, count)
    elif dtype not in dtypes.FLOATING:
        low, high = (dtypes.limit(name, dtype) for name in ("dtype_min", "dtype_max"))
        values = np.clip(np.rint(values if low else abs(values)), low / 2, high / 2)
    with np.errstate(over="ignore"):
        return np.asarray(values, dtype)


def between(rng: np.random.Generator, dtype: str, count: int, landmarks: Sequence[float]) -> Array:
    """Values between neighbouring landmarks, where a narrow domain lies."""
    high = dtypes.limit("dtype_max", dtype) / 2
    marks = np.array(sorted(float(min(each, high)) for each in landmarks))
    gaps = rng.integers(1, len(marks), count)
    values = marks[gaps - 1] + (marks[gaps] - marks[gaps - 1]) * rng.random(count)
    signs = rng.choice([1, 1, -1 if dtypes.limit("dtype_min", dtype) else 1], count)
    return np.asarray((values * signs).astype(dtype))


def draw(truth: Truth, rng: np.random.Generator, count: int, source: Draw = anywhere) -> Columns:
    """Up to `count` points of the domain. Some have equal inputs."""
    names, landmarks = list(truth.inputs), truth.landmarks
    columns = {name: source(rng, dtype, count, landmarks) for name, dtype in truth.inputs.items()}
    for first, second in itertools.pairwise(names):
        if source is anywhere and truth.inputs[first] == truth.inputs[second]:
            columns[second] = np.where(rng.random(count) < 0.04, columns[first], columns[second])
    # Each round draws one input of a stray point afresh, and keeps it unless more conditions fail.
    # So many narrow conditions cost their sum, where rejection would cost their product.
    failed = _failures(truth, columns)
    for name in names * _REPAIR_ROUNDS:
        (stray,) = np.nonzero(failed)
        if len(stray) <= count // 8:
            break
        trial = {each: column[stray] for each, column in columns.items()}
        fresh = (each(rng, truth.inputs[name], len(stray), landmarks) for each in (source, between))
        trial[name] = np.where(rng.random(len(stray)) < 0.5, next(fresh), next(fresh))
        now = _failures(truth, trial)
        kept = now <= failed[stray]
        columns[name][stray[kept]] = trial[name][kept]
        failed[stray[kept]] = now[kept]
    return rows(columns, failed == 0)


def special_points(truth: Truth, rng: np.random.Generator, limit: int) -> Columns:
    """Every combination of special values in the domain, or `limit` of them."""
    pools = [specials(dtype, truth.landmarks[1:12]) for dtype in truth.inputs.values()]
    if len(pools) > 1:
        pools = [pool if pool.dtype.kind == "c" else pool[:19] for pool in pools]
    sizes = [len(pool) for pool in pools]
    if math.prod(sizes) <= limit:
        picks = list(np.indices(sizes).reshape(len(sizes), -1))
    else:
        picks = [rng.integers(0, size, limit) for size in sizes]
    columns = {
        name: pool[pick] for name, pool, pick in zip(truth.inputs, pools, picks, strict=True)
    }
    return inside(truth, columns)


def inside(truth: Truth, columns: Columns) -> Columns:
    return rows(columns, _failures(truth, columns) == 0)


def _failures(truth: Truth, columns: Columns) -> Array:
    failed = np.zeros(length(columns), int)
    if len(failed) and truth.conditions.outputs:
        for holds in estimate(truth.conditions, columns, wide=False):
            failed += ~holds
    return failed


def length(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def rows(columns: Columns, chosen: Any) -> Columns:
    return {name: column[chosen] for name, column in columns.items()}


def joined(*batches: Columns) -> Columns:
    return {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}


def points_of(columns: Columns) -> Iterator[dict[str, Any]]:
    for row in zip(*(column.tolist() for column in columns.values()), strict=True):
        yield dict(zip(columns, row, strict=True))


# Params.


def param_values(op: Op, param: Param, dtype: str) -> list[Any]:
    """Values to try for a param, its default first. The floats are exact in float32."""
    numbers = [
        node.number
        for parsed in (op.requires(dtype), op.domain(dtype))
        if parsed
        for node in walk([parsed.root])
        if type(node.number) in (int, float) and abs(node.number) < 1e30
    ]
    default = param.default
    values: list[Any] = []
    if isinstance(param.type, tuple):
        values = list(param.type)
    elif param.type == "bool":
        values = [False, True]
    elif param.type == "dtype":
        values = [dtypes.DTYPES[dtype]]
    elif param.type == "int" or (param.type == "scalar" and dtype not in FORMATS):
        near = [int(each) + step for each in numbers for step in (1, -1, 0)]
        values = [(default or 0) + 1, 3, 2, 5, 1, *near]
    elif param.type in ("float", "scalar"):
        scale = default if type(default) in (int, float) and 0 < abs(default) < 1e30 else 1
        middles = [(a + b) / 2 for a, b in itertools.pairwise(sorted(set(numbers)))]
        near = [each * factor for each in numbers for factor in (1.25, 0.75)]
        others = [1.5 * scale, 0.375 * scale, 0.125, 2.5, *middles, *near, -0.75]
        values = [float(np.float32(each)) or each for each in others]
    first = [] if param.required else [param.convert(default, op.name)]
    return first + [each for each in dict.fromkeys(values) if param.required or each != default]


def meets_conditions(truth: Truth) -> bool:
    """Whether the params pass the conditions that do not depend on an input."""
    unknown = dict.fromkeys(truth.inputs)
    return not any(each is False for each in evaluate(truth.conditions, unknown))


def settings(
    op: Op, typing: Typing, build: Callable[[Mapping[str, Any]], Truth]
) -> Iterator[Truth]:
    """The op at params that it accepts: the defaults first, then others, all changed at once."""
    names = [each.name for each in op.signature.params]
    pools = [param_values(op, each, typing.dtype) for each in op.signature.params]
    if not all(pools):
        return
    turns = range(max(map(len, pools), default=1))
    together = [tuple(turn % len(pool) for pool in pools) for turn in turns]
    rng = np.random.default_rng(0)
    mixed = (tuple(int(rng.integers(len(pool))) for pool in pools) for _ in range(200))
    seen = set()
    for picks in itertools.chain(together, mixed if len(pools) > 1 else ()):
        if picks not in seen:
            seen.add(picks)
            truth = build(
                {n: pool[pick] for n, pool, pick in zip(names, pools, picks, strict=True)}
            )
            if meets_conditions(truth):
                yield truth


def typings(op: Op, dtype: str) -> list[Typing]:
    """The calls that compute in a dtype with no cast: with every input, then with fewer."""
    specs = op.signature.inputs
    own = [
        dtype if spec.dtypes is None or dtype in spec.dtypes else spec.dtypes[-1] for spec in specs
    ]
    optional = [index for index, spec in enumerate(specs) if spec.optional]
    absences = dict.fromkeys([(), *((each,) for each in optional), tuple(optional)])
    return [
        Typing(
            dtype,
            tuple(None if index in absent else each for index, each in enumerate(own)),
            op.signature.results(dtype),
        )
        for absent in absences
        if len(absent) < len(specs)
    ]
