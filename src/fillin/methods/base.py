"""What a method is: settings that fit a model."""

from dataclasses import fields
from numbers import Integral, Real
from types import UnionType
from typing import Any, ClassVar, Literal, Union, get_args, get_origin

import numpy as np

from fillin.core.arrays import Floats
from fillin.core.errors import FillinError, as_float
from fillin.core.records import Record
from fillin.core.runtime import Run
from fillin.data.ratings.matrix import Ratings
from fillin.data.tables.table import Table
from fillin.methods.rating_model import RatingModel, fit_as_table
from fillin.methods.table_model import Fill, Model


class Method(Record):
    """The settings of a way to fill gaps.

    A subclass overrides `fit`, or `fill` where filling is how it learns. The first line of its
    docstring is its description in `fillin methods`. Settings are checked against their
    annotations, and numbers against `at_least`.
    """

    name: ClassVar[str]
    family: ClassVar[str]
    # True where a row's cells are averaged together, which presumes one unit for all columns.
    mixes_columns: ClassVar[bool] = False
    # True for the one method that drops the rows with gaps instead of filling them.
    drops_rows: ClassVar[bool] = False
    # Whether `Table.time` and `Table.group` change the fills.
    uses_time: ClassVar[bool] = False
    # Whether its fills obey the rules that the table's values show. Others stay as published.
    infers_rules: ClassVar[bool] = False
    # Whether a `Fill` comes with its uncertainty.
    gives_intervals: ClassVar[bool] = False
    # True where rows need an order, which the users of a `Recommender` do not have.
    needs_order: ClassVar[bool] = False
    # On ratings of at most this many items, `compare` tries it by default.
    suits_items: ClassVar[float] = 0
    # The least memory that it holds at once, so that no table that would fit is refused.
    bytes_a_cell: ClassVar[int] = 24
    bytes_a_column_pair: ClassVar[int] = 0
    # The least value of each numeric setting, where that is not 1 for integers and 0 for floats.
    at_least: ClassVar[dict[str, float]] = {}

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, least = getattr(self, setting.name), self.at_least.get(setting.name)
            is_union = get_origin(setting.type) in (Union, UnionType)
            options = get_args(setting.type) if is_union else (setting.type,)
            fits, words = zip(*(_check(option, value, least) for option in options), strict=True)
            if not any(fits):
                allowed = " or ".join(filter(None, words))
                raise FillinError(
                    f"The {self.name} setting {setting.name} must be {allowed}, not {value!r}."
                )

    @property
    def draws(self) -> bool:
        """Whether fills are random draws rather than best guesses."""
        return False

    def fit(self, table: Table, run: Run) -> Model:
        """Learn what is needed to fill any column of new rows."""
        model = self.fill(table, run, keep_model=True).model
        assert model is not None
        return model

    def fill(self, table: Table, run: Run, keep_model: bool = False) -> Fill:
        """Fill the table's own gaps. The values do not depend on `keep_model`."""
        model = self.fit(table, run)
        return Fill(model.fill(table, run), model)

    def fit_ratings(self, ratings: Ratings, run: Run) -> RatingModel:
        """Learn to predict ratings. Unless overridden, fill the dense matrix as a table."""
        if self.needs_order:
            raise FillinError(
                f"{self.name} needs rows in time order, and users have none. Use auto."
            )
        return fit_as_table(self.name, lambda table: self.fill(table, run, True), ratings)


def relative_error(truth: Floats, guess: Floats, centre: float, is_categorical: bool) -> float:
    """Return the RMSE, or the share of wrong categories, over that of always guessing `centre`."""
    if is_categorical:
        ours, plain = np.count_nonzero(guess != truth), np.count_nonzero(truth != centre)
        return ours / plain if plain else np.nan
    if not (unit := np.abs(truth - centre).max(initial=0)):  # Dividing by it keeps squares finite.
        return np.nan
    return float(np.linalg.norm((guess - truth) / unit) / np.linalg.norm((truth - centre) / unit))


def _check(option: Any, value: Any, least: float | None) -> tuple[bool, str]:
    """Tell whether a value has one of a setting's types, and describe that type."""
    is_flag = isinstance(value, bool | np.bool_)
    if option is bool:
        return is_flag, "True or False"
    if option is int or option is float:
        least = int(option is int) if least is None else least
        is_number = isinstance(value, Integral if option is int else Real) and not is_flag
        words = "a whole number" if option is int else "a number"
        words += f" of {least:g} or more" if least >= 0 else ""
        return is_number and least <= as_float(value) < np.inf, words
    if get_origin(option) is Literal:
        choices = get_args(option)
        return isinstance(value, str | int) and value in choices, " or ".join(map(repr, choices))
    return option is Any or isinstance(value, option), ""
