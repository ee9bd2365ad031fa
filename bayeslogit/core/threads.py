"""Run independent tasks on the machine's cores, with results that do not depend on their number."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_thread = threading.local()
_lock = threading.Lock()
_limits: list[Any] = []


def thread_map[T, U](task: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """Apply `task` to each item, in order. Calls from within a task stay on its thread."""
    with single_threaded_blas():
        if len(items) < 2 or getattr(_thread, "in_task", False):
            return [task(item) for item in items]
        return list(_pool().map(lambda item: run_alone(task, item), items))


def run_alone[T, U](task: Callable[[T], U], item: T) -> U:
    """Run a task that shares the cores with others, and so starts no threads of its own."""
    outer, _thread.in_task = getattr(_thread, "in_task", False), True
    try:
        return task(item)
    finally:
        _thread.in_task = outer


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS to one thread: its own threading would change the order of sums."""
    with _lock:  # the limit is process-wide, so only the first caller sets it and the last lifts it
        _limits.append(None if _limits else _blas()[0].limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if (limit := _limits.pop()) is not None:
                limit.restore_original_limits()


@cache
def _blas() -> tuple[Any, int | None]:
    """The BLAS libraries and their threads, a count that honours affinity and OMP_NUM_THREADS."""
    libraries = ThreadpoolController().select(user_api="blas")
    return libraries, min((found["num_threads"] for found in libraries.info()), default=None)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_blas()[1] or os.cpu_count())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork
