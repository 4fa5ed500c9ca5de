"""The Markdown reference: what a page says, and that a user's text stays text."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

from opwright import CatalogueError
from opwright.emit import markdown, mathematics
from opwright.formula.registry import standard_registry
from opwright.pipeline import check, generate

AWKWARD = Path(__file__).with_name("awkward.yaml")
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    files = generate(AWKWARD).writer(tmp_path_factory.mktemp("pages")).files
    return {Path(p).stem: data.decode() for p, data in files.items() if p.startswith("docs/")}


def test_a_page_has_the_parts_of_its_entry(pages):
    page = pages["lennard_jones"]
    for part in (
        "lennard_jones(r, epsilon, sigma=1.0, *, out=None)",
        "s6 = (sigma / r) ** 6\n4 * epsilon * s6 * (s6 - 1)",
        "`epsilon`, derived from the formula:\n\n```python\ndout * (s6 - 1) * s6 * 4\n```",
        "r > 0 and sigma > 0",
        "| bool, integer, float64 | float64 | float64 |",
        "| complex |  | TypeError |",
        "lennard_jones(2, 1)  # -0.0615",
    ):
        assert part in page


def test_the_index_links_every_page(pages):
    assert set(re.findall(r"\]\((\w+)\.md\)", pages["index"])) == pages.keys() - {"index"}


def test_no_markup_comes_from_a_catalogue(pages):
    ours = "h1|h2|p|pre|code|ul|li|a|table|thead|tbody|tr|th|td"
    for page in pages.values():
        assert not re.findall(rf"<(?!({ours})\b)\w+", MARKDOWN.render(page))


def test_random_prose_stays_text():
    rng = np.random.default_rng(0)
    marks = [*"\\*_[](){}<>&#|~$!-+=:.1a ", "\n", "    ", "&amp;", "<b>", "12) ", "---", "\n\n"]
    for _ in range(2000):
        text = "".join(rng.choice(marks, 12))
        rendered = re.sub("</?p>", " ", MARKDOWN.render(markdown.prose(text)))
        assert "<" not in rendered, text
        assert html.unescape(rendered).split() == text.split()


def test_code_spans_stay_code():
    rendered = MARKDOWN.render(markdown.prose("Use `a * <b>` or ``c``, not ` alone."))
    assert rendered == "<p>Use <code>a * &lt;b&gt;</code> or <code>c</code>, not ` alone.</p>\n"


@pytest.mark.parametrize(
    "formula",
    [
        "-(x - y) / (x * -y) ** 2",
        "(-x) ** 3 - y ** -x / (y / x) + (y ** x) ** 2",
        "u = exp(-x * y)\nu = u / (1 + u)\nu * log(u) - -u",
        "(x if x < y < 2 else y - (x - 1)) * (not x > 1) + x * y",
        "polyval(x, [2, -3, y]) * sin(pi * x) - (x // 0.3) * -y",
    ],
)
def test_a_printed_gradient_is_the_derivative(tmp_path, formula):
    """Pasted under `grad`, it gets through the gradient check, and a wrong one does not."""
    path = tmp_path / "ops.yaml"

    def checked(grads):
        entry = {"doc": "F.", "inputs": ["x", "y"], "domain": "0.1 < x < 3 and 0.1 < y < 3"}
        ops = {"f": entry | {"formula": formula} | ({"grad": grads} if grads else {})}
        path.write_text(json.dumps({"format": 1, "package": "pasted", "ops": ops}))
        return check(path).ops["f"]

    printed = {each.name: each.cases[0].code for each in mathematics.gradients(checked({}))}
    assert [each.kind for each in mathematics.gradients(checked(printed))] == ["formula"] * 2
    with pytest.raises(CatalogueError):
        checked({"x": printed["y"]})


def test_the_dtype_table_follows_promotion():
    rows = mathematics.dtype_table(standard_registry().ops["abs"].signature)
    assert ("complex64", "complex64", "float32") in rows
