"""Clocks and tables that the benchmarks share."""

import statistics
import time


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def median_seconds(work, repeats=7, patience=4.0):
    """The median of several runs after a first one, which alone counts if it is slow."""
    first = timed(work)[0]
    count = min(repeats, int(patience / first))
    return statistics.median(timed(work)[0] for _ in range(count)) if count else first


def figure(value):
    """Three significant digits."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds):
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(1000 * seconds)} ms"


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
