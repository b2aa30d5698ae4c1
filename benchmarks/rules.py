"""Rules: whether fills break any, how often one harms or is found by chance, and their cost."""

import time
import warnings
from collections import Counter
from itertools import combinations, permutations

import corpus
import numpy as np
import pandas as pd
import tasks
from harness import command_line, table_paths

import fillin
from fillin.core.runtime import start
from fillin.data.frames.frame import Frame
from fillin.data.tables.schema import TableOptions, to_table
from fillin.imputation.prepared import Prepared
from fillin.rules.finding import find_all
from fillin.rules.possible_values import PossibleValues
from fillin.rules.ruleset import RuleSet


def half_unit(column):
    """Half of the last decimal place that a column uses."""
    return next(
        (10.0**-d / 2 for d in range(10) if np.allclose(column.round(d), column, 1e-13, 0)), 0
    )


def true_rules(truth):
    """Yield (text, test) for what all true rows obey, by brute force and without fillin."""
    numbers = truth.select_dtypes("number")
    half = {name: half_unit(numbers[name]) for name in numbers}
    x = {name: numbers[name].to_numpy() for name in numbers}
    for a in x:
        if half[a] == 0.5:
            yield f"{a} is whole", lambda t, a=a: t[a] % 1 == 0
    for a, b in permutations(x, 2):
        if (x[a] >= x[b]).all() and x[a].min() < x[b].max():
            yield f"{a} >= {b}", lambda t, a=a, b=b: t[a] >= t[b]
        for k in (2, 3, 4, 10):
            slack = 1.001 * (half[a] + k * half[b])
            if (np.abs(x[a] - k * x[b]) <= slack).all() and slack < x[a].std() / 10:
                yield (
                    f"{a} = {k} {b}",
                    lambda t, a=a, b=b, k=k, s=slack: (t[a] - k * t[b]).abs() <= s,
                )
    for c in x:
        for a, b in combinations([name for name in x if name != c], 2):
            slack = 1.001 * (half[a] + half[b] + half[c]) + 1e-7
            near = abs(x[a][0] + x[b][0] - x[c][0]) <= slack < min(x[a].std(), x[b].std()) / 10
            if near and (np.abs(x[a] + x[b] - x[c]) <= slack).all():
                yield (
                    f"{c} = {a} + {b}",
                    lambda t, a=a, b=b, c=c, s=slack: (t[a] + t[b] - t[c]).abs() <= s,
                )
    if "bmi" in x:
        slack = (truth.bmi - 1e4 * truth.wt / truth.ht**2).abs().max()
        yield "bmi", lambda t: (t.bmi - 1e4 * t.wt / t.ht**2).abs() <= slack
    for key, other in permutations(truth, 2):
        if truth[key].nunique() < len(truth) / 2 and truth.groupby(key)[other].nunique().max() == 1:
            yield (
                f"{key} determines {other}",
                lambda t, k=key, o=other: t.groupby(k)[o].transform("nunique") == 1,
            )


def seconds_for_rules(frame, filled):
    """The time to find the rules, to apply them to the known cells, and to correct some fills."""
    rows, best = to_table(frame, TableOptions(), timed=True), np.inf
    guesses = rows.schema.encode(Frame(filled)).values
    for _ in range(1 if frame.size > 5e5 else 3):
        with start(n_jobs=1):
            began = time.process_time()
            prepared = Prepared.under(RuleSet.learnt(find_all(rows), rows), rows)
            prepared.obey(guesses)
            prepared.cautions(first=0)
            best = min(best, time.process_time() - began)
    return best


def on_tables(arguments):
    results = {}
    for name, path in table_paths(arguments.data).items():
        truth, holed = tasks.table_task(path)
        if not results:
            fillin.impute(holed)
        rules, row = list(true_rules(truth)), {}
        for infer, suffix in ((False, " without"), (True, "")):
            began = time.process_time()
            filled = fillin.impute(holed, infer_rules=infer, estimate=arguments.estimate, n_jobs=1)
            row["seconds" + suffix] = time.process_time() - began
            if not infer:
                row["rules"] = seconds_for_rules(holed, filled)
            broken = {text: int((~test(filled)).sum()) for text, test in rules}
            row["error" + suffix] = tasks.table_error(truth, holed, filled)
            row["broken" + suffix] = sum(broken.values())
        if row["broken"]:
            print(name, list((+Counter(broken)).items())[:8])
        results[name] = {"true rules": len(rules), **row}
    table = pd.DataFrame(results).T
    table.loc["mean"] = table.mean()
    table["share"] = table["rules"] / table["seconds without"]
    print(table.round(4).to_string())


