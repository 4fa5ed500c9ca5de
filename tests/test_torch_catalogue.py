"""Every standard op gives on torch tensors what it gives on ndarrays, by each route."""

import numpy as np
import pytest
from framework_cases import NAMES, assert_same, cases, structural, torch_devices

import opwright_ops as ow

torch = pytest.importorskip("torch")

names = pytest.mark.parametrize("name", NAMES)
devices = pytest.mark.parametrize("device", torch_devices())


def on(device):
    """Functions from an ndarray to a tensor there, and from tensors that are there to ndarrays."""

    def plain(tensors):
        assert all(each.device.type == device for each in tensors)
        return [each.numpy(force=True) for each in tensors]

    return lambda array: torch.from_numpy(array.copy()).to(device), plain


# On CPU tensors, the reference ops make the same torch calls as any op does on another device.
@pytest.mark.parametrize("module", [ow, ow.reference], ids=["c", "torch"])
@devices
@names
def test_values_and_gradients(name, device, module):
    tensor, plain = on(device)
    for case in (*cases(name), *structural(name)):
        assert_same(plain(case(*map(tensor, case.arrays), module=module)), case(*case.arrays))
        if pulled := case.pulled():
            arguments, douts, expected = pulled
            leaves = [tensor(each).requires_grad_() for each in arguments]
            outputs = case.floating(tensor, module)(*leaves)
            if not any(each.requires_grad for each in outputs):
                assert not any(each.any() for each in expected)
                continue
            found = torch.autograd.grad(
                outputs, leaves, list(map(tensor, douts)), materialize_grads=True
            )
            assert_same(plain(found), expected)


@devices
@names
def test_forward_mode(name, device):
    tensor, plain = on(device)
    case = list(cases(name))[-1]
    if pulled := case.pulled():
        arguments = pulled[0]
        tangents = [np.ones_like(each) + each for each in arguments]
        expected = ow.jvp(case.floating(np.asarray), arguments, tangents)[1]
        given = [tuple(map(tensor, map(np.asarray, each))) for each in (arguments, tangents)]
        assert_same(plain(torch.func.jvp(case.floating(tensor), *given)[1]), expected)


@devices
@names
def test_bfloat16_is_float32_rounded_once(name, device):
    tensor, _ = on(device)
    case = list(cases(name))[-1]
    narrow = [tensor(e).bfloat16() if e.dtype.kind == "f" else tensor(e) for e in case.arrays]
    wide = [each.float() if each.is_floating_point() else each for each in narrow]
    for found, expected in zip(case(*narrow), case(*wide), strict=True):
        if expected.dtype is torch.float32 and "dtype" not in case.params:
            expected = expected.bfloat16()
        torch.testing.assert_close(found, expected, equal_nan=True)


@names
def test_results_stay_on_the_device(name):
    tensor, _ = on("meta")
    for case in cases(name):
        if case.is_sized_by_values:
            continue  # the meta device has no values for a shape to depend on
        arrays = [tensor(each) for each in case.arrays]
        leaves = [arrays[index].requires_grad_() for index in case.moving if case.pulled()]
        outputs = case(*arrays)
        for found, expected in zip(outputs, case(*case.arrays), strict=True):
            assert (found.device.type, found.shape) == ("meta", expected.shape)
            assert found.dtype is tensor(expected).dtype
        if tracked := [each.sum() for each in outputs if each.requires_grad]:
            gradients = torch.autograd.grad(tracked, leaves, materialize_grads=True)
            assert all(each.is_meta for each in gradients)


@devices
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int64", "float16", "complex128"])
def test_torch_calls_in_other_dtypes(dtype, device):
    tensor, plain = on(device)
    failures = []
    for name in NAMES:
        op = getattr(ow, name).op
        if dtype not in op.signature.dtypes or not (op.definition.elementwise or op.rows):
            continue
        case = next(cases(name))
        given = np.array([3, 1, 2]).astype(dtype)
        arrays = [np.resize(np.roll(given, i), e.shape) for i, e in enumerate(case.arrays)]
        arrays = [b if b.dtype.kind == "b" else a for a, b in zip(arrays, case.arrays, strict=True)]
        try:
            found = case(*map(tensor, arrays), module=ow.reference)
            assert_same(plain(found), case(*arrays), 2e-3 if dtype == "float16" else 1e-11)
        except (AssertionError, RuntimeError, TypeError) as error:
            failures.append(f"{name}: {error}")
    assert not failures, "\n".join(failures)


@devices
@pytest.mark.parametrize("dtype", ["bool", "int8", "int64"])
@pytest.mark.parametrize("name", ["matmul", "tensordot"])
def test_products_that_torch_lacks(name, dtype, device, monkeypatch):
    monkeypatch.setattr("opwright_runtime.bridges.torch_products._TERMS", 8)
    tensor, plain = on(device)
    for case in structural(name):
        arrays = [(each * 9).clip(0).astype(int).astype(dtype) for each in case.arrays]
        assert_same(plain(case(*map(tensor, arrays))), case(*arrays))
