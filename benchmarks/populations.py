"""How often the default draws' 95% intervals hold a real table's own coefficients.

A run samples 500 of the table's rows. Three covariates at most lose about 30% of their cells, more
of them where the outcome is high. `impute_many` is not told of the analysis.
"""

import warnings

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from harness import command_line, table_paths

import fillin

ROWS = 500
# A table's outcome, its analysis, and the covariates that get gaps.
ANALYSES = {
    "california_housing": (
        "median_house_value",
        "np.log({}) ~ np.log(median_income) + housing_median_age + latitude + longitude",
        ["median_income", "latitude", "housing_median_age"],
    ),
    "diamonds": (
        "price",
        "np.log({}) ~ np.log(carat) + depth + C(color)",
        ["carat", "depth", "color"],
    ),
    "adult": ("hours_per_week", "{} ~ age + I(age**2) + C(sex)", ["age", "sex"]),
    "abalone": (
        "rings",
        "{} ~ length + whole_weight + shell_weight",
        ["length", "whole_weight", "shell_weight"],
    ),
}


def regress(formula, table):
    return smf.ols(formula, table).fit(cov_type="HC3")


def one_run(population, outcome, formula, covariates, seed):
    """Return the pooled table, with each interval's width over that without gaps."""
    rng = np.random.default_rng(seed)
    whole = population.take(rng.choice(len(population), ROWS, False)).reset_index(drop=True)
    chances = 1 / (1 + np.exp(2.73 - 3.46 * whole[outcome].rank(pct=True)))
    holed = whole.copy()
    for name in covariates:
        holed[name] = whole[name].mask(rng.random(ROWS) < chances)
    copies = fillin.impute_many(holed, m=10, random_state=seed)
    pooled = fillin.pool([regress(formula, copy) for copy in copies]).set_index("term")
    return pooled.assign(width=(pooled.high - pooled.low) / (3.92 * regress(formula, whole).bse))


def main():
    parser = command_line(__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first run's seed")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(arguments.first, arguments.first + arguments.runs)
    for name, (outcome, shape, covariates) in ANALYSES.items():
        population, formula = pd.read_csv(table_paths(arguments.data)[name]), shape.format(outcome)
        runs = pd.concat(one_run(population, outcome, formula, covariates, seed) for seed in seeds)
        true = regress(formula, population).params[runs.index].to_numpy()
        runs = runs.assign(held=(runs.low <= true) & (true <= runs.high), miss=runs.estimate - true)
        terms = runs.groupby("term")
        coverage, bias = terms.held.mean(), terms.miss.mean().abs() / terms.miss.std(ddof=0)
        print(f"{name}: least coverage {coverage.min():.2f}, ", end="")
        print(f"largest bias {bias.max():.2f}, median width {runs.width.median():.2f}", flush=True)


if __name__ == "__main__":
    main()
