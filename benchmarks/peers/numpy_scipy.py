"""Runs cases on NumPy, with SciPy's special functions."""

import operator
from importlib import import_module

import numpy as np

from ..programs import definitions
from .base import Runner

special = import_module("scipy.special")


class NumPy(Runner):
    version = f"NumPy {np.__version__}, SciPy {import_module('scipy').__version__}"
    modules = (np, special, np.linalg)
    library = ("np", np)
    spelled = definitions(
        {
            "setitem(x, key, value)": "x[key] = value\nx",
            "eye(n_rows, n_cols=None, k=0)": "np.eye(n_rows, n_cols, k)",
            "uniform(shape, seed)": "np.random.default_rng(seed).uniform(size=shape)",
            "scatter_add(x, indices, values)": "y = x.copy()\nnp.add.at(y, indices, values)\ny",
            "argsort(x, axis)": "x.argsort(axis, stable=True)",
            "fill(x, value)": "x.fill(value)\nx",
        }
    )

    def __init__(self) -> None:
        super().__init__()
        np.seterr(all="ignore")
        self.renamed = {
            "sigmoid": special.expit,
            "log_sigmoid": special.log_expit,
            "lgamma": special.gammaln,
            "logcumsumexp": np.logaddexp.accumulate,
            "getitem": operator.getitem,
            "assign": np.copy,
        }
