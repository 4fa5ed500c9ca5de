"""Takes an op and its built package; gives its worst errors in ULP, and the steps behind them."""

from .search import Finding, measure, why_not_measured

__all__ = ["Finding", "measure", "why_not_measured"]
