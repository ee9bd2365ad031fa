"""`compare` and `report` find the rows that a saved fit does not hold."""

import os
import shutil
from pathlib import Path

import pytest

import bayeslogit as bl

FITS = ["'y ~ x + g' --draws 400 --seed 1 --save a.nc", "'y ~ x' --draws 400 --seed 1 --save b.nc"]
COMPARE = "compare a.nc b.nc"


@pytest.fixture
def fit_both(run):
    return lambda file, options="": [run(f"fit {file} {fit} {options}") for fit in FITS]


@pytest.fixture
def expected(run, fit_both):
    """The comparison of fits that hold their rows."""
    fit_both("t.csv", "--keep-data")
    os.rename("t.csv", "away")
    printed = run(COMPARE).out
    os.rename("away", "t.csv")
    return printed


@pytest.fixture
def reported(monkeypatch):
    fits = []
    monkeypatch.setattr(bl, "report", lambda fit, path, **options: fits.append(fit))
    return fits


def test_the_fitted_file_is_read_again_as_it_was(run, fit_both, expected, frame):
    text = frame.replace({"g": {"a": "aé"}}).to_csv(sep=";", decimal=",", index=False)
    Path("u.csv").write_text(text + "1;-99;b;1\n1;1;b;1\n", encoding="cp1252")
    fit_both("u.csv", "--encoding cp1252 --missing -99 --footer 1")
    assert bl.load("a.nc").data is None
    assert run(COMPARE) == (expected, "")
    os.rename("u.csv", "v.csv")
    assert run(f"{COMPARE} --data v.csv").out == expected
    frame.replace({"g": {"a": "aé"}}).to_parquet("v.parquet")
    assert run(f"{COMPARE} --data v.parquet").out == expected


def test_the_files_may_move_together_or_the_fits_alone(run, fit_both, expected, tmp_path):
    os.makedirs("data/deep")
    os.rename("t.csv", "data/t.csv")
    fit_both(tmp_path / "data/t.csv")
    assert tmp_path.name.encode() not in Path("a.nc").read_bytes()
    os.chdir("data/deep")
    assert run("compare ../../a.nc ../../b.nc").out == expected
    os.chdir(tmp_path)
    os.mkdir("fits")
    for name in ("a.nc", "b.nc"):
        shutil.move(name, "fits")
    assert run("compare fits/a.nc fits/b.nc").out == expected
    shutil.move("data/t.csv", "fits")
    assert run("compare fits/a.nc fits/b.nc").out == expected


def test_a_folder_is_found_too(run, fit_both, expected, frame):
    os.mkdir("parts")
    frame[:50].to_parquet("parts/1.parquet")
    frame[50:].to_parquet("parts/2.parquet")
    fit_both("'parts/*.parquet'")
    assert run(COMPARE).out == run(f"{COMPARE} --data t.csv").out


def test_a_changed_or_lost_file_is_never_used(run, fit_both, expected, frame, reported):
    fit_both("t.csv")
    os.rename("t.csv", "old.csv")
    assert "no longer at" in run(COMPARE, 2).err
    frame.assign(y=1 - frame.y).to_csv("t.csv", index=False)
    for line, status in ((COMPARE, 2), ("report a.nc --check", 2), ("report a.nc", 0)):
        said = run(line, status).err
        assert "t.csv has changed" in said
        assert "--data FILE" in said
    assert "not the fitted rows" in run("report a.nc --data t.csv", 2).err
    assert run(f"{COMPARE} --data old.csv").out == expected
    run("report a.nc --data old.csv")
    assert [fit.data is None for fit in reported] == [True, False]


def test_no_data_leaves_out_the_path_too(run, fit_both, expected, reported):
    fit_both("t.csv", "--no-data")
    assert b"t.csv" not in Path("a.nc").read_bytes()
    assert run("report a.nc").err == ""
    assert reported[0].data is None
    assert "--data FILE" in run(COMPARE, 2).err
    assert run(f"{COMPARE} --data t.csv").out == expected


def test_a_report_does_not_replace_the_fitted_file(run, fit_both):
    fit_both("t.csv")
    assert "an input" in run("report a.nc --out t.csv", 2).err


def test_a_fit_from_python_takes_data(run, frame, reported):
    bl.save(bl.Model("y ~ x + g", frame, sampling_weights="n").fit(seed=1), "a.nc")
    run("report a.nc --data t.csv")
    assert reported[0].design_based
    assert len(reported[0].predict()) == len(frame)


def test_a_labelled_column_that_was_fitted_as_numbers_stays_so(run, frame, reported):
    frame.to_stata("t.dta", write_index=False, value_labels={"n": {1: "a", 2: "b", 3: "c"}})
    run("fit t.dta y~n --numeric n --draws 400 --save a.nc")
    run("report a.nc")
    assert list(reported[0].draws) == ["Intercept", "n"]
    run("predict a.nc t.dta --out p.parquet")
    assert list(bl.read_table("p.parquet")["mean"]) == pytest.approx(
        list(reported[0].predict()["mean"])
    )
