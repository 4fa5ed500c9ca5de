"""Every standard op on Vars: inferred shapes and dtypes, decomposition and gradients."""

from pathlib import Path

import numpy as np
import pytest
from structural_cases import CASES, label

import opwright_ops as ow
from opwright.testing import Subject
from opwright.testing.examples import inputs_of
from opwright.testing.graphs import check_graph

CATALOGUE = Path(__file__).parents[1] / "ops.yaml"
OPS = ow.__opwright__.ops
NAMES = sorted({ow.__opwright__.fastest.op(name).name for name in OPS})


@pytest.mark.parametrize("name", NAMES)
def test_examples(name):
    subject = Subject(CATALOGUE, name)
    for example in subject.op.entry.examples:
        inputs = inputs_of(subject.signature, example)
        check_graph(ow, name, inputs, example.params)
        if inputs and not any(isinstance(each, np.ndarray | tuple) for each in inputs.values()):
            check_graph(ow, name, {k: np.array([v, v]) for k, v in inputs.items()}, example.params)


@pytest.mark.parametrize("case", CASES, ids=label)
def test_structural(case):
    given = zip(case.op.signature.names, case.inputs, strict=False)
    inputs = {k: tuple(v) if type(v) is list else v for k, v in given if v is not None}
    check_graph(ow, case.name, inputs, case.params)


def is_row_op(name):
    definition = ow.__opwright__.fastest.op(name).definition
    return name[0] != "_" and bool(definition.fold or definition.row_variants)


@pytest.mark.parametrize("name", list(filter(is_row_op, NAMES)))
@pytest.mark.parametrize(("dtype", "axis"), [("float32", 0), ("float64", -1), ("float16", 1)])
def test_rows(name, dtype, axis):
    x = np.random.default_rng(0).uniform(0.5, 1.5, (2, 3, 4)).astype(dtype)
    check_graph(ow, name, {"x": x}, {"axis": axis})


def test_a_wrong_shape_rule_is_caught(monkeypatch):
    definition = ow.flip.op.definition
    monkeypatch.setitem(vars(definition), "shape", lambda x, axis: (7,) if "n5" in x else x)
    with pytest.raises(pytest.fail.Exception, match="infers"):
        check_graph(ow, "flip", {"x": np.ones(5)}, {"axis": (0,)})
