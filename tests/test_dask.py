"""Ops on Dask arrays: they stay lazy, agree with ndarrays, and run on a cluster of processes."""

import os
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from structural_cases import CASES, label, parts

import opwright
import opwright_ops as ow

X = np.random.default_rng(0).uniform(0.5, 1.5, (6, 7))
SPLIT = ((2, 0, 4), (3, 3, 1))
KERNELS = ow.__opwright__.fastest
ROW_OPS = [
    name
    for name in ow.__opwright__.ops
    if name[0] != "_" and KERNELS.op(name).name == name and KERNELS.op(name).definition.row_variants
]


@pytest.fixture(scope="module")
def ops():
    return opwright.load(Path(__file__).with_name("interop.yaml"))


def never(*_, **__):
    raise AssertionError("it computed")


def same_lazily(f, *arrays, chunks=2):
    with dask.config.set(scheduler=never):
        results = parts(f(*(da.from_array(each, chunks) for each in arrays)))
    for result, wanted in zip(results, parts(f(*arrays)), strict=True):
        assert result.dtype == wanted.dtype
        assert all(n == m or n != n for n, m in zip(result.shape, wanted.shape, strict=True))
        assert_allclose(result.compute(scheduler="sync"), wanted, 1e-12, 1e-14, strict=True)


def test_elementwise(ops):
    same_lazily(lambda x: ow.clip(ow.astype(x, np.float32), max=1.25) * 2, X)
    same_lazily(lambda x: ow.sin(ow.astype(x * 9, np.int8)), X)
    same_lazily(lambda x, y: ops.polar(x, y, X[0]), X[:, :1], X[1])
    same_lazily(lambda x: ops.polar(x, 0.5), X[0, 0, ...], chunks=())
    same_lazily(lambda x: ow.sum(ow.exp(x[x > 1])), X[0])


@pytest.mark.parametrize("name", ROW_OPS)
@pytest.mark.parametrize("chunks", [SPLIT, (2, 7)])
def test_reductions_scans_and_rows(name, chunks):
    function = getattr(ow, name)
    fold = function.op.definition.fold
    for axis in (0, -1) if fold and fold.kind == "scan" else (0, -1, None):
        same_lazily(lambda x, axis=axis: function(x, axis=axis), X, chunks=chunks)


def test_options_of_folds():
    same_lazily(lambda x: ow.sum(x, axis=(), keepdims=True), X)
    same_lazily(lambda x: ow.sum(x, dtype=np.int8), np.full(9, 100, np.int8))
    same_lazily(lambda x: ow.cumulative_sum(x, axis=1, include_initial=True), X)
    same_lazily(ow.sum, np.array([60000, 60000, -60000, -59008], np.float16))
    same_lazily(ow.argmax, np.array([[0, 0, 3], [3, 1, 3.0]]))
    same_lazily(ow.argmin, np.array([0, 1, np.nan, np.nan]))


def test_folds_keep_the_order(ops):
    values = np.arange(1, 121).reshape(3, 40) * (np.random.default_rng(0).random((3, 40)) < 0.3)
    values[-1, 5:] = 0
    same_lazily(ops.newest, values)
    same_lazily(lambda x: ops.filled(x, axis=1), values)


@pytest.mark.parametrize("chunks", [2, (2, 7)])
def test_user_row_ops(ops, chunks):
    for function in (ops.share, ops.spread, ops.entropy, ops.median, ops.halves):
        same_lazily(function, X, chunks=chunks)
    same_lazily(lambda x: ow.layer_norm(x, X[0], X), X, chunks=chunks)
    with pytest.raises(ValueError, match="entropy: requires p >= 0"):
        ops.entropy(da.from_array(-X, chunks)).compute(scheduler="sync")


def test_whole_rows_take_one_task_a_block():
    x = da.from_array(X, (2, 7))
    assert len(ow.softmax(x).dask) == len(x.dask) + 3


def test_an_unknown_length_is_not_guessed():
    x = da.from_array(X[0], 2)
    with pytest.raises(ValueError, match=r"mean: .*compute_chunk_sizes"):
        ow.mean(x[x > 1])
    with pytest.raises(ValueError, match=r"reshape: .*compute_chunk_sizes"):
        ow.reshape(x[x > 1], (-1, 1))


