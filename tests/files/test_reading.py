import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

import fillin
from fillin import FillinError
from fillin.files import limits

CLEAN = """\
city,day,amount,count
Zürich,2024-01-15,1234.5,3
Köln,2024-02-20,,4
Köln,2024-03-25,-20000.25,
Bern,2024-04-02,12.5,12000
"""
TABLE = {
    "city": ["Zürich", "Köln", "Köln", "Bern"],
    "day": list(pd.to_datetime(["2024-01-15", "2024-02-20", "2024-03-25", "2024-04-02"])),
    "amount": [1234.5, None, -20000.25, 12.5],
    "count": [3, 4, None, 12000],
}


def values(frame):
    return {name: [None if pd.isna(x) else x for x in cells] for name, cells in frame.items()}


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def column(file, *cells, name="x", **options):
    rows = "".join(f'{row}.5,"{cell}"\n' for row, cell in enumerate(cells))
    return values(fillin.read(file(f"row,{name}\n{rows}"), **options))[name]


SEMICOLONS = CLEAN.replace(",", ";")
VARIANTS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",\n", ",NA\n").replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",")
    .replace("1234", "1.234")
    .replace("000,", ".000,")
    .replace("12000", "12.000"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("12000", '"12,000"'),
    "thousands spaces": CLEAN.replace("1234", "1\u00a0234").replace("12000", "12 000"),
    "accountant's minus": CLEAN.replace("-20000.25", "(20000.25)"),
    "typographer's minus": CLEAN.replace("-20000", "\u221220000"),
    "dollars": CLEAN.replace("1234", "$1234").replace("-200", "-$200").replace("12.5", "$12.5"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Sales report\n\n" + CLEAN,
    "title with commas": "Sales, by city, by day, by hand, in 2024\n" + CLEAN,
    "padded title": "Sales report,,,\nExported,2024-05-01,,\n,,,\n" + CLEAN,
    "comments": "# made by hand\n# x\n" + CLEAN.replace("Bern", "# a remark\nBern"),
    "a comment under the header": CLEAN.replace("Zürich", "# a remark\nZürich"),
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "excel's hint of a rare separator": "sep=^\n" + CLEAN.replace(",", "^"),
    "groups above": "where,,how much,\n" + CLEAN,
    "units below": CLEAN.replace("count\n", "count\n,,(EUR),\n"),
    "footer": CLEAN + "\nSource: the till\nAll figures are provisional.\n",
    "padded footer": CLEAN + "Source: the till,,,\n",
    "totals": CLEAN + "Total,,-18753.25,12007\n",
    "blank padding": CLEAN.replace("\n", ",,\n") + ",,,,,\n" * 3,
    "joined files": CLEAN.replace("Bern", "city,day,amount,count\nBern"),
    "blank line": CLEAN.replace("Bern", "\nBern"),
    "short row": CLEAN.replace(",\n", "\n"),
    "gap marks": CLEAN.replace(",,", ",#N/A,").replace(",\n", ",***\n"),
    "more gap marks": CLEAN.replace(",,", ",n/a,").replace(",\n", ",?\n"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(table=CLEAN, __MACOSX="junk"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_way_of_saving_gives_one_table(file, variant):
    assert values(fillin.read(file(VARIANTS[variant]))) == TABLE


def test_types_and_notes(file):
    frame = fillin.read(file("Report\n\n" + SEMICOLONS.replace(".", ",")))
    assert [str(dtype) for dtype in frame.dtypes[1:]] == ["datetime64[us]", "float64", "Int64"]
    for option in ("separator=", "skip_rows=", "decimal="):
        assert any(option in note for note in frame.attrs["notes"])
    frame.loc[0, "amount"] = 1.0  # The frame is the user's to change.
    assert frame.loc[0, "amount"] == 1.0


def test_an_open_file():
    assert values(fillin.read(io.StringIO(CLEAN))) == TABLE


@pytest.mark.parametrize(
    "label", ["Moë Fîgö-Maçfîfâ", "Мопе Метити", "렸벨뀐", "26 ℃, 9 ㎡", "a\0"]
)
def test_utf8_is_never_taken_for_another_encoding(file, label):
    assert column(file, label, "Zürich") == [label, "Zürich"]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2,5\n1,7,3\n2,2,4\n3,9,1\n", ["column1", "column2", "column3"], 4),
        ("1,,\n4,5.5,6\n7,8.5,9\n2,3.5,1\n", ["column1", "column2", "column3"], 4),
        ("red,big\nblue,big\nred,small\nred,big\n", ["column1", "column2"], 4),
        ("colour,size\nblue,big\nred,small\n", ["colour", "size"], 2),
        ("user,101,102\nu1,5,\nu2,3,4\nu3,,1\nu4,2,2\nu5,1,3\n", ["user", "101", "102"], 5),
        ("0,1,2\n0.5,1.2,2.2\n0.1,0.9,1.7\n0.3,1.1,2.5\n", ["0", "1", "2"], 3),
        ('"a" "b"\n"r1" 1 2\n"r2" 3 4\n', ["Unnamed: 0", "a", "b"], 2),
        (",a\n0,1.5\n1,2.5\n", ["Unnamed: 0", "a"], 2),
        ("a,a,b\n1,2,3\n4,5,6\n", ["a", "a.1", "b"], 2),
        ("Report,Sales\nMade,2024\n\nname,age\nAl,30\nBo,41\nCy,25\n", ["name", "age"], 3),
        ("name,age\nAl,unknown\n" + "".join(f"P{n},{n}\n" for n in range(9)), ["name", "age"], 10),
        ("Site,Oslo\nHeight,94\nday,x\n" + "2024-01-31,1.5\n" * 6, ["day", "x"], 6),
        ("name,x,y\nAl,1,2\nBo,3,4\nCy,,\n", ["name", "x", "y"], 3),
        ("name,city,x\nAl,Rome,1\nBo,Oslo,2\nCy,Bern\n", ["name", "city", "x"], 3),
        ("k,2019,2020,2021\nx,1.5,2.5,3\ny,2,,4\n", ["k", "2019", "2020", "2021"], 2),
        ("kind,x\nTotal,1\nmale,2\nTotal,3\n", ["kind", "x"], 3),
        ("x\n1.5\n\n2.5\n\n\n", ["x"], 3),
        ("when\n2024-01-01 10:00\n2024-01-02 11:30\n", ["when"], 2),
        ("a,b\n1.5,2\n,\n2.5,4\n", ["a", "b"], 3),
        ("id,b\n1,2\n2,3\n,\n3,4\n", ["id", "b"], 3),
    ],
)
def test_header_and_rows(file, text, names, rows):
    frame = fillin.read(file(text))
    assert (list(frame.columns), len(frame)) == (names, rows)


@pytest.mark.parametrize("pairs", [1, 10])
def test_long_rows_are_not_taken_for_row_names(file, pairs):
    rows = "".join(f"a{n},{n}\nb{n},5,{n}\n" for n in range(pairs))
    with pytest.raises(FillinError, match="2 columns, but line 3 has 3 cells"):
        fillin.read(file(f"name,v\n{rows}z,4\n"))


def test_notes_are_there_when_nothing_was_assumed(file):
    assert fillin.read(file("a,b\n1,2\n3,4\n")).attrs["notes"] == []


def test_options_override_the_guesses(file):
    path = file("a;b\n1;2\n3;4\n5;6\n7;8\n")
    frame = fillin.read(path, header=False, skip_rows=2, skip_footer=1, text="column2")
    assert values(frame) == {"column1": [3, 5], "column2": ["4", "6"]}
    assert values(fillin.read(path, separator=",", header=True))["a;b"][0] == "1;2"
    polish = file("m,x\nŁódź,1\nGdańsk,2\n".encode("cp1250"))
    assert fillin.read(polish, encoding="cp1250")["m"][0] == "Łódź"


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "010", "100"],
        ["123456789012345678901234", "123456789012345678901235"],
        ["+4915112345678", "+4915112345679"],
        ["None", "Minor", "Major"],
        ["None", "1", "2", "3+"],
        ["None", "1", "2", "1"],
        ["36 months", "60 months", "36 months"],
        ["DE", "NA", "FR"],
        ["Na", "K", "-"],
        ["*", "**", "***"],
        ["1.2.10", "1.3.11"],
        [*map(str, range(100, 130)), "C130"],
    ],
)
def test_labels_stay_as_typed(file, cells):
    assert column(file, *cells) == cells


