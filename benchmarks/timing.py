"""From an expression to the time that one evaluation takes, and the machine's memory bandwidth."""

import threading
import time
from timeit import Timer
from typing import Any

import numpy as np

_ROUND = 0.003  # seconds
_ROUNDS = 7


def best_time(expression: str, scope: dict[str, Any]) -> float:
    """The least mean of several batches, since noise only ever adds time.

    The caller has made one call already. A batch is compiled as one loop around the expression.
    """
    timer = Timer(expression, globals=scope)
    number = 1
    while (elapsed := timer.timeit(number)) < _ROUND / 4:
        number *= 4
    if elapsed < _ROUND:
        number = round(number * _ROUND / elapsed)
        return min(timer.repeat(_ROUNDS, number)) / number
    # Calls of 20 ms and more are made five times in all, and the slowest three times.
    more = 1 if elapsed > 0.15 else 3 if elapsed > 0.02 else 4
    return min(elapsed, *timer.repeat(more, number)) / number


def bandwidth(working_set: int, threads: int) -> float:
    """Bytes read and written in a second, by threads that copy within that many bytes."""
    share = working_set // threads // 2
    repeats = max(2, 2**28 // working_set)
    pairs = [(np.ones(share, np.uint8), np.ones(share, np.uint8)) for _ in range(threads)]

    def copy(index: int) -> None:
        for _ in range(repeats):
            np.copyto(*pairs[index])

    def once() -> float:
        team = [threading.Thread(target=copy, args=(index,)) for index in range(threads)]
        start = time.perf_counter()
        for thread in team:
            thread.start()
        for thread in team:
            thread.join()
        return time.perf_counter() - start

    return 2 * share * threads * repeats / min(once() for _ in range(3))
