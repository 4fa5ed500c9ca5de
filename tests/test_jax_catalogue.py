"""Every standard op gives on JAX arrays what it gives on ndarrays, on a GPU if there is one."""

import numpy as np
import pytest
from framework_cases import NAMES, assert_same, cases, structural

jax = pytest.importorskip("jax")

# Compiling takes most of the time here, and this way it takes a fraction.
QUICKLY = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}


@pytest.mark.parametrize("name", NAMES)
def test_values_and_gradients(name):
    found = [*cases(name), *structural(name)]
    pulled = [case.pulled() for case in found]

    def run(arrays):
        results = []
        for case, given, each in zip(found, arrays, pulled, strict=True):
            results += case(*given)
            if each:
                moving = [given[index] for index in case.moving]
                results += jax.vjp(case.floating(jax.numpy.asarray), *moving)[1](each[1])
        return results

    expected = []
    for case, each in zip(found, pulled, strict=True):
        expected += [*case(*case.arrays), *(each[2] if each else ())]
    with jax.enable_x64():
        eager = any(case.is_sized_by_values for case in found)
        function = run if eager else jax.jit(run, compiler_options=QUICKLY)
        assert_same(function(jax.device_put([case.arrays for case in found])), expected)


@pytest.mark.parametrize("name", NAMES)
def test_dtypes_without_x64_and_in_bfloat16(name):
    case = list(cases(name))[-1]
    expected = [(e.shape, jax.dtypes.canonicalize_dtype(e.dtype)) for e in case(*case.arrays)]
    for dtype in (np.float32, jax.numpy.bfloat16):
        arrays = [each.astype(dtype) if each.dtype.kind == "f" else each for each in case.arrays]
        if case.is_sized_by_values:
            found = case(*jax.device_put(arrays))
        else:
            found = jax.eval_shape(case, *arrays)
        follows = "dtype" not in case.params and any(each.dtype == dtype for each in arrays)
        wanted = [(shape, dtype if t == "float32" and follows else t) for shape, t in expected]
        assert [(each.shape, each.dtype) for each in found] == wanted
