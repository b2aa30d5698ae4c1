import numpy as np
import pytest

import fillin
from fillin import datasets


def test_poisson_data_is_as_the_thesis_describes():
    matrix = datasets.poisson().to_numpy()
    assert matrix.shape == (7500, 15)
    assert set(np.unique(matrix)) <= set(range(11))
    assert matrix.mean() == pytest.approx(6.35, abs=0.15)
    assert np.abs(np.corrcoef(matrix.T) - np.eye(15)).max() < 0.1


@pytest.mark.parametrize("shape", [(300, 100, 5000), (20, 10, 200), (5, 50, 50), (1, 1, 1)])
def test_ratings_have_exactly_the_size_asked_for(shape):
    frame = datasets.ratings(*shape)
    assert (frame.user.nunique(), frame.item.nunique(), len(frame)) == shape
    assert not frame.duplicated(["user", "item"]).any()
    assert frame.rating.between(1, 5).all()


def test_ratings_have_popularity_and_taste():
    frame = datasets.ratings()
    counts = frame.item.value_counts()
    assert counts.iloc[:50].sum() > 0.25 * len(frame)
    matrix = frame.pivot(index="user", columns="item", values="rating")
    matrix = matrix - matrix.mean()
    residuals = matrix.sub(matrix.mean(axis=1), axis=0)[counts.index[:30]]
    correlations = residuals.corr().to_numpy()[np.triu_indices(30, 1)]
    assert correlations.std() > 0.15  # Noise alone would give about 0.08.


@pytest.mark.parametrize("generate", [datasets.poisson, datasets.ratings])
def test_the_seed_decides(generate):
    assert generate(50, 10).equals(generate(50, 10))
    assert not generate(50, 10).equals(generate(50, 10, random_state=1))


@pytest.mark.parametrize("shape", [(10, 10, 101), (10, 10, 9), (0, 10), (2.5, 10)])
def test_impossible_sizes_are_refused(shape):
    with pytest.raises(fillin.FillinError):
        datasets.ratings(*shape)
