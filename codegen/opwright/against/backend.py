"""Another implementation's module, as functions that take and give ndarrays."""

import inspect
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from ..errors import UsageError
from ..formula.registry import Op
from ..oracle.estimate import Array
from ..testing.subject import Kernel


class Raised(Exception):
    """The back end raised. The argument is the first line of what it said."""


@contextmanager
def _foreign_code() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    except (Exception, SystemExit) as error:
        said = str(error).strip().partition("\n")[0]
        raise Raised(f"{type(error).__name__}: {said:.160}") from None


class Backend:
    """Arrays are made by the module's `asarray`, and differentiated by its `vjp` or `grad`.

    A submodule such as `torch.special` or `jax.nn` borrows these from its package.
    """

    def __init__(self, name: str) -> None:
        try:
            with _foreign_code():
                self.module = import_module(name)
        except Raised as error:
            raise UsageError(f"cannot import '{name}': {error}") from None
        self.name, self._library = name, name.partition(".")[0]
        self._homes = [self.module, sys.modules[self._library]]
        if self._library == "jax":
            self._homes[1].config.update("jax_enable_x64", True)
            self._homes.append(import_module("jax.numpy"))

    def _find(self, name: str) -> Any:
        return next((getattr(home, name) for home in self._homes if hasattr(home, name)), None)

    def kernel(self, op: Op) -> "ForeignKernel | None":
        for name in (op.name, *op.entry.aliases):
            if callable(function := getattr(self.module, name, None)):
                return ForeignKernel(f"{self.name}.{name}", function, op.signature, self)
        return None

    def native(self, value: Any) -> Any:
        """An argument as the back end takes it. Arrays are copied, in case it writes to them."""
        if isinstance(value, tuple):
            return tuple(map(self.native, value))
        if isinstance(value, np.dtype):
            return self._find(value.name) or value
        if isinstance(value, np.ndarray | np.generic):
            return (self._find("asarray") or np.asarray)(np.array(value))
        return value

    def ndarray(self, value: Any) -> Array:
        forced = self._library == "torch" and hasattr(value, "numpy")
        array = np.asarray(value.numpy(force=True) if forced else value)
        if isinstance(value, tuple) or array.dtype.kind not in "biufc":
            raise TypeError(f"the result is a {type(value).__name__}, not one array of numbers")
        return array

    @property
    def differentiates(self) -> bool:
        return self._library == "torch" or bool(self._find("vjp") or self._find("grad"))

    def pull(self, function: Callable[..., Any], args: Sequence[Any], dout: Any) -> Sequence[Any]:
        """The gradient of each argument of a function with one result."""
        if self._library == "torch":
            leaves = [each.requires_grad_() for each in args]
            if not (out := function(*leaves)).requires_grad:
                return [each.new_zeros(each.shape) for each in leaves]
            return list(self._homes[1].autograd.grad(out, leaves, dout, materialize_grads=True))
        if self._find("vjp"):
            return list(self._find("vjp")(function, *args)[1](dout))

        def total(index: int) -> Callable[[Any], Any]:
            add_up = self._find("sum") or (lambda array: array.sum())
            return lambda arg: add_up(function(*args[:index], arg, *args[index + 1 :]) * dout)

        return [self._find("grad")(total(index))(arg) for index, arg in enumerate(args)]


@dataclass(frozen=True)
class ForeignKernel(Kernel):
    """Whatever goes wrong in a call is `Raised`."""

    backend: Backend

    def __call__(
        self, inputs: Mapping[str, Any], params: Mapping[str, Any], **more: Any
    ) -> list[Any]:
        with _foreign_code():
            given = {name: self.backend.native(value) for name, value in inputs.items()}
            results = list(map(self.backend.ndarray, self._natively(given, params)))
            if not self.signature.outputs[0].variadic and len(results) != len(
                self.signature.outputs
            ):
                raise TypeError(f"there are {len(results)} results")
            return results

    def _natively(self, inputs: Mapping[str, Any], params: Mapping[str, Any]) -> list[Any]:
        """Libraries name their arguments differently, so as few names as possible are used."""
        leading = dict(inputs)
        named: dict[str, Any] = {}
        for param in (each for each in self.signature.params if each.name in params):
            value = param.convert(params[param.name], self.signature.name)
            if param.required:
                leading[param.name] = self.backend.native(value)
            elif repr(value) != repr(param.convert(param.default, self.signature.name)):
                is_next = self.signature.positional[len(leading) :][:1] == (param.name,)
                way = leading if is_next and not self._takes_keyword(param.name) else named
                way[param.name] = self.backend.native(value)
        return super().__call__(leading, named)

    def _takes_keyword(self, name: str) -> bool:
        try:
            inspect.signature(self.function).bind_partial(**{name: None})
        except TypeError:
            return False
        except ValueError:  # a built-in function with no signature
            pass
        return True

    def gradients(
        self,
        inputs: Mapping[str, Any],
        params: Mapping[str, Any],
        names: Sequence[str],
        dout: Array,
    ) -> list[Array]:
        """Those of the first output, by some of the inputs."""
        with _foreign_code():
            given = {name: self.backend.native(value) for name, value in inputs.items()}

            def first(*args: Any) -> Any:
                return self._natively(given | dict(zip(names, args, strict=True)), params)[0]

            pulled = self.backend.pull(first, [given[n] for n in names], self.backend.native(dout))
            pairs = zip(pulled, names, strict=True)
            return [self.backend.ndarray(each).reshape(inputs[name].shape) for each, name in pairs]
