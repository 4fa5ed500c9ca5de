"""Ops on tensors that are not on the CPU. The meta device has no values, but is always there."""

import numpy as np
import pytest
from framework_cases import layers, torch_devices

import opwright_ops as ow

torch = pytest.importorskip("torch")
own = layers()

GPU = torch_devices()[1]
elsewhere = pytest.mark.parametrize("device", ["meta", GPU])
on_a_gpu = pytest.mark.parametrize("device", [GPU])


def uniform(*shape, dtype=torch.float64):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0), dtype=dtype) * 0.6 + 0.2


def assert_as_on_the_cpu(device, function, *given, there=None, **tolerances):
    found = (there or function)(*(each.to(device) for each in given))
    leaves = torch.utils._pytree.tree_leaves
    for one, other in zip(leaves(found), leaves(function(*given)), strict=True):
        assert (one.device.type, one.shape, one.dtype) == (device, other.shape, other.dtype)
        if not one.is_meta:
            torch.testing.assert_close(one.cpu(), other, **tolerances)


def with_gradients(function):
    def both(*given):
        given = [each.detach().requires_grad_() for each in given]
        value = function(*given)
        return value, torch.autograd.grad(value.square().sum(), given)

    return both


def block(x, weight):
    hidden = own.polar(own.scale_norm(own.snake(x, weight), weight), 0.5)
    rows = ow.softmax(hidden.radius) + ow.gelu(ow.layer_norm(hidden.angle, weight))
    return ow.logcumsumexp(rows, axis=0) + own.any_of(x, axis=0) + own.mirror_product(x)


CALLS = {
    "a number": lambda x: own.snake(x, 2),
    "a NumPy scalar": lambda x: own.snake(x, np.float32(2)),
    "a scalar tensor": lambda x: own.snake(x, torch.tensor(2.0)),
    "a scalar tensor first": lambda x: ow.where(torch.tensor(True), x, torch.tensor(1)),
    "a list in a subscript": lambda x: ow.getitem(x, (..., [2, 0, 2])),
    "a tensor in a subscript": lambda x: ow.getitem(x, torch.tensor([1, 1])),
    "a list of indices": lambda x: ow.take(x, [2, 0], axis=1),
    "a tensor of indices": lambda x: ow.take_along_axis(x, torch.tensor([[2], [0]])),
    "its own device": lambda x: x + ow.full_like(x, 2, device=x.device),
    "a cast on its own device": lambda x: ow.astype(x, ow.float32, device=x.device),
    "a formula's constant": own.ramp,
    "a surrogate": lambda x: own.quantise(3 * x),
    "a write": lambda x: own.square_in_place(x * 1),
    "out": lambda x: ow.exp(x, out=torch.empty_like(x)),
}


@elsewhere
@pytest.mark.parametrize("function", CALLS.values(), ids=CALLS)
def test_what_goes_with_any_device(function, device):
    assert_as_on_the_cpu(device, with_gradients(function), uniform(2, 3))


@elsewhere
def test_our_gradient_functions(device):
    def loss(x, alpha=2.0):
        return ow.sum(own.snake(x, alpha))

    def derivatives(x):
        return ow.grad(loss, (0, 1))(x, 2.0), ow.hessian(loss)(x), ow.jvp(loss, (x,), (x,))

    assert_as_on_the_cpu(device, derivatives, uniform(3))


@elsewhere
def test_a_users_formulas(device):
    assert_as_on_the_cpu(device, with_gradients(block), uniform(300, 70), uniform(70))


@on_a_gpu
@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_inductor(device, mode):
    torch.compiler.reset()
    compiled = with_gradients(torch.compile(block, fullgraph=True, mode=mode))
    for step in range(3):  # the last replays a CUDA graph
        given = uniform(6, 70), uniform(70) + step
        assert_as_on_the_cpu(device, with_gradients(block), *given, there=compiled)


@on_a_gpu
def test_no_call_waits_for_the_gpu(device):
    given = uniform(6, 70).to(device), uniform(70).to(device)
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert with_gradients(block)(*given)[0].is_cuda
    finally:
        torch.cuda.set_sync_debug_mode("default")
