"""An op at run time: it checks a call, and computes it on ndarrays or hands it to another kind."""

from __future__ import annotations

import sys
from collections import namedtuple
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial, update_wrapper
from importlib import import_module
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, direct
from .bodies import check_results, finished, promoted
from .broadcasting import with_out
from .definition import Definition
from .dispatch import Symbolic, default_kind, find_kind, holds_length
from .dtypes import DEFAULTS, DTYPES, NAMES, pick
from .folds import run_fold
from .inference import REFUSALS, Spec, refusal, result_shapes
from .loops import Loops
from .operands import (
    Array,
    check_writeable,
    operands,
    targets,
    typed,
    with_plain_indices,
    without_own_device,
)
from .rows import Rows, shapes_of
from .signature import Typing

if TYPE_CHECKING:
    from .package import Kernels


class Op:
    """A package has two of these for each definition: its fastest, and the NumPy reference."""

    def __init__(self, definition: Definition, kernels: Kernels) -> None:
        self.definition = definition
        self.kernels = kernels
        self.signature = signature = definition.signature
        self.name = signature.name
        # Each element of its results depends only on the inputs' elements at the same place.
        self.pointwise = definition.elementwise or set(definition.cores or "?") <= set("(),-> ")
        self.loops: Loops | None = None
        if kernels.library and definition.variants:
            self.loops = Loops(definition, kernels.library, kernels.package.reference.namespaces)
        self.rows: Rows | None = None
        if kernels.library and definition.row_variants:
            self.rows = Rows(definition, kernels.library, kernels.package.reference.namespaces)
        self.pack: Callable[..., Any] | None = None
        if len(signature.outputs) > 1:
            self.pack = _result_type(self.name, tuple(each.name for each in signature.outputs))

        function = definition.wrapper(self.call)
        function.__module__, function.__qualname__ = kernels.module, self.name
        structural = bool(definition.numpy) and not definition.elementwise
        planner = self._row_planner if self.rows else self._planner
        entry = Function(
            function,
            len(signature.inputs),
            partial(direct.plan, self) if structural else planner,
            self.pack,
            by_shape=structural or bool(self.rows),
            order=signature.order,
            unkeyed=direct.varying_params(signature) if structural else 0,
        )
        self.function: Callable[..., Any] = update_wrapper(entry, function)
        vars(self.function)["op"] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return self.kernels.reduce(self.name)

    def call(self, inputs: Sequence[Any], params: Sequence[Any], out: Any = None) -> Any:
        """Every call that the fast entry does not finish."""
        if self.signature.device_params and inputs:
            params = without_own_device(self.signature, inputs[0], params)
        params = self.convert(params)
        kind = find_kind(self.name, self._arrays(inputs, params, out))
        if kind is None and not inputs:
            kind = default_kind()
        if kind:
            return kind.apply(self, inputs, params, out)
        return self.result(self.compute(operands(self.signature, inputs), params, out))

    def convert(self, params: Sequence[Any]) -> tuple[Any, ...]:
        pairs = zip(self.signature.params, params, strict=True)
        try:
            return tuple([param.convert(value, self.name) for param, value in pairs])
        except TypeError:
            if holds_length(params):
                return Symbolic(params)
            raise

    def result(self, outputs: Sequence[Any]) -> Any:
        """The outputs in the form that a caller gets."""
        if self.pack:
            return self.pack(*outputs)
        return tuple(outputs) if self.signature.outputs[0].variadic else outputs[0]

    def outputs(self, result: Any) -> Sequence[Any]:
        """The inverse of `result`."""
        return tuple(result) if self.pack or self.signature.outputs[0].variadic else (result,)

    def _arrays(self, inputs: Sequence[Any], params: Sequence[Any], out: Any) -> Iterator[Any]:
        if type(params) is Symbolic:
            yield params
        else:
            for index in self.signature.index_params:
                yield from params[index] or ()
        variadic = [each.variadic for each in self.signature.inputs]
        for value, several in zip((*inputs, out), (*variadic, True), strict=True):
            yield value
            # A plain list of numbers may be long, and is not searched.
            if type(value) in (list, tuple) and value:
                yield from value if several or type(value[0]) not in DEFAULTS else ()

    def _planner(self, types: Sequence[Any], params: Sequence[Any]) -> _core.Plan | None:
        specs = self.signature.inputs
        if not self.loops or any(
            t is None and not s.optional for t, s in zip(types, specs, strict=True)
        ):
            return None
        params = self.convert(params)
        given = [[] if t is None else [t if isinstance(t, type) else NAMES[t]] for t in types]
        typing = self.signature.resolve(given, self.signature.chosen_dtype(params))
        return self.loops.forward(typing, params)

    def _row_planner(self, types: Sequence[Any], params: Sequence[Any], shapes: Any) -> Any:
        if not all(t is None or isinstance(t, np.dtype) for t in types):
            return None
        stand_ins = [
            None if t is None else np.broadcast_to(np.zeros((), t), shape)
            for t, shape in zip(types, shapes, strict=True)
        ]
        params = self.convert(params)
        typing, inputs = typed(self.signature, operands(self.signature, stand_ins), params)
        declared = result_shapes(self.definition, inputs, params)
        found = self.rows and self.rows.forward(typing, shapes, tuple(params))
        if found:
            check_results(self.signature, found.shapes, declared)
        if found and (pack := self.pack):
            return lambda *arguments: pack(*found.run(*arguments))
        return found and found.run

    def infer(self, inputs: Sequence[Any], params: Sequence[Any]) -> tuple[Spec, ...] | None:
        """The results' shapes and dtypes, or None if only running the body can tell.

        It refuses what a call would, unless that takes data. `params` are converted. An input is
        a Python scalar or has a shape and a NumPy dtype; it is a tuple of those if it is variadic.
        """
        typing, inputs = typed(self.signature, inputs, params)
        shapes = result_shapes(self.definition, inputs, params)
        self.check_requires(typing.dtype, inputs, params, elements=False)
        if shapes is None:
            return None
        return tuple(map(Spec, shapes, cycle(DTYPES[each] for each in typing.outputs)))

    def compute(
        self, inputs: Sequence[Any], params: Sequence[Any], out: Any = None
    ) -> Sequence[Array]:
        """The outputs for operands and converted params. With `out`, they are its own arrays."""
        signature = self.signature
        if signature.effect == "inplace":
            check_writeable(signature, inputs[0])
        if signature.index_params:
            params = with_plain_indices(signature, params)
        typing, inputs = typed(signature, inputs, params)
        given = out if isinstance(out, tuple) else (out,)
        shapes = result_shapes(self.definition, inputs, params)
        if shapes and out is not None and self.definition.elementwise:
            shapes = with_out(shapes, out)
        outs = None if out is None else targets(signature, out, typing, shapes)

        if plan := self.loops and self.loops.forward(typing, params):
            with suppress(_core.Refused):  # the body below finds the condition that was broken
                results = plan(inputs, outs)
                return given if outs else results

        rows = self.rows and self.rows.forward(typing, shapes_of(inputs), tuple(params))
        if rows:
            check_results(signature, rows.shapes, shapes)
        if rows and outs and rows.fill(targets(signature, out, typing, rows.shapes), inputs):
            return given

        with np.errstate(all="ignore"):
            if rows:
                results = tuple(self.outputs(rows.run(*inputs)))
            else:
                results = self._run_body(typing, inputs, params, shapes)
            if outs is None:
                return results
            targets(signature, out, typing, [each.shape for each in results])
            for target, value in zip(outs, results, strict=True):
                np.copyto(target, value)
        return given

    def check_requires(
        self, dtype: str, inputs: Sequence[Any], params: Sequence[Any], elements: bool = True
    ) -> None:
        """Raises ValueError. A condition on the inputs' values is checked only with `elements`."""
        condition = pick(self.definition.requires, dtype)
        if condition is None or (condition.on_elements and not elements):
            return
        if not np.all(condition.holds(*self.kernels.namespaces, dtype, *inputs, *params)):
            pairs = zip(self.signature.params, params, strict=True)
            values = [f"{p.name}={value!r}" for p, value in pairs if p.name in condition.text]
            found = f", but {', '.join(values)}" if values else f" in {dtype}"
            raise ValueError(f"{self.name}: requires {condition.text}{found}")

    def _run_body(
        self, typing: Typing, inputs: Sequence[Any], params: Sequence[Any], shapes: Any
    ) -> tuple[Array, ...]:
        formula = pick(self.definition.formula, typing.dtype)
        fold = self.definition.fold
        elementwise = self.definition.elementwise
        try:
            arrays = promoted(self.signature, typing, inputs, bool(formula or fold) or elementwise)
        except REFUSALS as error:  # a Python scalar that the dtype cannot hold
            raise refusal(error, self.definition, inputs) from error
        self.check_requires(typing.dtype, arrays, params)
        if formula:
            try:
                value = formula(*self.kernels.namespaces, typing.dtype, *arrays, *params)
            except REFUSALS as error:
                raise refusal(error, self.definition, inputs) from error
        elif fold:
            named = dict(zip(self.signature.names[1:], params, strict=True))
            context = (*self.kernels.namespaces, typing.dtype)
            value = run_fold(self.name, fold, context, arrays[0], named)
        elif kernel := pick(self.definition.numpy, typing.dtype):
            try:
                value = kernel(*arrays, *params)
            except REFUSALS as error:
                raise refusal(error, self.definition, inputs) from error
            except RuntimeError as error:  # some of NumPy's functions take at most 32 axes
                error.args = (f"{self.name}: {error}",)
                raise
        return finished(self.signature, typing, inputs, self.outputs(value), shapes, elementwise)


