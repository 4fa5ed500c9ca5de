"""Guesses shapes and params for an op from its entry. Many of the guesses make no valid call."""

import math
from collections.abc import Sequence
from random import Random
from typing import Any, TypeAlias

import numpy as np

from opwright_runtime import dtypes
from opwright_runtime.params import Param
from opwright_runtime.shapes.signatures import Cores, read_signature

from ...formula.registry import Op
from .. import points

Shape: TypeAlias = tuple[int, ...]
# The shape of each input that is given: a list of them if it is variadic.
Shapes: TypeAlias = dict[str, Any]

_LENGTHS = (1, 2, 2, 3, 3, 4)
_MOST_ELEMENTS = 24


def small_shape(random: Random, empty: bool = False) -> Shape:
    while True:
        rank = random.choice((0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4))
        shape = [random.choice(_LENGTHS) for _ in range(rank)]
        if shape and random.random() < 0.1:
            shape[random.randrange(rank)] = random.choice((5, 6, 8))
        if math.prod(shape) <= _MOST_ELEMENTS and (shape or not empty):
            break
    if empty:
        shape[random.randrange(rank)] = 0
    return tuple(shape)


def _related(random: Random, first: Shape, earlier: Shape) -> Shape:
    """A shape that another input often has."""
    axis, new = random.randrange(len(first) or 1), random.choice(_LENGTHS)
    before, own, after = first[:axis], first[axis : axis + 1], first[axis + 1 :]
    half = (*first[:-1], *(each // 2 for each in first[-1:]))
    usual = [first, first, earlier, earlier, first[:-1], first[-1:]]
    others = [
        *((), own, (new,), own + after, before + after, own + (1,) * len(after)),
        *((*before, 1, *after), (*before, new, *after), half[axis:], earlier[-1:], earlier[:1]),
        *((*first[-1:], new), (new, *first[-1:]), (*first[:-2], *first[-1:], new), first[-1:] * 2),
        small_shape(random),
    ]
    return random.choice(usual if random.random() < 0.5 else others)


def input_shapes(op: Op, random: Random, first: Shape) -> Shapes:
    """`first` is a wish, which a signature may overrule."""
    specs = op.signature.inputs
    signature = op.shape and op.shape.signature
    cores = read_signature(signature) if signature and random.random() < 0.8 else None
    found = _from_cores(cores, random, first) if cores else []
    alike = random.random() < 0.25
    shapes: Shapes = {}
    earlier = first
    for index, spec in enumerate(specs):
        members: list[Shape] = []
        for _ in range(random.choice((1, 2, 2, 3)) if spec.variadic else 1):
            if found:
                earlier = found[index]
            elif (shapes or members) and not alike:
                earlier = _related(random, first, earlier)
            members.append(earlier)
        if not spec.optional or random.random() < 0.7:
            shapes[spec.name] = members if spec.variadic else members[0]
    return shapes


def _from_cores(cores: Cores, random: Random, first: Shape) -> list[Shape]:
    split = max(len(first) - len(cores.inputs[0]), 0)
    lengths = dict(zip(cores.inputs[0], first[split:], strict=False))
    found = []
    for index, core in enumerate(cores.inputs):
        batch = first[:split][random.choice((0, 0, 0, 1, split)) if index else 0 :]
        own = (
            int(e) if e.isdigit() else lengths.setdefault(e, random.choice(_LENGTHS)) for e in core
        )
        found.append((*batch, *own))
    return found


def param_value(op: Op, param: Param, dtype: str, random: Random, shape: Shape) -> Any:
    """`shape` is that of the first input."""
    rank = len(shape)
    if param.type == "dtype":
        kind = [each for each in op.signature.dtypes if dtypes.rank(each) >= dtypes.rank(dtype)]
        promotes = any(each.dtypes is None for each in op.signature.inputs)
        return random.choice(kind) if promotes and random.random() < 0.3 else dtype
    if param.type == "axis":
        return (
            random.randint(-rank - 1, rank) if random.random() < 0.2 else _axes(random, rank, 1)[0]
        )
    if param.type in ("axes", "ints"):
        rank += random.random() < 0.1
        some = [_axes(random, rank, count) for count in (1, 2, rank, random.randint(0, rank))]
        return random.choice([some[0][0], some[0][0], *some, *[None] * param.admits_none])
    if param.type == "shape":
        return _shape_param(random, shape)
    if param.type == "index":
        return _key(random, shape)
    pool = points.param_values(op, param, dtype)
    pool += [each.params[param.name] for each in op.entry.examples if param.name in each.params]
    if param.type == "any":
        pool += [0, 1, (_axes(random, rank, 1), (0,))]
    elif param.type == "int" and not param.required and param.default == 0:
        pool += [-1]
    return random.choice(pool)


def _axes(random: Random, rank: int, count: int) -> tuple[int, ...]:
    chosen = random.sample(range(rank), min(count, rank))
    return tuple(each - rank * random.randrange(2) for each in chosen) or (0,)[: min(count, 1)]


def _shape_param(random: Random, shape: Shape) -> Sequence[int]:
    stretched = [random.choice(_LENGTHS) if each == 1 else each for each in shape]
    return random.choice(
        [
            small_shape(random),
            small_shape(random)[:2],
            random.sample(shape, len(shape)),
            (-1, *shape[:1]),
            (1, math.prod(shape)),
            (2, *stretched)[random.randrange(2) :],
        ]
    )


def _key(random: Random, shape: Shape) -> tuple[Any, ...]:
    parts: list[Any] = []
    for length in shape[: random.randint(0, len(shape))]:
        picks = [random.randrange(-length, length) for _ in range(3 * bool(length))]
        mask = np.array([random.random() < 0.5 for _ in range(length)], bool)
        slices = [slice(None), slice(1, None), slice(None, None, -1), slice(None, -1, 2)]
        parts.append(random.choice([*slices, *picks[:2], *[np.array(picks, int)] * 2, mask]))
    if random.random() < 0.3:
        parts.insert(random.choice((0, len(parts))), random.choice((None, Ellipsis)))
    return tuple(parts)
