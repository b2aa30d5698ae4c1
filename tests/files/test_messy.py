"""Tables as people lay them out and type them: headings, totals, one column, other countries."""

import io
import sys

import pandas as pd
import pytest

import fillin
from fillin import FillinError
from fillin.cli.app import run
from fillin.files.values.columns import distinct_names

TOWNS = ["Ayr", "Bath", "Cork", "Deal", "Ely", "Fife", "Hull", "Kew"]
# x adds up to 12 in the first four rows and 28 in the others. y has one gap, and its mean is 40.
ROWS = [
    f"{town},{at + 1.5},{y}"
    for at, (town, y) in enumerate(zip(TOWNS, [10, 20, "", 30, 40, 50, 60, 70], strict=True))
]
NORTH, SOUTH = ROWS[:4], ROWS[4:]


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


@pytest.fixture
def filled(file, capsysbinary):
    """Return what `fillin impute` makes of a file, with the mean."""

    def fill(content, *options):
        status = run(["impute", str(file(content)), "--method", "mean", *options])
        out, err = capsysbinary.readouterr()
        assert status == 0, err
        return out.decode() if isinstance(content, str) else out

    return fill


ASIDES = {
    "sections": ["North,,", *NORTH, "South,,", *SOUTH],
    "nested sections": ["Isles,,", "North,,", *NORTH, "Fens,,", SOUTH[0], "South,,", *SOUTH[1:]],
    "a heading after a blank line": [*NORTH, "", "South,,", *SOUTH],
    "a heading with no separators": [*NORTH, "South", *SOUTH],
    "a heading in capitals": [*NORTH, "SOUTH,,", *SOUTH],
    "a rule": ["---+---+---", *ROWS],
    "subtotals": [*NORTH, "Subtotal,12,", *SOUTH, "Subtotal,28,", "Total,40,"],
    "named totals": [*NORTH, "North Total,12,", *SOUTH, "South Total,28,"],
    "totals above their rows": ["Total North,12,", *NORTH, "Total South,28,", *SOUTH],
    "a total first": ["Total,40,", *ROWS],
    "a total in any language": [*ROWS, "Yhteensä,40,"],
    "a total with no label": [*ROWS, ",40,"],
    "statistics": [*ROWS, "Mean,5,40", "SD,2.4,", "Max,8.5,"],
    "the end mark of DOS": [*ROWS, "\x1a"],
}


@pytest.mark.parametrize("kind", ASIDES)
def test_headings_and_totals_are_neither_read_nor_filled(file, filled, kind):
    text = lines("town,x,y", *ASIDES[kind])
    assert fillin.read(file(text))["town"].tolist() == TOWNS
    assert filled(text) == text.replace("Cork,3.5,", "Cork,3.5,40")


@pytest.mark.parametrize(
    "rows",
    [
        [*NORTH, "Looe,,", *SOUTH],
        ["Looe,,", *ROWS],
        [*NORTH, "Total,9.5,35", *SOUTH],
        [*NORTH, "Total Recall,30,90", *SOUTH],
        [*ROWS, "Max,4.5,"],
        ["Alien: Covenant,1,2", "Dune: Part Two,2,4", "Heat,3,3", "Star Wars: A New Hope,,"],
        ["P1,,", "P2,1,2", "P3,2,4", "P4,,", "P5,3,3", "P6,1,5"],
        ["Total,3,30", "Men,1,10", "Women,2,20", "Total,7,70", "Men,3,30", "Women,4,40"],
    ],
)
def test_records_that_resemble_them_are_kept(file, rows):
    frame = fillin.read(file(lines("town,x,y", *rows)))
    assert frame["town"].tolist() == [row.split(",")[0] for row in rows]


@pytest.mark.parametrize("odd", ["(X),", ",N", "(none),", "It was a very good day.,"])
@pytest.mark.parametrize("place", [0, 3])
@pytest.mark.filterwarnings("ignore::fillin.FillinWarning")
def test_a_lone_word_among_records_with_many_gaps_is_a_record(file, odd, place):
    rows = ["129,", ",5.1", "207,", "568,2.5", ",10.6", "31,", ",8.6", "77,3.5"]
    rows.insert(place, odd)
    frame = fillin.read(file(lines("x,y", *rows)))
    assert (list(frame), len(frame)) == (["x", "y"], 9)


