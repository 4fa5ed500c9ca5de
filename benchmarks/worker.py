"""One runner's process: it reads pickled cases, and answers each with what it measured."""

import os
import pickle
import sys
import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import peers
from .agreement import sample
from .cases import LARGE, Case
from .peers.base import Call, Runner
from .programs import Absent
from .results import Run
from .timing import best_time


def _flatten(result: Any) -> Iterator[Any]:
    if isinstance(result, tuple | list):
        for each in result:
            yield from _flatten(each)
    else:
        yield result


def _peak_memory(call: Call) -> int:
    tracemalloc.start()
    eval(call.expression, call.scope)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def _run(name: str, runner: Runner, case: Case, timed: bool) -> Run:
    call = runner.prepare(case)
    results = [runner.to_numpy(each) for each in _flatten(eval(call.expression, call.scope))]
    run: Run = {"version": runner.version, "samples": [sample(each) for each in results]}
    written = sum(each.nbytes for each in results)
    del results
    if timed:
        run["seconds"] = best_time(*call) / case.steps
    if name.startswith("opwright") and case.size in LARGE and case.streams:
        read = [runner.array(each) for key, each in case.inputs.items() if key != "out"]
        run["moved"] = written + sum(runner.to_numpy(each).nbytes for each in read)
        if name == "opwright" and case.mode == "call":
            run["temporary"] = max(0, _peak_memory(call) - written)
    return run


def main() -> None:
    name = sys.argv[1]
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library may print
    runner = peers.runner(name)
    # Once glibc has freed a large block it keeps smaller ones for reuse. That is the state of any
    # long program, and starting in it makes a time independent of the cases before it.
    np.empty(31 * 2**20, np.uint8)
    asked = os.fdopen(0, "rb")
    while asked.peek(1):
        try:
            run = _run(name, runner, *pickle.load(asked))
        except Absent as reason:
            run = {"absent": str(reason)}
        except Exception as error:
            message = str(error).strip().partition("\n")[0]
            run = {"failed": f"{type(error).__name__}: {message[:200]}"}
        pickle.dump(run, answers)
        answers.flush()


if __name__ == "__main__":
    main()
