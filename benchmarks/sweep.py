"""Every table method on generated tables of awkward shapes, to find the outliers. Needs no data."""

import argparse
import signal
import time
import tracemalloc
import warnings
from contextlib import suppress
from functools import cache, partial

import numpy as np
import pandas as pd
import polars as pl

import fillin
from fillin.methods.registry import CLASS_NAMES, resolve, settings_of

METHODS = [name for name in CLASS_NAMES if not resolve(name).drops_rows]
# Rows, numeric columns, the number of labels in each further column, and the share of gaps.
SHAPES = {
    "tiny": (12, 4, (3,), 0.2),
    "tall": (20_000, 8, (), 0.2),
    "wide": (200, 2000, (), 0.2),
    "labels": (3000, 4, (2, 5, 12, 40, 100, 400), 0.2),
    "nearly full": (5000, 30, (3, 8), 0.0005),
    "95% gaps": (3000, 40, (3, 8), 0.95),
}
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "NumPy": pd.DataFrame.to_numpy}
DONOR_POOL = 1000


@cache
def generated(rows, numbers, levels, rate, seed=0):
    """Return a table and a copy with gaps. Five causes drive it; every fourth number is skewed."""
    loadings = np.random.default_rng(0).normal(size=(5, numbers + len(levels)))
    loadings *= 0.7 ** np.arange(5)[:, None]
    rng = np.random.default_rng(seed + 1)
    values = rng.normal(size=(rows, 5)) @ (loadings / np.linalg.norm(loadings, axis=0))
    values += rng.normal(0, 0.4, values.shape)
    values[:, :numbers:4] = np.exp(values[:, :numbers:4] / 2)
    truth = pd.DataFrame(values).add_prefix("c")
    for name, count in zip(truth.columns[numbers:], levels, strict=True):
        codes = np.digitize(truth[name], np.linspace(-2, 2, count + 1)[1:-1])
        labels = np.random.default_rng(count).permutation(count).astype(str)
        truth[name] = pd.Categorical.from_codes(codes, labels)
    return truth, truth.mask(rng.random(truth.shape) < rate)


def squared_misses(truth, holed, filled):
    """Return each gap's squared miss in standard deviations; a wrong label counts 1."""
    numbers = truth.select_dtypes("number")
    gaps, labels = holed.isna(), truth.columns.difference(numbers.columns)
    misses = (filled[numbers.columns].to_numpy() - numbers.to_numpy()) / numbers.std().to_numpy()
    wrong = filled[labels].to_numpy() != truth[labels].to_numpy()
    return np.append(misses[gaps[numbers.columns]] ** 2, wrong[gaps[labels].to_numpy(bool)])


def error(truth, holed, filled):
    """Return the root mean square miss over that of filling with means and modes."""
    plain = squared_misses(truth, holed, fillin.impute(holed, "mean"))
    return np.sqrt(squared_misses(truth, holed, filled).sum() / plain.sum())


def shapes(method, timer, options):
    """Yield the time and the error of the function and of the estimator, on each shape."""
    for name in options.shapes:
        truth, holed = generated(*SHAPES[name])
        new_truth, new_holed = generated(*SHAPES[name], seed=1)
        one_row = new_holed[new_holed.isna().any(axis=1)].iloc[:1]
        try:
            filled, seconds = timer(partial(fillin.impute, holed, method))
            yield "impute, ms", name, 1000 * seconds
            yield "impute, error over the mean's", name, error(truth, holed, filled)
            worst = np.sqrt(squared_misses(truth, holed, filled).max())
            yield "impute, worst miss in standard deviations", name, worst
            imputer, seconds = timer(partial(fillin.Imputer(method).fit, holed))
            yield "fit, ms", name, 1000 * seconds
            filled, seconds = timer(partial(imputer.transform, new_holed))
            yield "transform as many new rows, ms", name, 1000 * seconds
            yield "transform, error over the mean's", name, error(new_truth, new_holed, filled)
            _, seconds = timer(partial(imputer.transform, one_row))
            yield "transform one row, ms", name, 1000 * seconds
        except TimeoutError:
            continue


def libraries(method, timer, options):
    """Yield the times for 2,000 rows of 20 numbers in each library."""
    holed = generated(2000, 20, (), 0.2)[1]
    for name, convert in LIBRARIES.items():
        data, one_row = convert(holed), convert(holed.iloc[:1])
        imputer = fillin.Imputer(method).fit(data)
        calls = {
            "impute": partial(fillin.impute, data, method),
            "transform": partial(imputer.transform, data),
            "one row": partial(imputer.transform, one_row),
        }
        for call, work in calls.items():
            yield "2,000 x 20, ms", f"{call}, {name}", 1000 * timer(work)[1]


def growth(method, timer, options):
    """Yield what ten times the rows cost. The exact searches get a bounded pool of donors."""
    pooled = method != "hotdeck" and "max_donors" in settings_of(resolve(method))
    fill = partial(fillin.impute, method=method, **({"max_donors": DONOR_POOL} if pooled else {}))
    sizes = options.rows, 10 * options.rows
    calls = [partial(fill, generated(rows, 10, (), 0.2)[1]) for rows in sizes]
    # The first run at a new size also pays the system for fresh memory.
    seconds, more_seconds = (timer(call, budget=5)[1] for call in calls)
    title = "From {:,} to {:,} rows of 10 numbers".format(*sizes)
    yield title, "ms", 1000 * more_seconds
    yield title, "time ratio", more_seconds / seconds
    memory, more_memory = map(peak_megabytes, calls)
    yield title, "MB", more_memory
    yield title, "memory ratio", more_memory / memory


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def capped(work, clock, cap, budget=0.3):
    """Return the result and the best time of up to three runs, or raise `TimeoutError`."""

    def check_clock(*_):
        if clock() - start > cap:
            raise TimeoutError

    times, start = [], clock()
    signal.signal(signal.SIGALRM, check_clock)
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)
    try:
        while len(times) < 3 and sum(times) < budget:
            start = clock()
            result = work()
            times.append(clock() - start)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return result, min(times)


def show(figures):
    """Print a table for each title: methods down, cases across."""
    frame = pd.DataFrame(figures, columns=["method", "title", "case", "value"])
    for title, part in frame.groupby("title", sort=False):
        table = part.pivot_table("value", "method", "case", sort=False).rename_axis(columns=None)
        text = table.to_string(index_names=False, na_rep="over cap", float_format=three_digits)
        print(f"\n{title}\n{text}", flush=True)


def three_digits(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def main():
    parts = {part.__name__: part for part in (shapes, libraries, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--rows", type=int, default=20_000, help="the smaller size for growth")
    parser.add_argument("--cap", type=float, default=30, help="seconds allowed for one call")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    options = parser.parse_args()

    warnings.simplefilter("ignore", fillin.FillinWarning)
    clock = time.process_time if options.cpu else time.perf_counter
    timer = partial(capped, clock=clock, cap=options.cap)
    small = generated(300, 6, (2, 5), 0.2)[1]
    for method in options.methods:
        fillin.Imputer(method).fit(small).transform(small)  # Compile before any timing.
    for name in options.only:
        figures = []
        for method in options.methods:
            with suppress(TimeoutError):
                for figure in parts[name](method, timer, options):
                    figures.append((method, *figure))
        show(figures)


if __name__ == "__main__":
    main()
