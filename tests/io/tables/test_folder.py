"""Many files read as the one file that they add up to."""

import gzip

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import bayeslogit as bl
from bayeslogit.io.tables import parts


def folder_of(path, **texts):
    for name, text in texts.items():
        (path / f"{name}.csv").write_text(text)
    return path


def computed(source, **options):
    frame = bl.read_table(source, **options).compute()
    text = frame.select_dtypes("string")  # as the type that this pandas gives to text
    return frame.assign(**{name: text[name].to_numpy(na_value=None).tolist() for name in text})


def test_types_and_decimal_marks_come_from_all_files(tmp_path):
    folder_of(
        tmp_path,
        part2="Title\ny\tx\tg\tn\n0\t1,234\t07\t1\n",
        part10="g\tn\ty\tx\nNone\tNA\t1\t2,5\n",
        part3="y\tx\tg\tn\n",
        _notes="not a table",
    )
    (tmp_path / "part11.csv.gz").write_bytes(gzip.compress(b"y\tx\tg\tn\n1\t3\t\t2\n"))
    expected = {"y": [0, 1, 1], "x": [1.234, 2.5, 3], "g": ["07", "None", None], "n": [1, None, 2]}
    assert_frame_equal(computed(tmp_path), pd.DataFrame(expected).astype({"n": "Int64"}))
    assert bl.read_table(tmp_path / "part1*")[["n", "y"]].y.compute().tolist() == [1, 1]


def test_a_large_file_is_cut_between_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "TEXT_BYTES", 100)
    frame = pd.DataFrame({"note": ['é,\n"b"\nc', "d"] * 30, "x": np.arange(60) / 4})
    text = "\ufeffA title\r\n" + frame.to_csv(index=False, sep=";", decimal=",") + "The end\n"
    (tmp_path / "big.csv").write_text(text, encoding="utf-8")
    assert bl.read_table(tmp_path, footer=1).npartitions > 5
    assert_frame_equal(computed(tmp_path, footer=1), frame)


def test_totals_at_the_top_of_a_file_among_many_or_of_a_large_one(tmp_path, monkeypatch):
    folder_of(tmp_path, a="g,y,n\nTotal,60,300\n" + "a,2,10\n" * 30, b="g,y,n\nb,1,5\n")
    with pytest.warns(bl.BayesLogitWarning, match="first row"):
        assert computed(tmp_path).y.tolist() == [2] * 30 + [1]
    monkeypatch.setattr(parts, "TEXT_BYTES", 100)
    with pytest.raises(bl.DataError, match="row 1 looks like a row of totals"):
        bl.read_table(tmp_path)


def test_parquet_files_with_other_types_row_groups_and_folder_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PARQUET_CELLS", 4)
    tmp_path /= "run=1"  # not a part of the table
    for site, x in {"a": [1, 2, 3], "b": [0.5], "c": []}.items():
        (tmp_path / f"site={site}").mkdir(parents=True)
        frame = pd.DataFrame({"x": x}, index=[7] * len(x))
        frame.to_parquet(tmp_path / f"site={site}/0.parquet", row_group_size=2)
    assert_frame_equal(
        computed(tmp_path), pd.DataFrame({"x": [1, 2, 3, 0.5], "site": list("aaab")})
    )


def test_folders_that_are_not_one_table(tmp_path):
    with pytest.raises(bl.DataError, match="no Parquet or CSV"):
        bl.read_table(tmp_path)
    folder_of(tmp_path, a="y,x\n0,1\n", b="y,z\n0,1\n")
    with pytest.raises(bl.DataError, match=r"differ in their columns \(x, z\)"):
        bl.read_table(tmp_path)
    folder_of(tmp_path, b='y,x\n0,"1,234"\n')
    with pytest.raises(bl.DataError, match=r"b\.csv: .*--decimal"):
        bl.read_table(tmp_path)
    (tmp_path / "c.parquet").touch()
    with pytest.raises(bl.DataError, match="mixes Parquet"):
        bl.read_table(tmp_path)


def test_a_file_with_brackets_in_its_name_is_not_a_pattern(tmp_path):
    (tmp_path / "t[1].csv").write_text("y\n1\n")
    assert isinstance(bl.read_table(tmp_path / "t[1].csv"), pd.DataFrame)
