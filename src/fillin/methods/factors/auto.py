"""The default recommender."""

from fillin.data.ratings import Ratings
from fillin.methods.factors.bayes_mf import BayesMF
from fillin.methods.rating_model import RatingModel
from fillin.runtime import Run


def fit_auto(ratings: Ratings, run: Run, effort: str = "normal") -> RatingModel:
    """Fit the model that suits the ratings."""
    return BayesMF().fit_ratings(ratings, run)
