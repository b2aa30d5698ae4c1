"""Joint models of the whole row, each able to guess any cell without having seen that row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fillin.arrays import Bools, Floats, Ints
from fillin.data.indicators import Indicators
from fillin.methods.blend.effort import Plan
from fillin.methods.blend.mixture import Mixture, fit_mixture
from fillin.methods.blend.scales import Scale, fit_scale
from fillin.methods.normal import Normal, fit_normal, usual_shrinkage
from fillin.records import Record
from fillin.runtime import Run

_EM_STEPS = 60
_FOLD_STEPS = 4  # A fold starts from the fit to all rows, and has only to forget its own.


class LabelledNormal(Record):
    """A normal over all features but one indicator of each label column, which takes the rest.

    Attributes:
        kept, dropped: positions among the features. siblings: (kept, dropped), 1 within a column.
    """

    normal: Normal
    kept: Ints
    dropped: Ints
    siblings: Floats

    def complete(self, features: Floats) -> Floats:
        """Return (n, q) features with each NaN replaced by its conditional mean."""
        if not len(self.dropped):
            return self.normal.complete(features, Run())
        completed = np.empty(features.shape)
        completed[:, self.kept] = kept = self.normal.complete(
            features.take(self.kept, axis=1), Run()
        )
        completed[:, self.dropped] = 1 - kept @ self.siblings
        return completed


Joint = LabelledNormal | Mixture


class Member(Record):
    """Models on one scale, whose guesses are averaged."""

    scale: Scale
    models: tuple[Joint, ...]

    def complete(self, features: Floats) -> Floats:
        """Return (n, q) standardised features without gaps."""
        scaled = self.scale.forward(features)
        mean = np.mean([model.complete(scaled) for model in self.models], axis=0, dtype=np.float64)
        return self.scale.backward(mean)


@dataclass(frozen=True)
class Rehearsal:
    """A member, and stand-ins for it that were each fitted without some rows.

    Attributes:
        stand_ins: each model with the rows that it did not see. Every row has one or more.
    """

    member: Member
    features: Floats
    stand_ins: list[tuple[Joint, Ints]]

    @cached_property
    def scaled(self) -> Floats:
        return self.member.scale.forward(self.features)

    def complete(self, rows: Ints, hidden: Bools) -> Floats:
        """Guess the training `rows`, with the features where `hidden` (rows, q) is true unseen."""
        scaled = np.where(hidden, np.nan, self.scaled[rows])
        place = np.full(len(self.features), -1)
        place[rows] = np.arange(len(rows))
        sums, counts = np.zeros(scaled.shape), np.zeros((len(rows), 1))
        for model, unseen in self.stand_ins:
            part = place[unseen]
            part = part[part >= 0]
            sums[part] += model.complete(scaled[part])
            counts[part] += 1
        return self.member.scale.backward(sums / counts)


def fit_committee(
    features: Floats, indicators: Indicators, plan: Plan, run: Run
) -> list[Rehearsal]:
    """Fit a normal on each of the plan's scales, and then its mixtures."""
    scales = {
        name: fit_scale(features, indicators, name)
        for name in dict.fromkeys([*plan.normals, *(name for name, _ in plan.mixtures)])
    }
    normals = run.map(
        lambda scale: _fit_normals(features, indicators, scale, plan, run.child(0)), scales.values()
    )
    by_scale = dict(zip(scales, normals, strict=True))
    rehearsals = [by_scale[name] for name in plan.normals]
    for position, (name, size) in enumerate(run.track(plan.mixtures, "Mixtures")):
        rehearsals.append(
            _fit_mixtures(by_scale[name], indicators, size, plan, run.child(1, position))
        )
    return rehearsals


def _folds(n_rows: int, count: int, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """Deal the rows into folds; return (the other rows, the fold) for each."""
    fold_of = rng.permutation(n_rows) % count
    return [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in range(min(count, n_rows))
    ]


def _fit_normals(
    features: Floats, indicators: Indicators, scale: Scale, plan: Plan, run: Run
) -> Rehearsal:
    shares = np.nansum(features, axis=0)
    label_columns = np.unique(indicators.column[indicators.code >= 0])
    dropped = np.array(
        [indicators.starts[c] + shares[indicators.of(c)].argmax() for c in label_columns], np.intp
    )
    kept = np.setdiff1d(np.arange(features.shape[1]), dropped)
    siblings = (indicators.column[kept][:, None] == label_columns).astype(np.float64)
    scaled = scale.forward(features).take(kept, axis=1)

    def fit(rows: Floats, start: Normal | None, iterations: int) -> LabelledNormal:
        shrinkage = usual_shrinkage(rows)
        normal = fit_normal(
            rows, run, start=start, shrinkage=shrinkage, tolerance=0.003, iterations=iterations
        )
        return LabelledNormal(normal, kept, dropped, siblings)

    whole = fit(scaled, None, _EM_STEPS)
    stand_ins: list[tuple[Joint, Ints]] = [(whole, np.arange(len(scaled)))]
    # With a hundred rows a feature, no row sways the fit enough to flatter its own guess.
    if len(scaled) < 100 * len(kept):
        folds = _folds(len(scaled), plan.normal_folds, run.rng())
        stand_ins = [
            (fit(scaled[others], whole.normal, _FOLD_STEPS), fold) for others, fold in folds
        ]
    return Rehearsal(Member(scale, (whole,)), features, stand_ins)


def _fit_mixtures(
    normals: Rehearsal, indicators: Indicators, size: int, plan: Plan, run: Run
) -> Rehearsal:
    scaled = normals.scaled
    rough = normals.member.models[0].complete(scaled)
    folds = [
        fold
        for repeat in range(plan.mixture_repeats)
        for fold in _folds(len(scaled), plan.mixture_folds, run.rng(0, repeat))
    ]

    def fit(position: int) -> Joint:
        rows = folds[position][0]
        return fit_mixture(
            scaled[rows],
            rough[rows],
            indicators,
            size,
            plan.mixture_iterations,
            run.rng(1, position),
        )

    models = run.map(fit, range(len(folds)))
    stand_ins = [(model, fold) for model, (_, fold) in zip(models, folds, strict=True)]
    return Rehearsal(Member(normals.member.scale, tuple(models)), normals.features, stand_ins)
