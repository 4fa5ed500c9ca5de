"""Keeps each runner in a process of its own, and lets one run at a time."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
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


class Process:
    """One runner. It is stopped between cases, so that its idle threads slow no other runner."""

    def __init__(self, runner: str) -> None:
        self._runner = runner
        self._child: subprocess.Popen[bytes] | None = None

    def _start(self) -> subprocess.Popen[bytes]:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        return subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.worker", self._runner],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=ROOT,
            env=_environment(),
            process_group=0,  # or a stopped one would be hung up on when the user's shell ends
        )

    def run(self, case: Case, timed: bool) -> Run:
        """A case that takes the process down is a failure, and the next gets a new process."""
        child = self._child = self._child or self._start()
        assert child.stdin and child.stdout
        child.send_signal(signal.SIGCONT)
        try:
            pickle.dump((case, timed), child.stdin)
            child.stdin.flush()
            run: Run = pickle.load(child.stdout)
        except (EOFError, BrokenPipeError):
            status = child.wait()
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            self.close()
            return Run(failed=f"the process ended with status {status}: {last_words[:200]}")
        child.send_signal(signal.SIGSTOP)
        return run

    def close(self) -> None:
        if self._child:
            with suppress(BrokenPipeError), self._log, self._child as child:
                child.kill()
        self._child = None
