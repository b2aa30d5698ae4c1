"""Text as agencies, laboratories and survey tools save it."""

import bz2
import io
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fillin
from fillin import FillinError, FillinWarning
from fillin.cli.app import run

MEASURED = [1.25, 2.5, 3.75, 4.5, 5.25, 6.5, 7.75, 8.5]


def column(*cells):
    return "site,x\n" + "".join(f'{"AB"[row % 2]},"{cell}"\n' for row, cell in enumerate(cells))


@pytest.fixture
def lead(file):
    """Concentrations that follow zinc, a third of them below the limit, and their true values."""
    rng = np.random.default_rng(0)
    zinc = rng.lognormal(2, 0.8, 600)
    truth = 0.1 * zinc * rng.lognormal(0, 0.2, 600)
    cells = np.where(truth < 0.5, "<0.5", truth.round(2).astype(str))
    cells[::10] = ""
    file(pd.DataFrame({"zinc": zinc.round(2), "lead": cells}).to_csv(index=False))
    return cells, truth


def written(name):
    read = pd.read_excel if name.endswith("xlsx") else pd.read_csv
    return read(name, dtype=str, **({"engine": "openpyxl"} if name.endswith("xlsx") else {}))


@pytest.mark.parametrize("options", ["-o out.csv", "-o out.xlsx", "-o out.csv --sample-rows 99"])
def test_censored_cells_stay_and_only_gaps_are_filled(lead, impute, options):
    cells, _ = lead
    assert "Filled 60 gaps" in impute(f"table.csv {options}")
    after = written(options.split()[1])["lead"]
    assert ((after == "<0.5") == (cells == "<0.5")).all()
    assert after.notna().all()


def test_censored_cells_stay_in_every_copy(lead, impute):
    impute("table.csv -o out.csv -m 2 --method sample")
    assert ((written("out.csv")["lead"] == "<0.5") == np.tile(lead[0] == "<0.5", 3)).all()
    impute("table.csv -o out.dta -m 2 --method sample")
    copies = pd.read_stata("out.dta")
    assert (copies["lead"][copies["lead_as_written"] == "<0.5"] < 0.5).sum() > 300


def test_censored_cells_inform_the_model(lead, tmp_path):
    cells, truth = lead
    with pytest.warns(FillinWarning, match="A frame cannot hold a limit"):
        frame = fillin.read(tmp_path / "table.csv")
    assert (frame["lead"][cells == "<0.5"] == 0.25).all()
    assert (fillin.impute(frame)["lead"][(cells == "") & (truth < 0.3)] < 0.5).all()


@pytest.mark.parametrize("options", ["", "--sample-rows 99"])
def test_censored_cells_can_be_filled_within_their_limit(lead, impute, options):
    cells, truth = lead
    said = impute(f"table.csv -o out.csv --fill-censored --mark --method auto {options}")
    assert f"Filled {np.isin(cells, ['', '<0.5']).sum()} gaps" in said
    after, censored = pd.read_csv("out.csv"), cells == "<0.5"
    fills = after["lead"][censored]
    assert fills.between(0.01, 0.49).all()
    assert np.abs(fills - truth[censored]).mean() < 0.6 * np.abs(0.25 - truth[censored]).mean()
    assert (after["lead_filled"] == (censored | (cells == ""))).all()
    assert "fills nothing" in impute("table.csv --fill-censored --method listwise", status=1)


@pytest.mark.parametrize("sign", [-1, 1])
def test_draws_beyond_a_limit_follow_the_fitted_tail(file, sign):
    values = sign * np.random.default_rng(1).normal(0, 10, 300).round(2)
    cut = sign * values > 8
    cells = np.where(cut, ">8" if sign > 0 else "<-8", values.astype(str))
    sample = stats.CensoredData(
        values[~cut], **{"right" if sign > 0 else "left": [8 * sign] * cut.sum()}
    )
    fitted = stats.norm(*stats.norm.fit(sample))
    expected = fitted.isf(fitted.sf(8) / 2) if sign > 0 else fitted.ppf(fitted.cdf(-8) / 2)
    draws = fillin.impute_many(fillin.read(file(column(*cells)), fill_censored=True), 40)
    assert np.median([copy["x"][cut] for copy in draws]) == pytest.approx(expected, abs=0.4)


