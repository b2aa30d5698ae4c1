"""Public files with real gaps, as their authors saved them."""

import re

import pytest

import fillin
from fillin.cli.app import run

# Rows, columns of numbers, other columns and gaps. Row names count as a column of numbers.
FILES = {
    "AirQualityUCI.csv": (9357, 13, 2, 16_701),
    "AirQualityUCI.xlsx": (9357, 13, 2, 16_701),
    "hepatitis.data": (155, 20, 0, 167),
    "penguins_raw.csv": (344, 7, 10, 336),
    "titanic3.xls": (1309, 7, 7, 3855),
    "ames_train.csv": (1460, 38, 43, 6965),
    "worldbank_infant_mortality.csv": (264, 58, 4, 4336),
    "movietweetings_movies.dat": (3096, 0, 3, 14),
    "airquality.csv": (153, 7, 0, 44),
    "boys.csv": (748, 7, 3, 1622),
    "nhanes2.csv": (25, 3, 2, 27),
}


@pytest.mark.parametrize("name", FILES)
def test_reads_fills_and_changes_only_the_gaps(shared_data, tmp_path, name):
    source, target = shared_data / "wild" / name, tmp_path / re.sub(r"\.xls$", ".xlsx", name)
    missing = ["-200"] if name.startswith("AirQuality") else []
    before = fillin.read(source, missing)
    numeric = sum(dtype.kind in "if" for dtype in before.dtypes)
    assert (len(before), numeric, before.shape[1] - numeric, before.isna().sum().sum()) == FILES[
        name
    ]
    options = ["--method", "mean", *(f"--missing={code}" for code in missing)]
    assert run(["impute", str(source), "-o", str(target), *options]) == 0
    after = fillin.read(target)
    assert after.isna().sum().sum() < before.isna().sum().sum()
    assert all((after[name] == cells)[cells.notna()].all() for name, cells in before.items())
    if ".xls" not in name:
        separator = rb"(;|\r\n)" if missing else rb"(,|::|\r?\n)"
        old, new = (re.split(separator, path.read_bytes()) for path in (source, target))
        changed = {was for was, now in zip(old, new, strict=True) if was != now}
        assert changed <= {b"", b'""', b"NA", b"?", b"-200", b"-200,0"}


def test_a_code_stops_the_run_and_a_cap_does_not(shared_data, capsys):
    assert run(["impute", str(shared_data / "wild" / "AirQualityUCI.csv")]) == 1
    assert re.search(r"-200 in .*--missing codes.*--missing none", capsys.readouterr().err)
    air = fillin.read(shared_data / "wild" / "AirQualityUCI.csv", "codes")
    assert air.isna().sum().sum() == FILES["AirQualityUCI.csv"][3]
    assert fillin.read(shared_data / "tables" / "adult.csv.gz")["capital_gain"].max() == 99999


def test_advice_runs_at_the_first_try_and_leaves_the_notes_alone(shared_data, tmp_path, capsys):
    cases = shared_data.parent / "cases"
    paths = [*cases.glob("files/*.*"), cases / "formats" / "statcan_title.csv"]
    paths += [shared_data / "wild" / name for name in FILES if name.endswith((".csv", ".data"))]
    advised = 0
    for source in paths:
        if source.suffix == ".md":
            continue
        target = tmp_path / source.name
        command = ["impute", str(source), "-o", str(target), "--method", "mean"]
        run(command)
        said = " ".join(capsys.readouterr().err.split())
        for option in re.findall(r"--missing (?:codes|none|unreadable)\b", said):
            assert run([*command, *option.split()]) == 0, (source, option)
            old, new = (path.read_bytes().splitlines() for path in (source, target))
            changed = (was for was, now in zip(old, new, strict=True) if was != now)
            assert not any(line.startswith(b"#") or len(line.split()) > 20 for line in changed)
            advised += 1
        capsys.readouterr()
    assert advised >= 6


def test_footnotes_are_no_records(shared_data):
    table = fillin.read(shared_data.parent / "cases" / "formats" / "statcan_title.csv")
    assert (table.shape, table["May 2018"][0]) == ((18, 7), 30233.8)


def test_a_house_without_a_pool_gets_no_pool_quality(shared_data, tmp_path):
    source, target = shared_data / "wild" / "ames_train.csv", tmp_path / "ames.csv"
    assert run(["impute", str(source), "-o", str(target), "--method", "mean"]) == 0
    houses = fillin.read(target)
    assert houses["PoolQC"].isna().equals(houses["PoolArea"] == 0)
    assert houses["LotFrontage"].notna().all()
