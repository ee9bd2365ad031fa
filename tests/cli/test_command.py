"""The command, run as a user would run it."""

import csv
import gzip
import io
import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayeslogit as bl
from bayeslogit import studies
from bayeslogit.cli.arguments import EXAMPLES, parse

COMMAND = [sys.executable, "-m", "bayeslogit"]
FIT = "fit t.csv 'y ~ x + g' --draws 400 --seed 1"
NEW = 'id,Mean,x,g,note\n007,1.50,0.50,7,=1+1\n8,NA,,a,"a, b"\n9,3,-1,7, as is \n'


@pytest.fixture
def saved(run, frame):
    run(f"{FIT} --save f.nc")
    return bl.load("f.nc", data=frame)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("--event 0 --weights n --offset x", {"event": 0, "weights": "n", "offset": "x"}),
        ("--sampling-weights n --cluster x", {"sampling_weights": "n", "cluster": "x"}),
        ("--power-weights n", {"power_weights": "n"}),
        ("--trials n --prior flat", {"trials": "n", "prior": bl.Flat()}),
        ("--prior 'Normal(-1, sd=2.5)'", {"prior": bl.Normal(-1, 2.5)}),
        ("--prior 'student_t(7, 0, 2.5)'", {"prior": bl.StudentT(7, 0, 2.5)}),
        (
            "--prior 'normal(0, cov=[[2, 1], [1, 2]])'",
            {"prior": bl.Normal(0, cov=[[2, 1], [1, 2]])},
        ),
        ("--prior 'I(x >= 0) = normal(1, .1)'", {"prior": {"I(x >= 0)": bl.Normal(1, 0.1)}}),
        (
            "--prior Intercept=flat --prior 'normal(0, 1)'",
            {"prior": {"Intercept": bl.Flat(), "I(x >= 0)": bl.Normal(0, 1)}},
        ),
    ],
)
def test_fit_gives_what_the_library_gives(run, frame, arguments, options):
    printed = run(f"fit t.csv 'y ~ I(x >= 0)' --seed 3 --draws 500 --prob .8 --json {arguments}")
    expected = bl.Model("y ~ I(x >= 0)", frame, **options).fit(seed=3, draws=500)
    assert json.loads(printed.out) == expected.to_dict(0.8)
    assert printed.err == ""


def ctrl_c(*_, **__):
    """As Python does on the signal, which a background job would ignore."""
    raise KeyboardInterrupt


def test_standard_input_and_a_one_line_warning(run, monkeypatch):
    clean = run(FIT).out
    text = Path("t.csv").read_text().replace(",", ";").replace(".", ",") + "1;n/a;a;1\n"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(text.encode()))))
    printed = run(FIT.replace("t.csv", "-"))
    assert printed.out.partition("Priors")[2] == clean.partition("Priors")[2] != ""
    assert printed.err.startswith("bayeslogit: warning: Left out 1 ")
    assert printed.err.count("\n") == 1