@cache
def _result_type(op: str, fields: tuple[str, ...]) -> Callable[..., Any]:
    """A named tuple that pickles, though no module holds it."""
    base = namedtuple(f"{op}_result", fields, rename=True)  # type: ignore[misc]
    members = {"__slots__": (), "__reduce__": lambda self: (_result, (op, fields, tuple(self)))}
    return type(base.__name__, (base,), members)


def _result(op: str, fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _result_type(op, fields)(*values)


def _admit_to_graph(function: Function) -> None:
    if "_in_graph" not in vars(function):
        function._in_graph = import_module(f"{__package__}.bridges.torch").in_graph(function.op)


# This is torch.compiler.assume_constant_result, without importing torch: it runs while tracing.
vars(_admit_to_graph)["_dynamo_marked_constant"] = True


class Function(_core.Entry):
    """What a package exports for an op."""

    op: Op
    _in_graph: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """What torch.compile reads. An ordinary call goes straight to the entry, in C."""
        if "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling():
            _admit_to_graph(self)
            return self._in_graph(*args, **kwargs)
        return super().__call__(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        """It binds to nothing, like a builtin. This makes `help` and stubtest see a function."""
        return self

    @cached_property
    def ufunc(self) -> np.ufunc:
        """An elementwise op's C loops as a NumPy ufunc, with its params at their defaults."""
        found: np.ufunc = import_module(f"{__package__}.bridges.ufunc").default_ufunc(self.op)
        return found

    def __repr__(self) -> str:
        return f"<op {self.op.kernels.module}.{self.op.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.op, "function")