@pytest.mark.parametrize(
    ("cell", "low", "high"),
    [
        *[(cell, 0, 1) for cell in ("<1", "< 1.0", "≤1", "<=1")],
        *[(cell, 0, 1.25) for cell in ("<LOD", "BDL", "trace")],
        *[(cell, 999, 9999) for cell in (">999", "999+", "≥ 999")],
    ],
)
def test_spellings_of_a_limit(file, cell, low, high):
    values = fillin.read(file(column(*MEASURED, cell, cell)), fill_censored=True)["x"]
    assert values[:8].tolist() == MEASURED
    assert all(low < value < high for value in values[8:])


def test_nd_is_below_a_limit_only_if_something_says_so(file):
    with pytest.warns(FillinWarning, match="detection limit, add not_missing='ND'"):
        assert np.isnan(fillin.read(path := file(column(*MEASURED, "ND")))["x"][8])
    assert fillin.read(path, not_missing="ND", fill_censored=True)["x"][8] < 1.25
    assert fillin.read(file(column(*MEASURED, "ND", "<1")), fill_censored=True)["x"][8] < 1.25


def test_a_top_code_does_not_set_the_style_of_fills(file, impute):
    file(column(*range(20_000, 200_000, 15_000), "250,000+", ""))
    impute("table.csv -o out.csv --method median")
    assert written("out.csv")["x"].tolist()[-2:] == ["250,000+", "110000"]


@pytest.mark.parametrize("other", ["1,5", "1.5", "x"])
@pytest.mark.parametrize(
    ("known", "limit", "low", "high"),
    [
        (range(20_000, 200_000, 15_000), "250,000+", 250_000, 10**6),
        (range(2000, 9000, 500), "<1.000", 100, 1000),
    ],
)
def test_a_lone_limit_is_read_on_its_columns_scale(file, other, known, limit, low, high):
    text = "x;y\n" + "".join(f"{cell};{other}\n" for cell in (*known, limit))
    assert low < fillin.read(file(text), fill_censored=True)["x"].iloc[-1] < high


def test_bands_are_categories(file):
    houses = [*map(str, range(1, 9)), "12 A", "12 B", "14 A"]
    for cells in (["1", "2", "3", "4+"] * 3, ["<18", "18-64", "65+"] * 4, ["3*", "4*"], houses):
        assert fillin.read(file(column(*cells)))["x"].tolist() == cells


@pytest.mark.parametrize("flag", [" u", " bep", "*", " (p)", "[e]", " E", "†"])
def test_a_flagged_value_is_that_value_and_stays(file, impute, flag):
    text = column(*(f"{value}{flag * (value > 3)}" for value in MEASURED), ": c")
    assert fillin.read(file(text))["x"].fillna(0).tolist() == [*MEASURED, 0]
    impute("table.csv -o out.csv")
    assert Path("out.csv").read_text() == text.replace(": c", "5.0")


@pytest.mark.parametrize("cell", ["9.5 kg", "9.5 k", "about 9", "N", "(X)", "2,5,8", "old enough"])
def test_a_cell_that_cannot_be_read_stays_and_informs_nothing(file, impute, cell):
    text = column(cell, *MEASURED, "", cell)
    with pytest.warns(FillinWarning, match="2 cells of 'x', from line 2"):
        assert fillin.read(file(text))["x"].fillna(0).tolist() == [0, *MEASURED, 0, 0]
    said = impute("table.csv -o out.csv")
    assert "Filled 1 gap " in said
    assert "Left" not in said
    assert Path("out.csv").read_text() == text.replace('""', '"5.0"')
    for option in ("unreadable", "x=unreadable"):
        assert "Could not" not in impute(f"table.csv -o out.csv --missing {option}")
        assert pd.read_csv("out.csv")["x"].tolist() == [5, *MEASURED, 5, 5]


def test_one_word_in_most_cells_leaves_a_column_of_numbers(file):
    with pytest.warns(FillinWarning, match="20 cells"):
        assert fillin.read(file(column(*["Unreliable"] * 20, *MEASURED)))["x"].sum() == 40