@pytest.mark.parametrize("last", ["red,,", ",,small", "green,,"])
def test_the_last_rows_of_a_table_that_is_mostly_gaps_are_no_footer(file, last):
    rows = [*["red,1.5,", ",,", ",,big", "blue,,", ",2.5,", ",,"] * 4, last]
    assert len(fillin.read(file(lines("colour,x,size", *rows)))) == 25


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        (["town,x,y", *ROWS, "Median,4.5,35"], "line 10, 'Median'"),
        (["town,x,y", *NORTH, "Subtotal,12,", *SOUTH], "line 6, 'Subtotal'"),
        (["town,x,y", *NORTH, "#7,2.5", *SOUTH], "line 6, '#7'"),
        (["Height,94", "", "town,x,y", *ROWS], "line 1, 'Height'"),
    ],
)
def test_a_skipped_row_with_values_gets_a_warning(file, capsys, rows, named):
    path = file(lines(*rows))
    with pytest.warns(fillin.FillinWarning, match=named):
        assert fillin.read(path)["town"].tolist() == TOWNS
    assert run(["impute", str(path), "--method", "mean"]) == 0
    assert named in capsys.readouterr().err


def test_titles_and_remarks_get_only_a_note(file, recwarn):
    path = file(lines("Towns", "", "town,x,y", *NORTH, "town,x,y", *SOUTH, "Source: a census"))
    assert len(fillin.read(path).attrs["notes"]) == 3
    assert not recwarn


def test_all_rows_overrides(file):
    path = file(lines("town,x,y", "North,,", *NORTH, "South,,", *SOUTH, "Total,40,"))
    assert "all_rows=True" in fillin.read(path).attrs["notes"][-1]
    assert len(fillin.read(path, all_rows=True)) == 11


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("wert\n1,5\nNA\n2,5\n5\n", "wert\n1,5\n3\n2,5\n5\n"),
        ("city\nNew York\nNA\nRio de Janeiro\nNew York\nRome\n", None),
        ("home town\nNew York\nNA\nSan Jose\nNew York\n", None),
    ],
)
def test_one_column_stays_one(filled, text, expected):
    assert filled(text) == (expected or text.replace("NA", "New York"))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("weight\n1.5 kg\n2.5 kg\n", ["weight"]),
        ("start time\n2024-01-01 10:00\n2024-01-02 11:00\n", ["start time"]),
        ("full name\tage\n" + "Ann Lee\t30\nBo Ek\t41\n" * 9, ["full name", "age"]),
        ("Date Time\tx\n" + "1/31/2024 10:00 AM\t1.5\n" * 9, ["Date Time", "x"]),
        ("a b c\n" + '18.0   8\t"ford torino"\n15.5   6\t"amc rebel sst"\n' * 9, ["a", "b", "c"]),
        ("user item\nu1 a\nu2 b\n", ["user", "item"]),
    ],
)
def test_spaces_part_cells_only_between_values(file, text, names):
    assert list(fillin.read(file(text))) == names


def test_aligned_numbers_before_a_tab_are_columns(file):
    rows = ['18.0   8   130.0      3504.   1\t"ford torino"', '9.0   4   ?          980.   2\t"vw"']
    assert fillin.read(file(lines(*rows * 15))).shape == (30, 6)


def test_a_total_is_known_although_its_parts_have_gaps(file):
    rows = ["Ayr,4,", "Bath,,3", "Cork,5,2", "Deal,6,4", "North Total,20,12", "Ely,3,1", "Kew,4,5"]
    with pytest.warns(fillin.FillinWarning, match="North Total"):
        assert len(fillin.read(file(lines("town,x,y", *rows)))) == 6


@pytest.mark.parametrize("other", ['5" pipe', "red, ripe"])
@pytest.mark.parametrize("between", [1, 100])
def test_one_word_in_single_quotes_leaves_standard_quoting_on(file, other, between):
    fruit = ["'Braeburn'", *["plain"] * between, other]
    text = pd.DataFrame({"x": 1.5, "fruit": fruit}).to_csv(index=False)
    assert fillin.read(file(text))["fruit"].tolist() == fruit


