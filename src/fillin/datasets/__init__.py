"""Ratings to try things on: generated, or from their publishers."""

from fillin.datasets.generated import poisson, ratings
from fillin.datasets.published import jester, movielens

__all__ = ["jester", "movielens", "poisson", "ratings"]
