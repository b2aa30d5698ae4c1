"""Time reading and writing a CSV beside pandas, and the command line as a whole process."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import command_line, fastest

import fillin
from fillin.files.document import Edits
from fillin.files.reading import open_document
from fillin.files.settings import ReadSettings
from fillin.files.writing import write_frame


def generate(rows: int) -> pd.DataFrame:
    """Make 14 columns of decimals, 4 of counts and 2 of labels, with a tenth of the cells blank."""
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(50, 20, rows).round(3) for j in range(14)}
    columns |= {f"n{j}": rng.poisson(200, rows) for j in range(4)}
    columns |= {f"c{j}": rng.choice(["north", "south", "east", "west"], rows) for j in range(2)}
    return fillin.ampute(pd.DataFrame(columns), 0.1)


def time_csv(rows: int, folder: Path) -> None:
    source, target = folder / "holed.csv", folder / "filled.csv"
    write_frame(generate(rows), source)
    _, our_read = fastest(lambda: fillin.read(source), budget=3)
    frame, their_read = fastest(lambda: pd.read_csv(source), budget=3)
    # Each gap gets another row's value, so that the fills are as varied as real ones.
    document = open_document(source, ReadSettings())
    fills = {}
    for name, series in document.frame.items():
        gaps = np.flatnonzero(series.isna())
        fills[name] = (
            gaps,
            series.dropna()[: len(gaps)].to_numpy(object if name[0] == "c" else float),
        )
    _, our_write = fastest(lambda: document.write(target, Edits(fills)), budget=2)
    _, their_write = fastest(lambda: frame.to_csv(target, index=False), repeats=1)
    print(f"CSV of {rows:,} x 20, {source.stat().st_size / 1e6:.0f} MB")
    print(f"  read   fillin {our_read:6.2f} s   pandas {their_read:6.2f} s")
    print(f"  write  fillin {our_write:6.2f} s   pandas {their_write:6.2f} s")


def time_command(*arguments: object) -> None:
    command = [sys.executable, "-m", "fillin", *map(str, arguments)]
    _, seconds = fastest(lambda: subprocess.run(command, capture_output=True, check=True))
    print(f"fillin {' '.join(Path(word).name for word in command[3:])}: {seconds:.2f} s")


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    time_command("--help")
    time_command("impute", options.data / "wild" / "airquality.csv")
    with tempfile.TemporaryDirectory() as scratch:
        time_csv(options.rows, Path(scratch))
