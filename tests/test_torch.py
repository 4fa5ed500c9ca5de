"""Ops on torch tensors in eager mode: autograd, memory, devices, errors and torch.func."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from framework_cases import layers

import opwright_ops as ow

torch = pytest.importorskip("torch")
close = torch.testing.assert_close


def leaves(*shapes, dtype=torch.float64):
    random = torch.Generator().manual_seed(0)
    return [
        (torch.rand(s, generator=random) * 0.6 + 0.2).to(dtype).requires_grad_() for s in shapes
    ]


def snake(x, alpha):
    return x + torch.sin(alpha * x) ** 2 / alpha


def scale_norm(x, gain):
    return gain * x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6)


def calls_made(function):
    with torch.profiler.profile() as profile:
        function()
    return {each.name for each in profile.events()}


def test_no_library_is_imported_before_its_arrays_are_seen():
    code = "import sys, opwright_ops as ow; ow.grad(ow.gelu)(1.0); ow.exp.__call__(1.0)\n"
    code += "print(sorted({'torch', 'jax'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_call_on_ndarrays_runs_no_python():
    x, frames, exp = np.ones(3), [], ow.exp
    exp(x)
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame))
    exp(x), exp(*[x], out=x)
    sys.setprofile(None)
    assert not frames


def test_a_model_trains_as_it_does_on_torchs_own_formulas():
    def losses(activation, norm):
        torch.manual_seed(0)
        first, last = torch.nn.Linear(2, 16), torch.nn.Linear(16, 1)
        alpha, gain = torch.nn.Parameter(torch.ones(16)), torch.nn.Parameter(torch.ones(16))
        optimiser = torch.optim.SGD([*first.parameters(), *last.parameters(), alpha, gain], 0.03)
        x = torch.randn(64, 2)
        for _ in range(150):
            optimiser.zero_grad()
            loss = (last(norm(activation(first(x), alpha), gain)) - x[:, :1].sin()).square().mean()
            loss.backward()
            optimiser.step()
            yield loss.item()

    found = list(losses(layers().snake, layers().scale_norm))
    assert found[-1] < found[0] / 10
    close(found, list(losses(snake, scale_norm)), rtol=1e-3, atol=0)


@pytest.mark.parametrize("name", ["snake", "scale_norm"])
def test_both_passes_are_the_c_kernels_and_copy_nothing(name):
    op, given = getattr(layers(), name), leaves((40, 50), (50,), dtype=torch.float32)
    given[0] = given[0].detach().T.contiguous().T.requires_grad_()
    dout, found = torch.rand(40, 50), []
    made = calls_made(lambda: found.extend(torch.autograd.grad(op(*given), given, dout)))
    assert {each for each in made if each.startswith("aten::")} <= {"aten::lift_fresh"}
    out, pullback = ow.vjp(op, *(each.detach().clone().numpy() for each in given))
    assert np.array_equal(op(*given).detach().numpy(), out)
    close([each.numpy() for each in found], list(pullback(dout.numpy())))
    assert given[0].untyped_storage().resizable()


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("snake", [(2, 3), (3,)]),
        ("scale_norm", [(2, 3), (3,)]),
        ("polar", [(2, 1), (2,)]),
        ("any_of", [(5,)]),
        ("cube", [(3,)]),
        ("running_pairs", [(2, 3)]),
        ("ramp", [(2, 3)]),
        ("mirror_product", [(2, 3)]),
        ("layer_norm", [(2, 3), (3,), ()]),
        ("softmax", [(2, 3)]),
        ("logcumsumexp", [(4,)]),
        ("prod", [(2, 2)]),
        ("pow", [(2,), (2,)]),
    ],
)
def test_gradcheck_and_gradgradcheck(name, shapes):
    op = getattr(layers(), name, None) or getattr(ow, name)
    assert torch.autograd.gradcheck(op, leaves(*shapes), check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(
        op, leaves(*shapes), check_fwd_over_rev=True, fast_mode=True
    )


def test_torch_func_agrees_with_torchs_own_formulas():
    func = torch.func
    x, weight = (each.detach() for each in leaves((2, 3), (3,)))
    for ours, theirs in ((layers().snake, snake), (layers().scale_norm, scale_norm)):
        for transform in (
            lambda f: func.vmap(f, (0, None)),
            lambda f: func.vmap(func.grad(lambda x, w: f(x, w).sum(), 1), (0, None)),
            lambda f: func.jacfwd(func.jacrev(f)),
            lambda f: func.jacfwd(func.jacfwd(func.vmap(f, (0, None)))),
            lambda f: lambda *a: torch.autograd.functional.jacobian(f, a, vectorize=True),
        ):
            close(transform(ours)(x, weight), transform(theirs)(x, weight))
    close(func.jacfwd(func.jacfwd(ow.tanh))(weight), func.jacfwd(func.jacfwd(torch.tanh))(weight))
    close(func.vmap(func.grad(layers().cube))(weight), 3 * weight**2)


def test_our_gradient_functions_take_tensors():
    x = torch.tensor([0.5, 1.0], dtype=torch.float64)
    close(ow.grad(lambda x: ow.sum(ow.sin(x)))(x), x.cos())
    close(ow.hessian(lambda x: ow.sum(ow.sin(x)))(x), torch.diag(-x.sin()))
    close(ow.jvp(ow.sin, (x,), (x,))[1], x * x.cos())
    close(ow.grad(ow.vecdot, (0, 1))(x, [1.0, 2.0])[1], x)
    with pytest.raises(ValueError, match=r"vjp: got shape \(1,\) for an array of shape \(2,\)"):
        ow.vjp(ow.sin, x)[1](x[:1])
    with pytest.raises(TypeError, match="jvp: cannot follow a bfloat16 result"):
        ow.jvp(ow.sin, (x.bfloat16(),), (x.bfloat16(),))


@pytest.mark.parametrize("length", [0, 1, 3])
def test_a_numpy_kernel_may_give_an_array_that_runs_backwards(length):
    assert layers().tail_sums(torch.ones(length)).tolist() == list(range(length, 0, -1))


@pytest.mark.parametrize("reference", [False, True])
def test_the_gradient_is_the_declared_one(reference):
    own, standard = (layers().reference, ow.reference) if reference else (layers(), ow)
    x = torch.tensor([-1.0, 0.0, 4.0], requires_grad=True)

    def gradient(y, dout=(1.0, 1.0, 1.0)):
        return torch.autograd.grad(y, x, torch.tensor(dout))[0].tolist()

    assert gradient(own.quantise(x), [-3.0, 0.5, 3.0]) == [-1, 0.5, 1]
    assert gradient(standard.where(x > 0, standard.sqrt(x), 0)) == [0, 0, 0.25]
    assert gradient(standard.floor(x)) == [0, 0, 0]
    assert gradient(standard.tanh(x + 6))[2] == pytest.approx(8.2446e-9, rel=1e-4)
    with pytest.raises(TypeError, match="fill_forward: there is no gradient"):
        gradient(own.fill_forward(x))
    with pytest.raises(TypeError, match="no gradient through a complex value"):
        gradient(standard.abs(x * 1j))


@pytest.mark.parametrize("length", [0, 1, 2, 7, 12])
def test_a_users_folds_as_torch_calls(length):
    x = np.random.default_rng(0).uniform(size=(2, length))
    close(layers().reference.any_of(torch.tensor(x), axis=1).numpy(), 1 - np.prod(1 - x, axis=1))
    x[x < 0.5] = np.nan
    found = layers().reference.fill_forward(torch.tensor(x), axis=1, include_initial=True)
    np.testing.assert_array_equal(found, layers().fill_forward(x, axis=1, include_initial=True))


def test_changed_data_is_caught_or_was_copied():
    (x,) = leaves((3,))
    inner = x * 1
    y = ow.sin(inner)
    ow.negative(x.detach(), out=inner.detach())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    y = ow.exp(x).add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    factors = np.array([1.0, 2.0, 3.0])
    y = ow.multiply(x, factors)
    factors[:] = 0
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [1, 2, 3]


def test_views_alias_and_other_results_do_not():
    for dtype in (torch.float32, torch.bfloat16):
        x = torch.zeros(2, 2, dtype=dtype)
        assert ow.fill(ow.getitem(ow.matrix_transpose(x), 0), 1).dtype is dtype
        assert ow.setitem(x, ([1], np.array([1], np.uint8)), value=2) is x
        for module in (ow, ow.reference):
            module.positive(x).zero_(), module.sum(x, axis=()).zero_()
        assert x.tolist() == [[1, 0], [1, 2]]
    assert ow.getitem(x, (slice(None, None, -1), slice(5, 0, -2))).tolist() == [[2], [0]]


@pytest.mark.parametrize(("name", "power"), [("square_in_place", 2), ("cube_in_place", 3)])
def test_a_users_write_joins_the_graph(name, power):
    (x,) = leaves((3,))
    y = x * 1
    assert getattr(layers(), name)(y) is y
    close(y, x**power)
    close(torch.autograd.grad(y.sum(), x)[0], power * x ** (power - 1))


def test_out_joins_the_graph():
    (x,) = leaves((3,))
    out = torch.empty(2, 3)
    assert ow.exp(x, out=out) is out
    close(torch.autograd.grad(out.sum(), x)[0], 2 * x.exp())
    with pytest.raises(ValueError, match=r"exp: 'out' has shape \(2,\)"):
        ow.exp(x, out=torch.empty(2))
    with pytest.raises(TypeError, match="cannot be stored in 'out' of int64"):
        ow.exp(x, out=torch.empty(3, dtype=torch.int64))
    with pytest.raises(TypeError, match="'out' must be a torch tensor"):
        ow.exp(x, out=np.empty(3))
    with pytest.raises(TypeError, match="'out' has the unsupported dtype"):
        ow.exp(x, out=torch.empty(3, dtype=torch.float8_e5m2))


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_promotion_and_refusals_are_ours(device):
    def ones(dtype, *shape):
        return torch.ones(shape or 2, dtype=getattr(torch, dtype), device=device)

    assert ow.sin(ones("int32")).dtype is torch.float64
    assert ow.add(ones("int32"), ones("float32")).dtype is torch.float64
    assert ow.add(ones("bfloat16"), 1.5).dtype is torch.bfloat16
    assert ow.add(ones("bfloat16"), ones("float16")).dtype is torch.float32
    assert ow.astype(ones("bfloat16"), torch.float16).dtype is torch.float16
    assert ow.exp(ones("float32", 0, 2)).shape == (0, 2)
    with pytest.raises(OverflowError, match="add: 'x2' is 300, which does not fit int8"):
        ow.add(ones("int8"), 300)
    with pytest.raises(ValueError, match=r"add: .* 'x1' has shape \(2,\), 'x2' has shape \(3,\)"):
        ow.add(ones("float32"), ones("float32", 3))
    with pytest.raises(ValueError, match="layer_norm: requires eps >= 0"):
        ow.layer_norm(ones("float32"), eps=-1)
    with pytest.raises(TypeError, match="exp: 'x' has the unsupported dtype"):
        ow.exp(ones("float8_e5m2"))
    with pytest.raises(TypeError, match="cannot mix"):
        ow.add(ones("float32"), ow.asarray(1.0))


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_a_huge_unsigned_index_does_not_count_from_the_end(convert):
    x, index = torch.ones(6), convert(np.array([2**64 - 1], np.uint64))
    for pick in (ow.getitem, ow.take, ow.take_along_axis, partial(ow.scatter_add, updates=1.0)):
        with pytest.raises(IndexError):
            pick(x, index)


def test_an_index_along_an_axis_does_not_wrap():
    with pytest.raises(IndexError):
        ow.take_along_axis(torch.ones(6), torch.tensor([1, 9]))


def test_lazy_tensors_and_inference_mode():
    z = torch.tensor([1 + 2j])
    assert ow.add(z.conj(), 0).tolist() == [1 - 2j]
    assert ow.add(z.conj().imag, 0).tolist() == [-2]
    with torch.inference_mode():
        assert "aten::exp" not in calls_made(lambda: ow.exp(torch.zeros(2)))


def test_bfloat16_runs_as_torch_calls():
    given, found = leaves((4, 8), (8,), dtype=torch.bfloat16), []
    made = calls_made(
        lambda: found.extend(torch.autograd.grad(layers().snake(*given).sum(), given))
    )
    assert {"aten::sin", "aten::cos"} <= made
    close(found, list(torch.autograd.grad(snake(*(e.double() for e in given)).sum(), given)))
    close(layers().cube(given[1]), (given[1].float() ** 3).bfloat16())


def test_data_never_changes_device():
    there = torch.ones(3, device="meta")
    for here in (torch.ones(3), np.ones(3), [1.0, 2.0, 3.0]):
        with pytest.raises(ValueError, match=r"add: .* 'x1' is on meta and 'x2' is on cpu"):
            ow.add(there, here)
    with pytest.raises(ValueError, match="'out' is on cpu"):
        ow.exp(there, out=torch.ones(3))
    with pytest.raises(ValueError, match="'out' is on cpu"):
        ow.exp(there[0], out=torch.ones(()))
    with pytest.raises(ValueError, match="'x' is on cpu"):
        ow.fill(torch.ones(()), there[0])
    with pytest.raises(ValueError, match="'x' is on cpu and 'indices' is on meta"):
        ow.take(torch.ones(3), there.long())
    with pytest.raises(ValueError, match="zeros_like: 'device' is 'cpu', but its arrays are on"):
        ow.zeros_like(there, device="cpu")
    with pytest.raises(ValueError, match="zeros_like: 'device' must be 'cpu'"):
        ow.zeros_like(torch.ones(3), device=there.device)
    with pytest.raises(TypeError, match="cube: cannot be lowered to torch calls"):
        layers().cube(there)
    assert layers().ramp(there).is_meta
