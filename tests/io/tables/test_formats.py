"""Files that carry their own types: Parquet, Feather, Stata, SPSS and SAS."""

import bz2
import gzip
import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pyreadstat
import pytest

import bayeslogit as bl
from bayeslogit.cli import main

CASES = Path(__file__).parents[2] / "cases"
WORDS = ["mid", "low", "top", "low"]
DECLARED = ["top", "low", "mid"]
SURVEY = pd.DataFrame(
    {
        "died": [0, 1, 1, 0, 1, 0.0],
        "school": [3, 1, 2, 1, 9, 3.0],
        "age": [30, 41, 999, 52, 63, 35.0],
        "town": ["b", "a", "", "a", "b", "b"],
    }
)
VALUE_LABELS = {
    "died": {0: "Alive", 1: "Dead"},
    "school": {1: "primary", 2: "secondary", 3: "college", 9: "refused"},
}


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


@pytest.fixture(params=["dta", "sav"])
def survey(request, tmp_path):
    def write(frame=SURVEY, **labels):
        path = tmp_path / f"survey{len(frame)}.{request.param}"
        getattr(pyreadstat, f"write_{request.param}")(
            frame,
            path,
            column_labels={"age": "Age (years)"},
            variable_value_labels=VALUE_LABELS | labels,
        )
        return path

    return write


@pytest.mark.parametrize("write", [pyarrow.parquet.write_table, pyarrow.feather.write_feather])
def test_a_declared_order_of_levels_is_kept_and_any_other_is_sorted(tmp_path, write):
    def levels(table):
        write(table, tmp_path / "t")
        column = bl.read_table(tmp_path / "t").g
        assert column.tolist() == table["g"].to_pylist()
        return list(column.cat.categories)

    halves = [pa.array(half).dictionary_encode() for half in (WORDS[:2], WORDS[2:])]
    assert levels(pa.table({"g": pa.chunked_array(halves)})) == sorted(DECLARED)
    assert levels(pa.table(pd.DataFrame({"g": pd.Categorical(WORDS, DECLARED)}))) == DECLARED
    assert levels(pa.table(pd.DataFrame({"g": pd.Categorical([3, 1, 2])}))) == [1, 2, 3]


@pytest.mark.parametrize("write", ["write_parquet", "write_ipc"])
def test_files_from_polars(tmp_path, write):
    types = {"met": pl.Categorical, "declared": pl.Enum(DECLARED), "text": pl.String}
    getattr(pl.DataFrame(dict.fromkeys(types, WORDS), types), write)(tmp_path / "t")
    frame = bl.read_table(tmp_path / "t")
    assert frame.to_dict("list") == dict.fromkeys(types, WORDS)
    assert list(frame.met.cat.categories) == sorted(DECLARED)
    assert list(frame.declared.cat.categories) == DECLARED


def test_the_reference_level_of_a_folder_does_not_depend_on_its_rows(tmp_path):
    for i, words in enumerate([["top", "mid"], ["mid", "low"]]):
        table = pa.table({"g": pa.array(words).dictionary_encode(), "y": [0, 1]})
        pyarrow.parquet.write_table(table, tmp_path / f"{i}.parquet")
    assert list(bl.Model("y ~ g", bl.read_table(tmp_path)).terms)[1:] == ["g[T.mid]", "g[T.top]"]


def test_a_mark_for_missing_matches_in_32_bits(tmp_path):
    pd.DataFrame({"x": np.float32([-99.9, 0.5])}).to_parquet(tmp_path / "t")
    assert cells(bl.read_table(tmp_path / "t", missing=-99.9).x) == [None, 0.5]


def test_value_labels_are_levels_in_the_order_of_their_codes(survey):
    frame = bl.read_table(survey())
    assert list(frame.school.cat.categories) == ["primary", "secondary", "college", "refused"]
    assert frame.school.tolist() == [VALUE_LABELS["school"][code] for code in SURVEY.school]
    assert frame.died.tolist() == [0, 1, 1, 0, 1, 0]
    assert cells(frame.town) == ["b", "a", None, "a", "b", "b"]
    assert frame.attrs["labels"] == {"age": "Age (years)"}


def test_options_choose_between_codes_and_labels(survey):
    for mark in (9, "refused"):
        frame = bl.read_table(survey(), text="died", numeric="school", missing=mark)
        assert list(frame.died.cat.categories) == ["Alive", "Dead"]
        assert cells(frame.school) == [3, 1, 2, 1, None, 3]


def test_codes_that_share_a_label_stay_apart(survey):
    frame = bl.read_table(survey(school={1: "some", 2: "some", 3: "all", 9: "none"}))
    assert list(frame.school.cat.categories) == ["some (1)", "some (2)", "all", "none"]


