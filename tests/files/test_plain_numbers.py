import io

import numpy as np
import pytest

import fillin


def read_column(cells):
    text = "x,y\n" + "".join(f"{cell},a\n" for cell in cells)
    values = fillin.read(io.StringIO(text), "none", header=True, all_rows=True)["x"]
    return values.astype(object).where(values.notna(), None).tolist()


@pytest.mark.parametrize("form", ["{!r}", "{:.1f}", "{:.4f}", "{:.11f}", "{:.13f}", "{:.18g}"])
def test_numbers_are_the_floats_that_python_reads(form):
    rng = np.random.default_rng(0)
    numbers = rng.choice([-1, 1], 3000) * 10 ** rng.uniform(-4.9, 4.9, 3000)
    cells = [form.format(number) for number in numbers.tolist()]
    assert read_column([*cells, "", "NA"]) == [*map(float, cells), None, None]


def test_whole_numbers_of_every_length():
    numbers = [sign * int("987654321098765"[:size]) for size in range(1, 16) for sign in (1, -1)]
    assert read_column([*numbers, 0, ""]) == [*numbers, 0, None]


@pytest.mark.parametrize(
    "cell",
    [
        "0.99999999999999994",
        "9007199254740993.5",
        "1.5e-99",
        "2.2250738585072011e-308",
        ".5",
        "1e999",
        "1e-999",
        "1.e2",
    ],
)
def test_hard_cases_are_rounded_correctly(cell):
    assert read_column([*["1.5"] * 9, cell])[-1] == float(cell)


def test_a_late_word_spoils_only_its_own_column(tmp_path):
    (path := tmp_path / "long.csv").write_bytes(b"a,b\n" + b"1.5,2\n" * 9000 + b"2.5,2b\n")
    frame = fillin.read(path)
    assert frame[-2:].to_dict("list") == {"a": [1.5, 2.5], "b": ["2", "2b"]}


def test_the_frame_of_a_long_file_can_be_written_to(tmp_path):
    (path := tmp_path / "long.csv").write_text("a,b,c\n" + "1.5,2,3\n,,4\n" * 4000)
    frame = fillin.read(path)
    frame.iloc[1] = 7
    assert frame.dtypes.tolist() == ["float64", "Int64", "int64"]
    assert frame.sum().tolist() == [6007, 8007, 28003]
