"""From a function and the shapes of its arguments to a Graph, which runs, prints and transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

import opwright_ops as ow

from ..autograd.arrays import dtype_of
from ..autograd.transforms import Chosen, check_scalar
from ..dispatch import kind_of
from ..dtypes import DEFAULTS, rank
from ..operands import operand
from .calls import apply
from .formulas import copied
from .gradient import gradients
from .lengths import Length, fresh, is_unnamed
from .nodes import CURRENT, Assumption, Node, Recording, Value, recording
from .printing import listing
from .program import Program, Run, Unforeseen, arguments_of
from .var import Var, holding
from .writes import read


def make_graph(f: Callable[..., Any], *args: Var) -> Graph:
    """The graph of the ops that `f` calls on these Vars. It returns an array, or a tuple of them.

    Arrays that `f` reaches in any other way are copied into the graph as constants.
    """
    for position, each in enumerate(args):
        if type(each) is not Var:
            raise TypeError(
                f"make_graph: argument {position} must be a Var, not {type(each).__name__}; "
                "write Var(x.shape, x.dtype) for an array, and close over a constant"
            )
    return Graph(*_trace(f, [each._type for each in args]), function=f)


class Graph:
    """A function as a list of calls of ops. Make one with `make_graph`."""

    def __init__(
        self,
        inputs: Sequence[Value],
        steps: Sequence[Node | Assumption],
        outputs: Sequence[Value],
        form: Any,
        equivalent: Callable[..., Any] | None = None,
        whole: Graph | None = None,
        function: Callable[..., Any] | None = None,
    ) -> None:
        self._inputs, self._steps, self._outputs = inputs, steps, outputs
        self._form = form  # a tuple or list like the function's result, or None for one array
        self._equivalent = equivalent  # gives the same results without this graph's assumptions
        self._whole = whole  # the graph that this one is the decomposition of
        self._function = function  # as `equivalent`, but the user's, which may not pickle

    def __reduce__(self) -> tuple[Any, ...]:
        parts = (self._inputs, self._steps, self._outputs, self._form)
        return Graph, (*parts, self._equivalent, self._whole)

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """The calls, in order. Each has an `op` (a name), `inputs`, `params` and `outputs`."""
        return tuple(each for each in self._steps if isinstance(each, Node))

    @property
    def inputs(self) -> tuple[Var, ...]:
        return tuple(map(holding, self._inputs))

    @property
    def outputs(self) -> tuple[Var, ...]:
        return tuple(map(holding, self._outputs))

    @property
    def reads_lengths(self) -> bool:
        """Whether it computes with a symbolic length, or assumes anything."""
        return any(
            isinstance(step, Assumption) or Length in map(type, arguments_of(step))
            for step in self._steps
        )

    def __repr__(self) -> str:
        return listing(self._inputs, self._steps, self._outputs)

    def __call__(self, *args: Any) -> Any:
        """Run on arrays of any kind that have the inputs' dtypes, and shapes that fit."""
        if self._whole and any(map(_is_differentiable, args)):
            return self._whole(*args)  # the primitives alone do not have the declared gradients
        if len(args) != len(self._inputs):
            raise TypeError(f"graph: takes {len(self._inputs)} arguments, not {len(args)}")
        run = Run(args)
        arguments = list(args)
        for position, value in enumerate(self._inputs):
            array = args[position]
            if type(array) is not np.ndarray or array.dtype is not value.dtype:
                array = arguments[position] = _argument(array, value, position)
            if not run.bind(value.shape, array.shape):
                known = (f", with {n} = {run.lengths[n]}" for n in value.shape if n in run.lengths)
                raise ValueError(
                    f"graph: argument {position} must be {value}{''.join(known)}, but has shape "
                    f"{tuple(array.shape)}"
                )
        try:
            results = self._program(run, arguments)
        except Unforeseen as error:
            other = self._equivalent or self._whole or self._function
            if other is None:
                raise ValueError(f"{error}; make a graph for these lengths") from None
        else:
            if self._form is None:
                return results[0]
            return getattr(self._form, "_make", type(self._form))(results)
        # The user's function may write to its arguments, which a graph never does.
        return other(*(map(ow.assign, arguments) if other is self._function else arguments))

    @cached_property
    def _program(self) -> Program:
        return Program(self._inputs, self._steps, self._outputs)

    def decompose(self) -> Graph:
        """The same function, with the steps of each formula op in its place, down to primitives.

        Its gradients are still those that the formula ops declare.
        """
        whole = self._whole or self
        return Graph(*_trace(whole, self._inputs, decomposing=True), whole=whole)

    def grad(self, argnums: int | Sequence[int] = 0) -> Graph:
        """The graph of the gradient of the output, which must be one number.

        The gradient is with respect to the argument `argnums`, or a tuple for several.
        """
        if self._whole:
            return self._whole.grad(argnums).decompose()
        check_scalar("grad", self._form is not None, self._outputs)
        chosen = Chosen("grad", argnums)
        positions = chosen[len(self._inputs)]

        def gradient(*args: Var) -> Any:
            sources = [read(args[each]) for each in positions]
            result = self(*args)
            current = CURRENT.get()
            assert current is not None
            nodes = [each for each in current.steps if isinstance(each, Node)]
            seed = apply(vars(ow.ones)["op"], (), (result.shape, result.dtype, None), None)
            return chosen.shaped(gradients(nodes, sources, [read(result)], [seed]))

        return Graph(*_trace(gradient, self._inputs), partial(_gradient_at, self, argnums))


