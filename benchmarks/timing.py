"""One way of timing, for every contestant."""

import time
import timeit
from collections.abc import Callable


def best_seconds(run: Callable[[], object], budget: float = 0.012, batches: int = 6) -> float:
    """The least time a call over several batches, after warming up. Noise only ever adds time."""
    run()
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < budget / 4:
        run()
        calls += 1
    each = elapsed / calls
    if each > 0.15:  # Too long for noise to matter much.
        return each
    if each > 0.04:
        return min(each, timeit.timeit(run, number=1))
    number = max(1, int(budget / batches / each))
    return min(timeit.repeat(run, number=number, repeat=batches if each < 0.01 else 3)) / number