@pytest.mark.parametrize("indices", [[1, 7], [-8, 0], np.array([1, 2**64 - 1], np.uint64)])
def test_an_index_out_of_range_picks_nothing(indices):
    x, lazy = da.from_array(X, 2), da.from_array(np.asarray(indices), 1)
    for name, result in [
        ("take", ow.take(x, indices, axis=1)),
        ("take", ow.take(X, lazy, axis=-1)),
        ("getitem", ow.getitem(x, (..., lazy))),
        ("getitem", ow.getitem(x, (slice(None), lazy))),
        ("searchsorted", ow.searchsorted(x[0], 1.0, sorter=ow.take(lazy, [0, 1] * 3 + [0]))),
    ]:
        with pytest.raises(IndexError, match=rf"^{name}: index -?\d+ is out of bounds"):
            result.compute(scheduler="sync")


def test_indices_at_the_ends_and_python_numbers():
    same_lazily(lambda x, i: ow.getitem(x, (..., i)), X, np.array([-7, 6, 0], np.int8))
    same_lazily(lambda x: ow.searchsorted(x, 2.5), np.arange(6.0))
    same_lazily(lambda x: ow.isin(x, 300), np.array([44, 1], np.int8))


NOT_LAZY = {"fill", "setitem", "scatter_add"} | {c.name for c in CASES if "unique" in c.name}


@pytest.mark.parametrize("case", [c for c in CASES if c.op.signature.inputs], ids=label)
def test_structural_ops_are_lazy_or_refused(case):
    with dask.config.set(scheduler=never):
        try:
            results = parts(case.call(case.op.function, case.map(lambda x: da.from_array(x, 2))))
        except TypeError as error:
            assert "Dask" in str(error)
            assert case.name in NOT_LAZY | {"getitem", "repeat"}
            return
    assert case.name not in NOT_LAZY
    for result, wanted in zip(results, case.expected(), strict=True):
        computed = result.compute(scheduler="sync")
        assert (computed.shape, computed.dtype) == (wanted.shape, wanted.dtype)
        if case.op.signature.effect != "random":
            assert_allclose(computed, wanted, rtol=1e-12, atol=1e-14)


def test_a_graph_runs_on_dask_arrays():
    graph = ow.make_graph(lambda x: ow.mean(ow.gelu(x) * x), ow.Var(("n", 7)))
    for each in (graph.decompose(), graph.grad()):
        same_lazily(each, X)


def test_out_is_refused():
    with pytest.raises(TypeError, match="exp: cannot write in place"):
        ow.exp(da.ones(3), out=np.ones(3))


def test_tokens_are_the_same_in_another_process():
    code = (
        "import sys, opwright_ops as ow; ow.sum(ow.exp([1.0]))\n"
        "assert not {'dask', 'pandas', 'xarray'} & set(sys.modules)\n"
        "import dask.array as da; x = da.ones((4, 4), chunks=(2, 4))\n"
        "print(ow.cumsum(ow.max(ow.softmax(ow.elu(x, 2.0)), axis=0)).name)"
    )
    name = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    x = da.ones((4, 4), chunks=(2, 4))
    assert name.stdout.strip() == ow.cumsum(ow.max(ow.softmax(ow.elu(x, 2.0)), axis=0)).name
    assert (
        len({ow.elu(x, 2.0).name, ow.elu(x, 3.0).name, (ow.add(x, 1)).name, ow.add(1, x).name}) == 4
    )


def test_a_cluster(ops, tmp_path, monkeypatch):
    (tmp_path / "ops.yaml").write_text(
        "format: 1\npackage: lost\nops:\n"
        "  twice: {doc: Twice x., inputs: [x], dtypes: [float64], formula: 2 * x}\n"
    )
    lost = opwright.load(tmp_path / "ops.yaml")
    monkeypatch.setattr(lost.__opwright__, "folder", str(tmp_path / "not-on-the-worker"))
    x = da.from_array(X, (2, 4))
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        assert os.getpid() not in client.run(os.getpid).values()
        assert_allclose(ow.softmax(ow.gelu(x)).compute(), ow.softmax(ow.gelu(X)))
        assert_allclose(ow.cumsum(x, axis=1).compute(), np.cumsum(X, 1))
        assert_array_equal(ops.polar(x, 0.5).up.compute(), ops.polar(X, 0.5).up)
        assert_allclose(ops.entropy(x).compute(), ops.entropy(X))
        with pytest.raises(ImportError, match=r"twice is an op of lost.*OPWRIGHT_CACHE_DIR"):
            lost.twice(x).compute()
