import numpy as np
import pytest

from fillin import Recommender
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.data.ratings.products import lower_gram, times_dense, times_sparse
from fillin.recommendation import collaborative

RUN = Run(threads=2)


def sparse_of(matrix):
    return Ratings.from_dense(np.where(matrix == 0, np.nan, matrix))


@pytest.mark.parametrize("width", [7, 16, 90])
def test_products_agree_with_numpy(width):
    rng = np.random.default_rng(0)
    left, right = (
        rng.normal(size=size) * (rng.random(size) < 0.3) for size in ((600, 30), (30, width))
    )
    dense = times_dense(sparse_of(left), right.astype(np.float32), RUN)
    np.testing.assert_allclose(dense, left @ right, atol=1e-5)
    np.testing.assert_allclose(
        times_sparse(sparse_of(left), sparse_of(right), RUN), dense, atol=1e-5
    )
    np.testing.assert_allclose(lower_gram(sparse_of(left), RUN), np.tril(left.T @ left), atol=1e-3)


def test_a_rare_item_is_linked_with_its_nearest():
    taken = (np.random.default_rng(0).random((150, 120)) < 0.2).astype(float)
    interactions = collaborative.Interactions(sparse_of(taken))
    links = collaborative.tail_neighbours(interactions, np.arange(60), RUN).to_sparse().toarray()
    weighted, counts = np.nan_to_num(interactions.weighted.to_dense()), taken.sum(axis=0)
    shared = weighted.T @ weighted * (1 - np.eye(120))
    for item in range(60, 120):
        nearest = np.sort(np.argsort(-shared[item] / np.sqrt(counts + 10))[:32])
        np.testing.assert_array_equal(np.flatnonzero(links[:, item]), nearest)
        expected = shared[item, nearest] / (counts[nearest] + 6)
        np.testing.assert_allclose(links[nearest, item], expected, rtol=1e-5)


def test_ease_weights_regress_each_item_on_the_others():
    taken = (np.random.default_rng(0).random((80, 6)) < 0.4).astype(float)
    interactions = collaborative.Interactions(sparse_of(taken))
    weights = collaborative.ease_weights(interactions, np.arange(6), 3.0, RUN)
    weighted = np.nan_to_num(interactions.weighted.to_dense())
    for item in range(6):
        others = np.delete(weighted, item, axis=1)
        penalty = np.diag(3 * np.delete(taken.sum(axis=0), item) ** 0.3)
        expected = np.linalg.solve(others.T @ others + penalty, others.T @ weighted[:, item])
        np.testing.assert_allclose(weights[:, item], np.insert(expected, item, 0), atol=1e-3)


@pytest.mark.parametrize(("n_users", "n_groups"), [(300, 10), (20_000, 1_500)])
def test_take_up_finds_the_rest_of_a_users_group_in_any_size_of_catalogue(
    n_users, n_groups, monkeypatch
):
    monkeypatch.setattr(collaborative, "MOST_HEAD", 1024)
    rng = np.random.default_rng(0)
    groups = rng.integers(n_groups, size=n_users)
    items = 10 * groups[:, None] + rng.random((n_users, 10)).argsort(axis=1)[:, :6]
    users = np.arange(n_users).repeat(6)
    model = Recommender().fit(np.column_stack([users, items.ravel()]))
    lists = model.recommend(range(200), n=4)
    assert ((lists.score > 0) & (lists.score <= 1)).all()
    assert (lists.item // 10 == groups[lists.user]).mean() > 0.95