def test_single_quotes_that_the_file_uses(file):
    frame = fillin.read(file("'a','b'\n'x, y',1\n'z',2\n"))
    assert frame.to_dict("list") == {"a": ["x, y", "z"], "b": [1, 2]}


def test_prices_in_pounds_from_windows(file):
    content = "item,price\nTea,£2.50\nJam,£3.75\n".encode("cp1252")
    assert fillin.read(file(content))["price"].tolist() == [2.5, 3.75]


def test_a_title_with_a_comma_above_a_table_of_words(file):
    assert list(fillin.read(file("Staff, by town\n\na,b,c\nAl,x,p\nBo,y,q\n"))) == ["a", "b", "c"]


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("unit", ["a", "1", "a.", "a@", "a-"])
def test_a_first_line_of_100_kb(file, unit, separator):
    name = "x" + unit * (100_000 // len(unit))
    text = f"a,{name}\n1,2\n3,4\n".replace(",", separator)
    assert list(fillin.read(file(text))) == ["a", name]


def test_a_name_that_repeats_50000_times():
    assert distinct_names(["a.2", *["a"] * 50_000])[0][:4] == ["a.2", "a", "a.1", "a.3"]


def test_a_label_is_one_however_it_is_typed(filled):
    above = lines("x,sex", "1,male", "2,male", "3,Male", '4,"male "', "5,f", "6,f", "7,f")
    assert filled(above + "8,\n") == above + "8,male\n"


def test_case_tells_short_codes_apart(filled):
    above = lines("x,gene", "1,Aa", "2,Aa", "3,aa", "4,aa", "5,B", "6,B", "7,B")
    assert filled(above + "8,\n") == above + "8,B\n"


def test_a_group_that_is_named_once_is_left(filled):
    text = "region,town,x\nNorth,a,1\n,b,2\n,c,{}\nSouth,d,3\n,e,6\n,f,3\n"
    assert filled(text.format("")) == text.format(3)


@pytest.mark.parametrize(
    "rows",
    [["yes,5", "no,", "No,"], ["dead,2020-03-01", "alive,"], ["F,yes", "M,"], ["a,x", "b,", "a,"]],
)
def test_skipped_questions_and_boxes_without_a_tick_are_left(filled, rows):
    text = lines("first,second,third", *(f"{row},7.5" for row in rows * 20))
    assert filled(text.replace("7.5", "", 1)) == text


def test_the_space_that_spss_writes_for_a_gap_goes(filled):
    assert filled("a,b\n1,2\n2, \n3,4\n") == "a,b\n1,2\n2,3\n3,4\n"


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        ("Αθήνα Πάτρα", "cp1253"),
        ("Пётр Иванов", "cp1251"),
        ("佐藤 花子", "cp932"),
        ("김철수 이영희", "cp949"),
        *((label, "cp1252") for label in ["Søren Inès", "Muñoz España", "£5 off", "Århus Tromsø"]),
    ],
)
def test_windows_encodings(file, label, encoding):
    assert fillin.read(file(f"a;b\n{label};1\n{label};2\n".encode(encoding)))["a"][0] == label


@pytest.mark.parametrize(
    ("label", "options"),
    [
        ("Köln Größe".encode("mac_roman"), []),
        ("Köln Größe".encode("cp850"), []),
        ("臺北市".encode("big5"), []),
        (b"\xfb\xfc\x8b\xb4", ["--encoding", "cp932"]),  # Python encodes this name otherwise.
    ],
)
def test_no_encoding_changes_a_byte(filled, label, options):
    text = b"a;b\n%s;1\n%s;{}\n%s;3\n" % (label, label, label)
    assert filled(text.replace(b"{}", b""), *options) == text.replace(b"{}", b"2")


def column(file, *cells, name="x", **options):
    rows = (f'{row}.5,"{cell}"' for row, cell in enumerate(cells))
    series = fillin.read(file(lines(f"row,{name}", *rows)), **options)[name]
    return [None if pd.isna(value) else value for value in series]


