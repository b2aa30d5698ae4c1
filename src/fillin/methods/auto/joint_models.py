"""Joint models of the whole row, each able to predict any cell out of fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, cast

import numpy as np

from fillin.core.arrays import Bools, Floats, Ints
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.tables.indicators import Indicators
from fillin.methods.auto.effort import Budget
from fillin.methods.auto.held_out import HeldOut
from fillin.methods.auto.mixtures import model as mixture
from fillin.methods.auto.mixtures.fitter import MixtureFitter
from fillin.methods.auto.mixtures.model import Mixture
from fillin.methods.auto.normal_kernel import hold_out_rows
from fillin.methods.auto.scales import Scale, fit_scale
from fillin.numerics.normal import Normal, elimination_room, fit_normal, usual_shrinkage

_EXACT = 0.01  # The unexplained variance below which a relation counts as exact.
_EM_STEPS = 60
_MANY_GAPS = 48
_FEW_ROWS, _FEW_ROWS_A_FEATURE = 150, 5


class IndicatorNormal(Record, saved_as="LabelledNormal"):
    """A normal over the features, less one reference indicator for each categorical column.

    Attributes:
        kept, dropped: positions among the features.
        siblings: (kept, dropped), 1 where both belong to one column.
    """

    normal: Annotated[Normal, "q=kept"]
    kept: Annotated[Ints, "(kept) below q"]
    dropped: Annotated[Ints, "(dropped) below q"]
    siblings: Annotated[Floats, "(kept, dropped)"]

    def complete(self, features: Floats) -> Floats:
        """Return (n, q) features with each NaN replaced by its conditional mean."""
        if not len(self.dropped):
            return self.normal.complete(features, Run())
        completed = np.empty(features.shape)
        kept = completed[:, self.kept] = self.normal.complete(features.take(self.kept, 1), Run())
        completed[:, self.dropped] = 1 - kept @ self.siblings
        return completed

    def hold_out(self, features: Floats, rows: Ints, found: HeldOut) -> None:
        """Add the predictions for some rows to `found`; those of the dropped features are 0."""
        width = features.shape[1]
        mean, precision = np.zeros(width), np.eye(width)
        mean[self.kept] = self.normal.mean
        precision[self.kept[:, None], self.kept] = self.normal.precision
        gaps = np.isnan(features[rows])
        sparse = np.count_nonzero(gaps, axis=1) > max(_MANY_GAPS, width / 2)
        self._hold_out_singly(features, rows[sparse], found)
        gradients = np.where(gaps, 0, features[rows] - mean)[~sparse] @ precision
        rooms = elimination_room(width, 2 * width + 1), elimination_room(width, width + 1)
        scratch = np.empty(width + 1, np.uint32), *rooms
        hold_out_rows(features, rows[~sparse], mean, precision, gradients, found, scratch)

    def _hold_out_singly(self, features: Floats, rows: Ints, found: HeldOut) -> None:
        """Hide one column at a time, which is quicker for rows that are mostly gaps."""
        for column, (first, last) in enumerate(pairwise(found.starts) if len(rows) else ()):
            having = rows[~np.isnan(features[rows, first])]
            gaps = np.isnan(holed := features[having])
            holed[:, first:last] = np.nan
            completed = self.complete(holed)
            completed[:, self.dropped] = 0
            found.own[having, first:last] += completed[:, first:last]
            if found.others.size:
                places = found.firsts[having, None] + gaps.cumsum(axis=1) - 1
                found.others[column, places[gaps]] += completed[gaps]

    def restore_dropped(self, found: HeldOut, gaps: Bools) -> None:
        """Set each dropped indicator to 1 minus the sum of its column's other indicators."""
        if len(self.dropped):
            found.own[:, self.dropped] = 1 - found.own[:, self.kept] @ self.siblings
        if len(self.dropped) and found.others.size:
            features = gaps.nonzero()[1]
            for dropped, siblings in zip(self.dropped, self.siblings.T, strict=True):
                places = np.flatnonzero(features == dropped)
                beside = places[:, None] + self.kept[siblings > 0] - dropped
                found.others[:, places] = 1 - found.others[:, beside].sum(axis=2)

    def unexplained(self, feature: int) -> float:
        """Return the variance of a number, given all the rest of its row."""
        position = self.kept.searchsorted(feature)
        return 1 / self.normal.precision[position, position]

    def determines(self, gaps: Bools, feature: int) -> Bools:
        """Tell in which rows of (r, q) gaps the known cells fix a number almost exactly.

        That is so where the row's other gaps add little to the number's conditional variance.
        """
        least, position = self.unexplained(feature), self.kept.searchsorted(feature)
        if least > _EXACT:
            return np.zeros(len(gaps), bool)
        # This point's completion errs by the number's conditional covariance with each gap.
        point = self.normal.mean + self.normal.covariance[position]
        holed = np.where(gaps.take(self.kept, axis=1), np.nan, point)
        lost = point - self.normal.complete(holed, Run())
        lost[:, position] -= least
        return np.square(lost @ self._probes.T).sum(axis=1) < 3 * least * len(self._probes)

    @cached_property
    def _probes(self) -> Floats:
        """Random projections that estimate a vector's squared Mahalanobis length."""
        noise = np.random.default_rng(0).standard_normal((3, len(self.kept)))
        return noise @ self.normal.root.T @ self.normal.precision