def test_a_doubtful_column_matters_only_if_it_is_used(run, frame):
    frame.assign(x=frame.x.round().astype(int), n="1,234").to_csv("t.csv", index=False)
    assert "Intercept" in run(FIT).out
    for line in ("fit t.csv 'y ~ .'", f"{FIT} --weights n"):
        assert "--decimal" in run(line, 2).err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fits", "invalid choice"),
        ("fit t.csv", "FORMULA"),
        ("fit t.csv y '~' x", "in quotes"),
        ("fit absent.csv y~x", "absent.csv: no such file"),
        ("fit t.csv y~xx", "Did you mean 'x'"),
        (f"{FIT} --draws 0", "1 or more"),
        (f"{FIT} --prob 95", "between 0 and 1"),
        (f"{FIT} --encoding klingon", "no text encoding"),
        (f"{FIT} --no-data", "--save"),
        (f"{FIT} --keep-data", "--save"),
        (f"{FIT} --keep-data --no-data --save f.nc", "contradict"),
        (f"{FIT} --missing \udce9", "--missing holds bytes"),
        (f"{FIT} --text \udce9", "--text holds bytes"),
        ("fit t.csv y~\udce9", "formula holds bytes"),
        (f"{FIT} --weights n --power-weights n", "not both --weights and --power-weights."),
        (f"{FIT} --trials n --event 1", "Leave out --event."),
        (f"{FIT} --prior 'normal(0, -1)'", "positive"),
        (f"{FIT} --prior 'gamma(1)'", "Write normal"),
        (f"{FIT} --prior 'normal(0, 2**2)'", "plain numbers"),
        (f"{FIT} --prior 'normal(0, print(1))'", "plain numbers"),
        (f"{FIT} --prior flat --prior flat", "twice"),
        (f"{FIT} --prior z=flat", "z"),
        (f"{FIT} --sampler ancestral --draws 9999", "--sampler rejection"),
        ("predict t.csv t.csv", "not a saved fit"),
        ("predict f.nc t.csv --out p.txt", "must end in"),
        ("compare f.nc", "two or more"),
        ("study --out t.csv", "t.csv"),
    ],
)
def test_a_users_error_is_one_line_and_status_2(run, line, cause):
    printed = run(line, 2)
    assert printed.out == ""
    assert printed.err.count("\n") == 1
    assert cause in printed.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit t.csv ? --save ./t.csv", "an input"),
        ("fit t.csv ? --report soft", "an input"),
        ("fit soft ? --save hard", "an input"),
        ("fit . ? --save t.csv", "an input"),
        ("fit '*.csv' ? --save t.csv", "an input"),
        ("fit - ? --save t.csv", "an input"),
        ("fit t.csv ? --save a --report ./a", "another output"),
        ("fit t.csv ? --save absent/a", "no folder"),
        ("fit t.csv ? --report .", "a folder"),
        ("predict f.nc t.csv --out t.csv", "an input"),
        ("report t.csv --out hard", "an input"),
    ],
)
def test_bad_outputs_are_refused_before_anything_is_read(run, monkeypatch, line, cause):
    before = Path("t.csv").read_bytes()
    os.symlink("t.csv", "soft")
    os.link("t.csv", "hard")
    with open("t.csv") as file:
        monkeypatch.setattr("sys.stdin", file)
        assert cause in run(line, 2).err
    assert Path("t.csv").read_bytes() == before


def test_predict_keeps_the_input_as_it_was(run, saved):
    Path("new.csv").write_text(NEW)
    printed = run("predict f.nc new.csv --prob 0.5")
    header, *rows = csv.reader(io.StringIO(printed.out))
    given = list(csv.reader(io.StringIO(NEW.replace("=1", "'=1"))))
    assert [row[:5] for row in [header, *rows]] == given
    assert header[5:] == [f"predicted_{name}" for name in ("mean", "sd", "lower", "upper")]
    expected = saved.predict({"x": [0.5, None, -1], "g": ["7", "a", "7"]}, 0.5)
    assert_allclose([[float(cell or "nan") for cell in row[5:]] for row in rows], expected)


