"""What the loader makes of good catalogues."""

import math
from pathlib import Path
from textwrap import dedent, indent

import pytest

from opwright.catalogue.loader import read_catalogue
from opwright.catalogue.model import Gradient
from opwright_runtime import dtypes
from opwright_runtime.params import Param
from opwright_runtime.signature import Input, Output

HEAD = "format: 1\npackage: physics\n"


def load(text, encoding="utf-8"):
    catalogue, faults = read_catalogue(Path("some where/ops.yaml"), text.encode(encoding))
    assert list(map(str, faults)) == []
    return catalogue


def entry(keys):
    return load(f"{HEAD}ops:\n  f:\n    doc: Prose.\n{indent(dedent(keys), '    ')}").entries["f"]


def texts(cases):
    return {key: text.value for key, text in cases.items()}


def test_the_standard_catalogue_loads():
    catalogue, faults = read_catalogue(Path(__file__).parents[1] / "ops.yaml")
    assert list(map(str, faults)) == []
    assert catalogue.is_standard
    assert catalogue.entries["add"].operator == "__add__"


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_catalogue(tmp_path / "ops.yaml")


def test_top_level_keys():
    catalogue = load(f"{HEAD}version: 1.10\ndoc: 1e3\nconstants: {{a: 1e-6, b: 0xff}}\nops: {{}}")
    assert (catalogue.filename, catalogue.package) == ("ops.yaml", "physics")
    assert (catalogue.version, catalogue.doc) == ("1.10", "1e3")
    assert catalogue.constants == {"a": 1e-6, "b": 255}


@pytest.mark.parametrize(
    ("keys", "supported", "promote", "broadcast"),
    [
        ("", dtypes.FLOATING, "to_float", "numpy"),
        ("dtypes: [complex, float32]", ("float32", *dtypes.COMPLEX), "to_float", "numpy"),
        ("dtypes: [float64, bool]", ("bool", "float64"), "common", "numpy"),
        ("dtypes: all\npromote: ordered", dtypes.ALL, "ordered", "numpy"),
        ("shape: (c),()->()", dtypes.FLOATING, "to_float", "none"),
    ],
)
def test_defaults(keys, supported, promote, broadcast):
    found = entry(f"formula: 1\n{keys}").signature
    assert (found.dtypes, found.promote, found.broadcast) == (supported, promote, broadcast)


@pytest.mark.parametrize(
    ("written", "kind", "default"),
    [
        ("1e-6", "float", 1e-6),
        ("010", "int", 10),
        ("0o17", "int", 15),
        ("1_000", "int", 1000),
        ("-inf", "float", -math.inf),
        (".inf", "float", math.inf),
        ("1-2j", "scalar", 1 - 2j),
        ("true", "bool", True),
        ("no", "any", "no"),
        ("'1'", "any", "1"),
        ("!!str 1", "any", "1"),
        ("12:30", "any", "12:30"),
        ("[1, 2]", "ints", (1, 2)),
        ("null", "any", None),
        ("{type: float, default: 2}", "float", 2.0),
        ("{type: float, default: }", "float", None),
        ("{type: shape, default: 3}", "shape", (3,)),
        ("{type: dtype, default: int8}", "dtype", "int8"),
        ("{type: [none, tanh], default: none}", ("none", "tanh"), "none"),
        ("{default: 2, doc: Two.}", "int", 2),
    ],
)
def test_param_defaults(written, kind, default):
    (param,) = entry(f"formula: 1\nparams:\n  p: {written}").signature.params
    assert param == Param("p", kind, default)
    assert type(param.default) is type(default)


def test_arguments():
    found = entry("""
        inputs:
          on: A switch.
          σ: {dtypes: bool, optional: true, keyword: true}
          \u00b5:
          double: {variadic: list, doc: Many.}
        params: {n: {type: int}}
        outputs: {y0: {dtype: real}, no: Second.}
        formula: on, on
    """)
    assert found.signature.inputs == (
        Input("on"),
        Input("σ", ("bool",), optional=True, keyword=True),
        Input("\u03bc"),
        Input("double", variadic="list"),
    )
    assert found.signature.params == (Param("n", "int", required=True),)
    assert found.signature.outputs == (Output("y0", "real"), Output("no"))
    assert found.argument_docs == {"on": "A switch.", "double": "Many.", "no": "Second."}


