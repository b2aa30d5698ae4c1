"""Fit the factor model: set the chain up, run it, and average it."""

from dataclasses import replace

import numpy as np

from fillin.arrays import Floats
from fillin.data.ratings import Ratings
from fillin.methods.factors.averaging import average_window, merge
from fillin.methods.factors.gibbs import Belief, FactorChain, Side
from fillin.methods.factors.model import FactorModel, Unit
from fillin.methods.factors.pattern import PatternTraits, fit_traits
from fillin.methods.lanes import padded
from fillin.runtime import Run, blocks

_TRAITS = 64
_WINDOW = 12
_MOST_WINDOWS = 8
_USERS, _ITEMS = Belief(scatter=4, steadiness=10), Belief(scatter=4, steadiness=25)
# In a table, noise belongs to the columns alone, and relations between them may be exact.
_ROWS, _COLUMNS = Belief(scatter=0.01, steadiness=1e6), Belief(scatter=1, steadiness=1)


def fit_factors(
    ratings: Ratings, rank: int, sweeps: int, run: Run, *, table: bool = False
) -> FactorModel:
    """Fit to ratings, or to the standardised cells of a `table`, whose pattern is not used."""
    unit = Unit(0.0, 1.0) if table else Unit.of(ratings)
    chain, traits = _start(
        replace(ratings, values=unit.standardise(ratings.values)), rank, run, table
    )
    burn_in = sweeps // 6
    windows = blocks(sweeps - burn_in, max(_WINDOW, -(-sweeps // _MOST_WINDOWS)))
    lengths = [len(part) for part in np.array_split(np.arange(burn_in, sweeps), len(windows))]
    for _ in range(burn_in):
        chain.sweep()
    parts = [average_window(chain, length) for length in run.track(lengths, "Sampling factors")]
    factors = merge(parts, padded(2 * rank) - 1)
    item_doubt = _item_doubt(chain, factors.item_noise)
    return FactorModel.of(factors, item_doubt, traits, chain.users.belief.steadiness, unit, ratings)


def _start(by_user: Ratings, rank: int, run: Run, table: bool) -> tuple[FactorChain, PatternTraits]:
    by_item = by_user.transposed()
    if table:
        traits = PatternTraits.none(by_user.n_items)
        user_traits, item_traits = traits.of(by_user), np.ones((by_user.n_items, 1), np.float32)
    else:
        traits, user_traits, item_traits = fit_traits(by_user, by_item, _TRAITS, run.child(0))
    of_users, of_items = (_ROWS, _COLUMNS) if table else (_USERS, _ITEMS)
    users = Side(by_user, user_traits, rank, of_users, run.child(1))
    items = Side(by_item, item_traits, rank, of_items, run.child(2))
    return FactorChain(users, items), traits


def _item_doubt(chain: FactorChain, noise: Floats) -> Floats:
    """Return the variance that comes of knowing only so many of each item's ratings."""
    users, items = chain.users, chain.items
    predictors = users.draw[:, :-1] @ items.root[:-1] + items.root[-1]
    shares = users.counts / max(users.counts.sum(), 1)
    strengths = np.linalg.eigvalsh(predictors.T * shares @ predictors).clip(0)
    return (strengths / (1 + np.outer(items.counts / noise, strengths))).sum(axis=1)
