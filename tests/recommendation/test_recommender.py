import multiprocessing
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import fillin
from fillin import FillinError, FillinWarning, Recommender
from fillin.methods.registry import CLASS_NAMES
from fillin.recommendation.ranker import Ranker
from fillin.recommendation.similar_items import ItemSimilarity

COLUMNS = ["user", "item", "rank", "score", "predicted_rating"]


@pytest.fixture(scope="module")
def ratings():
    """Even users like and mostly watch the a films; odd users, the b films."""
    rng = np.random.default_rng(0)
    user, number, kind = np.indices((120, 12, 2)).reshape(3, -1)
    own = user % 2 == kind
    frame = pd.DataFrame(
        {
            "user": user.astype(np.int32),
            "item": [f"{'ab'[k]}{n}" for k, n in zip(kind, number, strict=True)],
            "rating": np.where(own, 4, 1) + rng.integers(2, size=len(user)),
        }
    )
    return frame[rng.random(len(user)) < np.where(own, 0.5, 0.15)].reset_index(drop=True)


@pytest.fixture(scope="module")
def model(ratings):
    return Recommender().fit(ratings)


def suits(lists):
    return (lists.item.str[0] == np.where(lists.user % 2, "b", "a")).mean()


def test_lists_are_ranked_unseen_and_to_the_users_taste(model, ratings):
    lists = model.recommend(n=2)
    assert list(lists.columns) == COLUMNS
    assert lists.user.dtype == np.int32
    assert lists["rank"].tolist() == [1, 2] * 120
    assert (lists.groupby("user").score.diff().dropna() <= 0).all()
    assert lists.score.between(0, 1).all()
    assert lists.merge(ratings).empty
    assert suits(lists) > 0.95
    np.testing.assert_allclose(lists.predicted_rating, model.predict(lists.user, lists.item), 1e-5)


def test_users_come_in_the_order_asked_and_as_in_the_batch(model):
    lists = model.recommend([7, 3, 7], n=3)
    assert lists.user.tolist() == [7, 7, 7, 3, 3, 3]
    assert lists.item[3:].tolist() == model.recommend(n=3).query("user == 3").item.tolist()


def test_a_threshold_lists_exactly_the_unrated_items_that_reach_it(model, ratings):
    every = model.recommend(n=None, rank_by="rating")
    assert len(every) == 120 * 24 - len(ratings)
    assert every.score.equals(every.predicted_rating)
    reached = every[every.predicted_rating >= 4].reset_index(drop=True)
    pd.testing.assert_frame_equal(model.recommend(n=None, threshold=4, rank_by="rating"), reached)
    assert len(model.recommend(n=None, threshold=4)) == len(reached)
    assert model.recommend(threshold=6).empty


@pytest.mark.parametrize("columns", [["user", "item"], ["user", "item", "rating"]])
def test_a_short_list_is_the_start_of_the_whole_one(columns):
    model = Recommender().fit(fillin.datasets.ratings(150, 400, 4000)[columns])
    few = {user: model.items_[user : user + 3] for user in model.users_[:99]}
    for users, options in (
        (None, {}),
        (None, {"include_seen": True}),
        (range(1, 99), {"among": few}),
    ):
        whole = model.recommend(users, n=None, **options).query("rank <= 5").reset_index(drop=True)
        pd.testing.assert_frame_equal(model.recommend(users, n=5, **options), whole, rtol=1e-4)


def test_a_harsh_judge_of_many_items_still_gets_more_of_their_kind():
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((200, 100)) < 0.3)
    others = pd.DataFrame({"user": user, "item": item + 100 * (user % 2), "rating": 4 + item % 2})
    model = Recommender("bias").fit(pd.concat([others, others[:1].assign(user=999, rating=1)]))
    harsh = dict.fromkeys(range(60), 1) | dict.fromkeys(range(60, 80), 5)
    assert (model.recommend_new(harsh).item < 100).all()
    assert (model.recommend_new(dict.fromkeys(range(60), 1)).item >= 100).all()


def test_filters(model):
    options = {"among": ["a1", "a2", "b1"], "exclude": "a2", "include_seen": True}
    assert model.recommend(0, **options).item.tolist() == ["a1", "b1"]
    assert model.recommend(0, among=[]).empty
    with pytest.warns(FillinWarning, match="Unknown items: 'zz'"):
        assert set(model.recommend(among={"a1", "zz"}).item) == {"a1"}


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_results_come_in_the_library_of_the_input(convert, ratings):
    data = convert(ratings)
    ours, theirs = Recommender("bias").fit(data), Recommender("bias").fit(ratings)
    for ask in (
        lambda model: model.recommend(n=2),
        lambda model: model.recommend_new({"a1": 5}),
        lambda model: model.similar_items("a1"),
        lambda model: model.estimate(data["user"], data["item"]),
    ):
        assert type(ask(ours)) is type(data)
        pd.testing.assert_frame_equal(nw.from_native(ask(ours)).to_pandas(), ask(theirs))
    assert nw.from_native(ours.recommend([])).schema["item"] == nw.String