def test_it_stays_in_every_output(file, impute):
    file(column("(X)", *MEASURED, ""))
    impute("table.csv -o out.xlsx")
    assert written("out.xlsx")["x"].tolist()[::9] == ["(X)", "5"]
    impute("table.csv -o out.csv --method auto --mark --intervals doubt.csv")
    assert pd.read_csv("out.csv")["x_filled"].tolist() == [0] * 9 + [1]
    assert pd.read_csv("doubt.csv")["row"].tolist() == [10]
    impute("table.csv -o out.csv -m 2 --method sample")
    assert written("out.csv")["x"].tolist()[::10] == ["(X)"] * 3
    impute("table.csv -o out.dta -m 2 --method sample")
    copies = pd.read_stata("out.dta")
    assert copies["x"][copies["x_as_written"] == "(X)"].isna().tolist() == [True] * 3


def test_a_word_among_dates_does_not_settle_their_order(file):
    days = [f"0{day}/02/2024" for day in range(1, 10)]
    with pytest.raises(FillinError, match="both ways"):
        fillin.read(file(column(*days, "last week")))


ROWS = [f"{2000 + row},{row % 5}.5,{row % 7}" for row in range(12)]


@pytest.mark.parametrize("count", [3, 45, 4000])
@pytest.mark.parametrize("separator", [",", "\t", ";", " "])
@pytest.mark.parametrize("line", ["# Note {}, on gauges; see, too", "Note {} on the gauge record"])
@pytest.mark.filterwarnings("ignore::fillin.FillinWarning")
def test_what_stands_above_the_table_may_be_of_any_length(file, count, separator, line):
    rows = ROWS if line[0] == "#" else ROWS * (1 + count // 4)
    table = "\n".join(["year,flow,days", *rows]).replace(",", separator)
    frame = fillin.read(file("".join(line.format(n) + "\n" for n in range(count)) + table))
    assert (list(frame), len(frame)) == (["year", "flow", "days"], len(rows))


def test_the_last_comment_can_name_the_columns(file):
    table = "\n".join(ROWS).replace(",", " ")
    assert list(fillin.read(file(f"# Flows\n# year flow days\n{table}"))) == [
        "year",
        "flow",
        "days",
    ]
    assert fillin.read(file(f"# Flows of a small river\n{table}")).shape == (12, 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [1, 2, 9])
def test_further_header_rows_are_skipped_however_few_the_records(file, count):
    head = ["at,secs,id,Q1,Q2", "Start,Duration,Response,Age?,Again?", "{a},{b},{c},{d},{e}"]
    rows = [f"2024-05-1{row},85{row},R_{row},3{row},No" for row in range(count)]
    frame = fillin.read(file("\n".join(head + rows)))
    assert frame["Q1"].tolist() == list(range(30, 30 + count))
    formats = fillin.read(file("\n".join(["#", "year,flow,days", "4n,8s,10n", *ROWS])))
    assert formats.shape == (12, 3)
    assert fillin.read(file("\n".join(["year,flow,days", ",-,-", *ROWS]))).shape == (12, 3)


STATION = """Missing data is marked by ---.
   yyyy  mm   tmax   rain     sun
              degC     mm   hours
   2010   1    4.0   41.0     ---
   2010   2    6.0*   ---   100.0
   2010   3    ---    1.0   110.0
   2010   4   11.0    3.0   120.0   Provisional
   2010   5    7.0    3.0   130.0   Provisional
   2010   6    7.0    2.0     ---   Provisional
"""


def test_columns_stay_aligned_and_remarks_stay(file, impute):
    file(STATION)
    impute("table.csv -o out.csv")
    expected = STATION.replace("    --- ", "    7.0 ", 1).replace("*   ---", "*  10.0")
    assert Path("out.csv").read_text() == expected.replace("     ---", "   115.0")
    file("a     b      c\n1.0   NA     3\nNA    200.0  4\n3.0   100.0  5\n")
    impute("table.csv -o out.csv")
    assert Path("out.csv").read_text().splitlines()[1:3] == ["1.0   150.0  3", "2.0   200.0  4"]


def test_zeros_far_from_a_measurement_are_named_column_by_column(file):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "pressure": rng.normal(72, 12, 200).round(),
            "bmi": rng.normal(32, 6, 200).round(1),
            "births": rng.poisson(4, 200),
        }
    )
    table.loc[:5, "pressure"] = 0
    assert "missing={'pressure': 0}" in fillin.read(file(table.to_csv())).attrs["notes"][0]
    table.loc[3:9, "bmi"] = 0
    with pytest.raises(FillinError, match="0 in 13 cells of 'pressure', 'bmi'"):
        fillin.read(path := file(table.to_csv(index=False)))
    assert fillin.read(path, "codes").isna().sum().tolist() == [6, 7, 0]