@pytest.mark.filterwarnings("error")
def test_a_partly_labelled_column_stays_numbers_and_says_so(survey):
    path = survey(age={999: "Refused"})
    with pytest.warns(bl.BayesLogitWarning, match=r"age \(999 is 'Refused'\).*--missing"):
        assert bl.read_table(path).age.tolist() == SURVEY.age.tolist()
    assert cells(bl.read_table(path, missing=999).age) == [30, 41, None, 52, 63, 35]
    assert bl.read_table(path, text="age").age.tolist()[1:3] == ["41", "Refused"]


def test_codes_that_the_file_declares_missing(tmp_path):
    labels = {"y": {0: "Alive", 1: "Dead", 9: "Unknown"}}
    frame = pd.DataFrame({"y": [0, 9, 1.0], "x": [-1, 2.5, -7]})
    gaps = {"y": [9], "x": [{"lo": -9, "hi": -1}]}
    pyreadstat.write_sav(frame, tmp_path / "t", variable_value_labels=labels, missing_ranges=gaps)
    found = bl.read_table(tmp_path / "t")
    assert (cells(found.y), cells(found.x)) == ([0, None, 1], [None, 2.5, None])

    frame = pd.DataFrame({"g": [1, "a", 2]}, dtype=object)
    labels = {"g": {1: "low", 2: "high", "a": "Refused"}}
    pyreadstat.write_dta(
        frame, tmp_path / "t", variable_value_labels=labels, missing_user_values={"g": ["a"]}
    )
    assert cells(bl.read_table(tmp_path / "t").g) == ["low", None, "high"]


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_files_from_another_writer(tmp_path, version):
    frame = pd.DataFrame({"g": pd.Categorical(WORDS, DECLARED), "x": np.float32([0.1, 2, 3, 4])})
    frame["town"] = "Orléans"
    frame.to_stata(tmp_path / "t", version=version, write_index=False)
    pd.testing.assert_frame_equal(bl.read_table(tmp_path / "t"), frame)


@pytest.mark.parametrize("kind", ["dta", "sav", "xport"])
def test_numbers_text_and_dates_and_a_file_cut_short(tmp_path, kind):
    columns = {"X": [1.5, None], "N": [1, 2], "S": ["a", "b"], "D": [date(1854, 8, 31), None]}
    path = tmp_path / "t"
    getattr(pyreadstat, f"write_{kind}")(pd.DataFrame(columns), path)
    assert {name: cells(column) for name, column in bl.read_table(path).items()} == columns
    path.write_bytes(path.read_bytes()[:-110])
    with pytest.raises(bl.DataError, match=r"it is an? (Stata|SPSS|SAS).*again"):
        bl.read_table(path)


def test_a_sas_file_takes_its_labels_from_the_catalog_beside_it(tmp_path):
    """The ReadStat library wrote both files from a column `school` of 3, 1 and 2."""
    for ending in ("sas7bdat", "sas7bcat"):
        packed = (CASES / f"school.{ending}.gz").read_bytes()
        (tmp_path / f"school.{ending}").write_bytes(gzip.decompress(packed))
    path = tmp_path / "school.sas7bdat"
    assert bl.read_table(path).school.tolist() == ["college", "primary", "secondary"]
    (tmp_path / "school.sas7bcat").unlink()
    assert bl.read_table(path).school.tolist() == [3, 1, 2]


def test_the_command_fits_and_scores_a_labelled_file(survey, tmp_path, capsys):
    saved, out = str(tmp_path / "fit.nc"), tmp_path / "scored.xlsx"
    options = ["--missing", "9", "--save", saved, "--json", "--seed", "1"]
    assert main(["fit", str(survey()), "died ~ school", *options]) == 0
    assert "school[T.college]" in json.dumps(json.loads(capsys.readouterr().out))
    assert main(["predict", saved, str(survey(SURVEY[3:])), "--out", str(out)]) == 0
    scored = bl.read_table(out)
    assert scored.school.tolist() == ["primary", "refused", "college"]
    expected = bl.load(saved).predict({"school": ["primary", None, "college"]})["mean"]
    np.testing.assert_allclose(scored["mean"], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (gzip.compress(b"X\n\0\0\0\x03\0\x04\x03\x01"), "an R data file"),
        (gzip.compress(b"RDX3\nX\n\0\0\0\x03"), "an R data file"),
        (bz2.compress(b"y,x\n0,1\n"), "not utf-8 text.*unpack it"),
        (SURVEY.to_json().encode(), "JSON"),
        (SURVEY.to_json(orient="records", indent=2).encode(), "JSON"),
        (SURVEY.to_html().encode(), "HTML"),
    ],
    ids=range(6),
)
def test_other_formats_are_named(tmp_path, content, name):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(bl.DataError, match=f"it is {name}"):
        bl.read_table(tmp_path / "t")


@pytest.mark.parametrize("name", ["PAR1", "FEA1", "RDX2", "X", "[kg]", "<5"])
def test_a_column_is_not_taken_for_a_signature(tmp_path, name):
    (tmp_path / "t").write_text(f"{name}\n1\n2\n")
    assert bl.read_table(tmp_path / "t")[name].tolist() == [1, 2]