def test_an_id_is_found_by_its_spelling(model, ratings):
    assert model.predict("7", "a1") == model.predict(7, "a1") == model.predict(7.0, "a1")
    texts = Recommender("bias").fit(ratings.astype({"user": str}))
    assert texts.predict([7, 8], "a1").tolist() == texts.predict(["7", "8"], "a1").tolist()
    assert texts.recommend(7, n=1).user.tolist() == ["7"]


def test_unknown_ids_get_a_baseline_and_are_flagged():
    rows = [(user, item, rating) for user in "abc" for item, rating in (("good", 5), ("bad", 1))]
    model = Recommender("bias").fit(rows)
    with pytest.warns(FillinWarning, match="Unknown users: 'x'"):
        np.testing.assert_allclose(model.predict("x", ["good", "bad"]), [5, 1])
    with pytest.warns(FillinWarning, match="Unknown items: 9"):
        assert model.predict("a", 9) == 3
    with pytest.warns(FillinWarning, match="Unknown users"):
        assert model.recommend("x").item.tolist() == ["good", "bad"]
    assert model.estimate(["a", "x"], "good").known.tolist() == [True, False]


def test_the_uncertainty_is_about_the_size_of_the_errors(ratings):
    held = ratings.sample(frac=0.15, random_state=0)
    estimates = Recommender().fit(ratings.drop(held.index)).estimate(held.user, held.item)
    errors = (estimates.predicted_rating - held.rating.to_numpy()) / estimates["std"]
    assert 0.7 < errors.std() < 1.4
    assert Recommender("user-knn").fit(ratings).estimate(0, "a1")["std"].isna().all()


@pytest.mark.parametrize("method", ["auto", "item-knn", "user-knn", "gaussian"])
def test_a_newcomer_gets_what_suits_them(method, ratings):
    model = Recommender(method).fit(ratings)
    own = {"b1": 5, "b2": 4, "b3": 5, "a1": 1}
    lists = model.recommend_new(own, n=4)
    assert set(lists.item.str[0]) == {"b"}
    assert not set(lists.item) & set(own)
    assert model.recommend_new(pd.Series(own), n=4).equals(lists)


def test_many_newcomers_get_what_each_would_alone(model, ratings):
    many = ratings[ratings.user < 4].assign(user=lambda frame: frame.user + 1000)
    lists = model.recommend_new(many, n=2)
    assert lists.user.unique().tolist() == [1000, 1001, 1002, 1003]
    alone = model.recommend_new(many.query("user == 1002").set_index("item").rating, n=2)
    np.testing.assert_allclose(lists.query("user == 1002").score, alone.score, rtol=1e-4)
    wide = many.pivot(index="user", columns="item", values="rating")
    pd.testing.assert_frame_equal(model.recommend_new(wide, n=2), lists)
    unnamed = many.query("user == 1002")[["item", "rating"]]
    pd.testing.assert_frame_equal(model.recommend_new(unnamed, n=2), alone)


def test_odd_newcomers(model):
    assert len(model.recommend_new({})) == 10
    with pytest.warns(FillinWarning, match="Unknown items: 'zz'"):
        assert model.recommend_new({"a1": 5, "zz": 1}).equals(model.recommend_new({"a1": 5}))
    with pytest.warns(FillinWarning, match="beyond the scale"):
        assert model.recommend_new({"a1": 50}).equals(model.recommend_new({"a1": 5}))
    with pytest.raises(FillinError, match="learnt from ratings"):
        model.recommend_new(["a1"])


def test_returning_users_keep_their_history(model, ratings):
    pd.testing.assert_frame_equal(model.recommend_new(ratings, returning=True), model.recommend())
    best = model.recommend(0, n=1).item[0]
    lists = model.recommend_new([(0, best, 5)], n=None, returning=True)
    assert set(lists.item) == set(model.recommend(0, n=None).item) - {best}


