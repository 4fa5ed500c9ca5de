"""Starts each runner in a process of its own, one at a time, and collects what it measured."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .cases import Case
from .results import Run

ROOT = Path(__file__).parents[1]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opwright-benchmarks")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def _environment() -> dict[str, str]:
    threads = {f"{each}_NUM_THREADS": str(cores()) for each in ("OPWRIGHT", "OMP", "NUMBA")}
    return {
        **os.environ,
        **threads,
        "TORCHINDUCTOR_CACHE_DIR": str(cache_folder() / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # leaves no pool of compilers behind during timing
        "JAX_COMPILATION_CACHE_DIR": str(cache_folder() / "jax"),
        "NUMBA_CACHE_DIR": str(cache_folder() / "numba"),
    }


def run_cases(runner: str, cases: Sequence[Case], timed: bool) -> list[Run]:
    """A case that takes its process down is a failure, and the rest go on in a new process."""
    runs: list[Run] = []
    while pending := cases[len(runs) :]:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "runs")
            process = subprocess.run(
                [sys.executable, "-m", f"{__package__}.worker"],
                input=pickle.dumps((runner, pending, timed, path)),
                capture_output=True,
                cwd=ROOT,
                env=_environment(),
            )
            started = path.exists()
            runs += map(json.loads, path.read_text().splitlines() if started else [])
        last_words = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        failure = f"the process ended with status {process.returncode}: {last_words[:200]}"
        lost = cases[len(runs) :]
        runs += [Run(failed=failure) for _ in (lost[:1] if started else lost)]
    return runs
