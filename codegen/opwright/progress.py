"""Tells the user how far a long job has come. A short one says nothing."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_SECONDS_BETWEEN_REPORTS = 3.0


def progress(items: Iterable[Item], total: int, doing: str) -> Iterator[Item]:
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        if time.monotonic() - last > _SECONDS_BETWEEN_REPORTS:
            last = time.monotonic()
            print(f"{doing}: {done} of {total}", file=sys.stderr, flush=True)
        yield item
