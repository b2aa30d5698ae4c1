"""The default recommender: the factor model, with whatever held-out ratings show to improve it.

The chain begins with some ratings left out. Those show whether the data repays a long chain, how
much to trust a Gaussian model (where items are few), how to calibrate predictions to the rating
scale, and what timestamps add. The models that are kept see every rating.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal

import numpy as np

from fillin.core.arrays import Floats, Ints
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.methods.bayes_mf.calibration import Calibration, shrunken_fit
from fillin.methods.bayes_mf.few_items import FewItemsModel
from fillin.methods.bayes_mf.fitting import factorise_ratings
from fillin.methods.bayes_mf.model import FactorModel, RatingScaler
from fillin.methods.bayes_mf.temporal import TemporalEffects
from fillin.methods.rating_model import MOST_CELLS, RatingModel


@dataclass(frozen=True)
class _RatingBudget:
    rank: int
    sweeps: int
    chains: int
    most_gaussian_items: int


# Each rank, with the bias and the rating, fills whole sets of lanes.
_BUDGETS = {
    "fast": _RatingBudget(rank=14, sweeps=22, chains=1, most_gaussian_items=0),
    "normal": _RatingBudget(rank=30, sweeps=80, chains=1, most_gaussian_items=200),
    "best": _RatingBudget(rank=46, sweeps=70, chains=4, most_gaussian_items=400),
}
# People's ratings are so noisy that a short chain nearly matches the normal one, and so does the
# smallest rank unless there are this many ratings for each user and item.
_SHORT_SWEEPS, _RATINGS_A_ROW = 30, 50
# A chain has far to go if its error is already below this share of the variance, or if the tastes
# that it predicts are out of scale by more than this and three standard errors.
_PRECISE, _OUT_OF_SCALE = 0.4, 0.07
_HELD_SHARE, _MOST_HELD = 0.1, 40_000
# With fewer ratings than this, too few can be held out to learn anything from.
_LEAST_RATINGS = 5_000
_LEAST_USERS_AN_ITEM = 10
_LEAST_SHARE, _LEAST_GAIN = 0.1, 0.001


class RatingBlend(
    RatingModel,
    fields_saved_as={
        "calibration": "curve",
        "temporal": "mood",
        "temporal_weights": "mood_weights",
    },
):
    """A factor model and its corrections. All parts work on standardised ratings.

    Attributes:
        shares: (n_items,), the Gaussian model's weight in the blend.
        temporal_weights: the coefficients of the temporal effects' features.
        widening: held-out errors over the factor model's own deviations.
    """

    has_cheap_pairs = True

    unit: RatingScaler
    factors: FactorModel
    gaussian: FewItemsModel | None = None
    shares: Annotated[Floats | None, "(items)"] = None
    calibration: Calibration | None = None
    temporal: TemporalEffects | None = None
    temporal_weights: Annotated[Floats | None, "(_)"] = None
    widening: float = 1.0

    def is_sound(self) -> bool:
        weights = self.temporal_weights
        return not self.temporal or weights is None or len(weights) == self.temporal.n_features

    def predict(self, users: Ints, items: Ints, run: Run, times: Floats | None = None) -> Floats:
        values = self.factors.predict(users, items, run)
        if self.gaussian and self.shares is not None:
            values += self.shares[items] * (self.gaussian.predict(users, items, run) - values)
        if self.calibration:
            values = self.calibration.apply(values, users, items)
        if self.temporal and self.temporal_weights is not None and times is not None:
            values += self.temporal.features(users, items, times, values) @ self.temporal_weights
        return self.unit.restore(values)

    def rows(self, users: Ints, run: Run) -> Floats:
        values = self.factors.standard_rows(users)
        if self.gaussian and self.shares is not None:
            values += self.shares * (self.gaussian.rows(users, run) - values)
        if self.calibration:
            values = self.calibration.apply(values, users[:, None], slice(None))
        return self.unit.restore(values)

    def deviations(self, users: Ints, items: Ints, run: Run) -> Floats:
        return self.unit.scale * self.widening * self.factors.deviations(users, items, run)

    def fold_in(self, newcomers: Ratings, run: Run) -> "RatingBlend":
        standard = self.unit.standardise(newcomers)
        return replace(
            self,
            factors=self.factors.fold_in(standard, run),
            gaussian=self.gaussian and self.gaussian.fold_in(standard, run),
            calibration=self.calibration and self.calibration.for_users(standard),
            temporal=None,
        )


def fit_auto(
    ratings: Ratings, run: Run, effort: Literal["fast", "normal", "best"] = "normal"
) -> RatingModel:
    """Fit the model that suits the ratings. The choice rests on the data, never on the clock."""
    budget, unit = _BUDGETS[effort], RatingScaler.of(ratings)
    standard = unit.standardise(ratings)
    count = len(ratings.values)
    fit = partial(factorise_ratings, standard, run=run.child(0), chains=budget.chains)
    if count < _LEAST_RATINGS or not unit.scale:
        return RatingBlend(unit, next(fit(budget.rank, min(budget.sweeps, 60))))
    is_held = run.rng(1).random(count, np.float32) < min(_HELD_SHARE, _MOST_HELD / count)
    seen, held = standard.where(~is_held), standard.where(is_held)
    plans = [(budget.rank, budget.sweeps)]
    # What attributes say is slow to sink in.
    if effort == "normal" and ratings.user_traits is None and ratings.item_traits is None:
        is_rich = count >= _RATINGS_A_ROW * (ratings.n_users + ratings.n_items)
        plans.insert(0, (_BUDGETS["normal" if is_rich else "fast"].rank, _SHORT_SWEEPS))
    for plan in plans:
        models = fit(*plan, seen=seen)
        first = next(models)
        rest, is_settled = _less_what_is_to_come(first, held, run)
        if is_settled:
            break
    trial, factors = _trial(first, seen, rest, budget, run.child(1)), next(models)
    return replace(
        trial,
        unit=unit,
        factors=factors,
        gaussian=trial.gaussian and FewItemsModel.fit(standard, run, trial.gaussian.normal),
        calibration=trial.calibration and trial.calibration.for_users(standard),
        temporal=None if trial.temporal_weights is None else _effects(standard, factors, run),
    )


def _less_what_is_to_come(factors: FactorModel, held: Ratings, run: Run) -> tuple[Ratings, bool]:
    """Take from held-out ratings what more sweeps will explain. Tell whether that is little.

    A young chain predicts tastes at the wrong scale, which no correction should learn to undo.
    """
    errors = held.values - factors.predict(held.users, held.items, run)
    tastes, variance = factors.tastes(held.users, held.items), np.mean(errors**2)
    squares = float(tastes @ tastes) + 1e-9
    slope = tastes @ errors / squares
    leeway = _OUT_OF_SCALE + 3 * np.sqrt(variance / squares)
    is_settled = variance > _PRECISE and abs(slope) < leeway
    return replace(held, values=held.values - slope * tastes), bool(is_settled)


def _trial(
    factors: FactorModel, seen: Ratings, held: Ratings, budget: _RatingBudget, run: Run
) -> RatingBlend:
    """Learn each correction in turn, from the ratings that the factors have not seen."""
    pairs = held.users, held.items
    blend = RatingBlend(RatingScaler(0.0, 1.0), factors)
    if _suits_gaussian(seen, budget):
        blend = _with_gaussian(blend, seen, held, run)
    predicted = blend.predict(*pairs, run)
    blend = replace(blend, calibration=Calibration.fit(seen, held, predicted))
    errors = held.values - blend.predict(*pairs, run)
    widening = np.sqrt(np.mean(errors**2) / np.mean(blend.deviations(*pairs, run) ** 2))
    blend = replace(blend, widening=float(widening))
    return blend if held.times is None else _with_time(blend, seen, held, errors, run)


def _with_gaussian(blend: RatingBlend, seen: Ratings, held: Ratings, run: Run) -> RatingBlend:
    """Add the Gaussian model, if it earns a share."""
    gaussian, pairs = FewItemsModel.fit(seen, run), (held.users, held.items)
    predicted = blend.predict(*pairs, run)
    # A covariance needs several ratings of an item for each other item.
    support = seen.item_counts / (seen.item_counts + 2 * seen.n_items)
    difference = support[held.items] * (gaussian.predict(*pairs, run) - predicted)
    share = shrunken_fit(difference[:, None], held.values - predicted)[0]
    if share < _LEAST_SHARE:
        return blend
    return replace(blend, gaussian=gaussian, shares=(share * support).clip(max=1))


def _with_time(
    blend: RatingBlend, seen: Ratings, held: Ratings, errors: Floats, run: Run
) -> RatingBlend:
    """Weigh what timestamps say, if that is worth keeping an error for every rating."""
    assert held.times is not None
    features = _effects(seen, blend.factors, run).features(
        held.users, held.items, held.times, held.values - errors
    )
    weights = shrunken_fit(features, errors)
    if np.mean((errors - features @ weights) ** 2) > (1 - _LEAST_GAIN) * np.mean(errors**2):
        return blend
    return replace(blend, temporal_weights=weights)


def _suits_gaussian(ratings: Ratings, budget: _RatingBudget) -> bool:
    """Tell whether there are few enough items, and enough users, to learn a full covariance."""
    most_items = min(budget.most_gaussian_items, ratings.n_users / _LEAST_USERS_AN_ITEM)
    return ratings.n_items <= most_items and ratings.n_users * ratings.n_items <= MOST_CELLS


def _effects(ratings: Ratings, factors: FactorModel, run: Run) -> TemporalEffects:
    predicted = factors.predict(ratings.users, ratings.items, run).astype(np.float32)
    return TemporalEffects.of(ratings, np.subtract(ratings.values, predicted, out=predicted))
