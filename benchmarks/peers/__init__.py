"""From a runner's name to the object that prepares cases for it. Only its library is imported."""

from importlib import import_module

from .base import Runner

_RUNNERS = {
    "opwright": ("ours", "OnArrays"),
    "opwright-tensor": ("ours", "OnTensors"),
    "opwright-graph": ("ours", "OnGraphs"),
    "opwright-torch": ("ours", "OnTorch"),
    "numpy": ("numpy_scipy", "NumPy"),
    "torch": ("pytorch", "Eager"),
    "torch-compile": ("pytorch", "Compiled"),
    "jax": ("jax_jit", "Jit"),
    "numba": ("numba_loops", "Serial"),
    "numba-parallel": ("numba_loops", "Parallel"),
}


def runner(name: str) -> Runner:
    module, kind = _RUNNERS[name]
    found: Runner = getattr(import_module(f"{__name__}.{module}"), kind)()
    return found