def test_predict_to_formats_with_types(run, saved):
    Path("new.csv").write_text(NEW.replace(",a,", ",7,"))  # the only level looks like a number
    mean = saved.predict({"x": [0.5], "g": ["7"]})["mean"][0]
    first = ["007", 1.5, 0.5, "7", "=1+1", pytest.approx(mean)]
    run("predict f.nc new.csv --out p.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook("p.xlsx").active[2][:6]] == first
    run("predict f.nc p.xlsx --out p.parquet")
    assert pd.read_parquet("p.parquet").iloc[0, :6].tolist() == first


def test_predict_from_a_workbook_keeps_long_numbers_and_dates(run, saved):
    new = {"id": [123456789012], "day": [pd.Timestamp("2024-02-01 09:30")], "x": [0.5], "g": [7]}
    pd.DataFrame(new).to_excel("new.xlsx", index=False)
    assert "\n123456789012,2024-02-01 09:30:00,0.5,7,0." in run("predict f.nc new.xlsx").out


def test_a_level_that_looks_missing_is_still_a_level_at_prediction(run, frame):
    frame.replace({"g": {"b": "NA"}}).to_csv("t.csv", index=False)
    assert "g[T.NA]" in run(f"{FIT} --not-missing NA --save f.nc").out
    Path("new.csv").write_text("x,g\n0,NA\nNA,a\n")
    _, known, incomplete = run("predict f.nc new.csv").out.splitlines()
    assert known.startswith("0,NA,0.")
    assert incomplete == "NA,a,,,,"


def test_predict_answers_in_the_files_dialect(run, saved):
    Path("new.csv").write_text("x;g\n0,5;a\n")
    mean = saved.predict({"x": [0.5], "g": ["a"]})["mean"][0]
    assert f"\n0,5;a;{str(mean).replace('.', ',')};" in run("predict f.nc new.csv").out


def test_compare(run, saved):
    run("fit t.csv 'y ~ 1' --draws 400 --seed 1 --prior flat --save none.nc")
    table = json.loads(run("compare none.nc f.nc --json").out)
    assert list(table) == ["f", "none"]
    assert table["f"]["elpd"] == pytest.approx(bl.loo(saved).elpd)
    assert table["none"]["bayes_factor"] is None
    assert f"{table['none']['elpd_diff']:.2f}" in run("compare none.nc f.nc").out


def test_the_reports_command_repeats_the_fit(run, monkeypatch):
    calls = []
    monkeypatch.setattr(bl, "report", lambda fit, path, **options: calls.append(options))
    first = run("fit t.csv 'y ~ x + `g`' --draws 400 --report 'my page.html'").out
    assert run(calls[0]["command"].removeprefix("bayeslogit")).out == first
    assert calls[0] == calls[1]


def test_report_of_a_saved_fit(run, saved):
    assert run("report f.nc").out == "f.html\n"
    assert "g[T.b]" in Path("f.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("prior", "status"), [(None, 0), (bl.Normal(0, 0.1), 1)])
def test_check_fails_when_the_other_sampler_disagrees(run, frame, monkeypatch, prior, status):
    other, fit = bl.Model("y ~ x + g", frame, prior=prior).fit(seed=2), bl.Model.fit
    monkeypatch.setattr(
        bl.Model, "fit", lambda m, s, *a, **k: other if s == "nuts" else fit(m, s, *a)
    )
    assert json.loads(run(f"{FIT} --check --json", status).out)["agrees_with_nuts"] == (not status)


def test_ctrl_c_during_the_check_keeps_the_saved_fit(run, monkeypatch):
    monkeypatch.setattr("pymc.sample", ctrl_c)
    assert run(f"{FIT} --check --save f.nc --report f.html", 130).out == ""
    assert sorted(os.listdir()) == ["f.nc", "t.csv"]


def test_a_report_may_name_a_file_whose_name_is_not_text(run):
    os.rename("t.csv", "t\udce9.csv")
    run("fit t\udce9.csv y~1 --draws 400 --save f.nc --report f.html")
    assert "t?.csv" in Path("f.html").read_text(encoding="utf-8")


def test_predict_uses_the_offset_or_asks_for_it(run, frame):
    def mean(line):
        return pd.read_csv(io.StringIO(run(f"predict f.nc {line}").out))["mean"]

    run("fit t.csv y~g --offset x --trials n --draws 400 --save f.nc")
    fit = bl.load("f.nc")
    frame[["g", "x"]].rename(columns={"x": "shift"}).to_csv("new.csv", index=False)
    assert "a column 'x', or --offset (0 for none)" in run("predict f.nc new.csv", 2).err
    for line, offset in {
        "t.csv": "x",
        "new.csv --offset shift": "x",
        "t.csv --offset 0": 0,
    }.items():
        assert_allclose(mean(line), fit.predict(frame, offset=offset)["mean"])
    bl.save(fit := bl.Model("y ~ g", frame, offset=-2).fit(draws=400), "f.nc")
    assert_allclose(mean("new.csv"), fit.predict()["mean"])


def test_study(run, monkeypatch):
    monkeypatch.setattr(studies, "run", lambda out, seed: [out, seed])
    assert run("study --out a/b --seed 5").out == "a/b\n5\n"


@pytest.mark.parametrize("command", EXAMPLES)
def test_the_examples_in_the_help_are_valid(command):
    assert {parse(shlex.split(line)).command for line in EXAMPLES[command]} == {command}


@pytest.mark.parametrize(
    ("line", "shown", "unwanted"),
    [
        ("--help", "examples:", {"numpy", "pandas"}),
        ("--version", bl.__version__, {"numpy", "pandas"}),
        (
            FIT,
            "Acceptance",
            {"pymc", "arviz", "xarray", "matplotlib", "scipy.special", "dask", "h5py"},
        ),
    ],
)
def test_only_what_is_needed_is_imported(line, shown, unwanted):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *shlex.split(line)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert shown in done.stdout
    assert "bayeslogit.cli" in imported
    assert not imported & unwanted


def test_a_closed_pipe_is_quiet(saved, frame):
    pd.concat([frame] * 100).to_csv("new.csv", index=False)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "predict", "f.nc", "new.csv"], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_ctrl_c_while_writing_leaves_no_file(run, saved, monkeypatch):
    monkeypatch.setattr("pyarrow.csv.write_csv", ctrl_c)
    assert run("predict f.nc t.csv --out p.csv", 130).err == "bayeslogit: interrupted\n"
    assert sorted(os.listdir()) == ["f.nc", "t.csv"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_terminated_process_says_so_in_one_line(ending):
    os.mkfifo("slow.csv")
    inherited = signal.signal(ending, signal.SIG_DFL)  # nohup and background jobs ignore some
    process = subprocess.Popen([*COMMAND, "fit", "slow.csv", "y~x"], stderr=subprocess.PIPE)
    signal.signal(ending, inherited)
    with process, open("slow.csv", "w"):  # opens once the command is reading
        process.send_signal(ending)
        assert (process.stderr.read(), process.wait()) == (b"bayeslogit: interrupted\n", 130)


@pytest.fixture
def folders(frame):
    for ending, write in {"csv": pd.DataFrame.to_csv, "parquet": pd.DataFrame.to_parquet}.items():
        os.mkdir(ending)
        for i, part in enumerate([frame[:50], frame[:0], frame[50:]]):
            write(part, f"{ending}/{i}.{ending}", index=False)


def modes(printed):
    return {term: row["map"] for term, row in json.loads(printed.out)["coefficients"].items()}


@pytest.mark.parametrize("source", ["csv", "'parquet/*.parquet'"])
def test_many_files_give_what_one_file_gives(run, saved, folders, source):
    line = f"{FIT} --prior 'normal(0, 2)' --json"
    assert modes(run(line.replace("t.csv", source))) == pytest.approx(modes(run(line)))
    run(f"predict f.nc {source} --out many.parquet")
    run("predict f.nc t.csv --out one.parquet")
    assert_frame_equal(pd.read_parquet("many.parquet"), pd.read_parquet("one.parquet"))


def test_an_error_in_a_late_file_names_its_row_and_leaves_no_output(run, saved, folders):
    Path("csv/3.csv").write_text("y,x,g,n\n0,1,new,1\n")
    assert "'new' in data row 81" in run("predict f.nc csv --out p.csv", 2).err
    assert not Path("p.csv").exists()


@pytest.mark.filterwarnings("ignore:Port .* is already in use")
def test_a_cluster_does_the_work(run, saved, folders):
    from distributed import LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **settings) as cluster:
        there = f"--scheduler {cluster.scheduler_address}"
        line = f"{FIT} --prior flat --json"
        assert modes(run(f"{line} {there}")) == pytest.approx(modes(run(line)))
        assert run(f"predict f.nc csv {there}").out == run("predict f.nc t.csv").out
        assert cluster.scheduler.n_tasks > 10


def test_without_dask_a_folder_gets_one_line(run, folders, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask", None)
    assert run("fit csv y~x", 2).err.endswith("pip install 'dask[dataframe,distributed]'\n")


@pytest.mark.parametrize("new", ["new.csv", "'ne*.csv'"])
def test_predict_remembers_the_marks_for_missing(run, new):
    run(f"{FIT} --missing -99 --save f.nc --no-data")
    bl.save(bl.load("f.nc"), "again.nc")
    Path("new.csv").write_text("x,g\n-99,a\n1,a\n")
    means = pd.read_csv(io.StringIO(run(f"predict again.nc {new}").out))["mean"]
    assert means.isna().tolist() == [True, False]
    means = pd.read_csv(io.StringIO(run(f"predict f.nc {new} --not-missing -99").out))["mean"]
    assert means.notna().all()


@pytest.mark.parametrize("option", ["", "--decimal ,"])
def test_predict_does_not_guess_against_the_fitted_decimal_mark(run, frame, option):
    frame.to_csv("t.csv", sep="\t", decimal=",", index=False)
    run(f"{FIT} {option} --save f.nc")
    Path("new.csv").write_text("x\tg\n1.234\ta\n")  # in the fitted file, 1234
    assert "--decimal" in run("predict f.nc new.csv", 2).err
    Path("new.csv").write_text("x,g\n1.5,a\n")
    found = pd.read_csv(io.StringIO(run("predict f.nc new.csv").out))["mean"]
    assert_allclose(found, bl.load("f.nc").predict({"x": 1.5, "g": "a"})["mean"])


def test_with_standard_error_closed_warnings_stay_out_of_the_results(saved):
    Path("new.csv").write_text(NEW)  # its column Mean draws a warning
    line = shlex.join([*COMMAND, "predict", "f.nc", "new.csv"])
    done = subprocess.run(f"{line} 2>&- <&-", shell=True, capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stdout.startswith("id,Mean,x,g,note,predicted_mean")
