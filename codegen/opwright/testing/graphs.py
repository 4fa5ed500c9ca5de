"""Checks that a call on Vars infers the real call's results, and that its graphs reproduce them."""

import itertools
import pickle
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pytest

from opwright_runtime.autograd.arrays import flatten, regroup, typing_of
from opwright_runtime.dtypes import pick
from opwright_runtime.op import Op

from ..oracle.truth import is_random
from .subject import Kernel, Subject

# A fused loop and its steps round differently. A wrong graph is out by far more than this.
_SLACK_EPS = 64


def check_graphs(subject: Subject) -> None:
    package = import_module(subject.op.registry.catalogue.package)
    for inputs, params in subject.ordinary_calls():
        check_graph(package, subject.op.name, inputs, params, is_random(subject.op))


def check_graph(
    package: ModuleType,
    name: str,
    inputs: Mapping[str, Any],
    params: Mapping[str, Any],
    random: bool = False,
) -> None:
    """`inputs` are by name: ndarrays, Python scalars, and tuples for variadic inputs.

    The call is traced with fixed lengths, and again with a name for each length above 1. It must
    be well conditioned, since results are compared relative to the largest of them.
    """
    import opwright_ops as ow  # the generator must import without it

    op: Op = package.__opwright__.fastest.op(name)
    kernel = Kernel(name, op.function, op.signature)
    flat = flatten(inputs.values())
    arrays = [each for each in flat if isinstance(each, np.ndarray)]

    def call(*args: Any) -> tuple[Any, ...]:
        given = iter(map(ow.assign, args) if op.signature.effect == "inplace" else args)
        merged = [next(given) if isinstance(each, np.ndarray) else each for each in flat]
        named = dict(zip(inputs, regroup(merged, inputs.values()), strict=True))
        return tuple(kernel(named, params))

    real = [np.asarray(each) for each in call(*arrays)]
    loss, argnums = _loss(ow, call, real), _differentiable(op, inputs)
    expected = ow.grad(loss, argnums)(*arrays) if loss and argnums else ()

    for named in (False, True):
        shapes = [[f"n{n}" if named and n > 1 else n for n in each.shape] for each in arrays]
        symbols = [ow.Var(shape, each.dtype) for shape, each in zip(shapes, arrays, strict=True)]
        where = f"{name}, on {symbols} with {dict(params)},"
        try:
            graph = ow.make_graph(call, *symbols)
        except (ValueError, IndexError):
            # A name is rightly refused for a length that is fixed, or is the number of results.
            if named and not _takes_other_lengths(call, arrays, len(real)):
                continue
            raise
        _check_inferred(where, graph.outputs, real)
        decomposed = pickle.loads(pickle.dumps(graph.decompose()))
        for node in decomposed.nodes:
            if _has_formula(node):
                pytest.fail(f"{where} decomposes into {node.op}, a formula op", pytrace=False)
        if random:
            continue
        _compare(f"{where} as a graph", graph(*arrays), real)
        _compare(f"{where} decomposed", decomposed(*arrays), real)
        if loss and argnums:
            whole = ow.make_graph(loss, *symbols)
            for label, each in (("", whole), (" decomposed", whole.decompose())):
                _compare(f"{where}{label} in gradient", each.grad(argnums)(*arrays), expected)


def _takes_other_lengths(call: Callable[..., Any], arrays: Sequence[Any], count: int) -> bool:
    longer = [np.resize(each, [n + 1 if n > 1 else n for n in each.shape]) for each in arrays]
    try:
        return len(call(*longer)) == count
    except (ValueError, IndexError):
        return False


def _has_formula(node: Any) -> bool:
    params = [getattr(each, "sample", each) for each in node.params.values()]
    typing = typing_of(node.callee.signature, node.inputs, params)
    return pick(node.callee.definition.formula, typing.dtype) is not None


def _differentiable(op: Op, inputs: Mapping[str, Any]) -> list[int]:
    """The positions, among the arrays, of those that have a gradient."""
    arrays = [
        (op.definition.gradients.get(name), each.dtype.kind)
        for name, value in inputs.items()
        for each in flatten([value])
        if isinstance(each, np.ndarray)
    ]
    if any(np.iscomplexobj(each) for each in flatten(inputs.values())):
        return []
    return [
        i for i, (rule, kind) in enumerate(arrays) if kind == "f" and rule and rule.kind != "none"
    ]


def _loss(ow: Any, call: Callable[..., Any], real: Sequence[Any]) -> Any:
    """One number that gives each element of each floating result a weight of its own."""
    kinds = [each.dtype.kind for each in real]
    if "f" not in kinds or "c" in kinds:
        return None

    def loss(*args: Any) -> Any:
        total: Any = 0
        for result in itertools.compress(call(*args), (each == "f" for each in kinds)):
            row = ow.reshape(ow.astype(result, np.float64), (-1,))
            total = total + ow.sum(row * ow.cos(ow.cumulative_sum(ow.ones_like(row))))
        return total

    return loss


def _check_inferred(where: str, inferred: Sequence[Any], real: Sequence[Any]) -> None:
    def fits(var: Any, array: Any) -> bool:
        lengths = zip(map(str, var.shape), array.shape, strict=False)
        agree = all(text in (f"{n}", f"n{n}") or text.startswith("?") for text, n in lengths)
        return agree and (var.ndim, var.dtype) == (array.ndim, array.dtype)

    if len(inferred) != len(real) or not all(map(fits, inferred, real)):
        found = [(each.shape, each.dtype.name) for each in real]
        pytest.fail(f"{where} infers {inferred}, but the results are {found}", pytrace=False)


def _compare(where: str, results: Sequence[Any], expected: Sequence[Any]) -> None:
    for result, wanted in zip(map(np.asarray, results), expected, strict=True):
        same = (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        if same and wanted.dtype.kind in "fc":
            eps = float(np.finfo(wanted.dtype).eps) * (2 if wanted.itemsize == 2 else _SLACK_EPS)
            scale = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=1))
            same = np.allclose(result, wanted, rtol=0, atol=eps * scale, equal_nan=True)
        elif same:
            same = np.array_equal(result, wanted)
        if not same:
            pytest.fail(f"{where} gives {result!r}, not {wanted!r}", pytrace=False)
