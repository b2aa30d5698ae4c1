"""Where the gaps are, and what they depend on."""

from dataclasses import replace
from typing import Any

from fillin.core.errors import FillinError, check_flags
from fillin.core.messages import Argument
from fillin.core.runtime import start
from fillin.data.ratings.feedback import to_feedback
from fillin.data.ratings.guess import looks_like_ratings
from fillin.data.ratings.roles import ColumnRoles
from fillin.data.tables.schema import TableOptions
from fillin.profiling.ratings import RatingsProfile, profile_ratings
from fillin.profiling.tables import TableProfile, profile_table


def profile(
    data: Any,
    *,
    ignore: Any = None,
    categorical: Any = None,
    time: Any = None,
    group: Any = None,
    fill_all: Any = None,
    rules: Any = None,
    infer_rules: bool = True,
    ratings: bool | None = None,
    user: Any = None,
    item: Any = None,
    rating: Any = None,
    weight: Any = None,
    layout: str | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> TableProfile | RatingsProfile:
    """Describe the gaps of a table, or how a set of ratings is spread.

    The result shows itself in a notebook and a terminal, and has `to_html` and `figure`.

    Args:
        data: a pandas, polars or Arrow frame, a 2D array, or a SciPy sparse matrix of ratings.
        ignore, categorical, time, group, fill_all, rules, infer_rules: as in `fillin.impute`.
        ratings: whether the data is ratings, in any form that `Recommender` takes. By default
            a sparse matrix is, and so is a frame with columns of users, items and ratings.
        user, item, rating, time, weight, layout: for ratings, as in `Recommender.fit`.
        random_state: the seed of the samples that a large table is tested on.
        n_jobs: threads to use; all cores by default.

    Example:
        >>> import numpy as np
        >>> profile(np.array([[1.0, np.nan], [2.0, 5.0]])).columns["gaps"].tolist()
        [0, 1]
    """
    roles = ColumnRoles(user, item, rating, time, weight, layout)
    options = TableOptions(
        ignore=ignore,
        categorical=categorical,
        group=group,
        fill_all=fill_all,
        rules=rules,
        infer_rules=infer_rules,
    )
    for_tables = [
        name for name, given in vars(options).items() if given is not getattr(TableOptions, name)
    ]
    named = any(role is not None for role in (user, item, rating, weight, layout))
    if ratings is None:
        ratings = named or (not for_tables and bool(looks_like_ratings(data)))
    check_flags(ratings=ratings)
    if ratings and for_tables:
        raise FillinError(Argument(for_tables[0]), " is for tables, not for ratings.")
    if not ratings and named:
        raise FillinError("The columns of users, items and ratings are not for a table.")
    with start(random_state, n_jobs) as run:
        if not ratings:
            return profile_table(data, replace(options, time=time), run)
        feedback = to_feedback(data, roles)
        feedback.warn_of_dropped_rows()
        return profile_ratings(feedback)
