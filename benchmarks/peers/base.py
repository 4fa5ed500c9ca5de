"""What every runner does: from a case to an expression to time, and the names that it uses."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opwright_runtime.dtypes import DTYPES

from .. import programs
from ..cases import Case, Operand


class Call(NamedTuple):
    expression: str
    scope: dict[str, Any]


class Runner:
    """Calls a library's functions one at a time, on NumPy's arrays unless `convert` says else."""

    version = ""
    modules: Sequence[Any] = ()  # where functions are looked for, in order
    renamed: Mapping[str, Any] = {}  # functions that go by another name there
    spelled: Mapping[str, str] = {}  # definitions that come before the library's
    library: tuple[str, Any] | None = None  # the module that those use, by its name there

    def __init__(self) -> None:
        self._array = lru_cache(8)(lambda operand: self.convert(operand.draw()))

    def convert(self, array: NDArray[Any]) -> Any:
        return array

    def to_numpy(self, result: Any) -> NDArray[Any]:
        return np.asarray(result)

    def leaf(self, array: Any) -> Any:
        """The same array, asking for its gradient."""
        raise programs.Absent("has no gradients")

    def find(self, name: str) -> Any:
        return self.renamed.get(name) or programs.first_of(name, self.modules)

    def definitions(self) -> Mapping[str, str]:
        return {**self.spelled, **programs.user_definitions()}

    def array(self, operand: Operand) -> Any:
        return eval(f"array{operand.view}", {"array": self._array(operand)})

    def arrays(self, case: Case) -> dict[str, Any]:
        return {name: self.array(operand) for name, operand in case.inputs.items()}

    def program(self, case: Case) -> dict[str, Any]:
        """The names that the case's code uses, and the code itself as `f`."""
        main = programs.define(f"f({', '.join(case.arguments)})", case.code)
        source, scope = programs.link(main, self.find, self.definitions())
        scope.update([self.library] if self.library else [])
        return programs.execute(source, {**DTYPES, **scope})

    def prepare(self, case: Case) -> Call:
        scope, arrays = self.program(case), self.arrays(case)
        if case.mode != "call":
            arrays |= {name: self.leaf(arrays[name]) for name in case.arguments}
        if case.mode == "gradient":
            return backward(scope["f"], arrays)
        return Call(applied(case) if "\n" in case.code else case.code, scope | arrays)


def applied(case: Case) -> str:
    return f"f({', '.join(case.arguments)})"


def backward(function: Callable[..., Any], arrays: Mapping[str, Any]) -> Call:
    """Forward and backward on a tape, ours or PyTorch's."""
    leaves = [array for name, array in arrays.items() if name != "dout"]
    seed = [arrays["dout"]] if "dout" in arrays else []

    def step() -> Any:
        for leaf in leaves:
            leaf.grad = None
        value = function(*leaves)
        value.backward(*seed)
        return value, [leaf.grad for leaf in leaves]

    return Call("step()", {"step": step})
