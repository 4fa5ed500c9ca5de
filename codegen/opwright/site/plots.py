"""Draws sampled curves as inline SVG, which takes its colours from the page."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..emit.rendering import literal, render
from ..oracle.estimate import Array
from .curves import Curves

WIDTH, HEIGHT = 290, 170  # of the area inside the axes


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    pixels: int

    def place(self, value: Array | float) -> Array:
        """Far outside the axis, a value is drawn nearer: browsers drop huge coordinates."""
        with np.errstate(over="ignore"):
            share = (np.asarray(value) - self.low) / (self.high - self.low)
        return np.asarray(np.clip(share, -20, 20) * self.pixels).round(1)

    def ticks(self) -> list[tuple[float, str]]:
        rough = (self.high - self.low) / 6
        unit = 10.0 ** math.floor(math.log10(rough))
        step = unit * next(each for each in (1, 2, 5, 10) if each * unit >= rough)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(float(self.place(each * step)), f"{each * step:.5g}") for each in counts]


def figure(curves: Curves) -> str:
    """One line of HTML, with a panel for each curve."""
    across = Axis(curves.x[0], curves.x[-1], WIDTH)
    panels = []
    for title, y in curves.lines.items():
        if np.isfinite(y).any():
            up = Axis(*limits(y), HEIGHT)
            panels.append((title, up.ticks(), " ".join(_path(across.place(curves.x), up.place(y)))))
    html = render(
        "site/figure.html.j2",
        along=curves.along,
        held=", ".join(f"{name} = {literal(value)}" for name, value in curves.held.items()),
        x_ticks=across.ticks(),
        panels=panels,
        width=WIDTH,
        height=HEIGHT,
    )
    return "".join(line.strip() for line in html.splitlines())


def limits(y: Array) -> tuple[float, float]:
    """A range that shows the body of a curve and its turning points, and lets its poles run off."""
    y = np.clip(y[np.isfinite(y)], -1e300, 1e300)
    rise, fall = y[1:-1] - y[:-2], y[1:-1] - y[2:]
    turns = (np.sign(rise) * np.sign(fall) > 0) & (abs(rise + fall) < 0.2 * abs(y[1:-1]))
    body = np.concatenate([np.quantile(y, [0.3, 0.7]), y[1:-1][turns]])
    low, high, spare = y.min(), y.max(), 2 * np.ptp(body)
    peaked = high - low > 2 * np.ptp(np.quantile(y, [0.05, 0.95]))
    if peaked and high - low > 50 * spare > 0:
        low, high = max(low, body.min() - spare), min(high, body.max() + spare)
    size = max(abs(low), abs(high))
    margin = 0.08 * (high - low) if high - low > max(1e-9 * size, 1e-300) else max(size, 1)
    return float(low - margin), float(high + margin)


def _path(x: Array, y: Array) -> Iterator[str]:
    """The pen is lifted over a gap, a pole and a jump: a step far greater than those beside it."""
    steps = np.diff(y, prepend=np.nan)
    beside = np.fmin(abs(np.roll(steps, 1)), abs(np.roll(steps, -1)))
    jumps = (abs(steps) > 8 * beside + 4) | (y * np.roll(y, 1) < -HEIGHT * HEIGHT)
    for across, up, lifted in zip(x, y, jumps | np.isnan(steps), strict=True):
        if not math.isnan(up):
            yield f"{'M' if lifted else 'L'}{across:g},{HEIGHT - up:g}"
