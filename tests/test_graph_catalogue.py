"""The check of graphs that generated tests make can fail."""

import numpy as np
import pytest

import opwright_ops as ow
from opwright.testing.graphs import check_graph


def test_a_wrong_shape_rule_is_caught(monkeypatch):
    definition = ow.flip.op.definition
    monkeypatch.setitem(vars(definition), "shape", lambda x, axis: (7,) if "n5" in x else x)
    with pytest.raises(pytest.fail.Exception, match="infers"):
        check_graph(ow, "flip", {"x": np.ones(5)}, {"axis": (0,)})