def test_folds_gain_params():
    common = "inputs: [x]\ngrad: zero\n"
    total = entry(common + "params: {axis: -1}\nreduce: {op: add, identity: 0}")
    assert total.signature.params == (
        Param("axis", "int", -1),
        Param("dtype", "dtype"),
        Param("keepdims", "bool", False),
    )
    assert texts(total.body.identity) == {"all": "0"}
    assert total.grads == {"x": Gradient("zero", {})}
    running = entry(common + "scan: {op: add}")
    assert running.signature.names == ("x", "axis", "dtype", "include_initial")
    assert running.body.identity == {}


@pytest.mark.parametrize(
    "keys",
    [
        "kernel: {c: {floating: a}, numpy: b, headers: [x.h]}\n"
        "ulp: {value: {float32: 1, all: 2}, floor: {all: 1e-3}}",
        "kernel: {floating: {c: a, headers: x.h}, all: {numpy: b}}\n"
        "ulp: {float32: 1, all: {value: 2, floor: 1e-3}}",
    ],
)
def test_dtypes_go_inside_or_outside(keys):
    found = entry(keys)
    assert (texts(found.body.c), texts(found.body.numpy)) == ({"floating": "a"}, {"all": "b"})
    assert found.body.headers == ("x.h",)
    assert texts(found.ulp.value) == {"float32": "1", "all": "2"}
    assert (texts(found.ulp.floor), found.ulp.grad) == ({"all": "1e-3"}, {})


def test_gradients():
    grads = entry("""
        inputs: [a, b, c, d]
        formula: a
        grad: {a: none, b: {python: "flip(dout)"}, c: {floating: 0}}
    """).grads
    assert {name: (each.kind, texts(each.cases)) for name, each in grads.items()} == {
        "a": ("none", {}),
        "b": ("python", {"all": "flip(dout)"}),
        "c": ("formula", {"floating": "0"}),
    }


def test_examples_keep_their_digits():
    found = entry("""
        inputs: {x: , y: {optional: true}}
        params: {axis: {type: axes, default: 0}}
        formula: x
        examples:
          - {args: [[1+2j, '-inf'], null], params: {axis: [0]}, out: [0.50, true, -1j]}
    """)
    (example,) = found.examples
    assert example.args == ([1 + 2j, -math.inf], None)
    assert example.params == {"axis": (0,)}
    assert (example.out, example.written) == ([0.5, True, -1j], ["0.50", True, "-1j"])
    assert found.at("examples.0.out").line == found.at("examples.0.none").line == 11


def test_anchors_and_merge_keys():
    entries = load(
        f"{HEAD}ops:\n"
        "  f: &f {doc: Small., inputs: [x], formula: x}\n"
        "  g: &g {doc: Other., group: G, formula: '2'}\n"
        "  F: {doc: Capital., <<: [*f, *g]}\n"
    ).entries
    assert (entries["F"].doc, entries["F"].group) == ("Capital.", "G")
    assert texts(entries["F"].body.cases) == {"all": "x"}


@pytest.mark.parametrize("doc", ["Sum. # note", "Sum  # of all.", "Sum # note", "'a #1'"])
def test_a_comment_may_follow_prose(doc):
    found = load(f"{HEAD}ops:\n  f:\n    doc: {doc}\n    formula: 1\n").entries["f"]
    assert found.doc == doc.partition(" # ")[0].strip(" '")


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")],
)
@pytest.mark.parametrize(
    "written",
    [
        "σ * here + 1",
        "σ *\n\n        here",
        "&a  # why\n      σ * here",
        "!!str σ * here",
        "'f(''a'') * here'",
        '"\\x78\\t*\\u03c3 \\\n      \\ + \\"s\\"\\x20\\nhere"',
        "|  # why\n      a = σ # b\n\n      for _ in range(2):\n          a = here\n      a",
        ">-\n      σ *\n      here",
    ],
)
def test_formulas_know_their_places(written, encoding, newline):
    text = f"{HEAD}ops:\n  f:\n    doc: Smile \U0001f600.\n    formula: {written}\n"
    formula = load(text.replace("\n", newline), encoding).entries["f"].body.cases["all"]
    span = formula.locate(formula.value.index("here"), 4)
    *lines, last = text.partition("here")[0].split("\n")
    assert (span.line, span.column, span.length) == (len(lines) + 1, len(last) + 1, 4)
