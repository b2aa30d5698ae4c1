"""Lists on splits in time: their NDCG@10, new items, repeats, attributes, updates and speed."""

import resource
import time
import warnings

import numpy as np
import pandas as pd
import tasks
from harness import command_line, fastest
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize

import fillin

FILES = {
    **{name: f"events/{name}" for name in ("beauty", "toys", "lastfm", "online-retail")},
    "ml-100k": "ratings/ml-100k",
    "movietweetings": "ratings/movietweetings-100k",
}
SPLITS = (
    "beauty:last,beauty:last:items,toys:last,lastfm:last,ml-100k:last,ml-100k:time,"
    "movietweetings:last,movietweetings:time,online-retail:time"
)
DAY = 86_400


def path_of(data, name):
    return data / f"{FILES[name]}.csv.gz"


def attributes(data, name, side="items"):
    return pd.read_csv(data / "events" / f"{name}-{side}.csv.gz", dtype={"item": str})


def ndcg(data, arguments):
    for task in arguments.splits.split(","):
        name, split, *described = task.split(":")
        train, test = tasks.events_task(path_of(data, name), split)
        items = attributes(data, name) if described else None
        start, cpu = time.perf_counter(), time.process_time()
        lists = fillin.Recommender().fit(train, items=items).recommend()
        seconds = f"{time.perf_counter() - start:.1f} s ({time.process_time() - cpu:.1f} of CPU)"
        print(f"{task}: {tasks.events_ndcg(lists, test):.4f} in {seconds}; {peak()}")


def new_items(data, arguments):
    """Hold out every event of 500 items, and rank those for the users whose last event is one."""
    train, test = tasks.events_task(path_of(data, "beauty"), "last")
    items = attributes(data, "beauty")
    new = items.sample(500, random_state=0).item
    train, test = train[~train.item.isin(new)], test[test.item.isin(new)]
    lists = fillin.Recommender().fit(train, items=items).recommend(test.user, among=new)
    print(f"500 new items of beauty: {tasks.events_ndcg(lists, test):.4f}")


def random_split(data, arguments):
    ratings = pd.read_csv(path_of(data, "ml-100k"))
    train, test = train_test_split(ratings, test_size=0.2, random_state=0)
    model = fillin.Recommender().fit(train)
    ours, plain = model.score(test, threshold=4)["ndcg"], tasks.ndcg_at_10(model.recommend(), test)
    print(f"ml-100k, a random fifth: score {ours:.4f}; the lists for what comes next {plain:.4f}")


def baskets(data, arguments):
    """Hide one item of each basket of 3 to 30 in the latest tenth, and look for it among ten."""
    events = pd.read_csv(path_of(data, "online-retail"), dtype={"item": str}).drop_duplicates()
    events["cart_of"] = events.groupby(["user", "timestamp"]).ngroup()
    later = events.timestamp > events.timestamp.quantile(0.9)
    train, test = events[~later], events[later].sample(frac=1, random_state=0)
    carts = [cart for cart in test.groupby("cart_of").item.agg(list) if 3 <= len(cart) <= 30]
    model = fillin.Recommender().fit(train.drop(columns="cart_of"))
    known = pd.Index(model.items_)
    carts = [(cart[0], known.intersection(cart[1:])) for cart in carts]
    hits = [hidden in set(model.complete_basket(rest).item) for hidden, rest in carts]
    print(f"{len(carts)} baskets: {np.mean(hits):.4f}")
    bought = csr_array((np.ones(len(train), "f4"), (train.cart_of, known.get_indexer(train.item))))
    for penalty in (30, 100, 300, 500):
        inverse = np.linalg.inv(
            (bought.T @ bought).toarray() + penalty * np.eye(len(known), dtype="f4")
        )
        ease = pd.DataFrame(-inverse / inverse.diagonal(), known, known)
        hits = [hidden in ease.loc[rest].sum().drop(rest).nlargest(10) for hidden, rest in carts]
        print(f"EASE on invoices, with a penalty of {penalty}: {np.mean(hits):.4f}")


def similar(data, arguments):
    """Hide 150 products and half of the users. The truth is what shares invoices with each."""
    events = pd.read_csv(path_of(data, "online-retail"), dtype={"item": str})
    events = events[events.timestamp <= events.timestamp.quantile(0.9)]
    items, counts = attributes(data, "online-retail"), events.item.value_counts()
    new = np.random.default_rng(0).choice(counts.index[counts >= 60], 150, replace=False)
    ids, users = (
        pd.Index(items.item),
        events.user.drop_duplicates().sample(frac=0.5, random_state=0),
    )
    old = counts.index.drop(new)
    invoices = events.groupby(["user", "timestamp"]).ngroup()
    bought = csr_array((np.ones(len(events)), (ids.get_indexer(events.item), invoices))).sign()

    def nearest(vectors):
        ours, theirs = (normalize(vectors[ids.get_indexer(side)]) for side in (new, old))
        return old.to_numpy()[np.argsort(-(ours @ theirs.T).toarray())[:, :10]]

    train = events[events.user.isin(users) & events.item.isin(old)]
    lists = fillin.Recommender().fit(train, items=items).similar_items(new, among=old)
    ours = lists.groupby("similar_to").item.agg(list)[new]
    for name, found in (
        ("fillin", ours),
        ("TF-IDF", nearest(TfidfVectorizer().fit_transform(items.title))),
    ):
        hits = [len(set(a) & set(b)) for a, b in zip(found, nearest(bought), strict=True)]
        print(f"{name}: precision at 10 {np.mean(hits) / 10:.3f}")


