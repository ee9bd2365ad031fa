"""A table reads the same however it was saved, or the error says what is ambiguous."""

import csv
import gzip
import io
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import bayeslogit as bl
from bayeslogit.io.tables.options import Options
from bayeslogit.io.tables.single import read_file

CLEAN = "class,survived,age,fare\n1st,1,29.5,2110\n2nd,0,,13\nNone,1,0.75,8\n1st,0,47,1512\n"
EXPECTED = pd.DataFrame(
    {
        "class": ["1st", "2nd", "None", "1st"],
        "survived": [1, 0, 1, 0],
        "age": [29.5, np.nan, 0.75, 47],
        "fare": [2110, 13, 8, 1512],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
QUOTED = "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines())
HEADER, BODY = CLEAN.split("\n", 1)
SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas in quotes": QUOTED.replace(".", ","),
    "thousands points": GERMAN.replace("2110", "2.110").replace("1512", "1.512"),
    "thousands spaces": GERMAN.replace("2110", "2\xa0110"),
    "thousands commas": CLEAN.replace("2110", '"2,110"'),
    "spaces": CLEAN.replace(",", " , ").replace("\n", "\xa0\n"),
    "quotes": QUOTED,
    "spaces around quotes": QUOTED.replace(",", " , "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "separator after names": HEADER + ",\n" + BODY,
    "title": "Passengers\n" + CLEAN,
    "padded title": "Passengers,,,\n,,,\n" + CLEAN,
    "titles with commas": "Titanic, 1912\nBy class, age\n" + GERMAN,
    "long preamble": "".join(f"Key {i},{i}\n" for i in range(9)) + CLEAN,
    "group names": "Who,,Numbers,More\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "exponents": CLEAN.replace("2110", "2.11E+03"),
    **{mark: CLEAN.replace(",,", f",{mark},") for mark in ["NA", "n/a", "-", ".", "?", "#DIV/0!"]},
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return bl.read_table(tmp_path / name, **options)

    return read


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


ROWS = [list(EXPECTED), *EXPECTED.astype(object).fillna("n/a").to_numpy().tolist()]


@pytest.mark.parametrize("way", SAME)
def test_ways_of_saving_give_the_clean_table(read, way):
    assert_frame_equal(read(SAME[way]), EXPECTED)


def test_other_formats(read, monkeypatch):
    assert_frame_equal(read(gzip.compress(GERMAN.encode()), "t.csv.gz"), EXPECTED)
    assert_frame_equal(read(EXPECTED.to_parquet(), "t.parquet"), EXPECTED)
    assert_frame_equal(read(workbook(a=[["Title"], [], *ROWS]), "T.XLSX"), EXPECTED)
    assert_frame_equal(read(workbook(a=ROWS), "t.xlsx", decimal=","), EXPECTED)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_frame_equal(bl.read_table("-"), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (CLEAN.encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
        (("Café\n" + CLEAN).encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (CLEAN + "Source: a book\n", "line 6 has 1 cell.*--footer 1", {"footer": 1}),
        (CLEAN + ",2,77.25,3643\n", "row 5 looks like.*totals.*--footer 1", {"footer": 1}),
        (CLEAN + "Total,2,,3643\nMean,0.5,,\n", "row 5 .*totals.*--footer 2", {"footer": 2}),
        (workbook(a=[["x"], [1]], b=ROWS), r"sheets \(a, b\).*--sheet", {"sheet": "b"}),
        (workbook(a=[["x"], [1]], b=ROWS), "several sheets", {"sheet": 3}),
    ],
    ids=range(8),
)
def test_a_message_names_the_option_that_resolves_it(read, content, message, options):
    with pytest.raises(bl.DataError, match=message):
        read(content)
    assert_frame_equal(read(content, **options), EXPECTED)


@pytest.mark.parametrize(
    ("content", "point", "comma"),
    [
        ('y,x\n0,"1,234"\n1,5', 1234, 1.234),
        ("y\tx\n0\t1,234\n1\t5", 1234, 1.234),
        ("y;x\n0;1.234\n1;5", 1.234, 1234),
    ],
)
def test_thousands_or_a_fraction_is_not_guessed(read, content, point, comma):
    with pytest.raises(bl.DataError, match=r"'x' has '1.234' in data row 1.*--decimal"):
        read(content)
    assert read(content, decimal=".").x.tolist() == [point, 5]
    assert read(content, decimal=",").x.tolist() == [comma, 5]


def test_the_usual_decimal_mark_needs_no_option_unless_contradicted(read):
    assert read("y,x\n0,1.234").x[0] == read("y;x\n0;1,234").x[0] == 1.234
    with pytest.raises(bl.DataError, match="--decimal"):
        read('x,choices\n1.234,"1,2"\n2.345,3')
    with pytest.raises(bl.DataError, match=r"'choices'.*--text"):
        read('x,choices\n1.5,"1,2"\n2.5,3')
    assert read('x,choices\n1.5,"1,2"\n2.5,3', text="choices").choices.tolist() == ["1,2", "3"]


def test_a_doubt_holds_for_a_column_that_is_named_in_other_letter_case(tmp_path):
    (tmp_path / "t.csv").write_text("y;Dose\n0;1.234\n1;5")
    table = read_file(str(tmp_path / "t.csv"), Options())
    assert table.frame(["y"]).y.tolist() == [0, 1]
    with pytest.raises(bl.DataError, match="--decimal"):
        table.frame(["dose"])


def test_one_column_with_decimal_commas(read):
    assert read("dose\n0,5\n2\n-1,25\n").dose.tolist() == [0.5, 2, -1.25]


def test_whole_numbers_stay_whole_across_a_gap(read):
    for gap in ("", "NaN", "n/a"):
        assert read(f"race,y\n2,0\n{gap},1\n").race.astype(str)[0] == "2"


def test_ragged_rows(read):
    short = "a,b,c\n1,2,3\n4,5\n6,7,8\n"
    with pytest.raises(bl.DataError, match=r"line 3 has 2 cells.*--ragged"):
        read(short)
    assert read(short, ragged=True).c.fillna(0).tolist() == [3, 0, 8]
    for row in ["4,5,5,6", "4,5,5,"]:  # a decimal comma has pushed the cells along
        with pytest.raises(bl.DataError, match="line 3 has 4 cells"):
            read(short.replace("4,5", row))


def test_uneven_rows_keep_their_places_and_their_line_numbers(read):
    text = 'a,b,c\n1,"x\ny",3\n\n2,"p, q"\n3, "r, s",4\n4\n5,t,6\n"A note,\non two lines",,,,,!\n'
    with pytest.raises(bl.DataError, match="line 5 has 2 cells"):
        read(text, footer=1)
    frame = read(text, footer=1, ragged=True)
    assert frame.a.tolist() == [1, 2, 3, 4, 5]
    assert frame.b.fillna("").tolist() == ["x\ny", "p, q", "r, s", "", "t"]


@pytest.mark.parametrize("end", ["c", '"c"'])
def test_an_open_quote_does_not_swallow_rows(read, end):
    with pytest.raises(bl.DataError, match=r"quotation mark.*line 3"):
        read(f'y,note\n0,a\n1,"b\n0,{end}\n1,d\n')


def test_line_breaks_and_separators_inside_quotes(read):
    assert read('y,note\n0,"a,\nb"\n1,5" nail\n').note.tolist() == ["a,\nb", '5" nail']
    assert read('a,x,b\nw;w,0.5,"w\n;w"\n').b.tolist() == ["w\n;w"]


def test_labelled_totals_are_left_out_but_a_level_called_total_is_not(read):
    with pytest.warns(bl.BayesLogitWarning, match="totals"):
        assert_frame_equal(read(CLEAN + "Total,2,,3643\n"), EXPECTED)
    with pytest.warns(bl.BayesLogitWarning, match="totals"):
        assert read("dose,dead\n1,2\n2,3\n4,5\nTotal,10\n").dose.tolist() == [1, 2, 4]
    assert len(read(CLEAN + "Total,2,,3643\n", footer=0)) == 5
    assert len(read("knee,y\nTotal,1\nPartial,1\nPartial,0\nTotal,2\n")) == 4
    assert len(read("x,y\n0,0\n1,0\n0,1\n1,1\n")) == 4


def test_stray_text_keeps_a_column_as_text(read):
    assert read("y,w\n0,11\n1,12 kg\n0,NA\n1,13").w.fillna("").tolist() == ["11", "12 kg", "", "13"]
    assert read("y,w\n0,0x1F\n1,2").w.tolist() == ["0x1F", "2"]


def test_marks_that_can_be_levels(read):
    frame = read("test,ion,place,n\n+,Na,EU,-99.0\n-,K,NA,3\n", not_missing="NA", missing=-99)
    assert frame.fillna(0).to_numpy().tolist() == [["+", "Na", "EU", 0], ["-", "K", "NA", 3]]


def test_types(read):
    frame = read("b,id,x\nTRUE,9007199254740993,−1.5\n,9007199254740992,inf\n")
    assert frame.b.tolist() == [True, pd.NA]
    assert frame.id.tolist() == [2**53 + 1, 2**53]
    assert frame.x.tolist() == [-1.5, np.inf]
    assert read(workbook(a=[["day", "y"], [date(2024, 2, 1), True]])).day[0] == date(2024, 2, 1)


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    frame = pd.DataFrame({"group": list("aabb"), "dose": [1, 2, 1, 2], "dead": [0, 3, 1, 5]})
    for path in (f"{tmp_path}/t.xlsx", f"{tmp_path}/t.ods"):  # pandas looks at a string's ending
        frame.to_excel(path, index=False)
        assert_frame_equal(bl.read_table(path), frame)
        frame.set_index(["group", "dose"]).to_excel(path, merge_cells=True)
    assert_frame_equal(bl.read_table(tmp_path / "t.xlsx"), frame)
    with pytest.raises(bl.DataError, match=r"merged.*\.xlsx"):
        bl.read_table(tmp_path / "t.ods")


@pytest.mark.parametrize("cell", ["unknown", "２９"])
def test_a_word_among_decimal_commas_is_named_by_the_model(read, cell):
    text = GERMAN.replace(";;", f";{cell};")
    clean = bl.Model("survived ~ age", EXPECTED.dropna())
    with pytest.raises(bl.DataError, match="'age' is mostly numbers"):
        bl.Model("survived ~ age", read(text))
    with pytest.raises(bl.DataError, match="'unknown' in data row 2"):
        clean.fit(draws=40, seed=1).predict(read(text.replace(cell, "unknown")))
    assert_frame_equal(read(text, missing=cell), EXPECTED)


def test_names(read):
    with pytest.warns(bl.BayesLogitWarning, match="share a name"):
        assert list(read("x,y,x \n1,2,3")) == ["x (column 1)", "y", "x (column 3)"]
    assert list(read("a,,c,d\n1,2,3,4\n5,6,7,8")) == ["a", "(column 2)", "c", "d"]
    assert list(read("Sales\nshop,2023,2024\nA,1,2\nB,3,4")) == ["shop", "2023", "2024"]
    assert list(read('"birth \nweight",y\n1,2')) == ["birth weight", "y"]
    with pytest.raises(bl.DataError, match="Did you mean 'zip'"):
        read("zip,y\n01,2", text="zipp")
    assert read("zip,y\n01,2", text="Zip").zip.tolist() == ["01"]
    assert list(read("1,2\n3,4", header=1)) == ["1", "2"]
    assert read("a,,c\nu,v,w\nx,y,z").shape == (2, 3)


def test_row_labels_become_the_index_so_that_a_dot_leaves_them_out(read):
    assert_frame_equal(read(EXPECTED.to_csv()), EXPECTED)
    assert_frame_equal(read(EXPECTED[["age"]].to_csv()), EXPECTED[["age"]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \n,,\n", "empty"),
        ("1,2\n3,4\n", "no column names"),
        (gzip.compress(CLEAN.encode())[:-9], "ended before"),
        (EXPECTED.to_parquet()[:-9], "Parquet"),
        (workbook(a=ROWS)[:-99], "damaged"),
        (workbook(), "empty"),
    ],
    ids=range(7),
)
def test_unreadable_files(read, content, message):
    with pytest.raises(bl.DataError, match=f"Cannot read .*table.csv: .*{message}"):
        read(content)


words = st.text('abé語 ,;"\n\t', min_size=1).map(lambda word: f"w{word}w")
numbers = st.floats(allow_nan=False, allow_infinity=False)


@given(
    st.lists(st.tuples(words, numbers, words), min_size=1), st.sampled_from(",;\t"), st.booleans()
)
def test_whatever_csv_writes_is_read_back(tmp_path_factory, rows, sep, comma):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    mark = "," if comma else "."
    with open(path, "w", newline="", encoding="utf-8") as file:
        typed = [(a, repr(x).replace(".", mark), b) for a, x, b in rows]
        csv.writer(file, delimiter=sep).writerows([("a", "x", "b"), *typed])
    assert list(bl.read_table(path, decimal=mark).itertuples(index=False, name=None)) == rows


@pytest.mark.filterwarnings("ignore::bayeslogit.BayesLogitWarning")
@given(st.text('a1,;."\n\r -\0', max_size=30))
def test_any_text_gives_a_frame_or_a_clear_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content.encode())
    try:
        outcome = bl.read_table(path).columns.is_unique
    except bl.DataError as error:
        outcome = str(error).startswith(("Cannot read", "Column"))
    assert outcome


def test_numbers_that_a_spreadsheet_kept_as_text(read):
    assert read("y,x,g\n1,'19,'a\n0,20,b\n1,'-2.5,b").to_dict("list") == {
        "y": [1, 0, 1],
        "x": [19, 20, -2.5],
        "g": ["'a", "b", "b"],
    }


def test_a_mark_for_missing_costs_long_numbers_no_digit(read):
    found = read(f"y,x\n1,{2**53}\n0,{2**53 + 1}\n0,-99.0", missing=-99).x
    assert found.tolist() == [2**53, 2**53 + 1, pd.NA]


@pytest.mark.parametrize("option", [{"header": "1"}, {"footer": 0.5}, {"sep": 1}])
def test_an_option_of_the_wrong_type(read, option):
    with pytest.raises(bl.DataError, match=r"header|footer|separator"):
        read("y,x\n1,2", **option)


def test_marks_for_missing_reach_every_type_of_parquet_column(tmp_path):
    levels = ["low", "unknown", "high"]
    columns = {
        "grade": pd.Categorical(levels, levels),
        "code": pd.Categorical([1, -99, 2]),
        "price": [Decimal("1.50"), Decimal("-99.00"), Decimal("2.25")],
        "word": levels,
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "t.parquet")
    found = bl.read_table(tmp_path / "t.parquet", missing=[-99, "unknown"])
    assert found.isna().to_numpy().T.tolist() == [[False, True, False]] * 4
    assert list(found.grade.cat.categories) == levels
    assert found.price.sum() == 3.75


@pytest.mark.parametrize("label", ["Total", "TOTAL:", "All", "Total (all classes)"])
@pytest.mark.parametrize("place", [0, 4])
def test_a_first_or_last_row_of_totals_is_left_out(read, label, place):
    rows = BODY.splitlines()
    rows.insert(place, f"{label},2,,3643")
    text = "\n".join([HEADER, *rows, ""])
    with pytest.warns(bl.BayesLogitWarning, match="totals"):
        assert_frame_equal(read(text), EXPECTED)
    with pytest.warns(bl.BayesLogitWarning, match="totals"):
        assert_frame_equal(read(text + "Source: a book\n", footer=1), EXPECTED)
    assert len(read(text, footer=0)) == 5


@pytest.mark.parametrize(
    "text",
    [
        "g,dead,n\na,2,10\nTotal,9,30\nb,3,10\nc,4,10\n",
        "g,dead,n\na,2,10\nb,3,10\nTotal,5,20\n" + "Mean,2.5,10\n" * 5,
        "g,dead,n\n,9,30\na,2,10\nb,3,10\nc,4,10\n",
        "g,dead,n\nTotal,90,300\na,2,10\nb,3,10\nc,4,10\n",
        "g,dead,n\nTotal,9,30\na,2,10\nb,3,10\nc,4,10\nTotal,9,30\n",
        "g,dead,n\na,2,10\nb,3,10\nNorth total,5,20\nc,4,10\nd,4,10\nSouth total,8,20\n",
        "sex,dead,n\nTotal,5,20\nF,2,10\nM,3,10\nTotal,8,20\nF,4,10\nM,4,10\n",
    ],
)
def test_rows_that_may_be_totals_are_not_fitted_unasked(read, text):
    with pytest.raises(bl.DataError, match=r"like .*totals.*--footer 0"):
        read(text)
    assert len(read(text, footer=0)) == text.count("\n") - 1


def test_levels_that_only_sound_like_totals(read):
    assert len(read("g,dead,n\nAll,2,10\nSome,3,10\nNone,4,10\n")) == 3
    assert len(read("firm,sales\nShell,5\nTotal,4\n" + "BP,3\n" * 5)) == 7
    assert len(read("knee,y,n\n" + "Total,1,10\nPartial,1,10\n" * 3)) == 6


def test_following_the_advice_on_a_footer_leads_to_the_table(read):
    text = CLEAN + "Total,2,,3643\nMean,0.5,,\nSource: a book\n"
    with pytest.raises(bl.DataError, match="--footer 1"):
        read(text)
    with pytest.raises(bl.DataError, match="--footer 3"):
        read(text, footer=1)
    assert_frame_equal(read(text, footer=3), EXPECTED)


def test_extended_missing_values_of_stata_and_sas(read):
    frame = bl.read_table(Path(__file__).parents[2] / "cases/stata_missing.csv")
    assert pd.crosstab(frame.school, frame.y).to_numpy().tolist() == [[6, 2], [2, 6]]
    assert read("x,y\n.a,1\n.Z,0\n._,1\n.5,0\n").x.fillna(9).tolist() == [9, 9, 9, 0.5]
    assert read("g,y\n.a,1\nb,0\n", not_missing=".a").g.tolist() == [".a", "b"]
    assert read("g,y\n.c,1\n.py,0\n").g.tolist() == [".c", ".py"]


def test_midnight_is_a_moment_like_any_other(read):
    moments = [datetime(2024, 2, 1, 9), datetime(2024, 2, 2)]
    assert read(workbook(a=[["at"], *([m] for m in moments)]))["at"].tolist() == moments
