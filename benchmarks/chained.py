"""mice's and Amelia's methods beside the originals: speed, accuracy and energy distance."""

from functools import partial
from pathlib import Path
from statistics import fmean

import pandas as pd
import tasks
from harness import PeerError, command_line, fastest, fill_in_r, table_paths
from originals import DEFAULT_CALLS

import fillin
from fillin.data.frames.frame import Frame
from fillin.data.tables.schema import to_table
from fillin.imputation.metrics import FillScorer

METHODS = ["pmm", "norm", "norm-nob", "cart", "emb", "sample"]
SEEDS = 5
RACES = ["letter:pmm", "letter:norm", "letter:norm-nob", "letter:emb", "wdbc:cart"]


def race(path: Path, method: str, rows: int, m: int) -> dict[str, float]:
    """Time m imputations on each side, from a frame with gaps to the first completed one."""
    truth, holed = tasks.table_task(path, rows=rows)
    fillin.impute_many(holed, 1, method)
    ours, seconds = fastest(lambda: fillin.impute_many(holed, m, method)[0], repeats=5)
    package, call = DEFAULT_CALLS[method]
    row = {"seconds": seconds, "error": tasks.table_error(truth, holed, ours)}
    try:
        theirs, r_seconds = fill_in_r(package, call.replace("m = 1", f"m = {m}"), holed)
    except (PeerError, ValueError):  # Amelia gives up by returning no table.
        return row
    r_error = tasks.table_error(truth, holed, theirs)
    return {**row, "r_seconds": r_seconds, "r_error": r_error, "speedup": r_seconds / seconds}


def score(path: Path, method: str, kept: Path | None) -> dict[str, float]:
    """Score default settings: the mean of our fills, and R's one if it ran to the end."""
    truth, holed = tasks.table_task(path)
    _, schema, table = to_table(truth)
    scorer = FillScorer(table, holed.isna().to_numpy())
    fills = {"": [fillin.impute(holed, method, random_state=seed) for seed in range(SEEDS)]}
    try:
        if kept:
            fills["r_"] = [pd.read_csv(kept / f"{method}-{path.name.split('.')[0]}.csv")]
        else:
            fills["r_"] = [fill_in_r(*DEFAULT_CALLS[method], holed, repeats=1, timeout=120)[0]]
    except (PeerError, ValueError, FileNotFoundError):
        pass
    row = {}
    for side, tables in fills.items():
        row[f"{side}error"] = fmean(tasks.table_error(truth, holed, each) for each in tables)
        if tables[0].notna().all(axis=None):
            numbers = (schema.encode(Frame(each)).values for each in tables)
            row[f"{side}energy"] = fmean(map(scorer.energy, numbers))
    return row


def default_beside_trees(path: Path) -> dict[str, float]:
    """Score and time one copy by `impute_many`'s default, and by mice's `cart` and `rf`."""
    truth, holed = tasks.table_task(path)
    _, schema, table = to_table(truth)
    scorer = FillScorer(table, holed.isna().to_numpy())
    results = {"default": fastest(lambda: fillin.impute_many(holed, 1)[0], 2)}
    package, call = DEFAULT_CALLS["cart"]
    for trees in ("cart", "rf"):
        # mice would leave the gaps of collinear columns, and so have no energy distance.
        own = call.replace('"cart"', f'"{trees}", remove.collinear = FALSE, eps = 0')
        results[trees] = fill_in_r(package, own, holed, repeats=1)
    row = {}
    for side, (filled, seconds) in results.items():
        energy = scorer.energy(schema.encode(Frame(filled)).values)
        row |= {f"{side} energy": energy, f"{side} seconds": seconds}
    return row


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("part", choices=["speed", "accuracy", "default"])
    parser.add_argument("--races", nargs="+", default=RACES, metavar="TABLE:METHOD")
    parser.add_argument("--rows", type=int, default=20_000, help="the most rows in a race")
    parser.add_argument("-m", type=int, default=5, help="imputations in a race")
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--kept", type=Path, help="folder of R's fills, as METHOD-TABLE.csv")
    options = parser.parse_args()
    paths = table_paths(options.data)

    if options.part == "speed":
        for name in options.races:
            table, method = name.split(":")
            row = race(paths[table], method, options.rows, options.m)
            print(name, *(f"{key} {value:.4g}" for key, value in row.items()), sep="  ", flush=True)
        return
    if options.part == "default":
        scores = pd.DataFrame({name: default_beside_trees(path) for name, path in paths.items()}).T
        scores.loc["mean"] = scores.mean()
        print(scores.round(5).to_string())
        return
    for method in options.methods:
        measure = partial(score, method=method, kept=options.kept)
        scores = pd.DataFrame({name: measure(path) for name, path in paths.items()}).T
        means = {name: scores[[name, f"r_{name}"]].dropna().mean() for name in ("error", "energy")}
        scores.loc["mean where R finished"] = pd.concat(means.values())
        print(f"\n{method}\n{scores.round(5).to_string()}", flush=True)


if __name__ == "__main__":
    main()
