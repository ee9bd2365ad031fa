"""Group terms, several levels and matched sets give in the command what they give in Python."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayeslogit as bl

QUICK = "--draws 400 --seed 1"


@pytest.fixture(autouse=True)
def rows(frame):
    rows = frame.assign(id=np.arange(80) // 4, k=np.array(["lo", "mid", "hi"])[frame.n - 1])
    rows.to_csv("t.csv", index=False)
    return rows


def scored(printed, names=("mean", "sd", "lower", "upper")):
    return pd.read_csv(io.StringIO(printed.out))[list(names)]


def test_group_terms(run, rows):
    formula = "y ~ x + (1 + x | g) + (1 | id)"
    priors = (
        "--sd-prior 'half_normal(2)' --sd-prior 'id=exponential(3)' --correlation-prior 'lkj(2)'"
    )
    run(f"fit t.csv '{formula}' {priors} {QUICK} --save a.nc")
    sds = {"g": bl.HalfNormal(2), "id": bl.Exponential(3)}
    fit = bl.Model(formula, rows, sd_prior=sds, correlation_prior=bl.LKJ(2)).fit(draws=400, seed=1)
    assert list(bl.load("a.nc").design.withheld) == ["id"]
    rows[rows.g == "7"].to_csv("seven.csv", index=False)
    assert_allclose(scored(run("predict a.nc seven.csv")), fit.predict(rows[rows.g == "7"]))
    rows[["x"]].to_csv("x.csv", index=False)
    assert "--groups new" in run("predict a.nc x.csv", 2).err
    os.rename("t.csv", "away.csv")
    assert "--ids" in run("predict a.nc seven.csv", 2).err
    for groups in ("new", "typical"):
        found = scored(run(f"predict a.nc x.csv --groups {groups}"))
        assert_allclose(found, fit.predict(rows, groups=groups))


def test_compare_leaves_out_groups(run, rows):
    fits = {}
    for name, formula in {"a": "y ~ x + (1 | id)", "b": "y ~ (1 | id)"}.items():
        run(f"fit t.csv '{formula}' {QUICK} --save {name}.nc")
        fits[name] = bl.load(f"{name}.nc", data=rows)
    found = json.loads(run("compare a.nc b.nc --leave-out id --json").out)
    assert found["a"]["elpd"] == pytest.approx(bl.loo(fits["a"], leave_out="id").elpd)
    assert found["a"]["elpd"] != pytest.approx(bl.loo(fits["a"]).elpd)


def test_ids_that_are_one_number_are_not_joined_in_silence(run, rows):
    rows.assign(id=[f"1.{i}" for i in rows.id + 1]).to_csv("u.csv", index=False)
    assert "'1.1' and '1.10'" in run("fit u.csv 'y ~ x' --strata id", 2).err
    run(f"fit u.csv 'y ~ x' --strata id --text id {QUICK}")


@pytest.mark.parametrize(("family", "levels"), [("ordinal", ","), ("multinomial", " ")])
def test_several_levels(run, rows, family, levels):
    assert "--family ordinal" in run("fit t.csv 'k ~ x'", 2).err
    order = ["lo", "mid", "hi"]
    run(f"fit t.csv 'k ~ x' --family {family} --levels {levels.join(order)} {QUICK} --save a.nc")
    fit = bl.Model("k ~ x", rows, family=family, levels=order).fit(draws=400, seed=1)
    found = scored(run("predict a.nc t.csv"), ["lo_mean", "hi_upper"])
    assert_allclose(found, fit.predict(rows)[[("lo", "mean"), ("hi", "upper")]])


def test_matched_sets(run, rows):
    run(f"fit t.csv 'y ~ x' --strata id {QUICK} --save a.nc")
    found = scored(run("predict a.nc t.csv"))
    assert_allclose(found["mean"].groupby(rows.id).sum(), 1)
    rows.rename(columns={"id": "set"}).to_csv("u.csv", index=False)
    assert "--strata" in run("predict a.nc u.csv", 2).err
    assert_allclose(scored(run("predict a.nc u.csv --strata set")), found)


def test_a_prior_by_variable_goes_before_one_for_all(run):
    priors = "--prior 'g=normal(2, 0.001)' --prior 'normal(-1, 0.001)'"
    run(f"fit t.csv 'y ~ x + g' {priors} --save a.nc")
    assert_allclose(bl.load("a.nc").draws.mean(), [-1, -1, 2, 2], atol=0.01)


def test_a_stata_files_labels_reach_the_table_and_the_report(run, rows, monkeypatch):
    options = "--per x=2 --crude --values n=3 --label 'n[1]=Once'"
    rows.to_stata("t.dta", write_index=False, variable_labels={"x": "Dose (mg)", "n": "Visits"})
    run(f"fit t.dta 'y ~ x + C(n)' {QUICK} --save a.nc --table a.md {options}")
    fit = bl.load("a.nc", data=rows)
    bl.table(fit, {"n=1": "Once"}, {"x": 2}, crude=True, values={"n": 3}).save("b.md")
    assert Path("a.md").read_text() == Path("b.md").read_text()
    assert "Visits" in Path("a.md").read_text()

    given = {}
    monkeypatch.setattr(bl, "report", lambda fit, path, **options: given.update(options))
    steering = "--title T --label 'n=Calls = visits' --exposure x --design randomised --new t.csv"
    run(f"report a.nc {steering} --table a.md")
    assert "Visits" not in Path("a.md").read_text()
    assert_allclose(given.pop("new").x, rows.x)
    expected = {"title": "T", "exposure": "x", "design": "randomised", "check": False}
    assert given == expected | {"labels": {"n": "Calls = visits"}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--title T", "--title goes with --report"),
        ("--report a.html --design randomised", "--exposure"),
        ("--crude", "--crude goes with --table"),
        ("--no-ids", "goes with --save"),
        ("--table a.md --per x", "not of the form lwt=10"),
        ("--table a.pdf", ".docx"),
        ("--sd-prior 'normal(0, 1)'", "exponential(RATE)"),
        ("--sd-prior 'exponential(1)'", "--sd-prior and --correlation-prior are for group terms"),
        ("--family ordinal --trials n", "--trials cannot be used with --family ordinal"),
    ],
)
def test_mistakes_are_named(run, options, message):
    assert message in run(f"fit t.csv 'y ~ x' {options}", 2).err
