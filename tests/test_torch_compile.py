"""Ops as torch.library ops: opcheck, torch.compile and torch.export."""

import pytest
from framework_cases import layers

import opwright
import opwright_ops as ow

torch = pytest.importorskip("torch")
close = torch.testing.assert_close
own = layers()


def leaves(*shapes):
    random = torch.Generator().manual_seed(0)
    return [(torch.rand(each, generator=random) + 0.2).requires_grad_() for each in shapes]


def assert_same(compiled, function, given):
    found, expected = compiled(*given), function(*given)
    close(found, expected)
    close(*(torch.autograd.grad(each.square().sum(), given) for each in (found, expected)))


def block(x, alpha, gain):
    hidden = own.scale_norm(own.snake(x, alpha), gain, eps=1e-3)
    polar = own.polar(hidden, 0.5)
    return ow.softmax(ow.concat([polar.radius, ow.gelu(polar.angle, approximate="tanh")]), axis=0)


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()


@pytest.mark.parametrize(
    ("name", "shapes", "params"),
    [
        ("snake", [(3, 4), (4,)], ()),
        ("scale_norm", [(3, 4), (4,)], ((0, 1), 1e-3)),
        ("polar", [(3, 1), (4,)], ()),
        ("running_pairs", [(3, 4)], ()),
        ("sum", [(3, 4)], (0, None, False)),
    ],
)
def test_opcheck(name, shapes, params):
    from opwright_runtime.bridges.torch_ops import registered

    op = registered((getattr(layers(), name, None) or getattr(ow, name)).op)
    given = leaves(*shapes)
    given[0] = given[0].detach().T.contiguous().T.requires_grad_()
    assert set(torch.library.opcheck(op.forward, op.arguments(given, params)).values()) == {
        "SUCCESS"
    }


def test_both_compiled_graphs_hold_our_kernels():
    from torch._dynamo.backends.common import aot_autograd

    graphs = []

    def keep(graph, _):
        graphs.append(graph.code)
        return torch._functorch.aot_autograd.make_boxed_func(graph)

    compiled = torch.compile(block, fullgraph=True, backend=aot_autograd(fw_compiler=keep))
    assert_same(compiled, block, leaves((3, 4), (4,), (4,)))
    forward, backward = graphs
    for name in ("snake", "scale_norm", "polar", "gelu", "softmax"):
        assert f"__{name}.default" in forward
        assert f"__{name}__backward.default" in backward


def test_inductor_runs_ops_that_are_first_met_while_compiling(tmp_path):
    """Two versions of one catalogue, which must not be taken for each other."""
    versions = []
    for formula in ("scale * sin(x)", "scale * x * x"):
        entry = f"{{doc: A wave., inputs: [x], params: {{scale: 1.0}}, formula: {formula}}}"
        (tmp_path / "ops.yaml").write_text(f"format: 1\npackage: waves\nops:\n  wave: {entry}\n")
        versions.append(opwright.load(tmp_path / "ops.yaml"))
    old, new = versions
    assert "wave" not in vars(old)
    compiled = torch.compile(lambda x: new.wave(old.wave(x, 2.0)), fullgraph=True)
    x, dout = *leaves((3, 4)), torch.ones(3, 4)
    close(compiled(x), 4 * x.sin() ** 2)
    close(torch.autograd.grad(compiled(x), x, dout)[0], 4 * (2 * x).sin())


@pytest.mark.parametrize("module", [ow, ow.reference], ids=["c", "torch"])
def test_one_graph_serves_every_shape(module):
    def function(x, eps):
        return module.rms_norm(x, axis=(0, 1), eps=eps) + module.sum(module.tanh(x), axis=0)

    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_same(lambda x: compiled(x, 0.5), lambda x: function(x, 0.5), leaves((3, 4)))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same(lambda x: compiled(x, 0.5), lambda x: function(x, 0.5), leaves((5, 7)))
    assert_same(lambda x: compiled(x, 2.0), lambda x: function(x, 2.0), leaves((5, 7)))


def test_a_graph_is_not_reused_for_another_op():
    compiled = torch.compile(lambda op, x: op(x), fullgraph=True, backend="eager")
    x = torch.ones(2)
    close([compiled(ow.sin, x), compiled(ow.cos, x)], [x.sin(), x.cos()])


def test_export():
    class Block(torch.nn.Module):
        forward = staticmethod(block)

    given = leaves((3, 4), (4,), (4,))
    program = torch.export.export(Block(), tuple(each.detach() + 1 for each in given))
    assert_same(program.module(), block, given)
