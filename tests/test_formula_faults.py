"""Each fault in a formula is reported with its place, its cause and a way to mend it."""

import textwrap

import pytest

from opwright import CatalogueError
from opwright.catalogue.loader import read_catalogue
from opwright.checks import check_types
from opwright.formula.registry import Registry
from opwright.formula.typer import Typer
from opwright.pipeline import check

HEAD = "format: 1\npackage: mine\nops:\n"


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(ops):
        path = tmp_path / "ops.yaml"
        path.write_text(HEAD + textwrap.indent(textwrap.dedent(ops).strip("\n"), "  ") + "\n")
        with pytest.raises(CatalogueError) as caught:
            check(path.relative_to(tmp_path))
        return caught.value

    return run


def entry(formula, name="f", extra=""):
    return f"{name}:\n  doc: Some op.\n  inputs: [x]\n  formula: {formula}\n  {extra}\n"


def test_the_form_of_a_diagnostic(report):
    assert str(report(entry("x / (1 + expp(-x))", "swish"))) == (
        "ops.yaml:7:23: error: unknown op 'expp' in the formula of 'swish'\n"
        "    7 |     formula: x / (1 + expp(-x))\n"
        "      |                       ^^^^ did you mean 'exp'?"
    )


@pytest.mark.parametrize(
    ("formula", "column", "message", "hint"),
    [
        ("x + y", 18, "unknown name 'y'", "declare it"),
        ("x + exp", 18, "the op 'exp' is used as a value", "exp(...)"),
        ("x ^ 2", 14, "bitwise_xor: cannot compute in float", "'**'"),
        ("x * (10 ^ 6)", 19, "'^' between numbers", "'**'"),
        ("x * 10^6", 14, "'^' between numbers", "'**'"),
        ("10^6 * x", 14, "'^' between numbers", "'**'"),
        ("x + 1[..., None]", 18, "1 cannot be indexed", ""),
        ("(x, x)[x.ndim]", 14, "needs a number as its index", "'if'"),
        ("(1, 2)[x > 0]", 14, "only an array can be indexed by an array", "'if'"),
        ("stack((x, x) * 2)", 20, "an operator on a tuple of arrays", "each"),
        ("x * ([x] or x)", 19, "cannot be a condition", ""),
        ("x * ((1,) * 9**9)", 19, "too large", ""),
        ("x * (x == [x])", 19, "a tuple of arrays for 'x2'", "stack"),
        ("x > 0 & x < 1", 18, "bitwise_and: cannot compute", "'and' or 'or'"),
        ("exp(x, 2)", 14, "'exp' takes 1 argument by position, not 2", "it is exp(x)"),
        ("atan2(x)", 14, "'atan2' needs its argument 'x2'", "atan2(x1, x2)"),
        ("elu(x, alpah=2)", 14, "'elu' has no argument 'alpah'", "'alpha'"),
        ("elu(x, alpha=x)", 14, "'alpha' of 'elu' is a param, and cannot be an array", "number"),
        ("gelu(x, 'fast')", 14, "must be one of 'none', 'tanh'", ""),
        ("np.exp(x)", 14, "unknown function 'np.exp'", "exp(x)"),
        ("x.sum()", 14, "unknown function 'x.sum'", "sum(x)"),
        ("mp.exp(x)", 14, "'mp.exp' is used", "for 'reference'"),
        ("x(x + 1)", 14, "unknown op 'x'", "write '*'"),
        ("2 x", 16, "invalid syntax", "Python expressions"),
        ("x && x", 17, "invalid syntax", "'and', 'or'"),
        ("return x", 14, "no result", "leave out 'return'"),
        ("y = x", 14, "no result", "end it with an expression"),
        ("x, x", 14, "gives 2 results for 1 outputs", "'outputs'"),
        ("x + 'one'", 14, "'one' is not an array or a number", ""),
        ("x + 9 ** 9 ** 9", 18, "too large", ""),
        ("polyval(x, x)", 14, "wrong arguments for 'polyval'", "[highest"),
        ("__import__('os')", 14, "unknown op '__import__'", ""),
        ("x + (lambda y:y)", 19, "unsupported syntax", "private op"),
        ("f(x)", 14, "cycle: f -> f", "cannot call itself"),
    ],
)
def test_one_fault(report, formula, column, message, hint):
    (found,) = report(entry(formula)).diagnostics
    assert (found.span.line, found.span.column) == (7, column)
    assert message in found.message
    assert hint in found.hint


def test_places_inside_a_block_count_characters(report):
    formula = "|\n    σσ = x + 1\n    z = σσ * σσ + nope\n    z + wrong(x)"
    found = report(entry(formula)).diagnostics
    assert [(each.span.line, each.span.column) for each in found] == [(9, 21), (10, 11)]


def test_an_expression_broken_over_lines_is_not_half_dropped(report):
    (found,) = report(entry("|\n    x * x\n    + 1")).diagnostics
    assert "a value that is not used" in found.message
    assert "parentheses" in found.hint


