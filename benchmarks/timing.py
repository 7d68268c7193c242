"""The clock of the benchmarks that compare calls on one core."""

import time


def least_seconds(call, repeats=1):
    """The least processor time of several calls, and the call's value."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        value = call()
        times.append(time.process_time() - start)
    return min(times), value
