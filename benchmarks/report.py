"""From results to Markdown: a summary, the cases from the worst up, and what was left out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import geometric_mean
from typing import Any

from .cases import FLOATS, OURS, PEERS, SIZES, Case
from .results import Comparison, Results, comparisons, problems

LEGEND = (
    "A ratio is the peer's time over Opwright's, so above 1 Opwright is faster. Means are "
    "geometric. † marks peer times that were stored by another run."
)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Padded to read in a terminal too, and without the columns that are empty."""
    columns = [each for each in zip(header, *rows, strict=True) if any(each[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    lines = [f"| {' | '.join(cells)} |" for cells in zip(*padded, strict=True)]
    rule = "|" + "".join("-" * (len(column[0]) + 2) + "|" for column in padded)
    return "\n".join([lines[0], rule, *lines[1:]]) if lines else ""


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = next(
        ((scale, unit) for scale, unit in _UNITS if abs(seconds) * scale >= 0.9995), _UNITS[-1]
    )
    return f"{seconds * scale:.3g} {unit}"


_UNITS = ((1, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns"))


def _ratio(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"


def _mean(ratios: Iterable[float | None]) -> str:
    known = [each for each in ratios if each is not None]
    return _ratio(geometric_mean(known)) if known else ""


def grouped(
    found: Iterable[Comparison], key: Callable[[Comparison], str]
) -> dict[str, list[Comparison]]:
    groups = defaultdict(list)
    for each in found:
        groups[key(each)].append(each)
    return groups


def series(each: Comparison) -> str:
    """The row of the summary that a comparison counts towards."""
    case = each.case
    parts = [case.suite, each.interface.partition("-")[2]]
    if case.suite in ("interfaces", "tape"):
        parts.append(case.name.rpartition(", ")[2])
    if case.suite in ("catalogue", "layouts") and case.dtype not in FLOATS:
        parts.append("other dtypes")
    return ", ".join(filter(None, parts))


def summary(found: Sequence[Comparison]) -> str:
    rows = [
        [
            name + " †" * any(each.stored for each in group),
            str(len(group)),
            _mean(each.ratio for each in group),
            *(_mean(e.ratio for e in group if e.case.size == size) for size in SIZES),
            *(_mean(e.ratio for e in group if e.case.dtype == dtype) for dtype in FLOATS),
            _ratio(min(each.ratio for each in group)),
            str(sum(each.ratio < 0.9 for each in group)),
            _mean(each.numpy_ratio for each in group),
            _mean(each.numpy_ratio for each in group if each.case.size == "10"),
        ]
        for name, group in grouped(found, series).items()
    ]
    header = ["suite", "cases", "to fastest peer", *SIZES, *FLOATS, "worst", "under 0.9"]
    return _table([*header, "to NumPy", "to NumPy at 10"], rows)


def _row(each: Comparison, every_peer: bool) -> list[str]:
    case = each.case
    added = case.suite == "structural" and "numpy" in each.peers
    return [
        ", ".join(filter(None, [case.name, each.interface.partition("-")[2]])),
        case.dtype,
        case.size,
        _ratio(each.ratio) + " †" * each.stored,
        _time(each.seconds),
        f"{each.fastest} {_time(each.peers[each.fastest])}",
        _mean([each.numpy_ratio]),
        _time(each.seconds - each.peers["numpy"]) if added else "",
        _mean([each.slowdown]),
        _time(each.limit),
        f"{each.temporary:.0%}" if each.temporary and each.temporary > 0.05 else "",
        *(_time(each.peers.get(peer)) if every_peer else "" for peer in PEERS),
    ]


def _cases(found: Sequence[Comparison], limit: int | None) -> str:
    header = ["case", "dtype", "size", "ratio", "Opwright", "fastest peer", "to NumPy"]
    header += ["more than NumPy", "cost over ordinary", "moving its bytes", "temporaries", *PEERS]
    return _table(header, (_row(each, limit is None) for each in found[:limit]))


def _left_out(results: Results, cases: Sequence[Case]) -> Iterator[str]:
    reasons: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases:
        runs = results.of(case)
        if case.unchecked:
            reasons["results", f"not compared, since {case.unchecked}, in"].append(case)
        for name in (*(each for each in OURS if each in case.runners), *PEERS):
            if name not in case.runners:
                reasons[name, "left out of"].append(case)
            elif name not in runs:
                reasons[name, "not run on"].append(case)
            elif "absent" in runs[name]:
                reasons[name, "has no function or loop for"].append(case)
    sentences = defaultdict(list)
    for (name, reason), some in reasons.items():
        sizes = {case.size for case in some}
        if len(some) == len(cases):
            which = "every case"
        elif len(some) == sum(case.size in sizes for case in cases):
            which = f"every case at {' and '.join(each for each in SIZES if each in sizes)}"
        else:
            names = list(dict.fromkeys(case.name for case in some))
            which = f"{len(some)} cases ({'; '.join(names[:8])}{'; ...' * (len(names) > 8)})"
        sentences[f"{reason} {which}"].append(name)
    yield from (f"- {', '.join(names)}: {sentence}" for sentence, names in sentences.items())


def _suite(results: Results, name: str, cases: Sequence[Case], limit: int | None) -> Iterator[str]:
    found = sorted(comparisons(results, cases), key=lambda each: each.ratio)
    shown = f"the {limit} worst of {len(found)}" if limit and len(found) > limit else "worst first"
    yield f"### {name}: {shown}"
    yield _cases(found, limit)
    costly = sorted((e for e in found if e.slowdown), key=lambda each: -(each.slowdown or 0))
    wasteful = [each for each in found if (each.temporary or 0) > 0.05]
    for title, some in ("Costliest values:", costly), ("Calls with temporaries:", wasteful):
        if limit and some:
            yield from (title, _cases(some, limit))
    yield "\n".join(_left_out(results, cases))


def tooling(figures: Mapping[str, Mapping[str, Any]]) -> str:
    rows = [
        [
            name,
            _time(figure.get("seconds")),
            f"{figure['memory'] / 2**20:.0f} MiB" if "memory" in figure else "",
            figure.get("failed", ""),
        ]
        for name, figure in figures.items()
    ]
    return _table(["command", "time", "peak memory of one process", "failure"], rows)


def setting(results: Results) -> str:
    versions = {run.get("version") for runs in results.runs.values() for run in runs.values()}
    speeds = [f"{v / 1e9:.0f} GB/s in {int(k) >> 20} MiB" for k, v in results.bandwidth.items()]
    libraries = "; ".join(sorted(filter(None, versions)))
    return f"{results.machine}. {libraries}. Bytes read and written: {', '.join(speeds)}."


def render(
    results: Results,
    suites: Mapping[str, Sequence[Case]],
    figures: Mapping[str, Mapping[str, Any]],
    limit: int | None,
) -> str:
    """With a `limit`, each suite shows only that many cases."""
    everything = [case for cases in suites.values() for case in cases]
    parts = [setting(results), LEGEND, summary(list(comparisons(results, everything)))]
    parts += [tooling(figures)]
    for name, cases in suites.items():
        parts += _suite(results, name, cases, limit) if cases else []
    if faults := list(problems(results, everything)):
        parts += [f"### Failures and disagreements: {len(faults)}"]
        parts += ["\n".join(f"- {each}" for each in faults[: limit and 5 * limit])]
    return "\n\n".join(filter(None, parts)) + "\n"
