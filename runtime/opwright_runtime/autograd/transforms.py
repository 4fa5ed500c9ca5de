"""From a function of arrays to its derivatives: grad, vjp, jvp, jacobian and hessian."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, TypeAlias

import numpy as np

import opwright_ops as ow

from .. import _core
from ..dispatch import find_kind, kind_of
from ..dtypes import COMPLEX, DTYPES, FLOATING
from ..shapes.lengths import agrees
from .arrays import cast, dtype_of, substituted
from .tensor import Tensor, incoming
from .tracing import Trace, admit

Function: TypeAlias = Callable[..., Any]
Argnums: TypeAlias = int | Sequence[int]

_NATIVE = frozenset((np.ndarray, Tensor, float, int))


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """A function that gives the value of `f`, which is one number, and its gradient.

    The gradient is with respect to the positional argument `argnums`, or a tuple for several.
    """
    return _value_and_grad("value_and_grad", f, argnums)


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """A function that gives the gradient of `f`, whose value is one number.

    The gradient is with respect to the positional argument `argnums`, or a tuple for several.
    """
    both = _value_and_grad("grad", f, argnums)

    @wraps(f, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        return both(*args, **kwargs)[1]

    return gradient


def _value_and_grad(name: str, f: Function, argnums: Argnums) -> Function:
    chosen, admitted, add = Chosen(name, argnums), partial(admit, name), ow.add

    @wraps(f, updated=())
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions = chosen[len(args)]
        for position in positions:
            if type(args[position]) not in _NATIVE and _foreign_vjp(name, args, positions):
                run = _Linearised(name, f, args, kwargs, positions)
                check_scalar(name, run.result_type, run.values)
                return run.values[0], chosen.shaped(run.pull([ow.ones_like(run.values[0])]))
        held, targets = _core.trace(f, args, kwargs, positions, admitted)
        if found := _core.sweep_number(held, targets, add, args):
            return found[0], chosen.shaped(found[1])
        trace = Trace(name, args, held, targets)
        check_scalar(name, trace.result_type, trace.outputs)
        value = trace.deliver(trace.outputs[0], trace.nested)
        return value, chosen.shaped(trace.pull(trace.outputs, None))

    return both


def vjp(f: Function, *args: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`f(*args)`, and a function from the gradient of that result to those of the arguments.

    If `f` returns a tuple, the function takes a tuple, in which None stands for zero.
    """
    run = _Linearised("vjp", f, args, {}, range(len(args)))

    def pullback(dout: Any) -> tuple[Any, ...]:
        douts = _one_each("vjp", dout, run.values, "results") if run.result_type else [dout]
        return tuple(run.pull(douts))

    return run.packed(run.values), pullback


