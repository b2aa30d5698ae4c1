"""`fillin demo`."""

from typing import Any

from fillin.cli.console import console, print_table, say

_LIST_LENGTH = 5
_CANDIDATES = ("auto", "missforest", "gaussian", "knn", "pmm")


def demo() -> None:
    """Fill a real table, recommend from generated ratings, and compare methods.

    Needs no file and no network.
    """
    truth = _wines()
    _fill(truth)
    _recommend()
    _compare(truth)
    say("\nNow try your own: fillin impute data.csv -o filled.csv", style="bold")


def _wines() -> Any:
    from sklearn.datasets import load_wine

    wines, cultivars = load_wine(return_X_y=True, as_frame=True)
    return wines.assign(cultivar=cultivars.map(dict(enumerate("ABC"))))


def _fill(truth: Any) -> None:
    import numpy as np

    import fillin

    say("1. Fill a table", style="bold")
    holed = fillin.ampute(truth, rate=0.2)
    hidden = holed.isna()
    say(
        f"{len(truth)} Italian wines (UCI, bundled with scikit-learn), with "
        f"{hidden.sum().sum()} of their {truth.size:,} cells hidden. Errors on those cells:\n"
    )
    fills = [fillin.impute(holed, "mean"), fillin.impute(holed)]

    def error(filled: Any, name: str) -> str:
        true, guess = truth[name][hidden[name]], filled[name][hidden[name]]
        if name == "cultivar":
            return f"{(true != guess).mean():.0%} wrong"
        return f"{np.sqrt(np.mean((true - guess) ** 2)):.3g}"

    rows = [[name, *(error(filled, name) for filled in fills)] for name in truth]
    print_table(["column (RMSE)", "mean or mode", "fillin"], rows)


def _recommend() -> None:
    import numpy as np

    import fillin

    say("\n2. Recommend", style="bold")
    ratings = fillin.datasets.ratings(users=600, items=300)
    test = ratings.sample(frac=0.1, random_state=0)
    train = ratings.drop(test.index)
    test = test[test["user"].isin(train["user"]) & test["item"].isin(train["item"])]
    plain, model = (fillin.Recommender(name).fit(train) for name in ("item-mean", "auto"))
    errors = [
        np.sqrt(np.mean((each.predict(test["user"], test["item"]) - test["rating"]) ** 2))
        for each in (model, plain)
    ]
    user = train["user"].iloc[0]
    say(
        f"{len(train):,} generated ratings. On {len(test):,} others, the RMSE is {errors[0]:.2f}, "
        f"against {errors[1]:.2f} for each item's mean.\nUser {user}'s list:\n"
    )
    top = model.recommend(user, n=_LIST_LENGTH)
    rows = [[row.rank, row.item, f"{row.predicted_rating:.1f}"] for row in top.itertuples()]
    print_table(["rank", "item", "predicted rating"], rows)


def _compare(truth: Any) -> None:
    import fillin

    say("\n3. See which method to trust", style="bold")
    fillin.compare({"wine": truth}, _CANDIDATES, repeats=5, resume=False).show(console())