Joint = IndicatorNormal | Mixture


class Ensemble(Record, saved_as="Member"):
    """A normal, or mixtures, on one scale. Their predictions are averaged."""

    scale: Scale
    models: tuple[Joint, ...]

    def complete(self, features: Floats) -> Floats:
        """Return (n, q) standardised features without gaps."""
        scaled = self.scale.forward(features)
        if isinstance(first := self.models[0], IndicatorNormal):
            return self.scale.backward(first.complete(scaled))
        return self.scale.backward(mixture.complete(cast(list[Mixture], self.models), scaled))

    def is_sound(self) -> bool:
        return len({type(model) for model in self.models}) == 1


@dataclass(frozen=True)
class OutOfFold:
    """An ensemble, and models like it that were each fitted without some rows.

    Attributes:
        by_fold: each model with the rows that it did not see. Every row has as many.
    """

    ensemble: Ensemble
    features: Floats
    by_fold: Sequence[tuple[Joint, Bools]]

    @cached_property
    def scaled(self) -> Floats:
        """The training rows on the ensemble's scale."""
        return self.ensemble.scale.forward(self.features)

    def hold_out(self, rows: Ints, gaps: Bools, starts: Ints, with_others: bool) -> HeldOut:
        """Predict some training rows through (r, q) `gaps`, with each column hidden in turn.

        The predictions are left on the ensemble's scale.
        """
        scaled = np.where(gaps, np.nan, self.scaled.take(rows, axis=0))
        folds = [(model, unseen[rows]) for model, unseen in self.by_fold]
        if isinstance(first := folds[0][0], IndicatorNormal):
            found = HeldOut.zeros(gaps, starts, np.float64, with_others)
            for model, unseen in folds:
                cast(IndicatorNormal, model).hold_out(scaled, np.flatnonzero(unseen), found)
            first.restore_dropped(found, gaps)
            return found
        found = HeldOut.zeros(gaps, starts, np.float32, with_others)
        mixture.hold_out(cast(list[tuple[Mixture, Bools]], folds), scaled, found)
        repeats = np.float64(sum(unseen[0] for _, unseen in folds))
        return found._replace(own=found.own / repeats, others=found.others / repeats)


