"""Who takes part in a comparison, and how to call each of them afterwards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import getmembers, iscode, isfunction, unwrap
from typing import Any

import numpy as np
import pandas as pd

from fillin.comparison.design import as_list
from fillin.comparison.outside import Foreign, ForeignRecommender
from fillin.core.arrays import Floats
from fillin.core.errors import FillinError
from fillin.core.messages import Argument, Setting
from fillin.core.runtime import Run
from fillin.data.tables.indicators import Indicators
from fillin.data.tables.table import Table
from fillin.methods.base import Method
from fillin.methods.registry import resolve, settings_of
from fillin.methods.table_model import Fill, Model


@dataclass(frozen=True)
class Candidate:
    """A line of the leaderboard.

    Attributes:
        method: None for a baseline that predicts nothing, such as popularity.
        impute_with: for ratings, the method that completes the matrix first.
        add_indicator: whether a model of the target is also told where the gaps were.
    """

    name: str
    method: Method | None = None
    impute_with: Method | None = None
    baseline: bool = False
    add_indicator: bool = False

    def after(self, imputer: "Candidate") -> "Candidate":
        """Return this recommender, learning from the matrix that `imputer` completes."""
        return Candidate(f"{imputer.name} + {self.name}", self.method, imputer.method)

    def code(self) -> list[Any]:
        """Return the code of the user's own imputers: once it is edited, old trials are void."""
        bodies = [
            unwrap(function).__code__
            for method in (self.method, self.impute_with)
            if isinstance(method, Foreign)
            for _, function in getmembers(type(method.estimator), isfunction)
        ]
        return [
            (body.co_code, body.co_names, [each for each in body.co_consts if not iscode(each)])
            for body in bodies
        ]

    def arguments(self, given: Sequence[Argument]) -> tuple[Argument, ...]:
        """Return what chooses this candidate, followed by the user's own arguments."""
        assert self.method is not None
        if self.impute_with and _changed(self.impute_with):
            return ()  # The imputer's settings have no name of their own.
        first = [Argument("impute_with", self.impute_with.name)] if self.impute_with else []
        first += [Argument("mark", True)] if self.add_indicator else []
        return Argument("method", self.method.name), *_changed(self.method), *first, *given

    def call(self, task: str, given: Sequence[Argument]) -> str:
        """Return the Python that uses this candidate."""
        assert self.method is not None
        if isinstance(self.method, ForeignRecommender):
            return f"{type(self.method.estimator).__name__}(...).fit(user_items)"
        if isinstance(self.method, ForeignImputer):
            return f"{self.method.spelling}.fit_transform(data)"
        if task == "target":
            marks = [Argument("add_indicator", True)] if self.add_indicator else []
            imputer = _joined(_as_object(self.method), *marks, *given)
            return f"fillin.Imputer({imputer}).fit_transform(data)"
        if task == "table":
            return f"fillin.impute({_joined('data', *self.arguments(given))})"
        first = [f"impute_with={_as_object(self.impute_with)}"] if self.impute_with else []
        model = _joined(repr(self.method.name), *_changed(self.method), *first)
        return f"fillin.Recommender({model}).fit({_joined('data', *given)})"


def as_candidates(methods: Any, named_columns: bool = False) -> list[Candidate]:
    """Make candidates of names, methods and other libraries' models, in a list or a dict by name.

    `named_columns` says that the user's data is a frame, so that their imputers expect one.
    """
    given = methods.values() if isinstance(methods, Mapping) else as_list(methods)
    found = [_as_method(method, named_columns) for method in given]
    if isinstance(methods, Mapping):
        return [Candidate(str(name), method) for name, method in zip(methods, found, strict=True)]
    candidates: list[Candidate] = []
    for method in found:
        if all(method != candidate.method for candidate in candidates):
            candidates.append(Candidate(_free_name(_default_name(method), candidates), method))
    return candidates


def with_baselines(candidates: list[Candidate], *baselines: Candidate) -> list[Candidate]:
    """Put the baselines before the candidates, which need not repeat them."""
    rest = [each for each in candidates if replace(each, baseline=True) not in baselines]
    names = [candidate.name for candidate in [*baselines, *rest]]
    if taken := [name for name in names if names.count(name) > 1]:
        raise FillinError(f"The name {taken[0]!r} is taken. Give the method another name.")
    return [*baselines, *rest]


