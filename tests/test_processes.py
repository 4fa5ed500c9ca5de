"""Ops in forked, spawned and threaded programs, short of memory, and in any floating-point mode."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import opwright_ops as ow

PRELUDE = """
import os, signal, sys, threading
import numpy as np

x = np.random.default_rng(0).standard_normal((400, 700))

def work(_=None):
    '''Goes down each of the core's paths that use threads.'''
    import opwright_ops as ow
    t, weight = (ow.asarray(each, requires_grad=True) for each in (x, x[0]))
    ow.sum(ow.layer_norm(ow.tanh(t), weight) * ow.softmax(t, axis=0)).backward()
    found = [ow.exp(x.T), ow.sum(x), ow.cumsum(x.ravel()), ow.argmax(x, axis=0), ow.flip(x)]
    found.append(ow.take(x, np.arange(-400, 400), axis=0))
    return b"".join(each.tobytes() for each in (*found, t.grad.numpy(), weight.grad.numpy()))

def in_a_fork(check):
    if not (child := os.fork()):
        signal.alarm(100)
        os._exit(not check())
    return os.waitpid(child, 0)[1] == 0

def threads():
    return len(os.listdir("/proc/self/task"))
"""

linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
sanitized = "asan" in os.environ.get("LD_PRELOAD", "")
unlimited = pytest.mark.skipif(sanitized, reason="ASan cannot run under a limit on addresses")


@pytest.fixture
def run(tmp_path):
    def run(code, **environment):
        (tmp_path / "program.py").write_text(PRELUDE + code)
        settings = os.environ | {"OPWRIGHT_NUM_THREADS": "4"} | environment
        command = [sys.executable, tmp_path / "program.py"]
        done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr

    return run


@pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.parametrize("first", ["import torch", "work()"])
def test_fork_after_threaded_calls_beside_pytorch(run, first):
    run(f"""
{first}
import torch
torch.set_num_threads(3)
torch.from_numpy(x).exp().sum()
expected = work()
assert in_a_fork(lambda: work() == expected and in_a_fork(lambda: work() == expected))
assert work() == expected and torch.get_num_threads() == 3
""")


@linux
def test_a_fork_in_the_middle_of_another_threads_call_gets_workers_of_its_own(run):
    run("""
expected, done = work(), threading.Event()

def keep_busy():
    while not done.is_set():
        assert work() == expected

threading.Thread(target=keep_busy, daemon=True).start()
assert all(in_a_fork(lambda: work() == expected and threads() == 4) for _ in range(8))
""")


def test_spawn(run):
    run("""
if __name__ == "__main__":
    import multiprocessing
    import opwright_ops as ow

    expected = work()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(ow.reference.sum, [ow.asarray([1.0, 2.0])]) == 3
        assert pool.apply(ow.exp, [x]).tobytes() == ow.exp(x).tobytes()
        assert pool.apply(work) == expected
""")


def test_eight_threads_make_the_first_calls_at_once(run):
    run("""
from concurrent.futures import ThreadPoolExecutor

sys.setswitchinterval(1e-5)
start = threading.Barrier(8)

def first_calls(seed):
    start.wait()
    import opwright_ops as ow
    names = sorted(ow.__all__)
    shuffled = np.random.default_rng(seed).permutation(names).tolist()
    found = {name: getattr(ow, name) for name in shuffled}
    return [id(found[name]) for name in names]

def first_work(seed):
    start.wait()
    import opwright_ops as ow
    for length in range(2 + seed, 90):  # more kinds of call than are remembered
        row = x[seed, :length]
        assert abs(ow.sum(ow.softmax(row)) - 1) < 1e-12
        assert (ow.grad(lambda t: ow.sum(ow.flip(t) * row))(row) == row[::-1]).all()
    return work()

with ThreadPoolExecutor(8) as pool:
    assert set(pool.map(first_work, range(8))) == {work()}
    assert len(set(map(tuple, pool.map(first_calls, range(8))))) == 1
""")


@linux
def test_a_limit_of_one_thread_starts_none(run):
    run(
        """
before = threads()
work()
assert threads() == before
""",
        OMP_THREAD_LIMIT="1",
    )


def test_a_thread_with_a_small_stack(run):
    run("""
expected, found = work(), []
threading.stack_size(128 << 10)  # musl's default
thread = threading.Thread(target=lambda: found.append(work()))
thread.start()
thread.join()
assert found == [expected]
""")


@linux
@unlimited
def test_an_allocation_that_fails_raises_memory_error(run):
    run(
        """
import resource
from opwright_runtime import _core

_core.set_threads(1)
expected = work()
_core.set_threads(4)  # and there is no room for their stacks at first
usual = resource.getrlimit(resource.RLIMIT_AS)
outcomes = set()
for room in range(0, 80 << 20, 1500 << 10):
    _core.release_memory()
    with open("/proc/self/statm") as status:
        used = int(status.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + room, usual[1]))
    try:
        outcomes.add(work() == expected)
    except MemoryError:
        outcomes.add(MemoryError)
    resource.setrlimit(resource.RLIMIT_AS, usual)
assert outcomes == {MemoryError, True}, outcomes
assert work() == expected
""",
        MALLOC_MMAP_THRESHOLD_="16384",
        MALLOC_ARENA_MAX="1",
    )


def test_a_result_too_large_for_any_machine_raises_memory_error():
    x = np.broadcast_to(1.0, (2**50, 2))
    calls = [ow.exp, ow.softmax, ow.assign, lambda a: ow.sum(a, axis=1), lambda a: ow.cumsum(a, 0)]
    for call in calls:
        for kind in (np.asarray, ow.asarray):
            with pytest.raises(MemoryError):
                call(kind(x))


@linux
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it knows x86-64's fenv_t")
def test_the_floating_point_mode_is_left_as_it_was_and_reaches_the_workers(run):
    run("""
import ctypes

libm = ctypes.CDLL("libm.so.6")
UPWARD, FLAGS = 0x800, 0x3F

def mode():
    state = (ctypes.c_uint32 * 8)()
    libm.fegetenv(state)
    return state[0] & 0xFFFF, state[7] & ~FLAGS  # the x87 control word, and MXCSR

before = mode()
import opwright_ops as ow
work()
assert mode() == before
tiny = np.full(1_000_000, 5e-324)
assert ow.add(tiny, tiny).all() and ow.sum(tiny) == 5e-324 * tiny.size > 0

for rounding, above_one in ((UPWARD, True), (0, False)):
    libm.fesetround(rounding)
    before = mode()
    for _ in range(20):
        assert ((ow.add(tiny, 1.0) > 1) == above_one).all()
    work()
    assert mode() == before
""")
