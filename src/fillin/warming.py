"""Compile every kernel ahead of its first use."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from fillin import datasets
from fillin.core.errors import FillinWarning
from fillin.files.reading import read
from fillin.imputation.imputer import Imputer
from fillin.imputation.multiple.draws import impute_many
from fillin.methods.registry import all_methods
from fillin.recommendation.recommender import Recommender


def warm_up() -> None:
    """Compile and cache all kernels, so that no later call waits for the compiler.

    Call it while building a container image. The cache serves processors of the same kind; it
    lives beside the package, or in the folder that `NUMBA_CACHE_DIR` names.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FillinWarning)
        _fill_tables()
        _recommend()
        _read_a_large_file()


def _fill_tables() -> None:
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(120, 1)) + rng.normal(size=(120, 4))
    frame = pd.DataFrame(numbers[:, :2]).assign(
        flag=numbers[:, 2] > 0, band=pd.qcut(numbers[:, 3], 3, list("abc"))
    )
    frame = frame.mask(rng.random(frame.shape) < 0.2)
    for method in all_methods():
        if not method.drops_rows:
            Imputer(method).fit(frame).transform(frame)
        if method.draws:
            impute_many(frame, 2, method)
    Imputer(infer_rules=False).fit(pd.concat([frame] * 3))  # Rows that recur become donors.
    impute_many(frame, 2)
    visits = frame.assign(subject=np.arange(120) // 4, day=rng.random(120))
    impute_many(visits, 2, group="subject", time="day", sweeps=2)
    Imputer(time="step", effort="fast").fit(frame.assign(step=range(len(frame))))


def _recommend() -> None:
    dense, sparse = datasets.ratings(60, 20, 900), datasets.ratings(200, 150, 1500)
    dense, sparse = (each.drop(columns="timestamp") for each in (dense, sparse))
    methods = [each.name for each in all_methods() if each.suits_items]
    for ratings in (dense, sparse, sparse.drop(columns="rating")):
        for method in methods if "rating" in ratings else ["auto"]:
            model = Recommender(method).fit(ratings)
            model.recommend()
            model.estimate(ratings["user"], ratings["item"])
            model.recommend_new(ratings.head(5))
            model.similar_items()
    Recommender(effort="fast").fit(datasets.ratings(200, 600, 6000), time=False).recommend()
    events = datasets.ratings(200, 600, 2000)
    catalogue = pd.DataFrame({"item": np.arange(1, 611), "genre": np.arange(610) % 7})
    people = pd.DataFrame({"user": np.arange(1, 201), "group": np.arange(200) % 2})
    model = Recommender("bias").fit(events, items=catalogue, users=people)
    model.recommend(max_per={"genre": 2})
    model.update(events.tail(5).assign(item=700)).explain(1)


def _read_a_large_file() -> None:
    """Small files are split without compiling."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        path.write_text("a,b\n" + "1.25,2\n" * 10_000)
        read(path)
