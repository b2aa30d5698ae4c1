"""The scikit-learn transformer."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fillin.core.arrays import Array, Bools
from fillin.core.errors import FillinError, UnreliableWarning, check_flags, warn
from fillin.core.runtime import start
from fillin.data.frames.frame import Frame
from fillin.data.tables.schema import TableOptions
from fillin.imputation.dask import check_whole, is_dask, sample_of, transform_lazily
from fillin.imputation.intervals import interval_frame
from fillin.imputation.pipeline import Filler, Outcome, fill_frame
from fillin.methods.base import Method
from fillin.methods.registry import resolve, settings_of
from fillin.rules.ruleset import RuleSet

_NESTED = "method__"
_INDICATOR = "missingindicator_"


@dataclass(repr=False, eq=False)
class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Learn from one table, and fill the gaps in it and in others like it.

    The arguments are those of `fillin.impute`, but for `frequency`, `absent` and `max_gap`. A
    method's settings go in its object, as in `Imputer(fillin.methods.KNN(k=5))`, and are nested
    parameters such as `method__k`.

    The next step of a pipeline cannot take a gap. So those that mean "does not apply" are filled
    too: in a column of labels, with "not applicable". A column of ids gets their median, and one
    that was empty at fit gets 0; either gets "missing" if it holds text.

    Args:
        effort: "fast" or "best", in place of `auto`'s setting.
        estimate: "mean" or "median", in place of `auto`'s setting. Linear models want the mean.
        add_indicator: append a column `missingindicator_NAME` for each that had gaps at fit.

    Attributes:
        errors_: by column, the held-out error over that of filling with the mean or mode, for
            the methods that measure it (`auto` and `missforest`).

    Example:
        >>> imputer = Imputer("mean").fit(np.array([[1.0], [3.0]]))
        >>> imputer.transform(np.array([[np.nan]]))
        array([[2.]])
    """

    method: str | Method = "auto"
    _: KW_ONLY
    columns: Any = None
    ignore: Any = None
    categorical: Any = None
    bounds: Mapping[Any, Any] | tuple[Any, Any] | None = None
    time: Any = None
    group: Any = None
    past_only: bool = False
    fill_all: Any = None
    effort: str | None = None
    estimate: str | None = None
    rules: Any = None
    infer_rules: bool = True
    clip: bool = True
    add_indicator: bool = False
    random_state: Any = 0
    n_jobs: int | None = None
    filler_: Filler = field(init=False)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from `X`. `y` is ignored, so that a target never leaks into the fills."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn from `X` and fill it, exactly as `fillin.impute` does. `y` is ignored."""
        outcome = self._fit(X)
        return self.transform(X) if is_dask(X) else self._finish(outcome)

    def transform(self, X: Any) -> Any:
        """Fill the gaps of new rows."""
        check_is_fitted(self)
        return transform_lazily(X, self) if is_dask(X) else self._finish(self._fill(X))

    def intervals(self, X: Any, level: float = 0.9) -> Any:
        """Say how far each fill of `X` can be trusted, as in `fillin.intervals`."""
        return interval_frame(self._fill(X), level)

    @property
    def errors_(self) -> dict[Hashable, float]:
        return self.filler_.errors_by_name

    @property
    def n_features_in_(self) -> int:
        return len(self.filler_.schema.columns)

    @property
    def feature_names_in_(self) -> Array:
        names = [column.name for column in self.filler_.schema.columns]
        if not all(isinstance(name, str) for name in names):
            raise AttributeError("feature_names_in_")
        return np.array(names, object)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the output's columns."""
        names = super().get_feature_names_out(input_features)
        marked = self.filler_.schema.with_gaps if self.add_indicator else ()
        return np.array([*names, *(f"{_INDICATOR}{names[place]}" for place in marked)], object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """List the parameters; with `deep`, the method's settings too."""
        params = super().get_params(deep=False)
        try:
            settings = settings_of(resolve(self.method)) if deep else {}
        except FillinError:  # scikit-learn leaves checking to `fit`.
            settings = {}
        return params | {_NESTED + name: value for name, value in settings.items()}

    def set_params(self, **params: Any) -> Self:
        """Change parameters, and the method's settings as `method__NAME`."""
        nested = [name for name in params if name.startswith(_NESTED)]
        settings = {name.removeprefix(_NESTED): params.pop(name) for name in nested}
        super().set_params(**params)
        current = self.get_params()
        if any(current.get(_NESTED + name, ...) is not value for name, value in settings.items()):
            self.method = resolve(self.method, **settings)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "filler_")

    def _fit(self, X: Any) -> Outcome:
        check_flags(clip=self.clip, add_indicator=self.add_indicator)
        given = {"effort": self.effort, "estimate": self.estimate}
        method = resolve(
            self.method, **{name: value for name, value in given.items() if value is not None}
        )
        options = TableOptions(
            **{name: getattr(self, name) for name in TableOptions.__annotations__}
        )
        if is_dask(X):
            check_whole(past_only=self.past_only or None)
        frame = Frame(sample_of(X, self.random_state, options, method))
        if not frame.n_rows or not frame.names:
            shape = f"(shape=({frame.n_rows}, {len(frame.names)}))"
            what = "feature(s)" if frame.n_rows else "sample(s)"
            raise FillinError(f"Found 0 {what} {shape} while a minimum of 1 is required.")
        with start(self.random_state, self.n_jobs) as run:
            outcome = fill_frame(
                frame,
                method,
                options,
                run,
                clip=self.clip,
                keep_model=True,
                leave_gaps=False,
            )
        self.filler_ = replace(outcome.filler, constants=_constants(outcome))
        if taken := [name for name in self._marked() if name in frame.names]:
            raise FillinError(f"add_indicator needs the name {taken[0]!r}. Rename that column.")
        outcome.prepared.warn(constants=True)
        return outcome

    def _fill(self, X: Any) -> Outcome:
        check_is_fitted(self)
        frame = Frame(X)
        if not frame.named and len(frame.names) != self.n_features_in_:
            raise FillinError(
                f"X has {len(frame.names)} features, but Imputer is expecting "
                f"{self.n_features_in_} features as input."
            )
        # A few rows of floats may have been read as integers, which would round their fills.
        names = self.filler_.schema.align(frame)
        floats = (names[each.name] for each in self.filler_.schema.modelled if each.whole is False)
        misread = [name for name in floats if frame.cells(name).form == "integer"]
        frame = frame.as_floats([name for name in misread if frame.cells(name).gaps.any()])
        with start(self.random_state, self.n_jobs) as run:
            outcome = self.filler_.fill(frame, run, leave_gaps=False)
        for note in outcome.prepared.notes:
            warn(note, kind=UnreliableWarning)
        return outcome

    def _marked(self) -> dict[str, Hashable]:
        """Map each indicator's name to the column that it marks."""
        schema = self.filler_.schema
        names = [schema.columns[position].name for position in schema.with_gaps]
        return {f"{_INDICATOR}{name}": name for name in names if self.add_indicator}

    def _finish(self, outcome: Outcome) -> Any:
        frame, schema = outcome.frame, self.filler_.schema
        names, changes = schema.align(frame), outcome.changes
        for column in schema.columns:
            if column.kind == "empty" and column.fill:
                cells = frame.cells(names[column.name])
                if cells.form != "other":
                    constants = column.placeholders(cells)
                    changes[names[column.name]] = np.flatnonzero(cells.gaps), constants
        for position, constant in (self.filler_.constants or {}).items():
            name = names[schema.columns[position].name]
            rows = np.flatnonzero(frame.cells(name).gaps)
            changes[name] = (
                rows,
                np.full(len(rows), constant, object if isinstance(constant, str) else float),
            )
        for name, left in _not_applicable(outcome).items():
            gaps, labels = changes[names[name]]
            changes[names[name]] = gaps, np.where(left[gaps], "not applicable", labels)
        filled = frame.with_values(changes)
        marks = {title: frame.cells(names[name]).gaps for title, name in self._marked().items()}
        order = list(names.values())
        # Later steps of a pipeline may read by position, so columns leave in the order of fit.
        return Frame(filled).arranged(order, marks) if marks or order != frame.names else filled


def _not_applicable(outcome: Outcome) -> dict[Hashable, Bools]:
    """Mark, in columns of labels, the gaps that `impute` would leave as not applying."""
    prepared, schema = outcome.prepared, outcome.filler.schema
    gates = (rule for rule in prepared.rules.rules if rule.leaves_gaps)
    gates = (rule for rule in gates if getattr(rule, "meaning", None) not in ("id", "as above"))
    store = RuleSet(tuple(gates), prepared.rules.domains).settle(prepared.rows, outcome.fill.values)
    return {
        column.name: cell.absent
        for column in schema.modelled
        if column.fill and column.categories and all(isinstance(x, str) for x in column.categories)
        if (cell := store.variables.get(column.name)) and cell.absent.any()
    }


def _constants(outcome: Outcome) -> dict[int, Any]:
    """Choose a fill for each column of ids or free text, by its position."""
    constants: dict[int, Any] = {}
    for position, column in enumerate(outcome.filler.schema.columns):
        if column.fill and column.kind in ("id", "free text"):
            cells = outcome.frame.cells(column.name)
            if cells.form == "text":
                constants[position] = "missing"
            else:
                constants[position] = float(np.floor(np.median(cells.numbers[~cells.gaps])))
    return constants
