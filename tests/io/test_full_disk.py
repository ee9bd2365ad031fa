"""Every output on a full disk gives a clear error, and loses nothing."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayeslogit as bl
from bayeslogit.reporting.pages import write_pages

resource = pytest.importorskip("resource")
# In a process of its own: the limit would hit pytest's files too, and HDF5 can crash under it.
SCRIPT = """
import resource, sys
from bayeslogit.cli import main
from bayeslogit.reporting import fit_page
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
for line in sys.argv[1:]:
    print("status", main(line.split()))
"""
ENDINGS = ("csv", "csv.gz", "xlsx", "parquet")


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"y": rng.integers(0, 2, 1000), "x": rng.normal(size=1000)})
    frame.to_csv("t.csv", index=False)
    bl.save(bl.Model("y ~ x", frame).fit(draws=400, seed=1), "f.nc")


def test_every_file_of_the_command():
    lines = {"old.nc": "fit t.csv y~x --save", "old.html": "report f.nc --out"}
    lines |= {f"old.{ending}": "predict f.nc t.csv --out" for ending in ENDINGS}
    for name in lines:
        Path(name).write_text("earlier")
    arguments = [f"{line} {name}" for name, line in lines.items()]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *arguments], capture_output=True, text=True
    )
    assert done.stdout.count("status 2") == len(lines), done.stderr
    assert "Intercept" in done.stdout  # the fit is printed although it could not be saved
    causes = [line.partition(" (")[0] for line in done.stderr.splitlines()]
    assert causes == [f"bayeslogit: error: Cannot write {n}: the disk is full" for n in lines]
    assert sorted(os.listdir()) == sorted([*lines, "f.nc", "t.csv"])
    assert {Path(name).read_text() for name in lines} == {"earlier"}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's full device")
def test_standard_output():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "bayeslogit", "fit", "t.csv", "y~x"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "standard output: the disk is full" in done.stderr


def test_pages_that_belong_together_are_replaced_together():
    Path("index.html").write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(bl.DataError, match=r"long\.html: the disk is full"):
            write_pages({"index.html": "new", "long.html": "x" * 20_000})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path("index.html").read_text() == "earlier"


def test_a_name_that_the_system_refuses():
    with pytest.raises(bl.DataError, match=r"too long\. Choose another name"):
        bl.save(bl.load("f.nc"), "f" * 300)


def test_unbuffered_output_is_not_cut_short_in_silence():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    with open("scored.csv", "w") as out:
        command = [sys.executable, "-u", "-m", "bayeslogit", "predict", "f.nc", "t.csv"]
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, preexec_fn=limit)
    assert done.returncode == 2
    assert b"standard output: the disk is full" in done.stderr
