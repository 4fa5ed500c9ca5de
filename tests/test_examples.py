"""The examples run and pass their generated tests, and agree with PyTorch or SciPy."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.constants
import scipy.optimize
import scipy.special

import opwright
import opwright_ops as ow
from opwright import compiler
from opwright.cli import main
from opwright_runtime.config import config

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_fit_recovers_its_parameters():
    example = runpy.run_path(str(EXAMPLES / "physics/fit.py"))
    assert example["fit"]() == pytest.approx((example["EPSILON"], example["SIGMA"]), rel=0.01)


def test_the_network_learns():
    assert runpy.run_path(str(EXAMPLES / "network/train.py"))["train"]() > 0.97


@pytest.mark.parametrize("name", ["physics", "network", "textbook"])
def test_generated_tests_pass_untouched(name, tmp_path, monkeypatch):
    isa = config().isa  # compiling the others too would triple the time
    monkeypatch.setattr(compiler, "X86_ISAS", {isa: compiler.X86_ISAS[isa]})
    assert main(["test", str(EXAMPLES / name / "ops.yaml"), "-o", str(tmp_path)]) == 0


@pytest.fixture(scope="module")
def textbook():
    return opwright.load(EXAMPLES / "textbook/ops.yaml")


@pytest.fixture(scope="module")
def peers():
    """For each op, the same function in PyTorch and the kinds of input to compare them on."""
    torch = pytest.importorskip("torch")
    f, d = torch.nn.functional, torch.distributions

    def focal(logit, target):
        p_t = torch.sigmoid(logit) * target + torch.sigmoid(-logit) * (1 - target)
        entropy = f.binary_cross_entropy_with_logits(logit, target, reduction="none")
        return (0.75 - 0.5 * target) * (1 - p_t) ** 2 * entropy

    def rotary(x, angle):
        pairs = torch.view_as_complex(x.reshape(6, 4, 2))
        return torch.view_as_real(pairs * torch.exp(1j * angle)).reshape(6, 8)

    def adam(weight, gradient, m, v):
        m, v = m.lerp(gradient, 0.1), v.lerp(gradient.square(), 0.001)
        return weight.addcdiv(m / 0.1, (v / 0.001).sqrt() + 1e-8, value=-1e-3), m, v

    def black_scholes(spot, strike, time, rate, volatility):
        spread, forward = volatility * time.sqrt(), spot * (rate * time).exp()
        d1 = (forward / strike).log() / spread + spread / 2
        above = torch.special.ndtr
        return (-rate * time).exp() * (forward * above(d1) - strike * above(d1 - spread))

    def haversine(lat1, lon1, lat2, lon2):
        return (lat1.sin() * lat2.sin() + lat1.cos() * lat2.cos() * (lon2 - lon1).cos()).acos()

    def dirichlet(x, alpha):
        return d.Dirichlet(alpha, validate_args=False).log_prob(x)

    def skewness(x):
        return ((x - x.mean(-1, True)) / x.std(-1, correction=0, keepdim=True)).pow(3).mean(-1)

    def triplet(*points):
        return f.triplet_margin_loss(*points, eps=0, reduction="none")

    def present_value(flows, rate):
        return (flows * torch.linalg.vander(1 / (1 + rate), N=8)).sum(-1)

    return torch, {
        "cross_entropy": (lambda x, y: f.cross_entropy(x, y, reduction="none"), "real labels"),
        "nll_loss": (lambda x, y: f.nll_loss(x, y, reduction="none"), "real labels"),
        "focal_loss": (focal, "real unit"),
        "huber_loss": (lambda a, b: f.huber_loss(a, b, reduction="none"), "real real"),
        "kl_divergence": (lambda p, q: f.kl_div(q.log(), p, reduction="none").sum(-1), "unit unit"),
        "triplet_loss": (triplet, "real real real"),
        "group_norm": (lambda x, w, b: f.group_norm(x, 2, w, b), "images channels channels"),
        "cosine_similarity": (lambda a, b: f.cosine_similarity(a, b, -1), "real real"),
        "rotary_embedding": (rotary, "real channels"),
        "attention": (f.scaled_dot_product_attention, "real real real"),
        "swiglu": (lambda gate, x: f.silu(gate) * x, "real real"),
        "hard_swish": (f.hardswish, "real"),
        "adam_step": (adam, "real real real positive"),
        "normal_logpdf": (lambda x, *p: d.Normal(*p).log_prob(x), "real real positive"),
        "gamma_logpdf": (lambda x, *p: d.Gamma(*p).log_prob(x), "positive positive positive"),
        "beta_logpdf": (lambda x, *p: d.Beta(*p).log_prob(x), "unit positive positive"),
        "student_t_logpdf": (lambda x, nu: d.StudentT(nu).log_prob(x), "real positive"),
        "poisson_logpmf": (lambda k, m: d.Poisson(m, False).log_prob(k), "positive positive"),
        "dirichlet_logpdf": (dirichlet, "unit positive"),
        "skewness": (skewness, "real"),
        "haversine": (haversine, "unit real unit real"),
        "trapezoid": (torch.trapezoid, "real real"),
        "normal_cdf": (torch.special.ndtr, "real"),
        "black_scholes": (black_scholes, "positive positive positive unit unit"),
        "sharpe_ratio": (lambda x: 252**0.5 * x.mean(-1) / x.std(-1), "real"),
        "present_value": (present_value, "real rates"),
    }


def test_values_and_gradients_agree_with_pytorch(textbook, peers):
    torch, table = peers
    rng = np.random.default_rng(0)
    draw = {
        "real": lambda: rng.normal(0, 2, (6, 8)),
        "positive": lambda: rng.uniform(0.2, 4, (6, 8)),
        "unit": lambda: rng.uniform(0.05, 0.95, (6, 8)),
        "labels": lambda: rng.integers(8, size=6),
        "rates": lambda: rng.uniform(0, 0.1, 6),
        "images": lambda: rng.normal(0, 2, (3, 4, 5)),
        "channels": lambda: rng.normal(0, 2, 4),
    }
    for name, (peer, kinds) in table.items():
        arrays = [draw[kind]() for kind in kinds.split()]
        found = []
        for function, make in ((getattr(textbook, name), ow.asarray), (peer, torch.tensor)):
            inputs = [make(each, requires_grad=each.dtype.kind == "f") for each in arrays]
            result = function(*inputs)
            outputs = result if isinstance(result, tuple) else (result,)
            total = sum(each * each for each in outputs)
            (total.sum() if make is torch.tensor else ow.sum(total)).backward()
            gradients = [each.grad for each in inputs if each.requires_grad]
            found.append([each.detach().numpy() for each in (*outputs, *gradients)])
        for ours, theirs in zip(*found, strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-8, 1e-12, err_msg=name, strict=True)


def test_values_and_gradients_agree_with_scipy(textbook):
    x = np.linspace(-6, 6, 25)
    for order, op in enumerate([textbook.bessel_j0, textbook.bessel_j1]):
        value, slope = ow.jvp(op, (x,), (np.ones_like(x),))
        np.testing.assert_allclose(value, scipy.special.jv(order, x), 1e-12, 1e-15)
        np.testing.assert_allclose(slope, scipy.special.jvp(order, x), 1e-12, 1e-15)

    anomaly = scipy.optimize.newton(lambda e: e - 0.5 * np.sin(e) - x, x, tol=1e-14)
    value, slope = ow.jvp(lambda mean: textbook.kepler(mean, 0.5), (x,), (np.ones_like(x),))
    np.testing.assert_allclose(
        [value, slope], [anomaly, 1 / (1 - 0.5 * np.cos(anomaly))], 1e-12, 1e-14
    )

    # Wien's law says where the radiance peaks, and the Stefan-Boltzmann law what it adds up to.
    slope = ow.grad(lambda wavelength: textbook.planck(wavelength, 5772.0))
    assert scipy.optimize.brentq(slope, 1e-7, 1e-5, xtol=1e-20) == pytest.approx(
        scipy.constants.Wien / 5772
    )
    wavelengths = np.geomspace(1e-8, 1e-2, 20_000)
    total = np.pi * textbook.trapezoid(textbook.planck(wavelengths, 5772.0), wavelengths)
    assert total == pytest.approx(scipy.constants.sigma * 5772.0**4)

    np.testing.assert_array_equal(textbook.running_max(np.sin(x)), np.maximum.accumulate(np.sin(x)))
