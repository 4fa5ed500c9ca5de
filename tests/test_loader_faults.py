"""What the loader says about bad catalogues.

OPWRIGHT_TEST_EFFORT multiplies the number of mutants.
"""

import random
from pathlib import Path

import pytest
from capped import run_capped

from opwright.catalogue.loader import read_catalogue
from opwright.diagnostics import CatalogueError, Diagnostic, SourceFile, Span
from opwright.testing.subject import effort

HEAD = "format: 1\npackage: physics\nops:\n"
GOOD = {"doc": "doc: Prose.", "inputs": "inputs: [x]", "formula": "formula: x"}


def op(*lines, name="f"):
    """An entry with these lines first, and good ones for the keys that they leave out."""
    keys = {line.partition(":")[0].strip() for line in lines}
    if keys & {"kernel", "reduce", "formla"}:
        keys.add("formula")
    rest = [line for key, line in GOOD.items() if key not in keys]
    return f"  {name}:\n" + "".join(f"    {line}\n" for line in (*lines, *rest))


def faults(text):
    data = text.encode() if isinstance(text, str) else text
    try:
        return read_catalogue(Path("ops.yaml"), data)[1]
    except CatalogueError as error:
        return list(error.diagnostics)


def check(text, marked, words):
    (found,) = faults(text)
    span = found.span
    assert span.file.lines[span.line - 1][span.column - 1 :][: span.length] == marked
    assert words in f"{found.message}; {found.hint}"
    assert found.hint


@pytest.mark.parametrize(
    ("lines", "marked", "words"),
    [
        ("formla: x", "formla", "did you mean 'formula'?"),
        ("gradient: zero", "gradient", "did you mean 'grad'?"),
        ("doc:", "", "'doc' of op 'f' is empty"),
        ("doc: Note: this.", ":", "': ' inside plain text"),
        ("doc: The # of bits.", "#", "cuts this prose short"),
        ("doc: See note #3", "#", "cuts this prose short"),
        ('doc: "a \\sigma"', "\\s", "double the backslash"),
        ('doc: "a \\alpha"', "\\a", "control character"),
        ('doc: "open', '"', "never closed"),
        ("doc: 'Q' is odd", "is odd", "more follows"),
        ("doc: `x` squared", "`", "starts with '`'"),
        ("doc: {{ x }}", "{ x }", "single quotes"),
        ("formula: * x", "*", "as an alias"),
        ("formula: *x", "*x", "as an alias"),
        ("formula: - x", "-", "item of a list"),
        ("formula: [x, x]", "[x, x]", "not a list"),
        ("formula: [1, 2][0]", "[0]", "more follows"),
        ("formula:\n      a = x\n      a", "a = x", "joins the lines"),
        ("formula: {float32: x}", "formula", "no case for float64"),
        ("formula: {flaoting: x}", "flaoting", "did you mean 'floating'?"),
        ("ulp: 1\n\tgroup: A", "\t", "indent with spaces"),
        ("ulp: 1\n      group: A", "group:", "line it up"),
        ("ulp:1", "ulp:1", "add ': '"),
        ("ulp: {value: {all: 1}, all: 2}", "2", "both inside and outside"),
        ("inputs: [x", "[", "not closed"),
        ("inputs: x, y", "x, y", "put them in [...]"),
        ("inputs: [x, x]", "x", "written twice"),
        ("inputs: [\u00b5, \u03bc]", "\u03bc", "written twice"),
        ("inputs: [lambda]", "lambda", "try 'lambda_'"),
        ("inputs: [out]", "out", "reserved"),
        ("inputs: [_x]", "_x", "reserved"),
        ("inputs: [dy]\n    outputs: [y, z]", "dy", "gradient of the output 'y'"),
        ("inputs: {x: {optional: yes}}", "yes", "true or false"),
        ("params: {x: 1}", "x", "both an input and a param"),
        ("params: {p: {type: int, default: 0.5}}", "0.5", "must be an integer"),
        ("params: {p: {type: [up], default: upp}}", "upp", "did you mean 'up'?"),
        ("params: {p: {type: dtype, default: 'f4,('}}", "'f4,('", "numeric dtype"),
        ("params: {p: {default: 1, doc: Long, in feet}}", "Long, in feet", "at its commas"),
        ("params: {p: 1e999}", "1e999", "too large"),
        ("dtypes: float", "float", "did you mean 'floating'?"),
        ("dtypes: []", "dtypes", "no dtypes"),
        ("grad: {x: clip(dout, -1, 1)}", "clip(dout, -1, 1)", "at its commas"),
        ("grad: {x: dout[0]}", "[", "ends plain text"),
        ("grad: dout", "dout", "which input"),
        ("grad: {xx: dout}", "xx", "did you mean 'x'?"),
        ("grad: {x: {float64: dout}}", "x", "no case for float16, float32"),
        ("laws: [f(a, b) == f(b, a)]", "f(a, b) == f(b, a)", "at its commas"),
        ("kernel: {c: !x , numpy: x}", "!x", "as a tag"),
        ("kernel: {numpy: x}", "f", "no gradient for 'x'"),
        ("kernel: {c: x}\n    grad: zero", "kernel", "no 'numpy'"),
        ("kernel: {numpy: x, libraries: -lm}\n    grad: zero", "-lm", "without '-l'"),
        ("kernel: {numpy: x, headers: ../x.h}\n    grad: zero", "../x.h", "C header"),
        ("kernel: {numpy: x, imports: a; b}\n    grad: zero", "a; b", "name of a module"),
        ("kernel: {numpy: x}\n    grad: zero\n    params: {np: 1}", "np", "NumPy"),
        ("formula: x\n    scan: {op: add}", "scan", "two bodies"),
        ("operator: __mul__", "operator", "only the standard catalogue"),
        ("aliases: [f]", "f", "both an op and an alias"),
        ("examples: [{args: [1, 2], out: 1}]", "[1, 2]", "has 1 input"),
        ("examples: [{args: [[[1], [1, 2]]], out: 1}]", "[1, 2]", "differ in length"),
        ("examples: [{args: [1], params: {p: 1}, out: 1}]", "p", "no param 'p'"),
    ],
)
def test_one_mistake_is_one_fault(lines, marked, words):
    check(HEAD + op(lines), marked, words)


