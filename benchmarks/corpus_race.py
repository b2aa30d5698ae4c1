"""`auto` beside R's missForest on the corpus, with cells hidden at random: error and time."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from corpus import FEWEST_CELLS, choose_cells, error_ratio, is_number, read_corpus
from harness import PeerError, command_line, fastest, fill_in_r
from originals import DEFAULT_CALLS

import fillin

MOST_LEVELS = 53  # missForest refuses more.
LARGE = 10_000  # Cells, from which a table's cost for each is compared.


def as_both_take_it(table):
    """Keep the numbers and the categories, under labels that R reads back as they were."""
    columns = {}
    for name, column in table.items():
        if is_number(column):
            columns[name] = column.astype(float)
        elif 2 <= column.nunique() <= MOST_LEVELS:
            codes = pd.Series(column.factorize()[0], column.index)
            columns[name] = ("c" + codes.astype(str)).where(column.notna())
    return pd.DataFrame(columns)


def race(truth):
    hidden = choose_cells(truth, "random")
    holed = truth.mask(hidden.reindex(columns=truth.columns, fill_value=False))
    scored = hidden.columns[hidden.sum() >= FEWEST_CELLS]
    row = {"cells": truth.size}
    results = {
        "auto": fastest(partial(fillin.impute, holed), 2, 0.5),
        "R": fill_in_r(*DEFAULT_CALLS["missforest"], holed, repeats=1, timeout=300),
    }
    for side, (filled, seconds) in results.items():
        errors = [
            error_ratio(truth[name], holed[name].dropna(), filled[name][hidden[name]])
            for name in scored
        ]
        row |= {f"{side} error": np.nanmean(errors), f"{side} seconds": seconds}
    return row


def main():
    parser = command_line(__doc__)
    parser.add_argument("--every", type=int, default=1, help="take only every nth table")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    fillin.warm_up()
    rows = {}
    for name, table in read_corpus(arguments.data, arguments.every):
        try:
            rows[name] = race(as_both_take_it(table))
        except PeerError as error:
            print(f"{name} is left out. {error}", flush=True)
    runs = pd.DataFrame(rows).T
    runs["times faster"] = ratios = runs["R seconds"] / runs["auto seconds"]
    print(runs.round(3).to_string(), runs.mean().round(3).to_string(), sep="\n\n")
    in_all = runs["R seconds"].sum() / runs["auto seconds"].sum()
    print(f"Times faster: {in_all:.1f} in all, {ratios.median():.1f} on the median table, ", end="")
    print(f"and at least {ratios.min():.1f}")
    costs = (runs["auto seconds"] / runs["cells"])[runs["cells"] >= LARGE]
    print(f"The dearest cell, over the median one: {costs.max() / costs.median():.1f}")


if __name__ == "__main__":
    main()
