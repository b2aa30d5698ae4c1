"""The peers of ranking.py, which runs this file in the peers' own Python.

Usage: ranking_peers.py als|user-knn FOLDER. It reads train.csv and test.csv there.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def als(train, test, folder):
    """Write the top-10 lists of six settings of implicit's ALS."""
    from implicit.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    (rows, users), (columns, items) = pd.factorize(train.user), pd.factorize(train.item)
    taken = csr_matrix((np.ones(len(train), np.float32), (rows, columns)))
    for factors in (16, 32, 64):
        for penalty in (1, 20):
            model = AlternatingLeastSquares(factors, penalty, alpha=2, random_state=0)
            model.fit(taken, show_progress=False)
            best, _ = model.recommend(np.arange(len(users)), taken, N=10)
            lists = pd.DataFrame({"user": users.repeat(10), "item": items[best.ravel()]})
            lists.to_csv(folder / f"lists-{factors}-{penalty}.csv", index=False)


def user_knn(train, test, folder):
    """Print the RMSE of Surprise's Pearson kNN, and its seconds to fit and predict."""
    from surprise import Dataset, KNNBasic, Reader

    reader = Reader(rating_scale=(train.rating.min(), train.rating.max()))
    start = time.perf_counter()
    model = KNNBasic(k=5, sim_options={"name": "pearson"}, verbose=False)
    model.fit(Dataset.load_from_df(train, reader).build_full_trainset())
    guesses = [model.predict(*pair).est for pair in zip(test.user, test.item, strict=True)]
    print(np.sqrt(np.mean((guesses - test.rating) ** 2)), time.perf_counter() - start)


if __name__ == "__main__":
    place = Path(sys.argv[2])
    peer = {"als": als, "user-knn": user_knn}[sys.argv[1]]
    peer(pd.read_csv(place / "train.csv"), pd.read_csv(place / "test.csv"), place)