def test_similar_items(model):
    similar = model.similar_items(["b3", "a1"], n=5, exclude="a2")
    assert similar.similar_to.tolist() == ["b3"] * 5 + ["a1"] * 5
    assert (similar.item.str[0] == similar.similar_to.str[0]).all()
    assert not {"b3", "a1", "a2"} & set(similar.item)
    with pytest.raises(FillinError, match="Did you mean 'a11'"):
        model.similar_items("a111")


def test_implicit_feedback_takes_the_same_calls(ratings):
    views = ratings[["user", "item"]]
    model = Recommender().fit(pd.concat([views, *[views[:1]] * 5]))
    lists = model.recommend(n=2)
    assert suits(lists) > 0.9
    assert lists.predicted_rating.isna().all()
    assert lists.merge(views).empty
    np.testing.assert_allclose(model.predict(lists.user, lists.item), lists.score, rtol=1e-4)
    assert model.recommend(0, n=1, include_seen=True).item[0] == views.item[0]
    assert set(model.recommend_new(["b1", "b2", "b3"], n=3).item.str[0]) == {"b"}
    with pytest.raises(FillinError, match="no ratings"):
        model.recommend(threshold=4)


@pytest.mark.parametrize(
    "method", [name for name in CLASS_NAMES if name not in ("listwise", "interpolate")]
)
def test_every_method_recommends(method, ratings):
    wide = ratings.pivot(index="user", columns="item", values="rating").iloc[:30, ::4]
    model = Recommender(method).fit(wide.assign(unrated=np.nan))
    lists = model.recommend(n=None)
    assert len(lists) == wide.isna().sum().sum() + 30
    assert lists.predicted_rating.between(1, 5).all()
    assert model.recommend_new({"a0": 5}, n=None).predicted_rating.between(1, 5).sum() == 6


def test_zeros_for_gaps_are_pointed_out():
    counts = np.eye(6) + np.eye(6, k=1)
    with pytest.warns(FillinWarning, match="rating=False"):
        Recommender("bias").fit(counts)
    assert len(Recommender().fit(counts, rating=False).recommend()) == 25


def test_a_dense_method_refuses_a_large_matrix_and_names_another():
    large = sparse.eye_array(20_000)
    with pytest.raises(FillinError, match=r"too large to hold.*bayes-mf"):
        Recommender("pmm").fit(large)
    with pytest.raises(FillinError, match="Leave the imputer out"):
        Recommender("user-knn", impute_with="mean").fit(large)


def test_predicting_does_not_build_the_default_order(ratings, monkeypatch):
    monkeypatch.delattr("fillin.recommendation.ranker.Ranker.fit")
    model = Recommender("bias").fit(ratings)
    assert len(model.predict(0, ["a1", "a2"])) == len(model.recommend(0, 2, rank_by="rating")) == 2


def test_one_seed_gives_one_result_whatever_the_threads_and_row_order():
    data = fillin.datasets.ratings(700, 1500, 30_000).drop(columns="timestamp")
    one = Recommender("item-knn", n_jobs=1).fit(data).recommend()
    other = Recommender("item-knn", n_jobs=3).fit(data.sample(frac=1, random_state=0)).recommend()
    pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_a_fitted_model_survives_saving_and_pickling(ratings, tmp_path):
    for method in ("user-knn", "item-knn"):
        model = Recommender(method, impute_with="median").fit(ratings)
        fillin.save(model, tmp_path / "model")
        expected = model.recommend(), model.recommend_new({"a1": 5})
        for copy in (fillin.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
            assert copy.recommend().equals(expected[0])
            assert copy.recommend_new({"a1": 5}).equals(expected[1])


def test_a_cluster_gives_the_same_lists():
    distributed = pytest.importorskip("distributed")
    from joblib import parallel_config

    model = Recommender("bias").fit(fillin.datasets.ratings(1500, 100, 20_000), time=False)
    expected = model.recommend()
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster) as client,
        parallel_config(backend="dask"),
        distributed.get_task_stream(client) as stream,
    ):
        lists = model.recommend()
    assert len(stream.data) == 3
    pd.testing.assert_frame_equal(lists, expected, check_exact=True)


def test_the_default_path_loads_no_scikit_learn():
    script = (
        "import sys, fillin;"
        "fillin.Recommender().fit(fillin.datasets.ratings(60, 30)).recommend();"
        "sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: Recommender().recommend(), "Call fit first"),
        (lambda model: Recommender().fit(pd.DataFrame(columns=COLUMNS[:2])), "no ratings"),
        (lambda model: model.predict([1, 2], ["a1"] * 3), "do not make pairs"),
        (lambda model: model.predict(1, "a1", at="soon"), "at= takes"),
        (lambda model: model.predict([1, None], "a1"), "is a gap"),
        (lambda model: model.recommend(n=-1), "n must be"),
        (lambda model: model.recommend(threshold="4"), "threshold must be"),
        (lambda model: model.recommend(rank_by="ratings"), "Did you mean 'rating'"),
        (lambda model: model.recommend_new({"a1": "good"}), "is a number"),
    ],
)
def test_mistakes_get_one_clear_line(call, message, model):
    with pytest.raises(FillinError, match=message):
        call(model)


