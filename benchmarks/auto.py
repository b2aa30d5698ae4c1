"""auto's other promises: estimates, any share of gaps, time order, new rows, intervals and size."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tasks
from harness import HERE, command_line, fastest, table_paths

import fillin


def masks(data):
    """Compare with our own missforest at other rates, and under MAR."""
    errors = {}
    for name, path in table_paths(data).items():
        truth, _ = tasks.table_task(path)
        for mask, holed in {
            "5%": tasks.table_task(path, rate=0.05)[1],
            "60%": tasks.table_task(path, rate=0.6)[1],
            "MAR": fillin.ampute(truth, 0.2, "mar"),
        }.items():
            for method in ("auto", "missforest"):
                filled = fillin.impute(holed, method)
                errors.setdefault((mask, method), {})[name] = tasks.table_error(
                    truth, holed, filled
                )
    show(errors)


def estimates(data):
    """Score the default fill, the mean and the least effort on the 15 tables."""
    errors = {}
    for name, path in table_paths(data).items():
        truth, holed = tasks.table_task(path)
        arms = {"default": {}, "mean": {"estimate": "mean"}, "fast": {"effort": "fast"}}
        for arm, settings in arms.items():
            error = tasks.table_error(truth, holed, fillin.impute(holed, **settings))
            errors.setdefault(arm, {})[name] = error
    show(errors)


def published(data):
    """Compare the median's absolute error with the least in the M3-Impute paper's table."""
    figures = pd.read_csv(HERE / "recorded/m3_impute.csv", index_col=0)
    errors = pd.DataFrame({"best": figures[["grape", "hyperimpute", "m3_impute"]].min(axis=1)})
    for name in errors.index:
        truth, holed = tasks.published_task(data / f"published/{name}.csv.gz")
        # The paper's methods do not see the order of rows, which gives away a designed grid.
        filled = fillin.impute(holed, estimate="median", time=False)
        errors.loc[name, "ours"] = tasks.published_error(truth, holed, filled)
    ratios = errors.ours / errors.best
    print(errors.round(3).to_string())
    print(f"geometric mean {np.exp(np.log(ratios).mean()):.3f}, lower on {(ratios < 1).sum()}")


def few_rows(data):
    """Fit on 12 rows of each table, 8 times, and judge 90% intervals on 100 further rows."""
    results = {}
    for name, path in table_paths(data).items():
        truth, holed = (part.iloc[:, -12:] for part in tasks.table_task(path))
        samples = []
        for start in range(0, 96, 12):
            imputer = fillin.Imputer().fit(holed[start : start + 12])
            samples.append(with_truth(imputer.intervals(holed[-100:]), truth[-100:]))
        results[name] = honesty(pd.concat(samples))
    show(pd.DataFrame(results).T)


def with_truth(cells, truth):
    return cells.assign(true=truth.to_numpy()[cells.row, truth.columns.get_indexer(cells.column)])


def honesty(cells):
    numbers, categories = cells[cells.label.isna()], cells[cells.label.notna()]
    slack = 1e-8  # A sum that a rule fixes may differ in its last digits.
    return {
        "covered": numbers.true.between(numbers.low - slack, numbers.high + slack).mean(),
        "zero width": (numbers.low == numbers.high).mean(),
        "categories claimed": categories.probability.mean(),
        "categories right": (categories.true == categories.label).mean(),
    }


def best(data):
    """Score and time the greatest effort."""
    results = {"error": {}, "seconds": {}}
    for name, path in table_paths(data).items():
        truth, holed = tasks.table_task(path)
        filled, results["seconds"][name] = fastest(
            lambda h=holed: fillin.impute(h, effort="best"), 1
        )
        results["error"][name] = tasks.table_error(truth, holed, filled)
    show(results)


def intervals(data):
    """Count the hidden numbers inside their 90% interval, and the categories that are right."""
    results = {}
    for name, path in table_paths(data).items():
        truth, holed = tasks.table_task(path)
        results[name] = honesty(with_truth(fillin.intervals(holed, 0.9), truth))
    show(pd.DataFrame(results).T)


def series(data):
    """Hide 10% of AirQualityUCI's known cells, singly or in runs of 24 hours."""
    frame = pd.read_csv(data / "wild/AirQualityUCI.csv", sep=";", decimal=",").iloc[:9357, :15]
    when = pd.to_datetime(frame.pop("Date") + " " + frame.pop("Time"), format="%d/%m/%Y %H.%M.%S")
    truth, rng, errors = frame.mask(frame == -200), np.random.default_rng(0), {}
    for length in (1, 24):
        for whole_rows in (False, True):
            lots = rng.random((len(truth) // length + 1, 1 if whole_rows else truth.shape[1]))
            hidden = np.broadcast_to((lots < 0.1).repeat(length, axis=0)[: len(truth)], truth.shape)
            holed = truth.mask(hidden)
            fills = {
                "auto with time": fillin.impute(holed.assign(when=when), time="when"),
                "auto": fillin.impute(holed),
                "interpolate": fillin.impute(holed.assign(when=when), "interpolate", time="when"),
            }
            for method, filled in fills.items():
                case = f"{'rows' if whole_rows else 'cells'}, runs of {length}"
                errors.setdefault(method, {})[case] = tasks.table_error(truth, holed, filled)
    show(errors)


def adult(data):
    """Fill all of adult; then fit on part of it, and fill the rest as new rows."""
    truth, holed = tasks.table_task(table_paths(data)["adult"], rows=50_000)
    fillin.Imputer().fit(holed[:500]).transform(holed[:5])
    filled, seconds = fastest(lambda: fillin.impute(holed), 1)
    print(f"all rows: {seconds:.1f} s, error {tasks.table_error(truth, holed, filled):.4f}")
    imputer = fillin.Imputer()
    own = imputer.fit_transform(holed[:35_000])
    print(f"training rows: {tasks.table_error(truth[:35_000], holed[:35_000], own):.4f}")
    new = imputer.transform(holed[35_000:])
    print(f"new rows: {tasks.table_error(truth[35_000:], holed[35_000:], new):.4f}")
    imputer.fit(holed)
    times = [fastest(lambda r=row: imputer.transform(holed[r : r + 1]))[1] for row in range(100)]
    print(f"one row: median {1000 * np.median(times):.1f} ms, slowest {1000 * max(times):.1f} ms")
    for where, amount in megabytes(imputer).items():
        print(f"model {where}: {amount:.1f} MB")


def width(data):
    """Compare the cost a cell of a wide table, spam, with that of a long one, protein."""
    costs = {}
    for name in ("spam", "protein"):
        holed = tasks.published_task(data / f"published/{name}.csv.gz")[1]
        costs[name] = 1e6 * fastest(lambda h=holed: fillin.impute(h), 2, 30)[1] / holed.size
        print(f"{name}: {costs[name]:.1f} microseconds a cell")
    print(f"ratio {costs['spam'] / costs['protein']:.2f}")


def size(data):
    """Weigh an `Imputer` that was fitted on 1,000 rows of 9 columns, in megabytes."""
    results = {}
    for path in ("tables/abalone", "tables/california_housing", "published/protein"):
        holed = tasks.table_task(data / f"{path}.csv.gz", rows=1000)[1]
        results[Path(path).name] = megabytes(fillin.Imputer().fit(holed))
    show(pd.DataFrame(results).T)


def text(data):
    """Hide each fifth of a column in turn, and fill it with or without text and the rows' order."""
    shop = pd.read_csv(data / "events/online-retail-items.csv.gz")
    titanic = fillin.read(data / "wild/titanic3.xls")[["name", "sex", "age", "pclass", "fare"]]
    for frame, column, words in ((shop, "price", "title"), (titanic, "sex", "name")):
        fifth, truth = np.random.default_rng(0).permutation(len(frame)) % 5, frame[column]
        for settings in ({"ignore": words, "time": False}, {"time": False}, {}):
            filled = truth.copy()
            for turn in range(5):
                holed = frame.assign(**{column: truth.mask(fifth == turn)})
                fills = fillin.impute(holed, estimate="median", **settings)[column]
                filled = filled.mask(fifth == turn, fills)
            misses = (filled - truth).abs() if column == "price" else filled != truth
            print(f"{column}, {settings}: {misses.mean():.3f}")


def megabytes(imputer):
    with tempfile.TemporaryDirectory() as folder:
        fillin.save(imputer, path := Path(folder, "model"))
        return {"in memory": len(pickle.dumps(imputer)) / 1e6, "saved": path.stat().st_size / 1e6}


def show(results):
    frame = pd.DataFrame(results)
    frame.loc["mean"] = frame.mean()
    print(frame.round(4).to_string())


def main():
    every = estimates, published, masks, best, intervals, few_rows, series, adult, width, size
    parts = {part.__name__: part for part in (*every, text)}
    parser = command_line(__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.data)


if __name__ == "__main__":
    main()