def on_corpus(arguments):
    """Count the columns that found rules make 30% and 0.1 worse or better, where gaps are runs."""
    errors = {}
    for path in sorted(arguments.data.glob("corpus/*.csv.gz")):
        truth = pd.read_csv(path).replace([np.inf, -np.inf], np.nan)
        hidden = corpus.choose_cells(truth, "runs")
        holed = truth.astype({name: object for name in hidden if truth[name].dtype == bool})
        holed[hidden.columns] = holed[hidden.columns].mask(hidden)
        fills = [fillin.impute(holed, infer_rules=on, n_jobs=1) for on in (False, True)]
        for name in hidden.columns[hidden.sum() >= corpus.FEWEST_CELLS]:
            if len(known := holed[name].dropna()):
                errors[path.name, name] = [
                    corpus.error_ratio(truth[name], known, each[name][hidden[name]])
                    for each in fills
                ]
    table = pd.DataFrame(errors, index=["plain", "ruled"]).T.dropna()
    worse = table.eval("ruled > 1.3 * plain and ruled > plain + 0.1")
    better = table.eval("plain > 1.3 * ruled and plain > ruled + 0.1")
    print(table[worse].round(2), table.mean().round(4), sep="\n")
    print(f"Of {len(table)} columns, {worse.sum()} are worse and {better.sum()} better.")


def without_rules(seed):
    """A table of related columns of many kinds, with gaps completely at random or at random."""
    rng = np.random.default_rng(seed)
    rows, width = int(np.exp(rng.uniform(np.log(20), np.log(5000)))), rng.integers(3, 16)
    loadings = rng.normal(size=(rng.integers(1, 4), width)) * rng.choice([0, 0.5, 1, 1.5])
    latent = rng.normal(size=(rows, len(loadings))) @ loadings + rng.normal(size=(rows, width))
    latent /= latent.std(axis=0)
    shapes = [
        lambda z: z,
        lambda z: (rng.uniform(0, 100) + rng.uniform(1, 20) * z).round(rng.integers(1, 4)),
        lambda z: np.exp(rng.uniform(0, 4) + rng.uniform(0.2, 1) * z).round(2),
        lambda z: (50 + 12 * z).round(),
        lambda z: rng.poisson(np.exp(rng.uniform(0, 2) + z / 2)),
        lambda z: (3 + z).round().clip(1, 5),
        lambda z: (z > rng.normal(0, 0.5)) * 1.0,
        lambda z: np.array(list("abcdef"))[
            np.digitize(z, np.sort(rng.normal(size=rng.integers(1, 6))))
        ],
    ]
    frame = pd.DataFrame({f"x{j}": shapes[rng.integers(8)](z) for j, z in enumerate(latent.T)})
    slope, rate = rng.choice([0, 0, 1, 2]), rng.uniform(0.05, 0.35)
    odds = np.exp(slope * latent[:, :1] * rng.choice([-1, 1], width)) * rate / (1 - rate)
    hidden = rng.random(frame.shape) < odds / (1 + odds)
    hidden[:, 0] &= not slope
    return frame.mask(hidden)


def by_chance(arguments):
    found, changed = Counter(), 0
    for seed in range(arguments.first, arguments.first + arguments.tables):
        frame = without_rules(seed)
        with start():
            rules = find_all(to_table(frame, TableOptions(), timed=True))
        rules = [rule for rule in rules if not isinstance(rule, PossibleValues)]
        found.update({type(rule).__name__ for rule in rules} | {"any" for _ in rules})
        if rules:
            plain, ruled = (fillin.impute(frame, infer_rules=on, n_jobs=1) for on in (False, True))
            if not plain.equals(ruled):
                changed += 1
                print(seed, frame.shape, [str(rule) for rule in rules[:4]])
    print(f"Of {arguments.tables} tables, a rule changed a fill in {changed}. Found: {dict(found)}")


def on_sizes(arguments):
    rng = np.random.default_rng(0)
    for rows, width in (
        (200, 8),
        (1000, 20),
        (2000, 160),
        (500, 2000),
        (50_000, 20),
        (500_000, 20),
    ):
        latent = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, width)) + rng.normal(
            size=(rows, width)
        )
        kinds = {
            "smooth": latent + rng.normal(size=width),
            "1 to 5": (3 + latent / 2).round().clip(1, 5),
            "meters": np.exp(rng.normal(3, 1, (rows, 1)) + rng.normal(size=width) + latent / 15),
        }
        for kind, values in kinds.items():
            frame = pd.DataFrame(np.where(rng.random(values.shape) < 0.1, np.nan, values))
            seconds = seconds_for_rules(frame, frame.fillna(pd.DataFrame(values)))
            print(f"{rows:>9,} x {width:<5} {kind:7} {seconds:.3f} s")


def main():
    parts = {"tables": on_tables, "harm": on_corpus, "chance": by_chance, "sizes": on_sizes}
    parser = command_line(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--tables", type=int, default=1000, help="how many to generate")
    parser.add_argument("--first", type=int, default=0, help="the first one's seed")
    parser.add_argument("--estimate", choices=["mean", "median"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fillin.FillinWarning)
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
