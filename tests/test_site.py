"""The HTML reference: its typeset formulas, its plots, and the files that it writes."""

import html
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import opwright_ops
from opwright.cli import main
from opwright.emit import mathematics
from opwright.formula.registry import standard_registry
from opwright.site import builder, plots
from opwright.site.curves import curves
from opwright.site.mathml import typeset

AWKWARD = Path(__file__).with_name("awkward.yaml")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    output = tmp_path_factory.mktemp("docs")
    (output / "site").mkdir()
    (output / "site/CNAME").write_text("mine")
    assert main(["docs", str(AWKWARD), "-o", str(output)]) == 0
    return output / "site"


def test_a_page_has_mathematics_and_plots(site):
    page = (site / "ops/lennard_jones.html").read_text()
    assert "<mfrac><mi>σ</mi><mi>r</mi></mfrac>" in page
    assert 'aria-label="∂out/∂r against r"' in page
    assert "lennard_jones" in (site / "searchindex.js").read_text()


def test_a_page_shows_the_error_that_was_measured(site):
    text = re.sub(r"<[^>]*>|\n", " ", (site / "ops/lennard_jones.html").read_text())
    (worst,) = re.findall(r"float32 +out +\S+ +(\S+) +r=", text)
    assert float(worst) > 100  # it cancels at r = sigma


def test_prose_stays_text(site):
    page = (site / "ops/float.html").read_text()
    text = html.unescape(re.sub("<[^>]*>", "", page))
    for written in ("<script>alert(1)</script>", "*/ {{ 7 * 7 }}", "C:\\new", "% no comment"):
        assert written in text
    for each in site.rglob("*.html"):
        assert not re.search("<script>alert|<img src=x|<i>Odd|<b>", each.read_text())


def test_the_site_loads_only_files_that_it_has(site):
    for page in site.rglob("*.html"):
        for source in re.findall(
            r'<(?:script|link|img)[^>]* (?:src|href)="([^"?#]+)', page.read_text()
        ):
            assert (page.parent / source).is_file()


def test_other_files_are_kept(site):
    assert (site / "CNAME").read_text() == "mine"


def test_a_missing_builder_is_named(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(builder, "find_spec", lambda name: name != "furo" or None)
    assert main(["docs", str(AWKWARD), "-o", str(tmp_path)]) == 1
    assert "pip install furo" in capsys.readouterr().err


def flattened(markup):
    root = ElementTree.fromstring(f"<all>{markup.replace('&nbsp;', ' ')}</all>")
    return "".join(root.itertext()).replace("\N{MINUS SIGN}", "-").replace("\N{DOT OPERATOR}", "*")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("a - (b - c) + (d + f)", "a-(b-c)+(d+f)"),
        ("-a * (b + c) * -d", "-a*(b+c)*(-d)"),
        ("(-a) ** 2 + abs(b - c)", "(-a)2+|b-c|"),
        ("a * b % c", "(a*b) mod c"),
        ("(a or b) and c < 1", "(a or b) and c<1"),
        ("2 * where(a, b, c)", "2*({b if ac otherwise )"),
    ],
)
def test_brackets_keep_the_meaning(code, expected):
    assert flattened(typeset(code)) == expected


def test_every_standard_formula_is_typeset():
    for op in standard_registry().ops.values():
        codes = [each.source.code for formula in op.all_formulas() if (each := formula())]
        gradients = (each for each in mathematics.gradients(op) if each.kind == "derived")
        for code in {*codes, *(case.code for each in gradients for case in each.cases)}:
            assert flattened(typeset(code))


def test_curves_are_the_op_and_its_derivative_on_its_domain():
    sampled = curves(standard_registry().ops["asin"], opwright_ops)
    x = sampled.x[1:-1]
    assert sampled.x[[0, -1]] == pytest.approx([-1, 1], abs=0.03)
    np.testing.assert_allclose(sampled.lines["out"][1:-1], np.arcsin(x))
    np.testing.assert_allclose(sampled.lines["∂out/∂x"][1:-1], (1 - x * x) ** -0.5)


def test_no_derivative_is_drawn_where_there_is_no_value():
    assert curves(standard_registry().ops["log"], opwright_ops).x[0] >= 0


def test_a_pole_does_not_flatten_a_plot():
    r = np.linspace(0.01, 4, 401)
    low, high = plots.limits(4 * (r**-12 - r**-6))
    assert -2 < low < -1 and 0 < high < 10
