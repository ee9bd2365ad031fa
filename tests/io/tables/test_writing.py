"""Written tables hold what they were given, whole or not at all."""

import csv
import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import bayeslogit as bl
from bayeslogit.io.atomic import atomic_path
from bayeslogit.io.tables.writing import ending_of, write_table

LIVE = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "-1+1"]
HARMLESS = ["-1.5", "-1,5", "+44 20", "-", "007", 'a "b",\tc\nd', "{=1}", "<r>a</r>", "http://a.b"]


@pytest.mark.parametrize(("name", "sep"), [("t.csv", ","), ("t.tsv", "\t")])
def test_text_files_hold_no_formula(tmp_path, name, sep):
    write_table([pa.table({"=name": part}) for part in (LIVE, HARMLESS)], tmp_path / name)
    with open(tmp_path / name, newline="") as file:
        cells = [cell for (cell,) in csv.reader(file, delimiter=sep)]
    assert cells == ["'" + text for text in ["=name", *LIVE]] + HARMLESS


def test_a_workbook_holds_text_as_text_and_the_rest_by_type(tmp_path):
    write_table([pa.table({"=name": LIVE + HARMLESS})], tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=name", *LIVE, *HARMLESS]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}

    row = [1.5, True, datetime(2024, 2, 1, 9), float("nan"), 2**60]
    write_table([pa.table([[cell] for cell in row], names=list("abcde"))], tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active[2]
    assert [cell.value for cell in cells] == [*row[:3], None, str(2**60)]


@pytest.mark.parametrize(
    ("name", "read"), [("t.csv.gz", pd.read_csv), ("t.parquet", pd.read_parquet)]
)
def test_numbers_keep_every_digit(tmp_path, name, read):
    write_table([pa.table({"x": [1 / 3]}), pa.table({"x": [1e-300]})], tmp_path / name)
    assert read(tmp_path / name).x.tolist() == [1 / 3, 1e-300]


def test_what_does_not_fit_is_refused(tmp_path):
    with pytest.raises(bl.DataError, match="1,048,575 rows"):
        ending_of("t.xlsx", 2**20)
    with pytest.raises(bl.DataError, match="does not fit"):
        write_table([pa.table({"x": ["a" * 40_000]})], tmp_path / "t.xlsx")
    with pytest.raises(bl.DataError, match="must end in"):
        write_table([], tmp_path / "t.xls")
    assert not list(tmp_path.iterdir())


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def batches():
        yield pa.table({"x": [1]})
        raise KeyboardInterrupt

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(batches(), tmp_path / "t.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_stays_private_and_a_link_stays_a_link(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with atomic_path(tmp_path / "link") as draft:
        draft.write_text("new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_a_workbook_holds_what_it_can_as_values_and_the_rest_as_text(tmp_path):
    columns = {
        "day": [date(2024, 2, 1), date(1854, 8, 31)],
        "moment": [datetime(2024, 2, 1), datetime(1900, 1, 1, 9)],
        "clock": [time(0), time(9, 30)],
        "wait": [timedelta(hours=30), timedelta(hours=-1)],
        "price": [Decimal("1.50"), Decimal("1234567890123456.78")],
        "big": [float("inf"), 1e300],
    }
    write_table([pa.table(columns)], tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert {name: cells for name, *cells in sheet.iter_cols(values_only=True)} == {
        "day": [datetime(2024, 2, 1), "1854-08-31"],
        "moment": [datetime(2024, 2, 1), "1900-01-01 09:00:00"],
        "clock": ["00:00:00", "09:30:00"],
        "wait": ["1 day, 6:00:00", "-1 day, 23:00:00"],
        "price": [1.5, "1234567890123456.78"],
        "big": ["inf", 1e300],
    }


FULL_DISK = """
import resource, signal, sys, pyarrow as pa
from bayeslogit import DataError
from bayeslogit.io.tables.writing import ENDINGS, write_table
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
for ending, rows in [(".xlsx", 1), *((ending, 5000) for ending in ENDINGS)]:
    try:
        write_table([pa.table({"x": [i / 7 for i in range(rows)]})], sys.argv[1] + "/t" + ending)
    except (OSError, DataError) as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_is_named_as_the_cause(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", FULL_DISK, tmp_path], capture_output=True, text=True
    )
    assert (done.stdout.lower().count("too large"), done.stderr) == (7, "")
    assert not list(tmp_path.iterdir())
