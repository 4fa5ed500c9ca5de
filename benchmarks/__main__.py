"""The command line: it picks cases and runners, runs them in turn, and prints the report."""

import argparse
import os
import platform
import re
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path

from . import plot, report
from .cases import OURS, PEERS, SIZES, Case
from .processes import ROOT, Process, cores
from .results import Results, comparisons, problems
from .suites import SUITES, matches, select
from .timing import bandwidth
from .tooling import PROBES

_NAMES = (*SUITES, "tooling")
_COMPILERS = ("torch-compile", "jax", "numba", "numba-parallel")
_WORKING_SETS = [2**power for power in range(22, 29)]


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description="Time Opwright against its peers."
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(_NAMES)} (default: all)")
    about = "only cases with this in suite/name/dtype/size; takes * and may be repeated"
    add("-k", action="append", default=[], metavar="FILTER", help=about)
    about = "only these; the others keep their stored times. opwright means every interface"
    add("--peers", nargs="+", choices=OURS + PEERS, default=OURS + PEERS, help=about)
    add("--sizes", nargs="+", choices=SIZES, default=[], help="default: each suite's own")
    add("--cores", type=int, default=2, help="how many every runner is held to (default: 2)")
    add("--worst", type=int, default=12, metavar="N", help="cases shown for a suite; 0 for all")
    about = "where results are kept (default: .benchmarks)"
    add("--results", type=Path, default=ROOT / ".benchmarks", metavar="DIR", help=about)
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--check", action="store_true", help="run each case once, untimed, and compare results")
    mode("--warm", action="store_true", help="only fill the peers' compile caches")
    about = "run nothing: write the stored results' table and plot there (default: docs)"
    mode("--report", nargs="?", const=ROOT / "docs", type=Path, metavar="DIR", help=about)
    arguments = parser.parse_args(argv)
    if unknown := [name for name in arguments.suites if name not in _NAMES]:
        parser.error(f"there is no suite {unknown[0]!r}: choose from {', '.join(_NAMES)}")
    if arguments.cores < 1 or arguments.worst < 0:
        parser.error("--cores must be 1 or more, and --worst 0 or more")
    return arguments


def _machine() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    return f"{processor}, {cores()} cores, Python {platform.python_version()}"


def _run(
    results: Results, suites: Mapping[str, Sequence[Case]], peers: Sequence[str], path: Path | None
) -> None:
    """Without a path to keep them in, the runs are not timed."""
    started = datetime.now().isoformat()
    for name, cases in suites.items():
        print(f"{name}:", end="", file=sys.stderr, flush=True)
        start, counts = time.monotonic(), Counter[str]()
        with ExitStack() as stack:
            processes = {each: stack.enter_context(closing(Process(each))) for each in peers}
            # A case's runners follow each other, so that they meet the machine in the same state.
            for case in cases:
                for runner in (each for each in peers if each in case.runners):
                    run = processes[runner].run(case, timed=bool(path))
                    results.of(case)[runner] = run | {"started": started}
                    counts[runner] += 1
        done = "".join(f" {count} cases on {runner}," for runner, count in counts.items())
        print(f"{done} {time.monotonic() - start:.0f} s", file=sys.stderr)
        if path:
            results.write(path)


def main(argv: Sequence[str] | None = None) -> int:
    """The status is 1 if a case failed or results disagree."""
    arguments = _parse(argv)
    names = arguments.suites or _NAMES
    path = arguments.results / "results.json"
    untimed = arguments.check or arguments.warm
    results = Results() if untimed else Results.read(path)
    sizes = arguments.sizes or (list(SIZES) if arguments.report else [])
    suites = {name: select(name, sizes, arguments.k) for name in names if name in SUITES}
    probes = [name for name in PROBES if "tooling" in names and matches(name, arguments.k)]
    if arguments.report:
        suites = {name: list(filter(results.of, cases)) for name, cases in suites.items()}
        probes = [name for name in probes if name in results.tooling]
    cases = [case for each in suites.values() for case in each]
    if not cases and (untimed or not probes):
        print("no stored results match" if arguments.report else "no case matches", file=sys.stderr)
        return 2

    ours = OURS if "opwright" in arguments.peers else ()
    peers = [each for each in OURS + PEERS if each in (*ours, *arguments.peers)]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
    if untimed:
        _run(results, suites, [p for p in peers if arguments.check or p in _COMPILERS], None)
        faults = list(problems(results, cases))
        print(*faults, f"{len(cases)} cases, {len(faults)} failures or disagreements", sep="\n")
        return int(bool(faults))
    if not arguments.report:
        if results.machine != _machine():  # times from another machine compare with nothing here
            results = Results(machine=_machine())
        if not results.bandwidth or "numpy" in peers:
            results.bandwidth = {str(each): bandwidth(each, cores()) for each in _WORKING_SETS}
        _run(results, suites, peers, path)
        for name in probes:
            print(f"tooling: {name}", file=sys.stderr)
            results.tooling[name] = PROBES[name]()
            results.write(path)

    figures = {name: results.tooling[name] for name in probes}
    text = report.render(results, suites, figures, arguments.worst or None)
    path.with_name("every-case.md").write_text(report.render(results, suites, figures, None))
    print(text, end="")
    if arguments.report:
        found = list(comparisons(results, cases))
        tables = [report.setting(results), report.LEGEND, report.summary(found)]
        arguments.report.mkdir(parents=True, exist_ok=True)
        table = "\n\n".join(filter(None, [*tables, report.tooling(figures)])) + "\n"
        (arguments.report / "performance-table.md").write_text(table)
        if found:
            plot.draw(found, arguments.report / "performance.png")
    return int(any(problems(results, cases)) or any("failed" in each for each in figures.values()))


if __name__ == "__main__":
    sys.exit(main())