def _as_method(given: Any, named_columns: bool) -> Method:
    if hasattr(given, "fit") and hasattr(given, "recommend"):
        if type(given).__module__.startswith("fillin."):
            raise FillinError("Give the recommender's method, such as 'auto', instead of itself.")
        return ForeignRecommender(given() if isinstance(given, type) else given)
    has_steps = hasattr(given, "fit") and hasattr(given, "transform")
    if not (has_steps or hasattr(given, "fit_transform")):
        return resolve(given)
    return ForeignImputer(given() if isinstance(given, type) else given, named_columns)


def _default_name(method: Method) -> str:
    if isinstance(method, Foreign):
        short = len(method.spelling) <= 40 and " at 0x" not in method.spelling
        return method.spelling.removesuffix("()") if short else type(method.estimator).__name__
    settings = ", ".join(f"{each.name}={each.value}" for each in _changed(method))
    return f"{method.name}({settings})" if settings else method.name


def _free_name(name: str, candidates: list[Candidate]) -> str:
    twins = sum(candidate.name.split(" #")[0] == name for candidate in candidates)
    return f"{name} #{twins + 1}" if twins else name


def _changed(method: Method) -> list[Setting]:
    if isinstance(method, Foreign):
        return [Setting("estimator", method.estimator)]
    settings, usual = settings_of(method), settings_of(type(method))
    return [Setting(name, value) for name, value in settings.items() if value != usual[name]]


def _joined(*arguments: object) -> str:
    return ", ".join(map(str, arguments))


def _as_object(method: Method) -> str:
    if not _changed(method):
        return repr(method.name)
    home = __name__ if isinstance(method, ForeignImputer) else "fillin.methods"
    return f"{home}.{type(method).__name__}({_joined(*_changed(method))})"


class ForeignImputer(Foreign, saved=False):
    """An object with `fit_transform`, or with `fit` and `transform`.

    It gets numbers as they are, and each category as a 0/1 column; in a frame if `as_frame`.
    """

    as_frame: bool = False

    name = "scikit-learn imputer"

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        from sklearn.base import clone

        estimator = clone(self.estimator, safe=False)
        if hasattr(estimator, "get_params"):
            # Left unseeded it would draw on global state, and no comparison could be repeated.
            unseeded = [
                name
                for name, value in estimator.get_params().items()
                if name.split("__")[-1] == "random_state" and value is None
            ]
            estimator.set_params(**dict.fromkeys(unseeded, int(run.rng().integers(2**31))))
        model = ForeignModel(estimator, unscaled(Indicators.fit(table)), self.as_frame)
        features = model.features(table)
        if hasattr(estimator, "fit_transform"):
            return Fill(model.values(table, estimator.fit_transform(features)), model)
        estimator.fit(features)
        return Fill(model.fill(table, run), model)


class ForeignModel(Model, saved=False):
    """A fitted estimator, and the coding of the columns that it saw."""

    estimator: Any
    coding: Indicators
    as_frame: bool

    def fill(self, table: Table, run: Run) -> Floats:
        return self.values(table, self.estimator.transform(self.features(table)))

    def features(self, table: Table) -> Any:
        """Return the table as the estimator takes it."""
        features = self.coding.expand(table.values)
        names = feature_names(table, self.coding)
        return pd.DataFrame(features, columns=names) if self.as_frame else features

    def values(self, table: Table, output: Any) -> Floats:
        """Turn the estimator's output back into the table's columns."""
        names = feature_names(table, self.coding)
        if set(names) <= set(getattr(output, "columns", ())):
            output = output[names]
        # Further columns are indicators of the gaps, which come last.
        features = np.array(output, np.float64, ndmin=2)[:, : len(names)]
        if features.shape != (table.n_rows, len(names)):
            raise FillinError(f"It turned {table.n_rows, len(names)} cells to {features.shape}.")
        if left := np.count_nonzero(~np.isfinite(features) & table.wanted[:, self.coding.column]):
            raise FillinError(f"It left {left:,} of the gaps unfilled.")
        indicators = self.coding.code >= 0
        if indicators.any():
            # A median of 0 for every category is a tie, which the commonest should win.
            seen = np.nan_to_num(self.coding.expand(table.values)[:, indicators])
            features[:, indicators] += 1e-9 * seen.mean(axis=0)
        return self.coding.collapse(features)


def unscaled(coding: Indicators) -> Indicators:
    """Return a coding that leaves numbers as they are."""
    return replace(coding, centre=0 * coding.centre, scale=np.ones_like(coding.scale))


def feature_names(table: Table, coding: Indicators) -> list[str]:
    """Name each feature after its column, and an indicator also after its category's code."""
    return [
        table.names[column] + ("" if code < 0 else f"={code}")
        for column, code in zip(coding.column, coding.code, strict=True)
    ]
