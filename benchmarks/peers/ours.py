"""Runs cases on Opwright, through each of its interfaces."""

import io
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module
from typing import Any

from numpy.typing import NDArray

import opwright

from ..cases import Case
from ..programs import user_ops
from .base import Call, Runner, applied

ow = import_module("opwright_ops")
_load = cache(opwright.load)


def _settings() -> str:
    with redirect_stdout(io.StringIO()) as text:
        ow.show_config()
    return ", ".join(text.getvalue().splitlines())


class _Opwright(Runner):
    version = f"Opwright {opwright.__version__} ({_settings()})"

    def find(self, name: str) -> Any:
        """A missing op is a failure, and is never replaced by its definition."""
        return getattr(_load(user_ops()[name][0]) if name in user_ops() else ow, name)

    def definitions(self) -> Mapping[str, str]:
        return {}


class OnArrays(_Opwright):
    def prepare(self, case: Case) -> Call:
        if case.mode == "call":
            return super().prepare(case)
        every = tuple(range(len(case.arguments)))
        function = ow.value_and_grad(self.program(case)["f"], argnums=every)
        return Call(applied(case), {"f": function, **self.arrays(case)})


class OnTensors(_Opwright):
    def convert(self, array: NDArray[Any]) -> Any:
        return ow.asarray(array, copy=True)

    def to_numpy(self, result: Any) -> NDArray[Any]:
        return super().to_numpy(result.detach().numpy())

    def leaf(self, array: Any) -> Any:
        return ow.asarray(array, copy=True, requires_grad=True)


class OnGraphs(_Opwright):
    def prepare(self, case: Case) -> Call:
        arrays = self.arrays(case)
        variables = [ow.Var(array.shape, array.dtype.name) for array in arrays.values()]
        graph = ow.make_graph(self.program(case)["f"], *variables)
        return Call(applied(case), {"f": graph, **arrays})


class OnTorch(_Opwright):
    def __init__(self) -> None:
        super().__init__()
        from .pytorch import Eager  # the other interfaces run without PyTorch

        self._torch = Eager()

    def convert(self, array: NDArray[Any]) -> Any:
        return self._torch.convert(array)

    def to_numpy(self, result: Any) -> NDArray[Any]:
        return self._torch.to_numpy(result)

    def leaf(self, array: Any) -> Any:
        return self._torch.leaf(array)
