"""SPSS, Stata, SAS, R and Weka. pyreadstat, pandas and SciPy write and check the files."""

import struct
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from scipy.io.arff import loadarff

import fillin

ANSWERS = {1: "Agree", 2: "Unsure", 3: "Disagree", 4: "Never chosen"}
SURVEY = pd.DataFrame(
    {
        "age": [20, 30, 40, 50, 60, 20, 30, 40, 50, 60, -9, np.nan],
        "weight": [60.5, 70.1, 80.0, 65.5, 61.0, 72.2, 68.4, 90.3, 55.0, 77.7, 71.0, np.nan],
        "answer": [1, 3, 3, 3, 2, 1, 3, 3, 2, 3, 9, np.nan],
        "town": ["Köln"] * 7 + ["Bonn"] * 4 + [""],
        "seen": [date(2024, 1, day) for day in (3, 1, 2, 5, 4, 9, 7, 8, 6, 11, 10)] + [None],
    }
)
FILLED = {"age": 40, "weight": 70.2, "answer": 3, "town": "Köln", "seen": date(2024, 1, 6)}


@pytest.fixture
def sav(tmp_path):
    def write(**options):
        pyreadstat.write_sav(
            SURVEY,
            tmp_path / "in.sav",
            file_label="A survey",
            note="Wave 1",
            column_labels={"answer": "Do you agree?"},
            variable_value_labels={"answer": ANSWERS | {9: "Refused"}, "age": {60: "60 or more"}},
            missing_ranges={"answer": [9], "age": [{"lo": -9, "hi": -1}]},
            variable_measure={"answer": "ordinal"},
            variable_format={"age": "F3.0", "weight": "F5.1"},
            **options,
        )
        return tmp_path / "in.sav"

    return write


@pytest.fixture
def dta(tmp_path):
    table = SURVEY.astype({"age": object, "answer": object})
    for name in ("age", "answer"):
        table[name] = pd.Series([*map(int, table[name][:10]), "a", np.nan], dtype=object)
    pyreadstat.write_dta(
        table,
        tmp_path / "in.dta",
        column_labels={"answer": "Do you agree?"},
        variable_value_labels={"answer": ANSWERS | {"a": "Refused"}},
        missing_user_values={"answer": ["a"], "age": ["a"]},
    )
    return tmp_path / "in.dta"


def load(path):
    read = pyreadstat.read_dta if str(path).endswith("dta") else pyreadstat.read_sav
    table, about = read(path, user_missing=True, output_format="dict")
    varying = ("creation_time", "modification_time", "missing_user_values")
    return pd.DataFrame(table), {
        name: it for name, it in vars(about).items() if name not in varying
    }


def check_only_the_gaps_changed(source, target):
    (before, old), (after, new) = load(source), load(target)
    assert new == old
    assert after[:10].to_numpy().tolist() == before[:10].to_numpy().tolist()
    assert after.iloc[11].to_dict() == FILLED
    assert after.iloc[10].tolist() == [40, 71.0, 3, "Bonn", date(2024, 1, 10)]


def test_labels_make_categories_and_declared_codes_make_gaps(sav, dta):
    for path in (sav(), dta):
        frame = fillin.read(path)
        assert frame.isna().sum().tolist() == [2, 1, 2, 1, 1]
        assert list(frame["answer"].cat.categories) == list(ANSWERS.values())
        assert frame["answer"].cat.ordered == (path.suffix == ".sav")
        assert frame.iloc[0].tolist() == [20, 60.5, "Agree", "Köln", pd.Timestamp("2024-01-03")]
        assert fillin.impute(frame).notna().all(axis=None)


def test_codes_can_be_named_by_number_or_by_label(sav, dta):
    assert fillin.read(sav(), not_missing={"answer": 9})["answer"][10] == "Refused"
    assert fillin.read(dta, not_missing={"answer": ".a"})["answer"][10] == "Refused"
    for code in (2, "Unsure"):
        answers = fillin.read(sav(), {"answer": code})["answer"]
        assert (answers.isna().sum(), "Unsure" in answers.cat.categories) == (4, False)
    with pytest.raises(fillin.FillinError, match="a letter is no value"):
        fillin.read(dta, not_missing=".a")


@pytest.mark.parametrize("options", [{}, {"row_compress": True}, {"compress": True}])
def test_spss_comes_back_with_only_its_gaps_changed(sav, impute, options):
    source = sav(**options)
    impute("in.sav -o out.sav")
    check_only_the_gaps_changed(source, "out.sav")


