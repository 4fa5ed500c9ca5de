"""Imports go one way, from a layer to those before it, and ops are not special-cased."""

import ast
import re
from pathlib import Path

import pytest

from opwright.formula.syntax import NAMED

ROOT = Path(__file__).parents[1]

LAYERS = {
    "runtime/opwright_runtime": """
        __init__ _core layout dtypes
        config constants exports params shapes dispatch
        signature scalars inspection
        definition broadcasting operands
        bodies folds loops
        inference rows
        direct
        op autograd
        package graph hints
        bridges
    """,
    "codegen/opwright": """
        diagnostics errors progress requirements tables
        cache catalogue
        compiler formula writer
        call_graph oracle
        checks emit
        testing
        accuracy against pipeline
        build_hook loading site
        __init__ backend commands
        cli
        __main__
    """,
}


def imports(path, parts):
    """The dotted name of all that a module imports when it runs."""
    pending = [ast.parse(path.read_text())]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            pending += node.orelse
            continue
        pending += ast.iter_child_nodes(node)
        if isinstance(node, ast.Import):
            yield from (each.name.split(".") for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [*parts[: -node.level], *filter(None, (node.module or "").split("."))]
            yield from ([*base, each.name] for each in node.names)


def edges(folder):
    for path in (ROOT / folder).rglob("*.py"):
        parts = path.relative_to((ROOT / folder).parent).with_suffix("").parts
        yield from ((parts[1], name) for name in imports(path, parts))


@pytest.mark.parametrize("folder", LAYERS)
def test_no_import_goes_up(folder):
    lines = LAYERS[folder].strip().splitlines()
    layer = {name: index for index, line in enumerate(lines) for name in line.split()}
    inner = {
        (source, name[1])
        for source, name in edges(folder)
        if name[0] == Path(folder).name and name[1:2] not in ([], [source], ["__version__"])
    }
    assert len(inner) > 50
    assert {(source, target) for source, target in inner if layer[target] >= layer[source]} == set()


def test_the_runtime_needs_nothing_of_the_generator():
    imported = {name[0] for _, name in edges("runtime/opwright_runtime")}
    assert "numpy" in imported
    assert not imported & {"opwright", "yaml", "jinja2", "mpmath", "hypothesis"}


def test_the_generator_names_only_the_ops_that_its_syntax_lists():
    """The accuracy report is apart, since its advice is about particular ops."""
    naming = re.compile(r'(?:\.calls\(|standard\(|\.ops\[|\.ops\.get\(|head\.name == )"(\w+)"')
    paths = (ROOT / "codegen/opwright").rglob("*.py")
    texts = (path.read_text() for path in paths if path.parent.name != "accuracy")
    assert {"where", "assign"} < {name for text in texts for name in naming.findall(text)} <= NAMED


def test_only_the_test_harness_imports_the_standard_package():
    users = {source for source, name in edges("codegen/opwright") if name[0] == "opwright_ops"}
    assert "testing" in users
    assert users <= {"testing", "accuracy"}
