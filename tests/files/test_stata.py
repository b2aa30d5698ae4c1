"""What `help dta` and `help datetime` ask of a file that is written again."""

import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import fillin
from fillin.files.document import Edits
from fillin.files.reading import open_document
from fillin.files.settings import ReadSettings


def section(content, tag):
    return content.split(f"<{tag}>".encode())[1].split(f"</{tag}>".encode())[0]


@pytest.mark.parametrize(("version", "size"), [(117, 4), (118, 2), (119, 3)])
def test_a_long_text_is_stored_where_it_first_occurs(tmp_path, version, size):
    table = pd.DataFrame({"a": ["old", "", "yes", "old"], "b": ["", "no", "yes", "no"]})
    path = tmp_path / "t.dta"
    table.to_stata(path, version=version, write_index=False, convert_strl=["a", "b"])
    fills = {
        name: (np.array([row]), np.array(["yes"], object))
        for name, row in zip("ab", (1, 0), strict=True)
    }
    open_document(path, ReadSettings()).write(path, Edits(fills, {"a": np.array([0])}))
    content = path.read_bytes()
    cells = np.frombuffer(section(content, "data"), np.uint8).reshape(8, 8)
    references = [(cell[0], cell[size]) for cell in cells]
    assert references == [(0, 0), (2, 1), (2, 1), (2, 2), (2, 1), (2, 1), (1, 4), (2, 2)]
    assert [text[-4:] for text in section(content, "strls").split(b"GSO")[1:]] == [
        *(b"yes\0", b"\0no\0", b"old\0")
    ]
    assert struct.unpack("<14Q", section(content, "map"))[11] == content.index(b"<value_labels>")
    assert pd.read_stata(path).to_dict("list") == {
        "a": ["", "yes", "yes", "old"],
        "b": ["yes", "no", "yes", "no"],
    }


@pytest.mark.parametrize("version", [114, 118])
def test_the_sort_list_ends_before_the_first_filled_variable(impute, version):
    table = pd.DataFrame({"a": [1.0, 1, 1], "b": [1, 3, np.nan], "c": [1.0, 2, 3]})
    table.to_stata("t.dta", version=version, write_index=False)
    content = bytearray(Path("t.dta").read_bytes())
    start = 109 + 34 * 3 if version == 114 else content.index(b"<sortlist>") + 10
    struct.pack_into("<4H", content, start, 1, 2, 3, 0)
    Path("t.dta").write_bytes(content)
    impute("t.dta -o t.dta")
    assert struct.unpack_from("<4H", Path("t.dta").read_bytes(), start) == (1, 0, 0, 0)


def test_notes_survive_in_place_or_the_file_is_left(impute):
    table = pd.DataFrame({"dbm": pd.array([-127, -107, None], "Int8")})
    table.to_stata("t.dta", version=114, write_index=False)
    content, start = Path("t.dta").read_bytes(), 111 + 199
    note = b"_dta".ljust(33, b"\0") + b"note1".ljust(33, b"\0") + b"my note\0"
    content = content[:start] + struct.pack("<bi", 1, len(note)) + note + content[start:]
    Path("t.dta").write_bytes(content)
    too_large = Edits({"dbm": (np.array([2]), np.array([101]))})
    with pytest.raises(fillin.FillinError, match="would lose its notes"):
        open_document("t.dta", ReadSettings()).write("t.dta", too_large)
    impute("t.dta -o t.dta")
    assert Path("t.dta").read_bytes() == content[:-1] + struct.pack("b", -117)


@pytest.mark.parametrize("unit", ["tm", "tq", "tw", "th"])
def test_periods_are_dates_and_are_filled_with_whole_periods(impute, unit):
    counts = [-53, -1, 0, 51, 52, 103, 121, 127, np.nan]
    table = pd.DataFrame({"t": counts})
    pyreadstat.write_dta(table, "t.dta", variable_format={"t": f"%{unit}"})
    assert fillin.read("t.dta")["t"][:8].tolist() == pd.read_stata("t.dta")["t"][:8].tolist()
    impute("t.dta -o o.dta")
    assert pd.read_stata("o.dta", convert_dates=False)["t"].tolist() == [*counts[:8], 50]


@pytest.mark.parametrize(("exact", "stored"), [(False, 2.3), (True, 2.345)])
def test_a_fill_is_rounded_as_its_variable_is_unless_it_is_exact(tmp_path, exact, stored):
    path = tmp_path / "t.dta"
    pd.DataFrame({"x": [np.nan, *np.arange(9) + 0.5]}).to_stata(path)
    edits = Edits({"x": (np.array([0]), np.array([2.345]))}, exact=exact)
    open_document(path, ReadSettings()).write(path, edits)
    assert pd.read_stata(path)["x"][0] == stored
