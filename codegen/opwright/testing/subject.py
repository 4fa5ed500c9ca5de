"""An op under test: its entry, its two kernels, and the truth about it at each dtype."""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pytest

from opwright_runtime import dtypes
from opwright_runtime.signature import Signature

from ..catalogue.loader import read_catalogue
from ..diagnostics import CatalogueError
from ..formula.nodes import Node
from ..formula.registry import Op, Registry
from ..formula.typer import typing_of
from ..oracle import points
from ..oracle.estimate import Array, Columns
from ..oracle.truth import Truth
from ..oracle.values import Value, parts, rounded

_SETTINGS = 8


def effort() -> int:
    """How many times the usual number of points to draw."""
    text = os.environ.get("OPWRIGHT_TEST_EFFORT") or "1"
    if not text.isdecimal() or not int(text):
        raise ValueError(f"OPWRIGHT_TEST_EFFORT is {text!r}, but must be a positive count")
    return int(text)


def each_dtype(names: str) -> pytest.MarkDecorator:
    """Runs a test once for each of some dtypes or groups, which spaces separate."""
    members = [dtype for name in names.split() for dtype in dtypes.GROUPS.get(name, [name])]
    return pytest.mark.parametrize("dtype", members)


@dataclass(frozen=True)
class Kernel:
    name: str  # as a user would write it
    function: Callable[..., Any]
    signature: Signature

    def __call__(
        self, inputs: Mapping[str, Any], params: Mapping[str, Any], **more: Any
    ) -> list[Any]:
        """Each output. The inputs go by position as far as they can, as in most calls."""
        given = {**inputs, **params}
        leading = itertools.takewhile(inputs.__contains__, self.signature.positional)
        args: list[Any] = []
        for spec_name in list(leading):
            star = any(s.name == spec_name and s.variadic == "star" for s in self.signature.inputs)
            args += given.pop(spec_name) if star else [given.pop(spec_name)]
        result = self.function(*args, **given, **more)
        several = len(self.signature.outputs) > 1 or self.signature.outputs[0].variadic
        return list(result) if several else [result]

    def on_rows(self, columns: Mapping[str, Any], params: Mapping[str, Any]) -> list[Any]:
        """As a call. An op that takes only scalars after its first input must be given one row."""
        if self.signature.broadcast == "scalar":
            columns = {**columns, **{name: columns[name][0] for name in list(columns)[1:]}}
        return self(columns, params)

    def is_compiled(self, truth: Truth) -> bool:
        loops = vars(self.function)["op"].loops
        return bool(loops and loops.forward(truth.typing, tuple(truth.params.values())))


def kernels_of(op: Op) -> tuple[Kernel, Kernel]:
    """The fastest kernel, then the NumPy reference."""
    package = op.registry.catalogue.package
    fastest, reference = (
        Kernel(f"{module}.{op.name}", getattr(import_module(module), op.name), op.signature)
        for module in (package, f"{package}.reference")
    )
    return fastest, reference


@cache
def _registry(path: Path) -> Registry:
    catalogue, faults = read_catalogue(path)
    if faults:
        raise CatalogueError(faults)
    return Registry(catalogue)


class Subject:
    def __init__(self, catalogue: Path, name: str) -> None:
        self.op = _registry(catalogue.resolve()).ops[name]
        self.signature = self.op.signature
        self.kernels = kernels_of(self.op)
        self._truths: dict[str, list[Truth]] = {}

    @property
    def home(self) -> str:
        """The dtype for checks that need only one."""
        supported = self.signature.dtypes
        return next(each for each in ("float64", "float32", *supported[::-1]) if each in supported)

    def truths(self, dtype: str) -> list[Truth]:
        """The op at its default params, then at others, and without its optional inputs."""
        if dtype not in self._truths:
            found: list[Truth] = []
            for typing in points.typings(self.op, dtype):
                build = partial(Truth, self.op, typing, stand_in=numpy_kernel)
                settings = points.settings(self.op, typing, build)
                found += itertools.islice(settings, 2 if found else _SETTINGS)
            if not found:
                self.fail(
                    f"no params were found that meet its conditions in {dtype}: give defaults"
                )
            self._truths[dtype] = found
        return self._truths[dtype]

    def sample(self, truth: Truth, count: int, source: points.Draw = points.anywhere) -> Columns:
        """Some points of the domain, the same at each run."""
        columns = points.draw(truth, np.random.default_rng(0), count, source)
        if not points.length(columns):
            self.fail(f"no point was found in its domain in {truth.typing.dtype}")
        return columns

    def ordinary_calls(self) -> list[tuple[Mapping[str, Any], Mapping[str, Any]]]:
        """The inputs and params of a few valid calls, with values of moderate size."""
        calls = []
        for truth in self.truths(self.home)[:2]:
            columns = points.rows(self.sample(truth, 64, points.ordinary), slice(6))
            if self.signature.broadcast == "scalar":
                columns = points.rows(columns, (0, ...))
            calls.append((columns, truth.params))
        return list(calls)

    def fail(self, problem: str) -> NoReturn:
        pytest.fail(f"{self.op}: {problem}", pytrace=False)


def written(point: Mapping[str, Any], truth: Truth, params: bool = True) -> str:
    """A point and its params, as the arguments of a call."""
    types = truth.inputs | truth.incoming
    numbers = [f"{name}={np.dtype(types[name]).type(value)!s}" for name, value in point.items()]
    plain = [f"{name}={value!r}" for name, value in truth.params.items() if params]
    return ", ".join(numbers + plain)


def packed(values: Sequence[Any]) -> Any:
    return tuple(values) if len(values) > 1 else values[0]


def differing(left: Array, right: Array) -> Array:
    """Where two arrays of one dtype differ in their bits, NaN payloads aside."""
    if left.dtype.kind == "c":
        return np.logical_or(differing(left.real, right.real), differing(left.imag, right.imag))
    if left.dtype.kind != "f":
        return np.not_equal(left, right)
    same = (left == right) & (np.signbit(left) == np.signbit(right))
    return np.asarray(~(same | (np.isnan(left) & np.isnan(right))))


def numpy_kernel(call: Node, operands: Sequence[Value]) -> tuple[Value, ...]:
    """Stands for a kernel that has no reference, so that its C is checked against its NumPy."""
    op: Op = call.head
    inputs = {}
    for spec, dtype, value in zip(
        op.signature.inputs, typing_of(call).inputs, operands, strict=False
    ):
        if dtype:
            floats = (
                [rounded(each, dtype) for each in parts(value)] if dtypes.rank(dtype) > 1 else []
            )
            inputs[spec.name] = np.array(
                complex(*floats) if floats[1:] else [*floats, value][0], dtype
            )
    names = (each.name for each in op.signature.params)
    params = dict(zip(names, operands[len(op.signature.inputs) :], strict=True))
    results = [each.item() for each in kernels_of(op)[1](inputs, params)]
    # Libraries disagree on whether a limit at infinity is given, or NaN.
    far = any(np.isinf(each) for each in inputs.values())
    return tuple(None if far and each != each else each for each in results)
