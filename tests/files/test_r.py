"""Data frames as R saves them with ascii=TRUE, built by the manual "R Internals"."""

import pandas as pd
import pytest

import fillin

LOGICAL, INTEGER, DOUBLE, TEXT, LIST, PAIR, END, ALTREP = 10, 13, 14, 16, 19, 2, 254, 238
HAS_CLASS, HAS_ATTRIBUTES, HAS_TAG = 256, 512, 1024


def characters(text):
    return [9, -1] if text is None else [262153, len(text), text]


def symbol(name):
    return [1, *characters(name)]


def vector(kind, cells, attributes=None):
    flags = kind + HAS_ATTRIBUTES * bool(attributes) + HAS_CLASS * ("class" in (attributes or ()))
    parts = [flags, len(cells)]
    for cell in cells:
        parts += characters(cell) if kind == TEXT else cell if kind == LIST else [cell]
    for name, value in (attributes or {}).items():
        parts += [PAIR + HAS_TAG, *symbol(name), *value]
    return [*parts, END] if attributes else parts


def as_character(numbers):
    kind = [PAIR, *symbol("deferred_string"), PAIR, *symbol("base"), PAIR, *vector(INTEGER, [TEXT])]
    return [ALTREP, *kind, END, PAIR, *numbers, *vector(INTEGER, [0]), END]


@pytest.fixture
def read(file):
    def read(names, *columns):
        attributes = {
            "names": vector(TEXT, names),
            "class": vector(TEXT, ["data.frame"]),
            "row.names": vector(INTEGER, ["NA", -3]),
        }
        parts = ["A", 3, 262658, 197888, 5, "UTF-8", *vector(LIST, columns, attributes)]
        frame = fillin.read(file("".join(f"{part}\n" for part in parts), "t.rds"))
        return {name: [None if pd.isna(x) else x for x in cells] for name, cells in frame.items()}

    return read


def test_two_columns_of_one_name_are_both_kept(read):
    table = read(["x", "x"], vector(DOUBLE, [1.5, "NA", 3]), vector(LOGICAL, [1, 0, "NA"]))
    assert table == {"x": [1.5, None, 3], "x.1": [True, False, None]}


@pytest.mark.parametrize("kind", [INTEGER, DOUBLE])
def test_na_stays_a_gap_in_numbers_that_became_text(read, kind):
    assert read(["s"], as_character(vector(kind, [1, "NA", 2]))) == {"s": ["1", None, "2"]}


def test_declared_missing_texts_are_gaps(read):
    haven = {"na_values": vector(TEXT, ["X"]), "class": vector(TEXT, ["haven_labelled"])}
    assert read(["s"], vector(TEXT, ["M", None, "X"], haven)) == {"s": ["M", None, None]}


def test_a_matrix_gives_its_columns(read):
    scaled = vector(DOUBLE, [-0.5, "NA", 0.5], {"dim": vector(INTEGER, [3, 1])})
    pair = vector(INTEGER, [1, 2, 3, 4, "NA", 6], {"dim": vector(INTEGER, [3, 2])})
    table = read(["z", "m"], scaled, pair)
    assert table == {"z": [-0.5, None, 0.5], "m.1": [1, 2, 3], "m.2": [4, None, 6]}
