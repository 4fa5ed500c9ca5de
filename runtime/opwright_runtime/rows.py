"""Binds an op's row programs to the shapes, dtypes and params of a call, if they fit it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _core
from .definition import Definition, RowProgram, RowVariant, Slot, Step
from .dtypes import DTYPES, pick, working
from .folds import fold_shape, folded_axes
from .loops import UNFIT, pack
from .operands import Array
from .shapes.axes import reduced
from .shapes.lengths import Shape, broadcast_shapes
from .signature import Typing

# The numbers of ow_role and ow_level in the core.
_INPUT, _OUTPUT, _SUMMED, _TEMPORARY = range(4)
_LEVELS = {"element": 0, "kept": 1, "dropped": 2}

_CACHED_PLANS = 64

Backward: TypeAlias = Callable[..., Sequence[Array]]


class _Sized(NamedTuple):
    """All that a program's conditions and scalars ask of an input."""

    shape: Shape
    ndim: int


class _Layout(NamedTuple):
    shape: Shape  # of the elements
    axes: tuple[int, ...]
    context: tuple[Any, ...]  # what a variant's functions are called with

    def shape_at(self, level: str) -> Shape:
        return self.shape if level == "element" else reduced(self.shape, self.axes, level == "kept")


class Forward(NamedTuple):
    """`run` takes the inputs, ignoring what follows, and gives a tuple for several outputs."""

    run: Callable[..., Any]
    shapes: tuple[Shape, ...]
    plan: _core.RowPlan | None  # if `run` is only that

    def fill(self, outs: Sequence[Array], inputs: Sequence[Any]) -> bool:
        """Computes straight into arrays of the right shapes, if they are apart from the inputs."""
        if self.plan is None or any(np.may_share_memory(a, b) for a in outs for b in inputs):
            return False
        self.plan.into(*outs, *inputs)
        return True


def shapes_of(inputs: Sequence[Any]) -> tuple[Shape | None, ...]:
    return tuple([None if each is None else getattr(each, "shape", ()) for each in inputs])