def test_one_option_takes_codes_for_gaps_only_where_they_are_codes(file, impute):
    rows = [f"{20 + row % 30 if row % 50 else 999},{990 + row % 30}" for row in range(300)]
    file("\n".join(["age,pressure", *rows]))
    assert "add --missing codes;" in impute("table.csv", status=1)
    for options in ("--save-model model", "--sample-rows 200"):
        assert "Filled 6 gaps in 1 column" in impute(f"table.csv --missing codes {options}")
    file("age,pressure\n999,999\n", "new.csv")
    assert run(["impute", "new.csv", "--model", "model", "-o", "out.csv"]) == 0
    assert pd.read_csv("out.csv").iloc[0].tolist() == [pytest.approx(35, abs=1), 999]


def test_a_code_is_named_although_a_column_has_only_one(file):
    cells = [*np.linspace(0.3, 0.7, 41).round(2), -9.99]
    with pytest.raises(FillinError, match=r"-9\.99 in 1 cell"):
        fillin.read(file(column(*cells)))


def test_a_surveys_7_and_9_are_codes_if_other_columns_have_such(file):
    table = pd.DataFrame({"smokes": [1, 2] * 19 + [7, 7], "children": [0, 1, 2, 3, 7] * 8})
    assert "missing={'smokes': 7}" in fillin.read(file(table.to_csv(index=False))).attrs["notes"][0]
    table["days"] = [1, 2, 3, 7, 9, 12] * 6 + [77, 77, 99, 99]
    table["drinks"] = [1, 2] * 19 + [7, 9]
    with pytest.raises(FillinError, match="7 in 3 cells of 'smokes', 'drinks'"):
        fillin.read(path := file(table.to_csv(index=False)))
    assert fillin.read(path, "codes").isna().sum().tolist() == [2, 0, 4, 2]


PROSE = [
    "These figures were gathered by hand, at the gauge below the weir; see the report, too.",
    "They cover 12 years and have not been checked",
    "by anyone, so use",
]