def fit_joint_models(
    features: Floats, indicators: Indicators, blocks: Ints, budget: Budget, run: Run
) -> list[OutOfFold]:
    """Fit a normal on each of the budget's scales, and then its mixtures.

    `blocks` is (n,). Rows of one block are held out together.
    """
    scales = {name: fit_scale(features, indicators, name) for name in budget.normals}
    # Scales often coincide, as they do where no column is skewed.
    keys = {name: (*scale.features, *scale.powers) for name, scale in scales.items()}
    distinct = {keys[name]: scale for name, scale in scales.items()}
    folds = _folds(blocks, budget.folds, run.child(0).rng())
    fitted = run.map(
        lambda scale: _fit_normals(features, indicators, scale, folds, run), distinct.values()
    )
    normals = dict(zip(distinct, fitted, strict=True))
    for key, (name, size) in enumerate(budget.mixtures, start=1):
        start = normals[keys[name]]
        fitted.append(_fit_mixtures(start, indicators, blocks, size, budget, run.child(key)))
    return fitted


def _folds(blocks: Ints, count: int, rng: np.random.Generator) -> list[Bools]:
    """Deal the blocks of rows into folds."""
    distinct, block_of = np.unique(blocks, return_inverse=True)
    fold_of = rng.permutation(len(distinct))[block_of] % count
    return [fold_of == fold for fold in range(min(count, len(distinct)))]


def _fit_normals(
    features: Floats, indicators: Indicators, scale: Scale, folds: list[Bools], run: Run
) -> OutOfFold:
    """Fit a normal on one scale to all rows, and again without each fold."""
    counts = np.nansum(features, axis=0)
    categorical = np.flatnonzero(np.diff(indicators.starts) > 1)
    commonest = [indicators.starts[c] + counts[indicators.of(c)].argmax() for c in categorical]
    dropped = np.array(commonest, np.intp)
    kept = np.setdiff1d(np.arange(features.shape[1]), dropped)
    siblings = (indicators.column[kept][:, None] == categorical).astype(np.float64)
    scaled = scale.forward(features).take(kept, axis=1)

    def fit(rows: Floats, start: Normal | None, iterations: int) -> IndicatorNormal:
        # The plain normal shrinks less, so that a total and its parts stay exact in a few rows.
        shrinkage = usual_shrinkage(rows) / (1 if len(scale.features) else 3)
        normal = fit_normal(
            rows, run, start=start, shrinkage=shrinkage, tolerance=0.01, iterations=iterations
        )
        return IndicatorNormal(normal, kept, dropped, siblings)

    def refit(fold: Bools) -> tuple[IndicatorNormal, Bools]:
        # With few rows a feature, the fit to all rows memorises them, so start afresh.
        if len(scaled) < min(_FEW_ROWS, _FEW_ROWS_A_FEATURE * len(kept)):
            return fit(scaled[~fold], None, _EM_STEPS // 3), fold
        # Otherwise it is a good start, which has only to forget the fold.
        return fit(scaled[~fold], whole.normal, 1 if len(scaled) > 25 * len(kept) else 2), fold

    whole = fit(scaled, None, _EM_STEPS)
    return OutOfFold(Ensemble(scale, (whole,)), features, run.map(refit, folds))


def _fit_mixtures(
    start: OutOfFold, indicators: Indicators, blocks: Ints, size: int, budget: Budget, run: Run
) -> OutOfFold:
    """Fit a mixture without each fold, starting from how a normal completes the rows."""
    normal = cast(IndicatorNormal, start.ensemble.models[0])
    fitter = MixtureFitter(start.scaled, normal.complete(start.scaled), indicators)
    rng = run.rng()
    folds = [
        fold for _ in range(budget.mixture_repeats) for fold in _folds(blocks, budget.folds, rng)
    ]

    def fit(place: int) -> Mixture:
        rows = np.flatnonzero(~folds[place])
        return fitter.fit(rows, size, budget.mixture_passes, run.rng(place))

    mixtures = tuple(run.map(fit, range(len(folds)), "Mixtures"))
    by_fold = list(zip(mixtures, folds, strict=True))
    return OutOfFold(Ensemble(start.ensemble.scale, mixtures), start.features, by_fold)
