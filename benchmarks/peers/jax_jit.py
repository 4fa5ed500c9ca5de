"""Runs cases through jax.jit, with 64-bit dtypes on, and waits for each result."""

from importlib import import_module
from typing import Any

from numpy.typing import NDArray

from ..cases import Case
from ..programs import definitions
from .base import Call, Runner, applied

jax = import_module("jax")
special = import_module("jax.scipy.special")


class Jit(Runner):
    version = f"JAX {jax.__version__}"
    modules = (jax.numpy, jax.nn, special, jax.numpy.linalg)
    library = ("jax", jax)
    spelled = definitions(
        {
            "gelu(x)": "jax.nn.gelu(x, approximate=False)",
            "logcumsumexp(x, axis)": "jax.lax.cumlogsumexp(x, axis % x.ndim)",
        }
    )

    def __init__(self) -> None:
        super().__init__()
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        self.renamed = {"rsqrt": jax.lax.rsqrt, "lgamma": special.gammaln}

    def convert(self, array: NDArray[Any]) -> Any:
        return jax.numpy.array(array).block_until_ready()

    def prepare(self, case: Case) -> Call:
        function, result = self.program(case)["f"], applied(case)
        if case.mode == "gradient":
            function = jax.value_and_grad(function, tuple(range(len(case.arguments))))
        names = {"f": jax.jit(function), **self.arrays(case)}
        if isinstance(jax.eval_shape(function, *map(names.get, case.arguments)), tuple | list):
            # The outputs of one program become ready together.
            return Call(f"((result := {result})[0].block_until_ready(), result[1:])", names)
        return Call(f"{result}.block_until_ready()", names)