def test_spss_keeps_its_weight(sav, impute):
    content = bytearray((path := sav()).read_bytes())
    content[76:80] = struct.pack("<i", 2)
    path.write_bytes(content)
    impute("in.sav -o in.sav")
    assert path.read_bytes()[:176] == content[:176]
    assert "would lose its weight" in impute("in.sav -o in.sav --method listwise", status=1)


def test_stata_comes_back_with_only_its_gaps_changed(dta, impute):
    impute("in.dta -o out.dta")
    check_only_the_gaps_changed(dta, "out.dta")


@pytest.mark.parametrize(("version", "order"), [(114, ">"), (117, "<"), (118, ">"), (119, "<")])
def test_stata_keeps_its_types(impute, version, order):
    table = pd.DataFrame(
        {
            "small": pd.array([1, 2, 6, None], "Int8"),
            "narrow": np.array([1.5, np.nan, 2.5, 3.5], "f4"),
            "text": ["yes", "yes", "", "no"],
        }
    )
    long = {"convert_strl": ["text"]} if version > 114 else {}
    table.to_stata("in.dta", write_index=False, version=version, byteorder=order, **long)
    impute("in.dta -o out.dta")
    after = pd.read_stata("out.dta")
    assert after.to_numpy().T.tolist() == [
        [1, 2, 6, 3],
        [1.5, 2.5, 2.5, 3.5],
        ["yes", "yes", "yes", "no"],
    ]
    assert list(map(str, after.dtypes[:2])) == ["int8", "float32"]


def test_marks_and_dropped_rows_keep_the_labels(sav, dta, impute):
    for source in (sav(), dta):
        target = f"out{source.suffix}"
        impute(f"{source.name} -o {target} --mark")
        table, about = load(target)
        assert table["answer_filled"].tolist() == [0] * 10 + [1, 1]
        assert about["variable_value_labels"] == load(source)[1]["variable_value_labels"]
        impute(f"{source.name} -o {target} --method listwise")
        assert load(target)[0]["answer"].tolist() == SURVEY["answer"][:10].tolist()


def test_other_formats_get_labels_and_the_other_program_gets_codes(sav, impute):
    sav()
    impute("in.sav -o out.csv")
    assert pd.read_csv("out.csv").iloc[11].tolist() == [40, 70.2, "Disagree", "Köln", "2024-01-06"]
    impute("in.sav -o out.dta")
    table, about = load("out.dta")
    assert table.iloc[11].to_dict() == FILLED
    assert about["variable_value_labels"]["answer"] == ANSWERS | {9: "Refused"}
    assert about["column_names_to_labels"]["answer"] == "Do you agree?"


@pytest.mark.parametrize("target", ["out.sav", "out.dta"])
def test_a_new_file_gets_names_that_are_allowed(file, impute, target):
    rows = ["1.5,a,1,2024-01-01 10:30", ",a,2,2024-01-01 08:30", "2.5,,3,2024-01-01 09:30"]
    file("\n".join(["body mass,2nd,body_mass,at", *rows]))
    assert "does not allow 2 names" in impute(f"table.csv -o {target}")
    table, about = load(target)
    assert table.to_dict("list") == {
        "body_mass_1": [1.5, 2.0, 2.5],
        "v2nd": ["a"] * 3,
        "body_mass": [1, 2, 3],
        "at": [pd.Timestamp(2024, 1, 1, hour, 30) for hour in (10, 8, 9)],
    }
    assert about["column_labels"][:2] == ["body mass", "2nd"]


@pytest.mark.parametrize("target", ["out.sav", "out.dta"])
def test_names_and_labels_stay_distinct_within_the_programs_limits(impute, target):
    labels = ["é" * 70 + middle + "é" * 70 for middle in "AB"]
    table = pd.DataFrame(dict.fromkeys(["Age", "age", "end.", "m²", "é" * 300], (1.5, None, 3.5)))
    table.assign(c=pd.Categorical([*labels, labels[0]])).to_parquet("in.parquet")
    impute(f"in.parquet -o {target}")
    after = fillin.read(target)
    second = "age_1" if target == "out.sav" else "age"
    assert list(after)[:4] == ["Age", second, "end_", "m_"]
    assert after["c"].cat.codes.tolist() == [0, 1, 0]
    assert len(set(load(target)[1]["variable_value_labels"]["c"].values())) == 2


