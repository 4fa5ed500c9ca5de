"""The frozen model of a catalogue: what its author wrote, with defaults filled in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from opwright_runtime.signature import Signature

from ..diagnostics import Span

STANDARD_PACKAGE = "opwright_ops"


@dataclass(frozen=True)
class Text:
    """A formula or a piece of source code, which knows where each of its characters came from."""

    value: str
    # From an offset into the value, and a length, to the place in the file.
    locate: Callable[[int, int], Span] = field(repr=False, compare=False)

    @property
    def span(self) -> Span:
        return self.locate(0, len(self.value.partition("\n")[0]))


# Texts keyed by dtype or group, for `dtypes.pick`. One text for every dtype has the key "all",
# and a key that was left out gives an empty mapping. A number is a formula like any other.
Cases: TypeAlias = Mapping[str, Text]


@dataclass(frozen=True)
class Formula:
    cases: Cases


@dataclass(frozen=True)
class Kernel:
    numpy: Cases
    c: Cases
    torch: Cases
    jax: Cases
    headers: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fold:
    """A `reduce` or `scan` body. The params that it gains are in the entry's signature."""

    kind: Literal["reduce", "scan"]
    op: Text
    identity: Cases  # empty where there is none
    position: bool = False  # the result is the index of the first element that equals the fold


@dataclass(frozen=True)
class Gradient:
    kind: Literal["formula", "python", "zero", "none"]
    cases: Cases  # empty for "zero" and "none"


@dataclass(frozen=True)
class Bound:
    """Errors allowed, in ULP. A bare bound sets `value` alone."""

    value: Cases
    grad: Cases
    floor: Cases


@dataclass(frozen=True)
class Example:
    args: tuple[Any, ...]  # nested lists of numbers; None for an absent input
    params: Mapping[str, Any]
    out: Any  # alike; a list with one item per output where there are several
    written: Any  # `out` with each number as the text that was typed, which gives its digits


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    doc: str
    signature: Signature
    argument_docs: Mapping[str, str]  # of the inputs, params and outputs that have one
    body: Formula | Kernel | Fold
    shape: Text | None
    grads: Mapping[str, Gradient]  # an input that is left out has a derived gradient
    surrogate: bool
    reference: Cases
    ulp: Bound
    domain: Cases
    requires: Cases
    examples: tuple[Example, ...]
    laws: tuple[Text, ...]
    aliases: tuple[str, ...]
    group: str | None
    operator: str | None
    # Where each field was written, by its path, such as "params.sigma.default" or "examples.0".
    # The path "" is the op's name.
    spans: Mapping[str, Span] = field(repr=False)

    @property
    def private(self) -> bool:
        return self.name.startswith("_")

    @property
    def python_texts(self) -> list[Text]:
        """The source code in its gradients and its kernel, other than C."""
        cases = [each.cases for each in self.grads.values() if each.kind == "python"]
        if isinstance(self.body, Kernel):
            cases += [self.body.numpy, self.body.torch, self.body.jax]
        return [text for each in cases for text in each.values()]

    def at(self, path: str = "") -> Span:
        """Where a field was written or, if it was left out, where the field around it was."""
        while path not in self.spans:
            path = path.rpartition(".")[0]
        return self.spans[path]


@dataclass(frozen=True, eq=False)
class Catalogue:
    filename: str  # without its folder, so that outputs are the same on every machine
    package: str
    doc: str
    version: str | None
    constants: Mapping[str, int | float]
    entries: Mapping[str, Entry]
    # Ops whose entries have faults. They are left out, and calling one is no further fault.
    faulty: frozenset[str]

    @property
    def is_standard(self) -> bool:
        return self.package == STANDARD_PACKAGE
