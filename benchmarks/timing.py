"""From an expression to the time that one evaluation takes, and the machine's memory bandwidth."""

import math
import threading
import time
from timeit import Timer
from typing import Any

import numpy as np

_ROUND = 0.003  # seconds
# Batches by the time of a call. With the two calls before them, the slowest are made three times.
_ROUNDS = ((_ROUND, 8), (0.02, 4), (0.15, 3), (math.inf, 1))


def best_time(expression: str, scope: dict[str, Any]) -> float:
    """The least mean of several batches, since noise only ever adds time.

    The caller has made one call already. A batch is compiled as one loop around the expression.
    """
    timer = Timer(expression, globals=scope)
    best, done = timer.timeit(1), 0
    while done < next(count for limit, count in _ROUNDS if best < limit):
        # Sized afresh each time, so that one stalled call does not shorten every batch.
        number = max(1, round(_ROUND / best))
        best, done = min(best, timer.timeit(number) / number), done + 1
    return best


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
