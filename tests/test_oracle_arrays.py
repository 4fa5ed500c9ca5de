"""The oracle follows the standard ops on arrays, and its bounds are tight enough to fail."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import yaml

from opwright.catalogue.loader import read_catalogue
from opwright.formula.registry import Registry, standard_registry
from opwright.oracle import ranges
from opwright.oracle.arrays.call import Call, Unknown
from opwright.oracle.arrays.truth import ArrayTruth
from opwright.oracle.definitions import Definitions
from opwright.oracle.truth import differentiated, is_random
from opwright.testing.arrays import Subject

CATALOGUE = Path(__file__).parents[1] / "ops.yaml"
OPS = [op for op in standard_registry().ops.values() if not op.elementwise and not is_random(op)]


@pytest.mark.parametrize("op", OPS, ids=str)
def test_it_follows_each_standard_op(op):
    """Generated tests fall back on weaker checks where it cannot, and that must stay rare."""
    subject = Subject(CATALOGUE, op.name)
    calls = subject.calls(subject.home)[::3]
    followed = 0
    for truth in map(subject.truth, calls):
        with suppress(Unknown):
            assert len(truth.results) == sum(a.size for a in subject.results(truth.given))
            if differentiated(op) and truth.typing.dtype == "float64":
                assert set(truth.gradient_graphs) <= set(truth.inputs)
            followed += 1
    assert followed >= len(calls) / 2


def allowed(name, x):
    subject = Subject(CATALOGUE, name)
    params = {each.name: each.default for each in subject.signature.params}
    return [each.allowed for each in subject.truth(Call(subject.op, {"x": x}, params)).results]


def test_a_sum_may_be_grouped_in_any_way_but_lose_no_more():
    (total,) = allowed("sum", np.array([1, -1, 1e-20]))
    assert all(ranges.holds(total, each) for each in (0.0, 1e-20))
    assert not ranges.holds(total, 1e-14)


def test_a_fold_that_only_picks_adds_no_error():
    (first, _) = allowed("softmax", np.array([1e6, 1e6], np.float32))
    assert ranges.holds(first, 0.5)
    assert not ranges.holds(first, 0.500005)


@pytest.mark.parametrize("gradient", ["x[dout]", "sort(dout)", "dout[argmax(dout, axis=-1)]"])
def test_a_gradient_that_is_arranged_by_the_incoming_one_is_out_of_reach(gradient):
    entry = {"doc": "Any.", "inputs": ["x"], "formula": "flip(x)", "grad": {"x": gradient}}
    text = yaml.safe_dump({"format": 1, "package": "trial", "ops": {"f": entry}})
    op = Registry(read_catalogue(Path("ops.yaml"), text.encode())[0]).ops["f"]
    truth = ArrayTruth(Call(op, {"x": np.array([1.0, 2.0])}, {}), Definitions(op.registry))
    with pytest.raises(Unknown, match="incoming gradient"):
        truth.unroll()