def test_every_fault_comes_in_one_run_and_callers_add_none(report):
    ops = [
        entry("nope(x)", "syntax"),
        entry("syntax(x) + 1", "caller"),
        entry("x >> 1", "types"),
        entry("x", "key", "dtyps: all"),
        entry("key(x) + types(x)", "other_caller"),
        entry("x * x", "slope", "grad: {x: dout * x}"),
    ]
    lines = [each.span.line for each in report("".join(ops)).diagnostics]
    assert lines == [7, 17, 23, 33]


def test_a_cycle_names_its_ops(report):
    (found,) = report(entry("b(x)", "a") + entry("c(x)", "b") + entry("a(x)", "c")).diagnostics
    assert "a -> b -> c -> a" in found.message


def test_an_op_that_hides_the_standard_one_it_calls(report):
    (found,) = report(entry("2 * exp(x)", "exp")).diagnostics
    assert "hides the standard one" in found.hint


def test_a_literal_must_fit_an_integer_dtype(report):
    (found,) = report(entry("x + 300", extra="dtypes: [uint8, int32]")).diagnostics
    assert "300, which does not fit uint8" in found.message


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("domain: x >> 1 > 0", "the domain of 'f' fails in"),
        ("requires: f(x) > 0", "cycle: f -> f"),
        ("reference: mp.hypot(1j, x)", "mp.hypot takes real numbers"),
        ("ulp: x & 1", "the error bound of 'f' fails in"),
        ("ulp: 4, 5", "the error bound of 'f'"),
        ("reference: mp.exp(x) << 1", "the reference of 'f' fails in"),
        ("laws: [f(x) == ~x]", "a law of 'f' fails in"),
        ("domain: x.ndim == 1", "'f' is elementwise, but the domain of 'f' is not"),
        ("grad: {x: dout / size(x)}", "'f' is elementwise, but the gradient"),
    ],
)
def test_what_an_entry_claims_is_typed_too(report, extra, message):
    (found,) = report(entry("x", extra=extra)).diagnostics
    assert message in found.message


@pytest.mark.parametrize("gradient", ["dout * x", "dout >> 1"])
def test_callers_do_not_repeat_the_fault_of_a_gradient(report, gradient):
    ops = entry("x * x", extra=f"grad: {{x: {gradient}}}") + entry("f(x) + 1", "caller")
    (found,) = report(ops).diagnostics
    assert "of 'f'" in found.message


def test_kernel_python_is_parsed_and_never_run(report, tmp_path):
    ops = """
    good:
      doc: Some op.
      inputs: [x]
      kernel: {numpy: "open('ran', 'w')"}
      grad: none
    bad:
      doc: Some op.
      inputs: [x]
      kernel: {numpy: np.sin(x}
      grad: none
    """
    (found,) = report(ops).diagnostics
    assert "in the Python of 'bad'" in found.message
    assert not (tmp_path / "ran").exists()


def doubling(count):
    first = entry("sin(x)", "f0")
    return first + "".join(entry(f"f{n}(f{n}(x))", f"f{n + 1}") for n in range(count))


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        (entry("sin(" * 201 + "x" + ")" * 201), "nested more than 200 deep"),
        (entry("x + " + "-" * 5000 + "x"), "nested more than 200 deep"),
        (entry("|\n    for _ in range(10000000000):\n        x = x + 1\n    x"), "100,000 steps"),
        (entry("|\n    for _ in range(60000):\n        x = x * x + 1\n    x"), "100,000 steps"),
        (entry("|\n    n = 3\n    for _ in range(99):\n        n = n * n\n    x * n"), "too large"),
        (entry("|\n    for _ in range(99):\n        x = x, x\n    stack(x)"), "too large"),
        (doubling(40), "more than 100,000 steps once it is inlined"),
        (
            entry("x", "f0") + "".join(entry(f"f{n}(x)", f"f{n + 1}") for n in range(500)),
            "nested more than 200 deep",
        ),
    ],
    ids=["calls", "signs", "turns", "steps", "digits", "tuples", "inlined", "ops"],
)
def test_limits(report, ops, message):
    (found,) = report(ops).diagnostics
    assert message in found.message


@pytest.mark.parametrize(
    ("first", "link"),
    [
        ("sin(x)", "f{}(x) + 1"),
        ("sin(x)", "x * f{}(cos(x))"),
        ("sum(x, axis=-1, keepdims=True)", "f{}(x) + x"),
    ],
)
def test_the_work_on_an_op_is_linear_in_the_ops_nested_in_it(tmp_path, monkeypatch, first, link):
    ops = entry(first, "f0") + "".join(entry(link.format(n), f"f{n + 1}") for n in range(24))
    text = HEAD + textwrap.indent(ops, "  ")
    registry = Registry(read_catalogue(tmp_path / "ops.yaml", text.encode())[0])
    typed, call = [], Typer.call
    monkeypatch.setattr(Typer, "call", lambda *given: typed.append(None) or call(*given))

    def work(depth):
        typed.clear()
        fusion = check_types(registry.ops[f"f{depth}"])
        programs = [*fusion.variants, *(each.programs for each in fusion.row_variants)]
        assert programs and all(each.backward for each in programs)
        return len(typed)

    small, middle, large = map(work, (8, 16, 24))
    assert large - middle == middle - small > 0
