"""How often 95% intervals hold the true coefficients, on simulated tables with gaps.

An outcome y depends on a number x, a label g of three values and a complete number z. Each of x
and g loses 30% of its cells: completely at random, or more often where y is high.
"""

import argparse

import numpy as np
import pandas as pd
from harness import fill_in_r
from originals import DEFAULT_CALLS
from scipy import stats
from scipy.special import expit

import fillin

DRAWS = "auto", "pmm", "norm", "emb"
TERMS = {"intercept": -0.3, "x": 0.5, "g=1": 0.6, "g=2": -0.5, "z": 0.4}
TRUE = np.array(list(TERMS.values()))
Y, X, G, Z = range(4)


def design(table: np.ndarray) -> np.ndarray:
    labels = table[:, G]
    return np.column_stack(
        [np.ones(len(table)), table[:, X], labels == 1, labels == 2, table[:, Z]]
    )


def simulate(rows: int, logistic: bool, mar: bool, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a table, complete and with gaps."""
    rng = np.random.default_rng([seed, logistic, mar])
    table = np.zeros((rows, 4))
    table[:, G] = rng.choice(3, rows, p=[0.4, 0.35, 0.25])
    table[:, Z] = rng.normal(size=rows) + 0.5 * (table[:, G] == 1)
    table[:, X] = rng.normal(size=rows) + 0.5 * table[:, Z] + 0.5 * (table[:, G] == 2)
    score = design(table) @ TRUE
    table[:, Y] = rng.random(rows) < expit(score) if logistic else score + rng.normal(size=rows)
    risk = stats.zscore(table[:, Y]) if mar else np.zeros(rows)
    holed = table.copy()
    for column in (X, G):
        keys = risk + rng.logistic(size=rows)
        holed[keys > np.quantile(keys, 0.7), column] = np.nan
    return table, holed


def regress(table: np.ndarray, logistic: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the estimates and their variances. statsmodels would take ten times as long."""
    terms, outcome = design(table), table[:, Y]
    if not logistic:
        inverse = np.linalg.inv(terms.T @ terms)
        estimates = inverse @ (outcome @ terms)
        noise = ((outcome - terms @ estimates) ** 2).sum() / (len(table) - len(TRUE))
        return estimates, noise * inverse.diagonal()
    estimates = np.zeros(len(TRUE))
    for _ in range(5):
        chances = expit(terms @ estimates)
        inverse = np.linalg.inv(terms.T * (chances * (1 - chances)) @ terms)
        estimates = estimates + inverse @ ((outcome - chances) @ terms)
    return estimates, inverse.diagonal()


def covers(tables: list[np.ndarray], logistic: bool) -> np.ndarray:
    """Analyse one table, or pool several; tell which intervals hold the truth."""
    estimates, variances = zip(*(regress(table, logistic) for table in tables), strict=True)
    df = len(tables[0]) - len(TRUE)
    if len(tables) == 1:
        return abs(estimates[0] - TRUE) <= stats.t.ppf(0.975, df) * np.sqrt(variances[0])
    pooled = fillin.pool(estimates, variances, df=df)
    return (pooled["low"].to_numpy() <= TRUE) & (pooled["high"].to_numpy() >= TRUE)


def treat(
    arm: str, pair: tuple[np.ndarray, np.ndarray], labels: list[int], m: int, seed: int
) -> list:
    """Return the tables that an arm analyses."""
    complete, holed = pair
    if arm == "no gaps":
        return [complete]
    options = {"categorical": labels, "random_state": seed, "n_jobs": 1}
    if arm == "listwise" or arm.startswith("single "):
        return [fillin.impute(holed, arm.removeprefix("single "), **options)]
    return list(fillin.impute_many(holed, m, arm, **options))


def treat_in_r(method: str, tables: list[np.ndarray], labels: list[int], m: int) -> np.ndarray:
    """Return mice's imputations of the same tables, (runs, m, rows, 4)."""
    package, call = DEFAULT_CALLS[method]
    each = call.replace("m = 1", f"m = {m}").removesuffix(")") + ', "long")[names(x)]'
    factors = "; ".join(f"x[[{column + 1}]] <- factor(x[[{column + 1}]])" for column in labels)
    runs = f"split(x, rep(1:{len(tables)}, each = {len(tables[0])}))"
    script = f"{factors}; do.call(rbind, lapply({runs}, function(x) {each}))"
    filled, _ = fill_in_r(package, script, pd.DataFrame(np.vstack(tables)), 1, timeout=7200)
    return filled.to_numpy(float).reshape(len(tables), m, -1, 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("-m", type=int, default=10)
    parser.add_argument("--analyses", nargs="+", default=["linear", "logistic"])
    parser.add_argument("--mechanisms", nargs="+", default=["mcar", "mar"])
    parser.add_argument(
        "--arms",
        nargs="+",
        default=["no gaps", "listwise", "single gaussian", "single pmm", *DRAWS],
        help="'mice pmm' and 'mice norm' run R on the same tables",
    )
    options = parser.parse_args()
    print(f"{'':34}", *(f"{term:>9}" for term in TERMS))
    for analysis in options.analyses:
        logistic = analysis == "logistic"
        labels = [Y, G] if logistic else [G]
        for mechanism in options.mechanisms:
            seeds = range(options.runs)
            pairs = [simulate(options.rows, logistic, mechanism == "mar", seed) for seed in seeds]
            for arm in options.arms:
                if arm.startswith("mice "):
                    holed = [pair[1] for pair in pairs]
                    runs = treat_in_r(arm.removeprefix("mice "), holed, labels, options.m)
                else:
                    runs = (treat(arm, pairs[seed], labels, options.m, seed) for seed in seeds)
                shares = np.mean([covers(tables, logistic) for tables in runs], axis=0)
                title = f"{analysis:9}{mechanism:5}{arm:20}"
                print(title, *(f"{share:9.1%}" for share in shares), flush=True)


if __name__ == "__main__":
    main()