def _gradient_at(graph: Graph, argnums: Any, *args: Any) -> Any:
    return ow.grad(graph.__call__, argnums)(*args)


def _is_differentiable(array: Any) -> bool:
    cls: type = type(array)
    kind = kind_of(cls)
    return kind is not None and (kind.vjp is not None or kind.library == "opwright")


def _argument(array: Any, value: Value, position: int) -> Any:
    cls: type = type(array)
    if kind_of(cls) is None:
        weak = cls in DEFAULTS or cls in (list, tuple)
        converted = np.asarray(operand(array, "graph", f"argument {position}"))
        if weak and (not converted.size or rank(dtype_of(converted)) <= rank(dtype_of(value))):
            try:
                with np.errstate(all="ignore"):
                    return np.asarray(array, value.dtype)
            except OverflowError as error:
                raise OverflowError(f"graph: argument {position}: {error}") from None
        array = converted
    if not hasattr(array, "dtype"):
        raise TypeError(f"graph: argument {position} must have one dtype, unlike a {cls.__name__}")
    if dtype_of(array) != dtype_of(value):
        raise TypeError(f"graph: argument {position} must be {value.dtype}, not {dtype_of(array)}")
    # A Var is the caller's handle, which a later write would change.
    return holding(read(array)) if cls is Var else array


def _trace(
    f: Callable[..., Any], like: Sequence[Value], decomposing: bool = False
) -> tuple[list[Value], list[Node | Assumption], list[Value], Any]:
    inputs = [
        Value(tuple(fresh() if is_unnamed(n) else n for n in each.shape), each.dtype)
        for each in like
    ]
    with recording(Recording(decomposing)) as current:
        result = f(*map(holding, inputs))
        several = isinstance(result, tuple | list)
        outputs = [_output(each) for each in (result if several else [result])]
    form = getattr(result, "_make", type(result))([None] * len(outputs)) if several else None
    return inputs, _needed(inputs, current.steps, outputs), outputs, form


def _output(result: Any) -> Value:
    if type(result) not in (Var, Length, *DEFAULTS) and not hasattr(result, "shape"):
        raise TypeError(f"make_graph: the function must return arrays, not {result!r:.60}")
    return read(result if type(result) is Var else copied(result))


def _needed(
    inputs: Sequence[Value], steps: Sequence[Node | Assumption], outputs: Sequence[Value]
) -> list[Node | Assumption]:
    """The steps that the outputs depend on, for an array or for a length, and the assumptions."""
    given = {length for each in inputs for length in each.shape}
    # The first step to show a length is where a run learns it, and the first to assume something
    # is where that is checked.
    origins: dict[Any, Node | Assumption] = {}
    for step in steps:
        if isinstance(step, Assumption):
            origins.setdefault(_claim(step), step)
        elif step.measured:
            for length in {n for each in step.outputs for n in each.shape} - given:
                origins.setdefault(length, step)

    values, names = set(outputs), set[str]()
    kept = []
    for step in reversed(steps):
        if isinstance(step, Assumption):
            if origins[_claim(step)] is not step:
                continue
        else:
            lengths = {n for each in step.outputs for n in each.shape if type(n) is str}
            learned = {each for each in lengths if origins.get(each) is step}
            if values.isdisjoint(step.outputs) and names.isdisjoint(learned):
                continue
            values.difference_update(step.outputs)
            names.update(lengths)
        kept.append(step)
        for each in arguments_of(step):
            if type(each) is Value:
                values.add(each)
            elif type(each) is Length:
                names.update(each.names)

    if strangers := values.difference(inputs):
        raise ValueError(f"make_graph: a Var of {strangers.pop()} is not made from the arguments")
    if unknown := [each for each in names - given if not is_unnamed(each) or each not in origins]:
        raise ValueError(f"make_graph: no argument has the length {min(unknown)!r}")
    return kept[::-1]


def _claim(assumption: Assumption) -> Any:
    condition = assumption.condition
    return ("assumed", str(condition) if type(condition) is Length else condition)
