"""A fit leaves the process as it found it, and does not mind which thread it runs on."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import dask
from dask.callbacks import Callback
from threadpoolctl import threadpool_limits

import bayeslogit as bl
from bayeslogit.core import threads
from bayeslogit.core.rows.parts import OnDask
from tests.problems import simulate


def blas_threads():
    return {library.num_threads for library in threads._libraries()}


def in_a_thread(task):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(task).result()


def test_a_second_thread_gives_the_same_draws_and_can_still_limit_blas():
    def draws():
        return bl.Model.from_arrays(*simulate(3000, 120)).fit(seed=1).draws

    def limited():
        with threadpool_limits(1, "blas"):
            return blas_threads()

    first = draws()
    assert in_a_thread(draws).equals(first)
    assert in_a_thread(limited) == {1}


def test_blas_is_held_to_one_thread_while_another_thread_has_its_own_limit():
    def held():
        with threads.single_threaded_blas():
            return blas_threads()

    with threadpool_limits(2, "blas"):
        assert (in_a_thread(held), blas_threads()) == ({1}, {2})


def test_overlapping_fits_leave_blas_as_it_was():
    entered, first_left = threading.Event(), threading.Event()

    def second():
        with threads.single_threaded_blas():
            entered.set()
            first_left.wait()
            return blas_threads()

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        with threads.single_threaded_blas():
            inside = pool.submit(second)
            entered.wait()
        first_left.set()
        assert (inside.result(), blas_threads()) == ({1}, {2})


def test_the_pool_obeys_omp_num_threads_where_no_blas_is_seen(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(threads, "_libraries", list)
    with threads._pool.__wrapped__() as pool:
        workers = set(
            pool.map(lambda _: threading.Event().wait(0.01) or threading.get_ident(), "abcd")
        )
    assert len(workers) == 1


def test_a_bar_leaves_the_start_method_open():
    script = """
import multiprocessing, sys
import bayeslogit as bl
sys.stderr.isatty = lambda: True
bl.Model("y ~ x", {"x": [1, 2, 3], "y": [0, 1, 0]}).fit()
multiprocessing.set_start_method("spawn")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_users_dask_callbacks_still_run():
    seen = []
    with Callback(start=seen.append):
        assert OnDask([dask.delayed(3)]).collect(str) == ["3"]
    assert len(seen) == 1
