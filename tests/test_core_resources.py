"""The C core's pool of results and its threads."""

import gc
import os
import subprocess
import sys
import tracemalloc

import core_loops
import numpy as np
import pytest
from core_loops import F8, build_loops, same

from opwright_runtime import _core

loops = pytest.fixture(build_loops, scope="module", name="loops")


def test_large_results_are_reused_and_own_their_data(loops):
    plan, x = loops.copy(F8), np.arange(100_000.0)
    gc.collect()
    _core.release_memory()
    tracemalloc.start()
    (first,) = plan([x[::-1]])
    traced, peak = tracemalloc.get_traced_memory()
    address = first.ctypes.data
    assert first.flags.owndata
    assert address % 64 == 0
    del first
    assert tracemalloc.get_traced_memory()[0] < x.nbytes <= traced <= peak < 1.1 * x.nbytes
    tracemalloc.stop()
    assert _core.pool_bytes() == x.nbytes

    (second,) = plan([x])
    assert (second.ctypes.data, _core.pool_bytes()) == (address, 0)
    second.resize(2 * x.size, refcheck=False)
    same(second, np.append(x, 0 * x))
    _core.release_memory()
    many = [plan([x]) for _ in range(40)]
    del many
    assert _core.pool_bytes() == 16 * x.nbytes


def test_an_impossible_result_is_an_error(loops):
    with pytest.raises(MemoryError):
        loops.copy(F8)([np.broadcast_to(0.0, 2**58)])
    with pytest.raises(ValueError, match="too big"):
        loops.subtract()([np.broadcast_to(0.0, (2**40, 1)), np.broadcast_to(0.0, 2**40)])


THREADED = """
import os, runpy, signal, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np

plan = runpy.run_path(sys.argv[1])["Loops"](sys.argv[2]).subtract()
x = np.arange(490_000.0).reshape(700, 700)

def right(_=None):
    return all(np.array_equal(plan([x, y])[0], x - y) for y in (x[::-1], x.T, x[0], 1))

assert right()
if os.fork() == 0:
    signal.alarm(30)
    os._exit(not right())
assert os.wait()[1] == 0
assert all(ThreadPoolExecutor(4).map(right, range(8)))
"""


@pytest.mark.parametrize("limit", ["1", "3"])
def test_workers_survive_forks_limits_and_python_threads(loops, limit):
    environment = os.environ | {"OMP_NUM_THREADS": "5", "OMP_THREAD_LIMIT": limit}
    command = [sys.executable, "-c", THREADED, core_loops.__file__, loops.path]
    subprocess.run(command, env=environment, check=True, timeout=60)


def test_set_threads():
    usual = _core.get_threads()
    _core.set_threads(1)
    assert _core.get_threads() == 1
    _core.set_threads(usual)
    with pytest.raises(ValueError, match="at least 1"):
        _core.set_threads(0)