@pytest.mark.parametrize("separator", [",", "\t", ";", "  "])
@pytest.mark.parametrize("count", [1, 20, 300])
@pytest.mark.filterwarnings("ignore::fillin.FillinWarning")
def test_prose_is_never_filled_however_much_of_the_file_it_takes(file, impute, separator, count):
    table = "\n".join(["year,flow,days", *ROWS, "2012,NA,3"]).replace(",", separator)
    notes = [f'{number},"A note, on {number} of the rows."' for number in range(1, 1 + count // 20)]
    text = "\n".join([*PROSE * count, "with care.", table, "", "Footnotes:", *notes, *PROSE])
    assert fillin.read(file(text)).shape == (13, 3)
    impute("table.csv -o out.csv --method median")
    assert Path("out.csv").read_text().split() == text.replace("NA", "2.0").split()


@pytest.mark.filterwarnings("ignore::fillin.FillinWarning")
def test_bare_numbers_round_a_table_are_no_records(file):
    table = [f"{row},1.5".replace(",", "  ") for row in ROWS]
    assert fillin.read(file("\n".join(["2000 2011", *table, "-999", "An index"]))).shape == (12, 4)


@pytest.mark.filterwarnings("ignore::fillin.FillinWarning")
def test_formats_under_the_header_may_all_be_alike_but_marks_are_a_record(file):
    rows = [f"{row}.5,{row},A" for row in range(20)]
    assert len(fillin.read(file("\n".join(["x,y,kind", "16N,16N,1S", *rows])))) == 20
    assert len(fillin.read(file("\n".join(["x,y,kind", "N,N,B", *rows])))) == 21


def test_a_code_may_be_all_that_a_column_holds(file):
    text = "day,rain,soil\n1,0,-9999\n2,-9999,-9999\n3,0,-9999\n"
    assert fillin.read(file(text), "codes").isna().sum().tolist() == [0, 1, 3]


def test_a_header_far_above_the_first_full_record(file):
    rows = [
        f"{1900 + row},{'' if row < 90 else '1.5'},{'' if row < 90 else 2}" for row in range(300)
    ]
    frame = fillin.read(file("\n".join(["Gauge 4", "year,flow,days", *rows])))
    assert (list(frame), len(frame)) == (["year", "flow", "days"], 300)


def test_one_is_where_shares_end(file):
    assert fillin.read(file(column(*np.arange(1, 30) / 4000, 1, 1, 1)))["x"].max() == 1


def test_one_message_names_all_that_is_unclear(file):
    rows = [f"{row}.5,{row}.25,{row + 20},01/0{1 + row % 9}/2024" for row in range(30)]
    rows += ["refused,1.5,-200,01/01/2024", "unsure,lost,-200,01/01/2024"]
    path = file("\n".join(["a,b,c,day", *rows]))
    with pytest.raises(FillinError) as stop:
        fillin.read(path)
    for advice in ("missing='codes'", "day_first=True"):
        assert advice in str(stop.value)
    frame = fillin.read(path, ["unreadable", "codes"], day_first=True)
    assert frame.isna().sum().tolist() == [2, 1, 2, 0]


def test_a_table_is_never_taken_for_one_cell_or_column(file, impute):
    table = pd.DataFrame({"a": [1.5, None, 3.5], "b": [1, 2, 3]})
    file("sep=^\n" + table.to_csv(sep="^", index=False))
    assert "Filled 1 gap" in impute("table.csv")
    file(table.to_csv(sep="~", index=False))
    assert "--separator '~'" in impute("table.csv", status=1)
    for orient in ("columns", "index", "split", "table", "values"):
        file(table.to_json(orient=orient), "table.json")
        assert "JSON" in (said := impute("table.json", status=1)) or "orient='records'" in said
    with tarfile.open("table.tar.gz", "w:gz") as archive:
        archive.add("table.csv")
    assert "a tar" in impute("table.tar.gz", status=1)


def test_every_level_of_bzip2_is_read():
    for level in range(1, 10):
        assert fillin.read(io.BytesIO(bz2.compress(b"a,b\n1,2\n", level))).shape == (1, 2)


def test_batches_take_an_accent_after_the_first_megabyte(file, impute):
    plain = "town,x\n" + "Basel am Rhein,1.5\n" * 70_000
    file((plain + "Zürich,1.5\nGenève,\n").encode("cp1252"))
    impute("table.csv -o out.csv --sample-rows 100")
    assert Path("out.csv").read_text("cp1252") == plain + "Zürich,1.5\nGenève,1.5\n"


def test_plain_columns_of_a_long_file_are_read_exactly(file):
    rng, n = np.random.default_rng(0), 3000
    digits = zip(rng.normal(0, 1e4, n), rng.integers(0, 11, n), strict=True)
    table = pd.DataFrame(
        {
            "exact": [f"{value:.{places}f}" for value, places in digits],
            "long": list(map(repr, rng.random(n).tolist())),
            "whole": ["3.0", "NA", "-4.0"] * (n // 3),
            "code": ["7"] * (n - 1) + ["007"],
            "day": ["20240131"] * n,
            "short": ["1", "2", ""] * (n // 3),
        }
    )
    frame = fillin.read(file(table.to_csv(index=False).replace(",\n", "\n")))
    for name in ("exact", "long"):
        assert frame[name].tolist() == list(map(float, table[name]))
    assert frame["whole"].dtype == frame["short"].dtype == "Int64"
    assert frame[["whole", "short"]][:3].fillna(0).to_numpy().tolist() == [[3, 1], [0, 2], [-4, 0]]
    assert frame[["code", "day"]].iloc[-1].tolist() == ["007", pd.Timestamp("2024-01-31")]