class Rows:
    """A shape is None for an absent input. A call that gets no plan runs as a sequence of calls."""

    def __init__(
        self, definition: Definition, library: _core.Library, namespaces: tuple[Any, Any]
    ) -> None:
        self._definition = definition
        self._name = definition.signature.name
        self._library = library
        self._namespaces = namespaces
        self._plans: dict[Any, Any] = {}

    def forward(
        self, typing: Typing, shapes: tuple[Shape | None, ...], params: tuple[Any, ...]
    ) -> Forward | None:
        found: Forward | None = self._cached(self._forward, typing, shapes, params)
        return found

    def backward(
        self,
        typing: Typing,
        shapes: tuple[Shape | None, ...],
        params: tuple[Any, ...],
        wanted: tuple[str, ...],
    ) -> Backward | None:
        """From the inputs, outputs and incoming gradients to the gradients of the `wanted` inputs.

        Each is yet to be summed to its input's shape, and cast to its dtype.
        """
        found: Backward | None = self._cached(self._backward, typing, shapes, params, wanted)
        return found

    def _cached(self, make: Callable[..., Any], *key: Any) -> Any:
        with suppress(KeyError, TypeError):
            return self._plans[key]
        plan = None
        with suppress(*UNFIT):
            plan = make(*key)
        if len(self._plans) >= _CACHED_PLANS:
            self._plans.clear()
        with suppress(TypeError):  # a param that cannot be hashed
            self._plans[key] = plan
        return plan

    def _choose(
        self, typing: Typing, shapes: Sequence[Shape | None], params: Sequence[Any]
    ) -> tuple[RowVariant, _Layout]:
        """Raises ValueError where no variant fits."""
        sized = [None if shape is None else _Sized(shape, len(shape)) for shape in shapes]
        for variant in self._definition.row_variants:
            if (variant.dtype, variant.inputs) != (typing.dtype, typing.inputs):
                continue
            with suppress(*UNFIT):
                slots = variant.forward.slots
                dropped = {each.argument for each in slots if each.level == "dropped"}
                shape = broadcast_shapes(
                    *(
                        each
                        for i, each in enumerate(shapes)
                        if each is not None and i not in dropped
                    )
                )
                axis = variant.axis(*self._namespaces, None, *sized, *params)
                axes = folded_axes(self._name, axis, len(shape))
                length = int(np.prod([shape[each] for each in axes]))
                layout = _Layout(shape, axes, (*self._namespaces, length, *sized, *params))
                if variant.when is None or variant.when(*layout.context):
                    return variant, layout
        raise ValueError

    def _forward(
        self, typing: Typing, shapes: Sequence[Shape | None], params: Sequence[Any]
    ) -> Forward | None:
        variant, layout = self._choose(typing, shapes, params)
        program = variant.forward
        if not self._fits(variant, program, layout, shapes):
            return None
        results = {index: (_OUTPUT, index, dtype) for index, dtype in enumerate(typing.outputs)}
        if program.scan:
            return self._scan(typing, program, layout, params)
        plan = self._plan(program, layout, typing.inputs, results)
        return Forward(plan, _result_shapes(program, layout), plan)

    def _scan(
        self, typing: Typing, program: RowProgram, layout: _Layout, params: Sequence[Any]
    ) -> Forward:
        fold, (dtype,) = self._definition.fold, typing.outputs
        if fold is None:
            raise ValueError
        named = dict(zip(self._definition.signature.names[1:], params, strict=True))
        shape = fold_shape(self._name, fold, layout.shape, named)
        identity = pick(fold.identity, typing.dtype) if shape != layout.shape else None
        results = {0: (_OUTPUT, 0, dtype)}
        plan = self._plan(program, layout, typing.inputs, results, lead=int(bool(identity)))
        if identity is None:
            return Forward(plan, (shape,), plan)
        initial = identity(*self._namespaces, typing.dtype, None, *params)
        first: Any = (*[slice(None)] * layout.axes[0], 0)

        def run(x: Array, *_: Any) -> Array:
            result: Array = plan(x)
            result[first] = initial
            return result

        return Forward(run, (shape,), None)

    def _backward(
        self,
        typing: Typing,
        shapes: Sequence[Shape | None],
        params: Sequence[Any],
        wanted: Sequence[str],
    ) -> Backward | None:
        variant, layout = self._choose(typing, shapes, params)
        program = variant.backward
        if program is None or not set(wanted) <= set(variant.gradients):
            return None
        given = (*shapes, *_result_shapes(variant.forward, layout) * 2)
        if not all(self._fits(variant, each, layout, given) for each in (variant.forward, program)):
            return None
        levels = {each.result: each.level for each in program.slots}
        own = {each.argument: each.level for each in variant.forward.slots}
        results, spread = {}, []
        for position, name in enumerate(wanted):
            index = self._definition.signature.names.index(name)
            result = variant.gradients.index(name)
            rows = reduced(_padded(shapes[index] or (), layout), layout.axes, keepdims=False)
            shared = set(rows) <= {1} and set(layout.shape_at("dropped")) - {1}
            role = _SUMMED if shared and levels[result] == "element" else _OUTPUT
            results[result] = (role, position, typing.inputs[index] or "")
            spread.append(own.get(index, "element") == "element" != levels[result])
        arguments = (*typing.inputs, *typing.outputs, *typing.outputs)
        plan = self._plan(program, layout, arguments, results)

        if len(spread) > 1 and not any(spread):
            return plan

        def run(*arguments: Any) -> Sequence[Array]:
            found = plan(*arguments) if len(spread) > 1 else (plan(*arguments),)
            pairs = zip(found, spread, strict=True)
            return [np.broadcast_to(each, layout.shape) if wide else each for each, wide in pairs]

        return run

    def _fits(
        self, variant: RowVariant, program: RowProgram, layout: _Layout, shapes: Sequence[Any]
    ) -> bool:
        """Whether the inputs' shapes are as the program assumes."""
        shape, axes = layout.shape, layout.axes
        if 0 in shape or (program.leading and axes != tuple(range(len(axes)))):
            return False
        for slot in program.slots:
            wanted = layout.shape_at(slot.level)
            if (
                slot.argument is not None
                and broadcast_shapes(shapes[slot.argument], wanted) != wanted
            ):
                return False
        axis = variant.axis(*layout.context)
        for group in program.whole:
            own = broadcast_shapes(*(shapes[each] for each in group))
            theirs = [
                each + len(shape) - len(own) for each in folded_axes(self._name, axis, len(own))
            ]
            if theirs != list(axes) or any(_padded(own, layout)[a] != shape[a] for a in axes):
                return False
        return all(broadcast_shapes(*(shapes[i] for i in g)) == shape for g in program.complete)

    def _plan(
        self,
        program: RowProgram,
        layout: _Layout,
        arguments: Sequence[str | None],
        results: dict[int, tuple[int, int, str]],
        lead: int = 0,
    ) -> _core.RowPlan:
        """`results` has the role, position and dtype of each result that is wanted."""
        address = self._library.address

        def slot(each: Slot) -> tuple[Any, ...]:
            role, position, dtype = _TEMPORARY, 0, each.dtype
            if each.argument is not None:
                role, position, dtype = _INPUT, each.argument, arguments[each.argument] or ""
            elif each.result in results:
                role, position, dtype = results[each.result or 0]
            adder = address((program.adders or {})[each.dtype]) if role == _SUMMED else 0
            # A search for a position compares bytes, and this cast turns any true byte into 1.
            searched = program.ordered and role == _INPUT and each.dtype == "bool"
            loop = "uint8" if searched else working(each.dtype)
            return role, _LEVELS[each.level], position, DTYPES[dtype], DTYPES[loop], adder

        def step(each: Step | None) -> tuple[Any, ...] | None:
            if each is None:
                return None
            loop = each.loop
            careful = address(f"{loop.symbol}_careful") if loop.retries else 0
            scalars = pack(loop.scalars(*layout.context)) if loop.scalars else b""
            return (
                address(loop.symbol),
                careful,
                loop.lanes,
                loop.cost,
                len(loop.reads),
                bytes(each.slots),
                scalars,
            )

        return _core.RowPlan(
            layout.shape,
            sum(1 << axis for axis in layout.axes),
            tuple(map(slot, program.slots)),
            tuple(
                (
                    step(stage.elements),
                    stage.needs,
                    tuple((address(symbol), *slots) for symbol, *slots in stage.folds),
                    step(stage.rows),
                    step(stage.lines),
                    stage.summed,
                )
                for stage in program.stages
            ),
            program.cost,
            program.ordered,
            address(program.scan) if program.scan else 0,
            lead,
        )


def _padded(shape: Shape, layout: _Layout) -> Shape:
    return (1,) * (len(layout.shape) - len(shape)) + shape


def _result_shapes(program: RowProgram, layout: _Layout) -> tuple[Shape, ...]:
    results = sorted((each.result, each.level) for each in program.slots if each.result is not None)
    return tuple(layout.shape_at(level) for _, level in results)
