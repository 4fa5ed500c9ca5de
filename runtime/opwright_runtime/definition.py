"""What a generated module says about its op. It is data and plain functions, with no behaviour."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from .params import Param as Param
from .signature import Input as Input
from .signature import Output as Output
from .signature import Signature as Signature

# A formula, as a sequence of calls: (standard ops, own ops, dtype, *inputs, *params). A gradient
# takes the outputs and then their incoming gradients as well. A kernel takes (*inputs, *params).
Body: TypeAlias = Callable[..., Any]

# Keyed by dtype or group, for `dtypes.pick`.
Bodies: TypeAlias = Mapping[str, Body]


class Condition(NamedTuple):
    """What `requires` says."""

    text: str
    holds: Body
    on_elements: bool = False


@dataclass(frozen=True)
class Gradient:
    """How the gradient of one input is found."""

    kind: str  # "formula", "python", "derived", "zero" or "none"
    needs: tuple[str, ...] = ()  # the inputs and outputs whose values it reads
    bodies: Bodies = field(default_factory=dict)


@dataclass(frozen=True)
class Fold:
    """A `reduce` or `scan` body."""

    kind: str
    combine: Body  # (standard ops, own ops, dtype, left, right, *params)
    identity: Bodies = field(default_factory=dict)
    position: bool = False


class Loop(NamedTuple):
    """A compiled loop."""

    symbol: str
    reads: tuple[int, ...]  # positions among the inputs, the outputs and their incoming gradients
    writes: tuple[str, ...]
    lanes: int
    cost: int
    scalars: Body | None = None  # (standard ops, own ops, *params) -> (value, dtype) of each
    retries: bool = False
    refuses: bool = False
    # A quicker Loop with the same results, for where the argument at a position is this number.
    shortcuts: tuple[tuple[int, float, Any], ...] = ()


class Variant(NamedTuple):
    """The loops for one combination of dtypes, and for the params that `when` accepts."""

    dtype: str
    inputs: tuple[str | None, ...]
    forward: Loop
    backward: Loop | None = None
    gradients: tuple[str, ...] = ()  # the input that each output of `backward` belongs to
    when: Body | None = None  # called as Loop.scalars is


class Slot(NamedTuple):
    """A value that the steps of a row program pass to each other."""

    dtype: str
    level: str  # one for each "element", or for each row with the folded axes "kept" or "dropped"
    argument: int | None = None  # where it comes from, counted as Loop.reads
    result: int | None = None


class Step(NamedTuple):
    loop: Loop
    slots: tuple[int, ...]  # those that it reads, then those that it writes


class Stage(NamedTuple):
    """A loop over the elements, folds of its results, and then a loop over the rows."""

    elements: Step | None
    folds: tuple[tuple[str, int, int], ...]  # a symbol, the slot that it folds, and the result's
    rows: Step | None
    needs: int = 0  # a bit for each earlier stage whose values it reads
    lines: Step | None = None  # a line loop that can stand in for `elements`
    summed: int = 0  # a bit for each fold whose source `lines` adds up, into its last slots


class RowProgram(NamedTuple):
    """Its loops' `scalars` are called as the functions of a RowVariant are."""

    slots: tuple[Slot, ...]
    cost: int
    stages: tuple[Stage, ...] = ()
    scan: str | None = None  # the symbol of a scan, in place of stages
    # Sets of arguments that, broadcast together, must have the rows' full length...
    whole: tuple[tuple[int, ...], ...] = ()
    # ...and sets that must have the full shape.
    complete: tuple[tuple[int, ...], ...] = ()
    leading: bool = False  # whether the folded axes must be the first ones
    ordered: bool = False  # whether the folded elements must be met in C order
    adders: Mapping[str, str] | None = None  # the symbol of a sum in each dtype


class RowVariant(NamedTuple):
    """As Variant. Its functions take (standard ops, own ops, row length, *inputs, *params)."""

    dtype: str
    inputs: tuple[str | None, ...]
    axis: Body
    forward: RowProgram
    backward: RowProgram | None = None
    gradients: tuple[str, ...] = ()
    when: Body | None = None


@dataclass(frozen=True)
class Definition:
    signature: Signature
    # Makes the function that users call, given what is to receive (inputs, params, out).
    wrapper: Callable[[Callable[..., Any]], Callable[..., Any]]
    elementwise: bool = False
    # (*shapes of the inputs, *params) -> the shape of every result, or a list of one for each.
    shape: Body | None = None
    cores: str | None = None  # the gufunc signature that `shape` applies, if it is one
    formula: Bodies = field(default_factory=dict)
    numpy: Bodies = field(default_factory=dict)
    torch: Bodies = field(default_factory=dict)
    jax: Bodies = field(default_factory=dict)
    fold: Fold | None = None
    requires: Mapping[str, Condition] = field(default_factory=dict)
    gradients: Mapping[str, Gradient] = field(default_factory=dict)  # by input
    variants: tuple[Variant, ...] = ()
    row_variants: tuple[RowVariant, ...] = ()
    digest: str = ""  # of the C that the variants name
