"""Takes an op and its package; gives the text that `opwright accuracy` prints for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from pathlib import Path
from types import ModuleType

from opwright_runtime.dtypes import FLOATING

from ..diagnostics import Diagnostic, Span
from ..formula.registry import Op
from ..oracle.truth import differentiated
from ..oracle.values import mp
from ..tables import table
from ..testing.arrays.subject import ArraySubject
from ..testing.subject import written
from .arrays import MOST_ELEMENTS, array_samples
from .causes import Cause, binades_from_one, causes, is_avoidable
from .probe import Probe, Quantity, Sample
from .search import Finding, columns_of, findings, probes, why_not_measured
from .steps import LOSS

_EFFORT = 3
_TRACED = ("float32", "float64")  # float16 takes the steps of float32
_WARNINGS = 4  # for one op: mending the first few changes the rest
_HEADINGS = ("dtype", "of", "bound", "moderate", "at", "anywhere", "at")
_FOOTNOTE = "* ill-conditioned there: an input's last bit matters about as much as this error"


@dataclass
class Report:
    op: Op
    reason: str  # why it is not measured, if there are no rows
    rows: list[Sequence[str]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def __str__(self) -> str:
        if not self.rows:
            return f"{self.op.name}: not measured: {self.reason}"
        lines = [*table([_HEADINGS, *self.rows]), *dict.fromkeys(self.remarks)]
        indented = (f"  {line}" for line in lines)
        return "\n".join([f"{self.op.name}: error in ULP", *indented, *map(str, self.diagnostics)])


def report(op: Op, package: ModuleType) -> Report:
    return _elementwise(op, package) if op.elementwise else _on_arrays(op)


def _on_arrays(op: Op) -> Report:
    found = Report(op, reason="the oracle has no exact floating result for it")
    subject = ArraySubject(Path(op.entry.at().file.path), op.name)
    for dtype in (each for each in _TRACED if each in op.signature.dtypes):
        samples = [] if subject.is_random else list(array_samples(subject, dtype))
        for quantity in dict.fromkeys(each.quantity for each in samples):
            own = [each for each in samples if each.quantity == quantity]
            cells = [dtype, _what(op, quantity), "-"]
            for among in ([each for each in own if each.ordinary], own):
                worst = max(among, key=attrgetter("ulp"), default=None)
                cells += [_figure(worst.ulp), str(worst.call) * (worst.ulp > 0)] if worst else "--"
            found.rows.append(cells)
        for breach in islice(filter(None, (each.breach for each in samples)), 1):
            message = f"'{op.name}' breaks its bound: {' '.join(breach.split())}"
            found.diagnostics.append(Diagnostic(op.entry.at("ulp"), message))
    found.remarks.append(
        f"sampled on arrays of up to {MOST_ELEMENTS} elements, in ULP of the largest result; "
        "steps are not traced"
    )
    return found


def _elementwise(op: Op, package: ModuleType) -> Report:
    found = Report(op, why_not_measured(op))
    blamed: list[tuple[Probe, Cause]] = []
    graded = False
    for probe in probes(op, package):
        traced = causes(probe, _EFFORT) if probe.dtype in _TRACED else []
        blamed += [(probe, each) for each in traced]
        for finding in findings(probe, _EFFORT, [each.sample.point for each in traced]):
            graded |= finding.part == "grad"
            quantity = Quantity(finding.part, finding.name)
            found.rows.append(_row(probe, quantity, finding, found.remarks))
            if finding.breach:
                found.diagnostics.append(_breach(probe, quantity, finding.breach))
            worst = finding.moderate if probe.dtype in _TRACED else None
            if worst and worst.stated is None and is_avoidable(probe, quantity, worst):
                blamed.append((probe, Cause(probe.dtype, quantity, "", None, "", worst)))
        if probe.truth.params:
            params = ", ".join(f"{name}={value!r}" for name, value in probe.truth.params.items())
            found.remarks.append(f"measured with {params}")
    if differentiated(op) and not graded:
        found.remarks.append("gradients not measured: they are not derivatives given by formulas")
    found.diagnostics += _told(blamed)
    return found


def _what(op: Op, quantity: Quantity) -> str:
    if quantity.part == "grad":
        return f"gradient of '{quantity.name}'"
    return f"value '{quantity.name}'" if len(op.signature.outputs) > 1 else "value"


def _figure(ulp: float) -> str:
    return f"{ulp:.2f}" if 0 < ulp < 100 else f"{ulp:.3g}"


def _row(probe: Probe, quantity: Quantity, finding: Finding, remarks: list[str]) -> list[str]:
    stated = finding.worst.stated
    cells = [probe.dtype, _what(probe.op, quantity), "-" if stated is None else f"{stated:.3g}"]
    for sample in (finding.moderate, finding.worst):
        if sample is None:
            cells += ["-", ""]
            continue
        real = probe.dtype in FLOATING
        excused = real and sample.ulp > LOSS and not is_avoidable(probe, quantity, sample)
        remarks += [_FOOTNOTE] * excused
        where = written(sample.point, probe.truth, params=False) if sample.ulp else ""
        cells += [_figure(sample.ulp) + "*" * excused, where]
    return cells


def _evidence(probe: Probe, quantity: Quantity, sample: Sample) -> str:
    digits = 17 if sample.result.real.dtype == "float64" else 8
    size = f" ({_figure(sample.ulp)} ULP)" if sample.ulp < float("inf") else ""
    return (
        f"at {written(sample.point, probe.truth, params=False)} the {_what(probe.op, quantity)} "
        f"is {sample.result!s}, not {mp.nstr(mp.convert(sample.exact), digits)}{size}"
    )


def _breach(probe: Probe, quantity: Quantity, sample: Sample) -> Diagnostic:
    op = probe.op
    message = (
        f"'{op.name}' breaks its bound of {sample.stated:.3g} ULP in {probe.dtype}: "
        f"{_evidence(probe, quantity, sample)}"
    )
    return Diagnostic(op.entry.at("ulp"), message)


def _told(blamed: Sequence[tuple[Probe, Cause]]) -> Iterator[Diagnostic]:
    """One message for each step, at its least extreme input, however many results it harms."""
    explained = {cause.quantity for _, cause in blamed if cause.kind and cause.sample.moderate}
    values_harmed = any(each.part == "value" for each in explained)
    groups: dict[object, list[tuple[Probe, Cause]]] = {}
    for probe, cause in sorted(blamed, key=_plainness):
        # A derived gradient changes with its formula, which is to be mended first.
        derived = cause.quantity.part == "grad" and not cause.span
        if (cause.kind or cause.quantity not in explained) and not (derived and values_harmed):
            key = (cause.span, cause.kind) if cause.span else cause.quantity.part
            groups.setdefault(key, []).append((probe, cause))
    warned = [group for group in groups.values() if group[0][1].sample.moderate]
    # Nearly every formula overflows somewhere, so of the extreme cases only the mildest is told.
    for group in warned[:_WARNINGS] or list(groups.values())[:1]:
        probe, cause = group[0]
        alike = (each.dtype for _, each in group if each.sample.moderate == cause.sample.moderate)
        yield _loss(probe, cause, " and ".join(sorted(set(alike))))


def _plainness(blame: tuple[Probe, Cause]) -> tuple[float, bool, str, float]:
    probe, cause = blame
    distance = binades_from_one(columns_of(probe, cause.sample.point)).item()
    return cause.sample.extremity, cause.quantity.part == "grad", cause.dtype, distance


def _loss(probe: Probe, cause: Cause, dtypes: str) -> Diagnostic:
    op, (part, name) = probe.op, cause.quantity
    span: Span | None = cause.span
    what, hint = f"this step of '{op.name}' {cause.kind}", cause.remedy
    if span is None:
        body, declared = op.formula(probe.dtype), op.gradient(name, probe.dtype)
        parsed = declared if part == "grad" and declared else body
        span = parsed.span(parsed.root) if parsed else op.entry.at("kernel")
        what, hint = f"'{op.name}' loses accuracy", ""
        if part == "grad" and not declared:
            what = f"the derived gradient of '{op.name}' {cause.kind or 'loses accuracy'}"
            hint = f"simplify the derivative, and give it for '{name}' under 'grad'"
    extent = "" if cause.sample.moderate else ", at extreme values only"
    message = f"{what} in {dtypes}{extent}: {_evidence(probe, cause.quantity, cause.sample)}"
    return Diagnostic(span, message, hint, level="warning" if cause.sample.moderate else "note")
