"""NDCG@10 of the default lists beside implicit's ALS, and how long lists take."""

import warnings

import numpy as np
from harness import command_line, fastest, load_tasks

import fillin


def quality(tasks, path):
    train, test = tasks.ratings_task(path)
    ratings = train[["user", "item", "rating"]]
    model = fillin.Recommender().fit(ratings)
    lists, first = fastest(model.recommend, repeats=1)
    _, again = fastest(model.recommend)
    implicit = fillin.Recommender().fit(train[["user", "item"]]).recommend()
    scores = {
        "default": lists,
        "rating column dropped": implicit,
        "by predicted rating": model.recommend(rank_by="rating"),
    }
    print(f"{path.name}")
    for name, found in scores.items():
        print(f"  NDCG@10, {name}: {tasks.ndcg_at_10(found, test):.4f}")
    user = train.user[0]
    own = dict(
        zip(*ratings.loc[ratings.user == user, ["item", "rating"]].T.to_numpy(), strict=True)
    )
    _, one = fastest(lambda: model.recommend(user), repeats=50)
    _, new = fastest(lambda: model.recommend_new(own), repeats=50)
    print(f"  top 10 for all: {again:.2f} s ({first:.2f} s the first time, with the take-up model)")
    print(f"  one user: {one * 1000:.1f} ms; a new user: {new * 1000:.1f} ms")


def fold_in(tasks, path):
    """Compare the errors for a tenth of the users, when fitted and when folded in."""
    train, test = (part[["user", "item", "rating"]] for part in tasks.ratings_task(path))
    late = train.user.drop_duplicates().sample(frac=0.1, random_state=0)
    is_late = train.user.isin(late)
    early = fillin.Recommender().fit(train[~is_late])
    folded = early.recommend_new(train[is_late], n=None, rank_by="rating").merge(test)
    refit = fillin.Recommender().fit(train).predict(folded.user, folded.item)
    errors = [
        np.sqrt(np.mean((guess - folded.rating) ** 2)) for guess in (folded.predicted_rating, refit)
    ]
    print(f"  RMSE folded in {errors[0]:.4f}, refitted {errors[1]:.4f}")


def main():
    parser = command_line(__doc__)
    parser.add_argument("--sets", default="ml-100k,ml-1m")
    parser.add_argument("--fold-in", action="store_true", help="measure that instead")
    arguments = parser.parse_args()
    tasks = load_tasks(arguments.data)
    warnings.simplefilter("ignore", fillin.FillinWarning)
    fillin.Recommender().fit(fillin.datasets.ratings(200, 100)).recommend()
    for name in arguments.sets.split(","):
        measure = fold_in if arguments.fold_in else quality
        measure(tasks, arguments.data / "ratings" / f"{name}.csv.gz")


if __name__ == "__main__":
    main()
