"""Time `fillin profile` on a large generated CSV, from start to finished report."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv


def write_table(path: Path, rows: int) -> None:
    """Write 16 correlated numbers and 4 labels, with a tenth of the cells missing."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 4)) @ rng.normal(size=(4, 20)) + rng.normal(size=(rows, 20))
    gaps = rng.random(values.shape) < np.where(values[:, :1] > 0, 0.15, 0.05)
    labels = pa.array(["north", "east", "south", "west"])
    columns = [values[:, column].round(3) for column in range(16)]
    arrays = [pa.array(column, mask=gaps[:, at]) for at, column in enumerate(columns)]
    for at in range(16, 20):
        arrays.append(
            labels.take(pa.array(np.digitize(values[:, at], [-1, 0, 1]), mask=gaps[:, at]))
        )
    csv.write_csv(pa.table(arrays, [f"x{at}" for at in range(20)]), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        table, report = Path(folder, "table.csv"), Path(folder, "report.html")
        write_table(table, rows)
        began = time.perf_counter()
        command = [sys.executable, "-m", "fillin", "profile", table, "-o", report]
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - began
        print(f"{rows:,} rows x 20 columns: {seconds:.1f} s, {report.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
