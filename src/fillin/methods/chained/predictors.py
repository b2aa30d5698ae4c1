"""The main effects of a table's columns, and how many of them a regression can bear."""

from math import ceil

import numpy as np

from fillin.core.arrays import Ints
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.table import Table
from fillin.methods.chained.driver import Chain
from fillin.methods.chained.terms import Plain, Term
from fillin.numerics.screening import strongest_predictors

ROWS_A_FEATURE, _MOST_FEATURES = 3, 80


def main_effects(chain: Chain) -> dict[int, Term]:
    """Return a term for each column that varies: its number, or its categories' indicators."""
    table, indicators = chain.table, Indicators.fit(chain.table, drop_first=True)
    varying = np.flatnonzero(np.ptp(chain.completed[:, : table.n_rows], axis=1) > 0)
    # Complete columns lead, so that it is an incomplete one that is dropped as aliased.
    terms = {}
    for column in varying[np.argsort(-table.counts[varying], kind="stable")].tolist():
        codes = indicators.code[indicators.of(column)].tolist() if table.levels[column] else ()
        terms[column] = Term((Plain(column, tuple(codes)),))
    return terms


def room_for_features(table: Table, n_rows: int) -> int:
    """Return how many predictors a regression on `n_rows` rows can bear.

    Each needs a few rows, and one in which it is not itself a fill. In a wide table or a group
    of one, whose columns say much the same, fewer predictors do better.
    """
    is_wide = table.helpers or table.n_columns > max(table.n_rows, _MOST_FEATURES)
    observed_share = table.counts.sum() / table.values.size
    return min(
        n_rows // (5 if is_wide else ROWS_A_FEATURE), ceil(n_rows * observed_share), _MOST_FEATURES
    )


def screened(chain: Chain, offered: Ints, targets: Ints, rows: Ints, room: int) -> Ints:
    """Keep the `room` of the `offered` features that go most with the `targets` in `rows`."""
    if len(offered) <= room:
        return offered
    features, explained = (chain.design.gather(part, rows).T for part in (offered, targets))
    return offered[strongest_predictors(features, explained, room)]