def test_a_fold_takes_one_input():
    check(HEAD + op("reduce: {op: add}", "inputs: [a, b]", "grad: zero"), "inputs", "exactly one")


@pytest.mark.parametrize("name", ["class", "my-op", "reference", "size", "_ops", "__all__"])
def test_bad_op_names(name):
    check(HEAD + op(name=name), name, "cannot name an op")


@pytest.mark.parametrize("name", ["numpy", "json", "opwright", "tests", "my-ops", "a.b", "if"])
def test_bad_package_names(name):
    check(HEAD.replace("physics", name) + op(), name, "cannot name the package")


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        ("# nothing\n", "#", "is empty"),
        ("format: 2\nnovel: true\n", "2", "upgrade"),
        ("format:\xa01\npackage: p\n", "\xa0", "no-break space"),
        ("```yaml\nformat: 1\n", "```yaml", "Markdown fence"),
        ("format: 1\nops: {}\n", "format", "no 'package'"),
        (HEAD + op() + "constants: {f: 1}", "f", "both an op and a constant"),
        (HEAD + op() + "constants: {c: pi}", "pi", "a real number"),
        (HEAD + op() + "---\nmore", "more", "one YAML document"),
        (b"doc: caf\xe9!", "\ufffd", "save the file as UTF-8"),
        ("doc: a\x1b", "\x1b", "U+001B"),
    ],
)
def test_faults_of_the_file(text, marked, words):
    check(text, marked, words)


def test_every_fault_is_found_in_one_run():
    text = HEAD + "".join(
        [
            op("doc: A: b", "inputs: &shared [x]", name="a"),
            op("inputs: [def]", "promote: comon", "aliases: [bee]", name="b"),
            op(name="good"),
            op("formula: * x", name="c"),
            op("inputs: *shared", name="d"),
        ]
    )
    catalogue, found = read_catalogue(Path("ops.yaml"), text.encode())
    assert [each.span.line for each in found] == [5, 9, 10, 19]
    assert list(catalogue.entries) == ["good"]
    assert catalogue.faulty == {"a", "b", "bee", "c", "d"}


def test_a_repeated_key_shows_both_places():
    assert str(CatalogueError(faults(HEAD + op("ulp: 1", "ulp: 2")))) == (
        "ops.yaml:6:5: error: 'ulp' is written twice\n"
        "    6 |     ulp: 2\n"
        "      |     ^^^ remove or rename one\n"
        "ops.yaml:5:5: note: first written here\n"
        "    5 |     ulp: 1\n"
        "      |     ^^^"
    )


def chain(link, count):
    return "a0: &a0 [x]\n" + "".join(
        f"a{i + 1}: &a{i + 1} {link.replace('@', f'*a{i}')}\n" for i in range(count)
    )