MEASURED = [1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5]


@pytest.mark.parametrize("mark", [".a", "#NV", "#¡VALOR!", "k.A.", "…"])
def test_other_programs_marks_for_gaps(file, mark):
    assert column(file, *MEASURED, mark, mark) == [*MEASURED, None, None]


@pytest.mark.parametrize("odd", ["n.d.", "2,5", "12%"])
def test_a_frequent_mark_does_not_turn_measurements_into_labels(file, odd):
    with pytest.warns(fillin.FillinWarning, match=f"from line 10: '{odd}'"):
        assert column(file, *MEASURED, odd, odd, odd) == [*MEASURED, None, None, None]


@pytest.mark.parametrize("codes", [["A", "B", "C"], ["PC 17475", "CA 2144", "LINE"]])
def test_codes_beside_whole_numbers_make_labels(file, codes):
    cells = [*map(str, range(1, 17)), *codes]
    assert column(file, *cells) == cells


def test_a_few_letters_among_many_counts_do_not_make_labels(file):
    with pytest.warns(fillin.FillinWarning, match="9 cells"):
        assert column(file, *range(100, 900, 20), *"DSN" * 3)[39:] == [880] + [None] * 9


def test_whole_numbers_can_have_a_letter_for_a_flag(file):
    assert column(file, *range(100, 900, 50), "420 E")[-2:] == [850, 420]


def test_a_multiplier_is_not_a_unit(file):
    with pytest.warns(fillin.FillinWarning, match="'950'"):
        assert column(file, *(f"{value}k" for value in MEASURED), 950) == [*MEASURED, None]


def test_an_accountants_dash_is_zero(file):
    assert column(file, " $1,200.50 ", " $-   ", " $(3.00)") == [1200.5, 0, -3]


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["20240131", "20240229", "20241201"], ["2024-01-31", "2024-02-29", "2024-12-01"]),
        (["09.2020", "10.2020"], ["2020-09-01", "2020-10-01"]),
        (["Dec-19", "Jan-20"], ["2019-12-01", "2020-01-01"]),
        (["1. 3. 2024", "15. 3. 2024"], ["2024-03-01", "2024-03-15"]),
        (["2024年3月1日"], ["2024-03-01"]),
        (["01JAN2020:10:30:00"], ["2020-01-01 10:30"]),
        (["31/03/55", "31/03/80", "31/03/04"], ["1955-03-31", "1980-03-31", "2004-03-31"]),
        (["31/03/24", "31/03/35"], ["2024-03-31", "2035-03-31"]),
    ],
)
def test_more_dates(file, cells, dates):
    assert column(file, *cells) == list(map(pd.Timestamp, dates))


def test_numbers_that_resemble_dates(file):
    assert column(file, 20240101, 20240102, 20240103, name="id")[0] == 20240101
    assert column(file, 20240231, 20240101, 20240102)[0] == 20240231
    assert column(file, "11.2003", "11.2017") == [11.2003, 11.2017]


@pytest.mark.parametrize("code", ["9999-12-31", "1900-01-01"])
def test_a_date_that_is_a_code_stops_the_run(file, code):
    cells = ["2024-01-05", "2024-03-05", code]
    with pytest.raises(FillinError, match=f"missing='{code}'.*missing='none'"):
        column(file, *cells)
    assert column(file, *cells, missing=code)[2] is None
    assert column(file, *cells, missing="none")[2] == pd.Timestamp(code)


def test_one_impossible_code_stops_the_run(file):
    with pytest.raises(FillinError, match="-99 in 1 cell"):
        column(file, 1, 2, 3, 4, 5, -99)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<stata_dta><header>\xff", "Cannot read the Stata file"),
        ("<html><table><tr><td>1</td></tr>\n</table>", "a web page"),
        ('"a,b"\n"1,x"\n"2,"\n', "one quoted cell"),
    ],
)
def test_files_that_hold_no_columns(file, content, message):
    with pytest.raises(FillinError, match=message):
        fillin.read(file(content))


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n1,2\n")))
    assert fillin.read("-")["b"].tolist() == fillin.read("-")["b"].tolist() == [2]
