"""The default fill on hundreds of real tables, as they come, under three shapes of gap."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import command_line

import fillin
from fillin.core.runtime import start
from fillin.data.tables.schema import TableOptions
from fillin.imputation.intervals import interval_frame
from fillin.imputation.pipeline import fill_frame

SHAPES = "random", "by-row", "runs"
LEVEL = 0.9
FEWEST_CELLS = 10
WORST = 2.0  # No ratio counts for more, so that one column cannot decide a mean.


def read_corpus(data, every=1, start=0):
    """Yield each table's name, and the table."""
    for path in sorted(data.glob("corpus/*.csv.gz"))[start::every]:
        yield (
            path.name.removesuffix(".csv.gz"),
            pd.read_csv(path).replace([np.inf, -np.inf], np.nan),
        )


def is_number(column):
    return pd.api.types.is_numeric_dtype(column) and column.nunique() > 2


def may_be_hidden(column):
    """Spare what seldom has gaps: ids, text, constants, and the column that sorts the rows."""
    name = str(column.name).lower()
    if name == "id" or name[-3:] in ("_id", ".id") or column.count() < 30:
        return False
    if is_number(column):
        return not column.dropna().is_monotonic_increasing
    return 2 <= column.nunique() <= 30


def choose_cells(truth, shape):
    """Return a frame of the known cells to hide."""
    rng, count = np.random.default_rng(0), len(truth)
    names = [name for name in truth if may_be_hidden(truth[name])]
    if shape == "random":
        cells = dict(zip(names, rng.random((count, len(names))).T < 0.15, strict=True))
    else:
        shuffled, cells = [names[at] for at in rng.permutation(len(names))], {}
        for name in shuffled[1:4]:
            if shape == "by-row":
                ranks = truth[shuffled[0]].rank(pct=True).fillna(0.5).to_numpy()
                cells[name] = rng.random(count) < 1 / (1 + np.exp(3.3 - 4.4 * ranks))
            else:
                length = max(3, round(0.07 * count))
                starts = np.append(rng.integers(0, count - length, 2), count - length)
                cells[name] = np.isin(np.arange(count), starts[:, None] + np.arange(length))
    return pd.DataFrame(cells, truth.index, dtype=bool) & truth[list(cells)].notna()


def error_ratio(true, known, guesses):
    """Return the RMSE or the share that is wrong, over that of the mean or mode, or NaN.

    `true` is a whole column, and `guesses` are of its hidden cells. A gap counts as the centre.
    """
    centre = known.mean() if is_number(true) else known.mode()[0]
    guesses = guesses.astype(object).where(guesses.notna(), centre)
    hidden = true[guesses.index]
    if is_number(true):
        ours, plain = (np.linalg.norm((hidden - each).astype(float)) for each in (guesses, centre))
    else:
        ours, plain = ((hidden.astype(object) != each).sum() for each in (guesses, centre))
    return min(ours / plain, WORST) if plain > 1e-9 else np.nan


def winkler(true, low, high):
    """Return the intervals' mean width, plus a penalty for how far they miss."""
    misses = np.maximum(low - true, 0) + np.maximum(true - high, 0)
    return np.mean(high - low + 2 / (1 - LEVEL) * misses)


def score_task(truth, shape):
    """Yield the scores of each column that has enough hidden cells."""
    hidden = choose_cells(truth, shape)
    holed = truth.astype({name: object for name in hidden if truth[name].dtype == bool})
    for name in hidden:
        holed[name] = holed[name].mask(hidden[name])
    # One run of the pipeline gives the fills, the errors that are printed, and the intervals.
    with start(0) as run:
        method, in_runs = fillin.methods.Auto(), shape == "runs"
        outcome = fill_frame(holed, method, TableOptions(), run, with_intervals=in_runs)
    filled, forest = outcome.data, fillin.impute(holed, "missforest")
    cells = interval_frame(outcome, LEVEL) if in_runs else None
    for name in hidden.columns[hidden.sum() >= FEWEST_CELLS]:
        true, own, rows = truth[name], holed[name], hidden[name]
        if own.isna().all():
            continue
        line = own.astype(float).interpolate() if is_number(true) else own.ffill()
        fills = {"error": filled[name], "line": line.bfill(), "missforest": forest[name]}
        scores = {key: error_ratio(true, own.dropna(), each[rows]) for key, each in fills.items()}
        scores |= {"column": name, "left": filled[name][rows].isna().mean()}
        scores["printed"] = outcome.filler.errors_by_name.get(name, np.nan)
        if in_runs and is_number(true):
            ends = cells[(cells.column == name) & cells.row.isin(np.flatnonzero(rows))]
            if len(ends) >= FEWEST_CELLS:
                values, low, high = true.to_numpy(float)[ends.row], ends.low, ends.high
                plain = winkler(values, *own.quantile([(1 - LEVEL) / 2, (1 + LEVEL) / 2]))
                scores["covered"] = np.mean((low - 1e-9 < values) & (values < high + 1e-9))
                scores["winkler"] = min(winkler(values, low, high) / max(plain, 1e-12), WORST)
        yield scores


def summarise(scores):
    """Return a row for each shape: the mean error by table, and the rest by column."""
    simple = scores[["line", "missforest"]].min(axis=1).clip(upper=1)
    measures = {
        "far behind": scores.error > np.maximum(1.3 * simple, simple + 0.15),
        "mostly left": scores.left > 0.5,
        "printed too low": scores.printed < np.minimum(scores.error / 2, scores.error - 0.2),
        "cover under 70%": (scores.covered < 0.7).astype(float).where(scores.covered.notna()),
        "Winkler": scores.winkler,
    }
    errors = scores.groupby(["shape", "table"]).error.mean().groupby("shape").mean()
    return errors.to_frame().join(pd.DataFrame(measures).groupby(scores["shape"]).mean())


def main():
    parser = command_line(__doc__)
    parser.add_argument("--every", type=int, default=1, help="take only every nth table")
    parser.add_argument("--start", type=int, default=0, help="the first table to take")
    parser.add_argument("--save", type=Path, help="write each column's scores to this CSV file")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    found = []
    for name, truth in read_corpus(arguments.data, arguments.every, arguments.start):
        for shape in SHAPES:
            task = {"table": name, "shape": shape}
            found += [task | scores for scores in score_task(truth, shape)]
    scores = pd.DataFrame(found).dropna(subset="error")
    if arguments.save:
        scores.to_csv(arguments.save, index=False)
    print(summarise(scores).round(3).to_string())


if __name__ == "__main__":
    main()