def test_long_ids_keep_every_digit(file):
    assert column(file, 2**53 + 1, "", 2**53 + 3) == [2**53 + 1, None, 2**53 + 3]


def test_na_is_a_gap_unless_it_is_a_place(file):
    assert column(file, "male", "NA") == ["male", None]
    assert column(file, "male", "NA", not_missing="NA") == ["male", "NA"]
    assert column(file, "DE", "NA", "FR", missing="x=NA") == ["DE", None, "FR"]
    table = values(fillin.read(file("country,state,x\nDE,CA,1\nNA,NA,NA\nFR,NY,3\n")))
    assert (table["country"][1], table["state"][1]) == ("NA", None)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["03/02/2024", "31/01/2024"], "2024-02-03"),
        (["2/3/2024", "1/31/2024"], "2024-02-03"),
        (["03.02.2024", "04.02.2024"], "2024-02-03"),
        (["3 Feb 2024", "1 May 2024"], "2024-02-03"),
        (["1 May 2024", "3 February 2024"], "2024-05-01"),
        (["Feb 3, 2024", "Mar 4, 2024"], "2024-02-03"),
        (["03-FEB-24", "04-MAR-24"], "2024-02-03"),
        (["2024/02/03 6:05 PM", "2024/02/04 11:00 AM"], "2024-02-03 18:05"),
        (["2024-02-03T01:00:00+01:00", "2024-07-03T01:00:00+02:00"], "2024-02-03 00:00Z"),
        (["2024-02-03", "2024-02-03 10:30:00.25"], "2024-02-03"),
        (["2024-02", "2024-03"], "2024-02-01"),
    ],
)
def test_dates(file, cells, first):
    assert column(file, *cells)[0] == pd.Timestamp(first)


