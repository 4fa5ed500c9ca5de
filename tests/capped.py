"""Runs a function of a test module in a process whose memory and CPU time are capped."""

import ast
import os
import resource
import subprocess
import sys
from importlib import import_module

CPU_SECONDS, BYTES = 120, 4 << 30


def run_capped(folder, function, *literals):
    """It runs in `folder`. The last line that it printed says which input it failed on."""
    environment = os.environ | {
        "OPENBLAS_NUM_THREADS": "1",
        "OPWRIGHT_CACHE_DIR": str(folder / "cache"),
    }
    module = function.__module__.rpartition(".")[2]  # it lies beside this script
    command = [sys.executable, __file__, module, function.__name__, repr(literals)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=folder)
    assert done.returncode == 0, f"{done.stdout.splitlines()[-1:]}\n{done.stderr[-3000:]}"


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
    module, name, arguments = sys.argv[1:]
    getattr(import_module(module), name)(*ast.literal_eval(arguments))
