"""Whether ops on Tensors record their gradients: a setting of each thread."""

import inspect
import threading
import types
from collections.abc import Callable, Generator
from functools import wraps
from typing import Any, ClassVar, TypeVar, cast

from .._core import is_grad_enabled as is_grad_enabled
from .._core import set_grad_enabled

Function = TypeVar("Function", bound=Callable[..., Any])


class _Mode:
    _enabled: ClassVar[bool]

    def __new__(cls, function: Callable[..., Any] | None = None, /) -> Any:
        """As a decorator, it needs no parentheses."""
        return super().__new__(cls) if function is None else cls()(function)

    def __init__(self, function: Callable[..., Any] | None = None, /) -> None:
        # One object may be entered again, and from several threads.
        self._earlier: dict[int, list[bool]] = {}

    def __enter__(self) -> None:
        stack = self._earlier.setdefault(threading.get_ident(), [])
        stack.append(set_grad_enabled(self._enabled))

    def __exit__(self, *exception: object) -> None:
        thread = threading.get_ident()
        # A generator that was left inside the block may be finished by another thread.
        if stack := self._earlier.get(thread):
            set_grad_enabled(stack.pop())
            if not stack:
                del self._earlier[thread]

    def __call__(self, function: Function) -> Function:
        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Any:
            return (yield from self._resume(function(*args, **kwargs)))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await self._resume(function(*args, **kwargs))

        if inspect.isasyncgenfunction(function):
            raise TypeError(f"{type(self).__name__} cannot decorate an asynchronous generator")
        if inspect.iscoroutinefunction(function):
            return cast(Function, wraps(function)(coroutine))
        chosen = generator if inspect.isgeneratorfunction(function) else plain
        return cast(Function, wraps(function)(chosen))

    @types.coroutine
    def _resume(self, steps: Any) -> Generator[Any, Any, Any]:
        """Runs a generator or a coroutine in a mode of its own, which its caller never sees."""
        mode, resume, given = self._enabled, steps.send, None
        while True:
            callers = set_grad_enabled(mode)
            try:
                yielded = resume(given)
            except StopIteration as stop:
                return stop.value
            finally:
                mode = set_grad_enabled(callers)
            try:
                resume, given = steps.send, (yield yielded)
            except BaseException as error:
                resume, given = steps.throw, error


class no_grad(_Mode):
    """In this `with` block or decorated function, ops on Tensors record no gradients."""

    _enabled = False


class enable_grad(_Mode):
    """In this `with` block or decorated function, ops on Tensors record gradients again."""

    _enabled = True