@pytest.mark.parametrize("missing", [[99], [{"lo": 98.5, "hi": 99.5}]])
@pytest.mark.parametrize("target", ["out.sav", "out.dta"])
def test_no_fill_is_a_declared_missing_code(impute, missing, target):
    table = pd.DataFrame(
        {"weight": [96, 98, 100, 102] * 2 + [99] * 4, "row": range(12)}, dtype=float
    )
    pyreadstat.write_sav(table, "in.sav", missing_ranges={"weight": missing})
    impute(f"in.sav -o {target}")
    assert sorted(load(target)[0]["weight"][8:]) == [98, 98, 100, 100]


def test_sas_formats_are_matched_whole(tmp_path):
    day, second = pd.Timestamp("1960-01-02"), pd.Timestamp("1960-01-01 00:00:01")
    meanings = {
        **dict.fromkeys(["TIMEPT", "DATEGRP", "TIMES"], 1),
        **dict.fromkeys(["YYQ6.", "NLDATE20.", "JULIAN7.", "YYMMDD10."], day),
        **dict.fromkeys(["DTDATE9.", "DATETIME20."], second),
        **dict.fromkeys(["TOD8.", "TIME8.2"], pd.Timedelta(seconds=1)),
    }
    formats = {f"v{number}": name for number, name in enumerate(meanings)}
    table = pd.DataFrame(1.0, range(2), list(formats))
    pyreadstat.write_xport(table, tmp_path / "in.xpt", variable_format=formats)
    assert fillin.read(tmp_path / "in.xpt").iloc[0].tolist() == list(meanings.values())


def test_sas_is_read(tmp_path, impute):
    pyreadstat.write_xport(SURVEY, tmp_path / "in.xpt")
    frame = fillin.read("in.xpt", {"age": -9, "answer": 9})
    assert frame.isna().sum().tolist() == [2, 1, 2, 1, 1]
    assert frame["seen"][0] == pd.Timestamp("2024-01-03")
    assert "Cannot write .xpt" in impute("in.xpt -o out.xpt", status=1)
    Path("in.xpt").rename("in.dat")
    assert "would lose its form" in impute("in.dat -o in.dat --missing none", status=1)


def test_r_data_frames_are_read(tmp_path):
    grade = pd.Categorical(["low", "low", "high"], ["low", "high"])
    table = pd.DataFrame({"x": [1.5, np.nan, 3], "n": pd.array([1, 2, None], "Int32"), "g": grade})
    rdata.write_rds(tmp_path / "one.rds", table)
    pd.testing.assert_frame_equal(fillin.read(tmp_path / "one.rds"), table, check_categorical=False)
    rdata.write_rda(tmp_path / "two.RData", {"first": table, "second": table[["x"]]})
    assert fillin.read(tmp_path / "two.RData", sheet="second").shape == (3, 1)
    with pytest.raises(fillin.FillinError, match="sheet='first'"):
        fillin.read(tmp_path / "two.RData")
    rdata.write_rds(tmp_path / "vector.rds", np.arange(3.0))
    with pytest.raises(fillin.FillinError, match="no data frame"):
        fillin.read(tmp_path / "vector.rds")


def test_a_damaged_dictionary_is_refused(sav, file):
    damaged = bytearray(sav().read_bytes())
    damaged[180] = 190  # The first variable claims to be a long text.
    with pytest.raises(fillin.FillinError, match="width is damaged"):
        fillin.read(file(bytes(damaged)))


ARFF = """% A trial, in 'plots
@RELATION plants
@attribute 'plant height' numeric
@attribute soil {'wet clay',NA}
@attribute class {1,2,3}
@data
1.0,'wet clay',1
% 5,6,7
?,'wet clay',3
2.0,NA,3
3.0,?,?
%
"""


def test_arff_is_read_by_its_declarations_and_written_back(file, impute):
    frame = fillin.read(file(ARFF, "in.arff"))
    assert frame.iloc[2].to_dict() == {"plant height": 2.0, "soil": "NA", "class": "3"}
    impute("in.arff -o out.arff")
    expected = ARFF.replace("?,'", "2.0,'").replace("?,?", "'wet clay',3")
    assert file("", "x").with_name("out.arff").read_text() == expected
    impute("in.arff -o out.arff --mark")
    assert loadarff("out.arff")[0]["soil_filled"].tolist() == [b"0", b"0", b"0", b"1"]