def test_the_default_order_beats_its_parts_on_movielens(shared_data):
    data = pd.read_csv(shared_data / "ratings" / "ml-100k.csv.gz")
    held = data.sample(frac=0.1, random_state=1)
    model = Recommender("bias").fit(data.drop(held.index), time=False)
    liked = held[held.rating >= 4]
    hits = {
        order: len(model.recommend(rank_by=order).merge(liked)) for order in ("appeal", "rating")
    }
    assert hits["appeal"] > max(0.25 * len(liked), 3 * hits["rating"])


def test_a_newcomer_as_pairs_or_as_a_narrow_wide_frame():
    model = fillin.Recommender("bias").fit(fillin.datasets.ratings(40, 20, count=300))
    own = {1: 5, 2: 3, 3: 4}
    expected = model.recommend_new(own)
    for form in (list(own.items()), pd.DataFrame([own], index=["new"])):
        pd.testing.assert_frame_equal(model.recommend_new(form), expected)
    with pytest.raises(fillin.FillinError, match="as a number and as text"):
        model.recommend_new({1: 5, "1": 2})


def test_ids_in_a_frame_of_one_column_or_of_mixed_types():
    ratings = pl.DataFrame({"user": [1, 1, 2], "item": [1, 2, 1], "rating": [5, 2, 3]})
    model = fillin.Recommender("mean").fit(ratings)
    assert model.predict(ratings[["user"]], ratings[["item"]])[1] == 2
    with pytest.warns(fillin.FillinWarning, match="Unknown users: 'zoe'"):
        assert model.recommend([2, "zoe"], n=1)["user"].to_list() == ["2", "zoe"]


def test_a_column_of_items_is_a_list_whatever_its_index():
    bought = fillin.datasets.ratings(40, 20, count=300)[["user", "item"]]
    model = fillin.Recommender().fit(bought)
    basket = pd.Series([3, 4], index=[9, 7], name="item")
    pd.testing.assert_frame_equal(model.recommend_new(basket), model.recommend_new([3, 4]))


def test_columns_are_named_at_fit():
    with pytest.raises(fillin.FillinError, match="give it to fit"):
        fillin.Recommender(weight="plays")


@pytest.mark.parametrize("wild", [99_999, -99_999, 1e308])
def test_a_wild_rating_is_named_and_changes_nothing(wild, model, ratings):
    extra = pd.DataFrame({"user": [0], "item": model.recommend(0, 1).item, "rating": [wild]})
    with pytest.warns(FillinWarning, match=rf"off the scale: .* \(user 0, item '{extra.item[0]}'"):
        screened = Recommender().fit(pd.concat([ratings, extra.astype({"user": np.int32})]))
    pd.testing.assert_frame_equal(screened.recommend(), model.recommend())


def test_a_rare_low_rating_is_no_outlier(ratings):
    kind = ratings.assign(rating=np.append(1, 4 + ratings.rating[1:] % 2))
    assert Recommender("bias").fit(kind).scale_ == (1, 5)


@pytest.mark.parametrize(
    ("part", "builder", "call"),
    [(Ranker, "fit", "recommend"), (ItemSimilarity, "of", "similar_items")],
)
def test_many_threads_build_a_model_once(part, builder, call, ratings, monkeypatch):
    builds, build = [], getattr(part, builder)

    def slowly(*arguments, **keywords):
        builds.append(time.sleep(0.05))
        return build(*arguments, **keywords)

    monkeypatch.setattr(part, builder, slowly)
    model = Recommender("bias").fit(ratings)
    with ThreadPoolExecutor(16) as pool:
        first, *others = pool.map(lambda _: getattr(model, call)(), range(16))
    assert len(builds) == 1
    assert all(first.equals(other) for other in others)
    assert getattr(pickle.loads(pickle.dumps(model)), call)().equals(first)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.posix
def test_a_child_forked_during_a_build_makes_its_own(ratings):
    model = Recommender("bias").fit(ratings)
    with model._lock():
        child = multiprocessing.get_context("fork").Process(target=model.recommend, daemon=True)
        child.start()
    child.join(60)
    assert child.exitcode == 0