LIMITS = {
    "size": (lambda: "#" * (16 * 2**20 + 1), "16 MiB"),
    "aliases": (lambda: chain("[@, @, @, @]", 40), "16 MiB"),
    "merges": (lambda: chain("{<<: [@, @]}", 40), "16 MiB"),
    "flow": (lambda: "[" * 10**6, "nested deeper"),
    "block": (lambda: "- " * 10**6, "nested deeper"),
    "depth by aliases": (lambda: chain("[@]", 200), "nested deeper"),
    "cycle": (lambda: HEAD + "  f: &f {<<: *f}", "no such anchor"),
    "ops": (lambda: HEAD + "".join(f"  f{i}: {{}}\n" for i in range(20_001)), "20,000"),
    "digits": (lambda: HEAD + op(f"params: {{p: {'9' * 5000}}}"), "1,000 characters"),
}


def exceed_each_limit():
    for name, (make, words) in LIMITS.items():
        print(name, flush=True)
        assert words in faults(make())[-1].message


def test_limits(tmp_path):
    run_capped(tmp_path, exceed_each_limit)


def rendered(line, column, length):
    span = Span(SourceFile("ops.yaml", (line,)), 1, column, length)
    return str(Diagnostic(span, "bad", "mend")).split("\n")[1:]


def test_marks_stay_under_their_text():
    assert rendered("\t\x1b\u4e2d ab", 5, 2) == [
        "    1 | \\t\\x1b\u4e2d ab",
        "      |          ^^ mend",
    ]
    shown, marks = rendered("x" * 10**5 + "here" + "y" * 10**5, 10**5 + 1, 4)
    assert len(shown) < 200
    assert shown.index("here") == marks.index("^^^^ mend")


def test_thousands_of_faults_take_a_line_each():
    text = HEAD + op(*(f"key{i}: 1" for i in range(2000)))
    lines = str(CatalogueError(faults(text))).split("\n")
    assert sum(": error: " in line for line in lines) == 2000
    assert len(lines) < 2300
    assert lines[-1] == "2,000 faults in all"


MUTANTS = 1500
SEED = f"""\
constants: {{c: 1e-6}}
{HEAD}\
  f: &f
    doc: "Pro\\u03c3e."
    inputs: {{x: {{doc: X., dtypes: [floating], optional: true}}, y: {{variadic: list}}}}
    params: {{p: {{type: [a, b], default: a}}, q: [1], r: {{type: dtype, default: int8}}}}
    outputs: [u, v]
    formula: |
      a = x
      a, a
    grad:
      x: {{python: du}}
      y: {{floating: dv}}
    ulp: {{floating: {{value: 1, floor: 2}}, grad: 3}}
    examples:
      - {{args: [[1, 2j], [[1]]], params: {{p: b}}, out: [1, [2]]}}
    laws:
      - f(x, y) == 1
  g:
    <<: *f
    aliases: [h]
  k:
    doc: K.
    inputs: [x]
    effect: view
    kernel: {{floating: {{c: x, headers: [a.h]}}, numpy: x}}
    grad: zero
  r:
    doc: R.
    inputs: [x]
    dtypes: integer
    reduce: {{op: add, identity: 0}}
"""
PIECES = [
    *"[]{}:,-#&*!|>'\"\\\t\n\r ?%\0\x85\u2028\ufeff\xa0σ",
    *["", "null", "[]", "{}", "[[]]", "{a: b}", "*f", "<<: ", "!!str ", "\n---\n", ": ", "0x", "1"],
    *["all", "out", "python", "inputs", "default", "type", "scan", "star", "zero", "value"],
]


def mutated(rng):
    text = SEED
    for _ in range(rng.randint(1, 3)):
        start = end = rng.randrange(len(text))
        if rng.random() < 0.7:  # a whole value or key, which more often leaves valid YAML
            start = end = text.rfind(" ", 0, start) + 1
            while end < len(text) and text[end] not in ",:}\n":
                end += 1
        text = text[:start] + rng.choice(PIECES) + text[end:]
    data = text.encode()
    return data[: rng.randrange(len(data))] if rng.random() < 0.1 else data


def load_mutants(seed):
    rng = random.Random(seed)
    for _ in range(MUTANTS):
        data = mutated(rng)
        print(data, flush=True)
        try:
            catalogue, found = read_catalogue(Path("ops.yaml"), data)
        except CatalogueError as error:
            found = error.diagnostics
            assert found
        else:
            assert found or not catalogue.faulty
            assert "<object" not in repr(catalogue)
        for each in found:
            assert each.hint
            assert each.span.column <= len(each.span.file.lines[each.span.line - 1]) + 1
            assert str(each).replace("\n", "").isprintable()


@pytest.mark.parametrize("seed", range(effort()))
def test_any_bytes_give_entries_or_faults(seed, tmp_path):
    assert faults(SEED) == []
    run_capped(tmp_path, load_mutants, seed)
