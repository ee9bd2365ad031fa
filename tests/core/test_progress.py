"""What a watcher sees of long calls."""

import io
import pickle
import sys
import threading
import time
from contextlib import suppress

import pytest

from bayeslogit.core import progress as module
from bayeslogit.core.progress import progress


class Terminal(io.StringIO):
    encoding = "utf-8"

    def isatty(self):
        return True

    def wait_for(self, text):
        end = time.monotonic() + 20
        while text not in self.getvalue():
            assert time.monotonic() < end, self.getvalue()
            time.sleep(0.002)

    def screen(self):
        line = ""
        for piece in self.getvalue().split("\r"):
            line = piece + line[len(piece) :]
        return line


@pytest.fixture
def watch(monkeypatch):
    def start(stream, delay=0.005):
        monkeypatch.setattr(module, "DELAY", delay)
        monkeypatch.setattr(module, "TICK", 0.005)
        monkeypatch.setattr(sys, "stderr", stream)
        return stream

    return start


def test_steps_share_one_line_which_is_wiped_even_after_an_error(watch):
    terminal, threads = watch(Terminal()), threading.active_count()
    with suppress(KeyError), progress("Fitting"):
        terminal.wait_for("Fitting: [00:0")  # although nothing was counted
        with progress("Exact draws", 4000, " draws") as bar:
            bar.update(1000)
            terminal.wait_for("Fitting: Exact draws:  25%")
            terminal.wait_for("1,000/4,000 draws")
        raise KeyError
    assert "\n" not in terminal.getvalue()
    assert not terminal.screen().strip()
    assert threading.active_count() <= threads


def test_a_decorated_function_shows_each_call(watch):
    terminal = watch(Terminal())

    @progress("Reading")
    def read():
        terminal.wait_for("Reading")

    for _ in range(2):
        read()
        terminal.truncate(terminal.seek(0))


@pytest.mark.parametrize(("stream", "delay"), [(io.StringIO, 0.001), (Terminal, 60)])
def test_a_log_file_and_a_quick_call_get_nothing(watch, stream, delay):
    watched = watch(stream(), delay)
    with progress("Fitting", 2) as bar:
        bar.update()
        time.sleep(0.03)
        assert pickle.loads(pickle.dumps(bar)).done == 0
    assert not watched.getvalue()


def test_a_program_without_standard_error_still_runs(watch):
    watch(None)
    with progress("Fitting", 2) as bar:
        bar.update()
    assert bar.done == 1
