"""Makes NumPy ufuncs of an op's loops, and hands them to classes that define `__array_ufunc__`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from ..dispatch import kind_of
from ..dtypes import ALL, DEFAULTS, DTYPES, NAMES
from ..operands import operand, operands, typed
from ..signature import Typing
from .labelled import check_pointwise

if TYPE_CHECKING:
    from ..op import Op


def default_ufunc(op: Op) -> np.ufunc:
    """With all of the op's inputs and its default params. Raises AttributeError if it has none."""
    signature = op.signature
    if not op.definition.elementwise or any(each.required for each in signature.params):
        raise AttributeError(f"{op.name} has no ufunc: it must be elementwise, with default params")
    params = op.convert([each.default for each in signature.params])
    typings: dict[Typing, None] = {}
    # NumPy takes the first loop that its arguments fit, so the narrowest come first.
    for dtype in sorted(ALL, key=lambda each: DTYPES[each].num):
        types = [
            [dtype if dtype in (own := e.dtypes or ALL) else own[-1]] for e in signature.inputs
        ]
        if dtype in signature.dtypes:
            with suppress(TypeError):
                typings[signature.resolve(types)] = None
    if (ufunc := _ufunc(op, list(typings), params)) is None:
        raise AttributeError(f"{op.name} has no ufunc: it needs a C loop that reads every input")
    return ufunc


def _ufunc(op: Op, typings: Sequence[Typing], params: Sequence[Any]) -> np.ufunc | None:
    plans = [plan for each in typings if op.loops and (plan := op.loops.for_ufunc(each, params))]
    summary = (op.function.__doc__ or "").partition("\n")[0]
    return _core.make_ufunc(op.name, summary, plans) if plans else None


def apply(op: Op, inputs: Sequence[Any], params: Sequence[Any], out: Any) -> Any:
    """The ufunc has one loop, which Opwright's promotion has chosen."""
    foreign = next((each for each in (*inputs, out) if _is_foreign(each)), inputs)
    check_pointwise(op, out, type(foreign).__module__.partition(".")[0], "numpy.asarray of it")
    inputs = operands(op.signature, inputs, _operand)
    result = _through_loop(op, inputs, params)
    if result is NotImplemented:
        result = _Imitation(op, inputs, params).offered([e for e in inputs if e is not None])
    return op.result(result if op.pack else [result])


def _through_loop(op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> Any:
    """NotImplemented unless NumPy, given one loop, would do just what the op does."""
    arrays = [each for each in inputs if each is not None and type(each) not in DEFAULTS]
    if op.signature.broadcast != "numpy" or not all(
        isinstance(getattr(each, "dtype", None), np.dtype) and each.dtype in NAMES
        for each in arrays
    ):
        return NotImplemented
    typing, admitted = typed(op.signature, inputs, params)
    with np.errstate(all="ignore"):
        pairs = [
            (DTYPES[dtype].type(each) if type(each) in DEFAULTS else each, dtype)
            for each, dtype in zip(admitted, typing.inputs, strict=True)
            if dtype
        ]
    ufunc = _ufunc(op, [typing], params)
    if ufunc is None or not all(np.can_cast(each.dtype, dtype) for each, dtype in pairs):
        return NotImplemented
    with suppress(_core.Refused):  # the op itself will name the condition that was broken
        return ufunc(*(each for each, _ in pairs))
    return NotImplemented


def _is_foreign(value: Any) -> bool:
    cls: type = type(value)
    return kind_of(cls) is not None


def _operand(value: Any, op: str, name: str) -> Any:
    return value if _is_foreign(value) else operand(value, op, name)


class _Imitation:
    """Stands for a ufunc where no one compiled loop does the call, as on NumPy kernels."""

    signature = None

    def __init__(self, op: Op, inputs: Sequence[Any], params: Sequence[Any]) -> None:
        self._op, self._params, self._absent = op, params, [each is None for each in inputs]
        self.__name__, self.nin, self.nout = (
            op.name,
            self._absent.count(False),
            len(op.signature.outputs),
        )
        self.nargs = self.nin + self.nout

    def __call__(self, *arrays: Any) -> Any:
        given = iter(arrays)
        result = self._op.call(
            [None if each else next(given) for each in self._absent], self._params
        )
        return tuple(result) if self._op.pack else result

    def offered(self, arguments: Sequence[Any]) -> Any:
        """As NumPy offers a call to each argument in turn."""
        for each in filter(_is_foreign, arguments):
            if (result := each.__array_ufunc__(self, "__call__", *arguments)) is not NotImplemented:
                return result
        raise TypeError(f"{self.__name__}: the __array_ufunc__ of each argument declined the call")
