"""Run independent tasks on the machine's cores, with results that do not depend on their number."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

_thread = threading.local()
_lock = threading.Lock()
_saved: list[list[int]] = []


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
        _saved.append([] if _saved else _set_threads([1] * len(_libraries())))
    try:
        yield
    finally:
        with _lock:
            _set_threads(_saved.pop())


def _set_threads(counts: list[int]) -> list[int]:
    """Give each BLAS library its count of threads, and return the counts that they had.

    From threadpoolctl 3.8, the thread that last set OpenBLAS's count owns it, and other threads'
    calls do nothing. A fit may start on one thread and end on another, so it owns nothing.
    """
    before = []
    for library, count in zip(_libraries(), counts, strict=False):
        before.append(library.num_threads)
        _disown(library)
        library.set_num_threads(count)
        _disown(library)
    return before


def _disown(library: LibController) -> None:
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread(force=True)


@cache
def _libraries() -> list[LibController]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def _pool() -> ThreadPoolExecutor:
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return ThreadPoolExecutor((asked.isdecimal() and int(asked)) or cores)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork
