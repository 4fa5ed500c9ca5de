from collections.abc import Callable, Sequence
from contextvars import Context
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from .autograd.tensor import Tensor

ABI: int

def supported_isas() -> tuple[str, ...]:
    """The instruction sets that this CPU runs, from "baseline" up through "avx2" and "avx512"."""

def set_isa(name: str, /) -> None:
    """Chooses the instruction set of the core's own casts and copies; the best one by default."""

def get_threads() -> int:
    """How many threads a large call would use now."""

def set_threads(count: int, /) -> None:
    """Sets the most threads that a call may use. OMP_THREAD_LIMIT still applies."""

def pool_bytes() -> int:
    """The bytes of freed results that are kept for reuse."""

def release_memory() -> None:
    """Frees the results that are kept for reuse."""

@final
class Library:
    """A shared library of kernels, which stays loaded for the life of the process."""

    def __new__(cls, path: str) -> Library: ...
    def address(self, symbol: str, /) -> int:
        """Raises KeyError for a symbol that is missing."""

    def text(self, symbol: str, /) -> str:
        """The contents of a `const char symbol[]`."""

class Refused(ValueError):
    """A loop reported OW_REFUSED. No array that the caller passed was written."""

@final
class Plan:
    """An elementwise loop, bound to the dtypes and params of one kind of call."""

    def __new__(
        cls,
        loop: int,
        careful: int,  # 0 unless `loop` can report OW_RETRY
        refuses: bool,  # whether it can report OW_REFUSED
        lanes: int,  # a power of two, at most 64
        cost: int,  # about how many vector instructions one element takes
        # For each input of the loop: which argument it reads, the dtype that the argument is
        # promoted to, and the dtype that the loop reads. The last two differ only for float16.
        inputs: Sequence[tuple[int, np.dtype[Any], np.dtype[Any]]],
        # For each output: the dtype that the loop writes, and the dtype of the result.
        outputs: Sequence[tuple[np.dtype[Any], np.dtype[Any]]],
        scalars: bytes,  # an array of ow_scalar
        broadcast: str,  # "numpy", "same_shape" or "scalar"
        # Plans with the same outputs, each run instead where an argument is this Python number.
        shortcuts: tuple[tuple[int, float, Plan], ...] = (),
    ) -> Plan: ...
    def __call__(
        self, arguments: Sequence[Any], outs: Sequence[NDArray[Any] | bool] | None = None, /
    ) -> tuple[Any, ...]:
        """Runs the loop and returns its outputs.

        Arguments are ndarrays, Python or NumPy scalars, or None (absent). All of them shape the
        result, read or not. Each of `outs` is an array to fill, True to allocate one, or False to
        discard that output, which then comes back as None.
        """

@final
class RowPlan:
    """A row program or a scan, bound to the shapes, dtypes and params of one kind of call.

    The tuples mirror the structures in csrc/rows.h.
    """

    def __new__(
        cls,
        shape: tuple[int, ...],
        folded: int,  # a bit for each axis
        slots: tuple[tuple[Any, ...], ...],
        stages: tuple[tuple[Any, ...], ...],
        cost: int,
        ordered: bool,
        scan: int = 0,
        lead: int = 0,
    ) -> RowPlan: ...
    def __call__(self, *arguments: Any) -> Any:
        """The one result, or a tuple of several. Arguments past the inputs are ignored."""

    def into(self, *outputs_then_arguments: Any) -> None:
        """Fills writeable arrays, which must overlap neither the inputs nor each other."""

def make_ufunc(name: str, doc: str, plans: Sequence[Plan], /) -> np.ufunc:
    """A NumPy ufunc with one loop per plan, typed by the promoted and the result dtypes."""

@final
class Direct:
    """A NumPy kernel, bound to one kind of call. It takes (*inputs, *params), and keeps its params.

    A value that is not as `results` says, or that is not new when it must be, goes to
    `finish(value, *inputs)`, whose answer is returned. Any other goes to `pack`, if there is one.
    """

    def __new__(
        cls,
        kernel: Callable[..., Any],
        casts: tuple[np.dtype[Any] | None, ...],  # for each input, the dtype that it lacks
        params: tuple[Any, ...],
        results: tuple[tuple[np.dtype[Any], tuple[int | None, ...] | None], ...],
        context: Context,  # the kernel runs in a copy of it
        finish: Callable[..., Any],
        pack: Callable[..., Any] | None,
        several: bool,  # whether the value is a tuple
        shares: bool,  # whether it may share memory
        in_place: bool,  # whether it must be the first input
        subscript: bool,  # whether the last param is taken from each call, as a tuple
    ) -> Direct: ...
    def __call__(self, *args: Any) -> Any: ...

