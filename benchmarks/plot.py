"""From comparisons to one plot: each case as a dot, by suite and size."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean

from .cases import SIZES
from .report import grouped, series
from .results import Comparison

_COLOURS = ("#0072b2", "#009e73", "#e69f00", "#cc79a7")  # told apart with any colour vision


def draw(found: Sequence[Comparison], path: Path) -> None:
    groups = grouped(found, series)
    figure = import_module("matplotlib.figure").Figure(
        (8, 1.3 + 0.42 * len(groups)), layout="constrained"
    )
    axes = figure.subplots()
    for index, (size, colour) in enumerate(zip(SIZES, _COLOURS, strict=True)):
        dots = [
            (each.ratio, row + (index - 1.5) * 0.18)
            for row, group in enumerate(groups.values())
            for each in group
            if each.case.size == size
        ]
        if dots:
            axes.scatter(*zip(*dots, strict=True), 12, colour, alpha=0.6, lw=0, label=size)
    means = [geometric_mean(each.ratio for each in group) for group in groups.values()]
    axes.scatter(means, range(len(groups)), 420, "black", marker="|", label="geometric mean")
    axes.axvline(1, color="grey", linewidth=1, zorder=0)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:.3g}")
    axes.set_xlabel("The fastest peer's time over Opwright's (above 1, Opwright is faster)")
    axes.set_yticks(range(len(groups)), list(groups))
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.2)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=5, frameon=False, title="elements")
    figure.savefig(path, dpi=130)