def test_arff_that_we_cannot_take_is_named(file, impute):
    file(ARFF.replace("1.0,'wet clay',1", "{0 1.0, 2 1}"), "sparse.arff")
    assert "is sparse" in impute("sparse.arff", status=1)
    file(ARFF.replace("2.0,NA,3", "2.0,NA"), "short.arff")
    assert "line 10 has 2 cells" in impute("short.arff", status=1)
    file("a\n1\n")
    assert "Cannot write .arff" in impute("table.csv -o out.arff", status=1)


def arff(declaration, *cells):
    rows = "".join(f"{row}.5,{cell}\n" for row, cell in enumerate(cells))
    return f"@relation r\n@attribute x numeric\n@attribute c {declaration}\n@data\n{rows}"


@pytest.mark.parametrize(
    ("declaration", "written", "values"),
    [
        ('{"a b",c}', [' "a b"', ' "a b"', " c"], ["a b", "a b", "c"]),
        ("{'a,b',c}", ["'a,b'", '"a,b"', "c"], ["a,b", "a,b", "c"]),
        ("{a,'5%'}", ["a", "a % it's, odd", "'5%'% '"], ["a", "a", "5%"]),
        ("{'?',b}", ["'?'", "'?'", "b"], ["?", "?", "b"]),
        ("string", [r"'it\'s\n\\'", r"'it\'s\n\\'", "b"], ["it's\n\\", "it's\n\\", "b"]),
        (
            'date "yyMMdd"',
            ["990125", "990101", "990218"],
            ["1999-01-25", "1999-01-01", "1999-02-18"],
        ),
        ("date MM/dd/yyyy", ["01/02/2024", "01/01/2024", "01/03/2024"], ["2024-01-02"]),
        ("date yyyy-mm-dd", ["2024-03-02", "2024-03-01", "2024-03-03"], ["2024-03-02"]),
    ],
)
def test_arff_cells_are_as_its_specification_says(file, impute, declaration, written, values):
    """The fill is the first value, which is the mode or the mean."""
    space = " " if written[0].startswith(" ") else ""
    frame = fillin.read(file(arff(declaration, *written, f"{space}? % unknown"), "in.arff"))
    values = list(map(pd.Timestamp, values)) if "date" in declaration else values
    assert frame["c"][: len(values)].tolist() == values
    assert frame["c"].isna().tolist() == [False, False, False, True]
    impute("in.arff -o out.arff")
    expected = arff(declaration, *written, f"{written[0]} % unknown")
    assert Path("out.arff").read_text("utf-8") == expected


def test_reading_text_imports_none_of_their_libraries(file):
    path = file("a,b\n1,2\n")
    loaded = "{'pyreadstat', 'rdata', 'xarray'} & set(sys.modules)"
    program = f"import sys, fillin; fillin.read({str(path)!r}); assert not {loaded}"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_copies_are_stacked_as_spss_takes_them(sav, impute):
    before, old = load(sav())
    assert "SPLIT FILE" in impute("in.sav -o out.sav -m 2 --method sample")
    table, about = load("out.sav")
    assert table.pop("Imputation_").tolist() == [0] * 12 + [1] * 12 + [2] * 12
    pd.testing.assert_frame_equal(table[:12], before)
    assert set(table["answer"][12:]) == {1, 2, 3}
    assert about["missing_ranges"] == old["missing_ranges"]


def test_copies_are_stacked_as_stata_takes_them(dta, impute):
    said = impute("in.dta -o out.dta -m 2 --method sample")
    assert "mi import flong, m(_mj) id(_mi) imputed(age weight answer town seen) clear" in said
    table, about = load("out.dta")
    assert table["_mj"].tolist() == [0] * 12 + [1] * 12 + [2] * 12
    assert table["_mi"].tolist() == list(range(1, 13)) * 3
    assert table["answer"][10:12].isna().all()  # Stata would not take an imputation of .a.
    assert about["variable_value_labels"]["town"] == {1: "Bonn", 2: "Köln"}
    assert table[12:].notna().all(axis=None)
    assert about["variable_value_labels"]["answer"] == ANSWERS | {"a": "Refused"}


def test_python_writes_copies_with_text_as_labelled_codes(tmp_path):
    frame = SURVEY[["weight", "town"]].replace({"": None})
    draws = fillin.impute_many(frame, m=2, method="sample")
    draws.write(tmp_path / "out.dta")
    table = pd.read_stata(tmp_path / "out.dta")
    assert table["town"].dtype == "category"
    assert table[24:][["weight", "town"]].to_numpy().tolist() == draws[1].to_numpy().tolist()
