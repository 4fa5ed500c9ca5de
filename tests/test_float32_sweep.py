"""The standard float32 unary ops meet their bounds at a sample of inputs of every exponent."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import opwright_ops
from opwright.accuracy.probe import probe_of
from opwright.formula.registry import standard_registry

TOOL = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "tools/sweep_float32.py")))
STRIDE = 4099  # about 2,000 inputs in each binade


def test_every_bound_holds(capsys):
    status = TOOL.main(["--stride", str(STRIDE)])
    output = capsys.readouterr().out
    assert status == 0, output
    assert output.count("of its bound") > 50


def test_the_inputs_are_every_finite_float_at_the_stride():
    patterns = np.arange(0, 2**32, STRIDE).astype(np.uint32).view(np.float32)
    swept = np.concatenate(list(TOOL.blocks(STRIDE)))
    np.testing.assert_array_equal(swept, patterns[np.isfinite(patterns)])


@pytest.mark.parametrize("name", ["exp", "sinh", "gelu", "lgamma"])
def test_no_row_that_is_passed_over_would_change_the_tally(name):
    probe = probe_of(standard_registry().ops[name], opwright_ops, "float32")
    x = np.concatenate(list(TOOL.blocks(STRIDE)))
    # The errors of earlier blocks are what lets a row be passed over, and one block has none.
    assert TOOL.sweep(probe, np.array_split(x, 200)) == TOOL.sweep(probe, [x])


@pytest.mark.parametrize("factor", [1 + 2.0**-20, np.nan])
def test_a_fault_in_one_band_is_found(factor):
    def exp(x):
        wrong = (x > 5.2) & (x < 5.3) & (x.dtype == np.float32)
        return opwright_ops.exp(x) * opwright_ops.where(wrong, np.float32(factor), np.float32(1))

    package = SimpleNamespace(exp=exp, reference=opwright_ops.reference)
    probe = probe_of(standard_registry().ops["exp"], package, "float32")
    value, _ = TOOL.sweep(probe, TOOL.blocks(STRIDE))
    assert value.broken > 40
    assert 5.2 < value.broken_at < 5.3