def repeats(data, arguments):
    """Count every item of the latest tenth, whether or not it is new to the user."""
    events = pd.read_csv(path_of(data, "online-retail"), dtype={"item": str})
    later = events.timestamp > events.timestamp.quantile(0.9)
    train = events[~later]
    test = events[later & events.user.isin(train.user)].drop_duplicates(["user", "item"])
    bought = train.groupby(["user", "item"]).timestamp.agg(["size", "max"]).reset_index()
    most = bought.sort_values(["size", "max"], ascending=False)[["user", "item"]]
    ours = fillin.Recommender().fit(train).recommend(include_seen=True)
    scores = (tasks.events_ndcg(lists, test) for lists in (ours, most))
    print("with repeats: {:.4f}; each user's most bought: {:.4f}".format(*scores))


def ratings(data, arguments):
    names = ["user", "item", "rating", "timestamp"]
    train, test = (
        pd.read_csv(data / f"ratings/ml-100k-u1.{part}.gz", sep="\t", names=names)
        for part in ("base", "test")
    )
    sides = {side: attributes(data, "ml-100k", side) for side in ("items", "users")}
    for label, given in (("timestamps", {}), ("timestamps and attributes", sides)):
        model = fillin.Recommender().fit(train, **given)
        errors = model.predict(test.user, test.item, test.timestamp) - test.rating
        print(f"u1 with {label}: RMSE {np.sqrt(np.mean(errors**2)):.4f}")


def update(data, arguments):
    """Fit without the last day of the training events, and then take that day in."""
    for name in ("movietweetings", "online-retail"):
        train, test = tasks.events_task(path_of(data, name), "time")
        late = train.timestamp > train.timestamp.max() - DAY
        model, _ = timed(lambda events: fillin.Recommender().fit(events), train[~late])
        _, seconds = timed(model.update, train[late])
        refitted, refit = timed(lambda events: fillin.Recommender().fit(events), train)
        ours, theirs = (
            tasks.events_ndcg(one.recommend(test.user), test) for one in (model, refitted)
        )
        print(f"{name}: update {seconds:.2f} s, {ours:.4f}; refit {refit:.2f} s, {theirs:.4f}")


def latency(data, arguments):
    events = pd.read_csv(path_of(data, "beauty"))
    model, _ = timed(fillin.Recommender().fit, events)
    one_list(model, events)


def scale(data, arguments):
    users, items, count = map(int, arguments.size.split(","))
    events = fillin.datasets.ratings(users, items, count).drop(columns="rating")
    late = (events.timestamp > events.timestamp.quantile(1 - 1 / 365)).to_numpy()
    start = time.process_time()
    model, fit = timed(fillin.Recommender().fit, events[~late])
    _, everyone = fastest(model.recommend, repeats=1)
    print(f"fit {fit:.1f} s; all lists {everyone:.1f} s; CPU {time.process_time() - start:.0f} s")
    print(
        f"{peak()}; update with a 365th of the events {timed(model.update, events[late])[1]:.1f} s"
    )
    one_list(model, events)


def one_list(model, events):
    user = events.user[0]
    session = events.item[events.user == user].tolist()
    _, known = fastest(lambda: model.recommend(user), repeats=200)
    _, new = fastest(lambda: model.recommend_new(session), repeats=200)
    print(f"one user: {known * 1000:.2f} ms; a new session: {new * 1000:.2f} ms")


def timed(learn, events):
    """Time learning as far as the first list, which builds the model of take-up."""
    start = time.perf_counter()
    model = learn(events)
    model.recommend(events.user.iloc[0])
    return model, time.perf_counter() - start


def peak():
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"


MEASURES = {
    measure.__name__.replace("_", "-"): measure
    for measure in (
        ndcg,
        new_items,
        random_split,
        baskets,
        similar,
        repeats,
        ratings,
        update,
        latency,
        scale,
    )
}


def main():
    parser = command_line(__doc__)
    parser.add_argument("measures", nargs="+", choices=MEASURES)
    parser.add_argument("--splits", default=SPLITS)
    parser.add_argument("--size", default="200000,100000,10000000", help="users,items,events")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fillin.FillinWarning)
    small = fillin.datasets.ratings(200, 600)
    tags = pd.DataFrame({"item": range(1, 601), "tag": np.arange(600) % 7})
    fillin.Recommender().fit(small, items=tags).update(small[:9]).recommend()  # Load the kernels.
    for measure in arguments.measures:
        MEASURES[measure](arguments.data, arguments)


if __name__ == "__main__":
    main()
