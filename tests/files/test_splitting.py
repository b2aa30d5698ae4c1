import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fillin.files.formats import splitting
from fillin.files.formats.dialect import Dialect
from fillin.files.formats.splitting import TextGrid

CELLS = st.text('ab,"\n\ré1', max_size=5)
TABLES = st.lists(st.lists(CELLS, min_size=2, max_size=4), min_size=1, max_size=5)


def rows_of(text, more=False, **dialect):
    grid = TextGrid(text.encode(), Dialect(**dialect), more)
    return [grid.row(row) for row in range(len(grid.widths))]


def as_csv(table, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(table)
    return text.getvalue()


@pytest.mark.parametrize("compiled", [False, True])
@given(table=TABLES, quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_reads_what_the_csv_module_writes(compiled, table, quoting):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "LONG_TEXT", -1 if compiled else 10**9)
        assert rows_of(as_csv(table, quoting=quoting)) == table


@given(table=TABLES, cut=st.integers(0, 80))
def test_a_piece_ends_at_a_whole_row(table, cut):
    content = as_csv(table).encode()
    piece = TextGrid(content[:cut], Dialect(), more=True)
    first = [piece.row(row) for row in range(len(piece.widths))]
    assert first + rows_of(content[piece.end :].decode()) == table


@pytest.mark.parametrize(
    ("text", "dialect", "expected"),
    [
        ('5" nail,b\n6" nail,c', {}, [['5" nail', "b"], ['6" nail', "c"]]),
        ('"Big" Al,1\n"open,2\nx,3', {}, [['"Big" Al', "1"], ['"open', "2"], ["x", "3"]]),
        (' a , " b " ,c\r', {}, [["a", " b ", "c"]]),
        ('  1   2\t"x y" \n', {"separator": " "}, [["1", "2", "x y"]]),
        ("1::A: B::\n", {"separator": "::"}, [["1", "A: B", ""]]),
        ("1\t\t3\n", {"separator": "\t"}, [["1", "", "3"]]),
        (r'"say \"hi\"",2', {"escape": "\\"}, [['say "hi"', "2"]]),
        ('\ufeffa\n\n""\n', {}, [["a"], [], [""]]),
    ],
)
def test_untidy_text(text, dialect, expected):
    assert rows_of(text, **dialect) == expected


def test_a_short_row_has_empty_cells():
    grid = TextGrid(b'a,b,c\n"1"\n4,5,6', Dialect())
    assert grid.column(2, np.arange(3)).to_pylist() == ["c", "", "6"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("rare", ["x", "New York", "a,b", "two\nlines\n" * 40])
def test_blocks_split_side_by_side_make_one_table(ending, rare, monkeypatch):
    monkeypatch.setattr(splitting, "LONG_TEXT", -1)
    monkeypatch.setattr(splitting, "_MOST_BLOCK", 300)
    rng = np.random.default_rng(0)
    cells = ["", "1", "2.50", "ü" * 40, rare]
    table = [
        [cells[at] for at in rng.choice(5, rng.integers(2, 9), p=[0.3, 0.3, 0.3, 0.09, 0.01])]
        for _ in range(400)
    ]
    if "\n" in rare and ending == "\r":  # The csv module quotes only its own line ends.
        table = [[cell.replace("\n", "\r") for cell in row] for row in table]
    text = as_csv(table, lineterminator=ending)
    assert rows_of(text) == table
    assert rows_of(text.replace(",1,", ", 1\t,")) == table
    filled = TextGrid(text.encode(), Dialect()).filled
    assert filled.tolist() == [sum(map(bool, row)) for row in table]
