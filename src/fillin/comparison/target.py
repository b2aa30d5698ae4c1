"""Trials on a table with a target: which imputer gives the best model of that column?"""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from threadpoolctl import threadpool_limits

from fillin.comparison.candidates import Candidate, feature_names, unscaled
from fillin.comparison.design import Case, Defaults, MaskDesign
from fillin.core.arrays import Array, Floats, Ints
from fillin.core.errors import FillinError, listed
from fillin.core.messages import Argument
from fillin.core.runtime import Run
from fillin.data.frames.frame import Frame
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.schema import TableOptions, to_table
from fillin.imputation.imputer import Imputer
from fillin.imputation.preparation import prepare
from fillin.methods.averages import Median

SCORES = ("r2", "linear", "boosted")
INDICATORS = Candidate("median + indicators", Median(), baseline=True, add_indicator=True)
UNFILLED = Candidate("no filling", baseline=True)

_MOST_CELLS, _MOST_ROWS, _FEWEST_ROWS = 40_000, 3000, 20
_MOST_CLASSES = _MOST_INDICATORS = 20
_BOOSTING = {"max_iter": 80, "learning_rate": 0.12, "max_leaf_nodes": 8, "max_bins": 63}


class TargetDataset:
    """A table without its target, and the target apart, in the rows where that is known."""

    def __init__(self, data: Any, options: TableOptions, target: Hashable, estimator: Any) -> None:
        frame = Frame(data)
        self.library, self.named, self.estimator = frame.library, frame.named, estimator
        self._name = _checked_target(frame, options, target, estimator)
        whole = nw.from_native(data if self.named else pd.DataFrame(data), eager_only=True)
        place = frame.names.index(self._name)
        categorical = options.names("categorical", frame)
        is_class = self._name in categorical or _has_tag(estimator, is_classifier)
        alone = TableOptions(categorical=[self._name] if is_class else None, time=False)
        _, schema, table = to_table(whole[:, [place]].to_native(), alone)
        if not table.n_columns or table.levels[0] > _MOST_CLASSES:
            kinds = f" must hold numbers, or at most {_MOST_CLASSES} categories."
            raise FillinError(Argument("target", self._name), kinds)
        known = np.flatnonzero(~table.gaps[:, 0])
        self.y, self.categories = table.values[known, 0], schema.modelled[0].categories
        if len(known) < _FEWEST_ROWS or not np.ptp(self.y):
            few = f" must vary, and be known in {_FEWEST_ROWS} rows or more."
            raise FillinError(Argument("target", self._name), few)
        self._unknown = frame.n_rows - len(known)
        self.features = whole[known, [at for at in range(len(frame.names)) if at != place]]
        others = [name for name in categorical if name != self._name]
        self.options = replace(options, categorical=others or None)
        self._prepared = prepare(self.features.to_native(), self.options, leave_gaps=False)
        self.table, self.schema = self._prepared.table, self._prepared.schema
        if not self.table.wanted.any():
            raise FillinError(
                "The other columns have no gaps to fill, so every imputer gives the same model. "
                "Leave out ",
                Argument("target"),
                ", or make gaps with ampute first.",
            )

    @property
    def content(self) -> Any:
        return (self.table.values, self.y, repr((self.schema, self.options)), self.model)

    @property
    def model(self) -> str:
        """The user's estimator in words, or what stands in for it."""
        given = " ".join(repr(self.estimator).split())
        return "a linear and a boosted model" if self.estimator is None else given

    @property
    def takes_gaps(self) -> bool:
        """Whether a model can do without filling."""
        allows = _has_tag(self.estimator, lambda model: get_tags(model).input_tags.allow_nan)
        return self.estimator is None or allows

    def plan(self, name: str, design: MaskDesign, run: Run) -> tuple[list[Case], list[str]]:
        shape = self.table.n_rows, self.table.n_columns
        if not 2 <= (folds := int(design.repeats or 5)) <= shape[0]:
            limits = " counts the folds here, so it is 2 or more, and no more than the rows."
            raise FillinError(Argument("repeats"), limits)
        rows = min(_MOST_ROWS, max(300, round(_MOST_CELLS // shape[1], -2)))
        rows = rows if shape[0] > 1.1 * rows else shape[0]
        usual = Defaults(rows, shape[1], "folds", 1 / folds, folds)
        notes = [
            f"Each imputer learnt from the other folds without {self._name}, which was then "
            f"predicted by {self.model}.",
            *self._prepared.notes,
        ]
        if self._unknown:
            notes.append(f"Rows left out, as they have no {self._name}: {self._unknown:,}.")
        if passed := self._prepared.unfillable:
            notes.append(f"Left out, as they are not modelled: {listed(passed)}.")
        if not self.takes_gaps:
            notes.append("That model takes no gaps, so it was not tried without filling.")
        return list(design.cases(name, shape, usual, run)), notes + design.cuts(shape, usual)

    def split(self, case: Case, run: Run) -> "TargetSplit | None":
        # The folds of one size share one shuffle, so that each row is predicted once.
        rng, time = Run(run.seed[:1]).rng(case.rows), self.table.time
        order = rng.permutation(len(self.y)) if time is None else np.argsort(time, kind="stable")
        folds = np.array_split(order[-case.rows :], round(1 / case.rate))
        test = np.sort(folds.pop(case.repeat))
        return TargetSplit(self, np.sort(np.concatenate(folds)), test) if len(test) else None


class TargetSplit:
    """One fold."""

    def __init__(self, whole: TargetDataset, train: Ints, test: Ints) -> None:
        self._whole, self._parts, self.hidden = whole, (train, test), len(test)

    def predict(self, candidate: Candidate, run: Run) -> list[Any]:
        """Fill both parts with an `Imputer` that learns from the first."""
        parts = [self._whole.features[rows].to_native() for rows in self._parts]
        if candidate.method is None:
            return parts
        if candidate.method.drops_rows:
            raise FillinError("It drops rows, and so leaves them without a prediction.")
        options = self._whole.options
        if not candidate.method.uses_time:
            options = replace(options, time=False, group=None, past_only=False)
        imputer = Imputer(
            candidate.method, **vars(options), random_state=run.seed[0], n_jobs=run.threads
        )
        return [imputer.fit_transform(parts[0]), imputer.transform(parts[1])]

    def score(self, candidate: Candidate, answer: list[Any], run: Run) -> dict[str, float]:
        """Fit each model on the first part, and return its R² on the second."""
        known = self._whole.table.rows(self._parts[0])
        coding = unscaled(Indicators.fit(known, most=_MOST_INDICATORS))
        features = [coding.expand(self._whole.schema.encode(Frame(part)).values) for part in answer]
        names = feature_names(known, coding)
        if candidate.method:  # A column that was not asked for still has its gaps.
            means = np.nan_to_num(pd.DataFrame(features[0]).mean().to_numpy())
            features = [np.where(np.isnan(part), means, part) for part in features]
        if candidate.add_indicator:
            flagged = np.flatnonzero(known.gaps.any(axis=0))
            flags = (self._whole.table.gaps[rows][:, flagged] for rows in self._parts)
            features = [np.hstack(pair) for pair in zip(features, flags, strict=True)]
            names += [f"missingindicator_{known.names[column]}" for column in flagged]
        seen = ~np.isnan(features[0]).all(axis=0)
        frames = [pd.DataFrame(part, columns=names).loc[:, seen] for part in features]
        with threadpool_limits(1, "openmp"):  # On so few rows, threads only wait for each other.
            return {
                name: self._r2(model, frames, *(self._whole.y[rows] for rows in self._parts))
                for name, model in self._models().items()
                if candidate.method or name != "linear"
            }

    def _models(self) -> dict[str, Any]:
        if self._whole.estimator is not None:
            return {"r2": clone(self._whole.estimator, safe=False)}
        if self._whole.categories:
            linear, boosted = LogisticRegression(C=0.3), HistGradientBoostingClassifier
        else:
            linear, boosted = RidgeCV(np.logspace(-2, 4, 7)), HistGradientBoostingRegressor
        return {
            "linear": make_pipeline(StandardScaler(), linear),
            "boosted": boosted(**_BOOSTING, early_stopping=False, random_state=0),
        }

    def _r2(self, model: Any, frames: list[Any], known: Floats, truth: Floats) -> float:
        """Return 1 less the squared error over that of the training mean.

        For categories these are errors of probabilities, which makes it Brier's skill score.
        """
        if not self._whole.categories:
            guess = np.ravel(model.fit(frames[0], known).predict(frames[1]))
            return _skill(truth, guess, known.mean())
        codes = np.arange(len(self._whole.categories))
        model.fit(frames[0], known.astype(np.intp))
        if hasattr(model, "predict_proba"):
            guess = model.predict_proba(frames[1]) @ (np.unique(known)[:, None] == codes)
        else:
            guess = np.reshape(model.predict(frames[1]), (-1, 1)) == codes
        shares = (known[:, None] == codes).mean(axis=0)
        return _skill((truth[:, None] == codes).astype(float), guess, shares)


def with_better_model(trials: pd.DataFrame) -> pd.DataFrame:
    """Give each imputer the R² of whichever of our two models does better with it on average."""
    means = trials.groupby(["data", "method"])[["linear", "boosted"]].transform("mean")
    better = trials["linear"].where(means["linear"] > means["boosted"], trials["boosted"])
    return trials.assign(r2=trials["r2"].fillna(better))


def _checked_target(
    frame: Frame, options: TableOptions, target: Hashable, estimator: Any
) -> Hashable:
    name, *more = TableOptions(columns=target).names("columns", frame) or [None, None]
    if more:
        raise FillinError(Argument("target"), " takes one column.")
    for argument in ("columns", "ignore", "time", "group"):
        if name in options.names(argument, frame):
            raise FillinError(
                f"{name!r} is the target, so leave it out of ", Argument(argument), "."
            )
    if not (estimator is None or (hasattr(estimator, "fit") and hasattr(estimator, "predict"))):
        raise FillinError(Argument("estimator"), f" needs fit and predict, unlike {estimator!r}.")
    return name


def _has_tag(estimator: Any, test: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and bool(test(estimator))


def _skill(truth: Floats, guess: Array, plain: Any) -> float:
    baseline = np.square(truth - plain).sum()
    return float(1 - np.square(truth - guess).sum() / baseline) if baseline else np.nan
