"""Which form of Mahalanobis's distance is better, and whether it beats Euclid's among outliers.

Every arm takes the mean of ten neighbours, so that only the distance differs. An error of 1 is
that of mean filling.
"""

import numpy as np
import pandas as pd
from harness import command_line, load_tasks, table_paths

import fillin
from fillin.methods import KNN, Mahalanobis

ARMS = {
    "knn, unscaled": KNN(scale=False),
    "knn": KNN(),
    "mahalanobis, published": Mahalanobis(k=10, donor="mean", distance="published"),
    "mahalanobis, corrected": Mahalanobis(k=10, donor="mean"),
}
ROWS, COLUMNS, REPEATS = 750, 12, 10


def on_public_tables(tasks, paths):
    for rate in (0.1, 0.3, 0.6, 0.85):
        for path in paths.values():
            truth, holed = tasks.table_task(path, rows=ROWS, rate=rate)
            errors = {
                arm: tasks.table_error(truth, holed, fillin.impute(holed, method))
                for arm, method in ARMS.items()
            }
            yield {"hidden": rate, **errors}


def among_outliers(tasks):
    """Three factors and noise, in units from 0.01 to 1000. Outliers lie 10 to 20 deviations out.

    A fifth of the cells is hidden. Outliers strike every other column, and the rest are scored:
    so they mislead the distance, but are not copied themselves.
    """
    for scales in ("equal", "mixed"):
        for share in (0, 0.01, 0.05):
            for seed in range(REPEATS):
                rng = np.random.default_rng(seed)
                clean = rng.normal(size=(ROWS, 3)) @ rng.normal(size=(3, COLUMNS))
                clean += rng.normal(scale=0.5, size=clean.shape)
                clean /= clean.std(axis=0)
                jumps = rng.choice([-1, 1], clean.shape) * rng.uniform(10, 20, clean.shape)
                jumps[:, 1::2] = 0
                dirty = clean + jumps * (rng.random(clean.shape) < share)
                units = np.logspace(-2, 3, COLUMNS) if scales == "mixed" else 1
                truth = pd.DataFrame(clean * units).iloc[:, 1::2]
                holed = pd.DataFrame(dirty * units).mask(rng.random(clean.shape) < 0.2)
                errors = {
                    arm: tasks.table_error(truth, holed, fillin.impute(holed, method))
                    for arm, method in ARMS.items()
                }
                yield {"scales": scales, "outliers": share, **errors}


if __name__ == "__main__":
    data = command_line(__doc__).parse_args().data
    tasks = load_tasks(data)
    public = pd.DataFrame(on_public_tables(tasks, table_paths(data)))
    print(public.groupby("hidden").mean().round(3).to_string())
    generated = pd.DataFrame(among_outliers(tasks))
    print(generated.groupby(["scales", "outliers"]).mean().round(3).to_string())
