import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.chart import BarChart, Reference

import fillin
from fillin.cli.app import run
from fillin.files.document import Edits
from fillin.files.reading import open_document
from fillin.files.settings import ReadSettings
from fillin.files.writing import write_frame

FILLS = {
    "label": (np.array([1]), np.array(["=SUM(1)"], object)),
    "amount": (np.array([1]), np.array([2.345])),
    "day": (np.array([1]), np.array(["2024-05-06"], "M8[us]")),
    "flag": (np.array([1]), np.array([False], object)),
}


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "About"
    book.active["A1"] = "=1+1"
    sheet = book.create_sheet("Data")
    sheet["B1"] = "A title"
    rows = {
        3: ["label", "amount", "day", "flag"],
        4: ["007", 1.5, datetime(2024, 1, 1), True],
        6: ["007", 2.5, datetime(2024, 1, 3), False],
    }
    for row, cells in rows.items():
        for column, value in enumerate(cells, 2):
            sheet.cell(row, column, value)
    chart = BarChart()
    chart.add_data(Reference(sheet, 3, 4, 3, 6))
    sheet.add_chart(chart, "H1")
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_reads_the_sheet_that_holds_the_table(workbook):
    frame = fillin.read(workbook)
    assert frame.iloc[2].tolist() == ["007", 2.5, pd.Timestamp("2024-01-03"), False]
    assert frame.iloc[1].isna().all()
    assert fillin.read(workbook, sheet=2).equals(frame)
    with pytest.raises(fillin.FillinError, match="Did you mean 'Data'"):
        fillin.read(workbook, sheet="dta")


@pytest.mark.parametrize("marked", [False, True])
def test_only_the_gaps_change(workbook, marked):
    target = workbook.with_name("filled.xlsx")
    open_document(workbook, ReadSettings()).write(target, Edits(FILLS, marked=list(FILLS) * marked))
    sheet = openpyxl.load_workbook(target)["Data"]
    assert [cell.value for cell in sheet[5][1:]] == ["=SUM(1)", 2.3, datetime(2024, 5, 6), False]
    assert sheet["B5"].data_type == "s"
    coloured = [cell.coordinate for row in sheet for cell in row if cell.fill.patternType]
    assert coloured == ["B5", "C5", "D5", "E5"] * marked
    with zipfile.ZipFile(workbook) as before, zipfile.ZipFile(target) as after:
        for part in ("xl/charts/chart1.xml", "xl/worksheets/sheet1.xml"):
            assert before.read(part) == after.read(part)


def test_text_stays_text_in_a_new_workbook(tmp_path):
    write_frame(pd.DataFrame({"=name": ["=1+1", "#N/A", "bell\a"]}), tmp_path / "new.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "new.xlsx").active["A"]
    assert [cell.data_type for cell in cells] == ["s"] * 4
    assert [cell.value for cell in cells[:3]] == ["=name", "=1+1", "#N/A"]


def test_a_stray_cell_in_the_far_corner_is_refused(workbook):
    book = openpyxl.load_workbook(workbook)
    book["Data"]["XFD1048576"] = 1
    book.save(workbook)
    with pytest.raises(fillin.FillinError, match="stray cell"):
        fillin.read(workbook)


def book_of(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    book = book_of(["region", "x"], ["North", 1], [None, 2], ["South", 3], [None, 4])
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "in.xlsx")
    regions = fillin.read(tmp_path / "in.xlsx")["region"]
    assert regions.fillna("gap").tolist() == ["North", "North", "South", "gap"]


def test_hidden_sheets_and_notes_are_passed_over(tmp_path):
    book = book_of(["a", "b"], [1, 2], [3, 4])
    notes, lookup = book.create_sheet("Notes", 0), book.create_sheet("Lookup", 0)
    lookup.sheet_state, book.active = "hidden", 2
    for number in range(9):
        notes.append(["A remark."])
        lookup.append([number, number])
    book.save(tmp_path / "in.xlsx")
    assert fillin.read(tmp_path / "in.xlsx")["b"].tolist() == [2, 4]


def test_a_formula_with_no_result_yet_is_not_overwritten(tmp_path, capsys):
    path = str(tmp_path / "in.xlsx")
    book_of(["a", "b"], [1, 2], [3, "=A3*2"], [5, 10]).save(path)
    assert run(["impute", path, "-o", path, "--method", "mean"]) == 1
    assert "B3 was never worked out" in capsys.readouterr().err
    assert openpyxl.load_workbook(path).active["B3"].value == "=A3*2"