class Entry:
    """Stands in front of an op's Python function, and runs the common call without it.

    `function` takes the inputs, then the params, then `out`; its code object and defaults give
    the signature. `planner(types, params)` is asked once per kind of call. A type is a dtype, one
    of bool, int, float and complex for a Python scalar, or None. It returns a Plan, or None to
    send such calls to `function`. Whatever is unusual or wrong goes to `function`, which owns the
    error messages. With several outputs, `pack(*outputs)` makes the result.

    With `by_shape`, the question is `planner(types, params, shapes)`, and a list or tuple of
    ndarrays (or *args) is one input, whose type and shape are tuples. The answer may then be any
    callable, which is given (*inputs, *params) when there is no `out`.
    """

    def __new__(
        cls,
        function: Callable[..., Any],
        inputs: int,
        planner: Callable[..., Plan | Callable[..., Any] | None],
        pack: Callable[..., Any] | None = None,
        *,
        by_shape: bool = False,
        order: tuple[int, ...] | None = None,  # the parameter that each input, then param, is
        unkeyed: int = 0,  # how many of the last params are left out of the kind of a call
    ) -> Self: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

@final
class Node:
    """A recorded call; or, with no rule, a leaf or an argument that is being differentiated."""

    @property
    def rule(self) -> Rule | None: ...
    @property
    def leaf(self) -> bool: ...
    grad: Tensor | None

class TensorBase:
    """An ndarray, with the node that it came from."""

    @property
    def _data(self) -> NDArray[Any]:
        """Never to be handed to a user: that is what `_expose` is for."""

    @property
    def _node(self) -> Node | None: ...
    @property
    def _base(self) -> Self | None:
        """What a view is a view of, which is not itself a view."""

    @property
    def _stale(self) -> bool:
        """Whether the base has had another history since this view's was recorded."""

    def detach(self) -> Self: ...
    def _take_history(self, other: TensorBase | None, /) -> None: ...
    def _become_leaf(self) -> None: ...
    def _become_view(self, of: TensorBase, /) -> None: ...
    def _expose(self) -> NDArray[Any]:
        """The elements, for outside use. What backward needs of them is copied from now on."""

    def _note_change(self) -> None:
        """Makes it an error for backward to read what it saved of this memory."""

class Rule:
    """What to save of one kind of call, and how to find its gradients.

    Variadic inputs and outputs are counted member by member. A subclass has the methods
    `backward(values, douts, wanted, graph)`, `fit(gradient, like)` and `refuse_changed(index)`.
    """

    def __new__(
        cls,
        follows: bytes,  # whether each input has a gradient
        saves: bytes,  # whether backward reads each input, and then each output
        # For each input, as a signed byte: which output of `plan` is its gradient, -1 for zero, or
        # -2 for the incoming gradient itself. None leaves it all to `backward`.
        routes: bytes | None,
        plan: Callable[..., Sequence[Any]] | None,  # of the inputs, outputs and incoming gradients
        /,
    ) -> Self: ...
    def record(self, inputs: tuple[Any, ...], outputs: tuple[Tensor, ...], /) -> None: ...

def set_tensor_class(cls: type[TensorBase], /) -> None: ...
def wrap(array: NDArray[Any], /) -> Tensor:
    """A Tensor of an array that nothing else can reach."""

def borrow(array: NDArray[Any], /) -> Tensor:
    """A Tensor of an array that its owner may go on changing."""

def trace(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    positions: tuple[int, ...],
    admit: Callable[[Any, int], Tensor | NDArray[Any]],
    /,
) -> tuple[list[Any], list[Node]]:
    """Calls a function with gradients enabled, and with a new node for each chosen argument.

    Gives a list that holds its result, and those nodes. An argument that is not a float32 or
    float64 ndarray goes through `admit(value, position)`.
    """

def is_tracing() -> bool: ...
def is_grad_enabled() -> bool: ...
def set_grad_enabled(enabled: bool, /) -> bool:
    """Returns the earlier setting of this thread."""

def sweep(
    roots: list[Tensor],
    seeds: list[Any] | None,
    targets: list[Node] | None,
    add: Callable[..., Any],
    graph: bool,
    /,
) -> list[Any]:
    """The gradient of each target node; with no targets, it adds to the `grad` of each leaf.

    Seeds default to ones. `roots` is emptied, so that a graph which nothing else holds is freed on
    the way, and its memory reused. With `graph`, the sweep runs on Tensors and is itself recorded.
    """

def sweep_number(
    roots: list[Any], targets: list[Node], add: Callable[..., Any], args: tuple[Any, ...], /
) -> tuple[NDArray[Any], list[NDArray[Any]]] | None:
    """The value and gradients for what `trace` gave, as ndarrays, in the common case.

    That is: no Tensor in `args`, one real number as the result, and nothing that leads outside.
    """

def leads_outside(roots: list[Tensor], first: Node, /) -> bool:
    """Whether a function's results depend on a leaf, or on an enclosing function's arguments.

    The function has returned, and `first` is the node of its first watched argument.
    """
