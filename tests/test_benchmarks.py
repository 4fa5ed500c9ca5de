"""The benchmarks run, and notice a wrong result. Nothing here is timed."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=ROOT)


def test_the_elementwise_suite_agrees_with_numpy():
    options = ["--check", "--sizes", "10", "20K", "--peers", "opwright", "numpy"]
    process = python("-m", "benchmarks", "elementwise", *options)
    assert process.stdout == "80 cases, 0 failures or disagreements\n", process.stderr
    assert "80 cases on opwright" in process.stderr
    assert "80 cases on numpy" in process.stderr
    assert process.returncode == 0


# NumPy's `round` stands in for a wrong `floor`. The times are given, so the ratios are known.
REPORT = """
from dataclasses import replace
from benchmarks import report
from benchmarks.cases import Case, Operand
from benchmarks.processes import Process
from benchmarks.results import Results

inputs, runners = {"x": Operand((10,), "float32")}, ("opwright", "numpy")
cases = [Case("s", op, "float32", "10", f"{op}(x)", inputs, runners) for op in ("exp", "floor")]
cases.append(replace(cases[0], name="bad", code="exp(x, x, x)"))
theirs = [cases[0], replace(cases[1], code="round(x)"), cases[2]]
results = Results()
for runner, given, times in ("opwright", cases, (1, 2, 0)), ("numpy", theirs, (8, 1, 0)):
    process = Process(runner)
    runs = [process.run(each, timed=False) for each in given]
    process.close()
    for case, run, seconds in zip(cases, runs, times):
        results.of(case)[runner] = run | ({"seconds": seconds, "started": ""} if seconds else {})
print(report.render(results, {"s": cases}, {}, None))
"""


def test_the_report_gives_ratios_failures_and_disagreements():
    process = python("-c", REPORT)
    assert process.returncode == 0, process.stderr
    lines = [" ".join(line.replace("|", "").split()) for line in process.stdout.splitlines()]
    starts = [" ".join(line.split()[:4]) for line in lines]
    assert "s 2 2.00 2.00" in starts
    assert starts.index("floor float32 10 0.50") < starts.index("exp float32 10 8.00")
    assert "- s/floor/float32/10: opwright disagrees" in starts
    assert "- s/bad/float32/10: opwright failed:" in starts
    assert not any("s/exp" in line for line in lines)