def test_times_of_day(file):
    assert column(file, "18.00.00", "23.30.00")[1] == pd.Timedelta(hours=23.5)


def test_two_readings_stop_the_run(file):
    with pytest.raises(FillinError, match="day_first=True or day_first=False"):
        column(file, "01/02/2024", "01/03/2024")
    assert column(file, "01/02/2024", day_first=False) == [pd.Timestamp("2024-01-02")]
    both = file("a,b\n01/02/2024,30/01/2024\n01/03/2024,31/01/2024\n")
    assert fillin.read(both)["a"][0] == pd.Timestamp("2024-02-01")
    doubtful = file("a;b\n950;1\n1.234;2\n")
    with pytest.raises(FillinError, match=r"1\.234.*decimal='.' or decimal=','"):
        fillin.read(doubtful)
    assert fillin.read(doubtful, decimal=",")["a"].tolist() == [950, 1234]


def test_a_word_among_numbers_is_named(file):
    cells = [*np.arange(20) / 4, "about 5"]
    with pytest.warns(fillin.FillinWarning, match="line 22: 'about 5'"):
        assert column(file, *cells)[-2:] == [4.75, None]
    assert column(file, *cells, missing="x=about 5")[-2:] == [4.75, None]
    assert column(file, *cells, text=["x"])[-1] == "about 5"


AGES = list(range(18, 60))


@pytest.mark.parametrize(
    ("others", "code"),
    [
        (AGES, 999),
        (AGES, -200),
        (AGES, -1),
        ([1, 2, 3, 4, 5], 99),
        ([1000 * age for age in AGES], -9999),
        ([age - 40.5 for age in AGES], -999.9),
        (AGES, 1e20),
    ],
)
def test_a_code_for_gaps_stops_the_run(file, others, code):
    cells = [*others, code, code, code]
    with pytest.raises(FillinError, match=r"add missing='codes'.*missing='none'"):
        column(file, *cells)
    assert column(file, *cells, missing="codes") == [*others, None, None, None]
    assert column(file, *cells, missing={"x": code})[-1] is None
    assert column(file, *cells, missing="none") == cells


@pytest.mark.parametrize(
    "cells",
    [
        [*AGES, 90, 99, 99],
        [0] * 200 + [100 * age for age in range(10, 150, 5)] + [99999] * 5,
        [0] * 20 + [1000 + age for age in AGES],
        [-1, 0, 1] * 10,
        [-1, 1] * 10,
    ],
)
def test_ordinary_extremes_do_not(file, cells):
    assert column(file, *cells) == cells


def test_a_run_of_codes_is_named_whole(file):
    with pytest.raises(FillinError, match=r"99 in .* 98 in .* 97 in .* 96 in"):
        column(file, *[1, 2, 3, 4, 5] * 4, *[96, 97, 98, 99] * 2)


def test_a_code_can_be_set_for_one_column(file):
    frame = fillin.read(file("a,b\n99,99\n1,98\n2,100\n"), missing="a=99")
    assert values(frame) == {"a": [None, 1, 2], "b": [99, 98, 100]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", {}, "line 3 has 3 cells"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n9 1 2\n", {}, "line 3 has too few"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:40], {}, "Cannot read"),
        (zipped(a=CLEAN, b=CLEAN), {}, "holds a, b.*sheet='a'"),
        (CLEAN, {"encoding": "klingon"}, "no encoding"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "not utf-8"),
        (CLEAN, {"missing": "amont=1"}, "Did you mean 'amount'"),
        (CLEAN, {"decimal": ";"}, "decimal mark"),
        ('{"a": 1}\n{"a": \n', {}, "line 2"),
        (b"PAR1\x15junk", {}, "Parquet"),
    ],
)
def test_clear_refusals(file, content, options, message):
    with pytest.raises(FillinError, match=message):
        fillin.read(file(content), **options)


def test_limits(file, monkeypatch):
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", 100)
    with pytest.raises(FillinError, match="Unpack it first"):
        fillin.read(file(gzip.compress(CLEAN.encode())))
    monkeypatch.setattr(limits, "MOST_COLUMNS", 3)
    with pytest.raises(FillinError, match="limit is 3"):
        fillin.read(file(CLEAN))
