"""Reads the environment variables that choose the kernels, the instruction set and the threads."""

import os
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from . import _core


class Config(NamedTuple):
    kernels: str | None  # None leaves the choice to what was built
    isa: str


def _choice(variable: str, allowed: Sequence[str], where: str = "") -> str | None:
    value = os.environ.get(variable) or None
    if value is not None and value not in allowed:
        raise ImportError(
            f"{variable} is {value!r}, but must be one of {', '.join(allowed)}{where}"
        )
    return value


@cache
def config() -> Config:
    """The settings of this process, applied to the runtime the first time that they are read."""
    if threads := os.environ.get("OPWRIGHT_NUM_THREADS"):
        if not threads.isdecimal() or not 0 < int(threads) < 2**16:
            raise ImportError(f"OPWRIGHT_NUM_THREADS is {threads!r}, but must be a positive count")
        _core.set_threads(int(threads))
    supported = _core.supported_isas()
    isa = _choice("OPWRIGHT_ISA", supported, " on this CPU") or supported[-1]
    _core.set_isa(isa)
    return Config(_choice("OPWRIGHT_KERNELS", ("c", "numpy")), isa)