def jvp(f: Function, args: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`f(*args)`, and its derivative in the direction of `tangents`, which has one for each."""
    if not isinstance(args, tuple | list):
        raise TypeError(f"jvp: 'args' must be a tuple or a list, not {type(args).__name__}")
    tangents = _one_each("jvp", tangents, args, "arguments")
    run = _Linearised("jvp", f, args, {}, range(len(args)))
    results = [ow.zeros_like(each) for each in run.values]
    if not run.floating:
        return run.packed(run.values), run.packed(results)

    # The pullback is linear, so its own pullback is the forward derivative, wherever it is taken.
    # Unrelated numbers do not cancel to a zero, which would hide an infinite derivative.
    random = np.random.default_rng(0)
    points = [
        ow.add(each, _beside(random.uniform(0.5, 1, each.shape).astype(dtype_of(each)), each))
        for each in (results[index] for index in run.floating)
    ]

    def pullback(*douts: Any) -> tuple[Any, ...]:
        given = dict(zip(run.floating, douts, strict=True))
        return tuple(run.pull([given.get(index) for index in range(len(results))]))

    points = [each.detach() if type(each) is Tensor else each for each in points]
    transposed = _Linearised("jvp", pullback, points, {}, range(len(points)))
    for index, tangent in zip(run.floating, transposed.pull(tangents), strict=True):
        results[index] = tangent
    return run.packed(run.values), run.packed(results)


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """A function that gives every first derivative of `f`, in one backward sweep for each element.

    The shape is that of the result followed by that of the argument. If `f` returns a tuple there
    is a Jacobian for each result, and within that one for each of several `argnums`.
    """
    return _jacobian("jacobian", f, argnums)


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """A function that gives every second derivative of `f`: the Jacobian of its Jacobian."""
    return _jacobian("hessian", _jacobian("hessian", f, argnums), argnums)


def _jacobian(name: str, f: Function, argnums: Argnums) -> Function:
    chosen = Chosen(name, argnums)

    def blocks(run: _Linearised, index: int) -> Any:
        value = run.values[index]
        shape, dtype = tuple(value.shape), DTYPES[dtype_of(value)]
        douts: list[Any] = [None] * len(run.values)
        rows = []
        for element in range(max(math.prod(shape), 1)):
            unit = np.zeros(shape, dtype)
            unit.reshape(-1)[element : element + 1] = 1
            douts[index] = _beside(unit, value)
            rows.append(run.pull(douts))
        stacks = [ow.stack(column) for column in zip(*rows, strict=True)]
        if 0 in shape:  # the one row was only to learn the shapes
            stacks = [ow.getitem(each, slice(0)) for each in stacks]
        return chosen.shaped([ow.reshape(each, (*shape, *each.shape[1:])) for each in stacks])

    @wraps(f, updated=())
    def derivatives(*args: Any, **kwargs: Any) -> Any:
        run = _Linearised(name, f, args, kwargs, chosen[len(args)])
        return run.packed([blocks(run, index) for index in range(len(run.values))])

    return derivatives


class Chosen(dict[int, tuple[int, ...]]):
    """What `argnums` says: for each count of positional arguments, the positions among them."""

    def __init__(self, name: str, argnums: Any) -> None:
        self.name = name
        self.several = isinstance(argnums, Sequence)
        try:
            self.numbers = [operator.index(e) for e in (argnums if self.several else [argnums])]
        except TypeError:
            raise TypeError(
                f"{name}: 'argnums' must be an integer or a sequence of them, not {argnums!r:.60}"
            ) from None
        if not self.numbers:
            raise ValueError(f"{name}: 'argnums' is empty")

    def __missing__(self, count: int) -> tuple[int, ...]:
        if not all(-count <= each < count for each in self.numbers):
            raise TypeError(
                f"{self.name}: 'argnums' is {self.shaped(self.numbers)}, but the call has "
                f"{count} positional arguments"
            )
        positions = tuple(each % count for each in self.numbers)
        if len(set(positions)) < len(positions):
            raise ValueError(f"{self.name}: 'argnums' names an argument twice")
        return self.setdefault(count, positions)

    def shaped(self, values: Sequence[Any]) -> Any:
        return tuple(values) if self.several else values[0]


class _Linearised:
    """A function's results and its pullback, by the tape or by the library of its arguments."""

    result_type: Any

    def __init__(
        self,
        name: str,
        f: Function,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        positions: Sequence[int],
    ) -> None:
        if not positions:
            raise TypeError(f"{name}: there is no argument to differentiate")
        self._name = name
        self._trace = None
        if foreign := _foreign_vjp(name, args, positions):

            def results(*chosen: Any) -> tuple[Any, ...]:
                result = f(*substituted(args, positions, chosen), **kwargs)
                self.result_type = type(result) if isinstance(result, tuple) else None
                return tuple(result) if self.result_type else (result,)

            self.values, self._pullback = foreign(results, *(args[each] for each in positions))
        else:
            traced = _core.trace(f, tuple(args), kwargs, tuple(positions), partial(admit, name))
            self._trace = trace = Trace(name, args, *traced)
            self.result_type = trace.result_type
            self.values = [trace.deliver(each, trace.nested) for each in trace.outputs]
            # The caller may write in place to a result, which would give that another history.
            self._roots = [each.detach() for each in trace.outputs]
            for root, output in zip(self._roots, trace.outputs, strict=True):
                root._take_history(output)
        if any(dtype_of(each) in COMPLEX for each in self.values):
            raise TypeError(f"{name}: there is no gradient through a complex value")
        if strange := {dtype_of(each) for each in self.values}.difference(DTYPES):
            raise TypeError(f"{name}: cannot follow a {min(strange)} result; cast it to float32")
        self.floating = [i for i, each in enumerate(self.values) if dtype_of(each) in FLOATING]

    def packed(self, values: Sequence[Any]) -> Any:
        if self.result_type is None:
            return values[0]
        return getattr(self.result_type, "_make", tuple)(values)

    def pull(self, douts: Sequence[Any]) -> Sequence[Any]:
        given = [index for index in self.floating if douts[index] is not None]
        if self._trace:
            seeds = [incoming(self._name, douts[index], self._roots[index]) for index in given]
            return self._trace.pull([self._roots[index] for index in given], seeds)
        filled = [ow.zeros_like(each) for each in self.values]
        for index in given:
            like, dout = filled[index], douts[index]
            shapes = [tuple(e.shape) if hasattr(e, "shape") else np.shape(e) for e in (dout, like)]
            if not agrees(*(tuple(n if type(n) is int else None for n in s) for s in shapes)):
                raise ValueError(
                    f"{self._name}: got shape {shapes[0]} for an array of shape {shapes[1]}"
                )
            filled[index] = cast(ow, ow.add(like, dout), dtype_of(like))
        return tuple(self._pullback(tuple(filled)))


def _foreign_vjp(name: str, args: Sequence[Any], positions: Sequence[int]) -> Any:
    kind = find_kind(name, [args[each] for each in positions])
    if kind is None or kind is Tensor.opwright_kind:
        return None
    if kind.vjp is None:
        raise TypeError(f"{name}: cannot differentiate with respect to a {kind.library} array")
    return kind.vjp


def _beside(constant: Any, array: Any) -> Any:
    cls: type = type(array)
    kind = kind_of(cls)
    return kind.beside(constant, array) if kind else constant


def check_scalar(name: str, result_type: Any, values: Sequence[Any]) -> None:
    if result_type:
        raise TypeError(f"{name}: the function must return one array, not a tuple")
    shape, dtype = tuple(values[0].shape), dtype_of(values[0])
    if any(length != 1 for length in shape):
        raise ValueError(
            f"{name}: the function must return one number, but its result has shape {shape}; "
            "sum it, or use jacobian or vjp"
        )
    if dtype not in FLOATING:
        raise TypeError(f"{name}: the function's result must be real floating, not {dtype}")


def _one_each(name: str, given: Any, like: Sequence[Any], what: str) -> Sequence[Any]:
    if not isinstance(given, tuple | list) or len(given) != len(like):
        raise ValueError(f"{name}: expected a tuple with an array for each of {len(like)} {what}")
    return given
