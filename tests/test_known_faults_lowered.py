"""The inputs that are easy to get wrong, where PyTorch and JAX run an op as their own calls."""

import inspect

import numpy as np
import pytest
import test_known_faults
import test_known_gradient_faults
from framework_cases import mapped, torch_devices

import opwright_ops as ow

torch, jax = pytest.importorskip("torch"), pytest.importorskip("jax")

# Where a library's own function has the fault. docs/frameworks.md lists these.
THEIRS = {
    "test_fmod_is_exact_where_the_quotient_overflows": {"cpu"},
    "test_minimum_and_maximum_order_the_zeros": {"cpu"},
    "test_sinh_is_finite_where_only_the_exponential_overflows": {"cpu"},
    "test_exp_gives_subnormal_results": {"jax"},
    "test_float16_totals_neither_stall_nor_overflow": {"cpu", "jax"},
}


class Lowered:
    """The reference ops, from ndarrays to ndarrays by way of another library's arrays."""

    def __init__(self, place):
        self.place = place

    def there(self, array):
        return jax.device_put(array) if self.place == "jax" else torch.tensor(array).to(self.place)

    def back(self, array):
        return np.asarray(array.cpu() if torch.is_tensor(array) else array)

    def __getattr__(self, name):
        op = getattr(ow.reference, name)
        return lambda *args, **params: self.back(op(*mapped(self.there, args), **params))


@pytest.fixture(params=[*torch_devices(), "jax"])
def ops(request):
    if request.param in THEIRS.get(request.node.originalname, ()):
        request.applymarker(pytest.mark.xfail(raises=AssertionError, reason="the library's own"))
    with jax.enable_x64():
        yield Lowered(request.param)


globals().update(
    (name, test)
    for name, test in vars(test_known_faults).items()
    if name.startswith("test_") and "ops" in inspect.signature(test).parameters
)


@pytest.mark.parametrize("case", test_known_gradient_faults.CASES)
def test_gradient(ops, case):
    name, inputs, params, gradients = test_known_gradient_faults.CASES[case]
    args = [ops.there(np.array(each, float)) for each in inputs]
    for index, expected in enumerate(gradients):
        if expected is not None:
            found = ow.grad(lambda *xs: ow.sum(getattr(ow, name)(*xs, **params)), index)(*args)
            np.testing.assert_allclose(ops.back(found), np.array(expected, float), rtol=1e-9)
