"""The suites by name, and the cases that a command line picks from them."""

from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..cases import SIZES, Case
from . import catalogue, elementwise, gradients, reductions, structural, variations


class Suite(NamedTuple):
    cases: Callable[[str], Iterator[Case]]  # at one size
    sizes: tuple[str, ...]  # those that run unless others are asked for


SUITES = {
    "elementwise": Suite(elementwise.cases, tuple(SIZES)),
    "gradients": Suite(gradients.cases, tuple(SIZES)),
    "reductions": Suite(reductions.cases, tuple(SIZES)),
    "tape": Suite(gradients.tape, ("10",)),
    "interfaces": Suite(gradients.interfaces, tuple(SIZES)),
    "structural": Suite(structural.cases, ("10", "1M")),
    "layouts": Suite(variations.layouts, ("10", "20K", "1M")),
    "values": Suite(variations.values, ("20K", "1M")),
    "catalogue": Suite(catalogue.cases, ("10", "20K", "1M")),
}


def matches(key: str, patterns: Sequence[str]) -> bool:
    return not patterns or any(fnmatchcase(key, f"*{pattern}*") for pattern in patterns)


def select(name: str, sizes: Sequence[str], patterns: Sequence[str]) -> list[Case]:
    """Largest first, so that what is compiled once for every size is compiled for a large one."""
    suite = SUITES[name]
    chosen = [size for size in reversed(SIZES) if size in (sizes or suite.sizes)]
    cases = [case for size in chosen for case in suite.cases(size)]
    keys = {
        key for case in cases if matches(case.key, patterns) for key in (case.key, case.ordinary)
    }
    return [case for case in cases if case.key in keys]
